\set ECHO none
\i test/setup.sql
\set ECHO all
-- Which values of deleted_column mark a delete row, in a merge and through a trigger.
CREATE FUNCTION verdict(type text, value text) RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    DROP TABLE IF EXISTS merged, fed, feed CASCADE;
    EXECUTE format('CREATE TABLE feed (id int, deleted_at %s)', type);
    PERFORM scd2_track(name, 'feed', '{id}', deleted_column => 'deleted_at', on_invalid => 'reject',
                       time_zone => 'America/Sao_Paulo')
    FROM unnest('{merged,fed}'::text[]) name;
    PERFORM scd2_attach(to_regclass('fed'), to_regclass('feed'));
    EXECUTE format('INSERT INTO feed VALUES (1, %L)', value);
    PERFORM scd2_merge(to_regclass('merged'), to_regclass('feed'));
    ASSERT (SELECT _deleted FROM merged) IS NOT DISTINCT FROM (SELECT _deleted FROM fed);
    RETURN coalesce((SELECT CASE WHEN _deleted THEN 'deleted' ELSE 'live' END FROM merged), 'invalid');
END $$;

SELECT verdict('varchar', value), array_agg(value ORDER BY n)
FROM unnest(ARRAY[NULL, '', ' ', 'false', 'F', '0', 'no', '1970-01-01T00:00:00Z', '0001-01-01T00:00:00',
                  '9999-12-31 23:59:59.999', 'infinity', '-Infinity',
                  'true', ' YES ', '1', '2025-01-02T10:00:00Z', '2025-01-02 10:00', '2025-01-02', '1970-01-02',
                  'd', 'null', '2', '2025-01', '01/02/2025', '0000-00-00']) WITH ORDINALITY v (value, n)
GROUP BY 1 ORDER BY 1;

SELECT type, verdict(type, value), array_agg(value ORDER BY n)
FROM unnest('{date,timestamp,timestamptz}'::text[]) type,
     unnest('{1970-01-01,1970-01-01 00:00+09,1970-01-01 00:00-03,0001-01-01,9999-12-31,9999-12-31 23:59:59-08,infinity,-infinity,
              1969-12-31,1970-01-02,2025-01-02}'::text[]) WITH ORDINALITY v (value, n)
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT verdict('date', '5874897-12-31');

-- Other text names the cause and the cure.
CREATE TABLE ops (id int, v text, op text);
INSERT INTO ops VALUES (1, 'A', 'd');
SELECT scd2_merge(scd2_track('h', 'ops', '{id}', deleted_column => 'op'), 'ops');
-- A list of values is taken as it is written, and leaves the rule above out.
SELECT scd2_track('h', 'ops', '{id}', deleted_column => 'op', deleted_values => '{*}');
INSERT INTO ops VALUES (2, 'A', '*'), (3, 'A', '2025-01-02');
SELECT counts(m) FROM scd2_merge('h', 'ops', at => t(1)) m;
SELECT timeline();

-- "_deleted" in another letter case stands for it, unless the history has a column of that name.
SET client_min_messages = warning;
DROP TABLE h CASCADE;
RESET client_min_messages;
CREATE TABLE flags (id int, v text, _deleted boolean);
CREATE VIEW upper AS SELECT 1 AS id, 'A'::text AS v, true AS "_DELETED";
CREATE VIEW twice AS SELECT *, false AS "_Deleted" FROM upper;
CREATE VIEW has_both AS SELECT 2 AS id, 'A'::text AS v, true AS "_DELETED", false AS _deleted;
CREATE VIEW data_only AS SELECT id, v, "_DELETED" FROM has_both;
SELECT scd2_track('h', 'flags', '{id}', deleted_column => '_deleted');
SELECT counts(m) FROM scd2_merge('h', 'upper') m;
SELECT counts(m) FROM scd2_merge('h', 'twice') m;
SELECT counts(m) FROM scd2_merge('h', 'has_both') m;
SELECT counts(m) FROM scd2_merge('h', 'data_only') m;
-- If the other spelling is the deleted_column, "_deleted" stands for it, but cannot come beside it.
SELECT scd2_track('other', 'upper', '{id}', deleted_column => '_DELETED');
INSERT INTO flags VALUES (1, 'A', true);
SELECT counts(m) FROM scd2_merge('other', 'flags') m;
SELECT counts(m) FROM scd2_merge('other', 'has_both') m;
\set ECHO none
\i test/teardown.sql
