# shellcheck shell=bash
# Times later loads by hand, at the floor, by scd2, by dbt snapshot and by a snapshot that has been moved to scd2, in turn.
# bench.sh sources it.

dbt_in_sandbox() {
    DO_NOT_TRACK=1 DBT_PROJECT_DIR=$SANDBOX/dbt DBT_PROFILES_DIR=$SANDBOX/dbt dbt "$@"
}

# snapshot SOURCE COMPLETE [MOVED]: prints dbt's own time for the snapshot, which leaves out its start-up.
snapshot() {
    dbt_in_sandbox --quiet snapshot --vars "{source: $1, complete: $2, moved: ${3:-false}}" >&2
    grep -oE '"execution_time": [0-9.]+' "$SANDBOX/dbt/target/run_results.json" | cut -d' ' -f2
}

# measure_dbt WORK SOURCE COMPLETE WHO MOVED: it commits, so each round starts from a copy.
measure_dbt() {
    local seconds deleted="dbt_is_deleted = 'True'"
    sql -c 'CREATE TABLE by_dbt AS TABLE by_dbt_at_first'
    if [ "$3" = false ]; then
        sql -c 'ALTER TABLE by_dbt DROP dbt_is_deleted'
        deleted=false
    fi
    [ "$5" = false ] || snapshot day0 "$3" true >/dev/null
    sql -c "VACUUM ANALYZE by_dbt$([ "$5" = false ] || echo __history)"
    seconds=$(snapshot "$2" "$3" "$5")
    sql -v work="$1" -v who="$4" -v seconds="$seconds" -v deleted="$deleted" -v moved="$5" <<'SQL'
SELECT format('INSERT INTO timings (work, who, seconds, result) VALUES (%L, %L, %s, (%s))',
              :'work', :'who', :seconds, versions_of('by_dbt', '(' || :'deleted' || ') IS TRUE', 'dbt_valid_to')) \gexec
\if :moved
SELECT FROM scd2_configure('by_dbt__history', '{"protect": false}') \g /dev/null
DROP TABLE by_dbt__history, by_dbt__before_scd2 CASCADE;
\else
DROP TABLE by_dbt;
\endif
SQL
}

# load WORK SOURCE COMPLETE
load() {
    for _ in $(seq "${BENCH_ROUNDS:-5}"); do
        sql -v work="$1" -v source="$2" -v complete="$3" <<'SQL'
SELECT * FROM load_round(:'work', :'source', :complete, 'by_hand', '{sync,event}') \gexec
SQL
        [ "$with_dbt" = no ] || measure_dbt "$@" 'dbt snapshot' false
        [ "$with_dbt" = no ] || measure_dbt "$@" 'dbt snapshot, moved' true
    done
}

loads() {
    local with_dbt=no
    sql -c "CALL start_all('', 'day0')" -c 'VACUUM ANALYZE'
    cp -R test/bench/dbt "$SANDBOX/dbt"
    mkdir -p "$SANDBOX/dbt/dbt_packages/scd2"
    cp -R dbt/dbt_project.yml dbt/macros "$SANDBOX/dbt/dbt_packages/scd2"
    if command -v dbt >/dev/null && dbt_in_sandbox parse --vars '{source: day0, complete: true}' >/dev/null 2>&1; then
        with_dbt=yes
        snapshot day0 true >/dev/null
        sql -c 'ALTER TABLE by_dbt RENAME TO by_dbt_at_first'
    else
        echo "Skipped dbt snapshot: dbt with its postgres adapter is not on the PATH."
    fi
    load 'complete, 1% changed' day1_1 true
    load 'increment of 1%' increment false
    load 'complete, 10% changed' day1_10 true
    sql -c "SELECT * FROM report('scd2, sync time')"
}
