{# Spells calls of the extension's functions.  Every value becomes a literal, never SQL. #}

{% macro literal(value) %}
  {%- if value is none -%}
    NULL
  {%- elif value is sequence and value is not string -%}
    ARRAY[{% for item in value %}{{ scd2.literal(item) }}{{ ', ' if not loop.last }}{% endfor %}]::text[]
  {%- else -%}
    {%- set text = value | string -%}
    {{ 'E' if '\\' in text }}'{{ text | replace('\\', '\\\\') | replace("'", "''") }}'
  {%- endif -%}
{% endmacro %}

{# One of the extension's functions or views. #}
{% macro object(name) %}
  {%- set schema = var('scd2_schema', none) -%}
  {%- if schema %}"{{ schema | replace('"', '""') }}".{% endif %}scd2_{{ name -}}
{% endmacro %}

{# "leading" is a list of SQL expressions.  Of the named arguments, those that are none are left out. #}
{% macro invocation(name, leading, named={}) %}
  {{- scd2.object(name) }}({{ leading | join(', ') }}
  {%- for argument, value in named.items() if value is not none %}, {{ argument }} => {{ scd2.literal(value) }}{% endfor -%}
  )
{%- endmacro %}

{# render() gives the table itself, where --empty would put a subquery. #}
{% macro table_name(relation) %}
  {{- relation if relation is string else relation.render() -}}
{% endmacro %}

{% macro name_literal(relation) %}
  {{- scd2.literal(scd2.table_name(relation)) -}}
{% endmacro %}

{# Runs a function that takes a table and a source, and returns its rows as dicts. #}
{% macro write(name, table, source, named) %}
  {% set call = scd2.invocation(name, [scd2.name_literal(table), scd2.name_literal(source)], named) %}
  {% set rows = [] %}
  {% for row in run_query('select to_json(result)::text from ' ~ call ~ ' result').rows %}
    {% do rows.append(fromjson(row[0])) %}
  {% endfor %}
  {{ return(rows) }}
{% endmacro %}

{% macro as_list(value) %}
  {{ return([value] if value is string else value) }}
{% endmacro %}
