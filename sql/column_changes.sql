\set ECHO none
\i test/setup.sql
\set ECHO all
-- The remembered events and the rejects follow what users do to a history's columns.

-- A key that is rewritten keeps its events and its rejects.
CALL restart('effective_column => ''ts'', on_late => ''reject'', current_view => ''''');
SELECT load('7:A@1 7:A@10');
SELECT load('7:C@3');
ALTER TABLE h ALTER id TYPE text USING 'C-' || id;
CREATE VIEW prefixed AS SELECT 'C-' || id AS id, v, ts, seq, gone FROM src;
SELECT stage('7:B@5');
SELECT counts(m) FROM scd2_merge('h', 'prefixed', on_late => 'restate') m;
SELECT timeline();
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline();
-- An expression that they cannot follow is refused for the key.
SELECT stage('7:A@20');
SELECT counts(m) FROM scd2_merge('h', 'prefixed') m;
ALTER TABLE h ALTER id TYPE text USING id || v;
ALTER TABLE h ALTER id TYPE text USING id || random();
SELECT scd2_erase('h', '{"id": "C-7"}');
SELECT count(*) FROM h_scd2_events;
DROP VIEW prefixed;

-- So does a key that is rounded, or converted in the connection's zone.
CREATE TABLE measured (id numeric, day timestamp, v text, ts timestamptz);
SELECT scd2_track('m', 'measured', '{id,day}', effective_column => 'ts', on_late => 'restate', current_view => '');
INSERT INTO measured VALUES (7.44, '2025-01-01', 'A', t(1)), (7.44, '2025-01-01', 'A', t(10));
SELECT counts(m) FROM scd2_merge('m', 'measured') m;
SET timezone = 'Asia/Tokyo';
ALTER TABLE m ALTER id TYPE numeric(5, 1), ALTER day TYPE timestamptz;
SET timezone = 'UTC';
CREATE VIEW remeasured AS SELECT 7.4::numeric(5, 1) AS id, timestamptz '2025-01-01 00:00+09' AS day, 'B' AS v, t(5) AS ts;
SELECT counts(m) FROM scd2_merge('m', 'remeasured') m;
SELECT timeline('v', 'm');

-- A reject's null is converted like a version's, and its key is shown as the history has it.
CALL restart('effective_column => ''ts'', on_late => ''reject'', current_view => ''''');
SELECT load('A@1 C@10');
SELECT load('B@5');
ALTER TABLE h ALTER id TYPE int USING id + 100, ALTER seq TYPE int USING coalesce(seq, 0);
SELECT key FROM scd2_rejects('h');
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline('concat(v, seq)');

-- A watermark in the old unit would hide every row.
CALL restart('watermark_column => ''seq'', current_view => ''''');
SELECT load('A#5000', at => 1);
ALTER TABLE h ALTER seq TYPE int USING seq / 1000;
SELECT load('B#6', at => 2);

-- A rank that is rescaled stays comparable: 2000 outranks 1500.
CALL restart('effective_column => ''ts'', order_by => ''{seq}'', current_view => ''''');
SELECT load('A@1#1 A@5#2');
ALTER TABLE h ALTER seq TYPE int USING seq * 1000;
SELECT load('B@5#1500');
-- In another column than the key, such an expression gives a warning.
ALTER TABLE h ALTER seq TYPE int USING seq + id;

-- A dropped column's values are gone at once, also under an earlier name, and from a reason.
CREATE TABLE people (id int, ts timestamptz, secret int, v text);
SELECT scd2_track('p', 'people', '{id}', effective_column => 'ts', on_late => 'reject', on_invalid => 'reject', current_view => '');
CREATE TABLE export (id int, ts timestamptz, "SECRET" text, v text);
SET client_min_messages = error;
INSERT INTO export VALUES (1, t(5), '111', 'A');
SELECT counts(m) FROM scd2_merge('p', 'export') m;
INSERT INTO export VALUES (1, t(2), '222', 'B'), (2, t(2), '333x', 'B');
SELECT counts(m) FROM scd2_merge('p', 'export') m;
ALTER TABLE p RENAME secret TO hidden;
ALTER TABLE people RENAME secret TO hidden;
SELECT counts(m) FROM scd2_merge('p', 'people') m;
SELECT reason, source_row FROM scd2_rejects('p') ORDER BY 1;
ALTER TABLE p DROP hidden;
SELECT reason, source_row FROM scd2_rejects('p') ORDER BY 1;
SELECT count(*) FROM p_scd2_rejects r WHERE (to_jsonb(r) - '_scd2_digest' - '_scd2_arrival')::text ~ '222|333';
RESET client_min_messages;
\set ECHO none
\i test/teardown.sql
