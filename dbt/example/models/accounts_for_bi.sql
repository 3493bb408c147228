{{ config(materialized='view', grants={'select': ['bi_tool']}) }}

select account_code, advisor from {{ scd2.month_end_snapshot(ref('accounts_history'), "'2025-03'", as_owner=true) }} a
