{% materialization scd2, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_history, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{% materialization scd2_accumulate, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_accumulation, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{% materialization scd2_capture, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_capture, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{# Their tables cannot be rebuilt, so --full-refresh is an ordinary run, and no table is ever dropped. #}
{% macro keep(load, query, pre_hooks, post_hooks) %}
  {% if config.get('contract').enforced %}
    {% do exceptions.raise_compiler_error("Model " ~ model.name ~ " cannot enforce a contract. Put it on a model that selects from this one.") %}
  {% endif %}
  {% set existing = load_cached_relation(this) %}
  {% set table = this.incorporate(type='table') %}
  {% set source = 'pg_temp.' ~ adapter.quote(this.identifier[:50] ~ '__source') %}

  {# Such a run's source lacks rows, which a load would take for deleted. #}
  {% set shape_only = scd2.is_partial_run() %}

  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks, inside_transaction=true) }}

  {# Unlike run_query, a statement begins the transaction. #}
  {% call statement('source') %}
    {{ config.get('sql_header') or '' }}
    create or replace view {{ source }} as
    {% if shape_only %} select * from ({{ query }}
    ) model where false {% else %} {{ query }} {% endif %}
  {% endcall %}
  {% if existing is not none and existing.is_view %}
    {% do adapter.drop_relation(existing) %}
    {% set existing = none %}
  {% endif %}

  {% if existing is not none and shape_only %}
    {% set result = {'message': 'left as it is', 'rows': 0} %}
  {% else %}
    {% set result = load(model, table, source, shape_only) %}
  {% endif %}
  {% do run_query('drop view ' ~ source) %}
  {% do store_raw_result('main', message=result.message, code='SCD2', rows_affected=result.rows) %}

  {% if existing is none %}
    {% do create_indexes(table) %}
  {% endif %}
  {% do apply_grants(table, config.get('grants'), should_revoke=should_revoke(existing, full_refresh_mode=false)) %}
  {% do persist_docs(table, model) %}

  {{ run_hooks(post_hooks, inside_transaction=true) }}
  {% do adapter.commit() %}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
  {{ return({'relations': [table]}) }}
{% endmacro %}

{% macro is_partial_run() %}
  {{ return(true if invocation_args_dict.get('empty') or invocation_args_dict.get('sample') else false) }}
{% endmacro %}
