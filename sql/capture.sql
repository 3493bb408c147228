\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE mrr (plan varchar(5), amount numeric(6, 2));
INSERT INTO mrr VALUES ('basic', 10), ('pro', 90);
CREATE FUNCTION shown() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(_day || '=' || total, ' ' ORDER BY _day) FROM (SELECT _day, sum(amount) AS total FROM daily GROUP BY 1) d);
END $$;

-- Running twice replaces the day.
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-01', 'pacific/kiritimati');
SELECT columns('daily');
UPDATE mrr SET amount = amount * 2;
SELECT (scd2_capture('daily', 'mrr', '2025-03-01')).*;
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-03');

-- A missing day can be filled; a stored older one needs replace.
DELETE FROM mrr WHERE plan = 'pro';
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-02');
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-01');
SELECT shown();
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-01', replace => true);
SELECT shown();

-- An empty source must not wipe a day.
DELETE FROM mrr;
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-03');
SELECT * FROM scd2_capture('never', 'mrr');
SELECT shown(), to_regclass('never');
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-03', allow_empty => true);
INSERT INTO mrr VALUES ('basic', 1);

-- Today is the business zone's, which is remembered.  These two zones never share a date.
SET timezone = 'Pacific/Pago_Pago';
SELECT day = (now() AT TIME ZONE 'Pacific/Kiritimati')::date, day = current_date FROM scd2_capture('daily', 'mrr');
SET timezone = 'UTC';
SELECT * FROM scd2_capture('daily', 'mrr', '2925-03-01');
SELECT * FROM scd2_capture('daily', 'mrr', '-infinity');
SELECT * FROM scd2_capture('daily', 'mrr', time_zone => 'UTC-3');

-- Columns.
CREATE VIEW wider AS SELECT '12.50' AS "Amount", 'BRL' AS currency;
SELECT * FROM scd2_capture('daily', 'wider', '2025-03-04');
SELECT * FROM daily WHERE _day = '2025-03-04';
CREATE VIEW dated AS SELECT 1 AS _day;
SELECT * FROM scd2_capture('never', 'dated');
SELECT * FROM scd2_capture('wider', 'mrr');
SELECT * FROM scd2_capture('src', stage('A'));

-- A table made by hand is taken up, and its limits round nothing.
SELECT * FROM scd2_capture('mrr', 'wider');
CREATE TABLE own (amount numeric(3, 0));
SELECT * FROM scd2_capture('own', 'wider');

-- What a history's readers return can be captured as it is.
CALL restart();
SELECT load('A 2:B', at => 1);
CREATE VIEW versions AS SELECT * FROM scd2_asof(NULL::h, now());
SELECT written FROM scd2_capture('states', 'versions');
SELECT columns('states');

-- Rights: a writer needs no ownership, until the table must change.
CREATE ROLE regress_scd2_writer;
GRANT SELECT ON mrr, versions, h TO regress_scd2_writer;
SET ROLE regress_scd2_writer;
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-05');
SELECT count(*) FROM scd2_runs WHERE history = 'daily'::regclass;
RESET ROLE;
GRANT SELECT, INSERT, UPDATE, DELETE ON daily TO regress_scd2_writer;
SET ROLE regress_scd2_writer;
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-05');
SELECT * FROM scd2_capture('daily', 'mrr', '2025-03-06', 'UTC');
SELECT * FROM scd2_capture('daily', 'versions', '2025-03-06');
DELETE FROM daily;
SELECT scd2_untrack('daily');
RESET ROLE;
SELECT kind, inserted, deleted, role = 'regress_scd2_writer' FROM scd2_runs WHERE history = 'daily'::regclass AND run_id IN (2, 9);
SELECT kind, settings FROM scd2_tables WHERE history = 'daily'::regclass;
DROP OWNED BY regress_scd2_writer;
DROP ROLE regress_scd2_writer;

BEGIN READ ONLY;
SELECT * FROM scd2_capture('daily', 'mrr');
ROLLBACK;

-- DROP is not guarded, and leaves nothing behind.
SET client_min_messages = warning;
DROP TABLE daily CASCADE;
SELECT count(*) FROM pg_class WHERE relname LIKE 'daily%';
\set ECHO none
\i test/teardown.sql
