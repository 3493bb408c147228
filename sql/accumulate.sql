\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE api (campaign int, day date, clicks int, _airbyte_extracted_at int);
CREATE FUNCTION shown() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(format('%s/%s=%s', campaign, extract(day FROM day), clicks), ' ' ORDER BY campaign, day) FROM kept);
END $$;

-- The window moves on, and the table only grows.
INSERT INTO api VALUES (1, '2025-03-01', 10, 1), (1, '2025-03-02', 20, 1), (1, '2025-03-03', 5, 1);
SELECT * FROM scd2_accumulate('kept', 'api', '{CAMPAIGN,day}', 'Day');
SELECT columns('kept'), (SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'kept'::regclass AND contype = 'p');

-- An unchanged row is neither rewritten nor locked, and a loader's stamp is no change.
CREATE TABLE places AS SELECT ctid AS tid, xmin::text AS made, xmax::text AS ended FROM kept;
UPDATE api SET _airbyte_extracted_at = 2;
SELECT * FROM scd2_accumulate('kept', 'api', '{day,campaign}');
SELECT count(*) FROM kept k JOIN places ON (tid, made, ended) = (k.ctid, k.xmin::text, k.xmax::text);

-- The oldest day is half expired: its stored rows stay, and its new ones come in.
TRUNCATE api;
INSERT INTO api VALUES (1, '2025-03-02', 7), (2, '2025-03-02', 1), (1, '2025-03-03', 30), (1, '2025-03-04', NULL);
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
SELECT shown();
-- Unless it is also the newest.
DELETE FROM api WHERE day < '2025-03-04';
UPDATE api SET clicks = 40;
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
-- Or day_column is cleared.
INSERT INTO api VALUES (1, '2025-03-03', 31);
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}', '');
SELECT shown();
TRUNCATE api;
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');

-- Bad input writes nothing: a repeat of a stored key, changed or not, of a new one, or a null.
INSERT INTO api VALUES (1, '2025-03-03', 31), (1, '2025-03-03', 31), (1, '2025-03-04', 99), (9, '2025-03-04', 1);
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM scd2_accumulate('never', 'api', '{campaign,day}');
UPDATE api SET campaign = 7 WHERE day = '2025-03-03';
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
UPDATE api SET campaign = NULL WHERE day = '2025-03-03';
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
DELETE FROM api WHERE campaign IS NULL;
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign}');
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,clicks}');
SELECT * FROM scd2_accumulate('never', 'api', '{}');
SELECT * FROM scd2_accumulate('never', 'api', NULL);
SELECT * FROM scd2_accumulate('never', 'api', '{campain}');
SELECT * FROM scd2_accumulate('api', 'api', '{campaign}');
SELECT shown(), to_regclass('never');

-- Any other error leaves the caller's transaction in order.
CREATE VIEW long_key AS SELECT string_agg(md5(i::text), '') AS k FROM generate_series(1, 500) i;
DO $$
BEGIN
    INSERT INTO src (id) VALUES (1);
    PERFORM scd2_accumulate('never', 'long_key', '{k}');
EXCEPTION WHEN program_limit_exceeded THEN
    INSERT INTO src (id) VALUES (2);
END $$;
SELECT id, to_regclass('never') FROM src;
CREATE VIEW no_key AS SELECT NULL::int AS k, 1 AS n;
SELECT * FROM scd2_accumulate('never', 'no_key', '{k}');

-- Columns that are new, wider, missing or of another type.
CREATE VIEW later AS SELECT 1::bigint AS campaign, '2025-03-04' AS day, '{"a": 1, "b": 2}'::json AS extra;
SELECT * FROM scd2_accumulate('kept', 'later', '{campaign,day}');
SELECT columns('kept'), shown();
CREATE OR REPLACE VIEW later AS SELECT 1::bigint AS campaign, '2025-03-04' AS day, '{"b": 2, "a": 1.0}'::json AS extra;
SET client_min_messages = warning;
SELECT * FROM scd2_accumulate('kept', 'later', '{campaign,day}');
CREATE OR REPLACE VIEW later AS SELECT 1::bigint AS campaign, '03/04/2025' AS day, NULL::json AS extra;
SELECT * FROM scd2_accumulate('kept', 'later', '{campaign,day}');

-- Hours of one day count as that day, whatever the connection's zone and styles.
CREATE TABLE hourly AS SELECT t(h) AS "Hour ""x""", 1 AS n FROM generate_series(22, 25) h;
SELECT * FROM scd2_accumulate('"By Hour"', 'hourly', ARRAY['Hour "x"'], 'Hour "x"');
UPDATE hourly SET n = 2;
SET timezone = 'Asia/Tokyo';
SET datestyle = 'SQL, DMY';
SELECT * FROM scd2_accumulate('"By Hour"', 'hourly', ARRAY['Hour "x"']);
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- The guard, and lifting it.  A plain table is taken up.
UPDATE kept SET clicks = 0;
DELETE FROM kept WHERE false;
TRUNCATE kept;
SELECT history, kind, clock, settings, last_load IS NOT NULL FROM scd2_tables ORDER BY 2, history::text COLLATE "C";
SELECT run_id, kind, source_rows, inserted, changed, unchanged FROM scd2_runs WHERE history = 'kept'::regclass LIMIT 3;
SELECT scd2_untrack('kept');
DELETE FROM kept WHERE campaign = 2;
ALTER TABLE kept ADD CONSTRAINT one_each UNIQUE (clicks);
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
INSERT INTO api VALUES (8, '2025-03-04', 99);
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
DELETE FROM kept;

-- A trigger that scd2's own statement fires gets no pass.
CREATE FUNCTION purge() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DELETE FROM kept; RETURN NULL; END $$;
CREATE TRIGGER purge AFTER UPDATE ON kept EXECUTE FUNCTION purge();
UPDATE api SET clicks = campaign + 100;
SELECT * FROM scd2_accumulate('kept', 'api', '{campaign,day}');
DELETE FROM kept;

-- Each kind of table has its own functions.
SELECT scd2_merge('kept', 'api');
SELECT scd2_track('kept', 'api', '{campaign}');
SELECT scd2_capture('kept', 'api');
CALL restart();
SELECT scd2_accumulate('h', 'src', '{id}');
SELECT scd2_accumulate('never', 'h', '{id}');

-- More than fits in memory, joined in parallel.
SET work_mem = '64kB';
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE TABLE many AS SELECT i AS id, i % 30 AS day, md5(i::text) AS v FROM generate_series(1, 30000) i;
SELECT * FROM scd2_accumulate('all_of_them', 'many', '{id}', 'day');
UPDATE many SET id = id + 30000 * (id % 3 = 2)::int, v = CASE WHEN id % 3 = 0 THEN 'x' ELSE v END;
SELECT * FROM scd2_accumulate('all_of_them', 'many', '{id}');
SELECT count(*) FROM (SELECT * FROM many WHERE day > 0 EXCEPT TABLE all_of_them) lacking;
\set ECHO none
\i test/teardown.sql
