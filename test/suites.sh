#!/usr/bin/env bash
# Runs every test suite, and ends with the totals.  Run it with "make test".
# TEST_SCRIPTS picks among test/scripts by a pattern; one that exits with 77 has skipped.
# TAP_TESTS picks among test/t in the same way.  With TAP_REQUIRED=yes, one of those that skips has failed.
# SKIP_MODELS=yes leaves out the property tests, which take the longest.
set -uo pipefail
shopt -s extglob

passed=0
failed=0

report() {
    printf '%-6s %s\n' "$1" "$2"
    if [ "$1" = ok ]; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
}

# A test passes if it left exactly its expected output, so one that never ran fails.
compare() {
    local expected name
    for expected in "$2"/*.out; do
        name=$(basename "$expected" .out)
        if [[ " $skipped " == *" $name "* ]]; then
            echo "skip   $1 $name, which is for a build $([ "$name" = no_icu ] && echo without || echo with) ICU"
            continue
        elif [[ -n ${SKIP_MODELS:-} && $name == *property* ]]; then
            echo "skip   $1 $name, since SKIP_MODELS is set"
            continue
        fi
        if diff -u "$expected" "$3/$name.out"; then report ok "$1 $name"; else report FAILED "$1 $name"; fi
    done
}

# Reports each TAP file by its line in prove's output, so one that never ran fails.
run_tap() {
    local log=$SANDBOX/tap.log failed_before=$failed status test outcome
    test/scripts/tap.sh >"$log"
    status=$?
    [ "$status" -eq 0 ] || cat "$log"

    for test in test/t/${TAP_TESTS:-*}.pl; do
        outcome=$(sed -n "s|^${test#test/} \.\.* ||p" "$log")
        [ "$status" -ne 77 ] || outcome=skipped
        if [ "$outcome" = ok ]; then
            report ok "$test"
        elif [[ $outcome == skipped* && ${TAP_REQUIRED:-} != yes ]]; then
            echo "skip   $test${outcome#skipped}"
        else
            report FAILED "$test${outcome:+: $outcome}"
        fi
    done
    if [[ $status != @(0|77) && $failed -eq $failed_before ]]; then report FAILED test/scripts/tap.sh; fi
}

if ! make -C "$SANDBOX/build" -i installcheck PG_CONFIG="$PG_CONFIG" ${CC:+CC="$CC"} >"$SANDBOX/installcheck.log" 2>&1; then
    cat "$SANDBOX/installcheck.log"
fi
skipped=$(make -s -C "$SANDBOX/build" skipped-test PG_CONFIG="$PG_CONFIG" ${CC:+CC="$CC"})
compare regression expected "$SANDBOX/build/results"
compare isolation test/expected "$SANDBOX/build/output_iso/results"

for script in test/scripts/${TEST_SCRIPTS:-*}.sh; do
    if [ "$script" = test/scripts/tap.sh ]; then
        run_tap
        continue
    fi
    "$script"
    case $? in
        0) report ok "$script" ;;
        77) echo "skip   $script" ;;
        *) report FAILED "$script" ;;
    esac
done

if [ "$failed" -gt 0 ]; then
    grep -E 'PANIC|TRAP|terminated by signal' "$SANDBOX/server/postgres.log"
fi
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
