/* The base ops but MATMUL. They are the last resort, so they take any dtypes and strides. */
#ifndef SINGA_CPU_BASE_OPS_H
#define SINGA_CPU_BASE_OPS_H

#include "cpu.h"

extern const cpu_op base_ops[];

cpu_prepare prepare_copy, prepare_fill, prepare_random, prepare_pointwise, prepare_reduce,
    prepare_arg_reduce, prepare_gather, prepare_scatter, prepare_scan, prepare_sort;

#endif
