/* The ops, by number. */
#include "ops/op.h"

/* A new op's file defines it, and it goes in this list. */
#define EACH_OP(OP)                                                                                \
    OP(SINGA_OP_COPY, op_copy)                                                                     \
    OP(SINGA_OP_FILL, op_fill)                                                                     \
    OP(SINGA_OP_RANDOM, op_random)                                                                 \
    OP(SINGA_OP_POINTWISE, op_pointwise)                                                           \
    OP(SINGA_OP_REDUCE, op_reduce)                                                                 \
    OP(SINGA_OP_ARG_REDUCE, op_arg_reduce)                                                         \
    OP(SINGA_OP_MATMUL, op_matmul)                                                                 \
    OP(SINGA_OP_GATHER, op_gather)                                                                 \
    OP(SINGA_OP_SCATTER, op_scatter)                                                               \
    OP(SINGA_OP_SCAN, op_scan)                                                                     \
    OP(SINGA_OP_SORT, op_sort)                                                                     \
    OP(SINGA_OP_CONV, op_conv)                                                                     \
    OP(SINGA_OP_CONV_INPUT_GRADIENT, op_conv_input_gradient)                                       \
    OP(SINGA_OP_CONV_WEIGHT_GRADIENT, op_conv_weight_gradient)                                     \
    OP(SINGA_OP_POOL, op_pool)                                                                     \
    OP(SINGA_OP_POOL_GRADIENT, op_pool_gradient)                                                   \
    OP(SINGA_OP_BATCH_NORM, op_batch_norm)                                                         \
    OP(SINGA_OP_BATCH_NORM_GRADIENT, op_batch_norm_gradient)                                       \
    OP(SINGA_OP_SOFTMAX, op_softmax)                                                               \
    OP(SINGA_OP_SOFTMAX_GRADIENT, op_softmax_gradient)                                             \
    OP(SINGA_OP_CROSS_ENTROPY, op_cross_entropy)                                                   \
    OP(SINGA_OP_CROSS_ENTROPY_GRADIENT, op_cross_entropy_gradient)                                 \
    OP(SINGA_OP_SGD_STEP, op_sgd_step)                                                             \
    OP(SINGA_OP_ADAM_STEP, op_adam_step)                                                           \
    OP(SINGA_OP_LAYER_NORM, op_layer_norm)                                                         \
    OP(SINGA_OP_LAYER_NORM_GRADIENT, op_layer_norm_gradient)                                       \
    OP(SINGA_OP_ATTENTION, op_attention)                                                           \
    OP(SINGA_OP_ATTENTION_GRADIENT, op_attention_gradient)                                         \
    OP(SINGA_OP_RECURRENT, op_recurrent)                                                           \
    OP(SINGA_OP_RECURRENT_GRADIENT, op_recurrent_gradient)                                         \
    OP(SINGA_OP_SPARSE_MATMUL, op_sparse_matmul)                                                   \
    OP(SINGA_OP_RESPONSE_NORM, op_response_norm)                                                   \
    OP(SINGA_OP_RESPONSE_NORM_GRADIENT, op_response_norm_gradient)                                 \
    OP(SINGA_OP_TOP_K, op_top_k)                                                                   \
    OP(SINGA_OP_ACTIVATION_GRADIENT, op_activation_gradient)                                       \
    OP(SINGA_OP_MTTKRP, op_mttkrp)                                                                 \
    OP(SINGA_OP_MAP, op_map)                                                                       \
    OP(SINGA_OP_RESHAPE, op_reshape)                                                               \
    OP(SINGA_OP_PERMUTE, op_permute)                                                               \
    OP(SINGA_OP_SLICE, op_slice)                                                                   \
    OP(SINGA_OP_EXPAND, op_expand)                                                                 \
    OP(SINGA_OP_CONCAT, op_concat)

#define DECLARATION(number, name) extern const struct op_definition name;
#define ROW(number, name) [number] = &(name),

EACH_OP(DECLARATION)

static const struct op_definition *const definitions[OP_LIMIT] = {EACH_OP(ROW)};

const struct op_definition *op_definition_of(singa_op op)
{
    return (size_t)op < OP_LIMIT ? definitions[op] : NULL;
}

const char *singa_op_name(singa_op op)
{
    const struct op_definition *definition = op_definition_of(op);
    return definition ? definition->name : NULL;
}
