\set ECHO none
\i test/setup.sql
\i test/correcting.sql
\set ECHO all
-- Corrections follow their history's changes of shape.  Each case ends with a load, which lays them on anew.
\set events 'effective_column => ''ts'', on_late => ''restate'''
\set VERBOSITY terse
CREATE PROCEDURE corrected(settings text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    CALL restart(settings);
    PERFORM load('A@10#1', at => 10), load('A@20#1', at => 20), fix('X', 15);
    PERFORM scd2_correct('h', '{"id": 1, "seq": 7}', t(15), t(18));
END $$;
CREATE FUNCTION merged(query text, shown text, at numeric DEFAULT 30) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE 'CREATE TABLE next AS ' || query;
    result := (SELECT counts(m) FROM scd2_merge('h', 'next', at => t(at)) m);
    DROP TABLE next;
    RETURN concat(result, ' => ', timeline(shown));
END $$;

-- Renaming, by the function or by hand, also where two columns swap their names.
CALL corrected(:'events');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT merged($$SELECT 1 AS id, 'A' AS w, t(20) AS ts, 1 AS seq, false AS gone$$, 'w || seq');
ALTER TABLE h RENAME w TO x;
ALTER TABLE h RENAME seq TO w;
ALTER TABLE h RENAME x TO seq;
SELECT merged($$SELECT 1 AS id, 'B' AS seq, t(30) AS ts, 1 AS w, false AS gone$$, 'seq || w');
-- A dropped column takes its corrections along, and a new one of its name has none.
ALTER TABLE h DROP w CASCADE;
ALTER TABLE h ADD w int;
SELECT merged($$SELECT 1 AS id, 'A' AS seq, t(10) AS ts, 2 AS w, false AS gone$$, 'concat(seq, w)');
SELECT DISTINCT _scd2_column FROM h_scd2_corrections ORDER BY 1;

-- An added column is filled in, in all the parts of a version, and can be corrected.
CALL corrected(:'events');
SELECT merged($$SELECT 1 AS id, 'A' AS v, t(20) AS ts, 1 AS seq, false AS gone, 'n' AS note$$, 'concat(v, seq, note)');
SELECT * FROM scd2_correct('h', '{"id": 1, "note": "m"}', until => t(15));
SELECT merged($$SELECT 1 AS id, 'A' AS v, t(30) AS ts, 1 AS seq, false AS gone, 'n' AS note$$, 'concat(v, seq, note)');

-- A column that is no longer tracked gives the remembered events the source's value.
CALL corrected(:'events');
SELECT scd2_configure('h', '{"ignore": ["v"]}') IS NOT NULL;
SELECT v FROM h_scd2_events;
SELECT merged($$SELECT 1 AS id, 'A' AS v, t(19) AS ts, 2 AS seq, false AS gone$$, 'v || seq');

-- Changes of type: by the source, and by hand.
CALL corrected(:'events' || ', on_schema_change => ''follow'', current_view => ''''');
SELECT merged($$SELECT 1::bigint AS id, 'A' AS v, t(20) AS ts, '1' AS seq, false AS gone$$, 'v || seq');
ALTER TABLE h ALTER v TYPE text USING lower(v);
SELECT merged($$SELECT 1::bigint AS id, 'a' AS v, t(30) AS ts, '1' AS seq, false AS gone$$, 'v || seq');
ALTER TABLE h ALTER id TYPE bigint USING id + 1;
SELECT merged($$SELECT 2::bigint AS id, 'a' AS v, t(40) AS ts, '1' AS seq, false AS gone$$, 'v || seq');
-- Where the corrections cannot follow, the versions keep their values.
\set VERBOSITY default
ALTER TABLE h ALTER seq TYPE text USING seq || v;
\set VERBOSITY terse
SELECT merged($$SELECT 2::bigint AS id, 'b' AS v, t(50) AS ts, '1x' AS seq, false AS gone$$, 'v || seq');

-- Folding: the source renames "v" to "w", repeats its value, and then changes it.
CALL corrected();
SELECT merged($$SELECT 1 AS id, 'A' AS w, t(20) AS ts, 1 AS seq, false AS gone$$, 'concat(v, w)');
SELECT merged($$SELECT 1 AS id, 'B' AS w, t(20) AS ts, 1 AS seq, false AS gone$$, 'concat(v, w)', 40);
SELECT * FROM scd2_correct('h', '{"id": 1, "w": "Y"}', t(25), t(35));
SELECT * FROM scd2_correct('h', '{"id": 1, "seq": 8}', t(12), t(13));
SELECT scd2_rename_column('h', 'v', 'w');
SELECT timeline('w');
SELECT merged($$SELECT 1 AS id, 'C' AS w, t(20) AS ts, 1 AS seq, false AS gone$$, 'w', 50);
SELECT * FROM scd2_rewind('h', t(14));
SELECT timeline('w');

-- Another key.
CALL corrected(:'events');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
SELECT merged($$SELECT 1 AS id, 'A' AS v, t(30) AS ts, 1 AS seq, false AS gone, unnest('{br,pt}'::text[]) AS tenant$$, 'NULL') IS NOT NULL;
SELECT tenant, v, seq, hours(_available_from) FROM h ORDER BY 1, _available_from;
SELECT * FROM scd2_correct('h', '{"tenant": "pt", "id": 1, "v": "Y"}');
SELECT count(*) FROM pg_index WHERE indrelid = 'h_scd2_corrections'::regclass AND indisreplident;
CALL restart();
SELECT load('A#1', at => 10), fix('X'), (SELECT changed FROM scd2_correct('h', '{"id": 1, "seq": 7}', t(15)));
SELECT scd2_rekey('h', '{v}');
SELECT load('X#1', at => 20) IS NOT NULL, timeline('v || seq');

-- Another clock.  A row that made a version under the former one is still known.
CALL corrected('ignore => ''{ts}''');
SELECT scd2_configure('h', '{"effective_column": "ts"}') IS NOT NULL;
SELECT load('A@5#1');
SELECT load('A@30#1 B@40#1');
SELECT fix('Y', 45), scd2_configure('h', '{"effective_column": null}') IS NOT NULL;
SELECT load('B#1', at => 50);
SELECT load('C#1', at => 60);
-- Partial rows come and go.
CALL corrected(:'events');
SELECT scd2_configure('h', '{"keep_if_null": ["seq"]}') IS NOT NULL, load('A@16 A@30');
SELECT scd2_configure('h', '{"keep_if_null": null}') IS NOT NULL, load('B@40#1');
\set ECHO none
\i test/teardown.sql
