/* The ops of this folder. */
#include "order.h"

const op_row order_ops[] = {
    {SINGA_OP_REDUCE, plan_reduce},   {SINGA_OP_ARG_REDUCE, plan_arg_reduce},
    {SINGA_OP_SCAN, plan_scan},       {SINGA_OP_SORT, plan_sort},
    {SINGA_OP_TOP_K, plan_top_k},     {SINGA_OP_GATHER, plan_gather},
    {SINGA_OP_SCATTER, plan_scatter}, {0},
};
