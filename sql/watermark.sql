\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE VIEW mark AS SELECT watermark FROM scd2_tables WHERE history = to_regclass('h');
CALL restart('effective_column => ''ts'', watermark_column => ''seq'', lookback => ''10'', on_late => ''reject''');

-- Rows at or past the greatest value, less the lookback, are read; so are nulls.
SELECT load('1:A@1#100');
SELECT load('2:A@1#89 3:A@1#90 4:A@1');
TABLE mark;
-- It moves neither by a rejected row, nor in a dry run, nor without a commit.
SELECT load('1:B@0#500 5:A@1#110');
SELECT counts(m) FROM scd2_merge('h', stage('6:A@1#600'), dry_run => true) m;
BEGIN;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
ROLLBACK;
TABLE mark;
-- Rows that make no version move it; a complete load moves it but reads everything.
SELECT counts(m) FROM scd2_merge('h', stage('1:A@1#120 1:A@1#121')) m;
TABLE mark;
SELECT load('1:A@1#130 2:A@1#1 3:A@1 4:A@1 5:A@1', true, 2);
TABLE mark;
-- Another column starts afresh.
SELECT scd2_track('h', 'src', '{id}', watermark_column => 'ts', lookback => '2 hours', ignore => '{seq}');
TABLE mark;
SELECT counts(m) FROM scd2_merge('h', stage('1:A@10')) m;
SELECT counts(m) FROM scd2_merge('h', stage('2:A@7 3:A@8')) m;
TABLE mark;

-- In sync time with order_by, all rows of an entity are read if one is.
CALL restart('order_by => ''{seq}'', watermark_column => ''ts''');
SELECT load('1:A@1#2 2:A@1#1 3:A@5#1', at => 1);
SELECT load('1:A@1#2 1:B@6#1 2:X@1#1', at => 2);

-- The same from text, where "9" is less than "10" and times come in any spelling.
CREATE TABLE texts (id text, v text, ts text, seq int, gone boolean);
INSERT INTO texts VALUES ('1', 'A', '2025-01-01T01:00Z', 2, false), (' 1', 'B', '2025-01-01 04:00-03', 1, false),
                         ('2', 'X', '2025-01-01 08:00+03', 1, false);
SET client_min_messages = warning;
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
TABLE mark;
DROP TABLE h CASCADE;
SELECT scd2_track('h', 'texts', '{id}', watermark_column => 'ts');
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
TABLE mark;
TRUNCATE h;
UPDATE texts SET ts = seq + 8;
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
TABLE mark;
UPDATE texts SET ts = 'soon' WHERE id = '2';
SELECT counts(m) FROM scd2_merge('h', 'texts') m;

CREATE FUNCTION restage(token text) RETURNS regclass LANGUAGE sql AS $$UPDATE texts SET ts = token; SELECT 'texts'::regclass$$;
-- Tokens of one length sort as they are; with an interval as lookback, eight digits are a day.
TRUNCATE h;
UPDATE texts SET ts = '01J' || v || '0';
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
TRUNCATE h;
SELECT token, (SELECT source_rows FROM scd2_merge('h', restage(token)))
FROM unnest('{00001e5,0000200,1000000,100000a,00001ff}'::text[]) token;
TRUNCATE h;
UPDATE texts SET ts = '2025031' || seq;
SELECT scd2_track('h', 'texts', '{id}', lookback => '12 hours');
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
SELECT counts(m) FROM scd2_merge('h', 'texts') m;
-- It starts afresh when its column gets another type.
DROP VIEW h_current;
ALTER TABLE h ALTER ts TYPE date USING ts::date;
TABLE mark;

-- A date rounds its lookback up to days; an infinite value does not move it.
DROP TABLE h CASCADE;
CREATE TABLE days AS SELECT i AS id, date '2025-01-01' + i AS day FROM generate_series(1, 5) i UNION ALL SELECT 6, 'infinity';
SELECT scd2_track('h', 'days', '{id}', watermark_column => 'day', lookback => '2 hours');
SELECT counts(m) FROM scd2_merge('h', 'days') m;
SELECT counts(m) FROM scd2_merge('h', 'days') m;
TABLE mark;

-- An index on the source serves.
DROP TABLE h CASCADE;
CREATE TABLE log WITH (autovacuum_enabled = off) AS SELECT i AS id, t(i / 10.0) AS ts FROM generate_series(1, 20000) i;
CREATE INDEX ON log (ts);
ANALYZE log;
SELECT scd2_track('h', 'log', '{id}', watermark_column => 'ts', lookback => '1 hour');
SELECT counts(m) FROM scd2_merge('h', 'log') m;
BEGIN;
SELECT pg_stat_get_xact_numscans('log'::regclass) AS scans \gset
SELECT counts(m) FROM scd2_merge('h', 'log') m;
SELECT pg_stat_get_xact_numscans('log'::regclass) - :scans;
COMMIT;
\set ECHO none
\i test/teardown.sql
