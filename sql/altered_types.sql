\set ECHO none
\i test/setup.sql
\set ECHO all
-- ALTER COLUMN ... TYPE converts the companions' copies even while they cannot be aligned.
-- Each history has A@1 and a remembered A@10, so a late B@5 must give A, B, A.
CREATE PROCEDURE prepare(settings text DEFAULT '') LANGUAGE plpgsql AS $$
BEGIN
    CALL restart('effective_column => ''ts'', track => ''{v}'', on_late => ''restate'', current_view => ''''' || settings);
    PERFORM load('7:A@1#1 7:A@10#5000');
END $$;

-- A setting names a column that has been renamed.
CALL prepare();
ALTER TABLE h RENAME ts TO at;
ALTER TABLE h ALTER id TYPE int USING id + 100;
ALTER TABLE h RENAME at TO ts;
SELECT load('107:B@5');

-- The key itself has been renamed.  An expression that the events cannot take is still refused.
CALL prepare();
ALTER TABLE h RENAME id TO code;
ALTER TABLE h ALTER code TYPE int USING code + seq;
ALTER TABLE h ALTER code TYPE text USING 'C-' || code;
ALTER TABLE h RENAME code TO id;
CREATE VIEW prefixed AS SELECT 'C-' || id AS id, v, ts, seq, gone FROM src;
SELECT stage('7:B@5');
SELECT counts(m) FROM scd2_merge('h', 'prefixed') m;
SELECT timeline();

-- A setting names a column that has been dropped.
CALL prepare(', ignore => ''{gone}''');
ALTER TABLE h DROP gone;
ALTER TABLE h ALTER id TYPE int USING id + 100;
ALTER TABLE h ADD gone boolean;
SELECT load('107:B@5');

-- A watermark in the old unit goes, under whatever name its column is rescaled.
CALL prepare(', watermark_column => ''seq''');
ALTER TABLE h RENAME seq TO n;
ALTER TABLE h ALTER n TYPE int USING n / 1000;
ALTER TABLE h RENAME n TO seq;
SELECT load('7:B@20#6');

-- The settings cannot be read.
CALL prepare();
SELECT pg_get_triggerdef(oid) AS settings FROM pg_trigger WHERE tgrelid = 'h'::regclass \gset
CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON h EXECUTE FUNCTION _scd2_marker('{"later": "yes"}');
ALTER TABLE h ALTER id TYPE int USING id + 100;
DROP TRIGGER scd2_settings ON h;
:settings;
SELECT load('107:B@5');

-- The change comes through a table that the history inherits from.
CALL prepare();
CREATE TABLE parent (id int);
ALTER TABLE h INHERIT parent;
ALTER TABLE parent ALTER id TYPE int USING id + 100;
SELECT load('107:B@5');

-- The owner may not store the settings, which a rename of the role has left out of date.
CREATE ROLE regress_scd2_typist;
CALL prepare();
ALTER TABLE h OWNER TO regress_scd2_typist;
ALTER ROLE regress_scd2_typist RENAME TO regress_scd2_retypist;
REVOKE TRIGGER ON h FROM regress_scd2_retypist;
SET ROLE regress_scd2_retypist;
ALTER TABLE h ALTER id TYPE int USING id + 100;
RESET ROLE;
GRANT TRIGGER ON h TO regress_scd2_retypist;
SELECT load('107:B@5');
SET client_min_messages = warning;
DROP TABLE h CASCADE;
DROP ROLE regress_scd2_retypist;

-- An expression that is spelt as a load's widening is converted or refused like any other.
CALL prepare();
ALTER TABLE h ALTER id TYPE int USING seq::pg_catalog.text::int;
SELECT load(min(id) || ':B@5') FROM h;
CALL prepare();
ALTER TABLE h ALTER id TYPE numeric USING id::pg_catalog.text::numeric(2, -1);
SELECT load('10:B@5');

-- A watermark goes when its column takes the values of another.
CALL prepare(', watermark_column => ''seq''');
ALTER TABLE h ALTER seq TYPE int USING id;
SELECT load('7:B@20#8');
