/* Taking tensors apart, and putting their elements in other places. */
#include "compose/compose.h"

static bool sizes_add_up(const int64_t *sizes, size_t count, int64_t total)
{
    if (!sizes)
        return count > 0 && (uint64_t)total % count == 0;
    for (size_t index = 0; index < count; index++) {
        if (sizes[index] < 0 || sizes[index] > total)
            return false;
        total -= sizes[index];
    }
    return total == 0;
}

singa_status singa_split(singa_scope *scope, singa_tensor *x, int axis, const int64_t *sizes,
                         size_t count, singa_tensor **parts)
{
    if (!parts)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "split: the array for the parts is NULL");
    if (check_axis(scope, "split", x, &axis) && !sizes_add_up(sizes, count, size_of(x, axis)))
        refuse(scope, "split: axis %d of %s does not make %zu parts of %s", axis, SHAPE_TEXT(x),
               count, sizes ? "the given sizes" : "one size");
    int64_t start = 0;
    for (size_t index = 0; index < count; index++) {
        int64_t size = sizes ? sizes[index] : singa_tensor_size(x, axis) / (int64_t)count;
        parts[index] =
            scope_failed(scope) ? NULL : singa_slice(scope, x, axis, start, start + size, 1);
        start += singa_tensor_size(parts[index], axis);
    }
    return singa_scope_status(scope);
}

static singa_tensor *stack(singa_scope *scope, singa_tensor *const *tensors, size_t count, int axis)
{
    singa_tensor **slabs = calloc(count, sizeof *slabs);
    if (!slabs) {
        failure_out_of_memory(&scope->failure);
        return NULL;
    }
    for (size_t index = 0; index < count; index++) {
        slabs[index] = singa_unsqueeze(scope, tensors[index], axis);
        if (slabs[index] && !shape_equal(&tensors[index]->view.shape, &tensors[0]->view.shape))
            refuse(scope, "tensor %zu has the shape %s, but the first has %s", index,
                   SHAPE_TEXT(tensors[index]), SHAPE_TEXT(tensors[0]));
    }
    singa_tensor *y = singa_concat(scope, slabs, count, axis);
    free(slabs);
    return y;
}

singa_tensor *singa_stack(singa_scope *scope, singa_tensor *const *tensors, size_t count, int axis)
{
    if (scope_failed(scope) || !tensors || count == 0)
        return refuse(scope, "stack: there are no tensors");
    singa_mark mark = singa_scope_mark(scope);
    return conclude(scope, mark, "stack", stack(scope, tensors, count, axis));
}

static singa_tensor *repeat_axis(singa_scope *scope, singa_tensor *x, int axis, int64_t times)
{
    singa_shape shape = shape_of(x);
    singa_shape blocks = SINGA_SHAPE(1, 1, 1);
    for (int other = 0; other < shape.rank; other++)
        blocks.sizes[other < axis ? 0 : 2] *= shape.sizes[other];
    x = singa_reshape(scope, x, blocks);
    blocks.sizes[1] = times;
    if (__builtin_mul_overflow(shape.sizes[axis], times, &shape.sizes[axis]))
        return refuse(scope, "the result would be too large");
    return singa_reshape(scope, singa_expand(scope, x, blocks), shape);
}

singa_tensor *singa_tile(singa_scope *scope, singa_tensor *x, singa_shape repeats)
{
    if (!check_tensor(scope, "tile", x) || !check_layout(scope, "tile", dtype_of(x), repeats))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    while (x && rank_of(x) < repeats.rank)
        x = singa_unsqueeze(scope, x, 0);
    for (int index = 0; x && index < repeats.rank; index++)
        x = repeat_axis(scope, x, rank_of(x) - repeats.rank + index, repeats.sizes[index]);
    /* Repeating sizes of 1 has left a view, which could not be written to. */
    return conclude(scope, mark, "tile", singa_contiguous(scope, x));
}

singa_tensor *singa_flip(singa_scope *scope, singa_tensor *x, int axis)
{
    if (!check_axis(scope, "flip", x, &axis))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *backwards =
        singa_arange(scope, SINGA_INT64, (double)size_of(x, axis) - 1, -1, -1);
    return conclude(scope, mark, "flip", singa_index_select(scope, x, axis, backwards));
}

/* [rows, columns]: column - row */
static singa_tensor *diagonal_numbers(singa_scope *scope, int64_t rows, int64_t columns)
{
    singa_tensor *row = singa_unsqueeze(scope, positions(scope, 0, rows), 1);
    return SUB(positions(scope, 0, columns), row);
}

static singa_tensor *triangle(singa_scope *scope, const char *name, singa_tensor *x,
                              int64_t diagonal, bool upper)
{
    if (!check_tensor(scope, name, x))
        return NULL;
    if (rank_of(x) < 2)
        return refuse(scope, "%s: the shape %s holds no matrix", name, SHAPE_TEXT(x));
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *numbers =
        diagonal_numbers(scope, singa_tensor_size(x, -2), singa_tensor_size(x, -1));
    singa_tensor *kept = (upper ? singa_ge : singa_le)(scope, numbers, NUMBER(diagonal));
    singa_tensor *zero = singa_zeros(scope, dtype_of(x), SINGA_SCALAR_SHAPE);
    return conclude(scope, mark, name, WHERE(kept, x, zero));
}

singa_tensor *singa_triu(singa_scope *scope, singa_tensor *x, int64_t diagonal)
{
    return triangle(scope, "triu", x, diagonal, true);
}

singa_tensor *singa_tril(singa_scope *scope, singa_tensor *x, int64_t diagonal)
{
    return triangle(scope, "tril", x, diagonal, false);
}

singa_tensor *singa_eye(singa_scope *scope, singa_dtype dtype, int64_t rows, int64_t columns)
{
    if (!check_layout(scope, "eye", dtype, SINGA_SHAPE(rows, columns)))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *ones = singa_logical_not(scope, diagonal_numbers(scope, rows, columns));
    return conclude(scope, mark, "eye", singa_cast(scope, ones, dtype));
}
