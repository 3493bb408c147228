\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE stg (id int, v text, n smallint, r real);
INSERT INTO stg VALUES (1, 'A', 1, 0.1), (2, 'A', 2, 0.1);
SELECT scd2_track('h', 'stg', '{id}');
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(1)) m;

-- A new column: only an entity with a value there gets a version.  A dry run adds nothing.
ALTER TABLE stg ADD extra varchar(5);
UPDATE stg SET extra = 'x' WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(2), dry_run => true) m;
SELECT columns('h');
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(2)) m;
SELECT columns('h_current');
SELECT notices FROM scd2_runs WHERE run_id = 2;

-- Columns match by name, in any order and letter case.  One that is missing keeps its value.
CREATE VIEW fewer AS SELECT r, n, CASE id WHEN 1 THEN 'B' ELSE v END AS "V", id AS "ID" FROM stg;
SELECT counts(m) FROM scd2_merge('h', 'fewer', true, t(3)) m;
SELECT timeline('concat(v, extra)');
DROP VIEW fewer;
UPDATE stg SET v = 'B' WHERE id = 1;
CREATE VIEW keyless AS SELECT v FROM stg;
SELECT scd2_merge('h', 'keyless');
CREATE VIEW reserved AS SELECT id, 1 AS _version_id FROM stg;
SELECT scd2_merge('h', 'reserved');
CREATE VIEW twice AS SELECT id AS "Id", id AS "ID" FROM stg;
SELECT scd2_merge('h', 'twice');
CREATE VIEW system AS SELECT id, xmin FROM stg;
SELECT scd2_merge('h', 'system');
DROP VIEW keyless, reserved, twice, system;

-- Wider numbers widen the column, the key too, and make no version by themselves.
COMMENT ON COLUMN h_current.n IS 'kept';
REVOKE SELECT ON h_current FROM PUBLIC;
GRANT SELECT (v) ON h_current TO PUBLIC;
ALTER TABLE stg ALTER id TYPE numeric, ALTER n TYPE bigint, ALTER r TYPE float8 USING r::text::float8;
INSERT INTO stg VALUES (1e30, 'A', 5000000000, 0.25);
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(4), dry_run => true) m;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(4)) m;
SELECT columns('h_current');
SELECT col_description('h_current'::regclass, 3), has_table_privilege('public', 'h_current', 'SELECT'),
       has_column_privilege('public', 'h_current', 'v', 'SELECT'), reloptions
FROM pg_class WHERE oid = 'h_current'::regclass;

-- A user's view blocks that; values are then converted if they fit.
CREATE VIEW report AS SELECT n FROM h_current;
ALTER TABLE stg ALTER n TYPE numeric;
UPDATE stg SET n = 7.00 WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(5)) m;
UPDATE stg SET n = 7.5 WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
DROP VIEW report;
-- So do a view that uses the row type, and a foreign key.
CREATE VIEW report AS SELECT field FROM scd2_changed_fields(NULL::h);
UPDATE stg SET n = 7 WHERE id = 1;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
DROP VIEW report;
CREATE TABLE numbers (n bigint PRIMARY KEY);
ALTER TABLE h ADD FOREIGN KEY (n) REFERENCES numbers NOT VALID;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
ALTER TABLE h DROP CONSTRAINT h_n_fkey;
-- And an expression that was written for integers.
CREATE INDEX odd ON h ((n & 1));
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
DROP INDEX odd;

-- on_schema_change.
ALTER TABLE stg ADD more int DEFAULT 1;
SELECT scd2_track('h', 'stg', '{id}', on_schema_change => 'error');
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
SELECT scd2_track('h', 'stg', '{id}', on_schema_change => 'ignore');
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(6)) m;
SELECT columns('h');
-- 'error' refuses a new column and a missing one alike.
SELECT scd2_track('fixed', 'src', '{id}', on_schema_change => 'error');
CREATE VIEW longer AS SELECT *, 1 AS extra FROM src;
CREATE VIEW shorter AS SELECT id, v, ts, seq FROM src;
SELECT scd2_merge('fixed', 'longer');
SELECT scd2_merge('fixed', 'shorter');
DROP VIEW longer, shorter;
-- A setting may name a column that only the source has yet.
SELECT scd2_track('h', 'stg', '{id}', ignore => '{more}');
SELECT columns('h_current');

-- The user's own DDL on the history: a dropped column, a default, a generated column.
SET client_min_messages = warning;
ALTER TABLE h DROP r CASCADE, ADD flag int DEFAULT 7, ADD twice_n bigint GENERATED ALWAYS AS (n * 2) STORED;
RESET client_min_messages;
UPDATE stg SET v = 'C' WHERE id = 2;
SELECT counts(m) FROM scd2_merge('h', 'stg', true, t(7)) m;
SELECT v, flag, twice_n FROM scd2_asof(NULL::h, t(7)) WHERE id = 2;

-- In event time, a repeat of a stored event fills a new column in, also in a later load.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1 2:A@1 2:A@5 3:A@1 3:A@5 4:A@1');
ALTER TABLE src ADD c int;
SELECT stage('1:A@1 2:A@5 3:A@1 3:A@5');
UPDATE src SET c = hours(ts)::int;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT stage('4:A@1');
UPDATE src SET c = 9;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT timeline('concat(v, c)');
-- Once it has a value, another is a late row.
UPDATE src SET c = 8;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
-- The events of one version may be filled in one at a time, in either order, whoever added the column.
ALTER TABLE src DROP c;
CALL restart('effective_column => ''ts''');
SELECT load('1:A@1 1:A@5 2:A@1 2:A@5 3:A@5');
ALTER TABLE h ADD c int;
ALTER TABLE src ADD c int GENERATED ALWAYS AS (left(hours(ts), 1)::int) STORED;
SELECT counts(m) FROM scd2_merge('h', stage('1:A@1 2:A@5 3:A@5')) m;
SELECT counts(m) FROM scd2_merge('h', stage('1:A@5 2:A@1')) m;
-- A column that is missing does not keep an older row from moving the first version's start.
ALTER TABLE src DROP c;
SELECT counts(m) FROM scd2_merge('h', stage('3:A@3'), on_late => 'restate') m;
SELECT timeline('concat(v, c)');

-- An event that never knew the column joins an older row that has it; a null that was loaded is a value.
CALL restart('effective_column => ''ts''');
SELECT load('1:A@3 1:A@4');
ALTER TABLE src ADD c int DEFAULT 7;
SELECT counts(m) FROM scd2_merge('h', stage('1:A@2 1:A@4'), on_late => 'restate') m;
ALTER TABLE src ALTER c DROP DEFAULT;
SELECT counts(m) FROM scd2_merge('h', stage('2:A@1 2:A@9')) m;
UPDATE src SET c = 7 WHERE ts = t(1);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT counts(m) FROM scd2_merge('h', 'src', on_late => 'restate') m;
SELECT timeline('concat(v, c)');
ALTER TABLE src DROP c;

-- Remembered times change type in the source's zone.
CREATE TABLE zoned AS SELECT 1 AS id, t(n) AS ts, t(n) AT TIME ZONE 'Asia/Tokyo' AS seen FROM unnest('{5,15}'::int[]) n;
SELECT scd2_track('z', 'zoned', '{id}', effective_column => 'ts', order_by => '{seen}', source_time_zone => 'Asia/Tokyo', current_view => '');
SELECT counts(m) FROM scd2_merge('z', 'zoned') m;
ALTER TABLE z ALTER seen TYPE timestamptz USING seen AT TIME ZONE 'Asia/Tokyo';
SELECT counts(m) FROM scd2_merge('z', 'zoned') m;
SELECT hours(seen) FROM z_scd2_events;

-- When a column begins to be tracked, the events known are still repeats, and show its changes.
CALL restart('effective_column => ''ts'', ignore => ''{seq}''');
SELECT load('A@5#1 A@15#2');
SELECT scd2_track('h', 'src', '{id}', ignore => '{}');
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT timeline('concat(v, seq)');

-- A column that is dropped takes its values along, though a new one stands in its place.
CALL restart('effective_column => ''ts'', on_late => ''reject'', current_view => ''''');
SET client_min_messages = error;
SELECT load('A@5 A@15'), load('B@12');
RESET client_min_messages;
ALTER TABLE h DROP gone, ADD other boolean;
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline('concat(v, other)');
-- Values that do not convert to a column's new type give way to their version's.
ALTER TABLE h ALTER ts TYPE bigint USING extract(epoch FROM _available_from);
SELECT scd2_track('h', 'src', '{id}', epoch_unit => 's');
SELECT ts FROM h_scd2_events;

-- Remembered events and rejects follow renamed and retyped columns, and changed settings.
CALL restart('effective_column => ''ts'', order_by => ''{seq}'', on_late => ''reject''');
SELECT load('A@5#1 A@15#7');
SELECT load('B@12');
ALTER TABLE h RENAME seq TO lsn;
ALTER TABLE src RENAME seq TO lsn;
ALTER TABLE h RENAME v TO w;
ALTER TABLE src RENAME v TO w;
SELECT scd2_track('h', 'src', '{id}', order_by => '{lsn}');
ALTER TABLE src ALTER lsn TYPE bigint;
DELETE FROM src;
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT counts(m) FROM scd2_replay('h') m;
SELECT timeline('concat(w, lsn)');
INSERT INTO src VALUES (1, 'A', t(20), 8, false);
SELECT counts(m) FROM scd2_merge('h', 'src') m;
SELECT scd2_track('h', 'src', '{id}', ignore => '{w}', deleted_column => 'gone');
UPDATE src SET ts = t(18), gone = true;
SELECT counts(m) FROM scd2_merge('h', 'src', on_late => 'restate') m;
SELECT timeline('concat(w, lsn)');
\set ECHO none
\i test/teardown.sql
