\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE DOMAIN document AS jsonb;
CREATE TABLE docs (id int, meta jsonb, "Raw.json" json, extra jsonb, note text, list jsonb[]);
SELECT scd2_track('h', 'docs', '{id}', ignore => '{extra}');
CREATE FUNCTION paths(VARIADIC paths text[]) RETURNS jsonb LANGUAGE sql
AS $$ SELECT scd2_configure('h'::text::regclass, jsonb_build_object('ignore_paths', paths)) -> 'ignore_paths' $$;

-- How paths are written
SELECT paths('META.last_seen', 'meta.last_seen', '"raw.json"."a.b"', 'meta."say ""hi"""');
SELECT paths('meta');
\set VERBOSITY terse
SELECT paths('meta.');
SELECT paths('meta..a');
SELECT paths('meta."a');
SELECT paths('meta.a[0]');
SELECT paths('meta->>a');
SELECT paths('meta. a');
SELECT paths('');
\set VERBOSITY default
SELECT paths('mata.a');
SELECT paths('note.a');
\set VERBOSITY terse
SELECT paths('list.a');
SELECT paths('extra.a');
SELECT paths('id.a');
SELECT scd2_configure('h', '{"ignore_paths": ["meta.a"], "order_by": ["meta"], "track": ["*", "meta"]}');
\set VERBOSITY default

-- Is "b" a change from "a"?  Each type answers with the filter and without, and all must agree.
CREATE FUNCTION changes(path text, a text, b text) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    answers text[];
    type text;
    filter text;
BEGIN
    FOREACH type IN ARRAY '{json,jsonb,document}'::text[] LOOP
        EXECUTE format('CREATE TABLE one (id int, m %s); CREATE TABLE one_h (LIKE one)', type);
        PERFORM scd2_track('one_h', 'one'::text::regclass, '{id}');
        PERFORM scd2_configure('one_h'::text::regclass, jsonb_build_object('ignore_paths', string_to_array(path, ' ')));
        FOREACH filter IN ARRAY '{on,off}'::text[] LOOP
            PERFORM set_config('scd2.filter', filter, true);
            EXECUTE format($q$TRUNCATE one, one_h; INSERT INTO one VALUES (1, %L); SELECT scd2_merge('one_h', 'one');
                              UPDATE one SET m = %L$q$, a, b);
            answers := answers || (SELECT (changed = 1)::text FROM scd2_merge('one_h'::text::regclass, 'one'::text::regclass));
        END LOOP;
        DROP TABLE one, one_h CASCADE;
    END LOOP;
    RETURN (SELECT string_agg(DISTINCT answer, ' and ') FROM unnest(answers) answer);
END $$;
SELECT changes(path, a, b), * FROM (VALUES
    ('m.at', '{"at": 1, "v": 1}', '{"v": 1.0, "at": {"x": 2}}'),
    ('m.at', '{"at": 1, "v": 1}', '{"at": 2, "v": 2}'),
    ('m.at', '{"at": 1}', '{}'),
    ('m.at', '{"at": 1}', NULL),
    ('m.at', '{"At": 1}', '{"At": 2}'),
    ('m.at', '{"v": {"at": 1}}', '{"v": {"at": 2}}'),
    ('m.at', '{"v": {}}', '{}'),
    ('m.at', '"at"', '"at"  '),
    ('m.at', '1', '[1]'),
    ('m.at', '["at"]', '[]'),
    ('m.sync.*', '{"sync": {"a": 1}}', '{}'),
    ('m.sync.*', '{"sync": 1}', '{"sync": 2}'),
    ('m.sync.*', '{"sync": null}', '{"sync": {"a": 1}}'),
    ('m.a.b.c', '{"a": {"b": {"c": 1}}}', '{}'),
    ('m.a.b.c m.a.d', '{"a": {"b": {"c": 1, "d": 1}, "d": 1}}', '{"a": {"b": {"d": 1}}}'),
    ('m.*.at', '{"a": {"at": 1, "v": 1}}', '{"a": {"v": 1}, "b": {"at": 2}}'),
    ('m.*_at', '{"é_at_at": 1, "_at": 1}', '{}'),
    ('m.*_at', '{"a_attr": 1}', '{}'),
    ('m."*"', '{"*": 1, "a": 1}', '{"a": 1}'),
    ('m."*"', '{"a": 1}', '{"a": 2}'),
    ('m."a.b" m.""', '{"a.b": 1, "": 1}', '{}'),
    ('m.a.b', '{"a.b": 1}', '{}'),
    ('m.items.at', '{"items": [{"v": 1, "at": 1}, [{"at": 1}], 3]}', '{"items": [{"v": 1}, [{"at": 2}], 3]}'),
    ('m.items.at', '{"items": [{"at": 1}]}', '{"items": []}'),
    ('m.items.at', '{"items": [{"v": 1}, {"v": 2}]}', '{"items": [{"v": 2}, {"v": 1}]}'),
    ('m.at', '[{"at": 1}]', '[{"at": 2}]')) c (path, a, b);

-- A version has the whole value of the row that made it.  Duplicates may differ in ignored paths.
SELECT paths('meta.seen', '"Raw.json".seen');
INSERT INTO docs VALUES (1, '{"seen": 1, "v": "A"}', '{"seen": 1}'), (2, NULL, '{"seen": 1, "v": "\u0000"}');
SELECT counts(m) FROM scd2_merge('h', 'docs', true, t(1)) m;
UPDATE docs SET meta = meta || '{"seen": 2}', "Raw.json" = replace("Raw.json"::text, '1', '2')::json;
INSERT INTO docs VALUES (1, '{"seen": 3, "v": "A"}', '{}');
SELECT counts(m) FROM scd2_merge('h', 'docs', true, t(2)) m;
TRUNCATE docs;
INSERT INTO docs VALUES (1, '{"seen": 4, "v": "A"}', '{"seen": 4}', NULL, 'new');
SELECT counts(m) FROM scd2_merge('h', 'docs', at => t(3)) m;
SELECT id, meta, "Raw.json", note FROM h ORDER BY id, _available_from;

-- The readers agree, also through a view that renames the column, and on an adopted table.
CREATE VIEW renamed AS SELECT id, meta AS "m.m", note, _version_id, _available_from, _available_until, _deleted, _recorded_at FROM h;
SELECT * FROM scd2_change_counts(NULL::h);
SELECT * FROM scd2_change_counts(NULL::renamed);
SELECT (version).id, field FROM scd2_changed_fields(NULL::h) ORDER BY 1, 2;
CREATE TABLE theirs AS SELECT id, meta, note, _available_from AS valid_from, _available_until AS valid_to FROM h;
SELECT scd2_adopt('adopted', 'theirs', '{id}');
SELECT (version).id, field FROM scd2_changed_fields(NULL::adopted) ORDER BY 1, 2;
SELECT scd2_configure('adopted', '{"ignore_paths": ["meta.seen"]}') -> 'ignore_paths';
SELECT (version).id, field FROM scd2_changed_fields(NULL::adopted) ORDER BY 1, 2;

-- Triggers
SELECT counts(a) FROM scd2_attach('h', 'docs') a;
UPDATE docs SET meta = meta || '{"seen": 5}';
UPDATE docs SET meta = meta || '{"seen": 6, "v": "B"}';
SELECT meta FROM h WHERE id = 1 ORDER BY _available_from;
SELECT scd2_detach('h', 'docs');

-- A column that gets another use or type stops no load.
SELECT scd2_track('h', 'docs', '{id}', ignore => '{extra,Raw.json}');
DROP VIEW renamed, h_current;
ALTER TABLE h ALTER meta TYPE text;
ALTER TABLE docs ALTER meta TYPE text;
UPDATE docs SET meta = replace(meta, '6', '7');
SELECT counts(m) FROM scd2_merge('h', 'docs') m;
SELECT scd2_configure('h', '{"dedupe": "latest"}') -> 'ignore_paths';
ALTER TABLE h RENAME "Raw.json" TO raw;
\set VERBOSITY terse
SELECT counts(m) FROM scd2_merge('h', 'docs') m;
\set VERBOSITY default
SELECT scd2_configure('h', '{"ignore_paths": null, "ignore": null}') -> 'ignore_paths';

-- In event time such a row is not late, and a reject that comes again is stored once.  The source has text.
CREATE TABLE log (id int, v jsonb, ts timestamptz, n int);
SELECT scd2_track('e', 'log', '{id}', effective_column => 'ts', on_late => 'reject', on_invalid => 'reject', on_schema_change => 'ignore');
SELECT scd2_configure('e', '{"ignore_paths": ["v.seen"]}') -> 'ignore_paths';
CREATE TABLE feed (id int, v text, ts timestamptz, n text);
INSERT INTO feed VALUES (1, '{"a": 1, "seen": 1}', t(5)), (1, '{"a": 1, "seen": 2}', t(15));
SELECT counts(m) FROM scd2_merge('e', 'feed') m;
INSERT INTO feed VALUES (1, '{"a": 1, "seen": 3}', t(10)), (1, '{"a": 2, "seen": 4}', t(12));
INSERT INTO feed VALUES (2, '{"a": 1, "seen": 5}', t(1), 'x');
SET client_min_messages = error;
SELECT counts(m) FROM scd2_merge('e', 'feed') m;
UPDATE feed SET v = v::jsonb || '{"seen": 9}';
SELECT counts(m) FROM scd2_merge('e', 'feed') m;
RESET client_min_messages;
SELECT run_id, key, source_row -> 'v' FROM scd2_rejects('e') ORDER BY key;
SELECT timeline(history => 'e');

-- The filter skips such rows, with a worker too: no entity is looked up.
CREATE TABLE many AS SELECT id, jsonb_build_object('v', repeat('x', id), 'seen', 1) AS meta FROM generate_series(1, 300) id;
SELECT scd2_track('many_h', 'many', '{id}');
SELECT scd2_configure('many_h', '{"ignore_paths": ["meta.seen"]}') -> 'ignore_paths';
SELECT counts(m) FROM scd2_merge('many_h', 'many', true) m;
UPDATE many SET meta = meta || '{"seen": 2}';
CREATE FUNCTION lookups() RETURNS numeric LANGUAGE sql
RETURN (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = 'many_h'::regclass);
BEGIN;
SELECT lookups() AS before \gset
SELECT counts(m) FROM scd2_merge('many_h', 'many', true) m;
SELECT FROM force_workers(true);
SELECT counts(m) FROM scd2_merge('many_h', 'many', true) m;
SELECT lookups() - :before < 100;
SET LOCAL scd2.filter = off;
SELECT counts(m) FROM scd2_merge('many_h', 'many', true) m;
SELECT lookups() - :before < 100;
COMMIT;
\set ECHO none
\i test/teardown.sql
