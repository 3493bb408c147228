-- Times writes to a staging table under each kind of trigger, in turn, :rounds times.
CREATE TABLE keepers (name text, history text);
INSERT INTO keepers VALUES ('no trigger', NULL), ('plpgsql', 'plpgsql_history'), ('sync_time', 'sync_time_history'),
    ('sync_mirror', 'sync_mirror_history'), ('event_time', 'event_time_history');
INSERT INTO keepers SELECT name, 'temporal_tables_history' FROM pg_available_extensions WHERE name = 'temporal_tables';
INSERT INTO keepers SELECT name, 'stg_periods_history' FROM pg_available_extensions WHERE name = 'periods';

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
SELECT 'periods' IN (SELECT name FROM keepers) AS has_peer \gset
\if :has_peer
CREATE EXTENSION periods CASCADE;
SELECT periods.add_system_time_period('stg_periods') \g /dev/null
SELECT periods.add_system_versioning('stg_periods') \g /dev/null
CREATE INDEX ON stg_periods_history (id, system_time_start);
\else
\echo Skipped periods, which is not installed.
\endif
VACUUM ANALYZE;

\set change 'UPDATE %I SET owner_id = owner_id + 1, updated_at = updated_at + interval ''1 day'' WHERE '
SELECT format('CALL measure(%L, %L, %L, %L)', work, name, format(write, 'stg_' || name),
              'SELECT count(*) FROM ' || history || CASE WHEN name IN ('temporal_tables', 'periods') THEN '' ELSE ' WHERE _available_until IS NOT NULL' END),
       'VACUUM ' || concat_ws(', ', quote_ident('stg_' || name), history)
FROM (VALUES ('one UPDATE of the first tenth', :'change' || 'id <= ' || :n / 10),
             ('one UPDATE of every tenth row', :'change' || 'id %% 10 = 0'),
             ('a fiftieth, row by row', format('DO $$ BEGIN FOR i IN 1..%s BY 50 LOOP %s id = i; END LOOP; END $$', :n, :'change'))
     ) w (work, write), generate_series(1, :rounds) round, keepers
ORDER BY work DESC, round, name \gexec

SELECT * FROM report('sync_time');
