{#
  Each gives an item for FROM.  Moments and days are SQL expressions, as is usual in dbt;
  all other arguments are values.

  In a unit test, and for an ephemeral model, the history is a CTE.  That has no row type
  for the extension's readers, so the scalars stand in.
#}

{% macro is_cte(history) %}
  {{ return(history is string and history.lstrip('"').startswith('__dbt__cte__') or history.is_cte is sameas true) }}
{% endmacro %}

{% macro reader(name, history, leading, named) %}
  {%- set call = scd2.invocation(name, ['NULL::' ~ scd2.table_name(scd2.history_behind(history))] + leading, named) -%}
  {{- 'lateral (select * from ' ~ call ~ ' where false)' if history.limit == 0 else call -}}
{% endmacro %}

{# A reader of release 1.1.  None has a stand-in for a CTE. #}
{% macro new_reader(name, history, leading, named={}) %}
  {%- if scd2.is_cte(history) -%}
    {{ scd2.refuse_on_cte(name) }}
  {%- endif -%}
  {%- do scd2.require_extension('scd2.' ~ name) -%}
  {{ scd2.reader(name, history, leading, named) }}
{%- endmacro %}

{# The instant that a moment, or the end of its period, means for a history. #}
{% macro instant(history, at, period=none, time_zone=none) %}
  {%- do scd2.require_extension('scd2.instant or as_owner') -%}
  {{ scd2.invocation('instant', ['NULL::' ~ scd2.table_name(scd2.history_behind(history)), at], {'period': period, 'time_zone': time_zone}) }}
{%- endmacro %}

{# Reads the table itself, so that in a view it is the view's owner who needs the rights. #}
{% macro versions_at(history, instant, include_deleted) -%}
  lateral (select * from {{ scd2.table_name(scd2.history_behind(history)) }} _scd2_h
           where {{ scd2.object('valid_at') }}(_scd2_h._available_from, _scd2_h._available_until, {{ instant }})
           {%- if not include_deleted %} and _scd2_h._deleted is not true{% endif %}{{ ' and false' if history.limit == 0 }})
{%- endmacro %}

{# A CTE has no settings. #}
{% macro zone_of_cte(time_zone) %}
  {%- if not time_zone and execute -%}
    {%- do scd2.refuse('In a unit test or on an ephemeral model, a day or month needs the time_zone argument.') -%}
  {%- endif -%}
  {{- scd2.literal(time_zone) -}}
{% endmacro %}

{% macro refuse_on_cte(what) %}
  {%- do scd2.refuse(what ~ ' needs a real history, and so works neither in a unit test nor on an ephemeral model.') -%}
{% endmacro %}

{% macro asof(history, at, include_deleted=none, extend_first=none, time_zone=none, as_owner=false) %}
  {%- if as_owner and extend_first -%}
    {{ scd2.refuse('scd2.asof cannot take both as_owner and extend_first. Publish the history, and read that view.') }}
  {%- elif as_owner and not scd2.is_cte(history) -%}
    {{ scd2.versions_at(history, scd2.instant(history, at, time_zone=time_zone), include_deleted) }}
  {%- elif not scd2.is_cte(history) -%}
    {{ scd2.reader('asof', history, [at], {'include_deleted': include_deleted, 'extend_first': extend_first, 'time_zone': time_zone}) }}
  {%- elif extend_first -%}
    {{ scd2.refuse_on_cte('extend_first') }}
  {%- elif modules.re.fullmatch("(?i)(date )?'[0-9]{4}-[0-9]{2}-[0-9]{2}'(::date)?", at | trim) -%}
    {{ scd2.versions_at(history, scd2.invocation('last_instant', [at, scd2.zone_of_cte(time_zone)]), include_deleted) }}
  {%- else -%}
    {#- The sub-select keeps a missing zone from failing where the moment is no date. -#}
    {%- set day_end = scd2.invocation('last_instant', ['(' ~ at ~ ')::date', '(select ' ~ scd2.literal(time_zone) ~ '::text)']) -%}
    {{ scd2.versions_at(history, "case when pg_typeof(" ~ at ~ ") = 'date'::regtype then " ~ day_end ~ ' else (' ~ at ~ ')::timestamptz end',
                        include_deleted) }}
  {%- endif -%}
{% endmacro %}

{# Only an open version is in effect at infinity. #}
{% macro current(history, as_owner=false) %}
  {%- set end = "timestamptz 'infinity'" -%}
  {{ scd2.versions_at(history, end, false) if as_owner or scd2.is_cte(history) else scd2.reader('asof', history, [end], {}) }}
{%- endmacro %}

{# Joins each fact to the version of its time.  "keys" maps the history's key columns to the fact's expressions. #}
{% macro join_asof(history, alias, keys, at) -%}
  left join {{ scd2.asof(history, at, **kwargs) }} {{ alias }} on
  {%- for column, expression in keys.items() %} {{ 'and ' if not loop.first }}{{ alias }}.{{ column }} = {{ expression }}{% endfor %}
{%- endmacro %}

{% macro month_end_snapshot(history, month, include_deleted=none, time_zone=none, as_owner=false) %}
  {%- if scd2.is_cte(history) -%}
    {%- set day = modules.re.sub("^'([0-9]{4}-[0-9]{2})'$", "'\\1-01'", month | trim) -%}
    {{ scd2.versions_at(history, scd2.invocation('last_instant', [day, scd2.zone_of_cte(time_zone), "'month'"]), include_deleted) }}
  {%- elif as_owner -%}
    {{ scd2.versions_at(history, scd2.instant(history, month, 'month', time_zone), include_deleted) }}
  {%- else -%}
    {{ scd2.reader('month_end_snapshot', history, [month], {'include_deleted': include_deleted, 'time_zone': time_zone}) }}
  {%- endif -%}
{% endmacro %}

{% macro snapshots(history, period, first_day='NULL', last_day='NULL', changes_only=none, include_deleted=none, time_zone=none) %}
  {%- if scd2.is_cte(history) -%}
    {%- set zone = scd2.zone_of_cte(time_zone) -%}
    {%- set first = '(select min(_available_from) from ' ~ scd2.table_name(history) ~ ')' -%}
    lateral (select p.period_start, p.period_end, h as version
             from {{ scd2.invocation('periods', [scd2.literal(period), 'coalesce(' ~ first_day ~ ', (' ~ first ~ ' at time zone ' ~ zone ~ ')::date)',
                                                 'coalesce(' ~ last_day ~ ', (now() at time zone ' ~ zone ~ ')::date)', zone]) }} p,
                  {{ scd2.versions_at(history, "p.ends_at - interval '1 microsecond'", include_deleted) }} h
             {%- if changes_only %} where h._available_from >= p.starts_at{% endif %})
  {%- else -%}
    {{ scd2.reader('snapshots', history, [scd2.literal(period), first_day, last_day],
                   {'changes_only': changes_only, 'include_deleted': include_deleted, 'time_zone': time_zone}) }}
  {%- endif -%}
{% endmacro %}

{% macro changed_fields(history, fields=none, first_day='NULL', last_day='NULL', time_zone=none) %}
  {%- if scd2.is_cte(history) -%}
    {{ scd2.refuse_on_cte('changed_fields') }}
  {%- endif -%}
  {{ scd2.reader('changed_fields', history, [scd2.literal(scd2.as_list(fields)), first_day, last_day], {'time_zone': time_zone}) }}
{%- endmacro %}

{% macro change_counts(history, fields=none, period='month', first_day='NULL', last_day='NULL', time_zone=none) %}
  {%- if scd2.is_cte(history) -%}
    {{ scd2.refuse_on_cte('change_counts') }}
  {%- endif -%}
  {{ scd2.reader('change_counts', history, [scd2.literal(scd2.as_list(fields)), scd2.literal(period), first_day, last_day], {'time_zone': time_zone}) }}
{%- endmacro %}

{% macro between(history, first='NULL', last='NULL', include_deleted=none, time_zone=none) -%}
  {{ scd2.new_reader('between', history, [first, last], {'include_deleted': include_deleted, 'time_zone': time_zone}) }}
{%- endmacro %}

{% macro diff(history, old_at, new_at, fields=none, time_zone=none) -%}
  {{ scd2.new_reader('diff', history, [old_at, new_at], {'fields': scd2.as_list(fields), 'time_zone': time_zone}) }}
{%- endmacro %}

{% macro spans(history, fields) -%}
  {{ scd2.new_reader('spans', history, [scd2.literal(scd2.as_list(fields))]) }}
{%- endmacro %}

{% macro key_argument(key) %}
  {{ return(none if key is none else scd2.json(key)) }}
{% endmacro %}

{% macro as_known(history, known_at, key=none, time_zone=none) -%}
  {{ scd2.new_reader('as_known', history, [known_at], {'key': scd2.key_argument(key), 'time_zone': time_zone}) }}
{%- endmacro %}

{% macro asof_known(history, at, known_at, include_deleted=none, key=none, time_zone=none) -%}
  {{ scd2.new_reader('asof_known', history, [at, known_at], {'include_deleted': include_deleted, 'key': scd2.key_argument(key), 'time_zone': time_zone}) }}
{%- endmacro %}

{% macro revisions(history, since='NULL', until='NULL', key=none, time_zone=none) -%}
  {{ scd2.new_reader('revisions', history, [since, until], {'key': scd2.key_argument(key), 'time_zone': time_zone}) }}
{%- endmacro %}
