\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart('time_zone => ''America/Sao_Paulo'', fiscal_year_start => 2');
-- The instant of each kind of moment, and the end of its periods.  São Paulo is at UTC-3.
SET timezone = 'Asia/Tokyo';
SELECT m, scd2_instant(NULL::h, m) AT TIME ZONE 'UTC', scd2_instant(NULL::h, m, 'day') AT TIME ZONE 'UTC', scd2_instant(NULL::h, m, 'month') AT TIME ZONE 'UTC'
FROM unnest('{2025-03,2025-03-10,2025-03-10 14:00,2025-04-01 02:00Z,date infinity,NULL}'::scd2_moment[]) m;
SET timezone = 'UTC';
SELECT p, scd2_instant(NULL::h, '2025-03-10', p) FROM unnest('{week,QUARTER,year}'::text[]) p;
SELECT scd2_instant(NULL::h, date '2025-03-10', time_zone => 'Asia/Tokyo'), scd2_instant(NULL::h, now()) = now();

-- A timestamp needs a zone.  With a period it goes by its own date, as in scd2_month_end_snapshot.
SELECT scd2_instant(NULL::h, timestamp '2025-03-10 14:00');
SELECT scd2_instant(NULL::h, timestamp '2025-03-10 14:00', time_zone => 'UTC'), scd2_instant(NULL::h, timestamp '2025-04-01 01:00', 'month');

-- Bad arguments.
SELECT scd2_instant(NULL::h, now(), time_zone => 'BRT');
SELECT scd2_instant(NULL::h, NULL, 'decade');
SELECT scd2_instant(1, now());
SELECT scd2_instant(NULL::src, now());
CREATE VIEW bare AS SELECT _available_from, _available_until FROM h;
SELECT scd2_instant(NULL::bare, '2025-03-10');
SELECT scd2_instant(NULL::bare, '2025-03-10', time_zone => 'UTC'), scd2_instant(NULL::bare, '2025-03-10 14:00Z');

-- It needs no right on the history, but folding does not bypass the right to call it.
CREATE ROLE regress_scd2_stranger;
SET ROLE regress_scd2_stranger;
SELECT scd2_instant(NULL::h, '2025-03-10');
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION scd2_instant FROM PUBLIC;
SET ROLE regress_scd2_stranger;
SELECT scd2_instant(NULL::h, '2025-03-10');
ROLLBACK;
DROP ROLE regress_scd2_stranger;

-- A constant moment is folded: partitions are pruned by the planner, and indexes are used.
CREATE TABLE facts (at timestamptz, day date) PARTITION BY RANGE (at);
CREATE TABLE facts_early PARTITION OF facts FOR VALUES FROM (MINVALUE) TO ('2025-04-01');
CREATE TABLE facts_late PARTITION OF facts DEFAULT;
INSERT INTO facts SELECT t(n), t(n)::date FROM generate_series(1, 5000) n;
CREATE INDEX ON facts (at);
ANALYZE facts;
EXPLAIN (COSTS OFF) SELECT * FROM facts WHERE at <= scd2_instant(NULL::h, '2025-01-01');
EXPLAIN (COSTS OFF) SELECT * FROM facts_late WHERE at > scd2_instant(NULL::h, now());

-- A varying moment does not stop a parallel plan, even if the history is temporary.
SET client_min_messages = warning;
SELECT scd2_track('pg_temp.passing', 'src', '{id}', time_zone => 'Asia/Tokyo');
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SET LOCAL max_parallel_workers_per_gather = 2;
EXPLAIN (COSTS OFF) SELECT count(*) FROM facts_late WHERE at > scd2_instant(NULL::passing, day);
SELECT count(*) FILTER (WHERE at > scd2_instant(NULL::passing, day)), count(*) FILTER (WHERE extract(hour FROM at) >= 15) FROM facts_late;
COMMIT;
DROP TABLE passing CASCADE;

-- Cached plans notice a change of the settings, within a transaction too, and views hold no instant.
PREPARE constant AS SELECT scd2_instant(NULL::h, '2025-03-10', 'quarter');
CREATE VIEW stored AS SELECT scd2_instant(NULL::h, '2025-03-10', 'quarter');
CREATE FUNCTION varying_day(day date) RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN RETURN scd2_instant(NULL::h, day, 'quarter'); END $$;
BEGIN;
EXECUTE constant;
SELECT *, varying_day('2025-03-10') FROM stored;
SELECT FROM scd2_configure('h', '{"time_zone": "Asia/Tokyo"}');
EXECUTE constant;
SELECT *, varying_day('2025-03-10') FROM stored;
SELECT FROM scd2_configure('h', '{"fiscal_year_start": null}');
EXECUTE constant;
SELECT *, varying_day('2025-03-10') FROM stored;
ROLLBACK;
EXECUTE constant;
\set ECHO none
\i test/teardown.sql
