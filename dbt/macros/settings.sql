{# Turns a model's config into the arguments of the extension's functions. #}

{% macro has_own_settings(node) %}
  {{ return((node.config.get('meta') or {}).get('scd2') not in [none, false]) }}
{% endmacro %}

{# What is under meta.scd2. #}
{% macro own_settings(node) %}
  {% set settings = node.config.meta.scd2 if scd2.has_own_settings(node) else true %}
  {% if settings is not mapping and settings is not sameas true %}
    {% do scd2.refuse('meta.scd2 of ' ~ node.name ~ ' must be true, false or a map of settings, not ' ~ tojson(settings) ~ '.') %}
  {% endif %}
  {{ return(settings if settings is mapping else {}) }}
{% endmacro %}

{% macro own_setting(node, name) %}
  {{ return(scd2.own_settings(node).get(name)) }}
{% endmacro %}

{# A config that is not under meta; none if it is unset. #}
{% macro direct_setting(node, name) %}
  {% set value = node.config.get(name) %}

  {# dbt fills in these two for its own materializations.  What a macro sets may be missing from unrendered_config. #}
  {% set is_default = [name, value] in [['on_schema_change', 'ignore'], ['lookback', 1]]
                      and name not in node.unrendered_config and name not in (node.config_call_dict or {}) %}
  {{ return(none if is_default else value) }}
{% endmacro %}

{# The first of these names that the model sets under meta.scd2, or else under meta or directly; else none. #}
{% macro setting(node) %}
  {% set own = scd2.own_settings(node) %}
  {% for name in varargs if name in own %}
    {{ return(own[name]) }}
  {% endfor %}
  {% set meta = node.config.get('meta') or {} %}
  {% for name in varargs if name in meta or scd2.direct_setting(node, name) is not none %}
    {{ return(meta[name] if name in meta else node.config[name]) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}

{# Those that only scd2_configure sets. #}
{% macro configured_settings() %}
  {{ return(['keep_if_null', 'keep_if_value', 'sent_column', 'loader', 'export_column', 'ignore_paths', 'source_locale', 'max_removed',
             'protect', 'audit']) }}
{% endmacro %}

{#
  Gives a table those of these settings that meta.scd2 has, and the defaults for the rest.  Protection and the trail are
  never lifted by leaving them out.  A model without meta.scd2 keeps what was set in SQL.
#}
{% macro configure_table(node, table, names, defaults={}) %}
  {% set given = dict(defaults, **scd2.own_settings(node)) %}
  {% set settings = {} %}
  {% for name in names if name in given or name not in ['protect', 'audit'] %}
    {% do settings.update({name: scd2.as_list(given.get(name)) if name in ['keep_if_null', 'ignore_paths'] else given.get(name)}) %}
  {% endfor %}
  {% if scd2.has_own_settings(node) and settings %}
    {% do scd2.run('configure', [scd2.table_name(table), scd2.json(settings)]) %}
  {% endif %}
{% endmacro %}

{# Ignoring one of these would do what its author meant to prevent. #}
{% macro refuse_settings(node) %}
  {% for name in varargs if scd2.setting(node, name) %}
    {% do scd2.refuse("The materialization of model " ~ node.name ~ " has no " ~ name ~ ". Remove that config.") %}
  {% endfor %}
{% endmacro %}

{% macro required_key(node) %}
  {% set key = scd2.as_list(scd2.setting(node, 'key', 'unique_key')) %}
  {% set outranks = ('key' in scd2.own_settings(node)) != ('unique_key' in scd2.own_settings(node)) %}
  {% if not outranks and scd2.as_list(scd2.setting(node, 'unique_key')) not in [none, key] %}
    {% do scd2.refuse("Model " ~ node.name ~ " has a key and a unique_key that differ. Keep one of them.") %}
  {% elif not key %}
    {% do scd2.refuse("Model " ~ node.name ~ " needs a unique_key: the column, or list of columns, that identifies a row.") %}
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
  {% set own = scd2.own_settings(node) %}
  {% set arguments = {'complete': own.get('complete') if 'hard_deletes' in own else scd2.setting(node, 'complete', 'invalidate_hard_deletes'),
                      'scope': scd2.as_list(scd2.setting(node, 'scope'))} %}
  {% set hard_deletes = scd2.setting(node, 'hard_deletes') %}
  {% if hard_deletes not in [none, 'ignore', 'invalidate', 'new_record'] %}
    {% do scd2.refuse("hard_deletes of model " ~ node.name ~ " must be 'ignore', 'invalidate' or 'new_record'.") %}
  {% elif arguments.complete is none and hard_deletes is not none %}
    {% do arguments.update(complete=hard_deletes != 'ignore') %}
  {% endif %}
  {% for name in ['at', 'max_deleted', 'allow_empty', 'dry_run'] %}
    {% do arguments.update({name: scd2.setting(node, name)}) %}
  {% endfor %}
  {{ return(arguments) }}
{% endmacro %}
