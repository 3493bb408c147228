-- Times each call on :n rows beside the SQL that people write by hand, on a table with the same
-- columns and indexes.
CREATE TABLE sales AS
SELECT id, date '2025-01-01' + (id % 30)::int AS day, status, plan, country, owner_id, mrr, id / 7.0::float8 AS weight FROM day0;

-- The window a day later: its oldest day is gone, a new one has come, and 1% has changed.
CREATE TABLE later AS
SELECT id, CASE day WHEN '2025-01-01' THEN '2025-01-31' ELSE day END AS day, status, plan, country, owner_id,
       mrr + (id % 101 = 0)::int AS mrr, weight FROM sales;
CREATE VIEW summed AS SELECT day, status, plan, country, owner_id, mrr, weight FROM sales;
CREATE VIEW summed_later AS SELECT day, status, plan, country, owner_id, mrr + (id % 101 = 0)::int AS mrr, weight FROM sales;
CREATE VIEW few AS SELECT day - 31 AS day, status, plan, country, owner_id, mrr, weight FROM sales WHERE id = 1;

SELECT scd2_accumulate('kept', 'sales', '{id,day}', 'day'), scd2_capture('daily', 'sales', '2025-01-01'),
       scd2_close_month('book', 'few', '2024-12', '{mrr,weight}', 'day'),
       scd2_close_month('closed', 'summed', '2025-01', '{mrr,weight}', 'day') \g /dev/null
SELECT format('CREATE TABLE %I (LIKE %I INCLUDING ALL)', name || '_by_hand', name), format('INSERT INTO %I TABLE %I', name || '_by_hand', name)
FROM unnest('{kept,daily,book,closed}'::text[]) name \gexec
VACUUM ANALYZE;

CREATE TABLE calls (work text, name text, checked text, by_scd2 text, by_hand text);
INSERT INTO calls VALUES ('accumulate, the first call', 'first', 'mrr',
$$SELECT scd2_accumulate('first', 'sales', '{id,day}', 'day')$$, $$
    CREATE TABLE first_by_hand AS TABLE sales;
    ALTER TABLE first_by_hand ADD PRIMARY KEY (id, day)
$$), ('accumulate', 'kept', 'mrr', $$SELECT scd2_accumulate('kept', 'later', '{id,day}')$$, $$
    MERGE INTO kept_by_hand t USING later s ON (t.id, t.day) = (s.id, s.day)
    WHEN MATCHED AND t.day > (SELECT min(day) FROM later)
        AND (t.status, t.plan, t.country, t.owner_id, t.mrr, t.weight) IS DISTINCT FROM (s.status, s.plan, s.country, s.owner_id, s.mrr, s.weight)
    THEN UPDATE SET (status, plan, country, owner_id, mrr, weight) = (s.status, s.plan, s.country, s.owner_id, s.mrr, s.weight)
    WHEN NOT MATCHED THEN INSERT VALUES (s.*)
$$), ('capture', 'daily', 'mrr', $$SELECT scd2_capture('daily', 'later', '2025-01-02')$$, $$
    DELETE FROM daily_by_hand WHERE _day = '2025-01-02';
    INSERT INTO daily_by_hand SELECT *, '2025-01-02' FROM later
$$), ('close a month', 'book', 'mrr * _rows', $$SELECT scd2_close_month('book', 'summed', '2025-01')$$, $$
    INSERT INTO book_by_hand SELECT *, 1, '2025-01-01', '2025-01-01', 'closing', NULL, now()
    FROM summed WHERE day >= '2025-01-01' AND day < '2025-02-01'
$$), ('adjust', 'closed', 'mrr', $$SELECT scd2_adjust('closed', 'summed_later', found_on => '2025-02-10')$$, $$
    INSERT INTO closed_by_hand
    SELECT '2025-02-10', status, plan, country, owner_id, sum(mrr), sum(weight), sum(n), month, '2025-02-01', 'adjustment', NULL, now()
    FROM (SELECT date '2025-01-01', status, plan, country, owner_id, mrr, weight, 1::bigint
          FROM summed_later WHERE day >= '2025-01-01' AND day < '2025-02-01'
          UNION ALL
          SELECT _for_month, status, plan, country, owner_id, -mrr, -weight, -_rows FROM closed_by_hand WHERE _for_month = '2025-01-01'
         ) d (month, status, plan, country, owner_id, mrr, weight, n)
    GROUP BY month, status, plan, country, owner_id HAVING sum(n) <> 0 OR sum(mrr) <> 0 OR abs(sum(weight)) > 1e-3
$$);

SELECT format('CALL measure(%L, %L, %L, %L)', work, who, call, format('SELECT ROW(count(*), sum(%s))::text FROM %I', checked, name || suffix)),
       CASE WHEN name <> 'first' THEN format('VACUUM %I', name || suffix) END
FROM calls, generate_series(1, :rounds) round, LATERAL (VALUES ('by hand', by_hand, '_by_hand'), ('scd2', by_scd2, '')) w (who, call, suffix)
ORDER BY work, round, who \gexec

SELECT * FROM report('scd2');
