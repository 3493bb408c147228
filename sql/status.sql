\set ECHO none
\i test/setup.sql
\set ECHO all
SELECT columns('scd2_status');
CREATE VIEW status AS
SELECT history, versions, bytes = pg_total_relation_size(history) AS bytes, remembered_events, rejects,
       companion_bytes = (SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relname LIKE history || '\_scd2\_%' AND relkind = 'r') AS companions,
       last_run = (SELECT max(start) FROM scd2_runs r WHERE r.history = s.history) AS last_run, protected, audited_since, purged_before
FROM scd2_status s ORDER BY history::text;

-- Small tables are counted exactly, at once.
CALL restart($$effective_column => 'ts', on_late => 'reject'$$);
TABLE status;
SELECT load('1:A@1 1:A@3 1:A@4 1:B@5 2:A@1');
SET client_min_messages = error;
SELECT load('1:C@2');
SELECT * FROM scd2_accumulate('total', 'src', '{id}');
CREATE TABLE theirs (id int, since timestamptz, until timestamptz);
SELECT scd2_adopt('adopted', 'theirs', '{id}', from_column => 'since', until_column => 'until');
TABLE status;

-- It shows only what the caller may read.
CREATE ROLE regress_scd2_reader;
GRANT SELECT ON h TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT history, versions, remembered_events, last_run IS NOT NULL FROM scd2_status;
SELECT count(*) FROM _scd2_show_status('total');
RESET ROLE;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;

-- A larger one is sampled, over all of its partitions, and not scanned.
CREATE TABLE big (id int, v text) PARTITION BY RANGE (id);
CREATE TABLE big_1 PARTITION OF big FOR VALUES FROM (1) TO (50);
CREATE TABLE big_2 PARTITION OF big FOR VALUES FROM (50) TO (4000) WITH (fillfactor = 10);
CREATE TABLE big_3 PARTITION OF big DEFAULT WITH (fillfactor = 20);
CREATE VIEW many AS SELECT id, repeat('x', 100) AS v FROM generate_series(1, 10000) id;
SELECT scd2_track('big', 'many', '{id}');
SELECT inserted FROM scd2_merge('big', 'many');
BEGIN;
SELECT sum(pg_stat_get_xact_tuples_returned(relid)) AS before FROM pg_partition_tree('big') \gset
SELECT versions BETWEEN 9500 AND 10500, bytes = (SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('big'))
FROM scd2_status WHERE history = 'big'::regclass;
SELECT sum(pg_stat_get_xact_tuples_returned(relid)) - :before < 3000 FROM pg_partition_tree('big');
COMMIT;
\set ECHO none
\i test/teardown.sql
