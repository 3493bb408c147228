-- Checks the readers on random histories against scd2_asof, taken instant by instant.
--
-- Each row of "kinds" makes a relation, and each row of "readers" is checked on each of them.
-- Every such relation has the key id, and the tracked columns a and b.  It may have others.
CREATE SCHEMA model;
SET search_path = model, public;
SET jit = off;

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);

-- Versions start and end at ticks 0 to 11, eight hours apart, so that every third is a midnight in UTC.
CREATE FUNCTION tick(n int) RETURNS timestamptz LANGUAGE sql IMMUTABLE RETURN to_timestamp(1735689600 + n * 8 * 3600);
CREATE VIEW instants AS
SELECT tick(n) - step AS at FROM generate_series(0, 12) n, unnest('{0,1 microsecond}'::interval[]) step;

-- A moment as text, and the first and last instants that it means.
CREATE FUNCTION pick_moment(OUT moment text, OUT first timestamptz, OUT last timestamptz) LANGUAGE plpgsql AS $$
DECLARE
    day int := pick(4);
BEGIN
    IF pick(10) = 0 THEN
        RETURN;
    ELSIF pick(3) = 0 THEN
        SELECT '2025-01-0' || day + 1, tick(3 * day), tick(3 * day + 3) - interval '1 microsecond' INTO moment, first, last;
    ELSE
        first := tick(pick(13)) - pick(2) * interval '1 microsecond';
        SELECT to_json(first) #>> '{}', first INTO moment, last;
    END IF;
END $$;

-- Random events, of which the tracked histories are made.  "note" is ignored.
CREATE TABLE events (id int, a int, b text, note int, at timestamptz, gone boolean);

CREATE PROCEDURE pick_events() LANGUAGE sql AS $$
    DELETE FROM events;
    INSERT INTO events SELECT id, nullif(pick(3), 0), nullif(pick(3), 0), pick(9), tick(n), pick(5) = 0
    FROM generate_series(1, 8) id, generate_series(0, 11) n WHERE pick(3 + 0 * (id + n)) = 0;
$$;

-- Tracks new random events in the schema "made".  The table may exist.
CREATE VIEW events_without_b AS SELECT id, a, note, at, gone FROM events;

CREATE FUNCTION tracked(name text, source regclass DEFAULT 'events') RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
    history regclass := scd2_track('made.' || name, source, '{id}', 'UTC', 'at', ignore => '{note}', deleted_column => 'gone');
BEGIN
    CALL pick_events();
    PERFORM scd2_merge(history, source);
    RETURN history;
END $$;

CREATE FUNCTION partitioned() RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE made.parts (LIKE events) PARTITION BY HASH (id);
    CREATE TABLE made.part0 PARTITION OF made.parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE made.part1 PARTITION OF made.parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    RETURN tracked('parts');
END $$;

CREATE FUNCTION viewed(name text, history regclass, options text DEFAULT 'security_barrier = false') RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE VIEW made.%I WITH (%s) AS SELECT * FROM %s', name, options, history);
    RETURN 'made.' || name;
END $$;

-- Another tool's table, which has gaps and empty versions.  If it is damaged, versions also overlap, run backwards or repeat.
CREATE FUNCTION adopted(name text, damaged boolean DEFAULT false, tombstones boolean DEFAULT true) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    CALL pick_events();
    EXECUTE format($q$
        CREATE TABLE made.%I AS
        SELECT id, a, b, gone, at AS valid_from,
               CASE pick(8) WHEN 0 THEN at WHEN 1 THEN at + interval '8 hours' WHEN 2 THEN CASE WHEN $1 THEN tick(pick(12)) ELSE next END
                            WHEN 3 THEN CASE WHEN NOT $1 THEN next END ELSE next END AS valid_to
        FROM (SELECT *, lead(at) OVER (PARTITION BY id ORDER BY at) AS next FROM events ORDER BY id, at) e$q$, name || '_table') USING damaged;
    IF damaged THEN
        EXECUTE format('INSERT INTO made.%1$I SELECT * FROM made.%1$I WHERE pick(8) = 0', name || '_table');
    END IF;
    RETURN scd2_adopt('made.' || name, ('made.' || name || '_table')::regclass, '{id}', time_zone => 'UTC', ignore => '{gone}',
                      deleted_column => CASE WHEN tombstones THEN 'gone' END);
END $$;

-- Gives a history the column b of another, and checks the result against the two.
CREATE FUNCTION combined(name text, history regclass, other regclass, on_column text DEFAULT 'id', prefix text DEFAULT NULL)
RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
    view regclass := scd2_combine('made.' || name, history, other, ARRAY[on_column], '{b}', prefix);
    pairs text := format('instants i CROSS JOIN scd2_asof(NULL::%s, i.at, true) h LEFT JOIN scd2_asof(NULL::%s, i.at) o ON o.id = h.%I',
                         history, other, on_column);
BEGIN
    PERFORM expect(format('SELECT i.at, id, a, %I, _deleted FROM instants i, scd2_asof(NULL::%s, i.at, true)', concat(prefix, 'b'), view),
                   format('SELECT i.at, h.id, h.a, o.b, to_jsonb(h) @> ''{"_deleted": true}'' FROM %s', pairs));
    -- No version spans two of either history's, and no two share an id.
    PERFORM expect(format($q$SELECT c.id FROM %s JOIN scd2_asof(NULL::%s, i.at, true) c ON c.id = h.id
                             GROUP BY c.id, c._available_from HAVING count(DISTINCT (h::text, o::text)) > 1$q$, pairs, view), 'SELECT WHERE false');
    PERFORM expect(format('SELECT to_jsonb(c) -> ''_version_id'' FROM %s c WHERE _version_id IS NOT NULL GROUP BY 1 HAVING count(*) > 1', view),
                   'SELECT WHERE false');
    RETURN view;
END $$;

CREATE FUNCTION without_b(name text) RETURNS regclass LANGUAGE sql AS $$SELECT tracked(name, 'events_without_b')$$;

-- "maker" is an expression for the relation.  All that it creates must be in the schema "made", under names of its own.
CREATE TABLE kinds (kind text PRIMARY KEY, maker text);
INSERT INTO kinds VALUES ('tracked', $$tracked('h')$$), ('partitioned', 'partitioned()'),
    ('view', $$viewed('whole', tracked('under_view'))$$),
    ('barrier view', $$viewed('barrier', tracked('under_barrier'), 'security_barrier')$$),
    ('adopted', $$adopted('old')$$), ('adopted without tombstones', $$adopted('gaps', tombstones => false)$$);
INSERT INTO kinds VALUES ('adopted with damage', $$adopted('damaged', damaged => true)$$);
INSERT INTO kinds VALUES ('published', $$scd2_publish('made.published', tracked('under_published'), 'all', '{id,a,b}')$$),
    ('published from adopted', $$scd2_publish('made.published_old', adopted('under_old'), 'all')$$),
    ('published with house names', $$scd2_publish('made.house', tracked('under_house'), 'all', '{id,a,b}', from_column => 'since',
                                                  until_column => '_available_until', current_column => 'is_current', open_end => '9999-12-31')$$),
    ('published as dbt', $$scd2_publish('made.dbt', tracked('under_dbt'), 'all', '{id,a,b}', 'dbt', deleted_column => 'dbt_is_deleted')$$),
    ('published as fivetran', $$scd2_publish('made.fivetran', tracked('under_fivetran'), 'all', '{id,a,b}', 'fivetran')$$);
INSERT INTO kinds VALUES ('combined', $$combined('c1', without_b('c1a'), tracked('c1b'))$$),
    ('combined by a column', $$combined('c2', without_b('c2a'), tracked('c2b'), 'a')$$),
    ('combined with adopted', $$combined('c3', without_b('c3a'), adopted('c3b'))$$),
    ('combined with published, by a column',
     $$combined('c4', without_b('c4a'), scd2_publish('made.c4p', tracked('c4b'), 'all', '{id,b}', 'sqlmesh'), 'a')$$),
    ('combined with combined', $$combined('c5', without_b('c5a'), combined('c5c', without_b('c5b'), tracked('c5d'), 'a'))$$),
    ('combined twice', $$combined('c6', scd2_combine('made.c6c', without_b('c6a'), tracked('c6b'), columns => '{note}', prefix => 'x'), tracked('c6d'))$$),
    ('combined from published', $$combined('c7', scd2_publish('made.c7p', without_b('c7a'), 'all', '{id,a}', 'dlt'), tracked('c7b'))$$),
    ('published from combined', $$scd2_publish('made.c8p', combined('c8', without_b('c8a'), tracked('c8b')), 'all')$$);

-- What scd2_asof shows at each instant, tombstones included.  "version" is the row as text.  Of an entity's
-- live versions at one instant, "counts" is true for one: the last to start, and then to end.
CREATE TABLE states (at timestamptz, id int, a int, b text, deleted boolean, starts timestamptz,
                     version text, copy int, counts boolean);

CREATE PROCEDURE take_states(history regclass) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM states;
    EXECUTE format($q$
        INSERT INTO states
        SELECT at, id, a, b, deleted, NULL, version, row_number() OVER (PARTITION BY at, version),
               NOT deleted AND row_number() OVER (PARTITION BY at, id, deleted ORDER BY starts DESC, ends DESC) = 1
        FROM (SELECT i.at, id, a, b, v::text AS version, to_jsonb(v) -> '_available_from' AS starts,
                     (to_jsonb(v) ->> '_available_until')::timestamptz AS ends,
                     NOT EXISTS (SELECT FROM scd2_asof(NULL::%1$s, i.at) live WHERE live::text = v::text) AS deleted
              FROM instants i, scd2_asof(NULL::%1$s, i.at, true) v) s$q$, history);

    -- A published view may have another name for the start.
    UPDATE states s SET starts = (SELECT min(at) FROM states WHERE version = s.version);
END $$;

-- Compares the rows of two queries, as text and in any order.  Returns how many there are.
CREATE FUNCTION expect(query text, model text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    got text[];
    wanted text[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT q::text FROM (%s) q ORDER BY 1)', query) INTO got;
    EXECUTE format('SELECT ARRAY(SELECT q::text FROM (%s) q ORDER BY 1)', model) INTO wanted;
    IF got <> wanted THEN
        RAISE 'wrong rows from %', query USING DETAIL = format(E'too many\n%s\nmissing\n%s',
            array_to_string(ARRAY(SELECT unnest(got) EXCEPT ALL SELECT unnest(wanted)), E'\n'),
            array_to_string(ARRAY(SELECT unnest(wanted) EXCEPT ALL SELECT unnest(got)), E'\n'));
    END IF;
    RETURN cardinality(got);
END $$;

-- The first argument of a reader.  A sub-select keeps it from being inlined.
CREATE FUNCTION pick_argument(history regclass) RETURNS text LANGUAGE sql
RETURN format(CASE WHEN pick(4) = 0 THEN '(SELECT NULL::%s)' ELSE 'NULL::%s' END, history);

-- "checker" names a function of the relation.  It makes one random call, and returns how many rows it compared.
CREATE TABLE readers (reader text PRIMARY KEY, checker regproc);

CREATE FUNCTION check_between(history regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    since record := pick_moment();
    through record := pick_moment();
    include_deleted boolean := pick(2) = 0;
BEGIN
    RETURN expect(
        format('SELECT v::text FROM scd2_between(%s, %L, %L, %L) v', pick_argument(history), since.moment, through.moment, include_deleted),
        format('SELECT version FROM states WHERE at BETWEEN %L AND %L AND (%L OR NOT deleted) GROUP BY version, copy',
               coalesce(since.first, '-infinity'), coalesce(through.last, 'infinity'), include_deleted));
END $$;
INSERT INTO readers VALUES ('scd2_between', 'check_between');

CREATE FUNCTION check_diff(history regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before record := pick_moment();
    after record := pick_moment();
    fields text[] := (ARRAY[NULL, NULL, '{a}', '{b}', '{b,a}', '{}'])[1 + pick(6)];
BEGIN
    RETURN expect(
        format('SELECT change, changed_fields, version::text, old_version::text, new_version::text FROM scd2_diff(%s, %L, %L, %L)',
               pick_argument(history), before.moment, after.moment, fields),
        format($q$
            SELECT CASE WHEN o.id IS NULL THEN 'added' WHEN n.id IS NULL THEN 'removed' ELSE 'changed' END,
                   changed, coalesce(n.version, o.version), o.version, n.version
            FROM (SELECT * FROM states WHERE at = %L AND counts) o FULL JOIN (SELECT * FROM states WHERE at = %L AND counts) n USING (id),
                 LATERAL (SELECT ARRAY(SELECT field FROM (VALUES ('a', o.a IS DISTINCT FROM n.a), ('b', o.b IS DISTINCT FROM n.b)) f (field, differs)
                                       WHERE differs AND o.id = n.id AND field = ANY (%L))) c (changed)
            WHERE o.id IS NULL OR n.id IS NULL OR changed <> '{}'$q$, before.last, after.last, coalesce(fields, '{a,b}')));
END $$;
INSERT INTO readers VALUES ('scd2_diff', 'check_diff');

CREATE FUNCTION check_snapshots(history regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first_day int := nullif(pick(5), 4);
    last_day int := pick(4);
    changes_only boolean := pick(3) = 0;
    include_deleted boolean := pick(2) = 0;
BEGIN
    RETURN expect(
        format($q$SELECT period_end - date '2025-01-01', version::text FROM scd2_snapshots(%s, 'day', %L, %L, %L, %L)$q$,
               pick_argument(history), '2025-01-0' || first_day + 1, '2025-01-0' || last_day + 1, changes_only, include_deleted),
        format($q$SELECT day, version FROM generate_series(%s, %s) day JOIN states ON at = tick(3 * day + 3) - interval '1 microsecond'
                  WHERE (NOT %L OR starts >= tick(3 * day)) AND (%L OR NOT deleted)$q$,
               coalesce(first_day, 0), last_day, changes_only, include_deleted));
END $$;
INSERT INTO readers VALUES ('scd2_snapshots', 'check_snapshots');

-- Each entity at each tick, and just before it.  An entity whose versions overlap has no one state, and is left out.
CREATE VIEW sound AS SELECT DISTINCT id FROM states EXCEPT SELECT id FROM states GROUP BY id, at HAVING count(*) > 1;
CREATE VIEW steps AS
SELECT e.id, tick(n) AS at, before, after, before.deleted IS FALSE AS was_live, after.deleted IS FALSE AS is_live
FROM sound e CROSS JOIN generate_series(0, 12) n
LEFT JOIN states before ON (before.id, before.at) = (e.id, tick(n) - interval '1 microsecond')
LEFT JOIN states after ON (after.id, after.at) = (e.id, tick(n));

CREATE FUNCTION check_spans(history regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    fields text[] := (ARRAY[NULL, '{a}', '{b}', '{b,a}', '{}'])[1 + pick(5)];
BEGIN
    RETURN expect(
        format('SELECT available_from, available_until, version::text, previous::text FROM scd2_spans(%s, %L) WHERE (version).id IN (TABLE sound)',
               pick_argument(history), fields),
        format($q$
            SELECT at, next, (after).version, lag((after).version) OVER (PARTITION BY id ORDER BY at)
            FROM (SELECT *, lead(at) OVER (PARTITION BY id ORDER BY at) AS next FROM steps
                  WHERE was_live <> is_live OR is_live AND ('a' = ANY (%1$L) AND (before).a IS DISTINCT FROM (after).a
                                                            OR 'b' = ANY (%1$L) AND (before).b IS DISTINCT FROM (after).b)) s
            WHERE is_live$q$, coalesce(fields, '{a,b}')));
END $$;
INSERT INTO readers VALUES ('scd2_spans', 'check_spans');

CREATE FUNCTION check_changed_fields(history regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    fields text[] := (ARRAY[NULL, '{a}', '{b,_deleted}', '{_deleted,b,a}', '{}'])[1 + pick(5)];
    first_day date := date '2025-01-01' + nullif(pick(5), 4);
    last_day date := date '2025-01-01' + nullif(greatest(pick(5), pick(5)), 4);
BEGIN
    RETURN expect(
        format($q$SELECT available_from, day, field, old_value, new_value, version::text FROM scd2_changed_fields(%s, %L, %L, %L)
                  WHERE (version).id IN (TABLE sound)$q$, pick_argument(history), fields, first_day, last_day),
        format($q$
            SELECT s.at, day, field, old, new, coalesce((after).version, (before).version)
            FROM steps s CROSS JOIN LATERAL (SELECT (s.at AT TIME ZONE 'UTC')::date) d (day)
            LEFT JOIN LATERAL (SELECT * FROM states WHERE id = s.id AND at < s.at ORDER BY deleted, at DESC LIMIT 1) p ON true,
                 LATERAL (VALUES ('a', p.a::text, (after).a::text, is_live AND NOT p.deleted), ('b', p.b, (after).b, is_live AND NOT p.deleted),
                                 ('_deleted', (NOT was_live)::text, (NOT is_live)::text, p.id IS NOT NULL)) f (field, old, new, counts)
            WHERE f.counts AND old IS DISTINCT FROM new AND field = ANY (%L) AND day BETWEEN %L AND %L$q$,
               coalesce(fields, '{a,b}'), coalesce(first_day, '-infinity'), coalesce(last_day, 'infinity')));
END $$;
INSERT INTO readers VALUES ('scd2_changed_fields', 'check_changed_fields');

-- Makes a history of each kind, and calls each reader so many times on it.  It raises an error at the
-- first difference, and otherwise lists the readers that gave any rows.
CREATE FUNCTION drive(seed int, calls int) RETURNS TABLE (kind text, checked text) LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
    maker text;
    history regclass;
    r readers;
    compared bigint;
    total bigint;
BEGIN
    CREATE SCHEMA made;
    FOR kind, maker IN SELECT k.kind, k.maker FROM kinds k ORDER BY 1 LOOP
        PERFORM setseed(hashtext(kind || seed) / 2147483648.0);
        EXECUTE 'SELECT ' || maker INTO history;
        CALL take_states(history);
        checked := NULL;
        FOR r IN SELECT * FROM readers ORDER BY 1 LOOP
            total := 0;
            FOR n IN 1..calls LOOP
                EXECUTE format('SELECT %s($1)', r.checker) INTO compared USING history;
                total := total + compared;
            END LOOP;
            checked := concat_ws(' ', checked, CASE WHEN total > 0 THEN r.reader END);
        END LOOP;
        RETURN NEXT;
    END LOOP;
    DROP SCHEMA made CASCADE;
END $$;
