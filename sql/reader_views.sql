\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart('time_zone => ''America/Sao_Paulo'', fiscal_year_start => 4, ignore => ''{seq}''');
SELECT load('1:A#1 2:A', true, 24);
SELECT load('1:B#2 2:A', true, 50);

-- A view of the whole history, and a view of that, have its zone, calendar, key and tracked columns.
CREATE VIEW clone AS SELECT * FROM h;
CREATE VIEW clone2 AS SELECT * FROM clone;
SELECT id, v FROM scd2_asof(NULL::clone, '2025-01-02') ORDER BY 1;
SELECT id, v FROM scd2_asof(NULL::clone2, '2024-01-01', extend_first => true) ORDER BY 1;
SELECT id, v FROM scd2_month_end_snapshot(NULL::clone2, '2025-01') ORDER BY 1;
SELECT DISTINCT period_start FROM scd2_snapshots(NULL::clone, 'year', '2025-01-01', '2025-01-31');
SELECT day, field, old_value, new_value FROM scd2_changed_fields(NULL::clone2);
SELECT * FROM scd2_change_counts(NULL::clone, period => 'year');
SELECT array(SELECT scd2_timeline('clone', '1')) = array(SELECT scd2_timeline('h', '1'));

-- It is no adopted history, so a gap is damage.  Nor can it be written.
BEGIN;
UPDATE h SET _available_until = t(40) WHERE _available_until = t(50);
SELECT problem FROM scd2_check('clone');
ROLLBACK;
SELECT * FROM scd2_merge('clone', 'src');

-- A ledger reads any view whole.
SELECT * FROM scd2_close_month('l', 'clone', '2025-01', '{}');

-- A cached plan follows the history's settings.
PREPARE cut AS SELECT scd2_instant(NULL::clone2, '2025-01-02');
EXECUTE cut;
SELECT scd2_configure('h', '{"time_zone": "Asia/Tokyo"}') ->> 'time_zone';
EXECUTE cut;

-- The view keeps its own columns when the history gains or renames one.
ALTER TABLE h ADD note text;
ALTER TABLE h RENAME v TO w;
SELECT scd2_configure('h', '{"ignore": ["seq", "note"]}') ->> 'ignore';
SELECT field, new_value FROM scd2_changed_fields(NULL::clone);
ALTER TABLE h RENAME w TO v;

-- Rights on the view are enough.
CREATE ROLE regress_scd2_viewer;
GRANT SELECT ON clone TO regress_scd2_viewer;
SET ROLE regress_scd2_viewer;
SELECT count(*) FROM scd2_asof(NULL::clone, '2025-02-01');
SELECT count(*) FROM scd2_changed_fields(NULL::clone);
SELECT count(*) FROM scd2_changed_fields(NULL::clone2);
RESET ROLE;
DROP OWNED BY regress_scd2_viewer;
DROP ROLE regress_scd2_viewer;

-- A view of an adopted history is read as adopted: its gap is a deletion.
CREATE TABLE theirs AS SELECT 1 AS id, t(1) AS valid_from, t(2) AS valid_to;
SELECT scd2_adopt('adopted', 'theirs', '{id}');
CREATE VIEW adopted_clone AS SELECT * FROM adopted;
SELECT count(*) FROM scd2_check('adopted_clone');
SELECT field, new_value FROM scd2_changed_fields(NULL::adopted_clone, '{_deleted}');

-- The current view lacks entity 1's first version.
SELECT id FROM scd2_asof(NULL::h_current, t(30));
\set VERBOSITY terse
CREATE VIEW current_clone AS SELECT * FROM h_current WHERE id > 0;
SELECT count(*) FROM scd2_month_end_snapshot(NULL::current_clone, '2025-01', time_zone => 'UTC');
SELECT count(*) FROM scd2_snapshots(NULL::h_current, 'day', '2025-01-02', '2025-01-02', time_zone => 'UTC');
SELECT count(*) FROM scd2_snapshots(NULL::h_current, 'day', '2025-01-02', '2025-01-02');
SELECT count(*) FROM generate_series(30, 31) n, scd2_asof(NULL::h_current, t(n)) WITH ORDINALITY;
SELECT * FROM scd2_changed_fields(NULL::h_current);
SELECT * FROM scd2_change_counts(NULL::current_clone);
SELECT * FROM scd2_timeline('h_current', '1');
SELECT * FROM scd2_check('h_current');

-- Other views inherit nothing.
CREATE VIEW filtered AS SELECT * FROM h WHERE v = 'A';
CREATE VIEW keyless AS SELECT v, _version_id, _available_from, _available_until, _deleted, _recorded_at FROM h;
CREATE VIEW swapped AS SELECT id, _version_id, _recorded_at AS _available_from, _available_until, _deleted, _recorded_at FROM h;
SELECT * FROM scd2_asof(NULL::filtered, '2025-01-02');
SELECT * FROM scd2_asof(NULL::keyless, '2025-01-02');
SELECT * FROM scd2_check('swapped');
CREATE VIEW circle AS SELECT * FROM filtered;
CREATE OR REPLACE VIEW filtered AS SELECT * FROM circle;
SELECT * FROM scd2_check('circle');
\set ECHO none
\i test/teardown.sql
