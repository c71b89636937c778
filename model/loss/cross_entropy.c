/* Cross-entropy against labels or probabilities, with class weights and label smoothing. */
#include "loss.h"
#include "support.h"

singa_tensor *label_losses(singa_scope *scope, singa_tensor *logits, singa_tensor *labels,
                           int64_t ignored_label)
{
    singa_cross_entropy_parameters parameters = {.ignored_label = ignored_label};
    return singa_apply_one(scope, SINGA_OP_CROSS_ENTROPY, &parameters, sizeof parameters,
                           (singa_tensor *[]){logits, labels}, 2);
}

static singa_tensor *as_vector(singa_scope *scope, singa_tensor *labels)
{
    return singa_reshape(scope, singa_cast(scope, labels, SINGA_INT64),
                         SINGA_SHAPE(singa_tensor_count(labels)));
}

static singa_tensor *is_counted(singa_scope *scope, singa_tensor *labels,
                                const singa_loss_options *options)
{
    return singa_ne(scope, labels, singa_scalar(scope, (double)options->ignored_label));
}

/* For a vector of labels: the weight of each, which is 0 if it is ignored. */
static singa_tensor *label_weights(singa_scope *scope, singa_tensor *labels,
                                   const singa_loss_options *options)
{
    singa_tensor *counted = is_counted(scope, labels, options);
    if (!options->weight)
        return counted;
    singa_tensor *weights = singa_index_select(scope, widen(scope, options->weight), 0,
                                               singa_mul(scope, labels, counted));
    return singa_where(scope, counted, weights, singa_scalar(scope, 0));
}

singa_tensor *total_label_weight(singa_scope *scope, singa_tensor *labels,
                                 const singa_loss_options *options)
{
    singa_tensor *weights = label_weights(scope, as_vector(scope, labels), options);
    return singa_sum(scope, weights, SINGA_ALL_AXES, false);
}

/* -sum over the classes of weight * probability * log softmax */
static singa_tensor *expected_losses(singa_scope *scope, singa_tensor *logits,
                                     singa_tensor *probabilities, singa_tensor *weight)
{
    singa_tensor *terms = singa_log_softmax(scope, widen(scope, logits), -1);
    terms = singa_mul(scope, terms, probabilities);
    if (weight)
        terms = singa_mul(scope, terms, weight);
    return singa_neg(scope, singa_sum(scope, terms, SINGA_AXES(-1), false));
}

/* Smoothing keeps this share of each target's probability... */
static singa_tensor *kept_share(singa_scope *scope, const singa_loss_options *options)
{
    return singa_scalar(scope, 1 - options->label_smoothing);
}

/* ...and gives every class this much. */
static singa_tensor *even_share(singa_scope *scope, const singa_tensor *logits,
                                const singa_loss_options *options)
{
    return singa_scalar(scope, options->label_smoothing / (double)singa_tensor_size(logits, -1));
}

static singa_tensor *against_labels(singa_scope *scope, singa_tensor *logits, singa_tensor *targets,
                                    const singa_loss_options *options)
{
    singa_tensor *labels = as_vector(scope, targets);
    logits = singa_reshape(scope, logits,
                           SINGA_SHAPE(singa_tensor_count(labels), singa_tensor_size(logits, -1)));
    singa_tensor *losses = label_losses(scope, logits, labels, options->ignored_label);
    if (options->weight)
        losses = singa_mul(scope, losses, label_weights(scope, labels, options));
    if (options->label_smoothing > 0) {
        singa_tensor *even =
            expected_losses(scope, logits, even_share(scope, logits, options), options->weight);
        even = singa_where(scope, is_counted(scope, labels, options), even, singa_scalar(scope, 0));
        losses = singa_add(scope, singa_mul(scope, losses, kept_share(scope, options)), even);
    }
    if (options->reduction == SINGA_LOSS_NONE)
        return singa_reshape(scope, losses, singa_tensor_shape(targets));
    singa_tensor *sum = singa_sum(scope, losses, SINGA_ALL_AXES, false);
    if (options->reduction == SINGA_LOSS_SUM)
        return sum;
    return singa_div(scope, sum, total_label_weight(scope, labels, options));
}

static singa_tensor *against_probabilities(singa_scope *scope, singa_tensor *logits,
                                           singa_tensor *targets, const singa_loss_options *options)
{
    targets = widen(scope, targets);
    if (options->label_smoothing > 0)
        targets = singa_add(scope, singa_mul(scope, targets, kept_share(scope, options)),
                            even_share(scope, logits, options));
    singa_tensor *losses = expected_losses(scope, logits, targets, options->weight);
    return reduce_losses(scope, losses, options->reduction);
}

static bool check_shapes(singa_scope *scope, const singa_tensor *logits,
                         const singa_tensor *targets, const singa_tensor *weight)
{
    singa_shape shape = singa_tensor_shape(logits);
    bool fits = singa_dtype_is_float(singa_tensor_dtype(targets))
                    ? same_shape(singa_tensor_shape(targets), shape)
                    : are_labels_for(targets, logits);
    if (shape.rank == 0 || !fits)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "cross-entropy: the logits %s need an integer label or float probabilities for "
                   "each row, not %s %s",
                   singa_format_shape(shape).text, singa_dtype_name(singa_tensor_dtype(targets)),
                   singa_format_shape(singa_tensor_shape(targets)).text);
    if (weight &&
        !same_shape(singa_tensor_shape(weight), SINGA_SHAPE(singa_tensor_size(logits, -1))))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "cross-entropy: the logits %s need one weight a class, not %s",
                   singa_format_shape(shape).text,
                   singa_format_shape(singa_tensor_shape(weight)).text);
    return !failed(scope);
}

singa_tensor *singa_cross_entropy_loss(singa_scope *scope, singa_tensor *logits,
                                       singa_tensor *targets, const singa_loss_options *options)
{
    if (!present(scope, logits, "tensor of logits") ||
        !present(scope, targets, "tensor of targets"))
        return NULL;
    bool soft = singa_dtype_is_float(singa_tensor_dtype(targets));
    singa_loss_options checked =
        loss_options_read(scope, soft ? "cross-entropy with probabilities" : "cross-entropy",
                          HAS_WEIGHT | HAS_SMOOTHING | (soft ? 0 : HAS_IGNORED_LABEL), options);
    if (!check_shapes(scope, logits, targets, checked.weight))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *loss = soft ? against_probabilities(scope, logits, targets, &checked)
                              : against_labels(scope, logits, targets, &checked);
    return singa_scope_unwind(scope, mark, loss);
}
