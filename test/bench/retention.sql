-- How the companions grow when updated_at moves in every daily load, with and without a weekly
-- purge of events.  There are a tenth of :n entities.
CREATE TABLE today (day int);
INSERT INTO today VALUES (0);
CREATE TABLE entities AS SELECT * FROM day0 WHERE id <= :n / 10;
CREATE VIEW export AS
SELECT id, name, email, status, plan, owner_id, mrr, country, is_company, signed_up, last_invoice,
       updated_at - interval '1 year' + day * interval '24 hours' AS updated_at
FROM entities, today;
SELECT scd2_track(name, 'export', '{id}', effective_column => 'updated_at') FROM unnest('{never,weekly}'::text[]) name \g /dev/null
ANALYZE entities, today;

CREATE TABLE sizes (purged text, day int, events bigint, bytes numeric);
CREATE PROCEDURE note_size(history text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO sizes SELECT %1$L, (TABLE today), (SELECT count(*) FROM %1$s_scd2_events), sum(pg_total_relation_size(oid))
                    FROM pg_class WHERE relname ^@ ''%1$s_scd2_'' AND relkind = ''r''', history);
END $$;

-- Sizes are taken before the purge, when they are greatest.  VACUUM stands for a week of autovacuum.
SELECT format('UPDATE today SET day = %s', day),
       CASE WHEN day <= 19 THEN $$SELECT scd2_merge('never', 'export', true)$$ END,
       CASE WHEN day IN (7, 19) THEN $$CALL note_size('never')$$ END,
       $$SELECT scd2_merge('weekly', 'export', true)$$,
       CASE WHEN day IN (7, 14, 28, 91, 182, 364) THEN $$CALL note_size('weekly')$$ END,
       CASE WHEN day % 7 = 0 THEN $$SELECT scd2_purge('weekly', (SELECT max(updated_at) FROM export), events_only => true)$$ END,
       CASE WHEN day % 7 = 0 THEN 'VACUUM weekly_scd2_events, today' END
FROM generate_series(1, 365) day \gexec

\o
SELECT purged, day, events AS "remembered events", round(bytes / 1e6, 1) AS "companions, MB" FROM sizes ORDER BY purged, day;
DO $$ BEGIN
    ASSERT (SELECT max(bytes) / min(bytes) < 1.1 FROM sizes WHERE purged = 'weekly' AND day >= 91), 'the companions keep growing';
END $$;
