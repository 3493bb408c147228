#!/usr/bin/env bash
# Times the same work on two builds of scd2, in turn.  bench.sh runs it in the other build's sandbox.
#
#   test/bench/base.sh CHECKOUT HOST    where HOST is the socket directory of the checkout's own server
set -euo pipefail
cd "$1"
export PGOPTIONS='-c client_min_messages=warning' PGDATABASE=base
declare -A hosts=([this]=$2 [base]=$PGHOST)

on() { psql -X -q -v ON_ERROR_STOP=1 -P pager=off -P footer=off -h "${hosts[$1]}" -v n="${BENCH_ROWS:-1000000}" -v who="$1" "${@:2}"; }

for build in this base; do
    createdb -h "${hosts[$build]}" base
    on "$build" -o /dev/null -c 'CREATE EXTENSION scd2' -f test/bench/data.sql -f test/bench/harness.sql -f test/bench/base.sql
done

for work in $(on this -At -c 'SELECT n FROM works ORDER BY n'); do
    for _ in $(seq "${BENCH_ROUNDS:-5}"); do
        for build in this base; do
            on "$build" -v work="$work" <<'SQL'
SELECT format('CALL measure(%L, %L, %L, %L)', name, :'who', call, result), 'VACUUM ' || written FROM works WHERE n = :work \gexec
SQL
        done
    done
done

on base -c 'COPY timings TO STDOUT' | on this -c 'COPY timings FROM STDIN'
on this -c "SELECT * FROM report('base')"
dropdb -h "${hosts[this]}" base
