#!/usr/bin/env bash
# On a Citus coordinator and two workers: the tests in test/citus, the manual's page, and a worker that stops.
# CITUS_TESTS picks among the first, and CITUS_ROUNDS lengthens the property test.
set -euo pipefail
# shellcheck source=test/citus/cluster.sh
. test/citus/cluster.sh

if ! has_citus; then
    echo "Skipped the tests on Citus, which is not installed."
    exit 77
fi
trap stop_cluster EXIT
start_cluster

status=0
for expected in test/citus/${CITUS_TESTS:-*}.out; do
    name=$(basename "$expected" .out)
    cluster_database "$name" worker1 worker2
    psql -X -q -a -d "$name" <"test/citus/$name.sql" 2>&1 | diff -u "$expected" - || status=1
done

export PGOPTIONS='-c client_min_messages=error'
cluster_database manual worker1 worker2
PGDATABASE=manual python3 test/manual.py docs/citus.md || status=1

export PGDATABASE=failure
cluster_database failure worker1 worker2
on coordinator -o /dev/null <<'SQL'
CREATE TABLE src AS SELECT id, 'A' AS v, 1 AS seq FROM generate_series(1, 1000) id;
SELECT create_distributed_table('src', 'id', shard_count => 4);
SELECT scd2_distribute(scd2_track('h', 'src', '{id}', watermark_column => 'seq'), colocate_with => 'src');
SELECT scd2_merge('h', 'src');
UPDATE src SET v = 'B', seq = 2;
SQL
state() { on coordinator -c 'SELECT (SELECT count(*) FROM h), watermark FROM scd2_tables'; }
await() {
    for _ in $(seq 600); do
        [ "$(on "$1" -c "SELECT count(*) > 0 FROM pg_stat_activity WHERE $2")" != t ] || return 0
        sleep 0.1
    done
    return 1
}

# One worker is held up until the other has written its shards and has been stopped.
shard=$(on coordinator -c "SELECT min(shard_name) FROM citus_shards WHERE table_name = 'h'::regclass AND nodename ~ 'worker1$'")
on worker1 -c "BEGIN; SET citus.enable_manual_changes_to_shards = on; LOCK $shard IN EXCLUSIVE MODE; PREPARE TRANSACTION 'in the way'"
on coordinator -c "SELECT scd2_merge('h', 'src')" 2>/dev/null &
load=$!
await worker1 "wait_event_type = 'Lock'"
await worker2 "state = 'idle in transaction' AND query ~ 'scd2_shards' AND backend_xid IS NOT NULL"
stop_server worker2
on worker1 -c "ROLLBACK PREPARED 'in the way'"
if wait "$load"; then
    echo "A load succeeded without one of its workers."
    exit 1
fi

resume_server worker2 "$(node_options worker2)"
state | diff -u - <(echo '1000|1')
on coordinator -o /dev/null -c "SELECT scd2_merge('h', 'src')"
state | diff -u - <(echo '2000|2')

# A dump comes back as plain tables, which can be distributed again.
cluster_database restored worker1 worker2
pg_dump -t 'h*' -t src | on coordinator -d restored >/dev/null
on coordinator -d restored <<'SQL' | diff -u - <(printf '%s\n' 1000 '' 1000 '4000|4000|4')
UPDATE src SET v = 'C', seq = 3;
SELECT changed FROM scd2_merge('h', 'src');
SELECT scd2_distribute('h');
UPDATE src SET v = 'D', seq = 4;
SELECT changed FROM scd2_merge('h', 'src');
SELECT (SELECT count(*) FROM h), (SELECT count(DISTINCT _version_id) FROM h), watermark FROM scd2_tables;
SQL
exit "$status"
