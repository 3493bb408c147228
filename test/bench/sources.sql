-- Times a complete load with 1% changed from a view, from a table of text, and under a watermark.
-- Then it finds the share of such loads that only the leader can do.
CREATE VIEW view0 AS
SELECT id, upper(name) AS name, email, status, plan, owner_id, mrr * 12 AS arr, country, is_company, signed_up, last_invoice, updated_at
FROM day0 WHERE status <> 'unknown';
SELECT 'CREATE VIEW view1 AS ' || replace(pg_get_viewdef('view0'), 'day0', 'day1_1') \gexec
CREATE VIEW plain_view AS TABLE day1_1;
SELECT format('CREATE TABLE texts AS SELECT %s FROM day1_1', listed(columns_of('day0'), '%I::text')) \gexec
SELECT format('CREATE VIEW casts AS SELECT %s FROM texts', string_agg(format('%I::%s', attname, atttypid::regtype), ', ' ORDER BY attnum))
FROM pg_attribute WHERE attrelid = 'day0'::regclass AND attnum > 0 \gexec

CALL start_by_hand('by_hand', 'day0');
CALL start_by_hand('by_hand_view', 'view0');
SELECT FROM scd2_merge(scd2_track('h', 'day0', '{id}'), 'day0') a, scd2_merge(scd2_track('h_view', 'view0', '{id}'), 'view0') b,
            scd2_merge(scd2_track('h_watermark', 'day0', '{id}', watermark_column => 'updated_at'), 'day0') c \g /dev/null
VACUUM ANALYZE;

CREATE TABLE sources (work text, history text, source text, by_hand text, hand_source text);
INSERT INTO sources VALUES ('a plain view', 'h', 'plain_view', 'by_hand', 'plain_view'), ('a view that computes', 'h_view', 'view1', 'by_hand_view', 'view1'),
    ('a table of text', 'h', 'texts', 'by_hand', 'casts'), ('a watermark', 'h_watermark', 'day1_1', 'by_hand', 'day1_1');
SELECT format('CALL measure(%L, %L, %L, %L)', work, who, call, versions_of(written)), format('VACUUM %I', written)
FROM sources, generate_series(1, :rounds) round,
     LATERAL (VALUES ('by hand', by_hand, format('CALL merge_by_hand(%L, %L, true)', by_hand, hand_source)),
                     ('scd2', history, format('SELECT scd2_merge(%L, %L, true)', history, source))) w (who, written, call)
ORDER BY work, round, who \gexec
SELECT * FROM report('scd2');

-- The leader's time on a processor when it leaves the scans to its workers, and when it has none.
SELECT (pg_stat_file('/proc/self/stat', true)).size IS NOT NULL AS has_clock \gset
\if :has_clock
TRUNCATE timings;
CREATE FUNCTION busy_seconds() RETURNS float8
RETURN (SELECT sum(split_part(pg_read_file('/proc/self/stat'), ' ', field)::float8) / 100 FROM generate_series(14, 15) field);
CREATE PROCEDURE measure_leader(work text, who text, source regclass, workers int) LANGUAGE plpgsql AS $$
DECLARE
    busy float8 := busy_seconds();
BEGIN
    PERFORM set_config('max_parallel_workers_per_gather', workers::text, true), set_config('parallel_leader_participation', 'off', true);
    PERFORM scd2_merge('h', source, true);
    busy := busy_seconds() - busy;
    ROLLBACK;
    INSERT INTO timings (work, who, seconds) VALUES (work, who, busy);
END $$;
SELECT format('CALL measure_leader(%L, %L, %L, %s)', work, who, source, workers), 'VACUUM h'
FROM (VALUES ('nothing changed', 'day0'), ('1% changed', 'day1_1'), ('1% changed, from text', 'texts'), ('10% changed', 'day1_10')) s (work, source),
     generate_series(1, :rounds) round, (VALUES ('alone', 0), ('only the leader''s part', 2)) w (who, workers)
ORDER BY work, round, who \gexec
SELECT * FROM report('alone');
\else
\echo 'Skipped the leader''s share, which needs /proc.'
\endif
