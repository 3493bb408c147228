# shellcheck shell=bash
# Times loads on one Citus worker and on two, and counts the rows that cross the coordinator.  bench.sh sources it.
# shellcheck source=test/citus/cluster.sh
. test/citus/cluster.sh

# A worker gets one connection, and so one core, as if each were a small machine.
citus() (
    if ! has_citus; then
        echo "Skipped Citus, which is not installed."
        return
    fi
    start_cluster
    export PGOPTIONS="$PGOPTIONS -c citus.shard_count=8 -c citus.max_adaptive_executor_pool_size=1"
    cluster_database one worker1
    cluster_database two worker1 worker2
    for database in one two; do
        sql -d "$database" -o /dev/null -f test/bench/data.sql -f test/bench/harness.sql -f test/bench/citus.sql
    done

    for _ in $(seq "${BENCH_ROUNDS:-5}"); do
        sql -d one <<<"SELECT * FROM citus_round('one server', 'plain', '') \\gexec"
        sql -d one <<<"SELECT * FROM citus_round('one worker', 'sharded', 'near_') \\gexec"
        sql -d two <<<"SELECT * FROM citus_round('two workers', 'sharded', 'near_') \\gexec"
        sql -d two <<<"SELECT * FROM citus_round('two workers, routed', 'sharded', '') \\gexec"
    done
    sql -d one -c 'COPY timings TO STDOUT' | sql -d two -c 'COPY timings FROM STDIN' -c "SELECT * FROM report('two workers')"
    sql -d two <<'SQL'
BEGIN;
SELECT source, traffic(format('SELECT scd2_merge(''sharded'', %L)', source)) AS "rows that cross the coordinator"
FROM unnest('{near_increment,near_day1_10,increment}'::text[]) source;
ROLLBACK;
SQL
    stop_cluster
)
