select period_end, (version).status, count(*) as accounts
from {{ scd2.snapshots(ref('accounts_history'), 'month', "'2025-03-01'", "'2025-04-30'", time_zone='America/Sao_Paulo') }} s
group by 1, 2
