/* Tensor functions made of the ops in <singa/ops.h>, and following its conventions. */
#ifndef SINGA_FUNCTIONS_H
#define SINGA_FUNCTIONS_H

#include <singa/ops.h>

SINGA_BEGIN_DECLARATIONS

/* ---- Elementwise ---- */

/* An infinite bound is none. The gradient passes at the bounds themselves. */
SINGA_API singa_tensor *singa_clamp(singa_scope *scope, singa_tensor *x, double low, double high);

/* ---- Arranging ---- */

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

SINGA_END_DECLARATIONS

#endif
