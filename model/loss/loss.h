/* What the losses share, and the choice among them that a recipe makes. */
#ifndef SINGA_MODEL_LOSS_H
#define SINGA_MODEL_LOSS_H

#include <singa/optim.h>

/* ---- For the losses ---- */

/* The options that a loss may have, besides the reduction. */
enum {
    HAS_WEIGHT = 1 << 0,
    HAS_POSITIVE_WEIGHT = 1 << 1,
    HAS_IGNORED_LABEL = 1 << 2,
    HAS_SMOOTHING = 1 << 3,
    HAS_DELTA = 1 << 4,
    HAS_MARGIN = 1 << 5,
    HAS_EVERY_OPTION = (1 << 6) - 1
};

/* A caller's options, checked. */
singa_loss_options loss_options_read(singa_scope *scope, const char *name, unsigned has,
                                     const singa_loss_options *given);

/* As float32, unless it is float64. */
singa_tensor *widen(singa_scope *scope, singa_tensor *x);

singa_tensor *reduce_losses(singa_scope *scope, singa_tensor *losses,
                            singa_loss_reduction reduction);

/* logits [N, C], int64 labels [N] -> their cross-entropies [N]. */
singa_tensor *label_losses(singa_scope *scope, singa_tensor *logits, singa_tensor *labels,
                           int64_t ignored_label);
/* What the mean of a cross-entropy with labels divides by. */
singa_tensor *total_label_weight(singa_scope *scope, singa_tensor *labels,
                                 const singa_loss_options *options);

/* ---- For the trainer, whose recipe always has loss options ---- */

/* What a loss takes the model's output for. */
enum meaning {
    MEANS_VALUES,
    MEANS_LOGITS,
    MEANS_PROBABILITIES,
    MEANS_BINARY_LOGITS,
    MEANS_BINARY_PROBABILITIES
};
enum meaning loss_meaning(singa_scope *scope, const singa_recipe *recipe,
                          const singa_tensor *output, const singa_tensor *targets);

/* Logits whose softmax is these. */
singa_tensor *logits_of_probabilities(singa_scope *scope, singa_tensor *probabilities);

/* The loss that the recipe asks for, as a tensor of one value. */
singa_tensor *loss_compute(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                           singa_tensor *targets);

/* The mean loss as a fraction whose two terms add up over batches. It stays right when labels are
 * weighted or ignored, even all those of a batch. `meaning` is the output's. */
singa_tensor *loss_numerator(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                             singa_tensor *targets);
singa_tensor *loss_denominator(singa_scope *scope, const singa_recipe *recipe, enum meaning meaning,
                               singa_tensor *targets);

#endif
