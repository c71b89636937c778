/* The ops of this folder. */
#include "network.h"

const op_row network_ops[] = {
    {SINGA_OP_SOFTMAX, plan_softmax},
    {SINGA_OP_SOFTMAX_GRADIENT, plan_softmax},
    {SINGA_OP_CROSS_ENTROPY, plan_cross_entropy},
    {SINGA_OP_CROSS_ENTROPY_GRADIENT, plan_cross_entropy},
    {SINGA_OP_BATCH_NORM, plan_batch_norm},
    {SINGA_OP_BATCH_NORM_GRADIENT, plan_batch_norm_gradient},
    {SINGA_OP_LAYER_NORM, plan_layer_norm},
    {SINGA_OP_LAYER_NORM_GRADIENT, plan_layer_norm_gradient},
    {SINGA_OP_POOL, plan_pool},
    {SINGA_OP_POOL_GRADIENT, plan_pool},
    {SINGA_OP_SPARSE_MATMUL, plan_sparse_matmul},
    {SINGA_OP_MTTKRP, plan_mttkrp},
    {0},
};
