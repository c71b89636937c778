/* Pooling and its gradient. The decompositions work on patches [N, OH, OW, KH, KW, C]. */
#include "ops/window.h"

#include <math.h>

#define KERNEL_AXES SINGA_AXES(3, 4)

/* A side may have billions of windows. Of those that start before the image, the first has the
 * furthest to reach, and any may step over an image that is narrower than the dilation. */
static bool every_window_meets_image(const singa_window *window, int side, int64_t positions)
{
    int64_t dilation = window->dilation[side];
    if ((positions - 1) * window->stride[side] - window->pad_before[side] >= window->image[side])
        return false;
    int64_t period = dilation > window->image[side] ? dilation : 1;
    for (int64_t position = 0; position < positions && position < period; position++) {
        int64_t start = position * window->stride[side] - window->pad_before[side];
        if (start >= 0)
            break;
        int64_t first_tap = (dilation - 1 - start) / dilation;
        if (first_tap >= window->kernel[side] ||
            start + first_tap * dilation >= window->image[side])
            return false;
    }
    return true;
}

static bool expect_pool_input(const struct call *call, const singa_tensor *x, singa_shape *result)
{
    const singa_pool_parameters *pool = &call->parameters.pool;
    if ((unsigned)pool->pooling > SINGA_POOLING_AVERAGE_PADDED)
        return call_fail(call, "%d is not a kind of pooling", (int)pool->pooling);
    singa_shape image;
    if (!expect_rank(call, x, "the input", 4) || !expect_float(call, x, "the input") ||
        !expect_window(call, &pool->window, pool->ceil_mode, size_of(x, 0), size_of(x, 1), &image,
                       result) ||
        !expect_operand(call, x, "the input", dtype_of(x), image))
        return false;
    for (int side = 0; side < 2; side++)
        if (!every_window_meets_image(&pool->window, side, result->sizes[2 + side]))
            return call_fail(call, "a window over %s holds nothing but padding; use less padding",
                             SHAPE_TEXT(x));
    return true;
}

static bool check_pool(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    singa_shape result;
    return expect_pool_input(call, x, &result) &&
           expect_output(call, 0, dtype_of(x), result, CHANNELS_LAST);
}

static bool check_pool_gradient(struct call *call)
{
    const singa_tensor *x = call->inputs[1];
    singa_shape result;
    return expect_pool_input(call, x, &result) &&
           expect_operand(call, call->inputs[0], "the gradient", dtype_of(x), result) &&
           expect_output(call, 0, dtype_of(x), shape_of(x), CHANNELS_LAST);
}

/* [1, OH, OW, KH, KW, 1]: 1 for each cell that counts. */
static singa_tensor *counted_cells(const struct call *call, singa_dtype dtype, singa_shape result)
{
    singa_window window = call->parameters.pool.window;
    for (int side = 0; side < 2; side++) {
        if (call->parameters.pool.pooling == SINGA_POOLING_AVERAGE_PADDED) {
            window.image[side] += window.pad_before[side] + window.pad_after[side];
            window.pad_before[side] = 0;
        }
    }
    singa_shape shape = SINGA_SHAPE(1, 1, window.image[0], window.image[1]);
    return window_unfold(call->scope, &window, singa_full(call->scope, dtype, shape, 1), result, 0);
}

static void decompose_pool(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_pool_parameters *pool = &call->parameters.pool;
    singa_tensor *x = call->inputs[0];
    singa_shape result = shape_of(call->outputs[0]);
    singa_tensor *pooled;
    if (pool->pooling == SINGA_POOLING_MAX) {
        singa_tensor *patches = window_unfold(scope, &pool->window, x, result, -INFINITY);
        pooled = singa_max(scope, patches, KERNEL_AXES, false);
    } else {
        singa_tensor *patches = window_unfold(scope, &pool->window, x, result, 0);
        singa_tensor *sums = singa_sum(scope, patches, KERNEL_AXES, false);
        singa_tensor *counted = counted_cells(call, dtype_of(x), result);
        pooled = singa_div(scope, sums, singa_sum(scope, counted, KERNEL_AXES, false));
    }
    singa_assign(scope, call->outputs[0], singa_permute(scope, pooled, SINGA_AXES(0, 3, 1, 2)));
}

/* True at one cell of each patch. Cells are ranked so that the last NaN comes first, and after the
 * NaNs the first largest value in the image. */
static singa_tensor *find_winners(const struct call *call, singa_tensor *x, singa_shape result)
{
    singa_scope *scope = call->scope;
    const singa_window *window = &call->parameters.pool.window;
    singa_tensor *patches = window_unfold(scope, window, x, result, -INFINITY);
    singa_tensor *inside = counted_cells(call, SINGA_BOOL, result);
    singa_tensor *largest = singa_eq(scope, patches, singa_max(scope, patches, KERNEL_AXES, true));
    largest = singa_logical_and(scope, largest, inside);

    double taps = (double)(window->kernel[0] * window->kernel[1]);
    singa_tensor *tap = singa_reshape(scope, singa_arange(scope, dtype_of(x), 0, taps, 1),
                                      SINGA_SHAPE(window->kernel[0], window->kernel[1], 1));
    singa_tensor *rank =
        singa_where(scope, largest, singa_neg(scope, tap), singa_scalar(scope, -INFINITY));
    rank = singa_where(scope, singa_ne(scope, patches, patches), tap, rank);
    return singa_eq(scope, rank, singa_max(scope, rank, KERNEL_AXES, true));
}

static void decompose_pool_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_pool_parameters *pool = &call->parameters.pool;
    singa_tensor *x = call->inputs[1];
    singa_shape result = shape_of(call->inputs[0]);
    singa_tensor *dy = singa_permute(scope, call->inputs[0], SINGA_AXES(0, 2, 3, 1));
    dy = singa_unsqueeze(scope, singa_unsqueeze(scope, dy, 3), 3);

    singa_tensor *patches;
    if (pool->pooling == SINGA_POOLING_MAX) {
        singa_tensor *winners = find_winners(call, x, result);
        patches = singa_where(scope, winners, dy, singa_scalar(scope, 0));
    } else {
        singa_tensor *counted = counted_cells(call, dtype_of(x), result);
        singa_tensor *share = singa_div(scope, dy, singa_sum(scope, counted, KERNEL_AXES, true));
        singa_shape shape = singa_tensor_shape(share);
        shape.sizes[3] = pool->window.kernel[0];
        shape.sizes[4] = pool->window.kernel[1];
        patches = singa_expand(scope, share, shape);
    }
    singa_assign(scope, call->outputs[0], window_fold(scope, &pool->window, patches));
}

const struct op_definition op_pool = {
    .name = "pool",
    .parameter_size = sizeof(singa_pool_parameters),
    .input_count = 1,
    .output_count = 1,
    .image_inputs = SLOT(0),
    .image_outputs = SLOT(0),
    .saves_state = true,
    .check = check_pool,
    .decompose = decompose_pool,
};

const struct op_definition op_pool_gradient = {
    .name = "pool_gradient",
    .parameter_size = sizeof(singa_pool_parameters),
    .input_count = 2,
    .output_count = 1,
    .image_inputs = SLOT(0) | SLOT(1),
    .image_outputs = SLOT(0),
    .reads_state = true,
    .check = check_pool_gradient,
    .decompose = decompose_pool_gradient,
};

static singa_tensor *pool2d(singa_scope *scope, singa_tensor *x,
                            const singa_pooling_options *options, bool average)
{
    singa_pooling_options chosen = SINGA_POOLING_DEFAULTS;
    if (singa_merge_options(scope, &chosen, options) != SINGA_OK)
        return NULL;
    singa_pool_parameters pool = {.pooling = SINGA_POOLING_MAX, .ceil_mode = chosen.ceil_mode};
    if (average)
        pool.pooling = chosen.count_padding ? SINGA_POOLING_AVERAGE_PADDED : SINGA_POOLING_AVERAGE;
    for (int side = 0; side < 2; side++) {
        pool.window.image[side] = singa_tensor_size(x, 2 + side);
        pool.window.kernel[side] = chosen.kernel[side];
        pool.window.stride[side] = chosen.stride[side] ? chosen.stride[side] : chosen.kernel[side];
        pool.window.dilation[side] = chosen.dilation[side];
        window_set_padding(&pool.window, side, chosen.padding[side], chosen.extra_padding[side]);
    }
    return apply_into(scope, SINGA_OP_POOL, &pool, INPUTS(x), NULL);
}

singa_tensor *singa_max_pool2d(singa_scope *scope, singa_tensor *x,
                               const singa_pooling_options *options)
{
    return pool2d(scope, x, options, false);
}

singa_tensor *singa_avg_pool2d(singa_scope *scope, singa_tensor *x,
                               const singa_pooling_options *options)
{
    return pool2d(scope, x, options, true);
}
