{# For dbt run-operation.  "model" is a model's name; a table without a schema is in the target's. #}

{% macro in_target(table) %}
  {{- table if '.' in table else adapter.quote(target.schema) ~ '.' ~ table -}}
{% endmacro %}

{# Runs its body in a transaction, which run_query alone would neither begin nor commit. #}
{% macro committed() %}
  {% call statement('begin') %} select {% endcall %}
  {% do caller() %}
  {% do adapter.commit() %}
{% endmacro %}

{% macro close_month(ledger, model, month, measures=none, month_column=none, time_zone=none, allow_empty=none, replace=none) %}
  {% call scd2.committed() %}
    {% set closed = scd2.write('close_month', scd2.in_target(ledger), ref(model), {
        'month': month, 'measures': scd2.as_list(measures), 'month_column': month_column, 'time_zone': time_zone,
        'allow_empty': allow_empty, 'replace': replace})[0] %}
    {% do log(ledger ~ ': month ' ~ closed.month ~ ' is closed; ' ~ closed.written ~ ' row(s) written', info=true) %}
  {% endcall %}
{% endmacro %}

{% macro adjust(ledger, model, reason=none, month=none, found_on=none, dry_run=none) %}
  {% call scd2.committed() %}
    {% for row in scd2.write('adjust', scd2.in_target(ledger), ref(model),
                             {'reason': reason, 'month': month, 'found_on': found_on, 'dry_run': dry_run}) %}
      {% do log(ledger ~ ': month ' ~ row.month ~ (' is skipped, since the source does not cover it' if row.skipped
                else ': ' ~ row.written ~ ' row(s) ' ~ ('would be ' if dry_run else '') ~ 'booked in ' ~ row.booked_month), info=true) %}
    {% endfor %}
  {% endcall %}
{% endmacro %}

{# Copies a dbt snapshot's table into the history of a model that has been run with --empty.
   Further arguments are those of scd2_adopt. #}
{% macro import_snapshot(snapshot, model, source_time_zone=none, repair=none) %}
  {% set history = ref(model) %}
  {% set options = dict(kwargs, source_time_zone=source_time_zone) %}
  {% set view = adapter.quote(history.schema) ~ '.' ~ adapter.quote(history.identifier[:50] ~ '__adopted') %}
  {% call scd2.committed() %}
    {% set key = run_query("select (settings -> 'key')::text from " ~ scd2.object('tables')
                           ~ ' where history = to_regclass(' ~ scd2.name_literal(history) ~ ')').rows %}
    {% if key | length == 0 %}
      {% do exceptions.raise_compiler_error('Create the history first, with: dbt run --empty --select ' ~ model) %}
    {% endif %}
    {% do scd2.write('adopt', view, scd2.in_target(snapshot), dict(options, key=fromjson(key[0][0]))) %}
    {% set counts = scd2.write('import', history, view, {'repair': repair})[0] %}
    {% do run_query('drop view ' ~ view) %}
    {% do log(model ~ ': ' ~ counts.versions ~ ' version(s) imported, ' ~ counts.repaired ~ ' repaired', info=true) %}
  {% endcall %}
{% endmacro %}
