/* Elementwise functions that take more than one op. */
#include "compose/compose.h"

singa_tensor *singa_clamp(singa_scope *scope, singa_tensor *x, double low, double high)
{
    if (!check_tensor(scope, "clamp", x))
        return NULL;
    if (isnan(low) || isnan(high))
        return refuse(scope, "clamp: a bound is NaN; for none, give an infinity");
    singa_mark mark = singa_scope_mark(scope);
    if (low != -INFINITY)
        x = WHERE(singa_lt(scope, x, NUMBER(low)), NUMBER(low), x);
    if (high != INFINITY)
        x = WHERE(singa_gt(scope, x, NUMBER(high)), NUMBER(high), x);
    return conclude(scope, mark, "clamp", x);
}

typedef singa_tensor *comparison(singa_scope *scope, singa_tensor *a, singa_tensor *b);

static singa_tensor *compare_to_infinity(singa_scope *scope, const char *name, comparison *compare,
                                         singa_tensor *x)
{
    if (!check_tensor(scope, name, x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    return conclude(scope, mark, name, compare(scope, singa_abs(scope, x), NUMBER(INFINITY)));
}

singa_tensor *singa_isinf(singa_scope *scope, singa_tensor *x)
{
    return compare_to_infinity(scope, "isinf", singa_eq, x);
}

singa_tensor *singa_isfinite(singa_scope *scope, singa_tensor *x)
{
    return compare_to_infinity(scope, "isfinite", singa_lt, x);
}

singa_tensor *singa_isnan(singa_scope *scope, singa_tensor *x)
{
    return check_tensor(scope, "isnan", x) ? singa_ne(scope, x, x) : NULL;
}

/* Where fmod's `rest` has not the divisor's sign: there truncation stopped one above the floor. */
static singa_tensor *has_wrong_sign(singa_scope *scope, singa_tensor *rest, singa_tensor *divisor)
{
    singa_tensor *signs_differ =
        singa_ne(scope, singa_lt(scope, rest, NUMBER(0)), singa_lt(scope, divisor, NUMBER(0)));
    return singa_logical_and(scope, signs_differ, singa_ne(scope, rest, NUMBER(0)));
}

singa_tensor *singa_remainder(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    if (!check_tensor(scope, "remainder", a))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *rest = singa_fmod(scope, a, b);
    return conclude(scope, mark, "remainder",
                    WHERE(has_wrong_sign(scope, rest, b), ADD(rest, b), rest));
}

/* floor(a / b) would be one too many where the division rounds up to a whole number. */
static singa_tensor *floor_divide_floats(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    singa_tensor *rest = singa_fmod(scope, a, b);
    singa_tensor *whole = singa_round(scope, DIV(SUB(a, rest), b));
    return WHERE(singa_eq(scope, b, NUMBER(0)), DIV(a, b),
                 SUB(whole, has_wrong_sign(scope, rest, b)));
}

singa_tensor *singa_floor_divide(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    if (!check_tensor(scope, "floor_divide", a) || !check_tensor(scope, "floor_divide", b))
        return NULL;
    singa_dtype dtype = promote_dtypes((singa_tensor *[]){a, b}, 2);
    singa_mark mark = singa_scope_mark(scope);
    a = singa_detach(scope, a);
    b = singa_detach(scope, b);
    singa_tensor *y;
    if (!singa_dtype_is_float(dtype)) {
        singa_tensor *above = has_wrong_sign(scope, singa_fmod(scope, a, b), b);
        y = SUB(quotient(scope, a, b), above);
    } else if (dtype == SINGA_FLOAT64) {
        y = floor_divide_floats(scope, a, b);
    } else {
        y = floor_divide_floats(scope, widen(scope, a), widen(scope, b));
    }
    return conclude(scope, mark, "floor_divide", singa_cast(scope, y, dtype));
}
