# An UPDATE that stamps facts by an as-of join checks a fact again if another has changed it.

setup
{
    CREATE TABLE dimension AS
    SELECT id, n, to_timestamp(n) AS valid_from, to_timestamp(nullif(n + 1, 50)) AS valid_to FROM generate_series(1, 20) id, generate_series(0, 49) n;
    CREATE TABLE facts AS SELECT n, 1 + n % 20 AS id, to_timestamp(n % 50) AS at, -1 AS stamp FROM generate_series(1, 1000) n;
    ANALYZE dimension, facts;
    CREATE FUNCTION plan_has_asof_join(query text) RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE
        plan text;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
        RETURN plan LIKE '%scd2 as-of join%';
    END $$;
}

teardown { DROP TABLE dimension, facts; DROP FUNCTION plan_has_asof_join; }

session mover
step move { BEGIN; UPDATE facts SET at = at + (n - 1) * interval '0.6 s' WHERE n <= 3; }
step commit { COMMIT; }

session stamper
setup { PREPARE stamp AS UPDATE facts f SET stamp = d.n FROM dimension d WHERE d.id = f.id AND scd2_valid_at(valid_from, valid_to, f.at); }
step plan { SELECT plan_has_asof_join('EXECUTE stamp'); }
step stamp { EXECUTE stamp; }
step show { SELECT n, stamp FROM facts WHERE n <= 4 ORDER BY n; }

# The third fact has moved out of the version that it was joined to, and is left alone as under any join.
permutation plan move stamp commit show
