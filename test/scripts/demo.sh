#!/usr/bin/env bash
# The demo runs, and shows what its story says.
set -euo pipefail

output=$(test/demo.sh) || {
    echo "$output"
    exit 1
}
expect() {
    grep -qE "$1" <<<"$output" || {
        printf '%s\nThe demo has no line like: %s\n' "$output" "$1"
        exit 1
    }
}

expect '^ +4 \| +0 \| +0 \| +0 \| +4$'         # churn makes no version
expect 'cannot delete from protected table'
expect '^ BR-002 +\| blocked +\| active$'      # March's last evening, by zone
expect '^ BR-001 .* 5000.00 \| Equities desk$' # before the change of advisor
expect '^ BR-001 .* 1200.00 \| Private desk$'  # and after it
expect ' advisor \| +2 \| +2$'
expect '^ BR-002 +\| Retail desk +\| blocked \| 2025-03-31$' # corrected, after a reload
expect '^ BR-002 +\| Equities desk +\| Retail desk$' # as reported, and as known now
expect '^ 2025-03-01 +\| closing .* 3 \| +8000.00$' # as presented
expect '^ 2025-04-01 +\| adjustment .* -1 \| -2500.00$'
