#!/bin/bash
# The kernels along lines, on long lines, many axes and skewed indices.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

in_the_devices_style() {
    need_time
    SINGA_KERNEL_INTERPRET=$EVERY_SIZE passes tests/opencl/lines
}

in_the_gpu_style() {
    [ "${TEST_DEPTH-}" = long ] || skip "its programs take long to compile; make check-long runs it"
    SINGA_KERNEL_STYLE=gpu in_the_devices_style
}

run in_the_devices_style
run in_the_gpu_style
finish
