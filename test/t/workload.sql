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
SELECT scd2_combine('audited_joined', 'audited', 'surveyed', columns => '{v}', prefix => 'other_');

-- Protected, audited and published, with partial rows, and with rows in every companion.
CREATE TABLE patch0 AS SELECT *, 'about ' || id AS note FROM day0 WHERE id <= 4000;
CREATE TABLE patch1 AS SELECT id, nullif(v, 'next') AS v, amount, ts, seq, 'again' AS note FROM day1 WHERE id <= 4000 AND id % 3 = 0;
CREATE VIEW patch2 AS SELECT id, 'patched' AS v, NULL::int AS amount, ts + interval '1 hour' AS ts, seq + 40000 AS seq FROM patch0;
CREATE VIEW retyped AS SELECT id::text, v, amount::text, ts, seq FROM patch2 WHERE id % 10 = 0;
CREATE VIEW renamed AS SELECT id, v, amount, ts + interval '48 hours' AS ts, seq, note AS remark FROM patch0 WHERE id % 10 = 0;
CREATE FUNCTION every(step int, more jsonb DEFAULT '{}') RETURNS jsonb
RETURN (SELECT jsonb_agg(jsonb_build_object('id', id) || more ORDER BY id) FROM patch0 WHERE id % step = 0);

SELECT scd2_track('kept', 'patch0', '{id}', effective_column => 'ts', ignore => '{seq}', on_late => 'reject', on_schema_change => 'follow');
SELECT scd2_configure('kept', '{"protect": true, "audit": true, "keep_if_null": ["v", "amount"]}');
SELECT scd2_merge('kept', 'patch0', at => '2025-01-10'), scd2_merge('kept', 'patch1', at => '2025-01-12');
SELECT scd2_correct('kept', every(7, '{"note": "fixed"}'), '2025-01-10 12:00');
SELECT scd2_redact('kept', every(11), '{note}'), scd2_suppress('kept', every(13), '{note}');
SELECT scd2_publish('kept_shown', 'kept', 'all');

-- Its entities have repeated themselves twice.
CREATE VIEW repeats AS SELECT id, v, ts + n * interval '1 hour' AS ts FROM patch0, generate_series(0, 2) n;
SELECT scd2_merge(scd2_track('noisy', 'repeats', '{id}', effective_column => 'ts'), 'repeats', at => '2025-01-11');

CREATE TABLE exports AS
SELECT id, CASE WHEN id % 4 < day THEN v || day ELSE v END AS v, date '2025-01-10' + day AS exported_on
FROM patch0, generate_series(0, 3) day WHERE id % 10 <> day;
SELECT scd2_configure(scd2_track('stacked', 'exports', '{id}'), '{"export_column": "exported_on", "protect": true, "audit": true}');

-- A job that "spills" needs a temporary file when it has the least memory.
CREATE TABLE jobs (name text, target text, statement text, spills boolean DEFAULT true);
INSERT INTO jobs VALUES
    ('merge', 'plain', $$SELECT FROM scd2_merge('plain', 'day1', true, '2025-01-12')$$),
    ('partitioned merge', 'parts', $$SELECT FROM scd2_merge('parts', 'day1', true, '2025-01-12')$$),
    ('parallel merge', 'surveyed', $$SELECT FROM scd2_merge('surveyed', 'day1', true, '2025-01-12')$$),
    ('schema change', 'plain', $$SELECT FROM scd2_merge('plain', 'wider')$$),
    ('window', 'plain', $$SELECT FROM scd2_replace_window('plain', 'day1', '2025-01-01', '2025-02-01')$$),
    ('purge', 'aged', $$SELECT FROM scd2_purge('aged', '2025-01-13')$$),
    ('redaction', 'plain', $$SELECT FROM scd2_redact('plain', (SELECT jsonb_agg(jsonb_build_object('id', id)) FROM day1 WHERE id % 3 = 0), '{v}')$$),
    ('correction', 'plain', $$SELECT FROM scd2_correct('plain', (TABLE fixes), '2025-01-11')$$),
    ('corrected merge', 'fixed', $$SELECT FROM scd2_merge('fixed', 'day1', true, '2025-01-12')$$),
    ('audited merge', 'audited', $$SELECT FROM scd2_merge('audited', 'day1', true, '2025-01-12')$$),
    ('partial rows', 'kept', $$SELECT FROM scd2_merge('kept', 'patch2', at => '2025-01-13', on_late => 'restate')$$),
    ('stacked exports', 'stacked', $$SELECT FROM scd2_merge('stacked', 'exports', true) LIMIT 1$$),
    ('trigger', 'mirror', $$UPDATE staging SET id = -id, v = 'moved' WHERE id % 3 = 0$$),
    ('adjust', 'book', $$SELECT FROM scd2_adjust('book', 'day1', month => '2025-01', found_on => '2025-02-03')$$);
INSERT INTO jobs SELECT *, false FROM (VALUES
    ('first load', 'fresh', $$SELECT FROM scd2_merge(scd2_track('fresh', 'day0', '{id}'), 'day0', true, '2025-01-10')$$),
    ('suppression', 'kept', $$SELECT FROM scd2_suppress('kept', every(2))$$),
    ('erasure', 'kept', $$SELECT FROM scd2_erase('kept', every(2))$$),
    ('audited redaction', 'kept', $$SELECT FROM scd2_redact('kept', every(2), '{v,note}')$$),
    ('audited correction', 'kept', $$SELECT FROM scd2_correct('kept', every(2, '{"v": "fixed"}'), '2025-01-10 06:00', '2025-01-12')$$),
    ('audited purge', 'kept', $$SELECT FROM scd2_purge('kept', '2025-01-13')$$),
    ('purge of events', 'noisy', $$SELECT FROM scd2_purge('noisy', '2025-01-13', events_only => true)$$),
    ('change of type', 'kept', $$SELECT FROM scd2_merge('kept', 'retyped', at => '2025-01-13')$$),
    ('rename', 'kept', $$SELECT FROM scd2_rename_column('kept', 'note', 'remark')$$),
    ('fold', 'kept', $$SELECT scd2_rename_column('kept', 'note', 'remark') FROM scd2_merge('kept', 'renamed', at => '2025-01-13')$$),
    ('change of key', 'kept', $$SELECT scd2_publish('kept_shown', 'kept', 'all') FROM scd2_rekey('kept', '{tenant,id}', '{"tenant": "br"}')$$),
    ('change to sync time', 'kept', $$SELECT FROM scd2_configure('kept', '{"effective_column": null}')$$),
    ('change to event time', 'fixed', $$SELECT FROM scd2_configure('fixed', '{"effective_column": "ts"}')$$)) j;

-- All that a job can change, less what differs from run to run.
CREATE FUNCTION state(target text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := (SELECT concat_ws(' ', watermark, protected, purged_before, md5(settings::text),
                                     (SELECT count(*) FROM scd2_runs r WHERE r.history = t.history))
                    FROM scd2_tables t JOIN scd2_status USING (history) WHERE history = to_regclass(target));
    parts text := '_shown|_joined|_scd2_(events|rejects|corrections|months|redactions|suppressions|trail)';
    varying text[] := '{_version_id,_recorded_at,_scd2_recorded_at,_scd2_arrival,closed_at,_scd2_written_at,_scd2_version_id,_scd2_last_id}';
    relation regclass;
    columns text;
    shape text;
    digest text;
BEGIN
    IF target = 'mirror' THEN
        varying := varying || '{_available_from,_available_until}'::text[];
    ELSIF target = 'stacked' THEN
        varying := varying || '{_scd2_closed}'::text[];   -- it closes versions whose ids it has just drawn
    END IF;
    FOR relation IN SELECT oid FROM pg_class WHERE relname ~ format('^%s(%s)?$', target, parts) ORDER BY relname LOOP
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum), string_agg(attname || atttypid::regtype, ', ' ORDER BY attnum)
        INTO columns, shape
        FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attname <> ALL (varying);
        shape := concat(shape, (SELECT string_agg(pg_get_indexdef(indexrelid), ', ' ORDER BY indexrelid::regclass::text)
                                FROM pg_index WHERE indrelid = relation));
        EXECUTE format('SELECT concat(count(*), ''/'', sum(hashtext(ROW(%s)::text))) FROM %s', columns, relation) INTO digest;
        result := concat_ws(' ', result, hashtext(shape), digest);
    END LOOP;
    RETURN coalesce(result, 'nothing');
END $$;

-- What scd2_check finds in a history, and in its published and combined views.
CREATE FUNCTION problems(target text) RETURNS bigint
RETURN (SELECT count(*) FROM pg_class c, scd2_check(c.oid) WHERE relname ~ format('^%s(_shown|_joined)?$', target) AND target <> 'book');
VACUUM ANALYZE;
