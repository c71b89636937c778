/* Tensor functions made of the ops in <singa/ops.h>, and following its conventions. */
#ifndef SINGA_FUNCTIONS_H
#define SINGA_FUNCTIONS_H

#include <singa/ops.h>

SINGA_BEGIN_DECLARATIONS

/* ---- Elementwise ---- */

/* An infinite bound is none. The gradient passes at the bounds themselves. */
SINGA_API singa_tensor *singa_clamp(singa_scope *scope, singa_tensor *x, double low, double high);

SINGA_API singa_tensor *singa_isnan(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_isinf(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_isfinite(singa_scope *scope, singa_tensor *x);
/* Python's % and //. Integers divided by zero give 0. The quotient has no gradient. */
SINGA_API singa_tensor *singa_remainder(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_floor_divide(singa_scope *scope, singa_tensor *a, singa_tensor *b);

/* ---- Along axes ---- */

/* The squared distances from the mean, over their number less `correction`. */
SINGA_API singa_tensor *singa_var(singa_scope *scope, singa_tensor *x, singa_axes axes,
                                  double correction, bool keep);
SINGA_API singa_tensor *singa_std(singa_scope *scope, singa_tensor *x, singa_axes axes,
                                  double correction, bool keep);
/* The vector norm of any order p, which may be infinite; 0 counts what is not zero. */
SINGA_API singa_tensor *singa_norm(singa_scope *scope, singa_tensor *x, double p, singa_axes axes,
                                   bool keep);
SINGA_API singa_tensor *singa_logsumexp(singa_scope *scope, singa_tensor *x, singa_axes axes,
                                        bool keep);
SINGA_API singa_tensor *singa_any(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_all(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);

/* ---- Selecting ---- */

/* In order, and the earlier of equal values first. `positions` may be NULL. */
SINGA_API singa_tensor *singa_topk(singa_scope *scope, singa_tensor *x, int64_t k, int axis,
                                   bool largest, singa_tensor **positions);
/* int64 [Z, rank], and [Z], in row-major order. Z depends on the data, so neither can be recorded.
 * The bool mask and x broadcast. */
SINGA_API singa_tensor *singa_nonzero(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_masked_select(singa_scope *scope, singa_tensor *x,
                                            singa_tensor *mask);

/* ---- Products ---- */

/* As "bij,bjk->bik", "ii" or "...ij,j". A sum over a label that operands share needs floats. */
SINGA_API singa_tensor *singa_einsum(singa_scope *scope, const char *equation,
                                     singa_tensor *const *operands, size_t count);

/* ---- Arranging ---- */

/* Joins tensors of one shape along a new axis. */
SINGA_API singa_tensor *singa_stack(singa_scope *scope, singa_tensor *const *tensors, size_t count,
                                    int axis);
/* `repeats` lines up with the last axes, and may add leading ones. */
SINGA_API singa_tensor *singa_tile(singa_scope *scope, singa_tensor *x, singa_shape repeats);
SINGA_API singa_tensor *singa_flip(singa_scope *scope, singa_tensor *x, int axis);
/* Of the last two axes: keep where column - row is at least, or at most, `diagonal`. */
SINGA_API singa_tensor *singa_triu(singa_scope *scope, singa_tensor *x, int64_t diagonal);
SINGA_API singa_tensor *singa_tril(singa_scope *scope, singa_tensor *x, int64_t diagonal);
SINGA_API singa_tensor *singa_eye(singa_scope *scope, singa_dtype dtype, int64_t rows,
                                  int64_t columns);
/* Integers [...] -> int64 [..., classes]. A label that is no class is an error. */
SINGA_API singa_tensor *singa_one_hot(singa_scope *scope, singa_tensor *labels, int64_t classes);

/* Fills `parts` with `count` views, of the given sizes or, for NULL, of equal ones. */
SINGA_API singa_status singa_split(singa_scope *scope, singa_tensor *x, int axis,
                                   const int64_t *sizes, size_t count, singa_tensor **parts);

typedef enum singa_pad_mode {
    SINGA_PAD_CONSTANT = 0,
    SINGA_PAD_REFLECT = 1,
    SINGA_PAD_REPLICATE = 2,
    SINGA_PAD_CIRCULAR = 3
} singa_pad_mode;

/* `amounts` holds `count` numbers: before and after the last axis, then the same for the axis ahead
 * of it, and so on. A negative amount crops. `value` is the constant. */
SINGA_API singa_tensor *singa_pad(singa_scope *scope, singa_tensor *x, const int64_t *amounts,
                                  size_t count, singa_pad_mode mode, double value);

/* ---- Randomness, from the scope's stream. A range leaves out `high` ---- */

SINGA_API singa_tensor *singa_uniform(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                      double low, double high);
SINGA_API singa_tensor *singa_normal(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                     double mean, double deviation);
/* int64: 63 random bits, modulo the range. */
SINGA_API singa_tensor *singa_randint(singa_scope *scope, singa_shape shape, int64_t low,
                                      int64_t high);
/* 1 with each element's probability, or else 0, in their dtype. A replay does not check that they
 * lie from 0 to 1. */
SINGA_API singa_tensor *singa_bernoulli(singa_scope *scope, singa_tensor *probabilities);
/* int64 0 to count - 1, shuffled. */
SINGA_API singa_tensor *singa_randperm(singa_scope *scope, int64_t count);

/* ---- Printing ---- */

/* In NumPy's layout, whatever the locale. Past 1000 elements, it shows the ends of each axis.
 * The caller frees the string. NULL after an error. */
SINGA_API char *singa_to_string(singa_scope *scope, singa_tensor *x);

SINGA_END_DECLARATIONS

#endif
