-- Exports of :n customers with 12 columns.
--   day0       the first
--   day1_1     the next: 1% changed, 0.1% new and 0.1% gone
--   day1_10    the same with 10% changed
--   increment  the changed rows of day1_1 alone
CREATE TABLE day0 AS
SELECT i::bigint AS id, 'Customer ' || md5(i::text) AS name, 'user' || i || '@example.com' AS email,
       ('{active,trial,past_due,canceled}'::text[])[i % 4 + 1] AS status,
       ('{free,pro,team}'::text[])[i % 3 + 1] AS plan,
       i % 500 AS owner_id, round(i % 10000 / 7.0, 2) AS mrr,
       ('{BR,US,DE,JP,IN}'::text[])[i % 5 + 1] AS country,
       i % 2 = 0 AS is_company, date '2020-01-01' + i % 1500 AS signed_up,
       CASE WHEN i % 20 > 0 THEN md5((7::bigint * i)::text) END AS last_invoice,
       timestamptz '2025-01-01Z' AS updated_at
FROM generate_series(1, :n) i;

CREATE FUNCTION next_day(per_mille int) RETURNS SETOF day0 LANGUAGE sql AS $$
    SELECT id + shift, name, email, status, plan, owner_id + step, mrr, country, is_company, signed_up,
           last_invoice, updated_at + step * interval '24 hours'
    FROM (SELECT *, 0 AS shift, (abs(hashint8(31 * id + 1) % 1000) < per_mille)::int AS step
          FROM day0 WHERE hashint8(31 * id + 2) % 1000 <> 0
          UNION ALL
          SELECT *, 1000000000, 0 FROM day0 WHERE id % 1000 = 0) d
$$;

CREATE TABLE day1_1 AS SELECT * FROM next_day(10);
CREATE TABLE day1_10 AS SELECT * FROM next_day(100);
CREATE TABLE increment AS SELECT * FROM day1_1 WHERE updated_at > '2025-01-01Z';
