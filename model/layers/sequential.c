/* A container that runs its children in turn. */
#include "builtin.h"

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    /* Unwinding frees each child's input as soon as the child is done with it. */
    singa_mark mark = singa_scope_mark(scope);
    const singa_module *child;
    for (size_t index = 0; (child = singa_module_child(module, index)); index++)
        x = singa_scope_unwind(scope, mark, singa_forward(scope, child, x, mode));
    return x;
}

const singa_layer_type sequential_type = {
    .size = sizeof(singa_layer_type),
    .name = "sequential",
    .most_children = SIZE_MAX,
    .forward = forward,
};

singa_module *singa_sequential_of(singa_scope *scope, singa_module *const *children, size_t count)
{
    return singa_module_create(scope, &sequential_type, NULL, children, count);
}
