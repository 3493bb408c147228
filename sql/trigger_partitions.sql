\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE stg (id int, region text, v text, ts timestamptz, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF stg FOR VALUES FROM (0) TO (10);
CREATE TABLE high (junk int, ts timestamptz, v text, region text, id int NOT NULL);
ALTER TABLE high DROP junk;
ALTER TABLE stg ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
SELECT scd2_track('h', 'stg', '{id}', ignore => '{ts}');
CREATE FUNCTION versions() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(id || ': ' || versions, '; ' ORDER BY id)
    FROM (SELECT id, string_agg(CASE WHEN _deleted THEN '-' ELSE '' END || v, ' ' ORDER BY _available_from) FROM h GROUP BY id) e (id, versions)
$$;
SELECT scd2_attach('h', 'stg', row_level => false);
SELECT FROM scd2_attach('h', 'stg', deletes => true);
SELECT scd2_attach('h', 'low');

-- Through the parent, aimed at a partition, and at one that came later.
CREATE TABLE later PARTITION OF stg FOR VALUES FROM (20) TO (30);
INSERT INTO stg (id, v) VALUES (1, 'A'), (2, 'A'), (11, 'A'), (21, 'A');
UPDATE high SET v = 'B';
COPY later (id, v) FROM stdin;
22	A
23	A
\.
DELETE FROM later WHERE id = 23;
UPDATE stg SET id = 12 WHERE id = 2;
SELECT versions();

-- An aborted statement's rows are dropped.
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE TRIGGER zz_fail AFTER UPDATE ON high FOR EACH ROW WHEN (NEW.v = 'undone') EXECUTE FUNCTION fail();
DO $$ BEGIN
    UPDATE stg SET v = 'undone';
EXCEPTION WHEN raise_exception THEN
    UPDATE stg SET v = 'C' WHERE id = 1;
END $$;
-- Rows that never get loaded fail the transaction.
ALTER TABLE stg DISABLE TRIGGER scd2_h_end;
UPDATE stg SET v = 'lost';
SELECT FROM scd2_attach('h', 'stg', deletes => true);

-- Truncating a partition deletes its entities alone.  A detached one is no longer followed.
TRUNCATE high;
SELECT versions();
ALTER TABLE stg DETACH PARTITION low;
UPDATE low SET v = 'unseen';
TRUNCATE low;
TRUNCATE stg;
SELECT versions();
SELECT scd2_untrack('h');
SELECT count(*) FROM pg_trigger WHERE tgfoid = 'scd2_trigger'::regproc;

-- A row that moves between partitions is one change, and a statement is still judged as a whole.
DROP TABLE stg, low;
CREATE TABLE stg (id int, v text, ts timestamptz) PARTITION BY LIST (v);
CREATE TABLE a PARTITION OF stg FOR VALUES IN ('A');
CREATE TABLE rest PARTITION OF stg DEFAULT;
SET client_min_messages = warning;
DROP TABLE h CASCADE;
SELECT scd2_track('h', 'stg', '{id}', effective_column => 'ts');
SELECT FROM scd2_attach('h', 'stg');
INSERT INTO stg VALUES (1, 'B', t(2)), (1, 'A', t(1));
INSERT INTO rest VALUES (1, 'D', t(4)), (1, 'C', t(3));
UPDATE stg SET v = 'A', ts = t(5) WHERE v = 'D';
SELECT timeline();

-- A partition can be attached by itself, and hears what comes through its parent.
SELECT scd2_detach('h', 'stg');
SELECT counts(r) FROM scd2_attach('h', 'a') r;
INSERT INTO stg VALUES (2, 'A', t(1)), (3, 'B', t(1));
SELECT timeline();
SELECT scd2_attach('h', 'stg');

-- Foreign keys that cascade into a mirror, at either level.
DROP TABLE h, stg CASCADE;
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE stg (id int PRIMARY KEY REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE, v text);
INSERT INTO parent SELECT generate_series(1, 4);
INSERT INTO stg SELECT id, 'A' FROM parent;
-- This history is partitioned too.
CREATE TABLE h (LIKE stg) PARTITION BY HASH (id);
CREATE TABLE h0 PARTITION OF h FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE h1 PARTITION OF h FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT scd2_track('h', 'stg', '{id}');
SELECT FROM scd2_attach('h', 'stg', true, row_level => true);
UPDATE parent SET id = id + 10 WHERE id < 3;
SELECT FROM scd2_attach('h', 'stg', true);
SELECT string_agg(tgname, ' ' ORDER BY tgname) FROM pg_trigger WHERE tgfoid = 'scd2_trigger'::regproc;
DELETE FROM parent WHERE id IN (3, 4);
SELECT versions();

-- Their actions can change one row twice, or change and delete it, in one statement.
CREATE TABLE twice (id int PRIMARY KEY, a int REFERENCES parent ON DELETE SET NULL, b int REFERENCES parent ON DELETE SET NULL,
                    c int REFERENCES parent ON DELETE CASCADE);
CREATE TABLE unindexed (id int, a int REFERENCES parent ON DELETE SET NULL, b int REFERENCES parent ON DELETE SET NULL);
INSERT INTO parent VALUES (21), (22);
INSERT INTO twice VALUES (1, 21, 21, NULL), (2, 21, NULL, 22);
INSERT INTO unindexed VALUES (1, 21, 21);
SELECT scd2_track('mirrored', 'twice', '{id}'), scd2_track('followed', 'twice', '{id}'), scd2_track('scanned', 'unindexed', '{id}');
SELECT FROM scd2_attach('mirrored', 'twice', true) a, scd2_attach('followed', 'twice', row_level => true) b, scd2_attach('scanned', 'unindexed') c;
DELETE FROM parent WHERE id > 20;
SELECT id, a, b, _deleted FROM mirrored ORDER BY id, _available_from;
SELECT id, a, b FROM followed_current UNION ALL SELECT id, a, b FROM scanned_current;
\set ECHO none
\i test/teardown.sql
