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

/* Joins tensors along one of their axes, promoting their dtypes. */
SINGA_API singa_tensor *singa_concat(singa_scope *scope, singa_tensor *const *tensors, size_t count,
                                     int axis);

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

/* Mixed precision: with float16 or bfloat16, products, convolutions, attention and recurrent layers
 * round their float32 operands to it, and accumulate in float32. Weights and their gradients stay
 * float32. SINGA_FLOAT32 turns it off, as it is at first. Returns the previous setting. */
SINGA_API singa_dtype singa_set_autocast(singa_scope *scope, singa_dtype dtype);
/* Lets a backend round the operands of float32 products to 10 fraction bits, as tensor cores do, in
 * the calls that follow: backward's too. It is off at first. Returns the previous setting. */
SINGA_API bool singa_set_tf32(singa_scope *scope, bool allowed);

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

/* x [N, C, H, W], weight [C, O / groups, KH, KW], bias [O] -> [N, O, OH, OW]: the transpose of the
 * convolution with these options. `output_padding` is NULL, or a pair that lengthens the sides;
 * with `same` they are the input's times the stride. */
SINGA_API singa_tensor *singa_conv_transpose2d(singa_scope *scope, singa_tensor *x,
                                               singa_tensor *weight, singa_tensor *bias,
                                               const int64_t *output_padding,
                                               const singa_conv_options *options);

typedef struct singa_pooling_options {
    size_t size;
    int64_t kernel[2];
    int64_t stride[2]; /* 0 stands for the kernel's size */
    int64_t dilation[2];
    int64_t padding[2];
    int64_t extra_padding[2];
    bool ceil_mode;
    bool count_padding; /* in an average */
} singa_pooling_options;
/* clang-format off */
#define SINGA_POOLING_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_pooling_options, sizeof(singa_pooling_options),                                  \
                  {2, 2}, {0, 0}, {1, 1}, {0, 0}, {0, 0}, false, true)
/* clang-format on */

SINGA_API singa_tensor *singa_max_pool2d(singa_scope *scope, singa_tensor *x,
                                         const singa_pooling_options *options);
SINGA_API singa_tensor *singa_avg_pool2d(singa_scope *scope, singa_tensor *x,
                                         const singa_pooling_options *options);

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

/* Over the last `axis_count` axes, which are the shape of weight and bias. weight may be NULL too.
 */
SINGA_API singa_tensor *singa_layer_norm(singa_scope *scope, singa_tensor *x, int axis_count,
                                         singa_tensor *weight, singa_tensor *bias, double epsilon);
SINGA_API singa_tensor *singa_rms_norm(singa_scope *scope, singa_tensor *x, int axis_count,
                                       singa_tensor *weight, double epsilon);

typedef struct singa_attention_options {
    size_t size;
    singa_tensor *mask; /* broadcasts to [..., L, S]: true where a key is seen, or floats to add */
    bool causal;        /* query i sees key j only if j <= i + diagonal */
    int64_t diagonal;   /* after a cache of earlier keys, their number */
    double scale;       /* negative for 1 / sqrt(D) */
    double dropout;     /* of the attention weights */
} singa_attention_options;
#define SINGA_ATTENTION_DEFAULTS                                                                   \
    SINGA_LITERAL(singa_attention_options, sizeof(singa_attention_options), NULL, false, 0, -1, 0)

/* q [..., L, D], k [..., S, D], v [..., S, E] -> softmax(scale q k^T + mask) v, with at most two
 * leading axes (batch and head), which broadcast. A query that sees no key gives zeros. */
SINGA_API singa_tensor *singa_attention(singa_scope *scope, singa_tensor *q, singa_tensor *k,
                                        singa_tensor *v, const singa_attention_options *options);

typedef struct singa_recurrent_options {
    size_t size;
    singa_cell cell;
    bool reverse;
    singa_tensor *input_bias;  /* [gates * H], or NULL */
    singa_tensor *hidden_bias; /* the same */
    singa_tensor *lengths;     /* integers [B], or NULL: past them x is ignored and the result 0 */
} singa_recurrent_options;
#define SINGA_RECURRENT_DEFAULTS                                                                   \
    SINGA_LITERAL(singa_recurrent_options, sizeof(singa_recurrent_options), SINGA_CELL_LSTM,       \
                  false, NULL, NULL, NULL)

/* One direction of one layer: x [T, B, I], input_weight [gates * H, I] and hidden_weight
 * [gates * H, H] -> [T, B, H]. `state`, unless NULL, holds the first h and c [B, H] (NULL for
 * zeros) and receives the last. Only an LSTM has a c. */
SINGA_API singa_tensor *singa_recurrent(singa_scope *scope, singa_tensor *x,
                                        singa_tensor *input_weight, singa_tensor *hidden_weight,
                                        singa_tensor *state[2],
                                        const singa_recurrent_options *options);

/* Zeroes each element with the given probability, and scales the others to keep the mean. */
SINGA_API singa_tensor *singa_dropout(singa_scope *scope, singa_tensor *x, double probability);

SINGA_API singa_tensor *singa_softmax(singa_scope *scope, singa_tensor *x, int axis);
SINGA_API singa_tensor *singa_log_softmax(singa_scope *scope, singa_tensor *x, int axis);

/* logits [..., C], integer labels [...] -> the mean loss over the labels other than -100. */
SINGA_API singa_tensor *singa_cross_entropy(singa_scope *scope, singa_tensor *logits,
                                            singa_tensor *labels);

SINGA_END_DECLARATIONS

#endif
