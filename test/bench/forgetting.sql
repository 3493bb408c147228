-- Times forgetting one entity, and 10,000 (at most a tenth of :n) in one call, beside a merge of as many changes.
-- Those entities have two versions and a remembered event each.
CREATE TABLE chosen AS SELECT * FROM day0 ORDER BY hashint8(id) LIMIT least(10000, :n / 10);
CREATE TABLE keys AS SELECT jsonb_agg(jsonb_build_object('id', id)) AS many, to_jsonb(min(id)) AS one FROM chosen;
CREATE VIEW one_chosen AS SELECT * FROM chosen WHERE id = (SELECT one::bigint FROM keys);

SELECT scd2_track('h', 'day0', '{id}', effective_column => 'updated_at') \g /dev/null
SELECT scd2_merge('h', 'day0') \g /dev/null
UPDATE chosen SET owner_id = owner_id + 1, updated_at = updated_at + '1 day';
SELECT scd2_merge('h', 'chosen') \g /dev/null
UPDATE chosen SET updated_at = updated_at + '1 day';
SELECT scd2_merge('h', 'chosen') \g /dev/null
UPDATE chosen SET owner_id = owner_id + 1, updated_at = updated_at + '1 day';
CREATE TABLE single AS TABLE one_chosen;
SELECT scd2_redact('h', '[]', '{email}'), scd2_suppress('h', '[]') \g /dev/null
VACUUM ANALYZE;

SELECT format('CALL measure(%L, %L, %L, NULL)', work, who, format(call, keys, source)), 'VACUUM h, h_scd2_events, h_scd2_redactions, h_scd2_suppressions'
FROM (VALUES ('one entity', 'one', 'single'), ('many entities', 'many', 'chosen')) w (work, keys, source), generate_series(1, :rounds) round,
     (VALUES ('merge', $$SELECT scd2_merge('h', %2$L)$$), ('erase', $$SELECT scd2_erase('h', %I) FROM keys$$),
             ('redact', $$SELECT scd2_redact('h', %I, '{name,email}') FROM keys$$),
             ('suppress', $$SELECT scd2_suppress('h', %I) FROM keys$$)) c (who, call)
ORDER BY work DESC, round, who \gexec

-- What the lists cost a complete load in which nothing changes.
CREATE TABLE present AS SELECT id, name, email, status, plan, owner_id, mrr, country, is_company, signed_up, last_invoice, updated_at FROM h_current;
SELECT scd2_track('listed', 'day0', '{id}', effective_column => 'updated_at'), scd2_track('unlisted', 'day0', '{id}', effective_column => 'updated_at') \g /dev/null
SELECT scd2_merge('listed', 'present'), scd2_merge('unlisted', 'present') \g /dev/null
SELECT scd2_redact('listed', many, '{name,email}'), scd2_suppress('listed', many, '{name,email}') FROM keys \g /dev/null
VACUUM ANALYZE;
SELECT format('CALL measure(%L, %L, %L, NULL)', 'a complete load', who, format($$SELECT scd2_merge(%L, 'present', true)$$, history))
FROM generate_series(1, :rounds) round, (VALUES ('merge', 'unlisted'), ('merge with both lists', 'listed')) c (who, history)
ORDER BY round, who \gexec

SELECT r.work, r.who, round(1000 * m.seconds, 1) AS milliseconds, ratio, chart
FROM report('merge') WITH ORDINALITY r JOIN medians m USING (work, who) ORDER BY ordinality;
