# shellcheck shell=bash
# Starts a Citus coordinator and two workers inside test/sandbox.  Source this file.
# shellcheck source=test/servers
. test/servers

has_citus() { [ -f "$("$PG_CONFIG" --sharedir)/extension/citus.control" ]; }

# Each reaches the others, and itself, by their sockets.
node_options() {
    echo "-c shared_preload_libraries=citus,pg_stat_statements -c citus.local_hostname=$SANDBOX/$1 -c citus.shard_count=4" \
        "-c citus.enable_statistics_collection=off -c citus.enable_unsupported_feature_messages=off"
}

start_cluster() {
    local node
    for node in coordinator worker1 worker2; do
        start_server "$node" "$(node_options "$node")"
    done
    export PGHOST=$SANDBOX/coordinator
}

stop_cluster() {
    local node
    for node in coordinator worker1 worker2; do
        stop_server "$node"
    done
}

on() { psql -X -q -At -v ON_ERROR_STOP=1 -h "$SANDBOX/$1" "${@:2}"; }

# cluster_database NAME WORKER...
cluster_database() {
    local name=$1 node
    shift
    for node in coordinator "$@"; do
        PGOPTIONS='-c client_min_messages=error' on "$node" -d postgres -c "CREATE DATABASE $name" -c "\\c $name" -c 'CREATE EXTENSION citus'
    done
    on coordinator -d "$name" -o /dev/null -c "SELECT citus_set_coordinator_host('$SANDBOX/coordinator', 5432)"
    for node in "$@"; do
        on coordinator -d "$name" -o /dev/null -c "SELECT citus_add_node('$SANDBOX/$node', 5432)"
    done
    on coordinator -d "$name" -c 'CREATE EXTENSION scd2' -c 'CREATE EXTENSION pg_stat_statements' -f test/citus/traffic.sql
}
