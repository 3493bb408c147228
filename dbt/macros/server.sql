{# Runs queries and the extension's functions, and passes on what the server says. #}

{% macro refuse(message) %}
  {% do exceptions.raise_compiler_error(message) %}
{% endmacro %}

{#
  Makes sure that a transaction is open.  After dbt has sent a COMMIT, as it does before an operation and for a hook outside
  the transaction, the driver may begin none.  If one is open, the server only warns.
#}
{% macro begin() %}
  {% call statement('begin') %} begin {% endcall %}
{% endmacro %}

{# A query's rows as dicts. #}
{% macro rows(query) %}
  {% set rows = [] %}
  {% for row in run_query('select json_agg(scd2_row)::text from (' ~ query ~ '\n) scd2_row').rows if row[0] %}
    {% do rows.extend(fromjson(row[0])) %}
  {% endfor %}
  {{ return(rows) }}
{% endmacro %}

{#
  Runs a function whose first arguments are these values, and returns its rows as dicts.  A scalar result is "result".
  dbt drops the server's messages, so they are taken from the driver's connection.  "quiet" passes on only warnings.
#}
{% macro run(name, values, named={}, quiet=false) %}
  {% set leading = [] %}
  {% for value in values %}
    {% do leading.append(scd2.literal(value)) %}
  {% endfor %}
  {% set messages = adapter.add_query('set local client_min_messages = notice')[0].handle.notices %}
  {% do messages.clear() %}
  {% set rows = scd2.rows('select * from ' ~ scd2.invocation(name, leading, named) ~ ' result') %}
  {% for message in messages %}
    {% set text = values[0] ~ ': ' ~ message.split(':', 1)[1] | trim | replace('\n', ' ') %}
    {% if not message.startswith('WARN') %}
      {% do log(text, info=not quiet) %}
    {% elif not message.splitlines()[0].endswith(' set aside') %}
      {% do exceptions.warn(text) %}
    {% endif %}
  {% endfor %}
  {{ return(rows) }}
{% endmacro %}

{# The same for a function that takes a table and a source. #}
{% macro write(name, table, source, named) %}
  {{ return(scd2.run(name, [scd2.table_name(table), scd2.table_name(source)], named)) }}
{% endmacro %}

{# none if the database lacks it. #}
{% macro extension_version() %}
  {{ return(scd2.rows("select max(extversion) as version from pg_extension where extname = 'scd2'")[0].version) }}
{% endmacro %}

{# For what release 1.0 of the extension lacks.  A snapshot needs 1.1.1. #}
{% macro require_extension(what, least='1.1') %}
  {% set version = scd2.extension_version() if execute else least %}
  {% if version is none %}
    {% do scd2.refuse(what ~ ' needs the extension scd2, which this database lacks. Have a superuser install it, and run CREATE EXTENSION scd2.') %}
  {% elif version.split('.') | map('int') | list < least.split('.') | map('int') | list %}
    {% do scd2.refuse(what ~ ' needs version ' ~ least ~ ' of the extension scd2, and this database has ' ~ version ~ '. Have a superuser install '
                      ~ least ~ ', and run ALTER EXTENSION scd2 UPDATE.') %}
  {% endif %}
{% endmacro %}
