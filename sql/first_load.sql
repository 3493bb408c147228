\set ECHO none
\i test/setup.sql
\set ECHO all
-- A first load has short cuts, and none may change its result.
CREATE EXTENSION amcheck;
CREATE TABLE sorted AS SELECT i AS id, md5(i::text) AS v FROM generate_series(1, 3000) i;
CREATE TABLE shuffled AS TABLE sorted ORDER BY v;
CREATE FUNCTION files() RETURNS oid[] LANGUAGE sql
RETURN (SELECT array_agg(pg_relation_filenode(indexrelid) ORDER BY indexrelid) FROM pg_index WHERE indrelid = to_regclass('h' || ''));

-- Says whether the indexes were built anew, and checks them against the table.
CREATE FUNCTION first_load(source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before oid[] := files();
    result text := (SELECT counts(m) FROM scd2_merge('h', source, true) m);
BEGIN
    PERFORM bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = to_regclass('h');
    RETURN format('%s rebuilt=%s wrong=%s', result, files() <> before,
                  (SELECT count(*) FROM h FULL JOIN sorted s USING (id, v) WHERE h._version_id IS DISTINCT FROM s.id));
END $$;
SET client_min_messages = warning;

-- Readers may be using a history from an earlier transaction, so its indexes stay.
SELECT scd2_track('h', 'sorted', '{id}');
SELECT first_load('sorted');
DROP TABLE h CASCADE;
BEGIN;
SELECT scd2_track('h', 'sorted', '{id}');
SELECT first_load('sorted');
ROLLBACK;
BEGIN;
SELECT scd2_track('h', 'sorted', '{id}');
SELECT first_load('shuffled');
COMMIT;

-- Ids go on after the last, also where the sequence takes longer steps.
UPDATE shuffled SET v = 'new' WHERE id = 5;
SELECT changed FROM scd2_merge('h', 'shuffled');
SELECT max(_version_id) FROM h;
BEGIN;
TRUNCATE h;
ALTER TABLE h ALTER _version_id SET INCREMENT 10;
SELECT inserted FROM scd2_merge('h', 'sorted');
SELECT min(_version_id), max(_version_id) FROM h;
ROLLBACK;

-- Or hands out several at a time.
BEGIN;
TRUNCATE h;
ALTER TABLE h ALTER _version_id SET CACHE 5000;
SELECT inserted FROM scd2_merge('h', 'sorted');
SELECT changed FROM scd2_merge('h', 'shuffled');
ROLLBACK;

-- A query that is using an index keeps it.
BEGIN;
TRUNCATE h;
SET LOCAL enable_seqscan = off;
SELECT (SELECT count(*) FROM h WHERE _version_id = 1), inserted FROM scd2_merge('h', 'sorted');
ROLLBACK;

-- A user's unique index is checked by the rebuild too.
BEGIN;
TRUNCATE h;
CREATE UNIQUE INDEX ON h (v);
UPDATE shuffled SET v = 'new' WHERE id = 6;
SELECT inserted FROM scd2_merge('h', 'shuffled');
ROLLBACK;

-- Keys that rise until the very end, or only in their bytes, are not taken for distinct.
TRUNCATE h;
INSERT INTO sorted VALUES (3000, 'twin');
SELECT inserted FROM scd2_merge('h', 'sorted');
CREATE TABLE scales AS SELECT * FROM (VALUES (1.0, 'A'), (1.00, 'A')) s (id, v);
SELECT counts(m) FROM scd2_merge(scd2_track('by_scale', 'scales', '{id}'), 'scales') m;

-- Invalid rows among rising keys are set aside, and a plan that could be parallel still writes.
CALL restart($$effective_column => 'ts', on_invalid => 'reject', deleted_column => 'gone'$$);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SELECT load('1:A@1 2:B 3:-@2 4:D@3', complete => true, at => 5);
SHOW max_parallel_workers_per_gather;
DROP EXTENSION amcheck;
\set ECHO none
\i test/teardown.sql
