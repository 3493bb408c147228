-- A model of scd2_redact, scd2_suppress and scd2_erase, and a driver that checks scd2 against it.
--
-- The source has a fixed stock of rows, and sends any of them any number of times.  The model keeps each
-- row that was taken, with the secret that it may show, and derives the states anew whenever asked.
CREATE SCHEMA forgetting;
SET search_path = forgetting, public;
\i test/short_cuts.sql

CREATE TABLE source (id int, at timestamptz, seq int, gone boolean, v text, secret text, note text, sent text[]);
CREATE TABLE stock (LIKE source, number serial);
CREATE TABLE taken (id int, at timestamptz, seq int, gone boolean, v text, secret text, has_secret boolean, PRIMARY KEY (id, at, seq));
CREATE TABLE redacted (id int PRIMARY KEY, at timestamptz, seq int);
CREATE TABLE suppressed (id int, wholly boolean, PRIMARY KEY (id, wholly));
CREATE TABLE seen (what text PRIMARY KEY);

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION hour(n int) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2025-01-01 00:00Z' + n * interval '1 hour';
CREATE FUNCTION saw(what text) RETURNS void LANGUAGE sql AS 'INSERT INTO seen VALUES (what) ON CONFLICT DO NOTHING';

CREATE FUNCTION expect(what text, got text, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF got IS DISTINCT FROM wanted THEN
        RAISE 'wrong %', what USING DETAIL = format(E'got    %s\nwanted %s\nsource %s\ntaken %s\nredacted %s\nsuppressed %s', got, wanted,
            (SELECT array_agg(s ORDER BY s) FROM source s), (SELECT array_agg(t ORDER BY t) FROM taken t),
            (SELECT array_agg(r) FROM redacted r), (SELECT array_agg(s) FROM suppressed s));
    END IF;
END $$;

-- The instants at which an entity's state changes.  A redaction leaves equal neighbours, so versions are not compared.
CREATE FUNCTION changes(states text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('SELECT string_agg(concat_ws('' '', id, extract(hour FROM at), state), '', '' ORDER BY id, at)'
                   ' FROM (SELECT *, lag(state) OVER (PARTITION BY id ORDER BY at) AS was FROM %s) s'
                   ' WHERE state IS DISTINCT FROM was', states) INTO result;
    RETURN result;
END $$;

CREATE VIEW wanted AS
SELECT DISTINCT ON (id, at) id, at, CASE WHEN gone THEN 'gone' ELSE ROW(v,
       (SELECT secret FROM taken e WHERE e.id = t.id AND (e.at, e.seq) <= (t.at, t.seq) AND e.has_secret
        ORDER BY e.at DESC, e.seq DESC LIMIT 1))::text END AS state
FROM taken t ORDER BY id, at, seq DESC;

-- All that the history and its companions hold, as text.
CREATE FUNCTION everything(but text DEFAULT 'nothing') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
    part text;
    name text;
BEGIN
    FOR name IN SELECT relname FROM pg_class WHERE relnamespace = 'forgetting'::regnamespace
                AND relkind = 'r' AND relname ~ '^h(_|$)' AND relname !~ but ORDER BY 1
    LOOP
        EXECUTE format('SELECT array_agg(t::text ORDER BY t::text) FROM %I t', name) INTO part;
        result := concat(result, part);
    END LOOP;
    RETURN result;
END $$;

-- What the model makes of one row.
CREATE FUNCTION take(r source, partial boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old taken := (SELECT t FROM taken t WHERE (id, at, seq) = (r.id, r.at, r.seq));
    has_secret boolean := NOT r.gone AND (NOT partial OR 'secret' = ANY (r.sent));
BEGIN
    IF (r.id, true) IN (TABLE suppressed) THEN
        PERFORM saw('skipped');
        RETURN;
    END IF;
    IF EXISTS (SELECT FROM redacted x WHERE x.id = r.id AND (r.at, r.seq) <= (x.at, x.seq)) THEN
        PERFORM saw(CASE WHEN old.id IS NULL THEN 'late-into-redacted' ELSE 'redacted-again' END);
        r.secret := NULL;
    ELSIF (r.id, false) IN (TABLE suppressed) THEN
        PERFORM saw(CASE WHEN old.secret IS NULL THEN 'blanked' ELSE 'known-before-suppressed' END);
        r.secret := old.secret;
    ELSIF r.id IN (SELECT id FROM redacted) THEN
        PERFORM saw('newer-than-redacted');
    END IF;
    DELETE FROM taken WHERE (id, at, seq) = (r.id, r.at, r.seq);
    INSERT INTO taken VALUES (r.id, r.at, r.seq, r.gone, r.v, CASE WHEN has_secret THEN r.secret END, has_secret);
END $$;

CREATE FUNCTION step_load(step int, sync boolean, partial boolean, by_trigger boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    model_was text := (SELECT array_agg(t ORDER BY t) FROM taken t);
    was text := (SELECT array_agg(h ORDER BY _version_id) FROM h);
    got record;
BEGIN
    DELETE FROM source;
    INSERT INTO source SELECT id, at, seq, gone, v, secret, note, sent FROM stock
    WHERE at <= hour(2 + step / 2) AND (pick(4) = 0 OR (step % 4 = 0 AND (id, at, seq) IN (SELECT id, at, seq FROM taken)));
    IF sync THEN
        DELETE FROM source a USING source b WHERE a.id = b.id AND a.ctid < b.ctid;
        UPDATE source SET at = hour(step), seq = 0;
    END IF;
    PERFORM take(s, partial) FROM source s;

    IF by_trigger THEN
        INSERT INTO staging TABLE source;
    ELSE
        SELECT * INTO got FROM scd2_merge('h', 'source', at => hour(step), allow_empty => true, dry_run => true);
        PERFORM expect('counts of the dry run', (to_jsonb(got) - 'run_id')::text, (to_jsonb(m) - 'run_id')::text),
                expect('source_rows', m.source_rows::text, (SELECT count(*) FROM source)::text)
        FROM scd2_merge('h', 'source', at => hour(step), allow_empty => true) m;
    END IF;

    IF model_was IS NOT DISTINCT FROM (SELECT array_agg(t ORDER BY t) FROM taken t)::text AND EXISTS (TABLE source) THEN
        PERFORM expect('history after known rows', (SELECT array_agg(h ORDER BY _version_id) FROM h)::text, was), saw('only-known');
        IF NOT by_trigger THEN
            PERFORM expect('count of known rows', got.unchanged::text, got.source_rows::text);
        END IF;
    END IF;
END $$;

CREATE FUNCTION as_keys(ids int[]) RETURNS jsonb LANGUAGE sql
RETURN (SELECT CASE WHEN count(*) = 1 THEN to_jsonb(ids[1]) ELSE jsonb_agg(jsonb_build_object('id', id)) END FROM unnest(ids) id);

CREATE FUNCTION step_redact(ids int[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    was text := (SELECT array_agg(CASE WHEN id = ANY (ids) THEN to_jsonb(h) || '{"secret": null, "note": null}' ELSE to_jsonb(h) END
                                  ORDER BY _version_id) FROM h);
    versions bigint := (SELECT count(*) FROM h WHERE id = ANY (ids));
BEGIN
    UPDATE taken SET secret = NULL WHERE id = ANY (ids);
    DELETE FROM redacted WHERE id = ANY (ids);
    INSERT INTO redacted SELECT DISTINCT ON (id) id, at, seq FROM taken WHERE id = ANY (ids) ORDER BY id, at DESC, seq DESC;
    PERFORM expect('count of redacted versions', scd2_redact('h', as_keys(ids), '{secret,note}')::text, versions::text);
    PERFORM expect('redacted versions', (SELECT array_agg(to_jsonb(h) ORDER BY _version_id) FROM h)::text, was);
    PERFORM expect('what is left of a secret', substring(everything() FROM 'of_' || id || '_'), NULL) FROM unnest(ids) id;
END $$;

CREATE FUNCTION step_erase(ids int[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    versions bigint := (SELECT count(*) FROM h WHERE id = ANY (ids));
BEGIN
    DELETE FROM taken WHERE id = ANY (ids);
    DELETE FROM redacted WHERE id = ANY (ids);
    PERFORM expect('count of erased versions', scd2_erase('h', as_keys(ids))::text, versions::text), saw('erased');
    PERFORM expect('what is left of an entity', substring(everything('suppressions') FROM '[(,]' || id || ',|of_' || id || '_'), NULL)
    FROM unnest(ids) id;
END $$;

CREATE FUNCTION step_suppress(ids int[], whole boolean, enabled boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    changed bigint;
BEGIN
    IF enabled THEN
        INSERT INTO suppressed SELECT DISTINCT id, whole FROM unnest(ids) id ON CONFLICT DO NOTHING;
        GET DIAGNOSTICS changed = ROW_COUNT;
    ELSE
        WITH lifted AS (DELETE FROM suppressed WHERE id = ANY (ids) AND (whole OR NOT wholly) RETURNING id)
        SELECT count(DISTINCT id) INTO changed FROM lifted;
        PERFORM saw('lifted') WHERE changed > 0;
    END IF;
    PERFORM expect('count of keys', scd2_suppress('h', as_keys(ids), CASE WHEN NOT whole THEN '{secret,note}'::text[] END, enabled)::text,
                   changed::text);
END $$;

-- Runs random steps on new histories, and returns the kinds of thing that happened.
CREATE FUNCTION drive(seed int, histories int, sync boolean DEFAULT false, partial boolean DEFAULT false,
                      by_trigger boolean DEFAULT false, partitioned boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SET client_min_messages = error SET search_path = forgetting, public AS $$
DECLARE
    choice int;
    ids int[];
BEGIN
    PERFORM setseed(1.0 / seed);
    DELETE FROM seen;
    FOR round IN 1..histories LOOP
        TRUNCATE source, stock, taken, redacted, suppressed;
        INSERT INTO stock (id, at, seq, gone, v, secret, note, sent)
        SELECT id, hour(n), seq, pick(8) = 0, (ARRAY['A', 'B'])[1 + pick(2)], format('of_%s_%s', id, pick(2)), format('of_%s_note', id),
               CASE WHEN partial AND pick(2) = 0 THEN '{v}' ELSE '{v,secret,note}' END::text[]
        FROM generate_series(7001, 7003) id, generate_series(0, 12) n, generate_series(0, 1) seq WHERE pick(3) = 0 AND id * n + seq >= 0;

        DROP TABLE IF EXISTS h, staging CASCADE;
        IF partitioned THEN
            CREATE TABLE h (LIKE source) PARTITION BY LIST (secret);
            CREATE TABLE h_null PARTITION OF h FOR VALUES IN (NULL);
            CREATE TABLE h_rest PARTITION OF h DEFAULT;
        END IF;
        PERFORM scd2_track('h', 'source', '{id}', effective_column => CASE WHEN NOT sync THEN 'at' END, order_by => '{seq}',
                           deleted_column => 'gone', ignore => '{note,at,sent}', on_late => 'restate', current_view => '');
        IF partial THEN PERFORM scd2_configure('h', '{"sent_column": "sent"}'); END IF;
        IF by_trigger THEN
            CREATE TABLE staging (LIKE source);
            PERFORM scd2_attach('h', 'staging');
        END IF;

        FOR step IN 1..20 LOOP
            PERFORM vary_short_cuts(round);
            choice := pick(14);
            ids := ARRAY(SELECT 7001 + pick(4) FROM generate_series(0, pick(2)));
            CASE WHEN choice < 3 THEN PERFORM step_redact(ids);
                 WHEN choice = 3 THEN PERFORM step_erase(ids);
                 WHEN choice < 7 THEN PERFORM step_suppress(ids, pick(3) = 0, pick(3) > 0);
                 ELSE PERFORM step_load(step, sync, partial, by_trigger);
            END CASE;
            PERFORM expect('states', changes('(SELECT id, _available_from AS at, CASE WHEN _deleted THEN ''gone'' ELSE ROW(v, secret)::text END AS state FROM h) h'),
                           changes('wanted'));
        END LOOP;
        PERFORM expect('problems', c::text, NULL) FROM scd2_check('h') c;
    END LOOP;
    RETURN (SELECT string_agg(what, ' ' ORDER BY what) FROM seen);
END $$;

RESET search_path;
