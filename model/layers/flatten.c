/* Makes each sample a vector. */
#include "builtin.h"

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)module;
    (void)mode;
    return singa_flatten(scope, x, 1);
}

const singa_layer_type flatten_type = {
    .size = sizeof(singa_layer_type),
    .name = "flatten",
    .forward = forward,
};

singa_module *singa_flatten_layer(singa_scope *scope)
{
    return singa_module_create(scope, &flatten_type, NULL, NULL, 0);
}
