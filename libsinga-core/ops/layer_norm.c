/* Layer and RMS normalisation, and their gradient. */
#include "ops/op.h"

static bool expect_rows(const struct call *call, const singa_tensor *x)
{
    double epsilon = call->parameters.layer_norm.epsilon;
    return expect_rank(call, x, "the input", 2) && expect_float(call, x, "the input") &&
           (epsilon >= 0 || call_fail(call, "epsilon is %g, but must not be negative", epsilon));
}

static bool check_layer_norm(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    if (call->parameters.activation)
        return call_fail(call, "there is no epilogue, so the activation must be 0");
    return expect_rows(call, x) && expect_per_channel(call, x, 1, "the weight") &&
           expect_per_channel(call, x, 2, "the bias") &&
           expect_output(call, 0, dtype_of(x), shape_of(x), ROW_MAJOR);
}

static bool check_gradient(struct call *call)
{
    const singa_tensor *x = call->inputs[1];
    singa_dtype vector_dtype = singa_dtype_arithmetic(dtype_of(x));
    return expect_rows(call, x) &&
           expect_operand(call, call->inputs[0], "the gradient", dtype_of(x), shape_of(x)) &&
           expect_per_channel(call, x, 2, "the weight") &&
           expect_output(call, 0, dtype_of(x), shape_of(x), ROW_MAJOR) &&
           expect_output(call, 1, vector_dtype, SINGA_SHAPE(size_of(x, 1)), ROW_MAJOR) &&
           expect_output(call, 2, vector_dtype, SINGA_SHAPE(size_of(x, 1)), ROW_MAJOR) &&
           expect_epilogue(call);
}

static singa_tensor *row_mean(singa_scope *scope, singa_tensor *x)
{
    return singa_mean(scope, x, SINGA_AXES(1), true);
}

static singa_tensor *normalise(const struct call *call, singa_tensor *x, singa_tensor **inverse)
{
    singa_scope *scope = call->scope;
    const singa_layer_norm_parameters *norm = &call->parameters.layer_norm;
    /* Twice, since a large mean is found only roughly at first. */
    for (int pass = 0; pass < 2 && !norm->rms; pass++)
        x = singa_sub(scope, x, row_mean(scope, x));
    singa_tensor *variance = row_mean(scope, singa_mul(scope, x, x));
    *inverse = singa_rsqrt(scope, singa_add(scope, variance, singa_scalar(scope, norm->epsilon)));
    return singa_mul(scope, x, *inverse);
}

static void decompose_layer_norm(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *inverse;
    singa_tensor *y = singa_mul(scope, normalise(call, call->inputs[0], &inverse), call->inputs[1]);
    singa_assign(scope, call->outputs[0], singa_add(scope, y, call->inputs[2]));
}

/* With g = dy weight: dx = (g - mean(g) - normalised mean(g normalised)) / deviation */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *dy = call->inputs[0];
    singa_tensor *inverse;
    singa_tensor *normalised = normalise(call, call->inputs[1], &inverse);
    singa_assign(scope, call->outputs[1],
                 singa_sum(scope, singa_mul(scope, dy, normalised), SINGA_AXES(0), false));
    singa_assign(scope, call->outputs[2], singa_sum(scope, dy, SINGA_AXES(0), false));

    singa_tensor *g = singa_mul(scope, dy, call->inputs[2]);
    singa_tensor *shared =
        singa_mul(scope, normalised, row_mean(scope, singa_mul(scope, g, normalised)));
    if (!call->parameters.layer_norm.rms)
        shared = singa_add(scope, shared, row_mean(scope, g));
    finish_with_epilogue(call, singa_mul(scope, singa_sub(scope, g, shared), inverse), NULL);
}

const struct op_definition op_layer_norm = {
    .name = "layer_norm",
    .parameter_size = sizeof(singa_layer_norm_parameters),
    .input_count = 3,
    .output_count = 1,
    .saves_state = true,
    .check = check_layer_norm,
    .decompose = decompose_layer_norm,
};

const struct op_definition op_layer_norm_gradient = {
    .name = "layer_norm_gradient",
    .parameter_size = sizeof(singa_layer_norm_parameters),
    .input_count = SINGA_INPUT_GATE + 1,
    .output_count = 3,
    .optional_inputs = RESIDUAL_AND_GATE,
    .aliasing_inputs = SLOT(SINGA_INPUT_RESIDUAL),
    .has_epilogue = true,
    .reads_state = true,
    .check = check_gradient,
    .decompose = decompose_gradient,
};

singa_tensor *norm_vector(singa_scope *scope, const singa_tensor *x, singa_tensor *vector,
                          singa_shape shape, double otherwise)
{
    singa_dtype dtype = singa_tensor_dtype(x) == SINGA_FLOAT64 ? SINGA_FLOAT64 : SINGA_FLOAT32;
    return vector ? singa_cast(scope, vector, dtype) : singa_full(scope, dtype, shape, otherwise);
}

static singa_tensor *norm(singa_scope *scope, singa_tensor *x, int axes, singa_tensor *weight,
                          singa_tensor *bias, singa_layer_norm_parameters parameters)
{
    const char *name = parameters.rms ? "rms_norm" : "layer_norm";
    if (!check_tensor(scope, name, x))
        return NULL;
    if (axes < 1 || axes > rank_of(x))
        return refuse(scope, "%s: cannot normalise the last %d axes of %s", name, axes,
                      SHAPE_TEXT(x));
    singa_shape leading = shape_of(x);
    singa_shape trailing = {.rank = axes};
    leading.rank -= axes;
    for (int axis = 0; axis < axes; axis++)
        trailing.sizes[axis] = size_of(x, leading.rank + axis);

    singa_mark mark = singa_scope_mark(scope);
    singa_shape matrix = SINGA_SHAPE(shape_count(&leading), shape_count(&trailing));
    singa_tensor *inputs[] = {singa_reshape(scope, x, matrix),
                              norm_vector(scope, x, weight, trailing, 1),
                              norm_vector(scope, x, bias, trailing, 0)};
    for (int slot = 1; slot <= 2; slot++) {
        if (inputs[slot] && !shape_equal(&inputs[slot]->view.shape, &trailing))
            return refuse(scope, "%s: the %s has the shape %s, but the input %s needs %s", name,
                          slot == 1 ? "weight" : "bias", SHAPE_TEXT(inputs[slot]), SHAPE_TEXT(x),
                          singa_format_shape(trailing).text);
        inputs[slot] = singa_flatten(scope, inputs[slot], 0);
    }
    singa_tensor *y = apply_into(scope, SINGA_OP_LAYER_NORM, &parameters, inputs, 3, NULL);
    return singa_scope_unwind(scope, mark, singa_reshape(scope, y, shape_of(x)));
}

singa_tensor *singa_layer_norm(singa_scope *scope, singa_tensor *x, int axis_count,
                               singa_tensor *weight, singa_tensor *bias, double epsilon)
{
    return norm(scope, x, axis_count, weight, bias,
                (singa_layer_norm_parameters){.epsilon = epsilon});
}

singa_tensor *singa_rms_norm(singa_scope *scope, singa_tensor *x, int axis_count,
                             singa_tensor *weight, double epsilon)
{
    singa_layer_norm_parameters parameters = {.rms = true, .epsilon = epsilon};
    return norm(scope, x, axis_count, weight, NULL, parameters);
}
