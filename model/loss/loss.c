/* The table of losses, and the choice among them. */
#include "loss.h"
#include "support.h"

#include <singa/train.h>

static const struct loss losses[] = {
    {"cross-entropy", singa_cross_entropy},
    {"mse", singa_mse},
};

const struct catalog loss_catalog = CATALOG("loss", losses);

singa_tensor *loss_compute(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                           singa_tensor *targets)
{
    if (failed(scope))
        return NULL;
    if (recipe->custom_loss) {
        singa_tensor *loss = recipe->custom_loss(scope, output, targets, recipe->custom_loss_user);
        if (present(scope, loss, "custom loss") && singa_tensor_count(loss) != 1)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the custom loss must be one value, not %s",
                       singa_format_shape(singa_tensor_shape(loss)).text);
        return singa_reshape(scope, loss, SINGA_SCALAR_SHAPE);
    }
    const char *name = recipe->loss;
    if (!name)
        name = singa_dtype_is_float(singa_tensor_dtype(targets)) ? "mse" : "cross-entropy";
    const struct loss *loss = catalog_find(scope, &loss_catalog, name);
    return loss ? loss->compute(scope, output, targets) : NULL;
}
