# shellcheck shell=bash
# The tests of the onednn plugin, for whichever version of oneDNN the caller has arranged.

# shellcheck source=tests/conform/common.sh
. "$TOP_SRCDIR/tests/conform/common.sh"

export SINGA_THREADS=2
unset SINGA_ONEDNN_ACCEPT

# Short of AVX-512, oneDNN may have only reference code for these.
sparsely_served=(softmax_gradient local_response_norm_gradient)

# What each other op's own implementations must be called.
declare -A implementations=(
    [pointwise]='jit'
    [matmul]='gemm|brg'
    [conv]='jit|brg'
    [conv_input_gradient]='jit|brg'
    [conv_weight_gradient]='jit|brg'
    [pool]='jit'
    [pool_gradient]='jit'
    [batch_norm]='bnorm'
    [batch_norm_gradient]='bnorm'
    [softmax]='jit'
    [layer_norm]='jit|simple'
    [layer_norm_gradient]='jit|simple'
    [local_response_norm]='jit'
    [recurrent]='ref|brg'
    [recurrent_gradient]='ref|brg'
)

# conforms_for ROUNDS OPTION...: leaves the JSON in `report`. A quick run is too short for counts.
conforms_for() {
    local ops amount=(--rounds "$1")
    ops=$(IFS=, && echo "device,${!implementations[*]},${sparsely_served[*]}")
    case ${TEST_DEPTH-} in
    quick) amount=(--cases 8) ;;
    long) amount=(--rounds $(($1 * 10))) ;;
    esac
    singa conform --backend onednn --op "$ops" --json "${amount[@]}" "${@:2}" | tee report
    [ "${TEST_DEPTH-}" != quick ] || exit 0
}

# served OP PATTERN: the plugin's own kernels passed several cases, and one has such a name.
served() {
    echo "checking $1"
    [ "$(field report ops "$1" own)" -ge 5 ]
    field report ops "$1" implementations | grep -E "$2"
}

conforms_on_every_op_without_reference_code() {
    conforms_for 3
    for op in "${!implementations[@]}"; do
        served "$op" "${implementations[$op]}"
    done
    for op in "${!implementations[@]}" "${sparsely_served[@]}"; do
        [[ $op == recurrent* ]] || field report ops "$op" implementations | none ref
    done
}

# This also runs the large cases that would go to cpu, and bfloat16 on any processor.
conforms_with_reference_code_too() {
    export SINGA_ONEDNN_ACCEPT=reference
    conforms_for 1 --seed 100
    for op in "${sparsely_served[@]}"; do
        singa conform --backend onednn --op "$op" --json --rounds 6 >report
        served "$op" 'ref|jit'
    done
}

functions_conform_without_fused_multiply_add() {
    ONEDNN_MAX_CPU_ISA=SSE41 singa conform --backend onednn --op pointwise
}

the_workloads_agree_with_cpu() {
    local workloads=(mlp cnn resnet20 lstm gpt)
    [ "${TEST_DEPTH-}" != quick ] || workloads=(mlp)
    "$TOP_BUILDDIR/tests/vendor/agree" onednn "${workloads[@]}"
}

resnet20_agrees_with_nothing_left_to_cpu_for_speed() {
    [ "${TEST_DEPTH-}" != quick ] || skip "the quick tests leave this out"
    SINGA_ONEDNN_ACCEPT=optimized "$TOP_BUILDDIR/tests/vendor/agree" onednn resnet20 | tee notes
    for op in conv conv_input_gradient conv_weight_gradient batch_norm_gradient; do
        grep "resnet20: onednn ran $op " notes
    done
}

is_the_plugin_in_use() {
    LD_DEBUG=files singa conform --backend onednn --op device --case 0 2>loaded
    grep -F "needed by $SINGA_PLUGIN_PATH/singa-onednn.so" loaded | grep libdnnl
}

passes() {
    "$TOP_BUILDDIR/tests/onednn/$1"
}

refuses_an_unknown_setting() {
    SINGA_ONEDNN_ACCEPT=most fails 1 'use fastest, optimized or reference' \
        singa conform --backend onednn
}

# run_suite PLUGIN WHY_IT_MAY_BE_MISSING
run_suite() {
    if [ ! -e "$1" ]; then
        echo "1..0 # SKIP $2"
        return
    fi
    export SINGA_PLUGIN_PATH=${1%/*}
    run is_the_plugin_in_use
    run conforms_on_every_op_without_reference_code
    run conforms_with_reference_code_too
    run functions_conform_without_fused_multiply_add
    run the_workloads_agree_with_cpu
    run resnet20_agrees_with_nothing_left_to_cpu_for_speed
    run passes results
    run passes running
    run refuses_an_unknown_setting
    finish
}
