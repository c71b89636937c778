/* Two-dimensional convolution. */
#include "builtin.h"

#include <inttypes.h>

struct conv {
    int64_t inputs;
    int64_t outputs;
    int64_t kernel[2];
    bool bias;
    singa_conv_options options;
};

static const struct conv defaults = {.bias = true, .options = SINGA_CONV_DEFAULTS};

#define AT(field) offsetof(struct conv, field)
static const singa_setting settings[] = {
    {"inputs", SINGA_SETTING_INTEGER, AT(inputs), 1, MAX_FEATURES},
    {"outputs", SINGA_SETTING_INTEGER, AT(outputs), 1, MAX_FEATURES},
    {"kernel", SINGA_SETTING_PAIR, AT(kernel), 1, MAX_WINDOW},
    {"stride", SINGA_SETTING_PAIR, AT(options.stride), 1, MAX_WINDOW},
    {"dilation", SINGA_SETTING_PAIR, AT(options.dilation), 1, MAX_WINDOW},
    {"padding", SINGA_SETTING_PAIR, AT(options.padding), 0, MAX_WINDOW},
    {"extra_padding", SINGA_SETTING_PAIR, AT(options.extra_padding), 0, MAX_WINDOW},
    {"same", SINGA_SETTING_FLAG, AT(options.same), 0, 1},
    {"groups", SINGA_SETTING_INTEGER, AT(options.groups), 1, MAX_FEATURES},
    {"bias", SINGA_SETTING_FLAG, AT(bias), 0, 1},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct conv *conv = singa_module_settings(module);
    int64_t groups = conv->options.groups;
    if (conv->inputs % groups != 0 || conv->outputs % groups != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"groups\" is %" PRId64 ", which must divide both the %" PRId64
                   " inputs and the %" PRId64 " outputs",
                   groups, conv->inputs, conv->outputs);
    singa_shape shape =
        SINGA_SHAPE(conv->outputs, conv->inputs / groups, conv->kernel[0], conv->kernel[1]);
    declare_weight(scope, module, shape, conv->bias);
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    const struct conv *conv = singa_module_settings(module);
    return singa_conv2d(scope, x, singa_module_tensor(module, "weight"),
                        singa_module_tensor(module, "bias"), &conv->options);
}

const singa_layer_type conv2d_type = {
    .size = sizeof(singa_layer_type),
    .name = "conv2d",
    .settings = settings,
    .settings_size = sizeof(struct conv),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize_weight,
    .forward = forward,
};

singa_module *singa_conv2d_layer(singa_scope *scope, int64_t inputs, int64_t outputs,
                                 singa_shape kernel, bool bias, const singa_conv_options *options)
{
    if (kernel.rank != 2)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "conv2d: the kernel needs a height and a width");
    struct conv conv = {
        inputs, outputs, {kernel.sizes[0], kernel.sizes[1]}, bias, defaults.options};
    singa_merge_options(scope, &conv.options, options);
    return singa_module_create(scope, &conv2d_type, &conv, NULL, 0);
}
