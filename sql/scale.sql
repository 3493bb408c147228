\set ECHO none
\i test/setup.sql
\set ECHO all
-- More rows than any stage holds in memory, so that each spills, and the filter overflows.
SET work_mem = '64kB';
SET maintenance_work_mem = '1MB';
CREATE TABLE big WITH (autovacuum_enabled = off) AS
SELECT i AS id, md5(i::text) AS v, i % 10000 AS branch, t(1) AS ts FROM generate_series(1, 60000) i;
SELECT scd2_track('h', 'big', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT counts(m) FROM scd2_merge('h', 'big', true, t(1)) m;

UPDATE big SET v = 'changed', ts = t(2) WHERE id % 10 = 0;
DELETE FROM big WHERE id % 100 = 1 AND id > 10000 OR branch = 2;
-- The filter only skips work.
SELECT set_config('scd2.filter', mode, false), counts(m)
FROM unnest('{on,off,auto}'::text[]) mode, scd2_merge('h', 'big', mode <> '', t(2), dry_run => true) m;
RESET scd2.filter;
SELECT counts(m) FROM scd2_merge('h', 'big', dry_run => true) m;
-- Rows that wait for a spilled filter are fetched again from a table, and spooled from a calculation.
CREATE VIEW mixed AS SELECT * FROM big WHERE id % 2 = 0 UNION ALL SELECT id + 0, v, branch, ts FROM big WHERE id % 2 = 1;
SELECT counts(m) FROM scd2_merge('h', 'mixed', true, t(2), dry_run => true) m;
CREATE VIEW twice AS TABLE big UNION ALL SELECT * FROM big WHERE id <= 100;
SELECT counts(m) FROM scd2_merge('h', 'twice', true, t(2), dry_run => true) m;
-- A skipped row still contradicts its twin.
CREATE VIEW twins AS TABLE big UNION ALL SELECT 7, 'other', 7, t(1);
SELECT counts(m) FROM scd2_merge('h', 'twins', true, t(2)) m;
SELECT counts(m) FROM scd2_merge('h', 'big', true, t(2), scope => '{branch}') m;
SELECT count(*) FROM (SELECT id, v FROM h_current EXCEPT SELECT id, v FROM big) extra;
SELECT count(*) FROM (SELECT id, v FROM big EXCEPT SELECT id, v FROM h_current) lacking;

-- Workers read the history, uncommitted rows included, and give what this backend does without them.
CREATE FUNCTION rows_read() RETURNS bigint
RETURN pg_stat_get_xact_tuples_returned('h'::regclass) + pg_stat_get_xact_tuples_fetched('h'::regclass);
CREATE FUNCTION with_workers(workers int, memory text) RETURNS text LANGUAGE plpgsql
SET parallel_leader_participation = off AS $$
DECLARE
    before bigint := rows_read();
    result text;
BEGIN
    PERFORM set_config('max_parallel_workers', workers::text, true), set_config('maintenance_work_mem', memory, true), force_workers(true);
    result := counts(m) FROM scd2_merge('h', 'big', true, t(4), dry_run => true) m;
    RETURN result || CASE WHEN rows_read() - before < 10000 THEN ' by a worker' ELSE ' alone' END;
END $$;
ANALYZE h;
BEGIN;
UPDATE big SET v = 'own', ts = t(3) WHERE id % 1000 = 5;
SELECT counts(m) FROM scd2_merge('h', 'big', true, t(3)) m;
UPDATE big SET v = 'again', ts = t(4) WHERE id % 2000 = 5;
SELECT workers, memory, with_workers(workers, memory) FROM unnest('{0,2}'::int[]) workers, unnest('{1MB,64MB}'::text[]) memory;
SAVEPOINT s;
INSERT INTO big VALUES (NULL, 'no key', 0, t(1));
SELECT with_workers(2, '64MB');
ROLLBACK TO s;
DELETE FROM big WHERE id IS NULL OR id = 3;
SELECT with_workers(2, '64MB');
ROLLBACK;

-- A small batch scans nothing, and a late row rewrites only its own entity.
CREATE TABLE small AS SELECT id, 'late' AS v, branch, t(1.5) AS ts FROM big WHERE id IN (10, 20)
UNION ALL SELECT id, v, branch, t(3) FROM big WHERE id BETWEEN 1000 AND 2999 AND id % 10 = 3;
SELECT counts(m) FROM scd2_merge('h', 'small') m;
UPDATE small SET v = 'next', ts = t(1.75) WHERE v = 'late';
CREATE VIEW work AS
SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid)) AS rows_read,
       sum(pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_inserted(oid)) AS rows_written
FROM pg_class WHERE oid IN ('h'::regclass, 'h_scd2_events'::regclass);
BEGIN;
SELECT * FROM work \gset
SELECT counts(m) FROM scd2_merge('h', 'small') m;
SELECT rows_read - :rows_read < 2000, rows_written - :rows_written FROM work;
COMMIT;

-- One entity with a long past.
TRUNCATE h, big;
INSERT INTO big SELECT 1, i / 2, 0, t(i / 100.0) FROM generate_series(2, 40001) i;
SELECT counts(m) FROM scd2_merge('h', 'big') m;
INSERT INTO big VALUES (1, 'late', 0, t(0.025));
SELECT counts(m) FROM scd2_merge('h', 'big') m;
SELECT count(*), count(_available_until) FROM h;
SELECT * FROM scd2_rewind('h', t(200));
\set ECHO none
\i test/teardown.sql
