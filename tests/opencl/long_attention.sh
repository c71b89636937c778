#!/bin/bash
# Attention in pieces agrees with cpu, in both styles.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# A piece grows with the device's units, so the test needs a device that has few.
in_style() {
    need_pocl
    need_time
    [ "$1" = cpu ] || [ "${TEST_DEPTH-}" = long ] || skip "only in a long run"
    POCL_MAX_PTHREAD_COUNT=2 SINGA_KERNEL_STYLE=$1 SINGA_KERNEL_INTERPRET=$EVERY_SIZE \
        passes tests/opencl/long_attention
}

run in_style cpu
run in_style gpu
finish
