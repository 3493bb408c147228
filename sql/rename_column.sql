\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE FUNCTION setting(name text) RETURNS jsonb LANGUAGE sql
RETURN (SELECT settings -> name FROM scd2_tables WHERE history = to_regclass('h'));
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_reader;
ALTER TABLE src OWNER TO regress_scd2_owner;
SET ROLE regress_scd2_owner;

-- Every column that the settings name, with events, rejects, a watermark and grants.
CALL restart('effective_column => ''ts'', watermark_column => ''seq'', order_by => ''{seq}'', deleted_column => ''gone'', track => ''{v}'', on_late => ''reject'', lookback => ''5''');
GRANT SELECT (v) ON h_current TO regress_scd2_reader;
SELECT load('A@1#11 A@9#12');
SELECT load('L@5#13');
CREATE TABLE before AS SELECT _version_id, _recorded_at FROM h;
SELECT scd2_rename_column('h', a, b) FROM (VALUES ('ID', 'Nº "1"'), ('v', 'w'), ('ts', 'ts2'), ('seq', 'Seq 2'), ('gone', 'gone2')) r (a, b);
SELECT columns('h'), columns('h_current');
SELECT setting('key'), setting('track'), setting('effective_column'), setting('order_by'), setting('watermark_column'), setting('deleted_column');
SELECT watermark, has_column_privilege('regress_scd2_reader', 'h_current', 'w', 'SELECT') FROM scd2_tables;
SELECT * FROM scd2_rejects('h');
SELECT count(*) FROM h NATURAL JOIN before;

-- The reject is known when it comes again, and the event at 9 when it is replayed.
CREATE VIEW new_src AS SELECT id AS "Nº ""1""", v AS w, ts AS ts2, seq AS "Seq 2", gone AS gone2 FROM src;
SELECT counts(scd2_merge('h', 'new_src'));
SELECT run_id FROM scd2_rejects('h');
SELECT counts(scd2_replay('h'));
SELECT scd2_rename_column('h', 'Nº "1"', 'id');
SELECT timeline('w');
DROP VIEW new_src;

-- A repeat changes nothing, and keeps no reader waiting.
BEGIN;
SELECT scd2_rename_column('h', 'v', 'w');
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode <> 'AccessShareLock';
COMMIT;

-- Only the letter case.
SELECT scd2_rename_column('h', 'w', 'W');
SELECT scd2_rename_column('h', 'w', 'W');
SELECT setting('track');

-- After ALTER TABLE, also of several columns.
ALTER TABLE h RENAME ts2 TO ts;
ALTER TABLE h RENAME "Seq 2" TO seq;
SELECT load('B@20#20');
SELECT scd2_rename_column('h', 'ts2', 'ts');
SELECT scd2_rename_column('h', 'Seq 2', 'seq');
SELECT columns('h_current'), columns('h_scd2_events'), watermark FROM scd2_tables;
ALTER TABLE h RENAME id TO code;
SELECT scd2_rename_column('h', 'id', 'gone2');
SELECT scd2_rename_column('h', 'id', 'code');
SELECT setting('key');

-- A column keeps the use that a wildcard gave it.
CALL restart('ignore => ''{s*}''');
SELECT scd2_configure('h', '{"keep_if_null": ["g*"]}') IS NULL;
SELECT scd2_rename_column('h', 'seq', 'n'), scd2_rename_column('h', 'v', 'state'), scd2_rename_column('h', 'gone', 'left');
SELECT setting('track'), setting('ignore'), setting('keep_if_null');

-- Bad input.
SELECT scd2_rename_column('h', 'n', 't*');
SELECT scd2_rename_column('h', 'stat', 'x');
SELECT scd2_rename_column('h', 'state', '_deleted');
SELECT scd2_rename_column('h', '_VERSION_ID', 'x');
SELECT scd2_rename_column('h', 'state', repeat('x', 64));
SELECT scd2_rename_column('h', 'state', NULL);
SELECT scd2_rename_column('src', 'v', 'x');
SELECT written FROM scd2_capture('daily', stage('A'), '2025-01-01');
SELECT scd2_rename_column('daily', 'v', 'x');
SELECT scd2_adopt('adopted', 'h', '{id}', from_column => '_available_from', until_column => '_available_until') IS NULL;
SELECT scd2_rename_column('adopted', 'state', 'x');
SET ROLE regress_scd2_reader;
SELECT scd2_rename_column('h', 'state', 'x');
SET ROLE regress_scd2_owner;

-- An attached table is renamed before or after its history.
CALL restart();
CREATE TABLE staging (LIKE src, PRIMARY KEY (id));
SELECT inserted FROM scd2_attach('h', 'staging', deletes => true);
INSERT INTO staging (id, v) VALUES (1, 'A');
SELECT scd2_rename_column('h', 'id', 'code');
ALTER TABLE staging RENAME id TO code;
ALTER TABLE staging RENAME v TO w;
SELECT scd2_rename_column('h', 'v', 'w');
UPDATE staging SET w = 'B';
DELETE FROM staging;
SELECT code, w, _deleted FROM h ORDER BY _available_from;

RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_scd2_owner, regress_scd2_reader CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_reader;
\set ECHO none
\i test/teardown.sql
