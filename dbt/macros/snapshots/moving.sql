{# Gives a snapshot its history: an empty one, or that of dbt's table.  And turns it back into such a table. #}

{# Creates the history for a table of dbt's shape, which may be empty. #}
{% macro create_history(view, table) %}
  {% set types = scd2.column_types(table) %}
  {% set records_deletes = adapter.get_hard_deletes_behavior(config) == 'new_record' %}
  {% set names = {} %}
  {% for default, name in scd2.configured_names().items() %}
    {% do names.update({default: scd2.column_named(name)}) %}
  {% endfor %}
  {% if not records_deletes and names.pop('dbt_is_deleted') in types %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has a column for deletion records, but its hard_deletes is not new_record. Set it so, or drop those records and the column.') %}
  {% endif %}
  {% set time_type = types[names.dbt_valid_from] %}
  {% if time_type != 'date' and not time_type.startswith('timestamp') %}
    {% do scd2.refuse('The times of snapshot ' ~ model.name ~ ' have type ' ~ time_type ~ ', and scd2 needs a date or a timestamp. Cast updated_at, and alter any existing table.') %}
  {% endif %}
  {% do scd2.refuse_reserved_names(types) %}

  {% set kept = {'format': 1, 'view': view, 'history': scd2.history_of(view), 'names': names, 'time_type': time_type,
                 'columns': types | list + ([] if names.dbt_updated_at in types else [names.dbt_updated_at]),
                 'zone': scd2.own_setting(model, 'source_time_zone') or scd2.rows("select current_setting('timezone') as zone")[0].zone,
                 'key': scd2.configured_key(types | list), 'computed_keys': scd2.computed_keys(config.get('unique_key'), types | list),
                 'records_deletes': records_deletes, 'lacked': {}, 'view_hash': none} %}
  {% do run_query('create table ' ~ kept.history.render() ~ ' as select ' ~ scd2.stored_columns(kept, types, 'null::text')
                  ~ ', null::timestamptz as dbt_effective_at from ' ~ table ~ ' with no data') %}
  {% set events = scd2.make_events(kept) %}
  {% do scd2.track_snapshot(kept, events, true) %}
  {% do run_query('drop table ' ~ events) %}
  {{ return(kept) }}
{% endmacro %}

{# A select list on dbt's table, for the history's columns but the time. #}
{% macro stored_columns(kept, types, deletion_id) -%}
  {{ scd2.name_list(types | reject('in', [kept.names.dbt_valid_from, kept.names.dbt_valid_to])) }}
  {%- if kept.names.dbt_updated_at not in types %}, cast(null as {{ kept.time_type }}) as {{ scd2.quote(kept.names.dbt_updated_at) }}{% endif %}
  {%- for name, expression in kept.computed_keys.items() %}, {{ expression }} as {{ name }}{% endfor %}
  {%- if kept.records_deletes %}, {{ deletion_id }} as dbt_deletion_id{% endif %}
{%- endmacro %}

{% macro start_snapshot(view, source) %}
  {% do run_query('create temporary table scd2_shape on commit drop as '
                  ~ build_snapshot_table(scd2.strategy(false), 'select * from ' ~ source) ~ ' with no data') %}
  {{ return(scd2.create_history(view, 'pg_temp.scd2_shape')) }}
{% endmacro %}

{% macro move_snapshot(view, table) %}
  {% do adapter.assert_valid_snapshot_target_given_strategy(table, scd2.configured_names(), scd2.strategy(true)) %}
  {% do run_query('lock table ' ~ table.render() ~ ' in exclusive mode') %}
  {% set kept = scd2.create_history(view, table.render()) %}
  {% set repaired = scd2.import_table(kept, table.render()) %}
  {% if not scd2.own_setting(model, 'repair') %}
    {% do scd2.require_same_rows(kept, table.render()) %}
  {% endif %}

  {% set copy = scd2.free_name(view, '__before_scd2') %}
  {% do scd2.give_owner(kept.history, table) %}
  {% do scd2.set_grants(kept.history, scd2.grants_of(table) | selectattr('privilege', 'eq', 'SELECT') | rejectattr('column') | list) %}
  {% do scd2.take_place_of(table, copy, 'create view ' ~ view.render() ~ ' as ' ~ scd2.snapshot_query(kept)) %}
  {% do scd2.mark_copies(kept) %}
  {% do log(model.name ~ ': moved to ' ~ kept.history.render() ~ (', with ' ~ repaired ~ ' repair(s)' if repaired) ~ '. Its table is kept as '
            ~ copy.render() ~ '; drop that once you are satisfied.', info=true) %}
  {{ return(kept) }}
{% endmacro %}

{# By this constraint scd2_erase and scd2_redact know of each table that a move, there or back, has left behind. #}
{% macro mark_copies(kept) %}
  {% set prefix = scd2.beside(kept.view, '__').identifier %}
  {% for row in scd2.rows("select oid::regclass as name from pg_class where relkind in ('r', 'p') and pg_has_role(relowner, 'USAGE') and relnamespace = "
                          ~ scd2.literal(scd2.quote(kept.view.schema)) ~ '::regnamespace and starts_with(relname, ' ~ scd2.literal(prefix) ~ ') and substr(relname, '
                          ~ (prefix | length + 1) ~ ") ~ '^(before_scd2|old_history)[0-9]*$'") %}
    {% do run_query('alter table ' ~ row.name ~ ' drop constraint if exists scd2_copy_of, add constraint scd2_copy_of check ('
                    ~ scd2.name_literal(kept.history) ~ '::regclass is not null) not valid') %}
  {% endfor %}
{% endmacro %}

{# Returns the number of repairs. #}
{% macro import_table(kept, table) %}
  {% set start = scd2.quote(kept.names.dbt_valid_from) %}
  {% set end = 'nullif(' ~ scd2.quote(kept.names.dbt_valid_to) ~ ', ' ~ scd2.open_end(kept) ~ ')' %}
  {% set is_deleted = "coalesce(" ~ scd2.quote(kept.names.dbt_is_deleted) ~ " = 'True', false)" if kept.records_deletes else 'false' %}
  {% set window = ' over (partition by ' ~ scd2.as_list(config.get('unique_key')) | join(', ') ~ ' order by ' ~ start ~ ')' %}
  {% set deletion_id = 'case when lead(' ~ is_deleted ~ ')' ~ window ~ ' then lead(' ~ scd2.quote(kept.names.dbt_scd_id) ~ ')' ~ window
                       ~ '::text when ' ~ end ~ " is not null then '' end" %}
  {% do run_query('create temporary table scd2_versions on commit drop as select ' ~ scd2.stored_columns(kept, scd2.column_types(table), deletion_id) ~ ', '
                  ~ scd2.as_instant(kept, start) ~ ' as dbt_start, ' ~ scd2.as_instant(kept, end) ~ ' as dbt_end, ' ~ is_deleted ~ ' as dbt_is_gone from ' ~ table) %}
  {% do scd2.run('adopt', ['pg_temp.scd2_adopted', 'pg_temp.scd2_versions'],
                   {'key': kept.key, 'from_column': 'dbt_start', 'until_column': 'dbt_end', 'deleted_column': 'dbt_is_gone'}, quiet=true) %}

  {% set repair = scd2.own_setting(model, 'repair') %}
  {% set damage = [] if repair else scd2.rows('select problem, min(key::text) as key, count(*) from ' ~ scd2.invocation('check', ["'pg_temp.scd2_adopted'"])
                                              ~ " where problem <> 'inclusive ends' group by 1 order by 1") %}
  {% if damage %}
    {% set found = [] %}
    {% for row in damage %}
      {% do found.append(row['count'] ~ ' x ' ~ row.problem ~ (', as of ' ~ row.key if row.key)) %}
    {% endfor %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' is damaged, and has not been moved: ' ~ found | join('; ') ~ '. '
                      ~ ('If a part of the key may be NULL, wrap it in coalesce() in unique_key. Otherwise mend'
                         if 'null key' in damage | map(attribute='problem') else 'Mend')
                      ~ ' its table, or set repair: true under meta.scd2. That cuts each version at the next start, and sets aside those that cannot be placed.') %}
  {% endif %}
  {% set counts = scd2.run('import', [kept.history.render(), 'pg_temp.scd2_adopted'], {'repair': repair}, quiet=true)[0] %}
  {% if kept.records_deletes %}
    {% do scd2.find_lacked_columns(kept) %}
  {% endif %}
  {% do run_query('drop view pg_temp.scd2_adopted; analyze ' ~ kept.history.render()) %}
  {{ return(counts.repaired) }}
{% endmacro %}

{# A deletion record lacks a column that its tombstone has if the source had dropped that. #}
{% macro find_lacked_columns(kept) %}
  {% set query %}
    select c.name, min(v.dbt_start) as since, max(v.dbt_start) + interval '1 microsecond' as until
    from pg_temp.scd2_versions v
    join {{ kept.history.render() }} h
      on {% for name in kept.key %} h.{{ scd2.quote(name) }} = v.{{ scd2.quote(name) }} and {% endfor %} h._available_from = v.dbt_start,
    lateral (values {% for name in scd2.data_columns(kept) %}
               ({{ scd2.literal(name) }}, num_nulls(v.{{ scd2.quote(name) }}) > num_nulls(h.{{ scd2.quote(name) }})){{ ',' if not loop.last }}
             {% endfor %}) c (name, is_lacked)
    where v.dbt_is_gone and h._deleted and c.is_lacked group by c.name
  {% endset %}
  {% for row in scd2.rows(query) %}
    {% do kept.lacked.update({row.name: [[row.since, row.until]]}) %}
  {% endfor %}
{% endmacro %}

{# Compares a checksum of the table with one of the view to be.  Only an open end, and a time that the zone skips, may differ. #}
{% macro require_same_rows(kept, table) %}
  {% set start = scd2.quote(kept.names.dbt_valid_from) %}
  {% set end = scd2.quote(kept.names.dbt_valid_to) %}
  {% set values = scd2.name_list(scd2.column_types(table) | reject('in', [kept.names.dbt_valid_from, kept.names.dbt_valid_to])) %}
  {% set shown_start = scd2.as_dbt_time(kept, scd2.as_instant(kept, start)) %}
  {% set sums = [] %}
  {% for rows in [table, '(' ~ scd2.snapshot_query(kept) ~ ')'] %}
    {% do sums.append(scd2.rows('select sum(hashtextextended(row(' ~ values ~ ', ' ~ shown_start ~ ', '
                                ~ scd2.as_instant(kept, 'nullif(' ~ end ~ ', ' ~ scd2.open_end(kept) ~ ')') ~ ')::text, 0))::text as sum,'
                                ~ ' count(*) filter (where ' ~ shown_start ~ ' <> ' ~ start ~ ') as skipped from ' ~ rows ~ ' r')[0]) %}
  {% endfor %}
  {% if sums[0].sum != sums[1].sum %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has not been moved, since its history would not show the same rows. The table has rows that dbt would not'
                      ~ ' write, such as a deletion record with other values than the row before it. Mend those, or set repair: true under meta.scd2.') %}
  {% elif sums[0].skipped %}
    {% do exceptions.warn(model.name ~ ': ' ~ sums[0].skipped ~ ' row(s) start at a time that ' ~ kept.zone ~ ' skips, and now start after that gap.'
                          ~ ' If the times are of another zone, move the snapshot back and set source_time_zone under meta.scd2.') %}
  {% endif %}
{% endmacro %}

{# For dbt run-operation.  The history is kept under another name, since it may have a trail and corrections. #}
{% macro move_back(snapshot) %}
  {% set view = ref(snapshot).incorporate(type='view') %}
  {% set table = view.incorporate(type='table') %}
  {% call scd2.committed() %}
    {% do run_query('select pg_advisory_xact_lock(hashtext(' ~ scd2.name_literal(scd2.history_of(view)) ~ '))') %}
    {% set kept = scd2.kept_snapshot(view) %}
    {% if kept is none or not scd2.exists(view) %}
      {% do scd2.refuse('Snapshot ' ~ snapshot ~ ' is not on scd2.' if kept is none else 'Snapshot ' ~ snapshot ~ ' has lost its view. Run it once with meta.scd2.') %}
    {% endif %}
    {% do scd2.drop_current_view(kept) %}
    {% set readers = scd2.views_on([kept.history]) | rejectattr('identifier', 'eq', view.identifier) | map(attribute='name') | list %}
    {% if readers %}
      {% do scd2.refuse('Snapshot ' ~ snapshot ~ ' has not been moved back, since these read its history and would go stale: ' ~ readers | join(', ') ~ '. Drop them first.') %}
    {% elif scd2.has_companion(kept, ['corrections', 'redactions', 'suppressions']) %}
      {% do exceptions.warn(snapshot ~ ': its corrections, redactions and suppressions no longer hold for later runs, also after another move.') %}
    {% endif %}

    {% set old_view = scd2.free_name(view, '__old_view').incorporate(type='view') %}
    {% set old_history = scd2.free_name(view, '__old_history') %}
    {% do scd2.take_place_of(view, old_view, 'create table ' ~ table.render() ~ ' as table ' ~ old_view.render()) %}
    {% do run_query('drop view ' ~ old_view.render()) %}
    {% for node in graph.nodes.values() if node.resource_type == 'snapshot' and node.name == snapshot %}
      {% for index in node.config.get('indexes') or [] %}
        {% do run_query(get_create_index_sql(table, index)) %}
      {% endfor %}
    {% endfor %}

    {% do scd2.run('configure', [kept.history.render(), '{"protect": false}']) %}
    {% do scd2.set_grants(kept.history, []) %}
    {% do run_query('alter table ' ~ kept.history.render() ~ ' rename to ' ~ scd2.quote(old_history.identifier) ~ '; analyze ' ~ table.render()) %}
    {% do log(snapshot ~ " is dbt's own table again. Remove meta.scd2 from it, or the next run moves it anew. Its history is kept as "
              ~ old_history.render() ~ '; drop that with CASCADE once you are satisfied.', info=true) %}
  {% endcall %}
{% endmacro %}
