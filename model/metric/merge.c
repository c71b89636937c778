/* Adds up the metrics of several ranks. */
#include "metric.h"
#include "support.h"

#include <sys/param.h>

/* [ranks, ...] */
static singa_tensor *of_each_rank(singa_scope *scope, singa_comm *comm, singa_tensor *own)
{
    singa_shape shape = singa_tensor_shape(singa_unsqueeze(scope, own, 0));
    shape.sizes[0] = singa_comm_size(comm);
    singa_tensor *all = singa_empty(scope, singa_tensor_dtype(own), shape);
    singa_comm_all_gather(scope, comm, all, own, NULL);
    return all;
}

/* The rows follow one another in the order of the ranks. Those that do not fit are left out. */
static void merge_kept_rows(singa_scope *scope, singa_comm *comm, singa_metrics *whole,
                            const singa_metrics *own, singa_tensor *rows)
{
    singa_tensor *earlier = singa_slice(scope, rows, 0, 0, singa_comm_rank(comm), 1);
    double before = singa_item(scope, whole->totals[ROWS]) +
                    singa_item(scope, singa_sum(scope, earlier, SINGA_ALL_AXES, false));
    double count = singa_item(scope, own->totals[ROWS]);
    if (failed(scope))
        return;
    int64_t start = MIN((int64_t)before, whole->options.auc_rows);
    int64_t stop = MIN(start + (int64_t)count, whole->options.auc_rows);
    for (enum total total = KEPT_SCORES; total <= KEPT_LABELS; total++) {
        singa_tensor *placed = singa_full_like(scope, own->totals[total], 0);
        singa_assign(scope, singa_slice(scope, placed, 0, start, stop, 1),
                     singa_slice(scope, own->totals[total], 0, 0, stop - start, 1));
        singa_comm_all_reduce(scope, comm, placed, SINGA_REDUCE_SUM, NULL);
        increase(scope, whole->totals[total], placed);
    }
}

/* Chan's update, which leaves targets that never vary without a spread. */
static void merge_spreads(singa_scope *scope, singa_comm *comm, singa_metrics *whole,
                          const singa_metrics *own, singa_tensor *rows)
{
    singa_tensor *means = of_each_rank(scope, comm, own->totals[TARGET_MEAN]);
    singa_tensor *squares = of_each_rank(scope, comm, own->totals[TARGET_SQUARES]);
    double before = singa_item(scope, whole->totals[ROWS]);
    for (int rank = 0; rank < singa_comm_size(comm); rank++) {
        double count = singa_item(scope, singa_select(scope, rows, 0, rank));
        if (!(count > 0))
            continue;
        singa_tensor *gap =
            singa_sub(scope, singa_select(scope, means, 0, rank), whole->totals[TARGET_MEAN]);
        singa_tensor *shift = singa_mul(scope, gap, singa_scalar(scope, count / (before + count)));
        singa_tensor *between =
            singa_mul(scope, singa_mul(scope, gap, shift), singa_scalar(scope, before));
        increase(scope, whole->totals[TARGET_MEAN], shift);
        increase(scope, whole->totals[TARGET_SQUARES],
                 singa_add(scope, singa_select(scope, squares, 0, rank), between));
        before += count;
    }
}

singa_metrics *metrics_like(singa_scope *scope, const singa_metrics *model)
{
    return model->of_classes ? singa_metrics_for_classes(scope, model->width, &model->options)
                             : singa_metrics_for_regression(scope, model->width);
}

void metrics_merge(singa_scope *scope, singa_comm *comm, singa_metrics *whole, singa_metrics *own)
{
    static const enum total sums[] = {LABELLED,  PREDICTED, CORRECT,       RANKS,
                                      CONFUSION, SURPRISE,  ERROR_SQUARES, ROWS};
    if (failed(scope))
        return;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *rows = of_each_rank(scope, comm, own->totals[ROWS]);
    if (whole->totals[KEPT_SCORES])
        merge_kept_rows(scope, comm, whole, own, rows);
    if (whole->totals[TARGET_MEAN])
        merge_spreads(scope, comm, whole, own, rows);
    for (size_t index = 0; index < COUNT_OF(sums); index++) {
        singa_tensor *total = own->totals[sums[index]];
        if (total) {
            singa_comm_all_reduce(scope, comm, total, SINGA_REDUCE_SUM, NULL);
            increase(scope, whole->totals[sums[index]], total);
        }
    }
    singa_scope_unwind(scope, mark, NULL);
}
