{# Finds the rows that a snapshot's strategy takes for changed, and the entities that it would delete. #}

{#
  Puts them into the temporary table scd2_changes.  With "with_rivals", a changed entity that the source has more than once
  gets all of its rows.  Otherwise two rows of one key would take turns unnoticed.

  What the extension leaves goes into tables, since without statistics the planner would join them row by row.
#}
{% macro find_changes(kept, source, given, strategy, with_rivals) %}
  {% set compared = scd2.compared_columns(kept, strategy) %}
  {% set key = scd2.name_list(kept.key) %}
  {% set history = kept.history.render() %}
  {% set deletes = strategy.hard_deletes in ['invalidate', 'new_record'] or strategy.invalidate_hard_deletes is true %}
  {% set query %}
    create view pg_temp.scd2_rows as
    select *, {% for name, expression in kept.computed_keys.items() %} {{ expression }} as {{ name }}, {% endfor %}
           {% if 'dbt_effective_at' in compared %} {{ scd2.as_instant(kept, strategy.updated_at) }} as dbt_effective_at, {% endif %}
           {{ strategy.updated_at }} as {{ scd2.quote(kept.names.dbt_updated_at) }}
    from {{ source }};

    {% if compared %}
      create temporary table scd2_unmatched as
      select * from {{ scd2.object('unmatched', '_') }}(null::{{ history }}, null::pg_temp.scd2_rows, {{ scd2.literal(compared) }}, {{ deletes }});
      create temporary table scd2_left on commit drop as select (source_row).* from pg_temp.scd2_unmatched where num_nulls(source_row) = 0;
      create temporary table scd2_keys on commit drop as
      select {{ scd2.name_list(kept.key, '(version).') }} from pg_temp.scd2_unmatched where num_nulls(version) = 0;
      drop table pg_temp.scd2_unmatched;
      analyze pg_temp.scd2_left ({{ key }}), pg_temp.scd2_keys;
    {% endif %}

    create temporary table scd2_changes on commit drop as
    {{ scd2.joined_rows(kept, given, 'pg_temp.scd2_left' if compared else 'pg_temp.scd2_rows', 'full' if deletes else 'left',
                        '(' ~ key ~ ') in (table pg_temp.scd2_keys union all select ' ~ key ~ ' from pg_temp.scd2_left)' if compared and deletes else 'true') }}
    where case when source_data._scd2_is_present is null then not snapshotted_data._deleted
               else snapshotted_data._deleted is not false or {{ strategy.row_changed }} end;

    {% if with_rivals %}
      analyze pg_temp.scd2_changes ({{ key }});
      with scd2_rivals as (select * from (select *, count(*) over (partition by {{ key }}) as _scd2_rows from pg_temp.scd2_rows
                                          where ({{ key }}) in (select {{ key }} from pg_temp.scd2_changes)) r where _scd2_rows > 1),
           scd2_replaced as (delete from pg_temp.scd2_changes where ({{ key }}) in (select {{ key }} from scd2_rivals))
      insert into pg_temp.scd2_changes {{ scd2.joined_rows(kept, given, 'scd2_rivals', 'left', 'true') }};
    {% endif %}
    drop view pg_temp.scd2_rows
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
  A query, up to its WHERE, that joins source rows to those open versions that meet a condition.

  An entity that comes back with an old time starts later than that time.  So the strategy gets the earlier of the two
  as the version's start, or it would pass over the changes in between.
#}
{% macro joined_rows(kept, given, rows, kind, condition) %}
  select {{ scd2.name_list(given + kept.computed_keys | list, 'source_data.') }}, source_data._scd2_is_present,
         {% for name in kept.key %} snapshotted_data.{{ scd2.quote(name) }} as _scd2_key_{{ loop.index }}, {% endfor %}
         snapshotted_data._available_from as _scd2_open_from
  from (select *, true as _scd2_is_present from {{ rows }}) source_data
  {{ kind }} join
       (select *, least({{ scd2.as_dbt_time(kept, '_available_from') }}, {{ scd2.quote(kept.names.dbt_updated_at) }}) as {{ scd2.quote(kept.names.dbt_valid_from) }}
        from {{ kept.history.render() }} where _available_until is null and {{ condition }}) snapshotted_data
    on {% for name in kept.key %} snapshotted_data.{{ scd2.quote(name) }} = source_data.{{ scd2.quote(name) }} {{ 'and' if not loop.last }} {% endfor %}
{% endmacro %}
