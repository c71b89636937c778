/* The mean squared error. */
#include "support.h"

#include <singa/train.h>

/* By a scatter, which reports a label that is out of range. */
static singa_tensor *one_hot_like(singa_scope *scope, singa_tensor *output, singa_tensor *labels)
{
    singa_dtype dtype = singa_tensor_dtype(output);
    singa_tensor *index = singa_unsqueeze(scope, labels, -1);
    singa_tensor *zeros = singa_zeros(scope, dtype, singa_tensor_shape(output));
    singa_tensor *ones = singa_full(scope, dtype, singa_tensor_shape(index), 1);
    return singa_scatter(scope, zeros, -1, index, ones);
}

/* Broadcasting is refused: [N] against [N, 1] would compare every pair, and train in silence. */
static singa_tensor *targets_like(singa_scope *scope, singa_tensor *output, singa_tensor *targets)
{
    singa_shape shape = singa_tensor_shape(output);
    if (same_shape(singa_tensor_shape(targets), shape))
        return targets;
    if (are_labels_for(targets, output) && singa_tensor_size(output, -1) != 1)
        return one_hot_like(scope, output, targets);
    singa_tensor *column = singa_unsqueeze(scope, targets, -1);
    if (!same_shape(singa_tensor_shape(column), shape))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "mse: the targets %s do not fit the output %s",
                   singa_format_shape(singa_tensor_shape(targets)).text,
                   singa_format_shape(shape).text);
    return column;
}

singa_tensor *singa_mse(singa_scope *scope, singa_tensor *output, singa_tensor *targets)
{
    if (!present(scope, output, "output") || !present(scope, targets, "tensor of targets"))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *error = singa_sub(scope, output, targets_like(scope, output, targets));
    singa_tensor *loss = singa_mean(scope, singa_mul(scope, error, error), SINGA_ALL_AXES, false);
    return singa_scope_unwind(scope, mark, loss);
}
