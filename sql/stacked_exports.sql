\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart();

-- Merges "source" into "h", and shows each result row's instant and counts.
CREATE FUNCTION merged(source regclass, complete boolean DEFAULT true, dry_run boolean DEFAULT false) RETURNS SETOF text
LANGUAGE sql AS $$ SELECT hours(m.at) || ': ' || counts(m) FROM scd2_merge('h'::text::regclass, source, complete, dry_run => dry_run) m $$;

-- Settings
SELECT scd2_configure('h', '{"export_column": "tz"}');
SELECT scd2_configure('h', '{"export_column": "id"}');
SELECT scd2_configure('h', '{"export_column": "gone"}');
SELECT scd2_configure('h', '{"export_column": "seq"}');
SELECT scd2_configure('h', '{"export_column": "ts", "track": ["v", "ts"]}');
SELECT scd2_configure('h', '{"export_column": "ts", "effective_column": "ts"}');
SELECT scd2_configure('h', '{"export_column": "TS"}') -> 'export_column';
SELECT scd2_track('h', 'src', '{id}', reset => true);
SELECT * FROM scd2_merge('h', 'src', at => t(1));
CREATE VIEW undated AS SELECT id, v, seq, gone FROM src;
SELECT merged('undated');

-- An empty source has no instant at which anything could be deleted.
SELECT merged('src');
SELECT count(*) FROM scd2_merge('h', 'src', true, allow_empty => true);

-- Each export is a load, oldest first, and a run.
SELECT merged(stage('1:B@3 2:X@3 1:A@1 2:X@1 1:A@2'));
SELECT timeline();
SELECT run_id, kind, hours(at), source_rows FROM scd2_runs WHERE history = 'h'::regclass ORDER BY run_id;

-- The newest is loaded again, which corrects it, and the older ones are skipped.
SELECT merged('src');
SELECT merged(stage('1:Z@1 1:C@3 1:C@4 3:N@4'));
SELECT timeline();
SELECT merged(stage('1:A@1'));
SELECT merged(stage('1:D@5 1:E@6'), complete => false);
SELECT timeline();

-- After a rewind the exports from there on are loaded again.
SELECT * FROM scd2_rewind('h', t(3));
SELECT merged(stage('1:A@1 2:X@1 1:A@2 1:F@3 1:G@4'));
SELECT timeline();

-- All or nothing
SELECT stage('1:H@5 1:I@6 1:J@6');
\set SHOW_CONTEXT errors
SELECT * FROM scd2_merge('h', 'src');
\set SHOW_CONTEXT never
SELECT timeline(), (SELECT hours(at) FROM scd2_runs WHERE history = 'h'::regclass ORDER BY run_id DESC LIMIT 1);

-- A dry run counts as far as nothing has to be written first.
SELECT merged(stage('1:G@4 1:G@5 1:H@6 2:X@6'), dry_run => true);
SELECT merged(stage('1:G@4 1:H@5 1:H@6'), dry_run => true);
SELECT timeline();

-- Triggers are refused, whichever comes first.
SELECT * FROM scd2_attach('h', 'src');
CALL restart();
SELECT counts(a) FROM scd2_attach('h', stage('')) a;
SELECT scd2_configure('h', '{"export_column": "ts"}');
SELECT scd2_detach('h', 'src');

-- Text: spellings of one instant are one export, and a day starts in the business zone.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
CREATE TABLE sheet (id text, v text, "Sent At" text);
INSERT INTO sheet VALUES ('1', 'A', '2025-01-01'), ('2', 'X', ' 2025-01-01T03:00:00Z'), (' ', '', ''), (NULL, NULL, NULL),
                         ('1', 'B', '2025-01-01 10:00-03'), ('2', 'X', '20250101T130000Z');
SELECT scd2_track('h', 'sheet', '{id}', time_zone => 'America/Sao_Paulo');
SELECT scd2_configure('h', '{"export_column": "sent at"}') -> 'export_column';
SELECT merged('sheet');
SELECT timeline();
SELECT notices FROM scd2_runs WHERE history = 'h'::regclass ORDER BY run_id;

-- Rows of no export.  A complete load never sets them aside.
DELETE FROM sheet WHERE coalesce(v, '') = '';
INSERT INTO sheet VALUES ('3', 'N', NULL), ('4', 'N', 'yesterday'), ('5', 'N', '2999-01-01'), ('1', 'C', '2025-01-02');
SELECT merged('sheet', complete => false);
SELECT scd2_configure('h', '{"on_invalid": "reject"}') -> 'on_invalid';
SELECT merged('sheet');
SELECT merged('sheet', complete => false);
DELETE FROM sheet WHERE v <> 'N';
SELECT counts(m) FROM scd2_merge('h', 'sheet') m;
SELECT run_id, key, reason FROM scd2_rejects('h') ORDER BY key;
TRUNCATE sheet;
INSERT INTO sheet VALUES ('1', 'D', '2025-01-03');
SELECT merged('sheet', complete => false);

-- Numbers, a watermark, and a column that the source adds
CALL restart($$epoch_unit => 's', watermark_column => 'ts'$$);
SELECT scd2_configure('h', '{"export_column": "seq"}') -> 'export_column';
SELECT stage('1:A@1#1735693200 2:X@2#1735693200 1:stale@1#1735696800 2:Y@3#1735696800');
CREATE VIEW wider AS SELECT *, 7 AS extra FROM src;
SELECT merged('wider', complete => false);
SELECT timeline('v || extra');
SELECT notices FROM scd2_runs WHERE history = 'h'::regclass ORDER BY run_id;

-- Partial rows take their values from earlier exports, but never their export's time.
CREATE TABLE sparse (id int, v text, w text, sent text[], day date);
INSERT INTO sparse VALUES (1, 'A', 'x', NULL, '2025-01-01'), (2, 'A', 'x', NULL, '2025-01-01'), (1, 'B', NULL, '{v}', '2025-01-02'),
                          (1, NULL, NULL, '{}', '2025-01-03'), (2, NULL, 'y', '{w}', '2025-01-03');
SELECT scd2_configure(scd2_track('sparse_h', 'sparse', '{id}'), '{"export_column": "day", "sent_column": "sent"}') -> 'sent_column';
SELECT counts(m) FROM scd2_merge('sparse_h', 'sparse', true) m;
SELECT timeline('concat(v, w, extract(day FROM day))', 'sparse_h');

-- Larger exports give what a merge of each gives, however the source holds them.
CREATE TABLE piled AS
SELECT id, 'v' || (id + day) / 4 AS v, id % 3 AS branch, date '2025-01-01' + day AS day
FROM generate_series(0, 5) day, generate_series(1, 600) id WHERE (id + day) % 11 <> 0 AND (day <> 3 OR id % 3 > 0) ORDER BY day, id;
CREATE TABLE mixed AS SELECT * FROM piled ORDER BY id, day DESC;
CREATE TABLE holed AS SELECT * FROM piled ORDER BY id / 100, day;
UPDATE holed SET v = v WHERE id % 7 = 0;
CREATE TABLE indexed AS TABLE piled;
CREATE INDEX ON indexed (day);
CREATE TABLE parted (LIKE piled) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE reordered (LIKE piled) PARTITION BY RANGE (day);
CREATE TABLE reordered_all (branch int, v text, id int, day date);
ALTER TABLE reordered ATTACH PARTITION reordered_all DEFAULT;
INSERT INTO parted TABLE piled;
INSERT INTO reordered TABLE piled;
CREATE TABLE defaulted AS SELECT id, v, day FROM piled WHERE branch = 1;
ALTER TABLE defaulted ADD branch bigint DEFAULT 1;
INSERT INTO defaulted SELECT id, v, day, branch FROM piled WHERE branch <> 1;
CREATE VIEW converted AS SELECT id::text, v, branch, day::text FROM piled;

SELECT scd2_track('by_hand', 'piled', '{id}', ignore => '{day}', time_zone => 'Asia/Tokyo');
CREATE VIEW one_day AS SELECT * FROM piled WHERE day = current_setting('test.day')::date;
CREATE TABLE expected_counts AS SELECT * FROM scd2_merge('by_hand', 'piled') WITH NO DATA;
DO $$
DECLARE
    day date;
BEGIN
    FOR day IN SELECT DISTINCT p.day FROM piled p ORDER BY 1 LOOP
        PERFORM set_config('test.day', day::text, true);
        INSERT INTO expected_counts SELECT * FROM scd2_merge('by_hand', 'one_day', true, day || ' 00:00+09', '{branch}');
    END LOOP;
END $$;
SELECT counts(e) FROM expected_counts e ORDER BY at;

-- The second call repeats the last export.  Returns the number of differences.
CREATE FUNCTION differences(source regclass) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    in_counts bigint;
    repeated text;
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    PERFORM scd2_track('h', 'piled', '{id}', time_zone => 'Asia/Tokyo', on_schema_change => 'ignore');
    PERFORM scd2_configure('h', '{"export_column": "day"}');
    SELECT count(*) INTO in_counts FROM scd2_merge('h', source, true, scope => '{branch}') m
    FULL JOIN expected_counts e USING (run_id) WHERE to_jsonb(m) IS DISTINCT FROM to_jsonb(e);
    SELECT string_agg(counts(m), '; ') INTO repeated FROM scd2_merge('h', source, true, scope => '{branch}') m;
    RETURN format('%s %s, then %s', in_counts,
                  (timeline('(v, branch, day)') <> timeline('(v, branch, day)', 'by_hand'))::int, repeated);
END $$;
SELECT source, differences(source)
FROM unnest('{piled,mixed,holed,indexed,parted,reordered,defaulted,converted}'::regclass[]) source;
SET min_parallel_table_scan_size = 0;
SELECT differences('piled'), differences('holed');
SET scd2.filter = tiny;
SELECT differences('piled'), differences('mixed');
RESET scd2.filter;
RESET min_parallel_table_scan_size;

-- max_deleted holds for each export.
TRUNCATE h;
\set SHOW_CONTEXT errors
SELECT * FROM scd2_merge('h', 'piled', true);
\set SHOW_CONTEXT never

-- The source is read once, and as the caller.
CREATE SEQUENCE reads;
CREATE VIEW counted AS SELECT * FROM piled WHERE nextval('reads') > 0;
SELECT count(*) FROM scd2_merge('h', 'counted');
SELECT currval('reads') = count(*) FROM piled;
CREATE ROLE regress_scd2_stacker;
SET ROLE regress_scd2_stacker;
CREATE TABLE shape (id int, v text, branch int, day date);
SELECT scd2_track('"Their History"', 'shape', '{id}');
SELECT scd2_configure('"Their History"', '{"export_column": "day"}') -> 'export_column';
SELECT * FROM scd2_merge('"Their History"', 'piled');
RESET ROLE;
GRANT SELECT ON piled TO regress_scd2_stacker;
ALTER TABLE piled ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON piled USING (id <= 2 AND day < '2025-01-03');
SET ROLE regress_scd2_stacker;
SELECT counts(m) FROM scd2_merge('"Their History"', 'piled') m;
RESET ROLE;
SET client_min_messages = warning;
DROP OWNED BY regress_scd2_stacker CASCADE;
RESET client_min_messages;
DROP ROLE regress_scd2_stacker;

-- A trigger that takes rows out of the source fails the load.
TRUNCATE h;
CREATE FUNCTION consume() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DELETE FROM indexed; RETURN NULL; END $$;
CREATE TRIGGER consume AFTER INSERT ON h EXECUTE FUNCTION consume();
SELECT count(*) FROM scd2_merge('h', 'indexed');
DROP TRIGGER consume ON h;

-- A time for each row is no stack of exports.
CREATE VIEW each_own AS SELECT 1 AS id, 'A' AS v, 1 AS branch, date '1990-01-01' + n AS day FROM generate_series(0, 10000) n;
SELECT count(*) FROM scd2_merge('h', 'each_own');
\set ECHO none
\i test/teardown.sql
