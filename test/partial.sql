-- Follows setup.sql in the tests of partial rows, which need two columns of values.
DROP TABLE src;
CREATE TABLE src (id int, a text, b text, ts timestamptz, seq int, gone boolean);
-- Rows are written as [id:]ab[@time][#sequence].  A dot is a null, and "-" a delete row.
CREATE OR REPLACE FUNCTION stage(rows text) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM src;
    INSERT INTO src (id, a, b, ts, seq, gone)
    SELECT coalesce(p[1]::int, 1), nullif(left(p[2], 1), '.'), nullif(right(p[2], 1), '.'), t(p[3]::numeric), p[4]::int, p[2] = '-'
    FROM regexp_matches(rows, '(?:(\d+):)?([^ @#]+)(?:@(\d+))?(?:#(\d+))?', 'g') p;
    RETURN 'src';
END $$;
ALTER FUNCTION timeline RENAME TO timeline_of;
CREATE FUNCTION timeline() RETURNS text LANGUAGE sql RETURN timeline_of($$coalesce(a, '.') || coalesce(b, '.')$$);
CREATE PROCEDURE start(settings jsonb, more text DEFAULT $$effective_column => 'ts', on_late => 'restate'$$) LANGUAGE plpgsql AS $$
BEGIN
    CALL restart('order_by => ''{seq}'', deleted_column => ''gone'', ' || more);
    PERFORM scd2_configure('h', settings);
END $$;
