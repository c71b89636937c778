#!/bin/bash
# The plugin computes, with NVRTC's PTX run by the stand-in driver's interpreter.

# shellcheck source=tests/cuda/common.sh
. "$TOP_SRCDIR/tests/cuda/common.sh"

# sample OPS CASES: at the long depth, the cases after these are in `all_cases_pass`.
sample() {
    [ "$TEST_DEPTH" != quick ] || set -- "$1" 1
    with_cards 91
    singa conform --op "$1" --cases "$2"
}

the_dialect_reaches_the_hardware() {
    [ "$TEST_DEPTH" != quick ] || skip "a sanitizer sees nothing of NVRTC"
    with_cards 91
    local instruction
    for instruction in shfl.sync 'ld\.global.*\.v4\.[fbu]32' 'st\.global\.v4\.[fbu]32' \
        cvt.rn.f16.f32 cvt.rn.bf16.f32 '\.maxntid 256'; do
        grep -rqaE "$instruction" "$XDG_CACHE_HOME/singa"
    done
}

the_libraries_serve_and_are_captured() {
    with_cards 91
    with_libraries
    "$built/replay" | tee tap
    grep '^# matmul by cublas' tap
    [ ! -e "$built/libraries/standin/.libs/libcudnn.so.9" ] || grep '^# conv by cudnn' tap
}

all_cases_pass() {
    only_when_long
    with_cards 91
    "$1"
    singa conform
}

agrees_with_cpu() {
    only_when_long
    with_cards 91
    "$1"
    "$TOP_BUILDDIR/tests/vendor/agree" cuda
}

alone() {
    true
}

run sample copy 16
run sample reduce,scan,softmax 2
run the_dialect_reaches_the_hardware
run the_libraries_serve_and_are_captured
for company in alone with_libraries; do
    run all_cases_pass $company
    run agrees_with_cpu $company
done
finish
