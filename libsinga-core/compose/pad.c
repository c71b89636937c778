/* Padding and cropping, one axis at a time. */
#include "compose/compose.h"

/* No tensor is as long, and sums of such amounts cannot overflow. */
static const int64_t largest_amount = INT64_C(1) << 52;

static singa_tensor *border(singa_scope *scope, const singa_tensor *x, int axis, int64_t length,
                            double value)
{
    singa_shape shape = singa_tensor_shape(x);
    shape.sizes[axis] = length;
    singa_tensor *cell = singa_full(scope, singa_tensor_dtype(x), SINGA_SCALAR_SHAPE, value);
    return singa_expand(scope, cell, shape);
}

/* Where on the axis each position of the result comes from. */
static singa_tensor *sources(singa_scope *scope, int64_t size, int64_t before, int64_t after,
                             singa_pad_mode mode)
{
    int64_t most = mode == SINGA_PAD_REFLECT ? size - 1 : size;
    if (size == 0 || (mode != SINGA_PAD_REPLICATE && (before > most || after > most)))
        return refuse(scope, "%" PRId64 " cells are too few to repeat in this mode", size);
    singa_tensor *position = positions(scope, -before, size + after);
    if (mode == SINGA_PAD_REPLICATE)
        return singa_clamp(scope, position, 0, (double)(size - 1));
    if (mode == SINGA_PAD_CIRCULAR)
        return singa_fmod(scope, ADD(position, NUMBER(size)), NUMBER(size));
    singa_tensor *last = NUMBER(size - 1);
    return SUB(last, singa_abs(scope, SUB(last, singa_abs(scope, position))));
}

static singa_tensor *pad_axis(singa_scope *scope, singa_tensor *x, int axis, int64_t before,
                              int64_t after, singa_pad_mode mode, double value)
{
    int64_t size = size_of(x, axis);
    if (before > largest_amount || after > largest_amount)
        return refuse(scope, "the result would be too large");
    if (before < -size || after < -size || size + before + after < 0)
        return refuse(scope, "that crops more than there is");

    /* As in PyTorch, reflection and replication may draw on the cells that are cropped. */
    if (mode == SINGA_PAD_CONSTANT || mode == SINGA_PAD_CIRCULAR || (before <= 0 && after <= 0)) {
        x = singa_slice(scope, x, axis, before < 0 ? -before : 0, after < 0 ? after : size, 1);
        size = singa_tensor_size(x, axis);
        before = before < 0 ? 0 : before;
        after = after < 0 ? 0 : after;
    }
    if (before == 0 && after == 0)
        return x;
    if (mode != SINGA_PAD_CONSTANT)
        return singa_index_select(scope, x, axis, sources(scope, size, before, after, mode));
    singa_tensor *parts[] = {border(scope, x, axis, before, value), x,
                             border(scope, x, axis, after, value)};
    return singa_concat(scope, parts, COUNT_OF(parts), axis);
}

singa_tensor *singa_pad(singa_scope *scope, singa_tensor *x, const int64_t *amounts, size_t count,
                        singa_pad_mode mode, double value)
{
    if (!check_tensor(scope, "pad", x))
        return NULL;
    if ((unsigned)mode > SINGA_PAD_CIRCULAR)
        return refuse(scope, "pad: %d is not a mode", (int)mode);
    if (count % 2 != 0 || count / 2 > (size_t)rank_of(x) || (count > 0 && !amounts))
        return refuse(scope, "pad: the amounts must be pairs, at most one for each axis of %s",
                      SHAPE_TEXT(x));
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = x;
    for (size_t index = 0; index < count && y; index += 2) {
        int axis = rank_of(x) - 1 - (int)(index / 2);
        y = pad_axis(scope, y, axis, amounts[index], amounts[index + 1], mode, value);
        singa_fail_context(scope, "axis %d of %s by %" PRId64 " and %" PRId64, axis, SHAPE_TEXT(x),
                           amounts[index], amounts[index + 1]);
    }
    return conclude(scope, mark, "pad", y);
}
