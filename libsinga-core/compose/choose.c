/* Choosing elements by their values. */
#include "compose/compose.h"

singa_tensor *nonzero_positions(singa_scope *scope, singa_tensor *x)
{
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE,
                   "the result's shape depends on the data, so it cannot be recorded");
    singa_tensor *chosen = singa_flatten(scope, singa_cast(scope, x, SINGA_BOOL), 0);
    double count = singa_item(scope, singa_sum(scope, chosen, SINGA_ALL_AXES, false));
    if (scope_failed(scope))
        return NULL;
    /* Each chosen element writes its position at its turn, from 1, and all the others at 0. */
    singa_tensor *turns = MUL(singa_cumsum(scope, chosen, 0), chosen);
    singa_tensor *found = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE((int64_t)count + 1));
    found = singa_scatter(scope, found, 0, turns, positions(scope, 0, singa_tensor_count(x)));
    return singa_slice(scope, found, 0, 1, INT64_MAX, 1);
}

singa_tensor *row_major_strides(singa_scope *scope, singa_shape shape)
{
    struct view layout = view_row_major(SINGA_INT64, shape);
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(shape.rank, 1), layout.strides);
}

singa_tensor *unravel(singa_scope *scope, singa_tensor *flat, singa_shape shape)
{
    singa_tensor *sizes =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(shape.rank, 1), shape.sizes);
    return singa_fmod(scope, quotient(scope, flat, row_major_strides(scope, shape)), sizes);
}

singa_tensor *singa_nonzero(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "nonzero", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *indices = unravel(scope, nonzero_positions(scope, x), shape_of(x));
    return conclude(scope, mark, "nonzero", singa_transpose(scope, indices, 0, 1));
}

singa_tensor *singa_masked_select(singa_scope *scope, singa_tensor *x, singa_tensor *mask)
{
    if (!check_tensor(scope, "masked_select", x) || !check_tensor(scope, "masked_select", mask))
        return NULL;
    singa_shape shape = shape_of(x);
    if (dtype_of(mask) != SINGA_BOOL || !shape_broadcast(&shape, &mask->view.shape))
        return refuse(scope,
                      "masked_select: the mask is %s %s, but must be bool and broadcast with %s",
                      singa_dtype_name(dtype_of(mask)), SHAPE_TEXT(mask), SHAPE_TEXT(x));
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *chosen = nonzero_positions(scope, singa_expand(scope, mask, shape));
    singa_tensor *flat = singa_flatten(scope, singa_expand(scope, x, shape), 0);
    return conclude(scope, mark, "masked_select", singa_index_select(scope, flat, 0, chosen));
}
