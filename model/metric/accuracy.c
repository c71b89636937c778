/* The share of one batch's predictions that are correct. */
#include "metric.h"
#include "support.h"

singa_tensor *count_true(singa_scope *scope, singa_tensor *truths)
{
    return singa_sum(scope, truths, SINGA_ALL_AXES, false);
}

singa_tensor *rows_without_nan(singa_scope *scope, singa_tensor *logits)
{
    singa_tensor *largest = singa_max(scope, logits, SINGA_AXES(-1), false);
    return singa_eq(scope, largest, largest);
}

bool has_one_for_each(const singa_tensor *output, const singa_tensor *targets)
{
    singa_shape shape = singa_tensor_shape(output);
    if (shape.rank > singa_tensor_rank(targets) && singa_tensor_size(output, -1) == 1)
        shape.rank--;
    return same_shape(shape, singa_tensor_shape(targets));
}

/* argmax points at a NaN, which may be where the label is. */
static singa_tensor *rows_correct(singa_scope *scope, singa_tensor *logits, singa_tensor *labels)
{
    singa_tensor *matches = singa_eq(scope, singa_argmax(scope, logits, -1, false), labels);
    return singa_logical_and(scope, matches, rows_without_nan(scope, logits));
}

/* A NaN fails both comparisons. */
static singa_tensor *signs_correct(singa_scope *scope, singa_tensor *logits, singa_tensor *targets)
{
    singa_tensor *zero = singa_scalar(scope, 0);
    logits = singa_reshape(scope, logits, singa_tensor_shape(targets));
    singa_tensor *is_one = singa_gt(scope, targets, singa_scalar(scope, 0.5));
    return singa_where(scope, is_one, singa_gt(scope, logits, zero), singa_le(scope, logits, zero));
}

struct tally tally_predictions(singa_scope *scope, singa_tensor *logits, singa_tensor *targets,
                               int64_t ignored_label)
{
    logits = singa_detach(scope, logits);
    singa_tensor *correct = has_one_for_each(logits, targets)
                                ? signs_correct(scope, logits, targets)
                                : rows_correct(scope, logits, targets);
    singa_tensor *counted = singa_ne(scope, targets, singa_scalar(scope, (double)ignored_label));
    correct = count_true(scope, singa_logical_and(scope, correct, counted));
    return (struct tally){correct, count_true(scope, counted)};
}

singa_tensor *singa_accuracy(singa_scope *scope, singa_tensor *logits, singa_tensor *labels)
{
    if (!present(scope, logits, "tensor of logits") || !present(scope, labels, "tensor of labels"))
        return NULL;
    if (!are_labels_for(labels, logits))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "accuracy: the logits %s need one integer label a row, not %s %s",
                   singa_format_shape(singa_tensor_shape(logits)).text,
                   singa_dtype_name(singa_tensor_dtype(labels)),
                   singa_format_shape(singa_tensor_shape(labels)).text);
    singa_mark mark = singa_scope_mark(scope);
    labels = singa_cast(scope, labels, SINGA_INT64);
    struct tally tally =
        tally_predictions(scope, logits, labels, SINGA_METRICS_DEFAULTS.ignored_label);
    singa_tensor *correct = singa_cast(scope, tally.correct, SINGA_FLOAT64);
    return singa_scope_unwind(scope, mark, singa_div(scope, correct, tally.counted));
}
