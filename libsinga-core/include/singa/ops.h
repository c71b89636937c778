/* Tensor ops. Names, shapes and numerical conventions are PyTorch's. Each returns a new tensor that
 * the scope owns, or NULL after an error. A view shares its source's memory. */
#ifndef SINGA_OPS_H
#define SINGA_OPS_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

/* ---- Creation ---- */

SINGA_API singa_tensor *singa_empty(singa_scope *scope, singa_dtype dtype, singa_shape shape);
SINGA_API singa_tensor *singa_zeros(singa_scope *scope, singa_dtype dtype, singa_shape shape);
SINGA_API singa_tensor *singa_full(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                   double value);
/* With x's dtype, shape and order of axes in memory. */
SINGA_API singa_tensor *singa_empty_like(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_full_like(singa_scope *scope, singa_tensor *x, double value);
/* start, start + step, ..., short of stop. */
SINGA_API singa_tensor *singa_arange(singa_scope *scope, singa_dtype dtype, double start,
                                     double stop, double step);
/* A number for the elementwise ops, where it takes the other operand's dtype at full precision;
 * only a fraction makes an integer result float32. Elsewhere it is a float32 scalar. */
SINGA_API singa_tensor *singa_scalar(singa_scope *scope, double value);

/* ---- Randomness: one seed gives the same stream on every backend ---- */

SINGA_API singa_status singa_seed(singa_scope *scope, uint64_t seed);
/* The scope's own state, int64 [2]. Ops and plans advance it; read and write it to resume. */
SINGA_API singa_tensor *singa_random_state(singa_scope *scope);
/* Uniform in [0, 1), and standard normal. */
SINGA_API singa_tensor *singa_rand(singa_scope *scope, singa_dtype dtype, singa_shape shape);
SINGA_API singa_tensor *singa_randn(singa_scope *scope, singa_dtype dtype, singa_shape shape);

/* ---- Views ---- */

/* One size may be -1. Copies only when the strides allow no view. */
SINGA_API singa_tensor *singa_reshape(singa_scope *scope, singa_tensor *x, singa_shape shape);
/* Merges the axes from `first_axis` on. */
SINGA_API singa_tensor *singa_flatten(singa_scope *scope, singa_tensor *x, int first_axis);
SINGA_API singa_tensor *singa_unsqueeze(singa_scope *scope, singa_tensor *x, int axis);
SINGA_API singa_tensor *singa_squeeze(singa_scope *scope, singa_tensor *x, int axis);
SINGA_API singa_tensor *singa_permute(singa_scope *scope, singa_tensor *x, singa_axes order);
SINGA_API singa_tensor *singa_transpose(singa_scope *scope, singa_tensor *x, int first, int second);
/* Python's x[start:stop:step] on one axis, with a positive step. */
SINGA_API singa_tensor *singa_slice(singa_scope *scope, singa_tensor *x, int axis, int64_t start,
                                    int64_t stop, int64_t step);
/* One position of an axis, which is dropped. */
SINGA_API singa_tensor *singa_select(singa_scope *scope, singa_tensor *x, int axis, int64_t index);
SINGA_API singa_tensor *singa_expand(singa_scope *scope, singa_tensor *x, singa_shape shape);
/* A view that gradients do not flow through. */
SINGA_API singa_tensor *singa_detach(singa_scope *scope, singa_tensor *x);

/* ---- Copies ---- */

SINGA_API singa_tensor *singa_clone(singa_scope *scope, singa_tensor *x);
/* These three return x itself if it already is as asked. Channels-last puts axis 1 innermost. */
SINGA_API singa_tensor *singa_cast(singa_scope *scope, singa_tensor *x, singa_dtype dtype);
SINGA_API singa_tensor *singa_contiguous(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_channels_last(singa_scope *scope, singa_tensor *x);
/* Overwrites `destination`, broadcasting and casting. The two may overlap. Not differentiable. */
SINGA_API singa_status singa_assign(singa_scope *scope, singa_tensor *destination,
                                    singa_tensor *source);

/* ---- Elementwise, with broadcasting and dtype promotion ---- */

SINGA_API singa_tensor *singa_neg(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_abs(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_sign(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_floor(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_ceil(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_round(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_trunc(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_exp(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_expm1(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_log(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_log1p(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_sqrt(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_rsqrt(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_reciprocal(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_erf(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_sin(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_cos(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_tan(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_asin(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_acos(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_atan(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_sinh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_cosh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_tanh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_asinh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_acosh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_atanh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_sigmoid(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_relu(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_silu(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_gelu(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_gelu_tanh(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_logical_not(singa_scope *scope, singa_tensor *x);

SINGA_API singa_tensor *singa_add(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_sub(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_mul(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_div(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_fmod(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_pow(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_minimum(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_maximum(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_eq(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_ne(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_lt(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_le(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_gt(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_ge(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_logical_and(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_logical_or(singa_scope *scope, singa_tensor *a, singa_tensor *b);
SINGA_API singa_tensor *singa_logical_xor(singa_scope *scope, singa_tensor *a, singa_tensor *b);

SINGA_API singa_tensor *singa_where(singa_scope *scope, singa_tensor *condition, singa_tensor *a,
                                    singa_tensor *b);

/* ---- Along axes. `keep` leaves the reduced axes in place, with size 1 ---- */

SINGA_API singa_tensor *singa_sum(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_mean(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_prod(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_min(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_max(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
SINGA_API singa_tensor *singa_argmin(singa_scope *scope, singa_tensor *x, int axis, bool keep);
SINGA_API singa_tensor *singa_argmax(singa_scope *scope, singa_tensor *x, int axis, bool keep);
SINGA_API singa_tensor *singa_cumsum(singa_scope *scope, singa_tensor *x, int axis);
/* Stable. `positions`, unless NULL, receives where each value came from. */
SINGA_API singa_tensor *singa_sort(singa_scope *scope, singa_tensor *x, int axis, bool descending,
                                   singa_tensor **positions);

/* ---- Indexing, by tensors of any integer dtype ---- */

SINGA_API singa_tensor *singa_gather(singa_scope *scope, singa_tensor *x, int axis,
                                     singa_tensor *index);
/* `index` is a vector. */
SINGA_API singa_tensor *singa_index_select(singa_scope *scope, singa_tensor *x, int axis,
                                           singa_tensor *index);
SINGA_API singa_tensor *singa_scatter(singa_scope *scope, singa_tensor *x, int axis,
                                      singa_tensor *index, singa_tensor *source);
SINGA_API singa_tensor *singa_scatter_add(singa_scope *scope, singa_tensor *x, int axis,
                                          singa_tensor *index, singa_tensor *source);

/* ---- Networks. A `bias` may be NULL, and so may `options`, for the defaults ---- */

SINGA_API singa_tensor *singa_matmul(singa_scope *scope, singa_tensor *a, singa_tensor *b);
/* x [..., in], weight [out, in], bias [out] -> [..., out] */
SINGA_API singa_tensor *singa_linear(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                                     singa_tensor *bias);

/* Pairs are (height, width). */
typedef struct singa_conv_options {
    size_t size;
    int64_t stride[2];
    int64_t dilation[2];
    int64_t padding[2];       /* on both sides */
    int64_t extra_padding[2]; /* below and to the right only */
    int64_t groups;
    bool same; /* instead, pad so that the output is ceil(input / stride), any odd cell last */
} singa_conv_options;
/* clang-format off */
#define SINGA_CONV_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_conv_options, sizeof(singa_conv_options),                                  \
                  {1, 1}, {1, 1}, {0, 0}, {0, 0}, 1, false)
/* clang-format on */

/* x [N, C, H, W], weight [O, C / groups, KH, KW], bias [O] -> [N, O, OH, OW], channels-last. */
SINGA_API singa_tensor *singa_conv2d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                                     singa_tensor *bias, const singa_conv_options *options);

typedef struct singa_pool_options {
    size_t size;
    int64_t kernel[2];
    int64_t stride[2]; /* 0 stands for the kernel's size */
    int64_t dilation[2];
    int64_t padding[2];
    int64_t extra_padding[2];
    bool ceil_mode;
    bool count_padding; /* in an average */
} singa_pool_options;
/* clang-format off */
#define SINGA_POOL_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_pool_options, sizeof(singa_pool_options),                                  \
                  {2, 2}, {0, 0}, {1, 1}, {0, 0}, {0, 0}, false, true)
/* clang-format on */

SINGA_API singa_tensor *singa_max_pool2d(singa_scope *scope, singa_tensor *x,
                                         const singa_pool_options *options);
SINGA_API singa_tensor *singa_avg_pool2d(singa_scope *scope, singa_tensor *x,
                                         const singa_pool_options *options);

typedef struct singa_batch_norm_options {
    size_t size;
    double epsilon;
    double momentum;
    bool training; /* use the batch's statistics, and move the running ones towards them */
} singa_batch_norm_options;
#define SINGA_BATCH_NORM_DEFAULTS                                                                  \
    SINGA_LITERAL(singa_batch_norm_options, sizeof(singa_batch_norm_options), 1e-5, 0.1, false)

/* x [N, C, ...] and vectors [C]. weight may be NULL, and in training the running pair too. */
SINGA_API singa_tensor *singa_batch_norm(singa_scope *scope, singa_tensor *x,
                                         singa_tensor *running_mean, singa_tensor *running_variance,
                                         singa_tensor *weight, singa_tensor *bias,
                                         const singa_batch_norm_options *options);

/* Zeroes each element with the given probability, and scales the others to keep the mean. */
SINGA_API singa_tensor *singa_dropout(singa_scope *scope, singa_tensor *x, double probability);

SINGA_API singa_tensor *singa_softmax(singa_scope *scope, singa_tensor *x, int axis);
SINGA_API singa_tensor *singa_log_softmax(singa_scope *scope, singa_tensor *x, int axis);

/* logits [..., C], integer labels [...] -> the mean loss over the labels other than -100. */
SINGA_API singa_tensor *singa_cross_entropy(singa_scope *scope, singa_tensor *logits,
                                            singa_tensor *labels);

SINGA_END_DECLARATIONS

#endif
