\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = warning;
CREATE ROLE regress_scd2_owner LOGIN;
CREATE ROLE regress_scd2_loader LOGIN;
CREATE ROLE regress_scd2_other LOGIN;
GRANT ALL ON src TO PUBLIC;

-- An ordinary role distributes a history, and one with four rights on it loads it and reads it back in one transaction.
SET ROLE regress_scd2_owner;
SELECT scd2_distribute(scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'reject'));
GRANT SELECT, INSERT, UPDATE, DELETE ON h TO regress_scd2_loader;
SET ROLE regress_scd2_loader;
SELECT load('1:A@5 1:A@15 2:A@5 2:A@15 3:A@5 3:A@15');
SELECT load('1:B@12 2:B@12 3:B@12'), (SELECT count(*) FROM scd2_rejects('h'));
SELECT scd2_merge('h', stage('1:B@12'), on_late => 'error');
SELECT scd2_distribute('h');

-- Another gets nothing, not by a request of its own either.
SET ROLE regress_scd2_other;
\set VERBOSITY sqlstate
SELECT scd2_merge('h', 'src');
TABLE h_scd2_rejects;
UPDATE h_scd2_shards SET _scd2_message = '{}';
CREATE TABLE forged (_scd2_message jsonb);
CREATE TRIGGER forged BEFORE UPDATE ON forged FOR EACH ROW EXECUTE FUNCTION _scd2_load_shard();
INSERT INTO forged VALUES (NULL);
UPDATE forged SET _scd2_message = '[]';
UPDATE forged SET _scd2_message = '{"test.forged": ["0", "test.h", "", "", ""], "run.kind": "rewind"}'; -- as release 1.0 writes it
UPDATE forged SET _scd2_message = '{"version": "2", "test.forged": {"number": "0", "history": "test.h"}, "kind": "rewind", "dry_run": "0", "run_id": "1",
    "start": "0", "at": "0", "latest_allowed": "0", "absence": "none", "replaces": "same_start", "dedupe": "all", "on_late": "restate", "on_invalid": "error",
    "watermark_type": "0", "window_start": "0", "window_end": "1", "scope": [], "first_id": "1", "id_step": "1", "other_scopes": [],
    "history": "h", "settings": "{}", "widened": [], "added_after": []}';
\set VERBOSITY default
RESET ROLE;

-- The companions follow the history on every node.
CREATE SCHEMA moved;
GRANT ALL ON SCHEMA moved TO PUBLIC;
ALTER TABLE h SET SCHEMA moved;
ALTER TABLE moved.h OWNER TO regress_scd2_other;
ALTER TABLE moved.h SET SCHEMA test;
DROP SCHEMA moved;
DROP ROLE regress_scd2_owner;
SELECT DISTINCT result FROM run_command_on_workers($$SELECT string_agg(DISTINCT relowner::regrole::text, ' ') FROM pg_class WHERE relname ~ '^h_scd2' AND relkind = 'r'$$);

-- What they remember survives a shard's move, a split, and the renewal of a node's metadata.
SELECT shardid, nodeid AS home, (SELECT max(nodeid) FROM pg_dist_node WHERE groupid NOT IN (0, p.groupid)) AS away, (shardminvalue::int + 99999999)::text AS cut
FROM pg_dist_shard JOIN pg_dist_placement p USING (shardid) JOIN pg_dist_node USING (groupid)
WHERE shardid = get_shard_id_for_distribution_column('h', 1) \gset
SELECT citus_move_shard_placement(:shardid, :home, :away, 'block_writes');
SELECT start_metadata_sync_to_node(nodename, nodeport) FROM pg_dist_node WHERE groupid > 0;
SELECT counts(m) FROM scd2_replay('h', discard => false) m;
CREATE TABLE facts (id int, version_id bigint);
SELECT create_distributed_table('facts', 'id', colocate_with => 'h');
ALTER TABLE facts ADD FOREIGN KEY (version_id, id) REFERENCES h (_version_id, id);
SELECT citus_split_shard_by_split_points(:shardid, ARRAY[:'cut'], ARRAY[:home, :away], 'block_writes');
SELECT load('1:C@13', on_late => 'restate');
SELECT scd2_distribute('h');
SELECT load('1:C@13', on_late => 'restate');

DROP TABLE facts;

-- A worker does not answer for the coordinator.
SELECT DISTINCT success, result FROM run_command_on_workers($$SELECT count(*) FROM public.scd2_rejects('test.h')$$);
SELECT DISTINCT result FROM run_command_on_workers($$SELECT count(*) FROM public.scd2_tables WHERE history = 'test.h'::regclass$$);

-- TRUNCATE starts afresh.  An untracked history keeps its rows, and can be taken up again.
TRUNCATE h;
SELECT count(*) FROM h_scd2_events;
SELECT load('1:A@1 2:A@1');
SELECT scd2_untrack('h');
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts');
SELECT load('1:B@2');
SELECT scd2_distribute('h');
SELECT load('1:B@2');

-- Each kind of key.
CREATE TABLE keys AS SELECT 'k' || n AS text, md5(n::text)::uuid AS uuid, n / 3.0 AS numeric, t(n) AS time, n::smallint AS "it's" FROM generate_series(1, 50) n;
SELECT scd2_distribute(scd2_track(quote_ident('by ' || name), 'keys', ARRAY['text', name]), name) FROM unnest('{text,uuid,numeric,time,it''s}'::text[]) name;
SELECT counts(m) FROM scd2_tables, scd2_merge(history, 'keys') m WHERE history::text ~ 'by ';

-- Keys that must be converted on their way to the shards.
CREATE VIEW spelt AS SELECT text, uuid::text, "numeric", to_char(time, 'YYYY-MM-DD HH24:MI') AS time, "it's" || '.0' AS "it's" FROM keys;
SELECT scd2_track('"by time"', 'keys', '{text,time}', 'Asia/Tokyo', source_time_zone => 'UTC');
SELECT counts(m) FROM scd2_tables, scd2_merge(history, 'spelt') m WHERE history::text ~ 'by ';

-- Long names.
SELECT scd2_distribute(scd2_track(repeat('x', 53), 'src', '{id}'));
SELECT scd2_distribute(scd2_track(repeat('x', 52), 'src', '{id}', effective_column => 'ts'));
SELECT counts(m) FROM scd2_merge(repeat('x', 52)::regclass, 'src') m;

-- Dropping leaves nothing on any node.
DROP TABLE h CASCADE;
SELECT DISTINCT result FROM run_command_on_all_nodes($$SELECT count(*) FROM pg_class WHERE relname ~ '^h(_|$)' AND relname !~ '\d$'$$);
SELECT count(*) FROM citus_shards WHERE shard_name ~ '\mh_';
\set ECHO none
\i test/teardown.sql
