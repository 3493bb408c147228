#!/usr/bin/env bash
# Histories keep their settings, state, companions and triggers through each way of dumping and restoring.
set -euo pipefail
# shellcheck source=test/moving/common.sh
. test/moving/common.sh

restore() { pg_restore --exit-on-error -d "$@"; }
whole=$SANDBOX/whole.dump
part=$SANDBOX/part.dump
make_original

createdb plain
pg_dump original | sql plain >/dev/null
check_moved plain

pg_dump -Fd -j 2 -f "$whole" original
createdb parallel
restore parallel -j 4 "$whole"
check_moved parallel

createdb cleaned
restore cleaned "$whole"
restore cleaned --clean "$whole"
restore cleaned --clean -j 2 "$whole"
check_moved cleaned

# One schema, without a superuser: dumped by a role with SELECT, restored by its owner or by another.
pg_dump -U backup -Fc -n sales -f "$part" original
with_extension by_owner keeper
restore by_owner -U keeper "$part"
restore by_owner -U keeper --clean "$part"
check_moved by_owner

with_extension by_heir heir
restore by_heir -U heir --no-owner -j 2 "$part"
check_moved by_heir

# Users' rows outlive the extension, and can be taken up again.
sql original <<'SQL' | diff -u - <(printf '%s\n' '1|1|0' sales.h 0)
DROP EXTENSION scd2 CASCADE;
INSERT INTO sales.staging VALUES (2, 'A');
SELECT (SELECT count(*) FROM sales.h), (SELECT count(*) FROM sales.mirror_current), (SELECT count(*) FROM sales.book);
CREATE EXTENSION scd2;
SELECT scd2_track('sales.h', 'sales.src', '{id}', effective_column => 'ts');
SELECT count(*) FROM scd2_check('sales.h');
SQL
