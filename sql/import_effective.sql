\set ECHO none
\i test/setup.sql
\set ECHO all
-- The old table has no column "ts".
CREATE TABLE theirs (id int, v text, valid_from timestamptz, valid_to timestamptz);
INSERT INTO theirs VALUES (1, 'A', t(5), t(10)), (1, 'B', t(10), NULL), (2, 'A', t(5), t(20));
SELECT scd2_adopt('a', 'theirs', '{id}');

-- Each load gives the same after an import as after merges.
CREATE FUNCTION later_loads() RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY[timeline('v || ''@'' || hours(ts)'),
                 load('1:A@5 1:B@10 2:A@5'),
                 load('1:C@7', on_late => 'reject'),
                 load('1:B@8 2:C@15', on_late => 'restate'),
                 load('1:D@30 2:D@30'),
                 timeline('v || ''@'' || hours(ts)')]
$$;
SET client_min_messages = error;
CALL restart('effective_column => ''ts'', ignore => ''{seq,gone}''');
SELECT load('1:A@5 2:A@5', true, 6);
SELECT load('1:B@10', true, 20);
SELECT later_loads() AS merged \gset
CALL restart('effective_column => ''ts'', ignore => ''{seq,gone}''');
SELECT * FROM scd2_import('h', 'a');
SELECT imported = merged, imported FROM unnest(later_loads(), :'merged'::text[]) u (imported, merged);
RESET client_min_messages;

-- Each type gets the value that a merge reads as the same instant.
CREATE FUNCTION filled(type text, settings text DEFAULT NULL) RETURNS text LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS typed, ht CASCADE;
    EXECUTE format('CREATE TABLE typed (id int, v text, "At" %s)', type);
    EXECUTE concat('SELECT scd2_track(''ht'', ''typed'', ''{id}'', effective_column => ''At'', time_zone => ''America/Sao_Paulo''', ', ' || settings, ')');
    PERFORM scd2_import('ht', 'a');
    INSERT INTO typed SELECT id, v, "At" FROM ht;
    RETURN (SELECT string_agg("At"::text, ', ' ORDER BY _available_from) FROM ht) || ': ' || (SELECT counts(m) FROM scd2_merge('ht', 'typed') m);
END $$;
TRUNCATE theirs;
INSERT INTO theirs VALUES (1, 'A', t(3), t(27)), (1, 'B', t(27), NULL);
SELECT filled('date');
SELECT filled('int', 'epoch_unit => ''s''');
UPDATE theirs SET valid_from = valid_from + '0.25 s', valid_to = valid_to + '0.25 s';
SELECT filled('timestamptz');
SELECT filled('timestamp', 'source_time_zone => ''Asia/Tokyo''');
SELECT filled('timestamp');
SELECT filled('varchar');
SELECT filled('text', 'epoch_unit => ''ms''');
SELECT filled('bigint', 'epoch_unit => ''us''');
SELECT filled('numeric', 'epoch_unit => ''s''');
SELECT filled('float8', 'epoch_unit => ''s''');
UPDATE theirs SET valid_from = '-infinity' WHERE v = 'A';
SELECT filled('text');

-- A date cannot hold B's start.
CREATE TABLE daily (id int, v text, day date);
SELECT scd2_track('hd', 'daily', '{id}', effective_column => 'day');
SELECT * FROM scd2_import('hd', 'a');
SELECT day FROM hd ORDER BY 1;
\set ECHO none
\i test/teardown.sql
