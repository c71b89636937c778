/* The helpers that the composed functions share. */
#include "compose/compose.h"

singa_tensor *conclude(singa_scope *scope, singa_mark mark, const char *name, singa_tensor *result)
{
    conclude_many(scope, mark, name, &result, 1);
    return result;
}

void conclude_many(singa_scope *scope, singa_mark mark, const char *name, singa_tensor **results,
                   size_t count)
{
    for (size_t index = 0; index < count; index++)
        singa_retain(results[index]);
    singa_scope_unwind(scope, mark, NULL);
    for (size_t index = 0; index < count; index++)
        scope_adopt(scope, results[index]);
    if (singa_fail_context(scope, "%s", name) != SINGA_OK)
        for (size_t index = 0; index < count; index++)
            results[index] = NULL;
}

singa_tensor *widen(singa_scope *scope, singa_tensor *x)
{
    return singa_tensor_dtype(x) == SINGA_FLOAT64 ? x : singa_cast(scope, x, SINGA_FLOAT32);
}

singa_tensor *narrow(singa_scope *scope, singa_tensor *y, const singa_tensor *x)
{
    return singa_dtype_is_float(dtype_of(x)) ? singa_cast(scope, y, dtype_of(x)) : y;
}

singa_tensor *positions(singa_scope *scope, int64_t start, int64_t stop)
{
    return singa_arange(scope, SINGA_INT64, (double)start, (double)stop, 1);
}

singa_tensor *along(singa_scope *scope, singa_tensor *vector, const singa_tensor *x, int axis)
{
    for (int later = axis + 1; later < singa_tensor_rank(x); later++)
        vector = singa_unsqueeze(scope, vector, -1);
    return vector;
}

/* singa_div would give floats, so this is a program of its own. */
singa_tensor *quotient(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    static const singa_pointwise_parameters divide = {
        .count = 3,
        .instructions = {{.function = SINGA_FN_LOAD, .dtype = SINGA_INT64, .arguments = {0}},
                         {.function = SINGA_FN_LOAD, .dtype = SINGA_INT64, .arguments = {1}},
                         {.function = SINGA_FN_DIV, .dtype = SINGA_INT64, .arguments = {0, 1}}}};
    /* Adding zero gives a literal, too, its full precision in memory. */
    singa_tensor *zero = singa_zeros(scope, SINGA_INT64, SINGA_SCALAR_SHAPE);
    a = ADD(a, zero);
    b = ADD(b, zero);
    singa_shape shape = singa_tensor_shape(a);
    singa_shape other = singa_tensor_shape(b);
    shape_broadcast(&shape, &other);
    a = singa_expand(scope, a, shape);
    b = singa_expand(scope, b, shape);
    return apply_into(scope, SINGA_OP_POINTWISE, &divide, INPUTS(a, b), NULL);
}

bool is_ever_true(singa_scope *scope, singa_tensor *condition)
{
    return !singa_scope_is_recording(scope) &&
           singa_item(scope, singa_sum(scope, condition, SINGA_ALL_AXES, false)) > 0;
}
