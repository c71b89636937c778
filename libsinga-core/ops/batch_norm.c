/* Batch normalisation and its gradient. */
#include "ops/op.h"

static int64_t values_per_channel(const singa_tensor *x)
{
    singa_shape shape = shape_of(x);
    shape.sizes[1] = 1;
    return shape_count(&shape);
}

static bool expect_batch(const struct call *call, const singa_tensor *x)
{
    const singa_batch_norm_parameters *norm = &call->parameters.batch_norm;
    if (rank_of(x) < 2)
        return call_fail(call, "the input must be [N, C, ...], but is %s", SHAPE_TEXT(x));
    if (!(norm->epsilon >= 0))
        return call_fail(call, "epsilon is %g, but must not be negative", norm->epsilon);
    if (!norm->frozen && values_per_channel(x) < 2)
        return call_fail(call,
                         "training needs more than one value a channel, but the input is %s; use a "
                         "larger batch, or evaluation mode",
                         SHAPE_TEXT(x));
    return expect_float(call, x, "the input");
}

static bool expect_per_channel_outputs(struct call *call, const singa_tensor *x)
{
    singa_dtype dtype = singa_dtype_arithmetic(dtype_of(x));
    return expect_output(call, 1, dtype, SINGA_SHAPE(size_of(x, 1)), ROW_MAJOR) &&
           expect_output(call, 2, dtype, SINGA_SHAPE(size_of(x, 1)), ROW_MAJOR);
}

static bool check_batch_norm(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    bool frozen = call->parameters.batch_norm.frozen;
    if (frozen != !!call->inputs[SINGA_INPUT_MEAN] ||
        frozen != !!call->inputs[SINGA_INPUT_VARIANCE] ||
        (frozen && (call->outputs[1] || call->outputs[2])))
        return call_fail(call, "the mean and variance are inputs when frozen, and else outputs");
    return expect_batch(call, x) && expect_per_channel(call, x, 1, "the weight") &&
           expect_per_channel(call, x, SINGA_INPUT_BIAS, "the bias") &&
           expect_per_channel(call, x, SINGA_INPUT_MEAN, "the mean") &&
           expect_per_channel(call, x, SINGA_INPUT_VARIANCE, "the variance") &&
           expect_output(call, 0, dtype_of(x), shape_of(x), CHANNELS_LAST) &&
           (frozen || expect_per_channel_outputs(call, x)) && expect_epilogue(call);
}

static bool check_gradient(struct call *call)
{
    const singa_tensor *x = call->inputs[1];
    if (call->parameters.activation)
        return call_fail(call, "there is no epilogue, so the activation must be 0");
    return expect_batch(call, x) &&
           expect_operand(call, call->inputs[0], "the gradient", dtype_of(x), shape_of(x)) &&
           expect_per_channel(call, x, 2, "the weight") &&
           expect_per_channel(call, x, 3, "the mean") &&
           expect_per_channel(call, x, 4, "the variance") &&
           expect_operand(call, call->inputs[SINGA_INPUT_GRADIENT_GATE], "the gate", dtype_of(x),
                          shape_of(x)) &&
           expect_output(call, 0, dtype_of(x), shape_of(x), CHANNELS_LAST) &&
           expect_per_channel_outputs(call, x);
}

static singa_axes batch_axes(const singa_tensor *x)
{
    singa_axes axes = {0};
    for (int axis = 0; axis < rank_of(x); axis++)
        if (axis != 1)
            axes.axes[axes.count++] = axis;
    return axes;
}

static singa_tensor *inverse_deviation(const struct call *call, singa_tensor *variance)
{
    singa_tensor *epsilon = singa_scalar(call->scope, call->parameters.batch_norm.epsilon);
    return singa_rsqrt(call->scope, singa_add(call->scope, variance, epsilon));
}

static void decompose_batch_norm(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *x = call->inputs[0];
    int rank = rank_of(x);
    singa_tensor *mean = call->inputs[SINGA_INPUT_MEAN];
    singa_tensor *variance = call->inputs[SINGA_INPUT_VARIANCE];
    bool frozen = call->parameters.batch_norm.frozen;

    if (!frozen)
        mean = singa_mean(scope, x, batch_axes(x), false);
    singa_tensor *centred = singa_sub(scope, x, per_channel(scope, mean, rank));
    if (!frozen) {
        /* A large mean is found only roughly at first; what it leaves over corrects it. */
        singa_tensor *rest = singa_mean(scope, centred, batch_axes(x), false);
        centred = singa_sub(scope, centred, per_channel(scope, rest, rank));
        variance = singa_mean(scope, singa_mul(scope, centred, centred), batch_axes(x), false);
        singa_assign(scope, call->outputs[1], singa_add(scope, mean, rest));
        singa_assign(scope, call->outputs[2], variance);
    }
    singa_tensor *scale = singa_mul(scope, call->inputs[1], inverse_deviation(call, variance));
    singa_tensor *scaled = singa_mul(scope, centred, per_channel(scope, scale, rank));
    finish_with_epilogue(call, scaled, per_channel(scope, call->inputs[SINGA_INPUT_BIAS], rank));
}

/* dx = weight / deviation * (dy - mean(dy) - normalised * mean(dy * normalised)) */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *dy = call->inputs[0];
    singa_tensor *x = call->inputs[1];
    singa_tensor *gate = call->inputs[SINGA_INPUT_GRADIENT_GATE];
    int rank = rank_of(x);
    if (gate)
        dy = map_into(scope, SINGA_FN_GATE, dy, gate, NULL, NULL);

    singa_tensor *inverse = inverse_deviation(call, call->inputs[4]);
    singa_tensor *centred = singa_sub(scope, x, per_channel(scope, call->inputs[3], rank));
    singa_tensor *normalised = singa_mul(scope, centred, per_channel(scope, inverse, rank));
    singa_tensor *dweight =
        singa_sum(scope, singa_mul(scope, dy, normalised), batch_axes(x), false);
    singa_tensor *dbias = singa_sum(scope, dy, batch_axes(x), false);
    if (!call->parameters.batch_norm.frozen) {
        singa_tensor *shared = singa_mul(scope, normalised, per_channel(scope, dweight, rank));
        shared = singa_add(scope, shared, per_channel(scope, dbias, rank));
        shared = singa_div(scope, shared, singa_scalar(scope, (double)values_per_channel(x)));
        dy = singa_sub(scope, dy, shared);
    }
    singa_tensor *scale = per_channel(scope, singa_mul(scope, call->inputs[2], inverse), rank);
    singa_assign(scope, call->outputs[0], singa_mul(scope, dy, scale));
    singa_assign(scope, call->outputs[1], dweight);
    singa_assign(scope, call->outputs[2], dbias);
}

const struct op_definition op_batch_norm = {
    .name = "batch_norm",
    .parameter_size = sizeof(singa_batch_norm_parameters),
    .input_count = SINGA_INPUT_VARIANCE + 1,
    .output_count = 3,
    .optional_inputs = RESIDUAL_AND_GATE | SLOT(SINGA_INPUT_MEAN) | SLOT(SINGA_INPUT_VARIANCE),
    .aliasing_inputs = SLOT(SINGA_INPUT_RESIDUAL),
    .image_inputs = SLOT(0) | RESIDUAL_AND_GATE,
    .image_outputs = SLOT(0),
    .has_epilogue = true,
    .check = check_batch_norm,
    .decompose = decompose_batch_norm,
};

const struct op_definition op_batch_norm_gradient = {
    .name = "batch_norm_gradient",
    .parameter_size = sizeof(singa_batch_norm_parameters),
    .input_count = SINGA_INPUT_GRADIENT_GATE + 1,
    .output_count = 3,
    .optional_inputs = SLOT(SINGA_INPUT_GRADIENT_GATE),
    .image_inputs = SLOT(0) | SLOT(1) | SLOT(SINGA_INPUT_GRADIENT_GATE),
    .image_outputs = SLOT(0),
    .gate_input = SINGA_INPUT_GRADIENT_GATE,
    .check = check_gradient,
    .decompose = decompose_gradient,
};

/* running = (1 - momentum) running + momentum correction statistic */
static void update_running(singa_scope *scope, singa_tensor *running, singa_tensor *statistic,
                           double momentum, double correction)
{
    bool observed = singa_scope_set_observed(scope, false);
    singa_tensor *kept = singa_mul(scope, running, singa_scalar(scope, 1 - momentum));
    singa_tensor *added = singa_mul(scope, statistic, singa_scalar(scope, momentum * correction));
    singa_assign(scope, running, singa_add(scope, kept, added));
    singa_scope_set_observed(scope, observed);
}

static bool fits_channels(const singa_tensor *x, const singa_tensor *vector)
{
    return vector && rank_of(vector) == 1 && size_of(vector, 0) == singa_tensor_size(x, 1);
}

singa_tensor *singa_batch_norm(singa_scope *scope, singa_tensor *x, singa_tensor *running_mean,
                               singa_tensor *running_variance, singa_tensor *weight,
                               singa_tensor *bias, const singa_batch_norm_options *options)
{
    singa_batch_norm_options chosen = SINGA_BATCH_NORM_DEFAULTS;
    if (singa_merge_options(scope, &chosen, options) != SINGA_OK ||
        !check_tensor(scope, "batch_norm", x))
        return NULL;
    bool tracked = running_mean || running_variance || !chosen.training;
    if (tracked && (!fits_channels(x, running_mean) || !fits_channels(x, running_variance)))
        return refuse(scope,
                      "batch_norm: the input %s needs a running mean and variance with one value "
                      "for each channel (axis 1), but they are %s and %s",
                      SHAPE_TEXT(x), running_mean ? SHAPE_TEXT(running_mean) : "NULL",
                      running_variance ? SHAPE_TEXT(running_variance) : "NULL");

    singa_mark mark = singa_scope_mark(scope);
    singa_batch_norm_parameters norm = {.frozen = !chosen.training, .epsilon = chosen.epsilon};
    singa_tensor *inputs[SINGA_INPUT_VARIANCE + 1] = {x};
    singa_tensor *outputs[3] = {0};
    singa_shape channels = SINGA_SHAPE(singa_tensor_size(x, 1));
    inputs[1] = norm_vector(scope, x, weight, channels, 1);
    inputs[SINGA_INPUT_BIAS] = norm_vector(scope, x, bias, channels, 0);
    if (norm.frozen) {
        inputs[SINGA_INPUT_MEAN] = norm_vector(scope, x, running_mean, channels, 0);
        inputs[SINGA_INPUT_VARIANCE] = norm_vector(scope, x, running_variance, channels, 1);
    }
    apply_many(scope, SINGA_OP_BATCH_NORM, &norm, inputs, COUNT_OF(inputs), outputs, 3);
    if (outputs[1] && tracked) {
        double count = (double)values_per_channel(x);
        update_running(scope, running_mean, outputs[1], chosen.momentum, 1);
        update_running(scope, running_variance, outputs[2], chosen.momentum, count / (count - 1));
    }
    return singa_scope_unwind(scope, mark, outputs[0]);
}
