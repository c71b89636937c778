/* GATHER and SCATTER. */
#include "ops/op.h"

/* A decomposed loss reports its bad labels through these ops too. */
static const char bad_index[] = "an index or label is negative, or past the end of its axis";

static bool expect_index(const struct call *call, int axis)
{
    const singa_tensor *x = call->inputs[0];
    const singa_tensor *index = call->inputs[1];
    if (!expect_axis(call, x, axis) || !expect_rank(call, index, "the index", rank_of(x)))
        return false;
    singa_shape shape = shape_of(x);
    shape.sizes[axis] = size_of(index, axis);
    if (!expect_operand(call, index, "the index", SINGA_INT64, shape))
        return false;
    return size_of(x, axis) > 0 || singa_tensor_count(index) == 0 ||
           call_fail(call, "axis %d of %s is empty, so every index is outside it", axis,
                     SHAPE_TEXT(x));
}

static bool check_gather(struct call *call)
{
    return expect_index(call, call->parameters.gather.axis) &&
           expect_output(call, 0, dtype_of(call->inputs[0]), shape_of(call->inputs[1]), ROW_MAJOR);
}

const struct op_definition op_gather = {
    .name = "gather",
    .parameter_size = sizeof(singa_gather_parameters),
    .input_count = 2,
    .output_count = 1,
    .base = true,
    .fault = bad_index,
    .check = check_gather,
};

static bool check_scatter(struct call *call)
{
    const singa_tensor *base = call->inputs[0];
    return expect_index(call, call->parameters.scatter.axis) &&
           expect_operand(call, call->inputs[2], "the source", dtype_of(base),
                          shape_of(call->inputs[1])) &&
           expect_output_like(call, 0, dtype_of(base), &base->view);
}

static void lower_scatter(struct call *call)
{
    singa_tensor *y = call->outputs[0];
    if (!view_same_elements(&call->inputs[0]->view, &y->view))
        singa_assign(call->scope, y, call->inputs[0]);
    call->inputs[0] = y;
    if (singa_tensor_count(call->inputs[1]) > 0)
        call_resolve(call);
}

const struct op_definition op_scatter = {
    .name = "scatter",
    .parameter_size = sizeof(singa_scatter_parameters),
    .input_count = 3,
    .output_count = 1,
    .aliasing_inputs = SLOT(0),
    .base = true,
    .fault = bad_index,
    .check = check_scatter,
    .lower = lower_scatter,
};

singa_tensor *as_index(singa_scope *scope, const char *name, singa_tensor *index)
{
    if (!check_tensor(scope, name, index))
        return NULL;
    if (singa_dtype_is_float(dtype_of(index)) || dtype_of(index) == SINGA_BOOL)
        return refuse(scope, "%s: indices and labels must be integers, but %s is %s", name,
                      SHAPE_TEXT(index), singa_dtype_name(dtype_of(index)));
    return singa_cast(scope, index, SINGA_INT64);
}

/* The part of x that an index covers, on every axis but `kept_axis`. */
static singa_tensor *cut_to_index(singa_scope *scope, singa_tensor *x, const singa_tensor *index,
                                  int kept_axis)
{
    for (int axis = 0; axis < singa_tensor_rank(x) && axis < singa_tensor_rank(index); axis++)
        if (axis != kept_axis && size_of(x, axis) > size_of(index, axis))
            x = singa_slice(scope, x, axis, 0, size_of(index, axis), 1);
    return x;
}

singa_tensor *singa_gather(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *index)
{
    if (!check_axis(scope, "gather", x, &axis))
        return NULL;
    index = as_index(scope, "gather", index);
    x = cut_to_index(scope, x, index, axis);
    singa_gather_parameters parameters = {.axis = axis};
    return apply_into(scope, SINGA_OP_GATHER, &parameters, INPUTS(x, index), NULL);
}

singa_tensor *singa_index_select(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *index)
{
    index = as_index(scope, "index_select", index);
    if (!check_axis(scope, "index_select", x, &axis) || !index)
        return NULL;
    if (rank_of(index) != 1)
        return refuse(scope, "index_select: the index must be a vector, but has the shape %s",
                      SHAPE_TEXT(index));
    singa_shape shape = shape_of(x);
    shape.sizes[axis] = size_of(index, 0);
    index = per_channel(scope, index, rank_of(x) - axis + 1);
    return singa_gather(scope, x, axis, singa_expand(scope, index, shape));
}

static singa_tensor *scatter(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *index,
                             singa_tensor *source, bool accumulate)
{
    if (!check_axis(scope, "scatter", x, &axis) || !check_tensor(scope, "scatter", source))
        return NULL;
    index = as_index(scope, "scatter", index);
    if (rank_of(source) == 0)
        source =
            singa_expand(scope, singa_cast(scope, source, dtype_of(x)), singa_tensor_shape(index));
    source = cut_to_index(scope, source, index, -1);
    singa_scatter_parameters parameters = {.axis = axis, .accumulate = accumulate};
    return apply_into(scope, SINGA_OP_SCATTER, &parameters, INPUTS(x, index, source), NULL);
}

singa_tensor *singa_scatter(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *index,
                            singa_tensor *source)
{
    return scatter(scope, x, axis, index, source, false);
}

singa_tensor *singa_scatter_add(singa_scope *scope, singa_tensor *x, int axis, singa_tensor *index,
                                singa_tensor *source)
{
    return scatter(scope, x, axis, index, source, true);
}
