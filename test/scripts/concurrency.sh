#!/usr/bin/env bash
# Connections write overlapping keys, new and known, through triggers and merges at once.
# None fails but with 40001 at the stricter levels, and every committed write is kept.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error' PGDATABASE=concurrency

sql() { psql -X -q -At -v ON_ERROR_STOP=1; }

createdb concurrency
sql >/dev/null <<'SQL'
CREATE EXTENSION scd2;
CREATE SEQUENCE ticks;
CREATE TABLE events (id bigint, v int, at timestamptz, seq bigint DEFAULT nextval('ticks'));
CREATE TABLE merged (LIKE events INCLUDING DEFAULTS);
CREATE TABLE mirrored (id int PRIMARY KEY, v int);
SELECT scd2_track('e', 'events', '{id}', effective_column => 'at', order_by => '{seq}', on_late => 'restate'),
       scd2_track('m', 'mirrored', '{id}');
SELECT scd2_attach('e', 'events'), scd2_attach('m', 'mirrored', deletes => true);
-- The keys move on, so that writers keep meeting at new ones.
CREATE VIEW fresh AS
SELECT last_value / 60 + n AS id, (random() * 2)::int AS v, timestamptz '2025-01-01Z' + (random() * 20)::int * interval '1 hour' AS at
FROM ticks, generate_series(0, (random() * 4)::int) n;
SQL

script() { cat >"$SANDBOX/$1.pgbench"; }
script events <<<'INSERT INTO events SELECT * FROM fresh'
script merge <<'SQL'
BEGIN;
CREATE TEMP TABLE batch ON COMMIT DROP AS SELECT *, nextval('ticks') AS seq FROM fresh;
INSERT INTO merged TABLE batch;
SELECT FROM scd2_merge('e', 'batch');
COMMIT;
SQL
script upsert <<'SQL'
\set id random(1, 10)
INSERT INTO mirrored VALUES (:id, random() * 2) ON CONFLICT (id) DO UPDATE SET v = excluded.v
SQL
script delete <<'SQL'
\set id random(1, 10)
DELETE FROM mirrored WHERE id = :id
SQL

for level in 'read\ committed' 'repeatable\ read' serializable; do
    report=$(PGOPTIONS="$PGOPTIONS -c default_transaction_isolation=$level" \
        pgbench -n -c 8 -j 2 -T "${CONCURRENCY_SECONDS:-2}" --failures-detailed -f "$SANDBOX/events.pgbench@20" \
        -f "$SANDBOX/merge.pgbench@1" -f "$SANDBOX/upsert.pgbench@6" -f "$SANDBOX/delete.pgbench@3")
    forbidden='deadlock'
    [ "$level" != 'read\ committed' ] || forbidden='deadlock|serialization'
    if grep -E "^number of ($forbidden) failures: [1-9]" <<<"$report"; then exit 1; fi
done

sql <<'SQL' | diff -u - <(printf '%s\n' 0 t 0 0)
SELECT count(*) FROM (SELECT FROM scd2_check('e') UNION ALL SELECT FROM scd2_check('m')) problems;
SELECT count(*) > 100 FROM events;
CREATE VIEW wanted AS
SELECT id, at, v FROM (SELECT *, lag(v) OVER (PARTITION BY id ORDER BY at) AS before
                       FROM (SELECT DISTINCT ON (id, at) * FROM (TABLE events UNION ALL TABLE merged) a ORDER BY id, at, seq DESC) w) c
WHERE v IS DISTINCT FROM before;
SELECT count(*) FROM wanted w FULL JOIN e ON (e.id, e._available_from, e.v) = (w.id, w.at, w.v) WHERE w.id IS NULL OR e.id IS NULL;
SELECT count(*) FROM mirrored t FULL JOIN m_current c USING (id, v) WHERE t.id IS NULL OR c.id IS NULL;
SQL
