\set ECHO none
\i test/setup.sql
\set ECHO all
-- Staging tables as CSV loads leave them.
CREATE TABLE sheet (id text, v text, day text, amount numeric);
COPY sheet FROM STDIN (FORMAT csv);
1,A,2025/01/02,10
,,,
""," ","	",
2,B,2025.01.03,20
\.
CREATE VIEW blanks AS SELECT * FROM sheet WHERE amount IS NULL;

-- Blank rows are skipped by every load, and alone they make an empty source.
SELECT scd2_track('h', 'sheet', '{id}', effective_column => 'day');
SELECT counts(m) FROM scd2_merge('h', 'sheet', complete => true) m;
SELECT timeline();
SELECT counts(m) FROM scd2_merge('h', 'blanks') m;
SELECT counts(m) FROM scd2_merge('h', 'blanks', complete => true) m;
SELECT counts(m) FROM scd2_replace_window('h', 'sheet', t(0), t(100)) m;
SELECT counts(m) FROM scd2_replace_window('h', 'blanks', t(0), t(100)) m;
SELECT counts(m) FROM scd2_attach('h', 'sheet') m;
INSERT INTO sheet VALUES (NULL, '', NULL, NULL), ('3', 'C', '2025/1/4 02:00', 30);
DELETE FROM sheet WHERE v = '';
SELECT timeline();
-- One value makes it a row without a key.
INSERT INTO sheet VALUES (NULL, NULL, NULL, 0);

-- A mirror sees none come or go.
CREATE TABLE keyed (id text UNIQUE, v text);
SELECT counts(m) FROM scd2_attach(scd2_track('mirror', 'keyed', '{id}'), 'keyed', deletes => true) m;
INSERT INTO keyed VALUES ('1', 'A'), ('', NULL), (NULL, NULL);
DELETE FROM keyed WHERE v IS NULL;
SELECT id, _deleted FROM mirror;

-- An entity whose key is blank text is neither deleted nor left behind by its blank row.
CREATE TABLE coded (id text UNIQUE, v text);
INSERT INTO coded VALUES ('', 'x'), ('a', 'b');
SELECT counts(m) FROM scd2_merge(scd2_track('c', 'coded', '{id}'), 'coded', complete => true) m;
SELECT counts(m) FROM scd2_attach(scd2_track('c_mirror', 'coded', '{id}'), 'coded', deletes => true) m;
SELECT * FROM scd2_accumulate('c_kept', 'coded', '{id}');
UPDATE coded SET v = NULL WHERE id = '';
INSERT INTO coded VALUES (' ', NULL), (NULL, NULL);
SELECT counts(m) FROM scd2_merge('c', 'coded', complete => true) m;
SELECT counts(m) FROM scd2_merge('c', 'coded', complete => true) m;
SELECT * FROM scd2_accumulate('c_kept', 'coded', '{id}');
SELECT (SELECT array_agg((id, v) ORDER BY id) FROM c_current) AS merged,
       (SELECT array_agg((id, v) ORDER BY id) FROM c_mirror_current) AS mirrored,
       (SELECT array_agg((id, v) ORDER BY id) FROM c_kept) AS accumulated;
SELECT notices FROM scd2_runs WHERE history = 'c'::regclass ORDER BY run_id;
-- A blank row does not bring it back once it is deleted.
DELETE FROM coded WHERE id = '';
INSERT INTO coded VALUES ('', NULL);
SELECT id FROM c_mirror_current;

-- An accumulation skips blank rows too.
SELECT * FROM scd2_accumulate('kept', 'sheet', '{id}');
SELECT * FROM scd2_accumulate('kept', 'sheet', '{id}');

-- Captures and ledgers have no key, and take those that they can hold.
CREATE VIEW total AS SELECT sum(amount) AS amount FROM sheet WHERE false;
SELECT * FROM scd2_capture('captured', 'total', '2025-01-31');
CREATE TABLE demanding (amount numeric NOT NULL);
CREATE VIEW amounts AS SELECT amount FROM sheet;
SELECT * FROM scd2_capture('demanding', 'amounts', '2025-01-31');
SELECT * FROM scd2_close_month('ledger', 'sheet', '2025-01', '{amount}');
SELECT written FROM scd2_adjust('ledger', 'sheet', month => '2025-01');
-- A row without a month belongs to none.
CREATE TABLE dated (day date, amount numeric);
INSERT INTO dated VALUES ('2025-01-05', 1), (NULL, NULL);
SELECT * FROM scd2_close_month('by_day', 'dated', '2025-01', '{amount}', month_column => 'day');
SELECT written FROM scd2_adjust('by_day', 'dated');

-- Spaces and a byte-order mark around a name do not count, in a source or in an argument.
CREATE TABLE accounts (account_id int, name text, login_count int, "situação" text);
CREATE TABLE padded (U&"\FEFFaccount_id" int, " name " text, " login_count" int, U&"SITUAção\00A0" text);
INSERT INTO padded VALUES (1, 'Ana', 1, 'ok');
SELECT counts(m) FROM scd2_merge(scd2_track('a', 'accounts', '{account_id}'), 'padded') m;
SELECT account_id, name, login_count, "situação" FROM a;
SELECT counts(m) FROM scd2_attach('a', 'padded') m;
UPDATE padded SET " name " = 'Bia';
SELECT name FROM a_current;
SELECT counts(m) FROM scd2_merge(scd2_track('p', 'padded', '{account_id}', ignore => '{login_*}'), 'padded') m;
UPDATE padded SET " login_count" = 2;
SELECT counts(m) FROM scd2_merge('p', 'padded') m;
SELECT * FROM scd2_accumulate('kept_accounts', 'accounts', '{account_id}');
SELECT * FROM scd2_accumulate('kept_accounts', 'padded', '{account_id}');
SELECT * FROM kept_accounts;
-- A loader's column is known through them too.
CREATE TABLE synced AS SELECT 1 AS id, 1 AS " _fivetran_synced";
SELECT counts(m) FROM scd2_merge(scd2_track('s', 'synced', '{id}'), 'synced') m;
UPDATE synced SET " _fivetran_synced" = 2;
SELECT counts(m) FROM scd2_merge('s', 'synced') m;
-- A closer match comes first, and two that are as close are an error.
CREATE VIEW closer AS SELECT 1 AS account_id, 'Cy'::text AS "NAME", 'x'::text AS " name", 1 AS login_count, 'ok'::text AS "situação";
SELECT counts(m) FROM scd2_merge('a', 'closer', dry_run => true) m;
ALTER VIEW closer RENAME "NAME" TO "name ";
SELECT counts(m) FROM scd2_merge('a', 'closer') m;
-- The name of a time zone is no column's.
SELECT scd2_last_instant('2025-01-01', 'Etc/GMT+3 ') IS NULL;

-- A near miss is named, but never taken.
CREATE TABLE titled ("Account Id" int, name text, "Login-Count" int, situacao text);
SELECT counts(m) FROM scd2_merge('a', 'titled') m;
SELECT * FROM scd2_accumulate('kept_accounts', 'titled', '{account_id}');
ALTER TABLE titled RENAME "Account Id" TO account_id;
SELECT counts(m) FROM scd2_merge('a', 'titled', dry_run => true) m;
SELECT scd2_track('a', 'accounts', '{account_id}', on_schema_change => 'error');
SELECT counts(m) FROM scd2_merge('a', 'titled') m;

-- A date that starts with its year is read, with one kind of separator.
CREATE TABLE typed (id int, day date);
CREATE TABLE written AS SELECT n::int AS id, day
FROM unnest('{2025/03/01,2025.03.01,2025/3/1,2025/03/01 00:00,2025/03-01,2025.3.1,2025.03,2025/03,2025/13/01,01/03/2025}'::text[])
     WITH ORDINALITY d (day, n);
SET client_min_messages = error;
SELECT counts(m) FROM scd2_merge(scd2_track('d', 'typed', '{id}', on_invalid => 'reject'), 'written') m;
SELECT w.day, d.day FROM written w LEFT JOIN d USING (id) ORDER BY id;

-- No-break and other Unicode spaces are spaces too: around a value, as a blank value, and in a blank row.  Text keeps them.
CREATE TABLE typed_sheet (id text, amount numeric, flag boolean, day date, note text);
CREATE TABLE spaced (id text, amount text, flag text, day text, note text);
INSERT INTO spaced VALUES ('a', U&'\FEFF1.5\00A0', U&'\202Fyes \3000', U&'2025-03-01\200B', U&'\00E0\00A0'),
                          ('b', U&'\00A0', U&' \2007', U&'\2009', U&'\00E0'), (U&'\00A0', '', NULL, U&'\3000', ' ');
SELECT counts(m) FROM scd2_merge(scd2_track('spaced_h', 'typed_sheet', '{id}'), 'spaced') m;
SELECT id, amount, flag, day, length(note) FROM spaced_h ORDER BY id;
SELECT inserted FROM scd2_accumulate('spaced_days', 'spaced', '{id}');
\set ECHO none
\i test/teardown.sql
