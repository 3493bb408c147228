-- Holds the audit trail to copies of the table.  It is read after test/model.sql, whose hooks it replaces:
-- the other models' drivers then copy "h" between their steps, and in the end get each copy back.
CREATE SCHEMA audit;
SET search_path = audit, model, feeds, public;

-- Rows are kept as JSON without nulls, so that a column that is added later changes no copy.
CREATE TABLE moments (step int PRIMARY KEY, at timestamptz);
CREATE TABLE copies (step int, version_id bigint, version jsonb);
CREATE TABLE reached (what text PRIMARY KEY);

CREATE FUNCTION image(version anyelement) RETURNS jsonb LANGUAGE sql STABLE AS 'SELECT jsonb_strip_nulls(to_jsonb(version))';

CREATE FUNCTION expect(what text, got jsonb[], wanted jsonb[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF ARRAY(SELECT unnest(got) ORDER BY 1) <> ARRAY(SELECT unnest(wanted) ORDER BY 1) THEN
        RAISE 'wrong %', what USING DETAIL = format(E'too many\n%s\nmissing\n%s',
            array_to_string(ARRAY(SELECT unnest(got) EXCEPT ALL SELECT unnest(wanted)), E'\n'),
            array_to_string(ARRAY(SELECT unnest(wanted) EXCEPT ALL SELECT unnest(got)), E'\n'));
    END IF;
END $$;

CREATE FUNCTION take_copy() RETURNS void LANGUAGE plpgsql SET search_path = audit, model, feeds, public AS $$
DECLARE
    n int := (SELECT count(*) FROM moments);
BEGIN
    INSERT INTO moments VALUES (n, clock_timestamp());
    INSERT INTO copies SELECT n, _version_id, image(h) FROM h;
END $$;

-- The whole table, each entity, and the moments at which versions start and end.
CREATE FUNCTION check_copy(m moments) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    wanted jsonb[] := ARRAY(SELECT version FROM copies WHERE step = m.step);
    bounds timestamptz[] := ARRAY(SELECT DISTINCT (v ->> '_available_from')::timestamptz FROM unnest(wanted) v ORDER BY 1);
    instant timestamptz := coalesce(bounds[1 + m.step % greatest(cardinality(bounds), 1)], now()) - m.step % 3 / 2 * interval '1 us';
    with_deleted boolean := m.step % 2 = 0;
    entity int := m.step % 4;
BEGIN
    PERFORM expect('table at step ' || m.step, ARRAY(SELECT image(k) FROM scd2_as_known(NULL::h, m.at) k), wanted);
    PERFORM expect('entities at step ' || m.step,
                   ARRAY(SELECT image(k) FROM generate_series(0, 4) e, scd2_as_known(NULL::h, m.at, to_jsonb(e)) k), wanted);

    DELETE FROM copy;
    INSERT INTO copy SELECT r.* FROM unnest(wanted) v, jsonb_populate_record(NULL::copy, v) r;
    PERFORM expect(format('versions in effect at %s, at step %s', instant, m.step),
                   ARRAY(SELECT image(k) FROM scd2_asof_known(NULL::h, instant, m.at, with_deleted) k),
                   ARRAY(SELECT image(c) FROM scd2_asof(NULL::copy, instant, with_deleted) c));
    PERFORM expect(format('version of %s in effect at %s, at step %s', entity, instant, m.step),
                   ARRAY(SELECT image(k) FROM scd2_asof_known(NULL::h, instant, m.at, with_deleted, to_jsonb(entity)) k),
                   ARRAY(SELECT image(c) FROM scd2_asof(NULL::copy, instant, with_deleted) c WHERE id = entity));
END $$;

-- A step's revisions, applied in their order to the copy before it, must give the copy after it.
CREATE FUNCTION check_revisions(m moments, next moments) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    state jsonb := (SELECT coalesce(jsonb_object_agg(version_id, version), '{}') FROM copies WHERE step = m.step);
    since timestamptz := m.at + '1 us';
    until timestamptz := next.at + '1 us';
    listed jsonb[] := ARRAY(SELECT image(x) FROM scd2_revisions(NULL::h, since, until) x);
    latest timestamptz := since;
    r jsonb;
    id text;
    wanted text;
BEGIN
    FOREACH r IN ARRAY listed LOOP
        id := r #>> '{version,_version_id}';
        wanted := CASE WHEN NOT state ? id THEN 'added'
                       WHEN r -> 'version' = state -> id THEN 'removed'
                       WHEN (r -> 'version') - '{_available_until,is_open}'::text[] = (state -> id) - 'is_open' THEN 'closed'
                       ELSE 'rewritten' END;
        PERFORM expect(format('revision in step %s: %s', m.step, r),
                       ARRAY[jsonb_build_array(r -> 'action', r -> 'previous', r -> 'role', r ? 'reason',
                                               (r ->> 'written_at')::timestamptz <@ tstzrange(latest, until))],
                       ARRAY[jsonb_build_array(wanted, state -> id, session_user, true, true)]);
        state := CASE wanted WHEN 'removed' THEN state - id ELSE state || jsonb_build_object(id, r -> 'version') END;
        latest := r ->> 'written_at';
        INSERT INTO reached VALUES (wanted) ON CONFLICT DO NOTHING;
    END LOOP;
    PERFORM expect('table after the revisions of step ' || m.step, ARRAY(SELECT value FROM jsonb_each(state)),
                   ARRAY(SELECT version FROM copies WHERE step = next.step));
    PERFORM expect(format('revisions of entity %s in step %s', m.step % 4, m.step),
                   ARRAY(SELECT image(x) FROM scd2_revisions(NULL::h, since, until, to_jsonb(m.step % 4)) x),
                   ARRAY(SELECT x FROM unnest(listed) x WHERE x #> '{version,id}' = to_jsonb(m.step % 4)));
END $$;

-- Every third trail begins when its history already has versions.
CREATE OR REPLACE FUNCTION model.before_each_step(round int, step int) RETURNS void
LANGUAGE plpgsql SET search_path = audit, model, feeds, public AS $$
DECLARE
    first int := CASE WHEN round % 3 = 0 THEN 4 ELSE 1 END;
BEGIN
    IF step = first THEN
        TRUNCATE moments, copies;
        PERFORM scd2_configure('h', '{"audit": true}');
    END IF;
    IF step >= first THEN PERFORM take_copy(); END IF;
END $$;

CREATE OR REPLACE FUNCTION model.after_last_step() RETURNS void
LANGUAGE plpgsql SET search_path = audit, model, feeds, public SET jit = off AS $$
BEGIN
    DISCARD PLANS; -- They have the row type of the previous round's table.
    PERFORM take_copy();
    CREATE TABLE copy (LIKE h);
    PERFORM check_copy(m) FROM moments m;
    PERFORM check_revisions(m, next) FROM moments m JOIN moments next ON next.step = m.step + 1;
    DROP TABLE copy;
END $$;

-- Imports a random table of another tool's, and then loads on top of it.  Its ids are far
-- apart in every other round, which takes the readers' other way.
CREATE FUNCTION drive_imports(seed int, histories int) RETURNS void
LANGUAGE plpgsql SET search_path = audit, model, feeds, public SET client_min_messages = error SET jit = off AS $$
BEGIN
    PERFORM setseed(1.0 / seed);
    FOR round IN 1..histories LOOP
        DROP TABLE IF EXISTS model.h, foreign_history CASCADE;
        CREATE TABLE foreign_history AS
        SELECT (100 - row_number() OVER ()) * CASE WHEN round % 2 = 0 THEN 1000000000000 ELSE 3 END AS number, *
        FROM (SELECT id, hour(n) AS at, chr(65 + pick(2)) AS v, hour(n) AS starts, CASE WHEN pick(4) > 0 THEN hour(n + 1 + pick(2)) END AS ends
              FROM generate_series(0, 3) id, generate_series(0, 4) n WHERE pick(2) + 0 * id * n = 0) r;
        PERFORM scd2_adopt('adopted', 'foreign_history', '{id}', from_column => 'starts', until_column => 'ends', id_column => 'number');
        PERFORM scd2_track('model.h', 'source', '{id}', effective_column => 'at', order_by => '{seq}', deleted_column => 'gone',
                           ignore => '{noise}', overwrite => '{ow}', on_late => 'restate', on_invalid => 'reject', current_view => '');
        FOR step IN 1..8 LOOP
            PERFORM before_each_step(1, step), fill_source(0, 9, true);
            IF step = 1 THEN
                PERFORM scd2_import('h', 'adopted', repair => true);
            ELSIF pick(5) = 0 THEN
                PERFORM scd2_rewind('h', hour(pick(9)));
            ELSE
                PERFORM scd2_merge('h', 'source');
            END IF;
        END LOOP;
        PERFORM after_last_step();
    END LOOP;
END $$;

-- Erasures and redactions change the copies as they do the table, and so leave no revision.  After a purge
-- each copy must come back in part: with no other row, and with all of those whose versions are left whole.
CREATE FUNCTION drive_forgetting(seed int, histories int) RETURNS void
LANGUAGE plpgsql SET search_path = audit, model, public SET client_min_messages = error SET jit = off AS $$
DECLARE
    entity int;
    cutoff timestamptz;
    m moments;
    got jsonb[];
BEGIN
    PERFORM setseed(1.0 / seed);
    FOR round IN 1..histories LOOP
        DROP TABLE IF EXISTS model.h CASCADE;
        PERFORM scd2_track('model.h', 'source', '{id}', effective_column => 'at', order_by => '{seq}', deleted_column => 'gone',
                           ignore => '{noise}', overwrite => '{ow}', on_late => 'restate', on_invalid => 'reject', current_view => '');
        FOR step IN 1..14 LOOP
            PERFORM before_each_step(1, step), fill_source(0, 9, true);
            entity := pick(4);
            CASE pick(10)
            WHEN 0 THEN
                PERFORM scd2_erase('h', to_jsonb(entity));
                DELETE FROM copies WHERE version -> 'id' = to_jsonb(entity);
            WHEN 1 THEN
                PERFORM scd2_redact('h', to_jsonb(entity), '{v}');
                UPDATE copies SET version = version - 'v' WHERE version -> 'id' = to_jsonb(entity);
            WHEN 2 THEN
                PERFORM scd2_rewind('h', hour(pick(9)));
            WHEN 3 THEN
                EXECUTE format('ALTER TABLE h ADD %I int DEFAULT %s', 'own' || step, step);
            ELSE
                PERFORM scd2_merge('h', 'source');
            END CASE;
        END LOOP;
        PERFORM after_last_step();

        cutoff := hour(pick(10));
        PERFORM scd2_purge('h', cutoff);
        FOR m IN SELECT * FROM moments LOOP
            got := ARRAY(SELECT image(k) FROM scd2_as_known(NULL::h, m.at) k WHERE NOT EXISTS (
                             SELECT FROM h WHERE _version_id = k._version_id AND _deleted AND _available_from <= cutoff));
            PERFORM expect(format('table at step %s, purged before %s', m.step, cutoff), got, ARRAY(
                SELECT version FROM copies c WHERE c.step = m.step AND (version = ANY (got) OR version_id IN (
                    SELECT _version_id FROM h WHERE NOT (_deleted AND _available_from <= cutoff)))));
        END LOOP;
        PERFORM expect('revisions of versions that had ended by the cut-off', ARRAY(
            SELECT image(r) FROM scd2_revisions(NULL::h) r WHERE action = 'removed' AND (version)._available_until <= cutoff), '{}');
    END LOOP;
END $$;

-- The actions that the revisions have had since the last call.
CREATE FUNCTION actions() RETURNS text LANGUAGE sql AS $$
    WITH taken AS (DELETE FROM audit.reached RETURNING what) SELECT string_agg(what, ' ' ORDER BY what) FROM taken
$$;

RESET search_path;
