/* The gradient rules, by op. */
#include "node.h"

/* A new rule goes in this list, with whether its op has an epilogue. */
#define EACH_RULE(RULE)                                                                            \
    RULE(SINGA_OP_MAP, rule_map, false)                                                            \
    RULE(SINGA_OP_COPY, rule_copy, false)                                                          \
    RULE(SINGA_OP_RESHAPE, rule_reshape, false)                                                    \
    RULE(SINGA_OP_PERMUTE, rule_permute, false)                                                    \
    RULE(SINGA_OP_SLICE, rule_slice, false)                                                        \
    RULE(SINGA_OP_EXPAND, rule_expand, false)                                                      \
    RULE(SINGA_OP_CONCAT, rule_concat, false)                                                      \
    RULE(SINGA_OP_REDUCE, rule_reduce, false)                                                      \
    RULE(SINGA_OP_SCAN, rule_scan, false)                                                          \
    RULE(SINGA_OP_SORT, rule_sort, false)                                                          \
    RULE(SINGA_OP_GATHER, rule_gather, false)                                                      \
    RULE(SINGA_OP_SCATTER, rule_scatter, false)                                                    \
    RULE(SINGA_OP_MATMUL, rule_matmul, true)                                                       \
    RULE(SINGA_OP_CONV, rule_conv, true)                                                           \
    RULE(SINGA_OP_CONV_INPUT_GRADIENT, rule_conv_input_gradient, true)                             \
    RULE(SINGA_OP_POOL, rule_pool, false)                                                          \
    RULE(SINGA_OP_BATCH_NORM, rule_batch_norm, true)                                               \
    RULE(SINGA_OP_LAYER_NORM, rule_layer_norm, false)                                              \
    RULE(SINGA_OP_RESPONSE_NORM, rule_response_norm, false)                                        \
    RULE(SINGA_OP_ATTENTION, rule_attention, false)                                                \
    RULE(SINGA_OP_RECURRENT, rule_recurrent, false)                                                \
    RULE(SINGA_OP_SPARSE_MATMUL, rule_sparse_matmul, false)                                        \
    RULE(SINGA_OP_SOFTMAX, rule_softmax, false)                                                    \
    RULE(SINGA_OP_CROSS_ENTROPY, rule_cross_entropy, false)

#define DECLARATION(op, name, has_epilogue) extern const struct rule name;
#define ROW(op, name, has_epilogue) {op, has_epilogue, &(name)},

EACH_RULE(DECLARATION)

static const struct {
    singa_op op;
    bool has_epilogue;
    const struct rule *rule;
} rules[] = {EACH_RULE(ROW)};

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
