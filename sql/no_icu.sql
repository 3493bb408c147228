\set ECHO none
\i test/setup.sql
\set ECHO all
-- A build without ICU says what it lacks.
SELECT scd2_last_instant('2025-01-31', 'Eastern Standard Time');
SELECT * FROM scd2_periods('week', '2025-03-12', '2025-03-12', calendar => 'pt-BR');
SELECT scd2_track('h', 'src', '{id}', calendar => 'pt-BR');
CALL restart();
SELECT scd2_configure('h', '{"source_locale": "pt-BR"}');
SELECT period_start FROM scd2_periods('year', '2025-03-12', '2025-03-12', calendar => 'ISO', fiscal_year_start => 4);
\set ECHO none
\i test/teardown.sql
