\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = error;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (n int, m mood, t text[]);
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN pairs AS pair[];

-- Two values of each type.
CREATE TABLE samples (type regtype, a text, b text);
INSERT INTO samples SELECT type, a, b FROM (VALUES
    ('{bool}'::regtype[], 'f', 't'),
    ('{int2,int4,int8,float4,float8,numeric,money,oid,xid,xid8,cid,json,jsonb,jsonpath,positive}', '1', '2'),
    ('{text,varchar,bpchar,name,"\"char\"",bytea,tsvector,tsquery,refcursor,xml}', 'a', 'b'),
    ('{bit,varbit}', '0', '1'),
    ('{date,timestamp,timestamptz}', '0001-01-01 BC', 'infinity'),
    ('{time,timetz,interval}', '00:00', '24:00'),
    ('{uuid}', repeat('0', 32), repeat('f', 32)),
    ('{inet,cidr}', '10.0.0.0/8', '::1'),
    ('{macaddr,macaddr8}', '00:00:00:00:00:01', '00:00:00:00:00:02'),
    ('{point,tid}', '(0,1)', '(1,2)'),
    ('{line,lseg,box,path,polygon}', '((0,0),(1,4))', '((0,0),(2,2))'),
    ('{circle}', '<(0,0),1>', '<(1,1),1>'),
    ('{int4range,int8range,numrange}', 'empty', '[1,2)'),
    ('{daterange,tsrange,tstzrange}', 'empty', '[2025-01-01,)'),
    ('{int4multirange,int8multirange,nummultirange,datemultirange,tsmultirange,tstzmultirange}', '{}', '{(,)}'),
    ('{int2vector,oidvector}', '1', '1 2'),
    ('{pg_lsn}', '0/1', '1/0'),
    ('{pg_snapshot,txid_snapshot}', '1:2:', '1:3:2'),
    ('{aclitem}', '=r/pg_monitor', '=w/pg_monitor'),
    ('{regclass,regtype}', 'pg_class', 'pg_proc'),
    ('{regproc,regprocedure,regoper,regoperator,regconfig,regdictionary,regnamespace,regrole,regcollation}', '1', '2'),
    ('{mood}', 'sad', 'glad'),
    ('{pair}', '(,,)', '(1,glad,"{a,NULL}")'),
    ('{pairs}', '{}', '{"(1,sad,{})",NULL}')) v (types, a, b), unnest(types) type;

-- No built-in type is left out, bar those that take no input.
SELECT string_agg(typname, ' ' ORDER BY typname) FROM pg_type t
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^_' AND oid NOT IN (SELECT type FROM samples);

-- A server may lack XML.
DO $$ BEGIN PERFORM 'a'::xml; EXCEPTION WHEN feature_not_supported THEN DELETE FROM samples WHERE type = 'xml'::regtype; END $$;
INSERT INTO samples SELECT typarray, ARRAY[a, NULL]::text, ARRAY[[b], [b]]::text FROM samples JOIN pg_type t ON t.oid = type
WHERE typdelim = ',' AND typname !~ 'vector$|^positive$|^aclitem$';

-- json that jsonb cannot hold, also inside another type.
INSERT INTO samples VALUES ('json', '"\u0000"', '1e999999'), ('json', '1e+1000', '0.' || repeat('1', 17000)), ('json[]', '{1}', '{"\"\\ud800\""}');

-- Takes A@1 A@3 through a merge, a late B@2 through the rejects, and B@4 through a trigger.
CREATE FUNCTION as_value(type text, a text, b text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TABLE typed (id int, v %s, ts timestamptz); INSERT INTO typed VALUES (1, %L, t(1)), (1, %2$L, t(3))', type, a);
    PERFORM scd2_merge(scd2_track('h', 'typed', '{id}', effective_column => 'ts', on_late => 'reject'), 'typed');
    EXECUTE format('DELETE FROM typed; INSERT INTO typed VALUES (1, %L, t(2))', b);
    PERFORM scd2_attach('h', 'typed'), scd2_replay('h');
    UPDATE typed SET ts = t(4);
    result := concat_ws(' ', timeline(format('CASE v::text WHEN %L::%3$s::text THEN ''A'' WHEN %2$L::%3$s::text THEN ''B'' END', a, b, type)),
                        (SELECT unchanged FROM scd2_merge('h', 'typed', true)));
    EXECUTE 'SELECT $1 || '' '' || count(*) FROM scd2_changed_fields(NULL::h)' INTO result USING result;

    PERFORM scd2_detach('h', 'typed'), scd2_accumulate('kept', 'typed', '{id}'), scd2_close_month('book', 'typed', '2025-01', '{}', 'ts');
    EXECUTE format('UPDATE typed SET v = %L', a);
    result := concat_ws(' ', result, (SELECT updated FROM scd2_accumulate('kept', 'typed', '{id}')), (SELECT written FROM scd2_adjust('book', 'typed')));
    RAISE USING MESSAGE = result;
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
SELECT result, CASE WHEN result !~ '^1:' THEN type END FROM samples, as_value(format_type(type, -1), a, b) result GROUP BY 1, 2 ORDER BY 2, 1;

-- A ledger too compares json as jsonb, wherever it is.
CREATE TABLE docs AS SELECT '1e+1000'::json AS doc, ARRAY['{"a":1}'::json] AS docs, '{NULL}'::point[] AS points;
SELECT written FROM scd2_close_month('filed', 'docs', '2025-01', '{}');
UPDATE docs SET doc = '10e999', docs = ARRAY['{"a": 1}'::json];
SELECT written FROM scd2_adjust('filed', 'docs', month => '2025-01');

-- A type serves as a key if it sorts.  An entity can be erased by the key that scd2_rejects shows, unless JSON
-- cannot tell its shape; then by its text.
CREATE FUNCTION as_key(type text, a text, b text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TABLE typed (id %s, v int, ts timestamptz); INSERT INTO typed VALUES (%L, 1, t(1)), (%L, 1, t(1))', type, a, b);
    result := counts(m) FROM scd2_merge(scd2_track('h', 'typed', '{id}', effective_column => 'ts', on_late => 'reject'), 'typed') m;
    EXECUTE format('DELETE FROM typed; INSERT INTO typed VALUES (%L, 2, t(2)), (%1$L, 3, t(0))', b);
    result := concat_ws(', ', result, (SELECT counts(m) FROM scd2_merge('h', 'typed', true, t(3)) m));
    result := concat_ws(', ', result, (SELECT count(*) FROM scd2_check('h')), (SELECT scd2_erase('h', key) FROM scd2_rejects('h')));
    RAISE USING MESSAGE = result;
EXCEPTION WHEN OTHERS THEN
    RETURN split_part(SQLERRM, ':', 1);
END $$;
SELECT result, CASE WHEN result !~ '^source' THEN string_agg(DISTINCT type::text, ' ' ORDER BY type::text) FILTER (WHERE type::text !~ 'xml|]' OR result ~ '^invalid') END
FROM samples, as_key(format_type(type, NULL), a, b) result GROUP BY 1 ORDER BY 1;

CREATE TABLE paired AS SELECT ROW(1, NULL, NULL)::pair AS id;
SELECT counts(m) FROM scd2_merge(scd2_track('by_pair', 'paired', '{id}'), 'paired') m;
SELECT scd2_erase('by_pair', '{"id": {"n": 1, "mm": "sad", "t": null}}');
CREATE TABLE vectors AS SELECT '1 2'::int2vector AS id;
SELECT counts(m) FROM scd2_merge(scd2_track('by_vector', 'vectors', '{id}'), 'vectors') m;
SELECT scd2_erase('by_vector', '"1 2"');

-- A source's generated column is stored like any other, and a history's own is the server's to fill.
CREATE TABLE computed (id int GENERATED ALWAYS AS IDENTITY, n int, code text GENERATED ALWAYS AS ('#' || id) STORED, twice int GENERATED ALWAYS AS (n * 2) STORED);
SELECT counts(m) FROM scd2_attach(scd2_track('h', 'computed', '{code}'), 'computed') m;
ALTER TABLE h ADD thrice int GENERATED ALWAYS AS (n * 3) STORED;
INSERT INTO computed (n) VALUES (1);
UPDATE computed SET n = 2;
SELECT code, n, twice, thrice FROM h ORDER BY _available_from;

-- Values of 10 MB, which differ in their last byte, with little memory.
SET work_mem = '64kB';
SET maintenance_work_mem = '1MB';
CREATE TABLE large AS SELECT 1 AS id, string_agg(md5(n::text), '') AS v, t(1) AS ts FROM generate_series(1, 330000) n;
CREATE VIEW later AS SELECT id, v, t(3) AS ts FROM large UNION ALL SELECT id, left(v, -1) || 'x', t(4) FROM large;
CREATE VIEW late AS SELECT id, left(v, -1) || 'y' AS v, t(2) AS ts FROM large;
SELECT scd2_track('huge', 'large', '{id}', effective_column => 'ts', on_late => 'reject');
SELECT counts(m) FROM unnest('{large,large,later,late}'::regclass[]) source, scd2_merge('huge', source, true) m;
SELECT length(source_row ->> 'v') FROM scd2_rejects('huge');
SELECT counts(m) FROM scd2_replay('huge') m;
SELECT timeline('length(v) || right(v, 1)', 'huge');
SELECT length(new_value) FROM scd2_changed_fields(NULL::huge);
SELECT scd2_merge(scd2_track('keyed', 'large', '{v}'), 'large');

-- The stated limits hold to the last column, and one more is refused before a row is read.
CREATE FUNCTION wide(columns int, keys int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE VIEW wide AS SELECT t(n) AS ts, %s FROM generate_series(1, 2) n',
                   (SELECT string_agg(format('%s AS c%s', CASE WHEN n <= keys THEN quote_literal(repeat('k', 2300 / keys)) ELSE 'true' END, n), ', ') FROM generate_series(1, columns - 1) n));
    RAISE USING MESSAGE = (SELECT counts(m) FROM scd2_merge(scd2_track('w', 'wide', ARRAY(SELECT 'c' || generate_series(1, keys)),
                                                                       effective_column => 'ts', on_late => 'reject'), 'wide') m);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
SELECT wide(columns, keys) FROM (VALUES (1590, 31), (1591, 1), (40, 32)) v (columns, keys);
\set ECHO none
\i test/teardown.sql
