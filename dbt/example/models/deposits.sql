select d.account_code, d.made_at, d.amount, a.advisor
from (select * from {{ source('raw', 'deposits') }}) d
{{ scd2.join_asof(ref('accounts_history'), 'a', {'account_code': 'd.account_code'}, 'd.made_at') }}
