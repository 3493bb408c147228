\set ECHO none
\i test/setup.sql
\set ECHO all
-- The source as it is after the rename.  The value "0" stands for a null, and seq is tracked.
CREATE VIEW renamed AS SELECT id, nullif(v, '0') AS w, ts, seq, gone FROM src;
CREATE FUNCTION load_renamed(rows text, at numeric DEFAULT NULL, on_late text DEFAULT NULL, complete boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    PERFORM stage(rows);
    RETURN (SELECT counts(m) FROM scd2_merge('h', 'renamed', complete, t(at), on_late => on_late) m);
END $$;
CREATE FUNCTION shown() RETURNS text LANGUAGE sql RETURN timeline('coalesce(w, ''0'')');
CREATE ROLE regress_scd2_reader;

-- Sync time.  1 repeats, 2 changes, 3 becomes null later, 4 is null from the first load
-- with the new name, 5 is deleted since, 6 is not loaded again, and 7 is new.
CALL restart('deleted_column => ''gone''');
SELECT load('1:A 2:B 3:C 4:D 5:E 6:F', at => 1);
SELECT load_renamed('1:A 2:X 3:C 4:0#1 5:- 7:G', 2);
SELECT load_renamed('3:0', 3);
GRANT SELECT (v, w) ON h_current TO regress_scd2_reader;
COMMENT ON COLUMN h_current.v IS 'kept';
COMMENT ON COLUMN h_current.w IS 'dropped';
CREATE TABLE before AS SELECT _version_id, _available_from, _recorded_at FROM h;
CREATE VIEW report AS SELECT w FROM h;
SELECT scd2_rename_column('h', 'v', 'w');
DROP VIEW report;
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown();
SELECT (SELECT count(*) FROM h), count(*) FROM h NATURAL JOIN before;
SELECT columns('h_current'), col_description('h_current'::regclass, 2), has_column_privilege('regress_scd2_reader', 'h_current', 'w', 'SELECT');
SELECT load_renamed('1:A 2:X 3:0 4:0#1 6:F 7:G', 4), (SELECT count(*) FROM scd2_check('h'));
SELECT scd2_rename_column('h', 'v', 'w');

-- Event time.  1 is filled in, 2 becomes null with a version and 3 without, 4 has a late
-- row before an old event, and 5 has rejects under both names.
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', on_late => ''reject''');
SELECT load('1:A@1 2:B@1 3:C@1 4:D@1 4:D@9 5:E@1 5:E@9');
SELECT load('5:L@3');
SELECT load_renamed('1:A@1 1:A@8 2:0@5#1 3:0@5');
SELECT load_renamed('4:X@5#1', on_late => 'restate');
SELECT load_renamed('5:M@5 5:0@7#1');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown();
SELECT source_row - 'ts' FROM scd2_rejects('h');
SELECT load_renamed('1:A@1 1:A@8 2:0@5#1 3:0@5 4:D@9 5:L@3 5:M@5'), (SELECT count(*) FROM scd2_rejects('h'));
SELECT counts(scd2_replay('h'));
SELECT load_renamed('1:Y@4', on_late => 'restate');
SELECT shown();

-- A return has the values of the version before the absence.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1 2:B@1');
SELECT load('2:B@1', true, 5);
SELECT load_renamed('1:0@1 2:B@1', 7, complete => true);
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown();

-- While the source has both, a null in the new column does not hide the old one's value.
CREATE TABLE both_names (id int, v text, w text, n int);
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
SELECT scd2_track('h', 'both_names', '{id}');
INSERT INTO both_names VALUES (1, 'A', NULL, 0), (2, 'B', NULL, 0), (3, 'C', NULL, 0);
SELECT counts(scd2_merge('h', 'both_names', at => t(1)));
UPDATE both_names SET n = 1, w = CASE id WHEN 1 THEN v END, v = CASE id WHEN 3 THEN 'X' ELSE v END;
SELECT counts(scd2_merge('h', 'both_names', at => t(2)));
BEGIN;
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown();
ROLLBACK;

-- Two values that were loaded together cannot both stay.
UPDATE both_names SET v = 'Y', w = 'Z' WHERE id = 2;
SELECT counts(scd2_merge('h', 'both_names', at => t(3)));
SELECT scd2_rename_column('h', 'v', 'w');
SELECT scd2_rename_column('h', 'v', 'id');
SELECT scd2_rename_column('h', 'id', 'n');

-- A delete row that was loaded as a live one stays so, until it is loaded again.
CALL restart('effective_column => ''ts'', deleted_column => ''gone''');
SELECT load('A@1');
CREATE VIEW flagged AS SELECT id, v, ts, seq, gone AS removed FROM src;
SELECT stage('-@5');
SELECT counts(scd2_merge('h', 'flagged'));
SELECT scd2_rename_column('h', 'gone', 'removed');
SELECT scd2_rewind('h', t(5));
SELECT counts(scd2_merge('h', 'flagged'));
SELECT timeline();

-- Values must fit the old column's type.
CALL restart();
SELECT load('A#1', at => 1);
ALTER TABLE h ADD n text, ADD day date;
INSERT INTO h (id, n, _available_from, _deleted, _recorded_at) VALUES (2, '7.5', t(2), false, now());
SELECT scd2_rename_column('h', 'seq', 'n');
SELECT scd2_rename_column('h', 'ts', 'day');
UPDATE h SET n = '007' WHERE id = 2;
SELECT scd2_rename_column('h', 'seq', 'n');
SELECT timeline('n'), columns('h');

SET client_min_messages = warning;
DROP TABLE h CASCADE;
DROP ROLE regress_scd2_reader;
\set ECHO none
\i test/teardown.sql
