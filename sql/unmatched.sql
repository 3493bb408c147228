\set ECHO none
\i test/setup.sql
\set ECHO all
-- _scd2_unmatched may leave out only pairs of a source row and a live open version that are equal.
CREATE FUNCTION unmatched(columns text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT format('versions %s; rows %s', string_agg((version).id::text, ' ' ORDER BY (version).id),
                          string_agg(source_row::text, ' ' ORDER BY source_row::text))
            FROM _scd2_unmatched(NULL::h, NULL::src, columns, true));
END $$;
CALL restart('effective_column => ''ts'', deleted_column => ''gone''');

-- An empty history matches nothing.
SELECT stage('1:A@1');
SELECT unmatched('{v}');

-- 1 is the same, 2 has changed, 3 is absent, 4 was deleted, 5 is new, and 6 comes twice.  Only the named columns count.
SELECT load('1:A@1 2:A@1 3:A@1 4:A@1 4:-@2 6:A@1');
SELECT stage('1:A@9 2:B@1 4:A@1 5:A@1 6:A@1 6:A@1');
SELECT unmatched('{v}');
SELECT unmatched('{ts}');

-- A row that a merge would refuse or skip comes as it is.
TRUNCATE src;
INSERT INTO src (id, v) VALUES (NULL, 'A'), (NULL, NULL), (1, 'A');
SELECT unmatched('{v}');

-- A corrected version counts as it was before.
SELECT entities FROM scd2_correct('h', '{"id": 1, "v": "C"}');
SELECT stage('1:A 2:A 3:A 6:A');
SELECT unmatched('{v}');
SELECT stage('1:C 2:A 3:A 6:A');
SELECT unmatched('{v}');

-- Other kinds of integer and text are converted, and the row keeps its own.  Under other differences of type nothing is paired.
CREATE TABLE other (dropped int, id bigint, v varchar(5), ts timestamp);
ALTER TABLE other DROP dropped;
INSERT INTO other VALUES (2, 'A', '2025-01-01 01:00'), (3, 'B', NULL), (1e10, 'A', NULL);
SELECT (version).id, source_row FROM _scd2_unmatched(NULL::h, NULL::other, '{v}', true) ORDER BY 1, 2;
SELECT count((source_row).id) FROM _scd2_unmatched(NULL::h, NULL::other, '{ts}', true);

-- Unless it is complete, no version is listed, and so few rows are not worth a look at the history.
SELECT count((version).id), count((source_row).id) FROM _scd2_unmatched(NULL::h, NULL::other, '{v}', false);

SELECT unmatched('{w}');
SELECT * FROM _scd2_unmatched(NULL::h, NULL::other, '{seq}', true);
SELECT * FROM _scd2_unmatched(NULL::src, NULL::src, '{v}', true);
CREATE ROLE regress_scd2_reader;
GRANT SELECT ON h, src TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT unmatched('{v}');
RESET ROLE;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;

-- Larger sources against EXCEPT ALL: a table and a view, with and without workers, and with fingerprints that spill.
CALL restart();
TRUNCATE src;
INSERT INTO src (id, v, seq) SELECT id, md5(id::text), nullif(id % 7, 0) FROM generate_series(1, 60000) id;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
UPDATE src SET seq = 9 WHERE id % 100 = 0;
DELETE FROM src WHERE id % 1000 = 1;
INSERT INTO src (id, v, seq) SELECT id + 60000 * (id % 2), v, seq FROM src WHERE id % 1000 IN (2, 3);
CREATE VIEW computed AS SELECT id, v || '' AS v, seq, seq AS again FROM src;

CREATE FUNCTION judge(source text, workers boolean, memory text, filter text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM force_workers(workers), set_config('maintenance_work_mem', memory, true), set_config('scd2.filter', filter, true);
    EXECUTE format($q$
        WITH u AS (SELECT * FROM _scd2_unmatched(NULL::h, NULL::%1$I, '{v,seq}', true)),
             left_rows AS (SELECT (source_row).id, (source_row).v, (source_row).seq FROM u WHERE (version).id IS NULL),
             paired_rows AS (SELECT id, v, seq FROM %1$I EXCEPT ALL TABLE left_rows),
             paired_versions AS (SELECT id, v, seq FROM h WHERE NOT EXISTS (SELECT FROM u WHERE (version).id = h.id))
        SELECT CASE WHEN EXISTS ((TABLE paired_rows EXCEPT ALL TABLE paired_versions) UNION ALL (TABLE paired_versions EXCEPT ALL TABLE paired_rows))
                      OR (SELECT count(*) FROM paired_rows) + (SELECT count(*) FROM left_rows) <> (SELECT count(*) FROM %1$I) THEN 'wrong'
                    WHEN (SELECT count(*) FROM left_rows) < 800 THEN 'right, and few are left' ELSE 'right' END$q$, source) INTO result;
    RETURN result;
END $$;
SELECT memory, filter, judge(source, workers, memory, filter), count(*)
FROM (VALUES ('64MB', 'auto'), ('1MB', 'auto'), ('64MB', 'tiny'), ('64MB', 'off')) v (memory, filter),
     unnest('{src,computed}'::text[]) source, unnest('{t,f}'::boolean[]) workers
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- An increment is filtered from its 20,000th row on, and wholly if workers are expected to bring that many.
ANALYZE src;
SET max_parallel_workers_per_gather = 0;
SELECT count(*) BETWEEN 20000 AND 21000 FROM _scd2_unmatched(NULL::h, NULL::computed, '{v,seq}', false);
RESET max_parallel_workers_per_gather;
BEGIN;
SELECT FROM force_workers(true);
SELECT count(*) BETWEEN 660 AND 800 FROM _scd2_unmatched(NULL::h, NULL::computed, '{v,seq}', false);
COMMIT;
\set ECHO none
\i test/teardown.sql
