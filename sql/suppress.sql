\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = warning;
-- A suppressed entity's rows are unchanged, and what is stored of it stays as it is.
CALL restart($$effective_column => 'ts', deleted_column => 'gone'$$);
SELECT scd2_suppress('h', '3', enabled => false), to_regclass('h_scd2_suppressions');
SELECT scd2_suppress('h', '3'), scd2_suppress('h', '3');
SELECT load('1:A@1 2:A@1 3:A@1');
SELECT scd2_suppress('h', '[{"id": 1}, {"id": 3}, {"id": 1}]');
SELECT load('1:B@0 1:B@2 1:C@2 1:D 1:-@3 2:B@2 3:A@1');
-- Nor is it absent, or gone from a window.  A rewind reaches it.
SELECT load('2:B@2', complete => true, at => 5);
SELECT counts(w), timeline() FROM scd2_replace_window('h', stage('1:X@1 2:X@1'), t(0), t(9)) w;
SELECT * FROM scd2_rewind('h', t(0));
-- The list outlasts an erasure, TRUNCATE and a change of clock.
SELECT scd2_erase('h', '1');
TRUNCATE h;
SELECT scd2_track('h', 'src', '{id}', effective_column => '');
SELECT load('1:A 2:A 3:A', at => 1);
SELECT scd2_suppress('h', '[{"id": 1}, {"id": 2}]', enabled => false);
SELECT load('1:A 2:A 3:A', at => 2);
SELECT kind, notices FROM scd2_runs WHERE kind LIKE '%suppress' ORDER BY run_id;
TRUNCATE h;
SELECT scd2_track('h', 'src', '{id,seq}');

-- Columns are blanked in new rows.  A known event is not late for that, and keeps its value.
CALL restart($$effective_column => 'ts'$$);
SELECT load('1:Ann@1 1:Ann@2 2:Bea@1');
SELECT scd2_suppress('h', '1', '{v}'), scd2_suppress('h', '1', '{v}'), scd2_suppress('h', '1', '{v,seq}');
SELECT load('1:Ann@1 1:Ann@2 2:Bea@1');
SELECT load('1:Ann@3 1:Cid@4 2:Cid@4');
SELECT scd2_suppress('h', '1', '{seq}', false), scd2_suppress('h', '1', '{seq}', false);
SELECT _scd2_kind, _scd2_nulls, id FROM h_scd2_suppressions ORDER BY _scd2_suppression;
-- Once it is lifted, the rows that were blanked are corrections like any other.
SELECT scd2_suppress('h', '1', '{v}', false);
SELECT count(*) FROM h_scd2_suppressions;
SELECT load('1:Ann@3 1:Cid@4', on_late => 'restate');

-- No error or reject shows a suppressed value, and a replay brings none in.
CREATE TABLE people (id int, ts timestamptz, phone bigint, age int);
CREATE TABLE raw (id text, ts text, "Phone" text, age text);
DROP TABLE h CASCADE;
SELECT scd2_track('h', 'people', '{id}', effective_column => 'ts', on_late => 'reject');
SET client_min_messages = error;
INSERT INTO raw VALUES (1, t(5), '5550001', 30), (2, t(5), '5550002', 40);
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
INSERT INTO raw VALUES (1, t(1), '5550003', 29), (2, t(1), '5550004', 39);
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT scd2_suppress('h', '1', '{phone}'), scd2_suppress('h', '2');
SELECT counts(r), timeline($$concat_ws('/', age, phone)$$) FROM scd2_replay('h') r;
TRUNCATE raw;
INSERT INTO raw VALUES (1, t(6), '555-0005', 31), ('02', 'never', '555-0006', 'old'), (1, t(5), '5550001', 99);
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT scd2_track('h', 'people', '{id}', on_invalid => 'reject');
INSERT INTO raw VALUES (1, t(7), '555-0007', 'old'), (1, 'never', '5550008', 32);
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT _scd2_reason, _scd2_row - 'ts', phone FROM h_scd2_rejects ORDER BY _scd2_at;
SET client_min_messages = warning;

-- A blanked column says nothing of a scope.
CALL restart();
SELECT counts(m) FROM scd2_merge('h', stage('1:A#7 2:A 3:A#7'), at => t(1)) m;
SELECT scd2_suppress('h', '1', '{seq}');
SELECT counts(m), timeline() FROM scd2_merge('h', stage('1:A#7'), true, t(2), scope => '{seq}') m;

-- Triggers heed the list at once, and forget it with a rollback.
CALL restart($$effective_column => 'ts', ignore => '{seq}'$$);
CREATE TABLE staging (LIKE src, PRIMARY KEY (id));
SELECT counts(a) FROM scd2_attach('h', 'staging', deletes => true) a;
INSERT INTO staging VALUES (1, 'A', t(1)), (2, 'A', t(1)), (3, 'A', t(1));
SELECT scd2_suppress('h', '1'), scd2_suppress('h', '2', '{v}');
UPDATE staging SET v = 'B', ts = t(2);
BEGIN;
SELECT scd2_suppress('h', '3');
UPDATE staging SET v = 'C', ts = t(3);
ROLLBACK;
UPDATE staging SET v = 'D', ts = t(4);
DELETE FROM staging WHERE id = 1;
SELECT timeline();
-- A long list and a long load go through the filter, which a later entry renews.
SELECT scd2_suppress('h', jsonb_agg(jsonb_build_object('id', n))) FROM generate_series(100, 3000, 2) n;
INSERT INTO staging SELECT n, 'A', t(1) FROM generate_series(100, 3000) n;
SELECT scd2_suppress('h', '5000');
INSERT INTO staging VALUES (5000, 'A', t(1));
SELECT count(*), count(*) FILTER (WHERE id % 2 = 0) FROM h WHERE id >= 100;
DROP TABLE staging;

-- An import and stacked exports are loads too.
CALL restart();
CREATE TABLE theirs AS SELECT id, 'A' AS v, t(1) AS since, NULL::timestamptz AS until FROM generate_series(1, 3) id;
SELECT scd2_adopt('adopted', 'theirs', '{id}', from_column => 'since', until_column => 'until');
SELECT scd2_suppress('h', '1'), scd2_suppress('h', '2', '{v}');
SELECT *, timeline() FROM scd2_import('h', 'adopted');
SELECT scd2_configure('h', '{"export_column": "ts"}') IS NOT NULL;
SELECT counts(m) FROM scd2_merge('h', stage('1:B 1:B@2 2:B@2 3:B@2')) m;
SELECT timeline();

-- Keys compare as the history's do, also in a dry run that would widen them.
DROP TABLE h CASCADE;
CREATE TABLE priced (id numeric, shop text, v text);
SELECT scd2_track('h', 'priced', '{shop,id}');
SELECT scd2_suppress('h', '{"id": 1.0, "shop": "a"}');
INSERT INTO priced VALUES (1.00, 'a', 'A'), (1, 'b', 'B');
SET scd2.filter = 'tiny';
SELECT counts(m), timeline() FROM scd2_merge('h', 'priced', at => t(1)) m;
RESET scd2.filter;
CALL restart();
SELECT scd2_suppress('h', '1');
SELECT stage('A');
CREATE VIEW wider AS SELECT n AS id, v, ts, seq, gone FROM src, unnest('{1,1.5,5000000000}'::numeric[]) n;
SELECT counts(m) FROM scd2_merge('h', 'wider', dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'wider') m;

-- Only the owner can read the list, though any writer can add to it and is bound by it.
CREATE ROLE regress_scd2_keeper;
CREATE ROLE regress_scd2_clerk;
GRANT ALL ON src TO PUBLIC;
DROP TABLE h CASCADE;
SET ROLE regress_scd2_keeper;
CALL restart();
GRANT SELECT ON h TO regress_scd2_clerk;
SET ROLE regress_scd2_clerk;
\set VERBOSITY terse
SELECT scd2_suppress('h', '1');
SELECT scd2_redact('h', '1', '{v}');
RESET ROLE;
GRANT ALL ON h TO regress_scd2_clerk;
SET ROLE regress_scd2_clerk;
SELECT scd2_suppress('h', '1'), load('1:A 2:A', at => 1), scd2_redact('h', '2', '{v}');
RESET ROLE;
GRANT SELECT ON ALL TABLES IN SCHEMA test TO regress_scd2_clerk;
SET ROLE regress_scd2_clerk;
SELECT id FROM h_scd2_suppressions;
SELECT count(*) FROM h_scd2_suppressions_link;
SELECT id FROM h_scd2_redactions;
SET ROLE regress_scd2_keeper;
SELECT id FROM h_scd2_suppressions;
SELECT scd2_suppress('h', '1', '{id}');
SELECT scd2_suppress('h', '1', '{}');
SELECT scd2_suppress('h', '1', enabled => NULL);
SELECT scd2_suppress('h', NULL);
RESET ROLE;
DROP OWNED BY regress_scd2_keeper, regress_scd2_clerk CASCADE;
DROP ROLE regress_scd2_keeper, regress_scd2_clerk;
\set ECHO none
\i test/teardown.sql
