/* Pooling over all positions: [N, C, ...] -> [N, C]. */
#include "builtin.h"

static singa_axes position_axes(singa_scope *scope, const singa_tensor *x)
{
    singa_axes axes = {0};
    for (int axis = 2; axis < singa_tensor_rank(x); axis++)
        axes.axes[axes.count++] = axis;
    if (axes.count == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s has no axis after its channels",
                   singa_format_shape(singa_tensor_shape(x)).text);
    return axes;
}

static singa_tensor *forward_average(singa_scope *scope, const singa_module *module,
                                     singa_tensor *x, singa_mode mode)
{
    (void)module;
    (void)mode;
    return singa_mean(scope, x, position_axes(scope, x), false);
}

const singa_layer_type global_avg_pool_type = {
    .size = sizeof(singa_layer_type),
    .name = "global_avg_pool",
    .forward = forward_average,
};

singa_module *singa_global_avg_pool_layer(singa_scope *scope)
{
    return singa_module_create(scope, &global_avg_pool_type, NULL, NULL, 0);
}
