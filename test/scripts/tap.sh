#!/usr/bin/env bash
# Runs the TAP tests in test/t, or those that the pattern TAP_TESTS matches.  Each starts servers of its own.
#
# TAP_MODULES is the directory that holds PostgreSQL/Test/Cluster.pm, for a server that was built without it.
#
# The tests run from a copy of test/t, because under root they run as "nobody", who may be unable to read
# the checkout.  SCD2_CHECKOUT tells them the checkout's root.
set -euo pipefail
shopt -s extglob
# shellcheck source=test/servers
. test/servers

tools=$(dirname "$("$PG_CONFIG" --pgxs)")/../test
modules=${TAP_MODULES:-$tools/perl}
if ! perl -MIPC::Run -e 1 2>/dev/null || [ ! -f "$modules/PostgreSQL/Test/Cluster.pm" ]; then
    echo "Skipped the TAP tests, which need IPC::Run, and TAP_MODULES or a server built with --enable-tap-tests."
    exit 77
fi

home=$(mktemp -d "$SANDBOX/tap.XXXXXX")
logs=$home/tmp_check/log
cp -R test/t scd2--*.sql "$home"

# shellcheck disable=SC2206 # the pattern is to be expanded
tests=(test/t/${TAP_TESTS:-*}.pl)

# Builds release 1.0 for update.pl, and copies the server, so that the test can swap the library.
prepare_old_release() {
    local commit=379fcaf465f993dd729ad4efb0bee24253ab8ba6 old=$home/release-1.0
    if ! git cat-file -e "$commit" 2>/dev/null; then
        echo "skip   the part of test/t/update.pl that runs release 1.0: git does not have its commit here" >&2
    elif [ ! -d "$SANDBOX/install" ]; then
        echo "skip   the part of test/t/update.pl that runs release 1.0: the server does not run from a copy" >&2
    else
        mkdir "$old"
        git archive "$commit" | tar -x -C "$old"
        quietly make -C "$old" -j"$(getconf _NPROCESSORS_ONLN)" PG_CONFIG="$PG_CONFIG" COPT=-O0 ${CC:+CC="$CC"}
        cp -RP "$SANDBOX/install" "$home/install"
        SCD2_COPY_BINDIR=$home/install$("$PG_CONFIG" --bindir)
        SCD2_COPY_LIBDIR=$home/install$("$PG_CONFIG" --pkglibdir)
        export SCD2_OLD_BUILD=$old SCD2_COPY_BINDIR SCD2_COPY_LIBDIR
    fi
}

[[ " ${tests[*]} " != *" test/t/update.pl "* ]] || prepare_old_release
[ "$(id -u)" -ne 0 ] || chown -hR nobody "$home"

# shellcheck disable=SC2016 # for the other shell to expand
if ! as_server env -u PGOPTIONS PATH="$SANDBOX_BIN:$PATH" HOME="$home" TMPDIR="$home" TESTDIR="$home" TESTDATADIR="$home" TESTLOGDIR="$logs" \
    PG_REGRESS="$tools/regress/pg_regress" TEMP_CONFIG="$SANDBOX/sandbox.conf" SCD2_CHECKOUT="$PWD" SCD2_SCRIPTS="$home" \
    sh -c 'cd "$HOME" && exec "$@"' sh prove -j 2 -I "$modules" "${tests[@]#test/}"; then
    # The logs are removed with the sandbox, so show the parts that explain a failure.
    grep -h -B 10 -A 5 -E 'not ok|[Dd]ied|error running|timed out waiting|Bail' "$logs"/regress_log_* || true
    grep -E 'PANIC|TRAP|terminated by signal' "$logs"/*.log || true
    # Only a test that failed leaves its servers' directories.
    for data in "$home"/tmp_check/t_*_data; do
        server=$(basename "${data%_data}")
        tail -v -n 10 "$logs/${server#t_}.log" 2>/dev/null || true
    done
    exit 1
fi
