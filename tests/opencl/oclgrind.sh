#!/bin/bash
# The kernels, as a GPU gets them, have no data race and touch nothing out of bounds.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# simulated COMMAND...: Oclgrind exits with 0 whatever it finds, so its log is the verdict.
simulated() {
    need_plugin
    need_time
    command -v oclgrind >/dev/null || skip "Oclgrind is not installed"
    oclgrind --data-races --check-api --log "$PWD/log" "$@" 2>&1 | tee output
    grep -q Oclgrind output
    head -n 100 log
    [ ! -s log ]
}

# One product can take the simulator minutes. Fallback widens or rearranges what a kernel declines.
conformance() {
    local cases=1
    [ "${TEST_DEPTH-}" != long ] || cases=4
    simulated "$TOP_BUILDDIR/cli/singa" conform --op "$(ops '!device|local_response_norm.*')" \
        --cases $cases --fallback
}

compiled_kernels() {
    TAP_ONLY=compiled simulated "$TOP_BUILDDIR/tests/opencl/device"
}

run conformance
run compiled_kernels
finish
