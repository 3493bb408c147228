-- Times the readers beside the SQL that people write by hand.
\ir versions.sql
VACUUM ANALYZE;

CREATE TABLE queries (work text, by_hand text, by_scd2 text);
INSERT INTO queries VALUES ('twelve month ends', $$
    SELECT (cut AT TIME ZONE 'America/Sao_Paulo')::date - 1, status, count(*), sum(mrr)
    FROM (SELECT m AT TIME ZONE 'America/Sao_Paulo' FROM generate_series(timestamp '2024-02-01', '2025-01-01', '1 month') m) c (cut)
    JOIN h ON _available_from < cut AND (_available_until IS NULL OR _available_until >= cut) AND NOT _deleted
    GROUP BY cut, status
$$, $$
    SELECT period_end, (version).status, count(*), sum((version).mrr)
    FROM scd2_snapshots(NULL::h, 'month', '2024-01-01', '2024-12-31') GROUP BY 1, 2
$$), ('change counts', $$
    SELECT month::date, field, changes FROM (
        SELECT date_trunc('month', _available_from AT TIME ZONE 'America/Sao_Paulo') AS month,
               count(*) FILTER (WHERE status IS DISTINCT FROM old_status) AS status,
               count(*) FILTER (WHERE owner_id IS DISTINCT FROM old_owner) AS owner_id,
               count(*) FILTER (WHERE last_invoice IS DISTINCT FROM old_invoice) AS last_invoice
        FROM (SELECT *, lag(id) OVER w AS old_id, lag(status) OVER w AS old_status, lag(owner_id) OVER w AS old_owner,
                     lag(last_invoice) OVER w AS old_invoice
              FROM h WHERE NOT _deleted WINDOW w AS (PARTITION BY id ORDER BY _available_from)) l
        WHERE old_id IS NOT NULL GROUP BY 1) m,
        LATERAL (VALUES ('status', status), ('owner_id', owner_id), ('last_invoice', last_invoice)) f (field, changes)
    WHERE changes > 0
$$, $$
    SELECT period_start, field, changes FROM scd2_change_counts(NULL::h, '{status,owner_id,last_invoice}')
$$);

\ir queries.sql
