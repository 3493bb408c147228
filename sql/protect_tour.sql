\set ECHO none
\i test/setup.sql
\i test/tour.sql
\set ECHO all
-- Runs the tour as an ordinary role, and undoes it.  If asked, protects each table as soon as there is one.
CREATE ROLE regress_scd2_tourist;
GRANT SELECT ON steps TO PUBLIC;
CREATE SCHEMA tour AUTHORIZATION regress_scd2_tourist;
CREATE FUNCTION outcomes(protect boolean) RETURNS text[] LANGUAGE plpgsql SET role = regress_scd2_tourist AS $$
DECLARE
    step text;
    results text[];
BEGIN
    FOR step IN SELECT statement FROM steps ORDER BY n LOOP
        results := results || replace(outcome(step), '"protect": "true", ', '');
        PERFORM scd2_configure(history, '{"protect": true}') FROM scd2_tables WHERE protect AND kind <> 'adopted';
    END LOOP;
    RAISE query_canceled;
EXCEPTION WHEN query_canceled THEN
    RETURN results;
END $$;

-- Every function but scd2_untrack gives the same result.
SET client_min_messages = warning;
SELECT statement, protected
FROM unnest(outcomes(false), outcomes(true)) WITH ORDINALITY o (usual, protected, n) JOIN steps USING (n)
WHERE usual <> protected OR usual LIKE 'ERROR%' ORDER BY n;
DROP SCHEMA tour;
DROP ROLE regress_scd2_tourist;
\set ECHO none
\i test/teardown.sql
