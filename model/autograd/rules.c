/* The gradient rules, by op. */
#include "node.h"

static const struct {
    singa_op op;
    bool has_epilogue;
    const struct rule *rule;
} rules[] = {
    {SINGA_OP_MAP, false, &rule_map},
    {SINGA_OP_COPY, false, &rule_copy},
    {SINGA_OP_RESHAPE, false, &rule_reshape},
    {SINGA_OP_PERMUTE, false, &rule_permute},
    {SINGA_OP_SLICE, false, &rule_slice},
    {SINGA_OP_EXPAND, false, &rule_expand},
    {SINGA_OP_CONCAT, false, &rule_concat},
    {SINGA_OP_REDUCE, false, &rule_reduce},
    {SINGA_OP_SCAN, false, &rule_scan},
    {SINGA_OP_SORT, false, &rule_sort},
    {SINGA_OP_GATHER, false, &rule_gather},
    {SINGA_OP_SCATTER, false, &rule_scatter},
    {SINGA_OP_MATMUL, true, &rule_matmul},
    {SINGA_OP_CONV, true, &rule_conv},
    {SINGA_OP_CONV_INPUT_GRADIENT, true, &rule_conv_input_gradient},
    {SINGA_OP_POOL, false, &rule_pool},
    {SINGA_OP_BATCH_NORM, true, &rule_batch_norm},
    {SINGA_OP_LAYER_NORM, false, &rule_layer_norm},
    {SINGA_OP_RESPONSE_NORM, false, &rule_response_norm},
    {SINGA_OP_ATTENTION, false, &rule_attention},
    {SINGA_OP_RECURRENT, false, &rule_recurrent},
    {SINGA_OP_SPARSE_MATMUL, false, &rule_sparse_matmul},
    {SINGA_OP_SOFTMAX, false, &rule_softmax},
    {SINGA_OP_CROSS_ENTROPY, false, &rule_cross_entropy},
};

/* Rules know the bias alone. The rest of an epilogue is fusion's, which comes after autograd. */
static bool is_fused(const singa_call *call)
{
    for (int slot = SINGA_INPUT_RESIDUAL; slot <= SINGA_INPUT_GATE; slot++)
        if (slot < call->input_count && call->inputs[slot])
            return true;
    return *(const singa_function *)call->parameters != SINGA_FN_NONE;
}

const struct rule *rule_for(const singa_call *call)
{
    for (size_t index = 0; index < COUNT_OF(rules); index++)
        if (rules[index].op == call->op)
            return rules[index].has_epilogue && is_fused(call) ? NULL : rules[index].rule;
    return NULL;
}
