-- A brokerage's accounts, from daily exports to history.  All of the data is made up.
CREATE EXTENSION scd2;
SET timezone = 'America/Sao_Paulo';
SET datestyle = 'ISO';

CREATE TABLE stg_accounts (account_code text, advisor text, status text, last_login_ip inet, _nekt_sync_at timestamptz);
INSERT INTO stg_accounts VALUES
    ('BR-001', 'Equities desk', 'active', '192.0.2.1', '2025-03-01 06:00'),
    ('BR-002', 'Equities desk', 'active', '192.0.2.2', '2025-03-01 06:00'),
    ('BR-003', 'Retail desk', 'onboarding', '192.0.2.3', '2025-03-01 06:00'),
    ('BR-004', 'Retail desk', 'active', '192.0.2.4', '2025-03-01 06:00');
CREATE TABLE deposits (account_code text, made_at timestamptz, amount numeric(12, 2));
INSERT INTO deposits VALUES
    ('BR-001', '2025-03-05 10:00', 5000), ('BR-001', '2025-03-20 15:00', 1200),
    ('BR-003', '2025-03-25 11:00', 300), ('BR-003', '2025-04-10 09:00', 800);

\echo
\echo '1. A brokerage in São Paulo exports its accounts each day, overwriting the day before.'
\echo
\set ECHO queries
SELECT * FROM stg_accounts;
\set ECHO none

\echo '2. Track them, protect and audit the history, and merge the first export.'
\echo
\set ECHO queries
SELECT scd2_track('accounts_history', 'stg_accounts', key => '{account_code}',
                  time_zone => 'America/Sao_Paulo', ignore => '{last_login_ip}');
SELECT scd2_configure('accounts_history', '{"protect": true, "audit": true}') ->> 'protect' AS protected;
SELECT source_rows, inserted, changed, deleted, unchanged
FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-03-01 06:00');
\set ECHO none

\echo '3. The next day only a technical field and the sync time differ. That makes no version.'
\echo
\set ECHO queries
UPDATE stg_accounts SET last_login_ip = last_login_ip + 10, _nekt_sync_at = '2025-03-02 06:00';
SELECT source_rows, inserted, changed, deleted, unchanged
FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-03-02 06:00');
\set ECHO none

\echo '4. On 12 March one account changes advisor, one becomes active, and one is gone.'
\echo
\set ECHO queries
UPDATE stg_accounts SET advisor = 'Private desk' WHERE account_code = 'BR-001';
UPDATE stg_accounts SET status = 'active' WHERE account_code = 'BR-003';
DELETE FROM stg_accounts WHERE account_code = 'BR-004';
SELECT source_rows, inserted, changed, deleted, unchanged
FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-03-12 06:00');
\set ECHO none

\echo '5. An account is blocked at 22:30 on 31 March, when it is April in UTC. Then April brings a move.'
\echo
\set ECHO queries
UPDATE stg_accounts SET status = 'blocked' WHERE account_code = 'BR-002';
SELECT changed FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-03-31 22:30');
UPDATE stg_accounts SET advisor = 'Equities desk' WHERE account_code = 'BR-003';
SELECT changed FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-04-03 06:00');
\set ECHO none

\echo '6. The history reads as a plain table, but a stray DELETE is refused.'
\echo
\set ECHO queries
\set ON_ERROR_STOP off
DELETE FROM accounts_current;
\set ON_ERROR_STOP on
\echo
SELECT account_code, advisor, status, _available_from, _available_until, _deleted
FROM accounts_history ORDER BY account_code, _available_from;
\set ECHO none

\echo '7. March ends at midnight in São Paulo, so the block counts in March. A cut in UTC would miss it.'
\echo
\set ECHO queries
SELECT account_code, here.status AS end_of_march, utc.status AS if_cut_in_utc
FROM scd2_month_end_snapshot(NULL::accounts_history, '2025-03') here
JOIN scd2_month_end_snapshot(NULL::accounts_history, '2025-03', time_zone => 'UTC') utc USING (account_code)
ORDER BY account_code;
\set ECHO none

\echo '8. Each deposit finds the advisor of its own day.'
\echo
\set ECHO queries
SELECT d.*, a.advisor FROM deposits d
LEFT JOIN scd2_asof(NULL::accounts_history, d.made_at) a ON a.account_code = d.account_code
ORDER BY d.made_at;
\set ECHO none

\echo '9. What changed, and how often each field did.'
\echo
\set ECHO queries
SELECT (version).account_code, day, field, old_value, new_value
FROM scd2_changed_fields(NULL::accounts_history) ORDER BY day, account_code;
SELECT * FROM scd2_change_counts(NULL::accounts_history, period => 'year');
SELECT scd2_timeline('accounts_history', '"BR-003"');
\set ECHO none

CREATE TABLE reports AS SELECT 'March' AS name, now() AS made_at;

\echo '10. BR-002 has been with the Retail desk since 20 March, but the export still says otherwise. A correction outlives it.'
\echo
\set ECHO queries
SELECT * FROM scd2_correct('accounts_history', '{"account_code": "BR-002", "advisor": "Retail desk"}', since => '2025-03-20',
                           reason => 'the move was never entered');
SELECT changed, unchanged FROM scd2_merge('accounts_history', 'stg_accounts', complete => true, at => '2025-04-04 06:00');
SELECT account_code, advisor, status, _available_from::date AS since
FROM accounts_history WHERE account_code = 'BR-002' ORDER BY _available_from;
\set ECHO none

\echo '11. What did the March report say when it was made, before that correction? And what has changed since?'
\echo
\set ECHO queries
SELECT account_code, reported.advisor AS as_reported, today.advisor AS as_known_now
FROM scd2_asof_known(NULL::accounts_history, '2025-03-31', known_at => (SELECT made_at FROM reports)) reported
JOIN scd2_asof(NULL::accounts_history, '2025-03-31') today USING (account_code) ORDER BY account_code;
SELECT reason, action, (version).account_code, (previous).advisor AS was, (version).advisor
FROM scd2_revisions(NULL::accounts_history, since => (SELECT made_at FROM reports));
\set ECHO none

CREATE TABLE leads (lead_id int, created_on date, stage text, value numeric(12, 2));
INSERT INTO leads VALUES
    (1, '2025-03-04', 'qualified', 4000), (2, '2025-03-18', 'qualified', 2500),
    (3, '2025-03-27', 'qualified', 1500), (4, '2025-04-08', 'qualified', 3000), (5, '2025-04-22', 'qualified', 2000);
CREATE VIEW qualified_leads AS SELECT lead_id, created_on, value FROM leads WHERE stage = 'qualified';

\echo '12. March is closed, and presented with three qualified leads.'
\echo
\set ECHO queries
SELECT * FROM scd2_close_month('leads_ledger', 'qualified_leads', '2025-03', measures => '{value}',
                               month_column => 'created_on', time_zone => 'America/Sao_Paulo');
\set ECHO none

\echo '13. In April one of them is disqualified. March keeps its number, and April carries the adjustment.'
\echo
\set ECHO queries
UPDATE leads SET stage = 'disqualified' WHERE lead_id = 2;
SELECT * FROM scd2_adjust('leads_ledger', 'qualified_leads', 'disqualified', found_on => '2025-04-10');
SELECT * FROM scd2_close_month('leads_ledger', 'qualified_leads', '2025-04');
SELECT _booked_month, _kind, _reason, sum(_rows) AS leads, sum(value) AS value
FROM leads_ledger GROUP BY 1, 2, 3 ORDER BY 1, 2 DESC;
\set ECHO none

\echo 'Run "make psql" for a prompt on this data.'
