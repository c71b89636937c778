/* Network functions made of the ops in <singa/ops.h>, and following its conventions. */
#ifndef SINGA_NN_H
#define SINGA_NN_H

#include <singa/ops.h>

SINGA_BEGIN_DECLARATIONS

/* ---- Activations ---- */

SINGA_API singa_tensor *singa_leaky_relu(singa_scope *scope, singa_tensor *x, double slope);
/* x [N, C, ...], and slopes [C] or [1]. */
SINGA_API singa_tensor *singa_prelu(singa_scope *scope, singa_tensor *x, singa_tensor *weight);
SINGA_API singa_tensor *singa_elu(singa_scope *scope, singa_tensor *x, double alpha);
SINGA_API singa_tensor *singa_selu(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_hard_sigmoid(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_hard_swish(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_softplus(singa_scope *scope, singa_tensor *x);
SINGA_API singa_tensor *singa_softsign(singa_scope *scope, singa_tensor *x);

/* ---- Norms, of x [N, C, ...] ---- */

/* weight and bias are [C], or NULL. */
SINGA_API singa_tensor *singa_group_norm(singa_scope *scope, singa_tensor *x, int64_t groups,
                                         singa_tensor *weight, singa_tensor *bias, double epsilon);
/* x / (k + alpha * the mean of x^2 over `size` neighbouring channels)^beta */
SINGA_API singa_tensor *singa_local_response_norm(singa_scope *scope, singa_tensor *x, int64_t size,
                                                  double alpha, double beta, double k);

/* ---- On x [N, C, L]: as in two dimensions, reading the first of each pair of options ---- */

SINGA_API singa_tensor *singa_conv1d(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                                     singa_tensor *bias, const singa_conv_options *options);
SINGA_API singa_tensor *singa_conv_transpose1d(singa_scope *scope, singa_tensor *x,
                                               singa_tensor *weight, singa_tensor *bias,
                                               int64_t output_padding,
                                               const singa_conv_options *options);
SINGA_API singa_tensor *singa_max_pool1d(singa_scope *scope, singa_tensor *x,
                                         const singa_pooling_options *options);
SINGA_API singa_tensor *singa_avg_pool1d(singa_scope *scope, singa_tensor *x,
                                         const singa_pooling_options *options);

/* ---- To a given size, from x [N, C, L] or [N, C, H, W] ---- */

SINGA_API singa_tensor *singa_adaptive_max_pool1d(singa_scope *scope, singa_tensor *x,
                                                  int64_t length);
SINGA_API singa_tensor *singa_adaptive_avg_pool1d(singa_scope *scope, singa_tensor *x,
                                                  int64_t length);
SINGA_API singa_tensor *singa_adaptive_max_pool2d(singa_scope *scope, singa_tensor *x,
                                                  int64_t height, int64_t width);
SINGA_API singa_tensor *singa_adaptive_avg_pool2d(singa_scope *scope, singa_tensor *x,
                                                  int64_t height, int64_t width);

typedef enum singa_resize_mode {
    SINGA_RESIZE_NEAREST = 0,
    SINGA_RESIZE_LINEAR = 1,        /* bilinear over two axes, and so on */
    SINGA_RESIZE_LINEAR_ALIGNED = 2 /* the first and last samples stay where they are */
} singa_resize_mode;

/* PyTorch's interpolate: the last axes of x take the given sizes. */
SINGA_API singa_tensor *singa_resize(singa_scope *scope, singa_tensor *x, singa_shape sizes,
                                     singa_resize_mode mode);

/* ---- Lookup ---- */

/* Integers [...] and weight [V, D] -> [..., D]. The row `padding_index` gets no gradient; it is
 * negative for none. */
SINGA_API singa_tensor *singa_embedding(singa_scope *scope, singa_tensor *indices,
                                        singa_tensor *weight, int64_t padding_index);

SINGA_END_DECLARATIONS

#endif
