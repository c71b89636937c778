/* The margin ranking loss. */
#include "loss.h"
#include "support.h"

#include <math.h>
#include <singa/functions.h>

singa_tensor *singa_margin_ranking_loss(singa_scope *scope, singa_tensor *first,
                                        singa_tensor *second, singa_tensor *order,
                                        const singa_loss_options *options)
{
    if (!present(scope, first, "first tensor") || !present(scope, second, "second tensor") ||
        !present(scope, order, "order"))
        return NULL;
    singa_loss_options checked = loss_options_read(scope, "margin ranking", HAS_MARGIN, options);
    singa_shape shape = singa_tensor_shape(first);
    if (!same_shape(singa_tensor_shape(second), shape) ||
        !same_shape(singa_tensor_shape(order), shape))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "margin ranking: the shapes %s, %s and %s differ",
                   singa_format_shape(shape).text,
                   singa_format_shape(singa_tensor_shape(second)).text,
                   singa_format_shape(singa_tensor_shape(order)).text);

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *lead = singa_mul(scope, singa_sub(scope, widen(scope, first), second), order);
    singa_tensor *shortfall = singa_sub(scope, singa_scalar(scope, checked.margin), lead);
    /* Not relu: as in PyTorch, a pair right on the margin has a gradient, so that ties part. */
    singa_tensor *losses = singa_clamp(scope, shortfall, 0, INFINITY);
    return singa_scope_unwind(scope, mark, reduce_losses(scope, losses, checked.reduction));
}
