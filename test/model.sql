-- A model of scd2 for property tests, and a driver that checks scd2 against it.
--
-- The model shares nothing with the C code.  It keeps every event, derives all
-- versions anew whenever asked, and learns what a row does by trying it.
CREATE SCHEMA model;
SET search_path = model, public;
\i test/short_cuts.sql

CREATE TABLE events (id int, at timestamptz, seq int, gone boolean, v text, ow int, UNIQUE (id, at));
CREATE TABLE marks (id int, at timestamptz, absent boolean, UNIQUE (id, at));
CREATE TABLE rejects (LIKE events, arrival int, UNIQUE NULLS NOT DISTINCT (id, at, seq, gone, v, ow));
CREATE TABLE source (LIKE events, noise float8);
CREATE TABLE input (LIKE events, arrival int);
CREATE TABLE outcomes (id int, at timestamptz, outcome text, n bigint);
CREATE TABLE before (id int, starts timestamptz, gone boolean, v text, version_id bigint, whole text);
CREATE TABLE seen (what text PRIMARY KEY);

-- An absence is a deletion; a return repeats the last event; an event hides a mark.
CREATE VIEW states AS
SELECT id, at, gone, v FROM events
UNION ALL
SELECT m.id, m.at, m.absent OR e.gone, e.v
FROM marks m, LATERAL (SELECT * FROM events e WHERE e.id = m.id AND e.at <= m.at ORDER BY at DESC LIMIT 1) e
WHERE e.at < m.at;

CREATE VIEW versions AS
SELECT id, at AS starts, lead(at) OVER w AS ends, gone,
       CASE WHEN gone THEN lag(v, 1, v) OVER w ELSE v END AS v
FROM (SELECT *, lag(gone) OVER w AS was_gone, lag(v) OVER w AS old_v
      FROM states WINDOW w AS (PARTITION BY id ORDER BY at)) s
WHERE gone IS DISTINCT FROM was_gone OR (NOT gone AND v IS DISTINCT FROM old_v)
WINDOW w AS (PARTITION BY id ORDER BY at);

-- A tombstone's values follow from the rest, and are checked with the whole.
CREATE FUNCTION picture(entity int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(ROW(starts, gone, CASE WHEN NOT gone THEN v END)::text, ' ' ORDER BY starts)
            FROM versions WHERE id = entity);
END $$;

CREATE FUNCTION put(e events) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM events WHERE id = e.id AND at = e.at;
    INSERT INTO events VALUES (e.*);
END $$;

-- What one row does.  "newest" is its entity's newest event before the load.
CREATE FUNCTION take(e events, newest timestamptz, on_late text, sync boolean, forced boolean, step int)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    old events := (SELECT x FROM events x WHERE id = e.id AND at = e.at);
    was text := picture(e.id);
    earlier versions := (SELECT x FROM versions x WHERE id = e.id AND starts < e.at ORDER BY starts DESC LIMIT 1);
    rank int := CASE WHEN old.id IS NULL THEN 1 WHEN sync THEN 0
                     ELSE sign(coalesce(e.seq, -1) - coalesce(old.seq, -1)) END;
    changes boolean;
    overwrites boolean := NOT e.gone AND e.ow IS DISTINCT FROM old.ow AND e.at = newest;
    late boolean;
BEGIN
    IF rank < 0 AND NOT forced THEN RETURN 'unchanged'; END IF;
    PERFORM put(e);
    DELETE FROM marks WHERE sync AND id = e.id AND at = e.at;
    changes := picture(e.id) IS DISTINCT FROM was;
    late := NOT sync AND (changes AND e.at < newest OR rank = 0 AND (changes OR overwrites));

    IF late AND on_late <> 'restate' THEN
        DELETE FROM events WHERE id = e.id AND at = e.at;
        INSERT INTO events SELECT old.* WHERE old.id IS NOT NULL;
        INSERT INTO rejects VALUES (e.*, step)
        ON CONFLICT (id, at, seq, gone, v, ow) DO UPDATE SET arrival = step;
        RETURN 'rejected';
    END IF;
    -- A repeat that shows nowhere is not stored.
    IF rank = 0 AND NOT (late OR sync) THEN PERFORM put(old); END IF;
    IF rank <> 0 OR late THEN
        DELETE FROM rejects WHERE id = e.id AND at = e.at AND coalesce(seq, -1) <= coalesce(e.seq, -1);
    END IF;
    IF rank = 0 THEN INSERT INTO seen VALUES ('tie') ON CONFLICT DO NOTHING; END IF;

    RETURN CASE
        WHEN late THEN 'restated'
        WHEN NOT changes THEN 'unchanged'
        WHEN (e.id, e.at) IN (SELECT id, starts FROM before) THEN 'restated'
        WHEN (e.id, e.at) NOT IN (SELECT id, starts FROM versions) THEN 'restated'
        WHEN e.gone THEN 'deleted'
        WHEN earlier.id IS NULL THEN 'inserted'
        WHEN earlier.gone THEN 'revived'
        ELSE 'changed' END;
END $$;

-- Takes the rows in "input", and notes each one's outcome.
CREATE FUNCTION take_all(on_late text, sync boolean, latest boolean, forced boolean, step int)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    r record;
    outcome text;
BEGIN
    FOR r IN
        WITH ranked AS (
            SELECT *, rank() OVER (PARTITION BY id, CASE WHEN NOT latest THEN at END
                                   ORDER BY at DESC, seq DESC NULLS LAST, arrival DESC) = 1 AS wins
            FROM input)
        SELECT id, at, wins, count(*) AS n, (array_agg(ROW(id, at, seq, gone, v, ow)::events))[1] AS e,
               count(DISTINCT CASE WHEN gone THEN '' ELSE ROW(v, ow)::text END) > 1 AS disputed,
               (SELECT max(at) FROM events WHERE id = ranked.id) AS newest
        FROM ranked GROUP BY id, at, wins ORDER BY id, at
    LOOP
        outcome := CASE WHEN NOT r.wins THEN 'unchanged' WHEN r.disputed THEN 'invalid'
                        ELSE take(r.e, r.newest, on_late, sync, forced, step) END;
        -- A row is listed once, so a late one that is now disputed is late no longer.
        DELETE FROM rejects x USING input i
        WHERE outcome = 'invalid' AND (i.id, i.at, x.id, x.at) = (r.id, r.at, r.id, r.at)
          AND (x.seq, x.seq, x.gone, x.v, x.ow) IS NOT DISTINCT FROM ((r.e).seq, i.seq, i.gone, i.v, i.ow);
        INSERT INTO outcomes VALUES
            (r.id, CASE WHEN r.wins AND NOT r.disputed THEN r.at END, outcome, 1),
            (r.id, NULL, CASE WHEN outcome IN ('rejected', 'invalid') THEN outcome ELSE 'unchanged' END, r.n - 1);
    END LOOP;
END $$;

-- The absences and returns of a complete load.
CREATE FUNCTION complete(load_at timestamptz, sync boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    r record;
    instant timestamptz;
    last record;
    was text;
BEGIN
    FOR r IN SELECT DISTINCT ON (id) id, gone, id IN (SELECT id FROM input) AS present
             FROM before ORDER BY id, starts DESC
    LOOP
        CONTINUE WHEN r.gone <> r.present OR (r.gone AND sync);
        instant := CASE WHEN sync THEN load_at
                        ELSE greatest(load_at, (SELECT max(at) + '1 us' FROM events WHERE id = r.id)) END;
        IF r.gone THEN
            SELECT o.ctid, o.at, o.outcome INTO last FROM outcomes o WHERE id = r.id AND at IS NOT NULL ORDER BY at DESC;
            CONTINUE WHEN NOT FOUND OR last.outcome = 'rejected'
                OR (SELECT gone FROM input WHERE id = r.id AND at = last.at ORDER BY seq DESC NULLS LAST LIMIT 1)
                OR (SELECT gone FROM events WHERE id = r.id ORDER BY at DESC LIMIT 1);
        END IF;
        CONTINUE WHEN (r.id, instant, NOT r.gone) IN (TABLE marks);

        -- An opposite mark of that instant is cancelled, and a new one made if it is still needed.
        DELETE FROM marks WHERE id = r.id AND at = instant;
        was := CASE WHEN FOUND THEN 'restated' END;
        DELETE FROM events WHERE id = r.id AND at = instant;
        was := CASE WHEN FOUND THEN 'restated' ELSE was END;
        IF (SELECT gone FROM states WHERE id = r.id AND at < instant ORDER BY at DESC LIMIT 1) = r.gone THEN
            INSERT INTO marks VALUES (r.id, instant, NOT r.gone);
            was := 'revived';
        END IF;

        CONTINUE WHEN was IS NULL;
        INSERT INTO seen VALUES (CASE WHEN r.gone THEN 'return' ELSE 'absence' END) ON CONFLICT DO NOTHING;
        IF r.gone THEN
            UPDATE outcomes SET outcome = was WHERE ctid = last.ctid;
        ELSE
            INSERT INTO outcomes VALUES (r.id, NULL, 'deleted', 1);
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION hour(n int) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2025-01-01 00:00Z' + n * interval '1 hour';

-- Few entities, times and values, so that they collide.
CREATE FUNCTION fill_source(first int, last int, with_overwrite boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM source;
    INSERT INTO source
    SELECT id, at, seq, gone, CASE WHEN gone THEN 'd' || extract(hour FROM at) ELSE (ARRAY['A', 'B', NULL])[1 + pick(3)] END,
           CASE WHEN with_overwrite AND NOT gone THEN pick(2) END, random()
    FROM (SELECT pick(4) AS id, hour(first + pick(last - first + 1)) AS at, nullif(pick(3), 0) AS seq, pick(6) = 0 AS gone
          FROM generate_series(1, pick(7))) r;
    -- Exports repeat what is known, and themselves.
    INSERT INTO source SELECT DISTINCT ON (id) *, random() FROM events WHERE pick(3) = 0 ORDER BY id, at DESC;
    INSERT INTO source SELECT * FROM source WHERE pick(8) = 0;
END $$;

CREATE FUNCTION expect(what text, got text, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM wanted THEN
        RAISE 'wrong %', what USING DETAIL = format(E'got    %s\nwanted %s\nsource %s\nbefore %s\nmarks %s', got, wanted,
            (SELECT array_agg(s ORDER BY s) FROM source s), (SELECT array_agg(whole ORDER BY id, starts) FROM before),
            (SELECT array_agg(m ORDER BY m) FROM marks m));
    END IF;
END $$;

CREATE FUNCTION stored() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat((SELECT array_agg(h ORDER BY _version_id) FROM h),
                  (SELECT array_agg(r) FROM scd2_rejects('h') r));
END $$;

CREATE FUNCTION check_history(with_overwrite boolean, may_remove boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM expect('versions',
        (SELECT array_agg(ROW(id, _available_from, _available_until, _deleted, v) ORDER BY id, _available_from) FROM h)::text,
        (SELECT array_agg(x ORDER BY id, starts) FROM versions x)::text);
    PERFORM expect('overwrite column', h.ow::text, (SELECT ow FROM events WHERE id = h.id ORDER BY at DESC LIMIT 1)::text)
    FROM h WHERE with_overwrite AND _available_until IS NULL AND NOT _deleted;
    PERFORM expect('late rejects',
        (SELECT count(*) FROM scd2_rejects('h') WHERE reason LIKE '%late%')::text, (SELECT count(*) FROM rejects)::text);

    PERFORM expect('id of a version that stayed', h._version_id::text, b.version_id::text)
    FROM h JOIN before b ON (h.id, h._available_from, h._deleted) = (b.id, b.starts, b.gone) AND h.v IS NOT DISTINCT FROM b.v;
    PERFORM expect('id of a version corrected in place', (_version_id IN (SELECT version_id FROM before))::text, 'true')
    FROM h WHERE (id, _available_from) IN (SELECT id, starts FROM before);
    PERFORM expect('owner of an old id', h.id::text, (SELECT id FROM before WHERE version_id = h._version_id)::text)
    FROM h WHERE _version_id <= (SELECT max(version_id) FROM before);
    PERFORM expect('fate of a version that nothing corrected', (SELECT ROW(_deleted, _deleted OR v IS NOT DISTINCT FROM b.v,
                   _available_from <= b.starts) FROM h WHERE _version_id = b.version_id)::text, ROW(b.gone, true, true)::text)
    FROM before b WHERE NOT may_remove;
END $$;

CREATE FUNCTION check_counts(got jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM expect('count of ' || name, got ->> name,
                   (SELECT coalesce(sum(n), 0) FROM outcomes WHERE replace(outcome, 'invalid', 'rejected') = name)::text)
    FROM unnest('{inserted,changed,deleted,revived,restated,unchanged,rejected}'::text[]) name;
    PERFORM expect('source_rows', got ->> 'source_rows', (SELECT count(*) FROM input)::text);
    INSERT INTO seen SELECT outcome FROM outcomes WHERE n > 0 ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION step_merge(load_at timestamptz, sync boolean, latest boolean, step int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_complete boolean := pick(3) = 0;
    policy text := (ARRAY['restate', 'restate', 'reject', 'error'])[1 + pick(4)];
    call text := format('SELECT to_jsonb(m) FROM scd2_merge(''h'', ''source'', %L, %L::timestamptz, allow_empty => true,'
                        ' on_late => %L, dry_run => $1) m', is_complete, load_at, policy);
    was text := stored();
    got jsonb;
BEGIN
    INSERT INTO input SELECT id, CASE WHEN sync THEN load_at ELSE at END, seq, gone, v, ow FROM source;
    BEGIN
        PERFORM take_all(policy, sync, latest, false, step);
        IF is_complete THEN PERFORM complete(load_at, sync); END IF;
        IF policy = 'error' AND 'rejected' IN (SELECT outcome FROM outcomes) THEN RAISE no_data_found; END IF;
    EXCEPTION WHEN no_data_found THEN
        BEGIN
            EXECUTE call USING false;
            RAISE 'a late row was not refused';
        EXCEPTION WHEN integrity_constraint_violation THEN
            INSERT INTO seen VALUES ('error') ON CONFLICT DO NOTHING;
            RETURN;
        END;
    END;

    EXECUTE call INTO got USING true;
    PERFORM check_counts(got), expect('history after a dry run', stored(), was);
    EXECUTE call INTO got USING false;
    PERFORM check_counts(got);
    was := stored();
    EXECUTE call USING false;
    PERFORM expect('history after a repeat', stored(), was);
END $$;

CREATE FUNCTION step_replay(step int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH taken AS (DELETE FROM rejects RETURNING *) INSERT INTO input TABLE taken;
    PERFORM take_all('restate', false, false, false, step);
    PERFORM check_counts(to_jsonb(r)) FROM scd2_replay('h') r;
    INSERT INTO seen SELECT 'replay' FROM input ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION forget(since timestamptz, until timestamptz) RETURNS void LANGUAGE sql AS $$
    DELETE FROM events WHERE at >= since AND at < until;
    DELETE FROM marks WHERE at >= since AND until = 'infinity';
    DELETE FROM rejects WHERE at >= since AND at < until;
$$;

CREATE FUNCTION step_window(since timestamptz, until timestamptz, step int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was text;
BEGIN
    DELETE FROM source a USING source b WHERE (a.id, a.at, coalesce(a.seq, -1)) = (b.id, b.at, coalesce(b.seq, -1)) AND a.ctid < b.ctid;
    INSERT INTO input SELECT id, at, seq, gone, v, ow FROM source WHERE at >= since AND at < until;
    PERFORM forget(since, until), take_all('restate', false, false, true, step);
    PERFORM expect('source_rows', source_rows::text, (SELECT count(*) FROM input)::text),
            expect('sum of counts', (inserted + changed + deleted + revived + restated + unchanged + rejected)::text, source_rows::text)
    FROM scd2_replace_window('h', 'source', since, until, allow_empty => true);
    was := (SELECT array_agg(h ORDER BY _version_id) FROM h);
    PERFORM scd2_replace_window('h', 'source', since, until, allow_empty => true);
    PERFORM expect('history after a repeat', (SELECT array_agg(h ORDER BY _version_id) FROM h)::text, was);
    INSERT INTO seen VALUES ('window') ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION step_rewind(since timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM forget(since, 'infinity');
    PERFORM expect('counts', r::text, (SELECT ROW(count(*), count(DISTINCT id) FILTER (WHERE id IN (SELECT id FROM events)))
                                       FROM before WHERE starts >= since)::text)
    FROM scd2_rewind('h', since) r;
    INSERT INTO seen VALUES ('rewind') ON CONFLICT DO NOTHING;
END $$;

-- Runs before each history is tracked.  A test may replace it, to make the table "h" itself.
CREATE FUNCTION make_table(round int) RETURNS void LANGUAGE sql AS '';

-- The drivers call these before each step, and after a history's last.  A test may replace them.
CREATE FUNCTION before_each_step(round int, step int) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION after_last_step() RETURNS void LANGUAGE sql AS '';

-- Runs random steps on new histories, and returns the kinds of thing that happened.
CREATE FUNCTION drive(seed int, histories int, sync boolean DEFAULT false, latest boolean DEFAULT false,
                      with_overwrite boolean DEFAULT false, partitioned boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SET client_min_messages = error SET search_path = model, public AS $$
DECLARE
    clock int;
    choice int;
    since int;
    may_remove boolean;
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        TRUNCATE events, marks, rejects, source, input, outcomes, before;
        DROP TABLE IF EXISTS h CASCADE;
        PERFORM make_table(round);
        IF partitioned THEN
            CREATE TABLE h (LIKE source) PARTITION BY LIST (v);
            CREATE TABLE h_a PARTITION OF h FOR VALUES IN ('A');
            CREATE TABLE h_rest PARTITION OF h DEFAULT;
        END IF;
        PERFORM scd2_track('h', 'source', '{id}', effective_column => CASE WHEN NOT sync THEN 'at' END,
            order_by => '{seq}', deleted_column => 'gone', ignore => '{noise,at}', overwrite => '{ow}',
            dedupe => CASE WHEN latest THEN 'latest' END, on_invalid => 'reject', current_view => '');
        clock := 4;

        FOR step IN 1..14 LOOP
            PERFORM before_each_step(round, step);
            PERFORM vary_short_cuts(round);
            DELETE FROM input;
            DELETE FROM outcomes;
            DELETE FROM before;
            INSERT INTO before SELECT id, _available_from, _deleted, v, _version_id, h FROM h;
            clock := clock + pick(3);
            since := pick(clock + 1);
            -- In sync time a rewind cannot restore overwritten values.
            choice := CASE WHEN with_overwrite AND sync THEN 1 + pick(9) ELSE pick(10) END;
            PERFORM fill_source(CASE WHEN sync THEN clock WHEN pick(2) = 0 THEN clock - 2 ELSE 0 END,
                                clock + CASE WHEN sync THEN 0 ELSE 1 END, with_overwrite);
            may_remove := choice < 3 OR EXISTS (TABLE marks) OR EXISTS (
                SELECT FROM source s JOIN events e ON e.id = s.id AND e.at = CASE WHEN sync THEN hour(clock) ELSE s.at END)
                OR sync AND hour(clock) IN (SELECT starts FROM before);

            IF choice = 0 THEN
                PERFORM step_rewind(hour(since));
            ELSIF choice = 1 AND NOT sync THEN
                PERFORM step_window(hour(since), hour(since + 1 + pick(5)), step);
            ELSIF choice = 2 AND NOT sync THEN
                PERFORM step_replay(step);
            ELSE
                PERFORM step_merge(hour(CASE WHEN NOT sync AND pick(6) = 0 THEN since ELSE clock END), sync, latest, step);
            END IF;

            DELETE FROM marks m WHERE NOT EXISTS (SELECT FROM events WHERE id = m.id AND at <= m.at);
            PERFORM check_history(with_overwrite, may_remove);
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
    RETURN (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

-- One random statement on "staging", and the same in the model, where a mirror is a complete load.
CREATE FUNCTION step_write(sync boolean, mirror boolean, with_overwrite boolean, step int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    choice int := pick(8);
BEGIN
    DELETE FROM input;
    DELETE FROM outcomes;
    DELETE FROM before;
    INSERT INTO before SELECT id, _available_from, _deleted, v, _version_id, h FROM h;
    PERFORM fill_source(0, 6 + step / 2, with_overwrite);
    DELETE FROM source a USING source b WHERE a.id = b.id AND a.ctid < b.ctid AND (mirror OR pick(3) = 0);
    -- At one instant, one delete row repeats another whatever its values.
    UPDATE source SET v = 'd' WHERE gone AND sync;

    IF choice = 0 THEN
        TRUNCATE staging;
    ELSIF choice = 1 THEN
        DELETE FROM staging WHERE pick(2) = 0;
    ELSIF choice = 2 AND mirror THEN
        UPDATE staging SET id = (id + 1) % 4 WHERE (id + 1) % 4 NOT IN (SELECT id FROM staging);
    ELSIF choice = 3 AND mirror THEN
        WITH removed AS (DELETE FROM staging RETURNING id)
        INSERT INTO staging SELECT * FROM source WHERE (SELECT count(*) FROM removed) >= 0;
    ELSIF mirror THEN
        INSERT INTO staging TABLE source ON CONFLICT (id) DO UPDATE
        SET (at, seq, gone, v, ow) = (excluded.at, excluded.seq, excluded.gone, excluded.v, excluded.ow);
    ELSE
        INSERT INTO staging TABLE source;
    END IF;

    INSERT INTO input SELECT id, CASE WHEN sync THEN now() ELSE at END, seq, gone, v, ow
    FROM (SELECT * FROM staging WHERE mirror UNION ALL SELECT * FROM source WHERE NOT mirror AND choice > 1) written;
    DELETE FROM marks WHERE absent AND at = now() AND id IN (SELECT id FROM input);
    PERFORM take_all(CASE WHEN mirror THEN 'restate' ELSE 'reject' END, sync, false, false, step);
    IF mirror THEN PERFORM complete(now(), sync); END IF;
    -- A delete row that comes and goes within its transaction leaves nothing either.
    DELETE FROM events WHERE sync AND mirror AND id NOT IN (SELECT id FROM input)
                         AND id NOT IN (SELECT id FROM events WHERE at < now());
    DELETE FROM marks m WHERE NOT EXISTS (SELECT FROM events WHERE id = m.id AND at <= m.at);
    INSERT INTO seen SELECT outcome FROM outcomes WHERE n > 0 ON CONFLICT DO NOTHING;
    PERFORM check_history(with_overwrite, true);
END $$;

-- Runs random transactions on attached tables.  The caller sets the search path, since this commits.
CREATE PROCEDURE drive_triggers(seed int, histories int, sync boolean DEFAULT false, mirror boolean DEFAULT false,
                                with_overwrite boolean DEFAULT false, partitioned boolean DEFAULT false,
                                INOUT reached text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        TRUNCATE events, marks, rejects, source, input, outcomes, before;
        DROP TABLE IF EXISTS h, staging CASCADE;
        PERFORM make_table(round);
        IF partitioned THEN
            CREATE TABLE staging (LIKE source) PARTITION BY LIST (id);
            CREATE TABLE staging_0 PARTITION OF staging FOR VALUES IN (0, 2);
            CREATE TABLE staging_1 PARTITION OF staging DEFAULT;
            CREATE TABLE h (LIKE source) PARTITION BY LIST (id);
            CREATE TABLE h_0 PARTITION OF h FOR VALUES IN (0, 1);
            CREATE TABLE h_1 PARTITION OF h DEFAULT;
        ELSE
            CREATE TABLE staging (LIKE source);
        END IF;
        IF mirror THEN ALTER TABLE staging ADD PRIMARY KEY (id); END IF;
        PERFORM scd2_track('h', 'source', '{id}', effective_column => CASE WHEN NOT sync THEN 'at' END,
            order_by => '{seq}', deleted_column => 'gone', ignore => '{noise,at}', on_invalid => 'reject',
            overwrite => CASE WHEN with_overwrite THEN '{ow}'::text[] END,
            on_late => CASE WHEN mirror THEN 'restate' ELSE 'reject' END, current_view => '');
        PERFORM scd2_attach('h', 'staging', mirror);

        FOR step IN 1..20 LOOP
            PERFORM before_each_step(round, step);
            IF pick(3) = 0 THEN COMMIT; END IF;
            BEGIN
                PERFORM step_write(sync, mirror, with_overwrite, step);
                IF pick(6) = 0 THEN RAISE no_data_found; END IF;
            EXCEPTION WHEN no_data_found THEN
            END;
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
    reached := (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

-- Loads one set of events in random batches, some twice, and returns how many histories came of it.
CREATE FUNCTION shuffle(seed int, tries int) RETURNS bigint
LANGUAGE plpgsql SET client_min_messages = error SET search_path = model, public AS $$
DECLARE
    results text[];
BEGIN
    PERFORM setseed(1.0 / seed);
    TRUNCATE input;
    INSERT INTO input (id, at, seq, gone, v)
    SELECT pick(5), hour(pick(12)), n, pick(5) = 0, (ARRAY['A', 'B', NULL])[1 + pick(3)] FROM generate_series(1, 80) n;
    DROP TABLE IF EXISTS h CASCADE;
    PERFORM scd2_track('h', 'source', '{id}', effective_column => 'at', order_by => '{seq}', deleted_column => 'gone',
                       ignore => '{noise}', on_late => 'restate');

    FOR try IN 1..tries LOOP
        DELETE FROM h;
        UPDATE input SET arrival = pick(try);
        FOR batch IN 0..try - 1 LOOP
            DELETE FROM source;
            INSERT INTO source SELECT id, at, seq, gone, v FROM input WHERE arrival = batch OR pick(20) = 0 ORDER BY random();
            PERFORM scd2_merge('h', 'source');
        END LOOP;
        results := results || (SELECT array_agg(ROW(id, _available_from, _available_until, _deleted, v)
                                                ORDER BY id, _available_from)::text FROM h);
    END LOOP;
    RETURN (SELECT count(DISTINCT result) FROM unnest(results) result);
END $$;

-- Loads that bring new columns are held to the invariants, and to the values that events know.
-- Returns whether a version from before the columns ever got a value.
CREATE FUNCTION grow(seed int, histories int) RETURNS boolean
LANGUAGE plpgsql SET client_min_messages = error SET search_path = model, public AS $$
DECLARE
    was text;
    filled boolean := false;
    shape int;
BEGIN
    PERFORM setseed(1.0 / seed);
    CREATE TABLE IF NOT EXISTS knowledge (id int, at timestamptz, known jsonb, PRIMARY KEY (id, at));
    CREATE TABLE IF NOT EXISTS growing (id int, at timestamptz, gone boolean, v text, x int, y int);
    CREATE OR REPLACE VIEW growing_0 AS SELECT id, at, gone, v FROM growing;
    CREATE OR REPLACE VIEW growing_1 AS SELECT id, at, gone, v, x FROM growing;
    CREATE OR REPLACE VIEW growing_2 AS TABLE growing;

    FOR round IN 1..histories LOOP
        DROP TABLE IF EXISTS h CASCADE;
        PERFORM scd2_track('h', 'growing_0', '{id}', effective_column => 'at', deleted_column => 'gone',
                           on_late => 'restate', current_view => '');
        DELETE FROM knowledge;
        FOR step IN 1..8 LOOP
            PERFORM before_each_step(round, step);
            shape := CASE WHEN step < 3 THEN 0 ELSE (step + round) % 3 END;
            DELETE FROM growing;
            INSERT INTO growing
            SELECT id, hour(n), pick(12) = 0, CASE pick(8) WHEN 0 THEN 'B' ELSE 'A' END, nullif(pick(3), 0), nullif(pick(2), 0)
            FROM generate_series(1, 4) id, generate_series(1, 6) n WHERE pick(4) = 0 AND id * n > 0;

            FOR again IN 0..1 LOOP
                PERFORM scd2_merge('h', ('growing_' || shape)::regclass, step % 4 = 0, hour(step), allow_empty => true);
                PERFORM expect('history after a repeat', stored(), was) WHERE again = 1;
                was := stored();
            END LOOP;

            -- An event knows the columns that its rows had, except that a mere repeat with a null
            -- may leave a column unknown.  What an event knows, the history shows at its time.
            DELETE FROM knowledge s USING growing g WHERE (s.id, s.at) = (g.id, g.at) AND g.gone;
            INSERT INTO knowledge AS s SELECT id, at, jsonb_build_object('v', v, 'x', x, 'y', y) - ('{x,y}'::text[])[shape + 1:]
            FROM growing WHERE NOT gone
            ON CONFLICT (id, at) DO UPDATE SET known = s.known || (
                SELECT jsonb_object_agg(key, value) FROM jsonb_each(excluded.known) WHERE value <> 'null' OR s.known ? key);
            PERFORM expect('known values', h::text, s::text) FROM knowledge s
            JOIN h ON h.id = s.id AND s.at <@ tstzrange(_available_from, _available_until)
            WHERE _deleted OR NOT to_jsonb(h) @> s.known;

            PERFORM expect('neighbours', broken::text, NULL) FROM (
                SELECT state, _available_until, lead(_available_from) OVER w AS next_start, lead(state) OVER w AS next_state
                FROM h, LATERAL (SELECT CASE WHEN _deleted THEN 'null' ELSE jsonb_build_array(v, to_jsonb(h) -> 'x', to_jsonb(h) -> 'y') END) s (state)
                WINDOW w AS (PARTITION BY id ORDER BY _available_from)) broken
            WHERE _available_until IS DISTINCT FROM next_start OR state = next_state;
            filled := filled OR EXISTS (SELECT FROM h WHERE _version_id = 1 AND to_jsonb(h) ->> 'x' IS NOT NULL);
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
    RETURN filled;
END $$;

RESET search_path;
