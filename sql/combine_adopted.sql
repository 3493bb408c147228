\set ECHO none
\i test/setup.sql
\set ECHO all
-- An adopted history combines as the tracked one with its rows does, whatever indexes its table has.
CREATE TABLE events AS SELECT i AS id, (i + n) % 7 AS owner, t(10 * n + i % 3) AS ts FROM generate_series(1, 30) i, generate_series(0, 2) n;
CREATE TABLE teams AS SELECT owner, n AS team, t(7 * n + owner) AS ts FROM generate_series(1, 5) owner, generate_series(0, 3) n;
SELECT (scd2_merge(scd2_track(name, source, key, effective_column => 'ts'), source)).inserted
FROM (VALUES ('h', 'events'::regclass, '{id}'::text[]), ('o', 'teams', '{owner}')) v (name, source, key);
CREATE TABLE theirs AS SELECT owner, team, _available_from AS valid_from, _available_until AS valid_to FROM o;
SELECT scd2_combine('wanted', 'h', 'o', columns => '{team}'), scd2_adopt('adopted', 'theirs', '{owner}');

SELECT scd2_combine('unindexed', 'h', 'adopted', columns => '{team}');
CREATE INDEX ON theirs (team, owner);
CREATE INDEX ON theirs ((owner + 1));
CREATE INDEX ON theirs (owner) WHERE valid_to IS NULL;
SELECT scd2_combine('misindexed', 'h', 'adopted', columns => '{team}');
CREATE INDEX ON theirs (owner, valid_from);
SELECT scd2_combine('indexed', 'h', 'adopted', columns => '{team}');

CREATE FUNCTION versions(history regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT (id, owner, team, _version_id, _available_from, _available_until)::text FROM %s', history);
END $$;
SELECT history, ARRAY(SELECT versions(history) ORDER BY 1) = ARRAY(SELECT versions('wanted') ORDER BY 1) AS is_same,
       (SELECT count(*) FROM versions(history)) > (SELECT count(*) FROM h) AS is_cut
FROM unnest('{unindexed,misindexed,indexed}'::regclass[]) history;

-- Only a plain index that starts with the key makes the view look entities up, which takes another query.
SELECT pg_get_viewdef('misindexed') = pg_get_viewdef('unindexed') AS misindexed_alike,
       pg_get_viewdef('indexed') = pg_get_viewdef('unindexed') AS indexed_alike;

-- A temporary history needs a temporary view.
SELECT (scd2_merge(scd2_track('pg_temp.passing', 'teams', '{owner}', effective_column => 'ts'), 'teams')).inserted;
SELECT scd2_combine('lasting', 'h', 'passing', columns => '{team}');
SELECT ARRAY(SELECT versions(history) ORDER BY 1) = ARRAY(SELECT versions('wanted') ORDER BY 1) AS is_same
FROM scd2_combine('pg_temp.brief', 'h', 'passing', columns => '{team}') history;
\set ECHO none
\i test/teardown.sql
