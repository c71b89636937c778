/* The table of ops, each with the function that draws a case and works out its answer. */
#include "trial.h"

static const struct {
    conform_op listed;
    void (*check)(conform_trial *trial);
} checks[] = {
    {{CONFORM_DEVICE, DEVICE_CASES}, check_device},
    {{SINGA_OP_COPY, 128}, check_copy},
    {{SINGA_OP_FILL, 32}, check_fill},
    {{SINGA_OP_RANDOM, 16}, check_random},
    {{SINGA_OP_POINTWISE, POINTWISE_CASES}, check_pointwise},
    {{SINGA_OP_REDUCE, 96}, check_reduce},
    {{SINGA_OP_ARG_REDUCE, 48}, check_arg_reduce},
    {{SINGA_OP_MATMUL, 128}, check_matmul},
    {{SINGA_OP_GATHER, 48}, check_gather},
    {{SINGA_OP_SCATTER, 48}, check_scatter},
    {{SINGA_OP_SCAN, 64}, check_scan},
    {{SINGA_OP_SORT, 32}, check_sort},
    {{SINGA_OP_CONV, 64}, check_conv},
    {{SINGA_OP_CONV_INPUT_GRADIENT, 64}, check_conv_input_gradient},
    {{SINGA_OP_CONV_WEIGHT_GRADIENT, 48}, check_conv_weight_gradient},
    {{SINGA_OP_POOL, 48}, check_pool},
    {{SINGA_OP_POOL_GRADIENT, 48}, check_pool_gradient},
    {{SINGA_OP_BATCH_NORM, 64}, check_batch_norm},
    {{SINGA_OP_BATCH_NORM_GRADIENT, 48}, check_batch_norm_gradient},
    {{SINGA_OP_SOFTMAX, 48}, check_softmax},
    {{SINGA_OP_SOFTMAX_GRADIENT, 32}, check_softmax_gradient},
    {{SINGA_OP_CROSS_ENTROPY, 48}, check_cross_entropy},
    {{SINGA_OP_CROSS_ENTROPY_GRADIENT, 48}, check_cross_entropy_gradient},
    {{SINGA_OP_SGD_STEP, 32}, check_sgd_step},
    {{SINGA_OP_ADAM_STEP, 32}, check_adam_step},
    {{SINGA_OP_LAYER_NORM, 32}, check_layer_norm},
    {{SINGA_OP_LAYER_NORM_GRADIENT, 64}, check_layer_norm_gradient},
    {{SINGA_OP_ATTENTION, 48}, check_attention},
    {{SINGA_OP_ATTENTION_GRADIENT, 48}, check_attention_gradient},
    {{SINGA_OP_RECURRENT, 32}, check_recurrent},
    {{SINGA_OP_RECURRENT_GRADIENT, 32}, check_recurrent_gradient},
    {{SINGA_OP_SPARSE_MATMUL, 48}, check_sparse_matmul},
    {{SINGA_OP_RESPONSE_NORM, 32}, check_response_norm},
    {{SINGA_OP_RESPONSE_NORM_GRADIENT, 32}, check_response_norm_gradient},
    {{SINGA_OP_TOP_K, 32}, check_top_k},
    {{SINGA_OP_ACTIVATION_GRADIENT, 48}, check_activation_gradient},
    {{SINGA_OP_MTTKRP, 96}, check_mttkrp},
};

const char *conform_name(singa_op op)
{
    return op == CONFORM_DEVICE ? "device" : singa_op_name(op);
}

const conform_op *conform_op_at(size_t index)
{
    return index < LENGTH(checks) ? &checks[index].listed : NULL;
}

conform_result conform_run(singa_scope *scope, singa_op op, int case_number,
                           conform_announcer announce)
{
    size_t row = 0;
    while (row < LENGTH(checks) && checks[row].listed.op != op)
        row++;

    conform_trial current = begin_trial(scope, (uint64_t)op << 32 | (uint32_t)case_number);
    number_trial(&current, case_number);
    current.announce = announce;
    if (singa_scope_status(scope) != SINGA_OK) {
        conclude(&current, CONFORM_FAILED, "%s", singa_scope_error(scope));
    } else if (row == LENGTH(checks)) {
        conclude(&current, CONFORM_FAILED, "op %d has no cases", (int)op);
    } else {
        singa_mark mark = singa_scope_mark(scope);
        checks[row].check(&current);
        singa_scope_clear_error(scope);
        singa_scope_unwind(scope, mark, NULL);
    }
    end_trial(&current);
    return current.result;
}
