#!/usr/bin/env bash
# The dbt package's macros, rendered by Jinja alone, give SQL that does its job.
set -euo pipefail

for python in python3 /usr/bin/python3; do
    if "$python" -c 'import jinja2' 2>/dev/null; then
        createdb macros
        PGOPTIONS='-c client_min_messages=error' PGDATABASE=macros exec "$python" -B test/macros.py
    fi
done
echo "Python with Jinja is not installed."
exit 77
