\set ECHO none
\i test/setup.sql
\set ECHO all
-- What goes along when a column follows its source's type, and what stands in the way.
CREATE ROLE regress_scd2_follower;
CREATE ROLE regress_scd2_loader;
GRANT ALL ON src TO PUBLIC;
SET ROLE regress_scd2_follower;

-- Remembered events, rejects and the view, when the key, the time and the rank all become text.
CALL restart('effective_column => ''ts'', order_by => ''{seq}'', on_late => ''reject'', on_schema_change => ''follow''');
SELECT load('7:A@1#1 7:A@10#9 8:A@1');
SELECT load('7:C@3#1');
GRANT SELECT ON h_current TO regress_scd2_loader;
COMMENT ON VIEW h_current IS 'kept';
CREATE VIEW texts AS SELECT CASE id WHEN 9 THEN 'X' ELSE id::text END AS id, v, ts::text, seq::text, gone FROM src;
SELECT stage('7:B@5#1 7:D@10#10 9:A@1');
SET client_min_messages = warning;
BEGIN READ ONLY;
SELECT counts(m) FROM scd2_merge('h', 'texts', on_late => 'restate', dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'texts', true, t(30), on_late => 'restate', dry_run => true) m;
SELECT counts(m) FROM scd2_replace_window('h', 'texts', t(0), t(20), dry_run => true) m;
ROLLBACK;
BEGIN;
SELECT counts(m) FROM scd2_merge('h', 'texts', true, t(30), on_late => 'restate') m;
ROLLBACK;
BEGIN;
SELECT counts(m) FROM scd2_replace_window('h', 'texts', t(0), t(20)) m;
ROLLBACK;
RESET client_min_messages;
SELECT counts(m) FROM scd2_merge('h', 'texts', on_late => 'restate') m;
SELECT key FROM scd2_rejects('h');
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline(), columns('h_current'), (SELECT count(*) FROM scd2_check('h'));
SELECT has_table_privilege('regress_scd2_loader', 'h_current', 'SELECT'), obj_description('h_current'::regclass);

-- A value that only a remembered event or a reject has counts too.
CREATE TABLE notes (id int, v text, note text, ts timestamptz);
CREATE VIEW numbers AS SELECT id, v, 1 AS note, t(20) AS ts FROM notes WHERE false;
SELECT scd2_track('n', 'notes', '{id}', effective_column => 'ts', ignore => '{note}', on_late => 'reject', on_schema_change => 'follow');
INSERT INTO notes VALUES (1, 'A', '1', t(1)), (1, 'A', 'x', t(5)), (2, 'A', '1', t(5));
SELECT counts(m) FROM scd2_merge('n', 'notes') m;
SELECT counts(m) FROM scd2_merge('n', 'numbers') m;
SELECT scd2_erase('n', '{"id": 1}');
TRUNCATE notes;
INSERT INTO notes VALUES (2, 'B', 'y', t(1));
SELECT counts(m) FROM scd2_merge('n', 'notes') m;
SELECT counts(m) FROM scd2_merge('n', 'numbers') m;

-- An event's time must stay the same instant.  A day starts in the business zone.
CREATE TABLE days AS SELECT 1 AS id, 'A' AS v, date '2025-01-01' AS ts;
SELECT scd2_track('d', 'days', '{id}', 'Asia/Tokyo', 'ts', source_time_zone => 'UTC', on_schema_change => 'follow');
SELECT counts(m) FROM scd2_merge('d', 'days') m;
ALTER TABLE days ALTER ts TYPE timestamp;
SELECT counts(m) FROM scd2_merge('d', 'days') m;
ALTER TABLE days ALTER ts TYPE timestamptz USING ts AT TIME ZONE 'Asia/Tokyo';
SELECT counts(m) FROM scd2_merge('d', 'days', dry_run => true) m;
SELECT counts(m) FROM scd2_merge('d', 'days') m;

-- A table of one's own: partitions, indexes, a limit, a default and a collation.
CREATE TABLE own (id int, region text, code varchar(2), size int DEFAULT 0) PARTITION BY LIST (region);
CREATE TABLE own_rest PARTITION OF own DEFAULT;
CREATE INDEX by_size ON own (size);
CREATE TABLE wide AS SELECT 1 AS id, 'n' AS region, 'ab'::varchar(2) AS code, 5 AS size;
SELECT scd2_track('own', 'wide', '{id}', on_schema_change => 'follow');
SELECT counts(m) FROM scd2_merge('own', 'wide') m;
ALTER TABLE wide ALTER id TYPE text, ALTER code TYPE text, ALTER size TYPE text COLLATE "C", ADD extra int;
INSERT INTO wide VALUES ('X', 's', 'long', 'XL');
SET search_path = pg_catalog;
SELECT test.counts(m) FROM public.scd2_merge('test.own', 'test.wide') m;
SET search_path = test, public;
SELECT columns('own_rest'), pg_collation_for(size), 'by_size'::regclass FROM own LIMIT 1;

-- Other objects keep the type.  Values that fit are loaded, and the error for another names the objects.
CREATE TABLE stg AS SELECT 1 AS id, 5 AS "A b";
SELECT scd2_track('b', 'stg', '{id}', on_schema_change => 'follow');
SELECT counts(m) FROM scd2_merge('b', 'stg') m;
CREATE VIEW report AS SELECT id FROM b_current;
ALTER TABLE b ADD CONSTRAINT positive CHECK ("A b" > 0);
CREATE INDEX large ON b (id) WHERE "A b" > 9;
CREATE INDEX hashed ON b USING hash ("A b");
ALTER TABLE stg ALTER "A b" TYPE text;
SELECT counts(m) FROM scd2_merge('b', 'stg') m;
UPDATE stg SET "A b" = 'x';
SELECT scd2_merge('b', 'stg');
DROP VIEW report;
DROP INDEX large, hashed;
ALTER TABLE b DROP CONSTRAINT positive;
-- So does a caller who is not the owner.
GRANT ALL ON b, stg TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT scd2_merge('b', 'stg');
SET ROLE regress_scd2_follower;
SELECT counts(m) FROM scd2_merge('b', 'stg') m;
-- And a partition key, a default of the old type, and a domain.
CREATE DOMAIN small AS int CHECK (VALUE < 10);
CREATE TABLE fixed (id int, a text DEFAULT 'none', b small) PARTITION BY RANGE (id);
CREATE TABLE fixed_rest PARTITION OF fixed DEFAULT;
CREATE TABLE loose AS SELECT '1' AS id, 1 AS a, '1' AS b;
SELECT scd2_track('fixed', 'loose', '{id}', on_schema_change => 'follow');
SELECT counts(m) FROM scd2_merge('fixed', 'loose') m;
UPDATE loose SET id = 'x';
SET client_min_messages = warning;
SELECT scd2_merge('fixed', 'loose');
RESET client_min_messages;

-- Triggers follow at the next write, for any writer.
CREATE TABLE one (id int PRIMARY KEY, v boolean, seq int);
CREATE TABLE two (LIKE one INCLUDING ALL);
GRANT INSERT ON one TO regress_scd2_loader;
INSERT INTO one VALUES (1, true, 10);
SELECT scd2_track('fed', 'one', '{id}', watermark_column => 'seq', on_schema_change => 'follow');
SELECT counts(m) FROM scd2_merge('fed', 'one') m;
SELECT FROM scd2_attach('fed', 'one', true);
ALTER TABLE one ALTER id TYPE text, ALTER seq TYPE text;
SET ROLE regress_scd2_loader;
INSERT INTO one VALUES ('A', false, '3');
SET ROLE regress_scd2_follower;
DELETE FROM one WHERE id = '1';
SELECT id, v, _deleted FROM fed ORDER BY _version_id;
-- The watermark came along, so the row is stale.
SELECT counts(m) FROM scd2_merge('fed', 'one') m;
-- A trigger that has seen no value of the new type looks again.
TRUNCATE one;
ALTER TABLE one ALTER v TYPE text;
INSERT INTO one VALUES ('B', NULL, '4');
INSERT INTO one VALUES ('C', 'maybe', '5');
-- Two staging tables that disagree settle on the broader type.
SELECT FROM scd2_detach('fed', 'one');
SELECT FROM scd2_attach('fed', 'one') a;
SET client_min_messages = warning;
SELECT FROM scd2_attach('fed', 'two') a;
INSERT INTO two VALUES (2, true, 6);
INSERT INTO one VALUES ('D', 'no', '7');
SELECT pg_relation_filenode('fed') AS file \gset
INSERT INTO two VALUES (3, true, 8);
INSERT INTO one VALUES ('E', 'no', '9');
SELECT columns('fed'), pg_relation_filenode('fed') = :file, string_agg(id, ' ' ORDER BY id) FROM fed_current;

RESET ROLE;
DROP SCHEMA test CASCADE;
DROP ROLE regress_scd2_follower, regress_scd2_loader;
