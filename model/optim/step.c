/* What all optimizers do alike in a step: unscale, clip, and update the weights a chunk at a time.
 */
#include "optim.h"
#include "support.h"

#include <singa/autograd.h>
#include <singa/functions.h>

/* PyTorch's guard against dividing by a norm of zero. */
static const double norm_epsilon = 1e-6;

/* ---- Gradients ---- */

static singa_tensor *gradient_at(const singa_optimizer *optimizer, size_t index)
{
    return singa_grad(optimizer->states[index].tensors[0]);
}

singa_status singa_optimizer_backward(singa_scope *scope, singa_optimizer *optimizer,
                                      singa_tensor *loss)
{
    if (!present(scope, optimizer, "optimizer") || !present(scope, loss, "loss"))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *scale = optimizer->scaler.scale;
    singa_backward(scope, scale ? singa_mul(scope, loss, scale) : loss);
    optimizer->is_scaled = true;
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_optimizer_clear_gradients(singa_scope *scope, singa_optimizer *optimizer)
{
    if (!optimizer)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the optimizer is NULL");
    for (size_t index = 0; index < optimizer->count; index++)
        singa_set_grad(scope, optimizer->states[index].tensors[0], NULL);
    optimizer->is_scaled = false;
    return singa_scope_status(scope);
}

/* In these three, `factor` is one that the gradients are still owed, or NULL for 1. */
static singa_tensor *scaled(singa_scope *scope, singa_tensor *x, singa_tensor *factor)
{
    return factor ? singa_mul(scope, x, factor) : x;
}

static singa_tensor *gradient_norm(singa_scope *scope, const singa_optimizer *optimizer,
                                   singa_tensor *factor)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *total = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    for (size_t index = 0; index < optimizer->count; index++) {
        if (!gradient_at(optimizer, index))
            continue;
        singa_tensor *gradient = singa_cast(scope, gradient_at(optimizer, index), SINGA_FLOAT32);
        gradient = scaled(scope, gradient, factor);
        singa_tensor *squares = singa_mul(scope, gradient, gradient);
        total = singa_add(scope, total, singa_sum(scope, squares, SINGA_ALL_AXES, false));
        total = singa_scope_unwind(scope, mark, total);
    }
    return singa_sqrt(scope, total);
}

static void clip_values(singa_scope *scope, const singa_optimizer *optimizer, singa_tensor *factor)
{
    double limit = optimizer->recipe.clip_value;
    for (size_t index = 0; index < optimizer->count; index++) {
        singa_tensor *gradient = gradient_at(optimizer, index);
        if (!gradient)
            continue;
        singa_mark mark = singa_scope_mark(scope);
        singa_assign(scope, gradient,
                     singa_clamp(scope, scaled(scope, gradient, factor), -limit, limit));
        singa_scope_unwind(scope, mark, NULL);
    }
}

/* min(1, limit / norm) */
static singa_tensor *clipping_factor(singa_scope *scope, singa_tensor *norm, double limit)
{
    norm = singa_add(scope, norm, singa_scalar(scope, norm_epsilon));
    return singa_minimum(scope, singa_div(scope, singa_scalar(scope, limit), norm),
                         singa_scalar(scope, 1));
}

/* Unscales and clips, through the update's scale where it can, which saves a pass over memory. */
static void condition_gradients(singa_scope *scope, const singa_optimizer *optimizer,
                                struct update *update)
{
    const singa_recipe *recipe = &optimizer->recipe;
    singa_tensor *factor = NULL;
    singa_tensor *norm = NULL;
    if (optimizer->scaler.scale) {
        singa_tensor *skip = update->inputs[SINGA_INPUT_SKIP];
        factor = singa_reciprocal(scope, optimizer->scaler.scale);
        norm = gradient_norm(scope, optimizer, factor);
        singa_tensor *overflow = is_not_finite(scope, norm);
        scaler_update(scope, recipe, optimizer->scaler, overflow, skip);
        update->inputs[SINGA_INPUT_SKIP] =
            skip ? singa_logical_or(scope, skip, overflow) : overflow;
    }
    if (recipe->clip_value > 0) {
        clip_values(scope, optimizer, factor);
        factor = NULL;
        norm = NULL;
    }
    if (recipe->clip > 0) {
        norm = norm ? norm : gradient_norm(scope, optimizer, NULL);
        factor = scaled(scope, clipping_factor(scope, norm, recipe->clip), factor);
    }
    update->inputs[SINGA_INPUT_SCALE] = factor;
}

/* ---- The update ---- */

static bool same_settings(const struct state *first, const struct state *second)
{
    return first->rate_factor == second->rate_factor && first->weight_decay == second->weight_decay;
}

/* Gathers the next chunk of weights that have a gradient, and returns where it stopped. */
static size_t gather(const singa_optimizer *optimizer, size_t next, struct update *update)
{
    const struct state *first = &optimizer->states[next];
    const struct state *chunk[SINGA_MAX_STEP_WEIGHTS];
    int count = 0;
    for (; next < optimizer->count && count < SINGA_MAX_STEP_WEIGHTS &&
           same_settings(first, &optimizer->states[next]);
         next++)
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

static void update_weights(singa_scope *scope, const singa_optimizer *optimizer,
                           struct update *update)
{
    for (size_t next = 0; next < optimizer->count;) {
        const struct state *first = &optimizer->states[next];
        next = gather(optimizer, next, update);
        if (update->count == 0)
            continue;
        singa_tensor *factor =
            first->rate_factor == 1 ? NULL : singa_scalar(scope, first->rate_factor);
        update->inputs[SINGA_INPUT_RATE] = scaled(scope, optimizer->rate, factor);
        update->weight_decay = first->weight_decay;
        optimizer->kind->update(scope, &optimizer->recipe, update);
    }
}

/* Dividing them by the scale would stall the training in silence. */
static bool has_unscaled_gradients(const singa_optimizer *optimizer)
{
    if (!optimizer->scaler.scale || optimizer->is_scaled)
        return false;
    for (size_t index = 0; index < optimizer->count; index++)
        if (gradient_at(optimizer, index))
            return true;
    return false;
}

singa_status optimizer_step_unless(singa_scope *scope, singa_optimizer *optimizer,
                                   singa_tensor *skip)
{
    if (!present(scope, optimizer, "optimizer"))
        return singa_scope_status(scope);
    if (has_unscaled_gradients(optimizer))
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "with the precision f16, gradients must come from "
                          "singa_optimizer_backward, which scales the loss");
    singa_mark mark = singa_scope_mark(scope);
    bool enabled = singa_set_grad_enabled(scope, false);
    struct update update = {.moments = optimizer->moments};
    update.inputs[SINGA_INPUT_SKIP] = skip;
    update.inputs[SINGA_INPUT_STEP] = optimizer->steps;
    condition_gradients(scope, optimizer, &update);
    if (optimizer->steps) {
        skip = update.inputs[SINGA_INPUT_SKIP];
        singa_tensor *taken = skip ? singa_logical_not(scope, skip) : singa_scalar(scope, 1);
        singa_assign(scope, optimizer->steps, singa_add(scope, optimizer->steps, taken));
    }
    update_weights(scope, optimizer, &update);

    singa_optimizer_clear_gradients(scope, optimizer);
    singa_set_grad_enabled(scope, enabled);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_optimizer_step(singa_scope *scope, singa_optimizer *optimizer)
{
    return optimizer_step_unless(scope, optimizer, NULL);
}
