#!/bin/bash
# Conformance of the elementwise ops: every case interpreted, and some compiled.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# compiled OP N: each case is a program to compile, so the interpreter has the rest.
compiled() {
    need_device
    need_time
    local cases=(--cases "$2")
    [ "${TEST_DEPTH-}" != long ] || cases=()
    SINGA_KERNEL_INTERPRET=0 singa conform --op "$1" "${cases[@]}" | tee tap
    grep -q 'by .*compiled' tap
}

run has_kernels "$ELEMENTWISE"
run compiled copy 2
run compiled pointwise 3
finish
