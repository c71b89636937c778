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

/* For each element, the sum over the results that it went into. */
static singa_tensor *sum_ahead(singa_scope *scope, singa_scan_parameters scan, singa_tensor *terms)
{
    scan.reduction = SINGA_REDUCE_SUM;
    scan.reverse = !scan.reverse;
    return APPLY(scope, SINGA_OP_SCAN, &scan, terms);
}

/* Nothing after the first zero matters. That zero's own gradient comes from the products that it
 * would be in as a 1. */
static singa_tensor *running_product_gradient(const struct pass *pass, singa_scan_parameters scan)
{
    singa_scope *scope = pass->scope;
    singa_tensor *x = pass->inputs[0];
    singa_tensor *one = singa_scalar(scope, 1);
    singa_tensor *is_zero = singa_logical_not(scope, x);
    singa_scan_parameters count = {SINGA_REDUCE_SUM, scan.axis, true, scan.reverse};
    singa_tensor *is_late = APPLY(scope, SINGA_OP_SCAN, &count, is_zero);
    singa_tensor *lifted = singa_where(scope, is_late, x, singa_where(scope, is_zero, one, x));
    singa_tensor *products = APPLY(scope, SINGA_OP_SCAN, &scan, lifted);
    singa_tensor *at_zero = sum_ahead(scope, scan, singa_mul(scope, pass->gradient, products));
    singa_tensor *ahead =
        sum_ahead(scope, scan, singa_mul(scope, pass->gradient, pass->outputs[0]));
    return singa_where(scope, is_late, singa_scalar(scope, 0),
                       singa_where(scope, is_zero, at_zero, singa_div(scope, ahead, x)));
}

static void scan_backward(const struct pass *pass)
{
    singa_scan_parameters scan = *(const singa_scan_parameters *)pass->parameters;
    if (scan.reduction == SINGA_REDUCE_SUM)
        pass->results[0] = sum_ahead(pass->scope, scan, pass->gradient);
    else if (scan.reduction == SINGA_REDUCE_PRODUCT)
        pass->results[0] = running_product_gradient(pass, scan);
    else
        singa_fail(pass->scope, SINGA_ERROR_UNSUPPORTED,
                   "of the scans, only sums and products have a gradient");
}

static uint64_t scan_needs(const singa_call *call, int input)
{
    const singa_scan_parameters *scan = call->parameters;
    return scan->reduction == SINGA_REDUCE_PRODUCT ? INPUT(input) | OUTPUT(0) : 0;
}

const struct rule rule_scan = {.backward = scan_backward, .needs_of = scan_needs};
