/* The ops of this folder. They are compiled once, and reach vector code through loops.h. */
#include "base_ops.h"

const cpu_op base_ops[] = {
    {SINGA_OP_COPY, 0, prepare_copy},
    {SINGA_OP_FILL, sizeof(singa_fill_parameters), prepare_fill},
    {SINGA_OP_RANDOM, 0, prepare_random},
    {SINGA_OP_POINTWISE, sizeof(singa_pointwise_parameters), prepare_pointwise},
    {SINGA_OP_REDUCE, sizeof(singa_reduce_parameters), prepare_reduce},
    {SINGA_OP_ARG_REDUCE, sizeof(singa_arg_reduce_parameters), prepare_arg_reduce},
    {SINGA_OP_GATHER, sizeof(singa_gather_parameters), prepare_gather},
    {SINGA_OP_SCATTER, sizeof(singa_scatter_parameters), prepare_scatter},
    {SINGA_OP_SCAN, sizeof(singa_scan_parameters), prepare_scan},
    {SINGA_OP_SORT, sizeof(singa_sort_parameters), prepare_sort},
    {0},
};
