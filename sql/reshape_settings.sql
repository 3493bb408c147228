\set ECHO none
\i test/setup.sql
\set ECHO all
-- Changes of shape under the settings that only scd2_configure sets.
CREATE FUNCTION setting(name text) RETURNS jsonb LANGUAGE sql
RETURN (SELECT settings -> name FROM scd2_tables WHERE history = to_regclass('h'));
CREATE PROCEDURE start(query text, settings jsonb) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h, stg CASCADE;
    EXECUTE 'CREATE TABLE stg AS ' || query;
    PERFORM scd2_track('h', 'stg', '{id}', on_schema_change => 'follow');
    PERFORM scd2_configure('h', settings);
    PERFORM scd2_merge('h', 'stg', at => CASE WHEN NOT settings ? 'export_column' THEN t(1) END);
END $$;

-- A rename reaches the paths of its column, whatever quotes the names need.
CALL start($$SELECT 1 AS id, '{"a": 1, "seen": 1}'::jsonb AS "m.x", '{}'::jsonb AS m, '{m.x}'::text[] AS sent$$,
           '{"ignore_paths": ["\"m.x\".seen", "m.x"], "sent_column": "sent", "keep_if_null": ["m"]}');
SELECT scd2_rename_column('h', 'm.x', 'doc'), scd2_rename_column('h', 'm', 'a b'), scd2_rename_column('h', 'sent', 'has');
SELECT setting('ignore_paths'), setting('sent_column'), setting('keep_if_null');
CREATE VIEW next AS SELECT id, "m.x" || '{"seen": 2}' AS doc, m AS "a b", '{doc}'::text[] AS has FROM stg;
SELECT counts(scd2_merge('h', 'next', at => t(2)));

-- A column with paths stays JSON.
CALL start($$SELECT 1 AS id, '{"a": 1, "seen": 1}'::jsonb AS v$$, '{"ignore_paths": ["v.seen"]}');
ALTER TABLE stg ALTER v TYPE text USING v || '{"seen": 2}';
SELECT counts(scd2_merge('h', 'stg', at => t(2)));

-- Stacked exports go on where they were after a rename, a change of type and a change of key.
CALL start($$SELECT 1 AS id, n AS v, t(n) AS taken FROM generate_series(1, 2) n$$, '{"export_column": "taken"}');
SELECT scd2_rename_column('h', 'taken', 'ts');
SELECT scd2_rekey('h', '{id,ts}');
SELECT scd2_rekey('h', '{id,tenant}', '{"tenant": "br"}');
ALTER TABLE stg RENAME taken TO ts;
ALTER TABLE stg ALTER v TYPE text, ADD tenant text DEFAULT 'br';
INSERT INTO stg VALUES (1, 'x', t(3)), (1, 'y', t(4));
SELECT hours(at), counts(m) FROM scd2_merge('h', 'stg') m;
SELECT FROM scd2_configure('h', '{"effective_column": "ts"}');
SELECT FROM scd2_configure('h', '{"effective_column": "ts", "export_column": null}');
INSERT INTO stg VALUES (1, 'z', t(5));
SELECT counts(scd2_merge('h', 'stg'));
SELECT timeline();

-- A placeholder does not show how the source writes a value.
CALL start('SELECT 1 AS id, true AS v', '{"keep_if_value": "same"}');
ALTER TABLE stg ALTER v TYPE text USING 'same';
SELECT counts(scd2_merge('h', 'stg', at => t(2)));

-- A loader's defaults outlast a change of clock, of type and of key, and a fold.
CALL start($$SELECT 1 AS id, 1 AS v, 'c' AS __op, 1735693200000 AS __source_ts_ms, 1 AS __lsn$$, '{}');
SELECT FROM scd2_configure('h', '{"loader": "debezium", "effective_column": "__source_ts_ms"}');
ALTER TABLE stg ALTER v TYPE text, ALTER __lsn TYPE text;
INSERT INTO stg VALUES (1, 'x', 'u', 1735696800000, 2);
SELECT counts(scd2_merge('h', 'stg'));
ALTER TABLE stg RENAME v TO w;
INSERT INTO stg VALUES (1, '__debezium_unavailable_value', 'u', 1735700400000, 3), (1, 'y', 'u', 1735704000000, 4);
SELECT counts(scd2_merge('h', 'stg'));
SELECT scd2_rename_column('h', 'v', 'w'), scd2_rename_column('h', '__lsn', 'lsn'), scd2_rekey('h', '{id,tenant}', '{"tenant": 1}');
ALTER TABLE stg RENAME __lsn TO lsn;
ALTER TABLE stg ADD tenant bigint DEFAULT 1;
SELECT FROM scd2_track('h', 'stg', '{id,tenant}', effective_column => '__source_ts_ms', reset => true);
INSERT INTO stg VALUES (1, NULL, 'd', 1735707600000, 5);
SELECT counts(scd2_merge('h', 'stg'));
SELECT setting('effective_column'), setting('order_by'), timeline('w');

-- A column is narrowed to a type only once, under whatever name.
CALL start($$SELECT 1 AS id, '1' AS v$$, '{}');
CREATE VIEW numbers AS SELECT id, v::int FROM stg;
SELECT counts(scd2_merge('h', 'numbers'));
SELECT counts(scd2_merge('h', 'stg'));
SELECT scd2_rename_column('h', 'v', 'W 1');
ALTER VIEW numbers RENAME v TO "W 1";
SELECT counts(scd2_merge('h', 'numbers'));
\set ECHO none
\i test/teardown.sql
