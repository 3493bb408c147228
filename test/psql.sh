#!/usr/bin/env bash
# Opens a prompt on the demo's data.  Run it with "make psql".
set -euo pipefail

output=$(test/demo.sh) || {
    echo "$output"
    exit 1
}
cat <<'TEXT'
The tables are stg_accounts, accounts_history and deposits. All is gone when you quit. Try:
  SELECT * FROM accounts_current;
  SELECT * FROM scd2_asof(NULL::accounts_history, '2025-03-10');
  SELECT * FROM scd2_runs;
TEXT
PGTZ=America/Sao_Paulo exec psql -d demo
