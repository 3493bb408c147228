\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE FUNCTION indexes(relation regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(definition, ' ' ORDER BY definition)
    FROM (SELECT substring(pg_get_indexdef(indexrelid) FROM '\(.*?\)') || CASE WHEN indisreplident THEN '*' ELSE '' END
          FROM pg_index WHERE indrelid = relation) i (definition)
$$;
CREATE FUNCTION load_from(source regclass, rows text, at numeric DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM stage(rows);
    RETURN (SELECT counts(m) FROM scd2_merge('h', source, at => t(at)) m);
END $$;
CREATE ROLE regress_scd2_owner;
ALTER TABLE src OWNER TO regress_scd2_owner;
SET ROLE regress_scd2_owner;
CREATE VIEW br AS SELECT *, 'br' AS tenant FROM src;
CREATE VIEW us AS SELECT *, 'us' AS tenant FROM src;

-- A new column, in a history with events, rejects and a watermark.
CALL restart('effective_column => ''ts'', on_late => ''reject'', on_invalid => ''reject'', watermark_column => ''seq'', lookback => ''9''');
SELECT load('1:A@1#1 1:A@9#2 2:B@1#3');
SELECT load('1:L@5#4 3:N#5');
CREATE TABLE before AS SELECT _version_id, _available_from, _recorded_at FROM h;
SELECT scd2_track('h', 'br', '{tenant,id}');
SELECT scd2_rekey('h', '{tenant,id}');
SELECT scd2_rekey('h', '{tenant,ID}', '{"Tenant": "br"}');
SELECT columns('h'), columns('h_current');
SELECT indexes('h'), indexes('h_scd2_events'), indexes('h_scd2_rejects');
SELECT settings -> 'key', watermark, (SELECT count(*) FROM h NATURAL JOIN before) FROM scd2_tables;
SELECT run_id, key, source_row -> 'tenant' FROM scd2_rejects('h');
SELECT counts(scd2_merge('h', 'br'));
SELECT run_id, key FROM scd2_rejects('h');
SELECT counts(scd2_replay('h'));
SELECT load_from('us', '1:U@2#6');
SELECT timeline('v', '(SELECT * FROM h WHERE tenant = ''br'') h'), timeline('v', '(SELECT * FROM h WHERE tenant = ''us'') h');

-- A repeat changes nothing, and keeps no reader waiting.
BEGIN;
SELECT scd2_rekey('h', '{id,tenant}', '{"tenant": "xx"}');
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode <> 'AccessShareLock';
COMMIT;

-- Keys that would join or split entities.
SELECT scd2_rekey('h', '{id}');
SELECT scd2_rekey('h', '{tenant,id,v}');
SELECT scd2_rekey('h', '{tenant,id,ts}');

-- A column that leaves the key is tracked, and may be null.
SELECT scd2_erase('h', '{"tenant": "us", "id": 1}');
SELECT scd2_rekey('h', '{id}');
SELECT columns('h'), indexes('h'), indexes('h_scd2_events');
SELECT load_from('us', '1:A@20#7');
SELECT load('4:D@1#8 4:D@2#9');

-- A tracked column joins it.  Events and absences get its value from their versions.
CALL restart('effective_column => ''ts'', on_late => ''restate''');
SELECT load('1:A@1#7 1:A@9#7 2:B@1#8');
SELECT load('1:A@9#7', true, 20);
SELECT load('1:A@9#7 2:B@1#8', true, 30);
SELECT scd2_rekey('h', '{seq}');
SELECT _scd2_kind, seq FROM h_scd2_events ORDER BY _scd2_at;
SELECT load('1:X@5#7 2:B@1#8');

-- An ignored column joins it.  An event with another value there was another entity's.
CALL restart('effective_column => ''ts'', ignore => ''{seq}''');
SELECT load('A@1#7 A@5#7 A@9#8');
SELECT scd2_rekey('h', '{id,seq}');
SELECT load('B@7#7'), (SELECT settings -> 'ignore' FROM scd2_tables);

-- A load has added the column.  The one that came with it can still be filled in.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1 2:B@1');
CREATE VIEW wider AS SELECT *, 'x' AS extra FROM br;
SELECT load_from('wider', '1:C@5');
SELECT scd2_rekey('h', '{tenant,id}');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "us"}');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
SELECT load_from('wider', '2:B@1');
SELECT timeline('concat(v, extra)');

-- Bad input.
CALL restart();
SELECT load('A', at => 1);
SELECT scd2_rekey('h', '{}');
SELECT scd2_rekey('h', NULL);
SELECT scd2_rekey('h', '{id,_version_id}');
SELECT scd2_rekey('h', '{id,seq}', '[1]');
SELECT scd2_rekey('h', '{id,seq}', '{"v": "x"}');
SELECT scd2_rekey('h', '{id,seq}', '{"seq": "x"}');
SELECT scd2_rekey('h', '{id,seq}', '{"seq": null}');
SELECT scd2_rekey('h', '{id,_deleted}', '{"_deleted": true}');
SELECT scd2_rekey('h', '{id,long}', jsonb_build_object('long', repeat('x', 2297)));
SET client_min_messages = warning;
SELECT scd2_rekey('h', array_agg('c' || n), jsonb_object_agg('c' || n, n)) FROM generate_series(1, 32) n;
RESET client_min_messages;
SELECT columns('h');

-- The user's constraints on the former key.
CREATE TABLE facts (id int, since timestamptz, version bigint REFERENCES h (_version_id),
    CONSTRAINT by_key FOREIGN KEY (id, since) REFERENCES h (id, _available_from));
SELECT scd2_rekey('h', '{id,seq}', '{"seq": 1}');
ALTER TABLE facts DROP CONSTRAINT by_key;
ALTER TABLE h REPLICA IDENTITY USING INDEX h_id__available_from_idx;
SELECT scd2_rekey('h', '{id,seq}', '{"seq": 1}');
SELECT indexes('h');
DROP TABLE facts;

-- A mirror needs the new key, and a unique index on it.
CALL restart();
CREATE TABLE staging (LIKE src, PRIMARY KEY (id));
SELECT inserted FROM scd2_attach('h', 'staging', deletes => true);
INSERT INTO staging (id, v) VALUES (1, 'A');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": 1}');
SELECT scd2_rekey('h', '{v}');
ALTER TABLE staging ADD tenant bigint DEFAULT 1, DROP CONSTRAINT staging_pkey, ADD PRIMARY KEY (tenant, id);
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": 1}');
INSERT INTO staging (tenant, id, v) VALUES (2, 1, 'B');
DELETE FROM staging WHERE tenant = 1;
SELECT tenant, id, v, _deleted FROM h ORDER BY tenant, _available_from;

-- Filling a column may move versions to another partition.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
CREATE TABLE h (LIKE src, tenant text) PARTITION BY LIST (tenant);
CREATE TABLE h_br PARTITION OF h FOR VALUES IN ('br');
CREATE TABLE h_rest PARTITION OF h DEFAULT;
SELECT scd2_track('h', 'src', '{id}');
SELECT load('A', at => 1);
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
SELECT load_from('br', 'B', 2);
SELECT timeline('v', 'h_br'), indexes('h_br');

RESET ROLE;
DROP OWNED BY regress_scd2_owner CASCADE;
DROP ROLE regress_scd2_owner;
\set ECHO none
\i test/teardown.sql
