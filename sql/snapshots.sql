\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart($$effective_column => 'ts', deleted_column => 'gone', time_zone => 'America/Sao_Paulo'$$);
INSERT INTO src (id, v, ts, gone) VALUES
    (1, 'A', '2025-01-10 09:00-03', false), (1, 'B', '2025-01-31 22:30-03', false), (1, 'C', '2025-03-01 00:00-03', false),
    (2, 'A', '2025-02-05 09:00-03', false), (2, 'B', '2025-02-05 10:00-03', false), (2, NULL, '2025-03-15 09:00-03', true),
    (2, 'D', '2025-05-20 09:00-03', false);
SELECT inserted FROM scd2_merge('h', 'src');
CREATE FUNCTION shown(arguments text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT period_start || ' ' || period_end || ': ' ||
               string_agg((version).id || CASE WHEN (version)._deleted THEN '-' ELSE (version).v END, ' ' ORDER BY (version).id)
        FROM scd2_snapshots(NULL::h, %s) GROUP BY period_start, period_end ORDER BY period_start$q$, arguments);
END $$;

-- Each entity's last version of each period, carried forward.  Midnight belongs to the next.
SELECT shown($$'month', last_day => '2025-05-01'$$);
SELECT shown($$'month', '2025-01-31', '2025-02-01', time_zone => 'UTC'$$);
SELECT shown($$'Month', '2025-03-31', '2025-04-01', include_deleted => true$$);
SELECT shown($$'month', '2025-02-01', '2025-06-30', changes_only => true, include_deleted => true$$);
SELECT shown($$'day', '2025-02-04', '2025-02-06'$$);
SELECT shown($$'week', '2025-02-28', '2025-03-03'$$);
SELECT shown($$'quarter', last_day => '2025-06-30'$$);
SELECT shown($$'year', last_day => '2025-01-01'$$);
SELECT shown($$'day', '2025-03-02', '2025-03-01'$$);
-- By default, from the history's start to today.
SELECT min(period_start), max(period_end) = (now() AT TIME ZONE 'America/Sao_Paulo')::date FROM scd2_snapshots(NULL::h, 'day');
-- It agrees with scd2_asof on every day.
SELECT count(*), count(*) FILTER (WHERE s.version IS DISTINCT FROM a.version)
FROM scd2_snapshots(NULL::h, 'day', '2025-01-01', '2025-06-30') s
FULL JOIN (SELECT period_end, r AS version FROM scd2_periods('day', '2025-01-01', '2025-06-30'), scd2_asof(NULL::h, period_end) r) a
ON (a.period_end, (a.version).id) = (s.period_end, (s.version).id);

-- Years and quarters follow the fiscal year.
SELECT scd2_track('h', 'src', '{id}', fiscal_year_start => 2);
SELECT shown($$'quarter', last_day => '2025-06-30'$$);
SELECT shown($$'year', last_day => '2025-06-30'$$);
SELECT settings -> 'fiscal_year_start' FROM scd2_tables;
SELECT scd2_track('h', 'src', '{id}', fiscal_year_start => 13);
SELECT scd2_track('h', 'src', '{id}', fiscal_year_start => 1);

-- Change counts are scd2_changed_fields, grouped.
SELECT * FROM scd2_change_counts(NULL::h);
SELECT * FROM scd2_change_counts(NULL::h, '{V,_deleted}', 'quarter');
SELECT * FROM scd2_change_counts(NULL::h, period => 'day', first_day => '2025-02-01', last_day => '2025-03-01', time_zone => 'UTC');
SELECT count(*) FROM scd2_change_counts(NULL::h, '{}');

-- The same rows when it cannot be inlined, with arguments that vary, and when a set is abandoned.
ALTER TABLE h DROP seq CASCADE;
SELECT count(*), count(*) FILTER (WHERE a.version IS DISTINCT FROM b.version)
FROM scd2_snapshots(NULL::h, 'week', last_day => '2025-06-30') a
FULL JOIN scd2_snapshots(NULL::h, (SELECT 'week'), last_day => '2025-06-30') b
ON (a.period_end, (a.version).id) = (b.period_end, (b.version).id);
SELECT unit, day, s.period_end, (s.version).v
FROM (VALUES ('day', date '2025-01-20'), ('day', '2025-02-20'), ('month', '2025-02-20')) p (unit, day),
     LATERAL (SELECT * FROM scd2_snapshots(NULL::h, unit, day, '2025-12-31') WHERE (version).id = 1 LIMIT 1) s;

-- A filter reaches the index, and a relation that is not tracked needs a zone.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
CREATE FUNCTION scans(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        IF line ~ 'Scan|Cond' AND line !~ 'Subquery' THEN RETURN NEXT ltrim(line, ' ->'); END IF;
    END LOOP;
END $$;
SELECT scans($$SELECT period_end, (version).v FROM scd2_snapshots(NULL::h, 'day') WHERE (version).id = 1$$);
RESET enable_seqscan;
CREATE VIEW bare AS SELECT id, _available_from, _available_until FROM h;
SELECT count(*) FROM scd2_snapshots(NULL::bare, 'year', last_day => '2025-06-30');
SELECT count(*) FROM scd2_snapshots(NULL::bare, 'year', last_day => '2025-06-30', time_zone => 'UTC');

-- A result larger than work_mem spills.
SET work_mem = '64kB';
SELECT count(*) FROM scd2_snapshots(NULL::h, (SELECT 'day'), last_day => '2125-01-09');

-- A statement that reads the history again for each row is told so, once.
SELECT count(*) FROM generate_series(1, 200) n, scd2_asof(NULL::h, (SELECT t(2000 + n)));
SELECT count(*) FROM generate_series(1, 200) n, scd2_asof(NULL::h, t(2000 + n)) WITH ORDINALITY;
SELECT count(*) FROM generate_series(1, 200) n, scd2_asof(NULL::h, t(2000 + n));

-- Bad arguments are refused, rows or no rows.
TRUNCATE h;
SELECT * FROM scd2_snapshots(NULL::h, 'fortnight');
SELECT * FROM scd2_snapshots(NULL::h, NULL);
SELECT * FROM scd2_snapshots(NULL::h, 'day', '1700-01-01', '2025-01-01');
SELECT * FROM scd2_snapshots(NULL::h, 'day', last_day => 'infinity');
SELECT * FROM scd2_snapshots(NULL::h, 'day', time_zone => 'BRT');
SELECT * FROM scd2_change_counts(NULL::h, period => 'day', first_day => '1700-01-01', last_day => '2025-01-01');
SELECT * FROM scd2_change_counts(NULL::h, '{w}');
SELECT * FROM scd2_change_counts(NULL::bare);
\set ECHO none
\i test/teardown.sql
