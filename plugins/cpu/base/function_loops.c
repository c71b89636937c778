/* The float32 functions of a pointwise program, as vector loops. */
#include "loops.h"
#include "vector_math.h"

/* The last few elements go through the very same code, padded to a vector. */
static __attribute__((noinline)) void finish(function_loop *loop, float *y, const float *a,
                                             const float *b, const float *c, int count)
{
    vector operands[] = {vector_load_partial(a, count), vector_load_partial(b, count),
                         vector_load_partial(c, count)};
    loop(operands, &operands[0], &operands[1], &operands[2], LANES);
    vector_store_partial(y, operands[0], count);
}

ALWAYS_INLINE vector truth(vector_int mask)
{
    return vector_keep(mask, vector_splat(1));
}

/* The usual exponents take short cuts, chosen by each lane's own value so that an element does not
 * depend on its neighbours. */
ALWAYS_INLINE vector power(vector a, vector b)
{
    vector_int known = b == 2;
    vector result = a * a;
    if (!vector_any(~known))
        return result;
    result = vector_select(b == 3, result * a, result);
    if (vector_any(b == -1))
        result = vector_select(b == -1, 1 / a, result);
    if (vector_any(b == 0.5F))
        result = vector_select(b == 0.5F, vector_abs(vector_sqrt(a)), result);
    known |= (b == 3) | (b == -1) | ((b == 0.5F) & (a != -INFINITY));
    if (vector_any(~known))
        for (int lane = 0; lane < LANES; lane++)
            if (!known[lane])
                result[lane] = powf(a[lane], b[lane]);
    return result;
}

/* clang-format off */
#define VECTOR_FUNCTIONS(ROW) \
    ROW(NEG, -a) \
    ROW(ABS, vector_abs(a)) \
    ROW(SIGN, truth(a > 0) - truth(a < 0)) \
    ROW(NOT, truth(a == 0)) \
    ROW(RELU, vector_relu(a)) \
    ROW(FLOOR, vector_floor(a)) \
    ROW(CEIL, -vector_floor(-a)) \
    ROW(ROUND, vector_round(a)) \
    ROW(TRUNC, vector_with_sign(vector_floor(vector_abs(a)), a)) \
    ROW(EXP, vector_exp(a)) \
    ROW(EXPM1, vector_expm1(a)) \
    ROW(LOG, vector_log(a)) \
    ROW(LOG1P, vector_log1p(a)) \
    ROW(SQRT, vector_sqrt(a)) \
    ROW(RSQRT, 1 / vector_sqrt(a)) \
    ROW(RECIPROCAL, 1 / a) \
    ROW(ERF, vector_erf(a)) \
    ROW(SIN, vector_sin(a)) \
    ROW(COS, vector_cos(a)) \
    ROW(TANH, vector_tanh(a)) \
    ROW(SIGMOID, vector_sigmoid(a)) \
    ROW(SILU, vector_silu(a)) \
    ROW(GELU, vector_gelu(a)) \
    ROW(GELU_TANH, vector_gelu_tanh(a)) \
    ROW(ADD, a + b) \
    ROW(SUB, a - b) \
    ROW(MUL, a * b) \
    ROW(DIV, a / b) \
    ROW(POW, power(a, b)) \
    ROW(MIN, vector_minimum(a, b)) \
    ROW(MAX, vector_maximum(a, b)) \
    ROW(EQ, truth(a == b)) \
    ROW(NE, truth(a != b)) \
    ROW(LT, truth(a < b)) \
    ROW(LE, truth(a <= b)) \
    ROW(AND, truth((a != 0) & (b != 0))) \
    ROW(OR, truth((a != 0) | (b != 0))) \
    ROW(XOR, truth((a != 0) ^ (b != 0))) \
    ROW(GATE, vector_gate(a, b)) \
    ROW(WHERE, vector_select(a != 0, b, c))
/* clang-format on */

#define DEFINE_LOOP(function, expression)                                                          \
    static void loop_##function(void *y, const void *first, const void *second, const void *third, \
                                int64_t count)                                                     \
    {                                                                                              \
        int64_t whole = count & -LANES;                                                            \
        for (int64_t i = 0; i < whole; i += LANES) {                                               \
            vector a = vector_load((const float *)first + i);                                      \
            __attribute__((unused)) vector b = vector_load((const float *)second + i);             \
            __attribute__((unused)) vector c = vector_load((const float *)third + i);              \
            vector_store((float *)y + i, (expression));                                            \
        }                                                                                          \
        if (whole < count)                                                                         \
            finish(loop_##function, (float *)y + whole, (const float *)first + whole,              \
                   (const float *)second + whole, (const float *)third + whole,                    \
                   (int)(count - whole));                                                          \
    }
VECTOR_FUNCTIONS(DEFINE_LOOP)

#define LIST_LOOP(function, expression) [SINGA_FN_##function] = loop_##function,
function_loop *const ISA(function_loops)[FUNCTIONS] = {VECTOR_FUNCTIONS(LIST_LOOP)};
