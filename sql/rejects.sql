\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart('effective_column => ''ts'', order_by => ''{seq}'', deleted_column => ''gone'',
              on_late => ''reject'', on_invalid => ''reject''');
SELECT load('1:A@10 2:A@10 3:A@10');

-- Late rows are set aside once, however often they arrive, with one warning for a load.
SELECT load('1:B@5 1:C@20 2:B@5 2:B@5');
SELECT load('1:B@5');
SELECT * FROM scd2_rejects('h');
SELECT counts(m) FROM scd2_merge('h', stage('3:X@1'), dry_run => true) m;
SELECT count(*) FROM scd2_rejects('h');

-- So are invalid ones; the entity of a rejected row is not absent.
SELECT stage('1:X@30 1:Y@30 2:X 3:X@99999999');
SELECT counts(m) FROM scd2_merge('h', 'src', true, t(40)) m;
SELECT key, reason FROM scd2_rejects('h') WHERE run_id = 4;
-- A null key is set aside too, but a complete load refuses it.
UPDATE src SET id = NULL, ts = t(1) WHERE id = 2;
DELETE FROM src WHERE id IS NOT NULL;
SELECT counts(m) FROM scd2_merge('h', 'src', true) m;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT key, source_row FROM scd2_rejects('h') WHERE run_id = 5;

-- Storing an event drops the rejects of its instant that do not outrank it.
SELECT load('3:B@5#1 3:B@6#9');
SELECT load('1:Z@30 3:C@5#2 3:C@6#2', on_late => 'restate');
SELECT key, source_row ->> 'v' FROM scd2_rejects('h');

-- Replay restates the late ones in order of arrival, and keeps the invalid.
SELECT load('2:C@5');
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline();
SELECT count(*) FROM scd2_rejects('h');
SELECT counts(m) FROM scd2_replay('h') m;
-- discard only clears.
SELECT load('1:Q@1');
SELECT counts(m) FROM scd2_replay('h', discard => true) m;
SELECT count(*) FROM scd2_rejects('h');
SELECT timeline();
SELECT kind, count(*) FROM scd2_runs GROUP BY 1 ORDER BY 1;

-- on_late for one call needs no setting.
CALL restart('effective_column => ''ts''');
SELECT count(*) FROM scd2_rejects('h');
SELECT load('A@10');
SELECT load('B@5', on_late => 'reject');
SELECT counts(m) FROM scd2_replay('h') m;

-- In sync time, a later version of the entity supersedes.
CALL restart('on_invalid => ''reject''');
SELECT load('1:A 1:B 2:A', at => 1);
SELECT load('1:A 1:B 2:A', at => 2);
SELECT count(*) FROM scd2_rejects('h');
SELECT load('1:B', at => 3);
SELECT count(*) FROM scd2_rejects('h');

-- Rows without a key are told apart by any column but a loader's; all of a row can be shown.
CREATE TABLE loose (id int, name text, doc json, _nekt_sync_at int, _deleted boolean, ts timestamptz);
SELECT scd2_track('l', 'loose', '{id}', effective_column => 'ts', track => '{}', deleted_column => '_deleted',
                  on_invalid => 'reject', on_late => 'reject');
INSERT INTO loose VALUES (NULL, 'x', '"\u0000"', 1), (NULL, 'y', NULL, 1), (NULL, 'y', NULL, 2);
INSERT INTO loose VALUES (1, 'z', NULL, 1, false, t(5));
SET client_min_messages = error;
SELECT counts(m) FROM scd2_merge('l', 'loose') m;
UPDATE loose SET _deleted = true, ts = t(1) WHERE id = 1;
SELECT counts(m) FROM scd2_merge('l', 'loose') m;
SELECT source_row - '{ts,_nekt_sync_at}'::text[] FROM scd2_rejects('l');
-- TRUNCATE leaves nothing to replay.
TRUNCATE l;
SELECT count(*) FROM scd2_rejects('l');
\set ECHO none
\i test/teardown.sql
