#!/bin/bash
# Conformance of the kernels as a GPU gets them.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

in_gpu_style() {
    need_device
    need_time
    local cases
    read -ra cases <<<"$(only_case 1)"
    SINGA_KERNEL_STYLE=gpu SINGA_PRIM_PATH=tiles singa conform --op "$(ops '!device')" "${cases[@]}"
}

run in_gpu_style
finish
