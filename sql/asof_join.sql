\set ECHO none
\i test/setup.sql
\i test/joins.sql
\set ECHO all
SET max_parallel_workers_per_gather = 0;

-- 100 entities with 50 versions each.  Version n lasts from hour 10n to 10n + 10, and every seventh is a tombstone.
INSERT INTO src (id, v, ts, gone) SELECT id, n, t(10 * n), n % 7 = 6 FROM generate_series(1, 100) id, generate_series(0, 49) n;
CALL restart($$effective_column => 'ts', deleted_column => 'gone', time_zone => 'Asia/Tokyo'$$);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
CREATE TABLE facts AS SELECT n, n % 110 AS id, t(n % 521 - 5) AS at, t(n % 521)::date AS day FROM generate_series(1, 5000) n;
CREATE TABLE few AS SELECT * FROM facts WHERE n IN (1, 5, 14, 15, 65, 105, 520);
CREATE TABLE once AS SELECT n AS id, t(0) AS _available_from, NULL::timestamptz AS _available_until FROM generate_series(1, 5000) n;
ANALYZE h, facts, few, once;

\set joined 'SELECT n, h.v FROM facts f LEFT JOIN scd2_asof(NULL::h, f.at) h ON h.id = f.id'
\set valid 'scd2_valid_at(h._available_from, h._available_until, f.at)'
EXPLAIN (COSTS OFF) :joined;

-- Before the first version, at its start, at its last hour, at the next, in a tombstone, of no entity, and in the open one.
SELECT hours(at), j.v FROM (:joined OFFSET 0) j JOIN few USING (n) ORDER BY n;

-- The planner picks it by cost: not for one version each, nor for few facts.
SELECT join_types(:'joined'), join_types('SELECT FROM facts f JOIN h ON h.id = f.id AND ' || :'valid');
SELECT join_types('SELECT FROM facts f JOIN once h ON h.id = f.id AND ' || :'valid');
SELECT join_types('SELECT FROM (TABLE few LIMIT 1) f LEFT JOIN scd2_asof(NULL::h, f.at) h ON h.id = f.id');

-- Its estimate is one version for each fact.
SELECT j -> 'Plan Rows' FROM asof_joins(:'joined') j;

-- It can be turned off, and a statement that does not name scd2 never gets it.
SET scd2.enable_asof_join = off;
SELECT join_types(:'joined');
RESET scd2.enable_asof_join;
SELECT join_types('SELECT FROM facts f JOIN h ON h.id = f.id AND _available_from <= at AND (_available_until IS NULL OR _available_until > at)');

-- The forms that users write.  The last three have no key, a volatile moment, and extend_first.
SELECT check_join(replace(query, 'VALID', :'valid')) FROM unnest(ARRAY[
    'SELECT n, h.* FROM facts f, scd2_asof(NULL::h, f.at, include_deleted => true) h WHERE f.id = h.id',
    'SELECT n, h FROM facts f LEFT JOIN scd2_asof(NULL::h, f.day) h USING (id)',
    'SELECT n, h.v FROM facts f LEFT JOIN scd2_month_end_snapshot(NULL::h, f.day) h USING (id)',
    'SELECT n, h.v FROM h JOIN facts f ON VALID AND h.id = f.id::bigint + 1',
    'SELECT n, h.v FROM h RIGHT JOIN facts f ON VALID AND h.id = f.id AND h.v::int < n % 50 AND n > 99',
    'SELECT n, h.v FROM facts f LEFT JOIN h ON VALID AND h.id = f.id WHERE coalesce(h.v, ''1'') LIKE ''1%'' AND n > 0',
    'SELECT n FROM facts f WHERE EXISTS (SELECT FROM h WHERE h.id % 3 = f.id AND VALID)',
    'SELECT n FROM facts f LEFT JOIN scd2_asof(NULL::h, f.at) h USING (id) WHERE h.id IS NULL',
    'SELECT n, h.v FROM facts f JOIN h ON h.id = f.id AND scd2_valid_at(_available_from, _available_until, (SELECT at OFFSET 0))',
    'SELECT n, h.v, g.v FROM facts f LEFT JOIN scd2_asof(NULL::h, f.at) h USING (id) LEFT JOIN scd2_asof(NULL::h, f.at) g ON g.id = h.v::int',
    'SELECT a.n, j.* FROM few a LEFT JOIN (SELECT n, coalesce(h.v, ''none''), h.v FROM facts f LEFT JOIN h ON h.id = f.id AND VALID) j USING (n)',
    'SELECT n, h.one FROM facts f LEFT JOIN (SELECT *, 1 AS one FROM h) h ON h.id = f.id AND VALID',
    'SELECT a.n, (SELECT count(*) FROM facts f JOIN h ON h.id = f.id AND VALID AND h.v::int < a.n AND f.n > a.n) FROM few a',
    'SELECT n, count(*) FROM few f JOIN h ON VALID GROUP BY n',
    'SELECT n, h.v FROM few f JOIN h ON h.id = f.id AND scd2_valid_at(_available_from, _available_until, at + random() * interval ''0'')',
    'SELECT n, h.v FROM few f JOIN scd2_asof(NULL::h, f.at, extend_first => true) h USING (id)']) query;

-- A condition on the fact is tested before its moment is computed.
CREATE TABLE texts AS SELECT n, id, n % 10 > 0 AS is_dated, CASE WHEN n % 10 > 0 THEN at::text ELSE 'n/a' END AS at FROM facts;
ANALYZE texts;
SELECT join_types(query), length(rows_of(query)) > 0
FROM CAST('SELECT n, h.v FROM texts f LEFT JOIN scd2_asof(NULL::h, f.at::timestamptz) h ON h.id = f.id AND is_dated' AS text) query;

-- A trigger that changes an inserted row leaves the fact's other matches alone.
CREATE TABLE pairs AS SELECT id AS key, _available_from AS since, _available_until + interval '10 hours' AS until FROM h;
CREATE TABLE copies (LIKE facts, LIKE pairs) PARTITION BY LIST (n);
CREATE TABLE all_copies PARTITION OF copies DEFAULT;
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := -NEW.id; RETURN NEW; END';
CREATE TRIGGER negate BEFORE INSERT ON copies FOR EACH ROW EXECUTE FUNCTION negate();
ANALYZE pairs;
\set paired 'SELECT * FROM facts JOIN pairs ON key = id AND scd2_valid_at(since, until, at)'
INSERT INTO copies :paired;
SELECT join_types('INSERT INTO copies ' || :'paired'), rows_of('SELECT n, -id, at, day, key, since, until FROM copies') = rows_by_predicate(:'paired');

-- It stays within the memory of a hash table, by batches.
SET work_mem = '64kB';
SELECT check_join(:'joined'), (j ->> 'Batches')::int > 1, (j ->> 'Peak Memory Usage')::int <= 129 FROM asof_joins(:'joined', 'ANALYZE') j;

-- One key's versions cannot be split.
SELECT check_join('SELECT n, count(*) FROM few f JOIN h ON h.id * 0 = f.id * 0 AND ' || :'valid' || ' GROUP BY n');

-- A cursor goes on where it was, and can scroll.
BEGIN;
DECLARE forward NO SCROLL CURSOR FOR :joined;
DECLARE scrolling SCROLL CURSOR FOR :joined;
MOVE 10 IN forward;
MOVE ALL IN forward;
\echo :ROW_COUNT
MOVE ALL IN scrolling;
MOVE BACKWARD ALL IN scrolling;
\echo :ROW_COUNT
COMMIT;

-- Workers share the join, or each reads all versions.  Either also runs when no worker is free, and stops early.
CALL favour_workers();
SELECT check_join(:'joined'), count(*) FROM (:joined LIMIT 3) j;
SET parallel_leader_participation = off;
SELECT check_join(:'joined');
RESET parallel_leader_participation;
SET max_parallel_workers = 0;
SELECT check_join(:'joined');
RESET max_parallel_workers;

-- A nested loop runs a shared join again.
SET enable_material = off;
\set again 'SELECT * FROM (VALUES (1), (2), (3)) v LEFT JOIN (SELECT count(v), sum(n) FROM (' :joined ') j) c ON true'
SELECT check_join(:'again');
RESET enable_material;
RESET work_mem;
ALTER TABLE h SET (parallel_workers = 0);
SELECT check_join(:'joined'), j -> 'Plans' -> 0 -> 'Parallel Aware' FROM asof_joins(:'joined') j;
SET max_parallel_workers_per_gather = 0;

-- It stamps facts.  A partitioned table that is being updated gets another join.
ALTER TABLE facts ADD v text;
CREATE TABLE parted (LIKE facts) PARTITION BY LIST ((n % 2));
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
INSERT INTO parted TABLE facts;
ANALYZE parted;
\set stamp ' f SET v = h.v FROM h WHERE h.id = f.id AND NOT h._deleted AND ' :valid
SELECT join_types('UPDATE facts' || :'stamp'), join_types('UPDATE parted' || :'stamp');
UPDATE facts :stamp;
UPDATE parted :stamp;
SELECT rows_of('SELECT n, v FROM ' || name) = rows_by_predicate(:'joined') FROM unnest('{facts,parted}'::text[]) name;
SELECT check_join(replace(:'joined', 'facts', 'parted'));

-- A purged history warns, also of facts that no version matches.
SELECT FROM scd2_purge('h', t(100));
SELECT join_types(:'joined'), count(*), count(v) FROM (:joined) j;
SET client_min_messages = error;
SELECT check_join(:'joined');

-- A connection gets it for scd2_valid_at before any other call.
\c
SET search_path = test, public;
SELECT join_types('SELECT FROM facts f JOIN h ON h.id = f.id AND ' || :'valid');
\set ECHO none
\i test/teardown.sql
