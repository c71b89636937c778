/* What the metrics share, and what the trainer takes from them. */
#ifndef SINGA_MODEL_METRIC_H
#define SINGA_MODEL_METRIC_H

#include <singa/comm.h>
#include <singa/metric.h>

/* Two int64 scalars. */
struct tally {
    singa_tensor *correct;
    singa_tensor *counted;
};

/* For logits with one integer label a row, or else with one binary target each. */
struct tally tally_predictions(singa_scope *scope, singa_tensor *logits, singa_tensor *targets,
                               int64_t ignored_label);

singa_tensor *count_true(singa_scope *scope, singa_tensor *truths);
/* Whether each row of [..., C] is free of NaN. */
singa_tensor *rows_without_nan(singa_scope *scope, singa_tensor *logits);
/* Whether `output` has the shape of `targets`, or one more axis of size 1. */
bool has_one_for_each(const singa_tensor *output, const singa_tensor *targets);

/* The tensors that metrics keep. All start as zeros, and those that are not needed are NULL. */
enum total {
    /* For classes, int64 [C]. A row with a NaN counts only in LABELLED. */
    LABELLED,
    PREDICTED,
    CORRECT,
    RANKS,     /* how often so many classes came before the label */
    CONFUSION, /* int64 [C C] */
    SURPRISE,  /* the sum of the cross-entropies */
    /* Every row, for AUC. The last is spare, and takes those that do not fit. */
    KEPT_SCORES, /* float64 [auc_rows + 1, C] */
    KEPT_LABELS, /* int64 [auc_rows + 1]: the label plus 1, or 0 for a row to pass over */
    /* For regression, float64 [outputs]. */
    TARGET_MEAN,
    TARGET_SQUARES, /* about that mean */
    ERROR_SQUARES,
    /* For both: the int64 number of rows added, ignored or not. */
    ROWS,
    TOTAL_COUNT
};

struct singa_metrics {
    bool of_classes;
    int64_t width; /* classes or outputs */
    singa_metrics_options options;
    singa_tensor *totals[TOTAL_COUNT];
};

void add_classes(singa_scope *scope, singa_metrics *metrics, singa_tensor *logits,
                 singa_tensor *labels);
void add_values(singa_scope *scope, singa_metrics *metrics, singa_tensor *output,
                singa_tensor *targets);
/* For AUC: logits [N, C], and their labels as in KEPT_LABELS. */
void keep_rows(singa_scope *scope, singa_metrics *metrics, singa_tensor *logits,
               singa_tensor *labels);

/* Empty metrics of the same kind. */
singa_metrics *metrics_like(singa_scope *scope, const singa_metrics *model);
/* Adds every rank's `own`, which it spoils, to each rank's `whole`. */
void metrics_merge(singa_scope *scope, singa_comm *comm, singa_metrics *whole, singa_metrics *own);

/* total += amount */
void increase(singa_scope *scope, singa_tensor *total, singa_tensor *amount);
/* singa_scatter along the first axis, in place. */
void scatter_into(singa_scope *scope, singa_tensor *total, singa_tensor *index,
                  singa_tensor *source, bool accumulate);

/* Whether these metrics can give that one, for `which`. */
bool can_read(singa_scope *scope, const singa_metrics *metrics, const char *name, bool of_classes,
              int64_t which);
/* The part of a vector that `which` stands for: one value, the sum for SINGA_AVERAGE_MICRO, or all.
 */
singa_tensor *total_for(singa_scope *scope, const singa_metrics *metrics, enum total total,
                        int64_t which);
/* Reads a value, and releases the tensors made since the mark. */
double read_and_unwind(singa_scope *scope, singa_mark mark, singa_tensor *value);

#endif
