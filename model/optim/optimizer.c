/* What all optimizers do alike: keep state, clip, and update the weights a chunk at a time.
 * Whatever changes between steps is a device tensor, so that a recorded step stays right. */
#include "optim.h"
#include "support.h"

#include <float.h>
#include <singa/autograd.h>
#include <stdlib.h>

/* PyTorch's guard against dividing by a norm of zero. */
static const double norm_epsilon = 1e-6;

/* A weight, then its moments. */
struct state {
    singa_tensor *tensors[1 + MAX_MOMENTS];
};

struct singa_optimizer {
    singa_recipe recipe;
    const struct optimizer_kind *kind;
    int moments;
    singa_tensor *rate;
    singa_tensor *steps; /* NULL unless the kind counts them */
    size_t count;
    struct state states[];
};

static bool is_trained(singa_member member)
{
    return member.role == SINGA_PARAMETER && singa_requires_grad(member.tensor);
}

static void make_state(singa_scope *scope, singa_optimizer *optimizer, const singa_module *module)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_member member;
    for (size_t index = 0; (member = singa_module_at(module, index)).name; index++) {
        if (!is_trained(member))
            continue;
        singa_tensor **tensors = optimizer->states[optimizer->count++].tensors;
        tensors[0] = singa_retain(member.tensor);
        for (int moment = 1; moment <= optimizer->moments; moment++)
            tensors[moment] = singa_retain(singa_full_like(scope, member.tensor, 0));
    }
    optimizer->rate =
        singa_retain(singa_full(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE, optimizer->recipe.rate));
    if (optimizer->kind->counts_steps)
        optimizer->steps = singa_retain(singa_zeros(scope, SINGA_INT64, SINGA_SCALAR_SHAPE));
    singa_scope_unwind(scope, mark, NULL);
}

singa_optimizer *singa_optimizer_create(singa_scope *scope, const singa_module *module,
                                        const singa_recipe *recipe)
{
    singa_recipe checked;
    if (!present(scope, module, "module") || recipe_read(scope, &checked, recipe) != SINGA_OK)
        return NULL;
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "an optimizer cannot be made while recording");
    size_t count = 0;
    for (size_t index = 0; singa_module_at(module, index).name; index++)
        count += is_trained(singa_module_at(module, index));

    const struct optimizer_kind *kind = catalog_find(scope, &optimizer_catalog, checked.optimizer);
    singa_optimizer *optimizer =
        allocate(scope, 1, sizeof *optimizer + count * sizeof(struct state));
    if (!optimizer)
        return NULL;
    if (checked.momentum > 0 && !kind->has_momentum)
        singa_log_message(SINGA_LOG_WARNING, "the momentum has no effect on %s", kind->name);
    optimizer->recipe = checked;
    optimizer->kind = kind;
    optimizer->moments = kind->moments + (kind->has_momentum && checked.momentum > 0);
    make_state(scope, optimizer, module);
    if (failed(scope)) {
        singa_optimizer_destroy(optimizer);
        return NULL;
    }
    return optimizer;
}

void singa_optimizer_destroy(singa_optimizer *optimizer)
{
    if (!optimizer)
        return;
    for (size_t index = 0; index < optimizer->count; index++)
        for (int part = 0; part <= optimizer->moments; part++)
            singa_release(optimizer->states[index].tensors[part]);
    singa_release(optimizer->rate);
    singa_release(optimizer->steps);
    free(optimizer);
}

singa_status singa_optimizer_set_rate(singa_scope *scope, singa_optimizer *optimizer, double rate)
{
    if (!present(scope, optimizer, "optimizer"))
        return singa_scope_status(scope);
    if (!(rate >= 0 && rate <= FLT_MAX))
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the learning rate cannot be %g", rate);
    float value = (float)rate;
    return singa_write(scope, optimizer->rate, &value, sizeof value);
}

static singa_tensor *gradient_at(const singa_optimizer *optimizer, size_t index)
{
    return singa_grad(optimizer->states[index].tensors[0]);
}

/* min(1, clip / the norm of all gradients) */
static singa_tensor *clipping_scale(singa_scope *scope, const singa_optimizer *optimizer)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *total = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    for (size_t index = 0; index < optimizer->count; index++) {
        if (!gradient_at(optimizer, index))
            continue;
        singa_tensor *gradient = singa_cast(scope, gradient_at(optimizer, index), SINGA_FLOAT32);
        singa_tensor *squares = singa_mul(scope, gradient, gradient);
        total = singa_add(scope, total, singa_sum(scope, squares, SINGA_ALL_AXES, false));
        total = singa_scope_unwind(scope, mark, total);
    }
    singa_tensor *norm =
        singa_add(scope, singa_sqrt(scope, total), singa_scalar(scope, norm_epsilon));
    singa_tensor *scale = singa_div(scope, singa_scalar(scope, optimizer->recipe.clip), norm);
    return singa_minimum(scope, scale, singa_scalar(scope, 1));
}

/* Gathers the next chunk of weights that have a gradient, and returns where it stopped. */
static size_t gather(const singa_optimizer *optimizer, size_t next, struct update *update)
{
    const struct state *chunk[SINGA_MAX_STEP_WEIGHTS];
    int count = 0;
    for (; next < optimizer->count && count < SINGA_MAX_STEP_WEIGHTS; next++)
        if (gradient_at(optimizer, next))
            chunk[count++] = &optimizer->states[next];

    update->count = count;
    for (int index = 0; index < count; index++) {
        update->inputs[SINGA_INPUT_GRADIENTS + index] = singa_grad(chunk[index]->tensors[0]);
        for (int part = 0; part <= update->moments; part++)
            update->outputs[part * count + index] = chunk[index]->tensors[part];
    }
    return next;
}

void optimizer_clear_gradients(singa_scope *scope, singa_optimizer *optimizer)
{
    for (size_t index = 0; index < optimizer->count; index++)
        singa_set_grad(scope, optimizer->states[index].tensors[0], NULL);
}

singa_status optimizer_step_unless(singa_scope *scope, singa_optimizer *optimizer,
                                   singa_tensor *skip)
{
    if (!present(scope, optimizer, "optimizer"))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    bool enabled = singa_set_grad_enabled(scope, false);
    if (optimizer->steps) {
        singa_tensor *taken = skip ? singa_logical_not(scope, skip) : singa_scalar(scope, 1);
        singa_assign(scope, optimizer->steps, singa_add(scope, optimizer->steps, taken));
    }

    struct update update = {.moments = optimizer->moments};
    update.inputs[SINGA_INPUT_RATE] = optimizer->rate;
    update.inputs[SINGA_INPUT_SKIP] = skip;
    update.inputs[SINGA_INPUT_STEP] = optimizer->steps;
    if (optimizer->recipe.clip > 0)
        update.inputs[SINGA_INPUT_SCALE] = clipping_scale(scope, optimizer);
    for (size_t next = 0; next < optimizer->count;) {
        next = gather(optimizer, next, &update);
        if (update.count > 0)
            optimizer->kind->update(scope, &optimizer->recipe, &update);
    }

    optimizer_clear_gradients(scope, optimizer);
    singa_set_grad_enabled(scope, enabled);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_optimizer_step(singa_scope *scope, singa_optimizer *optimizer)
{
    return optimizer_step_unless(scope, optimizer, NULL);
}
