{#
  What each materialization does with its source.  Each returns a message and a number of rows.
  "shape_only" asks for no more than a table that downstream models can refer to.
#}

{% macro outcome(counts, written) %}
  {% set parts = [] %}
  {% for name, count in counts.items() if count %}
    {% do parts.append(name ~ ' ' ~ count) %}
  {% endfor %}
  {{ return({'message': parts | join(', ') or 'no rows', 'rows': written}) }}
{% endmacro %}

{# The server's notices and warnings never reach dbt's output, so the log is asked for them. #}
{% macro relay_notices(table, runs=1) %}
  {% for row in run_query('select unnest(notices) from (select run_id, notices from ' ~ scd2.object('runs') ~ ' where history = '
                          ~ scd2.name_literal(table) ~ '::regclass order by run_id desc limit ' ~ runs ~ ') latest order by run_id').rows
     if not row[0].endswith(' set aside') %}
    {% do log(scd2.table_name(table) ~ ': ' ~ row[0], info=true) %}
  {% endfor %}
{% endmacro %}

{% macro load_history(node, table, source, shape_only) %}
  {% do scd2.write('track', table, source, scd2.track_arguments(node)) %}
  {% if shape_only %}
    {{ return(scd2.outcome({}, 0)) }}
  {% endif %}

  {# Under export_column there is a row for each export, and so perhaps none. #}
  {% set loads = scd2.write('merge', table, source, scd2.merge_arguments(node)) %}
  {% set counts = {} %}
  {% for name in ['inserted', 'changed', 'deleted', 'revived', 'restated', 'unchanged', 'rejected'] %}
    {% do counts.update({name: loads | sum(attribute=name)}) %}
  {% endfor %}
  {% set is_dry = loads and loads[0].run_id is none %}
  {% if not is_dry %}
    {% do scd2.relay_notices(table, loads | length) %}
  {% endif %}
  {% if counts.rejected %}
    {% do exceptions.warn(scd2.table_name(table) ~ ': ' ~ counts.rejected ~ ' row(s) set aside. List them with: select * from '
                          ~ scd2.invocation('rejects', [scd2.name_literal(table)])) %}
  {% endif %}
  {% if is_dry %}
    {{ return({'message': 'dry run: ' ~ scd2.outcome(counts, 0).message, 'rows': 0}) }}
  {% endif %}
  {{ return(scd2.outcome(counts, counts.inserted + counts.changed + counts.deleted + counts.revived + counts.restated)) }}
{% endmacro %}

{% macro load_accumulation(node, table, source, shape_only) %}
  {% do scd2.refuse_settings(node, 'dry_run', 'on_schema_change') %}
  {% set counts = scd2.write('accumulate', table, source,
                             {'key': scd2.required_key(node), 'day_column': scd2.setting(node, 'day_column') or ''})[0] %}
  {% do scd2.relay_notices(table) %}
  {{ return(scd2.outcome(counts, counts.inserted + counts.updated)) }}
{% endmacro %}

{% macro load_capture(node, table, source, shape_only) %}
  {% do scd2.refuse_settings(node, 'dry_run', 'on_schema_change') %}
  {% set counts = scd2.write('capture', table, source, {
      'day': scd2.setting(node, 'day'), 'time_zone': scd2.setting(node, 'time_zone'),
      'allow_empty': shape_only or scd2.setting(node, 'allow_empty'), 'replace': scd2.setting(node, 'replace')})[0] %}
  {% do scd2.relay_notices(table) %}
  {{ return(scd2.outcome(counts, counts.written)) }}
{% endmacro %}
