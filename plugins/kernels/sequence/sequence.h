/* Attention and recurrent layers: MATMUL parts, with a fused kernel between them. */
#ifndef KERNELS_SEQUENCE_H
#define KERNELS_SEQUENCE_H

#include "recipe.h"

planner plan_attention, plan_attention_gradient, plan_recurrent, plan_recurrent_gradient;

/* The numbers in a run; see runs.cl. */
int run_lanes(const recipe *plan);
/* Has runs.cl and the axes. Declines 16-bit floats. */
source *run_source(recipe *plan, int group_size, singa_dtype dtype);

/* As scratch_array, but in the saved state. */
array state_array(recipe *plan, singa_dtype dtype, int rank, const int64_t *shape);

/* Swaps the last two axes. */
array transposed_matrices(const array *x);
/* y = a b + bias, where `bias` is a vector or NULL. */
void add_matmul(recipe *plan, const array *y, const array *a, const array *b, const array *bias);
/* y += a b */
void accumulate_matmul(recipe *plan, const array *y, const array *a, const array *b);

#endif
