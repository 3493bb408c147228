\set ECHO none
\i test/model_purge.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from the model in test/model_purge.sql.
-- What it prints is the kinds of case that its random steps reached.
SELECT model.drive(2, 8);
SELECT model.drive(4, 4, with_overwrite => true, partitioned => true);
SELECT model.drive(6, 4, partial => true);
SELECT model.drive(5, 4, partial => true, with_overwrite => true);
-- These reach rare cases: a window that ends among forgotten events, returns of purged entities,
-- a rewind to a forgotten overwrite value, and a window over values that flow from purged rows.
SELECT model.drive(37, 2);
SELECT model.drive(10, 2);
SELECT model.drive(39, 2);
SELECT model.drive(3, 2, with_overwrite => true);
SELECT model.drive(1, 2, partial => true);
SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
