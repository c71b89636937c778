/* RMSE and R^2. */
#include "metric.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>

/* ---- Adding ---- */

static bool fit_together(const singa_tensor *output, const singa_tensor *targets, int64_t width)
{
    if (width == 1)
        return has_one_for_each(output, targets) || has_one_for_each(targets, output);
    return same_shape(singa_tensor_shape(output), singa_tensor_shape(targets)) &&
           singa_tensor_size(output, -1) == width;
}

static singa_tensor *as_rows(singa_scope *scope, singa_tensor *x, int64_t width)
{
    return singa_reshape(scope, singa_cast(scope, x, SINGA_FLOAT64),
                         SINGA_SHAPE(singa_tensor_count(x) / width, width));
}

static singa_tensor *column_products(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    return singa_sum(scope, singa_mul(scope, a, b), SINGA_AXES(0), false);
}

/* Welford's update for a whole batch, which never squares a large mean. The first batch starts
 * from its first row, so that targets that never vary have exactly no spread. */
void add_values(singa_scope *scope, singa_metrics *metrics, singa_tensor *output,
                singa_tensor *targets)
{
    if (!fit_together(output, targets, metrics->width))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "metrics need predictions and targets [..., %" PRId64 "], not %s and %s",
                   metrics->width, singa_format_shape(singa_tensor_shape(output)).text,
                   singa_format_shape(singa_tensor_shape(targets)).text);
    if (singa_tensor_count(targets) == 0)
        return;
    singa_tensor *const *totals = metrics->totals;
    targets = as_rows(scope, targets, metrics->width);
    singa_tensor *errors = singa_sub(scope, as_rows(scope, output, metrics->width), targets);

    singa_tensor *is_first = singa_eq(scope, totals[ROWS], singa_scalar(scope, 0));
    singa_tensor *mean =
        singa_where(scope, is_first, singa_select(scope, targets, 0, 0), totals[TARGET_MEAN]);
    singa_tensor *before = singa_sub(scope, targets, mean);
    increase(scope, totals[ROWS], singa_scalar(scope, (double)singa_tensor_size(targets, 0)));
    singa_tensor *shift =
        singa_div(scope, singa_sum(scope, before, SINGA_AXES(0), false), totals[ROWS]);
    singa_assign(scope, totals[TARGET_MEAN], singa_add(scope, mean, shift));
    increase(scope, totals[TARGET_SQUARES],
             column_products(scope, before, singa_sub(scope, before, shift)));
    increase(scope, totals[ERROR_SQUARES], column_products(scope, errors, errors));
}

/* ---- Reading ---- */

double singa_metrics_rmse(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    if (!can_read(scope, metrics, "RMSE", false, which))
        return NAN;
    singa_mark mark = singa_scope_mark(scope);
    double count = singa_item(scope, metrics->totals[ROWS]);
    if (which == SINGA_AVERAGE_MICRO)
        count *= (double)metrics->width;
    singa_tensor *squares = total_for(scope, metrics, ERROR_SQUARES, which);
    singa_tensor *roots = singa_sqrt(scope, singa_div(scope, squares, singa_scalar(scope, count)));
    return read_and_unwind(scope, mark, singa_mean(scope, roots, SINGA_ALL_AXES, false));
}

double singa_metrics_r2(singa_scope *scope, const singa_metrics *metrics, int64_t which)
{
    if (!can_read(scope, metrics, "R^2", false, which) ||
        singa_item(scope, metrics->totals[ROWS]) == 0)
        return NAN;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *errors = total_for(scope, metrics, ERROR_SQUARES, which);
    singa_tensor *spread = total_for(scope, metrics, TARGET_SQUARES, which);
    /* Without a spread the share is 1, or 0 if there is no error; a NaN stays one. */
    singa_tensor *zero = singa_scalar(scope, 0);
    singa_tensor *any =
        singa_where(scope, singa_gt(scope, errors, zero), singa_scalar(scope, 1), errors);
    singa_tensor *unexplained =
        singa_where(scope, singa_eq(scope, spread, zero), any, singa_div(scope, errors, spread));
    return 1 - read_and_unwind(scope, mark, singa_mean(scope, unexplained, SINGA_ALL_AXES, false));
}
