\set ECHO none
\i test/setup.sql
\i test/plans.sql
\set ECHO all
-- 3,000 entities with six versions each, a day apart, of which every other changes v.  Each has an owner.
CREATE TABLE events AS
SELECT i AS id, 'v' || n / 2 AS v, n, i % 300 AS owner, t(24 * n + i % 20) AS ts FROM generate_series(1, 3000) i, generate_series(0, 5) n;
CREATE TABLE scores AS SELECT id, n AS score, ts + interval '1 hour' AS ts FROM events;
CREATE TABLE teams AS SELECT id AS owner, n AS team, ts FROM events;
SELECT (scd2_merge(scd2_track(name, source, key, effective_column => 'ts'), source)).inserted
FROM (VALUES ('h', 'events'::regclass, '{id}'::text[]), ('s', 'scores', '{id}'), ('o', 'teams', '{owner}')) v (name, source, key);
CREATE TABLE theirs AS SELECT id, v, n, owner, _available_from AS valid_from, _available_until AS valid_to FROM h;
CREATE INDEX ON theirs (id);
SELECT scd2_adopt('adopted', 'theirs', '{id}'), scd2_publish('published', 'h', 'all'), scd2_publish('house', 'h', 'all', layout => 'dbt');
SELECT scd2_combine('owned', scd2_combine('scored', 'h', 's', columns => '{score}'), 'o', columns => '{team}');
SELECT scd2_combine('owned_too', 'h', scd2_publish('teams_view', 'o', 'all'), columns => '{team}'), scd2_publish('published_owned', 'owned', 'all');
CREATE TABLE kinds AS SELECT * FROM unnest('{h,adopted,published,house,scored,owned,owned_too,published_owned}'::text[]) WITH ORDINALITY k (history, n);
ANALYZE h, s, o, theirs;
CREATE TABLE readers AS SELECT * FROM (VALUES
    (1, 'between', $$scd2_between(NULL::%s, '2025-01-02', '2025-01-03')$$, 'id'),
    (2, 'diff', $$scd2_diff(NULL::%s, '2025-01-01', '2025-01-04')$$, '(version).id'),
    (3, 'spans', $$scd2_spans(NULL::%s, '{v}')$$, '(version).id'),
    (4, 'changed_fields', $$scd2_changed_fields(NULL::%s)$$, '(version).id'),
    (5, 'changed_fields of a day', $$scd2_changed_fields(NULL::%s, '{v}', '2025-01-03', '2025-01-03')$$, '(version).id'),
    (6, 'snapshots', $$scd2_snapshots(NULL::%s, 'day', '2025-01-02', '2025-01-03')$$, '(version).id')) r (n, reader, call, key);
CREATE VIEW calls AS SELECT history, reader, 'SELECT * FROM ' || format(call, history) AS query, key FROM kinds k, readers r ORDER BY k.n, r.n;

-- A filter on the key uses the index, on each kind of history.  These list what fails.
SELECT history, reader, result FROM calls, reads_at_most(400, format('%s WHERE %s = 7', query, key)) result WHERE result <> 'ok';
SELECT history, reader, result FROM calls, reads_at_most(800, format('%s WHERE %s IN (7, 2000)', query, key)) result
WHERE history IN ('h', 'adopted', 'published', 'house') AND result <> 'ok';
-- So does a look-up for each row of another table.
SELECT history, reader, result
FROM calls, reads_at_most(5 * 400, format('SELECT * FROM generate_series(1, 5) i, LATERAL (%s WHERE %s = i OFFSET 0) r', query, key)) result
WHERE result <> 'ok';
-- A LIMIT returns early.  Through a view that is a barrier or a join, the readers that compare versions need a sort.
SELECT history, reader, result FROM calls, reads_at_most(400, query || ' LIMIT 3') result
WHERE (history = 'h' OR reader IN ('between', 'snapshots')) AND result <> 'ok';
SELECT history, result FROM kinds, reads_at_most(400, format('TABLE %s LIMIT 3', history)) result WHERE result <> 'ok';
-- Estimates are within ten times.
SELECT history, reader, result FROM calls, estimate(query) result WHERE result <> 'ok';
SELECT history, result FROM kinds, estimate(format('TABLE %s', history)) result WHERE result <> 'ok';

-- The days asked for bound the work: the scan hands on only the versions near them.
CREATE FUNCTION scanned(query text) RETURNS numeric LANGUAGE sql AS $$
    SELECT sum((node ->> 'Actual Rows')::numeric * (node ->> 'Actual Loops')::numeric)::int
    FROM jsonb_path_query(plan_of(query), 'strict $.** ? (@."Relation Name" == "h")') node
$$;
SELECT history, reader, scanned(query) FROM calls WHERE history IN ('h', 'published', 'house') AND reader NOT IN ('spans', 'changed_fields');
SELECT scanned($$SELECT * FROM scd2_asof(NULL::owned, '2025-01-03')$$), scanned($$SELECT * FROM scd2_between(NULL::owned, '2025-01-06')$$);

-- What does not fit in work_mem spills, and a cursor can go back.
SET work_mem = '64kB';
SELECT count(*), count(previous) FROM scd2_spans(NULL::adopted, '{v}');
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT (version).id, new_value FROM scd2_changed_fields(NULL::h, '{v}');
FETCH 3 c;
FETCH BACKWARD 2 c;
COMMIT;
-- The node can be explained, and takes new arguments when it is run again.
SELECT count(*) FROM jsonb_path_query(plan_of($$SELECT * FROM scd2_spans(NULL::h, '{v}')$$), 'strict $.** ? (@."Custom Plan Provider" == "scd2 walk")');
DO $$ BEGIN EXECUTE 'EXPLAIN (VERBOSE) SELECT * FROM scd2_spans(NULL::house, ''{v}''), scd2_changed_fields(NULL::h, NULL, ''2025-01-03'')'; END $$;
SELECT field, count(*) FROM unnest('{v,n,owner}'::text[]) field, scd2_spans(NULL::h, ARRAY[field]) GROUP BY 1 ORDER BY 1;
-- Its function refuses any other use.
SELECT _scd2_span_end(NULL::h, '{v}', ROW(id, id)) OVER () FROM h;
SELECT _scd2_span_end(NULL::h, '{v}', h) OVER () FROM h;
\set ECHO none
\i test/teardown.sql
