/* Winograd's transforms along one axis, in place, of values that lie `step` apart.
 * Small squares interpolate at 0, 1, -1 and infinity. Large ones do at 0, +-sqrt(1/2), +-sqrt(2)
 * and infinity, which gives a quarter of the rounding error of the usual +-1 and +-2. */
#ifndef SINGA_CPU_WINOGRAD_AXIS_H
#define SINGA_CPU_WINOGRAD_AXIS_H

#include "winograd.h"

#define NEAR_POINT 0.70710678118654752F
#define FAR_POINT 1.41421356237309505F

/* factor * a + b */
ALWAYS_INLINE vector scale_add(float factor, vector a, vector b)
{
    return vector_fma(vector_splat(factor), a, b);
}

/* B^T: side + 2 values to as many */
ALWAYS_INLINE void mix_pixels(vector *d, int step, int side)
{
    if (side == SMALL_SIDE) {
        vector second = d[step];
        vector third = d[2 * step];
        d[0] -= third;
        d[step] = second + third;
        d[2 * step] = third - second;
        d[3 * step] -= second;
        return;
    }
    vector near_even = scale_add(-2, d[2 * step], d[4 * step]);
    vector near_odd = scale_add(-2, d[step], d[3 * step]);
    vector far_even = scale_add(-0.5F, d[2 * step], d[4 * step]);
    vector far_odd = scale_add(-0.5F, d[step], d[3 * step]);
    d[0] = scale_add(-2.5F, d[2 * step], d[0] + d[4 * step]);
    d[5 * step] = scale_add(-2.5F, d[3 * step], d[step] + d[5 * step]);
    d[step] = scale_add(NEAR_POINT, near_odd, near_even);
    d[2 * step] = scale_add(-NEAR_POINT, near_odd, near_even);
    d[3 * step] = scale_add(FAR_POINT, far_odd, far_even);
    d[4 * step] = scale_add(-FAR_POINT, far_odd, far_even);
}

/* G: 3 values to side + 2 */
ALWAYS_INLINE void spread_weights(vector *g, int step, int side)
{
    vector middle = g[step];
    vector last = g[2 * step];
    g[(side + 1) * step] = last;
    if (side == SMALL_SIDE) {
        g[step] = (g[0] + last + middle) * 0.5F;
        g[2 * step] = (g[0] + last - middle) * 0.5F;
        return;
    }
    vector near_even = scale_add(0.5F, last, g[0]) * (-2.0F / 3);
    vector far_even = scale_add(2, last, g[0]) * (1.0F / 6);
    g[step] = scale_add(-FAR_POINT / 3, middle, near_even);
    g[2 * step] = scale_add(FAR_POINT / 3, middle, near_even);
    g[3 * step] = scale_add(NEAR_POINT / 3, middle, far_even);
    g[4 * step] = scale_add(-NEAR_POINT / 3, middle, far_even);
}

/* A^T: side + 2 values to side */
ALWAYS_INLINE void gather_sums(vector *m, int step, int side)
{
    vector near_even = m[step] + m[2 * step];
    vector near_odd = m[step] - m[2 * step];
    if (side == SMALL_SIDE) {
        m[0] += near_even;
        m[step] = near_odd + m[3 * step];
        return;
    }
    vector far_even = m[3 * step] + m[4 * step];
    vector far_odd = m[3 * step] - m[4 * step];
    m[0] += near_even + far_even;
    m[step] = scale_add(2, far_odd, near_odd) * NEAR_POINT;
    m[2 * step] = scale_add(2, far_even, near_even * 0.5F);
    m[3 * step] = scale_add(NEAR_POINT / 2, scale_add(8, far_odd, near_odd), m[5 * step]);
}

/* A of a large square: 4 values to 6 */
ALWAYS_INLINE void spread_gradients(vector *y, int step)
{
    vector near_even = scale_add(0.5F, y[2 * step], y[0]);
    vector near_odd = scale_add(0.5F, y[3 * step], y[step]);
    vector far_even = scale_add(2, y[2 * step], y[0]);
    vector far_odd = scale_add(2, y[3 * step], y[step]);
    y[5 * step] = y[3 * step];
    y[step] = scale_add(NEAR_POINT, near_odd, near_even);
    y[2 * step] = scale_add(-NEAR_POINT, near_odd, near_even);
    y[3 * step] = scale_add(FAR_POINT, far_odd, far_even);
    y[4 * step] = scale_add(-FAR_POINT, far_odd, far_even);
}

/* G^T of a large square: 6 values to 3 */
ALWAYS_INLINE void gather_weights(vector *m, int step)
{
    vector near_even = m[step] + m[2 * step];
    vector near_odd = m[step] - m[2 * step];
    vector far_even = m[3 * step] + m[4 * step];
    vector far_odd = m[3 * step] - m[4 * step];
    m[0] = scale_add(1.0F / 6, scale_add(-4, near_even, far_even), m[0]);
    m[step] = scale_add(-2, near_odd, far_odd) * (NEAR_POINT / 3);
    m[2 * step] = scale_add(1.0F / 3, far_even - near_even, m[5 * step]);
}

#endif
