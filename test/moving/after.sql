-- Goes on with what before.sql made, as its schema's owner.  It prints after.out.
SELECT nspowner::regrole AS owner FROM pg_namespace WHERE nspname = 'sales' \gset
SET ROLE :owner;
SET search_path = sales;
SELECT history, kind, watermark, staging_tables FROM tools.scd2_tables ORDER BY history::text;
TABLE march;

-- Both late events need the remembered A of the 15th.
SELECT restated FROM tools.scd2_replay('h');
UPDATE src SET v = 'C', ts = '2025-01-14Z', seq = 4;
SELECT restated FROM tools.scd2_merge('h', 'src', on_late => 'restate');
SELECT string_agg(v || extract(day FROM _available_from), ' ' ORDER BY _available_from), count(DISTINCT _version_id) FROM h;

DELETE FROM staging;
SELECT string_agg(_deleted::text, ' ' ORDER BY _available_from) FROM mirror;
UPDATE src SET ts = '2024-12-05Z';
SELECT written FROM tools.scd2_adjust('book', 'src');
SELECT id FROM tools.scd2_asof(NULL::adopted, '2025-01-02');

DROP TABLE h, mirror, book, snapshot CASCADE;
INSERT INTO staging VALUES (1, 'A');
SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'sales'::regnamespace;
