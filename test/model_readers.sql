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
CREATE FUNCTION tracked(name text) RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
    history regclass := scd2_track('made.' || name, 'events', '{id}', 'UTC', 'at', ignore => '{note}', deleted_column => 'gone');
BEGIN
    CALL pick_events();
    PERFORM scd2_merge(history, 'events');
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

-- "maker" is an expression for the relation.  All that it creates must be in the schema "made", under names of its own.
CREATE TABLE kinds (kind text PRIMARY KEY, maker text);
INSERT INTO kinds VALUES ('tracked', $$tracked('h')$$), ('partitioned', 'partitioned()'),
    ('view', $$viewed('whole', tracked('under_view'))$$),
    ('barrier view', $$viewed('barrier', tracked('under_barrier'), 'security_barrier')$$),
    ('adopted', $$adopted('old')$$), ('adopted without tombstones', $$adopted('gaps', tombstones => false)$$);
INSERT INTO kinds VALUES ('adopted with damage', $$adopted('damaged', damaged => true)$$);
INSERT INTO kinds VALUES ('published', $$scd2_publish('made.published', tracked('under_published'), 'all', '{id,a,b}')$$),
    ('published from adopted', $$scd2_publish('made.published_old', adopted('under_old'), 'all')$$);

-- What scd2_asof shows at each instant, tombstones included.  "version" is the row as text.  Of an entity's
-- live versions at one instant, "counts" is true for one: the last to start, and then to end.
CREATE TABLE states (at timestamptz, id int, a int, b text, deleted boolean, starts timestamptz, ends timestamptz,
                     version text, copy int, counts boolean);

CREATE PROCEDURE take_states(history regclass) LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM states;
    EXECUTE format($q$
        INSERT INTO states
        SELECT i.at, id, a, b, _deleted, _available_from, _available_until, v::text, row_number() OVER (PARTITION BY i.at, v::text),
               NOT _deleted AND row_number() OVER (PARTITION BY i.at, id, _deleted ORDER BY _available_from DESC, _available_until DESC) = 1
        FROM instants i, scd2_asof(NULL::%s, i.at, true) v$q$, history);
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
        RAISE 'wrong rows from %', query USING DETAIL = format(E'got    %s\nwanted %s', got, wanted);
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
