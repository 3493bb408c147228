-- Times the same work on histories with and without an audit trail, in turn, :rounds times.  Then times its readers.
CREATE TABLE subjects AS
SELECT who, shape, concat_ws('_', who, shape) AS history, concat_ws('_', 'stg', who, shape) AS staging
FROM unnest('{unaudited,audited}'::text[]) who, unnest('{plain,partitioned}'::text[]) shape;

SELECT format('CREATE TABLE %I (LIKE day0) PARTITION BY HASH (id)', history) FROM subjects WHERE shape = 'partitioned' \gexec
SELECT format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS 8, REMAINDER %s)', history || part, history, part)
FROM subjects, generate_series(0, 7) part WHERE shape = 'partitioned' \gexec
SELECT format('CREATE TABLE %I AS TABLE day0', staging), format('ALTER TABLE %I ADD PRIMARY KEY (id)', staging) FROM subjects \gexec
\o /dev/null
SELECT scd2_track(history, 'day0', '{id}') FROM subjects;
SELECT scd2_track(who || '_empty', 'day0', '{id}') FROM subjects WHERE shape = 'plain';
SELECT scd2_configure(history, '{"audit": true}') FROM unnest('{audited_plain,audited_partitioned,audited_empty}'::regclass[]) history;
SELECT scd2_attach(history::regclass, staging::regclass) FROM subjects;
\o
CREATE TABLE fixes AS SELECT jsonb_agg(jsonb_build_object('id', id, 'owner_id', owner_id)) AS rows FROM increment;
VACUUM ANALYZE;

\set change 'UPDATE %2$I SET owner_id = owner_id + 1 WHERE '
SELECT format('CALL measure(%L, %L, %L, %L)', shape || ': ' || work, who, format(call, history, staging), versions_of(history)),
       format('VACUUM %I, %I, audited_%s_scd2_trail', history, staging, shape)
FROM (VALUES ('complete load, 1% changed', 'SELECT scd2_merge(%L, ''day1_1'', true)'),
             ('complete load, 10% changed', 'SELECT scd2_merge(%L, ''day1_10'', true)'),
             ('increment of 1%', 'SELECT scd2_merge(%L, ''increment'')'),
             ('correction of 1%', 'SELECT scd2_correct(%L, (TABLE fixes))'),
             ('trigger, one UPDATE of a tenth', :'change' || 'id <= ' || :n / 10),
             ('trigger, a fiftieth row by row', format('DO $$ BEGIN FOR i IN 1..%s BY 50 LOOP %s id = i; END LOOP; END $$', :n, :'change'))
     ) w (work, call), generate_series(1, :rounds) round, subjects
ORDER BY shape DESC, work, round, (who = 'audited') = (round % 2 = 0) \gexec
SELECT format('CALL measure(''plain: first load'', %L, %L, %L)', who, format('SELECT scd2_merge(%L, ''day0'')', who || '_empty'),
              versions_of(who || '_empty')), format('VACUUM %I, audited_empty_scd2_trail', who || '_empty')
FROM generate_series(1, :rounds) round, subjects WHERE shape = 'plain' ORDER BY round, (who = 'audited') = (round % 2 = 0) \gexec
SELECT * FROM report('unaudited');

-- Since "early", a tenth of the entities has changed four times, and a hundredth has been corrected.
DELETE FROM timings;
VACUUM FULL audited_plain, audited_plain_scd2_trail;
SELECT clock_timestamp() AS early, pg_total_relation_size('audited_plain') AS history_bytes,
       pg_total_relation_size('audited_plain_scd2_trail') AS trail_bytes \gset
SELECT format('SELECT FROM scd2_merge(''audited_plain'', %L, true)', source) FROM unnest('{day1_10,day0,day1_10,day0}'::text[]) source \gexec
SELECT 'four loads of 10%' AS work, (pg_total_relation_size('audited_plain') - :history_bytes) / 1024 AS "history grew by kB",
       (pg_total_relation_size('audited_plain_scd2_trail') - :trail_bytes) / 1024 AS "trail grew by kB";
SELECT FROM scd2_correct('audited_plain', (TABLE fixes)) \g /dev/null
SELECT clock_timestamp() AS lately \gset
VACUUM ANALYZE audited_plain, audited_plain_scd2_trail;

SELECT format('CALL measure(%L, %L, %L, NULL)', work, who, format(query, reader))
FROM generate_series(1, :rounds) round,
     (VALUES ('a sum', 'SELECT count(*), sum(owner_id) FROM %s'), ('a copy', 'CREATE TEMP TABLE copied AS SELECT * FROM %s')) w (work, query),
     (VALUES ('scd2_asof', 'scd2_asof(NULL::audited_plain, now())'),
             ('scd2_asof_known, lately', format('scd2_asof_known(NULL::audited_plain, now(), %L)', :'lately')),
             ('scd2_asof_known, early', format('scd2_asof_known(NULL::audited_plain, now(), %L)', :'early'))) r (who, reader)
ORDER BY round, work \gexec
SELECT * FROM report('scd2_asof');

DELETE FROM timings;
SELECT format('CALL measure(''revisions'', %L, %L, NULL)', who, format('SELECT count(*) FROM scd2_revisions(NULL::audited_plain, %s)', arguments))
FROM generate_series(1, :rounds) round,
     (VALUES ('since early', quote_literal(:'early')), ('of the correction', '(SELECT max(_scd2_written_at) FROM audited_plain_scd2_trail)'),
             ('of one entity', 'key => ''1''')) r (who, arguments) \gexec
SELECT * FROM report('since early');
