/* The first few of a sort. */
#include "ops/op.h"

#include <singa/functions.h>

static bool check_top_k(struct call *call)
{
    const singa_top_k_parameters *top = &call->parameters.top_k;
    const singa_tensor *x = call->inputs[0];
    if (!expect_axis(call, x, top->axis))
        return false;
    if (top->count < 0 || top->count > size_of(x, top->axis))
        return call_fail(call, "cannot take %" PRId64 " from axis %d of %s", top->count, top->axis,
                         SHAPE_TEXT(x));
    singa_shape shape = shape_of(x);
    shape.sizes[top->axis] = top->count;
    return expect_output(call, 0, SINGA_INT64, shape, ROW_MAJOR);
}

static void decompose_top_k(struct call *call)
{
    const singa_top_k_parameters *top = &call->parameters.top_k;
    singa_tensor *order;
    singa_sort(call->scope, call->inputs[0], top->axis, top->descending, &order);
    singa_assign(call->scope, call->outputs[0],
                 singa_slice(call->scope, order, top->axis, 0, top->count, 1));
}

const struct op_definition op_top_k = {
    .name = "topk",
    .parameter_size = sizeof(singa_top_k_parameters),
    .input_count = 1,
    .output_count = 1,
    .check = check_top_k,
    .decompose = decompose_top_k,
};

singa_tensor *singa_topk(singa_scope *scope, singa_tensor *x, int64_t k, int axis, bool largest,
                         singa_tensor **positions)
{
    if (positions)
        *positions = NULL;
    if (!check_axis(scope, "topk", x, &axis))
        return NULL;
    singa_top_k_parameters parameters = {.axis = axis, .descending = largest, .count = k};
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *keys = singa_detach(scope, x);
    singa_tensor *order = apply_into(scope, SINGA_OP_TOP_K, &parameters, INPUTS(keys), NULL);
    if (!positions)
        return singa_scope_unwind(scope, mark, singa_gather(scope, x, axis, order));
    order = singa_scope_unwind(scope, mark, order);
    singa_tensor *values = singa_gather(scope, x, axis, order);
    *positions = values ? order : NULL;
    return values;
}
