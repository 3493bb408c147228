-- Times corrections of a hundredth of the entities against a merge that changes as many.
CREATE TABLE fixes AS SELECT jsonb_agg(jsonb_build_object('id', id, 'owner_id', owner_id)) AS rows FROM increment;
SELECT scd2_track('fixed_' || clock, 'day0', '{id}', ignore => '{updated_at}',
                  effective_column => CASE clock WHEN 'event' THEN 'updated_at' END)::text AS history, clock
INTO TEMP histories FROM unnest('{sync,event}'::text[]) clock;
\o /dev/null
SELECT scd2_merge(history, 'day0', at => '2025-01-01') FROM histories;
SELECT scd2_correct(history, '[]') FROM histories;
VACUUM ANALYZE;

-- The three take turns to go first, since the first finds no page in shared buffers.
SELECT format('CALL measure(%L, %L, %L, %L)', clock || ' time', who, format(call, history),
              format('SELECT sum(hash_record(ROW(id, owner_id)))::text FROM %I WHERE _available_until IS NULL', history)),
       format('VACUUM %I, %I', history, history || '_scd2_corrections')
FROM generate_series(1, :rounds) round, histories, (VALUES
    (0, 'merge', $$SELECT scd2_merge(%L, 'increment')$$),
    (1, 'correction since a day', $$SELECT scd2_correct(%L, (TABLE fixes), '2025-01-02')$$),
    (2, 'correction of all versions', $$SELECT scd2_correct(%L, (TABLE fixes))$$)) w (turn, who, call)
ORDER BY round, clock, (turn + round) % 3 \gexec
\o
SELECT * FROM report('merge');

-- What those corrections cost a complete load that repeats the source's values.  The statistics are at their worst:
-- they are from when the corrections table had pages but no rows.
DELETE FROM timings;
\o /dev/null
SELECT format('CALL measure(%L, %L, %L, NULL, %L)', 'complete load, ' || clock || ' time', who,
              format($$SELECT scd2_merge(%L, 'day0', true)$$, history), format(preparation, history)),
       format('ANALYZE %I', history || '_scd2_corrections')
FROM generate_series(1, :rounds) round, histories, (VALUES ('uncorrected', 'SELECT'),
    ('corrected', $$SELECT scd2_correct(%L, (TABLE fixes), '2025-01-02')$$)) w (who, preparation)
ORDER BY round, clock, who \gexec
\o
SELECT * FROM report('uncorrected');

SELECT FROM pg_stat_force_next_flush() \g /dev/null
BEGIN;
SELECT * FROM scd2_correct('fixed_event', '{"id": 1, "owner_id": -1}');
SELECT 'one correction' AS work, sum(seq_tup_read + idx_tup_fetch) AS "tuples read"
FROM pg_stat_xact_user_tables WHERE relname LIKE 'fixed\_event%';
ROLLBACK;
