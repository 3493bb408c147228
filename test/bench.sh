#!/usr/bin/env bash
# Compares scd2 with hand-written SQL and its peers on one server, and measures the
# memory of large loads.  Run it with "make bench".
#
#   BENCH_PARTS    which of these to run (loads triggers reading ledgers memory)
#   BENCH_ROWS     entities (1000000); the large loads have ten rows for each
#   BENCH_ROUNDS   timings of each kind of work, of which the median counts (5)
set -euo pipefail
export PGOPTIONS='-c client_min_messages=warning'

sql() {
    psql -X -q -v ON_ERROR_STOP=1 -P pager=off -P footer=off \
        -v n="${BENCH_ROWS:-1000000}" -v rounds="${BENCH_ROUNDS:-5}" "$@"
}

# The kernel keeps no peak of private memory, so it is sampled.
peak_memory() {
    sql -At -c 'SELECT pg_backend_pid()' -c "$2" | {
        read -r pid
        peak=0
        while size=$(awk '/^RssAnon/ { print $2 }' "/proc/$pid/status" 2>/dev/null) && [ -n "$size" ]; do
            peak=$((size > peak ? size : peak))
            sleep 0.05
        done
        sql -c "SELECT '$1' AS work, $peak / 1024 AS \"peak private MB\",
                       round($peak / sum(setting::numeric), 2) AS \"times work_mem + maintenance_work_mem\"
                FROM pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')"
    }
}

memory() {
    if [ ! -d /proc/self ]; then
        echo "Skipped the memory measurements, which need /proc."
        return
    fi
    sql -o /dev/null -v file="$PGHOST/copied" -f test/bench/large.sql
    peak_memory 'first load, ten events each' "SELECT scd2_merge('large', 'many_events')"
    peak_memory 'COPY of ten times the entities' "COPY stg_large FROM '$PGHOST/copied'"
}

# Each part has a database of its own, so that none works around another's pages.
sql -c 'CREATE DATABASE exports'
sql -d exports -c 'CREATE EXTENSION scd2' -f test/bench/data.sql
for part in ${BENCH_PARTS:-loads triggers reading ledgers memory}; do
    sql -d postgres -c "CREATE DATABASE $part TEMPLATE exports"
    export PGDATABASE=$part
    if [ "$part" = memory ]; then memory; else sql -f "test/bench/$part.sql"; fi
    sql -d postgres -c "DROP DATABASE $part"
done
