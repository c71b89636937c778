/* What the families of the networks' ops share. */
#ifndef SINGA_MODEL_ONNX_OPS_NETWORK_H
#define SINGA_MODEL_ONNX_OPS_NETWORK_H

#include "onnx/op.h"

#include <singa/functions.h>
#include <singa/nn.h>

#include <inttypes.h>
#include <math.h>

/* So that formulas read as formulas. They use the `scope` at hand. */
#define NUMBER(value) singa_scalar(scope, (double)(value))
#define ADD(a, b) singa_add(scope, a, b)
#define SUB(a, b) singa_sub(scope, a, b)
#define MUL(a, b) singa_mul(scope, a, b)
#define DIV(a, b) singa_div(scope, a, b)
#define WHERE(condition, a, b) singa_where(scope, condition, a, b)
#define RESHAPE(x, ...) singa_reshape(scope, x, SINGA_SHAPE(__VA_ARGS__))
#define SHAPE_TEXT(x) singa_format_shape(singa_tensor_shape(x)).text

extern const struct onnx_op onnx_attention_ops[];
extern const struct onnx_op onnx_box_ops[];
extern const struct onnx_op onnx_conv_ops[];
extern const struct onnx_op onnx_dropout_ops[];
extern const struct onnx_op onnx_linear_attention_ops[];
extern const struct onnx_op onnx_norm_ops[];
extern const struct onnx_op onnx_pool_ops[];
extern const struct onnx_op onnx_product_ops[];
extern const struct onnx_op onnx_recurrent_ops[];
extern const struct onnx_op onnx_resize_ops[];
extern const struct onnx_op onnx_sample_ops[];
extern const struct onnx_op onnx_softmax_ops[];

/* Reports a bad argument, unless the scope has an error already. Returns NULL. */
singa_tensor *invalid(singa_scope *scope, const char *format, ...) SINGA_PRINTF(2);
/* Fails with SINGA_ERROR_ARGUMENT unless the condition holds. Returns whether the scope is well. */
bool require(singa_scope *scope, bool condition, const char *format, ...) SINGA_PRINTF(3);
/* The same for a tensor's rank, or its shape. The second accepts an absent tensor. */
bool require_rank(singa_scope *scope, const singa_tensor *x, const char *role, int least, int most);
bool require_shape(singa_scope *scope, const singa_tensor *x, const char *role, singa_shape shape);

/* An input for an op that we have on floats alone. */
singa_tensor *float_input(struct onnx_call *call, size_t index);
/* x in float32 or float64, so that a formula rounds to 16 bits once. Absent if x is. */
singa_tensor *widened(singa_scope *scope, singa_tensor *x);
singa_tensor *cast_like(singa_scope *scope, singa_tensor *y, const singa_tensor *x);

/* The product of the sizes of the axes from `first`, short of `stop`. */
int64_t cells_between(const singa_tensor *x, int first, int stop);
singa_axes axes_between(int first, int stop);
/* A vector, shaped to broadcast along that axis of x. */
singa_tensor *along_axis(singa_scope *scope, singa_tensor *vector, const singa_tensor *x, int axis);
/* int64 0, 1, ..., count - 1 */
singa_tensor *counting(singa_scope *scope, int64_t count);

/* [B, L, H * D] -> [B, H, L, D], and back. */
singa_tensor *split_heads(singa_scope *scope, singa_tensor *x, int64_t heads);
singa_tensor *merge_heads(singa_scope *scope, singa_tensor *x);
/* Repeats each head of x [B, H, L, D] for its neighbours, so that there are `heads`. */
singa_tensor *share_heads(singa_scope *scope, singa_tensor *x, int64_t heads);

/* The place of a text among "first|second|...", or -1. */
int place_among(const char *text, const char *choices);

#endif
