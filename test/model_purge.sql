-- A model of purged histories in event time, and a driver that checks scd2 against it.
--
-- The model never forgets an event that changed nothing.  So whatever scd2 goes on to load
-- or repair must come out as if it had not forgotten them either.  What a full purge
-- removes of an entity becomes one event at -infinity, with the values that it hands on.
CREATE SCHEMA model;
SET search_path = model, public;
\i test/short_cuts.sql

-- "sent" has the columns that a row carries.  No two rows have the same "seq".
CREATE TABLE source (id int, at timestamptz, seq int, gone boolean, a int, b int, ow int, sent text[]);
CREATE TABLE staging (LIKE source);
CREATE TABLE events (LIKE source, idle boolean DEFAULT false);
CREATE TABLE offered (LIKE source);
CREATE TABLE marks (id int, at timestamptz, absent boolean);
CREATE TABLE cutoffs (versions timestamptz, events timestamptz);
CREATE TABLE seen (what text PRIMARY KEY);

-- Where a purge has cut an entity.  "lost_until" ends the time in which it has no values to hand on.
CREATE TABLE floors (id int PRIMARY KEY, at timestamptz, blank boolean, lost_until timestamptz);

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
-- True for one in n values.  Unlike pick, it does not depend on the order in which a plan meets the rows.
CREATE FUNCTION one_in(n int, value int, salt int) RETURNS boolean LANGUAGE sql RETURN hashint4(value # salt) % n = 0;
CREATE FUNCTION hour(n float8) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2025-01-01 00:00Z' + n * interval '1 hour';
CREATE FUNCTION reach(what text) RETURNS void LANGUAGE sql AS 'INSERT INTO seen VALUES (what) ON CONFLICT DO NOTHING';

-- Each instant's leading event, with the values that have flowed into it.
CREATE VIEW flowed AS
SELECT DISTINCT ON (id, at) id, at, gone,
       (array_agg(a) FILTER (WHERE NOT gone AND 'a' = ANY (sent)) OVER w)[1] AS a,
       (array_agg(b) FILTER (WHERE NOT gone AND 'b' = ANY (sent)) OVER w)[1] AS b,
       (array_agg(ow) FILTER (WHERE NOT gone AND 'ow' = ANY (sent)) OVER w)[1] AS ow
FROM events WINDOW w AS (PARTITION BY id ORDER BY at DESC, seq DESC ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
ORDER BY id, at, seq DESC;

-- An absence is a deletion, and a return repeats the last event.
CREATE VIEW states AS
WITH f AS (TABLE flowed)
SELECT id, at, CASE WHEN gone THEN '-' ELSE ROW(a, b)::text END AS state FROM f
UNION ALL
SELECT m.id, m.at, CASE WHEN m.absent OR e.gone THEN '-' ELSE ROW(e.a, e.b)::text END
FROM marks m, LATERAL (SELECT * FROM f WHERE f.id = m.id AND f.at < m.at ORDER BY at DESC LIMIT 1) e;

CREATE VIEW versions AS
SELECT id, greatest(starts, f.at) AS starts, ends, state
FROM (SELECT id, at AS starts, lead(at) OVER w AS ends, state
      FROM (SELECT *, lag(state) OVER w AS was FROM states WINDOW w AS (PARTITION BY id ORDER BY at)) s
      WHERE state IS DISTINCT FROM was WINDOW w AS (PARTITION BY id ORDER BY at)) v
LEFT JOIN floors f USING (id)
WHERE coalesce(ends > f.at, true);

-- What scd2 remembers.
CREATE FUNCTION remembered() RETURNS TABLE (id int, at timestamptz, a int, b int, ow int) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT e.id, e._scd2_at, e.a, e.b, e.ow FROM h_scd2_events e;
END $$;

CREATE FUNCTION stored() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat((SELECT array_agg(h ORDER BY _version_id) FROM h), (SELECT array_agg(r ORDER BY r) FROM remembered() r));
END $$;

CREATE FUNCTION expect(what text, got text, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM wanted THEN
        RAISE 'wrong %', what USING DETAIL = replace(format(
            E'got    %s\nwanted %s\nsource %s\nevents %s\nmarks %s\nfloors %s\ncut-offs %s', got, wanted,
            (SELECT array_agg(s ORDER BY s) FROM source s), (SELECT array_agg(e ORDER BY e) FROM events e),
            (SELECT array_agg(m ORDER BY m) FROM marks m), (SELECT array_agg(f ORDER BY f) FROM floors f),
            (SELECT c FROM cutoffs c)), '\"', '');
    END IF;
END $$;

CREATE FUNCTION check_history(with_overwrite boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM expect('versions',
        (SELECT array_agg(ROW(id, _available_from, _available_until, CASE WHEN _deleted THEN '-' ELSE ROW(a, b)::text END)
                          ORDER BY id, _available_from) FROM h)::text,
        (SELECT array_agg(v ORDER BY id, starts) FROM versions v)::text);
    PERFORM expect('overwrite column', h.ow::text, (SELECT ow FROM flowed WHERE id = h.id ORDER BY at DESC LIMIT 1)::text)
    FROM h WHERE with_overwrite AND _available_until IS NULL AND NOT _deleted;
END $$;

-- Few entities and values, and rows that mostly change nothing.
CREATE FUNCTION fill_source(first int, last int, partial boolean, with_overwrite boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM source;
    INSERT INTO source
    SELECT pick(3), hour(first + pick(last - first + 1)), pick(2e9::int), pick(12) = 0, (pick(6) = 0)::int,
           (partial AND pick(6) = 0)::int, CASE WHEN with_overwrite THEN pick(3) END,
           CASE WHEN partial THEN (ARRAY['{a}', '{b}', '{a,ow}', '{b,ow}', '{a,b,ow}'])[1 + pick(5)] ELSE '{a,b,ow}' END::text[]
    FROM generate_series(1, pick(12));
END $$;

CREATE VIEW newest AS SELECT id, max(at) AS at FROM events WHERE isfinite(at) GROUP BY id;

-- The source's rows that are older than both the cut-off and their entity's first version.
CREATE VIEW too_old AS
SELECT s.* FROM source s, cutoffs c, (SELECT id, min(starts) FROM versions GROUP BY id) v (id, starts)
WHERE v.id = s.id AND s.at < least(c.versions, v.starts);

CREATE FUNCTION step_load(load_at timestamptz, partial boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    way text := (ARRAY['complete', 'complete', 'merge', 'merge', 'trigger'])[1 + pick(5)];
    deleted int[] := ARRAY(SELECT id FROM versions WHERE ends IS NULL AND state = '-');
    salt int := pick(1e9::int);
    old source[];
BEGIN
    -- Some exports have nothing new: just the newest row of some entities.
    IF way = 'complete' AND pick(2) = 0 THEN
        DELETE FROM source;
        INSERT INTO source SELECT DISTINCT ON (id) * FROM offered WHERE one_in(2, id, salt) ORDER BY id, at DESC, seq DESC;
    END IF;
    -- Rows come again, purged ones too, and an export has its entity's newest.
    INSERT INTO source SELECT * FROM offered WHERE one_in(10, seq, salt) AND seq NOT IN (SELECT seq FROM source);
    INSERT INTO source SELECT DISTINCT ON (id) id, at, seq, gone, a, b, ow, sent FROM events
    WHERE way = 'complete' AND isfinite(at) AND id IN (SELECT id FROM source) ORDER BY id, at DESC, seq DESC;
    DELETE FROM source s USING floors f WHERE s.id = f.id AND s.at BETWEEN f.at AND f.lost_until;
    DELETE FROM source s USING events e, newest n, cutoffs c
    WHERE partial AND (s.id, s.at) = (e.id, e.at) AND (s.id, s.at) = (n.id, n.at) AND s.seq < e.seq AND s.at < c.events;
    DELETE FROM source s USING source t WHERE s.seq = t.seq AND s.ctid < t.ctid;
    INSERT INTO offered SELECT * FROM source WHERE seq NOT IN (SELECT seq FROM offered);

    old := ARRAY(SELECT ROW(o.*)::source FROM too_old o);
    PERFORM reach('too old') WHERE cardinality(old) > 0;
    INSERT INTO events SELECT * FROM source s
    WHERE seq NOT IN (SELECT seq FROM unnest(old) UNION ALL SELECT seq FROM events)
      AND NOT EXISTS (SELECT FROM newest n, cutoffs c WHERE n.id = s.id AND s.at < least(n.at, c.events));

    IF way = 'trigger' THEN
        INSERT INTO staging TABLE source;
        RETURN;
    END IF;
    PERFORM reach('set aside') FROM scd2_merge('h', 'source', way = 'complete', load_at, allow_empty => true) WHERE rejected > 0;
    IF way = 'complete' THEN
        INSERT INTO marks
        SELECT id, load_at, state <> '-' FROM versions v
        WHERE ends IS NULL AND CASE WHEN state <> '-' THEN id NOT IN (SELECT id FROM source)
            ELSE id = ANY (deleted) AND NOT (SELECT gone FROM source WHERE id = v.id ORDER BY at DESC, seq DESC LIMIT 1)
                                    AND NOT (SELECT gone FROM flowed WHERE id = v.id ORDER BY at DESC LIMIT 1) END;

        -- An entity whose values are gone returns with those of its old rows.
        UPDATE events e SET (a, b, ow) = (
            SELECT (array_agg(a) FILTER (WHERE 'a' = ANY (sent)))[1], (array_agg(b) FILTER (WHERE 'b' = ANY (sent)))[1],
                   (array_agg(ow) FILTER (WHERE 'ow' = ANY (sent)))[1]
            FROM (SELECT * FROM unnest(old) WHERE id = e.id AND NOT gone ORDER BY at DESC, seq DESC) o)
        WHERE id IN (SELECT id FROM floors WHERE blank) AND id NOT IN (SELECT id FROM newest)
          AND (SELECT min(at) FROM marks WHERE id = e.id AND NOT absent) = load_at;
        PERFORM reach('return from a bare key') WHERE FOUND;
        UPDATE floors f SET lost_until = load_at
        WHERE partial AND blank AND lost_until IS NULL AND (SELECT min(at) FROM marks WHERE id = f.id AND NOT absent) = load_at;
    END IF;
END $$;

-- A window, or without "until" a rewind.  scd2 must refuse it or get it right.
CREATE FUNCTION step_repair(since timestamptz, until timestamptz, with_overwrite boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c cutoffs := (SELECT c FROM cutoffs c);
    firsts versions[] := ARRAY(SELECT DISTINCT ON (id) v FROM versions v ORDER BY id, starts);
    at_end text := 'SELECT array_agg(ROW(id, gone, a, b, ow, (SELECT state FROM states WHERE id = f.id AND at < $1 ORDER BY at DESC LIMIT 1)))::text
                    FROM (SELECT DISTINCT ON (id) * FROM flowed WHERE at < $1 ORDER BY id, at DESC) f';
    was text;
    result text;
    salt int := pick(1e9::int);
    must_refuse boolean;
    may_refuse boolean;
BEGIN
    IF since <= (SELECT max(lost_until) FROM floors) THEN RETURN; END IF;
    EXECUTE at_end INTO was USING until;
    INSERT INTO source SELECT id, at, seq, gone, a, b, ow, sent FROM events WHERE isfinite(at) AND NOT one_in(8, seq, salt);
    DELETE FROM source WHERE at < since OR at >= until OR until IS NULL OR seq IN (SELECT seq FROM too_old) AND one_in(2, seq, salt);
    BEGIN
        WITH removed AS (DELETE FROM events WHERE at >= since AND at < coalesce(until, 'infinity'))
        INSERT INTO events SELECT * FROM source WHERE seq NOT IN (SELECT seq FROM too_old);
        DELETE FROM marks m WHERE at >= since AND until IS NULL OR NOT EXISTS (SELECT FROM events WHERE id = m.id AND at < m.at);
        EXECUTE at_end INTO result USING until;
        must_refuse := EXISTS (SELECT FROM unnest(firsts) f WHERE starts <= c.versions
                               AND (id, starts) NOT IN (SELECT id, at FROM states));
        may_refuse := must_refuse OR until < c.events AND result IS DISTINCT FROM was
            OR EXISTS (SELECT FROM floors JOIN marks USING (id) WHERE blank AND NOT absent);

        IF until IS NULL THEN
            PERFORM scd2_rewind('h', since);
        ELSE
            PERFORM scd2_replace_window('h', 'source', since, until, allow_empty => true);
        END IF;
        PERFORM expect('refusal', 'false', must_refuse::text);
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        PERFORM expect('refusal', 'true', may_refuse::text),
                reach(CASE WHEN must_refuse THEN 'refused for versions' ELSE 'refused for events' END);
        RETURN;
    END;
    PERFORM check_history(with_overwrite AND since >= c.events);
    PERFORM reach(CASE WHEN until IS NULL THEN 'rewind' ELSE 'window' END || ' before a cut-off')
    WHERE since < greatest(c.versions, c.events);

    -- A forgotten event does not become its entity's newest.
    DELETE FROM events e WHERE idle AND at > (
        SELECT max(at) FROM (SELECT at FROM events WHERE id = e.id AND NOT idle UNION ALL
                             SELECT at FROM remembered() JOIN events USING (id, at) WHERE id = e.id) known);
END $$;

CREATE FUNCTION purge(before timestamptz, events_only boolean, OUT versions bigint, OUT events bigint) LANGUAGE plpgsql AS $$
DECLARE
    was text := stored();
    trial text := (SELECT p FROM scd2_purge('h', before, events_only, dry_run => true) p);
    got record;
BEGIN
    PERFORM expect('history after a dry run', stored(), was);
    SELECT * INTO got FROM scd2_purge('h', before, events_only);
    PERFORM expect('counts of a dry run', trial, got::text);
    was := stored();
    PERFORM expect('counts of a repeat', p::text, '(0,0,0)') FROM scd2_purge('h', before, events_only) p;
    PERFORM expect('history after a repeat', stored(), was);
    SELECT got.versions, got.events INTO versions, events;
END $$;

CREATE FUNCTION step_purge_events(before timestamptz, is_plain boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was text := (SELECT array_agg(h ORDER BY _version_id) FROM h);
    had bigint := (SELECT count(*) FROM remembered());
    got record := purge(before, true);
BEGIN
    PERFORM expect('versions', (SELECT array_agg(h ORDER BY _version_id) FROM h)::text, was),
            expect('count of events', got.events::text, (SELECT had - count(*) FROM remembered())::text);
    PERFORM reach('events purged') WHERE got.events > 0;
    UPDATE cutoffs SET events = greatest(events, before) WHERE was IS NOT NULL;
    UPDATE events e SET idle = true
    FROM (SELECT id, at, gone = lag(gone) OVER w AND lead(at) OVER w IS NOT NULL AS repeats FROM flowed
          WHERE isfinite(at) WINDOW w AS (PARTITION BY id ORDER BY at)) f
    WHERE (e.id, e.at) = (f.id, f.at) AND repeats AND e.at < before AND (e.id, e.at) NOT IN (SELECT id, starts FROM versions);
    PERFORM expect('event that changed nothing', r::text, NULL) FROM remembered() r JOIN events USING (id, at)
    WHERE is_plain AND idle AND at < before AND (id, at) NOT IN (TABLE newest);

    -- The events come again, and are neither late nor remembered.
    was := stored();
    DELETE FROM source;
    INSERT INTO source SELECT id, at, seq, gone, a, b, ow, sent FROM events WHERE isfinite(at);
    PERFORM expect('rows unchanged in a reload', unchanged::text, source_rows::text)
    FROM scd2_merge('h', 'source', on_late => 'error');
    PERFORM expect('history after a reload', stored(), was);
END $$;

CREATE FUNCTION step_purge(before timestamptz, partial boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was text := (SELECT array_agg(CASE WHEN _deleted AND _available_from <= before THEN _version_id::text ELSE h::text END
                                  ORDER BY _version_id) FROM h WHERE coalesce(_available_until > before, true));
    got record := purge(before, false);
    v record;
BEGIN
    PERFORM expect('versions that stay', array_agg(CASE WHEN _deleted AND _available_from <= before THEN _version_id::text
                                                        ELSE h::text END ORDER BY _version_id)::text, was) FROM h;
    PERFORM expect('count of versions', got.versions::text, count(*)::text) FROM versions WHERE ends <= before;
    PERFORM expect('values of a tombstone', ROW(at, seq, gone, a, b, ow, sent)::text, '(,,,,,,)'), reach('bare key')
    FROM h WHERE _deleted AND _available_from <= before;
    PERFORM expect('event of a purged version', r::text, NULL) FROM remembered() r
    WHERE at < (SELECT min(_available_from) FROM h WHERE id = r.id)
       OR NOT partial AND num_nonnulls(a, b, ow) > 0 AND EXISTS (
           SELECT FROM h WHERE id = r.id AND _deleted AND _available_from <= before AND coalesce(_available_until > r.at, true));
    PERFORM reach('versions purged') WHERE got.versions > 0;
    UPDATE cutoffs SET versions = greatest(versions, before) WHERE was IS NOT NULL;

    FOR v IN SELECT * FROM versions WHERE starts <= before AND coalesce(ends > before, true)
                                      AND id IN (SELECT id FROM versions WHERE ends <= before)
    LOOP
        WITH removed AS (DELETE FROM events WHERE id = v.id AND at < v.starts),
             kept AS (SELECT array_agg(name) AS replaced FROM events, unnest(sent) name
                      WHERE id = v.id AND at = v.starts AND NOT gone)
        INSERT INTO events
        SELECT id, '-infinity', -1 - id, false, CASE WHEN 'a' = ANY (replaced) THEN NULL ELSE a END,
               CASE WHEN 'b' = ANY (replaced) THEN NULL ELSE b END, CASE WHEN 'ow' = ANY (replaced) THEN NULL ELSE ow END, '{a,b,ow}'
        FROM flowed, kept WHERE id = v.id AND at < v.starts ORDER BY at DESC LIMIT 1;
        UPDATE events SET (a, b, ow) = (NULL, NULL, NULL) WHERE id = v.id AND at = '-infinity' AND v.state = '-' AND v.ends IS NULL;
        DELETE FROM marks WHERE id = v.id AND at < v.starts;
        DELETE FROM floors WHERE id = v.id;
        INSERT INTO floors VALUES (v.id, v.starts, v.state = '-', CASE WHEN partial AND v.state = '-' THEN v.ends END);
    END LOOP;
END $$;

-- Runs random steps on new histories, and returns the kinds of thing that happened.
CREATE FUNCTION drive(seed int, histories int, partial boolean DEFAULT false, with_overwrite boolean DEFAULT false,
                      partitioned boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SET client_min_messages = error SET search_path = model, public SET jit = off AS $$
DECLARE
    clock int;
    choice int;
    since int;
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        DROP TABLE IF EXISTS h CASCADE;
        TRUNCATE source, staging, events, offered, marks, cutoffs, floors;
        INSERT INTO cutoffs VALUES ('-infinity', '-infinity');
        IF partitioned THEN
            CREATE TABLE h (LIKE source) PARTITION BY LIST (id);
            CREATE TABLE h_0 PARTITION OF h FOR VALUES IN (0);
            CREATE TABLE h_rest PARTITION OF h DEFAULT;
        END IF;
        PERFORM scd2_track('h', 'source', '{id}', effective_column => 'at', order_by => '{seq}', deleted_column => 'gone',
                           ignore => '{sent}', overwrite => CASE WHEN with_overwrite THEN '{ow}'::text[] END,
                           on_late => 'restate', current_view => '');
        PERFORM scd2_configure('h', '{"sent_column": "sent"}') WHERE partial;
        PERFORM scd2_attach('h', 'staging');
        clock := 2;
        choice := NULL;

        FOR step IN 1..16 LOOP
            PERFORM vary_short_cuts(round);
            clock := clock + 1 + pick(2);

            -- A repair that starts or ends near a fresh cut-off of events has the most to get wrong.
            IF choice IN (3, 4) AND pick(3) > 0 THEN
                choice := pick(3);
                since := since - choice;
            ELSE
                choice := CASE WHEN step < 4 THEN 9 ELSE pick(14) END;
                since := clock - 1 - pick(least(clock, 6));
            END IF;
            PERFORM fill_source(CASE WHEN choice < 3 THEN since - 3 WHEN pick(3) > 0 THEN clock - 2 ELSE 0 END,
                                CASE WHEN choice < 3 THEN since ELSE clock END, partial, with_overwrite);
            CASE choice
                WHEN 0 THEN PERFORM step_repair(hour(since), NULL, with_overwrite);
                WHEN 1 THEN PERFORM step_repair(hour(since - 1 - pick(4)), hour(least(since + pick(5), clock)), with_overwrite);
                WHEN 2 THEN PERFORM step_repair(hour(since - 1 - pick(4)), hour(since), with_overwrite);
                WHEN 3, 4 THEN PERFORM step_purge_events(hour(since), NOT (partial OR with_overwrite));
                WHEN 5, 6 THEN PERFORM step_purge(hour(since), partial);
                ELSE PERFORM step_load(hour(clock + 0.5), partial);
            END CASE;
            PERFORM check_history(with_overwrite);
        END LOOP;
        PERFORM expect('problems', problem, NULL) FROM scd2_check('h');
    END LOOP;
    RETURN (SELECT string_agg(what, ', ' ORDER BY what COLLATE "C") FROM seen);
END $$;

RESET search_path;
