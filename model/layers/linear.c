/* y = x weight^T + bias */
#include "builtin.h"

struct linear {
    int64_t inputs;
    int64_t outputs;
    bool bias;
};

static const struct linear defaults = {.bias = true};

static const singa_setting settings[] = {
    {"inputs", SINGA_SETTING_INTEGER, offsetof(struct linear, inputs), 1, MAX_FEATURES},
    {"outputs", SINGA_SETTING_INTEGER, offsetof(struct linear, outputs), 1, MAX_FEATURES},
    {"bias", SINGA_SETTING_FLAG, offsetof(struct linear, bias), 0, 1},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct linear *linear = singa_module_settings(module);
    declare_weight(scope, module, SINGA_SHAPE(linear->outputs, linear->inputs), linear->bias);
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    return singa_linear(scope, x, singa_module_tensor(module, "weight"),
                        singa_module_tensor(module, "bias"));
}

const singa_layer_type linear_type = {
    .size = sizeof(singa_layer_type),
    .name = "linear",
    .settings = settings,
    .settings_size = sizeof(struct linear),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize_weight,
    .forward = forward,
    .input_key = "inputs",
    .input_axis = -1,
    .output_key = "outputs",
};

singa_module *singa_linear_layer(singa_scope *scope, int64_t inputs, int64_t outputs, bool bias)
{
    struct linear linear = {inputs, outputs, bias};
    return singa_module_create(scope, &linear_type, &linear, NULL, 0);
}
