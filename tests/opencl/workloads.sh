#!/bin/bash
# The five workloads agree with cpu, and their composite ops run on kernels of their own.

# shellcheck source=tests/opencl/common.sh
. "$TOP_SRCDIR/tests/opencl/common.sh"

# agrees WORKLOAD OP...
agrees() {
    need_time
    passes tests/vendor/agree opencl "$1"
    for op in cross_entropy cross_entropy_gradient matmul sgd_step "${@:2}"; do
        grep "opencl ran $op [0-9]" tap
    done
}

run agrees mlp reduce
run agrees cnn conv conv_input_gradient conv_weight_gradient pool pool_gradient
run agrees resnet20 conv batch_norm batch_norm_gradient
run agrees lstm recurrent recurrent_gradient
run agrees gpt attention attention_gradient layer_norm layer_norm_gradient
finish
