/* Elementary functions of float32 vectors. The polynomials are minimax fits of relative error. */
#ifndef SINGA_CPU_VECTOR_MATH_H
#define SINGA_CPU_VECTOR_MATH_H

#include "simd.h"

/* Adding this to a float below 2^22 rounds it to an integer, which is then in the low bits. */
#define ROUNDING_SHIFT 0x1.8p23F

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F

/* Past these, e^x rounds to infinity, and to 0 even when multiplied by x. */
#define EXP_HIGHEST 89.0F
#define EXP_LOWEST (-120.0F)

/* Within this of 0, e^x is a normal float. */
#define EXP_NORMAL 87.0F

/* The tanh form of GELU is x * sigmoid(GELU_LINEAR x + GELU_CUBIC x^3). */
#define GELU_LINEAR ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC ((float)(M_2_SQRTPI * M_SQRT2 * 0.044715))

/* coefficients[0] + coefficients[1] * x + ... */
#define POLYNOMIAL(x, coefficients) vector_polynomial(x, coefficients, sizeof(coefficients) / 4)
ALWAYS_INLINE vector vector_polynomial(vector x, const float *coefficients, int count)
{
    vector sum = vector_splat(coefficients[count - 1]);
    UNROLL
    for (int power = count - 2; power >= 0; power--)
        sum = vector_fma(sum, x, vector_splat(coefficients[power]));
    return sum;
}

/* x * 2^exponent, which reaches both the denormals and infinity. */
ALWAYS_INLINE vector vector_scale(vector x, vector_int exponent)
{
#if defined(ISA_AVX512)
    return _mm512_scalef_ps(x, __builtin_convertvector(exponent, vector));
#else
    vector_bits half = (vector_bits)(exponent >> 1);
    vector_bits rest = (vector_bits)exponent - half;
    return x * (vector)((half + 127) << 23) * (vector)((rest + 127) << 23);
#endif
}

/* Returns f such that e^x = (1 + f) * 2^exponent, for x from EXP_LOWEST to EXP_HIGHEST. */
ALWAYS_INLINE vector vector_exp_reduced(vector x, vector_int *exponent)
{
    /* (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2 */
    static const float series[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F,
                                   0.00138706458F};
    vector shift = vector_splat(ROUNDING_SHIFT);
    vector shifted = vector_fma(x, vector_splat((float)M_LOG2E), shift);
    vector n = shifted - shift;
    vector r = vector_fma(n, vector_splat(-LN2_HIGH), x);
    r = vector_fma(n, vector_splat(-LN2_LOW), r);
    *exponent = (vector_int)((vector_bits)shifted - (vector_bits)shift);
    return vector_fma(r * r, POLYNOMIAL(r, series), r);
}

/* The same for any x. */
ALWAYS_INLINE vector vector_exp_parts(vector x, vector_int *exponent)
{
    x = vector_min(vector_splat(EXP_HIGHEST), vector_max(vector_splat(EXP_LOWEST), x));
    return vector_exp_reduced(x, exponent);
}

/* e^x in half the instructions, for |x| <= EXP_NORMAL. Its error grows with |x|, but by no more
 * than one rounding of x would cause. */
ALWAYS_INLINE vector vector_quick_exp(vector x)
{
    /* 2^r for |r| <= 1 / 2 */
    static const float series[] = {
        1, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151299F, 0.00132647273F};
    vector log2_e = vector_splat((float)M_LOG2E);
    vector biased_shift = vector_splat(ROUNDING_SHIFT + 127);
    vector shifted = vector_fma(x, log2_e, biased_shift);
    vector r = vector_fma(x, log2_e, biased_shift - shifted);
    return POLYNOMIAL(r, series) * (vector)((vector_bits)shifted << 23);
}

ALWAYS_INLINE vector vector_exp(vector x)
{
    vector_int exponent;
    vector fraction = vector_exp_parts(x, &exponent);
    return vector_scale(fraction + 1, exponent);
}

ALWAYS_INLINE vector vector_expm1(vector x)
{
    vector_int exponent;
    /* Below -20 the result rounds to -1. Half the power of two never overflows. */
    vector fraction = vector_exp_parts(vector_max(vector_splat(-20), x), &exponent);
    vector half_power = (vector)(((vector_bits)exponent + 126) << 23);
    vector result = vector_fma(half_power, fraction, half_power - 0.5F) * 2;
    return vector_select(vector_abs(x) < 0x1p-25F, x, result);
}

/* log(x) + correction, where the correction is too small to survive a separate addition. */
ALWAYS_INLINE vector vector_log_plus(vector x, vector correction)
{
    /* (log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2) */
    static const float series[] = {-0.499999881F, 0.333333254F,  -0.250016093F,
                                   0.200020134F,  -0.166084304F, 0.141805962F,
                                   -0.132475004F, 0.129147291F,  -0.0762317032F};
    vector_int denormal = x < 0x1p-126F;
    vector_bits bits = (vector_bits)vector_select(denormal, x * 0x1p23F, x);
    vector_int exponent = (vector_int)(bits - (vector_bits)vector_splat((float)M_SQRT1_2)) >> 23;
    vector f = (vector)(bits - ((vector_bits)exponent << 23)) - 1;
    vector n = __builtin_convertvector(exponent - (denormal & 23), vector);
    vector low = vector_fma(n, vector_splat(LN2_LOW), correction);
    low = vector_fma(f * f, POLYNOMIAL(f, series), low);
    vector result = vector_fma(n, vector_splat(LN2_HIGH), f + low);
    result = vector_select(x < INFINITY, result, x);
    result = vector_select(x == 0, vector_splat(-INFINITY), result);
    return vector_select(x < 0, vector_splat(NAN), result);
}

ALWAYS_INLINE vector vector_log(vector x)
{
    return vector_log_plus(x, vector_splat(0));
}

ALWAYS_INLINE vector vector_log1p(vector x)
{
    vector sum = x + 1;
    vector lost = x - (sum - 1);
    return vector_select(sum == 1, x, vector_log_plus(sum, lost / sum));
}

ALWAYS_INLINE vector vector_tanh(vector x)
{
    /* Past 10 the result rounds to 1. */
    vector grown = vector_expm1(vector_min(vector_splat(10), vector_abs(x)) * 2);
    return vector_with_sign(grown / (grown + 2), x);
}

ALWAYS_INLINE vector vector_sigmoid(vector x)
{
    vector small = vector_exp(-vector_abs(x));
    return vector_select(x < 0, small, vector_splat(1)) / (small + 1);
}

/* x * e^z for z below -EXP_NORMAL. The power of two comes last, as e^z alone may be a denormal. */
ALWAYS_INLINE vector vector_times_tail(vector x, vector z)
{
    vector_int exponent;
    vector mantissa = vector_exp_parts(z, &exponent) + 1;
    return vector_scale(x * vector_keep(z > EXP_LOWEST, mantissa), exponent);
}

/* x * sigmoid(z) */
ALWAYS_INLINE vector vector_times_sigmoid(vector x, vector z)
{
    vector_int exponent;
    vector fraction = vector_exp_reduced(vector_max(vector_splat(-EXP_NORMAL), -z), &exponent);
    vector power = (vector)(((vector_bits)exponent + 127) << 23);
    vector result = x / vector_fma(fraction, power, power + 1);
    vector_int in_tail = z < -EXP_NORMAL;
    if (__builtin_expect(vector_any(in_tail), 0))
        result = vector_select(in_tail, vector_times_tail(x, z), result);
    return result;
}

ALWAYS_INLINE vector vector_silu(vector x)
{
    return vector_times_sigmoid(x, x);
}

/* x * (1 + tanh(u)) / 2 = x * sigmoid(2u), with u = sqrt(2 / pi) * (x + 0.044715 x^3) */
ALWAYS_INLINE vector vector_gelu_tanh(vector x)
{
    vector factor = vector_fma(x * x, vector_splat(GELU_CUBIC), vector_splat(GELU_LINEAR));
    return vector_times_sigmoid(x, x * factor);
}

/* The normal distribution's tail beyond x >= 0, divided by e^(-x^2 / 2). */
ALWAYS_INLINE vector vector_scaled_tail(vector x)
{
    /* That ratio over t, for x up to 14.6, where the tail has left the range of a float */
    static const float series[] = {0.132981762F,  0.132944331F,   0.118760519F, 0.0839125365F,
                                   0.0745787621F, -0.0791045427F, 0.190765023F, -0.342274904F,
                                   0.281874567F,  -0.112549819F,  0.0181117654F};
    vector t = 3 / (x + 3);
    return t * POLYNOMIAL(t, series);
}

ALWAYS_INLINE vector vector_erf(vector x)
{
    /* erf(x) / x - 1 in x^2, for |x| <= 1 */
    static const float series[] = {0.128379166F,   -0.376126289F,    0.112836182F,   -0.026855126F,
                                   0.00519073382F, -0.000803076138F, 7.92036808e-05F};
    /* The fourth root of 1 - erf(x) in x - 1, for x from 1 to 4, fitted to the error of erf */
    static const float root_series[] = {0.629769504F,   -0.415486395F,    0.00433525303F,
                                        0.0507597625F,  -0.0036166159F,   -0.00562590081F,
                                        0.00141445594F, -6.44382453e-06F, -2.13479052e-05F};
    /* Past 4 the result rounds to 1. */
    vector size = vector_min(vector_splat(4), vector_abs(x));
    vector square = size * size;
    vector near = vector_fma(size, POLYNOMIAL(square, series), size);
    vector root = POLYNOMIAL(size - 1, root_series);
    root *= root;
    vector far = vector_fma(-root, root, vector_splat(1));
    return vector_with_sign(vector_select(size < 1, near, far), x);
}

/* What rounding lost of x * x. */
ALWAYS_INLINE vector vector_square_error(vector x, vector square)
{
#if defined(ISA_AVX512) || defined(ISA_AVX2) || defined(ISA_NEON)
    return vector_fma(x, x, -square);
#else
    /* The square of the top 12 bits is exact. */
    vector top = (vector)((vector_bits)x & 0xfffff000U);
    return vector_fma(x - top, x + top, top * top - square);
#endif
}

/* Through the tail, since 1 + erf cancels for a negative x. */
ALWAYS_INLINE vector vector_gelu(vector x)
{
    /* Here the tail rounds to 0, and its exponent is still above EXP_LOWEST. */
    const float limit = 15.25F;
    vector size = vector_min(vector_splat(limit), vector_abs(x));
    vector square = size * size;
    vector_int exponent;
    vector fraction = vector_exp_reduced(square * -0.5F, &exponent);
    fraction = vector_fma(vector_square_error(size, square) * -0.5F, fraction + 1, fraction);
    vector tail = vector_keep(size < limit, vector_scaled_tail(size));
    tail = vector_fma(tail, fraction, tail);
    vector scaled = vector_scale(vector_select(x < 0, x * tail, tail), exponent);
    return vector_select(x < 0, scaled, x * (1 - scaled));
}

/* sin(x + quarter_turns * pi / 2) */
ALWAYS_INLINE vector vector_turned_sine(vector x, int quarter_turns)
{
    typedef double doubles __attribute__((vector_size(8 * LANES)));
    /* (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4 */
    static const float sine_series[] = {-0.166666538F, 0.00833210163F, -0.000195067958F};
    static const float cosine_series[] = {-0.5F, 0.0416666456F, -0.00138872967F, 2.44298662e-05F};
    /* pi / 2 in two parts. The first has 33 bits, so its product with n < 2^20 is exact. */
    const double quarter_high = 0x1.921fb544p0;
    const double quarter_low = 0x1.0b4611a626331p-34;
    vector_int moderate = vector_abs(x) < 0x1p20F;
    doubles wide = __builtin_convertvector(vector_keep(moderate, x), doubles);
    doubles n = (wide * M_2_PI + 0x1.8p52) - 0x1.8p52;
    vector r = __builtin_convertvector(wide - n * quarter_high - n * quarter_low, vector);
    vector_int quadrant = __builtin_convertvector(n, vector_int) + quarter_turns;

    vector square = r * r;
    vector sine = vector_fma(r * square, POLYNOMIAL(square, sine_series), r);
    vector cosine = vector_fma(square, POLYNOMIAL(square, cosine_series), vector_splat(1));
    vector result = vector_select((quadrant & 1) == 0, sine, cosine);
    result = (vector)((vector_bits)result ^ ((vector_bits)(quadrant & 2) << 30));
    if (vector_any(~moderate))
        for (int lane = 0; lane < LANES; lane++)
            if (!moderate[lane])
                result[lane] = quarter_turns ? cosf(x[lane]) : sinf(x[lane]);
    return result;
}

ALWAYS_INLINE vector vector_sin(vector x)
{
    return vector_select(x == 0, x, vector_turned_sine(x, 0));
}

ALWAYS_INLINE vector vector_cos(vector x)
{
    return vector_turned_sine(x, 1);
}

/* Halves go to even. From 2^23 on, every float is an integer. */
ALWAYS_INLINE vector vector_round(vector x)
{
    vector size = vector_abs(x);
    vector shift = vector_keep(size < 0x1p23F, vector_splat(0x1p23F));
    return vector_with_sign((size + shift) - shift, x);
}

ALWAYS_INLINE vector vector_floor(vector x)
{
    vector nearest = vector_round(x);
    return nearest - vector_keep(nearest > x, vector_splat(1));
}

#endif
