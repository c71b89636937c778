/* Softmax, log-softmax and their gradient. */
#include "ops/op.h"

static bool check_softmax(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    return expect_float(call, x, "the input") &&
           expect_axis(call, x, call->parameters.softmax.axis) &&
           expect_operand(call, call->inputs[1], "the result", dtype_of(x), shape_of(x)) &&
           expect_output_like(call, 0, dtype_of(x), &call->inputs[call->input_count - 1]->view);
}

/* y = exp(x - max x) / sum exp(x - max x) */
static void decompose_softmax(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_axes axis = SINGA_AXES(call->parameters.softmax.axis);
    singa_tensor *x = call->inputs[0];
    singa_tensor *shifted = singa_sub(scope, x, singa_max(scope, x, axis, true));
    singa_tensor *powers = singa_exp(scope, shifted);
    singa_tensor *total = singa_sum(scope, powers, axis, true);
    singa_assign(scope, call->outputs[0],
                 call->parameters.softmax.logarithm
                     ? singa_sub(scope, shifted, singa_log(scope, total))
                     : singa_div(scope, powers, total));
}

/* dx = y (dy - sum dy y), or for the logarithm dx = dy - exp(y) sum dy */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_axes axis = SINGA_AXES(call->parameters.softmax.axis);
    singa_tensor *dy = call->inputs[0];
    singa_tensor *y = call->inputs[1];
    singa_tensor *dx;
    if (call->parameters.softmax.logarithm) {
        singa_tensor *total = singa_sum(scope, dy, axis, true);
        dx = singa_sub(scope, dy, singa_mul(scope, singa_exp(scope, y), total));
    } else {
        singa_tensor *total = singa_sum(scope, singa_mul(scope, dy, y), axis, true);
        dx = singa_mul(scope, y, singa_sub(scope, dy, total));
    }
    singa_assign(scope, call->outputs[0], dx);
}

const struct op_definition op_softmax = {
    .name = "softmax",
    .parameter_size = sizeof(singa_softmax_parameters),
    .input_count = 1,
    .output_count = 1,
    .check = check_softmax,
    .decompose = decompose_softmax,
};

const struct op_definition op_softmax_gradient = {
    .name = "softmax_gradient",
    .parameter_size = sizeof(singa_softmax_parameters),
    .input_count = 2,
    .output_count = 1,
    .check = check_softmax,
    .decompose = decompose_gradient,
};

static singa_tensor *softmax(singa_scope *scope, singa_tensor *x, int axis, bool logarithm)
{
    if (!check_axis(scope, logarithm ? "log_softmax" : "softmax", x, &axis))
        return NULL;
    singa_softmax_parameters parameters = {.axis = axis, .logarithm = logarithm};
    return apply_into(scope, SINGA_OP_SOFTMAX, &parameters, INPUTS(x), NULL);
}

singa_tensor *singa_softmax(singa_scope *scope, singa_tensor *x, int axis)
{
    return softmax(scope, x, axis, false);
}

singa_tensor *singa_log_softmax(singa_scope *scope, singa_tensor *x, int axis)
{
    return softmax(scope, x, axis, true);
}
