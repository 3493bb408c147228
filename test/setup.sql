-- Starts each regression test: an empty schema "test", terse output, and a few helpers.
SET client_min_messages = warning;
DROP SCHEMA IF EXISTS test CASCADE;
CREATE SCHEMA test;
GRANT ALL ON SCHEMA test TO PUBLIC;
RESET client_min_messages;
SET search_path = test, public;
SET timezone = 'UTC';
SET datestyle = 'ISO, MDY';
SET intervalstyle = 'postgres';
\pset format unaligned
\pset tuples_only on
\pset null NULL
\set SHOW_CONTEXT never
\i test/short_cuts.sql

-- A merge's counts that are not zero.
CREATE FUNCTION counts(result anyelement) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(key || '=' || value, ' '), 'nothing')
    FROM json_each_text(to_json(result)) WHERE key NOT IN ('run_id', 'at') AND value <> '0'
$$;

-- Time n is n hours into 2025.
CREATE FUNCTION t(n numeric) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN to_timestamp(1735689600 + n * 3600);

CREATE FUNCTION hours(instant timestamptz) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT div(s, 3600) || CASE WHEN s % 3600 <> 0 THEN '+' || round(s % 3600 * 1e6) || 'us' ELSE '' END
    FROM (SELECT extract(epoch FROM instant) - 1735689600) x (s)
$$;

-- "1: A[5,10) -A[10,)": each entity's versions, with a minus before a tombstone.
CREATE FUNCTION timeline(shown text DEFAULT 'v', history text DEFAULT 'h') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$
        SELECT string_agg(id || ': ' || versions, '; ' ORDER BY id)
        FROM (SELECT id, string_agg(format('%%s%%s[%%s,%%s)', CASE WHEN _deleted THEN '-' END, %s,
                                           hours(_available_from), hours(_available_until)), ' ' ORDER BY _available_from)
              FROM %s GROUP BY id) e (id, versions)$q$, shown, history) INTO result;
    RETURN result;
END $$;

-- Fills "src" from rows written as [id:]value[@time][#sequence]; the value "-" is a delete row.
CREATE TABLE src (id int, v text, ts timestamptz, seq int, gone boolean);

CREATE FUNCTION stage(rows text) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM src;
    INSERT INTO src (id, v, ts, seq, gone)
    SELECT coalesce(p[1]::int, 1), nullif(p[2], '-'), t(p[3]::numeric), p[4]::int, p[2] = '-'
    FROM regexp_matches(rows, '(?:(\d+):)?([^ @#]+)(?:@(\d+))?(?:#(\d+))?', 'g') p;
    RETURN 'src';
END $$;

-- Merges such rows into "h", and shows the counts and the result.
CREATE FUNCTION load(rows text, complete boolean DEFAULT false, at numeric DEFAULT NULL, on_late text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := (SELECT counts(m) FROM scd2_merge('h', stage(rows), complete, t(at), allow_empty => true, on_late => on_late) m);
BEGIN
    RETURN concat(result, ' => ', timeline());
END $$;

-- Drops "h", and tracks it anew from "src" with these further arguments.
CREATE PROCEDURE restart(settings text DEFAULT NULL) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    EXECUTE concat('SELECT scd2_track(''h'', ''src'', ''{id}''', ', ' || settings, ')');
END $$;

CREATE FUNCTION columns(relation regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN ' not null' ELSE '' END,
                      ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
      AND attname NOT IN ('_version_id', '_available_from', '_available_until', '_deleted', '_recorded_at')
$$;
