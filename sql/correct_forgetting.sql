\set ECHO none
\i test/setup.sql
\i test/correcting.sql
\set ECHO all
-- What forgets values reaches the corrections, and the source's values beside them.
\set events 'effective_column => ''ts'', deleted_column => ''gone'', on_late => ''restate'''
CREATE FUNCTION held() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(format('%s:%s%s@%s', id, _scd2_kind, v, CASE WHEN isfinite(_scd2_at) THEN hours(_scd2_at) END), ' '
                              ORDER BY id, _scd2_at, _scd2_kind) FROM h_scd2_corrections);
END $$;
CREATE PROCEDURE corrected(settings text) LANGUAGE plpgsql AS $$
BEGIN
    CALL restart(settings);
    PERFORM load('A@10 B@20 B@22 B@40 2:A@10'), fix('X', 15, 25), fix('Y', 30);
    PERFORM scd2_correct('h', '{"id": 2, "v": "Z"}');
END $$;

CALL corrected(:'events');
SELECT timeline(), held();
SELECT scd2_erase('h', '1'), held();
SELECT load('A@10 B@20');

CALL corrected(:'events');
SELECT scd2_redact('h', '1', '{v}'), held();
SELECT load('A@10 B@20 B@22 B@40', on_late => 'error');
SELECT load('B@50');
SELECT fix('W', 12, 14), load('A@10', on_late => 'error');

-- A suppressed column's stored event is still known by the source's value.
CALL corrected(:'events');
SELECT scd2_suppress('h', '1', '{v}'), load('B@22 B@40', on_late => 'error');
SELECT load('B@50');

-- A purge may remove the first part of what was one version.
CALL corrected(:'events');
SELECT * FROM scd2_purge('h', t(26), dry_run => true);
SELECT * FROM scd2_purge('h', t(26));
SELECT timeline(), held();
SELECT load('A@10 B@20 B@22 B@40', on_late => 'error');
SELECT load('C@35 D@50');
-- A deleted entity keeps only its key.
SELECT load('-@60 2:-@60');
SELECT * FROM scd2_purge('h', t(60));
SELECT timeline(), held();
SELECT load('2:A@70');

CALL corrected(:'events');
SELECT * FROM scd2_purge('h', t(45), events_only => true);
SELECT load('B@50'), held();

CALL restart();
SELECT load('A', at => 10), fix('X', 15), fix('Y', 20);
SELECT * FROM scd2_purge('h', t(20));
SELECT load('A', true, 30), held();

-- A protected history takes corrections, and keeps them.
CALL corrected(:'events');
SELECT scd2_configure('h', '{"protect": true}') IS NOT NULL, fix('W', 45);
DROP TABLE h_scd2_corrections;
SELECT scd2_configure('h', '{"protect": false}') IS NOT NULL;
\set ECHO none
\i test/teardown.sql
