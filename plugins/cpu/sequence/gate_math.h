/* The functions of a recurrent cell's gates. They have half the instructions of vector_math.h's, in
 * shorter chains. In return the sigmoid stops at about 1e-37, and is exact only for an argument
 * that is off by a rounding. */
#ifndef SINGA_CPU_GATE_MATH_H
#define SINGA_CPU_GATE_MATH_H

#include "vector_math.h"

/* e^(factor x) + addend, with x held within `bound` of 0 so that the power is a normal float.
 * Nothing cancels for an addend of -1. */
ALWAYS_INLINE vector exp_plus(vector x, double factor, float bound, float addend)
{
    /* (2^r - 1) / r for |r| <= 1 / 2 */
    static const float series[] = {0.693147182F,   0.240226492F,   0.055503577F,
                                   0.00961826276F, 0.00133907003F, 0.000153952526F};
    x = vector_min(vector_splat(bound), vector_max(vector_splat(-bound), x));
    vector scale = vector_splat((float)(factor * M_LOG2E));
    vector biased_shift = vector_splat(ROUNDING_SHIFT + 127);
    vector shifted = vector_fma(x, scale, biased_shift);
    vector r = vector_fma(x, scale, biased_shift - shifted);
    vector power = (vector)((vector_bits)shifted << 23);
    return vector_fma(power * r, POLYNOMIAL(r, series), power + addend);
}

ALWAYS_INLINE vector gate_sigmoid(vector x)
{
    return 1 / exp_plus(x, -1, 85, 1);
}

ALWAYS_INLINE vector gate_tanh(vector x)
{
    /* Past 10 the result rounds to 1. */
    vector grown = exp_plus(x, 2, 10, -1);
    return grown / (grown + 2);
}

#endif
