# shellcheck shell=bash
# Times fact joins by hand and by scd2, and then by scd2 and by DuckDB's ASOF JOIN in turn.  bench.sh sources it.

# Prints DuckDB's own time for the join and its result, after a first run that reads the tables into its memory.
join_in_duckdb() {
    local query='SELECT count(h.id), sum(h.owner_id) FROM facts f ASOF LEFT JOIN h ON h.id = f.id AND f.at >= h._available_from;'
    printf '%s\n' '.mode csv' '.headers off' "$query" '.timer on' "$query" | duckdb "$SANDBOX/duck" |
        awk '/^Run Time/ { print $5, result } { result = $0 }' | tr -d '\r'
}

joins() {
    local seconds result
    sql -f test/bench/joins.sql
    if ! command -v duckdb >/dev/null; then
        echo "Skipped DuckDB, which is not on the PATH."
        return
    fi
    sql -c "\\copy h_365 TO '$SANDBOX/h.csv' CSV HEADER" -c "\\copy facts_365 TO '$SANDBOX/facts.csv' CSV HEADER" -c 'TRUNCATE timings'
    duckdb "$SANDBOX/duck" "CREATE TABLE h AS FROM '$SANDBOX/h.csv'; CREATE TABLE facts AS FROM '$SANDBOX/facts.csv'"
    for _ in $(seq "${BENCH_ROUNDS:-5}"); do
        read -r seconds result < <(join_in_duckdb)
        sql -v seconds="$seconds" -v result="($result)" <<'SQL'
INSERT INTO timings (work, who, seconds, result) VALUES ('fact join, 365 versions', 'DuckDB', :seconds, :'result');
SELECT format('CALL measure(%L, ''scd2'', %L, ''TABLE result'')', work, format('CREATE TABLE result AS SELECT q::text FROM (%s) q', by_scd2))
FROM queries WHERE work = 'fact join, 365 versions' \gexec
SQL
    done
    rm "$SANDBOX"/{duck,h.csv,facts.csv}
    sql -c "SELECT * FROM report('scd2')"
}
