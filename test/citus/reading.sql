\set ECHO none
\i test/setup.sql
\set ECHO all
SELECT scd2_track(name, 'src', '{id}', 'America/Sao_Paulo', 'ts', deleted_column => 'gone') FROM unnest('{h,twin}'::text[]) name;
SELECT scd2_distribute('twin');
INSERT INTO src SELECT id, 'v' || n / 2, t(id + n * 100), NULL, (id + n) % 11 = 0 FROM generate_series(1, 100) id, generate_series(1, 12) n;
SELECT counts(m) FROM unnest('{h,twin}'::regclass[]) history, scd2_merge(history, 'src') m;

-- Every reader gives the same rows as on one server.
CREATE FUNCTION rows_of(query text, history text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    result text[];
    r record;
BEGIN
    FOR r IN EXECUTE format(query, history) LOOP
        result := result || regexp_replace(to_jsonb(r)::text, '"_(version_id|recorded_at)": [^,}]+', '', 'g');
    END LOOP;
    RETURN ARRAY(SELECT unnest(result) ORDER BY 1);
END $$;
CREATE TABLE facts AS SELECT id, t(id * 7) AS made_at FROM generate_series(1, 20) id;
-- Citus would send dates to the workers in this style, and they would misread them.
SET datestyle = 'SQL, DMY';
SELECT cardinality(rows_of(query, 'twin')), rows_of(query, 'twin') = rows_of(query, 'h'), query FROM unnest(ARRAY[
    'SELECT * FROM %s_current',
    $$SELECT * FROM scd2_asof(NULL::%s, '2025-01-20')$$,
    $$SELECT * FROM scd2_asof(NULL::%s, date '2025-01-06', true, true)$$,
    $$SELECT * FROM scd2_asof(NULL::%s, timestamp '2025-01-20 10:00', time_zone => 'Asia/Tokyo') WHERE id = 8$$,
    $$SELECT * FROM scd2_month_end_snapshot(NULL::%s, '2025-01')$$,
    $$SELECT * FROM scd2_snapshots(NULL::%s, 'week', '2025-01-10', '2025-02-10')$$,
    $$SELECT * FROM scd2_snapshots(NULL::%s, 'year', last_day => '2026-01-01', changes_only => true)$$,
    $$SELECT * FROM scd2_changed_fields(NULL::%s, '{v,_deleted}', '2025-01-10', '2025-01-20')$$,
    $$SELECT * FROM scd2_snapshots(NULL::%s, 'week', '2025-01-10', '2025-02-10', changes_only => true)$$,
    $$SELECT * FROM scd2_between(NULL::%s, '2025-01-10', '2025-01-20')$$,
    $$SELECT * FROM scd2_diff(NULL::%s, '2025-01-10', '2025-01-20')$$,
    $$SELECT * FROM scd2_spans(NULL::%s, '{v}')$$,
    $$SELECT * FROM scd2_change_counts(NULL::%s, period => 'week')$$,
    $$SELECT regexp_replace(line, '#\d+ *| +', '', 'g') FROM scd2_timeline('%s', '7') line$$,
    $$SELECT * FROM scd2_check('%s')$$,
    $$SELECT f.id, a.v FROM facts f LEFT JOIN scd2_asof(NULL::%s, f.made_at) a ON a.id = f.id$$]) query;

CREATE TABLE dated AS SELECT 1 AS id, t(24 * 31 + 24 * 9) AS seen;
SELECT create_distributed_table('dated', 'seen') \g /dev/null
SELECT counts(m) FROM scd2_merge(scd2_track('local', 'dated', '{id}', watermark_column => 'seen'), 'dated') m;
SELECT counts(m) FROM scd2_merge('local', 'dated') m;
SELECT written FROM scd2_close_month('book', 'dated', '2025-02', '{}', 'seen');
SET datestyle = 'ISO';

-- The workers apply the time filter.
SELECT traffic($$SELECT count(*) FROM scd2_asof(NULL::twin, '2025-01-20')$$), count(*) FROM scd2_asof(NULL::h, '2025-01-20');

-- A join of co-located facts runs on the workers, as one task for each shard.
SELECT create_distributed_table('facts', 'id', colocate_with => 'twin') \g /dev/null
SELECT traffic('SELECT count(a.v) FROM facts f LEFT JOIN twin a ON a.id = f.id AND NOT a._deleted AND ' || predicate)
FROM unnest(ARRAY['scd2_valid_at(_available_from, _available_until, made_at)',
                  '_available_from <= made_at AND (_available_until IS NULL OR _available_until > made_at)']) predicate;
\set ECHO none
\i test/teardown.sql
