\set ECHO none
\i test/setup.sql
\set ECHO all
-- The instant that a moment means for a merge, in São Paulo (UTC-3).
CALL restart('time_zone => ''America/Sao_Paulo''');
CREATE FUNCTION instant(moment anycompatible) RETURNS timestamp LANGUAGE sql AS $$
    SELECT at AT TIME ZONE 'UTC' FROM scd2_merge('h', 'src', at => moment, dry_run => true)
$$;

-- No result depends on the connection.
SET timezone = 'Asia/Tokyo';
SET datestyle = 'ISO, DMY';
SELECT instant(timestamptz '2025-03-10 14:00Z');
SELECT instant('2025-03-10T14:00:00+01:00');
SELECT instant('20250310T140000Z'::varchar);
SELECT instant('2025-03-10 14:00');
SELECT instant('2025-03-10');
SELECT instant(date '2025-03-10');
SELECT instant(timestamp '2025-03-10 14:00');
SELECT instant('03/04/2025');
\echo :LAST_ERROR_SQLSTATE
SELECT instant('2025-03');
SELECT instant('2025-02-29');
SELECT instant('yesterday');
SELECT instant(20250310);
-- A timestamp needs no further word where the business zone is UTC.
CALL restart('time_zone => ''Etc/UTC''');
SELECT instant(timestamp '2025-03-10 14:00');

-- The end of a day, where midnight is skipped, where it is repeated, and where a day is missing.
CREATE FUNCTION day_end(zone text, day date) RETURNS timestamp LANGUAGE sql AS $$
    SELECT scd2_track('h', 'src', '{id}', time_zone => zone);
    SELECT instant(day);
$$;
SELECT day_end('America/Sao_Paulo', '2018-11-03'), day_end('America/Sao_Paulo', '2018-11-04');
SELECT day_end('America/Sao_Paulo', '2018-02-17');
SELECT day_end('America/Havana', '2023-11-04'), day_end('America/Havana', '2023-11-05');
SELECT day, day_end('Pacific/Apia', day) FROM unnest('{2011-12-29,2011-12-30,2011-12-31}'::date[]) day;
SELECT day_end('America/New_York', '2025-01-31'), day_end('America/New_York', '2025-07-31');

-- Clocks went from 00:01 back to 23:01 here; that hour belongs to the day that had begun.
CALL restart('time_zone => ''America/St_Johns''');
SELECT count(*) FROM unnest('{2010-11-07 02:00Z,2010-11-07 02:29:59Z,2010-11-07 02:30Z,2010-11-07 02:45Z}'::timestamptz[]) instant,
                     scd2_merge('h', stage(md5(instant::text)), at => instant);
SELECT available_from AT TIME ZONE 'America/St_Johns', day FROM scd2_changed_fields(NULL::h);

-- Zones have IANA names, in any case.
SELECT day_end('asia/KOLKATA', '2025-03-10'), day_end('Etc/GMT+3', '2025-03-10');
SELECT day_end('-03:00', '2025-03-10');
SELECT day_end('UTC-3', '2025-03-10');
SELECT day_end('BRT', '2025-03-10');
SELECT day_end('Mars/Olympus3', '2025-03-10');
SELECT day_end('', '2025-03-10');
\set ECHO none
\i test/teardown.sql
