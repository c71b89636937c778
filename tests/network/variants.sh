#!/bin/bash
# The cpu plugin's network kernels, on every instruction set and on 1, 2 and 3 threads.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

kernels() {
    local isa=$1 threads=$2 status=0
    if [ "$isa" = generic16 ]; then
        need_time
        export SINGA_PLUGIN_PATH=$TOP_BUILDDIR/plugins/generic16/.libs
        unset SINGA_CPU_ISA
    else
        export SINGA_CPU_ISA=$isa
    fi
    "$TOP_BUILDDIR/tests/network/kernels" "$isa" "$threads" || status=$?
    if [ $status -eq 77 ] && [ "$isa" != generic16 ]; then
        skip "this machine or build has no $isa"
    fi
    [ $status -eq 0 ]
}

thread_counts=(1 2 3)
[ "$TEST_DEPTH" != quick ] || thread_counts=(3)
for isa in baseline neon avx2 avx512 generic16; do
    for threads in "${thread_counts[@]}"; do
        run kernels $isa "$threads"
    done
done
finish
