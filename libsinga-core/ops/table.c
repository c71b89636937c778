/* The ops, by number. */
#include "ops/op.h"

static const struct op_definition *const definitions[OP_LIMIT] = {
    [SINGA_OP_COPY] = &op_copy,
    [SINGA_OP_FILL] = &op_fill,
    [SINGA_OP_RANDOM] = &op_random,
    [SINGA_OP_POINTWISE] = &op_pointwise,
    [SINGA_OP_REDUCE] = &op_reduce,
    [SINGA_OP_ARG_REDUCE] = &op_arg_reduce,
    [SINGA_OP_MATMUL] = &op_matmul,
    [SINGA_OP_GATHER] = &op_gather,
    [SINGA_OP_SCATTER] = &op_scatter,
    [SINGA_OP_SCAN] = &op_scan,
    [SINGA_OP_SORT] = &op_sort,

    [SINGA_OP_CONV] = &op_conv,
    [SINGA_OP_CONV_INPUT_GRADIENT] = &op_conv_input_gradient,
    [SINGA_OP_CONV_WEIGHT_GRADIENT] = &op_conv_weight_gradient,
    [SINGA_OP_POOL] = &op_pool,
    [SINGA_OP_POOL_GRADIENT] = &op_pool_gradient,
    [SINGA_OP_BATCH_NORM] = &op_batch_norm,
    [SINGA_OP_BATCH_NORM_GRADIENT] = &op_batch_norm_gradient,
    [SINGA_OP_SOFTMAX] = &op_softmax,
    [SINGA_OP_SOFTMAX_GRADIENT] = &op_softmax_gradient,
    [SINGA_OP_CROSS_ENTROPY] = &op_cross_entropy,
    [SINGA_OP_CROSS_ENTROPY_GRADIENT] = &op_cross_entropy_gradient,
    [SINGA_OP_SGD_STEP] = &op_sgd_step,
    [SINGA_OP_ADAM_STEP] = &op_adam_step,
    [SINGA_OP_LAYER_NORM] = &op_layer_norm,
    [SINGA_OP_LAYER_NORM_GRADIENT] = &op_layer_norm_gradient,
    [SINGA_OP_ATTENTION] = &op_attention,
    [SINGA_OP_ATTENTION_GRADIENT] = &op_attention_gradient,
    [SINGA_OP_RECURRENT] = &op_recurrent,
    [SINGA_OP_RECURRENT_GRADIENT] = &op_recurrent_gradient,
    [SINGA_OP_SPARSE_MATMUL] = &op_sparse_matmul,
    [SINGA_OP_RESPONSE_NORM] = &op_response_norm,
    [SINGA_OP_RESPONSE_NORM_GRADIENT] = &op_response_norm_gradient,
    [SINGA_OP_TOP_K] = &op_top_k,
    [SINGA_OP_ACTIVATION_GRADIENT] = &op_activation_gradient,
    [SINGA_OP_MTTKRP] = &op_mttkrp,

    [SINGA_OP_MAP] = &op_map,
    [SINGA_OP_RESHAPE] = &op_reshape,
    [SINGA_OP_PERMUTE] = &op_permute,
    [SINGA_OP_SLICE] = &op_slice,
    [SINGA_OP_EXPAND] = &op_expand,
    [SINGA_OP_CONCAT] = &op_concat,
};

const struct op_definition *op_definition_of(singa_op op)
{
    return (size_t)op < OP_LIMIT ? definitions[op] : NULL;
}

const char *singa_op_name(singa_op op)
{
    const struct op_definition *definition = op_definition_of(op);
    return definition ? definition->name : NULL;
}
