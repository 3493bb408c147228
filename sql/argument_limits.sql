\set ECHO none
\i test/setup.sql
\set ECHO all
CALL restart('effective_column => ''ts''');
SELECT load('A@1');
CREATE TABLE theirs AS SELECT 1 AS id, t(1) AS valid_from, t(2) AS valid_to;
CREATE TABLE sales AS SELECT date '2025-03-10' AS day, 100 AS amount;
SELECT * FROM scd2_close_month('l', 'sales', '2025-03', '{amount}', 'day');
CREATE FUNCTION names(count int) RETURNS text[] LANGUAGE sql RETURN array(SELECT 'c' || n || '*' FROM generate_series(1, count) n);

-- The limits themselves.
SELECT jsonb_array_length(scd2_configure('h', jsonb_build_object('ignore', names(2000))) -> 'ignore');
SELECT scd2_track('h', 'src', '{id}', ignore => names(2000)), scd2_track('h', 'src', '{id}', ignore => ARRAY[repeat('*', 999) || 'x']);
SELECT scd2_track('h', 'src', '{id}', ignore => names(2001));
SELECT scd2_track('h', 'src', '{id}', ignore => ARRAY[repeat('*', 1000) || 'x']);
SELECT count(*) FROM scd2_adjust('l', 'sales', repeat('x', 100000));

-- Every text, list, moment and key of every public function, with its other arguments in order.
CREATE TABLE calls (function text, arguments jsonb);
INSERT INTO calls VALUES
    ('scd2_track', $${"history": "'n'", "source": "'src'", "key": "'{id}'"}$$),
    ('scd2_create_current_view', $${"history": "'h'"}$$),
    ('scd2_merge', $${"history": "'h'", "source": "'src'", "complete": "true"}$$),
    ('scd2_rewind', $${"history": "'h'"}$$),
    ('scd2_erase', $${"history": "'h'"}$$),
    ('scd2_redact', $${"history": "'h'", "key": "'1'", "columns": "'{v}'"}$$),
    ('scd2_suppress', $${"history": "'h'", "key": "'1'"}$$),
    ('scd2_replace_window', $${"history": "'h'", "source": "'src'", "since": "'2025-01-01'::text", "until": "'2025-01-02'::text"}$$),
    ('scd2_asof', $${"history": "NULL::h", "at": "'2025-01-01'::text"}$$),
    ('scd2_month_end_snapshot', $${"history": "NULL::h", "month": "'2025-01'::text"}$$),
    ('scd2_snapshots', $${"history": "NULL::h", "period": "'day'"}$$),
    ('scd2_changed_fields', $${"history": "NULL::h"}$$),
    ('scd2_change_counts', $${"history": "NULL::h"}$$),
    ('scd2_instant', $${"history": "NULL::h", "at": "'2025-01-01'"}$$),
    ('scd2_timeline', $${"history": "'h'"}$$),
    ('scd2_periods', $${"period": "'day'", "first_day": "'2025-01-01'", "last_day": "'2025-01-01'"}$$),
    ('scd2_last_instant', $${"day": "'2025-01-01'", "time_zone": "'UTC'"}$$),
    ('scd2_adopt', $${"name": "'a'", "source": "'theirs'", "key": "'{id}'"}$$),
    ('scd2_accumulate', $${"target": "'n'", "source": "'sales'", "key": "'{day}'"}$$),
    ('scd2_capture', $${"target": "'n'", "source": "'sales'"}$$),
    ('scd2_close_month', $${"ledger": "'n'", "source": "'sales'", "month": "'2025-03'::text", "measures": "'{amount}'"}$$),
    ('scd2_adjust', $${"ledger": "'l'", "source": "'sales'"}$$);
CREATE FUNCTION outcome(call calls, argument text, value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('SELECT * FROM %s(%s)', call.function,
                   (SELECT string_agg(format('%I => %s', key, a.value), ', ')
                    FROM jsonb_each_text(call.arguments || jsonb_build_object(argument, value)) a));
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN CASE WHEN sqlstate = '54000' AND length(sqlerrm || detail) < 200 THEN 'refused' ELSE left(sqlerrm, 100) END;
END $$;
SELECT outcome, CASE outcome WHEN 'refused' THEN (count(*) > 75)::text ELSE string_agg(function || '.' || name, ' ') END
FROM (SELECT function, name, outcome(c, name, value)
      FROM calls c JOIN pg_proc p ON proname = function, unnest(proargnames, proargtypes::oid[]) a (name, type)
      JOIN (VALUES ('{text,anycompatible,"\"any\"",scd2_moment}'::regtype[], 'repeat(''x'', 200000)'),
                   ('{"text[]"}', 'ARRAY[repeat(''x'', 200000)]'), ('{"text[]"}', 'names(2001)'),
                   ('{jsonb}', 'to_jsonb(repeat(''x'', 200000))')) v (types, value) ON type = ANY (types::oid[])) o
GROUP BY 1 ORDER BY 1;

\set VERBOSITY terse
SELECT scd2_configure('h', jsonb_build_object('ignore', names(2001)));
SELECT scd2_configure('h', jsonb_build_object('ignore', ARRAY[repeat('x', 1001)]));
SELECT * FROM scd2_snapshots(NULL::h, 'day', time_zone => repeat('x', 1001));
SELECT scd2_configure('h', '{"lookback": 1e1001}');
SELECT scd2_configure('h', jsonb_build_object(repeat('x', 200000), 1));
SELECT scd2_erase('h', jsonb_build_object(repeat('x', 5000), 1));
DO $$ BEGIN PERFORM scd2_erase('h', to_jsonb(repeat('x', 5000))); EXCEPTION WHEN OTHERS THEN RAISE NOTICE '% %', sqlstate, length(sqlerrm) < 200; END $$;

-- Users' data is not limited.
SELECT _scd2_rank_text(repeat('x', 5000), repeat('y', 5000), 'UTC') < 0;

-- Extreme amounts and days.
SELECT scd2_track('w', 'src', '{id}', watermark_column => 'ts', lookback => '10000 years');
SELECT scd2_track('w', 'src', '{id}', watermark_column => 'ts', lookback => '2000000000 hours');
SELECT scd2_track('w', 'src', '{id}', watermark_column => 'seq', lookback => '1e400');
SELECT scd2_track('w', 'src', '{id}', max_future => '100000 years');
SELECT scd2_track('w', 'src', '{id}', watermark_column => 'ts', lookback => '6000 years');
SELECT source_rows FROM scd2_merge('w', 'src') UNION ALL SELECT source_rows FROM scd2_merge('w', 'src');
SELECT * FROM scd2_snapshots(NULL::h, 'year', '4714-11-24 BC');
SELECT * FROM scd2_snapshots(NULL::h, 'day', last_day => '5874897-12-31');
SELECT * FROM scd2_changed_fields(NULL::h, first_day => '5874897-12-31');
SELECT * FROM scd2_change_counts(NULL::h, period => 'year', first_day => '4713-01-01 BC', last_day => '2025-01-01');
SELECT * FROM scd2_periods('month', '294276-12-01', '294276-12-31');
SELECT scd2_last_instant('5874897-12-31', 'UTC');
SELECT count(*) FROM scd2_changed_fields(NULL::h, first_day => '4713-01-01 BC', last_day => '294276-01-01');
SELECT period_start FROM unnest('{4711-01-01 BC,294274-12-31}'::date[]) d, scd2_periods('year', d, d, 'Pacific/Kiritimati');
\set ECHO none
\i test/teardown.sql
