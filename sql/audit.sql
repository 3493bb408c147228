\set ECHO none
\i test/setup.sql
\set ECHO all
-- What writes the trail, and what is refused.  as_known.sql has the readers.
CREATE FUNCTION traces() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(concat(_scd2_kind, _scd2_version_id, '-' || _scd2_last_id, _scd2_closed, '=' || v), ' '
                              ORDER BY _scd2_written_at, _scd2_kind, _scd2_version_id) FROM h_scd2_trail);
END $$;
CREATE FUNCTION revisions(since timestamptz DEFAULT NULL) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE $q$SELECT concat_ws(' ', run_id, reason, action, (version).id, (previous).v || ' ->', (version).v)
                            FROM scd2_revisions(NULL::h, $1)$q$ USING since;
END $$;
CREATE PROCEDURE audited(settings text DEFAULT $$effective_column => 'ts', deleted_column => 'gone', on_late => 'restate'$$)
LANGUAGE plpgsql AS $$
BEGIN
    CALL restart(settings);
    PERFORM scd2_configure('h', '{"audit": true}');
END $$;

-- An append keeps only ids.  A load that changes nothing, and a dry run, leave no trace.
CALL audited();
SELECT audited_since BETWEEN now() - interval '1 hour' AND clock_timestamp(), protected FROM scd2_status;
SELECT load('1:A@5 2:A@5 3:A@5');
SELECT load('1:B@10 3:B@10 4:A@10');
SELECT load('1:B@10 2:A@15');
SELECT changed FROM scd2_merge('h', stage('1:C@20'), dry_run => true);
SELECT traces();
-- A restatement keeps the row that it changes.
SELECT load('1:X@7');
SELECT traces();

-- Writes by hand are refused, also on the trail.
INSERT INTO h (id, _available_from) VALUES (9, now());
UPDATE h_current SET v = 'Z';
DELETE FROM h;
TRUNCATE h;
COPY h FROM STDIN;
\.
DELETE FROM h_scd2_trail;
TRUNCATE h_scd2_trail_link;
DROP TABLE h_scd2_trail;
ALTER TABLE h SET UNLOGGED;
CREATE TABLE parent (id int);
ALTER TABLE h INHERIT parent;
CREATE TABLE child (LIKE h);
INSERT INTO child SELECT * FROM h;
ALTER TABLE child INHERIT h;
DROP TABLE parent, child;

-- Turning it off deletes the trail, unless the history is protected.  A new trail starts afresh.
SELECT clock_timestamp() AS earlier \gset
SELECT scd2_configure('h', '{"protect": true}') ->> 'audit';
SELECT scd2_configure('h', '{"audit": false}');
SELECT scd2_configure('h', '{"audit": false, "protect": false}');
SELECT scd2_configure('h', '{"protect": false}') ->> 'audit';
SELECT scd2_configure('h', '{"audit": false}') ->> 'audit';
SELECT to_regclass('h_scd2_trail'), audited_since FROM scd2_status;
UPDATE h SET v = v;
SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
SELECT traces(), (SELECT count(*) FROM scd2_as_known(NULL::h, clock_timestamp())), (SELECT audited_since > :'earlier' FROM scd2_status);
-- scd2_track leaves the setting alone.
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', deleted_column => 'gone', on_late => 'restate');
SELECT traces();

-- A trigger's traces have the role that wrote to the staging table, and no run.  A second statement of
-- one transaction rewrites the version of the first.
CALL audited(NULL);
DELETE FROM src;
CREATE UNIQUE INDEX src_key ON src (id);
SELECT source_rows FROM scd2_attach('h', 'src', deletes => true);
CREATE ROLE regress_scd2_feeder;
GRANT ALL ON src TO regress_scd2_feeder;
SET ROLE regress_scd2_feeder;
INSERT INTO src VALUES (1, 'A');
BEGIN;
UPDATE src SET v = 'B';
UPDATE src SET v = 'C';
SAVEPOINT undone;
DELETE FROM src;
ROLLBACK TO undone;
COMMIT;
SELECT * FROM h_scd2_trail;
RESET ROLE;
SELECT revisions();
SELECT DISTINCT role FROM scd2_revisions(NULL::h);
-- The trigger notices a new trail.
SELECT scd2_configure('h', '{"audit": false}') ->> 'audit';
UPDATE src SET v = 'D';
SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
UPDATE src SET v = 'E';
SELECT revisions();
DROP INDEX src_key;
DROP OWNED BY regress_scd2_feeder;
DROP ROLE regress_scd2_feeder;

-- No id of the trail is given out again, even if the sequence has gone back.  Lost indexes come back.
CALL audited();
SELECT load('1:A@5'), load('1:B@6 2:A@5');
SELECT (scd2_rewind('h', t(6))).removed, scd2_erase('h', '2'), setval(pg_get_serial_sequence('h', '_version_id'), 1);
SELECT format('DROP INDEX %s', indexrelid::regclass) FROM pg_index WHERE indrelid = 'h_scd2_trail'::regclass ORDER BY 1 \gexec
SELECT load('1:C@7');
SELECT max(_version_id), (SELECT count(*) FROM pg_index WHERE indrelid = 'h_scd2_trail'::regclass) FROM h;

-- Traces stay in the order of their writes if the clock steps back.
CALL audited();
SET session_replication_role = replica;
UPDATE h_scd2_trail SET _scd2_written_at = '2999-01-01';
RESET session_replication_role;
SELECT load('1:A@5'), load('1:B@6');
SELECT written_at, action FROM scd2_revisions(NULL::h);

-- Where a user's trigger changes a row as it is closed, the whole row is kept.
CALL audited();
ALTER TABLE h ADD touches int DEFAULT 0;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touches := OLD.touches + 1; RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON h FOR EACH ROW EXECUTE FUNCTION touch();
SELECT load('1:A@5'), load('1:B@6');
SELECT action, (previous).touches, (version).touches FROM scd2_revisions(NULL::h);

-- Long values outlive their versions.
CALL audited();
DELETE FROM src;
INSERT INTO src SELECT 1, string_agg(md5(n::text), ''), t(5) FROM generate_series(1, 1000) n;
SELECT inserted FROM scd2_merge('h', 'src');
SELECT removed FROM scd2_rewind('h', t(0));
VACUUM FULL h;
SELECT action, (version).v = (SELECT v FROM src) FROM scd2_revisions(NULL::h);

-- An import into a new history is in the trail.  Its ids must not meet those of earlier versions.
CREATE TABLE theirs (n bigint, id int, v text, starts timestamptz, ends timestamptz);
INSERT INTO theirs VALUES (1, 1, 'A', t(1), t(2)), (7, 1, 'B', t(2), NULL);
SELECT scd2_adopt('adopted', 'theirs', '{id}', from_column => 'starts', until_column => 'ends', id_column => 'n');
SELECT scd2_configure('adopted', '{"audit": true}');
SELECT versions FROM scd2_import('h', 'adopted');
CALL audited();
SET client_min_messages = warning;
SELECT versions FROM scd2_import('h', 'adopted');
RESET client_min_messages;
SELECT revisions();

-- Partitions may come, but not go, nor bring rows.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
CREATE TABLE h (_version_id bigserial, LIKE src, _available_from timestamptz NOT NULL, _available_until timestamptz,
                _deleted boolean NOT NULL, _recorded_at timestamptz NOT NULL) PARTITION BY LIST ((_available_until IS NULL));
CREATE TABLE h_open PARTITION OF h FOR VALUES IN (true);
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
CREATE TABLE h_closed (LIKE h);
INSERT INTO h_closed VALUES (99, 1, 'Z', t(0), NULL, NULL, t(0), t(1), false, now());
ALTER TABLE h ATTACH PARTITION h_closed FOR VALUES IN (false);
TRUNCATE h_closed;
ALTER TABLE h ATTACH PARTITION h_closed FOR VALUES IN (false);
SELECT load('1:A@5'), load('1:B@10'), load('1:C@7');
SELECT revisions();
DELETE FROM h_closed;
ALTER TABLE h DETACH PARTITION h_closed;
DROP TABLE h_closed;
\set ECHO none
\i test/teardown.sql
