\set ECHO none
\i test/setup.sql
\set ECHO all
-- A null that a domain forbids makes a row invalid, since a dump with one would not restore.
CREATE DOMAIN required AS text NOT NULL;
CREATE DOMAIN checked AS text CHECK (VALUE IS NOT NULL);
CREATE DOMAIN optional AS text CHECK (VALUE <> 'bad');
CREATE VIEW keys AS SELECT id, ts, seq, gone FROM src;
CREATE PROCEDURE own(type text, settings text DEFAULT '') LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    EXECUTE format('CREATE TABLE h (id int, v %s, ts timestamptz, seq int, gone boolean)', type);
    EXECUTE format('SELECT scd2_track(''h'', ''src'', ''{id}'', effective_column => ''ts'', deleted_column => ''gone'' %s)', settings);
END $$;

CALL own('required');
INSERT INTO src VALUES (1, NULL, t(1));
SELECT scd2_merge('h', 'src');
SELECT scd2_merge('h', 'src', dry_run => true);
SELECT scd2_merge('h', 'keys');
SELECT load('1:-@1');
-- Where a version comes before it, the row takes that one's value.
SELECT load('1:A@2 1:-@3 2:A@2');
SELECT load('2:-@4');
SELECT stage('1:X@5');
SELECT counts(m) FROM scd2_merge('h', 'keys') m;
SELECT timeline();
SELECT load('1:-@1', on_late => 'restate');
SELECT scd2_replace_window('h', stage('2:-@4'), t(0), t(9));

-- Such rows can be set aside, and their entities are not absent.  A check counts as NOT NULL does.
SET client_min_messages = error;
CALL own('checked', ', on_invalid => ''reject'', on_late => ''reject''');
SELECT load('1:A@2');
SELECT stage('1:B@3 2:-@1 2:A@2 3:-@1');
UPDATE src SET v = NULL WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'src', true, t(9)) m;
SELECT stage('4:A@1');
SELECT counts(m) FROM scd2_merge('h', 'keys') m;
SELECT counts(m) FROM scd2_attach('h', stage('')) m;
INSERT INTO src VALUES (5, NULL, t(1), NULL, false), (6, NULL, t(1), NULL, true), (2, NULL, t(6), NULL, true);
SELECT timeline();
SELECT key, reason FROM scd2_rejects('h');

-- A domain that allows null changes nothing, until it is altered.  Then it holds for a replay too.
CALL own('optional', ', on_invalid => ''reject'', on_late => ''reject''');
SELECT load('1:A@5');
SELECT load('1:-@1 2:-@1');
DELETE FROM h WHERE id = 2;
ALTER DOMAIN optional SET NOT NULL;
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline(), reason FROM scd2_rejects('h');

-- A source's column of the same domain can be null after an outer join, and an element can be.
CREATE TABLE names (id int, v required, list text);
CREATE TABLE lists (id int, v required, list required[]);
INSERT INTO names VALUES (1, 'A', '{a}'), (2, 'A', '{a,NULL}');
CREATE VIEW joined AS SELECT * FROM generate_series(1, 3) id LEFT JOIN names USING (id);
SELECT counts(m) FROM scd2_merge(scd2_track('lists', 'joined', '{id}', on_invalid => 'reject'), 'joined') m;
SELECT key, reason FROM scd2_rejects('lists');
\set ECHO none
\i test/teardown.sql
