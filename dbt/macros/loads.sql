{#
  What each materialization does with its source.  Each returns an outcome.
  "shape_only" asks for no more than a table that downstream models can refer to.
#}

{% macro outcome(counts, written, message=none) %}
  {% set parts = [] %}
  {% for name, count in counts.items() if count %}
    {% do parts.append(name ~ ' ' ~ count) %}
  {% endfor %}
  {{ return({'message': message or parts | join(', ') or 'no rows', 'rows': written, 'counts': counts}) }}
{% endmacro %}

{# Merges a source into a tracked history. #}
{% macro merge_into(table, source, arguments) %}
  {# Under export_column there is a row for each export, and so perhaps none. #}
  {% set loads = scd2.write('merge', table, source, arguments) %}
  {% set counts = {} %}
  {% for name in ['inserted', 'changed', 'deleted', 'revived', 'restated', 'unchanged', 'rejected'] %}
    {% do counts.update({name: loads | sum(attribute=name)}) %}
  {% endfor %}
  {% if counts.rejected %}
    {% do exceptions.warn(scd2.table_name(table) ~ ': ' ~ counts.rejected ~ ' row(s) set aside. List them with: select * from '
                          ~ scd2.invocation('rejects', [scd2.name_literal(table)])) %}
  {% endif %}
  {% if loads and loads[0].run_id is none %}
    {{ return(scd2.outcome(counts, 0, 'dry run: ' ~ scd2.outcome(counts, 0).message)) }}
  {% endif %}
  {{ return(scd2.outcome(counts, counts.inserted + counts.changed + counts.deleted + counts.revived + counts.restated)) }}
{% endmacro %}

{% macro load_history(node, table, source, shape_only) %}
  {% set tracking = scd2.track_arguments(node) %}
  {% set merging = scd2.merge_arguments(node) %}
  {% do scd2.check_config(node, tracking | list + merging | list + ['unique_key', 'updated_at', 'check_cols', 'hard_deletes', 'invalidate_hard_deletes'],
                          scd2.configured_settings() + ['renamed']) %}

  {# A column is renamed once the source has lost its old name. #}
  {% for old, new in (scd2.own_setting(node, 'renamed') or {}).items()
     if not merging.dry_run and scd2.exists(table) and old in scd2.column_types(table) and old not in scd2.column_types(source) %}
    {% do scd2.run('rename_column', [scd2.table_name(table), old, new]) %}
  {% endfor %}
  {% do scd2.write('track', table, source, tracking) %}
  {% if scd2.has_own_settings(node) and scd2.extension_version() != '1.0' %}
    {% do scd2.configure_table(node, table, scd2.configured_settings()) %}
  {% endif %}
  {{ return(scd2.outcome({}, 0) if shape_only else scd2.merge_into(table, source, merging)) }}
{% endmacro %}

{# A guarded table always adds new columns, so a config that asks for just that is no contradiction. #}
{% macro check_guarded(node, names) %}
  {% do scd2.refuse_settings(node, 'dry_run') %}
  {% if scd2.setting(node, 'on_schema_change') not in ['add', 'append_new_columns', 'sync_all_columns'] %}
    {% do scd2.refuse_settings(node, 'on_schema_change') %}
  {% endif %}
  {% do scd2.check_config(node, names, ['protect']) %}
{% endmacro %}

{% macro load_accumulation(node, table, source, shape_only) %}
  {% do scd2.check_guarded(node, ['key', 'unique_key', 'day_column']) %}
  {% set counts = scd2.write('accumulate', table, source,
                             {'key': scd2.required_key(node), 'day_column': scd2.setting(node, 'day_column') or ''})[0] %}
  {% do scd2.configure_table(node, table, ['protect']) %}
  {{ return(scd2.outcome(counts, counts.inserted + counts.updated)) }}
{% endmacro %}

{% macro load_capture(node, table, source, shape_only) %}
  {% do scd2.check_guarded(node, ['day', 'time_zone', 'allow_empty', 'replace']) %}
  {% set counts = scd2.write('capture', table, source, {
      'day': scd2.setting(node, 'day'), 'time_zone': scd2.setting(node, 'time_zone'),
      'allow_empty': shape_only or scd2.setting(node, 'allow_empty'), 'replace': scd2.setting(node, 'replace')})[0] %}
  {% do scd2.configure_table(node, table, ['protect']) %}
  {{ return(scd2.outcome(counts, counts.written)) }}
{% endmacro %}
