-- A tour of every function, for tests that run it under other circumstances.  It builds the schema "tour".
-- Nothing in its statements depends on the search path.  All of its data has "secret" in it.
CREATE TABLE steps (n serial, statement text);
INSERT INTO steps (statement) SELECT trim(s, E' \n') FROM string_to_table($$
CREATE TABLE tour.src (id int, v pg_catalog.text, amount real, doc pg_catalog.json, ts pg_catalog.timestamptz, seq pg_catalog.text, region int, gone boolean);
INSERT INTO tour.src VALUES (1, 'secret A', 1.5, '{}', '2025-01-05Z', '1', 1), (1, 'secret A', 1.5, '{}', '2025-01-15Z', '2', 1), (2, 'secret A', 2, '[]', '2025-01-05Z', '3', 1);
SELECT public.scd2_track('tour.h', 'tour.src', '{id}', 'Asia/Tokyo', 'ts', '{seq}', overwrite => '{region}', deleted_column => 'gone',
    watermark_column => 'ts', lookback => '30 days', on_late => 'reject', on_invalid => 'reject')::pg_catalog.oid IS NULL AS lacks;
SELECT public.scd2_configure('tour.h', '{"audit": true}') IS NULL AS lacks;
SELECT * FROM public.scd2_merge('tour.h', 'tour.src', true, '2025-01-20');
CREATE TABLE tour.next (id pg_catalog.text, v pg_catalog.text, amount double precision, ts pg_catalog.text, seq pg_catalog.text, region bigint, gone boolean, added pg_catalog.date);
INSERT INTO tour.next VALUES ('1', 'secret B', 0.1, '2025-01-12Z 00:00', '4', 1), ('1', 'secret B', 0.1, '2025-01-12 00:00Z', '4', 1), ('3', 'secret C', 3, '2025-01-21 00:00Z', '5', 1);
SELECT * FROM public.scd2_merge('tour.h', 'tour.next', true, '2025-01-22 10:00', '{region}', dry_run => true);
SELECT * FROM public.scd2_merge('tour.h', 'tour.next', true, '2025-01-22 10:00', '{region}');
SELECT * FROM public.scd2_rejects('tour.h');
SELECT * FROM public.scd2_replay('tour.h');
SELECT * FROM public.scd2_merge('tour.h', 'tour.src');
SELECT * FROM public.scd2_replace_window('tour.h', 'tour.src', '2025-01-14', '2025-01-16');
SELECT * FROM public.scd2_correct('tour.h', '{"id": 1, "v": "secret X"}', '2025-01-08', reason => 'a typing error');
SELECT * FROM public.scd2_merge('tour.h', 'tour.src', true, '2025-01-23', '{region}');
SELECT * FROM tour.h_current;
SELECT * FROM public.scd2_asof(NULL::tour.h, '2025-01-01', extend_first => true);
SELECT * FROM public.scd2_asof(NULL::tour.h, (SELECT '2025-01-13'::pg_catalog.date));
SELECT * FROM public.scd2_month_end_snapshot(NULL::tour.h, '2025-01', true);
SELECT period_end, (version).v FROM public.scd2_snapshots(NULL::tour.h, 'week', '2025-01-01', '2025-01-31', true);
SELECT id, v FROM public.scd2_between(NULL::tour.h, '2025-01-02', '2025-01');
SELECT change, changed_fields, (version).v FROM public.scd2_diff(NULL::tour.h, '2025-01-10', '2025-01', '{v,amount}');
SELECT id, v FROM public.scd2_as_known(NULL::tour.h, pg_catalog.clock_timestamp());
SELECT id, v FROM public.scd2_asof_known(NULL::tour.h, '2025-01-13', pg_catalog.clock_timestamp(), key => '1');
SELECT run_id, reason, action, (version).v, (previous).v AS was FROM public.scd2_revisions(NULL::tour.h);
SELECT (version).v, (previous).v AS was, available_until IS NULL AS is_open FROM public.scd2_spans(NULL::tour.h, '{v}');
SELECT day, field, old_value, new_value FROM public.scd2_changed_fields(NULL::tour.h, '{v,amount,ts,_deleted}', '2025-01-01', '2025-02-01');
SELECT * FROM public.scd2_change_counts(NULL::tour.h, period => 'week', last_day => '2025-02-01');
SELECT p.*, public.scd2_last_instant(period_end, 'Asia/Tokyo'), public.scd2_valid_at(starts_at, ends_at, _available_from)
    FROM public.scd2_periods('month', '2025-01-01', '2025-01-31') p, tour.h;
SELECT public.scd2_instant(NULL::tour.h, '2025-01', 'quarter') AS folded, public.scd2_instant(NULL::tour.h, ts) FROM tour.src;
SELECT id, _available_from FROM public.scd2_asof(NULL::tour.h, '2025-01'::public.scd2_moment);
SELECT public.scd2_configure('tour.h', '{"max_future": "1 day 2 hours", "fiscal_year_start": 4}');
SELECT * FROM public.scd2_timeline('tour.h', '1');
SELECT * FROM public.scd2_check('tour.h');
SELECT kind, clock, settings, watermark FROM public.scd2_tables;
SELECT kind, source_rows, inserted FROM public.scd2_runs;
SELECT versions, remembered_events, rejects FROM public.scd2_status;
SELECT public.scd2_create_current_view('tour.h', 'tour.another') IS NULL AS lacks;
SELECT * FROM public.scd2_close_month('tour.ends', 'tour.h', '2025-01', '{amount}');
SELECT * FROM public.scd2_rewind('tour.h', '2025-01-21');
SELECT * FROM public.scd2_adjust('tour.ends', 'tour.h', month => '2025-01', found_on => '2025-02-03');
SELECT * FROM public.scd2_purge('tour.h', '2025-01-02');
SELECT * FROM public.scd2_purge('tour.h', '2025-01-02', events_only => true);
SELECT pg_catalog.count(*) FROM public.scd2_snapshots(NULL::tour.h, 'day', '2025-01-15', '2025-01-16');
SELECT public.scd2_erase('tour.h', '2');
CREATE TABLE tour.renamed AS SELECT id, v AS w, ts FROM tour.src WHERE false;
SELECT public.scd2_track('tour.reshaped', 'tour.renamed', '{id}', effective_column => 'ts', on_late => 'reject') IS NULL AS lacks;
SELECT public.scd2_configure('tour.reshaped', '{"audit": true}') IS NULL AS lacks;
INSERT INTO tour.renamed VALUES (1, 'secret A', '2025-01-05'), (1, 'secret A', '2025-01-06');
SELECT inserted FROM public.scd2_merge('tour.reshaped', 'tour.renamed');
SELECT * FROM public.scd2_correct('tour.reshaped', '[{"id": 1, "w": "secret X"}]', '2025-01-05 12:00Z');
ALTER TABLE tour.reshaped ADD x pg_catalog.text, ADD own int DEFAULT 0;
SELECT public.scd2_rename_column('tour.reshaped', 'w', 'x')::pg_catalog.text;
SELECT public.scd2_rekey('tour.reshaped', '{tenant,id}', '{"tenant": "br"}')::pg_catalog.text;
SELECT public.scd2_configure('tour.reshaped', '{"effective_column": null}');
CREATE TABLE tour.snap (id int, v pg_catalog.text, dbt_scd_id pg_catalog.text, dbt_updated_at timestamp, dbt_valid_from timestamp, dbt_valid_to timestamp);
INSERT INTO tour.snap VALUES (1, 'secret A', 'a', NULL, '2025-01-01', '2025-01-09'), (1, 'secret B', 'b', NULL, '2025-01-05', '2025-01-20');
SELECT public.scd2_adopt('tour.adopted', 'tour.snap', '{id}', source_time_zone => 'Asia/Tokyo') IS NULL AS lacks;
SELECT public.scd2_configure('tour.adopted', '{"time_zone": "Asia/Seoul"}');
SELECT * FROM tour.adopted;
SELECT * FROM public.scd2_diff(NULL::tour.adopted, '2025-01-02', '2025-01-07');
SELECT * FROM public.scd2_check('tour.adopted');
SELECT public.scd2_combine('tour.mixed', 'tour.h', 'tour.adopted', columns => '{v}', prefix => 'old_') IS NULL AS lacks;
SELECT public.scd2_combine('tour.again', 'tour.mixed', 'tour.h', '{region}', '{v}', 'its_') IS NULL AS lacks;
SELECT id, v, old_v, its_v FROM public.scd2_asof(NULL::tour.again, '2025-01-10');
SELECT public.scd2_configure('tour.adopted', '{"until_step": "1 day"}') IS NULL AS lacks;
SELECT public.scd2_configure('tour.adopted', '{"until_step": null}') IS NULL AS lacks;
SELECT public.scd2_publish('tour.published', 'tour.adopted', 'all', layout => 'fivetran') IS NULL AS lacks;
SELECT public.scd2_publish('tour.published', 'tour.adopted', 'all', '{id,v}', 'dbt', deleted_column => 'gone', open_end => '2999-01-02') IS NULL AS lacks;
SELECT id, gone FROM public.scd2_asof(NULL::tour.published, '2025-01-10');
CREATE TABLE tour.staging (id int PRIMARY KEY, v pg_catalog.text);
CREATE TABLE tour.parts (LIKE tour.staging) PARTITION BY LIST (v);
CREATE TABLE tour.part PARTITION OF tour.parts DEFAULT;
SELECT public.scd2_track('tour.parts', 'tour.staging', '{id}') IS NULL AS lacks;
SELECT * FROM public.scd2_import('tour.parts', 'tour.adopted', true);
SELECT * FROM public.scd2_attach('tour.parts', 'tour.staging', true);
INSERT INTO tour.staging VALUES (1, 'secret C'), (2, 'secret D');
UPDATE tour.staging SET v = 'secret E';
TRUNCATE tour.staging;
SELECT id, v, _deleted FROM tour.parts;
SELECT public.scd2_detach('tour.parts', 'tour.staging')::pg_catalog.text;
SELECT * FROM public.scd2_accumulate('tour.kept', 'tour.src', '{id,ts}', 'seq');
ALTER TABLE tour.src ADD place pg_catalog.point DEFAULT '(1.23456789,0)';
UPDATE tour.src SET amount = 7;
SELECT * FROM public.scd2_accumulate('tour.kept', 'tour.src', '{id,ts}');
SELECT * FROM public.scd2_capture('tour.daily', 'tour.src', '2025-01-31');
SELECT * FROM public.scd2_capture('tour.daily', 'tour.src', '2025-01-31');
SELECT * FROM public.scd2_close_month('tour.book', 'tour.src', '2025-01', '{amount}', 'ts', 'Asia/Tokyo');
UPDATE tour.src SET v = 'secret F', amount = 0.1;
SELECT * FROM public.scd2_adjust('tour.book', 'tour.src', found_on => '2025-02-03');
SELECT * FROM tour.book;
SELECT month, frozen_rows, adjustments FROM public.scd2_closed_months;
SELECT public.scd2_suppress('tour.h', '[{"id": 1}, {"id": 3}]', '{v}');
SELECT public.scd2_redact('tour.h', '1', '{v,amount}');
SELECT public.scd2_suppress('tour.h', '1', '{v}', false);
SELECT public.scd2_redact('tour.book', '{"id": 1}', '{v}');
SELECT public.scd2_untrack('tour.daily')::pg_catalog.text
$$, ';') s;

-- A statement's rows, less what differs from run to run, or its error.  "settings" hold for just that statement.
CREATE FUNCTION outcome(statement text, settings json DEFAULT '{}') RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
    usual json := (SELECT json_object_agg(key, current_setting(key)) FROM json_each_text(settings));
    is_query boolean := statement LIKE 'SELECT%';
    command text := CASE WHEN is_query THEN 'CREATE TEMP TABLE result AS ' ELSE '' END || statement;
    result text;
    detail text;
BEGIN
    PERFORM set_config(key, value, true) FROM json_each_text(settings);
    EXECUTE command;
    PERFORM pg_catalog.set_config(key, value, true) FROM pg_catalog.json_each_text(usual);
    IF is_query THEN
        EXECUTE $q$SELECT string_agg(j::text, ' ' ORDER BY j::text) FROM result r, LATERAL (SELECT to_jsonb(r) - '{at,_recorded_at,_scd2_row_id}'::text[]) l (j)$q$ INTO result;
        DROP TABLE result;
    END IF;
    RETURN coalesce(result, 'no rows');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(' ', 'ERROR', SQLSTATE, SQLERRM, detail);
END $$;
