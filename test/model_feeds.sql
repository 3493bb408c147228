-- A model of partial rows and of untrusted times, and a driver that checks scd2 against it.
--
-- The model keeps every row that it has taken, with just the columns that the row carries.
-- A value is always looked up anew, in the latest of those rows.  Needs model.sql.
CREATE SCHEMA feeds;
SET search_path = feeds, model, public;

-- A row that does not lead is no event, and only gives its columns.
CREATE TABLE taken (id int, at timestamptz, rank int[], gone boolean, carried jsonb, leads boolean);
CREATE TABLE marks (id int, at timestamptz, absent boolean, UNIQUE (id, at));
CREATE TABLE batch (id int, at timestamptz, seq int, gone boolean, carried jsonb, arrival int DEFAULT 0);
CREATE TABLE sent (LIKE batch);
CREATE TABLE source (id int, at timestamptz, seq int, gone boolean, names text[], a text, b text, ow text, c text);
CREATE VIEW narrow AS SELECT id, at, seq, gone, names, a, b, ow FROM source;
CREATE TABLE options (sync boolean, latest boolean, way text);

CREATE FUNCTION flow(entity int, instant timestamptz) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT jsonb_strip_nulls(coalesce(jsonb_object_agg(key, value ORDER BY at, rank), '{}'))
            FROM taken, jsonb_each(carried) WHERE id = entity AND at <= instant);
END $$;

CREATE VIEW events AS
SELECT DISTINCT ON (id, at) id, at, rank, gone FROM taken WHERE leads ORDER BY id, at, rank DESC;

CREATE VIEW states AS
SELECT id, at, CASE WHEN NOT gone THEN flow(id, at) - 'ow' END AS live FROM events
UNION ALL
SELECT m.id, m.at, CASE WHEN NOT (m.absent OR e.gone) THEN flow(e.id, e.at) - 'ow' END
FROM marks m, LATERAL (SELECT * FROM events e WHERE e.id = m.id AND e.at <= m.at ORDER BY at DESC LIMIT 1) e
WHERE e.at < m.at;

CREATE VIEW versions AS
SELECT id, at AS starts, live
FROM (SELECT *, lag(live, 1, 'null') OVER (PARTITION BY id ORDER BY at) AS was FROM states) s
WHERE live IS DISTINCT FROM was;

-- What an older row must not change: the versions, and the values that the next instant inherits.
CREATE FUNCTION picture(entity int, instant timestamptz, newest timestamptz, hidden boolean)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat((SELECT array_agg(v ORDER BY starts) FROM versions v WHERE id = entity),
                  CASE WHEN instant = newest AND NOT hidden THEN flow(entity, newest) -> 'ow' END,
                  CASE WHEN instant < newest AND (SELECT way <> 'whole' FROM options) THEN
                      flow(entity, (SELECT min(at) FROM (SELECT id, at FROM taken UNION SELECT id, at FROM marks) x
                                    WHERE id = entity AND at > instant)) END);
END $$;

-- Takes one row unless it is late, and says whether it is.
CREATE FUNCTION take(r taken, newest timestamptz, policy text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    event events := (SELECT e FROM events e WHERE id = r.id AND at = r.at);
    hidden boolean := (SELECT way <> 'whole' FROM options)
                      AND CASE WHEN r.leads THEN r.gone ELSE event.gone IS NOT FALSE END;
    is_newer boolean := (SELECT sync FROM options) OR newest IS NULL OR r.at > newest
                        OR r.at = newest AND r.rank[1] > (SELECT max(rank[1]) FROM taken
                                                          WHERE id = r.id AND at = r.at AND rank[2] < r.rank[2]);
    was text := picture(r.id, r.at, newest, hidden);
    added tid;
BEGIN
    INSERT INTO taken VALUES (r.*) RETURNING ctid INTO added;
    IF is_newer OR picture(r.id, r.at, newest, hidden) = was THEN RETURN false; END IF;
    DELETE FROM taken WHERE ctid = added AND policy <> 'restate';
    INSERT INTO seen VALUES ('late'), (CASE WHEN hidden THEN 'hidden' WHEN r.leads THEN 'late' ELSE 'outranked' END)
    ON CONFLICT DO NOTHING;
    RETURN true;
END $$;

-- Under at_load: the instant of an entity's newest rows, or null if they say nothing new.
CREATE FUNCTION dated(entity int, instant timestamptz, newest timestamptz, load_at timestamptz)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    is_gone boolean := (SELECT gone FROM batch WHERE id = entity AND at = instant ORDER BY seq DESC LIMIT 1);
    said jsonb := (SELECT jsonb_object_agg(key, value ORDER BY seq) FROM batch, jsonb_each(carried)
                   WHERE id = entity AND at = instant);
    known jsonb := flow(entity, newest);
BEGIN
    IF instant > coalesce(newest, '-infinity') THEN RETURN instant; END IF;
    IF is_gone = (SELECT gone FROM events WHERE id = entity AND at = newest)
       AND (is_gone OR jsonb_strip_nulls(known || coalesce(said, '{}')) = known) THEN
        RETURN NULL;
    END IF;
    INSERT INTO seen VALUES ('dated') ON CONFLICT DO NOTHING;
    RETURN greatest(load_at, newest + '1 us');
END $$;

-- Takes the batch, and returns how many of its rows were late.
CREATE FUNCTION take_all(policy text, load_at timestamptz, step int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    o options := (SELECT x FROM options x);
    r record;
    instant timestamptz;
    is_first boolean;
    leads boolean;
    late int := 0;
BEGIN
    -- Rows that rank alike go on as one.  One that loses stays only for a column that it gives.
    FOR r IN
        WITH joined AS (
            SELECT id, at, seq, arrival, gone, count(*) AS copies,
                   (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM batch x, jsonb_each(x.carried)
                    WHERE (x.id, x.at, x.seq, x.arrival) = (b.id, b.at, b.seq, b.arrival)) AS carried
            FROM batch b GROUP BY id, at, seq, arrival, gone),
        ranked AS (
            SELECT *, at = max(at) OVER (PARTITION BY id) AS is_newest,
                   (SELECT max(at) FROM events WHERE id = j.id) AS newest,
                   ARRAY(SELECT key FROM joined x, jsonb_object_keys(x.carried) key
                         WHERE x.id = j.id AND (o.latest OR x.at = j.at)
                           AND (x.at, x.seq, x.arrival) > (j.at, j.seq, j.arrival)) AS given,
                   ARRAY(SELECT key FROM joined x, jsonb_object_keys(x.carried) key
                         WHERE x.id = j.id AND x.at = j.at AND (x.seq, x.arrival) > (j.seq, j.arrival)) AS claimed,
                   rank() OVER (PARTITION BY id, CASE WHEN NOT o.latest THEN at END
                                ORDER BY at DESC, seq DESC, arrival DESC) = 1 AS wins
            FROM joined j)
        SELECT *, rank() OVER (PARTITION BY id, at ORDER BY seq DESC, arrival DESC) AS place
        FROM ranked WHERE wins OR o.way <> 'whole' AND carried - given <> '{}'
        ORDER BY id, at, seq DESC, arrival DESC
    LOOP
        is_first := r.place = 1;
        IF is_first THEN
            instant := CASE WHEN policy = 'at_load' AND r.is_newest THEN dated(r.id, r.at, r.newest, load_at)
                            ELSE nullif(r.at, '-infinity') END;
        END IF;
        CONTINUE WHEN instant IS NULL;
        leads := is_first AND (o.sync OR NOT EXISTS (SELECT FROM taken WHERE id = r.id AND at = instant AND rank[1] > r.seq))
                 AND (r.is_newest OR NOT o.latest OR (r.id, instant) IN (SELECT id, at FROM events));
        DELETE FROM marks WHERE o.sync AND id = r.id AND at = instant;
        IF take((r.id, instant, CASE WHEN o.sync THEN ARRAY[step, r.seq] ELSE ARRAY[r.seq, step, r.arrival] END,
                 r.gone, r.carried - r.claimed, leads), r.newest, policy) THEN
            late := late + r.copies;
        END IF;
    END LOOP;
    RETURN late;
END $$;

-- The absences and returns of a complete load.  "was_live" has the entities that were live before it.
CREATE FUNCTION complete(load_at timestamptz, was_live int[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    sync boolean := (SELECT sync FROM options);
    r record;
    instant timestamptz;
BEGIN
    FOR r IN SELECT DISTINCT ON (id) id, at, gone, id = ANY (was_live) AS absent FROM events
             WHERE id = ANY (was_live) <> (id IN (SELECT id FROM batch)) ORDER BY id, at DESC
    LOOP
        CONTINUE WHEN NOT r.absent
            AND (sync OR r.gone OR (SELECT gone FROM batch WHERE id = r.id ORDER BY at DESC, seq DESC LIMIT 1));
        instant := CASE WHEN sync THEN load_at ELSE greatest(load_at, r.at + '1 us') END;
        CONTINUE WHEN (r.id, instant, r.absent) IN (TABLE marks);
        DELETE FROM marks WHERE id = r.id AND at = instant;
        DELETE FROM taken WHERE id = r.id AND at = instant;
        IF (SELECT live IS NOT NULL FROM states WHERE id = r.id AND at < instant ORDER BY at DESC LIMIT 1) = r.absent THEN
            INSERT INTO marks VALUES (r.id, instant, r.absent);
            INSERT INTO seen VALUES (CASE WHEN r.absent THEN 'absence' ELSE 'return' END) ON CONFLICT DO NOTHING;
        END IF;
    END LOOP;
END $$;

-- Sync time remembers no rows, so a deleted entity has only the values of its tombstone.
CREATE FUNCTION forget_hidden() RETURNS void LANGUAGE sql AS $$
    UPDATE taken t SET carried = '{}' FROM events e
    WHERE (t.id, t.at) = (e.id, e.at) AND e.gone AND e.at > (SELECT min(at) FROM events WHERE id = e.id)
$$;

-- Nor can it bring an overwritten value back.
CREATE FUNCTION forget_overwritten() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE taken t SET carried = carried || jsonb_build_object('ow', h.ow) FROM h WHERE h.id = t.id AND h._available_until IS NULL;
END $$;

CREATE FUNCTION random_row(first int, last int, columns text[]) RETURNS batch LANGUAGE sql AS $$
    SELECT pick(3), hour(first + pick(last - first + 1)), pick(3), gone,
           (SELECT coalesce(jsonb_object_agg(name, (ARRAY['1', '2', NULL])[1 + pick(CASE way WHEN 'nulls' THEN 2 ELSE 3 END)]), '{}')
            FROM unnest(columns) name WHERE NOT gone AND (way = 'whole' OR pick(2) + 0 * length(name) = 0)), 0
    FROM options, (SELECT pick(6) = 0 AS gone) kind
$$;

-- Writes the batch as a loader would.  What a row omits is null, a placeholder, or unnamed and wrong.
CREATE FUNCTION write_source() RETURNS void LANGUAGE sql AS $$
    DELETE FROM source;
    INSERT INTO source
    SELECT id, nullif(at, '-infinity'), nullif(seq, 0), gone,
           CASE way WHEN 'sent' THEN ARRAY(SELECT jsonb_object_keys(carried)) WHEN 'value' THEN '{?}' END, v.*
    FROM batch, options, LATERAL (SELECT CASE way WHEN 'value' THEN '?' WHEN 'sent' THEN 'wrong' END AS x) filler,
         jsonb_to_record(jsonb_build_object('a', x, 'b', x, 'ow', x, 'c', x) || carried) v (a text, b text, ow text, c text)
    ORDER BY random();
$$;

-- Few entities, times and values, so that they collide.  Rows of one rank do not contradict each other.
CREATE FUNCTION fill_batch(first int, last int, columns text[], untimed boolean, instant timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM batch;
    FOR i IN 1..pick(7) LOOP
        INSERT INTO batch SELECT * FROM random_row(first, last, columns);
    END LOOP;
    INSERT INTO batch SELECT * FROM sent WHERE random() * (SELECT count(*) FROM sent) < 1 AND carried - columns = '{}';
    UPDATE batch SET at = coalesce(instant, '-infinity') WHERE instant IS NOT NULL OR untimed AND pick(5) = 0;
    DELETE FROM batch x USING batch y WHERE (x.id, x.at, x.seq) = (y.id, y.at, y.seq) AND x.ctid < y.ctid
                                        AND (x.gone <> y.gone OR x.carried || y.carried <> y.carried || x.carried);
    INSERT INTO sent SELECT * FROM batch WHERE isfinite(at);
    PERFORM write_source();
END $$;

CREATE FUNCTION expect(what text, got text, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM wanted THEN
        RAISE 'wrong %', what USING DETAIL = format(E'got    %s\nwanted %s\nbatch\n%s\ntaken\n%s\nmarks %s\noptions %s', got, wanted,
            (SELECT string_agg(b::text, E'\n' ORDER BY b) FROM batch b), (SELECT string_agg(t::text, E'\n' ORDER BY t) FROM taken t),
            (SELECT array_agg(m ORDER BY m) FROM marks m), (SELECT o FROM options o));
    END IF;
END $$;

CREATE FUNCTION tracked(version jsonb) RETURNS jsonb LANGUAGE sql
RETURN jsonb_strip_nulls(jsonb_build_object('a', version -> 'a', 'b', version -> 'b', 'c', version -> 'c'));

CREATE FUNCTION check_history(step text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM expect(format('versions of %s after %s', entity, step),
        (SELECT array_agg(ROW(id, _available_from, CASE WHEN NOT _deleted THEN tracked(to_jsonb(h)) END) ORDER BY _available_from)
         FROM h WHERE id = entity)::text,
        (SELECT array_agg(v ORDER BY starts) FROM versions v WHERE id = entity)::text)
    FROM generate_series(0, 2) entity;
    PERFORM expect(format('overwrite column of %s after %s', id, step), ow, flow(id, (SELECT max(at) FROM events WHERE id = h.id)) ->> 'ow')
    FROM h WHERE _available_until IS NULL AND NOT _deleted;
    PERFORM expect('tombstone after ' || step, tracked(to_jsonb(t))::text, tracked(to_jsonb(h))::text)
    FROM h JOIN h t ON t.id = h.id AND t._available_from = h._available_until WHERE t._deleted;
    PERFORM expect('findings after ' || step, c::text, NULL) FROM scd2_check('h') c;
END $$;

CREATE FUNCTION stored() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT array_agg(h ORDER BY _version_id) FROM h);
END $$;

CREATE FUNCTION step_merge(relation regclass, policy text, load_at timestamptz, step int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_complete boolean := pick(4) = 0 AND policy <> 'error';
    was_live int[] := ARRAY(SELECT id FROM h WHERE _available_until IS NULL AND NOT _deleted);
    call text := format('SELECT to_jsonb(m) - ''run_id'' FROM scd2_merge(''h'', %L, %L, %L::timestamptz, allow_empty => true,'
                        ' on_late => %L, dry_run => $1) m', relation, is_complete, load_at, policy);
    late int;
    dry jsonb;
    got jsonb;
    was text;
BEGIN
    BEGIN
        late := take_all(policy, load_at, step);
        IF is_complete THEN PERFORM complete(load_at, was_live); END IF;
        EXECUTE call INTO dry USING true;
        EXECUTE call INTO got USING false;
        PERFORM expect('late rows let through', late::text, '0') WHERE policy = 'error';
    EXCEPTION WHEN integrity_constraint_violation THEN
        IF policy <> 'error' OR late = 0 THEN RAISE; END IF;
        INSERT INTO seen VALUES ('error') ON CONFLICT DO NOTHING;
        RETURN;
    END;
    PERFORM expect('counts of a dry run', dry::text, got::text);
    PERFORM expect('rows counted', sum(value::int)::text, (SELECT count(*) FROM batch)::text)
    FROM jsonb_each(got - '{at,source_rows}'::text[]) HAVING NOT is_complete;
    PERFORM check_history(format('a merge under %s at %s, complete %s', policy, load_at, is_complete));

    was := stored();
    EXECUTE call USING false;
    PERFORM expect('history after a repeat under ' || policy, stored(), was);
END $$;

-- Rejects and then replays, which must come to the same as restating.
CREATE FUNCTION step_replay(relation regclass, load_at timestamptz, step int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM take_all('restate', load_at, step);
    INSERT INTO seen SELECT 'replay' FROM scd2_merge('h', relation, at => load_at, on_late => 'reject') WHERE rejected > 0
    ON CONFLICT DO NOTHING;
    PERFORM scd2_replay('h');
    PERFORM expect('rejects after a replay', count(*)::text, '0') FROM scd2_rejects('h');
END $$;

CREATE FUNCTION step_window(relation regclass, since timestamptz, until timestamptz, step int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM taken WHERE at >= since AND at < until;
    DELETE FROM batch WHERE NOT (at >= since AND at < until) OR until = 'infinity';
    IF until = 'infinity' THEN
        DELETE FROM marks WHERE at >= since;
        PERFORM scd2_rewind('h', since);
        PERFORM forget_overwritten() FROM options WHERE sync;
        DELETE FROM taken WHERE NOT EXISTS (TABLE h);
    ELSE
        PERFORM write_source(), take_all('restate', NULL, step);
        PERFORM scd2_replace_window('h', relation, since, until, allow_empty => true);
    END IF;
    DELETE FROM marks m WHERE NOT EXISTS (SELECT FROM events WHERE id = m.id AND at <= m.at);
    INSERT INTO seen VALUES (CASE until WHEN 'infinity' THEN 'rewind' ELSE 'window' END) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION step_trigger(load_at timestamptz, step int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM take_all('restate', load_at, step);
    INSERT INTO staging SELECT id, at, seq, gone, names, a, b, ow FROM source;
    INSERT INTO seen VALUES ('trigger') ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION start_history(sync boolean, latest boolean, way text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE taken, marks, sent, source, batch, options;
    INSERT INTO options VALUES (sync, latest, way);
    DROP TABLE IF EXISTS h, staging CASCADE;
    CREATE TABLE staging (LIKE narrow);
    PERFORM scd2_track('h', 'narrow', '{id}', effective_column => CASE WHEN NOT sync THEN 'at' END, order_by => '{seq}',
                       deleted_column => 'gone', ignore => '{at,names}', overwrite => '{ow}', on_late => 'restate',
                       dedupe => CASE WHEN latest THEN 'latest' END, current_view => '');
    PERFORM scd2_configure('h', CASE way WHEN 'nulls' THEN '{"keep_if_null": ["*"]}' WHEN 'value' THEN '{"keep_if_value": "?"}'
                                         WHEN 'sent' THEN '{"sent_column": "names"}' ELSE '{}' END::jsonb);
    PERFORM scd2_attach('h', 'staging');
END $$;

-- Runs random steps on new histories, and returns the kinds of case that they reached.
-- Under "growing" the source gains a column, and sometimes lacks it again; that is for 'restate' alone.
CREATE FUNCTION drive(seed int, histories int, policies text[] DEFAULT '{restate}', sync boolean DEFAULT false,
                      latest boolean DEFAULT false, whole boolean DEFAULT false, growing boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SET jit = off SET client_min_messages = error SET search_path = feeds, model, public AS $$
DECLARE
    policy text;
    choice int;
    clock int;
    since int;
    is_wide boolean;
    relation regclass;
    load_at timestamptz;
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        PERFORM start_history(sync, latest, CASE WHEN whole THEN 'whole' ELSE ('{nulls,value,sent}'::text[])[1 + round % 3] END);
        clock := 3;
        PERFORM force_workers(has_workers(round));
        FOR step IN 1..12 LOOP
            PERFORM before_each_step(round, step);
            policy := policies[1 + pick(cardinality(policies))];
            choice := CASE WHEN sync AND step > 9 THEN 3 WHEN policy = 'restate' THEN pick(9) ELSE 9 END;
            clock := clock + pick(2);
            since := pick(clock + 1);
            load_at := CASE WHEN sync AND step > 9 THEN now() ELSE hour(clock) END;
            is_wide := growing AND step > 3 AND choice <> 3 AND pick(4) > 0;
            relation := CASE WHEN is_wide THEN 'source' ELSE 'narrow' END;
            PERFORM fill_batch(0, clock + 1, CASE WHEN is_wide THEN '{a,b,ow,c}' ELSE '{a,b,ow}' END::text[],
                               policy = 'at_load', CASE WHEN sync THEN load_at END);

            IF choice = 0 THEN
                PERFORM step_window(relation, hour(since), 'infinity', step);
            ELSIF choice = 1 AND NOT sync AND NOT latest THEN
                PERFORM step_window(relation, hour(since), hour(since + 1 + pick(4)), step);
            ELSIF choice = 2 AND NOT sync AND NOT latest THEN
                PERFORM step_replay(relation, load_at, step);
            ELSIF choice = 3 AND (NOT sync OR step > 9) THEN
                PERFORM step_trigger(load_at, step);
            ELSE
                PERFORM step_merge(relation, policy, load_at, step);
            END IF;
            PERFORM forget_hidden() WHERE sync;
            PERFORM check_history(format('step %s of round %s, choice %s since %s', step, round, choice, since));
            PERFORM forget_overwritten() WHERE sync;
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
    RETURN (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

-- Loads one set of partial rows in random batches, some twice.  Each order must give the model's history.
CREATE FUNCTION shuffle(seed int, tries int) RETURNS bigint
LANGUAGE plpgsql SET jit = off SET client_min_messages = error SET search_path = feeds, model, public AS $$
BEGIN
    PERFORM setseed(1.0 / seed), start_history(false, false, 'sent');
    FOR n IN 1..60 LOOP
        INSERT INTO sent SELECT id, at, n, gone, carried FROM random_row(0, 9, '{a,b,ow}');
    END LOOP;
    INSERT INTO taken SELECT id, at, ARRAY[seq], gone, carried, true FROM sent;

    FOR try IN 1..tries LOOP
        PERFORM scd2_rewind('h', hour(0));
        UPDATE sent SET arrival = pick(try);
        FOR part IN 0..try - 1 LOOP
            DELETE FROM batch;
            INSERT INTO batch SELECT * FROM sent WHERE arrival = part OR pick(20) = 0;
            PERFORM write_source(), scd2_merge('h', 'narrow');
        END LOOP;
        PERFORM check_history('try ' || try);
    END LOOP;
    RETURN (SELECT count(*) FROM versions);
END $$;

RESET search_path;
