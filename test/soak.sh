#!/usr/bin/env bash
# The long forms of the tests of load and of faults.  Run it with "make soak".
set -euo pipefail

CONCURRENCY_SECONDS=${CONCURRENCY_SECONDS:-70} TAP_TESTS=concurrency test/scripts/tap.sh
CRASHES=${CRASHES:-135} TIMEOUTS=${TIMEOUTS:-30} TAP_TESTS='@(crash|interrupts)' test/scripts/tap.sh
