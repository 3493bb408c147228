\set ECHO none
\i test/setup.sql
\set ECHO all
-- Under on_schema_change 'follow', a column takes its source's type if nothing is lost.

-- Loads "stored" as entities 1, 2, ... of one type, and then "loaded" of another.  Shows the column's
-- type, the counts and the versions.  A dry run must count the same, and change nothing.
CREATE FUNCTION retype(old text, stored text[], new text, loaded text[], settings text DEFAULT '') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    before text;
    dry text;
    result text;
    fill constant text := 'CREATE TABLE stg AS SELECT id::int, v::%s FROM unnest($1) WITH ORDINALITY u (v, id)';
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS h, stg CASCADE;
    EXECUTE format(fill, old) USING stored;
    EXECUTE 'SELECT scd2_track(''h'', ''stg'', on_schema_change => ''follow'''
        || CASE WHEN settings !~ 'key' THEN ', key => ''{id}''' ELSE '' END || settings || ')';
    PERFORM scd2_merge('h', 'stg', at => t(1));
    DROP TABLE stg;
    EXECUTE format(fill, new) USING loaded;
    before := columns('h');
    dry := (SELECT counts(m) FROM scd2_merge('h', 'stg', at => t(2), dry_run => true) m);
    ASSERT columns('h') = before;
    SET LOCAL client_min_messages = notice;
    result := (SELECT counts(m) FROM scd2_merge('h', 'stg', at => t(2)) m);
    ASSERT dry = result, dry;
    RETURN concat_ws(' | ', substr(columns('h_current'), strpos(columns('h_current'), 'v ') + 2),
                     regexp_replace(result, '^\S* ', ''), timeline());
END $$;

SELECT retype('int', '{7,8,NULL}', 'text', '{7,A8,NULL,007}');
SELECT retype('text', '{7," -8",9}', 'int', '{7,-8,10}');
SELECT retype('date', '{2025-03-01,infinity}', 'timestamp', '{2025-03-01,2025-03-02 10:30}');
SELECT retype('text', ARRAY['{"b":1,"a":":"}'], 'jsonb', ARRAY['{"a": ":", "b": 1}']);
SELECT retype('text', '{Yes,0}', 'boolean', '{t,t}');
SELECT retype('text', '{2025-03-01T10:00:00-03:00}', 'timestamptz', '{2025-03-01 13:00+00}');
SELECT retype('int', '{0,1}', 'boolean', '{f,t}');
SELECT retype('bigint', '{1}', 'smallint', '{1}');
SELECT retype('int[]', ARRAY['{1,2}'], 'text[]', ARRAY['{1,2}', '{a}']);
SELECT retype('boolean', '{t,f}', 'text', '{true,maybe}');
SELECT retype('numeric', '{1.50,2}', 'text', '{1.50,n/a}');
-- A dry run says so if it cannot read the stored values as the load would convert them.
SELECT retype('text', '{9.0}', 'text', '{9.0}');
ALTER TABLE stg ALTER v TYPE int USING v::numeric;
SELECT scd2_merge('h', 'stg', dry_run => true);
SELECT counts(m) FROM scd2_merge('h', 'stg') m;
-- Numbers widen as under 'add', and are not then narrowed to the source's float.
SELECT retype('bigint', '{1}', 'float8', '{1.5}');
SELECT counts(m), columns('h') FROM scd2_merge('h', 'stg') m;

-- What would be lost keeps the type, and the source's values are converted.
SELECT retype('text', '{7,A8}', 'int', '{7,8}');
SELECT retype('text', '{01310}', 'int', '{1310}');
SELECT retype('text', '{+55}', 'bigint', '{56}');
SELECT retype('text', '{1,""}', 'int', '{1,2}');
SELECT retype('text', ARRAY['{"a":1,"a":2}'], 'jsonb', ARRAY['{}']);
SELECT retype('text', '{03/04/2025}', 'date', '{2025-04-03}');
SELECT retype('timestamp', '{2025-03-01 10:30}', 'date', '{2025-03-02}');
SELECT retype('numeric', '{1.5}', 'int', '{2}');
SELECT retype('int', '{2}', 'boolean', '{t}');
-- No instant has a wall-clock time that the zone skips.
SELECT retype('timestamp', '{2025-03-30 02:30}', 'timestamptz', '{NULL}', ', source_time_zone => ''Europe/Berlin''');

-- So does a source that writes the same values otherwise: no entity has changed.
SELECT retype('numeric', '{1.50,2}', 'text', '{1.5,2}');
SELECT retype('boolean', '{t,f}', 'text', '{t,f}');
SELECT retype('timestamptz', '{2025-03-01 10:00+00}', 'text', '{2025-03-01T10:00:00Z}');
SELECT retype('boolean', '{t}', 'text', '{NULL}');
-- A value that then does not fit says why, and the cure works.
INSERT INTO stg VALUES (2, 't'), (3, 'maybe');
SELECT scd2_merge('h', 'stg');
DROP VIEW h_current;
ALTER TABLE h ALTER v TYPE text USING left(v::text, 1);
SELECT counts(m) FROM scd2_merge('h', 'stg') m;

-- The key.
SELECT retype('int', '{7,8}', 'text', '{7,8,007,A}', ', key => ''{v}''');
SELECT count(*) FROM pg_index WHERE indrelid = 'h'::regclass AND indisunique;
SELECT retype('int', '{7,8}', 'text', '{007,008}', ', key => ''{v}''');
SELECT retype('text', '{7,8}', 'int', '{7,9}', ', key => ''{v}''');
SELECT retype('text', '{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}', 'uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', ', key => ''{v}''');
SELECT retype('text', '{1,01}', 'int', '{1}', ', key => ''{v}''');
SELECT retype('text', '{1,1.0}', 'int', '{1}', ', key => ''{v}''');
SELECT retype('text', '{1}', 'json', '{1}', ', key => ''{v}''');
SELECT retype('numeric', '{1.0}', 'numeric', '{1.0}', ', key => ''{v}''');
UPDATE stg SET id = 2;
SELECT counts(m) FROM scd2_merge('h', 'stg', at => t(3)) m;
UPDATE h SET v = 1.00 WHERE id = 1;
ALTER TABLE stg ALTER v TYPE text;
SELECT counts(m) FROM scd2_merge('h', 'stg') m;

-- Two versions must still differ.
SELECT retype('text', '{yes}', 'text', '{true}');
ALTER TABLE stg ALTER v TYPE boolean USING v::boolean;
SELECT counts(m) FROM scd2_merge('h', 'stg') m;

-- Ranks and watermarks must sort as they did.
SELECT retype('int', '{9}', 'text', '{10}', ', order_by => ''{v}''');
SELECT retype('pg_lsn', '{0/A}', 'text', '{0/10}', ', order_by => ''{v}''');
SELECT retype('int', '{9}', 'date', '{NULL}', ', watermark_column => ''v'', lookback => ''1''');
-- The watermark is carried along: each first row is stale, and is not read.
SELECT retype('int', '{10}', 'text', '{9,11}', ', watermark_column => ''v''');
SELECT retype('text', '{10}', 'int', '{9,11}', ', watermark_column => ''v''');
SELECT retype('date', '{2024-03-02}', 'timestamp', '{2024-03-01,2024-03-02 10:00}', ', watermark_column => ''v''');
SELECT retype('text', '{2024-03-02}', 'date', '{2024-03-01,2024-03-03}', ', watermark_column => ''v'', time_zone => ''Asia/Tokyo''');
SELECT retype('timestamptz', '{2024-03-02}', 'text', '{2024-03-01T00:00Z,2024-03-03T00:00Z}', ', watermark_column => ''v''');
-- The deleted column must mark the same rows.
SELECT retype('int', '{0}', 'boolean', '{t}', ', deleted_column => ''v''');
SELECT retype('text', '{0}', 'uuid', '{NULL}', ', deleted_column => ''v''');
SELECT retype('text', '{no}', 'boolean', '{NULL}', ', deleted_column => ''v'', deleted_values => ''{false}''');

-- The connection's parameters play no part.  A date is the start of its business day.
SET timezone = 'Pacific/Auckland';
SET datestyle = 'German';
SET extra_float_digits = -10;
SELECT retype('date', '{2025-03-01}', 'timestamptz', '{2025-03-01 03:00+00}', ', time_zone => ''America/Sao_Paulo''') IS NOT NULL;
CREATE TABLE instants AS SELECT v FROM h;
SELECT retype('date', '{2025-03-01}', 'text', '{2025-03-01}');
SELECT retype('float8', '{0.123456789012345}', 'text', '{0.123456789012345}');
SET timezone = 'UTC';
SET datestyle = 'ISO, MDY';
RESET extra_float_digits;
TABLE instants;

-- A source that flips is followed back once, and then the column stays broad.
SELECT retype('int', '{1}', 'text', '{1}');
ALTER TABLE stg ALTER v TYPE int USING v::int;
SELECT counts(m) FROM scd2_merge('h', 'stg') m;
ALTER TABLE stg ALTER v TYPE text;
SELECT counts(m) FROM scd2_merge('h', 'stg') m;
ALTER TABLE stg ALTER v TYPE int USING v::int;
SELECT counts(m) FROM scd2_merge('h', 'stg') m;
-- What is kept for that goes with the setting.
SELECT FROM scd2_configure('h', '{"on_schema_change": null}');
SELECT pg_get_triggerdef(oid) ~ 'narrowed' FROM pg_trigger WHERE tgrelid = 'h'::regclass;

-- While an obstacle stands, a load reads only the entity that has it.  Once it is gone, the type changes.
SELECT substr(retype('text', array_fill('1'::text, '{5000}') || '{x}', 'int', '{1}'), 1, 20);
ANALYZE h;
CREATE FUNCTION rows_read() RETURNS bigint LANGUAGE sql
RETURN (SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'h'::regclass);
BEGIN;
SELECT rows_read() AS before \gset
SELECT counts(m) FROM scd2_merge('h', 'stg') m;
SELECT rows_read() - :before < 100;
COMMIT;
SELECT scd2_erase('h', '{"id": 5001}');
SELECT counts(m), columns('h') FROM scd2_merge('h', 'stg') m;
