\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE export (region text, id int, v text, n int, seq text);
INSERT INTO export SELECT 'r' || i % 3, i, 'A', 0, i FROM generate_series(1, 1000) i;
SELECT counts(m) FROM scd2_merge(scd2_track('h', 'export', '{id}', watermark_column => 'seq', on_invalid => 'reject'), 'export', true, t(1)) m;

-- Only a column of the key will do.  A filled history keeps its rows, ids and state.
SELECT scd2_distribute('h', 'region');
SELECT create_distributed_table('export', 'id') \g /dev/null
SELECT scd2_distribute('h', colocate_with => 'export');
SELECT scd2_distribute('h'), scd2_track('h', 'export', '{id}');
SELECT table_name, distribution_column, count(*) OVER (PARTITION BY colocation_id) FROM citus_tables ORDER BY table_name::text;
SELECT count(*), max(_version_id), pg_relation_size('h') AS shell FROM h;
SELECT watermark FROM scd2_tables;

-- The instant, the counts and the watermark are those of the whole load.
UPDATE export SET v = 'B', seq = (id + 1000)::text WHERE id <= 100;
SELECT counts(m) FROM scd2_merge('h', 'export', dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'export', at => t(2)) m;
SELECT counts(m), (SELECT watermark FROM scd2_tables) FROM scd2_merge('h', 'export', at => t(3)) m;
SELECT count(*), count(DISTINCT _version_id), count(DISTINCT _available_from), count(DISTINCT _recorded_at) FROM h;

-- So are the guards.  No shard has 100 absences, and none may be left out for being empty.
DELETE FROM export WHERE id > 700;
SELECT scd2_merge('h', 'export', true, t(4));
CREATE VIEW none AS SELECT * FROM export WHERE false;
SELECT scd2_merge('h', 'none', true, t(4));
CREATE VIEW one AS SELECT * FROM export WHERE id = 3;
SELECT counts(m) FROM scd2_merge('h', 'one', true, t(4), max_deleted => 1, dry_run => true) m;
-- A scope that occurs on one shard counts on all.
SELECT counts(m) FROM scd2_merge('h', 'one', true, t(4), '{region}', 1, dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'one', true, t(4), '{id}', 1, dry_run => true) m;

-- An error on one shard leaves every shard untouched.
SELECT scd2_track('h', 'export', '{id}', on_invalid => 'error');
UPDATE export SET v = 'C', seq = '2000';
INSERT INTO export VALUES ('r0', 9, 'twin', 0, '2000');
SELECT scd2_merge('h', 'export', at => t(4));
SELECT (SELECT count(*) FROM h), watermark FROM scd2_tables;
SELECT scd2_track('h', 'export', '{id}', on_invalid => 'reject');
SELECT counts(m) FROM scd2_merge('h', 'export', at => t(4)) m;
SELECT key, source_row ->> 'v' FROM scd2_rejects('h') ORDER BY 2;

-- Other sources are routed: local, temporary, distributed otherwise, or with a key to convert.
CREATE TEMP TABLE local AS SELECT 'r0' AS region, '1' AS id, 'D' AS v, 5000000000 AS n, '2001' AS seq, true AS extra;
SELECT counts(m) FROM scd2_merge('h', 'local', at => t(5), dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'local', at => t(5)) m;
CREATE TABLE elsewhere AS SELECT region, 2::bigint AS id, v, n, seq, extra FROM local;
SELECT create_distributed_table('elsewhere', 'region') \g /dev/null
SELECT counts(m) FROM scd2_merge('h', 'elsewhere', at => t(6)) m;
SELECT id, v, n, extra FROM h_current WHERE id < 4 ORDER BY id;
UPDATE local SET id = NULL;
SELECT scd2_merge('h', 'local', at => t(7));
UPDATE local SET id = '1.5';
SELECT scd2_merge('h', 'local', at => t(7));
SELECT count(*) FROM pg_class WHERE relname ~ 'routed';

-- A dry run knows what keeps a column from being widened.
CREATE VIEW uses AS SELECT seq, n FROM h;
CREATE VIEW finer AS SELECT region, 3 AS id, v, 0.5 AS n, seq, extra FROM local;
SELECT counts(m) FROM scd2_merge('h', 'finer', at => t(7), dry_run => true) m;

-- The repairs reach the shards.  No id is used again.
SELECT max(_version_id) AS last_id FROM h \gset
SELECT * FROM scd2_rewind('h', t(4));
SELECT scd2_erase('h', '9'), scd2_erase('h', '9');
SELECT counts(m) FROM scd2_merge('h', 'elsewhere', at => t(7)) m;
SELECT _version_id > :last_id FROM h_current WHERE id = 2;
SELECT (SELECT count(*) FROM h), (SELECT count(*) FROM scd2_check('h')), (SELECT count(*) FROM scd2_rejects('h'));

-- What cannot work on shards says so.
SELECT scd2_attach('h', 'src');
SELECT scd2_track('plain', 'export', '{id}');
SELECT scd2_attach('plain', 'export');
SELECT scd2_import('h', 'plain');
SELECT scd2_capture('export', 'src');
SELECT scd2_distribute('h', colocate_with => 'elsewhere');
CREATE TABLE facts (version_id bigint REFERENCES plain);
SELECT scd2_distribute('plain');
DROP TABLE facts;
CREATE TABLE flags (flag boolean);
SELECT scd2_track('flagged', 'flags', '{flag}');
SELECT scd2_distribute('flagged');
SET citus.enable_unsafe_triggers = on;
SELECT create_reference_table('flagged') \g /dev/null
SELECT scd2_merge('flagged', 'flags');
SELECT scd2_rewind('flagged', t(1));
RESET citus.enable_unsafe_triggers;
-- Citus would make the table anew, without its companions.
SELECT undistribute_table('h');

-- A history on the coordinator, and a ledger there, can have a distributed source.
SELECT scd2_merge('plain', 'export');
DELETE FROM export WHERE v = 'twin';
SET min_parallel_table_scan_size = 0;
SELECT counts(m) FROM generate_series(1, 2) n, scd2_merge('plain', 'export', true, t(n)) m;
SELECT written FROM scd2_close_month('book', 'h', '2025-01', '{n}');
SELECT written FROM scd2_adjust('book', 'h', month => '2025-01');
SELECT * FROM scd2_accumulate('kept', 'export', '{id}');
UPDATE export SET n = 7 WHERE id = 1;
SELECT * FROM scd2_accumulate('kept', 'export', '{id}');

-- The rows that cross the coordinator do not grow with a co-located load.
SELECT scd2_distribute(scd2_track('sized', 'export', '{id}'), colocate_with => 'export');
SELECT scd2_merge('sized', 'export') \g /dev/null
UPDATE export SET n = 1;
SELECT traffic($$SELECT scd2_merge('sized', 'export', true)$$) < 10;
INSERT INTO export SELECT 'r0', generate_series(1001, 30000);
SELECT traffic($$SELECT scd2_merge('sized', 'export', true)$$) < 10;
-- As they do with a query.
SELECT traffic('SELECT * FROM sized');
\set ECHO none
\i test/teardown.sql
