/* The tables of the elementwise, reducing and arranging ops, and what their families share. */
#include "onnx/ops/tensor.h"

const struct onnx_op *const onnx_tensor_tables[] = {onnx_elementwise_ops,
                                                    onnx_activation_ops,
                                                    onnx_view_ops,
                                                    onnx_cutting_ops,
                                                    onnx_indexing_ops,
                                                    onnx_reducing_ops,
                                                    onnx_creating_ops,
                                                    onnx_choosing_ops,
                                                    onnx_bitwise_ops,
                                                    onnx_algebra_ops,
                                                    onnx_signal_ops,
                                                    onnx_sequence_ops,
                                                    NULL};

struct onnx_integers listed(struct onnx_call *call, const char *name, size_t input)
{
    if (onnx_has_input(call, input))
        return onnx_input_integers(call, input);
    return onnx_integers(call->node, name);
}

singa_axes distinct_axes(singa_scope *scope, struct onnx_integers list, int rank)
{
    singa_axes axes = {0};
    bool is_taken[SINGA_MAX_RANK] = {0};
    for (size_t index = 0; index < list.count; index++) {
        int axis = onnx_axis(scope, list.values[index], rank);
        if (is_taken[axis])
            invalid(scope, "axis %d is listed twice", axis);
        if (failed(scope))
            return (singa_axes){0};
        is_taken[axis] = true;
        axes.axes[axes.count++] = axis;
    }
    return axes;
}

singa_axes axes_or_first(singa_scope *scope, struct onnx_integers list, size_t count, int rank)
{
    singa_axes axes = distinct_axes(scope, list, rank);
    while (!list.values && (size_t)axes.count < count && axes.count < rank) {
        axes.axes[axes.count] = axes.count;
        axes.count++;
    }
    if ((size_t)axes.count != count)
        invalid(scope, "there are values for %zu axes, but %d axes", count, axes.count);
    return failed(scope) ? (singa_axes){0} : axes;
}

int axis_of(struct onnx_call *call, const singa_tensor *x, int64_t fallback)
{
    return onnx_axis(call->scope, onnx_integer(call->node, "axis", fallback), singa_tensor_rank(x));
}

bool says(const struct onnx_call *call, const char *name, const char *value)
{
    return strcmp(onnx_text(call->node, name, ""), value) == 0;
}

singa_tensor *as_arithmetic(singa_scope *scope, singa_tensor *x)
{
    return singa_cast(scope, x, singa_dtype_arithmetic(singa_tensor_dtype(x)));
}

singa_tensor *aligned(singa_scope *scope, singa_tensor *x, int axis, int rank)
{
    while (x && axis + singa_tensor_rank(x) < rank)
        x = singa_unsqueeze(scope, x, -1);
    return x;
}

singa_tensor *from_start(singa_scope *scope, singa_tensor *index, int64_t size)
{
    if (holds_floats(index))
        return invalid(scope, "the indices %s are not integers", SHAPE_TEXT(index));
    index = as_arithmetic(scope, index);
    return WHERE(singa_lt(scope, index, NUMBER(0)), ADD(index, NUMBER(size)), index);
}

singa_tensor *truncated_quotient(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return singa_floor_divide(scope, SUB(a, singa_fmod(scope, a, b)), b);
}

singa_tensor *scan_by(singa_scope *scope, binary_function *combine, singa_tensor *x, int axis,
                      singa_tensor *groups)
{
    int64_t size = singa_tensor_size(x, axis);
    singa_mark mark = singa_scope_mark(scope);
    for (int64_t reach = 1; reach < size; reach *= 2) {
        singa_tensor *later = singa_slice(scope, x, axis, reach, size, 1);
        singa_tensor *both = combine(scope, singa_slice(scope, x, axis, 0, -reach, 1), later);
        if (groups)
            both = WHERE(singa_eq(scope, singa_slice(scope, groups, axis, 0, -reach, 1),
                                  singa_slice(scope, groups, axis, reach, size, 1)),
                         both, later);
        singa_tensor *parts[] = {singa_slice(scope, x, axis, 0, reach, 1), both};
        x = singa_scope_unwind(scope, mark, singa_concat(scope, parts, COUNT_OF(parts), axis));
    }
    return x;
}
