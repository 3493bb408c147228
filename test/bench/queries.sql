-- Times each row of "queries" both ways, in one process and with parallel query.  Each pair must give the same result.
SELECT format('SET max_parallel_workers_per_gather = %s', workers),
       format('CALL measure(%L, %L, %L, %L)', work || suffix, who,
              format('CREATE TABLE result AS SELECT q::text AS line FROM (%s) q', query),
              'SELECT string_agg(line, '' '' ORDER BY line) FROM result')
FROM queries, generate_series(1, :rounds) round, (VALUES ('0', ''), ('DEFAULT', ', parallel')) p (workers, suffix),
     LATERAL (VALUES ('by hand', by_hand), ('scd2', by_scd2)) q (who, query)
ORDER BY work, suffix, round, who \gexec

SELECT * FROM report('scd2');
