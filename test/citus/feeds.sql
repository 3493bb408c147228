\set ECHO none
\i test/setup.sql
\set ECHO all
-- The shards follow the watermark's rules, whether the source is routed to them or co-located.
CALL restart('watermark_column => ''ts'', on_invalid => ''reject''');
SELECT scd2_distribute('h');
SELECT stage('1:old@1 1:new@5 2:x@5 3:early@2000000');
INSERT INTO src DEFAULT VALUES;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT watermark FROM scd2_tables;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
CREATE TABLE near (LIKE src);
SELECT create_distributed_table('near', 'id', colocate_with => 'h') \g /dev/null
INSERT INTO near SELECT * FROM src WHERE id IS NOT NULL;
SELECT counts(m) FROM scd2_merge('h', 'near') m;

-- A reject that comes again with another column is listed once.
ALTER TABLE near ADD x int DEFAULT 1;
SELECT counts(m) FROM scd2_merge('h', 'near') m;
SELECT run_id, source_row ->> 'v', source_row ->> 'x' FROM scd2_rejects('h') ORDER BY 2;

-- A stored watermark that is ahead of the clock is lowered for all of them.
SELECT attrelid::regclass AS log FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE attname = 'latest_at' AND relkind = 'r' \gset
UPDATE :log SET watermark = '2205-01-01 00:00:00+00' WHERE run_id = 4;
DELETE FROM near WHERE id <> 2;
UPDATE near SET v = 'y', ts = t(6);
SELECT counts(m) FROM scd2_merge('h', 'near') m;
SELECT watermark FROM scd2_tables;
