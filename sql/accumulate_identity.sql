\set ECHO none
\i test/setup.sql
\set ECHO all
-- A GENERATED ALWAYS identity keeps its first value, and another value is no change.
CREATE TABLE numbers AS SELECT 1 AS id, 5 AS n;
CREATE TABLE kept (id int, n int GENERATED ALWAYS AS IDENTITY);
SELECT * FROM scd2_accumulate('kept', 'numbers', '{id}');
UPDATE numbers SET n = 6;
SELECT * FROM scd2_accumulate('kept', 'numbers', '{id}');
ALTER TABLE numbers ADD v text DEFAULT 'A';
SELECT * FROM scd2_accumulate('kept', 'numbers', '{id}');
SELECT * FROM scd2_accumulate('kept', 'numbers', '{id}');
TABLE kept;
