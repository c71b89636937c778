/* The ops of this folder. */
#include "sequence.h"

const op_row sequence_ops[] = {
    {SINGA_OP_ATTENTION, plan_attention},
    {SINGA_OP_ATTENTION_GRADIENT, plan_attention_gradient},
    {SINGA_OP_RECURRENT, plan_recurrent},
    {SINGA_OP_RECURRENT_GRADIENT, plan_recurrent_gradient},
    {0},
};
