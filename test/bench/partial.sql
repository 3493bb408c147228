-- Times increments of partial rows against the same changes as whole rows.
-- The same tenth of the entities changes on two days, so on the second each of them has a remembered event.
CREATE TABLE whole_1 AS SELECT * FROM day1_10 WHERE updated_at > '2025-01-01Z';
CREATE TABLE whole_2 AS TABLE whole_1;
UPDATE whole_2 SET owner_id = owner_id + 1, updated_at = updated_at + '1 day';
CREATE TABLE partial_1 (LIKE day0);
CREATE TABLE partial_2 (LIKE day0);
INSERT INTO partial_1 (id, owner_id, updated_at) SELECT id, owner_id, updated_at FROM whole_1;
INSERT INTO partial_2 (id, owner_id, updated_at) SELECT id, owner_id, updated_at FROM whole_2;

SELECT scd2_track(kind || '_' || clock, 'day0', '{id}', ignore => '{updated_at}', on_late => 'restate',
                  effective_column => CASE clock WHEN 'event' THEN 'updated_at' END)::text AS history
INTO TEMP histories FROM unnest('{whole,partial}'::text[]) kind, unnest('{sync,event}'::text[]) clock;
\o /dev/null
SELECT scd2_configure(history, '{"keep_if_null": ["*"]}') FROM histories WHERE history LIKE 'partial%';
SELECT scd2_merge(history, 'day0') FROM histories;
VACUUM ANALYZE;

CREATE FUNCTION increments(day int, work text, rounds int) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('CALL measure(%L, %L, %L, %L)', format('%s, %s time', work, clock), kind || ' rows',
                  format('SELECT scd2_merge(%L, %L)', history, kind || '_' || day), versions_of(history))
    FROM generate_series(1, rounds) round, histories, split_part(history, '_', 1) kind, split_part(history, '_', 2) clock
    ORDER BY round, clock, kind
$$;
SELECT increments(1, 'first increment', :rounds) \gexec
SELECT scd2_merge(history, (split_part(history, '_', 1) || '_1')::regclass) FROM histories;
VACUUM ANALYZE;
SELECT increments(2, 'second increment', :rounds) \gexec
\o
SELECT * FROM report('whole rows');

-- One late row that changes every later version of its entity, and the tuples that it reads and writes.
CREATE TABLE late (LIKE day0);
INSERT INTO late (id, plan, updated_at) SELECT min(id), 'other', '2025-01-01 12:00Z' FROM whole_1;
SELECT FROM pg_stat_force_next_flush() \g /dev/null
BEGIN;
SELECT restated FROM scd2_merge('partial_event', 'late');
SELECT 'one late partial row' AS work, sum(seq_tup_read + idx_tup_fetch) AS "tuples read",
       sum(n_tup_ins + n_tup_upd + n_tup_del) AS "tuples written"
FROM pg_stat_xact_user_tables WHERE relname IN ('partial_event', 'partial_event_scd2_events');
ROLLBACK;
