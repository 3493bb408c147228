\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_bi;
CREATE ROLE regress_scd2_other;
GRANT ALL ON src TO regress_scd2_owner;
CREATE FUNCTION acl(view regclass) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(g, ', ' ORDER BY g), 'none') FROM (
        SELECT DISTINCT concat(replace(grantee::regrole::text, 'regress_scd2_', ''), ':', col)
        FROM (SELECT NULL::text, relacl FROM pg_class WHERE oid = view UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = view) a (col, acl),
            aclexplode(acl) WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = view)) x (g)
$$;
CREATE FUNCTION names(view regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = view
$$;

-- Entity 2 is deleted, and entity 3 has a version that starts in the future.
SET ROLE regress_scd2_owner;
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', max_future => ''2000 years''');
SELECT load('1:A@1 1:B@2 2:A@1 2:-@3 3:A@1 3:F@8765808');

-- A view starts with no grant, whatever the default privileges.
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA test GRANT ALL ON TABLES TO regress_scd2_other WITH GRANT OPTION;
SELECT scd2_publish('cur', 'h');
SELECT acl('cur'), names('cur'), reloptions FROM pg_class WHERE oid = 'cur'::regclass;
SELECT id, v FROM cur ORDER BY 1;
SELECT scd2_publish('present', 'h', 'NOW', '{V,id,v}');
SELECT * FROM present ORDER BY id;
SELECT scd2_publish('past', 'h', 'all', '{id,v}');
SELECT names('past'), timeline(history => 'past') = timeline();

-- Nobody writes through it, not even a role that was granted ALL.
\set VERBOSITY terse
UPDATE past SET v = 'X';
GRANT ALL ON cur, past TO regress_scd2_bi;
SET ROLE regress_scd2_bi;
SELECT count(*) FROM h;
SELECT count(*) FROM past;
INSERT INTO cur (id) VALUES (9);
UPDATE cur SET v = 'X';
DELETE FROM past;
\set VERBOSITY default
SELECT * FROM scd2_merge('past', 'src');
SELECT scd2_publish('mine', 'h');
SELECT scd2_publish('mine', 'past');
SET ROLE regress_scd2_owner;
REVOKE ALL ON cur, past FROM regress_scd2_bi;

-- House names.  A deletion is a gap, unless a column is named for it.
SET timezone = 'Asia/Tokyo';
SELECT scd2_publish('dim', 'h', 'all', '{id,v}', from_column => 'Valid From', until_column => 'valid_to', id_column => 'sk',
                    current_column => 'is_current', open_end => '9999-12-31');
SET timezone = 'UTC';
SELECT names('dim');
SELECT * FROM dim WHERE id < 3 ORDER BY id, sk;
SELECT scd2_publish('dim', 'h', 'all', '{id,v}', from_column => 'valid_from', until_column => 'valid_to', id_column => 'sk',
                    current_column => 'is_current', deleted_column => 'is_deleted');
SELECT names('dim');
SELECT * FROM dim WHERE id < 3 ORDER BY id, sk;

-- Layouts.
SELECT l, names(scd2_publish(l, 'h', 'all', '{id}', l)) FROM unnest('{nekt,dbt,datacoolie,dlt,sqlmesh,fivetran}'::text[]) l;
SELECT id, _fivetran_start, _fivetran_end, _fivetran_active FROM fivetran WHERE id < 3 ORDER BY 1, 2;
SELECT names(scd2_publish('dbt', 'h', 'all', '{id}', 'dbt', deleted_column => 'dbt_is_deleted'));
SELECT id, pg_typeof(dbt_scd_id), dbt_updated_at = dbt_valid_from, dbt_is_deleted FROM dbt WHERE id = 2 ORDER BY dbt_valid_from;

-- The other kinds of view show only the control columns that are asked for.
SELECT names(scd2_publish('since', 'h', columns => '{id,_version_id}', from_column => 'since'));
SELECT id, since FROM since ORDER BY 1;

-- A repeat keeps grants, comments and the views on it.  Columns keep their places.
GRANT SELECT ON present TO regress_scd2_bi;
GRANT SELECT (id, v) ON present TO regress_scd2_other;
COMMENT ON VIEW present IS 'for reports';
CREATE VIEW report AS SELECT v FROM present;
ALTER VIEW present SET (security_barrier = false);
SELECT scd2_publish('present', 'h', 'current', '{seq,id,v}');
SELECT names('present'), acl('present'), reloptions FROM pg_class WHERE oid = 'present'::regclass;
SELECT * FROM report ORDER BY 1;

-- To lose a column it is made anew, still with its own grants only.
SELECT scd2_publish('present', 'h', 'now', '{id,seq}');
DROP VIEW report;
SELECT scd2_publish('present', 'h', 'now', '{id,seq}');
SELECT names('present'), acl('present'), obj_description('present'::regclass);
SELECT scd2_publish('present', 'h', 'now', '{id,seq,v}');
SELECT names('present'), acl('present');

-- A new house name is a rename, and a new type makes the view anew.
GRANT SELECT (valid_to, sk) ON dim TO regress_scd2_bi;
SELECT scd2_publish('dim', 'h', 'all', '{id,v}', 'dbt', id_column => 'sk');
SELECT names('dim'), acl('dim'), pg_typeof(sk) FROM dim LIMIT 1;
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA test REVOKE ALL ON TABLES FROM regress_scd2_other;

-- Bad arguments.
SELECT scd2_publish(NULL, 'h');
SELECT scd2_publish('p', NULL);
SELECT scd2_publish('a b', 'h');
SELECT scd2_publish('p', 'h', 'past');
SELECT scd2_publish('p', 'h', columns => '{}');
SELECT scd2_publish('p', 'h', columns => '{sec}');
SELECT scd2_publish('p', 'h', 'all', layout => 'kimball');
SELECT scd2_publish('p', 'h', 'all', from_column => 'ts');
SELECT scd2_publish('p', 'h', 'all', from_column => 'x', until_column => 'x');
SELECT scd2_publish('p', 'h', 'all', from_column => '');
SELECT scd2_publish('p', 'h', 'all', current_column => '_deleted');
SELECT scd2_publish('p', 'h', 'all', open_end => '2020-01-01');
SELECT scd2_publish('p', 'h', 'all', open_end => '2999-12-31');
SELECT scd2_publish('p', 'dim');
SELECT scd2_publish('p', 'h_current');
SELECT count(*) FROM scd2_accumulate('kept', 'src', '{id,ts}');
SELECT scd2_publish('p', 'kept');
SELECT scd2_track('pg_temp.brief', 'src', '{id}', current_view => '') IS NOT NULL;
SELECT scd2_publish('p', 'brief');
SELECT names(scd2_publish('pg_temp.p', 'brief'));
DROP VIEW p;
DROP TABLE brief CASCADE;
SELECT names(scd2_publish('"a;"" b"', 'h', 'all', '{id}', from_column => 'x" --'));

-- A name that is taken: by a table, another view, another history's published view, or another role's.
SELECT scd2_publish('h', 'h');
SELECT scd2_publish('h_current', 'h');
SELECT scd2_track('h2', 'src', '{id}');
SELECT scd2_publish('cur', 'h2');
SET ROLE regress_scd2_other;
CREATE VIEW theirs AS WITH scd2_published AS (SELECT 'h2'::regclass) SELECT id FROM h2 h;
SELECT * FROM theirs;
SET ROLE regress_scd2_owner;
SELECT scd2_publish('theirs', 'h2');

-- Row security is refused, before and after.  Another role's view does not stand in its way.
ALTER TABLE h2 ENABLE ROW LEVEL SECURITY;
SELECT scd2_publish('p', 'h2');
ALTER TABLE h ENABLE ROW LEVEL SECURITY;

-- A superuser's view belongs to the history's owner.  The views follow to a new owner, with their grants.
RESET ROLE;
SELECT scd2_publish('p', 'h');
SELECT relowner::regrole, acl('p') FROM pg_class WHERE oid = 'p'::regclass;
ALTER TABLE h OWNER TO regress_scd2_other;
SELECT DISTINCT relowner::regrole FROM pg_class WHERE oid = ANY ('{p,cur,present,past,dim}'::regclass[]);
SET ROLE regress_scd2_bi;
SELECT id, v FROM present ORDER BY 1;
RESET ROLE;

-- One that reads anything else is no published view, and does not get the new owner's rights.
SET ROLE regress_scd2_other;
CREATE VIEW wider AS WITH scd2_published AS (SELECT 'h'::regclass) SELECT id, (SELECT count(*) FROM src) FROM h;
RESET ROLE;
ALTER TABLE h OWNER TO regress_scd2_owner;
SELECT relname, relowner::regrole FROM pg_class WHERE oid = ANY ('{p,wider}'::regclass[]) ORDER BY 1;

\set ECHO none
\i test/teardown.sql
DROP OWNED BY regress_scd2_owner, regress_scd2_bi, regress_scd2_other;
DROP ROLE regress_scd2_owner, regress_scd2_bi, regress_scd2_other;
