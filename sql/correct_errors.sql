\set ECHO none
\i test/setup.sql
\i test/correcting.sql
\set ECHO all
CALL restart('effective_column => ''ts'', deleted_column => ''gone'', order_by => ''{seq}'', time_zone => ''Asia/Tokyo''');
SELECT load('A@10 2:A@10');
SELECT * FROM scd2_correct('h', NULL);
SELECT * FROM scd2_correct('h', '1');
SELECT * FROM scd2_correct('h', '[[]]');
SELECT * FROM scd2_correct('h', '{"v": "X"}');
SELECT * FROM scd2_correct('h', '{"id": 1}');
SELECT * FROM scd2_correct('h', '{"id": "one", "v": "X"}');
SELECT * FROM scd2_correct('h', '{"id": 1, "vv": "X"}');
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X", "V": "Y"}');
SELECT * FROM scd2_correct('h', '{"id": 1, "ts": "2025-01-01Z"}');
SELECT * FROM scd2_correct('h', '{"id": 1, "seq": 1}');
SELECT * FROM scd2_correct('h', '{"id": 1, "gone": true}');
SELECT * FROM scd2_correct('h', '{"id": 1, "_deleted": true}');
SELECT * FROM scd2_correct('h', '[{"id": 1, "v": "X"}, {"id": 3, "v": "X"}]');
SELECT * FROM scd2_correct('h', '[{"id": 1, "v": "X"}, {"id": 1, "v": "Y"}]');
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X"}', '2999-01-01');
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X"}', until => 'infinity'::timestamptz);
SELECT * FROM scd2_correct('h', '{"id": 1, "v": "X"}', '2025-01-02', '2025-01-02');
SELECT timeline();
-- No rows are no error.  Days are the history's, and rows of one entity add up.
SELECT * FROM scd2_correct('h', '[]');
SELECT *, timeline() FROM scd2_correct('h', '[{"id": 1, "v": "X"}, {"ID": "1", "v": "X"}]', '2025-01-02', '2025-01-03');

-- Values are read exactly, and a change that equality overlooks is still made.
CREATE DOMAIN code AS text NOT NULL CHECK (VALUE ~ '^[A-Z]$');
CREATE TABLE typed AS SELECT 1 AS id, 'A'::code AS c, 1.0 AS n, 1 AS i, '{1}'::int[] AS a, '{}'::json AS j, '{}'::jsonb AS b,
    date '2025-01-01' AS d, repeat('long', 5000) AS t;
CREATE TABLE k (LIKE typed);
SELECT scd2_track('k', 'typed', '{id}');
SELECT counts(m) FROM scd2_merge('k', 'typed', at => t(10)) m;
ALTER TABLE k ADD own int DEFAULT 1;
SELECT * FROM scd2_correct('k', '{"id": 1, "own": 2}');
SELECT * FROM scd2_correct('k', '{"id": 1, "c": null}');
SELECT * FROM scd2_correct('k', '{"id": 1, "c": "no"}');
SELECT * FROM scd2_correct('k', '{"id": 1, "i": 1.5}');
SELECT * FROM scd2_correct('k', '{"id": 1, "n": 1.00}');
SELECT * FROM scd2_correct('k', '{"id": 1, "c": "B", "i": null, "a": [2, 3], "j": "text", "b": {"x": [1]}, "d": "2025-03-04", "t": "short"}', t(20));
SELECT counts(m) FROM scd2_merge('k', 'typed', true, t(30)) m;
SELECT c, n, i, a, j, b, d, length(t) FROM k ORDER BY _available_from;

ALTER TABLE h ADD loud text GENERATED ALWAYS AS (upper(v)) STORED;
SELECT * FROM scd2_correct('h', '{"id": 1, "loud": "X"}');
ALTER TABLE h DROP loud CASCADE;

-- A version that a fact refers to can be corrected and split.
CREATE TABLE facts (version_id bigint REFERENCES h (_version_id));
INSERT INTO facts SELECT _version_id FROM h;
SELECT fix('Y', 12);

-- It takes the rights of a merge.
CREATE ROLE regress_scd2_owner;
CREATE ROLE regress_scd2_writer;
GRANT ALL ON src TO PUBLIC;
SET client_min_messages = warning;
DROP TABLE h CASCADE;
SET ROLE regress_scd2_owner;
CALL restart();
SELECT load('A 2:A', at => 10);
GRANT SELECT ON h TO regress_scd2_writer;
SET ROLE regress_scd2_writer;
SELECT fix('X');
SET ROLE regress_scd2_owner;
GRANT INSERT, UPDATE, DELETE ON h TO regress_scd2_writer;
SET ROLE regress_scd2_writer;
SELECT fix('X');
SELECT load('A', true, 20);
SET min_parallel_table_scan_size = 0;
SELECT load('A 2:B', true, 30);
RESET ROLE;
DROP OWNED BY regress_scd2_owner, regress_scd2_writer CASCADE;
DROP ROLE regress_scd2_owner, regress_scd2_writer;
\set ECHO none
\i test/teardown.sql
