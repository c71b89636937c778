/* The state that metrics keep on the device: making it, adding to it and reading it. */
#include "metric.h"
#include "support.h"

#include <inttypes.h>
#include <singa/autograd.h>
#include <stdlib.h>

/* Keeps the cells of a confusion matrix, and the pairs that AUC counts, within 64 bits. */
#define MAX_SIZE (INT64_C(1) << 31)

/* ---- Lifetime ---- */

static void check_size(singa_scope *scope, const char *what, int64_t size, int64_t least)
{
    if (size < least || size > MAX_SIZE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "metrics need from %" PRId64 " to 2^31 %s, not %" PRId64, least, what, size);
}

static void make_total(singa_scope *scope, singa_metrics *metrics, enum total total,
                       singa_dtype dtype, singa_shape shape)
{
    singa_mark mark = singa_scope_mark(scope);
    metrics->totals[total] = singa_retain(singa_zeros(scope, dtype, shape));
    singa_scope_unwind(scope, mark, NULL);
}

static singa_metrics *begin_metrics(singa_scope *scope, int64_t width)
{
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "metrics cannot be made while recording");
    singa_metrics *metrics = allocate(scope, 1, sizeof *metrics);
    if (!metrics)
        return NULL;
    metrics->width = width;
    make_total(scope, metrics, ROWS, SINGA_INT64, SINGA_SCALAR_SHAPE);
    return metrics;
}

static singa_metrics *end_metrics(singa_scope *scope, singa_metrics *metrics)
{
    if (!failed(scope))
        return metrics;
    singa_metrics_destroy(metrics);
    return NULL;
}

singa_metrics *singa_metrics_for_classes(singa_scope *scope, int64_t classes,
                                         const singa_metrics_options *options)
{
    singa_metrics_options checked = SINGA_METRICS_DEFAULTS;
    singa_merge_options(scope, &checked, options);
    check_size(scope, "classes", classes, 2);
    check_size(scope, "rows for AUC", checked.auc_rows, 0);
    singa_metrics *metrics = begin_metrics(scope, classes);
    if (!metrics)
        return NULL;
    metrics->of_classes = true;
    metrics->options = checked;
    for (enum total total = LABELLED; total <= RANKS; total++)
        make_total(scope, metrics, total, SINGA_INT64, SINGA_SHAPE(classes));
    make_total(scope, metrics, SURPRISE, SINGA_FLOAT64, SINGA_SCALAR_SHAPE);
    if (checked.confusion)
        make_total(scope, metrics, CONFUSION, SINGA_INT64, SINGA_SHAPE(classes * classes));
    if (checked.auc_rows > 0) {
        int64_t rows = checked.auc_rows + 1;
        make_total(scope, metrics, KEPT_SCORES, SINGA_FLOAT64, SINGA_SHAPE(rows, classes));
        make_total(scope, metrics, KEPT_LABELS, SINGA_INT64, SINGA_SHAPE(rows));
    }
    return end_metrics(scope, metrics);
}

singa_metrics *singa_metrics_for_regression(singa_scope *scope, int64_t outputs)
{
    check_size(scope, "outputs", outputs, 1);
    singa_metrics *metrics = begin_metrics(scope, outputs);
    for (enum total total = TARGET_MEAN; metrics && total <= ERROR_SQUARES; total++)
        make_total(scope, metrics, total, SINGA_FLOAT64, SINGA_SHAPE(outputs));
    return end_metrics(scope, metrics);
}

void singa_metrics_destroy(singa_metrics *metrics)
{
    for (int total = 0; metrics && total < TOTAL_COUNT; total++)
        singa_release(metrics->totals[total]);
    free(metrics);
}

/* ---- Adding ---- */

void increase(singa_scope *scope, singa_tensor *total, singa_tensor *amount)
{
    singa_assign(scope, total, singa_add(scope, total, amount));
}

void scatter_into(singa_scope *scope, singa_tensor *total, singa_tensor *index,
                  singa_tensor *source, bool accumulate)
{
    singa_scatter_parameters parameters = {.accumulate = accumulate};
    singa_tensor *inputs[] = {total, index, singa_cast(scope, source, singa_tensor_dtype(total))};
    singa_call call = {
        .size = sizeof call,
        .op = SINGA_OP_SCATTER,
        .parameters = &parameters,
        .parameter_size = sizeof parameters,
        .input_count = COUNT_OF(inputs),
        .output_count = 1,
        .inputs = inputs,
        .outputs = &total,
    };
    singa_apply(scope, &call);
}

singa_status singa_metrics_add(singa_scope *scope, singa_metrics *metrics, singa_tensor *output,
                               singa_tensor *targets)
{
    if (!present(scope, metrics, "set of metrics") || !present(scope, output, "output") ||
        !present(scope, targets, "tensor of targets"))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    bool enabled = singa_set_grad_enabled(scope, false);
    if (metrics->of_classes)
        add_classes(scope, metrics, output, targets);
    else
        add_values(scope, metrics, output, targets);
    singa_set_grad_enabled(scope, enabled);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_metrics_reset(singa_scope *scope, singa_metrics *metrics)
{
    if (!present(scope, metrics, "set of metrics"))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    for (int total = 0; total < TOTAL_COUNT; total++)
        if (metrics->totals[total])
            singa_assign(scope, metrics->totals[total], singa_scalar(scope, 0));
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

/* ---- Reading ---- */

bool can_read(singa_scope *scope, const singa_metrics *metrics, const char *name, bool of_classes,
              int64_t which)
{
    if (!present(scope, metrics, "set of metrics"))
        return false;
    if (metrics->of_classes != of_classes)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s needs metrics from singa_metrics_for_%s", name,
                   of_classes ? "classes" : "regression");
    if (which < SINGA_AVERAGE_MICRO || which >= metrics->width)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: there is no %s %" PRId64 " among %" PRId64,
                   name, of_classes ? "class" : "output", which, metrics->width);
    return !failed(scope);
}

singa_tensor *total_for(singa_scope *scope, const singa_metrics *metrics, enum total total,
                        int64_t which)
{
    singa_tensor *values = singa_cast(scope, metrics->totals[total], SINGA_FLOAT64);
    if (which == SINGA_AVERAGE_MICRO)
        return singa_sum(scope, values, SINGA_ALL_AXES, false);
    return which == SINGA_AVERAGE_MACRO ? values : singa_select(scope, values, 0, which);
}

double read_and_unwind(singa_scope *scope, singa_mark mark, singa_tensor *value)
{
    double result = singa_item(scope, value);
    singa_scope_unwind(scope, mark, NULL);
    return result;
}
