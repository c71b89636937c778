/* The functions of pointwise programs, on doubles and on 64-bit integers. */
#include "example.h"

static const double ROOT_OF_HALF = 0.70710678118654752440;
static const double ROOT_OF_TWO_OVER_PI = 0.79788456080286535588;

static double (*const from_libm[])(double) = {
    [SINGA_FN_ABS] = fabs,    [SINGA_FN_FLOOR] = floor, [SINGA_FN_CEIL] = ceil,
    [SINGA_FN_ROUND] = rint,  [SINGA_FN_TRUNC] = trunc, [SINGA_FN_EXP] = exp,
    [SINGA_FN_EXPM1] = expm1, [SINGA_FN_LOG] = log,     [SINGA_FN_LOG1P] = log1p,
    [SINGA_FN_SQRT] = sqrt,   [SINGA_FN_ERF] = erf,     [SINGA_FN_SIN] = sin,
    [SINGA_FN_COS] = cos,     [SINGA_FN_TAN] = tan,     [SINGA_FN_ASIN] = asin,
    [SINGA_FN_ACOS] = acos,   [SINGA_FN_ATAN] = atan,   [SINGA_FN_SINH] = sinh,
    [SINGA_FN_COSH] = cosh,   [SINGA_FN_TANH] = tanh,   [SINGA_FN_ASINH] = asinh,
    [SINGA_FN_ACOSH] = acosh, [SINGA_FN_ATANH] = atanh,
};

/* A negative power of anything but 1 or -1 is a fraction, or a division by zero. */
static uint64_t integer_power(int64_t base, int64_t exponent)
{
    uint64_t result = exponent >= 0 || base == 1 || base == -1;
    for (uint64_t bits = exponent, square = base; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return result;
}

/* These two read best as tables, one function a line. */
/* clang-format off */
static double evaluate_real(singa_function function, double a, double b, double c)
{
    switch (function) {
    case SINGA_FN_NEG:        return -a;
    case SINGA_FN_SIGN:       return (a > 0) - (a < 0);
    case SINGA_FN_NOT:        return a == 0;
    case SINGA_FN_RELU:       return a < 0 ? 0 : a;
    case SINGA_FN_RSQRT:      return 1 / sqrt(a);
    case SINGA_FN_RECIPROCAL: return 1 / a;
    case SINGA_FN_SIGMOID:    return 1 / (1 + exp(-a));
    case SINGA_FN_SILU:       return a / (1 + exp(-a));
    case SINGA_FN_GELU:       return a / 2 * erfc(-a * ROOT_OF_HALF);
    case SINGA_FN_GELU_TANH:
        return a / (1 + exp(-2 * ROOT_OF_TWO_OVER_PI * (a + 0.044715 * a * a * a)));
    case SINGA_FN_ADD:        return a + b;
    case SINGA_FN_SUB:        return a - b;
    case SINGA_FN_MUL:        return a * b;
    case SINGA_FN_DIV:        return a / b;
    case SINGA_FN_FMOD:       return fmod(a, b);
    case SINGA_FN_POW:        return pow(a, b);
    case SINGA_FN_MIN:        return a <= b || isnan(a) ? a : b;
    case SINGA_FN_MAX:        return a >= b || isnan(a) ? a : b;
    case SINGA_FN_EQ:         return a == b;
    case SINGA_FN_NE:         return a != b;
    case SINGA_FN_LT:         return a < b;
    case SINGA_FN_LE:         return a <= b;
    case SINGA_FN_AND:        return a != 0 && b != 0;
    case SINGA_FN_OR:         return a != 0 || b != 0;
    case SINGA_FN_XOR:        return (a != 0) != (b != 0);
    case SINGA_FN_GATE:       return b <= 0 ? 0 : a;
    case SINGA_FN_WHERE:      return a != 0 ? b : c;
    default:                  return from_libm[function](a);
    }
}

/* Unsigned arithmetic wraps, as the ops require. INT64_MIN / -1 would trap. */
static uint64_t evaluate_integer(singa_function function, int64_t a, int64_t b, int64_t c)
{
    uint64_t wrapping = a;
    switch (function) {
    case SINGA_FN_NEG:  return -wrapping;
    case SINGA_FN_ABS:  return a < 0 ? -wrapping : wrapping;
    case SINGA_FN_SIGN: return (a > 0) - (a < 0);
    case SINGA_FN_NOT:  return !a;
    case SINGA_FN_RELU: return a < 0 ? 0 : a;
    case SINGA_FN_ADD:  return wrapping + b;
    case SINGA_FN_SUB:  return wrapping - b;
    case SINGA_FN_MUL:  return wrapping * b;
    case SINGA_FN_DIV:  return b == 0 || b == -1 ? wrapping * b : (uint64_t)(a / b);
    case SINGA_FN_FMOD: return b == 0 || b == -1 ? 0 : a % b;
    case SINGA_FN_POW:  return integer_power(a, b);
    case SINGA_FN_MIN:  return a < b ? a : b;
    case SINGA_FN_MAX:  return a > b ? a : b;
    case SINGA_FN_EQ:   return a == b;
    case SINGA_FN_NE:   return a != b;
    case SINGA_FN_LT:   return a < b;
    case SINGA_FN_LE:   return a <= b;
    case SINGA_FN_AND:  return a && b;
    case SINGA_FN_OR:   return a || b;
    case SINGA_FN_XOR:  return !a != !b;
    case SINGA_FN_GATE: return b <= 0 ? 0 : a;
    default:            return a ? b : c;
    }
}
/* clang-format on */

number evaluate(singa_function function, number a, number b, number c)
{
    if (a.is_real)
        return REAL(evaluate_real(function, a.real, b.real, c.real));
    return INTEGER(evaluate_integer(function, a.integer, b.integer, c.integer));
}
