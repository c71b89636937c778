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
