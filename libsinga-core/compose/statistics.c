/* Reductions that take more than one op. */
#include "compose/compose.h"

/* x^exponent for x >= 0, with a gradient of 0 at 0, where the true one may be infinite. */
static singa_tensor *power(singa_scope *scope, singa_tensor *x, double exponent)
{
    singa_tensor *is_zero = singa_eq(scope, x, NUMBER(0));
    singa_tensor *base = WHERE(is_zero, NUMBER(1), x);
    singa_tensor *y =
        exponent == 0.5 ? singa_sqrt(scope, base) : singa_pow(scope, base, NUMBER(exponent));
    return WHERE(is_zero, NUMBER(pow(0, exponent)), y);
}

static singa_tensor *variance(singa_scope *scope, singa_tensor *x, singa_axes axes,
                              double correction, bool keep)
{
    /* The second centring removes the rounding error of a large mean. */
    x = SUB(x, singa_mean(scope, singa_detach(scope, x), axes, true));
    x = SUB(x, singa_mean(scope, x, axes, true));
    singa_tensor *sum = singa_sum(scope, MUL(x, x), axes, keep);
    double terms = (double)singa_tensor_count(x) / (double)singa_tensor_count(sum);
    return DIV(sum, NUMBER(fmax(terms - correction, 0)));
}

singa_tensor *singa_var(singa_scope *scope, singa_tensor *x, singa_axes axes, double correction,
                        bool keep)
{
    if (!check_tensor(scope, "var", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = variance(scope, widen(scope, x), axes, correction, keep);
    return conclude(scope, mark, "var", narrow(scope, y, x));
}

singa_tensor *singa_std(singa_scope *scope, singa_tensor *x, singa_axes axes, double correction,
                        bool keep)
{
    if (!check_tensor(scope, "std", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = power(scope, variance(scope, widen(scope, x), axes, correction, keep), 0.5);
    return conclude(scope, mark, "std", narrow(scope, y, x));
}

static singa_tensor *norm(singa_scope *scope, singa_tensor *x, double p, singa_axes axes, bool keep)
{
    if (p == 2)
        return power(scope, singa_sum(scope, MUL(x, x), axes, keep), 0.5);
    singa_tensor *size = singa_abs(scope, x);
    if (p == 1)
        return singa_sum(scope, size, axes, keep);
    if (p == 0)
        return singa_sum(scope, singa_sign(scope, size), axes, keep);
    if (isinf(p))
        return (p > 0 ? singa_max : singa_min)(scope, size, axes, keep);
    return power(scope, singa_sum(scope, power(scope, size, p), axes, keep), 1 / p);
}

singa_tensor *singa_norm(singa_scope *scope, singa_tensor *x, double p, singa_axes axes, bool keep)
{
    if (!check_tensor(scope, "norm", x))
        return NULL;
    if (isnan(p))
        return refuse(scope, "norm: the order is NaN");
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = norm(scope, widen(scope, x), p, axes, keep);
    return conclude(scope, mark, "norm", narrow(scope, y, x));
}

static singa_tensor *logsumexp(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (singa_tensor_count(x) == 0)
        return singa_log(scope, singa_sum(scope, x, axes, keep));
    singa_tensor *shift = singa_max(scope, singa_detach(scope, x), axes, true);
    shift = WHERE(singa_isfinite(scope, shift), shift, NUMBER(0));
    singa_tensor *sum = singa_sum(scope, singa_exp(scope, SUB(x, shift)), axes, keep);
    return ADD(singa_log(scope, sum), singa_reshape(scope, shift, singa_tensor_shape(sum)));
}

singa_tensor *singa_logsumexp(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (!check_tensor(scope, "logsumexp", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = logsumexp(scope, widen(scope, x), axes, keep);
    return conclude(scope, mark, "logsumexp", narrow(scope, y, x));
}

/* These two count, since an empty axis has a sum but no largest value. */
singa_tensor *singa_any(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (!check_tensor(scope, "any", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *truths = singa_sum(scope, singa_cast(scope, x, SINGA_BOOL), axes, keep);
    return conclude(scope, mark, "any", singa_cast(scope, truths, SINGA_BOOL));
}

singa_tensor *singa_all(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep)
{
    if (!check_tensor(scope, "all", x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *zeros = singa_sum(scope, singa_logical_not(scope, x), axes, keep);
    return conclude(scope, mark, "all", singa_logical_not(scope, zeros));
}
