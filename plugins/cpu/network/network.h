/* What the kernels of this folder share. */
#ifndef SINGA_CPU_NETWORK_H
#define SINGA_CPU_NETWORK_H

#include "simd.h"

/* The first four serve an op and its gradient. */
cpu_prepare ISA(prepare_batch_norm);
cpu_prepare ISA(prepare_pool);
cpu_prepare ISA(prepare_softmax);
cpu_prepare ISA(prepare_cross_entropy);
cpu_prepare ISA(prepare_activation_gradient);
cpu_prepare ISA(prepare_sgd);
cpu_prepare ISA(prepare_adam);

/* Preparing lists the windows along each side, even for a tensor that could never be allocated.
 * Past this many windows, or taps in them, a kernel declines. */
enum { MOST_LISTED_WINDOWS = 1 << 22, MOST_LISTED_TAPS = 1 << 28 };

/* A strip is the run of channels that a loop keeps in registers. Four vectors hide the latency of
 * an addition, and share the cost of the loop's branches. */
enum { STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * LANES };

typedef struct strip {
    int64_t column;
    int vectors;
    int64_t lanes; /* in each vector; fewer than LANES only in a row's last strip */
} strip;

/* Covers [0, width) with strips. Once inlined, each call of `work` has a constant shape. */
ALWAYS_INLINE void for_each_strip(int64_t width, void (*work)(const void *context, strip at),
                                  const void *context)
{
    int64_t column = 0;
    for (; column + STRIP <= width; column += STRIP)
        work(context, (strip){column, STRIP_VECTORS, LANES});
    if (column + STRIP / 2 <= width) {
        work(context, (strip){column, STRIP_VECTORS / 2, LANES});
        column += STRIP / 2;
    }
    for (; column < width; column += LANES)
        work(context, (strip){column, 1, width - column});
}

/* Repeats a statement for each vector of a strip. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): `part` is declared here
#define EACH_PART(part, at) UNROLL for (int part = 0; (part) < (at).vectors; (part)++)

ALWAYS_INLINE vector load_part(const float *row, strip at, int part)
{
    return vector_load_up_to(row + at.column + part * LANES, at.lanes);
}

ALWAYS_INLINE void store_part(float *row, strip at, int part, vector value)
{
    vector_store_up_to(row + at.column + part * LANES, value, at.lanes);
}

/* Asks for the strip of the row that starts at element `row`, which need not exist. */
ALWAYS_INLINE void fetch_strip(const float *array, int64_t row, strip at)
{
    uintptr_t first = (uintptr_t)array + (row + at.column) * sizeof(float);
    UNROLL
    for (int lane = 0; lane < at.vectors * LANES; lane += CACHE_LINE / sizeof(float))
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)(first + lane * sizeof(float)), 0, 2);
}

/* An absent operand passes each of these. */

static inline bool is_float_channels_last(const singa_operand *operand)
{
    return !operand || (operand->dtype == SINGA_FLOAT32 && is_channels_last(operand));
}

static inline bool is_float_row_major(const singa_operand *operand)
{
    return !operand || (operand->dtype == SINGA_FLOAT32 && is_row_major(operand));
}

static inline bool is_float_like(const singa_operand *operand, const singa_operand *model)
{
    return !operand || (operand->dtype == SINGA_FLOAT32 && same_layout(operand, model));
}

#endif
