\set ECHO none
\i test/setup.sql
\set ECHO all
-- Any legal identifier works, and stays text in generated SQL.
CREATE TABLE "Stg; --" ("Código ""x""" text, "select" text, "100%s" int, h int, r int, e int, "When's" timestamptz,
                        a23456789012345678901234567890123456789012345678901234567890123 int);
INSERT INTO "Stg; --" VALUES ('it''s', 'A', 1, 1, 1, 1, t(5), 1), ('\', 'A', 1, 1, 1, 1, t(5), 1);
SELECT scd2_track('test."Conta''s ""História"""', '"Stg; --"', ARRAY['Código "x"'], effective_column => 'When''s',
                  order_by => '{100%s}', watermark_column => 'When''s', lookback => '1 day', on_late => 'reject') AS history \gset
SELECT counts(m) FROM scd2_merge(:'history', '"Stg; --"', true, t(6)) m;
UPDATE "Stg; --" SET "select" = 'B', "When's" = t(1);
ALTER TABLE "Stg; --" ALTER e TYPE bigint, ADD "new, ""one""" text;
SELECT counts(m) FROM scd2_merge(:'history', '"Stg; --"') m;
SELECT key FROM scd2_rejects(:'history');
SELECT counts(m) FROM scd2_replay(:'history') m;
SELECT field, old_value, new_value FROM scd2_changed_fields(NULL:::history);
SELECT "Código ""x""", "select" FROM scd2_asof(NULL:::history, t(0), extend_first => true) ORDER BY 1;
SELECT scd2_erase(:'history', '"it''s"');
SELECT count(*) FROM "Conta's ""História""_current";

-- Names of 63 bytes are shortened for the objects around them.
SELECT scd2_track(repeat('h', 63), 'src', '{id}', effective_column => 'ts');
SELECT counts(m) FROM scd2_merge(repeat('h', 63)::regclass, stage('A@1 A@2')) m;
SELECT ltrim(relname, 'h') FROM pg_class WHERE relname LIKE 'hhh%' AND relkind IN ('r', 'p', 'v') ORDER BY 1;

-- A temporary history.
SELECT scd2_track('pg_temp.h', 'src', '{id}', effective_column => 'ts');
SELECT load('A@1 A@2 B@3');
SELECT count(*) FROM h_current;
\set ECHO none
\i test/teardown.sql
