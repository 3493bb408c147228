-- Times each row of "queries" both ways.  Each pair must give the same result.
SELECT format('CALL measure(%L, %L, %L, %L)', work, who,
              format('SELECT set_config(''bench.result'', string_agg(q::text, '' '' ORDER BY q::text), true) FROM (%s) q', query),
              'SHOW bench.result')
FROM queries, generate_series(1, :rounds) round, LATERAL (VALUES ('by hand', by_hand), ('scd2', by_scd2)) q (who, query)
ORDER BY work, round, who \gexec

SELECT * FROM report('scd2');
