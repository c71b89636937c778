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
