/* Resizing, one axis at a time. Positions are computed in PyTorch's precision, so that a sample
 * that falls on the edge of a cell comes from the same side. */
#include "compose/compose.h"

static singa_tensor *cells_at(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *position)
{
    singa_tensor *last = NUMBER(singa_tensor_size(x, axis) - 1);
    singa_tensor *index = singa_minimum(scope, singa_cast(scope, position, SINGA_INT64), last);
    return singa_index_select(scope, x, axis, index);
}

static singa_tensor *resize_axis(singa_scope *scope, singa_tensor *x, int axis, double count,
                                 singa_resize_mode mode)
{
    double size = (double)singa_tensor_size(x, axis);
    singa_dtype dtype = mode == SINGA_RESIZE_NEAREST ? SINGA_FLOAT32 : singa_tensor_dtype(x);
    singa_tensor *position = singa_arange(scope, dtype, 0, count, 1);
    if (mode == SINGA_RESIZE_NEAREST)
        return cells_at(scope, x, axis, MUL(position, NUMBER(size / count)));

    if (mode == SINGA_RESIZE_LINEAR_ALIGNED) {
        position = MUL(position, NUMBER(count > 1 ? (size - 1) / (count - 1) : 0));
    } else {
        singa_tensor *centre = MUL(ADD(position, NUMBER(0.5)), NUMBER(size / count));
        position = singa_relu(scope, SUB(centre, NUMBER(0.5)));
    }
    singa_tensor *left = singa_floor(scope, position);
    singa_tensor *share = along(scope, SUB(position, left), x, axis);
    return ADD(MUL(cells_at(scope, x, axis, left), SUB(NUMBER(1), share)),
               MUL(cells_at(scope, x, axis, ADD(left, NUMBER(1))), share));
}

singa_tensor *singa_resize(singa_scope *scope, singa_tensor *x, singa_shape sizes,
                           singa_resize_mode mode)
{
    if (!check_tensor(scope, "resize", x) || !check_layout(scope, "resize", dtype_of(x), sizes))
        return NULL;
    if ((unsigned)mode > SINGA_RESIZE_LINEAR_ALIGNED)
        return refuse(scope, "resize: %d is not a mode", (int)mode);
    int leading = rank_of(x) - sizes.rank;
    bool possible = leading >= 0 && shape_count(&sizes) > 0;
    for (int axis = leading; possible && axis < rank_of(x); axis++)
        possible = size_of(x, axis) > 0;
    if (!possible)
        return refuse(scope, "resize: the last axes of %s cannot take the sizes %s", SHAPE_TEXT(x),
                      singa_format_shape(sizes).text);

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = mode == SINGA_RESIZE_NEAREST ? x : widen(scope, x);
    for (int axis = rank_of(x) - 1; axis >= leading; axis--)
        if (sizes.sizes[axis - leading] != size_of(x, axis))
            y = resize_axis(scope, y, axis, (double)sizes.sizes[axis - leading], mode);
    return conclude(scope, mark, "resize", narrow(scope, y, x));
}
