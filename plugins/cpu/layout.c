/* Questions about an operand's strides. */
#include "cpu.h"

int64_t element_count(const singa_operand *operand)
{
    int64_t count = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        count *= operand->shape[axis];
    return count;
}

/* Whether `axis` steps over exactly `*span` elements, which then grows to cover it. */
static bool extends(const singa_operand *operand, int axis, int64_t *span)
{
    if (operand->shape[axis] != 1 && operand->strides[axis] != *span)
        return false;
    *span *= operand->shape[axis];
    return true;
}

bool is_row_major(const singa_operand *operand)
{
    int64_t span = 1;
    for (int axis = operand->rank - 1; axis >= 0; axis--)
        if (!extends(operand, axis, &span))
            return false;
    return true;
}

bool is_channels_last(const singa_operand *operand)
{
    int64_t span = 1;
    if (operand->rank < 2 || !extends(operand, 1, &span))
        return false;
    for (int axis = operand->rank - 1; axis >= 2; axis--)
        if (!extends(operand, axis, &span))
            return false;
    return extends(operand, 0, &span);
}

bool is_dense(const singa_operand *operand)
{
    int64_t span = 1;
    for (int pass = 0; pass < operand->rank; pass++)
        for (int axis = 0; axis < operand->rank; axis++)
            extends(operand, axis, &span);
    return span == element_count(operand);
}

bool same_layout(const singa_operand *a, const singa_operand *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] || a->strides[axis] != b->strides[axis])
            return false;
    return true;
}
