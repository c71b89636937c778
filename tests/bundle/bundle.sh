#!/bin/bash
# Packs the GPU bundle, unpacks it elsewhere, and runs its script on backends that need no GPU.
# shellcheck source=tests/support/tap.sh
. "$TOP_SRCDIR/tests/support/tap.sh"

all_need_time

unset MAKEFLAGS MAKELEVEL LD_LIBRARY_PATH
elsewhere="$(realpath "$tap_scratch")/another place"
bundle=$elsewhere/singa-gpu-bundle
script=("$bundle/run.sh" --out results --workloads mlp --cases 2 --shards 2)

# has_row STAGE ITEM RESULT DETAIL, as patterns.
has_row() {
    cat results/table.md
    grep -qE "^\| $1 +\| $2 +\| $3 +\| .*$4" results/table.md
}

# The peer of the primitives is left out, since nvcc takes long over it.
packs_and_unpacks() {
    make -C "$TOP_BUILDDIR" gpu-bundle GPU_BUNDLE="$PWD/packed.tar.gz" GPU_BUNDLE_PRIM=
    mkdir "$elsewhere"
    tar -C "$elsewhere" -xf packed.tar.gz
}

needs_only_the_c_and_cxx_runtimes() {
    "$bundle/with.sh" ldd "$bundle"/bin/* "$bundle"/lib/singa/* >needs
    grep -F "libzip" needs | grep -F "$bundle/lib/"
    grep -F '=>' needs | grep -vF "$bundle/" >outside
    none -v '^\s(lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s)\.so|ld-)' outside
}

passes_on_cpu() {
    "${script[@]}" --backend cpu conform memcheck agree replay >printed
    cmp printed results/table.md
    has_row conform 'as installed' PASS '[1-9][0-9]+ cases passed'
    has_row memcheck 'as installed' SKIP compute-sanitizer
    has_row agree mlp PASS 'worst error'
    has_row replay 'mlp bf16' PASS 'same bits'
    tar -xOf results/logs.tar.gz logs/conform-2.log | grep '^ok .* matmul'
}

# plant FLAW: the backend `planted` captures graphs, and leaves the arithmetic to cpu.
plant() {
    cp "$TOP_BUILDDIR/tests/conform/planted/.libs/singa-planted.so" "$bundle/lib/singa"
    export PLANTED_FLAW=$1
}

counts_graph_launches() {
    plant none
    "${script[@]}" --backend planted replay
    has_row replay 'mlp f32' PASS '5 graph launches'
}

shows_a_planted_failure() {
    plant 'graph without its last kernel'
    fails 1 'a check failed' "${script[@]}" --backend planted --cases 13 conform replay
    has_row conform 'as installed' FAIL 'not ok .* device'
    has_row replay 'mlp f32' FAIL .
}

# A second's limit leaves the first conformance run none.
does_not_pass_what_ran_out_of_time() {
    fails 3 'time ran out' "${script[@]}" --backend cpu --seconds 1 conform kernels
    has_row conform 'as installed' TIMEOUT '2 of 2 processes'
}

fails_without_python() {
    PYTHON=/nowhere/python fails 1 'a check failed' "${script[@]}" --backend cpu bench
    has_row bench '' FAIL /nowhere/python
}

# The workers of the timings, which the script cannot start without PyTorch.
times_a_product() {
    echo 2 | "$bundle/with.sh" timed cpu product 48 | tee answers
    grep -F '"flops": 221184' answers
    grep -F '"step_ms"' answers
}

says_that_there_is_no_gpu() {
    local reason="built without a backend named 'cuda'"
    [ ! -e "$bundle/lib/singa/singa-cuda.so" ] || reason='cuda has no usable device'
    CUDA_VISIBLE_DEVICES=-1 PYTHON=false fails 1 "$reason" "${script[@]}"
    [ ! -e results/table.md ]
}

refuses_wrong_usage() {
    fails 2 "no stage 'conforms'" "${script[@]}" conforms
    fails 2 "no workload 'vgg'" "${script[@]}" --workloads mlp,vgg
    fails 2 "--seconds needs a number" "${script[@]}" --seconds soon
    fails 2 "--out needs a value" "${script[@]}" --out
}

run packs_and_unpacks
run needs_only_the_c_and_cxx_runtimes
run passes_on_cpu
run counts_graph_launches
run shows_a_planted_failure
run does_not_pass_what_ran_out_of_time
run fails_without_python
run times_a_product
run says_that_there_is_no_gpu
run refuses_wrong_usage
finish
