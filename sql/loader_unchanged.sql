-- A loader's marks for values that did not change never reach the history.
\set ECHO none
\i test/setup.sql
\set ECHO all

CREATE FUNCTION ms(n numeric) RETURNS bigint LANGUAGE sql RETURN (1735689600 + n * 3600) * 1000;
\set mark __debezium_unavailable_value
\set base64 X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==
\set numbers 95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101

-- Loads a value, then its stand-in, then a delete row.  Shows the values in the history.
CREATE FUNCTION kept(type text, value text, stand_in text, source_type text DEFAULT NULL, settings jsonb DEFAULT '{}') RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h, s CASCADE;
    EXECUTE format('CREATE TABLE s (id int, v text, big %s, __deleted text, __source_ts_ms bigint)', type);
    PERFORM scd2_configure(scd2_track('h', 's', '{id}'), '{"loader": "debezium"}' || settings);
    EXECUTE format('ALTER TABLE s ALTER big TYPE %s', coalesce(source_type, type));
    EXECUTE format($q$INSERT INTO s VALUES (1, 'A', %L, 'false', ms(1)), (1, 'B', %L, 'false', ms(2)), (1, NULL, NULL, 'true', ms(3))$q$,
                   value, stand_in);
    PERFORM scd2_merge('h'::text::regclass, 's'::text::regclass);
    RETURN timeline($q$v || '=' || big::text$q$);
END $$;

CREATE EXTENSION hstore SCHEMA test;
CREATE TABLE forms (type text, value text, stand_in text);
INSERT INTO forms VALUES
    ('text', 'x', :'mark'), ('varchar(30)', 'x', :'mark'), ('xml', '<x/>', :'mark'), ('text', 'eA==', :'base64'),
    ('bytea', '\x78', :'mark'::bytea::text),
    ('json', '{"x": 1}', '"' || :'mark' || '"'), ('jsonb', '{"x": 1}', '"' || :'mark' || '"'),
    ('jsonb', '["x"]', '["' || :'mark' || '"]'), ('jsonb', '[1]', '[' || :'numbers' || ']'), ('jsonb', '"eA=="', '"' || :'base64' || '"'),
    ('json', '{"x": "y"}', format('{"%s":"%1$s"}', :'mark')),
    ('text[]', '{x}', ARRAY[:'mark']::text), ('varchar[]', '{x}', ARRAY[:'mark']::text), ('bytea[]', '{"\\x78"}', ARRAY[:'mark'::bytea]::text),
    ('jsonb[]', '{1}', ARRAY[to_jsonb(:'mark'::text)]::text),
    ('int[]', '{1}', '{' || :'numbers' || '}'), ('bigint[]', '{1}', '{' || :'numbers' || '}'), ('numeric[]', '{1}', '{' || :'numbers' || '}'),
    ('hstore', 'x=>y', hstore(:'mark', :'mark')::text),
    ('uuid[]', '{00000000-0000-0000-0000-000000000001}', '{b68a35a7-17ad-35b3-af2a-ae46edb4545a}');
SELECT type, kept(type, value, stand_in) FROM forms;

-- The same from a source of text, which can also hold the bare placeholder for any type.
SELECT type FROM forms WHERE kept(type, value, stand_in, 'text') IS DISTINCT FROM kept(type, value, stand_in)
                          OR kept(type, value, :'mark', 'text') IS DISTINCT FROM kept(type, value, stand_in);
SELECT kept('bytea', '\x78', :'base64', 'text'), kept('char(40)', 'x', :'mark');

-- A type that has no such value loads as ever, however it refuses the text.
SELECT type, kept(type, value, value) FROM (VALUES ('regclass', 'forms'), ('regnamespace', 'test'), ('point', '(1,2)')) v (type, value);

-- A value that only contains it is data, and so is what would encode a short placeholder.
SELECT kept('text', 'x', :'mark' || '!'), kept('text[]', '{x}', ARRAY[:'mark', 'y']::text), kept('jsonb', '1', format('{"x": "%s"}', :'mark'));
SELECT type, kept(type, value, stand_in, settings => '{"keep_if_value": "-"}')
FROM (VALUES ('int[]', '{1}', '{45}'), ('text', 'x', 'LQ=='), ('text', 'x', '-'), ('bytea', 'x', '-'), ('jsonb', '1', '"-"'), ('text[]', '{x}', '{-}'))
     v (type, value, stand_in);

-- Debezium's events, one a load, give one history in any order.  Their LSNs do not rise with their times.
CREATE TABLE events (n int, id int, v text, big text, __deleted text, __op text, __lsn bigint, __source_ts_ms bigint);
INSERT INTO events VALUES (1, 1, 'A', 'x', 'false', 'c', 50, ms(1)), (2, 1, 'B', 'y', 'false', 'u', 30, ms(2)),
                          (3, 1, 'C', :'mark', 'false', 'u', 31, ms(2)), (4, 1, 'D', :'mark', 'false', 'u', 20, ms(3)),
                          (5, 1, '', NULL, 'true', 'd', 60, ms(4));
CREATE FUNCTION replay(numbers int[], by_trigger boolean) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    number int;
BEGIN
    DROP TABLE IF EXISTS h, s CASCADE;
    CREATE TABLE s AS SELECT id, v, big, __deleted, __op, __lsn, __source_ts_ms FROM events LIMIT 0;
    PERFORM scd2_configure(scd2_track('h', 's', '{id}'), '{"loader": "debezium", "on_late": "restate"}');
    PERFORM scd2_attach('h'::text::regclass, 's'::text::regclass) WHERE by_trigger;
    FOREACH number IN ARRAY numbers LOOP
        INSERT INTO s SELECT id, v, big, __deleted, __op, __lsn, __source_ts_ms FROM events WHERE n = number;
        PERFORM scd2_merge('h'::text::regclass, 's'::text::regclass) WHERE NOT by_trigger;
    END LOOP;
    RETURN timeline('v || big');
END $$;
SELECT replay(numbers::int[], by_trigger), count(*)
FROM unnest('{"{1,2,3,4,5}", "{5,4,3,2,1}", "{1,3,4,5,2}", "{4,1,5,2,3}", "{3,5,1,4,2,2}"}'::text[]) numbers, unnest('{f,t}'::bool[]) by_trigger
GROUP BY 1;

-- Airbyte passes the placeholder on, and keeps arrays as jsonb.
CREATE TABLE ab (id int, v varchar, big varchar, tags jsonb, _ab_cdc_lsn numeric, _ab_cdc_updated_at varchar, _ab_cdc_deleted_at varchar);
INSERT INTO ab VALUES (1, NULL, NULL, NULL, 30, '2025-01-01T03:00:00Z', '2025-01-01T03:00:00Z'),
                      (1, 'B', :'mark', jsonb_build_array(:'mark'), 20, '2025-01-01T02:00:00Z', NULL),
                      (1, 'A', 'x', '["y"]', 10, '2025-01-01T01:00:00Z', NULL);
SET client_min_messages = warning;
SELECT scd2_configure(scd2_track('ab_history', 'ab', '{id}'), '{"loader": "airbyte"}') ->> 'keep_if_value';
SELECT counts(m) || ' => ' || timeline('v || big || tags', 'ab_history') FROM scd2_merge('ab_history', 'ab') m;

-- PeerDB's raw table names the unchanged columns.  The view is the manual's.
CREATE TABLE raw (_peerdb_timestamp bigint, _peerdb_data jsonb, _peerdb_record_type int, _peerdb_unchanged_toast_columns text);
CREATE TABLE items (id int, v text, big text, "Other" text);
CREATE VIEW item_changes AS
SELECT i.*, _peerdb_timestamp, _peerdb_record_type = 2 AS _peerdb_is_deleted,
       ARRAY(SELECT jsonb_object_keys(_peerdb_data - string_to_array(_peerdb_unchanged_toast_columns, ','))) AS sent
FROM raw, jsonb_populate_record(NULL::items, _peerdb_data) i;
INSERT INTO raw VALUES (ms(4) * 1000000, '{"id": 1}', 2, ''), (ms(3) * 1000000, '{"id": 1, "v": "C", "big": null}', 1, 'Other'),
                       (ms(2) * 1000000 + 900, '{"id": 1, "v": "B", "big": null}', 1, 'big,Other'),
                       (ms(1) * 1000000, '{"id": 1, "v": "A", "big": "x", "Other": "y"}', 0, '');
SELECT scd2_track('p', 'item_changes', '{id}', effective_column => '_peerdb_timestamp', epoch_unit => 'ns');
SELECT scd2_configure('p', '{"loader": "peerdb", "sent_column": "sent"}') ->> 'deleted_column';
SELECT counts(m) || ' => ' || timeline('concat(v, big, "Other")', 'p') FROM scd2_merge('p', 'item_changes') m;

\set ECHO none
\i test/teardown.sql
