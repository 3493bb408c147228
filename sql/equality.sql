\set ECHO none
\i test/setup.sql
\set ECHO all
-- Merges each value in turn into a history of that type, and says which made a version.
CREATE FUNCTION versions(type text, VARIADIC literals text[]) RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    literal text;
    result text[];
BEGIN
    DROP TABLE IF EXISTS typed, typed_history CASCADE;
    EXECUTE format('CREATE TABLE typed (id int, v %s)', type);
    PERFORM scd2_track('typed_history', 'typed', '{id}');
    FOREACH literal IN ARRAY literals LOOP
        EXECUTE format('DELETE FROM typed; INSERT INTO typed VALUES (1, %L)', literal);
        result := result || (SELECT CASE unchanged WHEN 1 THEN 'same' ELSE 'new' END FROM scd2_merge('typed_history', 'typed', true));
    END LOOP;
    RETURN array_to_string(result, ' ');
END $$;

SELECT versions('text', NULL, NULL, NULL, '', NULL);
SELECT versions('numeric', '1.0', '1.00', '1.01', 'NaN', 'NaN');
SELECT versions('float8', '0', '-0', 'NaN', 'NaN');
SELECT versions('char(5)', 'a', 'a  ', 'b');
SELECT versions('json', '{"a": 1, "b": 2}', '{"a": 1, "b": 2}', '{ "b":2.0,"a":1}', '{"a": 2}');
-- json that jsonb cannot hold is compared as text.
SELECT versions('json', '"\u0000"', '"\u0000"', '"\ud800"', '"\ud83d\ud83d"', '1e999999', '"\ud83d\ude00"', ' "\uD83D\uDE00"');
SELECT versions('json[]', '{"[1]",NULL}', '{"[ 1 ]",NULL}', '{"[1]"}', '[2:2]={"[1]"}');
-- The "=" of box compares areas, and point has none.
SELECT versions('box', '(0,0),(1,4)', '(0,0),(1,4)', '(0,0),(2,2)');
SELECT versions('point', '(1,2)', '(1,2)', '(2,1)');
CREATE TYPE mixed AS (n numeric, j json, p point);
SELECT versions('mixed', '(1.0,[1],"(1,2)")', '(1.00,[ 1],"(1,2)")', '(1,[1],)', '(,,)', NULL);
SELECT versions('numeric[]', '{1.0}', '{1.00}', '{1,1}');

-- How a value is stored never matters, not even inside a composite.
CREATE TYPE nested AS (j json, body text);
CREATE TABLE packed (id int, body text, inside nested);
CREATE TABLE outside (LIKE packed);
ALTER TABLE outside ALTER body SET STORAGE EXTERNAL, ALTER inside SET STORAGE EXTERNAL;
INSERT INTO packed VALUES (1, repeat('x', 100000));
UPDATE packed SET inside = ROW('1', body);
INSERT INTO outside VALUES (1, repeat('x', 100000), ROW('1', repeat('x', 100000)));
SELECT scd2_track('big', 'packed', '{id}');
SELECT counts(m) FROM scd2_merge('big', 'packed', true) m;
SELECT counts(m) FROM scd2_merge('big', 'outside', true) m;
SELECT counts(m) FROM scd2_merge('big', 'outside') m;
UPDATE outside SET body = overlay(body PLACING 'y' FROM 99999);
SELECT counts(m) FROM scd2_merge('big', 'outside', true) m;
-- The history has its own copy.
DROP TABLE packed, outside;
SELECT length(body), right(body, 3), length((inside).body) FROM big ORDER BY _available_from;

-- Keys go by their type's equality too, whatever their bytes.
CREATE TABLE numbered (id numeric, v text);
SELECT scd2_track('n', 'numbered', '{id}');
INSERT INTO numbered VALUES (1.0, 'A');
SELECT counts(m) FROM scd2_merge('n', 'numbered', true) m;
UPDATE numbered SET id = 1.00;
SELECT counts(m) FROM scd2_merge('n', 'numbered', true) m;
INSERT INTO numbered VALUES (1.0, 'A'), (1.000, 'B');
SELECT counts(m) FROM scd2_merge('n', 'numbered', true) m;
\set ECHO none
\i test/teardown.sql
