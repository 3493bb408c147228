\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE stg (id int PRIMARY KEY, v text, note text);
CREATE FUNCTION versions(history text DEFAULT 'h') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$SELECT string_agg(id || ': ' || versions, '; ' ORDER BY id)
                      FROM (SELECT id, string_agg(CASE WHEN _deleted THEN '-' ELSE '' END || v, ' ' ORDER BY _available_from)
                            FROM %s GROUP BY id) e (id, versions)$q$, history) INTO result;
    RETURN result;
END $$;
SELECT scd2_track('h', 'stg', '{id}', overwrite => '{note}');

-- Attaching loads what is there, and is the only run.
INSERT INTO stg VALUES (1, 'A'), (2, 'A');
SELECT counts(a) FROM scd2_attach('h', 'stg') a;
SELECT counts(a) FROM scd2_attach('h', 'stg') a;
SELECT staging_tables FROM scd2_tables;

-- Every way of writing reaches the history.
INSERT INTO stg VALUES (3, 'A');
UPDATE stg SET v = 'B' WHERE id = 1;
COPY stg (id, v) FROM stdin;
4	A
5	A
\.
INSERT INTO stg VALUES (2, 'B'), (6, 'A') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
MERGE INTO stg USING (VALUES (3, 'B'), (4, NULL), (7, 'A')) s (id, v) ON s.id = stg.id
WHEN MATCHED AND s.v IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v);
WITH gone AS (DELETE FROM stg WHERE id = 5 RETURNING id) INSERT INTO stg SELECT id, 'B' FROM gone;
UPDATE stg SET v = 'never' WHERE false;
SELECT versions();
SELECT kind, count(*) FROM scd2_runs GROUP BY kind;

-- The same value five times is one version; DELETE and TRUNCATE are housekeeping.
UPDATE stg SET v = 'B' WHERE id = 1 \; UPDATE stg SET v = 'B' WHERE id = 1;
UPDATE stg SET v = 'B' WHERE id = 1;
DELETE FROM stg WHERE id = 2;
TRUNCATE stg;
SELECT versions();

-- A transaction makes one version for each entity, at its start, and keeps its id.
TRUNCATE h;
INSERT INTO stg VALUES (1, 'A'), (2, 'A'), (3, 'A');
BEGIN;
UPDATE stg SET v = 'B';
SELECT max(_version_id) AS last_id FROM h \gset
UPDATE stg SET v = 'C' WHERE id = 1;
UPDATE stg SET v = 'A' WHERE id = 2;
INSERT INTO stg VALUES (4, 'A');
UPDATE stg SET v = 'B' WHERE id = 4;
SELECT id, v, _available_from = now(), _version_id <= :last_id FROM h_current ORDER BY id;
COMMIT;
SELECT versions();

-- Overwriting an older version does not make it the transaction's own.
BEGIN;
UPDATE stg SET note = 'x' WHERE id = 2;
UPDATE stg SET v = 'D' WHERE id = 2;
COMMIT;
SELECT v, note FROM h WHERE id = 2 ORDER BY _available_from;

-- Savepoints and exception blocks take their versions with them.
BEGIN;
UPDATE stg SET v = 'kept' WHERE id = 3;
SAVEPOINT s;
UPDATE stg SET v = 'undone';
ROLLBACK TO s;
SAVEPOINT s;
UPDATE stg SET v = 'released' WHERE id = 4;
RELEASE s;
DO $$ BEGIN
    UPDATE stg SET v = 'undone';
    INSERT INTO stg VALUES (1, 'duplicate');
EXCEPTION WHEN unique_violation THEN
    UPDATE stg SET v = 'handled' WHERE id = 4;
END $$;
COMMIT;
SELECT versions();

-- A version starts after the one before, even if a merge dated that ahead.
TRUNCATE h, stg;
CREATE TABLE export AS SELECT 1 AS id, 'A' AS v, '' AS note;
SELECT inserted FROM scd2_merge('h', 'export', at => now() + interval '1 hour');
BEGIN;
INSERT INTO stg VALUES (1, 'B');
UPDATE stg SET v = 'C';
COMMIT;
SELECT v, _available_until - _available_from FROM h ORDER BY _available_from;

-- A mirror follows deletes, key updates and TRUNCATE.  Attaching one deletes what it lacks.
TRUNCATE h, stg;
INSERT INTO stg VALUES (1, 'A'), (2, 'A'), (3, 'A'), (9, 'A');
DELETE FROM stg WHERE id = 9;
SELECT counts(a) FROM scd2_attach('h', 'stg', deletes => true) a;
DELETE FROM stg WHERE id = 1;
UPDATE stg SET id = 4 WHERE id = 2;
SELECT versions();
INSERT INTO stg VALUES (1, 'A');
WITH gone AS (DELETE FROM stg WHERE id IN (1, 3) RETURNING id) INSERT INTO stg SELECT id, CASE id WHEN 1 THEN 'A' ELSE 'B' END FROM gone;
SELECT versions();
TRUNCATE stg;
SELECT versions();

-- What comes and goes within a transaction leaves nothing; a reload leaves only real changes.
TRUNCATE h;
INSERT INTO stg VALUES (1, 'A'), (2, 'A'), (3, 'A');
SELECT _version_id AS first_id FROM h WHERE id = 1 \gset
BEGIN;
INSERT INTO stg VALUES (8, 'A');
TRUNCATE stg;
SELECT count(*) FROM h_current;
INSERT INTO stg VALUES (1, 'A'), (2, 'B'), (4, 'A');
COMMIT;
SELECT versions(), _version_id = :first_id FROM h WHERE id = 1;

-- Entities that trade keys are changed, not deleted.
ALTER TABLE stg DROP CONSTRAINT stg_pkey, ADD PRIMARY KEY (id) DEFERRABLE;
UPDATE stg SET id = 3 - id WHERE id < 3;
SELECT versions();

-- A user's trigger that writes again fires first, yet has the last word.
CREATE FUNCTION polish() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stg SET v = upper(v) WHERE id = NEW.id;
    DELETE FROM stg WHERE id = NEW.id AND v = 'JUNK';
    RETURN NULL;
END $$;
CREATE TRIGGER polish AFTER INSERT ON stg FOR EACH ROW EXECUTE FUNCTION polish();
TRUNCATE stg, h;
INSERT INTO stg VALUES (1, 'a'), (2, 'junk');
SELECT versions();
SELECT FROM scd2_attach('h', 'stg');
INSERT INTO stg VALUES (3, 'c');
SELECT versions();
-- That holds too if a further write to the row is rolled back, which changes its cmin.
CREATE OR REPLACE FUNCTION polish() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stg SET v = upper(v) WHERE id = NEW.id;
    BEGIN
        UPDATE stg SET v = 'undone' WHERE id = NEW.id;
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
        RETURN NULL;
    END;
END $$;
BEGIN;
DO $$ BEGIN FOR i IN 1..5 LOOP UPDATE stg SET v = v WHERE false; END LOOP; END $$;
INSERT INTO stg VALUES (4, 'd');
SELECT v FROM h WHERE id = 4;
ROLLBACK;
DROP TRIGGER polish ON stg;

-- The history follows the staging table's columns.
ALTER TABLE stg ADD size int DEFAULT 7;
UPDATE stg SET v = 'B' WHERE id IN (SELECT id FROM h);
UPDATE stg SET v = 'B' WHERE id = 1;
ALTER TABLE stg DROP note, ALTER size TYPE bigint;
UPDATE stg SET size = 3000000000 WHERE id = 3;
ALTER TABLE stg ALTER size TYPE text;
UPDATE stg SET size = '8' WHERE id = 3;
UPDATE stg SET size = 'large' WHERE id = 3;
SELECT columns('h_current');
SELECT id, v, size FROM h ORDER BY id, _available_from;
ALTER TABLE stg DROP size;
SELECT scd2_track('h', 'stg', '{id}', on_schema_change => 'error');
UPDATE stg SET v = 'C';
SELECT scd2_track('h', 'stg', '{id}', on_schema_change => 'ignore');
ALTER TABLE stg RENAME id TO code;
UPDATE stg SET v = 'C';
ALTER TABLE stg RENAME code TO id;

-- Renames are followed, and a history with checks and triggers of its own is written as any table is.
ALTER TABLE stg RENAME TO staging;
ALTER TABLE h RENAME TO renamed;
ALTER TABLE renamed ADD CHECK (v <> 'bad');
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '% %', TG_OP, NEW.v; RETURN NULL; END $$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE ON renamed FOR EACH ROW EXECUTE FUNCTION tell();
UPDATE staging SET v = 'D' WHERE id = 1;
\set VERBOSITY terse
INSERT INTO staging VALUES (5, 'bad');
\set VERBOSITY default
DROP TRIGGER tell ON renamed;
ALTER TABLE renamed RENAME TO h;
ALTER TABLE staging RENAME TO stg;

-- Another unique index is no race to retry.
CREATE UNIQUE INDEX one_each ON h (v) WHERE _available_until IS NULL;
INSERT INTO stg VALUES (6, 'D');
DROP INDEX one_each, h_id_idx;
INSERT INTO stg VALUES (6, 'D');
SELECT scd2_track('h', 'stg', '{id}');

-- Two histories of one table; detaching; a rebuilt table; untracking; dropping.
SELECT scd2_track('other', 'stg', '{id}');
SELECT counts(a) FROM scd2_attach('other', 'stg', true) a;
INSERT INTO stg VALUES (6, 'A');
SELECT scd2_detach('h', 'stg');
SELECT scd2_detach('h', 'stg');
UPDATE stg SET v = 'B' WHERE id = 6;
SELECT (SELECT count(*) FROM h WHERE id = 6), (SELECT count(*) FROM other WHERE id = 6);
DROP TABLE stg;
SELECT history, staging_tables FROM scd2_tables;
CREATE TABLE stg AS SELECT 6 AS id, 'C' AS v;
SELECT counts(a) FROM scd2_attach('h', 'stg') a UNION ALL SELECT counts(a) FROM scd2_attach('other', 'stg') a;
SELECT scd2_untrack('other');
SET client_min_messages = warning;
DROP TABLE h CASCADE;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'stg'::regclass;

-- What cannot be attached.
SELECT scd2_track('h', 'stg', '{id}');
SELECT scd2_attach('h', 'stg', deletes => true);
CREATE VIEW viewed AS TABLE stg;
SELECT scd2_attach('h', 'viewed');
SELECT scd2_attach('h', 'h');
SELECT scd2_attach('stg', 'stg');
SELECT scd2_attach('h', NULL);
CREATE TABLE child () INHERITS (stg);
SELECT scd2_attach('h', 'stg');
SELECT scd2_attach('h', 'child', row_level => false);
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('stg'::regclass, 'child'::regclass);
\set ECHO none
\i test/teardown.sql
