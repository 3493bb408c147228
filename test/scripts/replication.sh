#!/usr/bin/env bash
# A logical replication subscriber keeps the history of the tables that it receives.
set -euo pipefail
export PGOPTIONS='-c client_min_messages=error'
# shellcheck source=test/servers
. test/servers

start_server publisher -c wal_level=logical
start_server subscriber
trap 'stop_server subscriber; stop_server publisher' EXIT

on() { psql -X -q -At -v ON_ERROR_STOP=1 -h "$SANDBOX/$1" "${@:2}"; }

# Waits until a history has these versions.
expect() {
    local got
    for _ in $(seq 600); do
        got=$(on subscriber -c "SELECT string_agg(id || CASE WHEN _deleted THEN '-' ELSE v END, ' ' ORDER BY id, _available_from) FROM $1")
        [ "$got" != "$2" ] || return 0
        sleep 0.1
    done
    echo "History $1 has \"$got\", not \"$2\"."
    tail "$SANDBOX/subscriber/postgres.log"
    return 1
}

tables='CREATE TABLE accounts (id int PRIMARY KEY, v text); CREATE TABLE events (id int, v text, ts date)'
on publisher -c "$tables" -c "INSERT INTO accounts VALUES (1, 'A'), (2, 'A'), (3, 'A')" -c 'CREATE PUBLICATION everything FOR ALL TABLES'
# Companions and guarded tables must stay writable under such a publication.
on publisher -o /dev/null <<'SQL'
CREATE DATABASE published;
\c published
CREATE EXTENSION scd2;
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE TABLE src AS SELECT 1 AS id, date '2025-01-01' + n AS ts FROM generate_series(1, 2) n;
SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'reject');
SELECT scd2_merge('h', 'src'), scd2_erase('h', '1');
TRUNCATE h;
SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{ts}'), scd2_close_month('book', 'src', '2025-01', '{}');
ALTER TABLE src REPLICA IDENTITY FULL;
UPDATE src SET id = 2;
SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{ts}'), scd2_close_month('book', 'src', '2025-01', replace => true);
SQL
on subscriber -c "$tables" -f - >/dev/null <<SQL
CREATE EXTENSION scd2;
SELECT scd2_track('accounts_history', 'accounts', '{id}'), scd2_track('events_history', 'events', '{id}', effective_column => 'ts', on_late => 'restate');
SELECT scd2_attach('accounts_history', 'accounts', deletes => true, row_level => true);
CREATE SUBSCRIPTION everything CONNECTION 'host=$SANDBOX/publisher user=postgres' PUBLICATION everything;
-- A table that is subscribed already needs no row_level.
SELECT scd2_attach('events_history', 'events');
SQL
expect accounts_history '1A 2A 3A'

on publisher <<'SQL'
BEGIN;
UPDATE accounts SET v = 'X' WHERE id = 1;
UPDATE accounts SET v = 'B' WHERE id = 1;
DELETE FROM accounts WHERE id = 2;
UPDATE accounts SET id = 4 WHERE id = 3;
COMMIT;
INSERT INTO events VALUES (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'B', '2025-01-12');
SQL
expect accounts_history '1A 1B 2A 2- 3A 3- 4A'
expect events_history '1A 1B 1A'

on publisher -c "TRUNCATE accounts; INSERT INTO accounts VALUES (1, 'B'), (5, 'A')"
expect accounts_history '1A 1B 2A 2- 3A 3- 4A 4- 5A'
