\set ECHO none
\i test/setup.sql
\set ECHO all
-- What must not move a watermark, and what it must not decide.
CREATE VIEW mark AS SELECT watermark FROM scd2_tables WHERE history = to_regclass('h');
CREATE FUNCTION merged(source regclass DEFAULT 'src') RETURNS text LANGUAGE sql AS $$SELECT counts(m) FROM scd2_merge(to_regclass('h'), source) m$$;

-- A row of 2205 is loaded, and hides no other.
CALL restart('watermark_column => ''ts''');
INSERT INTO src VALUES (1, 'A', t(1)), (2, 'A', '2205-01-01');
SELECT merged();
TABLE mark;
UPDATE src SET v = 'B', ts = t(2);
SELECT merged();
TABLE mark;

-- Nor does an event that is 9 hours ahead, in any form of time.
CREATE FUNCTION after_early_row(expression text, settings text DEFAULT '') RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    DROP VIEW IF EXISTS forms;
    EXECUTE format('CREATE VIEW forms AS SELECT id, v, %s AS ts FROM src', expression);
    EXECUTE format('SELECT scd2_track(''h'', ''forms'', ''{id}'', effective_column => ''ts'', watermark_column => ''ts'' %s)', settings);
    DELETE FROM src;
    INSERT INTO src VALUES (1, 'A', t(1)), (2, 'A', t(48)), (3, 'A', now() + '9 hours');
    PERFORM merged('forms');
    INSERT INTO src VALUES (4, 'A', now());
    RETURN merged('forms');
END $$;
SELECT after_early_row(expression, settings) FROM (VALUES
    ('ts', ', lookback => ''1 hour'''),
    ('ts::text', ''),
    ('ts AT TIME ZONE ''America/Lima''', ', source_time_zone => ''America/Lima'''),
    ('extract(epoch FROM ts)::bigint', ', epoch_unit => ''s'''),
    ('(extract(epoch FROM ts) * 1000)::bigint::text', ', epoch_unit => ''ms'''),
    ('ts::date + CASE id WHEN 3 THEN 2 ELSE 0 END', ', max_future => ''4 days'''),
    ('to_char(ts::date + CASE id WHEN 3 THEN 2 ELSE 0 END, ''YYYYMMDD'')', ', max_future => ''4 days''')) f (expression, settings);

-- A watermark needs no source_time_zone, and the greatest values of its type do no harm.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
CREATE TABLE plain (id int, ts timestamp, day date);
INSERT INTO plain VALUES (1, '2025-01-01', '2025-01-01'), (2, '294276-12-31 23:59', '5874897-12-31');
SELECT scd2_track('h', 'plain', '{id}', watermark_column => 'ts', time_zone => 'America/Sao_Paulo');
SELECT merged('plain');
TABLE mark;
SELECT scd2_track('h', 'plain', '{id}', watermark_column => 'day');
SELECT merged('plain');
TABLE mark;

-- A local time east of UTC moves it, so that an append-only source's rows are read once.
DROP TABLE h CASCADE;
CREATE TABLE eastern (id int, v text, ts timestamp);
CREATE VIEW eastern_text AS SELECT id, v, to_char(ts, 'YYYY-MM-DD HH24:MI:SS') AS ts FROM eastern;
CREATE FUNCTION appended(source regclass, zone text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    DELETE FROM eastern;
    PERFORM scd2_track('h', source, '{id}', watermark_column => 'ts', source_time_zone => zone);
    INSERT INTO eastern VALUES (1, 'A', now() AT TIME ZONE 'UTC' + '1 hour'), (2, 'A', now() AT TIME ZONE 'UTC' + '2 hours');
    PERFORM merged(source);
    INSERT INTO eastern VALUES (1, 'B', now() AT TIME ZONE 'UTC' + '3 hours');
    RETURN merged(source);
END $$;
\set VERBOSITY terse
SELECT appended('eastern_text', NULL);
SELECT appended('eastern', 'Asia/Tokyo');
SELECT appended('eastern', NULL);
\set VERBOSITY default
-- One that is ahead in every zone does not.
INSERT INTO eastern VALUES (3, 'A', now() AT TIME ZONE 'UTC' + '15 hours');
SELECT merged('eastern');
SELECT watermark::timestamp < now() AT TIME ZONE 'UTC' + '4 hours' AS is_held_back FROM mark;

-- In sync time epoch_unit describes the watermark.  In event time it does not.
DROP TABLE h CASCADE;
CREATE TABLE epochs AS SELECT 1 AS id, 'A' AS v, 1700000000::bigint AS at, 7415000000 AS n;
SELECT scd2_track('h', 'epochs', '{id}', effective_column => 'at', watermark_column => 'n', epoch_unit => 's');
SELECT merged('epochs');
TABLE mark;
DROP TABLE h CASCADE;
SELECT scd2_track('h', 'epochs', '{id}', watermark_column => 'n', epoch_unit => 's');
SELECT merged('epochs');
UPDATE epochs SET v = 'B', n = 1700000000;
SELECT merged('epochs');
TABLE mark;

-- A watermark that release 1.0 left in the future goes back to the last one that was not.
CREATE PROCEDURE spoil(since int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE %s SET watermark = ''2205-01-01 00:00:00+00'' WHERE run_id >= %s',
                   (SELECT attrelid::regclass FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                    WHERE attname = 'latest_at' AND relkind = 'r' AND relnamespace = 'test'::regnamespace), since);
END $$;
CALL restart('watermark_column => ''ts''');
SELECT merged(stage('1:A@1 2:A@2'));
SELECT merged(stage('3:A@9')), merged(stage('3:A@9'));
CALL spoil(2);
SELECT counts(m) FROM scd2_merge('h', stage('1:stale@1 2:B@3 3:A@9'), dry_run => true) m;
SELECT merged();
SELECT notices FROM scd2_runs WHERE run_id = 4;
TABLE mark;
SELECT merged();
-- It is cleared if there is none, or none since the history was emptied.
DELETE FROM h;
SELECT merged(stage('1:A@1'));
CALL spoil(6);
SELECT merged(stage('2:A@2'));
TABLE mark;

-- Rows that contradict each other stay set aside when the watermark falls between them.
SET client_min_messages = error;
CALL restart('watermark_column => ''seq'', on_invalid => ''reject''');
SELECT merged(stage('1:old#1 1:new#5 2:x#5 3:x#1'));
SELECT merged(), merged();
SELECT id, v FROM h_current ORDER BY id;
-- The source may only grow: old rows do not contradict new ones.
INSERT INTO src (id, v, seq) VALUES (3, 'y', 6);
SELECT merged();
INSERT INTO src (id, v, seq) VALUES (1, 'newer', 7);
SELECT merged();
SELECT id, v FROM h_current ORDER BY id;
-- Removing the rival settles it.
SELECT merged(stage('4:old#7 4:new#9 5:x#8'));
SELECT merged();
DELETE FROM src WHERE v = 'old';
SELECT merged();
SELECT v FROM h_current WHERE id = 4;
-- The same where one of them repeats the open version, or has no watermark.
SET scd2.filter = on;
SELECT merged(stage('4:other#10 4:new#12 5:x#11 6:a#10 6:b'));
SELECT merged();
RESET scd2.filter;
-- In event time only rows of one instant contradict each other.
CALL restart('effective_column => ''ts'', watermark_column => ''seq'', on_invalid => ''reject''');
SELECT merged(stage('1:A@1#1 1:B@2#2 1:C@2#5 1:D@3#4'));
SELECT merged(), timeline();
\set ECHO none
\i test/teardown.sql
