#!/usr/bin/env bash
# "make deb" gives a package with the right files, owners and dependencies, without root or git.
set -euo pipefail
# shellcheck source=test/servers
. test/servers

pkglibdir=$("$PG_CONFIG" --pkglibdir)
if ! command -v dpkg-shlibdeps >/dev/null || [[ $pkglibdir != /usr/lib/postgresql/*/lib ]]; then
    echo "Skipped the Debian package, which needs dpkg-dev and a server from a Debian package."
    exit 77
fi
major=$(basename "${pkglibdir%/lib}")
name=postgresql-$major-scd2
version=$(psql -X -At -c "SELECT default_version FROM pg_available_extensions WHERE name = 'scd2'")-1
file=${name}_${version}_$(dpkg --print-architecture).deb

# A copy of the sandbox's build saves compiling again.  Its modes are those of a strict umask, and dbt has run in it.
tree="$SANDBOX/deb tree"
cp -Rp "$SANDBOX/build" "$tree"
cp -R META.json README.md docs dbt "$tree"
mkdir -p "$tree/dbt/example/logs"
touch "$tree/dbt/example/logs/dbt.log"
chmod -R go= "$tree"
[ "$(id -u)" -ne 0 ] || chown -hR nobody "$tree"
umask 077

pack() { SERVER_PRELOAD='' quietly as_server env -u DEBFULLNAME -u DEBEMAIL "$@" make -C "$tree" deb PG_CONFIG="$PG_CONFIG"; }
field() { dpkg-deb --field "$tree/$file" "$1"; }
expect() { diff -u --label "expected $1" --label "the package's" <(printf '%s\n' "${@:2}") -; }

pack
field Package | expect name "$name"
field Version | expect version "$version"
field Maintainer | expect maintainer 'The scd2 developers'

dpkg-deb --contents "$tree/$file" | awk '{ print $1, $2 }' | LC_ALL=C sort -u |
    expect 'modes and owners' '-rw-r--r-- root/root' 'drwxr-xr-x root/root'

root=$tree/unpacked
docs=usr/share/doc/$name
dpkg-deb --extract "$tree/$file" "$root"
installed=("$pkglibdir/scd2.so")
for script in scd2.control scd2--*.sql; do
    installed+=("/usr/share/postgresql/$major/extension/$script")
    cmp "$script" "$root${installed[-1]}"
done
find "$root" -path "$root/$docs" -prune -o -type f -printf '/%P\n' | sort | expect files "$(printf '%s\n' "${installed[@]}" | sort)"
for part in README.md docs dbt/dbt_project.yml dbt/macros dbt/example/models; do
    diff -r "$part" "$root/$docs/$part"
done
find "$root" -name dbt.log | wc -l | expect "logs of dbt" 0

# The library is stripped, and still has all that the server calls.
library=$root$pkglibdir/scd2.so
nm -D --defined-only "$library" | expect symbols "$(nm -D --defined-only "$SANDBOX/build/scd2.so")"
readelf --sections "$library" | awk '/\.debug_/ { n++ } END { print n + 0 }' | expect 'sections for debugging' 0

# It depends on the server, and on the package of each library that it names.
needed=$(objdump -p "$library" | awk '$1 == "NEEDED" { print "*/" $2 }' | xargs dpkg-query --search | cut -d : -f 1)
depends=$(field Depends | tr , '\n' | awk '{ print $1 }' | sort)
comm -13 <(sort -u <<<"$needed") - <<<"$depends" | expect 'dependencies besides libraries' "postgresql-$major"
grep -x libc6 <<<"$depends" | expect 'C library' libc6
[[ $needed != *libicu* ]] || grep -c '^libicu' <<<"$depends" | expect "dependencies on ICU" 1

pack DEBFULLNAME="The 'data' team" DEBEMAIL=data@example.com
field Maintainer | expect maintainer "The 'data' team <data@example.com>"

# Only objects that were built for another version of the server are made again.
compiled() { make -C "$tree" --dry-run PG_CONFIG="$PG_CONFIG" | awk '/ -c -o / { n++ } END { print n + 0 }'; }
compiled | expect 'files to compile' 0
mv "$tree"/.built-for-* "$tree/.built-for-14.0"
compiled | expect 'files to compile for another server' "$(find src -name '*.c' | wc -l)"
