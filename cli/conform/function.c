/* What each function of a pointwise program means, and how errors pass through it. */
#include "number.h"

/* What the least precise of the backends' platforms promises. LIBRARY has room for the
 * reference's own error in float64, and COMPOSED for an exponential and then a division. */
enum { LIBRARY = 6, COMPOSED = 8, LOOSE = 16 };

static double negate(double a)
{
    return -a;
}

static double sign(double a)
{
    return (a > 0) - (a < 0);
}

static double is_zero(double a)
{
    return a == 0;
}

static double relu(double a)
{
    return a < 0 ? 0 : a;
}

static double reciprocal(double a)
{
    return 1 / a;
}

static double reciprocal_root(double a)
{
    return 1 / sqrt(a);
}

static double sigmoid(double a)
{
    return 1 / (1 + exp(-a));
}

static double silu(double a)
{
    return a / (1 + exp(-a));
}

static double gelu(double a)
{
    return a / 2 * (1 + erf(a / sqrt(2)));
}

static double gelu_tanh(double a)
{
    return a / 2 * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * a * a * a)));
}

const function_traits functions[FUNCTION_COUNT] = {
    {SINGA_FN_NEG, .unary = negate, .integers = true, .smooth = true},
    {SINGA_FN_ABS, .unary = fabs, .integers = true, .smooth = true},
    {SINGA_FN_SIGN, .unary = sign, .integers = true},
    {SINGA_FN_NOT, .unary = is_zero, .integers = true},
    {SINGA_FN_RELU, .unary = relu, .integers = true, .smooth = true},
    {SINGA_FN_FLOOR, .unary = floor},
    {SINGA_FN_CEIL, .unary = ceil},
    {SINGA_FN_ROUND, .unary = rint},
    {SINGA_FN_TRUNC, .unary = trunc},
    {SINGA_FN_EXP, .unary = exp, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_EXPM1, .unary = expm1, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_LOG, .unary = log, .roundings = LIBRARY},
    {SINGA_FN_LOG1P, .unary = log1p, .roundings = LIBRARY},
    {SINGA_FN_SQRT, .unary = sqrt, .roundings = DIVISION},
    {SINGA_FN_RSQRT, .unary = reciprocal_root, .roundings = LIBRARY},
    {SINGA_FN_RECIPROCAL, .unary = reciprocal, .roundings = DIVISION},
    {SINGA_FN_ERF, .unary = erf, .roundings = LOOSE, .smooth = true},
    {SINGA_FN_SIN, .unary = sin, .roundings = LIBRARY},
    {SINGA_FN_COS, .unary = cos, .roundings = LIBRARY},
    {SINGA_FN_TAN, .unary = tan, .roundings = LIBRARY},
    {SINGA_FN_ASIN, .unary = asin, .roundings = LIBRARY},
    {SINGA_FN_ACOS, .unary = acos, .roundings = LIBRARY},
    {SINGA_FN_ATAN, .unary = atan, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_SINH, .unary = sinh, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_COSH, .unary = cosh, .roundings = LIBRARY},
    {SINGA_FN_TANH, .unary = tanh, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_ASINH, .unary = asinh, .roundings = LIBRARY, .smooth = true},
    {SINGA_FN_ACOSH, .unary = acosh, .roundings = LIBRARY},
    {SINGA_FN_ATANH, .unary = atanh, .roundings = LIBRARY},
    {SINGA_FN_SIGMOID, .unary = sigmoid, .roundings = COMPOSED, .smooth = true},
    {SINGA_FN_SILU, .unary = silu, .roundings = COMPOSED, .smooth = true},
    {SINGA_FN_GELU, .unary = gelu, .roundings = COMPOSED, .smooth = true},
    {SINGA_FN_GELU_TANH, .unary = gelu_tanh, .roundings = COMPOSED, .smooth = true},
    {SINGA_FN_ADD, .integers = true, .smooth = true},
    {SINGA_FN_SUB, .integers = true, .smooth = true},
    {SINGA_FN_MUL, .integers = true, .smooth = true},
    {SINGA_FN_DIV, .integers = true, .roundings = DIVISION},
    {SINGA_FN_FMOD, .integers = true},
    {SINGA_FN_POW, .integers = true, .roundings = LOOSE},
    {SINGA_FN_MIN, .integers = true, .smooth = true},
    {SINGA_FN_MAX, .integers = true, .smooth = true},
    {SINGA_FN_EQ, .integers = true},
    {SINGA_FN_NE, .integers = true},
    {SINGA_FN_LT, .integers = true},
    {SINGA_FN_LE, .integers = true},
    {SINGA_FN_AND, .integers = true},
    {SINGA_FN_OR, .integers = true},
    {SINGA_FN_XOR, .integers = true},
    {SINGA_FN_GATE, .integers = true},
    {SINGA_FN_WHERE, .integers = true},
};

/* The table has three runs of consecutive numbers, one for each arity. */
const function_traits *traits_of(singa_function function)
{
    enum { UNARY_COUNT = SINGA_FN_GELU_TANH - SINGA_FN_NEG + 1 };
    if (function == SINGA_FN_WHERE)
        return &functions[FUNCTION_COUNT - 1];
    if (function >= SINGA_FN_ADD)
        return &functions[UNARY_COUNT + (function - SINGA_FN_ADD)];
    return &functions[function - SINGA_FN_NEG];
}

/* `less` and `equal` compare a with b, since doubles cannot tell long integers apart. */
static bool truth_of(singa_function function, bool less, bool equal, bool a, bool b)
{
    switch (function) {
    case SINGA_FN_EQ:
        return equal;
    case SINGA_FN_NE:
        return !equal;
    case SINGA_FN_LT:
        return less;
    case SINGA_FN_LE:
        return less || equal;
    case SINGA_FN_AND:
        return a && b;
    case SINGA_FN_OR:
        return a || b;
    default:
        return a != b;
    }
}

static double evaluate_real(singa_function function, double a, double b)
{
    switch (function) {
    case SINGA_FN_ADD:
        return a + b;
    case SINGA_FN_SUB:
        return a - b;
    case SINGA_FN_MUL:
        return a * b;
    case SINGA_FN_DIV:
        return a / b;
    case SINGA_FN_FMOD:
        return fmod(a, b);
    case SINGA_FN_POW:
        return pow(a, b);
    case SINGA_FN_MIN:
        return a < b || isnan(a) ? a : b;
    case SINGA_FN_MAX:
        return a > b || isnan(a) ? a : b;
    case SINGA_FN_GATE:
        return b <= 0 ? 0 : a;
    default:
        if (function < SINGA_FN_ADD)
            return traits_of(function)->unary(a);
        return truth_of(function, a < b, a == b, a != 0, b != 0);
    }
}

static uint64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1;
    for (int bit = 63; bit >= 0; bit--)
        result *= result * ((uint64_t)exponent >> bit & 1 ? (uint64_t)base : 1);
    return result;
}

/* Unsigned, so that it wraps. */
static uint64_t evaluate_integer(singa_function function, int64_t a, int64_t b)
{
    uint64_t negated = 0 - (uint64_t)a;
    switch (function) {
    case SINGA_FN_NEG:
        return negated;
    case SINGA_FN_ABS:
        return a < 0 ? negated : (uint64_t)a;
    case SINGA_FN_SIGN:
        return (uint64_t)((a > 0) - (a < 0));
    case SINGA_FN_NOT:
        return a == 0;
    case SINGA_FN_RELU:
        return a < 0 ? 0 : a;
    case SINGA_FN_ADD:
        return (uint64_t)a + (uint64_t)b;
    case SINGA_FN_SUB:
        return (uint64_t)a - (uint64_t)b;
    case SINGA_FN_MUL:
        return (uint64_t)a * (uint64_t)b;
    case SINGA_FN_DIV:
        if (b == -1)
            return negated;
        return b == 0 ? 0 : a / b;
    case SINGA_FN_FMOD:
        return b == 0 || b == -1 ? 0 : a % b;
    case SINGA_FN_POW:
        return integer_power(a, b);
    case SINGA_FN_MIN:
        return a < b ? a : b;
    case SINGA_FN_MAX:
        return a > b ? a : b;
    case SINGA_FN_GATE:
        return b <= 0 ? 0 : a;
    default:
        return truth_of(function, a < b, a == b, a != 0, b != 0);
    }
}

/* How far the result moves when the operands go to the ends of their errors. */
static double spread(singa_function function, number a, number b, double centre)
{
    double farthest = 0;
    for (int a_side = -1; a_side <= (a.error > 0 ? 1 : -1); a_side += 2) {
        for (int b_side = -1; b_side <= (b.error > 0 ? 1 : -1); b_side += 2) {
            double moved = evaluate_real(function, a.error > 0 ? a.real + a_side * a.error : a.real,
                                         b.error > 0 ? b.real + b_side * b.error : b.real);
            if (isnan(moved) != isnan(centre))
                return INFINITY;
            if (moved != centre && !isnan(moved))
                farthest = fmax(farthest, fabs(moved - centre));
        }
    }
    return farthest;
}

number evaluate(singa_function function, singa_dtype dtype, const number *operands)
{
    number a = operands[0];
    if (function == SINGA_FN_WHERE) {
        number condition = convert(a, dtype, SINGA_BOOL);
        return condition.error > 0 ? anything() : operands[condition.whole ? 1 : 2];
    }
    number b = singa_function_arity(function) == 2 ? operands[1] : integer(0);
    if (isinf(a.error) || isinf(b.error))
        return anything();
    if (dtype == SINGA_INT64)
        return integer((int64_t)evaluate_integer(function, a.whole, b.whole));

    number result = exactly(evaluate_real(function, a.real, b.real));
    int roundings = traits_of(function)->roundings;
    if (roundings > (dtype == SINGA_FLOAT64 ? DIVISION : 0)) {
        /* GELU adds 1 to a value near -1, so its error follows the operand, as in PyTorch. */
        bool cancels = function == SINGA_FN_GELU || function == SINGA_FN_GELU_TANH;
        double scale = fabs(cancels ? a.real : result.real);
        result = within(result.real, roundings * epsilon_of(dtype) * scale, dtype);
    }
    if (a.error > 0 || b.error > 0) {
        result.error += spread(function, a, b, result.real);
        result = with_either_zero(result);
    }
    if ((function == SINGA_FN_MIN || function == SINGA_FN_MAX) && a.real == b.real)
        result = with_either_zero(result);
    return convert(result, dtype, dtype);
}
