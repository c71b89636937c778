/* Metrics that accumulate over batches, on the device. Counts are integers and sums are float64.
 * A prediction that holds a NaN is never correct. */
#ifndef SINGA_METRIC_H
#define SINGA_METRIC_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_metrics singa_metrics;

/* Of one batch: logits [..., C], integer labels [...] -> the float64 share of rows whose largest
 * logit is the label's, over the labels other than -100. A lone logit says 1 if it is positive. */
SINGA_API singa_tensor *singa_accuracy(singa_scope *scope, singa_tensor *logits,
                                       singa_tensor *labels);

/* ---- Accumulating. Metrics belong to the caller; destroying takes NULL ---- */

typedef struct singa_metrics_options {
    size_t size;
    int64_t ignored_label;
    int64_t auc_rows; /* AUC needs every row's scores: room for so many rows, or 0 for no AUC */
    bool confusion;   /* keep the matrix, which takes 8 C^2 bytes */
} singa_metrics_options;
#define SINGA_METRICS_DEFAULTS                                                                     \
    SINGA_LITERAL(singa_metrics_options, sizeof(singa_metrics_options), -100, 0, true)

/* For logits [..., classes] and integer labels [...]. With two classes the output may also be one
 * logit, [..., 1] or [...], whose labels may be floats. `options` may be NULL. */
SINGA_API singa_metrics *singa_metrics_for_classes(singa_scope *scope, int64_t classes,
                                                   const singa_metrics_options *options);
/* For predictions and targets [..., outputs]. With one output, either may lack that axis. */
SINGA_API singa_metrics *singa_metrics_for_regression(singa_scope *scope, int64_t outputs);
SINGA_API void singa_metrics_destroy(singa_metrics *metrics);

/* Both can be recorded in a plan. */
SINGA_API singa_status singa_metrics_add(singa_scope *scope, singa_metrics *metrics,
                                         singa_tensor *output, singa_tensor *targets);
SINGA_API singa_status singa_metrics_reset(singa_scope *scope, singa_metrics *metrics);

/* ---- Reading. The result is NaN after an error, and when nothing has been added ---- */

/* `which` is one class or output, or else an average. The macro one is the mean over the outputs,
 * or over the classes that were met or predicted. The micro one pools their counts or sums. */
enum { SINGA_AVERAGE_MACRO = -1, SINGA_AVERAGE_MICRO = -2 };

/* The share of labels among their row's k largest logits. Of equal logits the first is larger. */
SINGA_API double singa_metrics_accuracy(singa_scope *scope, const singa_metrics *metrics,
                                        int64_t k);
/* In these three 0 / 0 is 0. A row with a NaN predicts no class. */
SINGA_API double singa_metrics_precision(singa_scope *scope, const singa_metrics *metrics,
                                         int64_t which);
SINGA_API double singa_metrics_recall(singa_scope *scope, const singa_metrics *metrics,
                                      int64_t which);
SINGA_API double singa_metrics_f1(singa_scope *scope, const singa_metrics *metrics, int64_t which);
/* int64 [label, prediction], which the scope owns. */
SINGA_API singa_tensor *singa_metrics_confusion(singa_scope *scope, const singa_metrics *metrics);
/* The area under the ROC curve of one class's probability against the rest; a tie counts a half.
 * NaN for a class that no row or every row has, which SINGA_AVERAGE_MACRO leaves out. No
 * SINGA_AVERAGE_MICRO. */
SINGA_API double singa_metrics_auc(singa_scope *scope, const singa_metrics *metrics, int64_t which);
/* exp of the mean cross-entropy. */
SINGA_API double singa_metrics_perplexity(singa_scope *scope, const singa_metrics *metrics);

SINGA_API double singa_metrics_rmse(singa_scope *scope, const singa_metrics *metrics,
                                    int64_t which);
/* For targets that never vary: 1 if the predictions are exact, and else 0. */
SINGA_API double singa_metrics_r2(singa_scope *scope, const singa_metrics *metrics, int64_t which);

SINGA_END_DECLARATIONS

#endif
