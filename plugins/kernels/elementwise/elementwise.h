/* The planners of this folder, and the two ways to run a pointwise program. */
#ifndef KERNELS_ELEMENTWISE_H
#define KERNELS_ELEMENTWISE_H

#include "recipe.h"

planner plan_copy, plan_fill, plan_random, plan_pointwise, plan_sgd, plan_adam;

/* The inputs end with NULL. Here a constant may name any dtype, and is then rounded as for it. */
void add_program(recipe *plan, const singa_pointwise_parameters *program,
                 const array *const *inputs, const array *y);

enum { MOST_PROGRAM_OPERANDS = 1 + SINGA_MAX_PROGRAM_INPUTS };

/* One launch's worth. The output comes first. */
typedef struct pointwise_job {
    const singa_pointwise_parameters *program;
    const array *operands[MOST_PROGRAM_OPERANDS];
    int operand_count;
    axes shape;
    strides steps[MOST_PROGRAM_OPERANDS];
} pointwise_job;

void add_compiled(recipe *plan, const pointwise_job *job);
/* Returns false, having added nothing, if the program does not fit the interpreter's arguments. */
bool add_interpreted(recipe *plan, const pointwise_job *job);

#endif
