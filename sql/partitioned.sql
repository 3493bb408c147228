\set ECHO none
\i test/setup.sql
\set ECHO all
-- Partitioned by a value that changes: the key alone cannot be unique, yet one version is open.
CREATE TABLE h (id int, v text) PARTITION BY LIST (v);
CREATE TABLE h_a PARTITION OF h FOR VALUES IN ('A');
CREATE TABLE h_rest (v text, id int);
ALTER TABLE h ATTACH PARTITION h_rest DEFAULT;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT regexp_replace(indexdef, 'INDEX .* USING', '') FROM pg_indexes WHERE schemaname = 'test' AND tablename = 'h' ORDER BY 1;
SELECT load('1:A@1 2:B@1', true, 1);
SELECT load('1:B@2 2:A@2', true, 2);
SELECT load('1:A@3', true, 3);
-- A correction moves its version to another partition.
SELECT load('1:C@3');
SELECT tableoid::regclass, id, v FROM h WHERE _available_until IS NULL ORDER BY id;
SELECT v FROM scd2_asof(NULL::h, t(2)) ORDER BY id;
SELECT count(*) = count(DISTINCT _version_id) FROM h;

-- Partitioned by time: what can be unique is.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
CREATE TABLE h (LIKE src, _available_from timestamptz) PARTITION BY RANGE (_available_from);
CREATE TABLE h_early PARTITION OF h FOR VALUES FROM (MINVALUE) TO (t(10));
CREATE TABLE h_late PARTITION OF h FOR VALUES FROM (t(10)) TO (t(20));
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT regexp_replace(indexdef, 'INDEX .* USING', '') FROM pg_indexes WHERE schemaname = 'test' AND tablename = 'h' ORDER BY 1;
SELECT load('A@1 B@15');
SELECT load('B@5');
SELECT count(*) FROM h_late;
-- A row for which there is no partition fails the whole load.
\set VERBOSITY sqlstate
SELECT load('C@25');
SELECT timeline();

-- A partition key cannot be widened, so its values are converted.
DROP TABLE h CASCADE;
CREATE TABLE h (LIKE src) PARTITION BY HASH (id);
CREATE TABLE h_all PARTITION OF h FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT scd2_track('h', 'src', '{id}');
ALTER TABLE src ALTER id TYPE bigint, ALTER seq TYPE bigint;
SELECT load('A', at => 1);
SELECT columns('h');
\set ECHO none
\i test/teardown.sql
