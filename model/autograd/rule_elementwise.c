/* The gradients of the elementwise functions, written as ops; a plan fuses each into one kernel.
 * x, a and b are the operands, y the result and g its gradient. */
#include "node.h"

#include <math.h>

#define NUMBER(value) singa_scalar(scope, value)
#define ADD(a, b) singa_add(scope, a, b)
#define SUB(a, b) singa_sub(scope, a, b)
#define MUL(a, b) singa_mul(scope, a, b)
#define DIV(a, b) singa_div(scope, a, b)

#define A INPUT(0)
#define B INPUT(1)
#define Y OUTPUT(0)

/* What the gradients of the first and the other operands need. */
static const uint64_t needs[SINGA_FN_WHERE + 1][2] = {
    [SINGA_FN_ABS] = {A},
    [SINGA_FN_RELU] = {Y},
    [SINGA_FN_EXP] = {Y},
    [SINGA_FN_EXPM1] = {Y},
    [SINGA_FN_LOG] = {A},
    [SINGA_FN_LOG1P] = {A},
    [SINGA_FN_SQRT] = {Y},
    [SINGA_FN_RSQRT] = {Y},
    [SINGA_FN_RECIPROCAL] = {Y},
    [SINGA_FN_ERF] = {A},
    [SINGA_FN_SIN] = {A},
    [SINGA_FN_COS] = {A},
    [SINGA_FN_TAN] = {Y},
    [SINGA_FN_ASIN] = {A},
    [SINGA_FN_ACOS] = {A},
    [SINGA_FN_ATAN] = {A},
    [SINGA_FN_SINH] = {A},
    [SINGA_FN_COSH] = {A},
    [SINGA_FN_TANH] = {Y},
    [SINGA_FN_ASINH] = {A},
    [SINGA_FN_ACOSH] = {A},
    [SINGA_FN_ATANH] = {A},
    [SINGA_FN_SIGMOID] = {Y},
    [SINGA_FN_SILU] = {A},
    [SINGA_FN_GELU] = {A},
    [SINGA_FN_GELU_TANH] = {A},
    [SINGA_FN_MUL] = {B, A},
    [SINGA_FN_DIV] = {B, A | B},
    [SINGA_FN_FMOD] = {0, A | B},
    [SINGA_FN_POW] = {A | B, A | B | Y},
    [SINGA_FN_MIN] = {A | B, A | B},
    [SINGA_FN_MAX] = {A | B, A | B},
    [SINGA_FN_GATE] = {B},
    [SINGA_FN_WHERE] = {0, A},
};

static singa_function function_of(const void *parameters)
{
    return ((const singa_map_parameters *)parameters)->function;
}

static uint64_t map_needs(const singa_call *call, int input)
{
    return needs[function_of(call->parameters)][input > 0];
}

static singa_tensor *gate(singa_scope *scope, singa_tensor *g, singa_tensor *by)
{
    singa_map_parameters parameters = {.function = SINGA_FN_GATE};
    return APPLY(scope, SINGA_OP_MAP, &parameters, g, by);
}

static singa_tensor *one_minus_square(singa_scope *scope, singa_tensor *x)
{
    return SUB(NUMBER(1), MUL(x, x));
}

static singa_tensor *square_plus(singa_scope *scope, singa_tensor *x, double constant)
{
    return ADD(MUL(x, x), NUMBER(constant));
}

/* scale exp(rate x^2) */
static singa_tensor *bell(singa_scope *scope, singa_tensor *x, double scale, double rate)
{
    return MUL(singa_exp(scope, MUL(MUL(x, x), NUMBER(rate))), NUMBER(scale));
}

static singa_tensor *activation_gradient(singa_scope *scope, singa_function function,
                                         singa_tensor *g, singa_tensor *x)
{
    singa_activation_gradient_parameters parameters = {function};
    return APPLY(scope, SINGA_OP_ACTIVATION_GRADIENT, &parameters, g, x);
}

static singa_tensor *unary_gradient(singa_scope *scope, singa_function function, singa_tensor *g,
                                    singa_tensor *x, singa_tensor *y)
{
    /* clang-format off */
    switch (function) {
    case SINGA_FN_NEG:        return singa_neg(scope, g);
    case SINGA_FN_ABS:        return MUL(g, singa_sign(scope, x));
    case SINGA_FN_RELU:       return gate(scope, g, y);
    case SINGA_FN_EXP:        return MUL(g, y);
    case SINGA_FN_EXPM1:      return MUL(g, ADD(y, NUMBER(1)));
    case SINGA_FN_LOG:        return DIV(g, x);
    case SINGA_FN_LOG1P:      return DIV(g, ADD(x, NUMBER(1)));
    case SINGA_FN_SQRT:       return DIV(g, MUL(y, NUMBER(2)));
    case SINGA_FN_RSQRT:      return MUL(g, MUL(MUL(y, y), MUL(y, NUMBER(-0.5))));
    case SINGA_FN_RECIPROCAL: return MUL(singa_neg(scope, g), MUL(y, y));
    case SINGA_FN_ERF:        return MUL(g, bell(scope, x, M_2_SQRTPI, -1));
    case SINGA_FN_SIN:        return MUL(g, singa_cos(scope, x));
    case SINGA_FN_COS:        return MUL(singa_neg(scope, g), singa_sin(scope, x));
    case SINGA_FN_TAN:        return MUL(g, square_plus(scope, y, 1));
    case SINGA_FN_ASIN:       return MUL(g, singa_rsqrt(scope, one_minus_square(scope, x)));
    case SINGA_FN_ACOS:       return singa_neg(scope, unary_gradient(scope, SINGA_FN_ASIN, g, x, y));
    case SINGA_FN_ATAN:       return DIV(g, square_plus(scope, x, 1));
    case SINGA_FN_SINH:       return MUL(g, singa_cosh(scope, x));
    case SINGA_FN_COSH:       return MUL(g, singa_sinh(scope, x));
    case SINGA_FN_TANH:       return MUL(g, one_minus_square(scope, y));
    case SINGA_FN_ASINH:      return MUL(g, singa_rsqrt(scope, square_plus(scope, x, 1)));
    case SINGA_FN_ACOSH:      return MUL(g, singa_rsqrt(scope, square_plus(scope, x, -1)));
    case SINGA_FN_ATANH:      return DIV(g, one_minus_square(scope, x));
    case SINGA_FN_SIGMOID:    return MUL(g, MUL(y, SUB(NUMBER(1), y)));
    case SINGA_FN_SILU:
    case SINGA_FN_GELU:
    case SINGA_FN_GELU_TANH:  return activation_gradient(scope, function, g, x);
    default:                  return singa_full_like(scope, g, 0); /* sign and the roundings */
    }
    /* clang-format on */
}

static singa_tensor *zero_where(singa_scope *scope, singa_tensor *condition, singa_tensor *g)
{
    return singa_where(scope, condition, NUMBER(0), g);
}

/* For the operand that wins unless `loses`. A tie is shared. */
static singa_tensor *extreme_gradient(singa_scope *scope, singa_tensor *g, singa_tensor *a,
                                      singa_tensor *b, singa_tensor *loses)
{
    return zero_where(scope, loses,
                      singa_where(scope, singa_eq(scope, a, b), MUL(g, NUMBER(0.5)), g));
}

static singa_tensor *first_gradient(singa_scope *scope, singa_function function, singa_tensor *g,
                                    singa_tensor *a, singa_tensor *b)
{
    switch (function) {
    case SINGA_FN_MUL:
        return MUL(g, b);
    case SINGA_FN_DIV:
        return DIV(g, b);
    case SINGA_FN_POW:
        return zero_where(scope, singa_eq(scope, b, NUMBER(0)),
                          MUL(g, MUL(b, singa_pow(scope, a, SUB(b, NUMBER(1))))));
    case SINGA_FN_MIN:
        return extreme_gradient(scope, g, a, b, singa_gt(scope, a, b));
    case SINGA_FN_MAX:
        return extreme_gradient(scope, g, a, b, singa_lt(scope, a, b));
    case SINGA_FN_GATE:
        return gate(scope, g, b);
    default: /* add, sub and fmod */
        return g;
    }
}

static singa_tensor *exponent_gradient(singa_scope *scope, singa_tensor *g, singa_tensor *a,
                                       singa_tensor *b, singa_tensor *y)
{
    singa_tensor *flat =
        singa_logical_and(scope, singa_eq(scope, a, NUMBER(0)), singa_ge(scope, b, NUMBER(0)));
    singa_tensor *logarithm = singa_log(scope, singa_cast(scope, a, singa_tensor_dtype(g)));
    return zero_where(scope, flat, MUL(g, MUL(y, logarithm)));
}

static singa_tensor *second_gradient(singa_scope *scope, singa_function function, singa_tensor *g,
                                     singa_tensor *a, singa_tensor *b, singa_tensor *y)
{
    switch (function) {
    case SINGA_FN_SUB:
        return singa_neg(scope, g);
    case SINGA_FN_DIV:
        return MUL(singa_neg(scope, g), DIV(DIV(a, b), b));
    case SINGA_FN_FMOD:
        return MUL(singa_neg(scope, g), singa_trunc(scope, DIV(a, b)));
    case SINGA_FN_POW:
        return exponent_gradient(scope, g, a, b, y);
    case SINGA_FN_GATE:
        return singa_full_like(scope, g, 0);
    default: /* add, mul, min and max are symmetric */
        return first_gradient(scope, function, g, b, a);
    }
}

static void map_backward(const struct pass *pass)
{
    singa_scope *scope = pass->scope;
    singa_function function = function_of(pass->parameters);
    singa_tensor *g = pass->gradient;
    singa_tensor *a = pass->inputs[0];
    singa_tensor *b = pass->inputs[1];
    singa_tensor *y = pass->outputs[0];
    if (function == SINGA_FN_WHERE) {
        if (pass->sources[1])
            pass->results[1] = singa_where(scope, a, g, NUMBER(0));
        if (pass->sources[2])
            pass->results[2] = zero_where(scope, a, g);
    } else if (singa_function_arity(function) == 1) {
        pass->results[0] = unary_gradient(scope, function, g, a, y);
    } else {
        if (pass->sources[0])
            pass->results[0] = first_gradient(scope, function, g, a, b);
        if (pass->sources[1])
            pass->results[1] = second_gradient(scope, function, g, a, b, y);
    }
}

const struct rule rule_map = {.backward = map_backward, .needs_of = map_needs};
