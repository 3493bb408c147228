-- Times the same loads on a history, on one with ten times the entities, and on one with twenty
-- versions of each.  :clock is 'sync' or 'event'.
CREATE FUNCTION start(history text, source regclass, clock text) RETURNS bigint LANGUAGE sql
RETURN (SELECT inserted FROM scd2_merge(scd2_track(history, source, '{id}', effective_column => CASE clock WHEN 'event' THEN 'updated_at' END), source));

-- The entities of day0 are among them, so that the increment is the same.
CREATE FUNCTION tenfold(source text) RETURNS text
RETURN format('SELECT id + step * 10000000000 AS id, %s FROM generate_series(0, 9) step, LATERAL (SELECT * FROM %I WHERE step >= 0 OFFSET 0) s',
              listed((columns_of('day0'))[2:], '%I'), source);
SELECT format('CREATE TABLE %I AS %s', 'large_' || source, tenfold(source)) FROM unnest('{day0,day1_1}'::text[]) source \gexec
SELECT start('base', 'day0', :'clock'), start('large', 'large_day0', :'clock') \g /dev/null
DROP TABLE large_day0;

-- Nineteen earlier versions of each entity, and then that of day0.
CREATE VIEW past AS
SELECT id, name, email, status, plan, owner_id - age AS owner_id, mrr, country, is_company, signed_up, last_invoice, updated_at,
       updated_at - age * interval '24 hours' AS valid_from, updated_at - nullif(age - 1, -1) * interval '24 hours' AS valid_to
FROM day0, generate_series(0, 19) age;
BEGIN;
SELECT scd2_import(scd2_track('deep', 'day0', '{id}', effective_column => CASE :'clock' WHEN 'event' THEN 'updated_at' END),
                   scd2_adopt('adopted', 'past', '{id}')) \g /dev/null
COMMIT;
VACUUM ANALYZE;

SELECT format('CALL measure(%L, %L, %L, NULL)', work || ', ' || :'clock' || ' time', who,
              format('SELECT scd2_merge(%L, %L, %L)', history, CASE WHEN complete AND history = 'large' THEN 'large_day1_1' ELSE source END, complete)),
       format('VACUUM %I', history)
FROM (VALUES ('complete, 1% changed', 'day1_1', true), ('increment of 1%', 'increment', false)) w (work, source, complete),
     generate_series(1, :rounds) round,
     (VALUES ('as it is', 'base'), ('ten times the entities', 'large'), ('twenty versions each', 'deep')) h (who, history)
ORDER BY work, round, who \gexec

SELECT * FROM report('as it is');
