/* Ops along axes: REDUCE, ARG_REDUCE, SCAN and SORT. */
#include "ops/op.h"

static bool accumulates(singa_reduction reduction)
{
    return reduction == SINGA_REDUCE_SUM || reduction == SINGA_REDUCE_PRODUCT;
}

static bool expect_reduction(const struct call *call, singa_reduction reduction)
{
    return (unsigned)reduction <= SINGA_REDUCE_MAX ||
           call_fail(call, "%d is not a reduction", (int)reduction);
}

static singa_dtype reduced_dtype(const singa_tensor *x, singa_reduction reduction)
{
    bool widens = accumulates(reduction) && !singa_dtype_is_float(dtype_of(x));
    return widens ? SINGA_INT64 : dtype_of(x);
}

static bool expect_reduced_output(struct call *call, singa_reduction reduction, uint32_t axes,
                                  singa_dtype dtype)
{
    const singa_tensor *x = call->inputs[0];
    struct view model = x->view;
    for (int axis = 0; axis < rank_of(x); axis++) {
        if (!(axes & SLOT(axis)))
            continue;
        if (size_of(x, axis) == 0 && !accumulates(reduction))
            return call_fail(call, "axis %d of %s is empty, so it has no smallest or largest value",
                             axis, SHAPE_TEXT(x));
        model.shape.sizes[axis] = 1;
    }
    return expect_output_like(call, 0, dtype, &model);
}

static bool check_reduce(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const singa_reduce_parameters *reduce = &call->parameters.reduce;
    if (reduce->axes >> rank_of(x))
        return call_fail(call, "an axis is past the shape %s", SHAPE_TEXT(x));
    return expect_reduction(call, reduce->reduction) &&
           expect_reduced_output(call, reduce->reduction, reduce->axes,
                                 reduced_dtype(x, reduce->reduction));
}

static void lower_reduce(struct call *call)
{
    if (singa_tensor_count(call->inputs[0]) == 0)
        fill_tensor(call->scope, call->outputs[0],
                    call->parameters.reduce.reduction == SINGA_REDUCE_PRODUCT);
    else
        call_resolve(call);
}

const struct op_definition op_reduce = {
    .name = "reduce",
    .parameter_size = sizeof(singa_reduce_parameters),
    .input_count = 1,
    .output_count = 1,
    .base = true,
    .check = check_reduce,
    .lower = lower_reduce,
};

static bool check_arg_reduce(struct call *call)
{
    const singa_arg_reduce_parameters *reduce = &call->parameters.arg_reduce;
    if (reduce->reduction != SINGA_REDUCE_MIN && reduce->reduction != SINGA_REDUCE_MAX)
        return call_fail(call, "the reduction must be min or max");
    return expect_axis(call, call->inputs[0], reduce->axis) &&
           expect_reduced_output(call, reduce->reduction, SLOT(reduce->axis), SINGA_INT64);
}

const struct op_definition op_arg_reduce = {
    .name = "arg_reduce",
    .parameter_size = sizeof(singa_arg_reduce_parameters),
    .input_count = 1,
    .output_count = 1,
    .base = true,
    .check = check_arg_reduce,
};

static bool check_scan(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const singa_scan_parameters *scan = &call->parameters.scan;
    return expect_reduction(call, scan->reduction) && expect_axis(call, x, scan->axis) &&
           expect_output_like(call, 0, reduced_dtype(x, scan->reduction), &x->view);
}

const struct op_definition op_scan = {
    .name = "scan",
    .parameter_size = sizeof(singa_scan_parameters),
    .input_count = 1,
    .output_count = 1,
    .aliasing_inputs = SLOT(0),
    .base = true,
    .check = check_scan,
};

static bool check_sort(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    return expect_axis(call, x, call->parameters.sort.axis) &&
           expect_output_like(call, 0, dtype_of(x), &x->view) &&
           expect_output_like(call, 1, SINGA_INT64, &x->view);
}

const struct op_definition op_sort = {
    .name = "sort",
    .parameter_size = sizeof(singa_sort_parameters),
    .input_count = 1,
    .output_count = 2,
    .base = true,
    .check = check_sort,
};

static bool axes_as_bits(singa_scope *scope, const char *name, const singa_tensor *x,
                         singa_axes axes, uint32_t *bits)
{
    if (!check_tensor(scope, name, x))
        return false;
    *bits = axes.count == 0 ? SLOT(rank_of(x)) - 1 : 0;
    for (int index = 0; index < axes.count && index < SINGA_MAX_RANK; index++) {
        if (!check_axis(scope, name, x, &axes.axes[index]))
            return false;
        *bits |= SLOT(axes.axes[index]);
    }
    if (axes.count == 0 || __builtin_popcount(*bits) == axes.count)
        return true;
    refuse(scope, "%s: an axis of %s is listed twice", name, SHAPE_TEXT(x));
    return false;
}

static singa_tensor *drop_axes(singa_scope *scope, singa_tensor *x, uint32_t axes)
{
    singa_shape shape = {0};
    for (int axis = 0; axis < singa_tensor_rank(x); axis++)
        if (!(axes & SLOT(axis)))
            shape.sizes[shape.rank++] = size_of(x, axis);
    return singa_reshape(scope, x, shape);
}

static singa_tensor *reduce(singa_scope *scope, const char *name, singa_reduction reduction,
                            singa_tensor *x, singa_axes axes, bool keep)
{
    singa_reduce_parameters parameters = {.reduction = reduction};
    if (!axes_as_bits(scope, name, x, axes, &parameters.axes))
        return NULL;
    singa_tensor *y = apply_into(scope, SINGA_OP_REDUCE, &parameters, INPUTS(x), NULL);
    return keep ? y : drop_axes(scope, y, parameters.axes);
}

singa_tensor *singa_sum(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    return reduce(scope, "sum", SINGA_REDUCE_SUM, x, axes, keep);
}

singa_tensor *singa_prod(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    return reduce(scope, "prod", SINGA_REDUCE_PRODUCT, x, axes, keep);
}

singa_tensor *singa_min(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    return reduce(scope, "min", SINGA_REDUCE_MIN, x, axes, keep);
}

singa_tensor *singa_max(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    return reduce(scope, "max", SINGA_REDUCE_MAX, x, axes, keep);
}

singa_tensor *singa_mean(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (!check_tensor(scope, "mean", x))
        return NULL;
    /* A sum in float16 would overflow long before the mean does. */
    singa_mark mark = singa_scope_mark(scope);
    singa_dtype dtype = singa_dtype_is_float(dtype_of(x)) ? dtype_of(x) : SINGA_FLOAT32;
    singa_tensor *wide = singa_cast(scope, x, singa_dtype_arithmetic(dtype_of(x)));
    singa_tensor *sum = reduce(scope, "mean", SINGA_REDUCE_SUM, wide, axes, keep);
    double terms = (double)singa_tensor_count(x) / (double)singa_tensor_count(sum);
    singa_tensor *mean = singa_div(scope, sum, singa_scalar(scope, terms));
    return singa_scope_unwind(scope, mark, singa_cast(scope, mean, dtype));
}

static singa_tensor *arg_reduce(singa_scope *scope, const char *name, singa_reduction reduction,
                                singa_tensor *x, int axis, bool keep)
{
    if (!check_axis(scope, name, x, &axis))
        return NULL;
    singa_arg_reduce_parameters parameters = {.reduction = reduction, .axis = axis};
    singa_tensor *y = apply_into(scope, SINGA_OP_ARG_REDUCE, &parameters, INPUTS(x), NULL);
    return keep ? y : singa_squeeze(scope, y, axis);
}

singa_tensor *singa_argmin(singa_scope *scope, singa_tensor *x, int axis, bool keep)
{
    return arg_reduce(scope, "argmin", SINGA_REDUCE_MIN, x, axis, keep);
}

singa_tensor *singa_argmax(singa_scope *scope, singa_tensor *x, int axis, bool keep)
{
    return arg_reduce(scope, "argmax", SINGA_REDUCE_MAX, x, axis, keep);
}

singa_tensor *singa_cumsum(singa_scope *scope, singa_tensor *x, int axis)
{
    if (!check_axis(scope, "cumsum", x, &axis))
        return NULL;
    singa_scan_parameters parameters = {.reduction = SINGA_REDUCE_SUM, .axis = axis};
    return apply_into(scope, SINGA_OP_SCAN, &parameters, INPUTS(x), NULL);
}

singa_tensor *singa_sort(singa_scope *scope, singa_tensor *x, int axis, bool descending,
                         singa_tensor **positions)
{
    singa_tensor *outputs[2] = {0};
    if (check_axis(scope, "sort", x, &axis)) {
        singa_sort_parameters parameters = {.axis = axis, .descending = descending};
        apply_many(scope, SINGA_OP_SORT, &parameters, INPUTS(x), outputs, 2);
    }
    if (positions)
        *positions = outputs[1];
    return outputs[0];
}
