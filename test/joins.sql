-- Helpers for tests of the as-of join, to be read after test/setup.sql.
SET jit = off;
DO $$ BEGIN PERFORM FROM scd2_tables; END $$;

-- The as-of joins of a query's plan.
CREATE FUNCTION asof_joins(query text, options text DEFAULT 'VERBOSE') RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, query) INTO plan;
    RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "scd2 as-of join")');
END $$;

-- Their types, or "none".
CREATE FUNCTION join_types(query text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(CASE WHEN j -> 'Parallel Aware' = 'true' THEN 'Parallel ' ELSE '' END || (j ->> 'Join Type'), ', '), 'none')
    FROM asof_joins(query) j
$$;

-- A query's rows as one sorted text.
CREATE FUNCTION rows_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT string_agg(q::text, '' '' ORDER BY q::text COLLATE "C") FROM (%s) q', query) INTO result;
    RETURN result;
END $$;

CREATE FUNCTION rows_by_predicate(query text) RETURNS text LANGUAGE sql
SET scd2.enable_asof_join = off SET enable_hashjoin = on SET enable_nestloop = on SET work_mem = '4MB' SET max_parallel_workers_per_gather = 0
AS 'SELECT rows_of(query)';

-- The types of a query's as-of joins, when all other joins are discouraged.  It must give the predicate's rows.
CREATE FUNCTION check_join(query text) RETURNS text LANGUAGE plpgsql
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_nestloop = off AS $$
DECLARE
    expected text := rows_by_predicate(query);
BEGIN
    ASSERT rows_of(query) IS NOT DISTINCT FROM expected, 'other rows than by the predicate: ' || query;
    RETURN CASE WHEN expected IS NULL THEN 'no rows' ELSE join_types(query) END;
END $$;

CREATE PROCEDURE favour_workers() LANGUAGE sql AS $$
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2;
$$;
