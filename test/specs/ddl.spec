# Taking the companions along adds no deadlock and no wait to users' DDL.

setup
{
    CREATE ROLE regress_scd2_heir;
    CREATE SCHEMA ddl;
    CREATE TABLE ddl.src AS SELECT 1 AS id;
    SELECT inserted FROM scd2_merge(scd2_track('ddl.h', 'ddl.src', ARRAY['id']), 'ddl.src');
}

teardown
{
    SET client_min_messages = warning;
    DROP SCHEMA ddl CASCADE;
    DROP ROLE regress_scd2_heir;
}

session holder
step read       { BEGIN; SELECT id FROM ddl.h; }
step lock       { BEGIN; LOCK ddl.h; }
step release    { COMMIT; }

session admin
step give       { ALTER TABLE ddl.h OWNER TO regress_scd2_heir; }
step grant      { GRANT ALL ON ALL TABLES IN SCHEMA ddl TO regress_scd2_heir; }

session reader
step view       { SELECT id FROM ddl.h_current; }

permutation read give view release
permutation lock grant release
