\set ECHO none
\i test/setup.sql
\set ECHO all
-- scd2_between, scd2_diff and scd2_spans.  Days end at hours 15, 39 and 63, in Tokyo.
CREATE FUNCTION shown(r anyelement) RETURNS text LANGUAGE sql AS $$
    SELECT r.id || ':' || CASE WHEN r._deleted THEN '-' ELSE '' END || format('%s[%s,%s)', r.v, hours(r._available_from), hours(r._available_until))
$$;
CALL restart($$effective_column => 'ts', deleted_column => 'gone', time_zone => 'Asia/Tokyo'$$);
SELECT load('1:A@1#1 1:A@10#2 1:B@15#2 1:A@39#2 2:A@1#1 2:-@20#1 2:A@50#1 3:C@40#1 4:D@1#1 4:-@30#1');

-- "first" is a day's first instant, and "last" its last.
SELECT string_agg(shown(b), ' ' ORDER BY id, _available_from) FROM scd2_between(NULL::h, '2025-01-02', '2025-01-02') b;
SELECT string_agg(shown(b), ' ' ORDER BY id, _available_from) FROM scd2_between(NULL::h, '2025-01-02', '2025-01-02', true) b;
SELECT string_agg(shown(b), ' ' ORDER BY id, _available_from) FROM scd2_between(NULL::h, '2025-01-02', '2025-01-02', time_zone => 'UTC') b;
SELECT string_agg(shown(b), ' ' ORDER BY id, _available_from) FROM scd2_between(NULL::h, last => t(10)) b;
SELECT string_agg(shown(b), ' ' ORDER BY id, _available_from) FROM scd2_between(NULL::h, t(50)) b;
SELECT (SELECT count(*) FROM scd2_between(NULL::h)), (SELECT count(*) FROM scd2_between(NULL::h, '2025-01', '2025-03')),
       (SELECT count(*) FROM scd2_between(NULL::h, '2024-10', '2024-12')), (SELECT count(*) FROM scd2_between(NULL::h, t(20), t(10)));

-- The net change: entity 1 is back at A, and 2 was gone in between.
SELECT change, changed_fields, shown(version), shown(old_version), shown(new_version) FROM scd2_diff(NULL::h, t(5), t(60)) ORDER BY (version).id;
SELECT change, (version).id FROM scd2_diff(NULL::h, t(5), t(60), '{V}') ORDER BY 2;
SELECT change, changed_fields, shown(version) FROM scd2_diff(NULL::h, '2025-01-02', '2025-01-01') ORDER BY (version).id;
-- Nothing is in effect at a null moment.
SELECT change, count(*) FROM scd2_diff(NULL::h, NULL, t(60)) GROUP BY 1;
SELECT count(*) FROM scd2_diff(NULL::h, t(20), t(20));

-- A deletion ends a span, and the span before it is still the previous one.
SELECT hours(available_from), hours(available_until), shown(version), shown(previous) FROM scd2_spans(NULL::h, '{v}');
SELECT (version).id, hours(available_from), hours(available_until) FROM scd2_spans(NULL::h, '{}');
SELECT count(*) FROM scd2_spans(NULL::h, NULL);
SELECT count(*) FROM scd2_spans(NULL::h, '{id,_deleted}');
-- Where another tool's versions overlap, those that agree are one span.
CREATE TABLE theirs AS SELECT 1 AS id, v, t(a) AS valid_from, t(b) AS valid_to
FROM (VALUES ('A', 1, 9), ('A', 2, 3), ('A', 9, 12), ('X', 12, 12), ('A', 12, 14), ('B', 13, 20), ('B', 21, NULL)) r (v, a, b);
SELECT scd2_adopt('adopted', 'theirs', '{id}');
SELECT (version).v, hours(available_from), hours(available_until) FROM scd2_spans(NULL::adopted, '{v}');

-- Values are compared as a load compares them.
CREATE TABLE docs (id int, doc json, amount numeric, note text, ts timestamptz);
INSERT INTO docs VALUES (1, '{"a": 1, "b": 2, "seen": 1}', 1.0, 'x', t(1)), (1, '{"b": 2, "a": 1, "seen": 2}', 1.00, 'y', t(2)), (1, '{"a": 2}', 1, 'y', t(3));
SELECT scd2_track('d', 'docs', '{id}', effective_column => 'ts');
SELECT scd2_configure('d', '{"ignore_paths": ["doc.seen"]}') IS NOT NULL;
SELECT changed FROM scd2_merge('d', 'docs');
SELECT hours(available_from) FROM scd2_spans(NULL::d, '{doc,amount}');
SELECT changed_fields FROM scd2_diff(NULL::d, t(1), t(2));

-- Bad arguments are refused even where there is no row.
TRUNCATE d;
SELECT * FROM scd2_spans(NULL::d, '{amont}');
SELECT * FROM scd2_spans(NULL::d, '{_version_id}');
SELECT * FROM scd2_diff(NULL::d, t(1), t(2), '{amont}');
SELECT * FROM scd2_changed_fields(NULL::d, '{amont}');
SELECT * FROM scd2_between(NULL::d, time_zone => 'Nowhere');
SELECT * FROM scd2_between(NULL::d, '03/04/2025');
SELECT * FROM scd2_spans(NULL::h_current, '{v}');
SELECT * FROM scd2_diff(NULL::src, t(1), t(2));

-- They read as their caller.  Row security may hide some of an entity's versions.
CREATE ROLE regress_scd2_reader;
SET ROLE regress_scd2_reader;
SELECT count(*) FROM scd2_spans(NULL::h, '{v}');
SELECT count(*) FROM scd2_diff(NULL::h, t(1), t(2));
SELECT count(*) FROM scd2_between(NULL::h);
RESET ROLE;
GRANT SELECT ON h TO regress_scd2_reader;
ALTER TABLE h ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_b ON h USING (v <> 'B' AND id = 1);
SET ROLE regress_scd2_reader;
SELECT hours(available_from), hours(available_until) FROM scd2_spans(NULL::h, '{v}');
SELECT change, shown(version) FROM scd2_diff(NULL::h, t(5), t(20));
SELECT count(*) FROM scd2_changed_fields(NULL::h, '{v}', '2025-01-02');
RESET ROLE;
DROP OWNED BY regress_scd2_reader;
DROP ROLE regress_scd2_reader;

-- After a purge they warn of earlier moments.
SELECT versions FROM scd2_purge('h', t(16));
SELECT count(*) FROM scd2_between(NULL::h, t(5));
SELECT count(*) FROM scd2_diff(NULL::h, t(5), t(60));
SELECT count(*) FROM scd2_between(NULL::h);
\set ECHO none
\i test/teardown.sql
