-- Times the same work on open and on protected histories, in turn, :rounds times.
-- A plain history is written directly, and a partitioned one by statements, which fire its guard.
CREATE TABLE subjects AS
SELECT who, shape, concat_ws('_', who, shape) AS history, concat_ws('_', 'stg', who, shape) AS staging
FROM unnest('{open,protected}'::text[]) who, unnest('{plain,partitioned}'::text[]) shape;

SELECT format('CREATE TABLE %I (LIKE day0) PARTITION BY HASH (id)', history) FROM subjects WHERE shape = 'partitioned' \gexec
SELECT format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS 8, REMAINDER %s)', history || part, history, part)
FROM subjects, generate_series(0, 7) part WHERE shape = 'partitioned' \gexec
SELECT format('CREATE TABLE %I AS TABLE day0', staging), format('ALTER TABLE %I ADD PRIMARY KEY (id)', staging) FROM subjects \gexec
SELECT scd2_track(history, 'day0', '{id}') FROM subjects \g /dev/null
SELECT scd2_configure(history::regclass, jsonb_build_object('protect', who = 'protected')) FROM subjects \g /dev/null
SELECT scd2_attach(history::regclass, staging::regclass) FROM subjects \g /dev/null
CREATE TABLE one_row AS TABLE increment LIMIT 1;
VACUUM ANALYZE;

\set change 'UPDATE %2$I SET owner_id = owner_id + 1 WHERE '
SELECT format('CALL measure(%L, %L, %L, %L)', shape || ': ' || work, who, format(call, history, staging), versions_of(history)),
       format('VACUUM %I, %I', history, staging)
FROM (VALUES ('complete load, 10% changed', 'SELECT scd2_merge(%L, ''day1_10'', true)'),
             ('300 merges of one row', 'SELECT scd2_merge(%L, ''one_row'') FROM generate_series(1, 300)'),
             ('trigger, one UPDATE of a tenth', :'change' || 'id <= ' || :n / 10),
             ('trigger, a fiftieth row by row', format('DO $$ BEGIN FOR i IN 1..%s BY 50 LOOP %s id = i; END LOOP; END $$', :n, :'change'))
     ) w (work, call), generate_series(1, :rounds) round, subjects
ORDER BY shape DESC, work, round, (who = 'open') = (round % 2 = 0) \gexec

SELECT * FROM report('open');
