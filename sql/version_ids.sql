\set ECHO none
\i test/setup.sql
\set ECHO all
-- A large first load counts its ids itself, and leaves the sequence at the last of them.
CREATE FUNCTION first_load(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL restart();
    EXECUTE 'ALTER TABLE h ALTER _version_id ' || change;
    PERFORM scd2_merge('h', 'src');
    RETURN (SELECT format('%s ids from %s to %s, then %s', count(DISTINCT _version_id), min(_version_id), max(_version_id),
                          nextval(pg_get_serial_sequence('h', '_version_id'))) FROM h);
END $$;
INSERT INTO src (id, v) SELECT n, 'A' FROM generate_series(1, 3000) n;
SELECT first_load('RESTART 1');
SELECT first_load('RESTART 501');
-- The sequence's own rules hold.
SELECT first_load('SET INCREMENT 10');
SELECT first_load('SET CACHE 7');
\set VERBOSITY sqlstate
SELECT first_load('SET MAXVALUE 2500');
SELECT first_load('RESTART 9223372036854775000');
\set ECHO none
\i test/teardown.sql
