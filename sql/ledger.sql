\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE leads (id int, created_at timestamptz, stage text, value numeric(8, 2), _fivetran_synced int);
INSERT INTO leads VALUES (1, '2025-03-05 10:00-03', 'qualified', 100), (2, '2025-03-31 22:30-03', 'qualified', 50),
                         (3, '2025-04-01 00:00-03', 'qualified', 7), (4, '2025-03-10 10:00-03', 'new', NULL);
CREATE FUNCTION sums(by text, ledger text DEFAULT 'book', measure text DEFAULT 'value') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$SELECT string_agg(format('%%s: %%s rows, %%s', to_char(m, 'Mon'), n, total), '; ' ORDER BY m)
                      FROM (SELECT %s, sum(_rows), sum(%s) FROM %s GROUP BY 1) s (m, n, total)$q$, by, measure, ledger) INTO result;
    RETURN result;
END $$;

-- March ends at midnight in São Paulo.  Closing again changes nothing.
SELECT * FROM scd2_close_month('book', 'leads', '2025-03', '{VALUE}', 'created_at', 'America/Sao_Paulo');
SELECT columns('book');
SELECT id, value, _rows, _for_month, _booked_month, _kind, _reason FROM book ORDER BY id;
UPDATE leads SET stage = 'disqualified', value = 0 WHERE id = 2;
SELECT * FROM scd2_close_month('book', 'leads', timestamptz '2025-04-01 02:00Z');
SELECT sums('_booked_month');

-- The correction goes into the month in which it was found.
UPDATE leads SET _fivetran_synced = 2;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-04-10', dry_run => true);
SELECT count(*) FROM book;
SELECT * FROM scd2_adjust('book', 'leads', 'lead''s owner said so', found_on => '2025-04-10');
SELECT id, created_at, stage, value, _rows, _for_month, _booked_month, _reason FROM book WHERE _kind = 'adjustment' ORDER BY _rows;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-04-11');
SELECT * FROM scd2_close_month('book', 'leads', date '2025-04-30');
SELECT sums('_booked_month');
SELECT sums($$date_trunc('month', created_at AT TIME ZONE 'America/Sao_Paulo')$$);
SELECT sums('_for_month');

-- A null measure is 0, and a row that moves within its month is no change.
UPDATE leads SET value = 0, created_at = created_at + '1 day' WHERE id = 4;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-05-01');
-- One that moves between months changes both.
UPDATE leads SET created_at = '2025-04-20Z' WHERE id = 4;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-05-01');
SELECT sums('_for_month');
SELECT booked_month = date_trunc('month', now() AT TIME ZONE 'America/Sao_Paulo') FROM scd2_adjust('book', 'leads', month => '2025-03');

-- Bad input writes nothing.
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-04-30');
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2925-04-30');
SELECT * FROM scd2_adjust('book', 'leads', month => '2025-02');
SELECT * FROM scd2_adjust('src', 'leads');
SELECT * FROM scd2_close_month('book', 'leads', '2925-01');
\set VERBOSITY sqlstate
SELECT * FROM scd2_close_month('book', 'leads', now());
\set VERBOSITY default
SELECT * FROM scd2_close_month('book', 'leads', '-infinity'::date);
SELECT * FROM scd2_close_month('book', 'leads', '03/2025');
SELECT * FROM scd2_close_month('book', 'leads', NULL::date);
SELECT * FROM scd2_close_month('book', 'leads', '2025-02');
SELECT * FROM scd2_close_month('book', 'leads', '2025-03', replace => true);
SELECT * FROM scd2_close_month('book', 'leads', '2025-05', '{}');
SELECT * FROM scd2_close_month('book', 'leads', '2025-05', month_column => '');
SELECT * FROM scd2_close_month('book', 'leads', '2025-05', time_zone => 'UTC');
SELECT * FROM scd2_close_month('never', 'leads', '2025-03');
SELECT * FROM scd2_close_month('never', 'leads', '2025-03', '{stage}');
SELECT * FROM scd2_close_month('never', 'leads', '2025-03', '{valeu}');
SELECT * FROM scd2_close_month('never', 'leads', '2025-03', '{}', 'stage');
SELECT * FROM scd2_close_month('never', 'book', '2025-03', '{}');
BEGIN;
UPDATE leads SET value = 'NaN' WHERE id = 1;
\set ON_ERROR_ROLLBACK on
SELECT * FROM scd2_adjust('book', 'leads');
SELECT * FROM scd2_close_month('never', 'leads', '2025-03', '{value}');
ROLLBACK;
CREATE VIEW valueless AS SELECT id, created_at, stage FROM leads;
SELECT * FROM scd2_adjust('book', 'valueless');
UPDATE book SET value = 0;
DELETE FROM book;
TRUNCATE book;
SELECT count(*), to_regclass('never') FROM book;

-- A month that the source no longer covers is skipped, unless it is named.
DELETE FROM leads WHERE id = 1;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-05-02');
SELECT * FROM scd2_adjust('book', 'leads', month => '2025-03', found_on => '2025-05-02');

-- An empty month is closed too, and redoing a month keeps what was booked in it for others.
SELECT * FROM scd2_close_month('book', 'leads', '2025-05', allow_empty => true);
INSERT INTO leads VALUES (5, '2025-05-05Z', 'new', 1);
SELECT * FROM scd2_close_month('book', 'leads', '2025-05');
SELECT * FROM scd2_close_month('book', 'leads', '2025-05', replace => true);
SELECT sums('_booked_month');

-- A later column, or measure, counts only for the months that are closed with it.
ALTER TABLE leads ADD region text DEFAULT 'south', ADD fee int DEFAULT 2000000000;
INSERT INTO leads VALUES (6, '2025-06-05Z', 'new', 1), (6, '2025-06-05Z', 'new', 1);
SELECT * FROM scd2_close_month('book', 'leads', '2025-06', '{value,fee}');
UPDATE leads SET region = 'north';
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-07-01');
SELECT region, fee, _rows FROM book WHERE _booked_month = '2025-07-01' ORDER BY 1;
SELECT ledger, month, frozen_rows, adjustments, closed_by = current_user FROM scd2_closed_months;
SELECT kind, clock, settings FROM scd2_tables;
SELECT string_agg(kind || ':' || inserted, ' ') FROM scd2_runs;

SELECT * FROM scd2_close_month('book', 'leads', '2025-06', '{value,fee,id}');

-- A renamed column is never taken for a later one.  Taken up again, a ledger knows its months from its rows.
ALTER TABLE book RENAME stage TO status;
ALTER TABLE leads RENAME stage TO status;
SELECT * FROM scd2_adjust('book', 'leads');
SELECT scd2_untrack('book');
SELECT * FROM scd2_close_month('book', 'leads', '2025-06', '{value,fee}', 'created_at', 'America/Sao_Paulo');
SELECT month, frozen_rows, adjustments FROM scd2_closed_months;
SELECT * FROM scd2_adjust('book', 'leads', found_on => '2025-07-01');

-- A mistaken first close can be redone with other settings.  Without month_column, all rows count.
CREATE TABLE totals (shape point, detail json, amount float8, share real);
INSERT INTO totals SELECT '(1,2)', '{"a": 1, "b": 2}', 1e6 / i, 0.1 FROM generate_series(1, 1000) i;
SELECT * FROM scd2_close_month('floats', 'totals', '2025-01', '{amount,share}', time_zone => 'Asia/Tokyo');
SELECT * FROM scd2_close_month('floats', 'totals', '2025-01', time_zone => 'UTC', replace => true);
SELECT * FROM scd2_adjust('floats', 'totals');
-- Float noise is no correction, and a cent is one.
UPDATE totals SET amount = amount / 3 * 3 + 0.1 - 0.1, detail = '{"b": 2, "a": 1}';
SELECT written FROM scd2_adjust('floats', 'totals', month => '2025-01');
UPDATE totals SET amount = amount + 0.01, share = 0.3 WHERE amount > 6e5;
SELECT written FROM scd2_adjust('floats', 'totals', month => '2025-01');
SELECT written FROM scd2_adjust('floats', 'totals', month => '2025-01');
SELECT shape, round(amount::numeric, 6), round(share::numeric, 9), _rows FROM floats WHERE _kind = 'adjustment';
UPDATE totals SET amount = 'Infinity' WHERE amount > 6e5;
SELECT written FROM scd2_adjust('floats', 'totals', month => '2025-01');

-- A history stands for its month-end snapshot, in its own zone.
CALL restart($$effective_column => 'ts', deleted_column => 'gone', on_late => 'restate', time_zone => 'America/Sao_Paulo'$$);
SELECT load('A@10 B@745 C@748 2:A@10 2:-@20');
SELECT * FROM scd2_close_month('accounts', 'h', '2025-01', '{}');
SELECT load('3:A@30');
SELECT month, written FROM scd2_adjust('accounts', 'h', month => '2025-01');
SELECT id, v, _rows, _kind FROM accounts ORDER BY id;
-- So does a view of one.
CREATE VIEW january AS SELECT * FROM scd2_month_end_snapshot(NULL::h, '2025-01');
SELECT month, written FROM scd2_adjust('accounts', 'january', month => '2025-01');
SELECT * FROM scd2_close_month('from_view', 'january', '2025-01', '{}');

-- Nothing depends on the connection, and odd names stay names.
CREATE TABLE "Odd's" AS SELECT timestamp '2025-03-31 23:00' AS "When; --", 1 AS "a""b", 'x' AS m, 'y' AS n, 'z' AS c1;
SET timezone = 'Asia/Tokyo';
SET datestyle = 'SQL, DMY';
SET search_path = '';
SELECT written FROM public.scd2_close_month('test."Odd Book"', 'test."Odd''s"', '2025-03', ARRAY['a"b'], 'When; --', 'America/Lima');
UPDATE test."Odd's" SET "a""b" = 5;
SELECT written FROM public.scd2_adjust('test."Odd Book"', 'test."Odd''s"', found_on => '2025-04-02');
SET datestyle = 'ISO';
SELECT "When; --", "a""b", m, n, c1, _rows FROM test."Odd Book" ORDER BY 1;

-- Those who cannot read a ledger do not see its months.
CREATE ROLE regress_scd2_reader;
GRANT SELECT ON test.floats TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT ledger, month FROM public.scd2_closed_months;
SELECT * FROM public.scd2_adjust('test.floats', 'test.totals', month => '2025-01', dry_run => true);
RESET ROLE;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;
RESET ALL;
SET search_path = test, public;
SET datestyle = 'ISO';
SET timezone = 'UTC';

-- From a history, each month is compared with its own month end.
CREATE TABLE deals (id int, opened date, amount int);
INSERT INTO deals VALUES (1, '2025-01-10', 10), (2, '2025-02-10', 20);
SELECT scd2_track('deals_history', 'deals', '{id}', effective_column => 'opened', on_late => 'restate');
SELECT counts(m) FROM scd2_merge('deals_history', 'deals') m;
SELECT c.* FROM unnest('{2025-01,2025-02}'::text[]) m, scd2_close_month('presented', 'deals_history', m, '{amount}', 'opened') c;
UPDATE deals SET amount = amount + id;
SELECT counts(m) FROM scd2_merge('deals_history', 'deals') m;
SELECT * FROM scd2_adjust('presented', 'deals_history', found_on => '2025-03-05');
SELECT _for_month, sum(amount) FROM presented GROUP BY 1 ORDER BY 1;

-- An adjustment follows a wider measure and a new column, though not in a dry run.  Closed months are not regrouped.
CREATE VIEW finer AS SELECT id, opened, amount + 0.5 AS amount, 'web' AS channel FROM deals;
SELECT * FROM scd2_adjust('presented', 'finer', found_on => '2025-03-06', dry_run => true);
SELECT columns('presented');
SELECT * FROM scd2_adjust('presented', 'finer', found_on => '2025-03-06');
SELECT _for_month, sum(amount), sum(_rows), count(channel) FROM presented GROUP BY 1 ORDER BY 1;

-- A writer that row security binds is refused, and sees no closed months.
CREATE ROLE regress_scd2_bound;
GRANT ALL ON presented, finer TO regress_scd2_bound;
ALTER TABLE presented ENABLE ROW LEVEL SECURITY;
SET ROLE regress_scd2_bound;
SELECT scd2_adjust('presented', 'finer');
SELECT count(*) FROM scd2_closed_months;
RESET ROLE;
DROP OWNED BY regress_scd2_bound;
DROP ROLE regress_scd2_bound;
\set ECHO none
\i test/teardown.sql
