/* Local response normalisation across channels, and its gradient. */
#include "ops/op.h"

#include <singa/functions.h>
#include <singa/nn.h>

static bool check_over(struct call *call, const singa_tensor *x)
{
    int64_t size = call->parameters.response_norm.size;
    if (rank_of(x) < 2)
        return call_fail(call, "the input %s must be [N, C, ...]", SHAPE_TEXT(x));
    if (size < 1)
        return call_fail(call, "the size is %" PRId64 ", but must be positive", size);
    return expect_float(call, x, "the input") && expect_output_like(call, 0, dtype_of(x), &x->view);
}

static bool check_response_norm(struct call *call)
{
    return check_over(call, call->inputs[0]);
}

static bool check_gradient(struct call *call)
{
    const singa_tensor *x = call->inputs[1];
    return expect_operand(call, call->inputs[0], "the gradient", dtype_of(x), shape_of(x)) &&
           check_over(call, x);
}

/* For each channel c, the sum of the channels from c - before to c + after. It takes a run for each
 * bit of the width, since an op for each channel could make billions. */
static singa_tensor *sum_of_neighbours(singa_scope *scope, singa_tensor *x, int64_t before,
                                       int64_t after)
{
    int64_t channels = singa_tensor_size(x, 1);
    const int64_t pads[] = {before < channels ? before : channels,
                            after < channels ? after : channels};
    int64_t width = pads[0] + pads[1] + 1;
    singa_tensor *runs = /* the sum of `length` channels, from each one on */
        singa_pad(scope, singa_transpose(scope, x, 1, -1), pads, 2, SINGA_PAD_CONSTANT, 0);
    singa_tensor *sum = NULL;
    for (int64_t length = 1; length <= width; length *= 2) {
        if (length > 1)
            runs = singa_add(scope, singa_slice(scope, runs, -1, 0, -length / 2, 1),
                             singa_slice(scope, runs, -1, length / 2, INT64_MAX, 1));
        if (width & length) {
            int64_t start = width & (length - 1);
            singa_tensor *part = singa_slice(scope, runs, -1, start, start + channels, 1);
            sum = sum ? singa_add(scope, sum, part) : part;
        }
    }
    return singa_transpose(scope, sum, 1, -1);
}

static singa_tensor *times(singa_scope *scope, singa_tensor *x, double factor)
{
    return singa_mul(scope, x, singa_scalar(scope, factor));
}

/* Returns base^-beta, where base = k + alpha / size * s. */
static singa_tensor *damping(const struct call *call, singa_tensor *x, singa_tensor **base)
{
    singa_scope *scope = call->scope;
    const singa_response_norm_parameters *norm = &call->parameters.response_norm;
    singa_tensor *energy =
        sum_of_neighbours(scope, singa_mul(scope, x, x), norm->size / 2, (norm->size - 1) / 2);
    *base = singa_add(scope, times(scope, energy, norm->alpha / (double)norm->size),
                      singa_scalar(scope, norm->k));
    return singa_pow(scope, *base, singa_scalar(scope, -norm->beta));
}

static void decompose_response_norm(struct call *call)
{
    singa_tensor *x = call->inputs[0];
    singa_tensor *base;
    singa_assign(call->scope, call->outputs[0], singa_mul(call->scope, x, damping(call, x, &base)));
}

/* dx = dy damping - 2 alpha beta / size * x * (the sum of dy y / base over the windows with x) */
static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_response_norm_parameters *norm = &call->parameters.response_norm;
    singa_tensor *x = call->inputs[1];
    singa_tensor *base;
    singa_tensor *direct = singa_mul(scope, call->inputs[0], damping(call, x, &base));
    singa_tensor *shares = singa_div(scope, singa_mul(scope, direct, x), base);
    singa_tensor *shared = sum_of_neighbours(scope, shares, (norm->size - 1) / 2, norm->size / 2);
    double factor = 2 * norm->alpha * norm->beta / (double)norm->size;
    singa_assign(scope, call->outputs[0],
                 singa_sub(scope, direct, times(scope, singa_mul(scope, x, shared), factor)));
}

const struct op_definition op_response_norm = {
    .name = "local_response_norm",
    .parameter_size = sizeof(singa_response_norm_parameters),
    .input_count = 1,
    .output_count = 1,
    .image_inputs = SLOT(0),
    .image_outputs = SLOT(0),
    .saves_state = true,
    .check = check_response_norm,
    .decompose = decompose_response_norm,
};

const struct op_definition op_response_norm_gradient = {
    .name = "local_response_norm_gradient",
    .parameter_size = sizeof(singa_response_norm_parameters),
    .input_count = 2,
    .output_count = 1,
    .image_inputs = SLOT(0) | SLOT(1),
    .image_outputs = SLOT(0),
    .reads_state = true,
    .check = check_gradient,
    .decompose = decompose_gradient,
};

singa_tensor *singa_local_response_norm(singa_scope *scope, singa_tensor *x, int64_t size,
                                        double alpha, double beta, double k)
{
    singa_response_norm_parameters parameters = {size, alpha, beta, k};
    singa_mark mark = singa_scope_mark(scope);
    if (x && !singa_dtype_is_float(dtype_of(x)))
        x = singa_cast(scope, x, SINGA_FLOAT32);
    return singa_scope_unwind(
        scope, mark, apply_into(scope, SINGA_OP_RESPONSE_NORM, &parameters, INPUTS(x), NULL));
}
