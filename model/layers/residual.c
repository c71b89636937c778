/* y = body(x) + shortcut(x), with an optional ReLU. */
#include "builtin.h"
#include "support.h"

#include <string.h>

static const singa_setting settings[] = {
    {"relu", SINGA_SETTING_FLAG, 0, 0, 1},
    {0},
};

/* The last name is torchvision's. */
static bool is_shortcut(const singa_module *child)
{
    const char *name = singa_module_name(child);
    return strcmp(name, "shortcut") == 0 || strcmp(name, "skip") == 0 ||
           strcmp(name, "downsample") == 0;
}

static void declare(singa_scope *scope, singa_module *module)
{
    size_t shortcuts = 0;
    size_t count = 0;
    for (; singa_module_child(module, count); count++)
        shortcuts += is_shortcut(singa_module_child(module, count));
    if (shortcuts > 1 || shortcuts == count)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "its \"layers\" must hold a body, and at most one shortcut");
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    /* The shortcut runs first, so that the sum can fuse with the body's last kernel. */
    singa_tensor *skipped = x;
    const singa_module *child;
    for (size_t index = 0; (child = singa_module_child(module, index)); index++)
        if (is_shortcut(child))
            skipped = singa_forward(scope, child, x, mode);

    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; (child = singa_module_child(module, index)); index++)
        if (!is_shortcut(child))
            x = singa_scope_unwind(scope, mark, singa_forward(scope, child, x, mode));

    /* Broadcasting would hide a missing shortcut. */
    if (!same_shape(singa_tensor_shape(x), singa_tensor_shape(skipped)))
        singa_fail(
            scope, SINGA_ERROR_ARGUMENT,
            "the body gives %s but the shortcut %s; a layer named \"shortcut\" can match them",
            singa_format_shape(singa_tensor_shape(x)).text,
            singa_format_shape(singa_tensor_shape(skipped)).text);
    const bool *relu = singa_module_settings(module);
    singa_tensor *sum = singa_add(scope, x, skipped);
    return *relu ? singa_relu(scope, sum) : sum;
}

const singa_layer_type residual_type = {
    .size = sizeof(singa_layer_type),
    .name = "residual",
    .settings = settings,
    .settings_size = sizeof(bool),
    .most_children = SIZE_MAX,
    .declare = declare,
    .forward = forward,
};

singa_module *singa_residual_of(singa_scope *scope, singa_module *const *children, size_t count,
                                bool relu)
{
    return singa_module_create(scope, &residual_type, &relu, children, count);
}
