-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION scd2" to load this file. \quit

-- Names that start with an underscore are internal, and may change.

--
-- Setting up
--

CREATE FUNCTION _scd2_marker() RETURNS trigger
    AS 'MODULE_PATHNAME', 'scd2_marker' LANGUAGE C;
COMMENT ON FUNCTION _scd2_marker() IS 'internal: its trigger''s argument holds a table''s settings';

CREATE FUNCTION scd2_track(
    history text, source regclass, key text[],
    time_zone text DEFAULT NULL, effective_column text DEFAULT NULL, order_by text[] DEFAULT NULL,
    track text[] DEFAULT NULL, ignore text[] DEFAULT NULL, overwrite text[] DEFAULT NULL,
    deleted_column text DEFAULT NULL, deleted_values text[] DEFAULT NULL,
    watermark_column text DEFAULT NULL, lookback text DEFAULT NULL,
    dedupe text DEFAULT NULL, on_late text DEFAULT NULL, on_invalid text DEFAULT NULL,
    on_schema_change text DEFAULT NULL, max_future interval DEFAULT NULL,
    source_time_zone text DEFAULT NULL, epoch_unit text DEFAULT NULL,
    calendar text DEFAULT NULL, fiscal_year_start int DEFAULT NULL,
    current_view text DEFAULT NULL, reset boolean DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_track IS 'create a history, or change its settings';

CREATE FUNCTION scd2_create_current_view(history regclass, name text DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_create_current_view IS 'create a view of the open, undeleted versions';

CREATE FUNCTION scd2_untrack(history regclass) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_untrack IS 'make a history or a guarded table a plain one; its rows stay';

--
-- Loading and repairing
--

CREATE FUNCTION scd2_merge(
    history regclass, source regclass, complete boolean DEFAULT false,
    at anycompatible DEFAULT NULL::text, scope text[] DEFAULT NULL, max_deleted float8 DEFAULT 0.25,
    allow_empty boolean DEFAULT false, on_late text DEFAULT NULL, dry_run boolean DEFAULT false,
    OUT run_id bigint, OUT at timestamptz, OUT source_rows bigint, OUT inserted bigint,
    OUT changed bigint, OUT deleted bigint, OUT revived bigint, OUT restated bigint,
    OUT unchanged bigint, OUT rejected bigint)
    RETURNS SETOF record ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_merge IS 'load a source''s rows into a history';

CREATE FUNCTION _scd2_rank_text(a text, b text, time_zone text) RETURNS int
    AS 'MODULE_PATHNAME', 'scd2_rank_text' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_rank_text IS 'internal: compare two values of an order_by column of text';

CREATE FUNCTION scd2_rejects(history regclass)
    RETURNS TABLE (run_id bigint, reason text, key jsonb, source_row jsonb)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION scd2_rejects IS 'the late and invalid rows that were set aside';

CREATE FUNCTION scd2_replay(history regclass, discard boolean DEFAULT false)
    RETURNS TABLE (run_id bigint, at timestamptz, source_rows bigint, inserted bigint,
        changed bigint, deleted bigint, revived bigint, restated bigint, unchanged bigint,
        rejected bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_replay IS 'restate the late rows that were set aside, or discard all rejects';

-- Two anycompatible arguments would be cast to one type, in the connection's TimeZone.
CREATE FUNCTION scd2_replace_window(
    history regclass, source regclass, since anycompatible, until "any",
    allow_empty boolean DEFAULT false, dry_run boolean DEFAULT false)
    RETURNS TABLE (run_id bigint, at timestamptz, source_rows bigint, inserted bigint,
        changed bigint, deleted bigint, revived bigint, restated bigint, unchanged bigint,
        rejected bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_replace_window IS 'make a source''s rows the only events in [since, until)';

CREATE FUNCTION scd2_rewind(history regclass, since anycompatible, dry_run boolean DEFAULT false)
    RETURNS TABLE (removed bigint, reopened bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_rewind IS 'forget the versions and events from a moment on';

CREATE FUNCTION scd2_erase(history regclass, key jsonb) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_erase IS 'remove every trace of one entity';

--
-- Triggers on staging tables
--

CREATE FUNCTION scd2_trigger() RETURNS trigger
    AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION scd2_trigger IS 'carry a staging table''s writes to its history; scd2_attach installs it';

CREATE FUNCTION _scd2_permit() RETURNS trigger
    AS 'MODULE_PATHNAME', 'scd2_permit' LANGUAGE C;
COMMENT ON FUNCTION _scd2_permit IS 'internal: its trigger lets a staging table write to a history';

CREATE FUNCTION scd2_attach(
    history regclass, staging regclass, deletes boolean DEFAULT false, row_level boolean DEFAULT NULL)
    RETURNS TABLE (run_id bigint, at timestamptz, source_rows bigint, inserted bigint,
        changed bigint, deleted bigint, revived bigint, restated bigint, unchanged bigint,
        rejected bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_attach IS 'load a staging table''s rows, and from now on every write to it';

CREATE FUNCTION scd2_detach(history regclass, staging regclass) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_detach IS 'remove the triggers that scd2_attach made';

--
-- Reading
--

-- Immutable as timezone(text, timestamp) is, so that a constant moment is resolved once.
CREATE FUNCTION _scd2_moment(moment anyelement, month_end boolean, call_zone text, business_zone text, calendar text)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'scd2_resolve_moment' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_moment IS 'internal: the instant that a moment means';

CREATE FUNCTION _scd2_check_zone(time_zone text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_check_zone' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_check_zone IS 'internal: refuse an unknown time zone';

CREATE FUNCTION _scd2_lacks_key(relation text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_lacks_key' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_lacks_key IS 'internal: refuse extend_first where no key is known';

CREATE FUNCTION _scd2_asof(
    history anyelement, moment anycompatible, include_deleted boolean, extend_first boolean,
    time_zone text, month_end boolean)
    RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_asof IS 'internal: the versions in effect at a moment';

CREATE FUNCTION _scd2_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_support IS 'internal: load the library before a reader is inlined';

-- src/read/inline.c knows the bodies of these readers by the comment that starts them.
CREATE FUNCTION scd2_asof(
    history anyelement, at anycompatible, include_deleted boolean DEFAULT false,
    extend_first boolean DEFAULT false, time_zone text DEFAULT NULL)
    RETURNS SETOF anyelement
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_asof($1, $2, $3, $4, $5, false)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_asof IS 'the versions in effect at a moment';

CREATE FUNCTION scd2_month_end_snapshot(
    history anyelement, month anycompatible, include_deleted boolean DEFAULT false,
    time_zone text DEFAULT NULL)
    RETURNS SETOF anyelement
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_asof($1, $2, $3, false, $4, true)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_month_end_snapshot IS 'the versions in effect as a business month ended';

CREATE FUNCTION _scd2_cuts(
    period text, first_day date, last_day date, call_zone text, business_zone text, calendar text,
    fiscal_year_start int, changes_only boolean, available_from timestamptz, available_until timestamptz)
    RETURNS TABLE (period_start date, period_end date) ROWS 2
    AS 'MODULE_PATHNAME', 'scd2_cuts' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_cuts IS 'internal: the periods at whose end a version was in effect';

CREATE FUNCTION _scd2_check_cuts(
    period text, first_day date, last_day date, call_zone text, business_zone text, calendar text,
    fiscal_year_start int)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_check_cuts' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_check_cuts IS 'internal: refuse bad periods, or too many';

CREATE FUNCTION _scd2_snapshots(
    history anyelement, period text, first_day date, last_day date, changes_only boolean,
    include_deleted boolean, time_zone text)
    RETURNS TABLE (period_start date, period_end date, version anyelement)
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_snapshots IS 'internal: the versions in effect as each period ended';

CREATE FUNCTION scd2_snapshots(
    history anyelement, period text, first_day date DEFAULT NULL, last_day date DEFAULT NULL,
    changes_only boolean DEFAULT false, include_deleted boolean DEFAULT false, time_zone text DEFAULT NULL)
    RETURNS TABLE (period_start date, period_end date, version anyelement)
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_snapshots($1, $2, $3, $4, $5, $6, $7)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_snapshots IS 'the versions in effect as each day, week, month, quarter or year ended';

CREATE FUNCTION scd2_changed_fields(
    history anyelement, fields text[] DEFAULT NULL, first_day date DEFAULT NULL,
    last_day date DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS TABLE (available_from timestamptz, day date, field text, old_value text,
        new_value text, version anyelement)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION scd2_changed_fields IS 'a row for each field that a version changed';

CREATE FUNCTION scd2_change_counts(
    history anyelement, fields text[] DEFAULT NULL, period text DEFAULT 'month',
    first_day date DEFAULT NULL, last_day date DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS TABLE (period_start date, period_end date, field text, changes bigint, entities bigint) ROWS 100
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION scd2_change_counts IS 'how often each field changed in each period, and for how many entities';

CREATE FUNCTION scd2_periods(
    period text, first_day date, last_day date, time_zone text DEFAULT 'UTC',
    calendar text DEFAULT NULL, fiscal_year_start int DEFAULT 1)
    RETURNS TABLE (period_start date, period_end date, starts_at timestamptz, ends_at timestamptz) ROWS 100
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION scd2_periods IS 'the periods that touch some days, with their cuts in a time zone';

CREATE FUNCTION scd2_last_instant(day date, time_zone text, period text DEFAULT 'day') RETURNS timestamptz
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION scd2_last_instant IS 'the last instant of the period that a day lies in';

-- Not strict, since an open version has a null end.
CREATE FUNCTION scd2_valid_at(available_from timestamptz, available_until timestamptz, at timestamptz) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN available_from OPERATOR(pg_catalog.<=) at
       AND (available_until IS NULL OR available_until OPERATOR(pg_catalog.>) at);
COMMENT ON FUNCTION scd2_valid_at IS 'is a version in effect at an instant?';

-- Unsafe because reading the key may take a subtransaction.
CREATE FUNCTION scd2_timeline(history regclass, key jsonb) RETURNS SETOF text ROWS 10
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_timeline IS 'one entity''s versions as a chart';

--
-- Histories that other tools wrote
--

CREATE FUNCTION scd2_adopt(
    name text, source regclass, key text[], layout text DEFAULT NULL,
    from_column text DEFAULT NULL, until_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    id_column text DEFAULT NULL, ignore text[] DEFAULT NULL,
    time_zone text DEFAULT NULL, source_time_zone text DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_adopt IS 'create a view that shows another tool''s table as a history';

CREATE FUNCTION scd2_check(history regclass)
    RETURNS TABLE (problem text, key jsonb, at timestamptz, detail text) ROWS 10
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION scd2_check IS 'the overlaps, gaps and other damage in a history';

CREATE FUNCTION scd2_import(history regclass, adopted regclass, repair boolean DEFAULT false)
    RETURNS TABLE (versions bigint, repaired bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_import IS 'copy an adopted history into an empty tracked one';

--
-- Windows, daily numbers and closed months
--

CREATE FUNCTION scd2_accumulate(target text, source regclass, key text[], day_column text DEFAULT NULL)
    RETURNS TABLE (inserted bigint, updated bigint, unchanged bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_accumulate IS 'merge a recent window into a table that only grows';

CREATE FUNCTION scd2_capture(
    target text, source regclass, day date DEFAULT NULL, time_zone text DEFAULT NULL,
    allow_empty boolean DEFAULT false, replace boolean DEFAULT false,
    OUT day date, OUT written bigint, OUT replaced bigint)
    RETURNS SETOF record ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_capture IS 'store a calculated result under a business day';

CREATE FUNCTION scd2_close_month(
    ledger text, source regclass, month anycompatible, measures text[] DEFAULT NULL,
    month_column text DEFAULT NULL, time_zone text DEFAULT NULL,
    allow_empty boolean DEFAULT false, replace boolean DEFAULT false,
    OUT month date, OUT written bigint)
    RETURNS SETOF record ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_close_month IS 'freeze the rows of a month that has ended';

CREATE FUNCTION scd2_adjust(
    ledger regclass, source regclass, reason text DEFAULT NULL, month anycompatible DEFAULT NULL::text,
    found_on date DEFAULT NULL, dry_run boolean DEFAULT false,
    OUT month date, OUT booked_month date, OUT written bigint, OUT skipped boolean)
    RETURNS SETOF record ROWS 12
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_adjust IS 'book corrections of closed months in the month that they were found';

-- Unsafe because a conversion may take a subtransaction.
CREATE FUNCTION _scd2_cast(value anyelement, model anycompatible, typmod int, relation text, field text,
    time_zone text, source_time_zone text)
    RETURNS anycompatible
    AS 'MODULE_PATHNAME', 'scd2_cast' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_cast IS 'internal: convert a value to a column''s type, if nothing is lost';

CREATE FUNCTION _scd2_same(a anyelement, b anyelement) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_same' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_same IS 'internal: is a value unchanged?';

CREATE FUNCTION _scd2_content(value anyelement) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'scd2_content' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_content IS 'internal: what a value that does not sort is grouped by';

CREATE FUNCTION _scd2_any_step(anyelement, anyelement) RETURNS anyelement
    AS 'MODULE_PATHNAME', 'scd2_any_step' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_any_step IS 'internal: transition function of _scd2_any';

CREATE AGGREGATE _scd2_any(anyelement) (SFUNC = _scd2_any_step, STYPE = anyelement, PARALLEL = SAFE);
COMMENT ON AGGREGATE _scd2_any(anyelement) IS 'internal: any_value, which PostgreSQL 15 lacks';

CREATE FUNCTION _scd2_finite(value float8, ledger text, measure text) RETURNS float8
    AS 'MODULE_PATHNAME', 'scd2_finite_float' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_finite(float8, text, text) IS 'internal: refuse a measure that is not finite';

CREATE FUNCTION _scd2_finite(value numeric, ledger text, measure text) RETURNS numeric
    AS 'MODULE_PATHNAME', 'scd2_finite_numeric' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_finite(numeric, text, text) IS 'internal: refuse a measure that is not finite';

CREATE FUNCTION _scd2_net_step(internal, float8, float8) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_net_step' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_net_step IS 'internal: transition function of _scd2_net';

CREATE FUNCTION _scd2_net_final(internal) RETURNS float8
    AS 'MODULE_PATHNAME', 'scd2_net_final' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_net_final IS 'internal: final function of _scd2_net';

CREATE AGGREGATE _scd2_net(value float8, relative_noise float8)
    (SFUNC = _scd2_net_step, STYPE = internal, SSPACE = 32, FINALFUNC = _scd2_net_final, PARALLEL = SAFE);
COMMENT ON AGGREGATE _scd2_net(float8, float8) IS 'internal: a sum that is 0 if it lies within its terms'' noise';

--
-- Citus
--

CREATE FUNCTION scd2_distribute(history regclass, distribution_column text DEFAULT NULL, colocate_with regclass DEFAULT NULL)
    RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_distribute IS 'have Citus distribute a history and its companions';

CREATE FUNCTION _scd2_load_shard() RETURNS trigger
    AS 'MODULE_PATHNAME', 'scd2_load_shard' LANGUAGE C;
COMMENT ON FUNCTION _scd2_load_shard IS 'internal: run one shard''s part of a load';

--
-- What is tracked, and what has run
--

CREATE FUNCTION _scd2_histories() RETURNS SETOF regclass ROWS 10
    AS 'MODULE_PATHNAME', 'scd2_list_histories' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_histories IS 'internal: the histories that the caller may read';

-- These three are unsafe because they read settings in a subtransaction.
CREATE FUNCTION _scd2_history(history regclass)
    RETURNS TABLE (kind text, clock text, settings jsonb, watermark text, last_load timestamptz,
        staging_tables regclass[]) ROWS 1
    AS 'MODULE_PATHNAME', 'scd2_show_history' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_history IS 'internal: a history''s row of scd2_tables';

CREATE FUNCTION _scd2_list_runs(history regclass)
    RETURNS TABLE (run_id bigint, kind text, at timestamptz, source_rows bigint, inserted bigint,
        changed bigint, deleted bigint, revived bigint, restated bigint, unchanged bigint,
        rejected bigint, role text, start timestamptz, duration interval, notices text[]) ROWS 100
    AS 'MODULE_PATHNAME', 'scd2_list_runs' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_list_runs IS 'internal: a history''s rows of scd2_runs';

CREATE FUNCTION _scd2_list_months(ledger regclass)
    RETURNS TABLE (month date, closed_at timestamptz, closed_by text, frozen_rows bigint, adjustments bigint) ROWS 12
    AS 'MODULE_PATHNAME', 'scd2_list_months' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_list_months IS 'internal: a ledger''s rows of scd2_closed_months';

CREATE VIEW scd2_tables AS
SELECT history, t.* FROM _scd2_histories() history, LATERAL _scd2_history(history) t;
COMMENT ON VIEW scd2_tables IS 'the histories that you may read, with their settings and state';

CREATE VIEW scd2_runs AS
SELECT history, r.* FROM _scd2_histories() history, LATERAL _scd2_list_runs(history) r;
COMMENT ON VIEW scd2_runs IS 'the loads and repairs of the histories that you may read';

CREATE VIEW scd2_closed_months AS
SELECT ledger, m.* FROM _scd2_histories() ledger, LATERAL _scd2_list_months(ledger) m;
COMMENT ON VIEW scd2_closed_months IS 'the closed months of the ledgers that you may read';

-- The functions behind them check the caller's rights on each history.
GRANT SELECT ON scd2_tables, scd2_runs, scd2_closed_months TO PUBLIC;

--
-- Following DDL; last, so that they do not fire on this script
--

CREATE FUNCTION _scd2_follow_ddl() RETURNS event_trigger
    AS 'MODULE_PATHNAME', 'scd2_follow_ddl' LANGUAGE C;
COMMENT ON FUNCTION _scd2_follow_ddl IS 'internal: keep companion tables with their history';

CREATE EVENT TRIGGER scd2_before_ddl ON ddl_command_start WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION _scd2_follow_ddl();
CREATE EVENT TRIGGER scd2_after_ddl ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'GRANT', 'REVOKE')
    EXECUTE FUNCTION _scd2_follow_ddl();
ALTER EVENT TRIGGER scd2_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER scd2_after_ddl ENABLE ALWAYS;
