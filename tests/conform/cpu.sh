#!/bin/bash
# The cpu plugin's own kernels, for each instruction set, on one thread and on three.
# Each setting has a seed of its own, far enough from the others for a long run.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

# The core's decomposition serves response norms and top-k. A few cases may all be declined.
has_kernels_for_every_op() {
    [ "${TEST_DEPTH-}" = quick ] || none 'SKIP' <(grep -Ev 'local_response_norm|topk' tap)
}

# instruction_set NAME OPTION...
instruction_set() {
    export SINGA_CPU_ISA=$1
    singa conform --op fill --case 0 --json >json
    field json device >description
    grep -q "$1" description || skip "this machine or build lacks the instruction set"
    conforms "${@:2}"
    has_kernels_for_every_op
}

# 16 generic lanes stand in for AVX-512 on any machine.
sixteen_lanes() {
    need_time
    unset SINGA_CPU_ISA
    export SINGA_PLUGIN_PATH=$TOP_BUILDDIR/plugins/generic16/.libs
    conforms --threads 3 --seed 600
    grep -q 'by .*generic16' tap
    has_kernels_for_every_op
}

if [ "$(uname -m)" = aarch64 ]; then
    names=(neon)
else
    names=(baseline avx2 avx512)
fi
seed=0
for name in "${names[@]}"; do
    run instruction_set "$name" --threads 3 --seed $seed
    run instruction_set "$name" --threads 1 --seed $((seed + 100)) --cases 16
    seed=$((seed + 200))
done
run sixteen_lanes
finish
