/* The public elementwise functions. Each is one MAP. */
#include "ops/op.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the return type for a product */
#define UNARY(name, function)                                                                      \
    singa_tensor *singa_##name(singa_scope *scope, singa_tensor *x)                                \
    {                                                                                              \
        return map_into(scope, SINGA_FN_##function, x, NULL, NULL, NULL);                          \
    }

#define BINARY(name, function)                                                                     \
    singa_tensor *singa_##name(singa_scope *scope, singa_tensor *a, singa_tensor *b)               \
    {                                                                                              \
        return map_into(scope, SINGA_FN_##function, a, b, NULL, NULL);                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

UNARY(neg, NEG)
UNARY(abs, ABS)
UNARY(sign, SIGN)
UNARY(floor, FLOOR)
UNARY(ceil, CEIL)
UNARY(round, ROUND)
UNARY(trunc, TRUNC)
UNARY(exp, EXP)
UNARY(expm1, EXPM1)
UNARY(log, LOG)
UNARY(log1p, LOG1P)
UNARY(sqrt, SQRT)
UNARY(rsqrt, RSQRT)
UNARY(reciprocal, RECIPROCAL)
UNARY(erf, ERF)
UNARY(sin, SIN)
UNARY(cos, COS)
UNARY(tan, TAN)
UNARY(asin, ASIN)
UNARY(acos, ACOS)
UNARY(atan, ATAN)
UNARY(sinh, SINH)
UNARY(cosh, COSH)
UNARY(tanh, TANH)
UNARY(asinh, ASINH)
UNARY(acosh, ACOSH)
UNARY(atanh, ATANH)
UNARY(sigmoid, SIGMOID)
UNARY(relu, RELU)
UNARY(silu, SILU)
UNARY(gelu, GELU)
UNARY(gelu_tanh, GELU_TANH)
UNARY(logical_not, NOT)

BINARY(add, ADD)
BINARY(sub, SUB)
BINARY(mul, MUL)
BINARY(div, DIV)
BINARY(fmod, FMOD)
BINARY(pow, POW)
BINARY(eq, EQ)
BINARY(ne, NE)
BINARY(lt, LT)
BINARY(le, LE)
BINARY(minimum, MIN)
BINARY(maximum, MAX)
BINARY(logical_and, AND)
BINARY(logical_or, OR)
BINARY(logical_xor, XOR)

singa_tensor *singa_gt(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return singa_lt(scope, b, a);
}

singa_tensor *singa_ge(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return singa_le(scope, b, a);
}

singa_tensor *singa_where(singa_scope *scope, singa_tensor *condition, singa_tensor *a,
                          singa_tensor *b)
{
    if (!check_tensor(scope, "where", condition))
        return NULL;
    return map_into(scope, SINGA_FN_WHERE, singa_cast(scope, condition, SINGA_BOOL), a, b, NULL);
}
