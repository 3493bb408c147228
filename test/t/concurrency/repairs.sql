-- Partial rows under repairs.  "patches" and "patched" are all the rows that were committed, and "repaired" all the repairs.
CREATE TABLE patches (id bigint, a int, b int, note text, mail text, at timestamptz, seq bigint DEFAULT nextval('ticks'));
CREATE INDEX ON patches (id);
CREATE TABLE patched (LIKE patches);
CREATE UNLOGGED TABLE patch_batch (LIKE patches);
CREATE TABLE repaired (how text, id bigint);

SELECT scd2_track('p', 'patches', '{id}', effective_column => 'at', order_by => '{seq}', on_late => 'restate');
SELECT scd2_configure('p', '{"keep_if_null": ["a", "b"], "protect": true, "audit": true}');
SELECT scd2_attach('p', 'patches');
SELECT scd2_publish('p_shown', 'p', 'all', '{id,a,b}');
SELECT scd2_combine('p_joined', 'p', 'p_shown', columns => '{a}', prefix => 'other_');

-- The keys move on here too.
CREATE SEQUENCE patch_ticks;
CREATE VIEW busy AS SELECT last_value / 12 + n AS id FROM patch_ticks, generate_series(0, 3) n;

-- Each brings the entity's rows of hours -2 and -1 again.  A purge up to hour 0 removes the first for good.
CREATE FUNCTION fresh_patches() RETURNS TABLE (id bigint, a int, b int, note text, mail text, at timestamptz) LANGUAGE sql AS $$
    SELECT nextval('patch_ticks');
    SELECT id, CASE WHEN n < 0 THEN n ELSE nullif((random() * 3)::int, 0) END, CASE WHEN n < 0 THEN n ELSE nullif((random() * 2)::int, 0) END,
           'raw', 'secret', hour(CASE WHEN n < 0 THEN n ELSE (random() * 12)::int END)
    FROM busy, generate_series(-2, 0) n
$$;

-- Logs a repair of each busy entity whose id leaves this remainder, and gives their keys.
CREATE FUNCTION repair(how text, remainder int, more jsonb DEFAULT '{}') RETURNS jsonb LANGUAGE sql AS $$
    WITH logged AS (INSERT INTO repaired SELECT how, id FROM busy b WHERE id % 4 = remainder AND EXISTS (SELECT FROM patches WHERE id = b.id) RETURNING id)
    SELECT coalesce(jsonb_agg(jsonb_build_object('id', id) || more), '[]') FROM logged
$$;

-- What each entity that was not erased is to show at each hour, from the logs alone.
CREATE VIEW wanted_patches AS
SELECT id, at, a, b, CASE WHEN 'correct' = ANY (hows) AND at >= hour(3) AND at < hour(8) THEN 'fixed' ELSE 'raw' END AS note,
       CASE WHEN 'redact' = ANY (hows) THEN NULL ELSE 'secret' END AS mail
FROM (SELECT id, hour(n) AS at, (array_agg(a ORDER BY r.at DESC, seq DESC) FILTER (WHERE a IS NOT NULL))[1] AS a,
             (array_agg(b ORDER BY r.at DESC, seq DESC) FILTER (WHERE b IS NOT NULL))[1] AS b
      FROM (TABLE patches UNION ALL TABLE patched) r JOIN generate_series(0, 12) n ON r.at <= hour(n) GROUP BY id, n) flowed
LEFT JOIN (SELECT id, array_agg(DISTINCT how) AS hows FROM repaired GROUP BY id) h USING (id)
WHERE ('erase' = ANY (hows)) IS NOT TRUE;
