/* The planners of this folder. */
#ifndef KERNELS_ELEMENTWISE_H
#define KERNELS_ELEMENTWISE_H

#include "recipe.h"

planner plan_copy, plan_fill, plan_random, plan_pointwise;

/* POINTWISE's kernel. Here a constant may name any dtype, and is then rounded as for that one. */
void add_program(recipe *plan, const singa_pointwise_parameters *program,
                 const array *const *inputs, int input_count, const array *y);

#endif
