\set ECHO none
\i test/setup.sql
\set ECHO all
-- The identity of each table whose name matches.
CREATE FUNCTION identities(pattern text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT relname || ': ' || coalesce(
        (SELECT substring(pg_get_indexdef(indexrelid) FROM '\(.*') FROM pg_index
         WHERE indrelid = c.oid AND (indisreplident AND relreplident = 'i' OR indisprimary AND relreplident = 'd')),
        CASE relreplident WHEN 'f' THEN 'full' ELSE 'none' END)
    FROM pg_class c WHERE relnamespace = 'test'::regnamespace AND relkind IN ('r', 'p') AND relname ~ pattern ORDER BY relname
$$;
CREATE FUNCTION drop_indexes(pattern text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    indexes text[] := ARRAY(SELECT indexrelid::regclass FROM pg_index WHERE indrelid::regclass::text ~ pattern);
BEGIN
    EXECUTE 'DROP INDEX ' || array_to_string(indexes, ', ');
    RETURN cardinality(indexes);
END $$;

-- Each companion has a key.  That of the events is their only index.
CALL restart($$effective_column => 'ts', on_late => 'reject'$$);
SELECT identities('^h');
SELECT count(*) FROM pg_index WHERE indrelid = 'h_scd2_events'::regclass;
SELECT load('A@1 A@10');

-- Dropped indexes are made again, by any writer.
CREATE ROLE regress_scd2_writer;
GRANT ALL ON h, src TO regress_scd2_writer;
SELECT drop_indexes('^h_scd2');
SET ROLE regress_scd2_writer;
SELECT load('B@5');
SELECT load('B@5');
RESET ROLE;
SELECT count(*) FROM h_scd2_rejects;
SELECT identities('^h_scd2_[a-z]*$');

-- Companions as release 1.0 left them get their keys from a trigger too.
CREATE TABLE stg (LIKE src);
SELECT FROM scd2_attach('h', 'stg');
SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', name), format('ALTER TABLE %s_link REPLICA IDENTITY DEFAULT', name)
FROM unnest('{h_scd2_events,h_scd2_rejects,h_scd2_runs}'::text[]) name \gexec
SELECT drop_indexes('^h_scd2_events');
ALTER TABLE h_scd2_events ALTER id DROP NOT NULL;
CREATE INDEX ON h_scd2_events (id, _scd2_at);
INSERT INTO stg VALUES (1, 'A', t(12), NULL, false);
SELECT identities('^h_scd2_(e|r)');
SELECT count(*) FROM pg_index WHERE indrelid = 'h_scd2_events'::regclass;

-- Without its events a history takes a late row for the newest, so loads and triggers warn.
DROP TABLE h_scd2_events;
SELECT load('B@5');
DROP TABLE h_scd2_events_link;
INSERT INTO stg VALUES (1, 'A', t(16), NULL, false);
INSERT INTO stg VALUES (1, 'A', t(17), NULL, false);
-- An empty one has lost nothing.
CALL restart();
SELECT FROM scd2_track('h', 'src', '{id}', effective_column => 'ts');

-- The longest key leaves no room for the kind.
SELECT format('CREATE TABLE wide AS SELECT %s, t(n) AS ts FROM generate_series(1, 2) n', string_agg('1 AS k' || k, ', ')) AS create_wide,
       array_agg('k' || k) AS wide_key FROM generate_series(1, 31) k \gset
:create_wide;
SELECT counts(scd2_merge(scd2_track('w', 'wide', :'wide_key', effective_column => 'ts'), 'wide'));
SELECT identities('^w_scd2_events$');

-- A user's table is identified by _version_id, unless its owner has chosen otherwise.
CREATE TABLE own (LIKE src);
CREATE TABLE own_choice (LIKE src);
ALTER TABLE own_choice REPLICA IDENTITY FULL;
CREATE TABLE own_deferred (LIKE src, _version_id bigint UNIQUE DEFERRABLE);
SELECT FROM unnest('{own,own_choice,own_deferred}'::text[]) name, scd2_track(name, 'src', '{id}');
SELECT identities('^own(_choice|_deferred)?$');

-- One that release 1.0 took up gets that from a load, once it is published.
ALTER TABLE own REPLICA IDENTITY DEFAULT;
SELECT counts(scd2_merge('own', stage('A')));
SELECT identities('^own$');
CREATE TABLE parted (LIKE src) PARTITION BY LIST (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE parted_2 PARTITION OF parted DEFAULT;
SELECT FROM scd2_track('parted', 'src', '{id}');
SET client_min_messages = error;
CREATE PUBLICATION regress_scd2 FOR TABLE own, parted;
RESET client_min_messages;
SELECT counts(scd2_merge('own', stage('B')));
SELECT identities('^own$');

-- Where _version_id is not unique there is a hint, and what it says works.
SELECT counts(scd2_merge('parted', stage('A 2:A')));
ALTER TABLE parted ADD PRIMARY KEY (_version_id, id);
SELECT counts(scd2_merge('parted', stage('B')));
DROP PUBLICATION regress_scd2;

-- A sequence that is behind the ids catches up.  One that is ahead stays.
ALTER TABLE parted ALTER _version_id RESTART;
SELECT counts(scd2_merge('parted', stage('3:A')));
ALTER TABLE parted ALTER _version_id RESTART WITH 100;
SELECT counts(scd2_merge('parted', stage('4:A')));
SELECT id, _version_id FROM parted WHERE id > 2 ORDER BY id;
-- scd2_check lists the versions that share an id.
SELECT count(*) FROM scd2_check('parted');
UPDATE parted SET _version_id = 100 WHERE id = 3;
SELECT problem, key, detail FROM scd2_check('parted');

-- Guarded tables.
CREATE VIEW twice AS SELECT 1 AS id, 5 AS amount FROM generate_series(1, 2);
CREATE TABLE g_own_kept (id int, v text);
CREATE TABLE g_own_daily (n serial PRIMARY KEY);
SET client_min_messages = warning;
SELECT FROM unnest('{g_daily,g_own_daily}'::text[]) name, scd2_capture(name, 'twice', '2025-01-31');
SELECT FROM unnest('{g_kept,g_own_kept}'::text[]) name, scd2_accumulate(name, 'src', '{id}');
RESET client_min_messages;
SELECT * FROM scd2_close_month('g_book', 'g_daily', '2025-01', '{amount}', '_day');
SELECT * FROM scd2_adjust('g_book', 'g_daily', found_on => '2025-02-01');
SELECT identities('^g_(?!.*(runs|link))');

-- A capture gets ids by itself only when it is made, and FULL would not do.
GRANT ALL ON g_daily, twice TO regress_scd2_writer;
SET client_min_messages = error;
CREATE PUBLICATION regress_scd2_captures FOR TABLE g_daily;
RESET client_min_messages;
SET ROLE regress_scd2_writer;
SELECT * FROM scd2_capture('g_daily', 'twice', '2025-02-01');
RESET ROLE;
SELECT identities('^g_daily$');
ALTER TABLE g_daily ADD _scd2_row_id uuid DEFAULT gen_random_uuid(), ADD PRIMARY KEY (_day, _scd2_row_id), REPLICA IDENTITY DEFAULT;
SELECT * FROM scd2_capture('g_daily', 'twice', '2025-02-01');
SELECT identities('^g_daily$');
SELECT count(DISTINCT _scd2_row_id) FROM g_daily;
DROP PUBLICATION regress_scd2_captures;
CREATE VIEW documents AS SELECT *, json '{}' AS doc FROM twice;
SELECT * FROM scd2_capture('g_documents', 'documents', '2025-01-31');
SELECT identities('^g_documents$');
-- The ids are not among its columns as a source.
SELECT * FROM scd2_close_month('g_copy', 'g_daily', '2025-01', '{amount}', '_day');
SELECT columns('g_copy');

DROP OWNED BY regress_scd2_writer;
DROP ROLE regress_scd2_writer;
