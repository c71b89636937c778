/* The share of rows whose largest logit is the label's. */
#include "support.h"

#include <singa/train.h>

/* The label that singa_cross_entropy leaves out. */
enum { IGNORED_LABEL = -100 };

static singa_tensor *count_true(singa_scope *scope, singa_tensor *truths)
{
    return singa_cast(scope, singa_sum(scope, truths, SINGA_ALL_AXES, false), SINGA_FLOAT32);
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
    logits = singa_detach(scope, logits);
    labels = singa_cast(scope, labels, SINGA_INT64);

    /* argmax points at a NaN, which may be where the label is; such a row's maximum is NaN too. */
    singa_tensor *largest = singa_max(scope, logits, SINGA_AXES(-1), false);
    singa_tensor *is_number = singa_eq(scope, largest, largest);
    singa_tensor *matches = singa_eq(scope, singa_argmax(scope, logits, -1, false), labels);
    singa_tensor *correct = count_true(scope, singa_logical_and(scope, matches, is_number));
    singa_tensor *counted =
        count_true(scope, singa_ne(scope, labels, singa_scalar(scope, IGNORED_LABEL)));
    return singa_scope_unwind(scope, mark, singa_div(scope, correct, counted));
}
