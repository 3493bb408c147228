\set ECHO none
\i test/setup.sql
\set ECHO all
-- B starts on 10 March.
CALL restart('time_zone => ''America/Sao_Paulo''');
SELECT load('A', true, 24);
SELECT load('B', true, 68 * 24);

-- A reader takes the instant as it is, which is in February, and warns once.
SELECT v FROM scd2_month_end_snapshot(NULL::h, date_trunc('month', date '2025-03-15'));
SELECT v FROM scd2_month_end_snapshot(NULL::h, date_trunc('month', date '2025-03-15')::date);
\set VERBOSITY terse
SELECT m::date, v FROM generate_series(date '2025-02-01', date '2025-04-01', '1 month') m,
    scd2_month_end_snapshot(NULL::h, m) ORDER BY 1;
SELECT v FROM scd2_month_end_snapshot(NULL::h, (SELECT timestamptz '2025-03-01'));
SELECT scd2_instant(NULL::h, timestamptz '2025-03-01', 'month');
SELECT scd2_instant(NULL::h, timestamptz '2025-04-01', 'quarter');

-- No warning: the same quarter, no period, written out, no midnight, no 1st, the same month.
SELECT scd2_instant(NULL::h, timestamptz '2025-03-01', 'quarter');
SELECT v FROM scd2_asof(NULL::h, timestamptz '2025-03-01');
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03-01T00:00Z');
SELECT v FROM scd2_month_end_snapshot(NULL::h, timestamptz '2025-03-01 00:00:01');
SELECT v FROM scd2_month_end_snapshot(NULL::h, timestamptz '2025-03-02');
SELECT v FROM scd2_month_end_snapshot(NULL::h, timestamptz '2025-03-01', time_zone => 'Asia/Tokyo');

-- The connection's zone skips this midnight.
SET timezone = 'America/Asuncion';
SELECT scd2_instant(NULL::h, date '2023-10-01'::timestamptz, 'month', 'America/Lima') < '2023-10-02';
SET timezone = 'UTC';

-- Writers refuse.
CREATE TABLE sales AS SELECT date '2025-03-10' AS day, 100 AS amount;
SELECT * FROM scd2_close_month('l', 'sales', date_trunc('month', date '2025-03-15'), '{amount}', 'day', 'America/Sao_Paulo');
SELECT to_regclass('l');
SELECT * FROM scd2_close_month('l', 'sales', date_trunc('month', date '2025-03-15')::date, '{amount}', 'day', 'America/Sao_Paulo');
UPDATE sales SET amount = 150;
SELECT * FROM scd2_adjust('l', 'sales', month => timestamptz '2025-04-01', found_on => '2025-05-10');
SELECT * FROM scd2_adjust('l', 'sales', month => timestamptz '2025-04-01'::scd2_moment, found_on => '2025-05-10');
SET timezone = 'America/Sao_Paulo';
SELECT * FROM scd2_adjust('l', 'sales', month => date_trunc('month', date '2025-03-15'), found_on => '2025-05-10');
\set ECHO none
\i test/teardown.sql
