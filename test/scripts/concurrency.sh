#!/usr/bin/env bash
# Eight connections merge, write through triggers and read, on overlapping keys, at each isolation level.
# None fails but with 40001 at the stricter levels, and every committed write is kept.
# CONCURRENCY_SECONDS is the time for each level.  If it is set, the backends' memory must stay flat.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error' PGDATABASE=concurrency

sql() { psql -X -q -At -v ON_ERROR_STOP=1 "$@"; }

createdb concurrency
sql -f test/concurrency/setup.sql >/dev/null

scripts=()
for weighted in events@20 merge_events@1 upsert@6 delete@3 merge_export@1 read@3 ${CONCURRENCY_SECONDS:+memory@1}; do
    scripts+=(-f "test/concurrency/${weighted/@/.pgbench@}")
done

for level in 'read\ committed' 'repeatable\ read' serializable; do
    report=$(PGOPTIONS="$PGOPTIONS -c default_transaction_isolation=$level" \
        pgbench -n -c 8 -j 2 -T "${CONCURRENCY_SECONDS:-2}" --failures-detailed "${scripts[@]}")
    forbidden='deadlock'
    [ "$level" != 'read\ committed' ] || forbidden='deadlock|serialization'
    if grep -E "^number of ($forbidden) failures: [1-9]" <<<"$report"; then exit 1; fi
    [ -z "${CONCURRENCY_SECONDS:-}" ] || grep -E '^number of (transactions actually|serialization)' <<<"$report" | sed "s/^/${level/\\/}: /"
done

sql -f test/concurrency/check.sql | diff -u - <(printf '%s\n' 0 t 0 0 0 0)

if [ -n "${CONCURRENCY_SECONDS:-}" ]; then
    growth=$(sql -c 'TABLE growth')
    echo "Each backend's private memory at the end was at most ${growth:?} times that after a third of its time."
    awk -v growth="$growth" 'BEGIN { exit growth > 1.25 }'
fi
