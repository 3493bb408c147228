\set ECHO none
\i test/setup.sql
\set ECHO all
\set events 'effective_column => ''ts'', order_by => ''{seq}'', deleted_column => ''gone'', on_late => ''restate'''
CREATE FUNCTION remembered() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(concat(id, ':', _scd2_kind, '@', hours(_scd2_at), '=' || v), ' ' ORDER BY id, _scd2_at) FROM h_scd2_events);
END $$;

-- Versions that had ended go, with their events and rejects.  Those in effect stay whole.
CALL restart(:'events');
SELECT load('1:A@1 1:A@2 1:B@5 1:B@6 1:C@12 2:A@1 2:B@10 3:A@3 4:A@11');
SELECT load('1:X@0 1:X@7 4:X@9', on_late => 'reject');
CREATE TABLE was AS SELECT * FROM scd2_asof(NULL::h, t(10));
SELECT * FROM scd2_purge('h', t(10), dry_run => true);
SELECT count(*) FROM h;
SELECT * FROM scd2_purge('h', t(10));
SELECT timeline(), remembered(), (SELECT string_agg(source_row ->> 'ts', ' ') FROM scd2_rejects('h'));
SELECT count(*) FROM (TABLE was INTERSECT SELECT * FROM scd2_asof(NULL::h, t(10))) same;
SELECT kind, notices FROM scd2_runs WHERE run_id > 2;
SELECT * FROM scd2_check('h');

-- A reload brings nothing back.  A row within a first version or after the cut-off counts, as does a new entity's.
SELECT load('1:A@1 1:A@2 1:B@5 1:B@6 1:C@12 2:A@1 2:B@10 3:A@3 4:A@11', on_late => 'error');
SELECT load('1:X@4 3:X@4 4:X@9 4:Y@10 5:A@1 5:B@2');
CREATE TABLE staging (LIKE src);
SELECT scd2_attach('h', 'staging') \g /dev/null
INSERT INTO staging VALUES (2, 'A', t(1)), (6, 'A', t(1));
SELECT timeline();
SELECT scd2_detach('h', 'staging');

-- A cut-off never moves back, and outlives new settings.
SELECT * FROM scd2_purge('h', t(1));
SELECT scd2_track('h', 'src', '{id}', :events, reset => true);
SELECT load('2:A@9');

-- Readers warn of an earlier moment, once.  A first version reaches back no further than the cut-off.
CREATE VIEW whole AS TABLE h;
SELECT count(*) FROM scd2_asof(NULL::h, t(9));
SELECT count(*) FROM generate_series(7, 11) n, scd2_asof(NULL::whole, t(n));
SELECT count(*) FROM scd2_asof(NULL::h, (SELECT t(9)));
SELECT count(*) FROM scd2_month_end_snapshot(NULL::h, '2024-12');
SELECT count(*) FROM scd2_snapshots(NULL::h, 'day', '2024-12-31', '2025-01-01');
SELECT count(*) FROM scd2_snapshots(NULL::h, 'day', '2025-01-01', '2025-01-01');
SELECT count(*) FROM scd2_changed_fields(NULL::h, '{v}', '2025-01-01');
SELECT count(*) FROM scd2_change_counts(NULL::h, '{v}', last_day => '2024-12-31');
SELECT count(*) FROM scd2_changed_fields(NULL::h, '{v}');
SELECT load('7:A@20');
SELECT array_agg(id ORDER BY id) FROM scd2_asof(NULL::h, t(10), extend_first => true);
SELECT array_agg(id ORDER BY id) FROM scd2_asof(NULL::h, t(9), extend_first => true);

-- So does an outer join that finds no version, however it is planned, and if only a tombstone is left.
CREATE TABLE wanted AS SELECT 1 AS id, t(2) AS at;
PREPARE outer_join AS SELECT a.v FROM wanted w LEFT JOIN LATERAL scd2_asof(NULL::h, w.at) a ON a.id = w.id;
SELECT load('8:A@1 8:-@5'), scd2_purge('h', t(10));
SET enable_nestloop = off;
EXECUTE outer_join;
UPDATE wanted SET id = 8;
EXECUTE outer_join;
RESET enable_nestloop;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_seqscan = off;
DISCARD PLANS;
EXECUTE outer_join;
UPDATE wanted SET at = t(10);
EXECUTE outer_join;
RESET enable_hashjoin;
RESET enable_mergejoin;
RESET enable_seqscan;
DEALLOCATE outer_join;

-- An emptied history starts afresh.
DELETE FROM h;
SELECT load('B@5'), load('A@1');
SELECT count(*) FROM scd2_asof(NULL::h, t(1));

-- A deleted entity keeps its key.  One that was absent can return, with its row's values.
CALL restart(:'events');
SELECT load('1:A@1 2:A@1 3:A@1 4:A@1', true, 2), load('1:A@1 1:-@3#7', true, 4) \g /dev/null
SELECT load('3:A@1', true, 5), load('3:A@1 4:A@1', true, 12) \g /dev/null
SELECT * FROM scd2_purge('h', t(10));
SELECT timeline(), remembered();
SELECT id, v, ts, seq, gone FROM h WHERE _deleted ORDER BY id;
SELECT load('1:A@1 1:B@3#6 2:A@1 3:A@1 4:A@1');
SELECT load('1:A@1 2:A@1 3:A@1 4:A@1', true, 13);
SELECT load('1:A@1', true, 14), load('1:A@1 2:A@1 3:A@1 4:A@1', true, 15);
-- Without its row, a window cannot say what such a return brings back.
SELECT load('2:B@8');
SELECT scd2_replace_window('h', stage(''), t(8), t(9), allow_empty => true);

-- Under at_load a row that keeps its old time still shows its changes.
CALL restart('effective_column => ''ts'', on_late => ''at_load''');
SELECT load('1:A@1 2:A@1', true, 2), load('1:B@1', true, 3), load('1:B@1 2:A@1', true, 4) \g /dev/null
SELECT * FROM scd2_purge('h', t(10));
SELECT load('1:B@1 2:A@1', true, 11);
SELECT load('1:C@1 2:C@1', true, 12);

-- Windows and rewinds may reach before the cut-off, but cannot bring a purged version back.
CALL restart(:'events');
SELECT load('1:A@1 1:B@5 1:C@12 2:A@11');
SELECT * FROM scd2_purge('h', t(10));
SELECT counts(m), timeline() FROM scd2_replace_window('h', stage('1:A@1 1:D@5 1:C@12 2:A@11 3:A@1'), t(0), t(20)) m;
SELECT scd2_replace_window('h', stage('1:A@1 1:C@12'), t(0), t(20));
SELECT scd2_rewind('h', t(5));
SELECT r, timeline() FROM scd2_rewind('h', t(6)) r;

-- A rewind from -infinity needs none, so one can always start over.
SELECT load('4:A@1 5:A@1', true, 7), load('1:D@5 5:A@1', true, 8), load('1:D@5', true, 9), load('1:D@5 5:A@1', true, 10) \g /dev/null
SELECT scd2_purge('h', t(10)) \g /dev/null
SELECT timeline();
SELECT r, timeline(), remembered() FROM scd2_rewind('h', timestamptz '-infinity') r;
SELECT load('1:B@5'), load('1:A@1');

-- In sync time.
CALL restart('ignore => ''{ts}''');
SELECT load('1:A 2:A 3:A', true, 1), load('1:B 3:A', true, 5), load('1:C 3:A', true, 12) \g /dev/null
SELECT * FROM scd2_purge('h', t(10), events_only => true);
SELECT p, timeline() FROM scd2_purge('h', t(10)) p;
SELECT load('1:C 2:A 3:A', true, 13);
SELECT scd2_rewind('h', t(5));
SELECT r, timeline() FROM scd2_rewind('h', t(6)) r;

-- Sync time remembers no absence.  After a change of clock, a purge still tells one from a delete row.
CALL restart('ignore => ''{ts}''');
SELECT load('A@1', true, 1), load('', true, 5) \g /dev/null
SELECT scd2_configure('h', '{"effective_column": "ts"}') \g /dev/null
SELECT p, remembered() FROM scd2_purge('h', t(10)) p;
SELECT load('A@1', true, 12);

-- So does a change of clock after a purge.
CALL restart('ignore => ''{ts}''');
SELECT load('1:A@1 2:A@1', true, 1), load('', true, 5), load('2:B@6', true, 12) \g /dev/null
SELECT * FROM scd2_purge('h', t(10));
SELECT scd2_configure('h', '{"effective_column": "ts", "protect": true}') IS NOT NULL, remembered();
SELECT load('1:A@1 2:B@6', true, 13);
SELECT scd2_configure('h', '{"protect": false}') \g /dev/null

-- With events_only every version stays, and each entity's newest event.
CALL restart(:'events');
SELECT load('1:A@1 1:A@2 1:A@3 1:B@5 1:B@6 1:B@12 2:A@1 2:A@2 2:A@3 3:-@1 3:-@2 3:A@4');
SELECT * FROM scd2_purge('h', t(10), events_only => true);
SELECT timeline(), remembered();
SELECT count(*) FROM scd2_asof(NULL::h, t(1));
SELECT load('1:A@1 1:A@2 1:A@3 1:B@5 1:B@6 1:B@12 2:A@1 2:A@2 2:A@3 3:-@1 3:-@2 3:A@4', on_late => 'error'), remembered();
-- A late row from before then is never restated.  One that is its entity's newest is not late.
SELECT load('1:X@2 1:X@11 2:X@4');
SELECT counts(m) FROM scd2_replay('h') m;
SELECT reason FROM scd2_rejects('h');
SELECT load('1:X@2', on_late => 'error');
SELECT load('1:X@2', on_late => 'ignore');
-- A window can place it, unless its change would outlast the window among forgotten events.
SELECT scd2_replace_window('h', stage('1:X@2'), t(2), t(3));
SELECT counts(m), timeline() FROM scd2_replace_window('h', stage('1:X@2 1:A@3 2:A@3'), t(2), t(4)) m;

-- A forgotten event is no more late than a remembered one if its values are redacted or suppressed.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1 1:A@2 1:A@12 2:A@1 2:A@2 2:A@12');
SELECT * FROM scd2_purge('h', t(10), events_only => true);
SELECT scd2_redact('h', '1', '{v}'), scd2_suppress('h', '2', '{v}');
SELECT load('1:A@1 1:A@2 1:A@12 2:A@1 2:A@2 2:A@12');

-- The last event of a version stays if the version has its overwrite values.
CALL restart('effective_column => ''ts'', overwrite => ''{seq}''');
SELECT load('A@1#1 A@2#2 A@3#3 B@5#5 B@6#6 B@7#7 B@12#12');
SELECT p, remembered() FROM scd2_purge('h', t(10), events_only => true) p;
SELECT r, timeline('v || seq') FROM scd2_rewind('h', t(11)) r;

-- So does the first that knows an added column, so that no repeat fills it in for them all.
CALL restart('effective_column => ''ts'', on_late => ''restate''');
SELECT load('A@1 A@2');
ALTER TABLE src ADD extra int;
SELECT load('A@3 A@4 A@12');
SELECT p, remembered() FROM scd2_purge('h', t(10), events_only => true) p;
UPDATE src SET ts = t(1), extra = 7;
SELECT counts(m), timeline('extra') FROM scd2_merge('h', 'src') m;
ALTER TABLE src DROP extra;

-- Partial rows go on taking values from purged events, except those of an entity deleted by then.
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', on_late => ''restate''');
SELECT scd2_configure('h', '{"keep_if_null": ["seq"]}') \g /dev/null
SELECT load('1:A@1#7 1:B@5 2:A@1#7 2:B@5 2:-@11 3:A@1#7 3:-@5 4:A@1#7 4:-@5 4:B@11') \g /dev/null
SELECT * FROM scd2_purge('h', t(10));
SELECT count(seq) FROM h_scd2_events WHERE id = 3;
SELECT load('1:C@12 2:C@12 3:C@12 4:C@12') \g /dev/null
SELECT timeline('concat(v, seq)');
SELECT counts(m), timeline('concat(v, seq)')
FROM scd2_replace_window('h', stage('1:A@1#7 1:D@5 2:B@5 3:-@5 4:-@5 4:D@11'), t(0), t(20)) m;

SELECT load('1:D@5 5:A@1#7', true, 21), load('1:D@5', true, 22) \g /dev/null
SELECT * FROM scd2_purge('h', t(23));
SELECT load('1:D@5 5:A@1#7', true, 25), load('5:B@24') \g /dev/null
SELECT timeline('concat(v, seq)', '(SELECT * FROM h WHERE id = 5) five');

-- A forgotten partial row may have carried an overwrite value, so a window cannot hand another on.
CALL restart('effective_column => ''ts'', overwrite => ''{seq}''');
SELECT scd2_configure('h', '{"keep_if_null": ["seq"]}') \g /dev/null
SELECT load('A@1#7 A@5#7 A@12'), scd2_purge('h', t(10), events_only => true);
SELECT scd2_replace_window('h', stage('A@1#8'), t(0), t(2));

-- Without a purge, a window that removes an entity's first event removes what flowed from it, across an absence too.
CALL restart('effective_column => ''ts''');
SELECT scd2_configure('h', '{"keep_if_null": ["seq"]}') \g /dev/null
SELECT load('A@1#7'), load('', true, 3), load('B@5') \g /dev/null
SELECT counts(m), timeline('concat(v, seq)') FROM scd2_replace_window('h', stage(''), t(0), t(2), allow_empty => true) m;

-- A tombstone keeps what cannot be null, and stays in its partition.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
CREATE DOMAIN given AS int NOT NULL;
CREATE TABLE h (id int, v text, ts timestamptz NOT NULL, seq given, gone boolean) PARTITION BY LIST (v);
CREATE TABLE h_a PARTITION OF h FOR VALUES IN ('A');
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', deleted_column => 'gone');
SELECT load('A@1#7 -@5');
SELECT * FROM scd2_purge('h', t(10));
SELECT id, v, hours(ts), seq, gone FROM h;
SELECT load('A@1#7 -@5');

-- A protected history can be purged, and scd2_status shows its cut-off.
SELECT scd2_configure('h', '{"protect": true}') \g /dev/null
SELECT load('A@11#8');
SELECT * FROM scd2_purge('h', t(11));
SELECT purged_before FROM scd2_status WHERE history = 'h'::regclass;
SELECT scd2_configure('h', '{"protect": false}') \g /dev/null

-- A version that a fact points at holds the purge up.
CALL restart(:'events');
SELECT load('A@1 B@5');
CREATE TABLE facts (version bigint REFERENCES h (_version_id));
INSERT INTO facts SELECT min(_version_id) FROM h;
SELECT scd2_purge('h', t(10));
SELECT load('X@0');
DROP TABLE facts;

-- A ledger does not take a purged month for an empty one.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1#5 1:A@1000#6 2:A@1#1');
SELECT written FROM scd2_close_month('book', 'h', '2025-01', '{seq}', 'ts');
SELECT * FROM scd2_purge('h', '2025-03');
SELECT month, written, skipped FROM scd2_adjust('book', 'h');
SELECT scd2_adjust('book', 'h', month => '2025-01');
SELECT scd2_close_month('book', 'h', '2025-02');

-- Bad calls, and rights: those of any repair.
SELECT scd2_purge('h', '2999-01-01');
SELECT scd2_purge('h', NULL);
SELECT scd2_purge('book', '2025-01-01');
SELECT * FROM scd2_purge('h', timestamptz '-infinity');
CREATE ROLE regress_purge_owner;
CREATE ROLE regress_purge_loader;
GRANT ALL ON src TO regress_purge_owner, regress_purge_loader;
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
SET ROLE regress_purge_owner;
CALL restart(:'events');
SELECT load('A@1 B@5 B@6 B@7');
GRANT SELECT, INSERT, UPDATE ON h TO regress_purge_loader;
SET ROLE regress_purge_loader;
SELECT scd2_purge('h', t(10), dry_run => true);
SET ROLE regress_purge_owner;
GRANT DELETE ON h TO regress_purge_loader;
SET ROLE regress_purge_loader;
SELECT * FROM scd2_purge('h', t(10), events_only => true);
SELECT * FROM scd2_purge('h', t(10));
SELECT load('A@1 X@6');
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_purge_owner, regress_purge_loader CASCADE;
DROP ROLE regress_purge_owner, regress_purge_loader;
