#!/usr/bin/env bash
# Compares scd2 with hand-written SQL and its peers on one server, and measures the
# memory of large loads.  Run it with "make bench".
#
#   BENCH_PARTS    which of these to run (loads sources first_loads shapes scale aged partitions triggers protection audit partial corrections stacked joins reading across ledgers forgetting retention memory citus), or "base"
#   BENCH_BASE     the commit that the part "base" compares this checkout with (release 1.0)
#   BENCH_ROWS     entities (1000000); the large loads have ten rows for each
#   BENCH_ROUNDS   timings of each kind of work, of which the median counts (5)
set -euo pipefail
export PGOPTIONS='-c client_min_messages=warning'

sql() {
    psql -X -q -v ON_ERROR_STOP=1 -P pager=off -P footer=off \
        -v n="${BENCH_ROWS:-1000000}" -v rounds="${BENCH_ROUNDS:-5}" "$@"
}

# shellcheck source=test/bench/loads.sh
. test/bench/loads.sh
# shellcheck source=test/bench/joins.sh
. test/bench/joins.sh
# shellcheck source=test/bench/citus.sh
. test/bench/citus.sh

# The most private kilobytes that this backend or one of its workers has now.  A worker's title names its leader.
private_memory() {
    local pid
    for pid in "$1" $(pgrep -f "parallel worker for PID $1 "); do
        awk '/^RssAnon/ { print $2 }' "/proc/$pid/status" 2>/dev/null || true
    done | sort -n | tail -n 1
}

# The kernel keeps no peak of private memory, so it is sampled.
peak_memory() {
    sql -At -c 'SELECT pg_backend_pid()' -c "$2" | {
        read -r pid
        peak=0
        while size=$(private_memory "$pid") && [ -n "$size" ]; do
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
    peak_memory 'first load' "SELECT scd2_merge('small', 'day0', true)"
    peak_memory 'complete load' "SELECT scd2_merge('small', 'day1_10', true)"
    peak_memory 'first load, ten events each' "SELECT scd2_merge('large', 'many_events')"
    sql -o /dev/null -c 'ANALYZE large' -c "SELECT scd2_combine('combined', 'large', 'small', columns => '{plan}', prefix => 'small_')"
    for read in "scd2_spans(NULL::large, '{status}')" 'scd2_changed_fields(NULL::large)' "scd2_diff(NULL::large, NULL, now())" combined; do
        peak_memory "${read%%(*} of those" "SET max_parallel_workers_per_gather = 0; SELECT count(r) FROM $read r"
    done
    peak_memory 'as-of join of those' "SELECT count(h.id) FROM many_events f JOIN scd2_asof(NULL::large, f.updated_at) h USING (id)"
    sql -c 'DROP VIEW combined' -c 'DROP TABLE large CASCADE'
    peak_memory 'COPY of ten times the entities' "COPY stg_large FROM '$PGHOST/copied'"
    sql -o /dev/null -c "SELECT scd2_detach('copied', 'stg_large')" -c 'UPDATE stg_large SET owner_id = -1 WHERE id % 101 = 0'
    peak_memory 'complete load of those' "SELECT scd2_merge('copied', 'stg_large', true)"
}

retention() {
    sql -o /dev/null -f test/bench/retention.sql
    sql -f test/bench/purges.sql
    [ -d /proc/self ] || return 0
    peak_memory 'purge of events' "SELECT scd2_purge('large', now(), events_only => true)"
    peak_memory 'purge' "SELECT scd2_purge('large', now())"
}

base() {
    mkdir "$SANDBOX/base"
    git archive "${BENCH_BASE:-379fcaf}" | tar -x -C "$SANDBOX/base"
    "$SANDBOX/base/test/sandbox" "$PWD/test/bench/base.sh" "$PWD" "$PGHOST"
}

# Each part has a database of its own, so that none works around another's pages.
in_database() {
    sql -d postgres -c 'CREATE DATABASE part TEMPLATE exports'
    PGDATABASE=part "$@"
    sql -d postgres -c 'DROP DATABASE part'
}

sql -c 'CREATE DATABASE exports'
sql -d exports -c 'CREATE EXTENSION scd2' -f test/bench/data.sql -f test/bench/harness.sql -f test/bench/by_hand.sql -c 'VACUUM ANALYZE'
for part in ${BENCH_PARTS:-loads sources first_loads shapes scale aged partitions triggers protection audit partial corrections stacked joins reading across ledgers forgetting retention memory citus}; do
    case $part in
        loads | joins | retention | memory) in_database "$part" ;;
        citus | base) "$part" ;;
        scale) for clock in sync event; do in_database sql -v clock="$clock" -f test/bench/scale.sql; done ;;
        *) in_database sql -f "test/bench/$part.sql" ;;
    esac
done
