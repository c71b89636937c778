/* Losses, with PyTorch's definitions. All are differentiable, and compute in float32 at least. */
#ifndef SINGA_LOSS_H
#define SINGA_LOSS_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

typedef enum singa_loss_reduction {
    SINGA_LOSS_MEAN = 0,
    SINGA_LOSS_SUM = 1,
    SINGA_LOSS_NONE = 2 /* a loss for each element or, in cross-entropy, for each row */
} singa_loss_reduction;

/* Each loss takes NULL for the defaults, and refuses an option that it does not have. */
typedef struct singa_loss_options {
    size_t size;
    singa_loss_reduction reduction;
    singa_tensor *weight;          /* cross-entropy: [C]; binary ones: broadcasts to the output */
    singa_tensor *positive_weight; /* bce with logits: broadcasts to the output */
    int64_t ignored_label;         /* cross-entropy with labels */
    double label_smoothing;        /* cross-entropy */
    double delta;                  /* Huber: where the square gives way to a line */
    double margin;                 /* margin ranking */
} singa_loss_options;
#define SINGA_LOSS_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_loss_options, sizeof(singa_loss_options), SINGA_LOSS_MEAN, NULL, NULL,     \
                  -100, 0, 1, 0)

/* logits [..., C] against integer labels [...] or float probabilities [..., C]. With labels, the
 * mean is over the weights of those that are not ignored. */
SINGA_API singa_tensor *singa_cross_entropy_loss(singa_scope *scope, singa_tensor *logits,
                                                 singa_tensor *targets,
                                                 const singa_loss_options *options);

/* In the next five, targets have the output's shape, or lack its last axis: that must then have
 * size 1, unless the targets are integer classes, which become one-hot. Nothing is broadcast. */
SINGA_API singa_tensor *singa_mse_loss(singa_scope *scope, singa_tensor *output,
                                       singa_tensor *targets, const singa_loss_options *options);
SINGA_API singa_tensor *singa_l1_loss(singa_scope *scope, singa_tensor *output,
                                      singa_tensor *targets, const singa_loss_options *options);
SINGA_API singa_tensor *singa_huber_loss(singa_scope *scope, singa_tensor *output,
                                         singa_tensor *targets, const singa_loss_options *options);
SINGA_API singa_tensor *singa_bce_with_logits_loss(singa_scope *scope, singa_tensor *logits,
                                                   singa_tensor *targets,
                                                   const singa_loss_options *options);
/* Its logarithms stop at -100. A probability outside [0, 1] gives NaN. */
SINGA_API singa_tensor *singa_bce_loss(singa_scope *scope, singa_tensor *probabilities,
                                       singa_tensor *targets, const singa_loss_options *options);

/* max(0, margin - order (first - second)), where `order` is 1 if the first should be the larger,
 * and -1 if the second. All three have one shape. */
SINGA_API singa_tensor *singa_margin_ranking_loss(singa_scope *scope, singa_tensor *first,
                                                  singa_tensor *second, singa_tensor *order,
                                                  const singa_loss_options *options);

SINGA_END_DECLARATIONS

#endif
