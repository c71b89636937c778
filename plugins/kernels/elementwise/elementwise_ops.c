/* The ops of this folder. */
#include "elementwise.h"

const op_row elementwise_ops[] = {
    {SINGA_OP_COPY, plan_copy},
    {SINGA_OP_FILL, plan_fill},
    {SINGA_OP_RANDOM, plan_random},
    {SINGA_OP_POINTWISE, plan_pointwise},
    {SINGA_OP_SGD_STEP, plan_sgd},
    {SINGA_OP_ADAM_STEP, plan_adam},
    {0},
};
