/* What the composed functions share. Each checks its first argument, marks the scope, computes
 * through other ops, and ends with `conclude`. */
#ifndef CORE_COMPOSE_H
#define CORE_COMPOSE_H

#include "ops/op.h"

#include <singa/functions.h>
#include <singa/nn.h>

#include <math.h>
#include <stdlib.h>

/* So that formulas read as formulas. They use the `scope` at hand. */
#define NUMBER(value) singa_scalar(scope, (double)(value))
#define ADD(a, b) singa_add(scope, a, b)
#define SUB(a, b) singa_sub(scope, a, b)
#define MUL(a, b) singa_mul(scope, a, b)
#define DIV(a, b) singa_div(scope, a, b)
#define WHERE(condition, a, b) singa_where(scope, condition, a, b)

/* Puts the function's name before any error, and unwinds to the mark but for the result. */
singa_tensor *conclude(singa_scope *scope, singa_mark mark, const char *name, singa_tensor *result);
/* The same for several results, of which some may be NULL. After an error all are. */
void conclude_many(singa_scope *scope, singa_mark mark, const char *name, singa_tensor **results,
                   size_t count);

/* x in float32 or float64, so that a formula rounds to 16 bits once, at its end. */
singa_tensor *widen(singa_scope *scope, singa_tensor *x);
/* y in the dtype of x, unless x holds no floats. */
singa_tensor *narrow(singa_scope *scope, singa_tensor *y, const singa_tensor *x);

/* int64 start, start + 1, ..., short of stop. */
singa_tensor *positions(singa_scope *scope, int64_t start, int64_t stop);
/* A vector shaped to broadcast along that axis of x. */
singa_tensor *along(singa_scope *scope, singa_tensor *vector, const singa_tensor *x, int axis);
/* Of integers, which broadcast: a / b as int64, rounded towards zero. */
singa_tensor *quotient(singa_scope *scope, singa_tensor *a, singa_tensor *b);

/* Whether an element of the bool tensor is true, for checking arguments. False while recording,
 * when there are no values, and after an error. */
bool is_ever_true(singa_scope *scope, singa_tensor *condition);
/* The row-major positions of x's elements other than zero. An error while recording. */
singa_tensor *nonzero_positions(singa_scope *scope, singa_tensor *x);
/* int64 [rank, 1]: the strides of a row-major tensor of that shape. */
singa_tensor *row_major_strides(singa_scope *scope, singa_shape shape);
/* int64 [rank, Z]: the indices at Z row-major positions. */
singa_tensor *unravel(singa_scope *scope, singa_tensor *flat, singa_shape shape);

#endif
