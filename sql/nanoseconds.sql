-- epoch_unit 'ns': times finer than the server's.
\set ECHO none
\i test/setup.sql
\set ECHO all

-- That many nanoseconds after time n.
CREATE FUNCTION ns(n numeric, more bigint) RETURNS bigint LANGUAGE sql
RETURN (1735689600 + n * 3600) * 1000000000 + more;
CREATE PROCEDURE forget() LANGUAGE sql SET client_min_messages = warning AS 'DROP TABLE h CASCADE';
CREATE TABLE feed (id int, v text, at bigint, seq int);
SELECT scd2_track('h', 'feed', '{id}', effective_column => 'at', epoch_unit => 'ns', order_by => '{seq}');
CREATE FUNCTION send(v text, at bigint, seq int DEFAULT NULL, source regclass DEFAULT 'feed') RETURNS text LANGUAGE sql AS $$
    DELETE FROM feed;
    INSERT INTO feed VALUES (1, v, at, seq);
    SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h'::text::regclass, source) m;
$$;

-- A time is cut to its microsecond, so the last nanosecond of a day stays in that day.
INSERT INTO feed VALUES (1, 'A', ns(24, -1)), (2, 'A', ns(1, 1999)), (3, 'A', -1), (4, 'A', 0);
SELECT counts(m) FROM scd2_merge('h', 'feed') m;
SELECT id, _available_from FROM h ORDER BY id;

-- Within a microsecond the last row wins, whatever order_by says.  That breaks exact ties.
TRUNCATE h, feed;
INSERT INTO feed VALUES (1, 'B', ns(1, 900), 1), (1, 'A', ns(1, 100), 2),
                        (2, 'B', ns(1, 100), 2), (2, 'A', ns(1, 100), 1),
                        (3, 'A', ns(1, 999), 1), (3, 'B', ns(1, 1000), 1);
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'feed') m;
SELECT counts(m) FROM scd2_merge('h', 'feed') m;

-- Likewise across loads: an earlier row changes nothing, and a later one is not late.
TRUNCATE h;
SELECT send('B', ns(1, 500));
SELECT send('A', ns(1, 100));
SELECT send('C', ns(1, 600));
-- An event that made no version keeps its nanoseconds.
SELECT send('C', ns(1, 800));
SELECT send('D', ns(1, 700));
-- Another value at the very same time is late.
SELECT send('E', ns(1, 800));

-- Text is ranked as a number.
CALL forget();
CREATE VIEW as_text AS SELECT id, v, at::text FROM feed;
SELECT scd2_track('h', 'as_text', '{id}', effective_column => 'at', epoch_unit => 'ns');
SELECT send('B', ns(1, 500), source => 'as_text');
SELECT send('A', ns(1, 100), source => 'as_text');
SELECT send('C', ns(2, 1001), source => 'as_text');

-- A numeric may have a fraction, or be out of range.
CALL forget();
CREATE TABLE wide AS SELECT 1 AS id, 'A' AS v, ns(1, 1999) + 0.5 AS at;
SELECT scd2_track('h', 'wide', '{id}', effective_column => 'at', epoch_unit => 'ns');
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'wide') m;
UPDATE wide SET at = 1e30;
SELECT scd2_merge('h', 'wide');

-- Partial rows of one microsecond combine in the order of their nanoseconds, however they arrive.
CREATE TABLE parts (id int, a text, b text, at bigint);
SELECT scd2_configure(scd2_track('p', 'parts', '{id}', effective_column => 'at', epoch_unit => 'ns', on_late => 'restate'),
                      '{"keep_if_null": ["*"]}') -> 'keep_if_null';
CREATE FUNCTION send_part(a text, b text, more int) RETURNS text LANGUAGE sql AS $$
    DELETE FROM parts;
    INSERT INTO parts VALUES (1, a, b, ns(1, more));
    SELECT counts(m) || ' => ' || timeline('concat(a, b)', 'p') FROM scd2_merge('p', 'parts') m;
$$;
SELECT send_part(a, b, more) FROM (VALUES ('D', NULL, 900), ('A', 'a', 100), (NULL, 'c', 500), ('B', 'b', 300)) v (a, b, more);

-- An import works the number out from each version's start.
CALL forget();
CREATE TABLE old AS SELECT 1 AS id, 'A' AS v, t(1) + '1 us' AS since, NULL::timestamptz AS until;
SELECT scd2_adopt('adopted', 'old', '{id}', from_column => 'since', until_column => 'until');
SELECT scd2_track('h', 'feed', '{id}', effective_column => 'at', epoch_unit => 'ns');
SELECT * FROM scd2_import('h', 'adopted');
SELECT at - ns(1, 0) FROM h;

\set ECHO none
\i test/teardown.sql
