\set ECHO none
\i test/model.sql
\pset format unaligned
\pset tuples_only on

-- The model's calls find these functions in place of scd2's.  Each also writes to a distributed twin of its
-- history, which must stay the same.
SET search_path = model, public;
ALTER FUNCTION drive SET search_path = model;
CREATE TABLE near (LIKE source);
SELECT create_distributed_table('near', 'id') \g /dev/null

CREATE FUNCTION contents(history text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    versions text;
    events text;
BEGIN
    EXECUTE format('SELECT string_agg(v, '' '' ORDER BY v) || count(DISTINCT id) FROM (SELECT ROW(id, _available_from, _available_until,'
                   ' _deleted, seq, gone, v, ow)::text AS v, _version_id AS id FROM %I OFFSET 0) h', history) INTO versions;
    IF to_regclass(history || '_scd2_events') IS NOT NULL THEN
        EXECUTE format('SELECT array_agg(ROW(id, _scd2_at, _scd2_kind, seq, v, ow) ORDER BY id, _scd2_at, _scd2_kind) FROM %I', history || '_scd2_events') INTO events;
    END IF;
    RETURN concat(versions, events, (SELECT array_agg(ROW(run_id, key, source_row - 'noise' - 'at') ORDER BY key, source_row - 'noise' - 'at', run_id) FROM scd2_rejects(history)));
END $$;

-- A call has %1$L for the history, and %2$L for the source: in turn a co-located one, and one that must be routed.
CREATE FUNCTION on_both(call text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT to_jsonb(r) - ''at'' FROM public.' || call || ' r';
    got text;
    wanted jsonb;
BEGIN
    EXECUTE format(query, 'h', 'source') INTO wanted;
    DELETE FROM near;
    INSERT INTO near TABLE source;
    EXECUTE format(query, 'twin', CASE WHEN (SELECT count(*) % 4 = 1 FROM source) THEN 'source' ELSE 'near' END) INTO got;
    PERFORM expect('result on shards', got, wanted::text), expect('history on shards', contents('twin'), contents('h'));
    RETURN wanted;
END $$;

CREATE FUNCTION scd2_track(history text, source regclass, key text[], effective_column text, order_by text[], deleted_column text,
                           ignore text[], overwrite text[], dedupe text, on_invalid text, current_view text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS twin CASCADE;
    IF to_regclass('h') IS NOT NULL THEN
        CREATE TABLE twin (LIKE source) PARTITION BY LIST (v);
        CREATE TABLE twin_a PARTITION OF twin FOR VALUES IN ('A');
        CREATE TABLE twin_rest PARTITION OF twin DEFAULT;
    END IF;
    PERFORM public.scd2_track(name, source, key, NULL, effective_column, order_by, NULL, ignore, overwrite, deleted_column,
                              dedupe => dedupe, on_invalid => on_invalid, current_view => current_view) FROM unnest('{h,twin}'::text[]) name;
    PERFORM public.scd2_distribute('twin', colocate_with => 'near');
END $$;
CREATE FUNCTION scd2_rejects(history text) RETURNS TABLE (run_id bigint, reason text, key jsonb, source_row jsonb) LANGUAGE sql
AS 'SELECT * FROM public.scd2_rejects($1::regclass)';
CREATE TYPE counts AS (source_rows int, inserted int, changed int, deleted int, revived int, restated int, unchanged int, rejected int);
CREATE TYPE rewound AS (removed int, reopened int);
CREATE FUNCTION scd2_merge(history text, source text, complete boolean, at timestamptz, allow_empty boolean, on_late text, dry_run boolean) RETURNS SETOF counts
RETURN jsonb_populate_record(NULL::counts, on_both(format('scd2_merge(%%1$L, %%2$L, %L, %L::timestamptz, NULL, NULL, %L, %L, %L)', $3, $4, $5, $6, $7)));
CREATE FUNCTION scd2_replay(text) RETURNS SETOF counts
RETURN jsonb_populate_record(NULL::counts, on_both('scd2_replay(%1$L)'));
CREATE FUNCTION scd2_replace_window(history text, source text, since timestamptz, until timestamptz, allow_empty boolean) RETURNS SETOF counts
RETURN jsonb_populate_record(NULL::counts, on_both(format('scd2_replace_window(%%1$L, %%2$L, %L::timestamptz, %L::timestamptz, %L)', $3, $4, $5)));
CREATE FUNCTION scd2_rewind(text, timestamptz) RETURNS SETOF rewound
RETURN jsonb_populate_record(NULL::rewound, on_both(format('scd2_rewind(%%1$L, %L::timestamptz)', $2)));

\set rounds 4
\getenv rounds CITUS_ROUNDS
\set ECHO all
SELECT model.drive(1, :rounds, sync => true) ~ 'absence.*rewind';
SELECT model.drive(2, :rounds / 2, sync => true, with_overwrite => true, partitioned => true) ~ 'changed';
SELECT model.drive(3, :rounds * 2) ~ 'absence.*rejected.*restated.*rewind.*window';
SELECT model.drive(6, :rounds, with_overwrite => true) ~ 'restated';
SELECT model.drive(5, :rounds / 2, latest => true, partitioned => true) ~ 'changed';
-- The twin did take part.
SELECT count(*) FILTER (WHERE history = 'twin'::regclass) * 2 = count(*) FROM scd2_runs;
