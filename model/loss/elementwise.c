/* The losses that compare each output x with a target t of its own. */
#include "loss.h"
#include "support.h"

#include <singa/autograd.h>
#include <singa/functions.h>

/* PyTorch's bounds, which keep the loss and its slope finite at probabilities of 0 and 1. */
static const double least_logarithm = -100;
static const double least_variance = 1e-12;

/* ---- The formulas ---- */

static singa_tensor *squared_error(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                                   const singa_loss_options *options)
{
    (void)options;
    singa_tensor *error = singa_sub(scope, x, t);
    return singa_mul(scope, error, error);
}

static singa_tensor *absolute_error(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                                    const singa_loss_options *options)
{
    (void)options;
    return singa_abs(scope, singa_sub(scope, x, t));
}

/* m (e - m / 2), with e = |x - t| and m = min(e, delta) */
static singa_tensor *huber(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                           const singa_loss_options *options)
{
    singa_tensor *error = absolute_error(scope, x, t, options);
    singa_tensor *slope = singa_minimum(scope, error, singa_scalar(scope, options->delta));
    singa_tensor *half = singa_mul(scope, slope, singa_scalar(scope, 0.5));
    return singa_mul(scope, slope, singa_sub(scope, error, half));
}

static singa_tensor *one_minus(singa_scope *scope, singa_tensor *x)
{
    return singa_sub(scope, singa_scalar(scope, 1), x);
}

/* t if_one + (1 - t) if_zero */
static singa_tensor *mix(singa_scope *scope, singa_tensor *t, singa_tensor *if_one,
                         singa_tensor *if_zero)
{
    return singa_add(scope, singa_mul(scope, t, if_one),
                     singa_mul(scope, one_minus(scope, t), if_zero));
}

/* log(1 + e^x) = max(x, 0) + log(1 + e^-|x|). Unlike relu, maximum has the right slope at 0. */
static singa_tensor *bce_with_logits(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                                     const singa_loss_options *options)
{
    singa_tensor *zero = singa_scalar(scope, 0);
    singa_tensor *tail =
        singa_log1p(scope, singa_exp(scope, singa_neg(scope, singa_abs(scope, x))));
    singa_tensor *if_one = singa_add(scope, singa_maximum(scope, singa_neg(scope, x), zero), tail);
    singa_tensor *if_zero = singa_add(scope, singa_maximum(scope, x, zero), tail);
    if (options->positive_weight)
        if_one = singa_mul(scope, if_one, options->positive_weight);
    return mix(scope, t, if_one, if_zero);
}

static singa_tensor *surprise(singa_scope *scope, singa_tensor *logarithm)
{
    return singa_neg(scope, singa_maximum(scope, logarithm, singa_scalar(scope, least_logarithm)));
}

static singa_tensor *surprise_at_one(singa_scope *scope, singa_tensor *x)
{
    return surprise(scope, singa_log(scope, x));
}

static singa_tensor *surprise_at_zero(singa_scope *scope, singa_tensor *x)
{
    return surprise(scope, singa_log1p(scope, singa_neg(scope, x)));
}

/* The chain rule would give 0 / 0 where a logarithm is cut off. */
static void bce_gradient(singa_scope *scope, void *user, singa_tensor *gradient,
                         singa_tensor *const *inputs, singa_tensor *result,
                         singa_tensor **input_gradients)
{
    (void)result;
    (void)user;
    singa_tensor *x = inputs[0];
    singa_tensor *variance = singa_maximum(scope, singa_mul(scope, x, one_minus(scope, x)),
                                           singa_scalar(scope, least_variance));
    singa_tensor *by_output = singa_div(scope, singa_sub(scope, x, inputs[1]), variance);
    singa_tensor *by_target =
        singa_sub(scope, surprise_at_one(scope, x), surprise_at_zero(scope, x));
    input_gradients[0] = singa_mul(scope, gradient, by_output);
    input_gradients[1] = singa_mul(scope, gradient, by_target);
}

static singa_tensor *bce(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                         const singa_loss_options *options)
{
    (void)options;
    singa_tensor *losses = mix(scope, t, surprise_at_one(scope, x), surprise_at_zero(scope, x));
    return singa_with_gradient(scope, losses, (singa_tensor *[]){x, t}, 2, bce_gradient, NULL);
}

/* ---- What they have in common ---- */

struct formula {
    const char *name;
    singa_tensor *(*losses)(singa_scope *scope, singa_tensor *x, singa_tensor *t,
                            const singa_loss_options *options);
    unsigned options;
    bool is_binary;
};

/* The labels as floats. They depend on a cross-entropy over two classes only so that it runs, and
 * reports any label but 0 and 1. */
static singa_tensor *binary_labels(singa_scope *scope, singa_tensor *labels)
{
    int64_t count = singa_tensor_count(labels);
    singa_tensor *vector =
        singa_reshape(scope, singa_cast(scope, labels, SINGA_INT64), SINGA_SHAPE(count));
    singa_tensor *even = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(count, 2));
    singa_tensor *zeros =
        singa_mul(scope, label_losses(scope, even, vector, INT64_MIN), singa_scalar(scope, 0));
    return singa_reshape(scope, singa_add(scope, vector, zeros), singa_tensor_shape(labels));
}

/* Broadcasting is refused: [N] against [N, 1] would compare every pair, and train in silence. */
static singa_tensor *targets_like(singa_scope *scope, const struct formula *formula,
                                  singa_tensor *output, singa_tensor *targets)
{
    singa_shape shape = singa_tensor_shape(output);
    singa_dtype dtype = singa_tensor_dtype(targets);
    if (are_labels_for(targets, output) && singa_tensor_size(output, -1) != 1)
        return singa_one_hot(scope, targets, singa_tensor_size(output, -1));
    if (formula->is_binary && !singa_dtype_is_float(dtype) && dtype != SINGA_BOOL)
        targets = binary_labels(scope, targets);
    if (same_shape(singa_tensor_shape(targets), shape))
        return targets;
    singa_tensor *column = singa_unsqueeze(scope, targets, -1);
    if (!same_shape(singa_tensor_shape(column), shape))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the targets %s do not fit the output %s",
                   formula->name, singa_format_shape(singa_tensor_shape(targets)).text,
                   singa_format_shape(shape).text);
    return column;
}

/* A weight may not make the losses more than the outputs. */
static singa_tensor *spread(singa_scope *scope, const char *name, singa_tensor *weight,
                            const singa_tensor *output)
{
    if (!weight || failed(scope))
        return NULL;
    weight = singa_expand(scope, weight, singa_tensor_shape(output));
    singa_fail_context(scope, "%s: a weight does not fit the output", name);
    return weight;
}

static singa_tensor *compute(singa_scope *scope, const struct formula *formula,
                             singa_tensor *output, singa_tensor *targets,
                             const singa_loss_options *given)
{
    if (!present(scope, output, "output") || !present(scope, targets, "tensor of targets"))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_loss_options options = loss_options_read(scope, formula->name, formula->options, given);
    options.weight = spread(scope, formula->name, options.weight, output);
    options.positive_weight = spread(scope, formula->name, options.positive_weight, output);
    output = widen(scope, output);
    targets = targets_like(scope, formula, output, targets);
    targets = singa_cast(scope, targets, singa_tensor_dtype(output));

    singa_tensor *losses = formula->losses(scope, output, targets, &options);
    if (options.weight)
        losses = singa_mul(scope, losses, options.weight);
    return singa_scope_unwind(scope, mark, reduce_losses(scope, losses, options.reduction));
}

/* ---- The losses ---- */

singa_tensor *singa_mse_loss(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                             const singa_loss_options *options)
{
    static const struct formula formula = {.name = "mse", .losses = squared_error};
    return compute(scope, &formula, output, targets, options);
}

singa_tensor *singa_l1_loss(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                            const singa_loss_options *options)
{
    static const struct formula formula = {.name = "l1", .losses = absolute_error};
    return compute(scope, &formula, output, targets, options);
}

singa_tensor *singa_huber_loss(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                               const singa_loss_options *options)
{
    static const struct formula formula = {.name = "huber", .losses = huber, .options = HAS_DELTA};
    return compute(scope, &formula, output, targets, options);
}

singa_tensor *singa_bce_with_logits_loss(singa_scope *scope, singa_tensor *logits,
                                         singa_tensor *targets, const singa_loss_options *options)
{
    static const struct formula formula = {.name = "bce-with-logits",
                                           .losses = bce_with_logits,
                                           .options = HAS_WEIGHT | HAS_POSITIVE_WEIGHT,
                                           .is_binary = true};
    return compute(scope, &formula, logits, targets, options);
}

singa_tensor *singa_bce_loss(singa_scope *scope, singa_tensor *probabilities, singa_tensor *targets,
                             const singa_loss_options *options)
{
    static const struct formula formula = {
        .name = "bce", .losses = bce, .options = HAS_WEIGHT, .is_binary = true};
    return compute(scope, &formula, probabilities, targets, options);
}
