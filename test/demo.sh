#!/usr/bin/env bash
# Tells the story in demo.sql, in the database "demo".  Run it with "make demo".
set -euo pipefail

createdb demo
psql -X -q -v ON_ERROR_STOP=1 -P pager=off -P footer=off -d demo <test/demo.sql 2>&1
