#!/usr/bin/env bash
# Runs the suites with scd2 built for AddressSanitizer and UBSan, and a longer fuzz.  Run it with "make sanitize".
# They cannot see inside the server's memory contexts; a server built with --enable-cassert can.
set -euo pipefail

reports=$(mktemp -d /tmp/scd2-sanitize.XXXXXX)
chmod 777 "$reports"
trap 'rm -rf "$reports"' EXIT

# The server frees by context and exits without freeing, so leaks mean nothing.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1:log_path=$reports/asan
export UBSAN_OPTIONS=print_stacktrace=1:log_path=$reports/ubsan

# If another library's constructor is what first calls into AddressSanitizer, Debian's server hangs as it starts.
gcc -shared -fPIC -Wl,-z,initfirst -o "$reports/.first.so" -x c - <<'C'
void __asan_init(void);
__attribute__((constructor)) static void start(void) { __asan_init(); }
C
SERVER_PRELOAD="$(gcc -print-file-name=libasan.so) $reports/.first.so"
export SERVER_PRELOAD CC=gcc COPT='-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined'
export FUZZ_ROUNDS=${FUZZ_ROUNDS:-3000}

status=0
test/sandbox test/suites.sh || status=$?
if compgen -G "$reports/*" >/dev/null; then
    head -n 40 "$reports"/*
    exit 1
fi
echo "The sanitizers reported nothing."
exit "$status"
