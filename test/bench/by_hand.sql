-- The baseline: careful hand-written SQL, with the same table and indexes as scd2.
-- It joins once to find the differences, and closes versions by ctid.
CREATE SEQUENCE by_hand_ids START 1000000000 CACHE 1000;

CREATE FUNCTION listed(names text[], pattern text, separator text DEFAULT ', ') RETURNS text
RETURN (SELECT string_agg(format(pattern, name), separator) FROM unnest(names) name);

CREATE FUNCTION columns_of(source regclass) RETURNS text[]
RETURN (SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute WHERE attrelid = source AND attnum > 0);

CREATE PROCEDURE start_by_hand(history text, source regclass, key text[] DEFAULT '{id}') LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$I AS SELECT *, row_number() OVER () AS _version_id, now() AS _available_from,'
                   '  NULL::timestamptz AS _available_until, false AS _deleted, now() AS _recorded_at FROM %2$s;'
                   ' ALTER TABLE %1$I ADD PRIMARY KEY (_version_id);'
                   ' CREATE UNIQUE INDEX ON %1$I (%3$s) WHERE _available_until IS NULL;'
                   ' CREATE UNIQUE INDEX ON %1$I (%3$s, _available_from)', history, source, listed(key, '%I'));
END $$;

CREATE PROCEDURE find_differences(history text, source regclass, complete boolean, key text[] DEFAULT '{id}') LANGUAGE plpgsql AS $$
DECLARE
    payload text[] := ARRAY(SELECT name FROM unnest(columns_of(source)) name WHERE name <> ALL (key));
BEGIN
    EXECUTE format('CREATE TEMP TABLE diff AS SELECT h.ctid AS old, s.%1$I IS NULL AS gone, s.*'
                   ' FROM %2$s s %3$s JOIN (SELECT ctid, * FROM %4$I WHERE _available_until IS NULL) h ON %5$s'
                   ' WHERE CASE WHEN s.%1$I IS NULL THEN NOT h._deleted ELSE (%6$s, false) IS DISTINCT FROM (%7$s, h._deleted) END',
                   key[1], source, CASE WHEN complete THEN 'FULL' ELSE 'LEFT' END, history,
                   listed(key, 'h.%1$I = s.%1$I', ' AND '), listed(payload, 's.%I'), listed(payload, 'h.%I'));
END $$;

CREATE PROCEDURE write_differences(history text, source regclass) LANGUAGE plpgsql AS $$
DECLARE
    columns text := listed(columns_of(source), '%I');
    at timestamptz := clock_timestamp();
BEGIN
    EXECUTE format('WITH closed AS (UPDATE %1$I h SET _available_until = $1 FROM diff WHERE h.ctid = diff.old RETURNING h.*, diff.gone)'
                   ' INSERT INTO %1$I SELECT %2$s, nextval(''by_hand_ids''), $1, NULL, true, $1 FROM closed WHERE gone',
                   history, columns) USING at;
    EXECUTE format('INSERT INTO %I SELECT %s, nextval(''by_hand_ids''), $1, NULL, false, $1 FROM diff WHERE NOT gone',
                   history, columns) USING at;
    DROP TABLE diff;
END $$;

CREATE PROCEDURE merge_by_hand(history text, source regclass, complete boolean, key text[] DEFAULT '{id}') LANGUAGE plpgsql AS $$
BEGIN
    CALL find_differences(history, source, complete, key);
    CALL write_differences(history, source);
END $$;

-- The floor: with the differences known, read each table once on one core, and write them by hand.
CREATE PROCEDURE merge_at_floor(history text, source regclass, complete boolean) LANGUAGE plpgsql
SET max_parallel_workers_per_gather = 0 AS $$
BEGIN
    EXECUTE format('SELECT count(updated_at) FROM %s', source);
    IF complete THEN
        EXECUTE format('SELECT count(updated_at) FROM %I WHERE _available_until IS NULL', history);
    END IF;
    CALL write_differences(history, source);
END $$;

-- The statements that time one load by hand, at the floor, and by scd2.  "histories" are scd2's, named for their clocks.
CREATE FUNCTION load_round(work text, source regclass, complete boolean, by_hand text, histories text[], key text[] DEFAULT '{id}')
RETURNS TABLE (measuring text, tidying text) LANGUAGE sql AS $$
    SELECT format('CALL measure(%L, %L, %L, %L, %L)', work, who, call, versions_of(history), preparation), format('VACUUM %I', history)
    FROM (VALUES ('by hand', by_hand, format('CALL merge_by_hand(%L, %L, %L, %L)', by_hand, source, complete, key), NULL),
                 ('floor', by_hand, format('CALL merge_at_floor(%L, %L, %L)', by_hand, source, complete),
                  format('CALL find_differences(%L, %L, %L, %L)', by_hand, source, complete, key))
          UNION ALL
          SELECT 'scd2, ' || split_part(name, '_', 1) || ' time', name, format('SELECT scd2_merge(%L, %L, %L)', name, source, complete), NULL
          FROM unnest(histories) name) w (who, history, call, preparation)
$$;

-- Fills a history by hand, and one for each clock.
CREATE PROCEDURE start_all(suffix text, source regclass, key text[] DEFAULT '{id}') LANGUAGE plpgsql AS $$
BEGIN
    CALL start_by_hand('by_hand' || suffix, source, key);
    PERFORM scd2_merge(scd2_track('sync' || suffix, source, key), source),
            scd2_merge(scd2_track('event' || suffix, source, key, effective_column => 'updated_at'), source);
END $$;
