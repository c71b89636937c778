/* The ops whose result's shape depends on the data. */
#include "onnx/ops/tensor.h"

static singa_tensor *run_nonzero(singa_scope *scope, struct onnx_call *call)
{
    return singa_transpose(scope, singa_nonzero(scope, onnx_input(call, 0)), 0, 1);
}

/* Without an axis, these ops work on all the elements in a row. */
static singa_tensor *operand(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    return onnx_attribute(call->node, "axis") ? x : singa_flatten(scope, x, 0);
}

/* The host reads the condition, so that one that it knows can be recorded. */
static singa_tensor *run_compress(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = operand(scope, call);
    struct onnx_integers condition = onnx_input_integers(call, 1);
    int64_t *chosen = onnx_scratch(call, condition.count, sizeof *chosen);
    if (!chosen)
        return NULL;
    int64_t count = 0;
    for (size_t index = 0; index < condition.count; index++)
        if (condition.values[index])
            chosen[count++] = (int64_t)index;
    return singa_index_select(scope, x, axis_of(call, x, 0),
                              singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), chosen));
}

static singa_tensor *sorting_order(singa_scope *scope, singa_tensor *vector)
{
    singa_tensor *order;
    singa_sort(scope, vector, 0, false, &order);
    return order;
}

/* Stable sorts by each column, from the last, leave the rows in dictionary order. */
static singa_tensor *order_of_rows(singa_scope *scope, singa_tensor *rows)
{
    int64_t count = singa_tensor_size(rows, 0);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *order = counting(scope, count);
    for (int64_t column = singa_tensor_size(rows, 1) - 1; column >= 0 && count > 1 && order;
         column--) {
        singa_tensor *keys = singa_gather(scope, singa_select(scope, rows, 1, column), 0, order);
        order = singa_gather(scope, order, 0, sorting_order(scope, keys));
        order = singa_scope_unwind(scope, mark, order);
    }
    return order;
}

/* For each of the sorted rows, whether it differs from the one before. */
static singa_tensor *starts_group(singa_scope *scope, singa_tensor *rows)
{
    singa_tensor *changes = singa_ne(scope, singa_slice(scope, rows, 0, 1, INT64_MAX, 1),
                                     singa_slice(scope, rows, 0, 0, -1, 1));
    singa_tensor *parts[] = {
        singa_full(scope, SINGA_BOOL, SINGA_SHAPE(singa_tensor_size(rows, 0) > 0), true),
        singa_any(scope, changes, SINGA_AXES(1), false)};
    return singa_concat(scope, parts, COUNT_OF(parts), 0);
}

static singa_tensor *run_unique(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = operand(scope, call);
    int axis = axis_of(call, x, 0);
    singa_tensor *rows = singa_detach(scope, x);
    for (int other = axis; other > 0; other--)
        rows = singa_transpose(scope, rows, other - 1, other);
    int64_t width = cells_between(rows, 1, singa_tensor_rank(rows));
    rows = RESHAPE(rows, singa_tensor_size(rows, 0), width);

    singa_tensor *order = order_of_rows(scope, rows);
    singa_tensor *is_new = starts_group(scope, singa_index_select(scope, rows, 0, order));
    singa_tensor *firsts = singa_masked_select(scope, order, is_new);
    singa_tensor *groups =
        singa_scatter(scope, order, 0, order, SUB(singa_cumsum(scope, is_new, 0), NUMBER(1)));
    if (!onnx_integer(call->node, "sorted", 1)) {
        singa_tensor *by_appearance = sorting_order(scope, firsts);
        firsts = singa_gather(scope, firsts, 0, by_appearance);
        groups = singa_gather(scope, sorting_order(scope, by_appearance), 0, groups);
    }
    onnx_set_output(call, 1, firsts);
    onnx_set_output(call, 2, groups);
    onnx_set_output(
        call, 3, singa_scatter_add(scope, singa_full_like(scope, firsts, 0), 0, groups, NUMBER(1)));
    return singa_index_select(scope, x, axis, firsts);
}

const struct onnx_op onnx_choosing_ops[] = {
    {"Compress", run_compress, "px", .since = 9, .rules = ONNX_RULES({"axis", ONNX_INTEGER})},
    {"NonZero", run_nonzero, "x", .since = 9},
    {"Unique", run_unique, "x", 4, .since = 11,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {FLAG("sorted")})},
    {0},
};
