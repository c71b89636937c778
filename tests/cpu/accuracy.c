/* The vector functions against libm in float64, in units in the last place, and long sums.
 * SWEEP_STEP=1 tries every float32 instead of a sample. */
#include "harness.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1 << 14, DEFAULT_STEP = 65521 };

static double reciprocal_root(double x)
{
    return 1 / sqrt(x);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double silu(double x)
{
    return x * sigmoid(x);
}

static double gelu(double x)
{
    return x / 2 * erfc(-x / sqrt(2));
}

/* 1 + tanh(u) = 2 sigmoid(2u), which does not cancel. */
static double gelu_tanh(double x)
{
    return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

typedef struct function_case {
    const char *name;
    singa_function function;
    double (*exact)(double);
    double ulps;
    double lowest;
} function_case;

static const function_case cases[] = {
    {"floor", SINGA_FN_FLOOR, floor, 0, -INFINITY},
    {"ceil", SINGA_FN_CEIL, ceil, 0, -INFINITY},
    {"round", SINGA_FN_ROUND, rint, 0, -INFINITY},
    {"trunc", SINGA_FN_TRUNC, trunc, 0, -INFINITY},
    {"sqrt", SINGA_FN_SQRT, sqrt, 0.5, -INFINITY},
    {"rsqrt", SINGA_FN_RSQRT, reciprocal_root, 1.5, -INFINITY},
    {"exp", SINGA_FN_EXP, exp, 1.5, -INFINITY},
    {"expm1", SINGA_FN_EXPM1, expm1, 2, -INFINITY},
    {"log", SINGA_FN_LOG, log, 1.5, -INFINITY},
    {"log1p", SINGA_FN_LOG1P, log1p, 1.5, -INFINITY},
    {"sin", SINGA_FN_SIN, sin, 2, -INFINITY},
    {"cos", SINGA_FN_COS, cos, 2, -INFINITY},
    {"tanh", SINGA_FN_TANH, tanh, 3, -INFINITY},
    {"erf", SINGA_FN_ERF, erf, 3, -INFINITY},
    {"sigmoid", SINGA_FN_SIGMOID, sigmoid, 3, -INFINITY},
    {"silu", SINGA_FN_SILU, silu, 4, -INFINITY},
    {"gelu", SINGA_FN_GELU, gelu, 8, -INFINITY},
    {"gelu_tanh from -1", SINGA_FN_GELU_TANH, gelu_tanh, 5, -1},
    /* In the far tail, one rounding of the exponent is this many in the result. */
    {"gelu_tanh", SINGA_FN_GELU_TANH, gelu_tanh, 256, -INFINITY},
};

static const float edges[] = {0,
                              INFINITY,
                              NAN,
                              FLT_MAX,
                              FLT_MIN,
                              FLT_TRUE_MIN,
                              0.5F,
                              1,
                              1.5F,
                              2.5F,
                              0x1.fffffep-2F,
                              0x1.fffffep-1F,
                              0x1p20F,
                              0x1.fffffep22F,
                              0x1p23F,
                              88.7228317F,
                              88.7228394F,
                              103.9F,
                              (float)M_PI,
                              (float)M_PI_2,
                              252.898209F /* very near a multiple of pi / 2 */};

static double error_in_ulps(float actual, double exact)
{
    float rounded = (float)exact;
    if (isnan(rounded) || isnan(actual))
        return isnan(rounded) && isnan(actual) ? 0 : INFINITY;
    if (!signbit(actual) != !signbit(rounded))
        return INFINITY;
    if (isinf(rounded) || isinf(actual) || exact == 0)
        return actual == rounded ? 0 : INFINITY;
    int exponent = fabs(exact) < FLT_MIN ? FLT_MIN_EXP - 1 : ilogb(exact);
    return ldexp(fabs(actual - exact), FLT_MANT_DIG - 1 - exponent);
}

typedef struct worst_case {
    double ulps;
    float x;
} worst_case;

static void measure(const function_case *test, const array *x, const array *y, worst_case *worst)
{
    call_function(test->function, x, y);
    for (int i = 0; i < BATCH; i++) {
        float input = ((float *)x->data)[i];
        double ulps = error_in_ulps(((float *)y->data)[i], test->exact(input));
        if (ulps > worst->ulps && !(input < test->lowest))
            *worst = (worst_case){ulps, input};
    }
}

static void functions_are_within_their_bounds(void)
{
    const char *setting = getenv("SWEEP_STEP");
    uint64_t step = setting ? strtoull(setting, NULL, 10) : DEFAULT_STEP;
    array x = new_vector(SINGA_FLOAT32, BATCH);
    array y = new_vector(SINGA_FLOAT32, BATCH);
    use_threads(1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases && CHECK(step > 0); i++) {
        worst_case worst = {0};
        for (uint64_t bits = 0; bits <= UINT32_MAX; bits += BATCH * step) {
            for (int k = 0; k < BATCH; k++)
                memcpy((float *)x.data + k, &(uint32_t){(uint32_t)(bits + k * step)},
                       sizeof(float));
            measure(&cases[i], &x, &y, &worst);
        }
        for (int k = 0; k < BATCH; k++)
            ((float *)x.data)[k] = (float)tap_random_real(-16, 16);
        for (size_t k = 0; k < 2 * sizeof edges / sizeof *edges; k++)
            ((float *)x.data)[k] = k % 2 ? -edges[k / 2] : edges[k / 2];
        measure(&cases[i], &x, &y, &worst);
        tap_note("%s: %.2f ulp at %.9g", cases[i].name, worst.ulps, worst.x);
        CHECK_THAT(worst.ulps <= cases[i].ulps, "%s is past %g ulp", cases[i].name, cases[i].ulps);
    }
}

static void short_cuts_of_pow_match_libm(void)
{
    static const float exponents[] = {2, 3, 0.5F, -1, 0, 1.7F};
    enum { EDGES = 2 * sizeof edges / sizeof *edges, COUNT = 1000 };
    array inputs[] = {new_vector(SINGA_FLOAT32, COUNT),
                      new_array(SINGA_FLOAT32, 1, &(int64_t){COUNT}, &(int64_t){0})};
    array y = new_vector(SINGA_FLOAT32, COUNT);
    float *bases = inputs[0].data;
    for (int k = 0; k < COUNT; k++)
        bases[k] =
            (k % 2 ? -1.0F : 1.0F) * (k < EDGES ? edges[k / 2] : (float)tap_random_real(0, 9));
    for (size_t i = 0; i < sizeof exponents / sizeof *exponents; i++) {
        *(float *)inputs[1].data = exponents[i];
        call_function(SINGA_FN_POW, inputs, &y);
        for (int k = 0; k < COUNT; k++)
            CHECK_THAT(error_in_ulps(((float *)y.data)[k], pow(bases[k], exponents[i])) <= 1.5,
                       "pow(%g, %g) is %g", bases[k], exponents[i], ((float *)y.data)[k]);
    }
}

/* Added one by one in float32, these sums would be off by about a hundredth. */
static void long_sums_stay_accurate(void)
{
    static const int64_t shapes[][2] = {{1 << 20, 1}, {1 << 19, 3}, {1 << 17, 16}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        array x = new_array(SINGA_FLOAT32, 2, shapes[i], NULL);
        array y = new_array(SINGA_FLOAT32, 2, (int64_t[]){1, shapes[i][1]}, NULL);
        call_op(SINGA_OP_FILL, &(singa_fill_parameters){0.1, 0}, NULL, 0, &x);
        call_op(SINGA_OP_REDUCE, &(singa_reduce_parameters){SINGA_REDUCE_SUM, 1}, &x, 1, &y);
        for (int64_t k = 0; k < shapes[i][1]; k++)
            CHECK_NEAR(((float *)y.data)[k] / (0.1 * (double)shapes[i][0]), 1, 1e-6);
    }
}

int main(void)
{
    RUN_EACH_ISA(functions_are_within_their_bounds);
    RUN_EACH_ISA(short_cuts_of_pow_match_libm);
    RUN_EACH_ISA(long_sums_stay_accurate);
    return tap_finish();
}
