{# Finds the rows that a snapshot's strategy takes for changed, and the entities that it would delete. #}

{#
  Puts them into the temporary table scd2_changes.  "with_rivals" adds the unchanged rows that share a key with those.
  Without them, two rows of one key would take turns unnoticed.
#}
{% macro find_changes(kept, source, given, strategy, with_rivals) %}
  {% set compared = scd2.compared_columns(kept, strategy) %}
  {% set key = scd2.name_list(kept.key) %}
  {% set rows = 'pg_temp.scd2_rows' %}
  {% set open_versions = kept.history.render() ~ ' where _available_until is null' %}
  {% set query %}
    create view {{ rows }} as
    select *, {% for name, expression in kept.computed_keys.items() %} {{ expression }} as {{ name }}, {% endfor %}
           {% if 'dbt_effective_at' in compared %} {{ scd2.as_instant(kept, strategy.updated_at) }} as dbt_effective_at, {% endif %}
           {{ strategy.updated_at }} as {{ scd2.quote(kept.names.dbt_updated_at) }}
    from {{ source }};

    create temporary table scd2_changes on commit drop as
    {% if compared %}
      with scd2_unmatched as (select * from {{ scd2.object('unmatched', '_') }}(null::{{ kept.history.render() }}, null::{{ rows }}, {{ scd2.literal(compared) }})),
           scd2_left as (select (source_row).* from scd2_unmatched where num_nulls(source_row) = 0)
      {{ scd2.changes_query(kept, given, strategy, 'scd2_left', open_versions ~ ' and (' ~ key ~ ') in (select ' ~ scd2.name_list(kept.key, '(version).')
                            ~ ' from scd2_unmatched union all select ' ~ key ~ ' from scd2_left)') }};
    {% else %}
      {{ scd2.changes_query(kept, given, strategy, rows, open_versions) }};
    {% endif %}
    {% if with_rivals %}
      insert into pg_temp.scd2_changes {{ scd2.changes_query(kept, given, strategy, rows, open_versions, rivals=true) }};
    {% endif %}
    drop view {{ rows }}
  {% endset %}
  {% do run_query(query) %}
{% endmacro %}

{#
  Columns such that the strategy takes no row for changed that has its open version's values in them.  The extension can
  then leave those rows out, several times faster than a join.  They are read from the strategy's condition, since a project
  may have replaced dbt's macros.  There are none for a condition that is not recognized.
#}
{% macro compared_columns(kept, strategy) %}
  {% set condition = strategy.row_changed | trim %}
  {% if condition == '(snapshotted_data.' ~ scd2.configured_names().dbt_valid_from ~ ' < source_data.' ~ strategy.updated_at ~ ')' %}
    {{ return([kept.names.dbt_updated_at, 'dbt_effective_at']) }}
  {% endif %}

  {# dbt's check strategy has this for each column, joined by "or". #}
  {% set differs = '{0} != {1} or ( (({0} is null) and not ({1} is null)) or ((not {0} is null) and ({1} is null)) )' %}
  {% set names = modules.re.findall(' != source_data[.]("(?:[^"]|"")+")', condition) %}
  {% set tests = [] %}
  {% set columns = [] %}
  {% for name in names %}
    {% do tests.append(differs.format('snapshotted_data.' ~ name, 'source_data.' ~ name)) %}
    {% do columns.append(scd2.column_named(name)) %}
  {% endfor %}
  {{ return(columns if condition.split() == ('(' ~ tests | join(' or ') ~ ')').split() else []) }}
{% endmacro %}

{#
  Joins source rows to open versions, which are a table and a WHERE clause.

  An entity that comes back with an old time starts later than that time.  So the strategy gets the earlier of the two
  as the version's start, or it would pass over the changes in between.
#}
{% macro changes_query(kept, given, strategy, rows, open_versions, rivals=false) %}
  {% set key = kept.key %}
  select {{ scd2.name_list(given + kept.computed_keys | list, 'source_data.') }}, source_data._scd2_is_present,
         {% for name in key %} snapshotted_data.{{ scd2.quote(name) }} as _scd2_key_{{ loop.index }}, {% endfor %}
         snapshotted_data._available_from as _scd2_open_from
  from (select *, true as _scd2_is_present from {{ rows }}) source_data
  {{ 'inner' if rivals else 'full' if strategy.hard_deletes in ['invalidate', 'new_record'] or strategy.invalidate_hard_deletes else 'left' }} join
       (select *, least({{ scd2.as_dbt_time(kept, '_available_from') }}, {{ scd2.quote(kept.names.dbt_updated_at) }}) as {{ scd2.quote(kept.names.dbt_valid_from) }}
        from {{ open_versions }}) snapshotted_data
    on {% for name in key %} snapshotted_data.{{ scd2.quote(name) }} = source_data.{{ scd2.quote(name) }} {{ 'and' if not loop.last }} {% endfor %}
  {% if rivals %}
  where not snapshotted_data._deleted and ({{ strategy.row_changed }}) is not true
    and ({{ scd2.name_list(key, 'source_data.') }}) in (select {{ scd2.name_list(key) }} from pg_temp.scd2_changes)
  {% else %}
  where case when source_data._scd2_is_present is null then not snapshotted_data._deleted
             else snapshotted_data._deleted is not false or {{ strategy.row_changed }} end
  {% endif %}
{% endmacro %}
