/* The ops of this folder. */
#include "product.h"

const op_row product_ops[] = {
    {SINGA_OP_MATMUL, plan_matmul},
    {SINGA_OP_CONV, plan_conv},
    {SINGA_OP_CONV_INPUT_GRADIENT, plan_conv_input_gradient},
    {SINGA_OP_CONV_WEIGHT_GRADIENT, plan_conv_weight_gradient},
    {0},
};
