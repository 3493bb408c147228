-- Times a fact join on scd2_asof beside the range predicate, for several numbers of versions.
-- Each history has :n versions.  The facts are :n too, or a hundred.
\o /dev/null
CREATE FUNCTION versions_each(versions int) RETURNS SETOF day0 LANGUAGE sql AS $$
    SELECT id, name, email, status, plan, owner_id + v, mrr, country, is_company, signed_up, last_invoice,
           timestamptz '2024-01-01Z' + (v * 8760 / versions + id % 24) * interval '1 hour'
    FROM generate_series(0, versions - 1) v, day0 WHERE id <= (SELECT count(*) FROM day0) / versions
$$;
SELECT format('CREATE VIEW events_%s AS SELECT * FROM versions_each(%1$s)', versions),
       format($$SELECT FROM scd2_merge(scd2_track('h_%s', 'events_%1$s', '{id}', effective_column => 'updated_at'), 'events_%1$s')$$, versions),
       format($$CREATE TABLE facts_%s AS SELECT 1 + abs(hashint8(id)) %% %s AS id,
                timestamptz '2024-01-01Z' + id %% 8760 * interval '1 hour' AS at FROM day0$$, versions, :n / versions)
FROM unnest('{365,10,1}'::int[]) versions \gexec
CREATE TABLE few_facts AS TABLE facts_365 LIMIT 100;
VACUUM ANALYZE;
\o

CREATE TABLE queries AS
SELECT work,
       format('SELECT count(h.id), sum(h.owner_id) FROM %s f LEFT JOIN %s h ON h.id = f.id AND h._available_from <= f.at'
              ' AND (h._available_until IS NULL OR h._available_until > f.at) AND NOT h._deleted', facts, history) AS by_hand,
       format('SELECT count(h.id), sum(h.owner_id) FROM %s f LEFT JOIN scd2_asof(NULL::%s, f.at) h ON h.id = f.id', facts, history) AS by_scd2
FROM (VALUES ('fact join, 365 versions', 'facts_365', 'h_365'), ('fact join, 10 versions', 'facts_10', 'h_10'),
             ('fact join, 1 version', 'facts_1', 'h_1'), ('fact join, 100 facts', 'few_facts', 'h_365')) w (work, facts, history);

\ir queries.sql
