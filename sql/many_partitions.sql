\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = error;

-- The same history as a plain table, and partitioned in each way that is searched differently.
CREATE TABLE layouts (name text, partitioning text, bounds text[]);
INSERT INTO layouts VALUES ('plain', NULL, NULL),
    ('by_hash', 'HASH (id)', ARRAY(SELECT format('FOR VALUES WITH (MODULUS 4, REMAINDER %s)', i) FROM generate_series(0, 3) i)),
    ('by_list', 'LIST (id)', '{"FOR VALUES IN (1, 3)", "FOR VALUES IN (2, NULL)", DEFAULT}'),
    ('by_range', 'RANGE (id)', '{"FOR VALUES FROM (2) TO (4)", "FOR VALUES FROM (5) TO (MAXVALUE)", DEFAULT}'),
    ('by_start', 'RANGE (_available_from)', ARRAY(SELECT format('FOR VALUES FROM (%L) TO (%L)', t(i), t(i + 10)) FROM generate_series(0, 30, 10) i) || '{DEFAULT}'),
    ('by_end', 'RANGE (_available_until)', ARRAY[format('FOR VALUES FROM (MINVALUE) TO (%L)', t(20)), 'DEFAULT']),
    ('by_value', 'LIST (v)', '{"FOR VALUES IN (''A'')", "FOR VALUES IN (''B'')", DEFAULT}'),
    ('by_formula', 'LIST ((id % 2))', '{"FOR VALUES IN (0)", "FOR VALUES IN (1)"}'),
    ('by_both', 'LIST (id)', ARRAY['FOR VALUES IN (1, 2)', 'DEFAULT PARTITION BY RANGE (_available_from)']);
\set ECHO none
SELECT format('CREATE TABLE %I (LIKE src, _available_from timestamptz, _available_until timestamptz)', name) ||
       coalesce(' PARTITION BY ' || partitioning, '') FROM layouts \gexec
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s %3$s', name, n, bound) FROM layouts, unnest(bounds) WITH ORDINALITY b (bound, n) \gexec
\set ECHO all
CREATE TABLE by_both_early PARTITION OF by_both_2 FOR VALUES FROM (MINVALUE) TO (t(20));
CREATE TABLE by_both_late PARTITION OF by_both_2 DEFAULT;
CREATE TABLE staging (LIKE src);
SELECT count(*) FROM layouts, scd2_attach(scd2_track(name, 'src', '{id}', effective_column => 'ts', deleted_column => 'gone', on_late => 'restate'), 'staging');
SELECT FROM scd2_configure('by_start', '{"audit": true}');

-- Random merges, triggers and corrections, with late rows, must leave each as the plain one.
CREATE FUNCTION run(seed int, steps int) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    choice int;
BEGIN
    PERFORM setseed(1.0 / seed);
    FOR step IN 1..steps LOOP
        PERFORM vary_short_cuts(step);
        choice := floor(random() * 5);
        PERFORM stage(string_agg(format('%s:%s@%s', id, (ARRAY['A', 'B', 'C', '-'])[1 + floor(random() * 4)], greatest(step - floor(random() ^ 3 * 9), 0)), ' '))
        FROM (SELECT id FROM generate_series(1, 7) id ORDER BY random() LIMIT CASE choice WHEN 0 THEN 1 ELSE 5 END) s;
        IF choice <= 1 THEN
            INSERT INTO staging TABLE src;
        ELSE
            PERFORM scd2_merge(name, 'src', choice = 2, t(step)) FROM layouts;
        END IF;
        PERFORM scd2_correct(name, '{"id": 1, "v": "B"}') FROM layouts WHERE step = steps / 2;
        ASSERT (SELECT count(DISTINCT timeline(history => name)) = 1 FROM layouts), 'step ' || step;
    END LOOP;
    RETURN (SELECT count(*) > steps FROM plain);
END $$;
SELECT run(1, 40);

-- A trigger's write of one row locks only the partitions that it needs, also as a connection's first.
CREATE VIEW locked AS
SELECT string_agg(DISTINCT relname, ' ' ORDER BY relname) FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relkind = 'r' AND relname ~ '^by_(hash|start|range)_\d';
INSERT INTO staging VALUES (3, 'first', t(45));
SELECT tableoid::regclass FROM by_hash WHERE v = 'first' UNION ALL SELECT tableoid::regclass FROM by_range WHERE v = 'first'
UNION ALL SELECT tableoid::regclass FROM by_start WHERE v = 'first';
\c
SET search_path = test, public;
SELECT scd2_detach('by_start', 'staging') \g /dev/null
BEGIN;
INSERT INTO staging VALUES (3, 'second', t(46));
TABLE locked;

-- So does one that needs the entity's past, here for a late row.
INSERT INTO staging VALUES (3, 'late', t(45.5));
TABLE locked;
COMMIT;

-- A partition's index may be rebuilt between two writes.
REINDEX TABLE CONCURRENTLY by_hash;
INSERT INTO staging VALUES (3, 'third', t(47));
SELECT timeline(history => 'by_hash') = timeline(history => 'plain');

-- By time, the search stops at the partition with the open version.
DROP TABLE staging;
CREATE TABLE staging (LIKE src);
CREATE TABLE by_start_6 PARTITION OF by_start FOR VALUES FROM (t(100)) TO (MAXVALUE);
SELECT scd2_attach('by_start', 'staging') \g /dev/null
INSERT INTO staging VALUES (3, 'fourth', t(100));
BEGIN;
INSERT INTO staging VALUES (3, 'fifth', t(101));
TABLE locked;
COMMIT;

-- Equal keys are found although a formula puts them in different partitions.
CREATE TABLE spelt (id numeric, v text) PARTITION BY LIST ((id::text));
CREATE TABLE spelt_1 PARTITION OF spelt FOR VALUES IN ('1');
CREATE TABLE spelt_rest PARTITION OF spelt DEFAULT;
CREATE TABLE numbers AS SELECT 1::numeric AS id, 'A' AS v;
SELECT counts(m) FROM scd2_merge(scd2_track('spelt', 'numbers', '{id}'), 'numbers') m;
UPDATE numbers SET id = 1.0, v = 'B';
SELECT counts(m) FROM scd2_merge('spelt', 'numbers') m;

-- A key keeps its collation where a trigger spells it out.
CREATE TABLE names (id name COLLATE "POSIX", v text, ts timestamptz);
CREATE TABLE named (LIKE names) PARTITION BY HASH (id);
CREATE TABLE named_all PARTITION OF named FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT FROM scd2_attach(scd2_track('named', 'names', '{id}', effective_column => 'ts', on_late => 'restate'), 'names');
SELECT format('INSERT INTO names VALUES (''a'', %L, t(%1$s))', n) FROM unnest('{1,3,2}'::int[]) n \gexec
SELECT timeline(history => 'named');
\set ECHO none
\i test/teardown.sql
