/* The planners of this folder, and what the norms share. */
#ifndef KERNELS_NETWORK_H
#define KERNELS_NETWORK_H

#include "order/lines.h"

/* The first three take their gradients too. */
planner plan_softmax, plan_cross_entropy, plan_pool;
planner plan_batch_norm, plan_batch_norm_gradient, plan_layer_norm, plan_layer_norm_gradient;
planner plan_sparse_matmul, plan_mttkrp;

/* A vector as a matrix of one row, which lines take to be repeated. */
static inline array as_row(const array *vector)
{
    return array_repeat(vector, 0, 1);
}

/* Has team.cl, norm.cl and `file`. */
source *norm_source(recipe *plan, const teams *work, const char *file);

/* A norm's kernel applies RELU and the gate itself. With any other activation it writes to scratch,
 * and a pointwise program finishes. */
typedef struct norm_epilogue {
    singa_function activation;
    const array *gate;
    const array *y;
    /* For the kernel. */
    array result;
    const array *own_gate;
    int rules;
} norm_epilogue;
norm_epilogue begin_epilogue(recipe *plan, singa_function activation, const array *gate,
                             const array *y);
/* Passes the kernel's last argument, `rectifies`. */
void end_epilogue(recipe *plan, const norm_epilogue *epilogue);

/* Scratch with a copy of `row` for each part. */
array part_results(recipe *plan, const teams *work, const array *row);
/* Makes a gradient's dweight and dbias with a kernel of column_sums.cl, which takes `inputs` and
 * then those two and epsilon. */
void add_column_sums(recipe *plan, const char *kernel, const line_operands *inputs,
                     const array *dweight, const array *dbias, double epsilon);

#endif
