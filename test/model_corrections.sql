-- A model of corrections, as an overlay on what the source said.  Load test/model.sql first.
--
-- What the source said is the view "said".  It shows either the versions of that model, or
-- those of "twin", a history that gets the same loads as "h" and no correction.  The twin
-- serves for what that model lacks, such as partial rows.
SET search_path = model, public;

CREATE TABLE corrections (id int, col text, span tstzrange, value jsonb, standing boolean);
CREATE TABLE cuts (id int, at timestamptz, PRIMARY KEY (id, at));
CREATE VIEW said AS SELECT id, starts, ends, gone, jsonb_build_object('v', v) AS vals FROM versions;

-- "said" before and after the step in hand, and each entity's newest event before it.
CREATE TABLE said_before (LIKE said);
CREATE TABLE said_now (LIKE said);
CREATE TABLE newest (id int PRIMARY KEY, at timestamptz);

CREATE VIEW pieces AS
SELECT s.id, p.at AS starts, coalesce(lead(p.at) OVER (PARTITION BY s.id, s.starts ORDER BY p.at), s.ends) AS ends,
       s.gone, s.vals, s.ends AS said_ends
FROM said_now s, LATERAL (SELECT s.starts UNION SELECT at FROM cuts WHERE id = s.id AND at <@ tstzrange(s.starts, s.ends)) p (at);

-- A tombstone shows the corrections that were in force just before it.  Only the last piece
-- of a version has all of its overwrite values.
CREATE VIEW shown AS
SELECT id, starts, ends, gone, CASE WHEN ends IS DISTINCT FROM said_ends THEN vals - 'ow' ELSE vals END || coalesce((
           SELECT jsonb_object_agg(col, value) FROM corrections c
           WHERE c.id = p.id AND c.span @> (p.starts - CASE WHEN gone THEN interval '1 us' ELSE '0' END)
             AND (NOT gone OR EXISTS (SELECT FROM said_now WHERE id = p.id AND starts < p.starts))), '{}') AS vals
FROM pieces p;

CREATE FUNCTION saw(what text) RETURNS void LANGUAGE sql AS 'INSERT INTO seen VALUES (what) ON CONFLICT DO NOTHING';

-- Takes a span out of some corrections.  NULL stands for all entities, or all columns.
CREATE FUNCTION uncorrect(entity int, name text, hole tstzrange) RETURNS void LANGUAGE sql AS $$
    WITH hit AS (DELETE FROM corrections WHERE id = coalesce(entity, id) AND col = coalesce(name, col) AND span && hole RETURNING *)
    INSERT INTO corrections SELECT id, col, unnest(multirange(span) - multirange(hole)), value, standing FROM hit;
$$;

-- The value that the source last gave before an instant.
CREATE FUNCTION value_before(states said_now[], instant timestamptz, col text) RETURNS jsonb LANGUAGE sql
RETURN (SELECT vals -> col FROM unnest(states) WHERE starts < instant ORDER BY starts DESC LIMIT 1);

-- Ends each standing correction where the source's value has changed, late rows aside.
CREATE FUNCTION end_standing() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
    was said_now[];
    against jsonb;
    earliest timestamptz;
    instant timestamptz;
BEGIN
    FOR c IN SELECT * FROM (SELECT DISTINCT ON (id, col) ctid, *, coalesce(lower(span), '-infinity') AS since
                            FROM corrections ORDER BY id, col, span DESC) latest
             LEFT JOIN newest USING (id) WHERE standing
    LOOP
        was := ARRAY(SELECT ROW(b.*)::said_now FROM said_before b WHERE id = c.id);
        against := value_before(was, coalesce(upper(c.span), 'infinity'), c.col);
        earliest := coalesce(c.at, '-infinity');

        -- An end stands, unless it came from the newest event, which may have been replaced.
        CONTINUE WHEN NOT upper_inf(c.span) AND (c.col = 'ow' OR against IS NULL OR NOT EXISTS (
            SELECT FROM unnest(was) WHERE starts = upper(c.span) AND starts = c.at AND ends IS NULL AND vals -> c.col <> against));

        IF c.col <> 'ow' AND c.since > earliest AND upper_inf(c.span) THEN
            against := coalesce((SELECT vals -> c.col FROM said_now WHERE id = c.id AND NOT gone AND starts < c.since
                                 AND coalesce(ends, 'infinity') > earliest ORDER BY starts DESC LIMIT 1), against);
            instant := (SELECT min(starts) FROM said_now WHERE id = c.id AND NOT gone AND starts >= c.since AND vals -> c.col <> against);
        ELSE
            instant := (SELECT min(greatest(starts, earliest)) FROM said_now
                        WHERE id = c.id AND NOT gone AND coalesce(ends, 'infinity') > earliest AND vals -> c.col <> against);
        END IF;
        IF c.col = 'ow' AND instant IS NOT NULL THEN
            instant := greatest((SELECT min(starts) FROM said_now WHERE id = c.id AND NOT gone AND coalesce(ends, 'infinity') > earliest
                                 AND vals -> c.col <> against), (SELECT max(starts) FROM before_step WHERE id = c.id));
        END IF;

        PERFORM saw(CASE WHEN instant IS NULL THEN 'reopened' ELSE 'ended' END) WHERE instant IS DISTINCT FROM upper(c.span);
        UPDATE corrections SET span = CASE WHEN instant <= c.since THEN 'empty' ELSE tstzrange(lower(span), instant) END WHERE ctid = c.ctid;
    END LOOP;
END $$;

CREATE TABLE before_step (id int, starts timestamptz, version_id bigint, whole jsonb);

CREATE FUNCTION begin_step(sync boolean, has_twin boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM input;
    DELETE FROM outcomes;
    DELETE FROM before;
    DELETE FROM before_step;
    DELETE FROM said_before;
    DELETE FROM newest;
    INSERT INTO before_step SELECT id, _available_from, _version_id, to_jsonb(h) FROM h;
    INSERT INTO said_before TABLE said_now;
    INSERT INTO before SELECT id, starts, gone, vals ->> 'v' FROM said_now;
    IF sync THEN
        INSERT INTO newest SELECT id, max(starts) FROM said_now WHERE NOT gone GROUP BY id;
    ELSIF has_twin THEN
        INSERT INTO newest SELECT id, max(at) FROM (
            SELECT id, _scd2_at FROM twin_scd2_events WHERE _scd2_kind IN ('r', 'd') UNION ALL
            (SELECT id, starts FROM said_now WHERE NOT gone EXCEPT SELECT id, _scd2_at FROM twin_scd2_events)) e (id, at) GROUP BY id;
    ELSE
        INSERT INTO newest SELECT id, max(at) FROM events GROUP BY id;
    END IF;
END $$;

-- Brings the overlay in line with a step of this kind, and compares "h" with it.
CREATE FUNCTION end_step(kind text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM marks m WHERE NOT EXISTS (SELECT FROM events WHERE id = m.id AND at <= m.at);
    DELETE FROM said_now;
    INSERT INTO said_now TABLE said;
    DELETE FROM corrections WHERE id NOT IN (SELECT id FROM said_now);

    IF kind IN ('load', 'window') THEN PERFORM end_standing(); END IF;
    IF kind IN ('window', 'rewind') THEN
        PERFORM saw('dropped') FROM corrections WHERE span && tstzrange(since, until) LIMIT 1;
        PERFORM uncorrect(NULL, NULL, tstzrange(since, until));
        DELETE FROM cuts WHERE at <@ tstzrange(since, until);
        UPDATE corrections SET span = tstzrange(lower(span), NULL) WHERE kind = 'rewind' AND standing AND upper(span) = since;
    END IF;
    DELETE FROM corrections WHERE isempty(span);

    INSERT INTO cuts SELECT id, at FROM corrections, unnest(ARRAY[lower(span), upper(span)]) at WHERE at IS NOT NULL ON CONFLICT DO NOTHING;
    DELETE FROM cuts c WHERE NOT EXISTS (SELECT FROM said_now WHERE id = c.id AND NOT gone AND c.at <@ tstzrange(starts, ends, '()'));

    PERFORM expect(format('versions after a %s of [%s,%s), with %s', kind, since, until, ARRAY(SELECT c FROM corrections c)),
        (SELECT array_agg(ROW(h.id, _available_from, _available_until, _deleted,
                              (SELECT jsonb_object_agg(key, to_jsonb(h) -> key) FROM jsonb_object_keys(s.vals) key))
                          ORDER BY h.id, _available_from)
         FROM h LEFT JOIN shown s ON (s.id, s.starts) = (h.id, h._available_from))::text,
        (SELECT array_agg(s ORDER BY id, starts) FROM shown s)::text);
    PERFORM expect('owner of an old id', h.id::text, b.id::text) FROM h JOIN before_step b ON version_id = _version_id;
    IF to_regclass('h_scd2_corrections') IS NOT NULL THEN
        PERFORM expect('rows of the corrections table that belong to no version', c::text, NULL) FROM h_scd2_corrections c
        WHERE NOT EXISTS (SELECT FROM h WHERE id = c.id AND (_scd2_column <> '' OR _available_from = _scd2_at));
    END IF;
END $$;

-- Corrects some columns of some entities, over a span whose bounds are among "instants" or null.
CREATE FUNCTION step_correct(cols text[], instants timestamptz[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    since timestamptz := CASE WHEN pick(4) > 0 THEN instants[1 + pick(cardinality(instants))] END;
    until timestamptz := CASE WHEN pick(2) > 0 THEN (SELECT i FROM unnest(instants) i WHERE i > coalesce(since, '-infinity') ORDER BY random() LIMIT 1) END;
    rows jsonb;
    was text := stored();
    tried text;
    got text;
BEGIN
    SELECT coalesce(jsonb_agg(jsonb_build_object('id', id) || vals), '[]') INTO rows
    FROM (SELECT id, jsonb_object_agg(col, CASE col WHEN 'v' THEN to_jsonb((ARRAY['X', 'A', NULL])[1 + pick(3)]) ELSE to_jsonb(1 + pick(3)) END)
          FROM (SELECT DISTINCT id FROM said_now ORDER BY id) e, unnest(cols) col WHERE pick(3) + 0 * id * length(col) > 0 GROUP BY id) r (id, vals);

    tried := (SELECT c FROM scd2_correct('h', rows, since, until, dry_run => true) c);
    PERFORM expect('history after a dry run', stored(), was);
    got := (SELECT c FROM scd2_correct('h', rows, since, until) c);

    PERFORM uncorrect((r -> 'id')::int, key, tstzrange(since, until)) FROM jsonb_array_elements(rows) r, jsonb_object_keys(r - 'id') key;
    INSERT INTO corrections SELECT (r -> 'id')::int, key, tstzrange(since, until), e.value, until IS NULL
    FROM jsonb_array_elements(rows) r, jsonb_each(r - 'id') e;
    PERFORM end_step('correction', since, until);

    PERFORM expect('start of a version', (SELECT _available_from FROM h WHERE _version_id = version_id)::text, starts::text) FROM before_step;
    PERFORM expect('counts of a dry run', tried, got), expect('counts', got, ROW(jsonb_array_length(rows),
        (SELECT count(*) FROM h, LATERAL (SELECT whole FROM before_step WHERE id = h.id AND starts <= _available_from ORDER BY starts DESC LIMIT 1) b
         WHERE EXISTS (SELECT FROM unnest(cols) col WHERE to_jsonb(h) -> col <> whole -> col)),
        (SELECT count(*) FROM h) - (SELECT count(*) FROM before_step))::text);

    was := stored();
    PERFORM expect('counts of a repeat', ROW(changed, split)::text, '(0,0)') FROM scd2_correct('h', rows, since, until);
    PERFORM expect('history after a repeat', stored(), was), saw('correction');
END $$;

-- A purge takes just the versions that had ended.  The others stay as they are, also when a load lays the corrections on anew.
CREATE FUNCTION check_purge(cutoff timestamptz, later timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    picture text := 'SELECT array_agg(ROW(id, _version_id, _available_from, CASE WHEN NOT _deleted THEN v END) ORDER BY _version_id)'
                    ' FROM h WHERE coalesce(_available_until, ''infinity'') > $1 AND _available_from < $2';
    was text;
    got text;
BEGIN
    EXECUTE picture INTO was USING cutoff, later;
    PERFORM scd2_purge('h', cutoff);
    DELETE FROM source;
    INSERT INTO source (id, at, gone, v) SELECT DISTINCT id, later, false, 'last' FROM h;
    PERFORM scd2_merge('h', 'source', at => later);
    EXECUTE picture INTO got USING timestamptz '-infinity', later;
    PERFORM expect('versions after a purge', got, was);
END $$;

CREATE FUNCTION start_round() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE events, marks, rejects, source, input, outcomes, before, corrections, cuts, said_now, said_before, before_step, newest;
    CREATE OR REPLACE VIEW said AS SELECT id, starts, ends, gone, jsonb_build_object('v', v) AS vals FROM versions;
    DROP TABLE IF EXISTS h, twin, staging CASCADE;
END $$;

-- As drive, with corrections of "v" among the steps.
CREATE FUNCTION drive_corrections(seed int, histories int, sync boolean DEFAULT false, partitioned boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SET client_min_messages = error SET search_path = model, public SET jit = off AS $$
DECLARE
    clock int;
    choice int;
    since int;
    until int;
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        PERFORM start_round();
        IF partitioned THEN
            CREATE TABLE h (LIKE source) PARTITION BY LIST (v);
            CREATE TABLE h_a PARTITION OF h FOR VALUES IN ('A');
            CREATE TABLE h_rest PARTITION OF h DEFAULT;
        END IF;
        PERFORM scd2_track('h', 'source', '{id}', effective_column => CASE WHEN NOT sync THEN 'at' END, order_by => '{seq}',
            deleted_column => 'gone', ignore => '{noise,at}', overwrite => '{ow}', on_invalid => 'reject', current_view => '');
        clock := 4;

        FOR step IN 1..16 LOOP
            PERFORM before_each_step(round, step);
            PERFORM vary_short_cuts(round);
            PERFORM begin_step(sync, false);
            clock := clock + pick(3);
            since := pick(clock + 1);
            until := since + 1 + pick(5);
            choice := pick(14);
            PERFORM fill_source(CASE WHEN sync THEN clock WHEN pick(2) = 0 THEN clock - 2 ELSE 0 END,
                                clock + CASE WHEN sync THEN 0 ELSE 1 END, false);

            IF choice = 0 THEN
                PERFORM forget(hour(since), 'infinity'), scd2_rewind('h', hour(since));
                PERFORM end_step('rewind', hour(since));
            ELSIF choice = 1 AND NOT sync THEN
                PERFORM step_window(hour(since), hour(until), step);
                PERFORM end_step('window', hour(since), hour(until));
            ELSIF choice = 2 AND NOT sync THEN
                PERFORM step_replay(step);
                PERFORM end_step('load');
            ELSIF choice > 9 THEN
                PERFORM step_correct('{v}', ARRAY(SELECT hour(n) FROM generate_series(0, clock + 2) n));
            ELSE
                PERFORM step_merge(hour(CASE WHEN NOT sync AND pick(6) = 0 THEN since ELSE clock END), sync, false, step);
                PERFORM end_step('load');
            END IF;
        END LOOP;
        PERFORM after_last_step();
        PERFORM check_purge(hour(pick(clock)), hour(clock + 9));
    END LOOP;
    RETURN (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

CREATE TABLE feed (id int, at timestamptz, seq int, gone boolean, v text, w int, ow int);

-- Makes a call on both histories.  "%L" stands for the history, and the results must agree.
CREATE FUNCTION on_both(call text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    got jsonb;
    wanted jsonb;
BEGIN
    EXECUTE format('SELECT to_jsonb(r) - ''{run_id,at,removed,reopened}''::text[] FROM ' || call || ' r', 'h') INTO got;
    EXECUTE format('SELECT to_jsonb(r) - ''{run_id,at,removed,reopened}''::text[] FROM ' || call || ' r', 'twin') INTO wanted;
    PERFORM expect('result of ' || call, got::text, wanted::text);
END $$;

-- Corrects three columns of "h", and holds it to its twin.  With "triggers" both mirror a
-- staging table.  The caller sets the search path, since this commits.
CREATE PROCEDURE drive_twins(seed int, histories int, settings jsonb DEFAULT '{}', triggers boolean DEFAULT false,
                             INOUT reached text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    sync boolean := NOT settings ? 'effective_column';
    clock int;
    choice int;
    since int;
    until int;
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        PERFORM start_round();
        CREATE TABLE staging (LIKE feed, PRIMARY KEY (id));
        PERFORM scd2_configure(scd2_track(name, 'feed', '{id}', order_by => '{seq}', deleted_column => 'gone', ignore => '{at}',
                                          overwrite => '{ow}', on_invalid => 'reject', on_late => 'restate', current_view => ''), settings)
        FROM unnest('{h,twin}'::text[]) name;
        PERFORM scd2_attach(name::regclass, 'staging', true) FROM unnest('{h,twin}'::text[]) name WHERE triggers;
        CREATE OR REPLACE VIEW said AS
        SELECT id, _available_from AS starts, _available_until AS ends, _deleted AS gone,
               jsonb_build_object('v', v, 'w', w, 'ow', ow, 'at', at, 'seq', seq) AS vals FROM twin;
        clock := 4;

        FOR step IN 1..16 LOOP
            PERFORM before_each_step(round, step);
            choice := pick(14);
            IF choice > 9 OR pick(2) = 0 THEN COMMIT; END IF;
            PERFORM vary_short_cuts(round);
            PERFORM begin_step(sync, true);
            clock := clock + pick(3);
            since := pick(clock + 1);
            until := since + 1 + pick(5);
            DELETE FROM feed WHERE pick(3) > 0;
            INSERT INTO feed
            SELECT pick(3), hour(CASE WHEN pick(3) = 0 THEN pick(clock) ELSE clock - pick(2) END), pick(3), pick(7) = 0,
                   (ARRAY['A', 'A', 'B', NULL])[1 + pick(4)], nullif(pick(6) / 2 % 2, 0), nullif(pick(3), 0)
            FROM generate_series(1, pick(5));
            DELETE FROM feed a USING feed b WHERE a.id = b.id AND (triggers OR (a.at, a.seq) = (b.at, b.seq)) AND a.ctid < b.ctid;

            IF choice > 9 THEN
                PERFORM step_correct('{v,w,ow}', ARRAY(
                    SELECT hour(n) FROM generate_series(0, clock + 2) n WHERE NOT (sync AND triggers)
                    UNION SELECT starts + n * interval '1 us' FROM said_now, generate_series(0, 1) n WHERE starts < now() AND triggers ORDER BY 1));
                COMMIT;
            ELSIF triggers THEN
                DELETE FROM staging WHERE pick(6) = 0;
                PERFORM end_step('load'), begin_step(sync, true);
                INSERT INTO staging TABLE feed ON CONFLICT (id) DO UPDATE
                SET (at, seq, gone, v, w, ow) = (excluded.at, excluded.seq, excluded.gone, excluded.v, excluded.w, excluded.ow);
                PERFORM end_step('load');
            ELSIF choice = 0 THEN
                PERFORM on_both(format('scd2_rewind(%%L, hour(%s))', since));
                PERFORM end_step('rewind', hour(since));
            ELSIF choice = 1 AND NOT sync THEN
                PERFORM on_both(format('scd2_replace_window(%%L, ''feed'', hour(%s), hour(%s), true)', since, until));
                PERFORM end_step('window', hour(since), hour(until));
            ELSE
                PERFORM on_both(format('scd2_merge(%%L, ''feed'', %L, hour(%s), allow_empty => true)', pick(3) = 0, clock));
                PERFORM end_step('load');
            END IF;
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
    reached := (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

RESET search_path;
