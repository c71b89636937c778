#!/bin/bash
# The kernels, as a GPU gets them, have no data race and touch nothing out of bounds.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# OpenCL C reserves these names. Some drivers' compilers refuse them, and this makes Oclgrind's.
RESERVED='-Dquad=@ -Dcomplex=@ -Dimaginary=@'

# simulated [OPTION]... COMMAND...: Oclgrind exits with 0 whatever it finds. It logs what kernels
# do wrong, and only prints a bad call of the API.
simulated() {
    need_plugin
    need_time
    command -v oclgrind >/dev/null || skip "Oclgrind is not installed"
    oclgrind --data-races --check-api --build-options "$RESERVED" --log "$PWD/log" "$@" 2>&1 |
        tee output
    [ -e log ]
    none 'runtime error detected' output
    head -n 100 log
    [ ! -s log ]
}

# With too little local memory for a tile, products are direct, which the simulator does sooner.
SMALL_DEVICE=(--local-mem-size 8192)
SEQUENCES='attention.*|recurrent.*'

# cases_of PATTERN [OPTION]...: one product can take the simulator minutes. Fallback widens or
# rearranges what a kernel declines.
cases_of() {
    local cases=1
    [ "${TEST_DEPTH-}" != long ] || cases=4
    simulated "${@:2}" "$TOP_BUILDDIR/cli/singa" conform --op "$(ops "$1")" --cases $cases \
        --fallback
}

conformance() {
    cases_of "!device|local_response_norm.*|activation_gradient|$SEQUENCES"
}

conformance_of_sequences() {
    cases_of "$SEQUENCES" "${SMALL_DEVICE[@]}"
}

compiled_kernels() {
    TAP_ONLY=compiled simulated "$TOP_BUILDDIR/tests/opencl/device"
}

in_a_long_run() {
    [ "${TEST_DEPTH-}" = long ] || skip "only in a long run"
    simulated "${SMALL_DEVICE[@]}" "$@"
    grep -q '^ok' output
}

scatter_with_carries() {
    TAP_ONLY=a_few_rows in_a_long_run "$TOP_BUILDDIR/tests/opencl/lines"
}

wide_attention() {
    TAP_ONLY=wide_rows in_a_long_run "$TOP_BUILDDIR/tests/opencl/long_attention"
}

# several_times CELL CASE: the gradient's case runs the forward op too.
several_times() {
    in_a_long_run "$TOP_BUILDDIR/cli/singa" conform --op recurrent_gradient --case "$2" --fallback
    grep -E "operands: $1[^;]*; x [a-z0-9]+\[[2-9]," output
}

run conformance
run conformance_of_sequences
run compiled_kernels
run scatter_with_carries
run wide_attention
run several_times gru 3
run several_times lstm 18
finish
