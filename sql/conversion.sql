\set ECHO none
\i test/setup.sql
\set ECHO all
-- Loads a value of one type into a history column of another, and shows what came of it.
CREATE FUNCTION into_type(target text, source text, VARIADIC literals text[]) RETURNS SETOF text
LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    DROP TABLE IF EXISTS typed, c CASCADE;
    EXECUTE format('CREATE TABLE c (id bigint, v %s); CREATE TABLE typed AS SELECT id, v::%s'
                   ' FROM unnest(%L::text[]) WITH ORDINALITY u (v, id)', target, source, literals);
    PERFORM scd2_track('c', 'typed', '{id}', time_zone => 'America/Sao_Paulo', source_time_zone => 'Asia/Tokyo',
                       on_invalid => 'reject', on_schema_change => 'ignore');
    PERFORM scd2_merge('c', 'typed');
    RETURN QUERY EXECUTE 'SELECT x FROM (SELECT id, coalesce(v::text, ''NULL'') FROM c UNION ALL'
        ' SELECT (key ->> ''id'')::bigint, replace(reason, '' in column "v"'', '''') FROM scd2_rejects(''c'')) r (id, x) ORDER BY id';
END $$;

SELECT into_type('int', 'text', '7', ' -7 ', '+7.00', '1e3', '', '7.5', '3000000000', '1.234,56', '1,234', 'seven');
SELECT into_type('numeric', 'text', '1.50', ' .5', 'NaN', '1.234,56', '1 000');
SELECT into_type('float8', 'text', '0.1', '0.10000000000000001', '0.1234567890123456789');
SELECT into_type('real', 'int', '16777216', '16777217');
SELECT into_type('float8', 'real', '0.1');
SELECT into_type('bigint', 'float8', '2', '2.5');
SELECT into_type('boolean', 'text', 'TRUE', ' f ', 'Yes', '0', 'maybe');
SELECT into_type('boolean', 'int', '0', '1', '2');

-- Times: a date starts a business day, and a time without a zone is in source_time_zone.
SELECT into_type('timestamptz', 'text', '2025-03-10T14:00:00Z', ' 2025-03-10 14:00:00.5-03 ', '2025-03-10  14:00 +05:30',
                 '20250310T140000Z', '2025-03-10 14:00:00 UTC', '2025-03-10 14:00', '2025-03-10', 'infinity');
SELECT into_type('timestamptz', 'text', '03/04/2025', '3.4.25', '2025-02-30', '2025-03', '2025-03-10 25:00',
                 '2025-03-10 14:00 BRT', 'now', '2025-03-10 14:00:00.1234567Z');
SELECT into_type('timestamptz', 'timestamp', '2025-03-10 14:00');
SELECT into_type('timestamp', 'timestamptz', '2025-03-10 14:00Z');
SELECT into_type('date', 'timestamp', '2025-03-10 00:00', '2025-03-10 00:01');
SELECT into_type('date', 'timestamptz', '2025-03-10 03:00Z', '2025-03-10 00:00Z');
SELECT into_type('date', 'text', '2025-03-10', '2025-03-10T00:00:00', '2025-03-10 10:00');

-- Text does not depend on the connection.
SET timezone = 'Asia/Tokyo';
SET datestyle = 'German';
SELECT into_type('text', 'timestamptz', '2025-03-10 14:00Z');
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT into_type('text', 'boolean', 'true');
SELECT into_type('text', 'char(4)', 'a');

-- Anything else must survive the way back.
SELECT into_type('jsonb', 'json', '{"b": 1, "a": 2}');
SELECT into_type('int[]', 'numeric[]', '{1,2}', '{1.5}');
SELECT into_type('uuid', 'text', ' A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11 ', 'x');
SELECT into_type('int', 'point', '(1,2)');
SELECT into_type('"char"', 'text', 'a', 'ab');

-- Input functions that round, cut or guess are not trusted, alone or inside arrays and ranges.
SELECT into_type('time', 'text', '10:00', '2:30 PM', '10:00:00-03', '2025-03-10 14:00', '10:00:00.1234567', 'now');
SELECT into_type('timetz', 'text', '10:00-03', '10:00');
SELECT into_type('interval', 'text', '2 hours', '0.0000004 seconds', '0.5 microseconds');
SELECT into_type('money', 'text', '1.5', '$1.50', '1.005', '1,50');
SELECT into_type('real[]', 'text', '{1.5,NULL}', '{}', '{16777217}', '1.5');
SELECT into_type('date[]', 'text', '{2025-03-10}', '{03/04/05}', '{"2025-03-10 14:00"}');
SELECT into_type('timestamptz[]', 'timestamp[]', '{"2025-03-10 14:00"}');
SELECT into_type('tstzrange', 'text', '[2025-03-10 14:00-03,)', '[2025-03-10 14:00,)');
SELECT into_type('daterange', 'text', '[2025-03-10,2025-03-12]', '[03/04/25,)', '[today,)', '["2025-03-10 10:00",)');
SELECT into_type('tsrange', 'text', '["2025-03-10 10:00","2025-03-11 10:00:00.5")', '["2025-03-10 10:00+03",)');
CREATE TYPE pair AS (n numeric(4, 1), day date);
SELECT into_type('pair', 'text', '(1.2,2025-03-10)', '(1.26,)', '(,today)');

-- The limits of a table that the user made never round or cut.
SELECT into_type('varchar(3)', 'text', 'abc', 'abcd', 'abc ');
SELECT into_type('numeric(4,1)', 'numeric', '1.50', '1.55');
SELECT into_type('timestamptz(0)', 'timestamptz', '2025-03-10 14:00:00.5Z');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
SELECT into_type('positive', 'int', '1', '-1');

-- A staging table of text, as a CSV load leaves it, gives the same history as a typed one.
CREATE TABLE typed_rows (id int, amount numeric, active boolean, ts timestamptz, seq bigint, gone boolean);
INSERT INTO typed_rows VALUES (1, 1.5, true, t(1), 9, false), (1, 2, true, t(1), 10, false), (1, 2, false, t(2), 1, NULL),
                              (2, NULL, true, t(1), 1, false), (2, NULL, NULL, t(3), 1, true);
CREATE TABLE text_rows (id text, amount text, active text, ts text, seq text, gone text);
INSERT INTO text_rows VALUES (' 1', '1.5', 'TRUE', '2025-01-01T01:00:00Z', '9', 'False'),
                             ('1 ', '2', 't', '2024-12-31 22:00:00.000-03:00', '10', 'false'),
                             ('1', '2.0', 'False', ' 2025-01-01 02:00+00 ', '1', ''),
                             ('2', '', 'true', '2025-01-01 01:00:00.0000001', '1', 'f'),
                             ('2', 'n/a', '', '2025-01-01t03:00z', '1', 'True');
SELECT scd2_track(name, 'typed_rows', '{id}', effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone')
FROM unnest('{from_typed,from_text}'::text[]) name;
SELECT counts(m) FROM scd2_merge('from_typed', 'typed_rows') m;
SELECT counts(m) FROM scd2_merge('from_text', 'text_rows') m;
SELECT timeline('ROW(amount, active)', 'from_typed') UNION ALL SELECT timeline('ROW(amount::int, active)', 'from_text');

-- An ambiguous value names the column and the cause, and nothing is written.
SET client_min_messages = warning;
INSERT INTO text_rows VALUES ('3', '1.234,56', 't', '2025-01-01 04:00Z');
SELECT scd2_merge('from_text', 'text_rows');
UPDATE text_rows SET amount = '1', ts = '03/04/2025' WHERE id = '3';
SELECT scd2_merge('from_text', 'text_rows');
SELECT count(*) FROM from_text;

-- A history of text ranks as its typed twin would: numbers as numbers, times as times.
CREATE TABLE ranked (id int, v text, ts text, rank text);
SELECT scd2_track('h', 'ranked', '{id}', effective_column => 'ts', order_by => '{rank}', on_late => 'reject');
INSERT INTO ranked VALUES (1, 'A', t(1), '9'), (1, 'B', t(1), '10'), (2, 'A', t(1), '2025-01-01T09:00:00Z'),
                          (2, 'B', t(1), '2025-01-01 07:00:00-03'), (3, 'A', t(1), '0001E5'), (3, 'B', t(1), '0001F0'),
                          (4, 'A', t(1), '9999999.0'), (4, 'B', t(1), '1.0E7');
SELECT counts(m) FROM scd2_merge('h', 'ranked') m;
DELETE FROM ranked;
INSERT INTO ranked VALUES (1, 'X', t(0), '9');
SELECT counts(m) FROM scd2_merge('h', 'ranked') m;
INSERT INTO ranked VALUES (1, 'Y', t(0), '10'), (1, 'C', t(1), '8');
SELECT counts(m) FROM scd2_merge('h', 'ranked', on_late => 'restate') m;
SELECT timeline(), (SELECT count(*) FROM scd2_rejects('h'));
\set ECHO none
\i test/teardown.sql
