{{ config(materialized='scd2_accumulate', unique_key=['campaign_id', 'day'], day_column='day') }}

select * from {{ source('raw', 'ad_clicks') }}
