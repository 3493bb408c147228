#!/usr/bin/env bash
# Real dbt runs the example project over changing data, and then the tests in test/dbt.  Skipped where it is not installed.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error' PGDATABASE=dbt DO_NOT_TRACK=1

tests=$PWD/test/dbt
cp -R dbt "$SANDBOX/package"
cd "$SANDBOX/package/example"
if ! command -v dbt >/dev/null || ! grep -q 'adapter type: postgres' <<<"$(dbt debug --profiles-dir . 2>&1)"; then
    echo "dbt with its postgres adapter is not on the PATH."
    exit 77
fi

sql() { psql -X -q -At -v ON_ERROR_STOP=1 "$@"; }
fail() {
    printf '%s\n%s\n' "$(cat output)" "$1"
    exit 1
}
run() { dbt --no-use-colors "$@" --profiles-dir . --vars "{scd2_schema: tools, exported_at: $exported_at}" >output 2>&1 || fail "Failed: dbt $*"; }
says() { grep -qF -- "$1" output || fail "dbt did not say: $1"; }
gives() { [ "$(sql -c "$1" | paste -sd' ')" = "$2" ] || fail "$1 gave $(sql -c "$1" | paste -sd' '), not $2"; }
versions="SELECT account_code, advisor, _deleted FROM analytics.accounts_history ORDER BY 1, _available_from"

createdb dbt
sql -c 'CREATE SCHEMA tools' -c 'CREATE EXTENSION scd2 SCHEMA tools' -f raw.sql
exported_at="'2025-03-01 06:00'"
run deps

# --empty makes tables that the rest can refer to, and loads nothing.
run snapshot --empty
run run --empty
gives 'SELECT count(*) FROM analytics.accounts_history UNION ALL SELECT count(*) FROM analytics.daily_balance' '0 0'
run build
says 'inserted 2'
says 'ERROR=0'
gives "SELECT has_table_privilege('pg_monitor', h, 'SELECT'), obj_description(h), col_description(h, 2), reltuples
       FROM CAST('analytics.accounts_history' AS regclass) h JOIN pg_class ON oid = h" \
    't|Every version of each account.|The desk that serves the account.|2'

# The next export has a change, a deletion, a new column and a contradiction; the window has moved on.
sql <<'SQL'
UPDATE raw.accounts SET advisor = 'Private desk', last_login_ip = '192.0.2.9' WHERE account_code = 'BR-001';
UPDATE raw.accounts SET account_code = 'BR-003' WHERE account_code = 'BR-002';
INSERT INTO raw.accounts VALUES ('BR-003', 'Equities desk');
ALTER TABLE raw.accounts ADD branch text;
UPDATE raw.ad_clicks SET day = day + 1, clicks = clicks + 1;
SQL
exported_at="'2025-03-12 06:00'"
run build --full-refresh
says 'changed 1, deleted 1, rejected 2'
says '2 row(s) set aside'
says 'column "branch" is new'
after='BR-001|Retail desk|f BR-001|Private desk|f BR-002|Retail desk|f BR-002|Retail desk|t'
gives "$versions" "$after"
gives 'SELECT advisor FROM analytics.deposits ORDER BY made_at' 'Retail desk Private desk'
gives 'SELECT day, new_value FROM analytics.advisor_changes' '2025-03-12|Private desk'
gives 'SELECT accounts FROM analytics.accounts_by_month' '1 1'
gives 'SELECT clicks FROM analytics.clicks ORDER BY day' '10 20 21'

# The combined dimension reads the snapshot, and a BI role needs only its grant on the view.
gives "SELECT advisor_city FROM analytics.dim_accounts WHERE account_code = 'BR-001' ORDER BY _available_from" 'Recife Curitiba'
gives 'SET ROLE bi_tool; TABLE analytics.accounts_for_bi' 'BR-001|Private desk'
run run-operation scd2.publish --args '{view: advisors_now, model: advisors, columns: [advisor, city], grant_to: bi_tool}'
gives 'SET ROLE bi_tool; SELECT count(*) FROM analytics.advisors_now' 2

# A month is closed, and then corrected.
run run-operation scd2.close_month --args '{ledger: deposits_ledger, model: deposits, month: 2025-03, measures: amount, month_column: made_at}'
sql -c 'UPDATE raw.deposits SET amount = 1000 WHERE amount = 1200'
run run-operation scd2.adjust --args "{ledger: deposits_ledger, model: deposits, reason: \"the bank's fee\", found_on: 2025-04-02}"
says '1 row(s) booked in 2025-04-01'
gives 'SELECT sum(amount), max(_reason) FROM analytics.deposits_ledger GROUP BY _booked_month ORDER BY _booked_month' "6200| -200|the bank's fee"

exported_at=null
run run --empty --full-refresh
gives "$versions" "$after"
gives 'SELECT count(*) > 0 FROM analytics.daily_balance UNION ALL SELECT count(*) = 0 FROM analytics.advisor_changes' 't t'

# The generic test sees damage.
sql -c 'SET session_replication_role = replica' -c "UPDATE analytics.accounts_history SET _available_until = '2025-03-05Z' WHERE _available_until IS NOT NULL"
if dbt --no-use-colors test --select accounts_history,test_type:data --profiles-dir . --vars 'scd2_schema: tools' >output; then fail 'The damage went unnoticed.'; fi
says 'Got 2 results'

# A protected history outlives each edit that would have dbt replace it, and is loaded again afterwards.
model=$(cat models/accounts_history.sql)
rows='SELECT md5(string_agg(h::text, chr(10) ORDER BY _version_id)) FROM analytics.accounts_history h'
before=$(sql -c "$rows")
refused() {
    if dbt --no-use-colors "$@" --select accounts_history --profiles-dir . --vars 'scd2_schema: tools' >output 2>&1; then fail "Not refused: dbt $*"; fi
    says 'protected table "accounts_history"'
    gives "$rows" "$before"
}
edit() { echo "{{ config($1) }} select * from {{ source('raw', 'accounts') }}" >models/accounts_history.sql; }
mv models/properties.yml properties.yml
echo 'sources: [{name: raw, tables: [{name: accounts}, {name: deposits}, {name: ad_clicks}, {name: advisors}]}]' >models/sources.yml
for materialized in table view materialized_view incremental; do
    edit "materialized='$materialized'"
    refused run --full-refresh
done
edit "materialized='incremental', unique_key='account_code'"
refused run
edit "materialized='scd2', unique_key='account_code', pre_hook='truncate {{ this }}'"
refused run
rm models/accounts_history.sql
mkdir seeds
printf 'account_code\nBR-009\n' >seeds/accounts_history.csv
refused seed
refused seed --full-refresh
rm -r seeds models/sources.yml
mv properties.yml models
echo "$model" >models/accounts_history.sql
sql -c "UPDATE raw.accounts SET advisor = 'Bonds desk' WHERE account_code = 'BR-001'"
run run --full-refresh --select accounts_history
says 'changed 1'
gives "SELECT history FROM tools.scd2_status WHERE protected ORDER BY history::text" 'analytics.accounts_history analytics.advisors__history'

# A snapshot that dbt wrote becomes a history, under the config that it had.
config="unique_key='campaign_id', strategy='check', check_cols=['clicks'], hard_deletes='invalidate'"
query="select * from {{ source('raw', 'ad_clicks') }} where day = '2025-03-03'"
echo "{% snapshot old %} {{ config($config) }} $query {% endsnapshot %}" >snapshots/old.sql
run snapshot
sql -c 'UPDATE raw.ad_clicks SET clicks = 30'
run snapshot
echo "{{ config(materialized='scd2', source_time_zone='UTC', $config) }} $query" >models/new.sql
run run --empty --select new
run run-operation scd2.import_snapshot --args '{snapshot: old, model: new}'
sql -c 'UPDATE raw.ad_clicks SET clicks = 40'
run run --select new
gives 'SELECT clicks FROM analytics.new ORDER BY _available_from' '21 30 40'

# These call dbt in its own Python.  DBT_SEEDS gives the twins more seeds.
python=$(dirname "$(readlink -f "$(command -v dbt)")")/python
cd "$tests"
"$python" -B -W ignore -m unittest --quiet
# shellcheck disable=SC2086
"$python" -B twins.py ${DBT_SEEDS:-1}
