-- Sets up loads of :n and of ten times :n rows: merges, and a COPY from :file into an attached table.
CREATE VIEW many_events AS
SELECT id, name, email, status, plan, owner_id + step / 2 AS owner_id, mrr, country, is_company, signed_up,
       last_invoice, updated_at + step * interval '1 hour' AS updated_at
FROM generate_series(0, 9) step, day0;
SELECT scd2_track('large', 'many_events', '{id}', effective_column => 'updated_at');

SELECT scd2_track('small', 'day0', '{id}');

CREATE TABLE stg_large (LIKE day0);
SELECT scd2_track('copied', 'stg_large', '{id}');
SELECT scd2_attach('copied', 'stg_large');
COPY (SELECT 10 * id + step, name, email, status, plan, owner_id, mrr, country, is_company, signed_up, last_invoice, updated_at
      FROM day0, generate_series(0, 9) step) TO :'file';
