/* Dot products of one vector with many rows. */
#include "dots.h"

/* LANES rows at a time, so that one transposition sums the lanes of all. */
void dot_rows(float *sums, const float *rows, int64_t stride, int64_t count, const float *x,
              int64_t depth)
{
    for (int64_t first = 0; first < count; first += LANES) {
        const float *row[LANES];
        vector parts[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            row[lane] = rows + smaller(first + lane, count - 1) * stride;
            parts[lane] = vector_splat(0);
        }
        int64_t k = 0;
        for (; k + LANES <= depth; k += LANES) {
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] =
                    vector_fma(vector_load(row[lane] + k), vector_load(x + k), parts[lane]);
        }
        if (k < depth) {
            vector last = vector_load_partial(x + k, (int)(depth - k));
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] = vector_fma(vector_load_partial(row[lane] + k, (int)(depth - k)), last,
                                         parts[lane]);
        }
        vector_transpose(parts);
        UNROLL
        for (int lane = 1; lane < LANES; lane++)
            parts[0] += parts[lane];
        vector_store(sums + first, parts[0]);
    }
}
