#!/usr/bin/env bash
# Histories keep all that they know through pg_upgrade.
# UPGRADE_FROM is the bin directory of an older server that has scd2; without it, the version stays the same.
set -euo pipefail
# shellcheck source=test/servers
. test/servers
# shellcheck source=test/moving/common.sh
. test/moving/common.sh

old_bin=${UPGRADE_FROM:-$SANDBOX_BIN}
# The two must agree on this, and their defaults may not.
INITDB_OPTION=--data-checksums

SANDBOX_BIN=$old_bin start_server old
PGHOST=$SANDBOX/old make_original
start_server new
for name in old new; do
    quietly as_server "$SANDBOX_BIN/pg_ctl" stop -D "$SANDBOX/$name/data"
done

quietly as_server env -u PGHOST -u PGOPTIONS -C "$SANDBOX/new" "$SANDBOX_BIN/pg_upgrade" -U postgres --no-sync \
    -b "$old_bin" -B "$SANDBOX_BIN" -d "$SANDBOX/old/data" -D "$SANDBOX/new/data"
resume_server new
PGHOST=$SANDBOX/new check_moved original
stop_server new
