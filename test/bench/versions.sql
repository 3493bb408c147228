-- The history "h", with :n / 10 entities of ten versions each, spread over 2024.
CREATE TABLE events AS
SELECT id, name, email, CASE WHEN (id + v) % 5 = 0 THEN 'paused' ELSE status END AS status, plan,
       owner_id + v / 4 AS owner_id, mrr, country, is_company, signed_up, md5(id || ':' || v) AS last_invoice,
       timestamptz '2024-01-01Z' + (v * 864 + id % 864) * interval '1 hour' AS updated_at
FROM generate_series(0, 9) v, day0 WHERE id <= :n / 10;
SELECT scd2_track('h', 'events', '{id}', effective_column => 'updated_at', time_zone => 'America/Sao_Paulo') \g /dev/null
SELECT scd2_merge('h', 'events') \g /dev/null
