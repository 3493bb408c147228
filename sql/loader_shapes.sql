-- Each loader's own table shape gives the right history after one call.
\set ECHO none
\i test/setup.sql
\set ECHO all

-- Makes "s" with these columns besides id and v, and tracks it as "h".
CREATE PROCEDURE start(loader text, columns text) LANGUAGE plpgsql AS $$
BEGIN
    SET client_min_messages = warning;
    DROP TABLE IF EXISTS h, s CASCADE;
    EXECUTE format('CREATE TABLE s (id int, v text, %s)', columns);
    PERFORM scd2_track('h', 's', '{id}');
    RESET client_min_messages;
    PERFORM scd2_configure('h'::text::regclass, jsonb_build_object('loader', loader));
END $$;

-- Merges just these rows, at time n.
CREATE FUNCTION sync(n int, rows text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'DELETE FROM s; INSERT INTO s VALUES ' || rows;
    PERFORM scd2_merge('h'::text::regclass, 's'::text::regclass, at => t(n));
    RETURN timeline();
END $$;

CREATE FUNCTION ms(n numeric) RETURNS bigint LANGUAGE sql RETURN (1735689600 + n * 3600) * 1000;
CREATE FUNCTION iso(n numeric) RETURNS text LANGUAGE sql RETURN to_char(t(n), 'YYYY-MM-DD"T"HH24:MI:SS"Z"');

-- Debezium from PostgreSQL.  A transaction's rows share a time, and a later one may have a lower LSN.
CALL start('debezium', '__deleted text, __op text, __table text, __lsn bigint, "__txId" bigint, __source_ts_ms bigint, __ts_ms bigint');
SELECT sync(50, $$(1, 'A', 'false', 'r', 'x', 100, 1, ms(1), ms(9)), (1, 'C', 'false', 'u', 'x', 210, 3, ms(2), ms(9)),
                  (1, 'B', 'false', 'u', 'x', 200, 3, ms(2), ms(9)), (1, 'C', 'false', 'u', 'y', 300, 4, ms(3), ms(9)),
                  (2, 'A', 'false', 'c', 'x', 400, 5, ms(4), ms(9)), (1, NULL, 'true', 'd', 'x', 150, 2, ms(5), ms(9))$$);
SELECT sync(51, $$(1, 'D', 'false', 'c', 'x', 500, 6, ms(6), ms(9))$$);

-- From MySQL, with only the operation.  A snapshot row without a time holds since 1970.
CALL start('debezium', '__op text, __source_ts_ms bigint, __source_file text, __source_pos bigint, __source_row int, __source_snapshot text');
SELECT sync(50, $$(1, 'A', 'r', 0, 'bin.000001', 4, 0, 'true'), (1, 'B', 'u', ms(1), 'bin.000001', 900, 0, 'false'),
                  (1, 'D', 'u', ms(1), 'bin.000002', 4, 1, 'false'), (1, 'C', 'u', ms(1), 'bin.000002', 4, 0, 'false'),
                  (1, 'D', 'd', ms(2), 'bin.000002', 80, 0, 'false')$$);
SELECT min(_available_from) FROM h;

-- From SQL Server, with the finest time that there is.
CALL start('debezium', '__deleted boolean, __source_ts_ms bigint, __source_ts_ns bigint, __commit_lsn text, __change_lsn text, __event_serial_no int');
SELECT sync(50, $$(1, 'B', false, ms(1), ms(1) * 1000000, '00000027:00000758:0005', '00000027:0000074a:0003', 1),
                  (1, 'A', false, ms(1), ms(1) * 1000000, '00000027:00000758:0005', '00000027:00000749:0004', 2),
                  (1, 'C', false, ms(1), ms(1) * 1000000 + 7000, '00000027:00000759:0001', '00000027:00000759:0000', 1)$$);

-- All as text, as from a file.
CALL start('debezium', '__deleted text, __lsn text, __source_ts_ms text');
SELECT sync(50, $$(1, 'A', 'false', '999', ms(1)), (1, 'B', 'false', '1000', ms(1)), (1, '', 'true', '1001', ms(2))$$);

-- A sink has made a timestamp of the time.  A row's number ranks nothing without its position.
CALL start('debezium', '__op text, __row int, __source_ts_ms timestamptz');
SELECT sync(50, $$(1, 'A', 'c', 0, t(1)), (1, NULL, 'd', 0, t(2))$$);

-- Airbyte's change log has its times in varchar.
CALL start('airbyte', '_ab_cdc_lsn varchar, _ab_cdc_updated_at varchar, _ab_cdc_deleted_at varchar, _airbyte_raw_id varchar,
                       _airbyte_extracted_at timestamptz, _airbyte_generation_id bigint, _airbyte_meta jsonb');
SELECT sync(50, $$(1, 'A', '9.9E7', iso(1), NULL, 'a', t(9), 1, '{}'), (1, 'B', '100000000', iso(1), NULL, 'b', t(9), 1, '{}'),
                  (1, 'B', '100000001', iso(2), NULL, 'c', t(9), 2, '{"sync_id": 2}'),
                  (1, NULL, '100000002', iso(3), iso(3), 'd', t(9), 2, '{}')$$);
-- Its other sources have no time of change.
CALL start('airbyte', '_ab_source_file_url varchar, _ab_source_file_last_modified varchar, _airbyte_extracted_at timestamptz');
SELECT sync(1, $$(1, 'A', 'a.csv', iso(0), t(0))$$), sync(2, $$(1, 'A', 'b.csv', iso(1), t(1))$$), sync(3, $$(1, 'B', 'c.csv', iso(2), t(2))$$);

-- Fivetran may mark a row as deleted without moving _fivetran_synced.
CALL start('fivetran', '_fivetran_synced timestamptz, _fivetran_deleted boolean');
SELECT sync(1, $$(1, 'A', t(0), false)$$), sync(2, $$(1, 'A', t(1), NULL)$$), sync(3, $$(1, 'A', t(1), true)$$), sync(4, $$(1, 'A', t(3), false)$$);

-- Singer's deletion time is a varchar or a timestamp.  It needs no zone.
CALL start('singer', '_sdc_extracted_at timestamp, _sdc_batched_at timestamp, _sdc_deleted_at varchar');
SELECT sync(1, $$(1, 'A', t(0), t(0), NULL)$$), sync(2, $$(1, 'A', t(1), t(1), '')$$), sync(3, $$(1, NULL, t(2), t(2), '2025-01-01T02:00:00.000000+00:00')$$);
CALL start('singer', '_sdc_sequence bigint, _sdc_table_version bigint, _sdc_deleted_at timestamp');
SELECT scd2_configure('h', '{"time_zone": "Asia/Tokyo"}') ->> 'deleted_column';
SELECT sync(1, $$(1, 'A', 1, 1, NULL)$$), sync(2, $$(1, 'A', 2, 2, NULL)$$), sync(3, $$(1, NULL, 3, 2, t(2))$$);

-- dlt's replication has an order, but no time.
CALL start('dlt', 'lsn bigint, deleted_ts timestamptz, _dlt_load_id varchar, _dlt_id varchar');
SELECT sync(1, $$(1, 'B', 20, NULL, '1.1', 'b'), (1, 'A', 10, NULL, '1.1', 'a')$$), sync(2, $$(1, 'B', 30, NULL, '2.1', 'c')$$),
       sync(3, $$(1, '', 50, t(2), '3.1', 'e'), (1, 'C', 40, NULL, '3.1', 'd')$$);

-- PeerDB's names are in either case.
CALL start('peerdb', '"_PEERDB_IS_DELETED" boolean, "_PEERDB_SYNCED_AT" timestamp');
SELECT sync(1, $$(1, 'A', false, t(0))$$), sync(2, $$(1, 'A', false, t(1))$$), sync(3, $$(1, 'A', true, t(2))$$);
CALL start('peerdb', '_peerdb_is_deleted smallint, _peerdb_synced_at timestamp, _peerdb_version bigint');
SELECT sync(1, $$(1, 'A', 0, t(0), 1)$$), sync(2, $$(1, 'A', 0, t(1), 2)$$), sync(3, $$(1, 'A', 1, t(2), 3)$$);

CALL start('estuary', '"_meta/op" text, flow_published_at timestamptz, flow_document json, flow_rate int');
SELECT sync(1, $$(1, 'A', 'c', t(0), '{"n": 1}', 5)$$), sync(2, $$(1, 'A', 'u', t(1), '{"n": 2}', 5)$$),
       sync(3, $$(1, 'A', 'u', t(2), '{"n": 3}', 6)$$), sync(4, $$(1, NULL, 'd', t(3), '{}', NULL)$$);

CALL start('sling', '_sling_loaded_at bigint, _sling_deleted_at timestamptz');
SELECT sync(1, $$(1, 'A', 1, NULL)$$), sync(2, $$(1, 'A', 2, NULL)$$), sync(3, $$(1, 'A', 2, t(2))$$);
CALL start('sling', '_sling_synced_at timestamptz, _sling_synced_op varchar(4), _sling_cdc_seq bigint');
SELECT sync(1, $$(1, 'A', t(0), 'I', 1)$$), sync(2, $$(1, 'A', t(1), 'U', 2)$$), sync(3, $$(1, 'A', t(2), 'D', 3)$$);

CALL start('hevo', '__hevo__ingested_at bigint, __hevo__loaded_at bigint, __hevo_id varchar, __hevo__marked_deleted boolean');
SELECT sync(1, $$(1, 'A', 1, 1, 'a', false)$$), sync(2, $$(1, 'A', 2, 2, 'b', NULL)$$), sync(3, $$(1, 'A', 3, 3, 'b', true)$$);

-- Bookkeeping that comes with a later load is ignored, and a deletion column is taken up.
CALL start('sling', '_sling_loaded_at bigint');
SELECT sync(1, $$(1, 'A', 1), (2, 'A', 1)$$);
ALTER TABLE s ADD _sling_exec_id text, ADD _sling_deleted_at timestamptz;
UPDATE s SET _sling_exec_id = 'x', _sling_deleted_at = CASE id WHEN 2 THEN t(1) END;
SELECT counts(m) FROM scd2_merge('h', 's', dry_run => true) m;
SELECT settings ->> 'deleted_column' FROM scd2_tables;
SELECT counts(m) || ' => ' || timeline() FROM scd2_merge('h', 's', at => t(2)) m;
SELECT scd2_configure('h', '{"deleted_column": null}') ->> 'deleted_column';

-- Likewise through a trigger, and in event time.
CALL start('debezium', '__source_ts_ms bigint');
SELECT counts(m) FROM scd2_attach('h', 's') m;
INSERT INTO s VALUES (1, 'A', ms(1));
ALTER TABLE s ADD __op text;
INSERT INTO s VALUES (1, 'A', ms(2), 'u'), (1, NULL, ms(3), 'd');
INSERT INTO s VALUES (1, 'B', ms(4), 'c');
SELECT timeline(), counts(m) FROM scd2_merge('h', 's') m;

\set ECHO none
\i test/teardown.sql
