\set ECHO none
\i test/setup.sql
\set ECHO all
SET client_min_messages = warning;
-- Those of the history's tables in which a text occurs.
CREATE FUNCTION holders(pattern text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(relname, ' ' ORDER BY relname)
    FROM (SELECT oid, relname FROM pg_class
          WHERE relnamespace = 'test'::regnamespace AND relkind = 'r' AND relname ~ '^h(_|$)' OFFSET 0) c
    WHERE query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), false, false, '')::text ~ pattern
$$;

-- Versions keep their ids and intervals, and known events are unchanged even where late rows are errors.
CALL restart($$effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone'$$);
SELECT load('Ann@1#1 Bea@2#1 -@3#1 Cid@4#1 Cid@6#5 2:Dan@1#1');
CREATE TABLE before AS TABLE h;
SELECT scd2_redact('h', '{"id": 1}', '{V}');
SELECT timeline(), holders('Ann|Bea|Cid');
SELECT count(*) FROM h JOIN before USING (_version_id, _available_from, _deleted, _recorded_at);
SELECT load('Ann@1#1 Bea@2#1 -@3#1 Cid@4#1 Cid@6#5 2:Dan@1#1', complete => true, at => 7);
-- So are rows that were never seen, up to the newest event.  A row that outranks it is new.
SELECT load('Eve@5#1 Eve@6#4');
SELECT holders('Eve');
SELECT load('Fay@6#6');
-- A second redaction replaces the first one's entry, and counts the versions again.
SELECT scd2_redact('h', '1', '{v}'), scd2_redact('h', '1', '{v}'), scd2_redact('h', '99', '{v}');
SELECT _scd2_kind, hours(_scd2_at), _scd2_nulls, id, v, seq FROM h_scd2_redactions;
SELECT kind, notices FROM scd2_runs WHERE kind = 'redact' ORDER BY run_id;
-- Neither a window nor a rewind brings the values back.
SELECT counts(w) FROM scd2_replace_window('h', stage('Ann@1#1 Bea@2#1 2:Dan@1#1'), t(0), t(3)) w;
SELECT * FROM scd2_rewind('h', t(0));
SELECT load('Ann@1#1 Bea@2#1 Fay@6#6 Gus@7#1');
-- An erasure takes the entry too.
SELECT scd2_erase('h', '1');
SELECT count(*) FROM h_scd2_redactions;

-- A return is no event, so a row from before it is new if it is later than the newest event.
CALL restart($$effective_column => 'ts', on_late => 'restate'$$);
SELECT load('Ann@1', true, 2), load('', true, 10), load('Ann@1', true, 20);
SELECT scd2_redact('h', '1', '{v}');
SELECT load('Ann@1 Bea@5');

-- Nor is the start of a correction.
CALL restart($$effective_column => 'ts'$$);
SELECT load('Ann@1#1'), (SELECT split FROM scd2_correct('h', '{"id": 1, "seq": 2}', t(10), t(20)));
SELECT scd2_redact('h', '1', '{v}');
SELECT load('Ann@1#1 Bea@5#1');

-- After a purge there may be no event left, and the redaction still covers what came before.
CALL restart($$effective_column => 'ts'$$);
SELECT load('Ann@1', true, 2), load('', true, 10), (SELECT versions FROM scd2_purge('h', t(15)));
SELECT scd2_redact('h', '1', '{v}');
SELECT load('Ann@1', true, 20);

-- Protection lets all three through.
SELECT scd2_configure('h', '{"protect": true}') IS NOT NULL;
SELECT scd2_suppress('h', '1'), scd2_redact('h', '1', '{v}'), scd2_erase('h', '1');
DROP TABLE h_scd2_suppressions_link;
SELECT scd2_configure('h', '{"protect": false}') IS NOT NULL;

-- One entity is found by index, in the history and in each companion.
CALL restart($$effective_column => 'ts', on_late => 'reject'$$);
DELETE FROM src;
INSERT INTO src (id, v, ts) SELECT id, 'A', t(n) FROM generate_series(1, 2000) id, generate_series(2, 3) n;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
UPDATE src SET v = 'late', ts = t(1);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT scd2_redact('h', keys, '{seq}'), scd2_suppress('h', keys, '{seq}')
FROM (SELECT jsonb_agg(jsonb_build_object('id', id)) AS keys FROM h) k;
ANALYZE h, h_scd2_events, h_scd2_rejects, h_scd2_redactions, h_scd2_suppressions;
CREATE FUNCTION rows_read() RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^h_|^h$' AND relnamespace = 'test'::regnamespace
$$;
BEGIN;
SELECT rows_read() AS before \gset
SELECT scd2_redact('h', '1000', '{v,seq}'), scd2_suppress('h', '1000', '{v}'), scd2_suppress('h', '1000', '{v}', false), scd2_erase('h', '1000');
SELECT rows_read() - :before BETWEEN 1 AND 200;
COMMIT;

-- Under at_load the source's present row stays blank until its time moves on.
CALL restart($$effective_column => 'ts', on_late => 'at_load'$$);
SELECT load('Ann@1', true, 2), load('Bea@1', true, 10);
SELECT scd2_redact('h', '1', '{v}');
SELECT load('Bea@1', true, 20), load('Cid@15', true, 30);

-- In sync time only a load that is made again is known.
CALL restart();
SELECT load('Ann', true, 1), load('Bea', true, 2), load('Bea', true, 3);
SELECT scd2_redact('h', '1', '{v}');
SELECT load('Bea', true, 3);
SELECT load('Bea', true, 4);

-- Rejects lose the value in their copy, their JSON and their reason, and are still stored once.
CREATE TABLE people (id int, ts timestamptz, phone bigint, age int, mail text);
CREATE TABLE raw (id text, ts text, "Phone" text, age text, "MAIL" text);
DROP TABLE h CASCADE;
SELECT scd2_track('h', 'people', '{id}', effective_column => 'ts', on_late => 'reject', on_invalid => 'reject');
SET client_min_messages = error;
INSERT INTO raw VALUES (1, t(5), '5550001', 30, 'ann@x');
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
INSERT INTO raw VALUES (1, t(2), '5550002', 29, 'late@x'), (1, t(6), '555-0003', 30, 'bad@x'), (1, t(7), '5550004', 'old', 'aged@x'),
                       (1, t(8), '5550005', 31, 'one@x'), (1, t(8), '5550005', 32, 'two@x'), (1, 'never', '5550006', 30, 'timeless@x'),
                       (2, t(1), '555-0007', 40, 'only@x');
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT holders('555-?000|@x');
CREATE TABLE digests AS SELECT _scd2_digest FROM h_scd2_rejects;
SELECT scd2_redact('h', '[{"id": 1}, {"id": 2}, {"id": "1"}]', '{phone,mail}');
SELECT run_id, reason, source_row - 'ts' FROM scd2_rejects('h') ORDER BY key, source_row ->> 'ts', source_row;
SELECT holders('555-?000|@x'), (SELECT count(*) FROM digests JOIN h_scd2_rejects USING (_scd2_digest));
SELECT counts(m) FROM scd2_merge('h', 'raw') m;
SELECT holders('555-?000|@x'), (SELECT array_agg(run_id) FROM scd2_rejects('h'));
SELECT counts(r) FROM scd2_replay('h') r;
SELECT timeline($$concat_ws('/', age, phone, mail)$$);
SET client_min_messages = warning;

-- Partial rows: outranked ones lose the value too, and it does not flow into later events.
DROP TABLE h CASCADE;
CREATE TABLE halves (id int, ts timestamptz, seq int, a text, b text);
SELECT scd2_track('h', 'halves', '{id}', effective_column => 'ts', order_by => '{seq}');
SELECT scd2_configure('h', '{"keep_if_null": ["*"]}') IS NOT NULL;
INSERT INTO halves VALUES (1, t(1), 1, 'Ann', 'x'), (1, t(2), 1, 'Bea', NULL), (1, t(2), 2, NULL, 'y');
SELECT counts(m) FROM scd2_merge('h', 'halves') m;
SELECT scd2_redact('h', '1', '{a}');
SELECT _scd2_kind, hours(_scd2_at), a, _scd2_carried FROM h_scd2_events ORDER BY 2, 1;
INSERT INTO halves VALUES (1, t(3), 1, NULL, 'z');
SELECT counts(m) FROM scd2_merge('h', 'halves') m;
SELECT timeline($$concat_ws('/', a, b)$$), holders('Ann|Bea');

-- A column that was added later, one that is overwritten, and one of the table's own.
DROP TABLE h CASCADE;
CREATE TABLE grown (id int, ts timestamptz, v text, nick text);
SELECT scd2_track('h', 'grown', '{id}', effective_column => 'ts', overwrite => '{nick}');
INSERT INTO grown VALUES (1, t(1), 'A', 'Annie'), (1, t(2), 'A', 'Anna');
SELECT counts(m) FROM scd2_merge('h', 'grown') m;
ALTER TABLE grown ADD mail text DEFAULT 'ann@x';
ALTER TABLE h ADD remark text DEFAULT 'about Ann';
SELECT counts(m) FROM scd2_merge('h', 'grown') m;
SELECT scd2_redact('h', '1', '{nick,mail,remark}');
SELECT counts(m) FROM scd2_merge('h', 'grown') m;
SELECT timeline(), holders('[aA]nn');

-- Columns that cannot be redacted.
DROP TABLE h CASCADE;
CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE strict (id int, ts timestamptz, seq int, gone boolean, lsn bigint, city text, v text);
SELECT scd2_track('h', 'strict', '{id}', effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone', watermark_column => 'lsn');
ALTER TABLE h ALTER city SET NOT NULL, ADD code required, ADD shout text GENERATED ALWAYS AS (upper(v)) STORED;
SELECT scd2_redact('h', '1', '{id}');
\set VERBOSITY terse
SELECT scd2_redact('h', '1', '{ts}');
SELECT scd2_redact('h', '1', '{seq}');
SELECT scd2_redact('h', '1', '{gone}');
SELECT scd2_redact('h', '1', '{lsn}');
SELECT scd2_redact('h', '1', '{_recorded_at}');
\set VERBOSITY default
SELECT scd2_redact('h', '1', '{code}');
SELECT scd2_redact('h', '1', '{city}');
SELECT scd2_redact('h', '1', '{shout}');
SELECT scd2_redact('h', '1', '{cty}');
SELECT scd2_redact('h', '1', '{}');
SELECT scd2_redact('h', '1', NULL);
SELECT scd2_redact('h', '[{"id": 1}, {"code": 2}]', '{v}');
SELECT scd2_redact('src', '1', '{v}');

-- Many keys are one run, and all or nothing.
CALL restart();
SELECT load('1:A 2:B 3:C 4:D', at => 1);
SELECT scd2_erase('h', '[{"id": 1}, {"id": "x"}]');
SELECT scd2_erase('h', '[1, 2]');
SELECT scd2_erase('h', '{"id": 1, "ID": 2}');
SELECT scd2_erase('h', '[]'), scd2_erase('h', '[{"id": 3}, {"id": 1}, {"id": 3}, {"id": 9}]'), timeline();
SELECT scd2_erase('h', jsonb_agg(jsonb_build_object('id', n))) FROM generate_series(4, 20000) n;
SELECT kind, notices FROM scd2_runs WHERE kind = 'erase' ORDER BY run_id;
CREATE TABLE facts (version bigint REFERENCES h (_version_id));
INSERT INTO facts SELECT _version_id FROM h;
SELECT scd2_erase('h', '[{"id": 2}, {"id": 3}]');
DROP TABLE facts;
-- Where the key is an array, a bare array is still one key.
CREATE TABLE tagged AS SELECT ARRAY[n, n + 1] AS tags FROM generate_series(1, 3) n;
SELECT scd2_track('by_tags', 'tagged', '{tags}');
SELECT counts(m) FROM scd2_merge('by_tags', 'tagged') m;
SELECT scd2_erase('by_tags', '[1, 2]'), scd2_erase('by_tags', '[]'), scd2_erase('by_tags', '[{"tags": [2, 3]}, {"tags": [3, 4]}]');

-- A watermark that is an erased key goes back to the greatest that remains.
CALL restart($$watermark_column => 'id'$$);
SELECT load('7001:A 7002:B', at => 1), load('7003:C', at => 2), load('7004:D', at => 3);
SELECT holders('7002');
SELECT scd2_erase('h', '7002');
SELECT holders('7002');
SELECT watermark FROM scd2_tables WHERE history = 'h'::regclass;
SELECT scd2_erase('h', '7004');
SELECT holders('7004');
SELECT watermark FROM scd2_tables WHERE history = 'h'::regclass;
-- Any other stays, so that the source's old rows are not read again.
CALL restart($$watermark_column => 'seq'$$);
SELECT load('1:A#10 2:B#20', at => 1), scd2_erase('h', '[{"id": 2}]');
SELECT watermark FROM scd2_tables WHERE history = 'h'::regclass;

-- Guarded tables: any columns pick the rows.
CREATE TABLE sales (day date, customer text, city text, amount int);
INSERT INTO sales VALUES ('2025-01-10', 'Ann', 'Rio', 10), ('2025-01-11', 'Ann', 'Lima', 20), ('2025-01-12', 'Bea', 'Rio', 40);
SELECT written FROM scd2_close_month('ledger', 'sales', '2025-01', '{amount}', 'day');
SELECT written FROM scd2_capture('captured', 'sales', '2025-02-01');
SELECT inserted FROM scd2_accumulate('gathered', 'sales', '{day}');
SELECT scd2_redact('ledger', '{"Customer": "Ann"}', '{customer,city}'),
       scd2_redact('captured', '[{"customer": "Ann", "_day": "2025-02-01"}, {"_day": "2025-02-02", "customer": "Bea"}]', '{customer,amount}'),
       scd2_redact('gathered', '{"city": "Rio"}', '{customer}'), scd2_redact('gathered', '[]', '{customer}');
SELECT day, customer, city, amount FROM ledger UNION ALL SELECT day, customer, city, amount FROM captured UNION ALL TABLE gathered ORDER BY 1, 2, 3, 4;
SELECT history, notices FROM scd2_runs WHERE kind = 'redact' ORDER BY history::text, run_id;
SELECT scd2_redact('ledger', '{"customer": "Bea"}', '{amount}');
SELECT scd2_redact('gathered', '{"customer": "Bea"}', '{day}');
SELECT scd2_redact('ledger', '"Bea"', '{city}');
SELECT scd2_redact('ledger', '{}', '{city}');
\set VERBOSITY terse
SELECT scd2_redact('ledger', '{"customer": "Bea"}', '{_rows}');
SELECT scd2_redact('ledger', '{"customer": null}', '{city}');
SELECT scd2_redact('ledger', '{"client": "Bea"}', '{city}');
SELECT scd2_redact('ledger', '[{"customer": "Bea"}, {"city": "Rio"}]', '{city}');
SELECT scd2_erase('ledger', '{"customer": "Bea"}');
UPDATE ledger SET city = NULL;

-- A trigger or a rule that keeps values fails the call.
CALL restart();
SELECT load('1:A 2:B', at => 1);
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN TG_OP = 'UPDATE' THEN OLD END;
END $$;
CREATE TRIGGER keep BEFORE UPDATE OR DELETE ON h FOR EACH ROW EXECUTE FUNCTION keep();
CREATE TRIGGER keep BEFORE UPDATE ON ledger FOR EACH ROW EXECUTE FUNCTION keep();
SELECT scd2_redact('h', '1', '{v}');
SELECT scd2_erase('h', '2');
SELECT scd2_redact('ledger', '{"customer": "Bea"}', '{city}');
DROP TRIGGER keep ON h;
CREATE RULE keep AS ON DELETE TO h WHERE old.id = 2 DO INSTEAD NOTHING;
SELECT scd2_erase('h', '[{"id": 1}, {"id": 2}]');
SELECT scd2_redact('h', '2', '{v}'), scd2_erase('h', '1'), timeline();

-- A table that the dbt package has imported and kept is out of reach, and is named.
CALL restart();
CREATE TABLE kept (LIKE src, CONSTRAINT scd2_copy_of CHECK ('h'::regclass IS NOT NULL));
SELECT scd2_redact('h', '1', '{v}');
SELECT scd2_erase('h', '1');
DROP TABLE kept;
SELECT scd2_erase('h', '1');
\set ECHO none
\i test/teardown.sql
