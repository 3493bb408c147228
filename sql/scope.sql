\set ECHO none
\i test/setup.sql
\set ECHO all
-- Only entities whose scope values occur in the source can be absent; NULL is such a value.
CALL restart('deleted_column => ''gone''');
SELECT load('1:A#1 2:A#1 3:A#2 4:A#2 5:A 6:A', true, 1);
SELECT counts(m) FROM scd2_merge('h', stage('1:A#1'), true, t(2), scope => '{SEQ}') m;
SELECT counts(m) FROM scd2_merge('h', stage('5:A'), true, t(3), scope => '{seq}') m;
SELECT array_agg(id ORDER BY id) FROM h_current;
-- An entity that moves into the scope does not bring its old one along.
SELECT counts(m) FROM scd2_merge('h', stage('1:A#1 3:A#1'), true, t(4), scope => '{seq}') m;
-- Nor does a delete row that has only its key.
SELECT counts(m) FROM scd2_merge('h', stage('1:A#1 3:-'), true, t(5), scope => '{seq}') m;
SELECT array_agg(id ORDER BY id) FROM h_current;
-- Several columns count together.
SELECT counts(m) FROM scd2_merge('h', stage('7:B#1 8:A#2'), true, t(6), scope => '{v,seq}') m;
SELECT array_agg(id ORDER BY id) FROM h_current;

-- max_deleted is a fraction of the entities in scope.
INSERT INTO src (id, seq, gone) SELECT i, 10 + i % 10, false FROM generate_series(100, 2099) i;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT scd2_merge('h', stage('100:A#10'), true, scope => '{seq}');
-- A column that is not tracked may be out of date.
SELECT scd2_track('h', 'src', '{id}', ignore => '{seq}');
SELECT counts(m) FROM scd2_merge('h', stage('1:A#1'), true, scope => '{seq}', dry_run => true) m;

SELECT scd2_merge('h', 'src', scope => '{seq}');
SELECT scd2_merge('h', 'src', true, scope => '{sequence}');
CREATE VIEW fewer AS SELECT id, v, ts, gone FROM src;
SELECT scd2_merge('h', 'fewer', true, scope => '{seq}');
\set ECHO none
\i test/teardown.sql
