#!/usr/bin/env bash
# The SQL blocks of each page of the manual run, in order, in a database of their own.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error'

for page in README.md docs/*.md; do
    [ "$page" != docs/citus.md ] || continue # citus.sh runs it
    database=manual_$(basename "$page" .md)
    createdb "$database"
    {
        [ "$page" = README.md ] || echo 'CREATE EXTENSION scd2;'
        awk '/^```/ { inside = ($0 == "```sql"); next } inside' "$page"
    } | psql -X -q -v ON_ERROR_STOP=1 -d "$database" >/dev/null || {
        echo "An example in $page failed."
        exit 1
    }
done
