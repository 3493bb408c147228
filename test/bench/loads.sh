# shellcheck shell=bash
# Times later loads by hand, at the floor, by scd2 and by dbt snapshot, in turn.  bench.sh sources it.

dbt_in_sandbox() {
    DO_NOT_TRACK=1 DBT_PROJECT_DIR=$SANDBOX/dbt DBT_PROFILES_DIR=$SANDBOX/dbt dbt "$@"
}

# snapshot SOURCE COMPLETE: prints dbt's own time for the snapshot, which leaves out its start-up.
snapshot() {
    dbt_in_sandbox --quiet snapshot --vars "{source: $1, complete: $2}" >&2
    grep -oE '"execution_time": [0-9.]+' "$SANDBOX/dbt/target/run_results.json" | cut -d' ' -f2
}

# measure_dbt WORK SOURCE COMPLETE: it commits, so each round starts from a copy.
measure_dbt() {
    local deleted="dbt_is_deleted = 'True'" seconds
    sql -c 'DROP TABLE by_dbt' -c 'CREATE TABLE by_dbt AS TABLE by_dbt_at_first' -c 'VACUUM ANALYZE by_dbt'
    seconds=$(snapshot "$2" "$3")
    sql -v work="$1" -v seconds="$seconds" -v deleted="$deleted" <<'SQL'
SELECT format('INSERT INTO timings (work, who, seconds, result) VALUES (%L, ''dbt snapshot'', %s, (%s))',
              :'work', :seconds, versions_of('by_dbt', '(' || :'deleted' || ') IS TRUE', 'dbt_valid_to')) \gexec
SQL
}

# load WORK SOURCE COMPLETE
load() {
    for _ in $(seq "${BENCH_ROUNDS:-5}"); do
        sql -v work="$1" -v source="$2" -v complete="$3" <<'SQL'
SELECT * FROM load_round(:'work', :'source', :complete, 'by_hand', '{sync,event}') \gexec
SQL
        [ "$with_dbt" = no ] || measure_dbt "$@"
    done
}

loads() {
    local with_dbt=no
    sql -c "CALL start_all('', 'day0')" -c 'VACUUM ANALYZE'
    cp -R test/bench/dbt "$SANDBOX/dbt"
    if command -v dbt >/dev/null && dbt_in_sandbox parse --vars '{source: day0, complete: true}' >/dev/null 2>&1; then
        with_dbt=yes
        snapshot day0 true >/dev/null
        sql -c 'CREATE TABLE by_dbt_at_first AS TABLE by_dbt'
    else
        echo "Skipped dbt snapshot: dbt with its postgres adapter is not on the PATH."
    fi
    load 'complete, 1% changed' day1_1 true
    load 'increment of 1%' increment false
    load 'complete, 10% changed' day1_10 true
    sql -c "SELECT * FROM report('scd2, sync time')"
}
