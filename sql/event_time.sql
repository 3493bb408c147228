\set ECHO none
\i test/setup.sql
\set ECHO all
\set events 'effective_column => ''ts'', order_by => ''{seq}'', deleted_column => ''gone'''
\set restating :events ', on_late => ''restate'''

-- Several versions of a key in one batch, and the same batch again.
CALL restart(:'restating');
SELECT load('B@2 A@1 B@3');
SELECT load('B@2 A@1 B@3');
SELECT clock FROM scd2_tables;

-- A late row is an error by default, and nothing is written.
CALL restart(:'events');
SELECT load('X@16');
SELECT load('Y@15 2:A@1');
\echo :LAST_ERROR_SQLSTATE
SELECT load('Y@16');
SELECT load('Y@15', on_late => 'later');
SELECT load('Y@15', on_late => 'restate');
-- Older rows that change nothing are not late: repeats, equal values, outranked rows.
SELECT load('X@20#2');
SELECT load('Y@15 X@18 Z@20#1');
-- A greater order_by at the newest time is newer, and replaces that instant.
SELECT load('Z@20#3');
SELECT load('W@20#4');
SELECT load('X@20#5');

-- Late rows go where they belong.
CALL restart(:'restating');
SELECT load('1:A@10 1:B@30 2:-@20 3:A@5 3:A@15');
SELECT load('1:-@20 2:X@10 3:B@12');
SELECT hours(ts) FROM h WHERE id = 3 ORDER BY _available_from;

-- The greatest sequence wins, in either order, in one load or two; of equals, the later load.
CALL restart(:'restating');
SELECT load('1:C@5#2 1:B@5#1 2:B@5#1 2:C@5#2 3:C@5#2 4:B@5#1 5:B@5#1');
SELECT load('3:B@5#1 4:C@5#2 5:C@5#1');
SELECT load('6:B@5#1 6:C@5#1');

-- An older event that equals the version after it moves that version's start.
CALL restart(:'restating');
SELECT load('A@5 B@10');
CREATE TABLE facts AS SELECT _version_id FROM h WHERE v = 'B';
ALTER TABLE facts ADD FOREIGN KEY (_version_id) REFERENCES h;
SELECT load('B@8');
SELECT v, hours(_available_from) FROM h JOIN facts USING (_version_id);
-- A correction that would remove a version fails on a fact's foreign key.
\set VERBOSITY sqlstate
SELECT load('A@8 A@10');
\set VERBOSITY default
DROP TABLE facts;
SELECT load('A@8 A@10');

-- Absence and return are marks at "at", with the values of the row before them.
CALL restart(:'events');
SELECT load('A@5', true, 10);
SELECT load('', true, 100);
SELECT load('B@90', true, 200);
-- Present, absent, absent, present, with a time that never moved.
CALL restart(:'events');
SELECT load('A@5', true, 10);
SELECT load('', true, 20);
SELECT load('', true, 30);
-- Only a complete load brings it back.
SELECT load('A@5', false, 35);
SELECT load('A@5', true, 40);
-- They cancel at one instant, and come after the entity's newest row.
SELECT load('', true, 40);
SELECT load('B@60', true, 50);
SELECT load('', true, 50);
SELECT load('B@60', true, 55);

-- dedupe => 'latest' uses only each entity's newest row of a batch.
\set latest :events ', dedupe => ''latest'''
CALL restart(:'latest');
SELECT load('1:A@1 1:B@2 1:C@3 2:A@1');
SELECT load('1:X@2 1:Y@2 1:C@3');

-- overwrite: in place on the open version, from the newest row.
\set overwriting :restating ', overwrite => ''{v}'''
CALL restart(:'overwriting');
SELECT load('A@1 B@3');
SELECT load('C@2');
SELECT load('D@4 -@5 E@6');

-- The effective column in each of its types; business days are São Paulo's.
CREATE FUNCTION starts(type text, literal text, settings text DEFAULT NULL) RETURNS timestamptz
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS typed, e CASCADE;
    EXECUTE format('CREATE TABLE typed AS SELECT 1 AS id, %L::%s AS ts', literal, type);
    EXECUTE concat('SELECT scd2_track(''e'', ''typed'', ''{id}'', effective_column => ''ts'','
                   ' time_zone => ''America/Sao_Paulo''', ', ' || settings, ')');
    PERFORM scd2_merge('e', 'typed');
    RETURN (SELECT _available_from FROM e);
END $$;
SELECT starts('date', '2025-03-10');
SELECT starts('timestamp', '2025-03-10 14:00', 'source_time_zone => ''Asia/Tokyo''');
SELECT starts('timestamp', '2025-03-10 14:00');
SELECT starts('text', ' 2025-03-10T14:00:00.123456789+01:00 '), starts('varchar', '2025-03-10');
SELECT starts('text', '2025-03-10 14:00', 'source_time_zone => ''UTC''');
SELECT starts('text', '2025-03-10 14:00');
SELECT starts('int', '1741615200', 'epoch_unit => ''s'''), starts('float8', '1741615200.25', 'epoch_unit => ''s''');
SELECT starts('bigint', '1741615200123', 'epoch_unit => ''ms'''), starts('text', '1741615200123456', 'epoch_unit => ''us''');
-- A setting that moves the times of a filled history is worth a warning.
SELECT scd2_track('e', 'typed', '{id}', epoch_unit => 'ms');
-- Invalid times.
SELECT starts('text', '1741615200');
SELECT starts('text', '03/04/2025');
SELECT starts('timestamptz', NULL);
SELECT starts('timestamptz', 'infinity');
SELECT starts('numeric', 'NaN', 'epoch_unit => ''s''');
SELECT starts('bigint', '1741615200123', 'epoch_unit => ''s''');
SELECT starts('date', '2999-01-01', 'max_future => ''1000 years''');

-- What marks a delete row.
CREATE FUNCTION deletes(type text, literals text[], name text DEFAULT 'mark', listed text[] DEFAULT NULL) RETURNS boolean[]
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS typed, e CASCADE;
    EXECUTE format('CREATE TABLE typed AS SELECT id, v::%s AS %I FROM unnest(%L::text[]) WITH ORDINALITY u (v, id)',
                   type, name, literals);
    PERFORM scd2_track('e', 'typed', '{id}', deleted_column => name, deleted_values => listed);
    PERFORM scd2_merge('e', 'typed');
    RETURN (SELECT array_agg(_deleted ORDER BY id) FROM e);
END $$;
SELECT deletes('boolean', '{t,f,NULL}'), deletes('int', '{-1,0,NULL}'), deletes('timestamp', '{2025-01-01,NULL}');
SELECT deletes('text', '{D," delete ",u,NULL}', listed => '{d,DELETE}'), deletes('int', '{1,2}', listed => '{2}');
SELECT deletes('boolean', '{t,f}', '_deleted'), deletes('text', '{TRUE,false,""}', '_deleted');
SELECT deletes('text', '{gone}', '_deleted');
-- That one matches in any letter case too.
CREATE TABLE shouted AS SELECT 1 AS id, true AS "_DELETED";
SELECT counts(m) FROM scd2_merge('e', 'shouted') m;
SELECT scd2_track('loud', 'shouted', '{id}', deleted_column => '_deleted');
SELECT counts(m) FROM scd2_merge('loud', 'shouted') m;

-- Events do not outlive versions that were deleted by hand.
CALL restart(:'events');
SELECT load('1:A@5 1:-@20 2:A@5');
DELETE FROM h WHERE id = 1;
SELECT load('A@5'), load('A@5');

-- A delete row that outranks the event of a stored version removes that version, with a warning.
CALL restart('effective_column => ''ts'', order_by => ''{seq}'', deleted_column => ''gone''');
SELECT load('1:A@1#1 2:A@1#1 2:A@2#1 3:A@1#1 3:-@1#2');
SELECT load('1:-@1#2 2:-@2#2');
SELECT notices FROM scd2_runs WHERE history = 'h'::regclass ORDER BY run_id DESC LIMIT 1;

-- A window that removes the newest event restores the overwrite columns, also after a return.
CALL restart('effective_column => ''ts'', overwrite => ''{seq}''');
SELECT load('A@5#0', true, 6), load('', true, 10), load('A@5#0', true, 20), load('A@30#99');
SELECT counts(m) FROM scd2_replace_window('h', stage(''), t(25), t(32), allow_empty => true) m;
SELECT timeline('concat(v, seq)');
\set ECHO none
\i test/teardown.sql
