/* Questions about a request's operands. An axis of size 1 fits any layout. */
#ifndef SINGA_PLUGINS_OPERANDS_H
#define SINGA_PLUGINS_OPERANDS_H

#include <singa/plugin.h>

static inline int64_t element_count(const singa_operand *operand)
{
    int64_t count = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        count *= operand->shape[axis];
    return count;
}

/* The elements from the first to the last, with the gaps. */
static inline int64_t element_span(const singa_operand *operand)
{
    int64_t span = 1;
    for (int axis = 0; axis < operand->rank; axis++)
        span += (operand->shape[axis] - 1) * operand->strides[axis];
    return span;
}

/* Whether `axis` steps over exactly `*span` elements, which then grows to cover it. */
static inline bool extends_span(const singa_operand *operand, int axis, int64_t *span)
{
    if (operand->shape[axis] != 1 && operand->strides[axis] != *span)
        return false;
    *span *= operand->shape[axis];
    return true;
}

static inline bool is_row_major(const singa_operand *operand)
{
    int64_t span = 1;
    for (int axis = operand->rank - 1; axis >= 0; axis--)
        if (!extends_span(operand, axis, &span))
            return false;
    return true;
}

/* [N, C, ...] stored as a row-major [N, ..., C]. */
static inline bool is_channels_last(const singa_operand *operand)
{
    int64_t span = 1;
    if (operand->rank < 2 || !extends_span(operand, 1, &span))
        return false;
    for (int axis = operand->rank - 1; axis >= 2; axis--)
        if (!extends_span(operand, axis, &span))
            return false;
    return extends_span(operand, 0, &span);
}

/* Without gaps or repeats, in some order of the axes. */
static inline bool is_dense(const singa_operand *operand)
{
    int64_t span = 1;
    for (int pass = 0; pass < operand->rank; pass++)
        for (int axis = 0; axis < operand->rank; axis++)
            extends_span(operand, axis, &span);
    return span == element_count(operand);
}

/* Equal shapes and strides; the dtypes may differ. */
static inline bool same_layout(const singa_operand *a, const singa_operand *b)
{
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] ||
            (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]))
            return false;
    return a->rank == b->rank;
}

/* Of a matrix product. */
static inline bool has_epilogue(const singa_request *request)
{
    const singa_matmul_parameters *parameters = request->parameters;
    return parameters->activation != SINGA_FN_NONE || request->inputs[SINGA_INPUT_BIAS] ||
           request->inputs[SINGA_INPUT_RESIDUAL] || request->inputs[SINGA_INPUT_GATE];
}

#endif
