-- Times writes to a staging table under each kind of trigger, in turn, :rounds times.
-- Every write is rolled back, and the tables vacuumed, so that all start alike.
CREATE TABLE keepers (name text, history text);
INSERT INTO keepers VALUES ('no trigger', NULL), ('plpgsql', 'plpgsql_history'), ('sync_time', 'sync_time_history'),
    ('sync_mirror', 'sync_mirror_history'), ('event_time', 'event_time_history');
INSERT INTO keepers SELECT name, 'temporal_tables_history' FROM pg_available_extensions WHERE name = 'temporal_tables';

SELECT format('CREATE TABLE %I AS TABLE day0', 'stg_' || name), format('ALTER TABLE %I ADD PRIMARY KEY (id)', 'stg_' || name)
FROM keepers \gexec

SELECT scd2_track('sync_time_history', 'day0', '{id}'), scd2_track('sync_mirror_history', 'day0', '{id}'),
       scd2_track('event_time_history', 'day0', '{id}', effective_column => 'updated_at') \g /dev/null
SELECT scd2_attach('sync_time_history', 'stg_sync_time'), scd2_attach('sync_mirror_history', 'stg_sync_mirror', deletes => true),
       scd2_attach('event_time_history', 'stg_event_time') \g /dev/null

-- The trigger that people write by hand, on the same table and indexes as scd2's.
CREATE TABLE plpgsql_history (LIKE sync_time_history INCLUDING ALL);
INSERT INTO plpgsql_history
SELECT *, nextval('plpgsql_history__version_id_seq'), now(), NULL, false, now() FROM day0;
CREATE FUNCTION keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN
        UPDATE plpgsql_history SET _available_until = now() WHERE id = NEW.id AND _available_until IS NULL;
        INSERT INTO plpgsql_history VALUES (NEW.*, DEFAULT, now(), NULL, false, now());
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_history AFTER INSERT OR UPDATE ON stg_plpgsql FOR EACH ROW EXECUTE FUNCTION keep_history();

-- temporal_tables keeps only closed versions; they get the index that reading them takes.
SELECT 'temporal_tables' IN (SELECT name FROM keepers) AS has_peer \gset
\if :has_peer
CREATE EXTENSION temporal_tables;
ALTER TABLE stg_temporal_tables ADD period tstzrange NOT NULL DEFAULT tstzrange(now(), NULL);
CREATE TABLE temporal_tables_history (LIKE stg_temporal_tables);
CREATE INDEX ON temporal_tables_history (id, lower(period));
CREATE TRIGGER keep_history BEFORE INSERT OR UPDATE OR DELETE ON stg_temporal_tables
FOR EACH ROW EXECUTE FUNCTION versioning('period', 'temporal_tables_history', true);
\else
\echo Skipped temporal_tables, which is not installed.
\endif
VACUUM ANALYZE;

CREATE TABLE trigger_timings (work text, name text, seconds float8, closed bigint);

CREATE PROCEDURE measure_write(work text, name text, history text, write text) LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
    seconds float8;
    closed bigint;
BEGIN
    EXECUTE format(write, 'stg_' || name);
    seconds := extract(epoch FROM clock_timestamp() - start);
    IF history IS NOT NULL THEN
        EXECUTE format('SELECT count(*) FROM %I WHERE %s', history,
                       CASE name WHEN 'temporal_tables' THEN 'true' ELSE '_available_until IS NOT NULL' END) INTO closed;
    END IF;
    ROLLBACK;
    INSERT INTO trigger_timings VALUES (work, name, seconds, closed);
END $$;

\set change 'UPDATE %I SET owner_id = owner_id + 1, updated_at = updated_at + interval ''1 day'' WHERE '
SELECT format('CALL measure_write(%L, %L, %L, %L)', work, name, history, write),
       'VACUUM ' || concat_ws(', ', quote_ident('stg_' || name), history)
FROM (VALUES ('one UPDATE of a tenth of the rows', :'change' || 'id %% 10 = 0'),
             ('a fiftieth, row by row', format('DO $$ BEGIN FOR i IN 1..%s BY 50 LOOP %s id = i; END LOOP; END $$', :n, :'change'))
     ) w (work, write), generate_series(1, :rounds) round, keepers
ORDER BY work DESC, round, name \gexec

DO $$
BEGIN
    IF EXISTS (SELECT FROM trigger_timings GROUP BY work HAVING count(DISTINCT closed) > 1) THEN
        RAISE 'the histories differ';
    END IF;
END $$;

WITH medians AS (
    SELECT work, name, (percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds))::numeric AS seconds
    FROM trigger_timings GROUP BY work, name)
SELECT work, name AS "trigger", round(m.seconds, 2) AS seconds,
       round(p.seconds / m.seconds, 2) AS "times as fast as plpgsql",
       round(t.seconds / m.seconds, 2) AS "as temporal_tables"
FROM medians m
JOIN (SELECT work, seconds FROM medians WHERE name = 'plpgsql') p USING (work)
LEFT JOIN (SELECT work, seconds FROM medians WHERE name = 'temporal_tables') t USING (work)
ORDER BY work DESC, m.seconds;
