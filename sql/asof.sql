\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart('time_zone => ''America/Sao_Paulo''');
SELECT load('1:A 2:A', true, 1);
SELECT load('1:B 2:A', true, 5);
SELECT load('1:B', true, 7);

-- Starts are inclusive and ends exclusive; there is no row before the first version, nor at NULL.
SELECT n, (SELECT string_agg(id || v, ' ' ORDER BY id) FROM scd2_asof(NULL::h, t(n)))
FROM unnest('{0,1,4.99,5,7,NULL}'::numeric[]) n;
SELECT id, v, _deleted FROM scd2_asof(NULL::h, t(7), include_deleted => true) ORDER BY id;
SELECT count(*) FROM scd2_asof(NULL::h, NULL, extend_first => true);

-- Each fact meets one version; extend_first lets older ones meet the first.
CREATE TABLE facts AS SELECT * FROM (VALUES (1, t(0)), (1, t(5)), (1, t(9)), (2, t(0)), (2, t(9)), (1, NULL)) f (id, made_at);
SELECT f.id, hours(made_at), a.v, e.v FROM facts f
LEFT JOIN scd2_asof(NULL::h, f.made_at) a ON a.id = f.id
LEFT JOIN scd2_asof(NULL::h, f.made_at, extend_first => true) e ON e.id = f.id ORDER BY 1, made_at;

-- Time 3 is midnight in São Paulo, where 2024 ends; in Tokyo it ended before time 1.
SELECT id, v FROM scd2_asof(NULL::h, '2024-12-31') ORDER BY id;
SELECT id, v FROM scd2_asof(NULL::h, date '2024-12-31', time_zone => 'Asia/Tokyo');
SELECT v FROM scd2_asof(NULL::h, '2025-01-01 02:00') WHERE id = 1;
SELECT v FROM scd2_asof(NULL::h, timestamp '2025-01-01 02:00', time_zone => 'UTC') WHERE id = 1;
SELECT v FROM scd2_asof(NULL::h, timestamp '2025-01-01 02:00');
SELECT v FROM scd2_asof(NULL::h, now(), time_zone => 'BRT');
SELECT v FROM scd2_asof(NULL::h, date 'infinity');

-- A change at 22:30 on 31 March in São Paulo is March's; one at midnight is April's.
SELECT counts(m) FROM scd2_merge('h', stage('C'), at => '2025-04-01T01:30Z') m;
SELECT counts(m) FROM scd2_merge('h', stage('D'), at => '2025-04-01 00:00') m;
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03');
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03-01');
SELECT v FROM scd2_month_end_snapshot(NULL::h, date '2025-03-31');
SELECT v FROM scd2_month_end_snapshot(NULL::h, timestamptz '2025-04-01 02:59Z');
SELECT v FROM scd2_month_end_snapshot(NULL::h, timestamp '2025-03-01 00:00');
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03', time_zone => 'UTC');
SELECT id, v FROM scd2_month_end_snapshot(NULL::h, '2025-04', include_deleted => true) ORDER BY id;

-- Any relation with the two columns will do; a day cut then needs a zone.
CREATE VIEW bare AS SELECT v, _available_from, _available_until FROM h WHERE id = 1;
SELECT v FROM scd2_asof(NULL::bare, t(2));
SELECT v FROM scd2_month_end_snapshot(NULL::bare, '2025-03', time_zone => 'America/Sao_Paulo');
SELECT v FROM scd2_asof(NULL::bare, '2025-03-10');
SELECT v FROM scd2_asof(NULL::bare, t(0), extend_first => true);
SELECT * FROM scd2_asof(NULL::src, t(0));
SELECT * FROM scd2_asof('h'::regclass, t(0));
CREATE VIEW zoneless AS SELECT localtimestamp AS _available_from, localtimestamp AS _available_until;
SELECT * FROM scd2_asof(NULL::zoneless, t(0));

-- The same rows where the planner cannot inline, and from the C function itself.
SELECT v FROM scd2_asof(NULL::h, (SELECT '2025-03-31'));
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03') WITH ORDINALITY;
SELECT (scd2_asof(NULL::h, '2025-03-31')).v;
SELECT v FROM _scd2_asof(NULL::h, '2025-03', false, false, NULL, true);

-- Prepared statements and views follow the history's settings and columns.
PREPARE month_end (text) AS SELECT v FROM scd2_month_end_snapshot(NULL::h, $1);
CREATE VIEW march AS SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03');
SET plan_cache_mode = force_generic_plan;
EXECUTE month_end('2025-03');
SELECT scd2_track('h', 'src', '{id}', time_zone => 'UTC', current_view => '');
ALTER TABLE h DROP seq, ADD later int;
EXECUTE month_end('2025-03');
SELECT * FROM march;
SELECT v, later FROM _scd2_asof(NULL::h, '2025-03', false, false, NULL, true);

-- The planner sees through it, on a connection's first statement too.
INSERT INTO facts SELECT i, t(9) FROM generate_series(1, 5000) i;
INSERT INTO src SELECT generate_series(2, 5000);
ALTER TABLE src DROP seq;
ALTER TABLE h DROP later;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
ANALYZE h, facts;
CREATE FUNCTION nodes(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_array(plan, 'strict $.**."Node Type"');
END $$;
\connect -
SELECT test.nodes($$SELECT * FROM scd2_asof(NULL::test.h, '2025-03-10') WHERE id = 7$$);
SELECT test.nodes($$SELECT a.v FROM test.facts f LEFT JOIN scd2_asof(NULL::test.h, f.made_at) a ON a.id = f.id$$);
\set ECHO none
\i test/teardown.sql
