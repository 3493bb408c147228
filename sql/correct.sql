\set ECHO none
\i test/setup.sql
\i test/correcting.sql
\set ECHO all
-- A span splits versions at its bounds.  The earlier part keeps its id.
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', order_by => ''{seq}'', on_late => ''restate''');
SELECT load('A@10 A@20 B@30 2:A@10');
SELECT *, timeline() FROM scd2_correct('h', '{"id": 1, "v": "X"}', t(15), t(35), dry_run => true);
SELECT count(*) FROM pg_class WHERE relname LIKE 'h\_scd2\_corrections%';
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X"}', t(15), t(35), reason => 'a typing error');
SELECT timeline('v || _version_id');
SELECT kind, source_rows, restated, unchanged, notices FROM scd2_runs WHERE history = 'h'::regclass AND kind = 'correct';
SELECT fix('X', 15, 35);
SELECT * FROM scd2_check('h');
-- Repeats are judged against the source's values, and late rows get the corrected ones.
SELECT load('A@10 A@20 B@30', on_late => 'error');
SELECT load('X@20', on_late => 'error');
SELECT load('C@17');
SELECT load('C@12');
-- A later correction takes the place of an earlier one, and removes no version.
SELECT fix('Y', 11, 40);
SELECT fix('Z', 16, 18);

-- Without bounds every version is corrected, until the source's value changes.
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', on_late => ''restate''');
SELECT load('A@10 B@20');
SELECT fix('X');
SELECT load('B@20 B@30');
SELECT load('C@5 D@25');
SELECT load('-@40');
SELECT load('B@50');
SELECT load('E@60');
SELECT load('B@70');
-- A rewind reopens such a correction, and drops those in its range.
SELECT fix('Y', 65);
SELECT * FROM scd2_rewind('h', t(60));
SELECT timeline(), load('B@70');
-- A window shows what the source says.
SELECT counts(r) FROM scd2_replace_window('h', stage('F@22 B@24'), t(22), t(28)) r;
SELECT timeline();
SELECT * FROM scd2_rewind('h', '-infinity'::timestamptz);
SELECT count(*) FROM h_scd2_corrections;

-- It makes no time in which an entity was live.  A late row in its span is still corrected.
SELECT load('A@10 -@20 A@30');
SELECT fix('X', 0, 25);
SELECT load('B@5 B@22');
-- An event that is older than a correction does not end it.
SELECT fix('Y', 50);
SELECT load('C@40');
SELECT load('C@55 D@60');

-- Sync time.
CALL restart('ignore => ''{ts}'', overwrite => ''{seq}''');
SELECT load('A#1 2:A#1', true, 10), load('B#1 2:A#1', true, 20);
SELECT fix('X', 15);
SELECT load('B#1 2:A#1', true, 30);
SELECT load('2:A#1', true, 40);
SELECT load('B#1 2:A#1', true, 50);
SELECT load('X#1 2:A#1', true, 60);
-- A load that replaces the one that ended a correction brings it back.
SELECT load('B#1 2:A#1', true, 60);
SELECT load('C#1 2:A#1', true, 70);
-- An overwrite column changes in place, corrected or not.
SELECT * FROM scd2_correct('h', '{"id": 2, "seq": 7}', t(65));
SELECT load('2:A#1', at => 80) IS NOT NULL, timeline('v || seq');
SELECT load('2:A#2', at => 90) IS NOT NULL, timeline('v || seq');

-- A complete load's scope goes by the source's values.
CALL restart();
SELECT load('1:A 2:A 3:B', at => 10), fix('B');
SELECT counts(m), timeline() FROM scd2_merge('h', stage('3:B'), true, t(20), scope => '{v}') m;
SELECT counts(m), timeline() FROM scd2_merge('h', stage('2:A'), true, t(30), scope => '{v}') m;

-- Triggers notice a history's first correction.
CALL restart();
CREATE TABLE staging (LIKE src);
SELECT counts(a) FROM scd2_attach('h', 'staging') a;
INSERT INTO staging VALUES (1, 'A');
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X"}');
UPDATE staging SET v = 'A';
SELECT v FROM h ORDER BY _available_from;
BEGIN;
UPDATE staging SET v = 'B';
SELECT v FROM h ORDER BY _available_from;
UPDATE staging SET v = 'A';
COMMIT;
SELECT v FROM h ORDER BY _available_from;
UPDATE staging SET seq = 1;
UPDATE staging SET v = 'C';
SELECT v, seq FROM h ORDER BY _available_from;
DROP TABLE staging;

-- Partial rows take over the source's values, not the corrected ones.
CALL restart('effective_column => ''ts'', on_late => ''restate''');
SELECT scd2_configure('h', '{"keep_if_null": ["seq"]}') IS NOT NULL;
SELECT load('A@10#1');
SELECT * FROM scd2_correct('h', '{"id": 1, "seq": 9}', t(10), t(25));
SELECT load('B@20 C@30') IS NOT NULL, timeline('v || seq');
SELECT load('A@15#2') IS NOT NULL, timeline('v || seq');

-- Deleting an entity by hand, or every row, takes its corrections along.
CALL restart();
SELECT load('1:A 2:A', at => 10), fix('X');
DELETE FROM h WHERE id = 1;
SELECT load('1:A', at => 20), fix('X');
TRUNCATE h;
SELECT load('1:A', at => 30);
-- A value that was changed by hand stays.
SELECT fix('X', 40);
SELECT fix('Y', 50);
UPDATE h SET seq = 5 WHERE _available_until IS NULL;
SELECT load('1:A#6', at => 60) IS NOT NULL, timeline('concat(v, seq)');
\set ECHO none
\i test/teardown.sql
