/* AdaGrad and RMSProp, as elementwise ops: a plan fuses those that lead to each stored tensor. */
#include "loss/loss.h"
#include "optim.h"
#include "support.h"

/* One weight of an update. Part 0 is the weight itself, and its moments follow. */
struct weight {
    singa_scope *scope;
    const struct update *update;
    int index;
};

static singa_tensor *times(singa_scope *scope, singa_tensor *x, double factor)
{
    return singa_mul(scope, x, singa_scalar(scope, factor));
}

static singa_tensor *part_of(struct weight weight, int part)
{
    return weight.update->outputs[part * weight.update->count + weight.index];
}

static singa_tensor *load(struct weight weight, int part)
{
    return widen(weight.scope, part_of(weight, part));
}

/* Returns what was stored, so that `value` has one reader and needs no memory of its own. */
static singa_tensor *store(struct weight weight, int part, singa_tensor *value)
{
    assign_unless(weight.scope, part_of(weight, part), value,
                  weight.update->inputs[SINGA_INPUT_SKIP]);
    return load(weight, part);
}

/* scale gradient + decay weight */
static singa_tensor *full_gradient(struct weight weight)
{
    singa_scope *scope = weight.scope;
    const struct update *update = weight.update;
    singa_tensor *gradient = widen(scope, update->inputs[SINGA_INPUT_GRADIENTS + weight.index]);
    if (update->inputs[SINGA_INPUT_SCALE])
        gradient = singa_mul(scope, gradient, update->inputs[SINGA_INPUT_SCALE]);
    if (update->weight_decay != 0)
        gradient = singa_add(scope, gradient, times(scope, load(weight, 0), update->weight_decay));
    return gradient;
}

/* gradient / (sqrt(squares) + epsilon) */
static singa_tensor *normalise(singa_scope *scope, singa_tensor *gradient, singa_tensor *squares,
                               double epsilon)
{
    singa_tensor *root = singa_sqrt(scope, squares);
    return singa_div(scope, gradient, singa_add(scope, root, singa_scalar(scope, epsilon)));
}

static void descend(struct weight weight, singa_tensor *direction)
{
    singa_scope *scope = weight.scope;
    singa_tensor *change = singa_mul(scope, direction, weight.update->inputs[SINGA_INPUT_RATE]);
    store(weight, 0, singa_sub(scope, load(weight, 0), change));
}

/* moment = kept moment + value */
static singa_tensor *add_to_moment(struct weight weight, int part, double kept, singa_tensor *value)
{
    singa_scope *scope = weight.scope;
    return store(weight, part, singa_add(scope, times(scope, load(weight, part), kept), value));
}

void adagrad(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    for (int index = 0; index < update->count; index++) {
        singa_mark mark = singa_scope_mark(scope);
        struct weight weight = {scope, update, index};
        singa_tensor *gradient = full_gradient(weight);
        singa_tensor *squares = add_to_moment(weight, 1, 1, singa_mul(scope, gradient, gradient));
        descend(weight, normalise(scope, gradient, squares, recipe->epsilon));
        singa_scope_unwind(scope, mark, NULL);
    }
}

/* The moments are the mean square, then the mean if centered, then the velocity if it has one. */
void rmsprop(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    double alpha = recipe->alpha;
    for (int index = 0; index < update->count; index++) {
        singa_mark mark = singa_scope_mark(scope);
        struct weight weight = {scope, update, index};
        singa_tensor *gradient = full_gradient(weight);
        singa_tensor *square = singa_mul(scope, gradient, gradient);
        square = add_to_moment(weight, 1, alpha, times(scope, square, 1 - alpha));
        if (recipe->centered) {
            singa_tensor *mean = add_to_moment(weight, 2, alpha, times(scope, gradient, 1 - alpha));
            square = singa_sub(scope, square, singa_mul(scope, mean, mean));
        }
        singa_tensor *direction = normalise(scope, gradient, square, recipe->epsilon);
        if (recipe->momentum > 0)
            direction = add_to_moment(weight, update->moments, recipe->momentum, direction);
        descend(weight, direction);
        singa_scope_unwind(scope, mark, NULL);
    }
}
