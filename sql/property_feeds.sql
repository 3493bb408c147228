\set ECHO none
\i test/model.sql
\i test/model_feeds.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- Each call raises an error at the first difference from the model in test/model_feeds.sql.
-- What it prints is the kinds of case that its random steps reached.
SELECT feeds.drive(1, 18);
SELECT feeds.drive(2, 9, sync => true);
SELECT feeds.drive(3, 9, latest => true);
SELECT feeds.drive(4, 12, '{restate,ignore,error}');
SELECT feeds.drive(5, 9, growing => true);
SELECT feeds.drive(6, 9, '{at_load}');
SELECT feeds.drive(7, 9, '{at_load,ignore,restate}', whole => true);
-- The same partial rows, shuffled and cut into other batches, give the same history.  This is its size.
SELECT feeds.shuffle(8, 12);
SET client_min_messages = error;
DROP SCHEMA feeds, model CASCADE;
