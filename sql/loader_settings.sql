-- What a loader supplies, and how that gives way to what the user says.
\set ECHO none
\i test/setup.sql
\set ECHO all

CREATE TABLE log (id int, v text, note text, gone boolean, updated_at timestamptz,
                  __op text, __table text, __lsn bigint, __source_ts_ms bigint);
CREATE FUNCTION ms(n numeric) RETURNS bigint LANGUAGE sql RETURN (1735689600 + n * 3600) * 1000;

CREATE PROCEDURE start(settings text DEFAULT NULL) LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    EXECUTE concat('SELECT scd2_track(''h'', ''log'', ''{id}''', ', ' || settings, ')');
END $$;

-- The settings that a loader has a say in.
CREATE FUNCTION shown() RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(key || '=' || value, ' ' ORDER BY key), 'none')
    FROM scd2_tables, jsonb_each_text(settings)
    WHERE history::text = 'h' AND key ~ '^(loader|effective_|epoch_|order_|deleted_|keep_if_value|ignore$)'
$$;
CREATE FUNCTION configure(settings jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT scd2_configure('h'::text::regclass, settings);
    SELECT shown();
$$;
CREATE FUNCTION stored() RETURNS text LANGUAGE sql AS $$
    SELECT oid || encode(tgargs, 'escape') FROM pg_trigger WHERE tgrelid = 'h'::text::regclass AND tgname = 'scd2_settings'
$$;

-- Without a loader, scd2_track points out its columns, unless the settings deal with them.
SELECT scd2_track('h', 'log', '{id}');
SELECT scd2_track('h', 'log', '{id}', deleted_column => '__op', deleted_values => '{d}');
SELECT scd2_track('h', 'log', '{id}', track => '{*,__table}');
SELECT scd2_track('h', 'log', '{id}', ignore => '{__*,__op}', reset => true);
-- Names that any table may have give no loader away.
CREATE TABLE plain (id int, lsn bigint, deleted_ts timestamptz, _meta jsonb, __version int);
SELECT scd2_track('plain_history', 'plain', '{id}');
ALTER TABLE plain ADD _dlt_id text;
SELECT scd2_track('dlt_history', 'plain', '{id}');

-- Setting, changing and unsetting it.  The last leaves nothing of it stored.
CALL start();
SELECT substring(stored() FROM '{.*}') AS without \gset
SELECT configure('{"loader": "Debezium"}');
SELECT configure('{"loader": "hevo"}');
SELECT configure('{"loader": null}');
SELECT substring(stored() FROM '{.*}') = :'without';
SELECT configure('{"loader": "kafka"}');
SELECT configure('{"supplied.order_by": ["v"]}');

-- What the user gave before stays, also where it is what the loader would say.
CALL start($$deleted_column => 'gone', order_by => '{__lsn}'$$);
SELECT configure('{"loader": "debezium"}');
SELECT configure('{"loader": null}');

-- Null and reset return to the loader's values.
SELECT configure('{"loader": "debezium", "keep_if_value": "?"}');
SELECT configure('{"deleted_column": null, "keep_if_value": null}');
SELECT configure('{"deleted_values": ["d", "t"], "order_by": [], "keep_if_value": ""}');
SELECT scd2_track('h', 'log', '{id}'), shown();
SELECT scd2_track('h', 'log', '{id}', reset => true), shown();
SELECT scd2_track('h', 'log', '{id}', deleted_column => ''), shown();

-- Under another clock the log's time ranks rows, and its unit does not apply.
SELECT scd2_track('h', 'log', '{id}', effective_column => 'updated_at', reset => true), shown();
SELECT configure('{"effective_column": "__SOURCE_TS_MS"}');
CALL start();
SELECT configure('{"loader": "debezium", "effective_column": ""}');
INSERT INTO log (id, v, __op, __table, __lsn, __source_ts_ms) VALUES (1, 'A', 'c', 'x', 20, ms(1)), (1, 'B', 'u', 'x', 10, ms(2));
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'log', at => t(9)) m;

-- Stacked exports are in sync time too.
CALL start();
SELECT configure('{"loader": "debezium", "export_column": "updated_at"}');

-- A setting that was cleared before the loader came stays empty.  It is stored as any release reads it.
CALL start($$effective_column => '', order_by => '{}', ignore => '{}'$$);
SELECT substring(stored() FROM '{.*}')::jsonb - 'owner', shown();
SELECT configure('{"loader": "debezium"}');
SELECT configure('{"loader": null, "order_by": null, "keep_if_value": ""}');
SELECT substring(stored() FROM '{.*}')::jsonb - 'owner';

-- The user's ignore adds to the loader's bookkeeping.  Only naming a column tracks it.
CALL start();
SELECT configure('{"loader": "debezium", "ignore": ["note"]}');
INSERT INTO log (id, v, note, __op, __table, __lsn, __source_ts_ms) VALUES (1, 'B', 'new', 'u', 'y', 30, ms(3));
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'log') m;
CALL start($$track => '{*,__table}'$$);
SELECT configure('{"loader": "debezium"}');
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'log') m;

-- Repeating the calls of a dbt run stores nothing, and neither does handing the settings back.
CREATE PROCEDURE run() LANGUAGE sql AS $$
    SELECT scd2_track('h', 'log', '{id}', ignore => '{note}', order_by => '{__lsn}', reset => true);
    SELECT scd2_configure('h'::text::regclass, '{"loader": "debezium", "keep_if_value": "__debezium_unavailable_value"}');
    SELECT scd2_merge('h'::text::regclass, 'log');
$$;
CALL start();
CALL run();
SELECT stored() AS first \gset
CALL run();
BEGIN;
SELECT configure(settings) FROM scd2_tables WHERE history = 'h'::regclass;
SELECT mode FROM pg_locks WHERE relation = 'h'::regclass AND pid = pg_backend_pid();
COMMIT;
SELECT stored() = :'first';

-- The defaults are those of the columns at the time.
ALTER TABLE log ADD __source_ts_us bigint;
CALL run();
SELECT shown();
ALTER TABLE log DROP __source_ts_us;

-- A history with rows keeps its clock when its loader goes or changes.
SELECT configure('{"loader": null}');
CALL start();
CALL run();
SELECT configure('{"loader": "peerdb"}');

-- And when one comes, also after a reset.
CALL start($$order_by => '{__source_ts_ms}'$$);
SELECT counts(m) FROM scd2_merge('h', 'log', at => t(9)) m;
SELECT configure('{"loader": "debezium"}');
SELECT scd2_track('h', 'log', '{id}', reset => true), shown();
INSERT INTO log (id, __op, __lsn, __source_ts_ms) VALUES (1, 'd', 40, ms(4));
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 'log', at => t(10)) m;
-- Naming its time changes the clock, and brings the unit.
SELECT configure('{"effective_column": "__source_ts_ms"}');

-- A supplied column that is renamed by hand must be named anew, like any other.
CALL start();
SELECT configure('{"loader": "debezium"}');
ALTER TABLE h RENAME __op TO op;
CREATE VIEW renamed AS SELECT id, v, __op AS op, __lsn, __source_ts_ms FROM log;
SELECT scd2_merge('h', 'renamed');
SELECT scd2_track('h', 'renamed', '{id}', deleted_column => 'op', deleted_values => '{d}'), shown();
DROP VIEW renamed;

-- scd2_rename_column takes the loader's defaults along.
CALL start();
SELECT configure('{"loader": "debezium"}');
SELECT count(scd2_rename_column('h', c, ltrim(c, '_'))) FROM unnest('{__op,__lsn,__source_ts_ms,__table}'::text[]) c;
SELECT shown();
SELECT configure('{"effective_column": null, "order_by": null, "deleted_column": null}');

-- A deletion flag that is not the deleted_column is data, also if it comes later.
CREATE TABLE synced (id int, v text, _peerdb_synced_at timestamptz);
INSERT INTO synced VALUES (1, 'A', t(0));
SELECT scd2_track('p', 'synced', '{id}');
SELECT scd2_configure('p', '{"loader": "peerdb", "deleted_column": ""}') ->> 'loader';
SELECT counts(m) FROM scd2_merge('p', 'synced', at => t(1)) m;
ALTER TABLE synced ADD _peerdb_is_deleted boolean;
UPDATE synced SET _peerdb_is_deleted = true;
SELECT counts(m) FROM scd2_merge('p', 'synced', at => t(2)) m;
SELECT scd2_configure('p', '{"deleted_column": null}') ->> 'deleted_column';

-- Only a history has a loader.
SELECT * FROM scd2_accumulate('grown', 'synced', '{id}');
SELECT scd2_configure('grown', '{"loader": "peerdb"}');

\set ECHO none
\i test/teardown.sql
