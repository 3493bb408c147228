\set ECHO none
\i test/setup.sql
\set ECHO all
SET timezone = 'Asia/Tokyo';
CREATE FUNCTION wall(n int) RETURNS timestamp LANGUAGE sql RETURN t(n) AT TIME ZONE 'UTC';

-- One story in every layout: entity 1 is A, then B, is deleted, and comes back; 2 is deleted for good.
CREATE TABLE story (id int, v text, starts int, ends int, deleted boolean);
INSERT INTO story VALUES (1, 'A', 1, 3, false), (1, 'B', 3, 5, false), (1, 'B', 5, 7, true), (1, 'B', 7, NULL, false),
                         (2, 'A', 1, 4, false), (2, 'A', 4, NULL, true);
CREATE VIEW live AS SELECT * FROM story WHERE NOT deleted;
CREATE TABLE nekt AS SELECT id, v, 100 * id + starts AS code, wall(starts) AS _available_from, wall(ends) AS _available_until,
                            deleted AS _deleted, now() AS _nekt_sync_at FROM story;
CREATE TABLE dbt AS SELECT id, v, md5(id || '@' || starts) AS dbt_scd_id, wall(starts + 9) AS dbt_updated_at, wall(starts + 9) AS dbt_valid_from,
                           CASE WHEN ends IS NULL AND id = 1 THEN '9999-12-31' ELSE wall(ends + 9) END AS dbt_valid_to,
                           initcap(deleted::text) AS dbt_is_deleted FROM story;
CREATE TABLE datacoolie AS SELECT id, v, t(starts) AS __valid_from, t(ends) AS __valid_to, ends IS NULL AS __is_current,
                                  t(50) AS __created_at, t(50) AS __updated_at, '' AS __updated_by, '' AS __dataflow_run_id FROM live;
CREATE TABLE dlt AS SELECT t(starts) AS _dlt_valid_from, coalesce(t(ends), 'infinity') AS _dlt_valid_to, id, v, '' AS _dlt_id, '' AS _dlt_load_id FROM live;
CREATE TABLE sqlmesh AS SELECT id, v, wall(starts) AS "VALID_FROM", wall(ends) AS "VALID_TO" FROM live;
CREATE TABLE fivetran AS SELECT id, v, t(starts) AS _fivetran_start, coalesce(t(ends) - interval '1 ms', '9999-12-31 23:59:59.999Z') AS _fivetran_end,
                                ends IS NULL AS _fivetran_active, t(50) AS _fivetran_synced FROM live;

SELECT scd2_adopt('a_nekt', 'nekt', '{id}', id_column => 'code', time_zone => 'America/Sao_Paulo'),
       scd2_adopt('a_dbt', 'dbt', '{id}', source_time_zone => 'Asia/Tokyo'), scd2_adopt('a_datacoolie', 'datacoolie', '{id}'),
       scd2_adopt('a_dlt', 'dlt', '{ID}'), scd2_adopt('a_sqlmesh', 'sqlmesh', '{id}', time_zone => 'UTC'),
       scd2_adopt('a_fivetran', 'fivetran', '{id}');
SELECT history, kind, clock, settings ->> 'layout', columns(history), timeline('v', history::text),
       (SELECT count(*) FROM scd2_check(history)) FROM scd2_tables;

-- All import to the same history, and loads go on from there.
CREATE TABLE shape AS SELECT 1 AS id, 'C' AS v;
CREATE FUNCTION import(adopted regclass, repair boolean DEFAULT false) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE h;
    RETURN concat((SELECT i FROM scd2_import('h', adopted, repair) i), ' ', timeline(),
                  (SELECT ' DAMAGED' FROM scd2_check('h') LIMIT 1));
END $$;
SELECT scd2_track('h', 'shape', '{id}');
SELECT import(history) FROM scd2_tables WHERE kind = 'adopted';
SELECT import('a_nekt');
SELECT counts(m) FROM scd2_merge('h', 'shape', at => t(9)) m;
SELECT string_agg(_version_id::text, ' ' ORDER BY id, _available_from) FROM h;
SELECT scd2_import('h', 'a_dlt');
SELECT DISTINCT kind FROM scd2_runs ORDER BY 1;

-- Every reader works while the other tool goes on writing, and a gap is a deletion.
SET timezone = 'UTC';
INSERT INTO dlt VALUES (t(30), NULL, 3, 'A');
SELECT id, v FROM scd2_asof(NULL::a_dlt, t(3)) ORDER BY id;
SELECT id, v FROM scd2_asof(NULL::a_dlt, t(0), extend_first => true) ORDER BY id;
SELECT id, v FROM scd2_month_end_snapshot(NULL::a_dbt, '2025-01');
SELECT period_end, (version).id FROM scd2_snapshots(NULL::a_dlt, 'day', last_day => '2025-01-02') ORDER BY 1, 2;
SELECT hours(available_from), (version).id, field, old_value, new_value FROM scd2_changed_fields(NULL::a_dbt);
SELECT hours(available_from), (version).id, (version).v, old_value, new_value FROM scd2_changed_fields(NULL::a_dlt, '{_deleted}');
SELECT * FROM scd2_change_counts(NULL::a_fivetran, '{v,_deleted}');
SET client_encoding = 'LATIN1';
SELECT scd2_timeline('a_sqlmesh', '1') UNION ALL SELECT scd2_timeline('a_sqlmesh', '2');
RESET client_encoding;
SELECT scd2_create_current_view('a_dbt');
ALTER TABLE dbt ADD extra int DEFAULT 7;
SELECT scd2_adopt('a_dbt', 'dbt', '{id}', source_time_zone => 'Asia/Tokyo', ignore => '{dbt_updated_at,extra}');
SELECT id, v, extra FROM a_dbt_current;
-- Nothing writes through it.
DELETE FROM a_dlt;
SELECT scd2_merge('a_dlt', 'shape');
SELECT scd2_track('a_dlt', 'shape', '{id}');

-- Any other table, by its columns.
CREATE TABLE own (id int, v text, since date, till date, removed int);
INSERT INTO own VALUES (1, 'A', '2018-11-04', '2025-01-01', 0), (1, 'A', '2025-01-01', '9999-12-31', 1);
SELECT scd2_adopt('a_own', 'own', '{id}');
SELECT scd2_adopt('a_own', 'own', '{id}', from_column => 'since');
SELECT scd2_adopt('a_own', 'own', '{id}', 'dbt');
SELECT scd2_adopt('a_own', 'own', '{id}', 'hudi');
SELECT scd2_adopt('a_own', 'own', '{id}', from_column => 'since', until_column => 'til');
SELECT scd2_adopt('a_own', 'own', '{id}', from_column => 'since', until_column => 'v');
SELECT scd2_adopt('a_own', 'own', '{}', from_column => 'since', until_column => 'till');
SELECT scd2_adopt('live', 'own', '{id}', from_column => 'since', until_column => 'till');
SELECT scd2_adopt('a_own', 'own', '{id}', from_column => 'since', until_column => 'till', deleted_column => 'removed', time_zone => 'America/Sao_Paulo');
SELECT * FROM a_own;
SELECT scd2_adopt('zoneless', 'dbt', '{id}');
SELECT scd2_adopt('zoneless', 'sqlmesh', '{id}', time_zone => 'America/Sao_Paulo');
CREATE TABLE both_tools AS SELECT * FROM dbt NATURAL JOIN fivetran;
SELECT scd2_adopt('a_both', 'both_tools', '{id}');

-- Damage, as dbt and others leave it.
CREATE TABLE damaged (id int, v text, dbt_valid_from timestamptz, dbt_valid_to timestamptz, dbt_is_deleted text);
INSERT INTO damaged SELECT id, v, t(starts), t(ends), deleted FROM (VALUES
    (1, 'A', 1, NULL, 'False'), (1, 'B', 3, NULL, 'False'),                          -- two open rows
    (2, 'A', 1, 5, 'False'), (2, 'B', 3, 4, 'False'),                                -- an overlap, then a deletion
    (3, 'A', 1, 2, 'False'), (3, 'X', 2, 2, 'False'), (3, 'Y', 6, 4, 'False'),       -- empty and inverted
    (4, 'A', 1, NULL, 'False'), (4, 'A', 1, NULL, 'False'),                          -- a duplicate
    (5, 'A', 1, 5, 'False'), (5, 'A', 5, 1, 'True'), (5, 'A', 1, NULL, 'False'),     -- back with its old time
    (6, 'A', 1, 2, 'False'), (6, 'A', 2, 3, 'False'), (6, 'A', 3, 4, 'True'), (6, 'A', 4, NULL, 'True'), -- no damage
    (8, 'A', 1, 3, 'False'), (8, 'A', 1, 5, 'False'), (8, 'A', 1, NULL, 'False'),    -- twice, without tombstones
    (9, 'A', 1, 3, 'False'), (9, 'A', 1, NULL, 'False'), (9, 'B', 3, NULL, 'False'), -- a duplicate that stayed open
    (NULL, 'N', 1, NULL, 'False'), (7, 'S', NULL, 2, 'False')) d (id, v, starts, ends, deleted);
SELECT scd2_adopt('a_damaged', 'damaged', '{id}');
SELECT problem, key, hours(at), detail FROM scd2_check('a_damaged');
SELECT import('a_damaged');
CREATE VIEW overlapping AS SELECT * FROM damaged WHERE id = 2;
SELECT import(scd2_adopt('a_overlapping', 'overlapping', '{id}'));
SELECT import('a_damaged', repair => true);
-- What was dropped stays listed through later loads.
UPDATE shape SET id = 4;
SELECT changed FROM scd2_merge('h', 'shape');
SELECT source_rows FROM scd2_replay('h');
SELECT key, source_row ->> 'v', reason FROM scd2_rejects('h') ORDER BY 1, 2;

-- Readers see no deletion, and no first version, where damage only suggests one.
SELECT (version).id, hours(available_from), new_value FROM scd2_changed_fields(NULL::a_damaged, '{_deleted}') WHERE (version).id IN (2, 3, 5, 9);
SELECT id, v FROM scd2_asof(NULL::a_damaged, t(0), extend_first => true) WHERE id = 3;
DELETE FROM damaged;
INSERT INTO damaged VALUES (1, 'X', t(1), t(1)), (1, 'A', t(2), NULL), (1, 'Y', t(3), t(3));
SELECT v FROM scd2_asof(NULL::a_damaged, t(0), extend_first => true);
SELECT count(*) FROM scd2_changed_fields(NULL::a_damaged, '{v,_deleted}');
SELECT count(*) FROM scd2_timeline('a_damaged', '1') line WHERE line ~ 'deleted';

-- A start at -infinity is no damage, and a tombstone takes the values before it.
DELETE FROM damaged;
INSERT INTO damaged VALUES (1, 'A', '-infinity', t(1), 'False'), (1, NULL, t(1), NULL, 'True');
SELECT import('a_damaged') IS NOT NULL;
SELECT v, _available_from, _deleted FROM h ORDER BY 2;
SELECT scd2_untrack('a_damaged');

-- A zone's name is never an abbreviation, and adopting again keeps it.
CREATE TABLE summer AS SELECT 1 AS id, 'A' AS v, 'D' AS op, 7 AS n, 'x' AS dbt_scd_id,
    timestamp '2025-06-30 23:30' AS dbt_valid_from, NULL::timestamp AS dbt_valid_to;
SELECT scd2_adopt('a_summer', 'summer', '{id}', id_column => 'n', time_zone => 'CET', source_time_zone => 'CET');
REVOKE SELECT ON a_summer FROM PUBLIC;
SELECT scd2_adopt('a_summer', 'summer', '{id}', id_column => 'n');
SELECT * FROM scd2_month_end_snapshot(NULL::a_summer, '2025-06');
SELECT has_table_privilege('public', 'a_summer', 'SELECT');
SELECT scd2_adopt('a_same', 'summer', '{id}', until_column => 'dbt_valid_from');

-- The history's own deleted_column counts.
SELECT scd2_track('flagged', 'summer', '{id}', deleted_column => 'op', deleted_values => '{d}', on_schema_change => 'ignore');
SELECT scd2_import('flagged', 'a_summer');
SELECT _deleted FROM flagged;

-- A view opens no way into a closed schema.
CREATE SCHEMA closed CREATE TABLE snapshot (LIKE test.damaged);
SELECT has_table_privilege('public', scd2_adopt('a_closed', 'closed.snapshot', '{id}'), 'SELECT');
DROP SCHEMA closed CASCADE;

-- In event time, imported versions are events like any other.
CALL restart($$effective_column => 'ts', on_late => 'restate', on_schema_change => 'ignore'$$);
CREATE VIEW timed AS SELECT *, _dlt_valid_from AS ts FROM dlt WHERE id = 1;
SELECT import(scd2_adopt('a_timed', 'timed', '{id}'));
SELECT load('X@2 Y@9');

-- What import refuses, repair or not.
SELECT import('story');
SELECT import(scd2_adopt('a_other', 'timed', '{v}'));
SELECT import(scd2_adopt('a_ids', 'timed', '{id}', id_column => 'id'));
UPDATE dlt SET _dlt_valid_to = '2999-12-31Z' WHERE _dlt_valid_to = 'infinity';
SELECT import('a_timed', true);

-- In a tracked history, gaps are damage too.
SELECT load('A@1 B@2 C@3 2:A@1 2:B@2');
DELETE FROM h WHERE (id, v) IN ((1, 'B'), (2, 'B'));
SELECT problem, key, hours(at), detail FROM scd2_check('h');

-- The rights on the other tool's table decide who reads it.
CREATE ROLE regress_scd2_adopter;
GRANT SELECT ON nekt TO regress_scd2_adopter;
SET ROLE regress_scd2_adopter;
SELECT history FROM scd2_tables;
SELECT count(*) FROM scd2_asof(NULL::a_nekt, t(2));
SELECT count(*) FROM scd2_check('a_dlt');
SELECT scd2_adopt('a_nekt', 'nekt', '{id}', id_column => 'code');
RESET ROLE;
DROP OWNED BY regress_scd2_adopter;
DROP ROLE regress_scd2_adopter;
-- A temporary table needs a temporary name.
CREATE TEMP TABLE fleeting AS SELECT 1 AS id, t(1) AS since, t(2) AS until;
SELECT scd2_adopt('pg_temp.brief', 'fleeting', '{id}', from_column => 'since', until_column => 'until');
SELECT scd2_adopt('lasting', 'fleeting', '{id}', from_column => 'since', until_column => 'until');
\set ECHO none
\i test/teardown.sql
