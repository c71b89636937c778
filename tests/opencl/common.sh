# shellcheck shell=bash
# What the tests of the opencl plugin share.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

export SINGA_BACKEND=opencl
unset SINGA_KERNEL_STYLE SINGA_KERNEL_INTERPRET SINGA_PRIM_PATH
# Many processes share programs, and ours is the quicker cache. The second setting keeps PoCL from
# generating each kernel's code twice: for the binary that we cache, and when it first runs.
export SINGA_PRIM_CACHE=on POCL_WORK_GROUP_SPECIALIZATION=0

# As a limit, this keeps every pointwise program of the conformance cases in the interpreter.
export EVERY_SIZE=1000000000

need_plugin() {
    [ -e "$TOP_BUILDDIR/plugins/.libs/singa-opencl.so" ] || skip "this build has no opencl plugin"
}

# Only a missing platform or device is a reason to skip. Any other trouble must fail a test.
need_device() {
    need_plugin
    singa devices >listing
    ! grep -q 'no OpenCL platform' listing || skip "no OpenCL device is installed"
}

need_pocl() {
    need_device
    grep -q 'device 0 .*Portable Computing Language' listing || skip "device 0 is not PoCL's"
}

# ops PATTERN: the ops whose whole names match, with commas between. A leading ! inverts it.
ops() {
    local options=(-x)
    [[ $1 != !* ]] || options+=(-v)
    { singa conform --op '?' 2>&1 || true; } | sed -n 's/.*(choose from \(.*\)).*/\1/p' |
        tr -d ' ' | tr , '\n' | grep -E "${options[@]}" "${1#!}" | paste -s -d ,
}

export ELEMENTWISE='copy|fill|random|pointwise|.*_step'
export PRODUCTS='device|matmul|conv.*|attention.*|recurrent.*'

# has_kernels PATTERN: every case of those ops passes, and none of the ops is wholly declined.
# The core's decomposition serves local response normalisation and activations' gradients.
has_kernels() {
    need_device
    local options=(--op "$(ops "$1")")
    case ${TEST_DEPTH-} in
    quick) options+=(--cases 3) ;;
    long) options+=(--rounds 3) ;;
    esac
    SINGA_KERNEL_INTERPRET=$EVERY_SIZE singa conform "${options[@]}" | tee tap
    [ "${TEST_DEPTH-}" = quick ] || none SKIP <(grep -Ev 'response_norm|activation_gradient' tap)
}

# passes PROGRAM ARGUMENT...: a test program passes, with no help from the host, and runs a test.
passes() {
    need_device
    SINGA_FALLBACK=error "$TOP_BUILDDIR/$1" "${@:2}" | tee tap
    none '^not ok' tap
    grep -q '^ok' tap
    grep -v '# SKIP' tap | grep -q '^ok' || skip "$(sed -n 's/.*# SKIP //p' tap)"
}
