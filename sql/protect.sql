\set ECHO none
\i test/setup.sql
\set ECHO all
-- The setting.
CALL restart($$effective_column => 'ts', deleted_column => 'gone', on_late => 'reject'$$);
SELECT load('1:A@1 1:A@3 1:B@5 2:A@1');
SELECT scd2_configure('h', '{"protect": 1}');
SELECT scd2_configure('h', '{"protect": "perhaps"}');
SELECT scd2_configure('h', '{"protect": true}') -> 'protect';
SELECT scd2_configure('h', settings) = settings FROM scd2_tables;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', deleted_column => 'gone', on_late => 'reject', reset => true);
SELECT protected FROM scd2_status;

-- Each way to write is refused, even if it meets no row.
DELETE FROM h_current;
\set VERBOSITY terse
UPDATE h SET v = 'X' WHERE false;
INSERT INTO h SELECT * FROM h;
INSERT INTO h SELECT * FROM h ON CONFLICT DO NOTHING;
TRUNCATE src, h;
MERGE INTO h USING src ON h.id = src.id WHEN MATCHED THEN DELETE;
WITH gone AS (DELETE FROM h RETURNING 1) SELECT count(*) FROM gone;
DO $$ BEGIN DELETE FROM h; END $$;
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM h RETURNING 1';
SELECT wipe();
COPY h (id) FROM stdin;
3
\.
SELECT count(*) FROM (SELECT FROM h FOR UPDATE) locked;

-- So are writes to its companions, those that are made later too.  The run log may be trimmed.
DELETE FROM h_scd2_events;
TRUNCATE h_scd2_events_link;
UPDATE h_scd2_rejects_link SET v = NULL;
DELETE FROM h_scd2_runs WHERE run_id < (SELECT max(run_id) FROM h_scd2_runs);
BEGIN;
SELECT scd2_track('later', 'src', '{id}');
SELECT scd2_configure('later', '{"protect": true}') ? 'protect';
SELECT scd2_configure('later', '{"on_invalid": "reject"}') ? 'protect';
TRUNCATE later_scd2_rejects;
ROLLBACK;

-- A foreign key's actions are refused too.
CREATE TABLE ids (id int PRIMARY KEY);
INSERT INTO ids VALUES (1), (2), (3);
ALTER TABLE h ADD CONSTRAINT known FOREIGN KEY (id) REFERENCES ids ON DELETE CASCADE;
DELETE FROM ids;
SET client_min_messages = error;
TRUNCATE ids CASCADE;
DROP TABLE ids CASCADE;

-- So is each way to drop it, a column or a companion.
DROP TABLE h CASCADE;
DO $$ BEGIN EXECUTE 'DROP TABLE h CASCADE'; END $$;
DROP SCHEMA test CASCADE;
ALTER TABLE h DROP v CASCADE;
ALTER TABLE h DROP _available_until CASCADE;
DROP TABLE h_scd2_events;
DROP TABLE h_scd2_runs_link;
ALTER TABLE h_scd2_rejects_link DROP v;
ALTER TABLE h_scd2_events_link DETACH PARTITION h_scd2_events;
CREATE DOMAIN code AS text;
CREATE COLLATION plain FROM "C";
ALTER TABLE h ADD coded code, ADD collated text COLLATE plain;
DROP DOMAIN code CASCADE;
DROP COLLATION plain CASCADE;
SET session_replication_role = replica;
DROP TABLE h CASCADE;
RESET session_replication_role;
SELECT scd2_untrack('h');

-- These would take scd2's event triggers along.
BEGIN;
DROP EXTENSION scd2 CASCADE;
ROLLBACK;
BEGIN;
DROP SCHEMA public, test CASCADE;
ROLLBACK;
BEGIN;
CREATE ROLE regress_scd2_landlord;
ALTER SCHEMA public OWNER TO regress_scd2_landlord;
DROP OWNED BY regress_scd2_landlord CASCADE;
ROLLBACK;

-- A drop sees protection that began in the same transaction, or the same statement.
BEGIN ISOLATION LEVEL REPEATABLE READ;
DO $$ BEGIN
    PERFORM scd2_track('fresh', 'src', '{id}');
    PERFORM scd2_configure('fresh', '{"protect": true}');
    DROP TABLE fresh CASCADE;
END $$;
ROLLBACK;

-- Other DDL that leads to a loss.
ALTER TABLE h RENAME TO h__dbt_backup;
ALTER INDEX h RENAME TO h__dbt_backup;
ALTER TABLE h SET UNLOGGED;
ALTER TABLE h_scd2_events SET UNLOGGED;
CREATE TABLE parent (id int);
ALTER TABLE h INHERIT parent;
CREATE TABLE whole (LIKE h) PARTITION BY LIST (id);
ALTER TABLE whole ATTACH PARTITION h DEFAULT;

-- A column may take only a type that keeps all values.
DROP VIEW h_current;
ALTER TABLE h ADD price numeric(6, 2), ADD label varchar(5), ADD seen timestamptz;
ALTER TABLE h ALTER v TYPE text USING NULL;
ALTER TABLE h ALTER v TYPE text USING label;
ALTER TABLE h ALTER v TYPE text USING v::char(1)::text;
ALTER TABLE h ALTER label TYPE varchar(1) USING label::varchar(1);
ALTER TABLE h ALTER price TYPE int;
ALTER TABLE h ALTER price TYPE numeric(9, 1);
ALTER TABLE h ALTER seen TYPE date;
ALTER TABLE h ALTER seen TYPE timestamptz(0);
ALTER TABLE h ALTER nothing TYPE int;
ALTER TABLE h ALTER price TYPE numeric(9, 2), ALTER label TYPE varchar(9), ALTER seq TYPE bigint USING seq::bigint;
ALTER TABLE h ALTER price TYPE numeric(10, 4);
ALTER TABLE h ALTER price TYPE numeric(11, 4);
ALTER TABLE h ALTER price TYPE numeric(20, -1);
ALTER TABLE h ALTER price TYPE numeric, ALTER label TYPE text, ALTER coded TYPE text;
-- The cast from a float to numeric rounds.
ALTER TABLE h ADD ratio real, ADD initials char(2);
ALTER TABLE h ALTER ratio TYPE numeric;
ALTER TABLE h ALTER ratio TYPE float8, ALTER initials TYPE char(3);
ALTER TABLE h ALTER ratio TYPE numeric;

-- A trigger that does not fire shows in scd2_status, and asking for protection again warns of it.
ALTER TABLE h ENABLE REPLICA TRIGGER scd2_settings;
SELECT protected FROM scd2_status WHERE history = 'h'::regclass;
ALTER TABLE h DISABLE TRIGGER scd2_settings;
SET client_min_messages = warning;
SELECT scd2_configure('h', '{"protect": true}') ->> 'protect';
SET client_min_messages = error;
ALTER TABLE h ENABLE TRIGGER scd2_settings;

-- What loses nothing is allowed.
ALTER TABLE h RENAME label TO tag;
ALTER TABLE h_scd2_runs RENAME TO h_log;
CREATE INDEX h_v ON h (v);
DROP INDEX CONCURRENTLY h_v;
CLUSTER h USING h_pkey;
VACUUM FULL h;
CREATE TABLE copy (LIKE h INCLUDING ALL);
ALTER TABLE copy DROP v;
DROP TABLE copy, parent, whole;
SELECT timeline();

-- Loads and repairs go on, and may alter the table and its companions.
SELECT scd2_track('h', 'src', '{id}');
ALTER TABLE src ADD extra int, ALTER seq TYPE numeric;
SELECT load('1:C@2 2:B@6 3:A@6');
SELECT counts(r), timeline() FROM scd2_replay('h') r;
SELECT counts(r), timeline() FROM scd2_replace_window('h', stage('1:D@2'), t(2), t(4)) r;
SELECT * FROM scd2_rewind('h', t(6));
SELECT scd2_erase('h', '2');
SELECT scd2_configure('h', '{"keep_if_null": ["v"]}') ? 'keep_if_null';
SELECT scd2_configure('h', '{"keep_if_null": null}') ? 'keep_if_null';
SELECT scd2_attach('h', stage('1:E@7')) IS NOT NULL;
UPDATE src SET v = 'F', ts = t(8);
SELECT timeline();
DROP TABLE h_scd2_permits;
SELECT scd2_detach('h', 'src');

-- Code of the user's that a load runs has no pass: a trigger that fires before scd2's, or after it.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF pg_trigger_depth() = 1 THEN EXECUTE TG_ARGV[0]; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER a BEFORE INSERT ON h EXECUTE FUNCTION meddle('DELETE FROM h');
SELECT load('1:G@9');
CREATE OR REPLACE TRIGGER a AFTER INSERT ON h FOR EACH ROW EXECUTE FUNCTION meddle('UPDATE h SET v = NULL');
SELECT load('1:G@9');
CREATE OR REPLACE TRIGGER a AFTER INSERT ON h EXECUTE FUNCTION meddle('DROP TABLE h_scd2_rejects');
SELECT load('1:G@9');
DROP TRIGGER a ON h;
-- Nor has a function in a constraint, a default or a source view.
ALTER TABLE h ADD CONSTRAINT wiping CHECK (wipe() > 0) NOT VALID;
SELECT load('1:G@9');
ALTER TABLE h DROP CONSTRAINT wiping;
CREATE VIEW wiping AS SELECT * FROM src WHERE wipe() > 0;
SELECT * FROM scd2_merge('h', 'wiping');
SELECT * FROM scd2_capture('daily', 'wiping');
-- A load that has failed leaves no pass behind.
DO $$ BEGIN
    BEGIN PERFORM scd2_merge('h', 'wiping'); EXCEPTION WHEN OTHERS THEN NULL; END;
    DELETE FROM h;
END $$;
SELECT timeline();

-- A plain history is still written without a statement.
SELECT scd2_track('plain', 'src', '{id}');
SELECT scd2_configure('plain', '{"protect": true}') ? 'protect';
BEGIN;
SET LOCAL track_functions = 'all';
SELECT inserted FROM scd2_merge('plain', stage('1:A 2:A'));
SELECT changed FROM scd2_merge('plain', stage('1:B'));
SELECT pg_stat_get_xact_function_calls('_scd2_marker'::regproc);
SELECT scd2_erase('plain', '1');
SELECT pg_stat_get_xact_function_calls('_scd2_marker'::regproc);
COMMIT;

-- Disabling the trigger lets writes through, and the view shows it.  Dropping the trigger lifts all.
ALTER TABLE plain DISABLE TRIGGER USER;
DELETE FROM plain;
SELECT history, protected FROM scd2_status ORDER BY history::text;
DROP TABLE plain CASCADE;
DROP TRIGGER scd2_settings ON plain;
DROP TABLE plain CASCADE;

-- Guarded tables.
SELECT * FROM scd2_accumulate('total', stage('1:A@1#1'), '{id}');
SELECT * FROM scd2_capture('daily', 'src', '2025-01-01');
SELECT * FROM scd2_close_month('book', 'src', '2025-01', '{seq}', 'ts');
SELECT history, scd2_configure(history, '{"protect": true}') -> 'protect' FROM scd2_tables WHERE kind <> 'history' ORDER BY history::text;
SELECT scd2_configure('book', '{"max_removed": 0.5}');
\set VERBOSITY default
INSERT INTO total SELECT * FROM total;
UPDATE daily SET v = 'X';
TRUNCATE book;
\set VERBOSITY terse
DROP TABLE total CASCADE;
DROP TABLE book_scd2_months;
DELETE FROM book_scd2_months;
ALTER TABLE daily RENAME TO old;
SELECT scd2_untrack('book');
SELECT * FROM scd2_accumulate('total', stage('1:B@1#2 2:A@1#3'), '{id}');
SELECT * FROM scd2_capture('daily', 'src', '2025-01-01', replace => true);
SELECT * FROM scd2_close_month('book', 'src', '2025-01', replace => true);
SELECT written FROM scd2_adjust('book', stage('1:B@1#9'));
-- Without protection the guard stays.
SELECT history, scd2_configure(history, '{"protect": null}') ? 'protect' FROM scd2_tables WHERE kind <> 'history' ORDER BY history::text;
INSERT INTO daily SELECT * FROM daily WHERE false;
DELETE FROM daily;

-- An adopted history is another tool's.
CREATE TABLE theirs (id int, since timestamptz, until timestamptz);
SELECT scd2_adopt('adopted', 'theirs', '{id}', from_column => 'since', until_column => 'until');
SELECT scd2_configure('adopted', '{"protect": true}');

-- It can be turned off and on even while the settings name a column that is gone.
BEGIN;
ALTER TABLE h RENAME id TO code;
SELECT scd2_configure('h', '{"protect": false}') ? 'protect';
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
ROLLBACK;

-- Turned off, TRUNCATE starts the history afresh again.
SELECT scd2_configure('h', '{"protect": false}') ? 'protect';
SELECT load('1:F@10');
SELECT count(*) FROM h_scd2_events;
TRUNCATE h;
SELECT count(*) FROM h_scd2_events;
\set ECHO none
\i test/teardown.sql
