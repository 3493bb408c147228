\set ECHO none
\i test/setup.sql
\set ECHO all
\set ECHO none
\i test/tour.sql
\set ECHO all
-- The tour calls every function but the one that triggers do, and the one for Citus.
SELECT proname FROM pg_proc WHERE proname LIKE 'scd2\_%' AND NOT EXISTS (SELECT FROM steps WHERE strpos(statement, proname || '(') > 0);

-- An ordinary role does the whole job.
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_other;
CREATE SCHEMA tour AUTHORIZATION regress_scd2_owner;
CREATE TABLE usual AS SELECT *, NULL::text AS outcome FROM steps LIMIT 0;
GRANT ALL ON steps, usual TO PUBLIC;
SET ROLE regress_scd2_owner;
INSERT INTO usual SELECT *, outcome(statement) FROM steps ORDER BY n;
SELECT statement, outcome FROM usual WHERE outcome LIKE 'ERROR%';
SELECT count(*) FILTER (WHERE outcome LIKE '%secret%') FROM usual;

-- Another may see the schema, and is granted all that is in it but the tables.  It learns only what is published, and changes nothing.
GRANT ALL ON SCHEMA tour TO regress_scd2_other;
GRANT ALL ON ALL TABLES IN SCHEMA tour TO regress_scd2_other;
SELECT format('REVOKE ALL ON %s FROM regress_scd2_other', string_agg(oid::regclass::text, ', ' ORDER BY relname))
FROM pg_class WHERE relnamespace = 'tour'::regnamespace AND relkind IN ('r', 'p') AND relname !~ '_scd2_' \gexec
SET ROLE regress_scd2_other;
SELECT statement, outcome FROM (SELECT statement, outcome(statement) FROM steps WHERE statement LIKE 'SELECT%' OFFSET 0) s
WHERE outcome NOT LIKE 'ERROR 42501%' OR outcome LIKE '%secret%';
SELECT relname FROM pg_class WHERE relnamespace = 'tour'::regnamespace AND relname ~ '_scd2_' AND relkind IN ('r', 'p')
  AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER');
SELECT outcome(format('SELECT * FROM %s(''tour.%s'')', f, t)) FROM unnest('{_scd2_history,_scd2_list_runs,_scd2_list_months}'::text[]) f, unnest('{h,book}'::text[]) t;
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_scd2_owner, regress_scd2_other CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_other;

-- Every function, operator, type and catalog of the server gets a look-alike that fails.
BEGIN;
CREATE SCHEMA tour;
CREATE SCHEMA trap;
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('CREATE FUNCTION trap.%I(%s) RETURNS boolean LANGUAGE internal AS ''pg_node_tree_in''', proname, oidvectortypes(proargtypes))
        FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND NOT proargtypes::oid[] && '{internal,cstring}'::regtype[]::oid[]
        UNION ALL
        SELECT format('CREATE OPERATOR trap.%s (FUNCTION = trap.%I, %sRIGHTARG = %s)', oprname, proname,
                      'LEFTARG = ' || nullif(oprleft, 0)::regtype || ', ', oprright::regtype)
        FROM pg_operator JOIN pg_proc p ON p.oid = oprcode WHERE oprnamespace = 'pg_catalog'::regnamespace
        UNION ALL
        SELECT format('CREATE TYPE trap.%I AS ()', typname) FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typname !~ '^_'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
\set unusual '{"search_path": "trap, pg_catalog", "timezone": "Pacific/Chatham", "datestyle": "German, DMY", "intervalstyle": "sql_standard", "extra_float_digits": "-9", "bytea_output": "escape", "standard_conforming_strings": "off", "array_nulls": "off", "transform_null_equals": "on", "quote_all_identifiers": "on"}'
SELECT left(outcome(statement, :'unusual'), 11) FROM unnest('{SELECT 1 = 1,SELECT now(),SELECT ''a''::text,TABLE pg_class}'::text[]) statement;

-- With those first on the search path, and unusual parameters, no result differs.
SELECT * FROM (SELECT statement, outcome, outcome(statement, :'unusual') AS unusual FROM (TABLE usual ORDER BY n) u OFFSET 0) s WHERE outcome <> unusual;
ROLLBACK;
\set ECHO none
\i test/teardown.sql
