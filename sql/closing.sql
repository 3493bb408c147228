\set ECHO none
\i test/setup.sql
\set ECHO all
-- A history that was last loaded in March gives June the state of March.
CREATE TABLE subscriptions AS SELECT 'pro' AS plan, 100 AS mrr;
SELECT FROM scd2_track('plans', 'subscriptions', '{plan}', time_zone => 'America/Sao_Paulo');
SELECT counts(scd2_merge('plans', 'subscriptions', at => '2025-02-10'));
SELECT counts(scd2_merge('plans', 'subscriptions', at => '2025-03-31 23:00-03'));
SELECT * FROM scd2_close_month('book', 'plans', '2025-03', '{mrr}');
SELECT * FROM scd2_close_month('book', 'plans', '2025-06');
-- A load in the month counts even if it changes nothing.
SELECT counts(scd2_merge('plans', 'subscriptions', at => '2025-06-01 00:00-03'));
SELECT * FROM scd2_close_month('book', 'plans', '2025-06', replace => true);
-- Triggers log no runs.
SELECT FROM scd2_attach('plans', 'subscriptions');
SELECT * FROM scd2_close_month('book', 'plans', '2025-08');

-- The manual's queries for a balance: as presented, and as known today.
SELECT * FROM scd2_close_month('mrr_ledger', 'subscriptions', '2025-02', '{mrr}');
SELECT * FROM scd2_close_month('mrr_ledger', 'subscriptions', '2025-03');
UPDATE subscriptions SET mrr = 150;
SELECT * FROM scd2_adjust('mrr_ledger', 'subscriptions', month => '2025-02', found_on => '2025-04-10');
SELECT * FROM scd2_adjust('mrr_ledger', 'subscriptions', month => '2025-03', found_on => '2025-04-10');
SELECT * FROM scd2_close_month('mrr_ledger', 'subscriptions', '2025-04');
SELECT _for_month, sum(mrr) FROM mrr_ledger WHERE _kind = 'closing' GROUP BY 1 ORDER BY 1;
SELECT _for_month, sum(mrr) FROM mrr_ledger GROUP BY 1 ORDER BY 1;

-- Those for a flow: March's sale of 100 was 150, and April sells 10.
CREATE TABLE sales AS SELECT date '2025-03-05' AS day, 100 AS amount;
SELECT * FROM scd2_close_month('sales_ledger', 'sales', '2025-03', '{amount}', 'day');
UPDATE sales SET amount = 150;
INSERT INTO sales VALUES ('2025-04-05', 10);
SELECT * FROM scd2_adjust('sales_ledger', 'sales', found_on => '2025-04-10');
SELECT * FROM scd2_close_month('sales_ledger', 'sales', '2025-04');
SELECT _booked_month, sum(amount) FROM sales_ledger GROUP BY 1 ORDER BY 1;
SELECT _for_month, sum(amount) FROM sales_ledger GROUP BY 1 ORDER BY 1;
