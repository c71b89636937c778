/* The gradients of reductions and scans. */
#include "node.h"

static singa_tensor *reduce_like(const struct pass *pass, singa_reduction reduction,
                                 singa_tensor *x)
{
    singa_reduce_parameters reduce = *(const singa_reduce_parameters *)pass->parameters;
    reduce.reduction = reduction;
    return APPLY(pass->scope, SINGA_OP_REDUCE, &reduce, x);
}

/* The product of the other factors, found without dividing by a zero. */
static singa_tensor *other_factors(const struct pass *pass, singa_tensor *x)
{
    singa_scope *scope = pass->scope;
    singa_tensor *is_zero = singa_eq(scope, x, singa_scalar(scope, 0));
    singa_tensor *nonzero = singa_where(scope, is_zero, singa_scalar(scope, 1), x);
    singa_tensor *others =
        singa_div(scope, reduce_like(pass, SINGA_REDUCE_PRODUCT, nonzero), nonzero);
    singa_tensor *has_other_zero =
        singa_gt(scope, reduce_like(pass, SINGA_REDUCE_SUM, is_zero), is_zero);
    return singa_where(scope, has_other_zero, singa_scalar(scope, 0), others);
}

static void reduce_backward(const struct pass *pass)
{
    singa_scope *scope = pass->scope;
    const singa_reduce_parameters *reduce = pass->parameters;
    singa_tensor *g = pass->gradient;
    if (reduce->reduction == SINGA_REDUCE_SUM) {
        pass->results[0] = singa_expand(scope, g, pass->sources[0]->shape);
    } else if (reduce->reduction == SINGA_REDUCE_PRODUCT) {
        pass->results[0] = singa_mul(scope, g, other_factors(pass, pass->inputs[0]));
    } else {
        /* Ties share the gradient. */
        singa_tensor *wins = singa_eq(scope, pass->inputs[0], pass->outputs[0]);
        singa_tensor *share = singa_div(scope, g, reduce_like(pass, SINGA_REDUCE_SUM, wins));
        pass->results[0] = singa_mul(scope, share, wins);
    }
}

static uint64_t reduce_needs(const singa_call *call, int input)
{
    const singa_reduce_parameters *reduce = call->parameters;
    return reduce->reduction == SINGA_REDUCE_SUM ? 0 : INPUT(input) | OUTPUT(0);
}

const struct rule rule_reduce = {.backward = reduce_backward, .needs_of = reduce_needs};

static void scan_backward(const struct pass *pass)
{
    singa_scan_parameters scan = *(const singa_scan_parameters *)pass->parameters;
    if (scan.reduction != SINGA_REDUCE_SUM)
        singa_fail(pass->scope, SINGA_ERROR_UNSUPPORTED, "of the scans, only a sum has a gradient");
    scan.reverse = !scan.reverse;
    pass->results[0] = APPLY(pass->scope, SINGA_OP_SCAN, &scan, pass->gradient);
}

const struct rule rule_scan = {.backward = scan_backward};
