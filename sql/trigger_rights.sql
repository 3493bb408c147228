\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_loader;
CREATE ROLE regress_scd2_other;

-- The loader owns the staging table, and has no rights on the history.
SET ROLE regress_scd2_loader;
CREATE TABLE stg (id int PRIMARY KEY, v text, ts text);
GRANT SELECT ON stg TO regress_scd2_owner;
SET ROLE regress_scd2_owner;
CREATE TABLE h (id int, v text, ts timestamptz, secret text);
SELECT scd2_track('h', 'stg', '{id}', effective_column => 'ts', on_schema_change => 'ignore');
SELECT scd2_attach('h', 'stg', deletes => true);
SET ROLE regress_scd2_loader;
GRANT TRIGGER ON stg TO regress_scd2_owner;
GRANT INSERT ON stg TO regress_scd2_other;
SELECT scd2_attach('h', 'stg');
SET ROLE regress_scd2_owner;
SELECT FROM scd2_attach('h', 'stg', deletes => true);
SELECT scd2_track('h', 'stg', '{id}', on_schema_change => 'add');

SET ROLE regress_scd2_loader;
INSERT INTO stg VALUES (1, 'A', '2025-01-01T05:00Z'), (2, 'A', '2025-01-01T05:00Z');
SET client_min_messages = warning;
ALTER TABLE stg ADD extra int;
UPDATE stg SET v = 'B', ts = '2025-01-01T06:00Z', extra = 1 WHERE id = 1;
DELETE FROM stg WHERE id = 2;
SELECT FROM h;
SELECT scd2_detach('h', 'stg');
SET ROLE regress_scd2_owner;
SELECT id, v, extra, _deleted FROM h ORDER BY id, _available_from;

-- Errors show the loader its own row, and nothing of the history.
UPDATE h SET secret = 'classified';
ALTER TABLE h ADD CHECK (v <> 'bad');
SET ROLE regress_scd2_loader;
UPDATE stg SET v = 'late', ts = '2025-01-01T01:00Z';
UPDATE stg SET v = 'bad', ts = '2025-01-01T07:00Z';
UPDATE stg SET ts = 'soon';
-- One who can read neither table is shown no value.
SET ROLE regress_scd2_other;
INSERT INTO stg VALUES (3, 'A', 'soon');

-- The history's own triggers run as its owner, on a safe path.
SET ROLE regress_scd2_owner;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE WARNING '% on %', current_user, current_setting('search_path');
    RETURN NULL;
END $$;
CREATE TRIGGER tell AFTER INSERT ON h EXECUTE FUNCTION tell();
-- Row security on either table hides nothing from a trigger.
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
SET ROLE regress_scd2_loader;
ALTER TABLE stg ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
TRUNCATE stg;
SET ROLE regress_scd2_owner;
SELECT count(*) FROM h_current;
SELECT scd2_attach('h', 'stg', deletes => true);
DROP TRIGGER tell ON h;

-- A hand-made trigger is refused, however well it is copied.
SET ROLE regress_scd2_other;
CREATE TABLE mine (id int, v text, ts timestamptz);
CREATE TRIGGER forged AFTER INSERT ON mine FOR EACH ROW EXECUTE FUNCTION scd2_trigger('h');
INSERT INTO mine VALUES (9, 'forged', t(9));
DROP TRIGGER forged ON mine;
SELECT replace(pg_get_triggerdef(oid), 'test.stg', 'mine') AS copy FROM pg_trigger WHERE tgname = 'scd2_h_insert' \gset
:copy;
INSERT INTO mine VALUES (9, 'forged', t(9));
-- A permit takes ownership, not just a grant.
RESET ROLE;
GRANT ALL ON h_scd2_permits TO regress_scd2_other;
SET ROLE regress_scd2_other;
CREATE CONSTRAINT TRIGGER permit AFTER DELETE ON h_scd2_permits FROM mine FOR EACH ROW EXECUTE FUNCTION _scd2_permit();
ALTER TABLE h_scd2_permits DISABLE TRIGGER permit;
INSERT INTO mine VALUES (9, 'forged', t(9));
DROP TRIGGER scd2_h_insert ON mine;
CREATE TRIGGER forged AFTER INSERT ON mine FOR EACH ROW WHEN ('src'::regclass IS NOT NULL) EXECUTE FUNCTION scd2_trigger();
INSERT INTO mine VALUES (9, 'forged', t(9));
SELECT scd2_trigger();

-- Nor can the staging table's owner turn its deletes into tombstones.
RESET ROLE;
ALTER TABLE stg DISABLE ROW LEVEL SECURITY;
SELECT FROM scd2_attach('h', 'stg');
SET ROLE regress_scd2_loader;
INSERT INTO stg VALUES (4, 'A', '2025-01-01T05:00Z');
CREATE TRIGGER forged AFTER DELETE ON stg FOR EACH ROW WHEN ('h'::regclass IS NOT NULL) EXECUTE FUNCTION scd2_trigger();
DELETE FROM stg;
SET ROLE regress_scd2_owner;
SELECT id FROM h_current;

-- The history may have a deferred foreign key.
RESET ROLE;
CREATE TABLE allowed AS SELECT 'A' AS v UNION SELECT 'B';
ALTER TABLE allowed ADD PRIMARY KEY (v);
ALTER TABLE h ADD FOREIGN KEY (v) REFERENCES allowed DEFERRABLE INITIALLY DEFERRED;
SET ROLE regress_scd2_loader;
INSERT INTO stg VALUES (4, 'B', '2025-01-01T06:00Z');

-- The attachment survives a change of owner, who can then detach it.
RESET ROLE;
ALTER TABLE h OWNER TO regress_scd2_other;
SET ROLE regress_scd2_loader;
INSERT INTO stg VALUES (5, 'A', '2025-01-01T05:00Z'), (6, 'A', '2025-01-01T06:00Z');
SET ROLE regress_scd2_other;
SELECT count(*) FROM h_current;
SELECT scd2_detach('h', 'stg');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'stg'::regclass;

RESET ROLE;
DROP OWNED BY regress_scd2_owner, regress_scd2_loader, regress_scd2_other CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_loader, regress_scd2_other;
\set ECHO none
\i test/teardown.sql
