{# Each is the whole SQL of a model that is materialized as scd2_view. #}

{% macro view_call(name, histories, named) %}
  {%- do scd2.require_extension('scd2_' ~ name) -%}
  {%- if execute and config.get('materialized') != 'scd2_view' -%}
    {%- do scd2.refuse("Model " ~ model.name ~ " calls scd2_" ~ name ~ ", and so needs materialized='scd2_view'.") -%}
  {%- endif -%}
  {%- set leading = [scd2.name_literal(this)] -%}
  {%- for history in histories -%}
    {%- do leading.append(scd2.name_literal(scd2.history_behind(history))) -%}
  {%- endfor -%}
  select {{ scd2.invocation(name, leading, named) }}
{%- endmacro %}

{% macro combine(history, other, on_columns=none, columns=none, prefix=none) %}
  {{- scd2.view_call('combine', [history, other], {'on_columns': scd2.as_list(on_columns), 'columns': scd2.as_list(columns), 'prefix': prefix}) -}}
{% endmacro %}

{# Further arguments are those of scd2_publish. #}
{% macro published(history, columns=none) %}
  {{- scd2.view_call('publish', [history], dict(kwargs, columns=scd2.as_list(columns))) -}}
{% endmacro %}
