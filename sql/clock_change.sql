\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE FUNCTION is_marked() RETURNS boolean LANGUAGE sql
RETURN (SELECT encode(tgargs, 'escape') LIKE '%clock_changed_at%' FROM pg_trigger WHERE tgrelid = to_regclass('h'));

-- From sync time to event time.  Stored times stay, and new rows bring their own.
CALL restart('watermark_column => ''seq''');
SELECT load('1:A@1#1 2:B@2#2', at => 10);
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts');
SELECT scd2_configure('h', '{"effective_column": "ts"}') ->> 'effective_column', is_marked();
SELECT clock, watermark FROM scd2_tables;
SELECT load('1:C@15#3');
SELECT load('2:X@5#4');
SELECT load('1:C@20#5');

-- Back again.  Remembered events go, and a late reject stays listed.
SELECT load('1:L@17#6', on_late => 'reject');
SELECT scd2_configure('h', '{"effective_column": null}') ->> 'effective_column', is_marked();
SELECT to_regclass('h_scd2_events'), (SELECT watermark FROM scd2_tables);
SELECT counts(scd2_replay('h')), (SELECT count(*) FROM scd2_rejects('h'));
SELECT load('1:D@21#7', at => 12);
SELECT load('1:D@21#7', at => 30);
SELECT count(*) FROM scd2_check('h');

-- A version from sync time starts later than its row, which is not late when it comes again.
-- 1 repeats its open version, 2 an earlier one too, and 3 its deletion.
CALL restart('ignore => ''{ts}'', deleted_column => ''gone''');
SELECT load('1:A@1 2:B@2 3:C@3', at => 10);
SELECT load('2:X@12 3:-@13', at => 20);
SELECT FROM scd2_configure('h', '{"effective_column": "ts"}');
SELECT load('1:A@1 2:X@12 3:-@13');
SELECT load('1:A@1 2:B@2 2:X@12 3:C@3 3:-@13');
SELECT load('1:A@1 2:X@12', true, 30);
SELECT load('1:A@1', on_late => 'restate');
SELECT load('1:Z@1');

-- That holds while the source has such rows, but not for versions of the new clock.
SELECT load('1:A@1 1:D@40');
SELECT load('1:A@1 1:D@40');
SELECT load('1:D@35');

-- An old row shows that its entity is there, and triggers know it too.
SELECT load('1:D@40', true, 50);
SELECT load('1:D@40 2:X@12', true, 60);
CREATE TABLE attached (LIKE src);
SELECT inserted FROM scd2_attach('h', 'attached');
INSERT INTO attached VALUES (2, 'X', t(12), NULL, false);
SELECT timeline();
DROP TABLE attached;

-- From one column to another.  Events and rejects keep their times.
ALTER TABLE src ADD logged timestamptz GENERATED ALWAYS AS (t(seq)) STORED;
CALL restart('effective_column => ''ts'', ignore => ''{seq,logged}'', on_late => ''reject''');
SELECT load('A@1#2 A@8#9');
SELECT load('B@4#5');
SELECT scd2_configure('h', '{"effective_column": "logged", "ignore": ["seq", "ts"]}') ->> 'effective_column';
SELECT load('C@3#20');
SELECT counts(scd2_replay('h'));
SELECT timeline();
ALTER TABLE src DROP logged;

-- A version that has yet to start would hide the changes that come before it.
CALL restart('effective_column => ''ts'', max_future => ''1000 years''');
SELECT load('A@1 B@2000000');
SELECT scd2_configure('h', '{"effective_column": null}');
SELECT scd2_rewind('h', now());
SELECT scd2_configure('h', '{"effective_column": null, "ignore": ["ts"]}') ->> 'effective_column';

-- An emptied history is as one that never changed its clock.
SELECT scd2_configure('h', '{"effective_column": "ts"}') ->> 'effective_column', is_marked();
TRUNCATE h;
SELECT load('A@5');
SELECT is_marked();
SELECT load('A@3', on_late => 'restate');

-- Triggers go by the new clock, so their table must have its column.
CALL restart();
CREATE TABLE staging (id int PRIMARY KEY, v text);
SELECT inserted FROM scd2_attach('h', 'staging');
SELECT load('A@1', at => 1);
SELECT scd2_configure('h', '{"effective_column": "ts"}');
ALTER TABLE staging ADD ts timestamptz;
SELECT scd2_configure('h', '{"effective_column": "ts"}') ->> 'effective_column';
INSERT INTO staging VALUES (1, 'B', t(7));
SELECT timeline();
\set ECHO none
\i test/teardown.sql
