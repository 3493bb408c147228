-- What a loader would bring.  All of the data is made up.
CREATE SCHEMA raw;
CREATE TABLE raw.accounts (account_code text, advisor text, status text, balance numeric, last_login_ip inet);
INSERT INTO raw.accounts VALUES ('BR-001', 'Retail desk', 'active', 5000, '192.0.2.1'), ('BR-002', 'Retail desk', 'active', 300, '192.0.2.2');
CREATE TABLE raw.deposits (account_code text, made_at timestamptz, amount numeric);
INSERT INTO raw.deposits VALUES ('BR-001', '2025-03-05 10:00-03', 5000), ('BR-001', '2025-03-20 15:00-03', 1200);
CREATE TABLE raw.ad_clicks (campaign_id int, day date, clicks int);
INSERT INTO raw.ad_clicks VALUES (1, '2025-03-01', 10), (1, '2025-03-02', 20);
CREATE TABLE raw.advisors (advisor text, city text, updated_at timestamptz);
INSERT INTO raw.advisors VALUES ('Retail desk', 'Recife', '2025-01-01Z'), ('Private desk', 'Curitiba', '2025-01-01Z');

-- The role that a BI tool connects as.
CREATE SCHEMA analytics;
CREATE ROLE bi_tool;
GRANT USAGE ON SCHEMA analytics TO bi_tool;
