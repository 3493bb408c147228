-- The baseline: careful hand-written SQL, with the same table and indexes as scd2.
-- It joins once to find the differences, and closes versions by ctid.
CREATE SEQUENCE by_hand_ids START 1000000000 CACHE 1000;

CREATE PROCEDURE start_by_hand() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE by_hand AS
    SELECT *, row_number() OVER () AS _version_id, now() AS _available_from,
           NULL::timestamptz AS _available_until, false AS _deleted, now() AS _recorded_at
    FROM day0;
    ALTER TABLE by_hand ADD PRIMARY KEY (_version_id);
    CREATE UNIQUE INDEX ON by_hand (id) WHERE _available_until IS NULL;
    CREATE UNIQUE INDEX ON by_hand (id, _available_from);
END $$;

CREATE PROCEDURE merge_by_hand(source regclass, complete boolean) LANGUAGE plpgsql AS $$
DECLARE
    payload text := 'name, email, status, plan, owner_id, mrr, country, is_company, signed_up, last_invoice, updated_at';
    at timestamptz := clock_timestamp();
BEGIN
    EXECUTE format('CREATE TEMP TABLE diff AS SELECT h.ctid AS old, s.id IS NULL AS gone, s.*'
                   ' FROM %s s %s JOIN (SELECT ctid, * FROM by_hand WHERE _available_until IS NULL) h ON h.id = s.id'
                   ' WHERE CASE WHEN s.id IS NULL THEN NOT h._deleted'
                   '  ELSE (s.%s, false) IS DISTINCT FROM (h.%s, h._deleted) END',
                   source, CASE WHEN complete THEN 'FULL' ELSE 'LEFT' END,
                   replace(payload, ', ', ', s.'), replace(payload, ', ', ', h.'));
    EXECUTE format('WITH closed AS (UPDATE by_hand h SET _available_until = $1 FROM diff'
                   '  WHERE h.ctid = diff.old RETURNING h.*, diff.gone)'
                   ' INSERT INTO by_hand SELECT id, %s, nextval(''by_hand_ids''), $1, NULL, true, $1 FROM closed WHERE gone',
                   payload) USING at;
    EXECUTE format('INSERT INTO by_hand SELECT id, %s, nextval(''by_hand_ids''), $1, NULL, false, $1 FROM diff WHERE NOT gone',
                   payload) USING at;
    DROP TABLE diff;
END $$;
