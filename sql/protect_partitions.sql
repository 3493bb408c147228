\set ECHO none
\i test/setup.sql
\set ECHO all
\set VERBOSITY terse
SET client_min_messages = warning;
CREATE ROLE regress_scd2_keeper;
CREATE ROLE regress_scd2_loader;
GRANT ALL ON src TO PUBLIC;
SET ROLE regress_scd2_keeper;
CREATE VIEW guards AS SELECT string_agg(tgrelid::regclass::text, ' ' ORDER BY tgrelid::regclass::text) FROM pg_trigger WHERE tgname = 'scd2_protect' AND tgrelid::regclass::text !~ '_scd2_';

CREATE TABLE h (LIKE src, _available_from timestamptz) PARTITION BY RANGE (_available_from);
CREATE TABLE h_0 PARTITION OF h FOR VALUES FROM (MINVALUE) TO (t(10));
CREATE TABLE h_10 PARTITION OF h FOR VALUES FROM (t(10)) TO (t(20)) PARTITION BY LIST (id);
CREATE TABLE h_10_rest PARTITION OF h_10 DEFAULT;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
TABLE guards;

-- Partitions that come later are guarded at once, however they come.
CREATE TABLE h_20 PARTITION OF h FOR VALUES FROM (t(20)) TO (t(30));
CREATE TABLE h_10_two PARTITION OF h_10 FOR VALUES IN (2);
CREATE TABLE h_30 (LIKE h) PARTITION BY LIST (id);
CREATE TABLE h_30_rest PARTITION OF h_30 DEFAULT;
ALTER TABLE h ATTACH PARTITION h_30 FOR VALUES FROM (t(30)) TO (t(40));
RESET ROLE;
CREATE SCHEMA later CREATE TABLE h_40 PARTITION OF test.h FOR VALUES FROM (test.t(40)) TO (test.t(50));
SET ROLE regress_scd2_keeper;
TABLE guards;

-- A loader that owns nothing writes to them, and moves a version between them.  It cannot lift protection.
GRANT SELECT, INSERT, UPDATE, DELETE ON h TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT load('1:A@1 1:B@15 1:C@25 1:D@35 1:E@45 2:A@15');
SELECT load('1:B@5');
DELETE FROM h;
SELECT scd2_configure('h', '{"protect": false}');
SET ROLE regress_scd2_keeper;

DELETE FROM h_0;
UPDATE h_10 SET v = 'X';
INSERT INTO h_10_two SELECT * FROM h_10_two;
TRUNCATE h_20;
TRUNCATE h_30_rest;
DROP TABLE h_20;
DROP TABLE h_10;
DROP TABLE h_30_rest;
ALTER TABLE h DETACH PARTITION h_0;
ALTER TABLE h DETACH PARTITION h_0 CONCURRENTLY;
ALTER TABLE h_10 DETACH PARTITION h_10_two;
ALTER TABLE h_0 SET UNLOGGED;
ALTER TABLE h_0 RENAME TO h_early;
RESET ROLE;
ALTER TABLE h DROP v CASCADE;
DROP SCHEMA later CASCADE;
DROP OWNED BY regress_scd2_keeper CASCADE;
SELECT timeline();

-- The view shows a partition that has no trigger, and scd2_track gives it one.
DROP TRIGGER scd2_protect ON h_20;
SELECT protected FROM scd2_status;
SELECT scd2_track('h', 'src', '{id}');
SELECT protected FROM scd2_status;

-- To drop a partition on purpose.
SET ROLE regress_scd2_keeper;
BEGIN;
SELECT scd2_configure('h', '{"protect": false}') ? 'protect';
TABLE guards;
DROP TABLE h_early;
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
COMMIT;
TABLE guards;

-- Once the settings trigger is gone, the partitions' triggers refuse nothing.
DROP TRIGGER scd2_settings ON h;
TRUNCATE h_20;
DROP TABLE h CASCADE;

-- Children by inheritance.
CALL restart();
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
CREATE TABLE child () INHERITS (h);
CREATE TABLE stepchild (LIKE h);
ALTER TABLE stepchild INHERIT h;
DELETE FROM child;
TRUNCATE stepchild;
ALTER TABLE child NO INHERIT h;
DROP TABLE child;
SELECT scd2_configure('h', '{"protect": false}') ? 'protect';

-- What is there already, and cannot be guarded, gives a warning.  DDL on the parent is still refused.
CREATE TABLE parent (v text);
ALTER TABLE h INHERIT parent;
ALTER TABLE child SET UNLOGGED;
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
DROP TABLE parent CASCADE;
ALTER TABLE parent ALTER v TYPE int USING 0;
SELECT scd2_configure('h', '{"protect": false}') ? 'protect';

RESET ROLE;
DROP SCHEMA later;
DROP OWNED BY regress_scd2_keeper, regress_scd2_loader CASCADE;
DROP ROLE regress_scd2_keeper, regress_scd2_loader;
\set ECHO none
\i test/teardown.sql
