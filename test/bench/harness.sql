-- Times pieces of work, checks that all who did one got the same result, and gives medians.
CREATE TABLE timings (position serial, work text, who text, seconds float8, result text);

-- "result" is a query, or NULL.  All is rolled back, so that every round starts alike.
CREATE PROCEDURE measure(work text, who text, call text, result text, preparation text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz;
    seconds float8;
BEGIN
    EXECUTE coalesce(preparation, 'SELECT');
    start := clock_timestamp();
    EXECUTE call;
    seconds := extract(epoch FROM clock_timestamp() - start);
    EXECUTE coalesce(result, 'SELECT NULL') INTO result;
    ROLLBACK;
    INSERT INTO timings (work, who, seconds, result) VALUES (work, who, seconds, result);
END $$;

-- What two histories must have in common.
CREATE FUNCTION versions_of(history text, deleted text DEFAULT '_deleted', until text DEFAULT '_available_until') RETURNS text
RETURN format('SELECT ROW(count(*), sum(hash_record(ROW(id, owner_id, %s, %s IS NULL))))::text FROM %I', deleted, until, history);

CREATE VIEW medians AS
SELECT work, who, (percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds))::numeric AS seconds, min(position) AS position
FROM timings GROUP BY work, who;

-- The ratio says how many times as long as "subject" each took.
CREATE FUNCTION report(subject text)
RETURNS TABLE (work text, who text, seconds numeric, ratio numeric, chart text) LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM timings t GROUP BY t.work HAVING count(DISTINCT result) > 1) THEN
        RAISE 'the results differ: %', (SELECT string_agg(DISTINCT concat_ws(' ', t.work, t.who, result), E'\n') FROM timings t);
    END IF;
    RETURN QUERY SELECT m.work, m.who, round(m.seconds, CASE WHEN m.seconds < 0.1 THEN 4 ELSE 2 END), round(m.seconds / s.seconds, 2),
                        repeat('█', ceil(30 * m.seconds / max(m.seconds) OVER (PARTITION BY m.work))::int)
                 FROM medians m JOIN medians s ON (s.work, s.who) = (m.work, subject) ORDER BY s.position, m.seconds;
END $$;
