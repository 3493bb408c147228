-- Times a complete load with 10% changed on 500 partitions, by key and by time, beside a plain table.
-- By time, each entity's first version starts in one of 499 days.  There are :n entities, and then a tenth of them.
\o /dev/null
CREATE FUNCTION day(n int) RETURNS timestamptz RETURN timestamptz '2023-01-01Z' + n * interval '24 hours';
CREATE TABLE first AS TABLE day0;
UPDATE first SET updated_at = day((id % 499)::int);
CREATE TABLE second AS TABLE day1_10;
UPDATE second SET updated_at = day((id % 499)::int) WHERE updated_at = '2025-01-01Z';
CREATE TABLE small_first AS SELECT * FROM first WHERE id % 1000000000 <= :n / 10;
CREATE TABLE small_second AS SELECT * FROM second WHERE id % 1000000000 <= :n / 10;
VACUUM FULL first, second;

CREATE TABLE histories AS
SELECT size || layout AS name, size, layout, work
FROM (VALUES ('', 'all entities'), ('small_', 'a tenth of them')) s (size, work), unnest('{plain,by_key,by_time}'::text[]) layout;
SELECT format('CREATE TABLE %I (LIKE day0, _available_from timestamptz) PARTITION BY %s', name,
              CASE layout WHEN 'by_key' THEN 'HASH (id)' ELSE 'RANGE (_available_from)' END)
FROM histories WHERE layout <> 'plain' \gexec
SELECT format('CREATE TABLE %I PARTITION OF %I FOR VALUES %s', name || '_' || i, name,
              CASE layout WHEN 'by_key' THEN format('WITH (MODULUS 500, REMAINDER %s)', i)
                          ELSE format('FROM (%L) TO (%L)', day(i), day(CASE i WHEN 499 THEN 9999 ELSE i + 1 END)) END)
FROM histories, generate_series(0, 499) i WHERE layout <> 'plain' \gexec
SELECT format($$SELECT FROM scd2_merge(scd2_track(%L, 'day0', '{id}', effective_column => 'updated_at'), %L)$$, name, size || 'first')
FROM histories \gexec
VACUUM ANALYZE;
\o

SELECT format('CALL measure(%L, %L, %L, %L)', work, layout, format('SELECT scd2_merge(%L, %L, true)', name, size || 'second'), versions_of(name)),
       format('VACUUM %I', name)
FROM histories, generate_series(1, :rounds) round ORDER BY work, round, layout \gexec

SELECT * FROM report('plain');
