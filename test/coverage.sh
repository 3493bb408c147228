#!/usr/bin/env bash
# Runs the suites, and fails if they reach under 95% of the lines of src/.  Run it with "make coverage".
# COVERAGE_DIR keeps gcov's annotated sources.
set -euo pipefail
# shellcheck source=test/citus/cluster.sh
. test/citus/cluster.sh

# The server's account writes the counts beside the objects.
find "$SANDBOX/build/src" -type d -exec chmod 777 {} +
status=0
test/suites.sh || status=$?

cd "$SANDBOX/build"
find src -name '*.c' -exec gcov --preserve-paths --relative-only {} + >/dev/null
[ -z "${COVERAGE_DIR:-}" ] || cp ./*.c.gcov "$COVERAGE_DIR"
if ! has_citus; then
    echo "Leaving out the code for Citus, which is not installed."
    rm src#cluster#* src#common#citus*
fi
awk -F: '
    $1 ~ /[0-9#]/ { part = FILENAME; sub(/#[^#]*$/, "", part); gsub(/#/, "/", part); lines[part]++; lines["total"]++ }
    $1 ~ /[0-9]/ { reached[part]++; reached["total"]++ }
    END {
        for (part in lines) printf "%-16s %5d of %5d lines  %5.1f%%\n", part, reached[part], lines[part], 100 * reached[part] / lines[part] | "sort"
        exit reached["total"] < 0.95 * lines["total"]
    }' src#*.c.gcov
exit "$status"
