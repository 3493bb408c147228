# shellcheck shell=bash
# For the scripts that move before.sql's tables.  Source this file.
export PGOPTIONS='-c client_min_messages=error -c timezone=UTC'

sql() { psql -X -q -At -v ON_ERROR_STOP=1 -d "$@"; }

# with_extension DATABASE [OWNER]
with_extension() {
    createdb -O "${2:-postgres}" "$1"
    sql "$1" -c 'CREATE SCHEMA tools; GRANT USAGE ON SCHEMA tools TO PUBLIC; CREATE EXTENSION scd2 SCHEMA tools'
}

make_original() {
    sql postgres -c 'CREATE ROLE keeper LOGIN; CREATE ROLE backup LOGIN; CREATE ROLE heir LOGIN'
    with_extension original
    sql original -c 'CREATE SCHEMA sales AUTHORIZATION keeper' -f test/moving/before.sql >/dev/null
}

check_moved() {
    sql "$1" -f test/moving/after.sql | diff -u --label expected --label "$1" test/moving/after.out -
}
