\set ECHO none
\i test/setup.sql
\i test/joins.sql
\set ECHO all
-- Random intervals, which overlap, are empty, reversed, open or infinite, and random keys of two columns with nulls.
CREATE FUNCTION any_time(spread int) RETURNS timestamptz LANGUAGE sql AS $$
    SELECT CASE WHEN r < 0.04 THEN NULL WHEN r < 0.06 THEN '-infinity' WHEN r < 0.08 THEN 'infinity'
                ELSE t(0) + floor(random() * spread) * interval '1 microsecond' END FROM random() r
$$;
CREATE FUNCTION any_key(keys int) RETURNS int LANGUAGE sql AS 'SELECT nullif(floor(random() ^ 2 * keys), 1)';
CREATE TABLE other_tool (id serial, a bigint, b text, c numeric, notes text, valid_from timestamptz, valid_to timestamptz);
CREATE TABLE facts (n serial, a int, b varchar, c numeric, notes text, at timestamptz, other_at timestamptz);
SELECT FROM scd2_adopt('adopted', 'other_tool', '{a,b}');

CREATE PROCEDURE fill(seed int) LANGUAGE plpgsql AS $$
DECLARE
    keys int := (ARRAY[3, 40, 600])[1 + seed % 3];
    spread int := (ARRAY[30, 3000])[1 + seed % 2];
    longest int := (ARRAY[2, 20, spread / 3, 2, 5])[1 + seed % 5];
BEGIN
    PERFORM setseed(seed / 1e6);
    TRUNCATE other_tool, facts;
    INSERT INTO other_tool (a, b, c, notes, valid_from)
    SELECT any_key(keys), any_key(3), round(any_key(keys), n % 3), repeat('x', CASE WHEN n % 400 = 0 THEN 9000 ELSE n % 40 END), any_time(spread)
    FROM generate_series(1, 1500) n;
    UPDATE other_tool SET valid_to = CASE WHEN random() < 0.05 THEN any_time(spread)
                                          ELSE valid_from + floor(random() * longest) * interval '1 microsecond' END;
    INSERT INTO facts (a, b, c, notes, at, other_at)
    SELECT any_key(keys), any_key(3), any_key(keys), repeat('y', CASE WHEN n % 200 = 0 THEN 9000 ELSE 1 END), any_time(spread), any_time(spread)
    FROM generate_series(1, 400) n;
    ANALYZE other_tool, facts;
END $$;

CREATE TABLE queries AS
SELECT replace(query, 'VALID', 'scd2_valid_at(h.valid_from, h.valid_to, f.at)') AS query FROM unnest(ARRAY[
    'SELECT n, h.id FROM facts f JOIN other_tool h ON (h.a, h.b) = (f.a, f.b) AND VALID',
    'SELECT n, h.id, length(f.notes || h.notes) FROM facts f LEFT JOIN other_tool h ON h.c = f.c AND VALID AND (h.id + n) % 3 = 0',
    'SELECT n, h.id FROM facts f LEFT JOIN scd2_asof(NULL::adopted, f.at) h USING (a, b)',
    'SELECT n FROM facts f WHERE EXISTS (SELECT FROM other_tool h WHERE h.a = f.a AND VALID AND h.b <> f.b)',
    'SELECT n FROM facts f WHERE NOT EXISTS (SELECT FROM other_tool h WHERE h.a = f.a AND VALID)',
    'SELECT n, h.id FROM facts f LEFT JOIN other_tool h ON (h.a, h.b) = (f.a, f.b) AND h.valid_from <= f.other_at'
    ' AND (h.valid_to IS NULL OR h.valid_to > f.at) AND VALID']) query;

-- Returns the kinds of join that ran.  A difference from the predicate is an error.
CREATE FUNCTION check_seeds(first int, last int) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    FOR seed IN first..last LOOP
        CALL fill(seed);
        PERFORM set_config('work_mem', (ARRAY['4MB', '64kB'])[1 + seed / 2 % 2], true),
                set_config('hash_mem_multiplier', '1', true),
                set_config('max_parallel_workers_per_gather', (ARRAY['0', '2'])[1 + seed / 4 % 2], true);
        RETURN QUERY SELECT check_join(query) FROM queries;
    END LOOP;
END $$;

CALL favour_workers();
SELECT DISTINCT kind FROM check_seeds(0, 7) kind ORDER BY 1;
\set ECHO none
\i test/teardown.sql
