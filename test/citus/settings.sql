\set ECHO none
\i test/setup.sql
\set ECHO all
-- The shards take partial rows.  A value flows into a later version there.
CALL restart($$effective_column => 'ts', order_by => '{seq}', on_late => 'reject'$$);
SELECT scd2_configure('h', '{"keep_if_value": "?"}') ->> 'keep_if_value';
SELECT scd2_distribute('h');
SELECT load('A@1 ?@20 2:A@1#1 2:?@1#2');
SELECT load('B@10');
SELECT counts(r) || ' => ' || timeline() FROM scd2_replay('h') r;
SELECT scd2_configure('h', '{"keep_if_value": null}');

-- They date a change by the load, or ignore it.
CALL restart($$effective_column => 'ts', on_late => 'at_load'$$);
SELECT scd2_distribute('h');
SELECT load('A@5 2:A@5 3:A@5', at => 50);
SELECT load('B@5 2:B 3:A@3', at => 100);
SELECT load('C@5', on_late => 'ignore');
SELECT scd2_configure('h', '{"keep_if_value": "?"}');

-- Many entities are erased as one set.  The calls that cannot reach the shards are refused.
SELECT scd2_erase('h', '[{"id": 1}, {"id": 3}, {"id": 4}]') || ' => ' || timeline();
SELECT scd2_correct('h', '{"id": 2, "v": "X"}');
SELECT scd2_redact('h', '{"id": 2}', '{v}');
SELECT scd2_suppress('h', '{"id": 2}');
SELECT scd2_purge('h', t(101));
SELECT scd2_rename_column('h', 'v', 'w');
SELECT scd2_rekey('h', '{id,seq}');
SELECT scd2_configure('h', '{"protect": true}');
SELECT history, versions, protected FROM scd2_status;
SELECT timeline();

-- So are stacked exports.
CALL restart();
SELECT scd2_configure('h', '{"export_column": "ts"}') ->> 'export_column';
SELECT scd2_distribute('h');
SELECT counts(m) FROM scd2_merge('h', stage('A@1 2:A@1 B@2 A@3 2:A@3'), true) m;

-- A distributed history cannot be audited, published or combined.
SELECT scd2_configure('h', '{"audit": true}');
SELECT scd2_publish('shown', 'h');
SELECT scd2_combine('both', 'h', 'h', prefix => 'other_');

-- A history that uses what the shards lack is not distributed, until it is rid of that.
CALL restart();
SELECT load('A 2:A', at => 1);
SELECT scd2_configure('h', '{"audit": true}') ->> 'audit';
SELECT scd2_distribute('h');
SELECT scd2_configure('h', '{"audit": false, "protect": true}') ->> 'protect';
SELECT scd2_distribute('h');
SELECT scd2_configure('h', '{"protect": false}') IS NOT NULL;
SELECT scd2_suppress('h', '{"id": 2}');
SELECT scd2_distribute('h');
SELECT scd2_suppress('h', '{"id": 2}', enabled => false);
SELECT scd2_redact('h', '{"id": 2}', '{v}');
SELECT scd2_distribute('h');
SELECT count(*) FROM citus_tables WHERE table_name::text ~ '^h';
DELETE FROM h_scd2_redactions;
SELECT scd2_distribute('h');
SELECT load('B 2:B', at => 2);

CALL restart();
SELECT load('A', at => 1);
SELECT changed FROM scd2_correct('h', '{"id": 1, "v": "X"}');
SELECT scd2_distribute('h');
SELECT timeline();
