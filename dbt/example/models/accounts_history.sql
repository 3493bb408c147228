{{ config(materialized='scd2', unique_key='account_code', hard_deletes='new_record',
          meta={'scd2': {'time_zone': 'America/Sao_Paulo', 'ignore': ['last_login_ip'], 'on_invalid': 'reject',
                         'at': var('exported_at', none), 'protect': true, 'audit': true}},
          grants={'select': ['pg_monitor']}, persist_docs={'relation': true, 'columns': true}, post_hook='analyze {{ this }}') }}

select * from {{ source('raw', 'accounts') }}
