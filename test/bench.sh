#!/usr/bin/env bash
# Compares scd2 with hand-written SQL on one server, and measures the memory of a
# large load.  Run it with "make bench".
#
#   BENCH_ROWS     entities (1000000); the large load has ten events for each
#   BENCH_ROUNDS   timings of each load, of which the median counts (5)
set -euo pipefail
export PGOPTIONS='-c client_min_messages=warning'

sql() { psql -X -q -v ON_ERROR_STOP=1 -P pager=off -P footer=off -v n="${BENCH_ROWS:-1000000}" "$@"; }

sql -v rounds="${BENCH_ROUNDS:-5}" -c 'CREATE EXTENSION scd2' \
    -f test/bench/data.sql -f test/bench/by_hand.sql -f test/bench/loads.sql

if [ ! -d /proc/self ]; then
    echo "Skipped the memory measurement, which needs /proc."
    exit
fi

sql -o /dev/null <<'SQL'
CREATE VIEW events AS
SELECT id, name, email, status, plan, owner_id + step / 2 AS owner_id, mrr, country, is_company, signed_up,
       last_invoice, updated_at + step * interval '1 hour' AS updated_at
FROM generate_series(0, 9) step, day0;
SELECT scd2_track('large', 'events', '{id}', effective_column => 'updated_at');
SQL

# The kernel keeps no peak of private memory, so it is sampled.
sql -At -c 'SELECT pg_backend_pid()' -c "SELECT source_rows FROM scd2_merge('large', 'events')" | {
    read -r pid
    peak=0
    while size=$(awk '/^RssAnon/ { print $2 }' "/proc/$pid/status" 2>/dev/null) && [ -n "$size" ]; do
        peak=$((size > peak ? size : peak))
        sleep 0.05
    done
    read -r rows
    sql -c "SELECT $rows AS \"events, first load\", $peak / 1024 AS \"peak private MB\",
                   round($peak / sum(setting::numeric), 2) AS \"times work_mem + maintenance_work_mem\"
            FROM pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')"
}
