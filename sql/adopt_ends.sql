\set ECHO none
\i test/setup.sql
\set ECHO all
-- Inclusive ends and ranges.  Clocks in New York went forward on 9 March 2025.
CREATE FUNCTION bounds(history regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT concat(v, '' '', _available_from, '' to '', _available_until) FROM %s ORDER BY v', history);
END $$;
CREATE TABLE days (id int, v text, first date, last date);
INSERT INTO days VALUES (1, 'A', '2025-03-01', '2025-03-09'), (1, 'B', '2025-03-10', '9999-12-31');
SELECT scd2_adopt('a', 'days', '{id}', from_column => 'first', until_column => 'last', time_zone => 'America/New_York');
SELECT scd2_publish('p', 'a', 'all'), scd2_create_current_view('a');
ALTER TABLE days RENAME last TO final;
SELECT scd2_configure('a', '{"until_step": "1 day"}') ->> 'until_step';
SELECT bounds('a');
SELECT bounds('p');
SELECT * FROM scd2_check('a');
-- Adopting again keeps it, and an import has no tombstone.
SELECT scd2_adopt('a', 'days', '{id}', from_column => 'first', until_column => 'final');
CREATE TABLE shape (id int, v text);
SELECT versions FROM scd2_import(scd2_track('h', 'shape', '{id}'), 'a');
SELECT scd2_configure('a', '{"until_step": null}') ? 'until_step';
SELECT bounds('a');
SELECT scd2_configure('a', '{"until_step": "1 second"}');
SELECT scd2_configure('a', '{"until_step": "-1 day"}');
SELECT scd2_configure('a', '{"until_step": "1 month"}');
SELECT scd2_configure('a', '{"until_step": "soon"}');
SELECT scd2_configure('h', '{"until_step": "1 day"}');

-- A day is the calendar's, in the business zone or in that of the timestamps, whatever the connection's.
SET timezone = 'Asia/Tokyo';
CREATE TABLE zoned AS SELECT id, v, first::timestamp AT TIME ZONE 'America/New_York' AS valid_from, final::timestamp AT TIME ZONE 'America/New_York' AS valid_to FROM days;
CREATE TABLE plain AS SELECT id, v, first::timestamp AS valid_from, final::timestamp AS valid_to FROM days;
SET client_min_messages = error;
SELECT scd2_configure(scd2_adopt('z', 'zoned', '{id}', time_zone => 'America/New_York'), '{"until_step": "1 day"}') IS NOT NULL;
SELECT scd2_configure(scd2_adopt('n', 'plain', '{id}', source_time_zone => 'America/New_York'), '{"until_step": "1 day"}') IS NOT NULL;
RESET client_min_messages;
SET timezone = 'UTC';
SELECT bounds('z');
SELECT bounds('n');
SELECT scd2_configure('z', '{"time_zone": "UTC"}') IS NOT NULL;
SELECT bounds('z');
SELECT scd2_configure('n', '{"until_step": "3 ms"}') IS NOT NULL;
SELECT bounds('n');
-- It takes the place of a layout's own step.
CREATE TABLE fivetran AS SELECT 1 AS id, 'A' AS v, t(1) AS _fivetran_start, t(2) - interval '1 second' AS _fivetran_end;
SELECT scd2_configure(scd2_adopt('f', 'fivetran', '{id}'), '{"until_step": "1 second"}') IS NOT NULL;
SELECT bounds('f');

-- A range has both ends, each of which may be inclusive, exclusive or missing.
CREATE TABLE ranges (id int, v text, during tstzrange);
INSERT INTO ranges VALUES (1, 'A', tstzrange(NULL, t(1))), (1, 'B', tstzrange(t(1), t(2), '[]')), (1, 'C', tstzrange(t(2), t(3), '()')),
    (1, 'D', tstzrange(t(3), NULL)), (2, 'E', 'empty'), (3, 'F', NULL), (4, 'G', '[2025-01-01,infinity]');
SELECT scd2_adopt('r', 'ranges', '{id}', from_column => 'during');
SELECT columns('r');
SELECT bounds('r');
SELECT problem, key FROM scd2_check('r');
SELECT string_agg(v, ' ' ORDER BY v) FROM scd2_asof(NULL::r, t(2));
CREATE TABLE day_ranges AS SELECT id, v, daterange(first, nullif(final, '9999-12-31'), '[]') AS during, tsrange(first, final) AS local FROM days;
SELECT bounds(scd2_adopt('dr', 'day_ranges', '{id}', from_column => 'during', time_zone => 'America/New_York'));
SELECT scd2_adopt('lr', 'day_ranges', '{id}', from_column => 'local');
SELECT scd2_configure(scd2_adopt('lr', 'day_ranges', '{id}', from_column => 'local', source_time_zone => 'UTC'), '{"until_step": "1 day"}') IS NOT NULL;
SELECT bounds('lr');
SELECT scd2_adopt('x', 'day_ranges', '{id}', from_column => 'during', until_column => 'local');
CREATE TABLE numbers AS SELECT 1 AS id, int4range(1, 2) AS during;
SELECT scd2_adopt('x', 'numbers', '{id}', from_column => 'during');
\set ECHO none
\i test/teardown.sql
