# A call under an old snapshot goes by the catalogs as they are now, as the server's own DDL does.

setup
{
    CREATE ROLE regress_scd2_former;
    CREATE ROLE regress_scd2_newcomer;
    CREATE SCHEMA catalogs;
    SET search_path = catalogs, public;
    CREATE TABLE src AS SELECT 1 AS id, 'br' AS tenant, 7 AS amount;
    CREATE VIEW wider AS SELECT id, tenant, amount::bigint FROM src;
    CREATE VIEW longer AS SELECT *, 'new' AS note FROM src;
    SELECT inserted FROM scd2_merge(scd2_track('h', 'src', ARRAY['id']), 'src');
    GRANT SELECT ON h_current TO regress_scd2_former;
}

teardown
{
    SET client_min_messages = warning;
    DROP SCHEMA catalogs CASCADE;
    DROP ROLE regress_scd2_former, regress_scd2_newcomer;
}

session loader
setup           { SET search_path = catalogs, public; SET client_min_messages = error; }
step snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step widen      { SELECT unchanged FROM scd2_merge('h', 'wider'); }
step lengthen   { SELECT changed FROM scd2_merge('h', 'longer'); }
step rekey      { SELECT scd2_rekey('h', ARRAY['id', 'tenant']); }
step commit     { COMMIT; }

session admin
setup           { SET search_path = catalogs, public; SET client_min_messages = error; }
step regrant    { REVOKE ALL ON h_current FROM regress_scd2_former; GRANT SELECT ON h_current TO regress_scd2_newcomer; }
step barrier    { ALTER VIEW h_current SET (security_barrier); }
step depend     { CREATE VIEW mine AS SELECT amount FROM h; }
step publish    { SELECT scd2_publish('shown', 'h'); }
step there      { SELECT scd2_rekey('h', ARRAY['id', 'tenant']); }
step back       { SELECT scd2_rekey('h', ARRAY['id']); }
step unique     { CREATE UNIQUE INDEX one_open ON h (id, _available_until); }
step readers    { SELECT grantee FROM information_schema.table_privileges WHERE table_name = 'h_current' AND grantee ~ 'regress_scd2'; }
step options    { SELECT reloptions FROM pg_class WHERE oid = 'h_current'::regclass; }
step types      { SELECT table_name, data_type FROM information_schema.columns WHERE (table_schema, column_name) = ('catalogs', 'amount')
                  AND table_name IN ('h', 'h_current', 'shown') ORDER BY 1; }

# A view that is made anew, or replaced, keeps its present grants and options.
permutation snapshot regrant widen commit readers
permutation snapshot barrier lengthen commit options

# A new view of the user's holds the type, and a new published one follows it.
permutation snapshot depend widen commit types
permutation snapshot publish widen commit types

# Only the indexes that exist now stand in the way of a key.
permutation snapshot there back rekey commit
permutation snapshot unique rekey commit
