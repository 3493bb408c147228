\set ECHO none
\i test/setup.sql
\set ECHO all
-- The trail under changes of shape, erasures, redactions and purges.
CREATE TABLE marks (name text PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());
CREATE FUNCTION known(shown text DEFAULT 'v', key jsonb DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat(name, ' => ', timeline(shown, format('scd2_as_known(NULL::h, %L, %L)', at::text, key))) FROM marks ORDER BY at
$$;
CREATE FUNCTION kept(name text DEFAULT 'v') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(DISTINCT to_jsonb(t) ->> name, ' ') FROM h_scd2_trail t);
END $$;
-- Entity 1 has a rewritten and a removed version, and entity 2 a rewritten one.
CREATE PROCEDURE set_up() LANGUAGE plpgsql AS $$
BEGIN
    CALL restart($s$effective_column => 'ts', deleted_column => 'gone', on_late => 'restate', current_view => ''$s$);
    PERFORM scd2_configure('h', '{"audit": true}'), load('1:10@5 1:20@30 2:30@5');
    DELETE FROM marks;
    INSERT INTO marks VALUES ('first');
    PERFORM scd2_rewind('h', t(30)), scd2_correct('h', '[{"id": 1, "v": "11"}, {"id": 2, "v": "31"}]');
    INSERT INTO marks VALUES ('second');
END $$;

-- A column is null before it came, whatever filled it in.
CALL set_up();
ALTER TABLE h ADD plain int, ADD fixed int DEFAULT 7, ADD doubled text GENERATED ALWAYS AS (v || v) STORED;
INSERT INTO marks VALUES ('added');
ALTER TABLE h ADD numbered int GENERATED ALWAYS AS IDENTITY, ADD IF NOT EXISTS fixed int DEFAULT 8;
INSERT INTO marks VALUES ('numbered');
SELECT known($$concat_ws('/', v, plain, fixed, doubled, numbered * 0)$$);
SELECT reason, action, count(*) FROM scd2_revisions(NULL::h, (SELECT at FROM marks WHERE name = 'second')) GROUP BY 1, 2;
-- A redaction reaches own columns, and those that are generated from what it blanks.
SELECT scd2_redact('h', '1', '{v,fixed}');
SELECT known($$concat_ws('/', v, fixed, doubled)$$);
SELECT kept(), kept('doubled');
-- An erasure leaves nothing of the entity.
SELECT scd2_erase('h', '1');
SELECT known(), kept('id');
SELECT DISTINCT (version).id FROM scd2_revisions(NULL::h);

-- The past has a column's present name and type.
CALL set_up();
SELECT scd2_rename_column('h', 'v', 'w');
ALTER TABLE h ALTER w TYPE int USING w::int + 1;
ALTER TABLE h ALTER w TYPE int USING w::int;
SELECT known('w + 0.5');
ALTER TABLE h DROP w;
SELECT kept('w');
-- No change of type loses a value that only the trail has.
CALL set_up();
SELECT changed FROM scd2_correct('h', '{"id": 2, "v": "thirty"}');
SELECT changed FROM scd2_correct('h', '{"id": 2, "v": "32"}');
ALTER TABLE h ALTER v TYPE int USING v::int;
SELECT scd2_configure('h', '{"on_schema_change": "follow"}') ->> 'on_schema_change';
CREATE TABLE numbers AS SELECT 2 AS id, 33 AS v, t(40) AS ts, NULL::int AS seq, false AS gone;
SELECT changed FROM scd2_merge('h', 'numbers');
SELECT kept();

-- After a fold the past has the value that either name had.
CALL set_up();
CREATE TABLE renamed AS SELECT 2 AS id, '40' AS w, t(40) AS ts, NULL::int AS seq, false AS gone;
SELECT changed FROM scd2_merge('h', 'renamed');
UPDATE renamed SET w = NULL, ts = t(50);
SELECT changed FROM scd2_merge('h', 'renamed');
INSERT INTO marks VALUES ('both');
SELECT changed FROM scd2_correct('h', '{"id": 2, "w": "41"}', t(40), t(50));
SELECT scd2_rename_column('h', 'v', 'w');
INSERT INTO marks VALUES ('folded');
SELECT known('w');
SELECT action, (previous).w, (version).w FROM scd2_revisions(NULL::h) WHERE reason = 'rename_column';

-- A new key column is null before it came, except in removed versions.  The new key finds the whole past.
CALL set_up();
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
INSERT INTO marks VALUES ('rekeyed');
SELECT known($$concat_ws('/', tenant, v)$$);
SELECT known('v', '{"tenant": "br", "id": 1}');
SELECT scd2_erase('h', '{"tenant": "br", "id": 1}');
SELECT known(), kept();
-- A removed version takes the value that its entity has, whatever fill says.
CALL set_up();
SELECT changed FROM scd2_correct('h', '[{"id": 1, "seq": 1}, {"id": 2, "seq": 2}]');
SELECT scd2_rekey('h', '{seq}', '{"seq": 0}');
SELECT scd2_erase('h', '1');
SELECT kept('id');
-- It needs fill if its entity has no version left.
CALL set_up();
SELECT load('3:50@40');
SELECT scd2_rewind('h', t(40)) \g /dev/null
SELECT changed FROM scd2_correct('h', '[{"id": 1, "seq": 1}, {"id": 2, "seq": 2}]');
SELECT scd2_rekey('h', '{id,seq}');
-- One that has another value of its own keeps that, with a warning.
CALL set_up();
SELECT load('1:50@40#7');
SELECT scd2_rewind('h', t(40)) \g /dev/null
SELECT scd2_rekey('h', '{id,seq}', '{"seq": 0}');
SELECT (version).seq, (version).v FROM scd2_revisions(NULL::h) WHERE action = 'removed';

-- A purge takes the traces of what it removes, of the entities that it blanks, and of additions.
CALL set_up();
SELECT load('1:40@40 2:-@20 3:50@1 3:51@2');
SELECT changed FROM scd2_correct('h', '{"id": 1, "v": "41"}', t(40));
INSERT INTO marks VALUES ('third');
SELECT versions FROM scd2_purge('h', t(25), dry_run => true);
SELECT versions FROM scd2_purge('h', t(25), events_only => true);
SELECT kept();
SELECT versions FROM scd2_purge('h', t(25));
SELECT known(), kept();
SELECT versions FROM scd2_purge('h', t(45));
SELECT known(), kept();
SELECT _scd2_kind, _scd2_run_id FROM h_scd2_trail ORDER BY _scd2_written_at, 1;
\set ECHO none
\i test/teardown.sql
