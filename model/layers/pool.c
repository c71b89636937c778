/* Max and average pooling over two dimensions. */
#include "builtin.h"

static const singa_pool_options defaults = SINGA_POOL_DEFAULTS;

#define AT(field) offsetof(singa_pool_options, field)
/* Only an average has the first. */
static const singa_setting settings[] = {
    {"count_padding", SINGA_SETTING_FLAG, AT(count_padding), 0, 1},
    {"kernel", SINGA_SETTING_PAIR, AT(kernel), 1, MAX_WINDOW},
    {"stride", SINGA_SETTING_PAIR, AT(stride), 0, MAX_WINDOW},
    {"dilation", SINGA_SETTING_PAIR, AT(dilation), 1, MAX_WINDOW},
    {"padding", SINGA_SETTING_PAIR, AT(padding), 0, MAX_WINDOW},
    {"extra_padding", SINGA_SETTING_PAIR, AT(extra_padding), 0, MAX_WINDOW},
    {"ceil_mode", SINGA_SETTING_FLAG, AT(ceil_mode), 0, 1},
    {0},
};

static singa_tensor *forward_max(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                 singa_mode mode)
{
    (void)mode;
    return singa_max_pool2d(scope, x, singa_module_settings(module));
}

static singa_tensor *forward_average(singa_scope *scope, const singa_module *module,
                                     singa_tensor *x, singa_mode mode)
{
    (void)mode;
    return singa_avg_pool2d(scope, x, singa_module_settings(module));
}

const singa_layer_type max_pool2d_type = {
    .size = sizeof(singa_layer_type),
    .name = "max_pool2d",
    .settings = &settings[1],
    .settings_size = sizeof(singa_pool_options),
    .defaults = &defaults,
    .forward = forward_max,
};

const singa_layer_type avg_pool2d_type = {
    .size = sizeof(singa_layer_type),
    .name = "avg_pool2d",
    .settings = settings,
    .settings_size = sizeof(singa_pool_options),
    .defaults = &defaults,
    .forward = forward_average,
};

static singa_module *create(singa_scope *scope, const singa_layer_type *type,
                            const singa_pool_options *options)
{
    singa_pool_options merged = defaults;
    singa_merge_options(scope, &merged, options);
    return singa_module_create(scope, type, &merged, NULL, 0);
}

singa_module *singa_max_pool2d_layer(singa_scope *scope, const singa_pool_options *options)
{
    return create(scope, &max_pool2d_type, options);
}

singa_module *singa_avg_pool2d_layer(singa_scope *scope, const singa_pool_options *options)
{
    return create(scope, &avg_pool2d_type, options);
}
