{# For dbt run-operation.  "model" is a model's name; a table without a schema is in the target's. #}

{% macro in_target(table) %}
  {{- table if '.' in table else adapter.quote(target.schema) ~ '.' ~ table -}}
{% endmacro %}

{# Runs its body in a transaction, which run_query alone would neither begin nor commit. #}
{% macro committed() %}
  {% do scd2.begin() %}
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

{# Runs one of release 1.1's functions on a model's or a snapshot's history, and prints its result. #}
{% macro operate(name, model, values, named={}) %}
  {% call scd2.committed() %}
    {% do scd2.require_extension('The operation ' ~ name) %}
    {% set result = scd2.run(name, [scd2.table_name(scd2.history_behind(ref(model)))] + values, named)[0] %}
    {% do log(model ~ ': ' ~ name ~ (' (dry run)' if named.get('dry_run')) ~ ': ' ~ (tojson(result.get('result', result)) if result.get('result') != '' else 'done'), info=true) %}
  {% endcall %}
{% endmacro %}

{% macro correct(model, rows, since=none, until=none, reason=none, dry_run=none) %}
  {% do scd2.operate('correct', model, [scd2.json(rows)], {'since': since, 'until': until, 'reason': reason, 'dry_run': dry_run}) %}
{% endmacro %}

{% macro erase(model, key) %}
  {% do scd2.operate('erase', model, [scd2.json(key)]) %}
{% endmacro %}

{% macro redact(model, key, columns) %}
  {% do scd2.operate('redact', model, [scd2.json(key), scd2.as_list(columns)]) %}
{% endmacro %}

{% macro suppress(model, key, columns=none, enabled=none) %}
  {% do scd2.operate('suppress', model, [scd2.json(key)], {'columns': scd2.as_list(columns), 'enabled': enabled}) %}
{% endmacro %}

{% macro purge(model, before, events_only=none, dry_run=none) %}
  {% do scd2.operate('purge', model, [before], {'events_only': events_only, 'dry_run': dry_run}) %}
{% endmacro %}

{# A model's next run fails under another key or clock, until one of these two has changed its history. #}
{% macro rekey(model, key, fill=none) %}
  {% do scd2.operate('rekey', model, [scd2.as_list(key)], {'fill': none if fill is none else scd2.json(fill)}) %}
{% endmacro %}

{% macro configure(model, settings) %}
  {% do scd2.operate('configure', model, [scd2.json(settings)]) %}
{% endmacro %}

{# Further arguments are those of scd2_publish.  "grant_to" names roles that may read the view. #}
{% macro publish(view, model, columns=none, grant_to=[]) %}
  {% set options = dict(kwargs, columns=scd2.as_list(columns)) %}
  {% call scd2.committed() %}
    {% do scd2.require_extension('The operation publish') %}
    {% set name = scd2.write('publish', scd2.in_target(view), scd2.history_behind(ref(model)), options)[0].result %}
    {% for role in scd2.as_list(grant_to) %}
      {% do run_query('grant select on ' ~ name ~ ' to ' ~ scd2.quote(role)) %}
    {% endfor %}
    {% do log(model ~ ': published as ' ~ name, info=true) %}
  {% endcall %}
{% endmacro %}

{# Copies a dbt snapshot's table into the history of a model that has been run with --empty.
   Further arguments are those of scd2_adopt. #}
{% macro import_snapshot(snapshot, model, source_time_zone=none, repair=none) %}
  {% set history = ref(model) %}
  {% set options = kwargs %}
  {% set view = adapter.quote(history.schema) ~ '.' ~ adapter.quote(history.identifier[:50] ~ '__adopted') %}
  {% call scd2.committed() %}
    {% set tables = scd2.rows('select settings from ' ~ scd2.object('tables') ~ ' where history = to_regclass(' ~ scd2.name_literal(history) ~ ')') %}
    {% if not tables %}
      {% do scd2.refuse('Create the history first, with: dbt run --empty --select ' ~ model) %}
    {% endif %}
    {% set settings = tables[0].settings %}
    {% do scd2.write('adopt', view, scd2.in_target(snapshot),
                     dict(options, key=settings.key, source_time_zone=source_time_zone or settings.get('source_time_zone'))) %}
    {% set counts = scd2.write('import', history, view, {'repair': repair})[0] %}
    {% do run_query('drop view ' ~ view) %}
    {% do log(model ~ ': ' ~ counts.versions ~ ' version(s) imported, ' ~ counts.repaired ~ ' repaired', info=true) %}
  {% endcall %}
{% endmacro %}
