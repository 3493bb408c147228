#!/usr/bin/env bash
# The decider gives the right actions for rows and pasts that are written out, with no table.
set -euo pipefail

module=$SANDBOX/build/test/decider
make -s -C "$module" PG_CONFIG="$PG_CONFIG" ${CC:+CC="$CC"}
chmod -R a+rX "$SANDBOX/build"

createdb decider
psql -X -q -At -d decider -v module="$module/scd2_decider" -f test/decider/decider.sql 2>&1 | diff -u test/decider/decider.out -
