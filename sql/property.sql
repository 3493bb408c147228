\set ECHO none
\i test/model.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from the model in test/model.sql.
-- What it prints is the kinds of case that its random steps reached.
SELECT model.drive(1, 30, sync => true);
SELECT model.drive(2, 20, sync => true, with_overwrite => true, partitioned => true);
SELECT model.drive(118, 40, sync => true, with_overwrite => true);
SELECT model.drive(3, 40);
SELECT model.drive(4, 40);
SELECT model.drive(5, 20, latest => true);
SELECT model.drive(6, 30, with_overwrite => true);
SELECT model.drive(7, 20, partitioned => true);
-- The same events, shuffled and cut into other batches, give the same history.
SELECT model.shuffle(8, 25);
-- Columns come and go.
SELECT model.grow(9, 60);
-- Triggers, over many transactions.
SET search_path = model, public;
SET client_min_messages = error;
CALL drive_triggers(10, 10, sync => true);
CALL drive_triggers(11, 15, sync => true, mirror => true);
CALL drive_triggers(12, 10, sync => true, mirror => true, with_overwrite => true, partitioned => true);
CALL drive_triggers(13, 10);
CALL drive_triggers(14, 15, mirror => true);
CALL drive_triggers(15, 10, mirror => true, with_overwrite => true, partitioned => true);
DROP SCHEMA model CASCADE;
