\set ECHO none
\i test/model.sql
\i test/model_corrections.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from test/model_corrections.sql.
-- What it prints is the kinds of case that its random steps reached.
SELECT model.drive_corrections(1, 10, sync => true);
SELECT model.drive_corrections(2, 12);
SELECT model.drive_corrections(3, 4, partitioned => true);
SET search_path = model, public;
SET jit = off;
SET client_min_messages = error;
CALL drive_twins(4, 5);
CALL drive_twins(5, 5, '{"keep_if_null": ["*"]}');
CALL drive_twins(6, 8, '{"effective_column": "at", "keep_if_null": ["*"]}');
CALL drive_twins(7, 5, '{"effective_column": "at", "on_late": "at_load"}');
CALL drive_twins(8, 5, triggers => true);
CALL drive_twins(9, 5, '{"effective_column": "at"}', triggers => true);
DROP SCHEMA model CASCADE;
