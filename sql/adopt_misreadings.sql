\set ECHO none
\i test/setup.sql
\set ECHO all
-- Ends that are the last valid day.
CREATE TABLE days (id int, v text, valid_from date, valid_to date);
INSERT INTO days VALUES (1, 'north', '2010-01-01', '2014-06-30'), (1, 'south', '2014-07-01', NULL);
SELECT scd2_adopt('a', 'days', '{id}');
SELECT * FROM scd2_check('a');
CREATE TABLE shape (id int, v text);
SELECT scd2_track('h', 'shape', '{id}');
SELECT * FROM scd2_import('h', 'a');

-- The hint's cure.
CREATE VIEW cured AS SELECT id, v, valid_from, valid_to + 1 AS valid_to FROM days;
SELECT scd2_adopt('b', 'cured', '{id}');
SELECT count(*) FROM scd2_check('b');
SELECT v FROM scd2_month_end_snapshot(NULL::b, '2014-06');

-- This last day has 23 hours.
\set VERBOSITY terse
UPDATE days SET valid_to = '2018-11-04' WHERE v = 'north';
UPDATE days SET valid_from = '2018-11-05' WHERE v = 'south';
SELECT scd2_adopt('a', 'days', '{id}', time_zone => 'America/Sao_Paulo');

-- One entity for each gap.
CREATE TABLE ends (id bigint, valid_from timestamptz, valid_to timestamptz);
SELECT scd2_adopt('e', 'ends', '{id}');
CREATE FUNCTION verdict(VARIADIC gaps interval[]) RETURNS text LANGUAGE sql AS $$
    DELETE FROM ends;
    INSERT INTO ends SELECT id, s, e FROM unnest(gaps) WITH ORDINALITY g (gap, id),
        LATERAL (VALUES ('-infinity', t(0) - gap), (t(0), t(1000) - gap), (t(1000), 'infinity')) v (s, e);
    SELECT substring(detail FROM 'ends (.*) before') FROM scd2_check('e') WHERE problem = 'inclusive ends';
$$;
SELECT verdict('1 s'), verdict('1 ms'), verdict('3 ms'), verdict('1 us'), verdict('1 min');
SELECT verdict('1 s', '1 s', '1 s', '1 s', '9 days');
-- Real deletions, even if the only one lasted a day.
SELECT verdict('0'), verdict('1 day', '0', '0'), verdict('1 day', '2 days', '1 s'), verdict('7 days');

-- A layout whose ends are known to be inclusive.
CREATE TABLE fivetran AS SELECT 1 AS id, t(n) AS _fivetran_start, t(n + 1) - interval '1 ms' AS _fivetran_end FROM generate_series(1, 3) n;
SELECT scd2_adopt('f', 'fivetran', '{id}');

-- Adopting takes no right to read the table.
CREATE ROLE regress_scd2_adopter;
SET ROLE regress_scd2_adopter;
SELECT scd2_adopt('unread', 'days', '{id}');
RESET ROLE;
DROP OWNED BY regress_scd2_adopter;
DROP ROLE regress_scd2_adopter;

-- Text in the deleted column.
CREATE TABLE marks (id serial, mark varchar, valid_from timestamptz DEFAULT t(1), valid_to timestamptz);
INSERT INTO marks (mark) SELECT unnest(ARRAY[NULL, '', ' ', 'False', 'no', '0', '1970-01-01T00:00:00Z', '1969-12-31 21:00-03',
    '0001-01-01', '9999-12-31 23:59:59.999999', 'infinity', '-infinity',
    'True', ' y ', '1', '2025-01-02T10:00:00Z', '2025-01-02 10:00:00.5+05:30', '2025-01-02', '20250102', '1970-01-03']);
SELECT scd2_adopt('m', 'marks', '{id}', deleted_column => 'mark');
SELECT _deleted, array_agg(mark ORDER BY id) FROM m JOIN marks USING (id) GROUP BY 1 ORDER BY 1;
CREATE TABLE ids (id int);
SELECT scd2_track('hm', 'ids', '{id}');
SELECT * FROM scd2_import('hm', 'm');
SELECT _deleted, count(*) FROM hm GROUP BY 1 ORDER BY 1;

-- A load reads each of them alike.
CREATE VIEW loaded AS SELECT id, mark FROM marks;
SELECT scd2_track('hl', 'loaded', '{id}', deleted_column => 'mark');
SELECT source_rows FROM scd2_merge('hl', 'loaded');
SELECT array(SELECT id FROM hl_current ORDER BY 1) = array(SELECT id FROM m WHERE NOT _deleted ORDER BY 1);

-- So does an import into a history with that deleted_column.
SELECT scd2_adopt('as_data', 'marks', '{id}');
TRUNCATE hl;
SELECT * FROM scd2_import('hl', 'as_data');
SELECT array(SELECT id FROM hl_current ORDER BY 1) = array(SELECT id FROM m WHERE NOT _deleted ORDER BY 1);

\set VERBOSITY default
INSERT INTO marks (mark) VALUES ('D'), ('03/04/2025'), ('2025-13-01');
SELECT scd2_adopt('m', 'marks', '{id}', deleted_column => 'mark');
SELECT problem FROM scd2_check('m');
TRUNCATE hm;
SELECT * FROM scd2_import('hm', 'm', repair => true);
TRUNCATE hl;
SELECT * FROM scd2_import('hl', 'as_data');

-- Times that mean "not deleted", in each type.
CREATE TABLE times AS
SELECT id, x::timestamptz AS tz, x::timestamp AS ts, x::date AS d, t(1) AS valid_from, NULL::timestamptz AS valid_to
FROM unnest('{NULL,1970-01-01,1970-01-01 00:00+09,0001-01-01,9999-12-31 23:59:59,infinity,-infinity,2025-01-02,1970-01-03}'::text[]) WITH ORDINALITY u (x, id);
SELECT scd2_adopt('by_' || c, 'times', '{id}', deleted_column => c) FROM unnest('{tz,ts,d}'::text[]) c;
SELECT array(SELECT id FROM by_tz WHERE _deleted), array(SELECT id FROM by_ts WHERE _deleted), array(SELECT id FROM by_d WHERE _deleted);
\set ECHO none
\i test/teardown.sql
