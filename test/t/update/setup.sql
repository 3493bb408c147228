-- A database as a user of scd2 1.0 has it.  The roles "author" and "analyst" must exist.
--
-- dump-1.0.sql is this database, made and dumped by commit 379fcaf on PostgreSQL 15:
--     pg_dump | grep -vE '^(--|\\(un)?restrict|$)'
-- It stands for the dumps that users hold, so never make it again with a later release.
CREATE SCHEMA tools;
GRANT USAGE ON SCHEMA tools TO PUBLIC;
CREATE EXTENSION scd2 SCHEMA tools VERSION '1.0';
REVOKE EXECUTE ON FUNCTION tools.scd2_erase, tools.scd2_merge, tools.scd2_track FROM PUBLIC;
GRANT EXECUTE ON FUNCTION tools.scd2_erase, tools.scd2_merge, tools.scd2_track TO author;
CREATE SCHEMA sales AUTHORIZATION author;
SET ROLE author;
SET search_path = sales, tools;

-- Sync time, with an overwrite column and an absence.
CREATE TABLE export (id int, status text, phone text);
INSERT INTO export VALUES (1, 'new', '111'), (2, 'new', '222');
SELECT scd2_track('accounts', 'export', '{id}', 'America/Sao_Paulo', overwrite => '{phone}', fiscal_year_start => 4);
SELECT scd2_merge('accounts', 'export', true, '2025-01-10 06:00');
UPDATE export SET status = 'active';
DELETE FROM export WHERE id = 2;
SELECT scd2_merge('accounts', 'export', true, '2025-02-10 06:00');

-- Event time, with a remembered event, a late and an invalid reject, a text watermark and an added column.
CREATE TABLE feed (id int, v text, ts timestamptz, seq text, gone boolean);
SELECT scd2_track('orders', 'feed', '{id}', effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone',
                  watermark_column => 'seq', on_late => 'reject', on_invalid => 'reject');
INSERT INTO feed VALUES (1, 'A', '2025-01-05Z', '7'), (1, 'A', '2025-01-15Z', '8');
SELECT scd2_merge('orders', 'feed', at => '2025-01-16');
ALTER TABLE feed ADD note text;
INSERT INTO feed VALUES (1, 'B', '2025-01-12Z', '9'), (NULL, 'X', '2025-01-12Z', '9'), (2, 'A', '2025-01-17Z', '10');
SELECT scd2_merge('orders', 'feed', at => '2025-01-18');

-- An attached staging table.
CREATE TABLE staging (id int PRIMARY KEY, v text);
SELECT scd2_attach(scd2_track('mirror', 'staging', '{id}'), 'staging', deletes => true);
INSERT INTO staging VALUES (1, 'A');

-- An adopted history, whose view calls scd2_last_instant.
CREATE TABLE snapshot (id, v, valid_from, valid_to) AS VALUES (1, 'A', date '2025-01-01', date '2025-01-09'), (1, 'B', '2025-01-09', NULL);
SELECT scd2_adopt('adopted', 'snapshot', '{id}', time_zone => 'Asia/Tokyo');

-- The three kinds of guarded table.
CREATE TABLE deposits (id, day, amount) AS VALUES (1, date '2025-01-20', 10.5::float8);
SELECT scd2_accumulate('kept', 'deposits', '{id,day}', 'day');
SELECT scd2_capture('daily', 'deposits', '2025-01-31', 'Asia/Tokyo');
SELECT scd2_close_month('book', 'deposits', '2025-01', '{amount}', 'day');

-- Views and functions that depend on scd2's, and grants.
CREATE VIEW january AS SELECT id, status FROM scd2_month_end_snapshot(NULL::accounts, '2025-01');
CREATE VIEW quarters AS SELECT period_end, (version).id FROM scd2_snapshots(NULL::accounts, 'quarter', '2025-01-01', '2025-04-01');
CREATE VIEW loads AS SELECT r.* FROM scd2_runs r JOIN scd2_tables t USING (history);
CREATE FUNCTION status_on(account int, day date) RETURNS text
RETURN (SELECT status FROM scd2_asof(NULL::accounts, day) WHERE id = account);
CREATE FUNCTION load_export(day date) RETURNS bigint
RETURN (SELECT revived FROM scd2_merge('accounts', 'export', true, day));
GRANT USAGE ON SCHEMA sales TO analyst;
GRANT SELECT ON accounts, january TO analyst;
