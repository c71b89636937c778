/* The ops of this folder. */
#include "product_ops.h"

const cpu_op ISA(product_ops)[] = {
    {SINGA_OP_MATMUL, sizeof(singa_matmul_parameters), prepare_narrow_matmul},
    {SINGA_OP_MATMUL, sizeof(singa_matmul_parameters), prepare_matmul},
    {SINGA_OP_CONV, sizeof(singa_conv_parameters), prepare_depthwise},
    {SINGA_OP_CONV_INPUT_GRADIENT, sizeof(singa_conv_parameters), prepare_depthwise},
    {SINGA_OP_CONV_WEIGHT_GRADIENT, sizeof(singa_conv_parameters), prepare_depthwise},
    {SINGA_OP_CONV, sizeof(singa_conv_parameters), prepare_conv},
    {SINGA_OP_CONV_INPUT_GRADIENT, sizeof(singa_conv_parameters), prepare_conv},
    {SINGA_OP_CONV_WEIGHT_GRADIENT, sizeof(singa_conv_parameters), prepare_conv_weight_gradient},
    {0},
};
