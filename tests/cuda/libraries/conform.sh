#!/bin/bash
# The conformance cases, through the layer over NVIDIA's libraries and the stand-ins for those.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

standins=$TOP_BUILDDIR/tests/cuda/libraries/standin/.libs
export SINGA_PLUGIN_PATH=$standins SINGA_THREADS=1
export LD_LIBRARY_PATH=$standins${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# takes_every_case LIBRARY OP OPTION...
takes_every_case() {
    [ -e "$standins/lib$1.so" ] || skip "the headers of $1 were not found"
    conforms --backend layer --op "${@:2}" 2>log
    grep -qi "^#   by $1" tap
    # The cases that count as declined all the same are those with an empty operand.
    none -i 'declined|warning' log
}

# Otherwise a run on a GPU would say nothing of that library's kernels for the op.
# takes_the_case LIBRARY OP CASE
takes_the_case() {
    [ -e "$standins/singa-layer.so" ] || skip "this build has no cuda plugin"
    [ "$1" = cub ] || [ -e "$standins/lib$1.so" ] || skip "the headers of $1 were not found"
    singa conform --backend layer --op "$2" --case "$3" | tee tap
    grep -qi "^#   by $1" tap
}

the_module_of_cub_exports_one_function() {
    local module=$TOP_BUILDDIR/plugins/.libs/cuda-cub.so
    [ -e "$module" ] || skip "this build leaves out CUB's kernels"
    [ "$(nm --dynamic --defined-only --format=just-symbols "$module")" = singa_cub_run_1 ]
    readelf --dynamic "$module" | none 'NEEDED.*(libcu|singa)'
    nm --dynamic --undefined-only --format=just-symbols "$module" |
        none '^(abort|_?exit|__assert_fail|stdout|stderr|printf|puts)(@|$)'
}

run takes_every_case cublasLt matmul
run takes_every_case cudnn conv
run takes_every_case cudnn conv_input_gradient --cases 32
run takes_every_case cudnn conv_weight_gradient --cases 16
run takes_the_case cudnn attention_gradient 45
run takes_the_case cub scan 52
run takes_the_case cub sort 30
run the_module_of_cub_exports_one_function
finish
