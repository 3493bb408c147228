\set ECHO none
\i test/setup.sql
\set ECHO all
-- 50 entities have a version at each of the times 1 to 20, so the window [11, 21) has 500.
CREATE TABLE events AS SELECT id, n::text AS v, t(n) AS ts FROM generate_series(1, 50) id, generate_series(1, 20) n;
SELECT scd2_track('h', 'events', '{id}', effective_column => 'ts');
SELECT inserted + changed FROM scd2_merge('h', 'events');

-- Replaces a window by its own events, less so many, and undoes that.
CREATE FUNCTION without(lacking int, since int DEFAULT 11, dry_run boolean DEFAULT false) RETURNS bigint LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    removed bigint;
BEGIN
    CREATE TEMP TABLE redo AS SELECT * FROM events ORDER BY ts DESC, id OFFSET lacking;
    PERFORM scd2_replace_window('h', 'redo', t(since), t(21), allow_empty => true, dry_run => dry_run);
    removed := 1000 - count(*) FROM h;
    RAISE query_canceled;
EXCEPTION WHEN query_canceled THEN
    RETURN removed;
END $$;

-- Unset, over a quarter gives a warning.
SELECT without(125);
SELECT without(126);
SELECT without(126, dry_run => true);

-- A protected history refuses that, in a dry run too.
SELECT scd2_configure('h', '{"protect": true}') ? 'protect';
SELECT without(125);
SELECT without(126);
\set VERBOSITY terse
SELECT without(126, dry_run => true);
SELECT without(500);

-- Up to 100 versions may always go.
SELECT without(100, since => 19);
SELECT without(101, since => 18);

-- The setting holds with protection and without.
SELECT scd2_configure('h', '{"max_removed": 1}') -> 'max_removed';
SELECT without(500);
SELECT scd2_configure('h', '{"max_removed": 0.580, "protect": false}') -> 'max_removed';
SELECT without(290);
SELECT without(291);
SELECT scd2_configure('h', '{"max_removed": "0"}') -> 'max_removed';
SELECT without(100);
SELECT without(101);

-- A rewind is meant to remove versions.
SELECT removed FROM scd2_rewind('h', t(11));

SELECT scd2_configure('h', '{"max_removed": 25}');
SELECT scd2_configure('h', '{"max_removed": -0.1}');
SELECT scd2_configure('h', '{"max_removed": "NaN"}');
SELECT scd2_configure('h', '{"max_removed": "25%"}');
SELECT scd2_configure('h', '{"max_removed": true}');
SELECT scd2_configure('h', '{"max_removed": null}') ? 'max_removed';
\set ECHO none
\i test/teardown.sql
