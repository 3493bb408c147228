\set ECHO none
\i test/model_readers.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from the model in test/model_readers.sql.
-- What it prints is the readers that were compared on each kind of history.
SELECT DISTINCT d.* FROM generate_series(1, 2) seed, model.drive(seed, 8) d ORDER BY 1, 2;
SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
