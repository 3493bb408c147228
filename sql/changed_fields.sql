\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE stg (id int, status text, "Owner" text, amount numeric, due timestamptz, note text, _nekt_sync_at int, gone boolean);
SELECT scd2_track('h', 'stg', '{id}', time_zone => 'America/Sao_Paulo', ignore => '{note}', deleted_column => 'gone');
CREATE FUNCTION export(at text, rows text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'DELETE FROM stg; INSERT INTO stg VALUES ' || rows;
    RETURN (SELECT run_id FROM scd2_merge('h', 'stg', true, at));
END $$;
SELECT export('2025-03-01 09:00', $$(1, 'open', 'x', 1.0, NULL, 'a', 1, false), (2, 'open', 'x', 1, NULL, 'a', 1, false), (3, 'open', 'x', 1, NULL, 'a', 1, true)$$);
SELECT export('2025-03-31 22:30', $$(1, 'paid', NULL, 1.00, t(1), 'b', 2, false)$$);
SELECT export('2025-04-01 00:00', $$(1, 'paid', 'y', 1, t(1), 'b', 3, false), (2, 'late', 'x', 1, NULL, 'a', 3, false), (3, 'new', 'x', 1, NULL, 'a', 3, false)$$);

-- The tracked columns.  A revival is compared with the live version before it, if there is one.
SET timezone = 'Asia/Tokyo';
SELECT (version).id, available_from AT TIME ZONE 'UTC', day, field, old_value, new_value FROM scd2_changed_fields(NULL::h);

-- Named fields, in any case, ignored ones too; _deleted lists deletions and revivals.
SELECT (version).id, field, old_value, new_value FROM scd2_changed_fields(NULL::h, '{owner,Owner,note}');
SELECT (version).id, day, old_value, new_value FROM scd2_changed_fields(NULL::h, '{_deleted}');
SELECT count(*) FROM scd2_changed_fields(NULL::h, '{}');

-- Days are business days, and the version compared with may lie before the first.
SELECT (version).id, field, old_value FROM scd2_changed_fields(NULL::h, first_day => '2025-04-01');
SELECT count(*) FROM scd2_changed_fields(NULL::h, last_day => '2025-03-31');
SELECT count(*) FROM scd2_changed_fields(NULL::h, last_day => '2025-03-31', time_zone => 'UTC');

SELECT * FROM scd2_changed_fields(NULL::h, '{stauts}');
SELECT * FROM scd2_changed_fields(NULL::h, '{_version_id}');
SELECT * FROM scd2_changed_fields(NULL::stg);
\set ECHO none
\i test/teardown.sql
