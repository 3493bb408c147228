\set ECHO none
\i test/setup.sql
\set ECHO all
-- Under on_schema_change 'follow', a column that the source lacks is not compared, and is null in later versions.
CREATE VIEW narrow AS SELECT id, v, ts, gone FROM src;
CREATE FUNCTION load_narrow(rows text, at numeric DEFAULT NULL, complete boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    result text;
BEGIN
    PERFORM stage(rows);
    result := (SELECT counts(m) FROM scd2_merge('h', 'narrow', complete, t(at), max_deleted => 1) m);
    RETURN concat(result, ' => ', timeline('concat(v, seq)'));
END $$;

-- 1 repeats, 2 changes, 3 is deleted and comes back, and 4 is new.
CALL restart('on_schema_change => ''follow'', deleted_column => ''gone''');
SELECT load('1:A#1 2:B#2 3:C#3', at => 1);
SELECT counts(scd2_merge('h', 'narrow', at => t(2)));
SELECT load_narrow('1:A 2:X 3:- 4:D', 3);
SELECT load_narrow('1:A 2:X 3:C 4:D', 4);
SELECT load_narrow('1:A 2:X 3:C 4:D', 4);
SELECT load('1:A#1 2:X#2', at => 5);

-- In event time, a repeated or quiet event changes nothing, and a late one leaves its neighbours their values.
CALL restart('on_schema_change => ''follow'', effective_column => ''ts'', on_late => ''restate''');
SELECT load('1:A@1#1 1:A@9#1 2:B@5#2');
SELECT load_narrow('1:A@1 1:A@9 1:A@12 1:C@15 2:B@2');
SELECT load_narrow('1:A@1 1:A@9 1:A@12 1:C@15 2:B@2');
SELECT load_narrow('1:X@5');

-- An overwrite column is not erased from the past.
CALL restart('on_schema_change => ''follow'', overwrite => ''{seq}''');
SELECT load('A#1', at => 1);
SELECT load_narrow('B', 2);
SELECT load('B#2', at => 3), timeline('concat(v, seq)');

-- Triggers do the same.
CALL restart('on_schema_change => ''follow''');
SELECT load('A#1', at => 1);
CREATE TABLE staging (LIKE narrow);
SELECT inserted FROM scd2_attach('h', 'staging');
INSERT INTO staging VALUES (1, 'A', NULL, false);
UPDATE staging SET v = 'B';
SELECT v, seq FROM h ORDER BY _available_from;

-- Partial rows omit the column instead.
CALL restart('on_schema_change => ''follow''');
SELECT FROM scd2_configure('h', '{"keep_if_null": ["v"]}');
SELECT load('A#1', at => 1);
SELECT counts(scd2_merge('h', 'narrow', at => t(2)));
SELECT load_narrow('B', 3);

-- A renamed column is one less and one new, and the two fold into one.
CALL restart('on_schema_change => ''follow''');
SELECT load('1:A#1 2:B#2 3:C#3', at => 1);
CREATE VIEW renamed AS SELECT id, v, ts, seq AS n, gone FROM src;
SELECT stage('1:A#1 2:X');
SELECT counts(scd2_merge('h', 'renamed', at => t(2)));
SELECT scd2_rename_column('h', 'seq', 'n');
SELECT timeline('concat(v, n)');
\set ECHO none
\i test/teardown.sql
