\set ECHO none
\i test/model.sql
\i test/model_corrections.sql
\i test/model_feeds.sql
\i test/model_audit.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- The other models' drivers, on audited histories.  Each call raises an error if the trail does not give
-- back the table as it was after each step; see test/model_audit.sql.  What it prints is the kinds of revision.
SET search_path = model, public;
SET jit = off;
SET client_min_messages = error;
SELECT audit.actions() FROM drive(1, 3, sync => true, with_overwrite => true);
SELECT audit.actions() FROM drive(2, 3, with_overwrite => true);
SELECT audit.actions() FROM drive(3, 2, partitioned => true);
SELECT audit.actions() FROM grow(4, 3);
DROP TABLE h CASCADE;
SELECT audit.actions() FROM feeds.drive(5, 3);
SELECT audit.actions() FROM feeds.drive(6, 1, '{at_load,restate}');
DROP TABLE feeds.h CASCADE;
SELECT audit.actions() FROM drive_corrections(7, 2);
SELECT audit.actions() FROM audit.drive_imports(8, 2);
SELECT audit.actions() FROM audit.drive_forgetting(13, 6);
CALL drive_twins(9, 1, triggers => true);
CALL drive_triggers(10, 1, sync => true, mirror => true, with_overwrite => true);
CALL drive_triggers(11, 1, mirror => true, partitioned => true);
SELECT audit.actions();
-- A table of the user's, with a dropped, a generated and an own column, and a domain.  In every other
-- round a generated column follows the end.
CREATE DOMAIN label AS text CHECK (VALUE <> '');
CREATE OR REPLACE FUNCTION make_table(round int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE h (dropped int, _available_until timestamptz, own serial, v label, id int, at timestamptz,
                    lower_v text GENERATED ALWAYS AS (lower(v)) STORED, _version_id bigint PRIMARY KEY,
                    _available_from timestamptz NOT NULL, _deleted boolean NOT NULL, _recorded_at timestamptz NOT NULL);
    ALTER TABLE h DROP dropped, ADD seq int, ADD gone boolean, ADD ow int, ADD noise float8;
    IF round % 2 = 0 THEN ALTER TABLE h ADD is_open boolean GENERATED ALWAYS AS (_available_until IS NULL) STORED; END IF;
END $$;
SELECT audit.actions() FROM drive(12, 2, with_overwrite => true);
DROP SCHEMA audit, feeds, model CASCADE;
