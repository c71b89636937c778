/* What the optimizer, its kinds, the schedules and the trainer share. */
#ifndef SINGA_MODEL_OPTIM_H
#define SINGA_MODEL_OPTIM_H

#include <singa/opset.h>
#include <singa/optim.h>

/* Fills `recipe` from a caller's, and checks it. Its names then point into our own tables; its
 * groups and loss options are still the caller's. */
singa_status recipe_read(singa_scope *scope, singa_recipe *recipe, const singa_recipe *given);

static inline bool sends_sparse_gradients(const singa_recipe *recipe)
{
    return recipe->sparse_threshold > 0 || recipe->sparse_share > 0;
}

/* The rate for a step, counted from 0, under a recipe that has been read. */
double schedule_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step);

/* ---- The kinds ---- */

enum { MAX_MOMENTS = 3 };

/* The operands of one update of up to SINGA_MAX_STEP_WEIGHTS weights of one group, laid out as the
 * step ops take them. */
struct update {
    int count;
    int moments; /* for each weight */
    double weight_decay;
    singa_tensor *inputs[SINGA_INPUT_GRADIENTS + SINGA_MAX_STEP_WEIGHTS];
    singa_tensor *outputs[(1 + MAX_MOMENTS) * SINGA_MAX_STEP_WEIGHTS];
};

struct optimizer_kind {
    const char *name;
    int moments;        /* tensors of state for each weight, which start as zeros */
    bool has_momentum;  /* if so, the recipe's momentum asks for one more */
    bool has_centering; /* and so does its `centered` */
    bool counts_steps;
    double epsilon; /* by default */
    void (*update)(singa_scope *scope, const singa_recipe *recipe, struct update *update);
};

void adagrad(singa_scope *scope, const singa_recipe *recipe, struct update *update);
void rmsprop(singa_scope *scope, const singa_recipe *recipe, struct update *update);

/* ---- Mixed precision ---- */

/* What products compute in, under a recipe that has been read. */
singa_dtype precision_dtype(singa_scope *scope, const singa_recipe *recipe);
bool precision_allows_tf32(singa_scope *scope, const singa_recipe *recipe);

/* What gradients travel between ranks as. */
singa_dtype transfer_dtype(singa_scope *scope, const singa_recipe *recipe);

/* Two scalars on the device, which are NULL unless the precision needs them. */
struct scaler {
    singa_tensor *scale;
    singa_tensor *good_steps; /* since the scale last changed */
};

struct scaler scaler_create(singa_scope *scope, const singa_recipe *recipe);
/* Moves the scale after a step, unless `skip` is given and true. */
void scaler_update(singa_scope *scope, const singa_recipe *recipe, struct scaler scaler,
                   singa_tensor *overflow, singa_tensor *skip);

singa_tensor *is_not_finite(singa_scope *scope, singa_tensor *x);
/* singa_assign, unless the bool scalar `skip` is given and true. */
void assign_unless(singa_scope *scope, singa_tensor *destination, singa_tensor *source,
                   singa_tensor *skip);

/* ---- The optimizer. Whatever changes between steps is a device tensor, so that a recorded step
 * stays right ---- */

struct state {
    singa_tensor *tensors[1 + MAX_MOMENTS]; /* a weight, then its moments */
    double rate_factor;
    double weight_decay;
};

struct singa_optimizer {
    singa_recipe recipe; /* its groups are valid only while the optimizer is being made */
    const struct optimizer_kind *kind;
    int moments;
    singa_tensor *rate;
    singa_tensor *steps; /* NULL unless the kind counts them */
    struct scaler scaler;
    bool is_scaled; /* the present gradients came through singa_optimizer_backward */
    size_t count;
    struct state states[]; /* those of a group are together */
};

/* singa_optimizer_step, which changes nothing if the bool scalar `skip` is given and true. */
singa_status optimizer_step_unless(singa_scope *scope, singa_optimizer *optimizer,
                                   singa_tensor *skip);

#endif
