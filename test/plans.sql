-- Helpers for tests of plans, to be read after test/setup.sql.  Their results are the same on every server version.

-- How many rows a query reads from users' tables, and entries from their indexes.  It sees into functions too.
CREATE FUNCTION rows_read(query text) RETURNS bigint LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
DECLARE
    relations oid[] := ARRAY(SELECT oid FROM pg_class WHERE relnamespace = 'test'::regnamespace AND relkind IN ('r', 'i'));
    before bigint := (SELECT sum(pg_stat_get_xact_tuples_returned(r)) FROM unnest(relations) r);
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF) ' || query;
    RETURN (SELECT sum(pg_stat_get_xact_tuples_returned(r)) FROM unnest(relations) r) - before;
END $$;

-- "ok" if it reads at most so many.
CREATE FUNCTION reads_at_most(most bigint, query text) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN n <= most THEN 'ok' ELSE 'read ' || n END FROM rows_read(query) n
$$;

-- The top node of a query's plan, after running it.
CREATE FUNCTION plan_of(query text) RETURNS jsonb LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan';
END $$;

-- "ok" if the planner's estimate of a query's rows is within ten times of the truth.
CREATE FUNCTION estimate(query text) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN planned / greatest(actual, 1) BETWEEN 0.1 AND 10 THEN 'ok' ELSE format('planned %s, got %s', planned, actual) END
    FROM plan_of(query) p, LATERAL (SELECT (p ->> 'Plan Rows')::numeric, round((p ->> 'Actual Rows')::numeric)) r (planned, actual)
$$;
