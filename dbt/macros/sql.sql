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

{# One of the extension's functions or views.  An internal one has the prefix "_". #}
{% macro object(name, prefix='') %}
  {%- set schema = var('scd2_schema', none) -%}
  {%- if schema %}{{ scd2.quote(schema) }}.{% endif %}{{ prefix }}scd2_{{ name -}}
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

{% macro quote(name) -%}
  "{{ name | replace('"', '""') }}"
{%- endmacro %}

{% macro name_list(names, prefix='') %}
  {%- for name in names %}{{ prefix }}{{ scd2.quote(name) }}{{ ', ' if not loop.last }}{% endfor -%}
{% endmacro %}

{# A value for a jsonb argument.  Dates, which YAML makes of some values, become text. #}
{% macro json(value) %}
  {%- if value is mapping -%}
    { {%- for name, item in value.items() %}{{ tojson(name | string) }}: {{ scd2.json(item) }}{{ ', ' if not loop.last }}{% endfor -%} }
  {%- elif value is sequence and value is not string -%}
    [{% for item in value %}{{ scd2.json(item) }}{{ ', ' if not loop.last }}{% endfor %}]
  {%- else -%}
    {{ tojson(value if value is none or value is number else value | string) }}
  {%- endif -%}
{% endmacro %}

{% macro as_list(value) %}
  {{ return([value] if value is string else value) }}
{% endmacro %}
