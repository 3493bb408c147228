{% materialization scd2, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_history, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{% materialization scd2_accumulate, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_accumulation, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{% materialization scd2_capture, adapter='postgres' %}
  {{ return(scd2.keep(scd2.load_capture, sql, pre_hooks, post_hooks)) }}
{% endmaterialization %}

{# For a model whose SQL is scd2.combine or scd2.published.  The extension makes the view, and keeps its grants and dependents. #}
{% materialization scd2_view, adapter='postgres' %}
  {% set view = this.incorporate(type='view') %}
  {% set existing = load_cached_relation(this) %}
  {% do scd2.start_run(pre_hooks) %}
  {% call statement('main') %} {{ sql }} {% endcall %}
  {% do scd2.finish_run(view, existing, post_hooks) %}
  {{ return({'relations': [view]}) }}
{% endmaterialization %}

{# Their tables cannot be rebuilt, so --full-refresh is an ordinary run, and no table is ever dropped. #}
{% macro keep(load, query, pre_hooks, post_hooks) %}
  {% if config.get('contract').enforced %}
    {% do scd2.refuse("Model " ~ model.name ~ " cannot enforce a contract. Put it on a model that selects from this one.") %}
  {% endif %}
  {% set existing = load_cached_relation(this) %}
  {% set table = this.incorporate(type='table') %}
  {% set shape_only = scd2.is_partial_run() %}

  {% do scd2.start_run(pre_hooks) %}
  {% do scd2.run_header() %}
  {% set source = scd2.make_source(query) %}
  {% if existing is not none and existing.is_view %}
    {% do adapter.drop_relation(existing) %}
    {% set existing = none %}
  {% endif %}

  {% if existing is not none and shape_only %}
    {% set result = scd2.outcome({}, 0, 'left as it is') %}
  {% else %}
    {% set result = load(model, table, source, shape_only) %}
  {% endif %}
  {% do run_query('drop view ' ~ source) %}
  {% do scd2.store_outcome(result) %}

  {% if existing is none %}
    {% do create_indexes(table) %}
  {% endif %}
  {% do scd2.finish_run(table, existing, post_hooks) %}
  {{ return({'relations': [table]}) }}
{% endmacro %}

{# Runs the pre-hooks, and leaves a transaction open. #}
{% macro start_run(pre_hooks) %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do scd2.begin() %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}
{% endmacro %}

{# Applies the grants, the docs and the post-hooks, and commits.  "existing" is the relation that the run found, or none. #}
{% macro finish_run(relation, existing, post_hooks) %}
  {% do apply_grants(relation, config.get('grants'), should_revoke=existing is not none) %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do adapter.commit() %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
{% endmacro %}

{# The SELECT is for a header that is only a comment, which the driver would refuse. #}
{% macro run_header() %}
  {% if config.get('sql_header') %}
    {% do run_query(config.get('sql_header') ~ '\nselect 1') %}
  {% endif %}
{% endmacro %}

{# Makes a temporary view of the model's query, and returns its name. #}
{% macro make_source(query) %}
  {% set source = 'pg_temp.' ~ adapter.quote(this.identifier[:50] ~ '__source') %}
  {% call statement('source') %}
    create or replace view {{ source }} as
    {% if scd2.is_partial_run() %} select * from ({{ query }}
    ) model where false {% else %} {{ query }} {% endif %}
  {% endcall %}
  {{ return(source) }}
{% endmacro %}

{# run_results.json gets the adapter's response, whose only free field is query_id.  So the counts go there. #}
{% macro store_outcome(outcome) %}
  {% do store_raw_result('main', message=outcome.message, code='SCD2', rows_affected=outcome.rows) %}
  {% set response = load_result('main').response %}
  {% do store_result('main', response.from_dict(dict(response.to_dict(), query_id=outcome.counts))) %}
{% endmacro %}

{# Such a run's source lacks rows, which a load would take for deleted. #}
{% macro is_partial_run() %}
  {{ return(true if invocation_args_dict.get('empty') or invocation_args_dict.get('sample') else false) }}
{% endmacro %}
