-- Times the readers that look across time beside the SQL that people write by hand.
\ir versions.sql

-- A second history of the same entities, whose versions start at other times, and one of their owners.
CREATE TABLE scores AS
SELECT id, v AS score, timestamptz '2024-01-10Z' + (v * 800 + id % 700) * interval '1 hour' AS at FROM generate_series(0, 9) v, day0 WHERE id <= :n / 10;
CREATE TABLE owners AS
SELECT owner_id, 'team ' || (owner_id + v) % 7 AS team, timestamptz '2024-01-10Z' + (v * 2000 + owner_id) * interval '1 hour' AS at
FROM generate_series(0, 3) v, (SELECT DISTINCT owner_id FROM events) o;
\o /dev/null
SELECT scd2_merge(scd2_track('s', 'scores', '{id}', effective_column => 'at'), 'scores');
SELECT scd2_merge(scd2_track('o', 'owners', '{owner_id}', effective_column => 'at'), 'owners');
SELECT scd2_combine('scored', 'h', 's', columns => '{score}'), scd2_combine('owned', 'h', 'o', columns => '{team}');
\o
VACUUM ANALYZE;

-- The overlaps, and the time before the other's first version.
SELECT format($$CREATE VIEW %1$I AS
    SELECT h.id, h.status, CASE WHEN NOT o._deleted THEN o.%4$I END AS %4$I, h._deleted,
           greatest(h._available_from, o._available_from) AS _available_from, least(h._available_until, o._available_until) AS _available_until
    FROM h JOIN %2$I o ON o.%3$I = h.%3$I AND o._available_from < coalesce(h._available_until, 'infinity')
                      AND h._available_from < coalesce(o._available_until, 'infinity')
    UNION ALL
    SELECT h.id, h.status, NULL, h._deleted, h._available_from, least(h._available_until, f.first)
    FROM h LEFT JOIN (SELECT %3$I, min(_available_from) AS first FROM %2$I GROUP BY 1) f USING (%3$I)
    WHERE h._available_from < coalesce(f.first, 'infinity')$$, VARIADIC arguments)
FROM (VALUES ('{scored_by_hand,s,id,score}'::text[]), ('{owned_by_hand,o,owner_id,team}')) v (arguments) \gexec

\set stay 'count(*), sum(available_until - available_from)'
\set lasts 'count(*), sum(_available_until - _available_from)'
CREATE TABLE queries (work text, by_hand text, by_scd2 text);
INSERT INTO queries VALUES ('spans, against numbered islands', $$
    SELECT status, $$ || :'stay' || $$ FROM (
        SELECT status, min(_available_from) AS available_from, nullif(max(coalesce(_available_until, 'infinity')), 'infinity') AS available_until
        FROM (SELECT *, sum(begins) OVER (PARTITION BY id ORDER BY _available_from) AS island
              FROM (SELECT *, (status IS DISTINCT FROM lag(status) OVER w OR _available_from IS DISTINCT FROM lag(_available_until) OVER w)::int AS begins
                    FROM h WHERE NOT _deleted WINDOW w AS (PARTITION BY id ORDER BY _available_from)) b) i
        GROUP BY id, island, status) s GROUP BY 1
$$, $$
    SELECT (version).status, $$ || :'stay' || $$ FROM scd2_spans(NULL::h, '{status}') GROUP BY 1
$$), ('spans, against lag and lead', $$
    SELECT status, $$ || :'stay' || $$ FROM (
        SELECT status, _deleted, _available_from AS available_from, lead(_available_from) OVER (PARTITION BY id ORDER BY _available_from) AS available_until
        FROM (SELECT *, status IS DISTINCT FROM lag(status) OVER w OR _deleted IS DISTINCT FROM lag(_deleted) OVER w AS begins
              FROM h WINDOW w AS (PARTITION BY id ORDER BY _available_from)) b WHERE begins) s WHERE NOT _deleted GROUP BY 1
$$, $$
    SELECT (version).status, $$ || :'stay' || $$ FROM scd2_spans(NULL::h, '{status}') GROUP BY 1
$$), ('diff of two month ends', $$
    SELECT CASE WHEN o.id IS NULL THEN 'added' WHEN n.id IS NULL THEN 'removed' ELSE 'changed' END, count(*), sum(n.mrr), sum(o.mrr)
    FROM (SELECT * FROM h WHERE _available_from < '2024-06-01 00:00-03' AND (_available_until IS NULL OR _available_until >= '2024-06-01 00:00-03') AND NOT _deleted) o
    FULL JOIN (SELECT * FROM h WHERE _available_from < '2024-07-01 00:00-03' AND (_available_until IS NULL OR _available_until >= '2024-07-01 00:00-03') AND NOT _deleted) n
    ON n.id = o.id WHERE o.id IS NULL OR n.id IS NULL OR (o.status, o.mrr) IS DISTINCT FROM (n.status, n.mrr) GROUP BY 1
$$, $$
    SELECT change, count(*), sum((new_version).mrr), sum((old_version).mrr) FROM scd2_diff(NULL::h, '2024-05', '2024-06', '{status,mrr}') GROUP BY 1
$$), ('combine, on the key', $$
    SELECT status, sum(score), $$ || :'lasts' || $$ FROM scored_by_hand GROUP BY 1
$$, $$
    SELECT status, sum(score), $$ || :'lasts' || $$ FROM scored GROUP BY 1
$$), ('combine, on a column', $$
    SELECT team, $$ || :'lasts' || $$ FROM owned_by_hand GROUP BY 1
$$, $$
    SELECT team, $$ || :'lasts' || $$ FROM owned GROUP BY 1
$$), ('combine, as of a day', $$
    SELECT status, sum(score) FROM scored_by_hand
    WHERE _available_from < '2024-07-01 00:00-03' AND (_available_until IS NULL OR _available_until >= '2024-07-01 00:00-03') AND NOT _deleted GROUP BY 1
$$, $$
    SELECT status, sum(score) FROM scd2_asof(NULL::scored, '2024-06-30') GROUP BY 1
$$);

-- Here the other way is the same call with a sub-select, which keeps it from being inlined.
INSERT INTO queries
SELECT 'changed fields, ' || work, format(query, '(SELECT NULL::h)', days, filter), format(query, 'NULL::h', days, filter)
FROM (VALUES ('all', '', 'true'), ('of a day', $$, NULL, '2024-07-01', '2024-07-01'$$, 'true'), ('of an entity', '', '(version).id = 7')) w (work, days, filter),
     (VALUES ('SELECT field, count(*), max(new_value), max((version).id) FROM scd2_changed_fields(%s%s) WHERE %s GROUP BY 1')) q (query);

\ir queries.sql
