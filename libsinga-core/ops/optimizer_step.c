/* The optimizer steps, which update several weights in one call. */
#include "ops/op.h"

#include <math.h>

static bool check_step(struct call *call, int count, int moments, bool counts_steps)
{
    singa_tensor *const *inputs = call->inputs;
    if (count < 1 || count > SINGA_MAX_STEP_WEIGHTS ||
        call->input_count != SINGA_INPUT_GRADIENTS + count ||
        call->output_count != (1 + moments) * count)
        return call_fail(call, "%d inputs and %d outputs do not fit %d weights (1 to %d)",
                         call->input_count, call->output_count, count, SINGA_MAX_STEP_WEIGHTS);
    if (counts_steps != !!inputs[SINGA_INPUT_STEP])
        return call_fail(call, "the step number must be %s", counts_steps ? "given" : "absent");

    singa_shape scalar = SINGA_SCALAR_SHAPE;
    if (!expect_operand(call, inputs[SINGA_INPUT_RATE], "the rate", SINGA_FLOAT32, scalar) ||
        !expect_operand(call, inputs[SINGA_INPUT_SCALE], "the scale", SINGA_FLOAT32, scalar) ||
        !expect_operand(call, inputs[SINGA_INPUT_SKIP], "the skip flag", SINGA_BOOL, scalar) ||
        !expect_operand(call, inputs[SINGA_INPUT_STEP], "the step number", SINGA_INT64, scalar))
        return false;
    for (int slot = 0; slot < call->output_count; slot++) {
        const singa_tensor *gradient = inputs[SINGA_INPUT_GRADIENTS + slot % count];
        if (!call->outputs[slot])
            return call_fail(call, "every weight and moment must be given");
        if (!expect_float(call, gradient, "a gradient") ||
            !expect_operand(call, call->outputs[slot], "a weight or moment", dtype_of(gradient),
                            shape_of(gradient)))
            return false;
    }
    return true;
}

static bool check_sgd(struct call *call)
{
    const singa_sgd_parameters *sgd = &call->parameters.sgd;
    return check_step(call, sgd->count, sgd->momentum != 0, false);
}

static bool check_adam(struct call *call)
{
    return check_step(call, call->parameters.adam.count, 2, true);
}

static singa_tensor *times(singa_scope *scope, singa_tensor *x, double factor)
{
    return singa_mul(scope, x, singa_scalar(scope, factor));
}

/* A weight or moment, in the type that the arithmetic is done in. */
static singa_tensor *load(const struct call *call, int slot)
{
    singa_tensor *tensor = call->outputs[slot];
    return singa_cast(call->scope, tensor, singa_dtype_arithmetic(dtype_of(tensor)));
}

static void store(const struct call *call, int slot, singa_tensor *value)
{
    singa_tensor *skip = call->inputs[SINGA_INPUT_SKIP];
    if (skip)
        value = singa_where(call->scope, skip, call->outputs[slot], value);
    singa_assign(call->scope, call->outputs[slot], value);
}

/* scale gradient + decay weight */
static singa_tensor *full_gradient(const struct call *call, int index, double decay)
{
    singa_scope *scope = call->scope;
    singa_tensor *gradient = call->inputs[SINGA_INPUT_GRADIENTS + index];
    if (call->inputs[SINGA_INPUT_SCALE])
        gradient = singa_mul(scope, gradient, call->inputs[SINGA_INPUT_SCALE]);
    if (decay != 0)
        gradient = singa_add(scope, gradient, times(scope, load(call, index), decay));
    return gradient;
}

static void decompose_sgd(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_sgd_parameters *sgd = &call->parameters.sgd;
    for (int index = 0; index < sgd->count; index++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *change = full_gradient(call, index, sgd->weight_decay);
        if (sgd->momentum != 0) {
            singa_tensor *velocity = load(call, sgd->count + index);
            velocity = singa_add(scope, times(scope, velocity, sgd->momentum), change);
            change = sgd->nesterov ? singa_add(scope, change, times(scope, velocity, sgd->momentum))
                                   : velocity;
            store(call, sgd->count + index, velocity);
        }
        change = singa_mul(scope, change, call->inputs[SINGA_INPUT_RATE]);
        store(call, index, singa_sub(scope, load(call, index), change));
        singa_scope_unwind(scope, mark, NULL);
    }
}

/* Moves the moment towards `value`, and returns it divided by 1 - beta^step. */
static singa_tensor *update_moment(const struct call *call, int slot, singa_tensor *value,
                                   double beta)
{
    singa_scope *scope = call->scope;
    singa_tensor *moment = times(scope, load(call, slot), beta);
    moment = singa_add(scope, moment, times(scope, value, 1 - beta));
    store(call, slot, moment);

    /* As -expm1(step log beta), since float32 holds a beta near 1 too coarsely. */
    singa_tensor *step =
        singa_cast(scope, call->inputs[SINGA_INPUT_STEP], singa_tensor_dtype(moment));
    singa_tensor *correction = singa_neg(scope, singa_expm1(scope, times(scope, step, log(beta))));
    return singa_div(scope, moment, correction);
}

static void decompose_adam(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_adam_parameters *adam = &call->parameters.adam;
    for (int index = 0; index < adam->count; index++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *gradient =
            full_gradient(call, index, adam->decoupled ? 0 : adam->weight_decay);
        singa_tensor *square = singa_mul(scope, gradient, gradient);
        singa_tensor *first = update_moment(call, adam->count + index, gradient, adam->beta1);
        singa_tensor *second = update_moment(call, 2 * adam->count + index, square, adam->beta2);

        singa_tensor *root = singa_sqrt(scope, second);
        singa_tensor *change =
            singa_div(scope, first, singa_add(scope, root, singa_scalar(scope, adam->epsilon)));
        if (adam->decoupled && adam->weight_decay != 0)
            change = singa_add(scope, change, times(scope, load(call, index), adam->weight_decay));
        change = singa_mul(scope, change, call->inputs[SINGA_INPUT_RATE]);
        store(call, index, singa_sub(scope, load(call, index), change));
        singa_scope_unwind(scope, mark, NULL);
    }
}

#define OPTIONAL_SCALARS (SLOT(SINGA_INPUT_SCALE) | SLOT(SINGA_INPUT_SKIP) | SLOT(SINGA_INPUT_STEP))

const struct op_definition op_sgd_step = {
    .name = "sgd_step",
    .parameter_size = sizeof(singa_sgd_parameters),
    .input_count = ANY_COUNT,
    .output_count = ANY_COUNT,
    .optional_inputs = OPTIONAL_SCALARS,
    .updates_outputs = true,
    .check = check_sgd,
    .decompose = decompose_sgd,
};

const struct op_definition op_adam_step = {
    .name = "adam_step",
    .parameter_size = sizeof(singa_adam_parameters),
    .input_count = ANY_COUNT,
    .output_count = ANY_COUNT,
    .optional_inputs = OPTIONAL_SCALARS,
    .updates_outputs = true,
    .check = check_adam,
    .decompose = decompose_adam,
};
