-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION scd2 UPDATE TO '1.1.1'" to load this file. \quit

-- scd2_valid_at is plain SQL, so without this a connection would plan its joins without the library.
CREATE FUNCTION _scd2_valid_at_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'scd2_valid_at_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION _scd2_valid_at_support IS 'internal: load the library before an as-of join is planned';

ALTER FUNCTION scd2_valid_at(timestamptz, timestamptz, timestamptz) SUPPORT _scd2_valid_at_support;

CREATE FUNCTION _scd2_unmatched(history anyelement, source anycompatible, columns text[], complete boolean)
    RETURNS TABLE (version anyelement, source_row anycompatible)
    AS 'MODULE_PATHNAME', 'scd2_unmatched' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_unmatched IS 'internal: the source rows and open versions that do not repeat one another, for the dbt package';

CREATE FUNCTION _scd2_local_cast(value anyelement, model anycompatible, typmod int, relation text, field text,
    time_zone text, source_time_zone text, source_locale text)
    RETURNS anycompatible
    AS 'MODULE_PATHNAME', 'scd2_local_cast' LANGUAGE C STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION _scd2_local_cast IS 'internal: convert text that is written in a locale, if nothing is lost';
