#!/bin/bash
# Each way of multiplying matrices is chosen where it should be, and gives exact sums.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

unset SINGA_OPENCL_CLBLAST

need_clblast() {
    PATH=$PATH:/sbin ldconfig -p >libraries
    grep -q 'libclblast\.so\.1' libraries || skip "CLBlast is not installed"
}

in_style() {
    need_pocl
    need_time
    SINGA_KERNEL_STYLE=$1 passes tests/opencl/product "$1"
}

clblast_multiplies() {
    need_pocl
    need_time
    need_clblast
    SINGA_OPENCL_CLBLAST=always passes tests/opencl/product clblast
}

clblast_conforms() {
    need_device
    need_clblast
    [ "${TEST_DEPTH-}" = long ] || skip "too slow for any but a long run"
    SINGA_OPENCL_CLBLAST=always conforms --op matmul
    grep -q 'by .*clblast' tap
}

a_cpu_does_not_load_clblast() {
    need_pocl
    need_time
    LD_DEBUG=files LD_DEBUG_OUTPUT="$PWD/debug" TAP_ONLY=blocks passes tests/opencl/product cpu
    cat debug.* >loaded
    grep -q singa-opencl loaded
    none libclblast loaded
}

clblast_errors_name_their_cause() {
    need_device
    SINGA_OPENCL_CLBLAST=maybe fails 1 'it must be always or never' singa conform --op matmul
    echo 'not a library' >libclblast.so.1
    LD_LIBRARY_PATH=$PWD SINGA_OPENCL_CLBLAST=always "$TOP_BUILDDIR/tests/opencl/product" clblast \
        >output || true
    grep 'CLBlast does not load: .*libclblast' output
}

run in_style cpu
run in_style gpu
run clblast_multiplies
run clblast_conforms
run a_cpu_does_not_load_clblast
run clblast_errors_name_their_cause
finish
