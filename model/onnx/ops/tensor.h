/* What the elementwise, reducing and arranging ops share. */
#ifndef SINGA_MODEL_ONNX_OPS_TENSOR_H
#define SINGA_MODEL_ONNX_OPS_TENSOR_H

#include "onnx/ops/network.h"

#include <string.h>

#define FLAG(name) name, ONNX_INTEGER, "0|1"

extern const struct onnx_op onnx_activation_ops[];
extern const struct onnx_op onnx_algebra_ops[];
extern const struct onnx_op onnx_bitwise_ops[];
extern const struct onnx_op onnx_choosing_ops[];
extern const struct onnx_op onnx_creating_ops[];
extern const struct onnx_op onnx_cutting_ops[];
extern const struct onnx_op onnx_elementwise_ops[];
extern const struct onnx_op onnx_indexing_ops[];
extern const struct onnx_op onnx_reducing_ops[];
extern const struct onnx_op onnx_sequence_ops[];
extern const struct onnx_op onnx_signal_ops[];
extern const struct onnx_op onnx_view_ops[];

typedef singa_tensor *binary_function(singa_scope *scope, singa_tensor *a, singa_tensor *b);

/* ---- Reading a node ---- */

/* A list that early opsets give as an attribute, and later ones as that input. */
struct onnx_integers listed(struct onnx_call *call, const char *name, size_t input);
/* Counted from the start. It is an error if one is out of range or repeated. None after an error.
 */
singa_axes distinct_axes(singa_scope *scope, struct onnx_integers list, int rank);
/* The same, but the first `count` axes if the list is absent. It must have that many. */
singa_axes axes_or_first(singa_scope *scope, struct onnx_integers list, size_t count, int rank);
/* The node's attribute "axis", as an axis of x. */
int axis_of(struct onnx_call *call, const singa_tensor *x, int64_t fallback);
/* Whether a text attribute is present, with that value. */
bool says(const struct onnx_call *call, const char *name, const char *value);

/* ---- Tensors ---- */

static inline bool holds_floats(const singa_tensor *x)
{
    return singa_dtype_is_float(singa_tensor_dtype(x));
}

/* x in the dtype that it is computed in, so that a formula rounds to 16 bits once, at its end. */
singa_tensor *as_arithmetic(singa_scope *scope, singa_tensor *x);
/* x with sizes of 1 appended, so that its first axis meets that axis of a tensor of that rank. */
singa_tensor *aligned(singa_scope *scope, singa_tensor *x, int axis, int rank);
/* Positions as int64, with the negative ones counted from the end of an axis of that size. */
singa_tensor *from_start(singa_scope *scope, singa_tensor *index, int64_t size);
/* Of integers: a / b, rounded towards zero. */
singa_tensor *truncated_quotient(singa_scope *scope, singa_tensor *a, singa_tensor *b);
/* An inclusive scan by any associative function, in log2(size) steps. `groups`, unless NULL, has
 * x's shape and is sorted along the axis; the scan starts afresh wherever it changes. */
singa_tensor *scan_by(singa_scope *scope, binary_function *combine, singa_tensor *x, int axis,
                      singa_tensor *groups);

#endif
