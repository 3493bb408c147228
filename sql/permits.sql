\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart();
SELECT FROM scd2_attach('h', 'src');

-- A loader's ENABLE TRIGGER ALL on every table leaves the permit valid.
SELECT format('ALTER TABLE %I ENABLE TRIGGER ALL', tablename) FROM pg_tables WHERE schemaname = 'test' ORDER BY tablename COLLATE "C" \gexec
INSERT INTO src (id, v) VALUES (1, 'A');

-- One without its comment, as release 1.0 made it, is valid while disabled.  A load adds the comment.
ALTER TABLE h_scd2_permits DISABLE TRIGGER ALL;
COMMENT ON TRIGGER scd2_src_permit ON h_scd2_permits IS NULL;
INSERT INTO src (id, v) VALUES (2, 'A');
SELECT counts(scd2_merge('h', 'src'));
ALTER TABLE h_scd2_permits ENABLE TRIGGER ALL;
INSERT INTO src (id, v) VALUES (3, 'A');
SELECT id FROM h ORDER BY id;

-- A role that may only create triggers cannot comment on one, and no load does so for it.
CREATE ROLE regress_scd2_other;
GRANT TRIGGER ON h_scd2_permits TO regress_scd2_other;
GRANT SELECT ON h TO regress_scd2_other;
SET ROLE regress_scd2_other;
CREATE TABLE mine (LIKE h);
ALTER TABLE mine DROP _version_id, DROP _available_from, DROP _available_until, DROP _deleted, DROP _recorded_at;
CREATE TRIGGER forged AFTER INSERT ON mine FOR EACH ROW WHEN ('h'::regclass IS NOT NULL) EXECUTE FUNCTION scd2_trigger();
CREATE CONSTRAINT TRIGGER permit AFTER DELETE ON h_scd2_permits FROM mine FOR EACH ROW EXECUTE FUNCTION _scd2_permit();
COMMENT ON TRIGGER permit ON h_scd2_permits IS 'Granted by scd2_attach.';
RESET ROLE;
SELECT counts(scd2_merge('h', 'src'));
INSERT INTO mine (id) VALUES (9);
DROP OWNED BY regress_scd2_other;
DROP ROLE regress_scd2_other;
