{# Keeps a snapshot's history and view in step with the columns of its source. #}

{% macro refuse_reserved_names(names) %}
  {% for name in names if modules.re.fullmatch('_(version_id|available_from|available_until|deleted|recorded_at|scd2_.*)'
                                               ~ '|dbt_(effective_at|deletion_id|is_open|is_gone|start|end|key_[0-9]+)', name) %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has a column ' ~ name ~ ', and scd2 needs that name. Give the column another, in the query and in any existing table.') %}
  {% endfor %}
{% endmacro %}

{# A column is renamed once the source has lost its old name. #}
{% macro follow_renames(kept, source) %}
  {% for old, new in (scd2.own_setting(model, 'renamed') or {}).items() if old in kept.columns and old not in scd2.column_types(source) %}
    {% if new in kept.columns %}
      {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has both ' ~ old ~ ' and ' ~ new ~ ', so it cannot rename one to the other. Remove that entry of renamed.') %}
    {% endif %}
    {% do scd2.run('rename_column', [kept.history.render(), old, new]) %}
    {% do run_query('alter view if exists ' ~ kept.view.render() ~ ' rename ' ~ scd2.quote(old) ~ ' to ' ~ scd2.quote(new)) %}
    {% for names in [kept.columns, kept.key] if old in names %}
      {% do names.insert(names.index(old), new) %}
      {% do names.remove(old) %}
    {% endfor %}
    {% if old in kept.lacked %}
      {% do kept.lacked.update({new: kept.lacked.pop(old)}) %}
    {% endif %}
  {% endfor %}
{% endmacro %}

{# Adds and lengthens columns, as dbt does. #}
{% macro follow_columns(kept, source) %}
  {% set stored = scd2.column_types(kept.history) %}
  {% set given = scd2.column_types(source) %}
  {% set added = given | reject('in', kept.columns) | list %}
  {% set lengthened = {} %}
  {% do scd2.refuse_reserved_names(added) %}

  {% for name, type in given.items() if name in stored %}
    {% set limit = scd2.length_limit(stored[name]) %}
    {% if limit and (type in ['text', 'character varying'] or (scd2.length_limit(type) or 0) > limit) %}
      {% do lengthened.update({name: type if type.split('(')[0] == stored[name].split('(')[0] else 'text'}) %}
    {% endif %}
  {% endfor %}
  {% for name in added %}
    {% do run_query('alter table ' ~ kept.history.render() ~ ' add ' ~ scd2.quote(name) ~ ' ' ~ given[name]) %}
    {% do kept.columns.append(name) %}
  {% endfor %}
  {% if lengthened %}
    {% do scd2.lengthen(kept, lengthened) %}
  {% endif %}
  {% if kept.records_deletes %}
    {% do scd2.note_lacked_columns(kept, given) %}
  {% endif %}
{% endmacro %}

{% macro length_limit(type) %}
  {% set found = modules.re.fullmatch('character(?: varying)?\\(([0-9]+)\\)', type) %}
  {{ return(found[1] | int if found else none) }}
{% endmacro %}

{# A view cannot change a column's type, so it is made anew.  The views that read it are dropped, as they are by dbt. #}
{% macro lengthen(kept, types) %}
  {% set grants = scd2.grants_of(kept.view) %}
  {% set comments = scd2.comments_of(kept.view, 'view') %}
  {% do scd2.drop_current_view(kept) %}
  {% set readers = scd2.views_on([kept.view, kept.history]) %}
  {% if readers %}
    {% do exceptions.warn(kept.view.render() ~ ': lengthening ' ~ types | join(', ') ~ ' drops the views on it: ' ~ readers | map(attribute='name') | join(', ')
                          ~ '. Build them again.') %}
  {% endif %}
  {% do adapter.drop_relation(kept.view) %}
  {% for reader in readers %}
    {% do run_query('drop ' ~ reader.kind ~ ' if exists ' ~ reader.name ~ ' cascade') %}
    {% do adapter.cache_dropped(api.Relation.create(database=kept.view.database, schema=reader.schema, identifier=reader.identifier)) %}
  {% endfor %}
  {% for name, type in types.items() %}
    {% do run_query('alter table ' ~ kept.history.render() ~ ' alter ' ~ scd2.quote(name) ~ ' type ' ~ type) %}
  {% endfor %}
  {% do scd2.show_snapshot(kept) %}
  {% do scd2.give_owner(kept.view, kept.history) %}
  {% do scd2.set_grants(kept.view, grants) %}
  {% for comment in comments %}
    {% do run_query(comment) %}
  {% endfor %}
{% endmacro %}

{# The next scd2_track makes it again, if the settings ask for one. #}
{% macro drop_current_view(kept) %}
  {% do scd2.run('configure', [kept.history.render(), '{"current_view": ""}'], quiet=true) %}
{% endmacro %}

{% macro note_lacked_columns(kept, given) %}
  {% for name in scd2.data_columns(kept) %}
    {% set spans = kept.lacked.get(name, []) %}
    {% set was_lacked = spans | length > 0 and spans[-1][1] is none %}
    {% if was_lacked == (name in given) %}
      {% set now = scd2.rows('select ' ~ scd2.run_instant(kept) ~ ' as now')[0].now %}
      {% do kept.lacked.update({name: spans[:-1] + [[spans[-1][0], now]] if was_lacked else spans + [[now, none]]}) %}
    {% endif %}
  {% endfor %}
{% endmacro %}

{# A tombstone repeats the id of the version before it, so no index is unique.  scd2's own keep the versions apart. #}
{% macro index_snapshot(kept) %}
  {% set control = {kept.names.dbt_valid_from: '_available_from', kept.names.dbt_valid_to: '_available_until'} %}
  {% for index in config.get('indexes') or [] %}
    {% set columns = [] %}
    {% for column in index.columns %}
      {% set name, space, ordering = (column | trim).partition(' ') %}
      {% do columns.append(control.get(scd2.column_named(name), name) ~ space ~ ordering) %}
    {% endfor %}
    {% do run_query(get_create_index_sql(kept.history, dict(index, columns=columns, unique=false))) %}
  {% endfor %}
  {% do run_query('analyze ' ~ kept.history.render()) %}
{% endmacro %}
