{# Loads a snapshot's changes into its history, as events. #}

{#
  Tracks the history.  With "follows_strategy" the id is tracked, so that every row that is loaded makes a version.
  Without, scd2 compares the values once more, as its settings, corrections and suppressions have them.
#}
{% macro track_snapshot(kept, shape, follows_strategy) %}
  {% set settings = scd2.own_settings(model) %}
  {% set hidden = [kept.names.dbt_updated_at] + (['dbt_deletion_id', kept.names.dbt_is_deleted] if kept.records_deletes else []) %}
  {% set checked = [] %}
  {% for column in config.get('check_cols') or [] if not follows_strategy and config.get('strategy') == 'check' and config.get('check_cols') is not string %}
    {% do checked.append(scd2.column_named(column)) %}
  {% endfor %}
  {% if settings.get('source_time_zone', kept.zone) != kept.zone %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has read its times in ' ~ kept.zone ~ '. To change source_time_zone, first run: '
                      ~ scd2.move_back_command(model.name)) %}
  {% endif %}
  {% do scd2.write('track', kept.history, shape, {
      'key': kept.key, 'effective_column': 'dbt_effective_at', 'deleted_column': '_deleted', 'on_late': 'at_load',
      'ignore': hidden + ([] if follows_strategy else [kept.names.dbt_scd_id]) + scd2.as_list(settings.get('ignore', [])),
      'track': checked | select('in', kept.columns) | reject('in', kept.key + scd2.as_list(settings.get('ignore', []))) | list or none,
      'source_time_zone': kept.zone, 'max_future': settings.get('max_future', '10000 years'), 'current_view': settings.get('current_view', ''),
      'time_zone': settings.get('time_zone'), 'calendar': settings.get('calendar'), 'fiscal_year_start': settings.get('fiscal_year_start'),
      'on_invalid': settings.get('on_invalid'), 'reset': true}) %}
  {% do scd2.configure_table(model, kept.history, ['ignore_paths', 'protect', 'audit'], {'protect': true}) %}
{% endmacro %}

{# An empty temporary table for the events, with the history's types. #}
{% macro make_events(kept) %}
  {% set columns = scd2.column_types(kept.history) | reject('in', ['_version_id', '_available_from', '_available_until', '_deleted', '_recorded_at']) %}
  {% do run_query('create temporary table scd2_events on commit drop as select ' ~ scd2.name_list(columns) ~ ', false as _deleted from '
                  ~ kept.history.render() ~ ' with no data') %}
  {{ return('pg_temp.scd2_events') }}
{% endmacro %}

{% macro load_snapshot(kept, source, strategy) %}
  {% set settings = scd2.own_settings(model) %}
  {% set given = scd2.column_types(source) | list %}
  {% set events = scd2.make_events(kept) %}

  {#
    A strategy that compares values would take a corrected or suppressed one for a change, in every run.  It compares none
    in the run that adds a checked column, where every row is to get a version.
  #}
  {% set compares_values = config.get('strategy') != 'timestamp' %}
  {% set may_misjudge = compares_values and 'source_data' in strategy.row_changed and scd2.has_companion(kept, ['corrections', 'suppressions']) %}
  {% do scd2.track_snapshot(kept, events, not (may_misjudge or settings.get('ignore') or settings.get('ignore_paths'))) %}
  {% if scd2.is_partial_run() %}
    {{ return(scd2.outcome({}, 0)) }}
  {% endif %}

  {% do scd2.find_changes(kept, source, given, strategy, compares_values) %}
  {% do run_query('insert into ' ~ events ~ ' ' ~ scd2.events_query(kept, given, strategy)) %}
  {% do scd2.guard_snapshot(kept, source, events, settings) %}
  {{ return(scd2.merge_into(kept.history, events, {'allow_empty': true})) }}
{% endmacro %}

{#
  A row whose time is not after its entity's open version would damage dbt's table.  Here it starts at the run instead.
  Its id may then be one that the entity has had, and is made unique with that start.
#}
{% macro events_query(kept, given, strategy) %}
  {% set key = kept.key %}
  {% set id = scd2.quote(kept.names.dbt_scd_id) %}
  {% set now = scd2.run_instant(kept) %}
  {% set is_dated_by_run = strategy.updated_at | trim == snapshot_get_time() | trim %}
  {% set payload = given | reject('in', key) | list %}
  ({{ scd2.name_list(key + payload) }}, {{ id }}, {{ scd2.quote(kept.names.dbt_updated_at) }},
   {{ scd2.quote(kept.names.dbt_is_deleted) ~ ',' if kept.records_deletes }} dbt_effective_at, _deleted)
  select {% for name in key %} coalesce({{ scd2.quote(name) }}, _scd2_key_{{ loop.index }}), {% endfor %}
         {{ scd2.name_list(payload) ~ ',' if payload }}
         case when _scd2_start is distinct from _scd2_wanted and exists (
                     select from {{ kept.history.render() }} h
                     where {% for name in key %} h.{{ scd2.quote(name) }} = c._scd2_key_{{ loop.index }} and {% endfor %} h.{{ id }} = c._scd2_id)
              then {{ snapshot_hash_arguments(['_scd2_id', 'extract(epoch from _scd2_start)']) }} else _scd2_id end,
         _scd2_updated_at, {{ "'False'," if kept.records_deletes }} _scd2_start, _scd2_is_present is null
  from (select *, case when _scd2_wanted > coalesce(_scd2_open_from, '-infinity') then _scd2_wanted
                       else greatest({{ now }}, _scd2_open_from + interval '1 microsecond') end as _scd2_start
        from (select *, {{ strategy.scd_id }} as _scd2_id, {{ scd2.as_dbt_time(kept, now) if is_dated_by_run else strategy.updated_at }} as _scd2_updated_at,
                     case when _scd2_is_present is null or {{ is_dated_by_run | lower }} then {{ now }}
                          else {{ scd2.as_instant(kept, 'cast(' ~ strategy.updated_at ~ ' as ' ~ kept.time_type ~ ')') }} end as _scd2_wanted
              from pg_temp.scd2_changes) c) c
{% endmacro %}

{# What a complete load refuses.  Here deletions come as rows, so the extension does not judge them. #}
{% macro guard_snapshot(kept, source, events, settings) %}
  {% if settings.get('allow_empty') is sameas false and not scd2.rows('select from ' ~ source ~ ' limit 1') %}
    {% do scd2.refuse('The source of snapshot ' ~ model.name ~ ' is empty. Check it, or set allow_empty to true.') %}
  {% endif %}
  {% if settings.get('max_deleted') is not none %}
    {% set counts = scd2.rows('select count(*) as live, (select count(*) from ' ~ events ~ ' where _deleted) as gone, '
                              ~ scd2.literal(settings.max_deleted) ~ '::float8 as most from ' ~ kept.history.render()
                              ~ ' where _available_until is null and not _deleted')[0] %}
    {% if counts.gone > 100 and counts.gone > counts.most * counts.live %}
      {% do scd2.refuse('Snapshot ' ~ model.name ~ ' would delete ' ~ counts.gone ~ ' of its ' ~ counts.live ~ ' live entities, which is more than max_deleted, '
                        ~ counts.most ~ '. Check that the source is whole, or raise max_deleted.') %}
    {% endif %}
  {% endif %}
{% endmacro %}
