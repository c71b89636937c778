/* The planners of this folder. */
#ifndef KERNELS_ORDER_H
#define KERNELS_ORDER_H

#include "lines.h"

planner plan_reduce, plan_arg_reduce, plan_scan, plan_sort, plan_top_k, plan_gather, plan_scatter;

#endif
