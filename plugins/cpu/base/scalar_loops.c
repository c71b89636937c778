/* The loops that gain little from vectors: float64, int64 and the rare float32 functions. */
#include "loops.h"

#include <tgmath.h>

static int64_t wrapping_negate(int64_t a)
{
    return (int64_t)(0 - (uint64_t)a);
}

/* INT64_MIN / -1 would trap. */
static int64_t integer_quotient(int64_t a, int64_t b)
{
    if (b == -1)
        return wrapping_negate(a);
    return b == 0 ? 0 : a / b;
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1;
    uint64_t square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result *= square;
        square *= square;
    }
    return (int64_t)result;
}

static double sigmoid(double x)
{
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

/* clang-format off */
#define RARE_FUNCTIONS(ROW) \
    ROW(TAN, tan(a)) \
    ROW(ASIN, asin(a)) \
    ROW(ACOS, acos(a)) \
    ROW(ATAN, atan(a)) \
    ROW(SINH, sinh(a)) \
    ROW(COSH, cosh(a)) \
    ROW(ASINH, asinh(a)) \
    ROW(ACOSH, acosh(a)) \
    ROW(ATANH, atanh(a)) \
    ROW(FMOD, fmod(a, b))

#define LOGICAL_FUNCTIONS(ROW) \
    ROW(SIGN, (a > 0) - (a < 0)) \
    ROW(NOT, a == 0) \
    ROW(RELU, a < 0 ? 0 : a) \
    ROW(EQ, a == b) \
    ROW(NE, a != b) \
    ROW(LT, a < b) \
    ROW(LE, a <= b) \
    ROW(AND, a != 0 && b != 0) \
    ROW(OR, a != 0 || b != 0) \
    ROW(XOR, (a != 0) != (b != 0)) \
    ROW(GATE, b <= 0 ? 0 : a) \
    ROW(WHERE, a != 0 ? b : c)

#define FLOAT64_FUNCTIONS(ROW) \
    RARE_FUNCTIONS(ROW) \
    LOGICAL_FUNCTIONS(ROW) \
    ROW(NEG, -a) \
    ROW(ABS, fabs(a)) \
    ROW(FLOOR, floor(a)) \
    ROW(CEIL, ceil(a)) \
    ROW(ROUND, rint(a)) \
    ROW(TRUNC, trunc(a)) \
    ROW(EXP, exp(a)) \
    ROW(EXPM1, expm1(a)) \
    ROW(LOG, log(a)) \
    ROW(LOG1P, log1p(a)) \
    ROW(SQRT, sqrt(a)) \
    ROW(RSQRT, 1 / sqrt(a)) \
    ROW(RECIPROCAL, 1 / a) \
    ROW(ERF, erf(a)) \
    ROW(SIN, sin(a)) \
    ROW(COS, cos(a)) \
    ROW(TANH, tanh(a)) \
    ROW(SIGMOID, sigmoid(a)) \
    ROW(SILU, a * sigmoid(a)) \
    ROW(GELU, a / 2 * erfc(-a * M_SQRT1_2)) \
    ROW(GELU_TANH, a * sigmoid(M_2_SQRTPI * M_SQRT2 * (a + 0.044715 * a * a * a))) \
    ROW(ADD, a + b) \
    ROW(SUB, a - b) \
    ROW(MUL, a * b) \
    ROW(DIV, a / b) \
    ROW(POW, b == 2 ? a * a : pow(a, b)) \
    ROW(MIN, combine_reals(SINGA_REDUCE_MIN, a, b)) \
    ROW(MAX, combine_reals(SINGA_REDUCE_MAX, a, b))

#define INT64_FUNCTIONS(ROW) \
    LOGICAL_FUNCTIONS(ROW) \
    ROW(NEG, wrapping_negate(a)) \
    ROW(ABS, a < 0 ? wrapping_negate(a) : a) \
    ROW(ADD, (uint64_t)a + (uint64_t)b) \
    ROW(SUB, (uint64_t)a - (uint64_t)b) \
    ROW(MUL, (uint64_t)a * (uint64_t)b) \
    ROW(DIV, integer_quotient(a, b)) \
    ROW(FMOD, b == 0 || b == -1 ? 0 : a % b) \
    ROW(POW, integer_power(a, b)) \
    ROW(MIN, smaller(a, b)) \
    ROW(MAX, larger(a, b))
/* clang-format on */

#define DEFINE_LOOP(name, type, expression)                                                        \
    static void name(void *y, const void *first, const void *second, const void *third,            \
                     int64_t count)                                                                \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type a = ((const type *)first)[i];                                                     \
            __attribute__((unused)) type b = ((const type *)second)[i];                            \
            __attribute__((unused)) type c = ((const type *)third)[i];                             \
            ((type *)y)[i] = (type)(expression);                                                   \
        }                                                                                          \
    }
#define DEFINE_FLOAT32(function, expression) DEFINE_LOOP(float32_##function, float, expression)
#define DEFINE_FLOAT64(function, expression) DEFINE_LOOP(float64_##function, double, expression)
#define DEFINE_INT64(function, expression) DEFINE_LOOP(int64_##function, int64_t, expression)
RARE_FUNCTIONS(DEFINE_FLOAT32)
FLOAT64_FUNCTIONS(DEFINE_FLOAT64)
INT64_FUNCTIONS(DEFINE_INT64)

#define LIST_FLOAT32(function, expression) [SINGA_FN_##function] = float32_##function,
#define LIST_FLOAT64(function, expression) [SINGA_FN_##function] = float64_##function,
#define LIST_INT64(function, expression) [SINGA_FN_##function] = int64_##function,
static function_loop *const scalar_functions[DTYPES][FUNCTIONS] = {
    [SINGA_FLOAT32] = {RARE_FUNCTIONS(LIST_FLOAT32)},
    [SINGA_FLOAT64] = {FLOAT64_FUNCTIONS(LIST_FLOAT64)},
    [SINGA_INT64] = {INT64_FUNCTIONS(LIST_INT64)},
};

function_loop *find_function(const cpu_device *device, singa_function function, singa_dtype dtype)
{
    if ((unsigned)function >= FUNCTIONS || (unsigned)dtype >= DTYPES)
        return NULL;
    if (dtype == SINGA_FLOAT32 && device->isa->loops->functions[function])
        return device->isa->loops->functions[function];
    return scalar_functions[dtype][function];
}

wide_value reduction_identity(singa_reduction reduction, singa_dtype dtype)
{
    static const double reals[REDUCTIONS] = {0, 1, INFINITY, -INFINITY};
    static const int64_t integers[DTYPES][REDUCTIONS] = {
        [SINGA_INT32] = {0, 1, INT32_MAX, INT32_MIN},
        [SINGA_INT64] = {0, 1, INT64_MAX, INT64_MIN},
        [SINGA_UINT8] = {0, 1, UINT8_MAX, 0},
        [SINGA_BOOL] = {0, 1, 1, 0},
    };
    if (singa_dtype_is_float(dtype))
        return (wide_value){.real = reals[reduction]};
    return (wide_value){.integer = integers[dtype][reduction]};
}

/* A row is folded apart from its total, which keeps long sums accurate. */
#define DEFINE_FOLDS(kind, type, member)                                                           \
    void fold_##kind##_along(singa_reduction reduction, wide_value *totals, const void *x,         \
                             int64_t rows, int64_t columns, int64_t row_stride)                    \
    {                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                 \
            const type *values = (const type *)x + row * row_stride;                               \
            type total = values[0];                                                                \
            for (int64_t column = 1; column < columns; column++)                                   \
                total = combine_##kind(reduction, total, values[column]);                          \
            totals[row].member = combine_##kind(reduction, totals[row].member, total);             \
        }                                                                                          \
    }                                                                                              \
    void fold_##kind##_across(singa_reduction reduction, wide_value *totals, const void *x,        \
                              int64_t rows, int64_t columns, int64_t row_stride)                   \
    {                                                                                              \
        for (int64_t row = 0; row < rows; row++) {                                                 \
            const type *values = (const type *)x + row * row_stride;                               \
            for (int64_t column = 0; column < columns; column++)                                   \
                totals[column].member =                                                            \
                    combine_##kind(reduction, totals[column].member, values[column]);              \
        }                                                                                          \
    }
DEFINE_FOLDS(reals, double, real)
DEFINE_FOLDS(integers, int64_t, integer)
