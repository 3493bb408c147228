{#
  What is kept of a snapshot on scd2.  The history has the source's columns with dbt's types, dbt's id, updated-at and
  is-deleted columns, and these:

    dbt_effective_at    the history's effective_column
    dbt_key_1, ...      each part of unique_key that is an expression
    dbt_deletion_id     under new_record, on an imported version that has ended: the id of the deletion record that
                        follows it, or '' if none does.  A tombstone has the values of the version before it.

  The comment on dbt_effective_at is a JSON object, and a stored format:

    format              1
    columns             the view's columns, in order
    names               dbt's columns, by their default names
    time_type           of the start and the end
    zone                of those, if they have none
    key                 the history's
    computed_keys       the expression of each dbt_key_N, by that name
    records_deletes     hard_deletes is new_record
    lacked              for each column, the [from, until] in which the source lacked it; until may be null
    view_hash           of the view's query
#}

{# Leaves room for the longest suffix. #}
{% macro beside(relation, suffix) %}
  {% set name = relation.identifier %}
  {% set stem = name if name | length <= 44 else name[:39] ~ '_' ~ local_md5(name)[:4] %}
  {{ return(relation.incorporate(path={'identifier': stem ~ suffix}, type='table')) }}
{% endmacro %}

{% macro history_of(snapshot) %}
  {{ return(scd2.beside(snapshot, '__history')) }}
{% endmacro %}

{# The comment of a table that is a snapshot's history; none for any other, whatever its name. #}
{% macro kept_in(history) %}
  {% for row in scd2.rows("select col_description(attrelid, attnum) as comment from pg_attribute where attname = 'dbt_effective_at' and attrelid = to_regclass("
                          ~ scd2.name_literal(history) ~ ')') %}
    {% set kept = fromjson(row.comment or '', {}) %}
    {% if kept is not mapping or 'format' not in kept %}
      {% do scd2.refuse(history.render() ~ " has lost the comment on its column dbt_effective_at. Restore it from a backup.") %}
    {% elif kept.format != 1 %}
      {% do scd2.refuse(history.render() ~ ' was written by a newer scd2 package. Update the package.') %}
    {% endif %}
    {{ return(kept) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}

{# The cache is asked first, so that other relations cost no query. #}
{% macro has_history(relation) %}
  {{ return(load_cached_relation(scd2.history_of(relation)) is not none and scd2.kept_in(scd2.history_of(relation)) is not none) }}
{% endmacro %}

{# The history of a snapshot on scd2; any other relation itself. #}
{% macro history_behind(relation) %}
  {% set is_real = execute and relation is not string and not scd2.is_cte(relation) %}
  {{ return(scd2.history_of(relation) if is_real and scd2.has_history(relation) else relation) }}
{% endmacro %}

{# The comment's object, with the two relations; none if there is no history. #}
{% macro kept_snapshot(view) %}
  {% set kept = scd2.kept_in(scd2.history_of(view)) %}
  {{ return(none if kept is none else dict(kept, view=view, history=scd2.history_of(view))) }}
{% endmacro %}

{# Has the history a companion of one of these kinds?  Where its name is cut short, that of a similar history counts too. #}
{% macro has_companion(kept, kinds) %}
  {{ return(scd2.rows("select from pg_class h join pg_class c using (relnamespace), substring(c.relname from '^(.*)_scd2_(" ~ kinds | join('|') ~ ")[0-9]*$') stem"
                      ~ ' where h.oid = ' ~ scd2.name_literal(kept.history) ~ '::regclass and starts_with(h.relname, stem)'
                      ~ ' and (stem = h.relname or octet_length(c.relname) > 59)') | length > 0) }}
{% endmacro %}

{% macro save_snapshot(kept) %}
  {% set stored = dict(kept.items() | rejectattr(0, 'in', ['view', 'history'])) %}
  {% do run_query('comment on column ' ~ kept.history.render() ~ '.dbt_effective_at is ' ~ scd2.literal(tojson(stored))) %}
{% endmacro %}

{% macro configured_names() %}
  {{ return(config.get('snapshot_table_column_names') or get_snapshot_table_column_names()) }}
{% endmacro %}

{# The column that a name in SQL means; none if the text is an expression. #}
{% macro column_named(text) %}
  {% set name = text | trim %}
  {{ return(name[1:-1] | replace('""', '"') if modules.re.fullmatch('"([^"]|"")+"', name)
            else name | lower if modules.re.fullmatch('[A-Za-z_][A-Za-z0-9_$]*', name) else none) }}
{% endmacro %}

{% macro computed_keys(unique_key, columns) %}
  {% set keys = {} %}
  {% for part in scd2.as_list(unique_key) %}
    {% if scd2.column_named(part) not in columns %}
      {% do keys.update({'dbt_key_' ~ loop.index: part | trim}) %}
    {% endif %}
  {% endfor %}
  {{ return(keys) }}
{% endmacro %}

{# The history's key, as the config has it now. #}
{% macro configured_key(columns) %}
  {% set names = [] %}
  {% for part in scd2.as_list(config.get('unique_key')) %}
    {% do names.append(scd2.column_named(part) if scd2.column_named(part) in columns else 'dbt_key_' ~ loop.index) %}
  {% endfor %}
  {{ return(names) }}
{% endmacro %}

{% macro data_columns(kept) %}
  {{ return(kept.columns | reject('in', kept.names.values() | list) | list) }}
{% endmacro %}

{# One of dbt's times as an instant. #}
{% macro as_instant(kept, time) -%}
  {%- if kept.time_type.endswith(' with time zone') -%}
    cast({{ time }} as timestamptz)
  {%- else -%}
    (cast({{ time }} as timestamp) at time zone {{ scd2.literal(kept.zone) }})
  {%- endif -%}
{%- endmacro %}

{# The instant of the run.  dbt's time for it is local to the connection, so it serves only if the snapshot's times are too. #}
{% macro run_instant(kept) -%}
  {{ 'now()' if scd2.own_setting(model, 'source_time_zone') else scd2.as_instant(kept, snapshot_get_time()) }}
{%- endmacro %}

{% macro as_dbt_time(kept, instant) -%}
  cast({{ instant }}{{ ' at time zone ' ~ scd2.literal(kept.zone) if not kept.time_type.endswith(' with time zone') }} as {{ kept.time_type }})
{%- endmacro %}

{% macro open_end(kept) -%}
  cast({{ config.get('dbt_valid_to_current') or 'null' }} as {{ kept.time_type }})
{%- endmacro %}
