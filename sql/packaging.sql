\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE VIEW functions AS
SELECT p.* FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, p.oid, 'e')
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scd2');

-- Each has a comment, and none runs with its owner's rights.
SELECT proname FROM functions WHERE obj_description(oid, 'pg_proc') IS NULL OR prosecdef;

-- Writers are volatile and unsafe.  Readers of tables are stable, and stay in the leader, where temporary tables are.
SELECT provolatile, proparallel, string_agg(proname, ' ' ORDER BY proname) FROM functions WHERE proname LIKE 'scd2%' GROUP BY 1, 2 ORDER BY 1, 2;
\set ECHO none
\i test/teardown.sql
