\set ECHO none
\i test/setup.sql
\set ECHO all
-- Control columns must keep microseconds.
CREATE TABLE h (LIKE src, _available_from timestamptz(0));
SELECT scd2_track('h', 'src', '{id}');
ALTER TABLE h ALTER _available_from TYPE timestamptz(6);
SELECT scd2_track('h', 'src', '{id}', current_view => '');
-- A history that is tracked already goes on loading, with a warning.
ALTER TABLE h ALTER _available_until TYPE timestamptz(3);
SELECT load('A', at => 1);
SELECT scd2_track('h', 'src', '{id}');
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;

CREATE FUNCTION indexes() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT substring(indexdef FROM 'btree (.*)') COLLATE "C" FROM pg_indexes WHERE (schemaname, tablename) = ('test', 'h') ORDER BY 1
$$;

-- An index with another equality than the key's does not find entities.
CREATE EXTENSION citext SCHEMA test;
CREATE TABLE people (id citext, v text);
CREATE TABLE h (LIKE people, _available_until timestamptz);
CREATE UNIQUE INDEX ON h (id text_pattern_ops) WHERE _available_until IS NULL;
SELECT scd2_track('h', 'people', '{id}', current_view => '');
SELECT indexes();
INSERT INTO people VALUES ('ANN', 'A');
SELECT counts(m) FROM scd2_merge('h', 'people', at => t(1)) m;
UPDATE people SET id = 'ann', v = 'B';
SELECT counts(m) FROM scd2_merge('h', 'people', at => t(2)) m;
-- Nor does it where it is the only one.
DROP INDEX h_id_idx1;
UPDATE people SET id = 'Ann', v = 'C';
SELECT counts(m) FROM scd2_merge('h', 'people', at => t(3)) m;
SELECT id, v, hours(_available_until) FROM h ORDER BY _available_from;
SELECT counts(m) FROM scd2_attach('h', 'people') m;
SET client_min_messages = warning;
DROP TABLE h, people CASCADE;
RESET client_min_messages;

-- One that only sorts otherwise gets scd2's own beside it, but is enough for triggers.
CREATE TABLE people (id text, v text);
CREATE TABLE h (LIKE people, _available_until timestamptz);
CREATE UNIQUE INDEX ON h (id COLLATE "POSIX") WHERE _available_until IS NULL;
SELECT scd2_track('h', 'people', '{id}', current_view => '');
SELECT indexes();
DROP INDEX h_id_idx1;
SELECT counts(m) FROM scd2_attach('h', 'people') m;
INSERT INTO people VALUES ('ann', 'A');
UPDATE people SET v = 'B';
SELECT v, _available_until IS NULL FROM h ORDER BY _available_from;

-- Tracked again with a longer key, a table loses the old key's indexes, but not the user's.
CALL restart();
SELECT load('A#1', at => 1);
CREATE UNIQUE INDEX ON h (v) WHERE _available_until IS NULL;
SELECT scd2_untrack('h');
SELECT scd2_track('h', 'src', '{id,seq}');
SELECT indexes();
SELECT load('A#1 B#2', at => 2);
-- Indexes on other columns may be wanted.
SELECT scd2_untrack('h');
SELECT scd2_track('h', 'src', '{v}');

-- A view that is rebuilt to widen a column has exactly its former grants, from the same grantors.
CREATE ROLE regress_scd2_default;
CREATE ROLE regress_scd2_grantor;
CREATE ROLE regress_scd2_grantee;
ALTER DEFAULT PRIVILEGES IN SCHEMA test GRANT SELECT ON TABLES TO PUBLIC, regress_scd2_default;
CALL restart();
REVOKE ALL ON h_current FROM PUBLIC, regress_scd2_default;
REVOKE DELETE ON h_current FROM CURRENT_USER;
GRANT SELECT, UPDATE (v) ON h_current TO regress_scd2_grantor WITH GRANT OPTION;
SET ROLE regress_scd2_grantor;
GRANT SELECT, UPDATE (v) ON h_current TO regress_scd2_grantee;
RESET ROLE;
CREATE VIEW grants AS
SELECT relacl::text, attacl::text, format_type(atttypid, NULL) AS type FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relname = 'h_current' AND attname IN ('v', 'seq');
CREATE TABLE former AS TABLE grants;
ALTER TABLE src ALTER seq TYPE bigint;
SELECT load('A', at => 1);
SELECT f.type, g.type, g.relacl = f.relacl FROM former f JOIN grants g ON f.attacl IS NOT DISTINCT FROM g.attacl ORDER BY 1;
SELECT has_table_privilege('regress_scd2_default', 'h_current', 'SELECT');
\set ECHO none
\i test/teardown.sql
DROP ROLE regress_scd2_default, regress_scd2_grantor, regress_scd2_grantee;
