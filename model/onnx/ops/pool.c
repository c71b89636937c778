/* Pools. Maxima, averages and sums all separate by side, so a third side takes a second pass. */
#include "onnx/ops/window.h"

enum pooling { MAXIMUM, AVERAGE, LP_NORM };

static singa_tensor *pool_plane(singa_scope *scope, singa_tensor *x, const struct side sides[2],
                                enum pooling pooling, bool counts_padding)
{
    singa_pooling_options options = SINGA_POOLING_DEFAULTS;
    options.count_padding = counts_padding;
    for (int index = 0; index < 2; index++) {
        options.kernel[index] = sides[index].kernel;
        options.stride[index] = sides[index].stride;
        options.dilation[index] = sides[index].dilation;
        options.padding[index] = sides[index].before;
        options.extra_padding[index] = sides[index].after - sides[index].before;
        options.ceil_mode |= sides[index].rounds_up;
    }
    return (pooling == MAXIMUM ? singa_max_pool2d : singa_avg_pool2d)(scope, x, &options);
}

static singa_shape pooled_shape(const singa_tensor *x, const struct window *window)
{
    singa_shape shape = singa_tensor_shape(x);
    for (int index = 0; index < window->rank; index++)
        shape.sizes[FIRST_SIDE_AXIS + index] = side_count(&window->sides[index]);
    return shape;
}

static singa_tensor *pool(singa_scope *scope, singa_tensor *x, const struct window *window,
                          enum pooling pooling, bool counts_padding)
{
    const struct side *sides = window->sides;
    if (window->rank == 2)
        return pool_plane(scope, x, sides, pooling, counts_padding);
    singa_shape shape = pooled_shape(x, window);
    if (window->rank == MOST_SIDES) {
        x = RESHAPE(x, shape.sizes[0], cells_between(x, 1, 3), sides[1].size, sides[2].size);
        x = pool_plane(scope, x, &sides[1], pooling, counts_padding);
    }
    struct side first[] = {sides[0], unit_side};
    first[1].size = window->rank == MOST_SIDES ? cells_between(x, 2, 4) : 1;
    x = RESHAPE(x, shape.sizes[0], shape.sizes[1], first[0].size, first[1].size);
    return singa_reshape(scope, pool_plane(scope, x, first, pooling, counts_padding), shape);
}

/* Where in x each window's first maximum lies. Padding has a place that loses to every real one. */
static singa_tensor *places_of_maxima(singa_scope *scope, singa_tensor *x,
                                      const struct window *window)
{
    singa_shape shape = singa_tensor_shape(x);
    double nowhere = (double)singa_tensor_count(x);
    singa_tensor *places = singa_reshape(scope, counting(scope, singa_tensor_count(x)), shape);
    for (int index = window->rank - 1; index >= 0; index--) {
        const struct side *side = &window->sides[index];
        int axis = FIRST_SIDE_AXIS + index;
        shape.sizes[axis] = side_count(side);
        singa_tensor *patches = unfold_side(scope, x, axis, side, -INFINITY);
        singa_tensor *best = singa_max(scope, patches, SINGA_AXES(1), true);
        singa_tensor *wins =
            singa_logical_or(scope, singa_eq(scope, patches, best), singa_isnan(scope, patches));
        places = WHERE(wins, unfold_side(scope, places, axis, side, nowhere), NUMBER(nowhere));
        places = singa_reshape(scope, singa_min(scope, places, SINGA_AXES(1), true), shape);
        x = singa_reshape(scope, best, shape);
    }
    return places;
}

/* From row-major places in x to those where its sides are stored last to first. */
static singa_tensor *column_major(singa_scope *scope, singa_tensor *places, const singa_tensor *x)
{
    singa_shape stored = singa_tensor_shape(x);
    singa_axes order = axes_between(0, stored.rank);
    for (int axis = FIRST_SIDE_AXIS; axis < stored.rank; axis++) {
        order.axes[axis] = stored.rank + 1 - axis;
        stored.sizes[axis] = singa_tensor_size(x, order.axes[axis]);
    }
    singa_tensor *table = singa_reshape(scope, counting(scope, singa_tensor_count(x)), stored);
    table = singa_flatten(scope, singa_permute(scope, table, order), 0);
    singa_tensor *found = singa_index_select(scope, table, 0, singa_flatten(scope, places, 0));
    return singa_reshape(scope, found, singa_tensor_shape(places));
}

static singa_tensor *run_max_pool(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_tensor *values = singa_tensor_dtype(x) == SINGA_UINT8 ? widened(scope, x) : x;
    struct window window;
    if (!read_window(scope, call->node, singa_tensor_shape(x), NULL, &window))
        return NULL;
    singa_tensor *y = pool(scope, values, &window, MAXIMUM, false);
    if (y && onnx_has_output(call, 1)) {
        singa_tensor *places = places_of_maxima(scope, singa_detach(scope, values), &window);
        if (onnx_integer(call->node, "storage_order", 0))
            places = column_major(scope, places, x);
        onnx_set_output(call, 1, places);
    }
    return values == x ? y : cast_like(scope, y, x);
}

static singa_tensor *run_average_pool(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    struct window window;
    if (!read_window(scope, call->node, singa_tensor_shape(x), NULL, &window))
        return NULL;
    return pool(scope, x, &window, AVERAGE, onnx_integer(call->node, "count_include_pad", 0));
}

/* The norm of a window is that of its sides' norms. */
static singa_tensor *run_lp_pool(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    struct window window;
    if (!read_window(scope, call->node, singa_tensor_shape(x), NULL, &window))
        return NULL;
    double order = (double)onnx_integer(call->node, "p", 2);
    singa_shape shape = singa_tensor_shape(x);
    singa_tensor *y = widened(scope, x);
    for (int index = 0; index < window.rank; index++) {
        int axis = FIRST_SIDE_AXIS + index;
        shape.sizes[axis] = side_count(&window.sides[index]);
        singa_tensor *patches = unfold_side(scope, y, axis, &window.sides[index], 0);
        y = singa_reshape(scope, singa_norm(scope, patches, order, SINGA_AXES(1), false), shape);
    }
    return cast_like(scope, y, x);
}

static singa_tensor *run_global_pool(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    require_rank(scope, x, "the input", FIRST_SIDE_AXIS + 1, SINGA_MAX_RANK);
    singa_axes sides = axes_between(FIRST_SIDE_AXIS, singa_tensor_rank(x));
    if (call->node->op->variant == LP_NORM)
        return singa_norm(scope, x, (double)onnx_integer(call->node, "p", 2), sides, true);
    return (call->node->op->variant == MAXIMUM ? singa_max : singa_mean)(scope, x, sides, true);
}

static singa_tensor *run_max_unpool(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *places = onnx_input(call, 1);
    singa_shape shape = singa_tensor_shape(x);
    struct window window;
    if (!require_shape(scope, places, "I", shape) ||
        !read_window(scope, call->node, shape, NULL, &window))
        return NULL;
    for (int index = 0; index < window.rank; index++) {
        const struct side *side = &window.sides[index];
        shape.sizes[FIRST_SIDE_AXIS + index] =
            (side->size - 1) * side->stride + side->kernel - side->before - side->after;
    }
    if (onnx_has_input(call, 2))
        shape = onnx_shape(scope, onnx_input_integers(call, 2));
    singa_tensor *y = singa_zeros(scope, singa_tensor_dtype(x), shape);
    require_rank(scope, y, "the output", singa_tensor_rank(x), singa_tensor_rank(x));
    y = singa_scatter(scope, singa_flatten(scope, y, 0), 0, singa_flatten(scope, places, 0),
                      singa_flatten(scope, x, 0));
    return singa_reshape(scope, y, shape);
}

static void check_pool(struct onnx_problems *problems, const struct onnx_node *node)
{
    check_window(problems, node);
    if (onnx_integer(node, "p", 2) < 1)
        onnx_refuse(problems, node, "p below 1");
}

/* Whether the cells that ceil_mode reaches past the padding count is unsettled: ONNX's reference
 * says yes, and PyTorch no. We follow PyTorch, but it has no dilated average to go by. */
#define UNSETTLED_AVERAGE "dilations, ceil_mode and count_include_pad together"

static void check_average_pool(struct onnx_problems *problems, const struct onnx_node *node)
{
    check_window(problems, node);
    struct onnx_integers dilations = onnx_integers(node, "dilations");
    bool is_dilated = false;
    for (size_t index = 0; index < dilations.count; index++)
        is_dilated |= dilations.values[index] > 1;
    if (is_dilated && onnx_integer(node, "ceil_mode", 0) &&
        onnx_integer(node, "count_include_pad", 0))
        onnx_refuse(problems, node, UNSETTLED_AVERAGE);
}

/* clang-format off */
#define KERNEL_RULE {.name = "kernel_shape", .kind = ONNX_INTEGERS, .is_required = true}
/* clang-format on */

static const struct onnx_rule average_rules[] = {
    WINDOW_RULES,
    KERNEL_RULE,
    {.name = "ceil_mode", .kind = ONNX_INTEGER, .since = 10},
    {.name = "count_include_pad", .kind = ONNX_INTEGER, .since = 7},
    {.name = "dilations", .kind = ONNX_INTEGERS, .since = 19},
    {0},
};

static const struct onnx_rule lp_rules[] = {
    WINDOW_RULES,
    KERNEL_RULE,
    {.name = "ceil_mode", .kind = ONNX_INTEGER, .since = 18},
    {.name = "dilations", .kind = ONNX_INTEGERS, .since = 18},
    {.name = "p", .kind = ONNX_INTEGER},
    {0},
};

static const struct onnx_rule max_rules[] = {
    WINDOW_RULES,
    KERNEL_RULE,
    {.name = "ceil_mode", .kind = ONNX_INTEGER, .since = 10},
    {.name = "dilations", .kind = ONNX_INTEGERS, .since = 10},
    {.name = "storage_order", .kind = ONNX_INTEGER, .choices = "0|1", .since = 8},
    {0},
};

const struct onnx_op onnx_pool_ops[] = {
    {.name = "AveragePool",
     .run = run_average_pool,
     .inputs = "p",
     .rules = average_rules,
     .check = check_average_pool,
     .limits = WINDOW_LIMITS "; " UNSETTLED_AVERAGE},
    {.name = "GlobalAveragePool", .run = run_global_pool, .inputs = "p", .variant = AVERAGE},
    {.name = "GlobalLpPool",
     .run = run_global_pool,
     .inputs = "p",
     .rules = ONNX_RULES({.name = "p", .kind = ONNX_INTEGER}),
     .check = check_pool,
     .variant = LP_NORM},
    {.name = "GlobalMaxPool", .run = run_global_pool, .inputs = "p", .variant = MAXIMUM},
    {.name = "LpPool",
     .run = run_lp_pool,
     .inputs = "p",
     .rules = lp_rules,
     .check = check_pool,
     .limits = WINDOW_LIMITS},
    {.name = "MaxPool",
     .run = run_max_pool,
     .inputs = "p",
     .most_outputs = 2,
     .rules = max_rules,
     .check = check_pool,
     .limits = WINDOW_LIMITS},
    {.name = "MaxUnpool",
     .run = run_max_unpool,
     .inputs = "pxX",
     .since = 9,
     .rules = ONNX_RULES(STRIDE_AND_PAD_RULES, KERNEL_RULE),
     .check = check_pool,
     .limits = WINDOW_LIMITS},
    {0},
};
