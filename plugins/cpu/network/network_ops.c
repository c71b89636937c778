/* The ops of this folder. */
#include "network.h"

const cpu_op ISA(network_ops)[] = {
    {SINGA_OP_POOL, sizeof(singa_pool_parameters), ISA(prepare_pool)},
    {SINGA_OP_POOL_GRADIENT, sizeof(singa_pool_parameters), ISA(prepare_pool)},
    {SINGA_OP_BATCH_NORM, sizeof(singa_batch_norm_parameters), ISA(prepare_batch_norm)},
    {SINGA_OP_BATCH_NORM_GRADIENT, sizeof(singa_batch_norm_parameters), ISA(prepare_batch_norm)},
    {SINGA_OP_SOFTMAX, sizeof(singa_softmax_parameters), ISA(prepare_softmax)},
    {SINGA_OP_SOFTMAX_GRADIENT, sizeof(singa_softmax_parameters), ISA(prepare_softmax)},
    {SINGA_OP_CROSS_ENTROPY, sizeof(singa_cross_entropy_parameters), ISA(prepare_cross_entropy)},
    {SINGA_OP_CROSS_ENTROPY_GRADIENT, sizeof(singa_cross_entropy_parameters),
     ISA(prepare_cross_entropy)},
    {SINGA_OP_ACTIVATION_GRADIENT, sizeof(singa_activation_gradient_parameters),
     ISA(prepare_activation_gradient)},
    {SINGA_OP_SGD_STEP, sizeof(singa_sgd_parameters), ISA(prepare_sgd)},
    {SINGA_OP_ADAM_STEP, sizeof(singa_adam_parameters), ISA(prepare_adam)},
    {0},
};
