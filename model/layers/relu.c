/* y = max(x, 0) */
#include "builtin.h"

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)module;
    (void)mode;
    return singa_relu(scope, x);
}

const singa_layer_type relu_type = {
    .size = sizeof(singa_layer_type),
    .name = "relu",
    .forward = forward,
};

singa_module *singa_relu_layer(singa_scope *scope)
{
    return singa_module_create(scope, &relu_type, NULL, NULL, 0);
}
