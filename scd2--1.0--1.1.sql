-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION scd2 UPDATE TO '1.1'" to load this file. \quit

-- This script only adds objects.  Users' views, grants and dumps name those of 1.0, so
-- none is replaced.  It touches no history, since a restored 1.0 dump arrives after it.

--
-- Moments
--

CREATE TYPE scd2_moment;

CREATE FUNCTION _scd2_moment_in(cstring, oid, int) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_moment_in' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_moment_in IS 'internal: input function of scd2_moment';

CREATE FUNCTION _scd2_moment_out(scd2_moment) RETURNS cstring
    AS 'MODULE_PATHNAME', 'scd2_moment_out' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_moment_out IS 'internal: output function of scd2_moment';

CREATE FUNCTION _scd2_moment_recv(internal, oid, int) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_moment_recv' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_moment_recv IS 'internal: binary input function of scd2_moment';

CREATE FUNCTION _scd2_moment_send(scd2_moment) RETURNS bytea
    AS 'MODULE_PATHNAME', 'scd2_moment_send' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_moment_send IS 'internal: binary output function of scd2_moment';

-- It has no operators, and a category apart from times and strings.  The implicit casts
-- therefore apply only where an argument is declared with this type.
CREATE TYPE scd2_moment (
    INPUT = _scd2_moment_in, OUTPUT = _scd2_moment_out,
    RECEIVE = _scd2_moment_recv, SEND = _scd2_moment_send,
    INTERNALLENGTH = 16, ALIGNMENT = double, CATEGORY = 'U');
COMMENT ON TYPE scd2_moment IS 'an instant, a wall-clock time, a day or a month';

CREATE FUNCTION _scd2_to_moment(date) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_date_to_moment' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_to_moment(date) IS 'internal: cast to scd2_moment';

CREATE FUNCTION _scd2_to_moment(timestamp) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_timestamp_to_moment' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_to_moment(timestamp) IS 'internal: cast to scd2_moment';

CREATE FUNCTION _scd2_to_moment(timestamptz) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_timestamptz_to_moment' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_to_moment(timestamptz) IS 'internal: cast to scd2_moment';

CREATE FUNCTION _scd2_to_moment(text) RETURNS scd2_moment
    AS 'MODULE_PATHNAME', 'scd2_text_to_moment' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_to_moment(text) IS 'internal: cast to scd2_moment';

CREATE CAST (date AS scd2_moment) WITH FUNCTION _scd2_to_moment(date) AS IMPLICIT;
CREATE CAST (timestamp AS scd2_moment) WITH FUNCTION _scd2_to_moment(timestamp) AS IMPLICIT;
CREATE CAST (timestamptz AS scd2_moment) WITH FUNCTION _scd2_to_moment(timestamptz) AS IMPLICIT;
CREATE CAST (text AS scd2_moment) WITH FUNCTION _scd2_to_moment(text) AS IMPLICIT;
CREATE CAST (varchar AS scd2_moment) WITH FUNCTION _scd2_to_moment(text) AS IMPLICIT;

CREATE FUNCTION _scd2_instant_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_instant_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_instant_support IS 'internal: fold a call of scd2_instant to a constant';

-- Safe because it reads only the catalogs, even for a temporary history.
CREATE FUNCTION scd2_instant(history anyelement, at scd2_moment, period text DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE SUPPORT _scd2_instant_support;
COMMENT ON FUNCTION scd2_instant(anyelement, scd2_moment, text, text)
    IS 'the instant that a moment means for a history, or the last of its period';

--
-- scd2_between and scd2_diff
--

CREATE FUNCTION _scd2_bound(moment scd2_moment, is_first boolean, call_zone text, business_zone text, calendar text)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'scd2_bound' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_bound IS 'internal: the first or last instant of a moment';

CREATE FUNCTION _scd2_between(history anyelement, first scd2_moment, last scd2_moment, include_deleted boolean, time_zone text)
    RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_between IS 'internal: the versions in effect at any time from one moment through another';

CREATE FUNCTION scd2_between(
    history anyelement, first scd2_moment DEFAULT NULL, last scd2_moment DEFAULT NULL,
    include_deleted boolean DEFAULT false, time_zone text DEFAULT NULL)
    RETURNS SETOF anyelement
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_between($1, $2, $3, $4, $5)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_between IS 'the versions in effect at any time from one moment through another';

CREATE FUNCTION _scd2_is_field(history oid, fields text[], name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_is_field' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_is_field IS 'internal: does a list of fields name this column?';

CREATE FUNCTION _scd2_same_but(a anyelement, b anyelement, paths text[]) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_same_but' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_same_but IS 'internal: is a JSON value unchanged outside some paths?';

CREATE FUNCTION _scd2_later_version(anyelement, anyelement) RETURNS anyelement
    AS 'MODULE_PATHNAME', 'scd2_later_version' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_later_version IS 'internal: transition function of _scd2_latest_version';

CREATE AGGREGATE _scd2_latest_version(anyelement)
    (SFUNC = _scd2_later_version, COMBINEFUNC = _scd2_later_version, STYPE = anyelement, PARALLEL = SAFE);
COMMENT ON AGGREGATE _scd2_latest_version(anyelement) IS 'internal: the one that counts among versions that overlap';

CREATE FUNCTION _scd2_diff(history anyelement, old_at scd2_moment, new_at scd2_moment, fields text[], time_zone text)
    RETURNS TABLE (change text, changed_fields text[], version anyelement, old_version anyelement, new_version anyelement)
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_diff IS 'internal: the net change between two moments';

CREATE FUNCTION scd2_diff(
    history anyelement, old_at scd2_moment, new_at scd2_moment, fields text[] DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS TABLE (change text, changed_fields text[], version anyelement, old_version anyelement, new_version anyelement)
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_diff($1, $2, $3, $4, $5)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_diff IS 'a row for each entity that was added, removed or changed between two moments';

--
-- scd2_spans and scd2_changed_fields, whose window functions are run by a plan node of scd2's
--

CREATE FUNCTION _scd2_span_end(history anyelement, fields text[], version record) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'scd2_span_end' LANGUAGE C WINDOW STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_span_end IS 'internal: the end of the span that a version begins';

CREATE FUNCTION _scd2_spans(history anyelement, fields text[])
    RETURNS TABLE (available_from timestamptz, available_until timestamptz, version anyelement, previous anyelement)
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_spans IS 'internal: runs of live versions that agree in some fields';

CREATE FUNCTION scd2_spans(history anyelement, fields text[])
    RETURNS TABLE (available_from timestamptz, available_until timestamptz, version anyelement, previous anyelement)
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_spans($1, $2)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;
COMMENT ON FUNCTION scd2_spans IS 'a row for each run of consecutive live versions that agree in some fields';

CREATE TYPE _scd2_change AS (available_from timestamptz, day date, field text, old_value text, new_value text);
COMMENT ON TYPE _scd2_change IS 'internal: a row of scd2_changed_fields, without its version';

CREATE FUNCTION _scd2_changes(
    history anyelement, fields text[], first_day date, last_day date, time_zone text, version record, earlier record)
    RETURNS _scd2_change[]
    AS 'MODULE_PATHNAME', 'scd2_changes' LANGUAGE C WINDOW STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_changes IS 'internal: the changes that belong to a version';

CREATE FUNCTION _scd2_each_change(_scd2_change[]) RETURNS SETOF _scd2_change ROWS 1
    AS 'array_unnest' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_each_change IS 'internal: unnest, of which the planner expects one row';

CREATE FUNCTION _scd2_changed_fields(history anyelement, fields text[], first_day date, last_day date, time_zone text)
    RETURNS TABLE (available_from timestamptz, day date, field text, old_value text, new_value text, version anyelement)
    AS 'MODULE_PATHNAME', 'scd2_changed_fields' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_changed_fields IS 'internal: a row for each field that a version changed';

-- It keeps its signature, its grants and the views that call it.
CREATE OR REPLACE FUNCTION scd2_changed_fields(
    history anyelement, fields text[] DEFAULT NULL, first_day date DEFAULT NULL,
    last_day date DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS TABLE (available_from timestamptz, day date, field text, old_value text, new_value text, version anyelement)
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_changed_fields($1, $2, $3, $4, $5)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_support;

--
-- Setting up
--

CREATE FUNCTION scd2_configure(history regclass, settings jsonb) RETURNS jsonb
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_configure(regclass, jsonb) IS 'change settings by name, and return all that now hold';

CREATE FUNCTION _scd2_rank_local_text(a text, b text, time_zone text, locale text) RETURNS int
    AS 'MODULE_PATHNAME', 'scd2_rank_local_text' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_rank_local_text IS 'internal: compare two values of an order_by column of text, under a locale';

CREATE FUNCTION scd2_rename_column(history regclass, old_name text, new_name text) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_rename_column(regclass, text, text)
    IS 'rename a column in a history, its settings, views and companions';

CREATE FUNCTION scd2_rekey(history regclass, key text[], fill jsonb DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_rekey(regclass, text[], jsonb) IS 'give a history another key, and keep its versions';

--
-- Protection and status
--

CREATE FUNCTION _scd2_protect() RETURNS trigger
    AS 'MODULE_PATHNAME', 'scd2_protect' LANGUAGE C;
COMMENT ON FUNCTION _scd2_protect IS 'internal: refuse writes to a partition or companion of a protected table';

-- Unsafe because it reads settings in a subtransaction.
CREATE FUNCTION _scd2_show_status(history regclass)
    RETURNS TABLE (versions bigint, bytes bigint, remembered_events bigint, rejects bigint, companion_bytes bigint,
        last_run timestamptz, protected boolean, audited_since timestamptz, purged_before timestamptz) ROWS 1
    AS 'MODULE_PATHNAME', 'scd2_show_status' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_show_status IS 'internal: a history''s row of scd2_status';

CREATE VIEW scd2_status AS
SELECT history, s.* FROM _scd2_histories() history, LATERAL _scd2_show_status(history) s;
COMMENT ON VIEW scd2_status IS 'the size, last run and protection of the histories that you may read';
GRANT SELECT ON scd2_status TO PUBLIC;

-- Those of 1.0 already fire before and after ALTER TABLE.  ALTER INDEX can rename a table too.
CREATE EVENT TRIGGER scd2_protect_before ON ddl_command_start
    WHEN TAG IN ('ALTER INDEX', 'DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA')
    EXECUTE FUNCTION _scd2_follow_ddl();
CREATE EVENT TRIGGER scd2_protect_on_drop ON sql_drop
    EXECUTE FUNCTION _scd2_follow_ddl();
CREATE EVENT TRIGGER scd2_protect_after ON ddl_command_end
    WHEN TAG IN ('CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA')
    EXECUTE FUNCTION _scd2_follow_ddl();
ALTER EVENT TRIGGER scd2_protect_before ENABLE ALWAYS;
ALTER EVENT TRIGGER scd2_protect_on_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER scd2_protect_after ENABLE ALWAYS;

--
-- Retention
--

CREATE FUNCTION scd2_purge(history regclass, before scd2_moment, events_only boolean DEFAULT false, dry_run boolean DEFAULT false)
    RETURNS TABLE (versions bigint, events bigint, rejects bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_purge IS 'remove the versions that had ended by a moment, or the events that changed nothing';

CREATE FUNCTION _scd2_check_purged(history text, cutoff timestamptz, asked timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_check_purged' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_check_purged IS 'internal: warn of a moment from before a purge';

CREATE FUNCTION _scd2_note_purged(history text, cutoff timestamptz, asked timestamptz) RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'scd2_note_purged' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_note_purged IS 'internal: return a moment, and warn if it is from before a purge';

CREATE FUNCTION _scd2_first_cut(
    period text, first_day date, last_day date, call_zone text, business_zone text, calendar text,
    fiscal_year_start int)
    RETURNS timestamptz
    AS 'MODULE_PATHNAME', 'scd2_first_cut' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_first_cut IS 'internal: the first instant that scd2_snapshots shows';

-- Forgetting
--

CREATE FUNCTION scd2_redact(history regclass, key jsonb, columns text[]) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_redact IS 'make columns null in all that is held of some entities';

CREATE FUNCTION scd2_suppress(history regclass, key jsonb, columns text[] DEFAULT NULL, enabled boolean DEFAULT true)
    RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_suppress IS 'have later loads skip some entities, or blank their columns';

--
-- Corrections
--

CREATE FUNCTION scd2_correct(
    history regclass, rows jsonb, since scd2_moment DEFAULT NULL, until scd2_moment DEFAULT NULL,
    reason text DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS TABLE (entities bigint, changed bigint, split bigint) ROWS 1
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_correct IS 'set columns of some entities over [since, until), whatever the source says';

--
-- Reading the audit trail
--

CREATE FUNCTION _scd2_fates(history anyelement, known_at scd2_moment, time_zone text) RETURNS bytea
    AS 'MODULE_PATHNAME', 'scd2_fates' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_fates IS 'internal: what has become of each version since a moment';

CREATE FUNCTION _scd2_closed_since(fates bytea, version_id bigint) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_closed_since' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_closed_since IS 'internal: has a version been closed since, or left alone? null if neither';

CREATE FUNCTION _scd2_restored(history anyelement, known_at scd2_moment, time_zone text, key jsonb)
    RETURNS SETOF anyelement ROWS 10
    AS 'MODULE_PATHNAME', 'scd2_restored' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_restored IS 'internal: the versions that have been revised since a moment, as they were';

CREATE FUNCTION _scd2_known(
    history anyelement, at scd2_moment, known_at scd2_moment, include_deleted boolean, key jsonb, time_zone text,
    is_asof boolean)
    RETURNS SETOF anyelement
    AS 'MODULE_PATHNAME', 'scd2_run_reader' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION _scd2_known IS 'internal: versions as they were known at a moment';

CREATE FUNCTION _scd2_known_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_known_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_known_support IS 'internal: decide whether a reader of the trail is inlined';

CREATE FUNCTION scd2_as_known(history anyelement, known_at scd2_moment, key jsonb DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS SETOF anyelement
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_known($1, NULL, $2, true, $3, $4, false)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_known_support;
COMMENT ON FUNCTION scd2_as_known IS 'the rows of an audited history, as they stood at a time on the clock';

CREATE FUNCTION scd2_asof_known(
    history anyelement, at scd2_moment, known_at scd2_moment, include_deleted boolean DEFAULT false,
    key jsonb DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS SETOF anyelement
    AS '/* scd2: inlined */ SELECT * FROM @extschema@._scd2_known($1, $2, $3, $4, $5, $6, true)'
    LANGUAGE sql STABLE PARALLEL RESTRICTED SUPPORT _scd2_known_support;
COMMENT ON FUNCTION scd2_asof_known IS 'the versions in effect at a moment, as they were known at another';

CREATE FUNCTION scd2_revisions(
    history anyelement, since scd2_moment DEFAULT NULL, until scd2_moment DEFAULT NULL,
    key jsonb DEFAULT NULL, time_zone text DEFAULT NULL)
    RETURNS TABLE (written_at timestamptz, role text, run_id bigint, reason text, action text,
        version anyelement, previous anyelement)
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION scd2_revisions IS 'what the writes in [since, until) did to the versions of an audited history';

--
-- Combined histories
--

CREATE FUNCTION _scd2_cut_id(version_id bigint, cut timestamptz) RETURNS bigint
    AS 'MODULE_PATHNAME', 'scd2_cut_id' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION _scd2_cut_id IS 'internal: the id of a combined version that starts within another';

CREATE FUNCTION _scd2_may_hide_rows_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_may_hide_rows_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_may_hide_rows_support IS 'internal: fold a call of _scd2_may_hide_rows';

CREATE FUNCTION _scd2_may_hide_rows(relation regclass) RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_may_hide_rows' LANGUAGE C STABLE STRICT PARALLEL SAFE SUPPORT _scd2_may_hide_rows_support;
COMMENT ON FUNCTION _scd2_may_hide_rows IS 'internal: has a table row security?';

CREATE FUNCTION _scd2_narrow_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_narrow_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_narrow_support IS 'internal: turn a call of _scd2_narrow into a condition on a table';

CREATE FUNCTION _scd2_narrow(available_from timestamptz, available_until timestamptz, first timestamptz, last timestamptz, cuts integer)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'scd2_narrow' LANGUAGE C STABLE PARALLEL SAFE SUPPORT _scd2_narrow_support;
COMMENT ON FUNCTION _scd2_narrow IS 'internal: tell the planner which times a reader wants of a combined history';

CREATE FUNCTION scd2_combine(
    name text, history regclass, other regclass, on_columns text[] DEFAULT NULL, columns text[] DEFAULT NULL, prefix text DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_combine IS 'create a view that is one history of two';

--
-- Published views
--

CREATE FUNCTION scd2_publish(
    name text, history regclass, rows text DEFAULT 'current', columns text[] DEFAULT NULL, layout text DEFAULT NULL,
    from_column text DEFAULT NULL, until_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    id_column text DEFAULT NULL, current_column text DEFAULT NULL, open_end timestamp DEFAULT NULL)
    RETURNS regclass
    AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION scd2_publish IS 'create a read-only view for roles that may not read the history';

-- A published view follows the views beneath it: their queries, and its history's owner.
CREATE EVENT TRIGGER scd2_before_view_ddl ON ddl_command_start WHEN TAG IN ('ALTER VIEW')
    EXECUTE FUNCTION _scd2_follow_ddl();
CREATE EVENT TRIGGER scd2_after_view_ddl ON ddl_command_end WHEN TAG IN ('ALTER VIEW', 'CREATE VIEW')
    EXECUTE FUNCTION _scd2_follow_ddl();
ALTER EVENT TRIGGER scd2_before_view_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER scd2_after_view_ddl ENABLE ALWAYS;
