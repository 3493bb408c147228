\set ECHO none
\i test/setup.sql
\set ECHO all
-- Seeded mutations of good input go to each parser that is scd2's own.  FUZZ_ROUNDS and FUZZ_SEED give a longer run.
\set rounds 1000
\set seed 1
\getenv rounds FUZZ_ROUNDS
\getenv seed FUZZ_SEED
SET client_min_messages = error;
SELECT setseed(1.0 / :seed);

CREATE FUNCTION any_of(choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];

-- Up to three times, replaces a short stretch by nothing, a token, or a piece of a sample.
CREATE FUNCTION mutant(samples text[], tokens text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := any_of(samples);
BEGIN
    FOR n IN 1..floor(random() * 4) LOOP
        result := overlay(result PLACING any_of(ARRAY['', any_of(tokens), any_of(tokens), repeat(any_of(tokens), 1 + (random() ^ 8 * 300)::int),
                                                      substr(any_of(samples), 1 + (random() * 20)::int, (random() * 9)::int)])
                          FROM 1 + (random() * length(result))::int FOR (random() * 2)::int);
    END LOOP;
    RETURN result;
END $$;

-- Runs a check on an input, and undoes it.  A refusal is fine, but neither a false check nor an internal error.
CREATE FUNCTION verdict(test text, input text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    holds boolean;
BEGIN
    EXECUTE test INTO holds USING input;
    RAISE USING MESSAGE = CASE WHEN holds THEN 'accepted' ELSE 'WRONG: ' || input END;
EXCEPTION
    WHEN raise_exception THEN RETURN SQLERRM;
    WHEN OTHERS THEN RETURN CASE WHEN SQLSTATE ~ '^(2[123]|3F|42|5[45]|0A)' THEN 'refused' ELSE concat_ws(' ', SQLSTATE, SQLERRM, input) END;
END $$;

CREATE FUNCTION fuzz(rounds int, test text, samples text[], tokens text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT verdict(test, mutant(samples, tokens)) FROM generate_series(1, rounds) ORDER BY 1
$$;

-- A moment means what the server takes it for, given its parts in the plainest spelling.
CREATE FUNCTION by_server(moment text) RETURNS timestamptz
RETURN (SELECT CASE WHEN p[4] IS NULL THEN concat_ws('-', p[1], p[2], p[3])::timestamptz + '1 day -1 us'
                    ELSE format('%s-%s-%s %s:%s:%s.%s', p[1], p[2], p[3], p[4], p[5], coalesce(p[6], '00'), left(coalesce(p[7], '0'), 20))::timestamptz
                         - format('%s%s:%s:%s', p[8], coalesce(p[9], '00'), coalesce(p[10], '00'), coalesce(p[11], '00'))::interval END
        FROM regexp_match(moment, '^\s*(\d{4})-?(\d\d)-?(\d\d)(?:[T ] *(\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)? *(?:Z|UTC|GMT|([-+])(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)?)?\s*$', 'i') p);
SELECT fuzz(:rounds * 3, $$SELECT _scd2_moment($1, false, NULL, 'UTC', NULL) = by_server($1)$$,
            '{2025-03-10,20240229,2025-03-10 14:00,2025-03-10T23:59:59.999999-03:00,00010101T000000+1559,"9999-12-31 24:00:00,0 UTC",2025-03}',
            '{0,1,2,6,9,-,+,:,.,",",T,Z," ",/,é,"\\",%s}');

-- A wildcard matches as a regular expression does.  A change in an ignored column makes no version.
CREATE TABLE named AS SELECT 1 AS id, 0 AS "a_B%\é.a";
SELECT counts(m) FROM scd2_merge(scd2_track('w', 'named', '{id}'), 'named') m;
UPDATE named SET "a_B%\é.a" = 1;
SELECT fuzz(:rounds / 5, $$SELECT (unchanged = 1) = ('a_B%\é.a' ~* ('^' || replace(regexp_replace($1, '([\\.+])', '\\\1', 'g'), '*', '.*') || '$'))
                           FROM scd2_merge(scd2_track('w', 'named', '{id}', ignore => ARRAY[$1]), 'named', dry_run => true)$$,
            ARRAY['*', 'a*a', 'A_b*', '*%\*', '*.*a', 'a_B%\é.a'], ARRAY['*', '_', '%', '\', 'a', 'É', '.', '+']);

-- Settings that were edited by hand.
SELECT counts(m) FROM scd2_merge(scd2_track('h', 'src', '{id}', effective_column => 'ts'), stage('A@1#1 A@2#2 B@3#3')) m;
CREATE FUNCTION use_settings(settings text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER scd2_settings AFTER TRUNCATE ON h EXECUTE FUNCTION _scd2_marker(%L)', settings);
    EXECUTE any_of(ARRAY['SELECT scd2_merge(''h'', ''src'', true)', 'SELECT scd2_track(''h'', ''src'', ''{id}'')', 'SELECT scd2_attach(''h'', ''src'')',
                         'SELECT scd2_rewind(''h'', ''2025-01-01'')', 'SELECT scd2_snapshots(NULL::h, ''year'')', 'SELECT scd2_change_counts(NULL::h)',
                         'SELECT scd2_month_end_snapshot(NULL::h, ''2025-01'')', 'SELECT scd2_timeline(''h'', ''1'')', 'TRUNCATE h', 'SELECT scd2_untrack(''h'')',
                         'SELECT scd2_adjust(''h'', ''src'')', 'SELECT scd2_accumulate(''h'', ''src'', ''{id}'')', 'SELECT scd2_capture(''h'', ''src'')',
                         'SELECT FROM scd2_tables, scd2_runs', 'SELECT FROM scd2_closed_months']);
    RETURN true;
END $$;
CREATE FUNCTION any_settings() RETURNS text
RETURN (SELECT '{"key": ["id"], ' || string_agg(format('"%s": %s', name, any_of(ARRAY[usual, usual, usual, usual, odd])), ', ') || '}'
        FROM (SELECT name, any_of(string_to_array(usual, ';')) AS usual,
                     any_of(ARRAY['""', '[]', '[""]', '"ts"', '["v", "v"]', '"_deleted"', '["_version_id"]', '"-1"', 'null', '[[]]', '{}', '"infinity"']) AS odd
              FROM (VALUES ('key', '["id"];["id", "v"]'), ('time_zone', '"Asia/Tokyo"'), ('effective_column', '"ts";"v";"seq"'), ('order_by', '["seq"];["v", "ts"]'),
                           ('track', '["*"];["v"]'), ('ignore', '["s*"]'), ('overwrite', '["v"]'), ('deleted_column', '"gone";"v"'), ('deleted_values', '["A"]'),
                           ('watermark_column', '"seq";"v";"ts"'), ('lookback', '"1";"1 day"'), ('dedupe', '"latest"'), ('on_late', '"reject"'),
                           ('on_invalid', '"reject"'), ('max_future', '"1 hour"'), ('epoch_unit', '"s"'), ('calendar', '"pt-BR"'), ('fiscal_year_start', '"4";"13"'),
                           ('current_view', '"now"'), ('layout', '"dbt"'), ('surrogate', '"v"'), ('day_column', '"ts"'), ('month_column', '"ts"'), ('measures', '["seq"]'),
                           ('kind', '"ledger";"capture";"accumulate"'), ('owner', '"pg_monitor"'), ('added_columns', '["v"], "added_at": ["2025-01-01Z"]')) s (name, usual)
              ORDER BY random() LIMIT 1 + (random() * 4)::int) picked);
SELECT fuzz(:rounds, 'SELECT use_settings($1)', ARRAY(SELECT any_settings() FROM generate_series(1, :rounds)), '{"","",9,e," ",[,"\\"}');

-- Zone names, locales, relations' names, keys, and the test for json that jsonb cannot hold.
SELECT fuzz(:rounds, $$SELECT scd2_last_instant('2025-03-10', $1) - '2025-03-11Z' BETWEEN '-16 h' AND '16 h'$$,
            '{America/Sao_Paulo,utc,Etc/GMT+3,Tokyo Standard Time,CET,-03:00,UTC-3}', '{/,..,-,+,0,3,:," ",é,<,>}');
SELECT DISTINCT replace(v, 'accepted', 'refused') FROM fuzz(:rounds / 3, $$SELECT bool_or('2025-03-10' BETWEEN period_start AND period_end)
                FROM scd2_periods(any_of('{week,month,year}'), '2025-03-10', '2025-03-10', calendar => $1)$$,
            '{pt-BR,fa-IR-u-ca-persian,he-u-ca-hebrew-fw-sat,en_US@calendar=coptic}', '{-,_,u,ca,@,=,;,x,é}') v;
SELECT fuzz(:rounds / 10, $$SELECT scd2_track($1, 'src', '{id}', current_view => '') = to_regclass($1)$$,
            ARRAY['x', 'test.X', '"a b"."c"', 'test."x""y"'], ARRAY['.', '"', ' ', 'é', ';', '''', 'X']);
SELECT fuzz(:rounds / 3, $$SELECT count(*) >= 0 FROM scd2_timeline('h', $1::jsonb)$$, ARRAY['1', '"1"', '{"ID": 1}', '{"id": [1.0e1]}'], '{0,9,e,-,.,[,]," "}');
CREATE FUNCTION is_same_json(doc json) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN _scd2_same(doc, (doc::text || ' ')::json) IS NOT NULL;
EXCEPTION WHEN OTHERS THEN
    RETURN false;
END $$;
SELECT fuzz(:rounds, 'SELECT is_same_json($1::json)', ARRAY['"\ud83d\ude00"', '["\u0000", "\\"]', '{"e": 1.5e+300}', '[10e131070, 0.1e-16382]', '"\udbff\u00e9"'], ARRAY['\', '\u', 'd', '8', '0', '9', 'e', '"', '-']);
\set ECHO none
\i test/teardown.sql
