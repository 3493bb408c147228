-- Times a complete load with 1% changed on a history that has had 365 daily loads, and on a fresh one with the same entities.
-- Each day changes another 1%.  The table is vacuumed about as often as autovacuum would.
\o /dev/null
CREATE UNIQUE INDEX ON day0 (id);
CREATE TABLE of_the_day (LIKE day0);
SELECT FROM scd2_merge(scd2_track('aged', 'day0', '{id}'), 'day0');
SELECT format($$TRUNCATE of_the_day;
                INSERT INTO of_the_day SELECT * FROM day0
                WHERE id = ANY (ARRAY(SELECT 1 + abs(hashint8(%s * i + %s) %% %1$s) FROM generate_series(1::bigint, %1$s / 100) i));
                UPDATE of_the_day SET owner_id = -%2$s;
                SELECT FROM scd2_merge('aged', 'of_the_day')$$, :n, day),
       CASE WHEN day % 30 = 0 THEN 'VACUUM aged' END
FROM generate_series(1, 365) day \gexec

SELECT format('CREATE TABLE today AS SELECT %s FROM aged_current ORDER BY id', listed(columns_of('day0'), '%I')) \gexec
SELECT FROM scd2_merge(scd2_track('fresh', 'today', '{id}'), 'today');
CREATE TABLE tomorrow AS
SELECT d.id, d.name, d.email, d.status, d.plan, coalesce(t.owner_id, d.owner_id) AS owner_id, d.mrr, d.country, d.is_company,
       d.signed_up, d.last_invoice, d.updated_at
FROM day1_1 d LEFT JOIN today t USING (id) ORDER BY id;
VACUUM ANALYZE;
\o

SELECT format('CALL measure(''complete, 1%% changed'', %L, %L, %L)', who, format('SELECT scd2_merge(%L, ''tomorrow'', true)', history),
              versions_of(history || '_current', 'false', 'NULL')),
       format('VACUUM %I', history)
FROM generate_series(1, :rounds) round, (VALUES ('fresh', 'fresh'), ('after 365 loads', 'aged')) h (who, history) ORDER BY round, who \gexec

SELECT * FROM report('fresh');
