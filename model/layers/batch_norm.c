/* y = (x - mean) / sqrt(variance + epsilon) * weight + bias, for each channel. */
#include "builtin.h"

struct norm {
    int64_t channels;
    singa_batch_norm_options options;
};

static const struct norm defaults = {.options = SINGA_BATCH_NORM_DEFAULTS};

static const singa_setting settings[] = {
    {"channels", SINGA_SETTING_INTEGER, offsetof(struct norm, channels), 1, MAX_FEATURES},
    {"epsilon", SINGA_SETTING_REAL, offsetof(struct norm, options.epsilon), 0, 1},
    {"momentum", SINGA_SETTING_REAL, offsetof(struct norm, options.momentum), 0, 1},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct norm *norm = singa_module_settings(module);
    singa_shape shape = SINGA_SHAPE(norm->channels);
    declare_weight(scope, module, shape, true);
    singa_module_declare(scope, module, "running_mean", SINGA_BUFFER, SINGA_FLOAT32, shape);
    singa_module_declare(scope, module, "running_var", SINGA_BUFFER, SINGA_FLOAT32, shape);
    singa_module_declare(scope, module, "num_batches_tracked", SINGA_BUFFER, SINGA_INT64,
                         SINGA_SCALAR_SHAPE);
}

static void initialize(singa_scope *scope, singa_module *module)
{
    singa_init_constant(scope, singa_module_tensor(module, "weight"), 1);
    singa_init_constant(scope, singa_module_tensor(module, "running_var"), 1);
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    const struct norm *norm = singa_module_settings(module);
    singa_batch_norm_options options = norm->options;
    options.training = mode == SINGA_TRAINING;
    singa_tensor *mean = singa_module_tensor(module, "running_mean");
    singa_tensor *variance = singa_module_tensor(module, "running_var");
    singa_tensor *weight = singa_module_tensor(module, "weight");
    singa_tensor *bias = singa_module_tensor(module, "bias");
    singa_tensor *y = singa_batch_norm(scope, x, mean, variance, weight, bias, &options);
    if (options.training) {
        singa_tensor *batches = singa_module_tensor(module, "num_batches_tracked");
        singa_assign(scope, batches, singa_add(scope, batches, singa_scalar(scope, 1)));
    }
    return y;
}

const singa_layer_type batch_norm_type = {
    .size = sizeof(singa_layer_type),
    .name = "batch_norm",
    .settings = settings,
    .settings_size = sizeof(struct norm),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize,
    .forward = forward,
    .input_key = "channels",
    .input_axis = 1,
};

singa_module *singa_batch_norm_layer(singa_scope *scope, int64_t channels,
                                     const singa_batch_norm_options *options)
{
    struct norm norm = {channels, defaults.options};
    singa_merge_options(scope, &norm.options, options);
    return singa_module_create(scope, &batch_norm_type, &norm, NULL, 0);
}
