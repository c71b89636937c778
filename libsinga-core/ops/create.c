/* FILL, and the functions that make tensors from nothing. */
#include "ops/op.h"

#include <math.h>

static bool check_fill(struct call *call)
{
    if (!call->outputs[0])
        return call_fail(call, "the output must be given");
    return call->parameters.fill.step == 0 || expect_rank(call, call->outputs[0], "a range", 1);
}

const struct op_definition op_fill = {
    .name = "fill",
    .parameter_size = sizeof(singa_fill_parameters),
    .output_count = 1,
    .base = true,
    .check = check_fill,
};

static singa_tensor *filled(singa_scope *scope, singa_tensor *tensor, double start, double step)
{
    singa_fill_parameters parameters = {.start = start, .step = step};
    return apply_into(scope, SINGA_OP_FILL, &parameters, NULL, 0, tensor);
}

singa_status fill_tensor(singa_scope *scope, singa_tensor *tensor, double value)
{
    filled(scope, tensor, value, 0);
    return singa_scope_status(scope);
}

singa_tensor *singa_empty(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    if (!check_layout(scope, "new tensor", dtype, shape))
        return NULL;
    singa_tensor *tensor = tensor_create(scope, view_row_major(dtype, shape));
    if (!tensor)
        singa_fail_context(scope, "new tensor %s", singa_format_shape(shape).text);
    return tensor;
}

singa_tensor *singa_empty_like(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "empty_like", x))
        return NULL;
    return tensor_create(scope, view_like(dtype_of(x), &x->view));
}

singa_tensor *singa_full(singa_scope *scope, singa_dtype dtype, singa_shape shape, double value)
{
    return filled(scope, singa_empty(scope, dtype, shape), value, 0);
}

singa_tensor *singa_full_like(singa_scope *scope, singa_tensor *x, double value)
{
    return filled(scope, singa_empty_like(scope, x), value, 0);
}

singa_tensor *singa_zeros(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    return singa_full(scope, dtype, shape, 0);
}

singa_tensor *singa_arange(singa_scope *scope, singa_dtype dtype, double start, double stop,
                           double step)
{
    double count = ceil((stop - start) / step);
    if (!isfinite(step) || !(fabs(count) < 0x1p62))
        return refuse(scope, "arange: from %g to %g in steps of %g is not a finite range", start,
                      stop, step);
    singa_shape shape = SINGA_SHAPE(count > 0 ? (int64_t)count : 0);
    return filled(scope, singa_empty(scope, dtype, shape), start, step);
}

singa_tensor *singa_scalar(singa_scope *scope, double value)
{
    singa_tensor *tensor = singa_full(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE, value);
    if (tensor) {
        tensor->view.storage->is_literal = true;
        tensor->view.storage->literal = value;
    }
    return tensor;
}
