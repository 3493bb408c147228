-- Times one merge of thirty stacked exports against thirty merges.  Each export has a tenth of the
-- entities, of which 1% change each day.  No source has an index.
CREATE TABLE stacked AS
SELECT id, name, email, status, plan, owner_id + (day + abs(hashint8(id) % 100)) / 100 AS owner_id, mrr, country, is_company,
       signed_up, last_invoice, updated_at + day * interval '24 hours' AS exported_at
FROM generate_series(0, 29) day, day0 WHERE id <= :n / 10 ORDER BY day, id;
CREATE TABLE interleaved AS SELECT * FROM stacked ORDER BY id, exported_at;
CREATE VIEW stacked_view AS SELECT * FROM stacked;

CREATE VIEW days AS SELECT day, timestamptz '2025-01-01Z' + day * interval '24 hours' AS at FROM generate_series(0, 29) day;
SELECT format('CREATE TABLE export_%s AS SELECT * FROM stacked WHERE exported_at = %L', day, at),
       format('CREATE VIEW view_%s AS SELECT * FROM export_%1$s', day) FROM days \gexec
VACUUM ANALYZE;

CREATE TABLE layouts (work text, source text, prefix text);
INSERT INTO layouts VALUES ('30 exports, one after another', 'stacked', 'export_'),
                           ('30 exports, interleaved', 'interleaved', 'export_'),
                           ('30 exports, through a view', 'stacked_view', 'view_');

SELECT format('CALL measure(%L, %L, %L, %L, %L)', work, who, call, versions_of('h'),
              format($$SELECT scd2_configure(scd2_track('h', 'stacked', '{id}'), %L)$$, settings))
FROM layouts, generate_series(1, :rounds) round, LATERAL (VALUES
    ('thirty merges', '{"ignore": ["exported_at"]}',
     format($$SELECT scd2_merge('h'::regclass, (%L || day)::regclass, true, at) FROM days$$, prefix)),
    ('export_column', '{"export_column": "exported_at"}',
     format($$SELECT scd2_merge('h', %L, true)$$, source))) w (who, settings, call)
ORDER BY source, round, who \gexec

SELECT * FROM report('thirty merges');
