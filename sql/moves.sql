\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE ROLE regress_scd2_first;
CREATE ROLE regress_scd2_second;
CREATE ROLE regress_scd2_reader;
CREATE ROLE regress_scd2_backup BYPASSRLS;
CREATE ROLE regress_scd2_heir;
CREATE SCHEMA before AUTHORIZATION regress_scd2_first;
GRANT ALL ON src TO PUBLIC;
CREATE VIEW companions AS
SELECT relnamespace::regnamespace AS schema, relowner::regrole AS owner,
       (SELECT string_agg(grantee::regrole || ' ' || privilege_type, ', ' ORDER BY grantee::regrole::text) FROM aclexplode(relacl) WHERE grantee <> relowner) AS grants,
       count(*) AS tables, count(*) FILTER (WHERE relpersistence = 'u') AS unlogged, bool_and(relrowsecurity) AS row_security
FROM pg_class WHERE relname ~ '^old_scd2_' AND relkind IN ('r', 'p') GROUP BY 1, 2, 3;

SET ROLE regress_scd2_first;
CREATE UNLOGGED TABLE before.old (LIKE src);
SELECT scd2_track('before.old', 'src', '{id}', effective_column => 'ts', on_late => 'reject');
SELECT counts(m) FROM scd2_merge('before.old', stage('A@5 A@15')) m;
RESET ROLE;
TABLE companions;

-- The companions move at once, so that the old schema and role can go before the next load.
ALTER TABLE before.old RENAME TO h;
-- Names that are taken there do not hold them back, nor does an owner who came without a word.
CREATE TYPE old_scd2_events AS ENUM ();
CREATE INDEX old_scd2_runs_run_id_idx ON src (id);
ALTER TABLE before.h SET SCHEMA test;
REASSIGN OWNED BY regress_scd2_first TO regress_scd2_heir;
ALTER TABLE h OWNER TO regress_scd2_reader;
ALTER TABLE h OWNER TO regress_scd2_second;
DROP OWNED BY regress_scd2_first, regress_scd2_heir CASCADE;
DROP ROLE regress_scd2_first, regress_scd2_heir;
TABLE companions;
SELECT load('B@12', on_late => 'restate');

-- They are logged if the history is.
ALTER TABLE h SET LOGGED;
TABLE companions;

-- Only those who may read the history may read them, and nobody may write.
GRANT ALL ON ALL TABLES IN SCHEMA test TO regress_scd2_reader, regress_scd2_backup;
TABLE companions;
REVOKE SELECT ON h FROM regress_scd2_reader;
TABLE companions;

-- Row security hides all of their rows, even from one who may read every table.
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
GRANT pg_read_all_data TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT count(*) FROM old_scd2_runs;
SET ROLE regress_scd2_backup;
SELECT count(*) FROM old_scd2_runs;
RESET ROLE;

-- Where the event trigger has not fired, the next write catches up.
ALTER EVENT TRIGGER scd2_after_ddl DISABLE;
ALTER TABLE h OWNER TO regress_scd2_backup, DISABLE ROW LEVEL SECURITY;
GRANT SELECT ON old_scd2_runs TO PUBLIC;
ALTER EVENT TRIGGER scd2_after_ddl ENABLE ALWAYS;
SELECT load('A@17');
TABLE companions;

-- So it does where the new owner cannot write the settings.
REVOKE TRIGGER ON h FROM regress_scd2_backup;
GRANT regress_scd2_second TO regress_scd2_backup;
SET ROLE regress_scd2_backup;
ALTER TABLE h OWNER TO regress_scd2_second;
RESET ROLE;
SELECT load('A@18');
TABLE companions;

-- One table's broken settings stop neither DDL nor the views.
SELECT scd2_track('broken', 'src', '{id}');
CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON broken EXECUTE FUNCTION _scd2_marker('{"key');
ALTER TABLE broken OWNER TO regress_scd2_second;
SELECT history FROM scd2_tables;

-- Dropping leaves nothing behind, whatever the kind.
SET client_min_messages = warning;
SELECT counts(m) FROM scd2_attach('h', 'src') m;
SELECT written FROM scd2_capture('daily', 'src');
SELECT written FROM scd2_close_month('book', 'src', '2025-01', '{}');
SELECT inserted FROM scd2_accumulate('kept', 'src', '{id}');
DROP INDEX old_scd2_runs_run_id_idx;
DROP TABLE h, broken, daily, book, kept CASCADE;
SELECT relname, relhastriggers AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid) FROM pg_class c WHERE relnamespace = 'test'::regnamespace ORDER BY 1;

DROP OWNED BY regress_scd2_second, regress_scd2_reader, regress_scd2_backup;
DROP ROLE regress_scd2_second, regress_scd2_reader, regress_scd2_backup;
\set ECHO none
\i test/teardown.sql
