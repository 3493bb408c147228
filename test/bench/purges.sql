-- Times purges of a tenth of :n entities, and of :n.  Each has ten events, which make five versions.
CREATE VIEW many_events AS
SELECT id, name, email, status, plan, owner_id + step / 2 AS owner_id, mrr, country, is_company, signed_up,
       last_invoice, updated_at + step * interval '1 hour' AS updated_at
FROM generate_series(0, 9) step, day0;
CREATE VIEW a_tenth AS SELECT * FROM many_events WHERE id <= :n / 10;
SELECT scd2_merge(scd2_track(history, source, '{id}', effective_column => 'updated_at'), source)
FROM (VALUES ('small', 'a_tenth'::regclass), ('large', 'many_events')) h (history, source) \g /dev/null
VACUUM ANALYZE;

SELECT format('CALL measure(%L, %L, %L, NULL)', work, who, format('SELECT scd2_purge(%L, now(), %L)', history, events_only)),
       format('VACUUM %1$s, %1$s_scd2_events', history)
FROM (VALUES ('purge', false), ('purge of events', true)) w (work, events_only), generate_series(1, :rounds) round,
     (VALUES ('as it is', 'small'), ('ten times the entities', 'large')) h (who, history)
ORDER BY work, round, who \gexec

SELECT * FROM report('as it is');
