\set ECHO none
\i test/setup.sql
\set ECHO all
\set events 'effective_column => ''ts'', order_by => ''{seq}'', deleted_column => ''gone'', on_late => ''reject'''

-- A window's rows become its only events: corrected, added or gone, whatever their rank.
CALL restart(:'events');
SELECT load('1:A@1 1:B@5#9 1:C@10 2:A@1 2:B@6 3:A@7 4:A@5 4:A@12');
SELECT load('1:X@4 1:X@9 1:Y@0');
SELECT _version_id AS kept FROM h WHERE id = 4 \gset
SELECT counts(m) FROM scd2_replace_window('h', stage('1:D@5#1 1:Z@10 5:A@9'), t(5), t(10), dry_run => true) m;
SELECT count(*) FROM h;
SELECT counts(m) FROM scd2_replace_window('h', 'src', t(5), t(10)) m;
SELECT timeline();
SELECT id FROM h WHERE _version_id = :kept;
SELECT source_row ->> 'ts' FROM scd2_rejects('h');

SELECT scd2_replace_window('h', 'src', t(20), t(30));
SELECT scd2_replace_window('h', 'src', t(5), t(5));
SELECT scd2_replace_window('h', 'src', t(5), NULL);

-- Absences stay, ignored columns are corrected too, and an invalid row is never just set aside.
CALL restart('effective_column => ''ts'', ignore => ''{seq}'', on_invalid => ''reject''');
SELECT load('1:A@1 2:A@5#1', true, 5), load('2:A@5#1', true, 6);
SELECT counts(m) FROM scd2_replace_window('h', stage('2:A@5#2'), t(5), t(10)) m;
SELECT timeline('concat(v, seq)');
SELECT scd2_replace_window('h', stage('2:A'), t(5), t(10));

-- Each bound is a moment by itself: a day means its first instant, in the business zone.
CALL restart('effective_column => ''ts'', time_zone => ''America/Sao_Paulo''');
SELECT load('A@2 B@3 C@26 D@27');
SET timezone = 'Asia/Tokyo';
SELECT counts(m) FROM scd2_replace_window('h', stage(''), '2025-01-01', t(26), true, true) m;
SELECT counts(m) FROM scd2_replace_window('h', 'src', t(3), '2025-01-02', true, true) m;
SELECT counts(m) FROM scd2_replace_window('h', 'src', '2025-01-01 00:00', date '2025-01-02', true) m;
SET timezone = 'UTC';
SELECT timeline();

-- Rewind forgets versions, remembered events, rejects and the watermark from a moment on.
\set marked :events ', watermark_column => ''ts'''
CALL restart(:'marked');
SELECT load('1:A@1 1:A@6 1:B@8 2:A@7 3:A@1');
SELECT load('1:X@7 1:B@8 2:A@7 3:A@1', true, 9);
SELECT * FROM scd2_rewind('h', t(5), dry_run => true);
SELECT watermark FROM scd2_tables;
SELECT * FROM scd2_rewind('h', t(5));
SELECT watermark, (SELECT count(*) FROM scd2_rejects('h')) FROM scd2_tables;
SELECT load('1:C@3');

-- Overwritten values come back too, and the rows can be loaded again.
CALL restart('effective_column => ''ts'', overwrite => ''{v}''');
SELECT load('A@5 B@15');
SELECT * FROM scd2_rewind('h', t(10));
SELECT timeline();
SELECT load('A@5 B@15');

-- In sync time it undoes a bad load, after which an earlier "at" is fine again.
CALL restart();
SELECT load('1:A 2:A', true, 1);
SELECT load('1:B 3:A', true, 5);
SELECT scd2_replace_window('h', 'src', t(1), t(9));
SELECT * FROM scd2_rewind('h', t(5));
SELECT load('1:C 2:A', true, 0);
SELECT load('1:C 2:A', true, 4);
SELECT * FROM scd2_rewind('h', timestamptz '-infinity');

-- Erase leaves no trace of an entity.
CALL restart(:'events');
SELECT load('1:A@5 1:A@6 1:B@7 2:A@5 2:A@6');
SELECT load('1:X@1 2:X@1');
SELECT scd2_erase('h', '{"ID": "1"}');
SELECT (SELECT array_agg(id) FROM h), (SELECT array_agg(id) FROM h_scd2_events), (SELECT array_agg(key) FROM scd2_rejects('h'));
SELECT scd2_erase('h', '1'), scd2_erase('h', '2');
SELECT scd2_erase('h', '{"code": 1}');
SELECT scd2_erase('h', '{}');
SELECT scd2_erase('h', '{"id": 1.5}');
SELECT kind, notices FROM scd2_runs WHERE run_id > 2 ORDER BY run_id;
\set ECHO none
\i test/teardown.sql
