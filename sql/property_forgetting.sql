\set ECHO none
\i test/model_forgetting.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from the model in test/model_forgetting.sql.
-- What it prints is the kinds of case that its random steps reached.
SELECT forgetting.drive(1, 8);
SELECT forgetting.drive(2, 8, partial => true);
SELECT forgetting.drive(3, 5, sync => true);
SELECT forgetting.drive(4, 4, sync => true, partial => true);
SELECT forgetting.drive(5, 5, by_trigger => true);
SELECT forgetting.drive(6, 4, partitioned => true);
SET client_min_messages = error;
DROP SCHEMA forgetting CASCADE;
