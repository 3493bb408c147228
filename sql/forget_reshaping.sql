\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = warning;
-- Entity 1 is redacted, 2 has a suppressed column, and 3 is erased and suppressed.  Each change of shape must keep that so.
CREATE TABLE feed (id int, ts timestamptz, seq int, v text);
INSERT INTO feed VALUES (1, t(1), 1, 'secret'), (2, t(1), 1, 'secret'), (3, t(1), 1, 'secret'), (4, t(1), 1, 'open');
CREATE PROCEDURE prepare() LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    PERFORM scd2_track('h', 'feed', '{id}', effective_column => 'ts', order_by => '{seq}', current_view => '');
    PERFORM scd2_suppress('h', '2', '{v}'), scd2_suppress('h', '3'), scd2_merge('h', 'feed');
    PERFORM scd2_redact('h', '1', '{v}');
END $$;

-- Merges a query, first as a dry run.
CREATE FUNCTION reload(query text, shown text DEFAULT 'v') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    tried text;
    done text;
BEGIN
    DROP VIEW IF EXISTS shaped;
    EXECUTE 'CREATE VIEW shaped AS ' || query;
    tried := (SELECT counts(m) FROM scd2_merge('h', 'shaped', dry_run => true) m);
    done := (SELECT counts(m) FROM scd2_merge('h', 'shaped') m);
    RETURN concat(done, ' but tried ' || nullif(tried, done), ' => ', timeline(shown));
END $$;

-- Renamed, by scd2 or by hand.
CALL prepare();
SELECT scd2_rename_column('h', 'v', 'w'), scd2_rename_column('h', 'seq', 'n');
SELECT reload('SELECT id, ts, seq AS n, v AS w FROM feed', 'w');
SELECT scd2_rename_column('h', 'id', 'code'), scd2_rename_column('h', 'code', 'id');
-- The settings can change whatever the columns are called.
SELECT scd2_configure('h', '{"max_future": "2 days"}') ->> 'max_future';
ALTER TABLE h RENAME w TO x;
SELECT reload('SELECT id, ts, seq AS n, v AS x FROM feed', 'x');

-- Folded, where the entries name the new column.
CALL prepare();
SELECT scd2_suppress('h', '2', enabled => false), scd2_erase('h', '[{"id": 1}, {"id": 2}]');
SELECT reload('SELECT id, ts + ''1 hour'' AS ts, seq, v AS w FROM feed WHERE id <> 2', 'w');
SELECT scd2_redact('h', '1', '{w}'), scd2_suppress('h', '2', '{w}');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT reload('SELECT id, ts + ''1 hour'' AS ts, seq, v AS w FROM feed', 'w');

-- Folded, after a load has brought the values back under the new name.
CALL prepare();
SELECT reload('SELECT id, ts, seq, v AS w FROM feed', 'w');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT scd2_redact('h', '1', '{v,w}');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT scd2_redact('h', '2', '{w}');
SELECT reload('SELECT id, ts, seq, v AS w FROM feed', 'w');
-- Or where only the new name is redacted.
CALL prepare();
SELECT reload('SELECT id, ts, seq, v AS w FROM feed WHERE id = 4', 'w');
SELECT scd2_redact('h', '4', '{w}');
SELECT scd2_rename_column('h', 'v', 'w');

-- Dropped.
CALL prepare();
ALTER TABLE h DROP v;
SELECT _scd2_kind, _scd2_nulls, id FROM h_scd2_suppressions ORDER BY id;
SELECT reload('SELECT id, ts, seq FROM feed', 'seq');

-- Retyped by hand, with an expression.
CALL prepare();
ALTER TABLE h ALTER id TYPE text USING 'C-' || id, ALTER seq TYPE bigint USING seq * 10;
SELECT reload($$SELECT 'C-' || id AS id, ts, seq * 10::bigint AS seq, v FROM feed$$);
-- An expression that fails for a suppressed key would lose it.
SELECT scd2_suppress('h', '"unnumbered"');
ALTER TABLE h ALTER id TYPE int USING substr(id, 3)::int;

-- Retyped by a load.
CALL prepare();
SELECT scd2_configure('h', '{"on_schema_change": "follow"}') IS NOT NULL;
SELECT reload('SELECT id::text, ts, seq::numeric, v FROM feed');
SELECT columns('h_scd2_suppressions') ~ 'id text.*seq numeric', columns('h_scd2_redactions') ~ 'id text.*seq numeric';
-- A suppressed key that does not fit keeps the type as it is.
DROP TABLE h CASCADE;
CREATE TABLE coded AS SELECT '1' AS id, 'open' AS v;
SELECT scd2_track('h', 'coded', '{id}', on_schema_change => 'follow');
SELECT scd2_suppress('h', '[{"id": "2"}, {"id": "unnumbered"}]');
CREATE VIEW numbered AS SELECT id, 'A' AS v FROM generate_series(1, 2) id;
SELECT counts(m) FROM scd2_merge('h', 'numbered') m;
SELECT notices FROM scd2_runs WHERE kind = 'merge';

-- Under a longer key, and a shorter one again.
CALL prepare();
ALTER TABLE h ADD tenant text;
UPDATE h SET tenant = 'pt';
SELECT scd2_rekey('h', '{tenant,id}');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
SELECT tenant, id FROM h_scd2_suppressions UNION ALL SELECT tenant, id FROM h_scd2_redactions ORDER BY id;
SELECT reload($$SELECT *, CASE id WHEN 3 THEN 'br' ELSE 'pt' END AS tenant FROM feed$$);
SELECT scd2_rekey('h', '{id}');
SELECT tenant, id FROM h_scd2_suppressions UNION ALL SELECT tenant, id FROM h_scd2_redactions ORDER BY id;
SELECT reload('TABLE feed');

-- Under a shorter key, the entry of an entity without versions must not pass to another.
CALL prepare();
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "pt"}');
SELECT reload($$SELECT *, 'br' AS tenant FROM feed WHERE id = 4$$);
SELECT scd2_redact('h', '{"tenant": "br", "id": 4}', '{v}');
DELETE FROM h WHERE tenant = 'br';
SELECT scd2_rekey('h', '{id}');
SELECT scd2_suppress('h', '{"tenant": "br", "id": 4}'), scd2_erase('h', '{"tenant": "br", "id": 4}');
SELECT scd2_rekey('h', '{id}');
SELECT scd2_suppress('h', '{"tenant": "br", "id": 4}', enabled => false);
SELECT scd2_rekey('h', '{id}');
SELECT reload('TABLE feed');

-- A redaction outlasts a rewind, and then a longer key.
CALL prepare();
SELECT removed, scd2_suppress('h', '[{"id": 2}, {"id": 3}]', enabled => false) FROM scd2_rewind('h', t(1));
SELECT scd2_rekey('h', '{id,seq}');
SELECT scd2_rekey('h', '{id,seq}', '{"seq": 1}');
SELECT reload('TABLE feed');

-- A redacted event is still known when another column ranks it, be that an old or a new one.
CALL prepare();
SELECT scd2_configure('h', '{"order_by": null, "on_late": "restate"}') IS NOT NULL;
SELECT scd2_redact('h', '4', '{v}');
SELECT scd2_configure('h', '{"order_by": ["seq"]}') IS NOT NULL;
SELECT reload('TABLE feed');
ALTER TABLE h ADD lsn int;
SELECT scd2_configure('h', '{"order_by": ["lsn", "seq"]}') IS NOT NULL;
SELECT reload('SELECT *, 7 AS lsn FROM feed');

-- A redaction up to a lower rank does not take the place of an earlier one.
CALL prepare();
SELECT removed FROM scd2_rewind('h', t(1));
SELECT reload('SELECT id, ts, 0 AS seq, v FROM feed WHERE id = 1');
SELECT scd2_redact('h', '1', '{v}');
SELECT reload('TABLE feed');

-- Partial rows and another clock.
CALL prepare();
SELECT scd2_configure('h', '{"keep_if_null": ["v"]}') IS NOT NULL;
SELECT reload('TABLE feed');
SELECT scd2_configure('h', '{"keep_if_null": null, "effective_column": null, "ignore": ["ts"]}') IS NOT NULL;
SELECT reload('SELECT * FROM feed WHERE id > 1');

-- No setting may come to need a column that loads must blank.
SELECT scd2_configure('h', '{"order_by": ["v"]}');
SELECT scd2_erase('h', '1');
SELECT scd2_track('h', 'feed', '{id}', watermark_column => 'v');
\set ECHO none
\i test/teardown.sql
