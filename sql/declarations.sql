\set ECHO none
\i test/setup.sql
\set ECHO all
-- A library and a script of different releases must give errors, never a crash or garbage.
CREATE VIEW c_functions AS
SELECT p.oid, proname, prosrc, probin, pronargs,
       (SELECT count(*) FROM unnest(proargmodes) m WHERE m IN ('o', 't')) AS columns
FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scd2') AND probin IS NOT NULL;

-- Declares a symbol with so many arguments and result columns, calls it with nulls, and gives the error.
CREATE FUNCTION call_as(f c_functions, arguments bigint, columns bigint, call text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE FUNCTION wrong(%s) RETURNS %s AS %L, %L LANGUAGE C',
                   (SELECT string_agg('int', ', ') FROM generate_series(1, arguments)),
                   coalesce((SELECT 'TABLE (' || string_agg('c' || n || ' text', ', ') || ')' FROM generate_series(1, columns) n), 'text'),
                   f.probin, f.prosrc);
    EXECUTE format(call, (SELECT string_agg('NULL', ', ') FROM generate_series(1, arguments)));
    RAISE EXCEPTION 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- Every C function, with an argument more or fewer, and with more or fewer result columns.  All give one error.
SELECT state, count(DISTINCT f.oid) = (SELECT count(*) FROM c_functions), CASE WHEN state NOT LIKE '42P13 the declaration%' THEN string_agg(DISTINCT proname, ' ') END
FROM c_functions f,
     LATERAL (VALUES (pronargs + 1, columns), (pronargs - 1, columns), (pronargs, columns + 2), (pronargs, nullif(columns, 0) - 1)) w (arguments, results),
     unnest('{SELECT * FROM wrong(%s),SELECT wrong(%s)}'::text[]) call,
     call_as(f, arguments, results, call) state
WHERE arguments >= 0 AND results IS NOT NULL GROUP BY state;

-- The error itself, for a declaration that is two arguments short.
CALL restart();
SELECT load('A', at => 1);
CREATE FUNCTION short_merge(regclass, regclass, boolean, text, text[], float8, boolean) RETURNS SETOF record AS '$libdir/scd2', 'scd2_merge' LANGUAGE C;
SELECT * FROM short_merge('h', 'src', false, NULL, NULL, 0.25, false) m (run_id bigint);

-- Two readers share one symbol, which goes by their names.  So these take the place of the real ones.
CREATE PROCEDURE redeclare(name text, declaration text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER FUNCTION public.%I RENAME TO displaced', name);
    EXECUTE format('CREATE FUNCTION public.%I%s AS ''$libdir/scd2'', ''scd2_run_reader'' LANGUAGE C', name, declaration);
END $$;
BEGIN;
CALL redeclare('_scd2_asof', '(anyelement, anycompatible, boolean, boolean, text) RETURNS SETOF anyelement');
SELECT * FROM _scd2_asof(NULL::h, now(), false, false, NULL);
ROLLBACK;
BEGIN;
CALL redeclare('_scd2_asof', '(anyelement, anycompatible, boolean, boolean, text, boolean) RETURNS TABLE (id int, v text)');
SELECT * FROM _scd2_asof(NULL::h, now(), false, false, NULL, false);
ROLLBACK;
BEGIN;
CALL redeclare('_scd2_snapshots', '(anyelement, text, date, date, boolean, boolean, text) RETURNS TABLE (a date, b date)');
SELECT * FROM _scd2_snapshots(NULL::h, 'year', NULL, NULL, false, false, NULL);
ROLLBACK;
BEGIN;
CALL redeclare('_scd2_snapshots', '(anyelement, text, date, date, boolean, boolean, text) RETURNS TABLE (a date, b date, c anyelement, d text)');
SELECT * FROM _scd2_snapshots(NULL::h, 'year', NULL, NULL, false, false, NULL);
ROLLBACK;
\set ECHO none
\i test/teardown.sql
