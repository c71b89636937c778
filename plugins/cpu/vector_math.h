/* Elementary functions of float32 vectors. The polynomials are minimax fits of relative error. */
#ifndef SINGA_CPU_VECTOR_MATH_H
#define SINGA_CPU_VECTOR_MATH_H

#include "simd.h"

/* Adding this to a float below 2^22 rounds it to an integer, which is then in the low bits. */
#define ROUNDING_SHIFT 0x1.8p23F

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F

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

/* x * 2^exponent in two steps, which reach both the denormals and infinity. */
ALWAYS_INLINE vector vector_scale(vector x, vector_int exponent)
{
    vector_bits half = (vector_bits)(exponent >> 1);
    vector_bits rest = (vector_bits)exponent - half;
    return x * (vector)((half + 127) << 23) * (vector)((rest + 127) << 23);
}

/* Returns f such that e^x = (1 + f) * 2^exponent. */
ALWAYS_INLINE vector vector_exp_parts(vector x, vector_int *exponent)
{
    /* (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2 */
    static const float series[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F,
                                   0.00138706458F};
    /* Past these bounds e^x rounds to 0 and to infinity. */
    x = vector_min(vector_splat(89), vector_max(vector_splat(-104), x));
    vector shift = vector_splat(ROUNDING_SHIFT);
    vector shifted = vector_fma(x, vector_splat((float)M_LOG2E), shift);
    vector n = shifted - shift;
    vector r = vector_fma(n, vector_splat(-LN2_HIGH), x);
    r = vector_fma(n, vector_splat(-LN2_LOW), r);
    *exponent = (vector_int)((vector_bits)shifted - (vector_bits)shift);
    return vector_fma(r * r, POLYNOMIAL(r, series), r);
}

ALWAYS_INLINE vector vector_exp(vector x)
{
    vector_int exponent;
    vector fraction = vector_exp_parts(x, &exponent);
    return vector_scale(fraction + 1, exponent);
}

#endif
