\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE FUNCTION put(rows text) RETURNS text LANGUAGE sql AS $$ SELECT stage(rows); SELECT timeline() $$;

-- The rows of a statement are judged together, and the watermark plays no part.
CALL restart($$effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone', watermark_column => 'ts'$$);
SELECT load('2:A@50');
SELECT counts(a) FROM scd2_attach('h', 'src') a;
SELECT put('B@20 A@10 C@20#1 C@25');
SELECT put('-@60');
SELECT watermark FROM scd2_tables;

-- Late and invalid rows follow the settings.
\set SHOW_CONTEXT errors
INSERT INTO src VALUES (1, 'X', t(15));
INSERT INTO src VALUES (NULL, 'X', t(70));
\set SHOW_CONTEXT never
SELECT put('X@70 Y@70');
SELECT scd2_track('h', 'src', '{id}', on_late => 'reject', on_invalid => 'reject');
SELECT put('X@15 X@70 Y@70 2:B@55');
SELECT put('Y@15');
SELECT put('X@15');
SELECT run_id, reason, source_row ->> 'v' FROM scd2_rejects('h') ORDER BY 2, 3;
-- Of two for one instant, the one that came last wins.
SELECT counts(r), timeline() FROM scd2_replay('h') r;
-- A stored event supersedes the rejects of its instant.
SELECT put('Z@70');
SELECT count(*) FROM scd2_rejects('h');
-- An event that made no version was remembered.
SELECT scd2_track('h', 'src', '{id}', on_late => 'restate');
SELECT put('D@22');
CALL restart($$effective_column => 'ts', dedupe => 'latest'$$);
SELECT FROM scd2_attach('h', stage(''));
SELECT put('A@1 C@3 B@2');

-- Neither TRUNCATE nor DELETE on the history leaves an event to come back.
CALL restart($$effective_column => 'ts', on_late => 'restate', watermark_column => 'ts'$$);
SELECT load('A@5 A@15');
SELECT FROM scd2_attach('h', stage(''));
TRUNCATE h;
SELECT watermark FROM scd2_tables;
SELECT put('B@10 B@20');
DELETE FROM h;
SELECT put('C@12');

-- In a mirror, absence and return are marks at the transaction's start.
CREATE TABLE stg (id int PRIMARY KEY, v text, ts timestamptz);
SELECT scd2_track('m', 'stg', '{id}', effective_column => 'ts', on_late => 'reject');
CREATE VIEW states AS
SELECT id, string_agg(CASE WHEN _deleted THEN '-' ELSE '' END || v || '@' ||
                      CASE WHEN _available_from < t(1000) THEN hours(_available_from) ELSE 'now' END, ' ' ORDER BY _available_from)
FROM m GROUP BY id ORDER BY id;
SELECT FROM scd2_attach('m', 'stg', deletes => true);
INSERT INTO stg SELECT id, 'A', t(5) FROM generate_series(1, 6) id;
BEGIN;
DELETE FROM stg WHERE id = 1;
SELECT _available_from = now() FROM m WHERE _deleted;
COMMIT;
INSERT INTO stg VALUES (1, 'B', t(90));
TABLE states;

-- A reload leaves only real changes, whatever the rows' times, and a rejected row is not absent.
BEGIN;
TRUNCATE stg;
INSERT INTO stg VALUES (1, 'B', t(90)), (2, 'B', t(7)), (3, 'A', clock_timestamp()), (4, 'B', now()), (5, 'X', t(1));
COMMIT;
TABLE states;
-- A return and a new absence cancel.
BEGIN;
INSERT INTO stg VALUES (6, 'A', t(5));
DELETE FROM stg WHERE id = 6;
COMMIT;
SELECT * FROM states WHERE id = 6;
-- An absence comes after the entity's newest row.
INSERT INTO stg VALUES (7, 'A', now() + interval '1 hour');
DELETE FROM stg WHERE id = 7;
INSERT INTO stg SELECT id, v, ts FROM m WHERE id = 7 AND _deleted;
SELECT _deleted, _available_until - _available_from FROM m WHERE id = 7 ORDER BY _available_from;

-- A column that is added to either table reaches the remembered events.
ALTER TABLE stg ADD extra int;
UPDATE stg SET extra = 1 WHERE id = 2;
ALTER TABLE m ADD own int;
UPDATE stg SET ts = t(8) WHERE id = 2;
SELECT v, extra FROM m WHERE id = 2 ORDER BY _available_from;
SELECT columns('m_scd2_events');
\set ECHO none
\i test/teardown.sql
