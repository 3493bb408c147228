-- Times a complete load with 1% changed, on data of other shapes.  The wide ones have fewer rows.
CREATE TABLE shapes (name text, work text, key text[], query text);
INSERT INTO shapes VALUES
    ('text', 'text key', '{code}', $$SELECT md5(id::text) AS code, * FROM %I$$),
    ('composite', 'composite key', '{country,id}', $$SELECT * FROM %I$$),
    ('wide', '100 columns', '{id}', (
        SELECT format('SELECT *, %s FROM %%I WHERE id %%%% 5 = 0',
                      string_agg(format((ARRAY['id + %s AS c%1$s', '(id * %s)::text AS c%1$s'])[1 + i % 2], i), ', '))
        FROM generate_series(13, 100) i)),
    ('long', 'out-of-line values', '{id}',
     $$SELECT *, (SELECT string_agg(md5(id || ':' || i), '') FROM generate_series(1, 128) i) AS notes FROM %I WHERE id %% 20 = 0$$);

SELECT format('CREATE TABLE %I AS %s', name || day, format(query, 'day' || day))
FROM shapes, unnest('{0,1_1}'::text[]) day \gexec
SELECT format('CALL start_all(%L, %L, %L)', '_' || name, name || 0, key) FROM shapes \gexec
VACUUM ANALYZE;

SELECT r.* FROM shapes, generate_series(1, :rounds) round,
     load_round(work, (name || '1_1')::regclass, true, 'by_hand_' || name, ARRAY['sync_' || name, 'event_' || name], key) r
ORDER BY name, round, measuring \gexec

SELECT * FROM report('scd2, sync time');
