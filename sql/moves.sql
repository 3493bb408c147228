\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE ROLE regress_scd2_first;
CREATE ROLE regress_scd2_second;
CREATE ROLE regress_scd2_reader;
CREATE ROLE regress_scd2_backup BYPASSRLS;
CREATE SCHEMA before AUTHORIZATION regress_scd2_first;
GRANT ALL ON src TO PUBLIC;
CREATE VIEW companions AS
SELECT relnamespace::regnamespace AS schema, relowner::regrole AS owner,
       (SELECT string_agg(grantee::regrole || ' ' || privilege_type, ', ' ORDER BY grantee::regrole::text) FROM aclexplode(relacl) WHERE grantee <> relowner) AS grants,
       count(*) AS tables, count(*) FILTER (WHERE relpersistence = 'u') AS unlogged
FROM pg_class WHERE relname ~ '^old_scd2_' AND relkind IN ('r', 'p') GROUP BY 1, 2, 3;

SET ROLE regress_scd2_first;
SELECT scd2_track('before.old', 'src', '{id}', effective_column => 'ts', on_late => 'reject');
SELECT counts(m) FROM scd2_merge('before.old', stage('A@5 A@15')) m;
RESET ROLE;
TABLE companions;

-- The companions move at once, so that the old schema and role can go before the next load.
ALTER TABLE before.old RENAME TO h;
ALTER TABLE before.h SET SCHEMA test;
ALTER TABLE h OWNER TO regress_scd2_reader;
ALTER TABLE h OWNER TO regress_scd2_second;
DROP OWNED BY regress_scd2_first CASCADE;
DROP ROLE regress_scd2_first;
TABLE companions;
SELECT load('B@12', on_late => 'restate');

-- They are logged if the history is.
ALTER TABLE h SET UNLOGGED;
TABLE companions;
ALTER TABLE h SET LOGGED;

-- Those who may read every row of the history may read them, and nobody may write.
GRANT ALL ON ALL TABLES IN SCHEMA test TO regress_scd2_reader;
TABLE companions;
GRANT SELECT ON h TO regress_scd2_backup;
SELECT load('A@16');
TABLE companions;
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
TABLE companions;
REVOKE SELECT ON h FROM regress_scd2_backup;
TABLE companions;

-- Where the event trigger has not fired, the next write catches up.
ALTER EVENT TRIGGER scd2_follow_ddl DISABLE;
ALTER TABLE h OWNER TO regress_scd2_backup;
GRANT SELECT ON old_scd2_events TO PUBLIC;
ALTER EVENT TRIGGER scd2_follow_ddl ENABLE ALWAYS;
SELECT load('A@17');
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
DROP TABLE h, broken, daily, book, kept CASCADE;
SELECT relname, relhastriggers AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid) FROM pg_class c WHERE relnamespace = 'test'::regnamespace ORDER BY 1;

DROP OWNED BY regress_scd2_second, regress_scd2_reader, regress_scd2_backup;
DROP ROLE regress_scd2_second, regress_scd2_reader, regress_scd2_backup;
\set ECHO none
\i test/teardown.sql
