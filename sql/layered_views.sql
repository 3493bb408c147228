\set ECHO none
\i test/setup.sql
\set ECHO all
-- Adopted, combined and published views that lie on one another, while what is beneath them changes.
CREATE TABLE teams AS SELECT 1 AS id, 'North' AS team;
SELECT inserted FROM scd2_merge(scd2_track('o', 'teams', '{id}'), 'teams', at => t(0));

-- A combined history keeps a published view from changing what its control columns mean, but not from growing.
CALL restart($$effective_column => 'ts', deleted_column => 'gone'$$);
SELECT load('A@1 -@5');
SELECT scd2_publish('p', 'h', 'all', '{id}', from_column => 'f', until_column => 'u');
SELECT scd2_combine('c', 'p', 'o');
SELECT scd2_publish('p', 'h', 'all', '{id}', from_column => 'f', until_column => 'u', deleted_column => 'is_gone');
\set VERBOSITY sqlstate
SELECT scd2_publish('p', 'h', 'all', '{id}', from_column => 'f', until_column => 'u', open_end => '9999-12-31');
SELECT scd2_publish('p', 'h', 'all', '{id}', from_column => 'u', until_column => 'f');
SELECT scd2_publish('p', 'h', 'current', '{id}', from_column => 'f', until_column => 'u');
\set VERBOSITY default
SELECT scd2_publish('p', 'h', 'all', '{id,v}', from_column => 'f', until_column => 'u');
SELECT (SELECT count(*) FROM scd2_asof(NULL::c, t(2))), (SELECT count(*) FROM scd2_asof(NULL::c, t(6)));
DROP VIEW c, p;

-- A user's own least() and greatest() are not taken for those of a combined history.  Each count is 2.
CREATE TABLE contracts (id int, v text, signed timestamptz, created timestamptz, ended timestamptz, extended timestamptz);
INSERT INTO contracts VALUES (1, 'secret', NULL, t(1), t(2), t(9)), (2, 'secret', t(8), t(1), NULL, NULL);
CREATE VIEW mended WITH (security_invoker) AS
SELECT id, v, least(signed, created) AS valid_from, greatest(ended, extended) AS valid_to FROM contracts;
SELECT scd2_adopt('a', 'mended', '{id}', time_zone => 'UTC');
SELECT scd2_combine('c', 'a', 'o');
SELECT scd2_combine('cc', 'c', 'o', prefix => 'again_');
SELECT (SELECT count(*) FROM scd2_asof(NULL::a, t(5))), (SELECT count(*) FROM scd2_asof(NULL::c, t(5))),
       (SELECT count(*) FROM scd2_asof(NULL::cc, t(5))), (SELECT count(*) FROM scd2_between(NULL::cc));

-- Published views follow a new query of a view beneath them.
SELECT scd2_publish('pa', 'a', 'all'), scd2_publish('pc', 'cc', 'all');
CREATE OR REPLACE VIEW mended WITH (security_invoker) AS
SELECT id, 'masked' AS v, least(signed, created) AS valid_from, greatest(ended, extended) AS valid_to FROM contracts WHERE id = 1;
SELECT id, v FROM pa UNION ALL SELECT id, v FROM pc;

-- They follow their history to a new owner.  Another role's view of the same form does not.
CREATE ROLE regress_scd2_heir;
CREATE ROLE regress_scd2_other;
GRANT USAGE, CREATE ON SCHEMA test TO regress_scd2_heir, regress_scd2_other;
SELECT scd2_publish('foreign_view', 'a');
ALTER VIEW foreign_view OWNER TO regress_scd2_other;
ALTER TABLE a OWNER TO regress_scd2_heir;
ALTER VIEW cc OWNER TO regress_scd2_heir;
SELECT relname, relowner::regrole FROM pg_class WHERE oid = ANY ('{pa,pc,foreign_view}'::regclass[]) ORDER BY 1;

-- Row security holds under the views of roles that are subject to it.  No change of owner may exempt one.
DROP VIEW pc, foreign_view;
GRANT SELECT ON contracts TO regress_scd2_heir;
ALTER TABLE contracts OWNER TO regress_scd2_other;
ALTER TABLE contracts ENABLE ROW LEVEL SECURITY;
SELECT count(*) FROM pa;
ALTER TABLE contracts OWNER TO regress_scd2_heir;
\set VERBOSITY sqlstate
ALTER VIEW pa OWNER TO regress_scd2_other;
ALTER VIEW a OWNER TO regress_scd2_other;
\set VERBOSITY default
SELECT count(*) FROM pa;

SET client_min_messages = warning;
DROP OWNED BY regress_scd2_heir, regress_scd2_other CASCADE;
DROP ROLE regress_scd2_heir, regress_scd2_other;
\set ECHO none
\i test/teardown.sql
