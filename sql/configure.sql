\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart();
-- The settings that differ from the defaults after a call.
CREATE FUNCTION configure(settings jsonb, history regclass DEFAULT 'h') RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_object_agg(key, value) FROM jsonb_each(scd2_configure(history, settings))
    WHERE NOT jsonb '{"track": ["*"], "dedupe": "all", "on_late": "error", "time_zone": "UTC", "max_future": "1 day",
                      "on_invalid": "error", "on_schema_change": "add"}' @> jsonb_build_object(key, value)
$$;
SELECT scd2_configure('h', '{}');

-- It stores what scd2_track stores, and makes the same companions and view.
SELECT configure('{"time_zone": "asia/tokyo", "effective_column": "TS", "order_by": ["seq", "seq"], "track": ["V", "x*"], "ignore": ["y*"],
    "overwrite": ["z*"], "deleted_column": "gone", "deleted_values": [true, 1, "yes"], "watermark_column": "seq", "lookback": 10,
    "dedupe": "LATEST", "on_late": "reject", "on_invalid": "reject", "on_schema_change": "ignore", "max_future": "PT36H",
    "source_time_zone": "UTC", "epoch_unit": "ms", "calendar": "ISO", "fiscal_year_start": 4, "current_view": "h_now"}');
SELECT scd2_track('twin', 'src', '{id}', 'asia/tokyo', 'TS', '{seq}', '{V,x*}', '{y*}', '{z*}', 'gone', '{true,1,yes}', 'seq', '10',
    'LATEST', 'reject', 'reject', 'ignore', 'PT36H', 'UTC', 'ms', 'ISO', 4, 'twin_now');
SELECT count(DISTINCT settings - 'current_view') FROM scd2_tables;
SELECT substring(relname FROM '_.*'), count(*) FROM pg_class WHERE relname ~ '^(h|twin)_' AND relkind IN ('r', 'v') GROUP BY 1 ORDER BY 1;
SET client_min_messages = warning;
DROP TABLE twin CASCADE;
RESET client_min_messages;

-- What scd2_tables shows is accepted.  That, or any other spelling of it, is a repeat, which takes no strong lock.
CREATE VIEW strong_locks AS SELECT locktype, mode FROM pg_locks
WHERE pid = pg_backend_pid() AND 'h'::regclass IN (relation, objid) AND mode <> 'AccessShareLock' ORDER BY 1, 2;
BEGIN;
SELECT scd2_configure(history, settings) = settings FROM scd2_tables;
SELECT FROM scd2_configure('h', '{"key": ["ID"], "time_zone": "ASIA/TOKYO", "track": ["V", "x*"], "fiscal_year_start": "04", "max_future": "36 hours"}');
TABLE strong_locks;
SELECT txid_current_if_assigned();
SELECT FROM scd2_configure('h', '{"on_late": "restate"}');
TABLE strong_locks;
ROLLBACK;

-- A null restores the default.
SELECT configure(jsonb_object_agg(name, NULL)) FROM scd2_tables, jsonb_object_keys(settings - 'key') name;
SELECT to_regclass('h_now'), to_regclass('h_current');

-- Loads follow the new settings, and so do triggers.
SELECT configure('{"effective_column": "ts", "order_by": ["seq"]}');
SELECT load('A@5 A@15');
SELECT load('B@12');
SELECT configure('{"on_late": "restate"}');
SELECT load('B@12');
CREATE TABLE staging (LIKE src);
SELECT FROM scd2_attach('h', 'staging');
INSERT INTO staging VALUES (1, 'C', t(20));
SELECT configure('{"ignore": ["v"]}');
INSERT INTO staging VALUES (1, 'D', t(21));
SELECT timeline();

-- scd2_track keeps them, unless it resets.
SELECT FROM scd2_track('h', 'src', '{id}');
SELECT configure('{}');
SELECT FROM scd2_track('h', 'src', '{id}', effective_column => 'ts', reset => true);
SELECT configure('{}');

-- It follows a renamed column, takes a source's _deleted, and leaves a dropped view alone.
DROP VIEW h_current;
ALTER TABLE h RENAME ts TO changed_at;
SELECT configure('{"effective_column": "changed_at", "deleted_column": "_deleted"}'), to_regclass('h_current');

-- Refusals, none of which changes anything.
SELECT configure('{"on_lat": "reject"}');
SELECT configure('{"owner": "postgres"}');
SELECT configure('{"dedupe": "latest", "on_late": "later"}');
SELECT configure('{"key": ["id", "v"]}');
SELECT configure('{"key": null}');
SELECT configure('{"measures": ["v"]}');
SELECT configure('{"ignore": ["vv"]}');
SELECT configure('{"ignore": ["id"]}');
SELECT configure('{"ignore": ["_deleted"]}');
SELECT configure('{"deleted_values": "{d,x}"}');
SELECT configure('{"ignore": [null]}');
SELECT configure('{"max_future": 5}');
SELECT configure('{"max_future": "-1 day"}');
SELECT configure('{"fiscal_year_start": 13}');
SELECT configure('{"fiscal_year_start": 1.5}');
SELECT configure('{"fiscal_year_start": true}');
SELECT configure('{"time_zone": "UTC-3"}');
SELECT configure('{"lookback": 5}');
SELECT configure('{"watermark_column": "changed_at", "lookback": 5}');
SELECT configure('["on_late"]');
SELECT configure('"on_late"');
SELECT configure(NULL);
SELECT configure('{}', NULL);
SELECT configure('{}', 'src');
CREATE ROLE regress_scd2_loader;
GRANT ALL ON h TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT configure('{}');
RESET ROLE;
REVOKE ALL ON h FROM regress_scd2_loader;
DROP ROLE regress_scd2_loader;
SELECT configure('{}');

-- An adopted history takes the settings that readers use.  Its text id stays ignored.
CREATE TABLE snapshot (id int, v text, note text, dbt_scd_id text, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO snapshot VALUES (1, 'A', 'a', 'x', '2025-01-01', '2025-01-09 20:00'), (1, 'B', 'b', 'y', '2025-01-09 20:00', NULL);
SELECT scd2_adopt('adopted', 'snapshot', '{id}', source_time_zone => 'UTC');
SELECT configure('{"ignore": ["note"], "time_zone": "Asia/Tokyo", "fiscal_year_start": 4}', 'adopted');
SELECT available_from, day, field FROM scd2_changed_fields(NULL::adopted);
SELECT scd2_adopt('adopted', 'snapshot', '{id}');
SELECT configure('{"ignore": null}', 'adopted');
SELECT configure('{"source_time_zone": "Asia/Tokyo"}', 'adopted');
SELECT configure('{"on_late": "reject"}', 'adopted');
-- Its zone is part of the view where the table has dates.
CREATE TABLE by_day (id int, valid_from date, valid_to date);
SELECT configure('{"time_zone": "Asia/Tokyo"}', scd2_adopt('adopted_days', 'by_day', '{id}'));

-- Guarded tables.  They stay guarded.
SELECT * FROM scd2_accumulate('kept', 'src', '{id,ts}', 'ts');
SELECT * FROM scd2_capture('daily', 'src', '2025-01-31');
SELECT * FROM scd2_close_month('book', 'src', '2025-01', '{seq}', 'ts');
SELECT configure('{"time_zone": "Asia/Tokyo"}', 'daily');
DELETE FROM daily;
SELECT configure('{"on_late": "reject"}', 'daily');
SELECT configure('{"time_zone": "Asia/Tokyo"}', 'kept');
SELECT configure('{"time_zone": "Asia/Tokyo"}', 'book');
SELECT configure('{"calendar": "fa-IR-u-ca-persian"}', 'book');
SELECT history, scd2_configure(history, settings) = settings FROM scd2_tables ORDER BY history::text;

-- Settings from a newer release say so.
CALL restart();
CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON h EXECUTE FUNCTION _scd2_marker('{"key": ["id"], "time_travel": {"to": 1985}}');
SELECT load('A');
SELECT count(*) FROM scd2_tables WHERE history = 'h'::regclass;
CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON h EXECUTE FUNCTION _scd2_marker('{"key": ["id"], "on_late": "foresee"}');
SELECT scd2_configure('h', '{"on_late": null}');

-- Only the renamed column can go on as the clock.
CALL restart('effective_column => ''ts'', current_view => ''''');
SELECT load('A@1');
ALTER TABLE h RENAME ts TO ts2;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'v');
SELECT scd2_configure('h', '{"effective_column": "ts2"}') ->> 'effective_column';

-- Times without a zone are read as UTC only in a history whose zone is UTC.
CREATE TABLE naive (id int, ts timestamp);
SELECT scd2_track('naive_history', 'naive', '{id}', effective_column => 'ts');
SELECT scd2_configure('naive_history', '{"time_zone": "America/Sao_Paulo"}') ->> 'time_zone';
ALTER TABLE naive ALTER ts TYPE text;
SELECT scd2_track('text_history', 'naive', '{id}', effective_column => 'ts');
SELECT scd2_configure('text_history', '{"time_zone": "America/Sao_Paulo"}') ->> 'time_zone';
\set ECHO none
\i test/teardown.sql
