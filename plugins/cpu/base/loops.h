/* The inner loops of the base ops. */
#ifndef SINGA_CPU_LOOPS_H
#define SINGA_CPU_LOOPS_H

#include "convert.h"

#include <math.h>

enum {
    DTYPES = SINGA_BOOL + 1,
    FUNCTIONS = SINGA_FN_WHERE + 1,
    REDUCTIONS = SINGA_REDUCE_MAX + 1,
    PHILOX_BATCH = 128 /* the most words that any instruction set makes at once */
};

/* y[i] = f(a[i], b[i], c[i]). y may be any of them, and the unused ones must be readable too. */
typedef void function_loop(void *y, const void *a, const void *b, const void *c, int64_t count);

typedef void cast_loop(void *to, const void *from, int64_t count);

/* A value on its way through a reduction, a scan or a sort, of the type wide_dtype gives. */
typedef union wide_value {
    double real;
    int64_t integer;
} wide_value;

static inline singa_dtype wide_dtype(singa_dtype dtype)
{
    return singa_dtype_is_float(dtype) ? SINGA_FLOAT64 : SINGA_INT64;
}

/* Folds a matrix into one total for each row ("along") or for each column ("across"). */
typedef void fold_loop(singa_reduction reduction, wide_value *totals, const void *x, int64_t rows,
                       int64_t columns, int64_t row_stride);

/* The loops that are compiled for each instruction set. */
typedef struct base_loops {
    function_loop *const *functions;   /* float32 only, and NULL for the rare ones */
    cast_loop *const (*casts)[DTYPES]; /* [from][to], and NULL where it takes several steps */
    fold_loop *fold_along;             /* float32 */
    fold_loop *fold_across;
    /* Copies 4-byte elements, or returns false if vectors do not suit these strides. */
    bool (*move_words)(const strided *to, const strided *from, int64_t rows, int64_t columns);
    /* Writes RANDOM's words from number 4 * counter on, with count rounded up to whole batches. */
    void (*philox)(void *words, const uint64_t state[2], uint64_t counter, int64_t count,
                   bool as_floats);
} base_loops;

/* NULL if the function does not exist for that dtype. */
function_loop *find_function(const cpu_device *device, singa_function function, singa_dtype dtype);

/* For float64 and int64. */
fold_loop fold_reals_along, fold_reals_across, fold_integers_along, fold_integers_across;

wide_value reduction_identity(singa_reduction reduction, singa_dtype dtype);

static inline double combine_reals(singa_reduction reduction, double a, double b)
{
    if (reduction == SINGA_REDUCE_SUM)
        return a + b;
    if (reduction == SINGA_REDUCE_PRODUCT)
        return a * b;
    return isnan(a) || (reduction == SINGA_REDUCE_MIN ? a < b : a > b) ? a : b;
}

static inline int64_t combine_integers(singa_reduction reduction, int64_t a, int64_t b)
{
    if (reduction == SINGA_REDUCE_SUM)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (reduction == SINGA_REDUCE_PRODUCT)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return reduction == SINGA_REDUCE_MIN ? smaller(a, b) : larger(a, b);
}

#endif
