/* Convolutions. The core's have two sides, so a third is moved into the channels. */
#include "onnx/ops/window.h"

#include <string.h>

enum { DEPTH, HEIGHT, WIDTH };

static singa_conv_options options_for(const struct onnx_node *node, const struct side *sides,
                                      int count)
{
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.groups = onnx_integer(node, "group", 1);
    for (int index = 0; index < count; index++) {
        options.stride[index] = sides[index].stride;
        options.dilation[index] = sides[index].dilation;
        options.padding[index] = sides[index].before;
        options.extra_padding[index] = sides[index].after - sides[index].before;
    }
    return options;
}

/* [A, B, D, H, W] -> [A, B * D, H, W] */
static singa_tensor *merge_depth(singa_scope *scope, singa_tensor *x)
{
    return RESHAPE(x, singa_tensor_size(x, 0), cells_between(x, 1, 3), singa_tensor_size(x, 3),
                   singa_tensor_size(x, 4));
}

/* [N * D, C, H, W] -> [N, C, D, H, W] */
static singa_tensor *planes_to_volumes(singa_scope *scope, singa_tensor *y, int64_t batch,
                                       int64_t depth)
{
    y = RESHAPE(y, batch, depth, singa_tensor_size(y, 1), singa_tensor_size(y, 2),
                singa_tensor_size(y, 3));
    return singa_transpose(scope, y, 1, 2);
}

static singa_tensor *volumes_to_planes(singa_scope *scope, singa_tensor *x)
{
    x = singa_transpose(scope, x, 1, 2);
    return RESHAPE(x, cells_between(x, 0, 2), singa_tensor_size(x, 2), singa_tensor_size(x, 3),
                   singa_tensor_size(x, 4));
}

static singa_tensor *run_conv(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *weight = float_input(call, 1);
    singa_tensor *bias = float_input(call, 2);
    singa_shape kernel = singa_tensor_shape(weight);
    struct window window;
    if (!read_window(scope, call->node, singa_tensor_shape(x), &kernel, &window))
        return NULL;
    const struct side *sides = window.sides;
    if (window.rank < MOST_SIDES) {
        singa_conv_options options = options_for(call->node, sides, window.rank);
        return (window.rank == 1 ? singa_conv1d : singa_conv2d)(scope, x, weight, bias, &options);
    }

    int64_t batch = singa_tensor_size(x, 0);
    int64_t depth = side_count(&sides[DEPTH]);
    singa_tensor *slabs = unfold_side(scope, x, FIRST_SIDE_AXIS, &sides[DEPTH], 0);
    if (!slabs)
        return NULL;
    slabs = RESHAPE(slabs, batch, singa_tensor_size(x, 1) * sides[DEPTH].kernel, depth,
                    sides[HEIGHT].size, sides[WIDTH].size);
    singa_conv_options options = options_for(call->node, &sides[HEIGHT], 2);
    singa_tensor *y = singa_conv2d(scope, volumes_to_planes(scope, slabs),
                                   merge_depth(scope, weight), bias, &options);
    return planes_to_volumes(scope, y, batch, depth);
}

/* Turns a side over x into that of the convolution whose result is x. Returns how many cells the
 * output has past that convolution's image, which no window reaches. */
static int64_t transpose_side(const struct onnx_node *node, struct window *window, int index)
{
    struct side *side = &window->sides[index];
    struct onnx_integers output_padding = onnx_integers(node, "output_padding");
    struct onnx_integers output_shape = onnx_integers(node, "output_shape");
    int64_t reach = (side->size - 1) * side->stride + side_extent(side);
    int64_t whole = reach + (output_padding.count ? output_padding.values[index] : 0);
    if (output_shape.count || window->auto_pad >= PAD_SAME_UPPER) {
        side->size = output_shape.count ? output_shape.values[index] : side->size * side->stride;
        split_padding(side, whole > side->size ? whole - side->size : 0, window->auto_pad);
    } else {
        side->size = whole - side->before - side->after;
    }
    int64_t beyond = side->before + side->size - reach;
    side->after = beyond < 0 ? -beyond : 0;
    return beyond > 0 ? beyond : 0;
}

static singa_tensor *transpose_volumes(singa_scope *scope, const struct onnx_node *node,
                                       singa_tensor *x, singa_tensor *weight, struct side *sides)
{
    int64_t batch = singa_tensor_size(x, 0);
    int64_t depth = singa_tensor_size(x, FIRST_SIDE_AXIS);
    singa_conv_options options = options_for(node, &sides[HEIGHT], 2);
    singa_tensor *y = singa_conv_transpose2d(scope, volumes_to_planes(scope, x),
                                             merge_depth(scope, weight), NULL, NULL, &options);
    y = planes_to_volumes(scope, y, batch, depth);
    singa_shape shape = singa_tensor_shape(y);
    shape.sizes[1] /= sides[DEPTH].kernel;
    shape.sizes[FIRST_SIDE_AXIS] = sides[DEPTH].size;
    y = RESHAPE(y, batch * shape.sizes[1], sides[DEPTH].kernel, depth, cells_between(y, 3, 5));
    return singa_reshape(scope, fold_side(scope, y, &sides[DEPTH]), shape);
}

static singa_tensor *run_conv_transpose(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *weight = float_input(call, 1);
    singa_tensor *bias = float_input(call, 2);
    singa_shape kernel = singa_tensor_shape(weight);
    struct window window;
    if (!read_window(scope, call->node, singa_tensor_shape(x), &kernel, &window))
        return NULL;
    int64_t beyond[MOST_SIDES] = {0};
    int64_t amounts[2 * MOST_SIDES] = {0};
    bool is_one_op = window.rank < MOST_SIDES;
    for (int index = 0; index < window.rank; index++) {
        struct side *side = &window.sides[index];
        beyond[index] = transpose_side(call->node, &window, index);
        amounts[2 * (window.rank - index) - 1] = beyond[index];
        side->size -= beyond[index];
        is_one_op = is_one_op && beyond[index] < side->stride;
        if (!require(scope, side->size >= 1, "the pads leave nothing of the output"))
            return NULL;
    }

    singa_tensor *y;
    if (window.rank == MOST_SIDES) {
        y = transpose_volumes(scope, call->node, x, weight, window.sides);
    } else {
        singa_conv_options options = options_for(call->node, window.sides, window.rank);
        singa_tensor *fused = is_one_op ? bias : NULL;
        if (!is_one_op)
            memset(beyond, 0, sizeof beyond);
        y = window.rank == 1 ? singa_conv_transpose1d(scope, x, weight, fused, beyond[0], &options)
                             : singa_conv_transpose2d(scope, x, weight, fused, beyond, &options);
    }
    if (is_one_op)
        return y;
    y = singa_pad(scope, y, amounts, 2 * (size_t)window.rank, SINGA_PAD_CONSTANT, 0);
    require_shape(scope, bias, "the bias", SINGA_SHAPE(singa_tensor_size(y, 1)));
    return bias ? ADD(y, along_axis(scope, bias, y, 1)) : y;
}

/* [N, C], and the sizes that an input lists. */
static singa_shape with_listed_sides(singa_scope *scope, struct onnx_call *call, size_t index)
{
    struct onnx_integers sides = onnx_input_integers(call, index);
    singa_shape shape = {.rank = FIRST_SIDE_AXIS};
    if (sides.count > MOST_SIDES)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "there are " WINDOW_LIMITS);
    for (size_t side = 0; side < sides.count && side < MOST_SIDES; side++)
        shape.sizes[shape.rank++] = sides.values[side];
    return shape;
}

/* [N, C * taps, windows] -> [N, C, ...]. Each pass turns the first side's taps and windows into
 * cells, which it puts behind the windows of the other sides. */
static singa_tensor *run_col2im(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_shape image = with_listed_sides(scope, call, 1);
    singa_shape block = with_listed_sides(scope, call, 2);
    struct window window;
    if (!require_rank(scope, x, "the input", 3, 3) ||
        !read_window(scope, call->node, image, &block, &window))
        return NULL;
    double taps = 1;
    double windows = 1;
    for (int index = 0; index < window.rank; index++) {
        taps *= (double)window.sides[index].kernel;
        windows *= (double)side_count(&window.sides[index]);
    }
    if (!require(scope,
                 singa_tensor_count(x) > 0 && fmod((double)singa_tensor_size(x, 1), taps) == 0 &&
                     (double)singa_tensor_size(x, 2) == windows,
                 "the input %s must be [N, C * %.0f, %.0f]", SHAPE_TEXT(x), taps, windows))
        return NULL;
    image.sizes[0] = singa_tensor_size(x, 0);
    image.sizes[1] = singa_tensor_size(x, 1) / (int64_t)taps;

    int64_t planes = image.sizes[0] * image.sizes[1];
    for (int index = 0; index < window.rank; index++) {
        const struct side *side = &window.sides[index];
        taps /= (double)side->kernel;
        x = RESHAPE(x, planes, side->kernel, (int64_t)taps, side_count(side), -1);
        x = singa_transpose(scope, x, 1, 2);
        x = RESHAPE(x, cells_between(x, 0, 2), side->kernel, side_count(side), -1);
        x = singa_transpose(scope, fold_side(scope, x, side), 1, 2);
    }
    return singa_reshape(scope, x, image);
}

#define ACTIVATIONS "none|silu|swish"

/* A depthwise convolution of x [B, C, L], after the samples that an earlier call left over. */
static singa_tensor *run_causal_conv(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *weight = float_input(call, 1);
    singa_tensor *past = float_input(call, 3);
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.groups = singa_tensor_size(x, 1);
    options.dilation[0] = onnx_integer(call->node, "dilation", 1);
    int64_t length = singa_tensor_size(x, 2);
    int64_t kernel = singa_tensor_size(weight, 2);
    require_rank(scope, x, "the input", 3, 3);
    require_shape(scope, weight, "the weight", SINGA_SHAPE(options.groups, 1, kernel));
    if (!require(scope,
                 kernel >= 1 && options.dilation[0] >= 1 &&
                     options.dilation[0] <= LONGEST_SIDE / kernel,
                 "the kernel must span from 1 to 2^31 - 1 cells"))
        return NULL;
    singa_shape history = singa_tensor_shape(x);
    history.sizes[2] = (kernel - 1) * options.dilation[0];
    require_shape(scope, past, "past_state", history);

    singa_tensor *parts[] = {past ? past : singa_zeros(scope, singa_tensor_dtype(x), history), x};
    singa_tensor *samples = singa_concat(scope, parts, COUNT_OF(parts), 2);
    onnx_set_output(call, 1, singa_slice(scope, samples, 2, length, INT64_MAX, 1));
    if (length == 0)
        return x;
    singa_tensor *y = singa_conv1d(scope, widened(scope, samples), widened(scope, weight),
                                   widened(scope, float_input(call, 2)), &options);
    if (strcmp(onnx_text(call->node, "activation", "none"), "none") != 0)
        y = singa_silu(scope, y);
    return cast_like(scope, y, x);
}

/* clang-format off */
#define CONV_RULES                                                                                 \
    WINDOW_RULES, {.name = "dilations", .kind = ONNX_INTEGERS},                                    \
    {.name = "group", .kind = ONNX_INTEGER}, {.name = "kernel_shape", .kind = ONNX_INTEGERS}
/* clang-format on */

const struct onnx_op onnx_conv_ops[] = {
    {.name = "CausalConvWithState",
     .run = run_causal_conv,
     .inputs = "wwWX",
     .most_outputs = 2,
     .since = 27,
     .rules = ONNX_RULES({.name = "activation", .kind = ONNX_TEXT, .choices = ACTIVATIONS},
                         {.name = "dilation", .kind = ONNX_INTEGER, .since = 29})},
    {.name = "Col2Im",
     .run = run_col2im,
     .inputs = "pxx",
     .since = 18,
     .rules = ONNX_RULES(STRIDE_AND_PAD_RULES, {.name = "dilations", .kind = ONNX_INTEGERS}),
     .check = check_window,
     .limits = "integers, or " WINDOW_LIMITS},
    {.name = "Conv",
     .run = run_conv,
     .inputs = "wwW",
     .rules = ONNX_RULES(CONV_RULES),
     .check = check_window,
     .limits = WINDOW_LIMITS},
    {.name = "ConvTranspose",
     .run = run_conv_transpose,
     .inputs = "wwW",
     .rules = ONNX_RULES(CONV_RULES, {.name = "output_padding", .kind = ONNX_INTEGERS},
                         {.name = "output_shape", .kind = ONNX_INTEGERS}),
     .check = check_window,
     .limits = WINDOW_LIMITS},
    {0},
};
