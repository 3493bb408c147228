-- Partial rows among other settings, and as tables and settings change.
\set ECHO none
\i test/setup.sql
\i test/partial.sql
\set ECHO all

-- A column that no row omits can be tracked too.  Rows that differ only there contradict each other.
CALL restart($$effective_column => 'ts', order_by => '{seq}', deleted_column => 'b', deleted_values => '{x}', track => '{a,b}'$$);
SELECT scd2_configure('h', '{"keep_if_null": ["a"]}') IS NOT NULL;
SELECT load('11@1');
SELECT load('12@1');
SELECT load('.2@1', on_late => 'restate');
SELECT load('13@2 .4@2');
-- An outranked row has no say in it.
SELECT load('.5@3#2');
SELECT load('16@3#1');
-- It keeps its previous value if the source lacks it.
CREATE VIEW without_b AS SELECT id, a, ts, seq, gone FROM src;
SELECT counts(m) || ' => ' || timeline() FROM stage('1.@4 2.@5'), scd2_merge('h', 'without_b') m;

-- When a column begins to be tracked, later rows take its latest value, which no version had.
CALL start('{"keep_if_null": ["*"], "ignore": ["b"]}');
SELECT load('11@1 .2@2 .3@3');
SELECT scd2_configure('h', '{"ignore": null}') IS NOT NULL;
SELECT load('3.@5');
SELECT load('11@1 .2@2 .3@3');
-- The reverse loses nothing.
SELECT scd2_configure('h', '{"ignore": ["b"]}') IS NOT NULL;
SELECT load('4.@6');

-- A feed that comes again with a new column fills it in, and is not late.
CALL start('{"keep_if_null": ["*"]}', $$effective_column => 'ts'$$);
SELECT load('11@1 .2@5 3.@9#1 .4@9#2');
CREATE VIEW wider AS SELECT *, CASE WHEN seq IS DISTINCT FROM 2 THEN hours(ts) END AS c FROM src;
SELECT counts(m) || ' => ' || timeline_of('concat(a, b, c)') FROM scd2_merge('h', 'wider') m;
SELECT counts(m) FROM scd2_merge('h', 'wider') m;
-- Another value there is late.
CREATE VIEW other AS SELECT *, 'x' AS c FROM src WHERE ts = t(5);
SELECT counts(m) FROM scd2_merge('h', 'other') m;

-- What rows carry follows renamed columns.  Here the two change places.
CALL start('{"keep_if_null": ["*"]}');
SELECT load('11@1 .2@20');
ALTER TABLE h RENAME a TO c;
ALTER TABLE h RENAME b TO a;
ALTER TABLE h RENAME c TO b;
SELECT load('87@10');

-- An invalid row stays set aside until a row of its instant gives what it would have given.
CALL start('{"keep_if_null": ["*"]}', $$effective_column => 'ts', on_late => 'restate', on_invalid => 'reject'$$);
SET client_min_messages = error;
SELECT load('11@1 2.@5#1 3.@5#1');
SELECT load('.5@5#2');
SELECT count(*) FROM scd2_rejects('h');
SELECT load('2.@5#1');
SELECT count(*) FROM scd2_rejects('h');

DROP TABLE h CASCADE;
CREATE TABLE typed (id int, ts timestamptz, n int, v text, sent text);
CREATE TABLE raw (id int, ts timestamptz, n text, v text, sent text);
SELECT scd2_track('h', 'typed', '{id}', effective_column => 'ts', on_late => 'restate', on_invalid => 'reject', on_schema_change => 'ignore');
SELECT scd2_configure('h', '{"keep_if_null": ["*"], "sent_column": "sent"}') IS NOT NULL;
INSERT INTO raw VALUES (1, t(1), 'many', NULL, NULL), (2, t(1), '1', 'A', 'n and v');
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
TRUNCATE raw;
INSERT INTO raw VALUES (1, t(1), NULL, 'A', NULL), (2, t(1), '1', 'A', '{n}');
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT key FROM scd2_rejects('h');
UPDATE raw SET n = '7' WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT count(*) FROM scd2_rejects('h');

-- A sent_column must be able to list names, and do nothing else.
SELECT scd2_configure('h', '{"sent_column": "n"}');
SELECT scd2_configure('h', '{"sent_column": "v", "order_by": ["v"]}');

-- It may have any names, also one that was too long for a column.
DROP TABLE h CASCADE;
CREATE TABLE odd ("k'1" text, "K 2" int, ts timestamptz, sent text[], "a,""b" text, "NULL" text,
                  a_name_that_is_longer_than_the_sixty_three_bytes_that_a_column_may_have text);
SELECT scd2_track('h', 'odd', ARRAY['k''1', 'K 2'], effective_column => 'ts', on_late => 'restate');
SELECT scd2_configure('h', '{"sent_column": "sent"}') IS NOT NULL;
INSERT INTO odd VALUES ('k', 1, t(2), '{a_name_that_is_longer_than_the_sixty_three_bytes_that_a_column_may_have}', '2', '2', '2'),
                       ('k', 1, t(3), ARRAY['NULL'], '3', '3', '3');
SELECT counts(m) FROM scd2_merge('h', 'odd') m;
INSERT INTO odd VALUES ('k', 1, t(1), NULL, '1', '1', '1');
SELECT counts(m) FROM scd2_merge('h', 'odd') m;
SELECT "a,""b", "NULL", a_name_that_is_longer_than_the_sixty_three_bytes_that_a_column_may_have FROM h ORDER BY _available_from;
