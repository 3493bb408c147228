{# The timestamp strategy is the faster of dbt's two. #}
{% snapshot by_dbt %}
{{ config(unique_key='id', strategy='timestamp', updated_at='updated_at', meta={'scd2': var('moved', false)},
          hard_deletes='new_record' if var('complete') else 'ignore') }}
select * from {{ var('source') }}
{% endsnapshot %}
