#!/bin/bash
# Cases that broke other frameworks, from the tests that the cpu plugin passes too.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# holds PROGRAM TEST
holds() {
    need_time
    TAP_ONLY=$2 passes "$1"
}

run passes tests/opencl/device
run holds tests/ops/size fill_max_and_sum_reach_the_last_element
run holds tests/ops/axes min_and_argmin_of_ten_infinities
run holds tests/ops/axes an_exclusive_scan_in_place
run holds tests/ops/axes a_long_scan_gives_the_same_bits_each_time
run holds tests/sequence/training replay_trains_as_eager_execution_does
run holds tests/sequence/training eight_threads_share_one_set_of_weights
# What the driver's threads free would linger in their own caches, and count as in use.
GLIBC_TUNABLES=glibc.malloc.tcache_count=0 \
    run holds tests/sequence/training a_thousand_rounds_leak_nothing
finish
