-- Times a first load beside CREATE TABLE AS and the same indexes, :rounds times.
CREATE TABLE shuffled AS TABLE day0 ORDER BY hashint8(id);
SELECT scd2_track('earlier', 'day0', '{id}') \g /dev/null
VACUUM ANALYZE;

SELECT format('CALL measure(%L, %L, %L, %L)', work, who, format(call, source), versions_of(history)), 'TRUNCATE earlier'
FROM (VALUES ('first load, keys in order', 'day0'), ('first load, keys shuffled', 'shuffled')) w (work, source),
     generate_series(1, :rounds) round,
     (VALUES ('by hand', 'h', $$CALL start_by_hand('h', %L)$$),
             ('scd2, sync time', 'h', $$SELECT scd2_merge(scd2_track('h', %1$L, '{id}'), %1$L, true)$$),
             ('scd2, event time', 'h', $$SELECT scd2_merge(scd2_track('h', %1$L, '{id}', effective_column => 'updated_at'), %1$L, true)$$),
             ('scd2, tracked earlier', 'earlier', $$SELECT scd2_merge('earlier', %L, true)$$)) c (who, history, call)
ORDER BY work, round, who \gexec

SELECT * FROM report('scd2, sync time');
