{#
  Keeps a dbt snapshot as a view over a history.  dbt's own strategy says which rows have changed and gives them their
  ids and times, so the view has the rows that dbt would have written.

  The root project's "snapshot" materialization calls this for every snapshot.
#}
{% macro snapshot() %}
  {% set view = this.incorporate(type='view') %}
  {% set history = scd2.history_of(this) %}
  {% set existing = load_cached_relation(this) %}

  {% if not scd2.has_own_settings(model) %}
    {% if (existing is none or existing.is_view) and scd2.has_history(this) %}
      {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has been moved to scd2, but no longer has meta.scd2. Put that back, or first run: '
                        ~ scd2.move_back_command(model.name)) %}
    {% endif %}
    {{ return(dbt.materialization_snapshot_default()) }}
  {% endif %}

  {% do scd2.check_names(model, scd2.snapshot_settings()) %}
  {% do scd2.start_run(pre_hooks) %}
  {% do scd2.require_extension('A snapshot with meta.scd2', '1.1.1') %}

  {# A run compares rows before it takes scd2's lock, so two runs of one snapshot must queue here. #}
  {% do run_query('select pg_advisory_xact_lock(hashtext(' ~ scd2.name_literal(history) ~ '))') %}
  {% set kept = scd2.kept_snapshot(view) %}
  {% set is_new = kept is none %}
  {% if not is_new and existing is not none and not existing.is_view %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' has both a table and the history ' ~ history.render() ~ '. Drop or rename the one that is not its own.') %}
  {% elif is_new and scd2.exists(history) %}
    {% do scd2.refuse('Snapshot ' ~ model.name ~ ' needs the name ' ~ history.render() ~ ' for its history. Rename that relation, or give the snapshot an alias.') %}
  {% elif is_new and existing is not none and not existing.is_table %}
    {% do exceptions.relation_wrong_type(existing, 'table') %}
  {% endif %}

  {% if existing is not none and scd2.is_partial_run() %}
    {% set view = existing %}
    {% set result = scd2.outcome({}, 0, 'left as it is') %}
  {% else %}
    {% do scd2.run_header() %}

    {# The query may read the snapshot itself, so its view is made after the move, and again after any change of columns. #}
    {% if is_new and existing is not none %}
      {% set kept = scd2.move_snapshot(view, existing) %}
    {% endif %}
    {% set source = scd2.make_source(sql) %}
    {% set kept = kept or scd2.start_snapshot(view, source) %}
    {% do scd2.follow_renames(kept, source) %}
    {% do scd2.show_snapshot(kept) %}
    {% do adapter.cache_added(view) %}

    {# The strategy looks for new columns in the view, so it must come before they are added. #}
    {% set strategy = scd2.strategy(true) %}
    {% do scd2.require_same_config(kept, strategy) %}
    {% do scd2.follow_columns(kept, source) %}
    {% do scd2.show_snapshot(kept) %}
    {% set result = scd2.load_snapshot(kept, scd2.make_source(sql), strategy) %}
    {% do run_query('drop view ' ~ source) %}
    {% if is_new %}
      {% do scd2.index_snapshot(kept) %}
    {% endif %}
    {% if 'select' in (config.get('grants') or {}) %}
      {% do apply_grants(history, {'select': config.get('grants')['select']}, should_revoke=true) %}
    {% endif %}
  {% endif %}

  {% do scd2.store_outcome(result) %}
  {% do scd2.finish_run(view, existing, post_hooks) %}
  {{ return({'relations': [view] + ([history] if kept is not none else [])}) }}
{% endmacro %}

{# The others would contradict the strategy, which decides what a row's key and time are. #}
{% macro snapshot_settings() %}
  {{ return(['time_zone', 'source_time_zone', 'calendar', 'fiscal_year_start', 'max_future', 'max_deleted', 'allow_empty', 'on_invalid',
             'ignore', 'ignore_paths', 'protect', 'audit', 'current_view', 'renamed', 'repair']) }}
{% endmacro %}

{% macro strategy(target_exists) %}
  {{ return(strategy_dispatch(config.get('strategy'))(model, 'snapshotted_data', 'source_data', model['config'], target_exists)) }}
{% endmacro %}

{% macro move_back_command(name) -%}
  dbt run-operation scd2.move_back --args '{snapshot: {{ name }}}'
{%- endmacro %}

{# The history has the key and the kind of deletions built in. #}
{% macro require_same_config(kept, strategy) %}
  {% set changed = 'unique_key' if scd2.configured_key(kept.columns) != kept.key or scd2.computed_keys(strategy.unique_key, kept.columns) != kept.computed_keys
                   else 'hard_deletes to or from new_record' if (strategy.hard_deletes == 'new_record') != kept.records_deletes %}
  {% if changed %}
    {% do scd2.refuse('A snapshot on scd2 cannot change its ' ~ changed ~ '. Undo the change, and run ' ~ scd2.move_back_command(model.name)
                      ~ '. Then make the change as dbt describes; the next run moves the snapshot again.') %}
  {% endif %}
  {% do adapter.assert_valid_snapshot_target_given_strategy(kept.view, scd2.configured_names(), strategy) %}
{% endmacro %}
