#!/usr/bin/env bash
# Each page of the manual runs in a database of its own, and gives the results that it shows.
set -euo pipefail

status=0
for page in README.md docs/*.md; do
    [ "$page" != docs/citus.md ] || continue # citus.sh runs it
    export PGDATABASE=manual_${page//[\/.]/_}
    createdb
    [ "$page" = README.md ] || psql -X -q -c 'CREATE EXTENSION scd2'
    python3 test/manual.py "$page" || status=1
done
exit "$status"
