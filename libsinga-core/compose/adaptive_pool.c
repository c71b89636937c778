/* Pools to a given size. Window i of n covers floor(i size / n) up to ceil((i + 1) size / n). */
#include "compose/compose.h"

/* Gathers every window at the widest one's length; the shorter ones repeat their last cell. */
static singa_tensor *pool_axis(singa_scope *scope, singa_tensor *x, int axis, int64_t count,
                               bool average)
{
    int64_t size = singa_tensor_size(x, axis);
    int64_t widest = (size + count - 2) / count + 1;
    singa_tensor *edges = MUL(positions(scope, 0, count), NUMBER(size));
    edges = singa_unsqueeze(scope, edges, 1);
    singa_tensor *first = quotient(scope, edges, NUMBER(count));
    singa_tensor *last = quotient(scope, ADD(edges, NUMBER(size - 1)), NUMBER(count));
    singa_tensor *cells = ADD(first, positions(scope, 0, widest));

    singa_shape shape = singa_tensor_shape(x);
    shape.rank++;
    shape.sizes[axis + 2] = shape.sizes[axis + 1];
    shape.sizes[axis + 1] = widest;
    shape.sizes[axis] = count;
    singa_tensor *index = singa_flatten(scope, singa_minimum(scope, cells, last), 0);
    singa_tensor *windows = singa_reshape(scope, singa_index_select(scope, x, axis, index), shape);

    singa_tensor *y;
    if (average) {
        singa_tensor *inside = along(scope, singa_le(scope, cells, last), x, axis);
        y = singa_sum(scope, WHERE(inside, windows, NUMBER(0)), SINGA_AXES(axis + 1), true);
        y = DIV(y, along(scope, ADD(SUB(last, first), NUMBER(1)), x, axis));
    } else {
        /* singa_max would share the gradient among ties; a pool gives it to the first. */
        y = singa_gather(scope, windows, axis + 1, singa_argmax(scope, windows, axis + 1, true));
    }
    return singa_squeeze(scope, y, axis + 1);
}

static singa_tensor *pool_image(singa_scope *scope, singa_tensor *x, int64_t height, int64_t width,
                                bool average)
{
    if (singa_tensor_size(x, 2) % height == 0 && singa_tensor_size(x, 3) % width == 0) {
        singa_pooling_options options = SINGA_POOLING_DEFAULTS;
        options.kernel[0] = singa_tensor_size(x, 2) / height;
        options.kernel[1] = singa_tensor_size(x, 3) / width;
        return (average ? singa_avg_pool2d : singa_max_pool2d)(scope, x, &options);
    }
    singa_tensor *y = pool_axis(scope, widen(scope, x), 3, width, average);
    return singa_cast(scope, pool_axis(scope, y, 2, height, average), singa_tensor_dtype(x));
}

static singa_tensor *adaptive_pool(singa_scope *scope, const char *name, singa_tensor *x,
                                   singa_shape sizes, bool average)
{
    if (!check_tensor(scope, name, x) || !check_layout(scope, name, dtype_of(x), sizes))
        return NULL;
    if (rank_of(x) != sizes.rank + 2 || !singa_dtype_is_float(dtype_of(x)))
        return refuse(scope, "%s: the input must hold floats on %d axes, but is %s %s", name,
                      sizes.rank + 2, singa_dtype_name(dtype_of(x)), SHAPE_TEXT(x));
    if (shape_count(&sizes) == 0 || size_of(x, 2) == 0 || singa_tensor_size(x, -1) == 0)
        return refuse(scope, "%s: cannot pool %s to %s; the sizes must be positive", name,
                      SHAPE_TEXT(x), singa_format_shape(sizes).text);
    singa_mark mark = singa_scope_mark(scope);
    if (sizes.rank == 2)
        return conclude(scope, mark, name,
                        pool_image(scope, x, sizes.sizes[0], sizes.sizes[1], average));
    singa_tensor *y = pool_image(scope, singa_unsqueeze(scope, x, 2), 1, sizes.sizes[0], average);
    return conclude(scope, mark, name, singa_squeeze(scope, y, 2));
}

singa_tensor *singa_adaptive_max_pool1d(singa_scope *scope, singa_tensor *x, int64_t length)
{
    return adaptive_pool(scope, "adaptive_max_pool1d", x, SINGA_SHAPE(length), false);
}

singa_tensor *singa_adaptive_avg_pool1d(singa_scope *scope, singa_tensor *x, int64_t length)
{
    return adaptive_pool(scope, "adaptive_avg_pool1d", x, SINGA_SHAPE(length), true);
}

singa_tensor *singa_adaptive_max_pool2d(singa_scope *scope, singa_tensor *x, int64_t height,
                                        int64_t width)
{
    return adaptive_pool(scope, "adaptive_max_pool2d", x, SINGA_SHAPE(height, width), false);
}

singa_tensor *singa_adaptive_avg_pool2d(singa_scope *scope, singa_tensor *x, int64_t height,
                                        int64_t width)
{
    return adaptive_pool(scope, "adaptive_avg_pool2d", x, SINGA_SHAPE(height, width), true);
}
