-- Times each load by hand and by scd2 on both clocks, in turn, :rounds times.
-- Every load is rolled back, and its table vacuumed, so that all start alike.
\ir by_hand.sql

CREATE TABLE timings (work text, history text, seconds float8, versions text);

CREATE PROCEDURE measure(work text, history text, load text, keep boolean) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    seconds float8;
    versions text;
BEGIN
    EXECUTE load;
    seconds := extract(epoch FROM clock_timestamp() - start);
    EXECUTE format('SELECT ROW(count(*), sum(hash_record(ROW(id, owner_id, updated_at, _deleted, _available_until IS NULL))))'
                   ' FROM %I', history) INTO versions;
    IF NOT keep THEN ROLLBACK; END IF;
    INSERT INTO timings VALUES (work, history, seconds, versions);
END $$;

VACUUM ANALYZE;
SELECT scd2_track('sync_time', 'day0', '{id}'),
       scd2_track('event_time', 'day0', '{id}', effective_column => 'updated_at') \g /dev/null
CALL measure('first load', 'by_hand', 'CALL start_by_hand()', true);
CALL measure('first load', 'sync_time', $$SELECT scd2_merge('sync_time', 'day0', true)$$, true);
CALL measure('first load', 'event_time', $$SELECT scd2_merge('event_time', 'day0', true)$$, true);
VACUUM ANALYZE;

SELECT format('CALL measure(%L, %L, %L, false)', work, history,
              CASE history WHEN 'by_hand' THEN format('CALL merge_by_hand(%L, %L)', source, complete)
                           ELSE format('SELECT scd2_merge(%L, %L, %L)', history, source, complete) END),
       format('VACUUM %I', history)
FROM (VALUES ('complete, 1% changed', 'day1_1', true), ('complete, 10% changed', 'day1_10', true),
             ('increment of 1%', 'increment', false)) w (work, source, complete),
     generate_series(1, :rounds) round, unnest('{by_hand,sync_time,event_time}'::text[]) history
ORDER BY source = 'day1_10', work, round, history \gexec

DO $$
BEGIN
    IF EXISTS (SELECT FROM timings GROUP BY work HAVING count(DISTINCT versions) > 1) THEN
        RAISE 'the histories differ';
    END IF;
END $$;

WITH medians AS (
    SELECT work, history, (percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds))::numeric AS seconds
    FROM timings GROUP BY work, history)
SELECT work, round(h.seconds, 2) AS "by hand, s",
       round(s.seconds, 2) AS "sync time, s", round(h.seconds / s.seconds, 2) AS "times as fast",
       round(e.seconds, 2) AS "event time, s", round(h.seconds / e.seconds, 2) AS "times as fast"
FROM medians h JOIN medians s USING (work) JOIN medians e USING (work)
WHERE (h.history, s.history, e.history) = ('by_hand', 'sync_time', 'event_time') ORDER BY work;
