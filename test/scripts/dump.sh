#!/usr/bin/env bash
# A history keeps its settings, state, companions and triggers through pg_dump and pg_restore,
# with the extension in a schema that is off the search path.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error -c timezone=UTC'

sql() { psql -X -q -At -v ON_ERROR_STOP=1 -d "$@"; }

createdb original
sql original >/dev/null <<'SQL'
CREATE SCHEMA tools;
CREATE EXTENSION scd2 SCHEMA tools;
CREATE TABLE src (junk int, id int, v text, ts timestamptz, seq int);
INSERT INTO src VALUES (0, 1, 'A', '2025-01-05Z', 1), (0, 1, 'A', '2025-01-15Z', 2);
SELECT tools.scd2_track('old_name', 'src', '{id}', effective_column => 'ts', watermark_column => 'seq', on_late => 'reject');
SELECT tools.scd2_merge('old_name', 'src');
UPDATE src SET v = 'B', ts = '2025-01-12Z', seq = 3;
SELECT tools.scd2_merge('old_name', 'src');
ALTER TABLE old_name RENAME TO h;
-- The restore renumbers the columns after this one.
ALTER TABLE h DROP junk CASCADE;
CREATE TABLE staging (id int PRIMARY KEY, v text, ts timestamptz, seq int);
SELECT tools.scd2_track('mirror', 'staging', '{id}');
SELECT tools.scd2_attach('mirror', 'staging', deletes => true);
INSERT INTO staging VALUES (1, 'A');
SELECT tools.scd2_close_month('book', 'src', '2024-12', '{seq}', 'ts', allow_empty => true);
SQL

dump=$SANDBOX/original.dump
pg_dump -Fc -f "$dump" original
createdb restored
pg_restore --exit-on-error -j 2 -d restored "$dump"
pg_restore --exit-on-error --clean -d restored "$dump"
createdb plain
pg_dump original | sql plain >/dev/null

for database in restored plain; do
    sql "$database" <<'SQL' | diff -u - <(printf '%s\n' 2 'A5 B12 A15' 3 B 'f t' 1 src staging staging_pkey)
SELECT max(watermark) FROM tools.scd2_tables;
SELECT FROM tools.scd2_replay('h') \g /dev/null
SELECT string_agg(v || extract(day FROM _available_from), ' ' ORDER BY _available_from) FROM h;
SELECT max(_version_id) FROM h;
SELECT v FROM tools.scd2_asof(NULL::h, '2025-01-13');
DELETE FROM staging;
SELECT string_agg(left(_deleted::text, 1), ' ' ORDER BY _available_from) FROM mirror;
UPDATE src SET ts = '2024-12-05Z';
SELECT written FROM tools.scd2_adjust('book', 'src');
DROP TABLE h, mirror, book CASCADE;
INSERT INTO staging VALUES (1, 'A');
SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
SQL
done

# Users' rows outlive the extension.
sql original -c 'DROP EXTENSION scd2 CASCADE' -c 'SELECT count(*) FROM h' | diff -u - <(echo 1)
