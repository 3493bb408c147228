\set ECHO none
\i test/model.sql
\pset format unaligned
\pset tuples_only on
\set ECHO all
-- The tests of property.sql, on tables that the user made.
SET search_path = model, public;
SET client_min_messages = error;
CREATE EXTENSION btree_gist SCHEMA model;
CREATE DOMAIN label AS text CHECK (VALUE ~ '^(A|B|d\d*)$');
CREATE DOMAIN entity AS int NOT NULL;

CREATE FUNCTION keep_own_columns() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (NEW.n, NEW.loaded_at) <> (OLD.n, OLD.loaded_at) THEN RAISE 'a load has changed an own column'; END IF;
    RETURN NEW;
END $$;

-- The control columns come first.  Every third table can be written directly.
CREATE OR REPLACE FUNCTION make_table(round int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE h (_recorded_at timestamptz NOT NULL, _deleted boolean NOT NULL, _available_until timestamptz,
                    _available_from timestamptz NOT NULL, _version_id bigint PRIMARY KEY);
    IF round % 3 = 0 THEN
        ALTER TABLE h ADD v varchar(3), ADD id int, ADD at timestamptz, ADD seq int, ADD gone boolean, ADD ow int, ADD noise float8;
        RETURN;
    END IF;
    ALTER TABLE h ADD n serial UNIQUE, ADD v label, ADD loaded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        ADD id entity, ADD at timestamptz, ADD seq int, ADD gone boolean, ADD ow int, ADD noise float8,
        ADD CHECK (_available_until > _available_from),
        ADD EXCLUDE USING gist (id WITH =, tstzrange(_available_from, _available_until) WITH &&);
    CREATE TRIGGER keep BEFORE UPDATE ON h FOR EACH ROW EXECUTE FUNCTION keep_own_columns();
END $$;

SELECT drive(21, 12, sync => true, with_overwrite => true);
SELECT drive(22, 30);
SELECT drive(23, 20, with_overwrite => true);
CALL drive_triggers(24, 6, sync => true, mirror => true);
CALL drive_triggers(25, 6);
CALL drive_triggers(26, 9, mirror => true, with_overwrite => true);
DROP SCHEMA model CASCADE;
