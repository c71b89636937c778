/* Normalisations. */
#include "onnx/ops/network.h"

enum { X, SCALE, BIAS, MEAN, VARIANCE };

static double epsilon_of(const struct onnx_call *call)
{
    return onnx_real(call->node, "epsilon", 1e-5F);
}

static bool was_saved_for_training(const struct onnx_node *node)
{
    if (node->opset < 7)
        return !onnx_integer(node, "is_test", 0);
    return node->opset < 14 ? node->output_count > 1 : onnx_integer(node, "training_mode", 0);
}

/* The outputs after Y: the two running statistics, and before opset 14 the batch's own. */
static void set_statistics(singa_scope *scope, struct onnx_call *call, singa_tensor *const *inputs,
                           const singa_batch_norm_options *options)
{
    singa_tensor *x = singa_detach(scope, inputs[X]);
    singa_axes others = axes_between(1, singa_tensor_rank(x));
    others.axes[0] = 0;
    for (int slot = MEAN; slot <= VARIANCE; slot++) {
        singa_tensor *old = inputs[slot];
        singa_tensor *batch = old;
        if (options->training)
            batch = slot == MEAN ? singa_mean(scope, x, others, false)
                                 : singa_var(scope, x, others, 0, false);
        singa_tensor *moved = ADD(old, MUL(SUB(batch, old), NUMBER(options->momentum)));
        singa_shape shape = singa_tensor_shape(onnx_input(call, slot));
        onnx_set_output(call, slot - 2, singa_reshape(scope, cast_like(scope, moved, old), shape));
        onnx_set_output(call, slot, singa_reshape(scope, cast_like(scope, batch, old), shape));
    }
}

static singa_tensor *run_batch_norm(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    singa_tensor *x = float_input(call, X);
    singa_tensor *inputs[VARIANCE + 1];
    /* Unless `spatial`, each cell of a sample is a channel of its own. */
    bool is_spatial = onnx_integer(node, "spatial", 1);
    for (int slot = X; slot <= VARIANCE; slot++) {
        inputs[slot] = float_input(call, slot);
        if (!is_spatial)
            inputs[slot] = singa_flatten(scope, inputs[slot], slot == X);
    }
    if (singa_tensor_rank(x) == 1)
        inputs[X] = singa_unsqueeze(scope, x, 1);

    singa_batch_norm_options options = SINGA_BATCH_NORM_DEFAULTS;
    options.epsilon = epsilon_of(call);
    options.momentum = 1 - onnx_real(node, "momentum", 0.9F);
    options.training =
        was_saved_for_training(node) &&
        (call->mode == SINGA_TRAINING || onnx_input_source(call, MEAN) == ONNX_COMPUTED);
    if (node->output_count > 1)
        set_statistics(scope, call, inputs, &options);
    bool is_state = onnx_input_source(call, MEAN) == ONNX_STATE &&
                    onnx_input_source(call, VARIANCE) == ONNX_STATE;
    if (options.training && !is_state)
        inputs[MEAN] = inputs[VARIANCE] = NULL;
    singa_tensor *y = singa_batch_norm(scope, inputs[X], inputs[MEAN], inputs[VARIANCE],
                                       inputs[SCALE], inputs[BIAS], &options);
    return singa_tensor_rank(y) == singa_tensor_rank(x)
               ? y
               : singa_reshape(scope, y, singa_tensor_shape(x));
}

static singa_tensor *run_instance_norm(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, X);
    return singa_group_norm(scope, x, singa_tensor_size(x, 1), float_input(call, SCALE),
                            float_input(call, BIAS), epsilon_of(call));
}

static singa_tensor *run_group_norm(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, X);
    int64_t groups = onnx_integer(call->node, "num_groups", 0);
    singa_tensor *inputs[] = {x, float_input(call, SCALE), float_input(call, BIAS)};
    /* Before opset 21, the channels of a group share their scale and bias. */
    for (int slot = SCALE; slot <= BIAS && call->node->opset < 21 && groups > 0; slot++) {
        require_shape(scope, inputs[slot], "the scale or bias", SINGA_SHAPE(groups));
        singa_shape shape = SINGA_SHAPE(groups, singa_tensor_size(x, 1) / groups);
        singa_tensor *spread = singa_expand(scope, singa_unsqueeze(scope, inputs[slot], 1), shape);
        inputs[slot] = singa_flatten(scope, spread, 0);
    }
    return singa_group_norm(scope, x, groups, inputs[SCALE], inputs[BIAS], epsilon_of(call));
}

static bool covers_last_axes(const singa_tensor *vector, const singa_tensor *x, int count)
{
    bool covers = singa_tensor_rank(vector) == count;
    for (int axis = -count; covers && axis < 0; axis++)
        covers = singa_tensor_size(vector, axis) == singa_tensor_size(x, axis);
    return covers || !vector;
}

enum { CENTRED, ROOT_MEAN_SQUARE };

static singa_tensor *run_layer_norm(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, X);
    singa_tensor *scale = float_input(call, SCALE);
    singa_tensor *bias = float_input(call, BIAS);
    double epsilon = epsilon_of(call);
    int rank = singa_tensor_rank(x);
    singa_axes axes =
        axes_between(onnx_axis(scope, onnx_integer(call->node, "axis", -1), rank), rank);
    if (call->node->output_count > 1) {
        singa_tensor *stashed = singa_cast(scope, x, SINGA_FLOAT32);
        singa_tensor *variance = singa_var(scope, stashed, axes, 0, true);
        onnx_set_output(call, 1, singa_mean(scope, stashed, axes, true));
        onnx_set_output(call, 2, singa_rsqrt(scope, ADD(variance, NUMBER(epsilon))));
    }

    bool is_fused = covers_last_axes(scale, x, axes.count) && covers_last_axes(bias, x, axes.count);
    singa_tensor *weight = is_fused ? scale : NULL;
    singa_tensor *y =
        call->node->op->variant == CENTRED
            ? singa_layer_norm(scope, x, axes.count, weight, is_fused ? bias : NULL, epsilon)
            : singa_rms_norm(scope, x, axes.count, weight, epsilon);
    if (singa_tensor_dtype(scale) != singa_tensor_dtype(x))
        y = cast_like(scope, y, scale);
    if (is_fused)
        return y;
    y = MUL(y, singa_expand(scope, scale, singa_tensor_shape(x)));
    return bias ? ADD(y, singa_expand(scope, bias, singa_tensor_shape(x))) : y;
}

static singa_tensor *run_lp_norm(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, X);
    singa_tensor *wide = widened(scope, x);
    int axis = onnx_axis(scope, onnx_integer(call->node, "axis", -1), singa_tensor_rank(x));
    double order = (double)onnx_integer(call->node, "p", 2);
    singa_tensor *norm = singa_norm(scope, wide, order, SINGA_AXES(axis), true);
    return cast_like(scope, DIV(wide, WHERE(singa_eq(scope, norm, NUMBER(0)), NUMBER(1), norm)), x);
}

static singa_tensor *run_mean_variance_norm(singa_scope *scope, struct onnx_call *call)
{
    static const int64_t all_but_channels[] = {0, 2, 3};
    singa_tensor *x = float_input(call, X);
    struct onnx_integers listed = onnx_integers(call->node, "axes");
    if (!listed.values)
        listed = (struct onnx_integers){COUNT_OF(all_but_channels), all_but_channels};
    singa_shape numbers = onnx_shape(scope, listed);
    singa_axes axes = {.count = numbers.rank};
    for (int index = 0; index < axes.count; index++)
        axes.axes[index] = onnx_axis(scope, numbers.sizes[index], singa_tensor_rank(x));

    singa_tensor *wide = widened(scope, x);
    singa_tensor *deviation = singa_std(scope, wide, axes, 0, true);
    singa_tensor *epsilon = NUMBER(onnx_real(call->node, "epsilon", 1e-9F));
    return cast_like(
        scope, DIV(SUB(wide, singa_mean(scope, wide, axes, true)), ADD(deviation, epsilon)), x);
}

/* A window of an even size reaches further ahead in ONNX, and further back in the core. */
static singa_tensor *run_response_norm(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    singa_tensor *x = float_input(call, X);
    int64_t size = onnx_integer(node, "size", 0);
    singa_tensor *y = singa_local_response_norm(
        scope, size % 2 ? x : singa_flip(scope, x, 1), size, onnx_real(node, "alpha", 1e-4F),
        onnx_real(node, "beta", 0.75), onnx_real(node, "bias", 1));
    return size % 2 ? y : singa_flip(scope, y, 1);
}

/* clang-format off */
#define EPSILON_RULE {.name = "epsilon", .kind = ONNX_REAL}
#define STASH_RULE {.name = "stash_type", .kind = ONNX_INTEGER, .choices = "1"}
/* clang-format on */

static const struct onnx_rule batch_rules[] = {
    EPSILON_RULE,
    {.name = "is_test", .kind = ONNX_INTEGER, .until = 6},
    {.name = "momentum", .kind = ONNX_REAL},
    {.name = "spatial", .kind = ONNX_INTEGER, .until = 8},
    {.name = "training_mode", .kind = ONNX_INTEGER, .since = 14},
    {0},
};

static const struct onnx_rule layer_rules[] = {
    {.name = "axis", .kind = ONNX_INTEGER},
    EPSILON_RULE,
    STASH_RULE,
    {0},
};

static const struct onnx_rule response_rules[] = {
    {.name = "alpha", .kind = ONNX_REAL},
    {.name = "beta", .kind = ONNX_REAL},
    {.name = "bias", .kind = ONNX_REAL},
    {.name = "size", .kind = ONNX_INTEGER, .is_required = true},
    {0},
};

const struct onnx_op onnx_norm_ops[] = {
    {.name = "BatchNormalization",
     .run = run_batch_norm,
     .inputs = "wwwss",
     .most_outputs = 5,
     .rules = batch_rules},
    {.name = "GroupNormalization",
     .run = run_group_norm,
     .inputs = "www",
     .since = 18,
     .rules = ONNX_RULES(EPSILON_RULE, STASH_RULE,
                         {.name = "num_groups", .kind = ONNX_INTEGER, .is_required = true})},
    {.name = "InstanceNormalization",
     .run = run_instance_norm,
     .inputs = "www",
     .rules = ONNX_RULES(EPSILON_RULE)},
    {.name = "LayerNormalization",
     .run = run_layer_norm,
     .inputs = "wwW",
     .most_outputs = 3,
     .since = 17,
     .rules = layer_rules,
     .variant = CENTRED},
    {.name = "LpNormalization",
     .run = run_lp_norm,
     .inputs = "p",
     .rules = ONNX_RULES({.name = "axis", .kind = ONNX_INTEGER},
                         {.name = "p", .kind = ONNX_INTEGER, .choices = "1|2"})},
    {.name = "LRN", .run = run_response_norm, .inputs = "p", .rules = response_rules},
    {.name = "MeanVarianceNormalization",
     .run = run_mean_variance_norm,
     .inputs = "p",
     .since = 9,
     .rules = ONNX_RULES({.name = "axes", .kind = ONNX_INTEGERS},
                         {.name = "epsilon", .kind = ONNX_REAL, .since = 29})},
    {.name = "RMSNormalization",
     .run = run_layer_norm,
     .inputs = "ww",
     .since = 23,
     .rules = layer_rules,
     .variant = ROOT_MEAN_SQUARE},
    {0},
};
