-- What an ordinary role keeps in the schema "sales", to be moved.  The extension is in "tools", off the search path.
SET ROLE keeper;
SET search_path = sales;
CREATE TABLE src (junk int, id int, v text, ts timestamptz, seq int);
INSERT INTO src VALUES (0, 1, 'A', '2025-01-05Z', 1), (0, 1, 'A', '2025-01-15Z', 2);
SELECT tools.scd2_track('old_name', 'src', '{id}', effective_column => 'ts', watermark_column => 'seq', on_late => 'reject');
SELECT tools.scd2_configure('old_name', '{"audit": true}');
SELECT tools.scd2_merge('old_name', 'src');
UPDATE src SET v = 'B', ts = '2025-01-12Z', seq = 3;
SELECT tools.scd2_merge('old_name', 'src');
ALTER TABLE old_name RENAME TO h;
-- A restore renumbers the columns after this one.
ALTER TABLE h DROP junk CASCADE;
ALTER TABLE src DROP junk;

CREATE TABLE log AS SELECT 1 AS id, v, make_date(2025, 1, day) AS ts FROM (VALUES ('A', 1), ('B', 5), ('B', 7), ('B', 9)) r (v, day);
SELECT tools.scd2_merge(tools.scd2_track('purged', 'log', '{id}', effective_column => 'ts', on_late => 'restate'), 'log');
SELECT tools.scd2_purge('purged', '2025-01-06'), tools.scd2_purge('purged', '2025-01-10', events_only => true);

CREATE TABLE patches AS
SELECT 1 AS id, a, b, timestamptz '2025-01-01Z' + day * interval '24 hours' AS ts, seq
FROM (VALUES ('1', '1', 1, 1), (NULL, '2', 20, 1), ('3', NULL, 30, 1), (NULL, '4', 30, 2)) v (a, b, day, seq);
SELECT tools.scd2_track('patched', 'patches', '{id}', effective_column => 'ts', order_by => '{seq}', on_late => 'restate');
SELECT tools.scd2_configure('patched', '{"keep_if_null": ["*"]}');
SELECT tools.scd2_merge('patched', 'patches');

CREATE TABLE staging (id int PRIMARY KEY, v text, ts timestamptz, seq int);
SELECT tools.scd2_track('mirror', 'staging', '{id}');
SELECT tools.scd2_configure('mirror', '{"audit": true}');
SELECT tools.scd2_attach('mirror', 'staging', deletes => true);
INSERT INTO staging VALUES (1, 'A');
SELECT tools.scd2_correct('mirror', '{"id": 1, "v": "X"}');
SELECT tools.scd2_close_month('book', 'src', '2024-12', '{seq}', 'ts', allow_empty => true);
CREATE TABLE snapshot AS SELECT 1 AS id, timestamptz '2025-01-01Z' AS since, NULL::timestamptz AS until;
SELECT tools.scd2_adopt('adopted', 'snapshot', '{id}', from_column => 'since', until_column => 'until');
SELECT tools.scd2_combine('both_kinds', tools.scd2_combine('two', 'h', 'patched', columns => '{a}'), 'adopted');
SELECT tools.scd2_publish('dim', 'both_kinds', 'all', '{id,v,a}', 'fivetran');
CREATE VIEW march AS SELECT id, v FROM tools.scd2_month_end_snapshot(NULL::h, '2025-03');

GRANT USAGE ON SCHEMA sales TO backup;
GRANT SELECT ON ALL TABLES IN SCHEMA sales TO backup;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA sales TO backup;
