/* What the optimizer, its kinds, the schedules and the trainer share. */
#ifndef SINGA_MODEL_OPTIM_H
#define SINGA_MODEL_OPTIM_H

#include <singa/opset.h>
#include <singa/optim.h>

/* Fills `recipe` from a caller's, and checks it. Its names then point into our own tables. */
singa_status recipe_read(singa_scope *scope, singa_recipe *recipe, const singa_recipe *given);

/* The rate for a step, counted from 0, under a recipe that has been read. */
double schedule_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step);

enum { MAX_MOMENTS = 2 };

/* The operands of one update of up to SINGA_MAX_STEP_WEIGHTS weights, laid out as the step ops
 * take them. */
struct update {
    int count;
    int moments; /* for each weight */
    singa_tensor *inputs[SINGA_INPUT_GRADIENTS + SINGA_MAX_STEP_WEIGHTS];
    singa_tensor *outputs[(1 + MAX_MOMENTS) * SINGA_MAX_STEP_WEIGHTS];
};

struct optimizer_kind {
    const char *name;
    int moments;       /* tensors of state for each weight, which start as zeros */
    bool has_momentum; /* if so, the recipe's momentum asks for one more */
    bool counts_steps;
    void (*update)(singa_scope *scope, const singa_recipe *recipe, struct update *update);
};

/* singa_optimizer_step, which changes nothing if the bool scalar `skip` is given and true. */
singa_status optimizer_step_unless(singa_scope *scope, singa_optimizer *optimizer,
                                   singa_tensor *skip);
void optimizer_clear_gradients(singa_scope *scope, singa_optimizer *optimizer);

#endif
