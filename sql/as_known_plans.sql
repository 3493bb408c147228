\set ECHO none
\i test/setup.sql
\i test/plans.sql
\set ECHO all
-- 4,000 entities with five versions each, and then a small load.  Every tenth was corrected on the way.
CALL restart($$effective_column => 'ts', on_late => 'restate'$$);
SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
CREATE FUNCTION append(entities int, hour int) RETURNS bigint LANGUAGE sql AS $$
    DELETE FROM src;
    INSERT INTO src SELECT i, 'v' || hour, t(hour) FROM generate_series(1, entities) i;
    SELECT source_rows FROM scd2_merge('h', 'src');
$$;
SELECT append(4000, 1);
SELECT clock_timestamp() AS early \gset
SELECT changed FROM scd2_correct('h', (SELECT jsonb_agg(jsonb_build_object('id', id, 'v', 'X')) FROM h WHERE id % 10 = 0));
SELECT sum(append(4000, n)) FROM generate_series(2, 5) n;
SELECT clock_timestamp() AS lately \gset
SELECT append(10, 6);
ANALYZE h, h_scd2_trail;

-- One entity is read by index, however the key is given.
SELECT reads_at_most(60, format(query, :'early')) FROM unnest(ARRAY[
    $$SELECT * FROM scd2_as_known(NULL::h, %L, '20')$$,
    $$SELECT * FROM scd2_as_known(NULL::h, %L, jsonb_build_object('id', 20))$$,
    $$SELECT * FROM scd2_asof_known(NULL::h, now(), %L, key => '20')$$,
    $$SELECT * FROM scd2_revisions(NULL::h, %L, key => '20')$$]) query;
-- So is each of many, without a warning.
SELECT reads_at_most(200 * 60, format('SELECT * FROM generate_series(1, 200) n, scd2_as_known(NULL::h, %L, to_jsonb(n))', :'early'));
-- Recent revisions do not read the past.
SELECT reads_at_most(100, format('SELECT * FROM scd2_revisions(NULL::h, %L)', :'lately'));
SELECT action, count(*) FROM scd2_revisions(NULL::h, :'lately') GROUP BY 1 ORDER BY 1;
-- The whole table is one scan, and at most one more if versions were rewritten since.
SELECT reads_at_most(20100, format('SELECT * FROM scd2_asof_known(NULL::h, now(), %L)', :'lately'));
SELECT reads_at_most(42500, format('SELECT * FROM scd2_asof_known(NULL::h, now(), %L)', :'early'));
-- The planner sees that scan, so a condition uses an index, and facts are joined to one reading.
SELECT reads_at_most(100, format('SELECT * FROM scd2_as_known(NULL::h, %L) WHERE id = 7', :'lately'));
CREATE TABLE facts AS SELECT n AS id, t(n % 7) AS at FROM generate_series(1, 4000) n;
ANALYZE facts;
SELECT reads_at_most(46500, format('SELECT * FROM facts f LEFT JOIN scd2_asof_known(NULL::h, f.at, %L) k ON k.id = f.id', :'early'));

-- Parallel workers give the same rows, and one entity can be read beside them.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT v, count(*), count(_available_until) FROM scd2_asof_known(NULL::h, now(), :'early') GROUP BY 1;
SELECT v, (SELECT count(*) FROM facts) FROM scd2_as_known(NULL::h, :'early', '"20"');
-- What does not fit in work_mem spills.
SET work_mem = '64kB';
SELECT action, count(*), count(DISTINCT written_at) FROM scd2_revisions(NULL::h) GROUP BY 1 ORDER BY 1;
SELECT v, count(*), count(_available_until) FROM scd2_as_known(NULL::h, :'early') GROUP BY 1;
\set ECHO none
\i test/teardown.sql
