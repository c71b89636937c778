/* What a model's first output stands for: logits, probabilities or plain numbers. */
#include "output_kind.h"

#include <singa/functions.h>

#include <string.h>

static bool is_named(const char *loss, const char *name)
{
    return loss && strcmp(loss, name) == 0;
}

bool is_loss_of_classes(const char *loss)
{
    return is_named(loss, "cross-entropy") || is_named(loss, "log-loss");
}

bool is_loss_of_numbers(const char *loss)
{
    return is_named(loss, "mse") || is_named(loss, "l1") || is_named(loss, "huber");
}

bool is_loss_on_probabilities(const char *loss)
{
    return is_named(loss, "bce") || is_named(loss, "log-loss");
}

bool looks_like_softmax(singa_scope *scope, singa_tensor *output)
{
    singa_dtype dtype = singa_tensor_dtype(output);
    if (!singa_dtype_is_float(dtype) || singa_tensor_rank(output) < 2 ||
        singa_tensor_size(output, -1) < 2 || singa_tensor_count(output) == 0)
        return false;
    /* A few roundings of the dtype, which leaves logits little chance to pass. */
    double tolerance = singa_dtype_size(dtype) < sizeof(float) ? 4e-3 : 1e-5;
    singa_tensor *values = singa_cast(scope, output, SINGA_FLOAT32);
    singa_tensor *excess =
        singa_sub(scope, singa_sum(scope, values, SINGA_AXES(-1), false), singa_scalar(scope, 1));
    singa_tensor *worst = singa_max(scope, singa_abs(scope, excess), SINGA_ALL_AXES, false);
    singa_tensor *least = singa_min(scope, values, SINGA_ALL_AXES, false);
    return singa_item(scope, worst) <= tolerance && singa_item(scope, least) >= 0 &&
           singa_scope_status(scope) == SINGA_OK;
}
