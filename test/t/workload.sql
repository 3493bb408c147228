-- Histories and a ledger with a day's work ahead of them.  Each row of "jobs" is one piece of it.
CREATE EXTENSION scd2;
CREATE TABLE day0 AS
SELECT i AS id, md5(i::text) AS v, i % 100 AS amount, timestamptz '2025-01-10Z' AS ts, i::bigint AS seq FROM generate_series(1, 20000) i;

-- Changes, repeats to remember, late rows to set aside, new entities and absences, all past the watermark.
CREATE TABLE day1 AS
SELECT id + 20000 * (id % 20 = 0)::int AS id, CASE WHEN id % 4 < 2 THEN 'next' ELSE v END AS v, amount + (id % 4 = 0)::int AS amount,
       ts + CASE WHEN id % 40 = 1 THEN -1 WHEN id % 4 < 3 THEN 1 ELSE 0 END * interval '24 hours' AS ts, seq + 20000 AS seq
FROM day0;
CREATE VIEW wider AS SELECT id, v, amount::bigint, ts, seq, id % 3 AS extra FROM day1;

CREATE TABLE parts (LIKE day0) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT scd2_merge(scd2_track(name, 'day0', '{id}', effective_column => 'ts', watermark_column => 'seq', on_late => 'reject'),
                  'day0', true, '2025-01-10')
FROM unnest('{plain,parts}'::text[]) name;

-- Without a watermark, a worker reads it.
SELECT scd2_merge(scd2_track('surveyed', 'day0', '{id}'), 'day0', true, '2025-01-10');

SELECT scd2_merge(scd2_track('aged', 'day0', '{id}', effective_column => 'ts', watermark_column => 'seq', on_late => 'reject'),
                  'day0', true, '2025-01-10');
SELECT scd2_merge('aged', 'day1', true, '2025-01-12');

CREATE TABLE staging AS TABLE day0;
ALTER TABLE staging ADD PRIMARY KEY (id);
SELECT scd2_attach(scd2_track('mirror', 'staging', '{id}'), 'staging', deletes => true);
SELECT scd2_close_month('book', 'day0', '2025-01', '{amount}');

-- A quarter of its entities are corrected already.
SELECT scd2_merge(scd2_track('fixed', 'day0', '{id}'), 'day0', true, '2025-01-10');
CREATE VIEW fixes AS SELECT jsonb_agg(jsonb_build_object('id', id, 'v', 'fixed')) AS rows FROM day0 WHERE id % 4 = 0;
SELECT scd2_correct('fixed', (TABLE fixes));

SELECT scd2_track('audited', 'day0', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT scd2_configure('audited', '{"audit": true}'), scd2_merge('audited', 'day0', true, '2025-01-10');

CREATE TABLE jobs (name text, target text, statement text);
INSERT INTO jobs VALUES
    ('merge', 'plain', $$SELECT FROM scd2_merge('plain', 'day1', true, '2025-01-12')$$),
    ('partitioned merge', 'parts', $$SELECT FROM scd2_merge('parts', 'day1', true, '2025-01-12')$$),
    ('parallel merge', 'surveyed', $$SELECT FROM scd2_merge('surveyed', 'day1', true, '2025-01-12')$$),
    ('schema change', 'plain', $$SELECT FROM scd2_merge('plain', 'wider')$$),
    ('first load', 'fresh', $$SELECT FROM scd2_merge(scd2_track('fresh', 'day0', '{id}'), 'day0', true, '2025-01-10')$$),
    ('window', 'plain', $$SELECT FROM scd2_replace_window('plain', 'day1', '2025-01-01', '2025-02-01')$$),
    ('purge', 'aged', $$SELECT FROM scd2_purge('aged', '2025-01-13')$$),
    ('redaction', 'plain', $$SELECT FROM scd2_redact('plain', (SELECT jsonb_agg(jsonb_build_object('id', id)) FROM day1 WHERE id % 3 = 0), '{v}')$$),
    ('correction', 'plain', $$SELECT FROM scd2_correct('plain', (TABLE fixes), '2025-01-11')$$),
    ('corrected merge', 'fixed', $$SELECT FROM scd2_merge('fixed', 'day1', true, '2025-01-12')$$),
    ('audited merge', 'audited', $$SELECT FROM scd2_merge('audited', 'day1', true, '2025-01-12')$$),
    ('trigger', 'mirror', $$UPDATE staging SET id = -id, v = 'moved' WHERE id % 3 = 0$$),
    ('adjust', 'book', $$SELECT FROM scd2_adjust('book', 'day1', month => '2025-01', found_on => '2025-02-03')$$);

-- All that a job can change, less what differs from run to run.
CREATE FUNCTION state(target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := (SELECT concat_ws(' ', watermark, (SELECT count(*) FROM pg_trigger WHERE tgrelid = t.history AND tgargs LIKE '%purged_before%'),
                                    (SELECT count(*) FROM scd2_runs r WHERE r.history = t.history))
                    FROM scd2_tables t WHERE history = to_regclass(target));
    varying text[] := '{_version_id,_recorded_at,_scd2_recorded_at,_scd2_arrival,closed_at,_scd2_written_at,_scd2_version_id,_scd2_last_id}';
    relation regclass;
    digest text;
BEGIN
    IF target = 'mirror' THEN
        varying := varying || '{_available_from,_available_until}'::text[];
    END IF;
    FOR relation IN SELECT oid FROM pg_class WHERE relname ~ ('^' || target || '(_scd2_(events|rejects|corrections|months|redactions|trail))?$') ORDER BY relname LOOP
        EXECUTE format('SELECT concat(count(*), ''/'', sum(hashtext(ROW(%s)::text))) FROM %s',
                       (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attname <> ALL (varying)), relation) INTO digest;
        result := concat_ws(' ', result, digest);
    END LOOP;
    RETURN coalesce(result, 'nothing');
END $$;
VACUUM ANALYZE;
