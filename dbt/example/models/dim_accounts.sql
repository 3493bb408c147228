{{ config(materialized='scd2_view') }}

{{ scd2.combine(ref('accounts_history'), ref('advisors'), columns=['city'], prefix='advisor_') }}
