\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_loader;
CREATE ROLE regress_scd2_other;
GRANT ALL ON src TO PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_scd2_owner IN SCHEMA test GRANT SELECT ON TABLES TO regress_scd2_other;

-- An ordinary role does the whole job.
SET ROLE regress_scd2_owner;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts');
SELECT load('1:A@5 2:B@5');
REVOKE ALL ON h FROM regress_scd2_other;
GRANT SELECT, INSERT, UPDATE, DELETE ON h TO regress_scd2_loader;

-- Merging takes those four rights and no others; setting up and adding columns take ownership.
SET ROLE regress_scd2_loader;
SELECT load('1:A@6 1:C@7 2:X@1', on_late => 'reject');
SELECT role FROM scd2_runs ORDER BY run_id;
SELECT count(*) FROM h_current;
SELECT count(*) FROM scd2_rejects('h');
SELECT scd2_track('h', 'src', '{id}');
SELECT scd2_untrack('h');
SELECT scd2_create_current_view('h', 'mine');
CREATE VIEW wider AS SELECT *, 1 AS extra FROM src;
SELECT scd2_merge('h', 'wider');

-- Another role gets nothing, by any way.
SET ROLE regress_scd2_other;
SELECT scd2_merge('h', 'src', dry_run => true);
SELECT scd2_rejects('h');
\set VERBOSITY sqlstate
SELECT scd2_replay('h');
SELECT scd2_rewind('h', t(1));
SELECT scd2_replace_window('h', 'src', t(1), t(9));
SELECT scd2_erase('h', '1');
SELECT * FROM h_current;
SELECT * FROM scd2_asof(NULL::h, t(9));
SELECT * FROM scd2_changed_fields(NULL::h);
SELECT * FROM h_scd2_events;
SELECT * FROM h_scd2_rejects_link;
\set VERBOSITY default
SELECT (SELECT count(*) FROM scd2_tables), (SELECT count(*) FROM scd2_runs), (SELECT count(*) FROM _scd2_list_runs('h'));

-- Readers obey row security; writers and logs refuse those who are subject to it.
SET ROLE regress_scd2_owner;
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
CREATE POLICY second ON h USING (id = 2);
SET ROLE regress_scd2_loader;
SELECT (SELECT array_agg(id) FROM h_current), (SELECT array_agg(id) FROM scd2_asof(NULL::h, t(9))),
       (SELECT count(*) FROM scd2_changed_fields(NULL::h)), (SELECT count(*) FROM scd2_runs);
SELECT scd2_merge('h', 'src');
SELECT scd2_rejects('h');

-- Rights on the table are not enough without those on its schema.
RESET ROLE;
CREATE SCHEMA closed;
CREATE TABLE closed.h (LIKE src);
SELECT scd2_track('closed.h', 'src', '{id}')::oid AS closed \gset
GRANT ALL ON closed.h TO regress_scd2_other;
SET ROLE regress_scd2_other;
SELECT count(*) FROM scd2_tables;
SELECT scd2_rejects(:closed);
RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA closed CASCADE;

-- The companions and the view follow a new owner at the next write.
ALTER TABLE h OWNER TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT counts(m) FROM scd2_replay('h') m;
SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname LIKE 'h\_scd2%' OR relname = 'h_current';
RESET ROLE;

-- Look-alike operators and functions on the search path change nothing.
DO $$
DECLARE
    type text;
    operator text;
BEGIN
    FOREACH type IN ARRAY ARRAY['int', 'tid', 'oid', 'timestamptz', '"char"'] LOOP
        EXECUTE format('CREATE FUNCTION trap(%1$s, %1$s) RETURNS boolean LANGUAGE plpgsql AS $f$BEGIN RAISE ''trapped''; END$f$', type);
        FOREACH operator IN ARRAY '{=,<,>,<=,>=,<>}'::text[] LOOP
            EXECUTE format('CREATE OPERATOR %s (FUNCTION = trap, LEFTARG = %2$s, RIGHTARG = %2$s)', operator, type);
        END LOOP;
    END LOOP;
END $$;
SELECT stage('1:D@6 1:E@8');
SET search_path = test, pg_catalog, public;
SELECT 1 = 1;
SELECT scd2_track('h', 'src', '{id}', watermark_column => 'ts');
SELECT restated, changed, deleted FROM scd2_merge('h', 'src', true, t(9), on_late => 'restate');
SELECT unchanged FROM scd2_merge('h', 'src');
SELECT v FROM scd2_asof(NULL::h, t(0), extend_first => true) ORDER BY id;
SELECT count(*) FROM scd2_changed_fields(NULL::h, last_day => '2025-12-31');
SELECT * FROM scd2_rewind('h', t(8));
SELECT scd2_erase('h', '2');

SET client_min_messages = warning;
ALTER DEFAULT PRIVILEGES FOR ROLE regress_scd2_owner IN SCHEMA test REVOKE SELECT ON TABLES FROM regress_scd2_other;
DROP OWNED BY regress_scd2_owner, regress_scd2_loader, regress_scd2_other CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_loader, regress_scd2_other;
\set ECHO none
\i test/teardown.sql
