\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE VIEW own AS
SELECT substring(encode(tgargs, 'escape') FROM '"own_columns": (\[[^]]*\])') FROM pg_trigger WHERE tgname = 'scd2_settings';
\set who 'concat(v, ''/'', who)'
SET test.who = 'ann';

-- A column that no source has had gets its default in each new version, tombstones included.
CALL restart('deleted_column => ''gone'', on_schema_change => ''error''');
SELECT load('1:A', at => 1);
ALTER TABLE h ADD who text NOT NULL DEFAULT current_setting('test.who'), ADD n serial, ADD m int GENERATED ALWAYS AS IDENTITY;
TABLE own;
SET test.who = 'bob';
SELECT load('1:A 2:A', at => 2);
SELECT load('1:B 2:-', at => 3);
-- A version that is corrected keeps it, as under UPDATE.
SET test.who = 'cat';
SELECT load('1:C', at => 3);
SELECT timeline(:'who'), count(DISTINCT n), count(DISTINCT m) FROM h;
-- It is no change, also for a worker, and settings may name it.
SET scd2.filter = on;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SELECT load('1:C', true, at => 4);
SELECT DISTINCT field FROM scd2_changed_fields(NULL::h);
SELECT scd2_configure('h', '{"ignore": ["n"]}') -> 'ignore';
-- The list follows renames and drops.
ALTER TABLE h RENAME m TO k;
TABLE own;
ALTER TABLE h DROP k;
TABLE own;

-- The first source that has it makes it an ordinary column, even for a role that only loads.
CREATE ROLE regress_scd2_loader;
CREATE TABLE wider AS SELECT *, 'dan' AS "WHO" FROM src;
GRANT ALL ON h, wider, own TO regress_scd2_loader;
GRANT USAGE ON SEQUENCE h_n_seq TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT counts(m) FROM scd2_merge('h', 'wider', at => t(5), dry_run => true) m;
TABLE own;
SELECT counts(m) FROM scd2_merge('h', 'wider', true, t(5)) m;
RESET ROLE;
TABLE own;
SELECT scd2_configure('h', '{"on_schema_change": "ignore"}') -> 'on_schema_change';
SELECT load('1:D', at => 6);
SELECT timeline(:'who');
RESET scd2.filter;

-- A column that sources have filled is carried over, whatever default it gets later.
CALL restart('on_schema_change => ''ignore''');
SELECT load('A#1', at => 1);
ALTER TABLE h ALTER seq SET DEFAULT 7, ADD IF NOT EXISTS seq int DEFAULT 7;
-- One that was never filled becomes the table's own.  A domain's default counts too.
CREATE DOMAIN origin AS text NOT NULL DEFAULT 'etl';
ALTER TABLE h ADD later int, ADD origin origin;
ALTER TABLE h ALTER later SET DEFAULT 8;
TABLE own;
CREATE TABLE narrow AS SELECT 1 AS id, 'B' AS v;
SELECT counts(m) FROM scd2_merge('h', 'narrow', at => t(2)) m;
SELECT v, seq, later, origin FROM h ORDER BY _available_from;

-- A table that is taken up.  A serial column that a source has had is carried over.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
CREATE TABLE h (who text NOT NULL DEFAULT current_setting('test.who'), id int, v text, seq serial);
SELECT scd2_track('h', 'src', '{id}');
TABLE own;
SELECT load('A#50', at => 1);
SELECT counts(m) FROM scd2_merge('h', 'narrow', at => t(2)) m;
SELECT load('C#50', at => 3);
SELECT v, seq, who FROM h ORDER BY _available_from;
RESET client_min_messages;

-- Late rows, repairs and triggers in event time.
CALL restart('effective_column => ''ts'', on_late => ''reject'', deleted_column => ''gone''');
SET test.who = 'ann';
SELECT load('A@1 A@9 -@12');
ALTER TABLE h ADD who text NOT NULL DEFAULT current_setting('test.who');
SELECT load('B@5');
SET test.who = 'bob';
SELECT counts(m) FROM scd2_replay('h') m;
SET test.who = 'cat';
SELECT counts(m) FROM scd2_replace_window('h', stage('C@3'), t(2), t(4)) m;
TRUNCATE src;
SELECT counts(m) FROM scd2_attach('h', 'src') m;
SET test.who = 'dan';
INSERT INTO src VALUES (1, 'D', t(15)), (2, 'A', t(15));
SELECT timeline(:'who');
-- The staging table gains the column.
ALTER TABLE src ADD who text;
INSERT INTO src (id, v, ts, who) VALUES (1, 'D', t(20), 'eve'), (2, 'A', t(20), 'dan');
TABLE own;
SELECT timeline(:'who');
SELECT count(*) FROM scd2_check('h');
-- A default is a value, so a repeat of its event that has another is late.
INSERT INTO src (id, v, ts, who) VALUES (2, 'A', t(15), 'eve');
SELECT who, hours(_available_from) FROM h WHERE id = 2;

-- An import.
CREATE TABLE copied (id int, v text, n serial PRIMARY KEY, since text NOT NULL DEFAULT 'import');
SELECT scd2_track('copied', 'narrow', '{id}', on_schema_change => 'ignore');
SELECT * FROM scd2_import('copied', 'h');
SELECT count(DISTINCT n), min(since), max(since) FROM copied;

-- A column that loses its default is carried over, and remembered events take their versions' values.
SET client_min_messages = warning;
DROP TABLE copied, h CASCADE;
RESET client_min_messages;
ALTER TABLE src DROP who;
CALL restart('effective_column => ''ts'', on_late => ''restate'', on_schema_change => ''ignore''');
SELECT load('A@1 A@9');
ALTER TABLE h ADD who text NOT NULL DEFAULT 'ann', ADD n int GENERATED ALWAYS AS IDENTITY;
ALTER TABLE h ALTER who DROP DEFAULT;
TABLE own;
ALTER TABLE h ALTER n DROP IDENTITY;
SELECT load('B@5');
TABLE own;
SELECT v, who, n FROM h ORDER BY _available_from;

-- A filled table's defaults go to first versions only, unless a unique index forbids carrying over.
CREATE TABLE gold AS SELECT 1 AS id, 'A' AS v, t(1) AS ts, 'gold' AS status;
CREATE TABLE again (id int, v text, ts timestamptz, status text DEFAULT 'new');
SELECT scd2_track('again', 'gold', '{id}', effective_column => 'ts');
SELECT counts(m) FROM scd2_merge('again', 'gold') m;
SELECT scd2_untrack('again');
ALTER TABLE again ADD who origin, ADD n serial, ADD u serial UNIQUE;
CREATE TABLE plain (id int, v text, ts timestamptz);
SELECT scd2_track('again', 'plain', '{id}', effective_column => 'ts', on_late => 'restate', on_schema_change => 'ignore', current_view => '');
INSERT INTO plain VALUES (1, 'B', t(2)), (2, 'A', t(1)), (2, 'A', t(3)), (2, 'B', t(4));
SELECT counts(m) FROM scd2_merge('again', 'plain', dry_run => true) m;
SELECT counts(m) FROM scd2_attach('again', 'plain') m;
INSERT INTO plain VALUES (2, 'C', t(2)), (3, 'A', t(1));
SELECT id, v, status, who, n FROM again ORDER BY id, _available_from;

-- Sequences that lag, as on a subscriber, are moved past the stored numbers.
SELECT scd2_detach('again', 'plain');
SELECT setval(pg_get_serial_sequence('again', c), 1, false) FROM unnest('{_version_id,u}'::text[]) c;
TRUNCATE plain;
INSERT INTO plain VALUES (1, 'C', t(5));
SELECT counts(m) FROM scd2_merge('again', 'plain') m;
SELECT count(*), max(u) FROM again;
\set ECHO none
\i test/teardown.sql
DROP ROLE regress_scd2_loader;
