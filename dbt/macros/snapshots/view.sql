{# Shows a history as dbt's snapshot table. #}

{#
  "dbt_valid_to is null" should reach the index of open versions, which it cannot through a change of zone.  The open and
  the closed versions are then two branches, of which the planner drops one.  It does that only if they have no WHERE
  of their own.  Either way the subquery makes the view read-only.
#}
{% macro snapshot_query(kept) %}
  {%- set types = scd2.column_types(kept.history) -%}
  {%- set table = kept.history.render() -%}
  {%- set end = scd2.as_dbt_time(kept, '_available_until') -%}
  select {% for name in kept.columns %}{{ scd2.shown_column(kept, name, types[name]) }} as {{ scd2.quote(name) }}{{ ', ' if not loop.last }}{% endfor %}
  {%- if config.get('dbt_valid_to_current') %}
  from (select *, coalesce({{ end }}, {{ scd2.open_end(kept) }}) as dbt_end from {{ table }}) h where
  {%- elif kept.time_type == 'timestamp with time zone' %}
  from (select *, _available_until as dbt_end from {{ table }}) h where
  {%- else %}
  from (select *, true as dbt_is_open, {{ scd2.open_end(kept) }} as dbt_end from {{ table }} union all select *, false, {{ end }} from {{ table }}) h
  where case when dbt_is_open then _available_until is null else dbt_end is not null end and
  {%- endif %}
    (not _deleted {{ "or dbt_deletion_id is distinct from ''" if kept.records_deletes }})
{%- endmacro %}

{% macro shown_column(kept, name, type) %}
  {%- set start = scd2.as_dbt_time(kept, '_available_from') -%}
  {%- set stored = scd2.quote(name) -%}
  {%- if name == kept.names.dbt_valid_from -%}
    {{ start }}
  {%- elif name == kept.names.dbt_valid_to -%}
    dbt_end
  {%- elif not kept.records_deletes -%}
    {{ stored }}
  {%- elif name == kept.names.dbt_scd_id -%}
    {#- The time is spelt as under DateStyle ISO, whatever the reader's is. -#}
    {%- set time = "replace(to_json(_available_from at time zone " ~ scd2.literal(kept.zone) ~ ") #>> '{}', 'T', ' ')" -%}
    {{ scd2.in_tombstone('coalesce(dbt_deletion_id, ' ~ snapshot_hash_arguments([stored, time]) ~ ')', stored, type) }}
  {%- elif name == kept.names.dbt_updated_at -%}
    {{ scd2.in_tombstone(start, stored, type) }}
  {%- elif name == kept.names.dbt_is_deleted -%}
    {{ scd2.in_tombstone("'True'", stored, type) }}
  {%- elif name in kept.lacked -%}
    {#- dbt's deletion record has only the columns that the source had then. -#}
    case when _deleted and ({% for since, until in kept.lacked[name] -%}
      _available_from >= {{ scd2.literal(since) }}{{ ' and _available_from < ' ~ scd2.literal(until) if until }}{{ ' or ' if not loop.last }}
    {%- endfor %}) then cast(null as {{ type }}) else {{ stored }} end
  {%- else -%}
    {{ stored }}
  {%- endif -%}
{% endmacro %}

{% macro in_tombstone(value, otherwise, type) -%}
  case when _deleted then cast({{ value }} as {{ type }}) else {{ otherwise }} end
{%- endmacro %}

{# Makes the view if it is missing or out of date.  Replacing it in every run would make its readers wait. #}
{% macro show_snapshot(kept) %}
  {% set query = scd2.snapshot_query(kept) %}
  {% if kept.view_hash != local_md5(query) or not scd2.exists(kept.view) %}
    {% do run_query('create or replace view ' ~ kept.view.render() ~ ' as ' ~ query) %}
    {% do kept.update(view_hash=local_md5(query)) %}
    {% do scd2.save_snapshot(kept) %}
  {% endif %}
{% endmacro %}
