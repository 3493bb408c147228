\set ECHO none
\i test/setup.sql
\set ECHO all
\set restating 'effective_column => ''ts'', on_late => ''restate'', deleted_column => ''gone'', current_view => '''''

-- Versions never overlap, even while they are being moved.
CREATE EXTENSION btree_gist SCHEMA test;
CALL restart(:'restating');
ALTER TABLE h ADD EXCLUDE USING gist (id WITH =, tstzrange(_available_from, _available_until) WITH &&);
SELECT load('A@1 B@10 B@15');
SELECT load('A@10');
-- Each version moves into the place of the next, and back.
SELECT load('2:A@1 2:B@10 2:B@15 2:C@20 2:C@25 2:D@30 2:D@35');
SELECT load('2:A@10 2:B@20 2:C@30');
SELECT load('2:B@10 2:C@20 2:D@30');
-- The same for so many that the queues spill.
TRUNCATE h, src;
SET work_mem = '64kB';
INSERT INTO src (id, v, ts) SELECT id, n / 2, t(n) FROM generate_series(1, 3) id, generate_series(0, 599) n;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
UPDATE src SET v = greatest(hours(ts)::int - 1, 0) / 2;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT count(*), count(*) FILTER (WHERE _available_from = t(2 * v::int + 1)) FROM h;
RESET work_mem;

-- A domain holds for nulls too, in a new version and in a corrected one.
CREATE DOMAIN label AS text CHECK (VALUE IS NOT NULL AND VALUE <> 'bad');
CALL restart(:'restating');
ALTER TABLE h ALTER v TYPE label;
SELECT load('A@1');
\set VERBOSITY sqlstate
SELECT stage('A@2');
UPDATE src SET v = NULL;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
UPDATE src SET ts = t(1);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT load('2:-@3');
\set VERBOSITY default
SELECT timeline();

-- A domain or a length limit holds for rejects that are older than it.
CALL restart(:'restating');
SELECT load('A@1 A@9');
SELECT counts(m) FROM scd2_merge('h', stage('bad@5'), on_late => 'reject') m;
ALTER TABLE h ALTER v TYPE varchar(2);
SELECT counts(m) FROM scd2_replay('h') m;
ALTER TABLE h ADD CHECK (id > 0);
SELECT counts(m) FROM scd2_replay('h') m;
ALTER TABLE h ALTER v TYPE label;
SELECT counts(m) FROM scd2_replay('h') m;
ALTER TABLE h ALTER v TYPE varchar(3), DROP CONSTRAINT h_id_check;
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline();

-- A foreign key that stops a correction, a rewind or an erasure names the entity.
CALL restart(:'restating');
SELECT load('1:A@1 1:B@5 2:A@1 2:B@5 3:A@1 3:B@5');
CREATE TABLE facts (version bigint REFERENCES h);
INSERT INTO facts SELECT _version_id FROM h WHERE id = 2 AND v = 'B';
SELECT load('1:A@5 2:A@5 3:A@5');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM scd2_rewind('h', t(2));
SELECT scd2_erase('h', '{"id": 2}');
UPDATE facts SET version = NULL;
SELECT load('1:A@5 2:A@5 3:A@5');
-- So does one to the key and the start, which a correction may move.
CREATE TABLE dated (id int, since timestamptz, FOREIGN KEY (id, since) REFERENCES h (id, _available_from));
INSERT INTO dated VALUES (3, t(1));
SELECT load('2:A@0 3:A@0');
-- A role that only writes to a staging table is not shown the key.
CREATE ROLE regress_scd2_writer;
TRUNCATE src;
SELECT counts(m) FROM scd2_attach('h', 'src') m;
GRANT INSERT ON src TO regress_scd2_writer;
SET ROLE regress_scd2_writer;
INSERT INTO src VALUES (3, 'A', t(0));
RESET ROLE;
\set ECHO none
\i test/teardown.sql
DROP ROLE regress_scd2_writer;
