\set ECHO none
\i test/setup.sql
\set ECHO all
-- Loads each text into a column of a type, and shows the stored value or why it was set aside.
CREATE TABLE texts (id int, v text);
CREATE FUNCTION read(locale text, type text, VARIADIC written text[]) RETURNS SETOF text LANGUAGE plpgsql
SET client_min_messages = error AS $$
BEGIN
    DROP TABLE IF EXISTS h, typed CASCADE;
    EXECUTE format('CREATE TABLE typed (id int, v %s)', type);
    PERFORM scd2_configure(scd2_track('h', 'typed', '{id}', on_invalid => 'reject'), jsonb_build_object('source_locale', locale));
    DELETE FROM texts;
    INSERT INTO texts SELECT n, v FROM unnest(written) WITH ORDINALITY w (v, n);
    PERFORM scd2_merge('h', 'texts');
    RETURN QUERY EXECUTE $q$
        SELECT t.v || ' => ' || coalesce(h.v::text, substring(r.reason FROM 'does not fit type .*?: (.*)$'), 'NULL')
        FROM texts t LEFT JOIN h USING (id) LEFT JOIN scd2_rejects('h') r ON r.key = jsonb_build_object('id', t.id) ORDER BY t.id$q$;
END $$;

-- Numbers keep every digit.
SELECT read('pt-BR', 'numeric', '1.234,56', '1234,50', ' -1.234.567 ', '+,5', '1.234', '007', '1,5E+03', 'NaN', '-Infinity', ' ',
            '123.456.789.012.345.678.901.234.567.890,123456789012345678901234567890');
-- Nothing is guessed.
SELECT read('pt-BR', 'numeric', '1.5', '1234.56', '1234.567', '0.500', '.500', '1.23.456', '1..234', '1.234.', '1.234 567', '1,234.56', '1,234,567', '5,',
            '1.234E5', '1,5 kg', 'R$ 1,50', '12%', '(5)', '5-', '- 5', '-', '0x10', '1_000');
SELECT read('fr-FR', 'numeric', '1 234,5', U&'1\00A0234,5', U&'\22121\202F234\202F567,5\00A0', '1.234', '12 34');
SELECT read('en-US', 'numeric', '1,234.56', '1.234', '1,23', '12,34,567', '1.234,56', U&'\FF11\FF12\FF0E\FF15');
SELECT read('en-IN', 'numeric', '12,34,567.8', '1,234,567', '1,23,456,789', '12,34', U&'\0967\0968,\0969\096A\096B');
SELECT read('de-CH', 'numeric', '1''234.50', U&'1\2019234.50') UNION ALL SELECT split_part(read('de-CH', 'numeric', '1,234'), ';', 1);
SELECT read('ar-EG', 'numeric', U&'\061C-\0661\066C\0662\0663\0664\066B\0665');
SELECT read('pt_BR', 'numeric', U&'\0661\066B\0662\0663\0664');
-- The rules of each type still hold.
SELECT read('pt-BR', 'int', '1.000', '7,0', '7,5', '3.000.000.000');
SELECT read('pt-BR', 'float8', '0,1', '1.000,25', '0,12345678901234567890123');
SELECT read('pt-BR', 'money', '1.230', '1,23', '1.23', '$1.23');
SELECT read('pt-BR', 'numeric[]', '{"1,5",1.234}', '{1.5}');
SELECT read('pt-BR', 'text', '1.234,56');

-- Times.  ISO 8601 always works.
SELECT read('pt-BR', 'timestamptz', '31/03/2025 14:00', '03/04/2025', '3.4.2025 9:05:07,25', '03-04-2025, 14:00:00 -03:00', '3/4/2025 2:00 pm',
            '2025-04-03T14:00:00Z', '20250403', '2025-4-3', 'infinity');
SELECT read('pt-BR', 'timestamptz', '03/31/2025', '29/02/2025', '31/03/25', '25-03-31', '31/03/20255', '031/03/2025', '31/03-2025', '31/03', '03/2025', '2025-02-30', '45747',
            '31 mar 2025', '31/03/2025x', '31/03/2025 14', '31/03/2025 14.00', '31/03/2025 14:5', '31/03/2025 14:00.5', '31/03/2025 25:00', '31/03/2025 14:00 BRT',
            '31/03/2025 14:00:00.1234567', 'now');
SELECT read('en-US', 'timestamp', '3/4/2025', '3/31/2025 12:00 AM', '3/31/2025 12:30 PM', U&'3/31/2025, 2:00:01\202Fp.m.', '2025-03-31 11:00PM',
            '3/31/2025 13:00 PM', '3/31/2025 2:00 PMX', '31/3/2025');
SELECT read('de-DE', 'date', '31.03.2025', '1.4.2025 00:00', '1.4.2025 00:01');
SELECT read('fi-FI', 'timestamp', '31.3.2025 14.05');
SELECT read('ko-KR', 'timestamp', U&'2025. 3. 31. \C624\D6C4 2:00', '03/04/2025', '25. 3. 4.');
SELECT read('ar-EG', 'timestamp', U&'\0663\0661\200F/\0663\200F/\0662\0660\0662\0665\060C \0662:\0660\0660 \0645');

-- The setting.
CALL restart();
SELECT scd2_configure('h', '{"source_locale": "pt-BR"}') ->> 'source_locale';
SELECT scd2_configure('h', '{"source_locale": "pt-BR"}') ->> 'source_locale';
SELECT scd2_configure('h', '{"source_locale": "Brazil!"}');
SELECT scd2_configure('h', '{"source_locale": "und"}');
SELECT scd2_configure('h', '{"source_locale": "ae"}');
SELECT scd2_configure('h', '{"source_locale": "pt-JP"}');
SELECT scd2_configure('h', '{"source_locale": "th-TH"}');
SELECT scd2_configure('h', '{"source_locale": "th-TH-u-ca-gregory"}') ->> 'source_locale';
SELECT scd2_configure('h', '{"source_locale": null}') ? 'source_locale';

-- A sheet of nothing but text, loaded by an ordinary owner.  Its time, deletion, order and watermark are read under the locale.
CREATE ROLE regress_scd2_clerk;
SET ROLE regress_scd2_clerk;
CREATE TABLE sheet (id text, v text, ts text, "Seq No" text, gone text);
CREATE PROCEDURE start(model regclass, settings jsonb) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS s CASCADE;
    PERFORM scd2_configure(scd2_track('s', model, '{id}'), '{"source_locale": "pt-BR", "effective_column": "ts"}' || settings);
END $$;
CREATE FUNCTION put(VARIADIC lines text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    DELETE FROM sheet;
    INSERT INTO sheet SELECT f[1], f[2], f[3], f[4], f[5] FROM unnest(lines) line, string_to_array(line, ';') f;
    result := (SELECT counts(m) FROM scd2_merge('s', 'sheet') m);
    RETURN concat(result, ' => ', timeline('v', 's'));
END $$;
CALL start('sheet', '{"order_by": ["Seq No"], "deleted_column": "gone"}');
SELECT put('1;A;02/01/2025 1:00;999,5;01/01/1970', '1;B;2025-01-02 01:00;1.000', '1;B;03/01/2025;1;03/01/2025 00:00',
           '2;A;01/01/2025;31/01/2025', '2;B;01/01/2025;01/02/2025', '3;A;01/01/2025;0/16B3748', '3;B;01/01/2025;0/16B3749');
SELECT put('4;A;01/01/2025;10.5');
SELECT put('4;A;01/01/2025;01/31/2025');
SELECT put('4;A;01/01/25');
SELECT put('4;A;01/01/2025;1;01/31/2025');

-- Without the setting, the hint names it.
CALL start('sheet', '{"source_locale": null}');
SELECT put('1;A;31/03/2025');
SELECT put('1;A;soon');

-- A stored event supersedes the rejects that it outranks, and no others.
CALL start('sheet', '{"order_by": ["Seq No"], "on_late": "reject"}');
SELECT put('1;Z;03/01/2025;1');
SELECT put('1;A;02/01/2025;999,5');
SELECT put('1;C;02/01/2025;1.002');
DELETE FROM sheet;
INSERT INTO sheet VALUES ('1', 'B', '02/01/2025', '1.001');
SELECT counts(m) FROM scd2_merge('s', 'sheet', on_late => 'restate') m;
SELECT source_row ->> 'v' FROM scd2_rejects('s');
SELECT counts(r) FROM scd2_replay('s') r;
SELECT timeline('v', 's');

SELECT scd2_configure('s', '{"source_locale": null}') ? 'source_locale';

-- Epoch numbers, and a watermark of them, which a time in the future does not move.
CALL start('sheet', '{"epoch_unit": "s", "watermark_column": "ts", "max_future": "1000 years"}');
SELECT put('1;A;1.735.693.200,5', '2;A;4.102.444.800,5');
SELECT watermark FROM scd2_tables WHERE history = 's'::regclass;
SELECT put('1;B;1735696800.5');

-- A watermark of times, and of numbers.  The stored one is not read under the locale.
CALL start('sheet', '{"watermark_column": "Seq No"}');
SELECT put('1;A;01/01/2025;31/01/2025');
SELECT put('1;B;02/01/2025;01/02/2025', '2;stale;02/01/2025;30/01/2025');
CALL start('sheet', '{"watermark_column": "Seq No", "lookback": 0.5}');
SELECT put('1;A;01/01/2025;1,234');
SELECT put('1;B;02/01/2025;1', '2;stale;02/01/2025;0,7');
CALL start('sheet', '{"watermark_column": "Seq No"}');
SELECT put('1;A;01/01/2025;1.5');
SELECT put('1;A;01/01/2025;1.234');
-- Another locale clears it, or 1.234 would hide 2.5.
SELECT scd2_configure('s', '{"source_locale": "en-US"}') ->> 'source_locale';
SELECT put('1;B;01/02/2025;2.5');

SET client_min_messages = error;

-- Typed values are no text.  One that goes into a text column of order_by is spelt so that it ranks rightly.
CREATE TABLE numbers (id numeric, v numeric, ts timestamptz, "Seq No" numeric);
INSERT INTO numbers VALUES (1, 1.234, t(1), 1.234), (1, 2.5, t(1), 2);
CALL start('sheet', '{"order_by": ["Seq No"]}');
SELECT counts(m) FROM scd2_merge('s', 'numbers') m;
UPDATE numbers SET ts = t(2), "Seq No" = "Seq No" * -1;
SELECT counts(m) FROM scd2_merge('s', 'numbers') m;
SELECT v, "Seq No" FROM s ORDER BY _available_from;

-- The key is read under the locale.  A replayed reject and a key given as JSON are not.
CALL start('numbers', '{"on_late": "reject"}');
SELECT put('1,234;1,5;02/01/2025', '1.234;1.500;02/01/2025');
SELECT put('1,234;1,234;01/01/2025');
SELECT counts(r) FROM scd2_replay('s') r;
SELECT timeline('v', 's');
SELECT scd2_erase('s', '{"id": "1.234"}');
SELECT timeline('v', 's');

-- A dry run, a window, and triggers.
UPDATE sheet SET id = '1.234', v = '2,5', ts = '01/01/2025 5:00';
SELECT counts(m) FROM scd2_merge('s', 'sheet', on_late => 'restate', dry_run => true) m;
SELECT counts(w) FROM scd2_replace_window('s', 'sheet', t(0), t(6)) w;
SELECT scd2_attach('s', 'sheet') IS NULL;
INSERT INTO sheet VALUES ('1.234', '3.000,5', '03/01/2025');
SELECT scd2_configure('s', '{"source_locale": "en-US"}') ->> 'source_locale';
INSERT INTO sheet VALUES ('1,234', '4,000.5', '01/04/2025');
SELECT timeline('v', 's');

-- An import reads the other tool's text under the locale, and writes an effective column that it can read.
CREATE TABLE snapshot (id int, v text, dbt_valid_from timestamptz, dbt_valid_to timestamptz);
INSERT INTO snapshot VALUES (1, '1.234,5', t(1) + '0.5 s', NULL);
CREATE TABLE model (id int, v numeric, ts text);
CALL start('model', '{"epoch_unit": "s"}');
SELECT counts(i) FROM scd2_import('s', scd2_adopt('adopted', 'snapshot', '{id}', from_column => 'dbt_valid_from', until_column => 'dbt_valid_to')) i;
SELECT v, ts FROM s;

RESET ROLE;
DROP OWNED BY regress_scd2_clerk CASCADE;
DROP ROLE regress_scd2_clerk;
-- Stacked exports of partial rows, with an ignored path.
CREATE TABLE piled (id int, price numeric, meta jsonb, day date);
CREATE TABLE piled_text (id int, price text, meta text, day text);
INSERT INTO piled_text VALUES (1, '1.234,5', '{"a": 1, "seen": 1}', '31/01/2025'), (1, 'n/d', '{"a": 1, "seen": 2}', '1/2/2025'),
                           (1, '2,5', '', '02/02/2025');
SET client_min_messages = warning;
SELECT scd2_configure(scd2_track('piled_h', 'piled', '{id}'), '{"export_column": "day", "source_locale": "pt-BR",
    "keep_if_value": "n/d", "keep_if_null": ["meta"], "ignore_paths": ["meta.seen"]}') -> 'export_column';
SELECT counts(m) FROM scd2_merge('piled_h', 'piled_text', true) m;
RESET client_min_messages;
SELECT price, meta, day FROM piled_h ORDER BY _available_from;

-- Under 'follow', numbers and dates do not become text, nor does text that has two readings become a number.
CREATE TABLE first_shape AS SELECT 1 AS id, 1234 AS n, date '2025-03-31' AS day, '1.234' AS v, '12' AS w;
CREATE VIEW second_shape AS SELECT id, '1.234' AS n, '31/03/2025' AS day, 1.234 AS v, 12 AS w FROM first_shape;
SELECT FROM scd2_track('followed', 'first_shape', '{id}', on_schema_change => 'follow');
SELECT FROM scd2_configure('followed', '{"source_locale": "pt-BR"}');
SELECT counts(scd2_merge('followed', 'first_shape'));
SELECT counts(scd2_merge('followed', 'second_shape')), columns('followed');

-- A header is renamed, and a load adds it as text.  The fold reads that as a load would have, in the trail too.
SET client_min_messages = warning;
CREATE TABLE sums (k text, amount numeric(7, 2), due date, seen timestamptz);
SELECT FROM scd2_configure(scd2_track('sums_h', 'sums', '{k}', source_time_zone => 'Europe/Berlin'), '{"source_locale": "de-DE", "audit": true}');
CREATE TABLE sum_sheet (k, amount, due, seen) AS VALUES ('A', '1.234', '03.04.2025', '01.01.2025 13:00'), ('B', '1,5', '', '');
SELECT FROM scd2_merge('sums_h', 'sum_sheet', at => t(1));
CREATE VIEW new_headers (k, net, due_on, seen_at) AS TABLE sum_sheet;
UPDATE sum_sheet SET amount = 'n/a' WHERE k = 'B';
SELECT FROM scd2_merge('sums_h', 'new_headers', at => t(2));
SELECT scd2_rename_column('sums_h', 'amount', 'net');
UPDATE sum_sheet SET amount = ' ' WHERE k = 'B';
SELECT scd2_erase('sums_h', '"B"');
SELECT FROM scd2_merge('sums_h', 'new_headers', at => t(2));
SELECT FROM scd2_rename_column('sums_h', 'amount', 'net') a, scd2_rename_column('sums_h', 'due', 'due_on') b, scd2_rename_column('sums_h', 'seen', 'seen_at') c;
SELECT k, net, due_on, seen_at FROM sums_h ORDER BY k, _available_from;
SELECT DISTINCT (version).net FROM scd2_revisions(NULL::sums_h, key => '"A"');
SELECT counts(m) FROM scd2_merge('sums_h', 'new_headers', at => t(3)) m;
\set ECHO none
\i test/teardown.sql
