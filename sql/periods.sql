\set ECHO none
\i test/setup.sql
\set ECHO all
SELECT * FROM scd2_periods('month', '2025-01-31', '2025-02-01', 'America/New_York');
SELECT * FROM scd2_periods('week', '2024-12-31', '2025-01-06');
SELECT period_start, period_end FROM scd2_periods('quarter', '2024-02-29', '2024-04-01');
SELECT period_start, period_end FROM scd2_periods('quarter', '2024-01-31', '2024-02-01', fiscal_year_start => 11);
SELECT period_start, period_end FROM scd2_periods('YEAR', '2024-03-31', '2024-04-01', calendar => 'iso', fiscal_year_start => 4);
-- Midnight skipped, midnight repeated, and a day left out.
SELECT * FROM scd2_periods('day', '2018-11-03', '2018-11-04', 'America/Sao_Paulo');
SELECT * FROM scd2_periods('day', '2023-11-04', '2023-11-05', 'America/Havana');
SELECT * FROM scd2_periods('day', '2011-12-29', '2011-12-31', 'Pacific/Apia');
-- Periods agree with date_trunc, and follow one another.
SELECT unit, count(*), bool_and(period_start = date_trunc(unit, period_end::timestamp) AND (next IS NULL OR next = ends_at))
FROM unnest('{day,week,month,quarter,year}'::text[]) unit,
     LATERAL (SELECT *, lead(starts_at) OVER (ORDER BY period_start) AS next
              FROM scd2_periods(unit, '1896-01-06', '2104-12-31', 'Europe/Lisbon')) p
GROUP BY unit ORDER BY 2;

SELECT count(*) FROM scd2_periods('day', '2025-01-02', '2025-01-01');
SELECT count(*) FROM scd2_periods('day', NULL, '2025-01-01');
SELECT count(*) FROM scd2_periods('day', '2000-01-01', date '2000-01-01' + 99999);
SELECT count(*) FROM scd2_periods('day', '2000-01-01', date '2000-01-01' + 100000);
SELECT count(*) FROM scd2_periods('month', '2000-01-01', 'infinity');
SELECT count(*) FROM scd2_periods('year', '-infinity', '2000-01-01');
SELECT count(*) FROM scd2_periods('year', '5000000-01-01', '5000000-01-01');
SELECT count(*) FROM scd2_periods('hour', '2025-01-01', '2025-01-01');
SELECT count(*) FROM scd2_periods('day', '2025-01-01', '2025-01-01', 'UTC-3');
SELECT count(*) FROM scd2_periods('year', '2025-01-01', '2025-01-01', fiscal_year_start => 0);

SET timezone = 'Asia/Tokyo';
SELECT scd2_last_instant('2025-01-15', 'america/new_york', 'month') AT TIME ZONE 'UTC',
       scd2_last_instant('2025-07-15', 'America/New_York', 'month') AT TIME ZONE 'UTC',
       scd2_last_instant('2023-11-04', 'America/Havana') AT TIME ZONE 'UTC';
SET timezone = 'UTC';
SELECT scd2_last_instant(NULL, 'UTC'), scd2_last_instant('infinity', 'UTC', 'year');
SELECT scd2_last_instant('2025-01-15', NULL);

-- The start is inclusive and the end is not.  The planner sees the comparisons.
SELECT n, scd2_valid_at(t(1), t(5), t(n)), scd2_valid_at(t(1), NULL, t(n)) FROM unnest('{0,1,5,NULL}'::int[]) n;
CALL restart();
EXPLAIN (COSTS OFF) SELECT * FROM h WHERE scd2_valid_at(_available_from, _available_until, scd2_last_instant('2025-03-31', 'UTC'));

-- Every zone, around each of its transitions since 1970.  The check knows only the server's
-- local time of an instant: a day starts at the first instant whose local date has reached it.
CREATE FUNCTION offset_at(instant timestamptz) RETURNS int LANGUAGE sql STABLE RETURN date_part('timezone', instant);
CREATE FUNCTION check_zone(zone text, OUT days bigint, OUT wrong bigint) LANGUAGE plpgsql SET timezone = 'UTC' SET jit = off AS $$
BEGIN
    PERFORM set_config('timezone', zone, true);
    WITH RECURSIVE bisected (low, high) AS (
        SELECT s, s + '96 hours' FROM generate_series(timestamptz '1970-01-01Z', '2040-01-01Z', '96 hours') s
        WHERE offset_at(s) <> offset_at(s + '96 hours')
        UNION ALL
        SELECT half.*
        FROM bisected, LATERAL (SELECT low + ceil(date_part('epoch', high - low) / 2) * interval '1 s') m (middle),
             LATERAL (VALUES (low, middle), (middle, high)) half (since, until)
        WHERE high - low > '1 s' AND offset_at(since) <> offset_at(until)),
    offsets (seconds) AS MATERIALIZED (SELECT offset_at(low) FROM bisected UNION SELECT offset_at(high) FROM bisected)
    SELECT count(*), count(*) FILTER (WHERE scd2_last_instant(day - 1, zone) + '1 us' IS DISTINCT FROM (
        SELECT min(candidate)
        FROM (SELECT high UNION ALL SELECT (day::timestamp AT TIME ZONE 'UTC') - seconds * interval '1 s' FROM offsets) c (candidate)
        WHERE candidate::date >= day))
    INTO days, wrong
    FROM bisected, LATERAL (VALUES (low::date), (low::date + 1), (high::date), (high::date + 1)) d (day)
    WHERE high - low <= '1 s';
END $$;
SELECT count(*) > 300, sum(days) > 50000, string_agg(name, ' ') FILTER (WHERE wrong > 0)
FROM pg_timezone_names, check_zone(name) WHERE name !~ '^(posix|right/|localtime|Factory)';
\set ECHO none
\i test/teardown.sql
