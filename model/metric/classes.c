/* The metrics of a classifier that follow from counts, and its perplexity. */
#include "loss/loss.h"
#include "metric.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>

/* ---- Adding ---- */

/* The logits (0, x) give the second class the probability sigmoid(x). */
static singa_tensor *as_two_logits(singa_scope *scope, singa_tensor *logits)
{
    logits = singa_reshape(scope, logits, SINGA_SHAPE(singa_tensor_count(logits), 1));
    return singa_concat(scope, (singa_tensor *[]){singa_full_like(scope, logits, 0), logits}, 2, 1);
}

/* How many classes come before each row's label, with ties broken as argmax does. */
static singa_tensor *ranks_of(singa_scope *scope, singa_tensor *logits, singa_tensor *labels)
{
    singa_tensor *column = singa_unsqueeze(scope, labels, 1);
    singa_tensor *own = singa_gather(scope, logits, 1, column);
    singa_tensor *classes =
        singa_arange(scope, SINGA_INT64, 0, (double)singa_tensor_size(logits, 1), 1);
    singa_tensor *before = singa_where(scope, singa_lt(scope, classes, column),
                                       singa_ge(scope, logits, own), singa_gt(scope, logits, own));
    return singa_sum(scope, before, SINGA_AXES(1), false);
}

/* logits [N, C] and int64 labels [N] */
static void add_rows(singa_scope *scope, singa_metrics *metrics, singa_tensor *logits,
                     singa_tensor *labels)
{
    singa_tensor *const *totals = metrics->totals;
    int64_t ignored = metrics->options.ignored_label;
    singa_tensor *zero = singa_scalar(scope, 0);
    singa_tensor *width = singa_scalar(scope, (double)metrics->width);

    /* The cross-entropy reports a label that is out of range, and its row is not counted. */
    singa_tensor *losses = label_losses(scope, logits, labels, ignored);
    singa_tensor *in_range =
        singa_logical_and(scope, singa_ge(scope, labels, zero), singa_lt(scope, labels, width));
    singa_tensor *counted = singa_logical_and(
        scope, in_range, singa_ne(scope, labels, singa_scalar(scope, (double)ignored)));
    labels = singa_mul(scope, labels, counted);
    losses = singa_cast(scope, singa_where(scope, counted, losses, zero), SINGA_FLOAT64);

    singa_tensor *sound = singa_logical_and(scope, counted, rows_without_nan(scope, logits));
    singa_tensor *predictions = singa_argmax(scope, logits, 1, false);
    singa_tensor *correct = singa_logical_and(scope, sound, singa_eq(scope, predictions, labels));
    singa_tensor *ranks = ranks_of(scope, logits, labels);
    scatter_into(scope, totals[LABELLED], labels, counted, true);
    scatter_into(scope, totals[PREDICTED], predictions, sound, true);
    scatter_into(scope, totals[CORRECT], labels, correct, true);
    scatter_into(scope, totals[RANKS], ranks, sound, true);
    if (totals[CONFUSION]) {
        singa_tensor *cells = singa_add(scope, singa_mul(scope, labels, width), predictions);
        scatter_into(scope, totals[CONFUSION], cells, sound, true);
    }
    if (totals[KEPT_SCORES])
        keep_rows(scope, metrics, logits, singa_add(scope, labels, counted));
    increase(scope, totals[SURPRISE], singa_sum(scope, losses, SINGA_ALL_AXES, false));
    increase(scope, totals[ROWS], singa_scalar(scope, (double)singa_tensor_count(labels)));
}

void add_classes(singa_scope *scope, singa_metrics *metrics, singa_tensor *logits,
                 singa_tensor *labels)
{
    if (metrics->width == 2 && has_one_for_each(logits, labels)) {
        logits = as_two_logits(scope, logits);
        labels = singa_round(scope, labels);
    } else if (!are_labels_for(labels, logits) || singa_tensor_size(logits, -1) != metrics->width) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "metrics need logits [..., %" PRId64 "] and integer labels [...], not %s and "
                   "%s %s",
                   metrics->width, singa_format_shape(singa_tensor_shape(logits)).text,
                   singa_dtype_name(singa_tensor_dtype(labels)),
                   singa_format_shape(singa_tensor_shape(labels)).text);
    }
    int64_t rows = singa_tensor_count(labels);
    logits = singa_reshape(scope, logits, SINGA_SHAPE(rows, metrics->width));
    labels = singa_reshape(scope, singa_cast(scope, labels, SINGA_INT64), SINGA_SHAPE(rows));
    add_rows(scope, metrics, logits, labels);
}

/* ---- Reading ---- */

static singa_tensor *per_label(singa_scope *scope, const singa_metrics *metrics, singa_tensor *sum)
{
    return singa_div(scope, sum, total_for(scope, metrics, LABELLED, SINGA_AVERAGE_MICRO));
}

double singa_metrics_accuracy(singa_scope *scope, const singa_metrics *metrics, int64_t k)
{
    if (k < 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "accuracy: k must be at least 1, not %" PRId64, k);
    if (!can_read(scope, metrics, "accuracy", true, SINGA_AVERAGE_MICRO))
        return NAN;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *hits = count_true(scope, singa_slice(scope, metrics->totals[RANKS], 0, 0, k, 1));
    return read_and_unwind(scope, mark, per_label(scope, metrics, hits));
}

double singa_metrics_perplexity(singa_scope *scope, const singa_metrics *metrics)
{
    if (!can_read(scope, metrics, "perplexity", true, SINGA_AVERAGE_MICRO))
        return NAN;
    singa_mark mark = singa_scope_mark(scope);
    return exp(read_and_unwind(scope, mark, per_label(scope, metrics, metrics->totals[SURPRISE])));
}

/* The correct predictions over the mean of two totals. */
static double share_correct(singa_scope *scope, const singa_metrics *metrics, const char *name,
                            int64_t which, enum total first, enum total second)
{
    if (!can_read(scope, metrics, name, true, which))
        return NAN;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *correct = total_for(scope, metrics, CORRECT, which);
    singa_tensor *both = singa_add(scope, total_for(scope, metrics, first, which),
                                   total_for(scope, metrics, second, which));
    singa_tensor *share = singa_div(scope, singa_add(scope, correct, correct),
                                    singa_maximum(scope, both, singa_scalar(scope, 1)));
    singa_tensor *met =
        singa_logical_or(scope, metrics->totals[LABELLED], metrics->totals[PREDICTED]);
    double classes = singa_item(scope, count_true(scope, met));
    double sum = read_and_unwind(scope, mark, singa_sum(scope, share, SINGA_ALL_AXES, false));
    if (classes == 0)
        return NAN;
    return which == SINGA_AVERAGE_MACRO ? sum / classes : sum;
}

double singa_metrics_precision(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    return share_correct(scope, metrics, "precision", which, PREDICTED, PREDICTED);
}

double singa_metrics_recall(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    return share_correct(scope, metrics, "recall", which, LABELLED, LABELLED);
}

double singa_metrics_f1(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    return share_correct(scope, metrics, "F1", which, PREDICTED, LABELLED);
}

singa_tensor *singa_metrics_confusion(singa_scope *scope, const singa_metrics *metrics)
{
    if (!can_read(scope, metrics, "the confusion matrix", true, SINGA_AVERAGE_MICRO))
        return NULL;
    if (!metrics->totals[CONFUSION])
        singa_fail(scope, SINGA_ERROR_STATE, "these metrics were made without a confusion matrix");
    singa_shape square = SINGA_SHAPE(metrics->width, metrics->width);
    return singa_clone(scope, singa_reshape(scope, metrics->totals[CONFUSION], square));
}
