#!/bin/bash
# Conformance of the kernels as a GPU gets them.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# PoCL takes seconds over each kernel with barriers, and oclgrind.sh has every op in this style.
in_gpu_style() {
    need_device
    need_time
    local cases=(--op 'copy,fill,random,pointwise,reduce,matmul,softmax' --cases 1)
    [ "${TEST_DEPTH-}" != long ] || cases=()
    SINGA_KERNEL_STYLE=gpu SINGA_PRIM_PATH=tiles singa conform "${cases[@]}"
}

run in_gpu_style
finish
