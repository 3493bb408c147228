\set ECHO none
\i test/setup.sql
\set ECHO all
-- A source row is listed once among the rejects, under its first run, whatever has changed since.
SET client_min_messages = error;
CREATE TABLE feed (id int, v text, n text, ts timestamptz, _deleted boolean);
CREATE TABLE h (id int, v text, n int, ts timestamptz);
CREATE FUNCTION again() RETURNS text LANGUAGE sql AS $$
    SELECT scd2_merge(to_regclass('h'), to_regclass('feed'));
    SELECT string_agg(concat(run_id, ':', coalesce(key ->> 'id', '?'), ' ', split_part(reason, ' ', 2)), ', ' ORDER BY key, run_id, reason)
    FROM scd2_rejects(to_regclass('h'))
$$;
SELECT scd2_track('h', 'feed', '{id}', effective_column => 'ts', deleted_column => '_deleted',
                  on_late => 'reject', on_invalid => 'reject', current_view => '');
INSERT INTO feed SELECT id, 'A', '1', t(9) FROM generate_series(1, 4) id;
SELECT again();

-- A late row, a late delete row, a value that does not fit, two rows that differ, no time, and no key.
DELETE FROM feed;
INSERT INTO feed VALUES (1, 'B', '1', t(1), NULL), (2, NULL, NULL, t(1), true), (3, 'B', '3000000000', t(1), NULL),
                        (4, 'B', '1', t(1), false), (4, 'B', '1', t(1), true), (5, 'B', '1', NULL, NULL), (NULL, 'B', '1', t(1), NULL);
SELECT again();
ALTER TABLE feed RENAME v TO w;
ALTER TABLE h RENAME v TO w;
SELECT again();
ALTER TABLE feed RENAME w TO "W";
SELECT again();
-- Once its value fits, the invalid row is a late one.
ALTER TABLE feed ALTER n TYPE bigint USING n::bigint;
SELECT again();
ALTER TABLE feed ALTER n TYPE numeric(12, 2);
SELECT again();
ALTER TABLE feed ADD x int;
UPDATE feed SET x = 7;
SELECT again();
SELECT source_row FROM scd2_rejects('h') WHERE key = '{"id": 1}';
SELECT scd2_track('h', 'feed', '{id}', ignore => '{x}');
SELECT again();
ALTER TABLE feed DROP n;
ALTER TABLE h DROP n;
SELECT again();

-- A late row that gets a rival is invalid, and late again when the rival has gone.
DELETE FROM feed WHERE id IS DISTINCT FROM 1;
SELECT counts(m) FROM scd2_replay('h', discard => true) m;
SELECT again();
INSERT INTO feed VALUES (1, 'C', t(1));
SELECT again();
DELETE FROM feed WHERE "W" = 'C';
SELECT again();
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline('w');

-- Rows that differ stay apart: by a value, a null, a value that does not fit, their kind, or a column that one lacks.
SELECT counts(m) FROM scd2_replay('h', discard => true) m;
CREATE TABLE texts (id int, w text, ts timestamptz, _deleted boolean, x text);
CREATE FUNCTION bring(w text, x text, deleted boolean DEFAULT false) RETURNS bigint LANGUAGE sql AS $$
    DELETE FROM texts;
    INSERT INTO texts VALUES (2, w, t(2), deleted, x);
    SELECT scd2_merge('h', 'texts');
    SELECT count(*) FROM scd2_rejects('h')
$$;
SELECT bring('B', '1'), bring('C', '1'), bring(NULL, '1'), bring('', '1'), bring('D', 'one'), bring('D', 'two'), bring('B', '1', true);
CREATE VIEW narrow AS SELECT id, ts, 'one'::text AS x FROM texts;
SELECT rejected FROM scd2_merge('h', 'narrow');
SELECT count(*) FROM scd2_rejects('h');

-- A dispute that comes again with other watermark values is known by the greatest.
CALL restart('watermark_column => ''seq'', on_invalid => ''reject''');
SELECT load('1:old#1 1:new#2 1:new#6 2:x#5', at => 1);
SELECT load('1:old#1 1:new#2 1:new#6 2:x#5', at => 2);
SELECT load('1:old#7 1:new#9 2:x#8', at => 3);
SELECT load('1:old#7 1:new#9 2:x#8', at => 4);
SELECT count(*) FROM scd2_rejects('h');
\set ECHO none
\i test/teardown.sql
