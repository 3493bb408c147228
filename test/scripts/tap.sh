#!/usr/bin/env bash
# Runs the TAP tests in test/t, or those that TAP_TESTS matches.  Each starts servers of its own.
set -euo pipefail
# shellcheck source=test/servers
. test/servers

tools=$(dirname "$("$PG_CONFIG" --pgxs)")/../test
if ! perl -I "$tools/perl" -MIPC::Run -e 1 2>/dev/null || [ ! -f "$tools/perl/PostgreSQL/Test/Cluster.pm" ]; then
    echo "Skipped the TAP tests, which need IPC::Run and a server built with --enable-tap-tests."
    exit 77
fi

home=$(mktemp -d "$SANDBOX/tap.XXXXXX")
cp -R test/t "$home"
[ "$(id -u)" -ne 0 ] || chown -R nobody "$home"

# shellcheck disable=SC2016,SC2086 # the pattern is for this shell to expand, and "$@" for the other
if ! as_server env -u PGOPTIONS PATH="$SANDBOX_BIN:$PATH" HOME="$home" TMPDIR="$home" TESTDIR="$home" TESTDATADIR="$home" TESTLOGDIR="$home/tmp_check/log" \
    PG_REGRESS="$tools/regress/pg_regress" TEMP_CONFIG="$SANDBOX/sandbox.conf" \
    sh -c 'cd "$HOME" && exec "$@"' sh prove -j 2 -I "$tools/perl" "$home"/t/${TAP_TESTS:-*}.pl; then
    grep -h -A 5 -E 'not ok|[Dd]ied|error running|Bail' "$home"/tmp_check/log/regress_log_*
    exit 1
fi
