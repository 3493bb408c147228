{# Turns a model's config into the arguments of the extension's functions. #}

{# The first of these names that the model sets, under meta or directly; else none. #}
{% macro setting(node) %}
  {% for name in varargs %}
    {% set meta = node.config.get('meta') or {} %}
    {% if name in meta %}
      {{ return(meta[name]) }}
    {% endif %}

    {# dbt fills in these two for its own materializations. #}
    {% set is_default = name in ['on_schema_change', 'lookback'] and name not in node.unrendered_config %}
    {% if node.config.get(name) is not none and not is_default %}
      {{ return(node.config[name]) }}
    {% endif %}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}

{# Ignoring one of these would do what its author meant to prevent. #}
{% macro refuse_settings(node) %}
  {% for name in varargs if scd2.setting(node, name) %}
    {% do exceptions.raise_compiler_error("The materialization of model " ~ node.name ~ " has no " ~ name ~ ". Remove that config.") %}
  {% endfor %}
{% endmacro %}

{% macro required_key(node) %}
  {% set key = scd2.as_list(scd2.setting(node, 'key', 'unique_key')) %}
  {% if scd2.as_list(scd2.setting(node, 'unique_key')) not in [none, key] %}
    {% do exceptions.raise_compiler_error("Model " ~ node.name ~ " has a key and a unique_key that differ. Keep one of them.") %}
  {% elif not key %}
    {% do exceptions.raise_compiler_error("Model " ~ node.name ~ " needs a unique_key: the column, or list of columns, that identifies a row.") %}
  {% endif %}
  {{ return(key) }}
{% endmacro %}

{% macro track_arguments(node) %}
  {% set checked = scd2.setting(node, 'track', 'check_cols') %}
  {% set on_change = scd2.setting(node, 'on_schema_change') %}
  {% set arguments = {
      'key': scd2.required_key(node),
      'effective_column': scd2.setting(node, 'effective_column', 'updated_at'),
      'track': none if checked == 'all' else scd2.as_list(checked),
      'on_schema_change': {'append_new_columns': 'add', 'sync_all_columns': 'add', 'fail': 'error'}.get(on_change, on_change),
      'reset': scd2.setting(node, 'reset') is not sameas false} %}
  {% for name in ['order_by', 'ignore', 'overwrite', 'deleted_values'] %}
    {% do arguments.update({name: scd2.as_list(scd2.setting(node, name))}) %}
  {% endfor %}
  {% for name in ['time_zone', 'deleted_column', 'watermark_column', 'lookback', 'dedupe', 'on_late', 'on_invalid', 'max_future',
                  'source_time_zone', 'epoch_unit', 'calendar', 'fiscal_year_start', 'current_view'] %}
    {% do arguments.update({name: scd2.setting(node, name)}) %}
  {% endfor %}
  {{ return(arguments) }}
{% endmacro %}

{% macro merge_arguments(node) %}
  {% set arguments = {'complete': scd2.setting(node, 'complete', 'invalidate_hard_deletes'),
                      'scope': scd2.as_list(scd2.setting(node, 'scope'))} %}
  {% set hard_deletes = scd2.setting(node, 'hard_deletes') %}
  {% if hard_deletes not in [none, 'ignore', 'invalidate', 'new_record'] %}
    {% do exceptions.raise_compiler_error("hard_deletes of model " ~ node.name ~ " must be 'ignore', 'invalidate' or 'new_record'.") %}
  {% elif arguments.complete is none and hard_deletes is not none %}
    {% do arguments.update(complete=hard_deletes != 'ignore') %}
  {% endif %}
  {% for name in ['at', 'max_deleted', 'allow_empty', 'dry_run'] %}
    {% do arguments.update({name: scd2.setting(node, name)}) %}
  {% endfor %}
  {{ return(arguments) }}
{% endmacro %}
