\set ECHO none
\i test/setup.sql
\set ECHO all
-- Accounts have an owner in "seq".  Owner 1 starts late, changes, is deleted and returns; owner 9 is unknown.
CALL restart($$effective_column => 'ts', deleted_column => 'gone', on_late => 'restate', time_zone => 'Asia/Tokyo'$$);
SELECT load('1:A@1#1 1:B@20#1 2:A@1#9 2:A@10#1 3:A@1 4:A@12#1 4:-@22#1');
CREATE TABLE people (person bigint, team varchar(5), note text, ts timestamptz, gone boolean);
INSERT INTO people VALUES (1, 'x', 'n', t(5), false), (1, 'y', 'n', t(15), false), (1, 'y', 'n', t(25), true), (1, 'z', 'n', t(30), false);
SELECT (scd2_merge(scd2_track('o', 'people', '{person}', effective_column => 'ts', deleted_column => 'gone', ignore => '{note}'), 'people')).inserted;

SELECT scd2_combine('c', 'h', 'o');
SELECT scd2_combine('c', 'h', 'o', '{seq}');
SELECT scd2_combine('c', 'h', 'o', '{SEQ}', prefix => 'owner_');
SELECT columns('c');
SELECT timeline($$concat(v, owner_team)$$, 'c');
SELECT * FROM scd2_check('c');
-- A part that starts with the history's version keeps its id.  The others have negative ones, which do not change.
SELECT c._version_id = h._version_id, c._version_id < 0, count(DISTINCT c._version_id) FROM c LEFT JOIN h USING (id, _available_from) GROUP BY 1, 2 ORDER BY 1;
SELECT _version_id FROM c WHERE id = 1 AND _available_from = t(5);

-- Every reader works on it, with the first history's zone, and compares what either tracks.
SELECT id, owner_team FROM scd2_asof(NULL::c, '2025-01-01') ORDER BY 1;
SELECT id, owner_team FROM scd2_asof(NULL::c, t(0), extend_first => true) ORDER BY 1;
SELECT hours(available_from), field, old_value, new_value FROM scd2_changed_fields(NULL::c) WHERE (version).id = 1;
SELECT field, changes FROM scd2_change_counts(NULL::c);
SELECT count(*) FROM scd2_timeline('c', '1');
SELECT hours(scd2_instant(NULL::c, '2025-01-01'));
SELECT written FROM scd2_close_month('book', 'c', '2025-01', '{}');
CREATE VIEW whole AS TABLE c;
SELECT count(*) FROM scd2_spans(NULL::whole, '{owner_team}');
DROP VIEW whole;
SELECT * FROM scd2_merge('c', 'src');
SELECT * FROM scd2_as_known(NULL::c, now());

-- It is never stale, and follows renames and settings.
SELECT removed FROM scd2_rewind('o', t(15));
SELECT scd2_rename_column('o', 'team', 'squad'), scd2_rename_column('h', 'id', 'account');
SELECT scd2_configure('h', '{"time_zone": "UTC"}') ->> 'time_zone';
SELECT timeline($$concat(v, owner_team)$$, 'c');
SELECT hours(scd2_instant(NULL::c, '2025-01-01')), (SELECT count(*) FROM scd2_changed_fields(NULL::c) WHERE field = 'owner_team');
SELECT scd2_rename_column('o', 'squad', 'team'), scd2_rename_column('h', 'account', 'id');
SELECT scd2_rekey('o', '{person,note}');

-- A repeat can add columns.  It can be combined again, on either side.
SELECT scd2_combine('narrow', 'h', 'o', '{seq}', '{team}');
SELECT scd2_combine('narrow', 'h', 'o', '{seq}', '{note,team}');
SELECT columns('narrow');
SELECT scd2_combine('narrow', 'h', 'o', '{seq}', '{note}');
SELECT timeline($$concat(team, boss_v)$$, scd2_combine('three', 'narrow', 'c', '{seq}', '{v}', 'boss_')::text);
SELECT scd2_combine('narrow', 'three', 'o', '{seq}', '{}');

-- As under any view, a load converts values instead of widening a column that it shows.
CREATE TABLE wider AS SELECT 1 AS id, 'B' AS v, t(20) AS ts, 1::bigint AS seq, false AS gone;
SELECT unchanged FROM scd2_merge('h', 'wider');

-- Bad arguments.
SELECT scd2_combine('h', 'h', 'o', '{seq}', '{team}');
SELECT scd2_combine('x', 'h', 'o', '{seq,id}', '{team}');
SELECT scd2_combine('x', 'h', 'o', '{v}', '{team}');
SELECT scd2_combine('x', 'h', 'o', '{seq}', '{teem}');
SELECT scd2_combine('x', 'h', 'o', '{seq}', '{_deleted}');
SELECT scd2_combine('x', 'h', 'o', '{seq}', prefix => repeat('p', 60));
SELECT scd2_combine('x', 'h', 'people');
SELECT scd2_combine('x', 'h', 'o_current');
SELECT scd2_combine('x', NULL, 'o');
SELECT columns(scd2_combine('"a;"" b"', 'h', 'o', '{seq}', '{team}', '" --'));

-- It checks its reader's own rights.  What row security hides of the other history is null.
CREATE ROLE regress_scd2_reader;
GRANT SELECT ON h TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT count(*) FROM c;
SELECT scd2_combine('c', 'h', 'o', '{seq}', prefix => 'owner_');
RESET ROLE;
GRANT SELECT ON o TO regress_scd2_reader;
SELECT changed FROM scd2_merge('o', 'people');
PREPARE first_account AS SELECT string_agg(concat(owner_team, '@', hours(_available_from)), ' ' ORDER BY _available_from) FROM c WHERE id = 1;
SET ROLE regress_scd2_reader;
EXECUTE first_account;
RESET ROLE;
ALTER TABLE o ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_y ON o USING (team <> 'y');
SET ROLE regress_scd2_reader;
EXECUTE first_account;
RESET ROLE;
ALTER POLICY not_y ON o USING (team = 'y');
SET ROLE regress_scd2_reader;
EXECUTE first_account;
RESET ROLE;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;

-- A purge of either history makes readers warn.
SELECT versions FROM scd2_purge('o', t(16));
SELECT count(*) FROM scd2_asof(NULL::c, t(10));
\set ECHO none
\i test/teardown.sql
