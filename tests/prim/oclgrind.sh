#!/bin/bash
# The primitives on a simulator that reports races, stray accesses and divergent barriers.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

# simulate PROGRAM [OPTION]...: Oclgrind exits with 0 whatever it finds. It writes what kernels do
# wrong to `log`, and only prints a bad call of the API.
simulate() {
    local program=$TOP_BUILDDIR/tests/prim/$1
    shift
    command -v oclgrind || skip "Oclgrind is not installed"
    # It replaces the OpenCL library by preloading its own, which AddressSanitizer forbids.
    if readelf --dynamic "$program" | grep -F libasan; then
        skip "Oclgrind does not run under AddressSanitizer"
    fi
    oclgrind --data-races --uniform-writes --check-api --num-threads 1 --log log "$@" "$program" \
        2>&1 | tee results
    none 'runtime error detected' results
    grep -v '# SKIP' results | grep '^ok' >passed
}

is_clean() {
    simulate "$@"
    head -n 40 log
    [ ! -s log ]
}

# only NAME PROGRAM OPTION...
only() {
    TAP_ONLY=$1 is_clean "${@:2}"
}

sees_a_planted_race() {
    simulate race
    grep 'data race' log
}

run sees_a_planted_race
run is_clean groups
for program in fold custom pick order; do
    run is_clean $program --max-wgsize 32
    if [ "$TEST_DEPTH" = long ]; then
        run is_clean $program
    fi
done
# A small device gets smaller groups.
run only 'EXCLUSIVE_SCAN SUM' fold --max-wgsize 3
run only 'SORT of INT8' order --max-wgsize 64 --local-mem-size 4096
finish
