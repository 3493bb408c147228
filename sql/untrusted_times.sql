-- on_late 'ignore' and 'at_load'.
\set ECHO none
\i test/setup.sql
\set ECHO all

-- A late row is dropped, and leaves no reject.
CALL restart($$effective_column => 'ts', on_late => 'ignore'$$);
SELECT load('A@5');
SELECT load('B@5');
SELECT load('B@3 C@7');
SELECT count(*) FROM scd2_rejects('h');

-- A change without a newer time is dated by the load.
CALL restart($$effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone', on_late => 'at_load'$$);
SELECT load('A@5 2:A@5 3:A@5 4:A@5 5:A@5 6:A@5', at => 50);
SELECT load('B@5 2:B@3 3:B 4:B@5#9 5:-@5 6:A@3', at => 100);
SELECT load('B@5 2:B@3 3:B 4:B@5#9 5:-@5 6:A@3', at => 110);
-- Only the newest row is; other late rows are ignored.
CALL restart($$effective_column => 'ts', deleted_column => 'gone', on_late => 'at_load'$$);
SELECT load('A@5', at => 50);
SELECT load('X@1 Y Z@2 B@3', at => 100);
-- A row that is newer than the source's last, but not than that load, is dated too.
SELECT load('C@60', at => 120);
-- It comes after the newest event, even if that is not before the load.
SELECT load('D@60', at => 120);
-- A newer time is trusted.
SELECT load('E@130', at => 140);
-- A new entity without a time starts at the load.
SELECT load('2:A', at => 150);

-- After a complete load, the current values are the source's.
CALL restart($$effective_column => 'ts', on_late => 'at_load'$$);
SELECT load('A@5 2:A@5', true, 10);
SELECT load('', true, 20);
SELECT load('A@5 2:B@5', true, 30);
SELECT load('B@1 2:A@5', true, 40);
SELECT load('B@1 2:A@5', true, 50);

-- A row that the load dates clears the rejects of the time that it states, or of none.
CALL restart($$effective_column => 'ts', on_late => 'at_load', on_invalid => 'reject'$$);
SELECT load('A@5 2:A@5', at => 10);
SELECT load('B@5 C@5 2:B 2:C', at => 20);
SELECT load('B@5 2:C', at => 30);
SELECT count(*) FROM scd2_rejects('h');

-- A trigger dates the change by its transaction, and a second change comes after the first.
CALL restart($$effective_column => 'ts', on_late => 'at_load'$$);
SELECT load('A@5');
SELECT scd2_attach('h', 'src') IS NOT NULL;
BEGIN;
UPDATE src SET v = 'B';
SELECT v, _available_from = now() FROM h_current;
UPDATE src SET v = 'C';
SELECT v, _available_from >= now() FROM h_current;
COMMIT;
SELECT count(*) FROM scd2_check('h');
SELECT scd2_detach('h', 'src') IS NOT NULL;

-- A time that cannot be read is still invalid.
CREATE VIEW as_text AS SELECT id, v, 'soon' AS ts, seq, gone FROM src;
SELECT scd2_merge('h', 'as_text');
