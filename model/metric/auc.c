/* The area under the ROC curve: the share of (positive, negative) pairs that are in order. */
#include "metric.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>

/* Something that rises with each class's probability. With two classes it is the difference of the
 * logits, which keeps confident rows apart where their probabilities would round to 1. */
static singa_tensor *scores_of(singa_scope *scope, singa_tensor *logits)
{
    logits = singa_cast(scope, logits, SINGA_FLOAT64);
    if (singa_tensor_size(logits, 1) > 2)
        return singa_log_softmax(scope, logits, 1);
    singa_tensor *other = singa_arange(scope, SINGA_INT64, 1, -1, -1);
    return singa_sub(scope, logits, singa_index_select(scope, logits, 1, other));
}

void keep_rows(singa_scope *scope, singa_metrics *metrics, singa_tensor *logits,
               singa_tensor *labels)
{
    singa_tensor *places =
        singa_arange(scope, SINGA_INT64, 0, (double)singa_tensor_count(labels), 1);
    places = singa_minimum(scope, singa_add(scope, places, metrics->totals[ROWS]),
                           singa_scalar(scope, (double)metrics->options.auc_rows));
    singa_tensor *scores = scores_of(scope, logits);
    labels = singa_mul(scope, labels, rows_without_nan(scope, scores));
    scatter_into(scope, metrics->totals[KEPT_LABELS], places, labels, false);
    places = singa_expand(scope, singa_unsqueeze(scope, places, 1), singa_tensor_shape(scores));
    scatter_into(scope, metrics->totals[KEPT_SCORES], places, scores, false);
}

/* The pairs whose negative comes first in the order of the scores. Sorting is stable, so an earlier
 * sort by the label decides all ties one way. */
static double pairs_in_order(singa_scope *scope, singa_tensor *scores, singa_tensor *positive,
                             singa_tensor *negative, bool ties_count)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *by_label = NULL;
    singa_tensor *by_score = NULL;
    singa_sort(scope, singa_cast(scope, positive, SINGA_INT32), 0, !ties_count, &by_label);
    singa_sort(scope, singa_gather(scope, scores, 0, by_label), 0, false, &by_score);
    singa_tensor *order = singa_gather(scope, by_label, 0, by_score);
    singa_tensor *below = singa_cumsum(scope, singa_gather(scope, negative, 0, order), 0);
    singa_tensor *pairs = singa_mul(scope, below, singa_gather(scope, positive, 0, order));
    return read_and_unwind(scope, mark, singa_sum(scope, pairs, SINGA_ALL_AXES, false));
}

/* A row with a NaN is among all the pairs, but in none that is in order. */
static double area_for(singa_scope *scope, const singa_metrics *metrics, int64_t rows,
                       int64_t which)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *labels = singa_slice(scope, metrics->totals[KEPT_LABELS], 0, 0, rows, 1);
    singa_tensor *scores = singa_slice(scope, metrics->totals[KEPT_SCORES], 0, 0, rows, 1);
    scores = singa_select(scope, scores, 1, which);
    singa_tensor *positive = singa_eq(scope, labels, singa_scalar(scope, (double)which + 1));
    singa_tensor *negative = singa_logical_xor(scope, labels, positive);
    double twice_in_order = pairs_in_order(scope, scores, positive, negative, false) +
                            pairs_in_order(scope, scores, positive, negative, true);

    double positives = singa_item(scope, total_for(scope, metrics, LABELLED, which));
    double all =
        read_and_unwind(scope, mark, total_for(scope, metrics, LABELLED, SINGA_AVERAGE_MICRO));
    return twice_in_order / (2 * positives * (all - positives));
}

double singa_metrics_auc(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    if (which == SINGA_AVERAGE_MICRO)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "AUC has no micro average");
    if (!can_read(scope, metrics, "AUC", true, which))
        return NAN;
    double rows = singa_item(scope, metrics->totals[ROWS]);
    if (rows > (double)metrics->options.auc_rows)
        singa_fail(scope, SINGA_ERROR_STATE,
                   "AUC: %.0f rows were added, but the metrics' auc_rows is %" PRId64, rows,
                   metrics->options.auc_rows);
    if (failed(scope) || rows == 0)
        return NAN;
    if (which != SINGA_AVERAGE_MACRO)
        return area_for(scope, metrics, (int64_t)rows, which);

    double sum = 0;
    double defined = 0;
    for (int64_t each = 0; each < metrics->width; each++) {
        double area = area_for(scope, metrics, (int64_t)rows, each);
        sum += isnan(area) ? 0 : area;
        defined += !isnan(area);
    }
    return failed(scope) ? NAN : sum / defined;
}
