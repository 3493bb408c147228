\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart();
-- One load inserts, changes and deletes, all at one instant.
SELECT load('1:A 2:A 3:A', true, 1);
SELECT load('1:A 2:B 4:A', true, 2);
SELECT id, v FROM h_current ORDER BY id;
-- The same batch changes nothing; absent twice is one tombstone; then a revival.
SELECT load('1:A 2:B 4:A', true, 3);
SELECT load('1:A 2:B 3:A 4:A', true, 4);
-- An incremental load leaves alone what it lacks.
SELECT load('1:B', false, 5);
SELECT history, run_id, kind, hours(at), source_rows, changed, role = current_user, duration > '0', notices
FROM scd2_runs ORDER BY run_id;
SELECT hours(last_load) FROM scd2_tables;
SELECT count(*) = count(DISTINCT _version_id), bool_and(_recorded_at > now() - interval '1 hour') FROM h;

-- A dry run counts, and leaves no version and no run.
SELECT run_id, counts(m) FROM scd2_merge('h', stage('1:C 5:A'), true, dry_run => true) m;
SELECT (SELECT count(*) FROM h), (SELECT count(*) FROM scd2_runs);
-- It runs once when its result is expanded.
SELECT run_id FROM (SELECT (scd2_merge('h', 'src', at => t(6))).*) m;
SELECT count(*) FROM scd2_runs;

-- "at": not before the previous merge, even one that changed nothing, nor far ahead.
SELECT load('1:C', at => 7);
SELECT load('1:D', at => 6.5);
\echo :LAST_ERROR_SQLSTATE
SELECT scd2_merge('h', 'src', at => '2999-01-01');
SELECT scd2_merge('h', 'src', at => '-infinity'::timestamptz);
-- By default it is the clock, and always later than the one before.
SELECT at BETWEEN statement_timestamp() AND clock_timestamp() FROM scd2_merge('h', 'src');
SELECT at AS ahead FROM scd2_merge('h', 'src', at => now() + interval '1 hour') \gset
SELECT at - :'ahead' FROM scd2_merge('h', 'src');

-- An equal "at" corrects that load in place.
CALL restart();
SELECT load('1:A 2:A 3:A 4:A', true, 1);
SELECT load('1:B 2:B 4:B 5:A', true, 2);
SELECT _version_id AS corrected FROM h WHERE id = 1 AND v = 'B' \gset
SELECT load('1:C 2:A 3:A 6:A', true, 2);
SELECT v FROM h WHERE _version_id = :corrected;

-- Its ignored columns too.
CALL restart('ignore => ''{seq}''');
SELECT load('A#1', true, 1);
SELECT load('A#2', true, 1);
SELECT load('A#3', true, 2);
SELECT seq FROM h;
-- Of equal rows the one with the greatest ignored values is stored, whatever their order.
SELECT load('B#1 B#5 B#3', true, 3), load('B#3 B#1 B#5', true, 3);
SELECT seq FROM h_current;

-- A key twice: equal rows are one, different ones an error, however the filter fares.
CALL restart();
SELECT load('1:A 1:A 2:A', true, 1);
SELECT load('1:A 1:A 2:A', true, 2);
SELECT load('1:B 1:C 2:B', true, 3);
\echo :LAST_ERROR_SQLSTATE
SELECT load('1:A 1:B 2:B', true, 3);
SELECT load('1:B 1:A 2:B', true, 3);
SELECT timeline();
-- order_by ranks them, within a load only.
CALL restart('order_by => ''{seq}''');
SELECT load('A#1 B#2 C', true, 1);
SELECT load('A#1 B#2', true, 2);
SELECT load('A#1', true, 3);

-- Guards.
INSERT INTO src (id, v) VALUES (NULL, 'A');
SELECT scd2_merge('h', 'src');
\echo :LAST_ERROR_SQLSTATE
DELETE FROM src;
SELECT scd2_merge('h', 'src', true);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT scd2_merge('src', 'src');
SELECT scd2_merge(NULL, 'src');
SELECT scd2_merge('h', 0);
SELECT scd2_merge('h', 'src', true, max_deleted => 25);
CALL restart();
INSERT INTO src (id) SELECT generate_series(1, 400);
SELECT counts(m) FROM scd2_merge('h', 'src', true) m;
-- Over 100 entities, and over the fraction: both must hold.
DELETE FROM src WHERE id > 300;
SELECT counts(m) FROM scd2_merge('h', 'src', true, max_deleted => 0, dry_run => true) m;
DELETE FROM src WHERE id > 299;
SELECT counts(m) FROM scd2_merge('h', 'src', true) m;
SELECT counts(m) FROM scd2_merge('h', 'src', true, max_deleted => 0.3) m;
SELECT counts(m) FROM scd2_merge('h', stage(''), true, allow_empty => true) m;

-- Delete rows need only their key; the tombstone holds the last values.
CALL restart('deleted_column => ''gone''');
SELECT load('1:A 2:A', at => 1);
SELECT load('1:- 3:-', at => 2);
SELECT load('1:- 3:B', at => 3);

-- track, ignore and overwrite, with wildcards; loaders' columns are not compared.
CREATE TABLE wide (id int, v text, note_a text, note_b text, phone text, _nekt_sync_at int, __op text,
                   _fivetran_deleted boolean, _dlt_id int);
INSERT INTO wide VALUES (1, 'A', 'a', 'b', 'p', 0, 'c', false, 0);
CREATE FUNCTION after(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'UPDATE wide SET ' || change;
    RETURN (SELECT counts(m) FROM scd2_merge('w', 'wide', true) m);
END $$;
SELECT scd2_track('w', 'wide', '{id}', track => '{*,_dlt_id,note_b}', ignore => '{NOTE_*}', overwrite => '{phone}');
SELECT after('v = v');
SELECT after('_nekt_sync_at = 1, __op = ''u'', note_a = ''x''');
SELECT after('phone = ''q''');
SELECT after('note_b = ''x'', phone = ''r''');
SELECT after('_dlt_id = 1');
SELECT after('_fivetran_deleted = true');
SELECT note_a, note_b, phone, _nekt_sync_at FROM w ORDER BY _available_from;
SELECT scd2_track('w', 'wide', '{id}', track => '{v}', reset => true);
SELECT after('note_b = ''y'', phone = ''s''');
SELECT after('v = ''B''');

-- Each loader's columns, and two that only look like them.
CREATE TABLE loaders (id int, _nekt_a int, _fivetran_a int, _airbyte_a int, _ab_cdc_a int, _dlt_a int, _sdc_a int,
                      __op int, __lsn int, __ts_ms int, __source_a int, _sdc_deleted_at int, __option int);
SELECT scd2_track('loaded', 'loaders', '{id}');
INSERT INTO loaders VALUES (1);
SELECT counts(m) FROM scd2_merge('loaded', 'loaders') m;
DELETE FROM loaders;
INSERT INTO loaders VALUES (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
SELECT counts(m) FROM scd2_merge('loaded', 'loaders') m;
SELECT field FROM scd2_changed_fields(NULL::loaded);

-- An error names the table and the column in its fields too.
DO $$
DECLARE
    relation text;
    field text;
BEGIN
    INSERT INTO loaders VALUES (NULL, '1');
    PERFORM scd2_merge('loaded', 'loaders');
EXCEPTION WHEN not_null_violation THEN
    GET STACKED DIAGNOSTICS relation = TABLE_NAME, field = COLUMN_NAME;
    RAISE NOTICE '%.%', relation, field;
END $$;

-- A composite key is compared column by column.
CREATE TABLE pairs (a text, b text, v text);
INSERT INTO pairs VALUES ('x', 'yz', 'A'), ('xy', 'z', 'B'), ('', 'xyz', 'C');
SELECT scd2_track('p', 'pairs', '{a,b}');
SELECT counts(m) FROM scd2_merge('p', 'pairs', true) m;
INSERT INTO pairs VALUES ('x', 'yz', 'D');
SELECT counts(m) FROM scd2_merge('p', 'pairs', true) m;

-- Any readable relation is a source, and a view sees the caller's parameters.
CALL restart();
CREATE TEMP TABLE temporary AS SELECT * FROM src WHERE id = 3;
SELECT counts(m) FROM scd2_merge('h', 'temporary') m;
CREATE TABLE parted (LIKE src) PARTITION BY HASH (id);
CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO parted (id) VALUES (4);
SELECT counts(m) FROM scd2_merge('h', 'parted') m;
CREATE VIEW zoned AS SELECT 5 AS id, current_setting('timezone') AS v, ts, seq, gone FROM parted;
SET timezone = 'Asia/Tokyo';
SELECT counts(m) FROM scd2_merge('h', 'zoned') m;
SELECT v FROM h WHERE id = 5;

-- All or nothing, also when the history's own constraint objects.
ALTER TABLE h ADD CHECK (v <> 'X');
SELECT count(*) FROM h;
\set VERBOSITY terse
SELECT load('3:C 4:X');
SELECT count(*), count(_available_until) FROM h;
-- TRUNCATE starts afresh.
TRUNCATE h;
SELECT load('1:A', at => 1);

-- A key has a stated width.
CREATE TABLE long_keys AS SELECT string_agg(md5(i::text), '') AS id FROM generate_series(1, 100) i;
SELECT scd2_track('l', 'long_keys', '{id}');
SELECT scd2_merge('l', 'long_keys');
INSERT INTO long_keys SELECT left(id, 2300) FROM long_keys;
SELECT scd2_track('l', 'long_keys', '{id}', on_invalid => 'reject');
SELECT counts(m) FROM scd2_merge('l', 'long_keys') m;

-- A table that the user made may have domains that refuse nulls.
CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE strict_rows (id int, v required, note required, ts timestamptz);
CREATE TABLE s (LIKE strict_rows);
SELECT scd2_track('s', 'strict_rows', '{id}', effective_column => 'ts', ignore => '{note}');
INSERT INTO strict_rows VALUES (1, 'A', '', t(1)), (1, 'A', '', t(2)), (2, 'A', '', t(1));
SELECT counts(m) FROM scd2_merge('s', 'strict_rows', true) m;
UPDATE strict_rows SET id = 1, v = 'B', ts = t(3) WHERE id = 2;
SELECT counts(m) FROM scd2_merge('s', 'strict_rows', true) m;
SELECT * FROM scd2_rewind('s', t(3));

-- A value that the source's query holds in expanded form outlives its row.
CREATE TABLE tagged AS SELECT i AS id, ARRAY['tag' || i] AS tags FROM generate_series(1, 3) i;
CREATE VIEW appended AS SELECT id, tags || 'x'::text AS tags FROM tagged;
SELECT inserted FROM scd2_merge(scd2_track('tags', 'appended', '{id}'), 'appended');
UPDATE tagged SET tags = '{new}' WHERE id = 1;
SELECT changed FROM scd2_merge('tags', 'appended', true);
SELECT id, tags FROM tags ORDER BY id, _available_from;

-- A user's unique index sees a correction before the new rows, however many they are.
CREATE TABLE emails AS SELECT 1000 AS id, 'e1' AS email;
SELECT inserted FROM scd2_merge(scd2_track('unique_emails', 'emails', '{id}'), 'emails', at => t(1));
CREATE UNIQUE INDEX ON unique_emails (email, _available_from);
UPDATE emails SET email = 'z';
INSERT INTO emails SELECT i, 'e' || i FROM generate_series(1, 600) i;
SELECT counts(m) FROM scd2_merge('unique_emails', 'emails', at => t(1)) m;
\set ECHO none
\i test/teardown.sql
