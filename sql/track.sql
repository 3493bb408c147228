\set ECHO none
\i test/setup.sql
\set ECHO all
-- The table has the source's columns without limits, defaults or NOT NULL, and loads nothing.
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE TABLE stg (code varchar(5) NOT NULL, name varchar(10) NOT NULL DEFAULT 'x', mrr numeric(6, 2), n positive);
INSERT INTO stg VALUES ('a', 'Ana', 1, 1);
SELECT scd2_track('accounts_history', 'stg', '{CODE}', time_zone => 'america/sao_paulo');
SELECT attname, format_type(atttypid, atttypmod), attnotnull, atthasdef FROM pg_attribute
WHERE attrelid = 'accounts_history'::regclass AND attnum > 0 ORDER BY attnum;
SELECT regexp_replace(indexdef, 'INDEX .* USING', '') FROM pg_indexes WHERE tablename = 'accounts_history' ORDER BY 1;
SELECT count(*) FROM accounts_history;
SELECT * FROM scd2_tables;

-- An omitted argument keeps its setting; reset returns it to its default.
SELECT scd2_track('accounts_history', 'stg', '{code}', ignore => '{mrr,MRR,mrr}', max_future => '2 hours');
SELECT settings ->> 'time_zone', settings -> 'ignore', settings ->> 'max_future' FROM scd2_tables;
SELECT scd2_track('accounts_history', 'stg', '{code}', on_late => 'Reject', reset => true);
SELECT settings ->> 'time_zone', settings -> 'ignore', settings ->> 'on_late' FROM scd2_tables;

-- A repeat takes no lock that a reader would wait for.
BEGIN;
SELECT scd2_track('accounts_history', 'stg', '{code}');
SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation';
COMMIT;

-- The source may go.
SELECT counts(m) FROM scd2_merge('accounts_history', 'stg') m;
DROP TABLE stg;
CREATE TABLE stg AS SELECT code, name, mrr, n FROM accounts_current;
SELECT counts(m) FROM scd2_merge('accounts_history', 'stg') m;

-- The key and the clock are fixed once there are rows.
SELECT scd2_track('accounts_history', 'stg', '{name}');
SELECT scd2_track('accounts_history', 'stg', '{code}', effective_column => 'name');
CALL restart();
SELECT scd2_track('h', 'src', '{id,seq}');
SELECT counts(m) FROM scd2_merge('h', stage('1:A#1 1:B#2')) m;
SELECT scd2_track('h', 'src', '{seq,id}');
SELECT count(*) FROM pg_indexes WHERE schemaname = 'test' AND tablename = 'h';
SELECT scd2_track('rekeyed', 'src', '{v}'), scd2_track('rekeyed', 'src', '{id}');
SELECT columns('rekeyed');

-- Bad settings create nothing.
SELECT scd2_track('bad', 'stg', '{cod}');
\echo :LAST_ERROR_SQLSTATE
SELECT scd2_track('bad', 'stg', '{code}', track => '{nmae}');
SELECT scd2_track('bad', 'stg', '{}');
SELECT scd2_track('bad', 'stg', NULL);
SELECT scd2_track('bad', 'stg', '{code,NULL}');
SELECT scd2_track('bad', 'stg', '{code}', ignore => '{code}');
SELECT scd2_track('bad', 'stg', '{code}', track => '{name}', overwrite => '{name}');
SELECT scd2_track('bad', 'stg', '{code}', time_zone => 'America/Sao Paulo');
SELECT scd2_track('bad', 'stg', '{code}', on_schema_change => 'drop');
SELECT scd2_track('bad', 'stg', '{code}', max_future => '-1 hour');
SELECT scd2_track('bad', 'stg', '{code}', effective_column => 'code');
SELECT scd2_track('bad', 'stg', '{code}', effective_column => 'n');
CREATE TABLE tokens (code text, token uuid);
SELECT scd2_track('bad', 'tokens', '{code}', deleted_column => 'token');
SELECT scd2_track('bad', 'stg', '{code}', deleted_values => '{d}');
SELECT scd2_track('bad', 'stg', '{code}', lookback => '1');
SELECT scd2_track('bad', 'stg', '{code}', watermark_column => 'n', lookback => '2 hours');
SELECT scd2_track('bad', 'src', '{id}', watermark_column => 'ts', lookback => '1000');
\echo :LAST_ERROR_SQLSTATE
SELECT scd2_track('bad', 'stg', '{code}', current_view => 'stg');
SELECT scd2_track('stg', 'stg', '{code}');
SELECT scd2_track('accounts_current', 'stg', '{code}');
SELECT scd2_track('bad', 'accounts_history_pkey', '{code}');
SELECT scd2_track('bad', 'accounts_current', '{code}');
SELECT scd2_track('bad name', 'stg', '{code}');
SELECT scd2_track(repeat('x', 64), 'stg', '{code}');
CREATE TABLE odd (j json, "Name" text, "NAME" text);
SELECT scd2_track('bad', 'odd', '{j}');
SELECT scd2_track('bad', 'odd', '{name}');
SELECT scd2_track('bad', 'stg', '{code}', max_future => '1000000 years');
SELECT scd2_track('bad', 'stg', '{code}', deleted_column => '_deleted');
SELECT to_regclass('bad');
CREATE TABLE keyed (id int PRIMARY KEY);
SELECT scd2_track('keyed', 'src', '{id}');

-- Limits are refused at once.
SELECT format('CREATE TABLE wide (%s)', string_agg('c' || i || ' int', ',')) AS ddl FROM generate_series(1, 1591) i \gset
:ddl;
SELECT scd2_track('bad', 'wide', '{c1}');
ALTER TABLE wide DROP c1591;
SELECT scd2_track('bad', 'wide', ARRAY(SELECT 'c' || i FROM generate_series(1, 32) i));
SELECT scd2_track('widest', 'wide', ARRAY(SELECT 'c' || i FROM generate_series(1, 31) i), on_invalid => 'reject');

-- Current views: by default, by name, none, and for any relation in the layout.
SELECT scd2_track('h', 'src', '{id,seq}', current_view => 'now'), to_regclass('now'), to_regclass('h_current');
SELECT scd2_track('h', 'src', '{id,seq}', current_view => ''), to_regclass('now');
SELECT scd2_create_current_view('h'), scd2_create_current_view('h'), scd2_create_current_view('h', '"H Now"');
CREATE VIEW foreign_history AS SELECT * FROM (VALUES (1, t(1), t(2)), (2, t(2), NULL)) v (n, _available_from, _available_until);
SELECT scd2_create_current_view('foreign_history');
SELECT n FROM foreign_current;
SELECT scd2_create_current_view('src');

-- Untracking keeps the rows, and tracking takes them up again, ids and all.
CALL restart();
SELECT load('1:A 2:A', true, 1);
SELECT load('1:B', true, 2);
SELECT scd2_untrack('h');
SELECT relname FROM pg_class WHERE relname LIKE 'h\_scd2%';
SELECT load('1:C');
SELECT scd2_untrack('h');
SELECT scd2_track('h', 'src', '{id}');
SELECT load('1:C', at => 1);
SELECT load('1:C', at => 3);
CREATE TABLE copy AS SELECT * FROM h;
SELECT scd2_track('copy', 'src', '{id}');
SELECT counts(m) FROM scd2_merge('copy', stage('1:D')) m;
SELECT max(_version_id), count(DISTINCT _version_id) FROM copy;

-- A filled table must be sound, and have the layout.
CREATE FUNCTION damage(change text) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE damaged AS SELECT * FROM h;
    EXECUTE 'UPDATE damaged SET ' || change;
    RETURN scd2_track('damaged', 'src', '{id}');
END $$;
SELECT damage('_available_until = NULL WHERE _version_id = 1');
SELECT damage('_available_until = t(1.5) WHERE _version_id = 1');
SELECT damage('_available_until = t(2.5) WHERE _version_id = 1');
SELECT damage('_available_until = t(1) WHERE _version_id = 1');
SELECT damage('_available_until = t(9) WHERE _available_until IS NULL');
SELECT damage('id = NULL WHERE id = 2');
SELECT scd2_track('stg', 'accounts_history_scd2_runs', '{code}');

-- Settings that were edited by hand give an error.
CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON copy EXECUTE FUNCTION _scd2_marker('{"key": 7}');
SELECT scd2_merge('copy', 'src');
DROP TRIGGER scd2_settings ON copy;
SELECT scd2_track('copy', 'src', '{id}');

-- A renamed column asks for scd2_track; a renamed or moved table needs nothing.
ALTER TABLE h RENAME id TO code;
SELECT load('1:D');
ALTER TABLE src RENAME id TO code;
SELECT scd2_track('h', 'src', '{code}');
SELECT columns('h_current');
ALTER TABLE h RENAME seq TO lsn;
ALTER TABLE h RENAME v TO seq;
SELECT scd2_track('h', 'src', '{code}'), columns('h_current');
ALTER TABLE h RENAME seq TO v;
ALTER TABLE h RENAME lsn TO seq;
CREATE SCHEMA elsewhere;
ALTER TABLE h RENAME TO moved;
ALTER TABLE moved SET SCHEMA elsewhere;
SELECT counts(m) FROM scd2_merge('elsewhere.moved', 'src') m;
SELECT relname FROM pg_class WHERE relnamespace = 'elsewhere'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1;

-- Companions that were dropped are missed aloud.
DROP TABLE elsewhere.h_scd2_runs_link;
SELECT counts(m) FROM scd2_merge('elsewhere.moved', 'src') m;

-- Dropping leaves nothing behind.
SET client_min_messages = warning;
DROP TABLE elsewhere.moved CASCADE;
DROP SCHEMA elsewhere;
\set ECHO none
\i test/teardown.sql
