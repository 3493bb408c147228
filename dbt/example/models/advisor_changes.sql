select (version).account_code, day, old_value, new_value
from {{ scd2.changed_fields(ref('accounts_history'), 'advisor') }} c
