\set ECHO none
\i test/setup.sql
\set ECHO all
-- The clock differs from run to run, so moments on it go by names.
CREATE TABLE marks (name text PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());
CREATE FUNCTION mark(name text) RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT at FROM marks WHERE name = $1';
CREATE FUNCTION known(name text, key jsonb DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT timeline('v', format('scd2_as_known(NULL::h, %L, %L)', mark(name)::text, key))
$$;
CREATE FUNCTION shown(r anyelement) RETURNS text LANGUAGE sql AS $$
    SELECT r.id || ':' || CASE WHEN r._deleted THEN '-' ELSE '' END || format('%s[%s,%s)', r.v, hours(r._available_from), hours(r._available_until))
$$;
CREATE FUNCTION failure(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE query;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

CALL restart($$effective_column => 'ts', deleted_column => 'gone', on_late => 'restate', time_zone => 'Asia/Tokyo', current_view => ''$$);
SELECT load('1:A@5 2:A@5');
-- Only an audited history can be asked.
SELECT * FROM scd2_as_known(NULL::h, now());
SELECT * FROM scd2_asof_known(NULL::h, now(), now());
SELECT * FROM scd2_revisions(NULL::h);
SELECT * FROM scd2_as_known(NULL::src, now());
SELECT * FROM scd2_revisions(1);

SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
INSERT INTO marks VALUES ('begun');
SELECT load('1:B@20 3:A@20');
INSERT INTO marks VALUES ('appended');
SELECT load('1:C@10 2:-@30');
INSERT INTO marks VALUES ('restated');
SELECT changed FROM scd2_correct('h', '{"id": 3, "v": "X"}', reason => 'a typing error');
INSERT INTO marks VALUES ('corrected');
SELECT removed FROM scd2_rewind('h', t(20));
INSERT INTO marks VALUES ('rewound');

SELECT name, known(name) FROM marks ORDER BY at;
SELECT name, known(name, '{"id": 1}'), known(name, '3'), known(name, '4') FROM marks ORDER BY at;
-- What was said of hour 15, and of hour 30.
SELECT name, string_agg(shown(k), ' ' ORDER BY id) FROM marks m, scd2_asof_known(NULL::h, t(15), m.at) k GROUP BY name ORDER BY m.at;
SELECT with_deleted, string_agg(shown(k), ' ' ORDER BY id)
FROM unnest('{f,t,NULL}'::boolean[]) with_deleted, scd2_asof_known(NULL::h, t(30), mark('restated'), with_deleted) k GROUP BY 1 ORDER BY 1;
-- Facts find the version of their own time.
SELECT n, shown(k) FROM unnest('{4,5,19,20}'::int[]) n LEFT JOIN scd2_asof_known(NULL::h, t(n), mark('appended')) k ON k.id = 1 ORDER BY n;
-- As "at" a day is its last instant, in the history's zone or the call's.  A null moment gives no rows.
SELECT shown(k) FROM scd2_asof_known(NULL::h, '2025-01-01', mark('appended'), key => '1') k;
SELECT shown(k) FROM scd2_asof_known(NULL::h, '2025-01-01', mark('appended'), key => '1', time_zone => 'UTC') k;
SELECT (SELECT count(*) FROM scd2_as_known(NULL::h, NULL)), (SELECT count(*) FROM scd2_asof_known(NULL::h, NULL, now())),
       (SELECT count(*) FROM scd2_as_known(NULL::h, NULL, '1')), (SELECT count(*) FROM scd2_as_known(NULL::h, timestamptz 'infinity'));

SELECT role = session_user, run_id, reason, action, shown(version), shown(previous) FROM scd2_revisions(NULL::h);
SELECT run_id, action, shown(version) FROM scd2_revisions(NULL::h, mark('appended'), mark('rewound'), key => '3');
-- A write at "since" is listed, and one at "until" is not.  At known_at it is known.
INSERT INTO marks SELECT DISTINCT 'run 3', written_at FROM scd2_revisions(NULL::h) WHERE run_id = 3;
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, until => mark('run 3'));
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, since => mark('run 3'));
SELECT count(*) FROM scd2_revisions(NULL::h, mark('rewound'), mark('begun'));
SELECT count(*) = (SELECT count(*) FROM scd2_revisions(NULL::h)) FROM scd2_revisions(NULL::h, timestamptz '-infinity', timestamptz 'infinity');
INSERT INTO marks VALUES ('before run 3', mark('run 3') - interval '1 us');
SELECT known('before run 3') = known('appended'), known('run 3') = known('restated');

-- For days and months the trail is moved back: it began on 30 March, and run n was on the nth day after, at 23:00 in Tokyo.
SET session_replication_role = replica;
UPDATE h_scd2_trail SET _scd2_written_at = timestamptz '2025-03-29 23:00+09' + coalesce(_scd2_run_id, 1) * interval '24 hours';
RESET session_replication_role;
SELECT timeline('v', $$scd2_as_known(NULL::h, '2025-03')$$);
SELECT timeline('v', $$scd2_as_known(NULL::h, '2025-04-01')$$);
SELECT timeline('v', $$scd2_as_known(NULL::h, '2025-04-02', time_zone => 'Pacific/Kiritimati')$$);
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, '2025-04');
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, until => '2025-04');
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, '2025-04-01', '2025-04-02');
SELECT array_agg(DISTINCT run_id) FROM scd2_revisions(NULL::h, '2025-04-01', '2025-04-02', time_zone => 'Pacific/Kiritimati');
-- The trail does not reach before its beginning.
SELECT count(*) FROM scd2_as_known(NULL::h, '2025-03-30 23:00');
SELECT * FROM scd2_as_known(NULL::h, '2025-03-29');
SELECT count(*) FROM scd2_revisions(NULL::h, '2025-03');
SELECT failure(query) FROM unnest(ARRAY[
    $$SELECT * FROM scd2_asof_known(NULL::h, '2025-01-01', '2025-03-29', key => '1')$$,
    $$SELECT * FROM scd2_as_known(NULL::h, timestamptz '-infinity') WHERE id = 9$$,
    $$SELECT * FROM scd2_as_known(NULL::h, now(), '{"v": 1}')$$,
    $$SELECT * FROM scd2_revisions(NULL::h, key => '"one"')$$,
    $$SELECT * FROM scd2_as_known(NULL::h, now(), time_zone => 'Nowhere')$$,
    $$SELECT * FROM scd2_as_known(NULL::h, localtimestamp)$$]) query;

-- They write nothing.
BEGIN READ ONLY;
SELECT count(*) FROM scd2_as_known(NULL::h, '2025-04-01');
SELECT count(*) FROM scd2_revisions(NULL::h, key => '1');
COMMIT;

-- A plan that is kept sees later writes.
PREPARE then_and_now(timestamptz) AS SELECT string_agg(shown(k), ' ' ORDER BY _available_from) FROM scd2_as_known(NULL::h, $1) k WHERE id = 2;
SET plan_cache_mode = force_generic_plan;
EXECUTE then_and_now(mark('rewound'));
SELECT load('2:D@40');
EXECUTE then_and_now(mark('rewound'));
EXECUTE then_and_now('infinity');
RESET plan_cache_mode;

-- They take SELECT on the whole history, and no right on the trail.
CREATE ROLE regress_scd2_reader;
GRANT SELECT ON marks TO PUBLIC;
CREATE VIEW readers AS SELECT 'SELECT count(*) FROM ' || call AS query FROM unnest(ARRAY[
    $$scd2_as_known(NULL::h, now())$$, $$scd2_asof_known(NULL::h, now(), now(), key => '1')$$, $$scd2_revisions(NULL::h)$$]) call;
GRANT SELECT ON readers TO PUBLIC;
GRANT SELECT (id, v) ON h TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT left(failure(query), 33) FROM readers;
RESET ROLE;
GRANT SELECT ON h TO regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT failure(query) FROM readers;
RESET ROLE;
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_one ON h USING (id = 1);
SET ROLE regress_scd2_reader;
SELECT failure(query) FROM readers;
RESET ROLE;
DROP POLICY only_one ON h;
ALTER TABLE h DISABLE ROW LEVEL SECURITY;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;
CREATE VIEW whole AS TABLE h;
SELECT * FROM scd2_as_known(NULL::whole, now());
DROP VIEW whole;

-- Plain DDL shows at once.
ALTER TABLE h RENAME v TO w;
ALTER TABLE h DROP seq, ALTER id TYPE bigint, ADD x int;
SELECT id, w, x FROM scd2_as_known(NULL::h, '2025-04-01', '3');
SELECT action, (version).w, (previous).w FROM scd2_revisions(NULL::h, key => '3');

-- After a purge they warn as scd2_asof does, and also of a time on the clock before the cut-off.
SELECT versions FROM scd2_purge('h', t(12));
SELECT count(*) FROM scd2_asof_known(NULL::h, t(11), now());
SELECT count(*) FROM scd2_asof_known(NULL::h, t(12), now());
SELECT versions FROM scd2_purge('h', '2025-04-02');
SELECT count(*) > 0 FROM scd2_as_known(NULL::h, '2025-04-01');
SELECT count(*) > 0 FROM scd2_revisions(NULL::h, '2025-04-01');
SELECT count(*) > 0 FROM scd2_revisions(NULL::h, '2025-04-02');
\set ECHO none
\i test/teardown.sql
