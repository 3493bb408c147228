\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_encoding = 'UTF8';
CREATE TABLE accounts (code text, advisor text, status text, note text, at timestamptz, gone boolean);
SELECT scd2_track('h', 'accounts', '{code}', effective_column => 'at', deleted_column => 'gone', time_zone => 'America/Sao_Paulo');
INSERT INTO accounts VALUES
    ('BR-001', 'Retail desk', 'onboarding', NULL, '2025-03-01 06:00-03', false),
    ('BR-001', 'Retail desk', 'active', NULL, '2025-03-01 09:30-03', false),
    ('BR-001', 'Private desk', 'active', E'A long note,\nwhich has a second line too', '2025-03-12 06:00-03', false),
    ('BR-001', NULL, NULL, NULL, '2025-03-31 22:30-03', true),
    ('BR-001', 'Private desk', 'blocked', '', '2025-04-10 06:00-03', false),
    ('BR-002', NULL, NULL, NULL, '2025-03-01 00:00-03', false),
    ('BR-003', 'A', NULL, NULL, '2025-03-01 06:00:00.25-03', false),
    ('BR-003', 'B', NULL, NULL, '2025-03-01 06:00:00.5-03', false);
SELECT inserted FROM scd2_merge('h', 'accounts');
SELECT scd2_timeline('h', '{"code": "BR-001"}');
SELECT scd2_timeline('h', '"BR-002"');
SET client_encoding = 'LATIN1';
SELECT scd2_timeline('h', '"BR-003"');
RESET client_encoding;
SELECT count(*) FROM scd2_timeline('h', '"BR-999"');
SELECT scd2_timeline('h', '{"id": 1}');
SELECT scd2_timeline('h', NULL);
SELECT scd2_timeline('accounts', '"BR-001"');

-- Of many fields, the first few.
CREATE TABLE wide AS SELECT 1 AS a, 'x' AS b, 1 AS c, 1 AS d, 1 AS e, 1 AS f, 1 AS g, 1 AS i, 1 AS j;
SELECT scd2_track('w', 'wide', '{a,b}');
SELECT inserted FROM scd2_merge('w', 'wide', at => t(0));
SET client_encoding = 'UTF8';
SELECT scd2_timeline('w', '{"a": 1, "b": "x"}');
\set ECHO none
\i test/teardown.sql
