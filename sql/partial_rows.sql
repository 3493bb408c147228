-- Rows that omit columns.
\set ECHO none
\i test/setup.sql
\i test/partial.sql
\set ECHO all

-- A late row's values flow forward to the next event that carries the column.
CALL start('{"keep_if_null": ["*"]}');
SELECT load('11@1 .2@20');
SELECT load('2.@10');
SELECT load('3.@30 4.@5');
SELECT load('11@1 .2@20 2.@10 3.@30 4.@5');
-- An event that changed nothing stops the flow of the columns that it carries.
SELECT load('2:11@1 2:1.@10 2:.1@12');
SELECT load('2:22@5');
-- With no earlier event a column is null, until one comes.
CALL start('{"keep_if_null": ["a", "b"]}');
SELECT load('.2@20');
SELECT load('1.@10');
-- Values cross a deletion, and an absence.
SELECT load('-@30 .3@40');
SELECT load('', true, 50);
SELECT load('.4@60');
SELECT load('5.@25');
-- So does an ignored value that no version shows.
CALL start('{"keep_if_null": ["*"], "ignore": ["b"]}');
SELECT load('11@1 .2@5');
SELECT load('', true, 10);
SELECT load('3.@20');

-- At one instant, each column comes from the highest row that carries it.
CALL start('{"keep_if_null": ["*"]}');
SELECT load('11@5#1 .2@5#2');
SELECT load('.3@5#4');
SELECT load('44@5#3');
SELECT load('55@5#2');
-- At equal rank the later load wins, column by column.
SELECT load('.6@5#4');
-- In one load, rows of equal rank go together, unless they differ in a column.
SELECT load('7.@6#1 .7@6#1');
SELECT load('8.@7#1 98@7#1');
SELECT load('8.@7#1 -@7#1');
SELECT load('8.@7#1 98@7#1 1.@7#2');
-- A row that a delete outranks still gives its columns to later rows.
SELECT load('22@8#1 -@8#2 .3@9');

-- An outranked row that changes a stored value is late.  A replay knows what it omitted.
CALL start('{"keep_if_null": ["*"]}', $$effective_column => 'ts'$$);
SELECT load('11@1 .2@5#2');
SELECT load('1.@5#1');
SELECT load('3.@5#2');
SELECT load('3.@3 .4@2', on_late => 'reject');
SELECT counts(r) || ' => ' || timeline() FROM scd2_replay('h') r;

-- Rows that lose under dedupe 'latest', or in sync time, give their columns too.
CALL start('{"keep_if_null": ["*"]}', $$effective_column => 'ts', dedupe => 'latest'$$);
SELECT load('11@1 2.@2 .3@3');
CALL start('{"keep_if_null": ["*"]}', $$ignore => '{ts}'$$);
SELECT load('11#1 2.#2', at => 1);
SELECT load('.3', at => 2);
SELECT load('.. 2:1.', true, 3);
SELECT load('2:..', true, 4);
SELECT load('4.', at => 5);

-- A window and a rewind take away what their rows gave to later ones.
CALL start('{"keep_if_null": ["*"]}');
SELECT load('11@1 2.@10 .2@20');
SELECT counts(r) || ' => ' || timeline() FROM scd2_replace_window('h', stage('.3@12'), t(5), t(15)) r;
SELECT timeline() FROM scd2_rewind('h', t(12));
SELECT load('4.@30');

-- Triggers.
CALL start('{"keep_if_null": ["*"]}');
DELETE FROM src;
SELECT scd2_attach('h', 'src') IS NOT NULL;
INSERT INTO src VALUES (1, '1', '1', t(1)), (1, NULL, '2', t(20));
INSERT INTO src VALUES (1, '2', NULL, t(10));
SELECT timeline();
SELECT scd2_detach('h', 'src') IS NOT NULL;

-- Only the listed columns keep their values.  With a placeholder, a null is a value.
CALL start('{"keep_if_null": ["b"]}');
SELECT load('11@1 ..@2');
CALL start('{"keep_if_value": "?"}');
SELECT load('11@1 ?.@2 2?@3');

-- Events from before rows were partial count as whole.  Afterwards a null is a value again.
CALL start('{}');
SELECT load('11@1 .2@20 .2@25');
SELECT scd2_configure('h', '{"keep_if_null": ["*"]}') IS NOT NULL;
SELECT load('2.@10 3.@30');
SELECT load('.4@22', on_late => 'reject');
SELECT scd2_configure('h', '{"keep_if_null": null}') IS NOT NULL;
SELECT counts(r) FROM scd2_replay('h') r;
SELECT scd2_configure('h', '{"keep_if_null": null}') IS NOT NULL;
SELECT load('.5@40');

-- A placeholder is found before conversion, so it need not fit its column.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
CREATE TABLE typed (id int, ts timestamptz, n int, j jsonb, bytes bytea, tags text[]);
CREATE TABLE raw (id int, ts timestamptz, n text, j jsonb, bytes bytea, tags text[]);
SELECT scd2_track('h', 'typed', '{id}', effective_column => 'ts', on_schema_change => 'ignore');
SELECT scd2_configure('h', '{"keep_if_value": "n/a"}') IS NOT NULL;
INSERT INTO raw VALUES (1, t(1), '7', '{"x": 1}', '\x00', '{p,q}'), (1, t(2), 'n/a', '"n/a"', 'n/a', '{n/a}'),
                       (1, t(3), '8', '["n/a"]', 'n/a', '{n/a,r}');
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT n, j, bytes, tags FROM h ORDER BY _available_from;

-- The list of sent columns, in each form.  Names are matched as a source's are.
CREATE FUNCTION sent(type text, list text) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h, listed CASCADE;
    EXECUTE format('CREATE TABLE listed AS SELECT * FROM (VALUES (1, %L, %1$L, t(1), NULL), (1, %L, NULL, t(2), %L::%s)) v (id, a, b, ts, names)',
                   1, 2, list, type);
    PERFORM scd2_track('h', 'listed', '{id}', effective_column => 'ts');
    PERFORM scd2_configure('h', '{"sent_column": "names"}');
    PERFORM scd2_merge('h', 'listed');
    RETURN timeline();
END $$;
SELECT type, list, sent(type, list) FROM (VALUES
    ('text[]', '{a}'), ('text[]', '{b,NULL}'), ('text[]', '{}'), ('text[]', NULL), ('varchar[]', '{A,other}'),
    ('jsonb', '["a"]'), ('jsonb', 'null'), ('json', '["id", "b"]'), ('text', '["a"]'), ('text', '{a}'), ('text', ' ')) v (type, list);
SELECT sent('text', 'a,b');
SELECT sent('jsonb', '{"a": true}');
SELECT sent('jsonb', '[1]');

-- A column that the source lacks is omitted, so a late value flows past such a row.
CALL start('{"keep_if_value": "?"}');
CREATE VIEW only_b AS SELECT id, b, ts, seq, gone FROM src;
SELECT load('11@1');
SELECT counts(m) FROM stage('92@20'), scd2_merge('h', 'only_b') m;
SELECT load('2?@10');
