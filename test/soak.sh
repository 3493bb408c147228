#!/usr/bin/env bash
# The long forms of the tests of load and of faults.  Run it with "make soak".
set -euo pipefail

CONCURRENCY_SECONDS=${CONCURRENCY_SECONDS:-200} test/scripts/concurrency.sh
CRASHES=${CRASHES:-100} TIMEOUTS=${TIMEOUTS:-40} TAP_TESTS='[ci]*' test/scripts/tap.sh
