{{ config(materialized='scd2_capture', time_zone='America/Sao_Paulo') }}

select advisor, sum(balance) as balance from {{ source('raw', 'accounts') }} group by advisor
