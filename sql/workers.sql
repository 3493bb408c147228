\set ECHO none
\i test/setup.sql
\set ECHO all
SET min_parallel_table_scan_size = 0;
SET min_parallel_index_scan_size = 0;
SET parallel_setup_cost = 0;
SET parallel_leader_participation = off;
SET client_min_messages = warning;

-- All that a merge into "h" leaves behind, as text.  It is undone.
CREATE FUNCTION outcome(source text, complete boolean, scope text[], filter text, OUT counts text, OUT state text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('scd2.filter', filter, true);
    counts := counts(m) FROM scd2_merge('h', source, complete, t(5), scope => scope) m;
    state := concat((SELECT string_agg((to_jsonb(h) - '_recorded_at')::text, ' ' ORDER BY _version_id) FROM h),
                    (SELECT watermark FROM h_scd2_runs ORDER BY run_id DESC LIMIT 1),
                    (SELECT string_agg(reason, ' ' ORDER BY reason) FROM scd2_rejects('h')));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;

-- The counts of a merge with workers, which must do just what one without any short cut does.
CREATE FUNCTION compare(source text, complete boolean DEFAULT true, scope text[] DEFAULT NULL, filter text DEFAULT 'on')
RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
    ids regclass := pg_get_serial_sequence('h', '_version_id');
    next_id bigint := nextval(ids);
    plain record := outcome(source, complete, scope, 'off');
    sifted record;
BEGIN
    PERFORM setval(ids, next_id), set_config('client_min_messages', 'debug1', true);
    sifted := outcome(source, complete, scope, filter);
    ASSERT sifted::text = plain::text, format('%s, but without short cuts %s', sifted.counts, plain.counts);
    RETURN sifted.counts;
END $$;

CREATE TABLE first AS
SELECT id, md5(id::text)::varchar(32) AS v, id % 4 AS branch, (id / 8.0)::numeric(9, 2) AS amount, id::float8 / 4 AS ratio, id % 2 = 0 AS flag,
       md5(id::text)::uuid AS token, t(id / 1000.0) AS seen, t(1)::date AS day
FROM generate_series(1, 1000) id;
CREATE TABLE next AS SELECT * FROM first WHERE id % 100 <> 1;
UPDATE next SET v = 'changed' WHERE id % 100 = 2;
INSERT INTO next (id) VALUES (1001);
CREATE PROCEDURE start(settings jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    CREATE TABLE h (LIKE first);
    PERFORM scd2_configure(scd2_track('h', 'first', '{id}', on_invalid => 'reject', on_schema_change => 'ignore', ignore => '{seen}'), settings);
    PERFORM scd2_merge('h', 'first', true, t(1));
END $$;
CALL start();

-- A table, complete and not, and a temporary view.
SELECT compare('next');
SELECT compare('next', false);
CREATE TEMP VIEW computed AS SELECT id + 0 AS id, lower(v)::varchar(32) AS v, branch, amount, ratio, flag, token, seen, day FROM next;
SELECT compare('computed');

-- A row that a view's join drops is absent.  Rows that come twice are skipped once.
CREATE TABLE branches AS SELECT generate_series(0, 3) AS branch;
CREATE VIEW joined AS SELECT n.* FROM next n JOIN branches b ON b.branch = n.branch AND b.branch + n.id > 100;
CREATE TABLE again AS SELECT * FROM next WHERE id <= 50 UNION ALL SELECT * FROM first WHERE id = 2;
CREATE VIEW twice AS TABLE next UNION ALL TABLE again;
ANALYZE branches, next;
SELECT compare('joined');
SELECT compare('twice');

-- Workers get no rows that only the leader may compute, or that come after a LIMIT.
CREATE FUNCTION in_leader(int) RETURNS int LANGUAGE plpgsql PARALLEL RESTRICTED AS 'BEGIN RETURN $1; END';
CREATE VIEW restricted AS SELECT in_leader(id) AS id, v, branch, amount, ratio, flag, token, seen, day FROM next;
CREATE VIEW limited AS SELECT * FROM next ORDER BY id LIMIT 900;
SELECT compare('restricted');
SELECT compare('limited');

-- Text is converted in the workers, whatever the connection's styles.  They leave bad and blank rows to the leader.
CREATE TABLE texts AS
SELECT ' ' || id AS id, v::text, branch::text, amount::float8::text AS amount, ratio::text, flag::text, token::text, seen::text, day::text FROM next;
UPDATE texts SET amount = 'many' WHERE id = ' 3';
UPDATE texts SET amount = '12345678' WHERE id = ' 4';
UPDATE texts SET amount = '0.631' WHERE id = ' 5';
UPDATE texts SET v = v || 'x' WHERE id = ' 6';
UPDATE texts SET token = 'none' WHERE id = ' 7';
UPDATE texts SET branch = '4294967296' WHERE id = ' 8';
UPDATE texts SET ratio = '1e999' WHERE id = ' 9';
UPDATE texts SET seen = '01/02/2025' WHERE id = ' 10';
INSERT INTO texts (id, v) VALUES ('', ' ');
SET datestyle = 'German';
SET timezone = 'Asia/Tokyo';
SELECT compare('texts');
SET datestyle = 'ISO';
SET timezone = 'UTC';

-- A float's text depends on a parameter, so the leader converts it.  With that parameter this one would seem unchanged.
CREATE VIEW floats AS SELECT id, v, branch, amount::float8 + (id = 999)::int * 2e-14 AS amount, ratio, flag, token, seen, day FROM next;
SET extra_float_digits = 0;
SELECT compare('floats');
RESET extra_float_digits;

-- The leader learns of each scope, and a worker of each suppression.  With one worker the rows have a fixed order.
SET max_parallel_workers = 1;
CREATE VIEW two_branches AS SELECT * FROM next WHERE branch < 2;
SELECT compare('two_branches', scope => '{branch}');
SELECT FROM scd2_suppress('h', '{"id": 3}', '{v}') a, scd2_suppress('h', '{"id": 4}') b;
SELECT compare('next');

-- Skipped rows move the watermark, unless they are ahead of the clock.  Stale text is dropped in the workers.
CALL start('{"watermark_column": "seen", "on_invalid": "error", "source_time_zone": "UTC"}');
CREATE TABLE restamped AS
SELECT id, v, branch, amount, ratio, flag, token, CASE id WHEN 7 THEN t(9e5) WHEN 500 THEN t(3) ELSE t(2) END AS seen, day FROM first ORDER BY id;
CREATE TABLE few_fresh AS
SELECT id, v, branch, amount, ratio, flag, token, (CASE WHEN id < 100 THEN t(2) ELSE t(0) END)::text AS seen, day FROM next ORDER BY id;
SELECT compare('restamped');
SELECT compare('few_fresh', false);

-- A domain's constraint is not tried in a worker.
CALL start();
CREATE DOMAIN required AS int NOT NULL;
DROP VIEW h_current;
ALTER TABLE h ALTER branch TYPE required;
CREATE VIEW with_domain AS SELECT id, v, branch::required, amount, ratio, flag, token, seen, day FROM next WHERE branch IS NOT NULL;
SELECT compare('with_domain');

-- With too little memory for the fingerprints, workers send those of stored rows to the leader.
CALL start();
SELECT compare(source, filter => 'tiny') FROM unnest('{next,computed,twice,texts}'::text[]) source;

-- The leader does it all if no worker is free.
SET max_parallel_workers = 0;
SELECT compare('texts');
\set ECHO none
\i test/teardown.sql
