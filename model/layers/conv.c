/* Convolution over one or two dimensions: plain, transposed and separable. */
#include "builtin.h"

#include <inttypes.h>

/* One dimension uses the first of each pair. */
struct conv {
    int dimensions;
    int64_t inputs;
    int64_t outputs;
    int64_t kernel[2];
    bool bias;
    singa_conv_options options;
    int64_t output_padding[2]; /* if transposed */
    int64_t multiplier;        /* if separable: the depthwise filters for each input */
};

static const struct conv line = {
    .dimensions = 1, .bias = true, .options = SINGA_CONV_DEFAULTS, .multiplier = 1};
static const struct conv plane = {
    .dimensions = 2, .bias = true, .options = SINGA_CONV_DEFAULTS, .multiplier = 1};

/* clang-format off */
#define AT(field) offsetof(struct conv, field)
#define KEYS(kind, ...)                                                                            \
    ((const singa_setting[]){                                                                      \
        {"inputs", SINGA_SETTING_INTEGER, AT(inputs), 1, MAX_FEATURES},                            \
        {"outputs", SINGA_SETTING_INTEGER, AT(outputs), 1, MAX_FEATURES},                          \
        {"kernel", kind, AT(kernel), 1, MAX_WINDOW},                                               \
        {"stride", kind, AT(options.stride), 1, MAX_WINDOW},                                       \
        {"dilation", kind, AT(options.dilation), 1, MAX_WINDOW},                                   \
        {"padding", kind, AT(options.padding), 0, MAX_WINDOW},                                     \
        {"extra_padding", kind, AT(options.extra_padding), 0, MAX_WINDOW},                         \
        {"same", SINGA_SETTING_FLAG, AT(options.same), 0, 1},                                      \
        __VA_ARGS__,                                                                               \
        {"bias", SINGA_SETTING_FLAG, AT(bias), 0, 1},                                              \
        {0}})
#define GROUPS {"groups", SINGA_SETTING_INTEGER, AT(options.groups), 1, MAX_FEATURES}
#define MULTIPLIER {"multiplier", SINGA_SETTING_INTEGER, AT(multiplier), 1, MAX_WINDOW}
#define OUTPUT_PADDING(kind) {"output_padding", kind, AT(output_padding), 0, MAX_WINDOW}
/* clang-format on */

static singa_shape weight_shape(const struct conv *conv, int64_t first, int64_t second)
{
    return (singa_shape){2 + conv->dimensions, {first, second, conv->kernel[0], conv->kernel[1]}};
}

static void check_groups(singa_scope *scope, const struct conv *conv)
{
    int64_t groups = conv->options.groups;
    if (conv->inputs % groups != 0 || conv->outputs % groups != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"groups\" is %" PRId64 ", which must divide both the %" PRId64
                   " inputs and the %" PRId64 " outputs",
                   groups, conv->inputs, conv->outputs);
}

/* ---- Plain ---- */

static void declare(singa_scope *scope, singa_module *module)
{
    const struct conv *conv = singa_module_settings(module);
    check_groups(scope, conv);
    singa_shape shape = weight_shape(conv, conv->outputs, conv->inputs / conv->options.groups);
    declare_weight(scope, module, shape, conv->bias);
}

static singa_tensor *convolve(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                              singa_tensor *bias, const singa_conv_options *options)
{
    return singa_tensor_rank(weight) == 3 ? singa_conv1d(scope, x, weight, bias, options)
                                          : singa_conv2d(scope, x, weight, bias, options);
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    const struct conv *conv = singa_module_settings(module);
    return convolve(scope, x, singa_module_tensor(module, "weight"),
                    singa_module_tensor(module, "bias"), &conv->options);
}

/* ---- Transposed ---- */

static void declare_transposed(singa_scope *scope, singa_module *module)
{
    const struct conv *conv = singa_module_settings(module);
    check_groups(scope, conv);
    declare_parameter(scope, module, "weight",
                      weight_shape(conv, conv->inputs, conv->outputs / conv->options.groups));
    if (conv->bias)
        declare_parameter(scope, module, "bias", SINGA_SHAPE(conv->outputs));
}

static singa_tensor *forward_transposed(singa_scope *scope, const singa_module *module,
                                        singa_tensor *x, singa_mode mode)
{
    (void)mode;
    const struct conv *conv = singa_module_settings(module);
    singa_tensor *weight = singa_module_tensor(module, "weight");
    singa_tensor *bias = singa_module_tensor(module, "bias");
    if (conv->dimensions == 1)
        return singa_conv_transpose1d(scope, x, weight, bias, conv->output_padding[0],
                                      &conv->options);
    return singa_conv_transpose2d(scope, x, weight, bias, conv->output_padding, &conv->options);
}

/* ---- Separable: each channel is filtered alone, and then the channels are mixed ---- */

static void declare_separable(singa_scope *scope, singa_module *module)
{
    const struct conv *conv = singa_module_settings(module);
    int64_t filters = conv->inputs * conv->multiplier;
    declare_parameter(scope, module, "depthwise.weight", weight_shape(conv, filters, 1));
    declare_parameter(scope, module, "pointwise.weight",
                      (singa_shape){2 + conv->dimensions, {conv->outputs, filters, 1, 1}});
    if (conv->bias)
        declare_parameter(scope, module, "pointwise.bias", SINGA_SHAPE(conv->outputs));
}

static void initialize_separable(singa_scope *scope, singa_module *module)
{
    initialize_affine(scope, singa_module_tensor(module, "depthwise.weight"), NULL);
    initialize_affine(scope, singa_module_tensor(module, "pointwise.weight"),
                      singa_module_tensor(module, "pointwise.bias"));
}

static singa_tensor *forward_separable(singa_scope *scope, const singa_module *module,
                                       singa_tensor *x, singa_mode mode)
{
    (void)mode;
    const struct conv *conv = singa_module_settings(module);
    singa_conv_options depthwise = conv->options;
    depthwise.groups = conv->inputs;
    x = convolve(scope, x, singa_module_tensor(module, "depthwise.weight"), NULL, &depthwise);
    return convolve(scope, x, singa_module_tensor(module, "pointwise.weight"),
                    singa_module_tensor(module, "pointwise.bias"), NULL);
}

/* ---- The types ---- */

#define CONV(name, usual, keys, declare_function, initialize_function, forward_function)           \
    LAYER_TYPE(name, keys, struct conv, &(usual), .declare = (declare_function),                   \
               .initialize = (initialize_function), .forward = (forward_function),                 \
               .input_key = "inputs", .input_axis = 1, .output_key = "outputs")
#define PLAIN(name, usual, kind)                                                                   \
    CONV(name, usual, KEYS(kind, GROUPS), declare, initialize_weight, forward)
#define TRANSPOSED(name, usual, kind)                                                              \
    CONV(name, usual, KEYS(kind, OUTPUT_PADDING(kind), GROUPS), declare_transposed,                \
         initialize_weight, forward_transposed)
#define SEPARABLE(name, usual, kind)                                                               \
    CONV(name, usual, KEYS(kind, MULTIPLIER), declare_separable, initialize_separable,             \
         forward_separable)

enum { CONV2D };
const singa_layer_type *const conv_layers[] = {
    [CONV2D] = PLAIN("conv2d", plane, SINGA_SETTING_PAIR),
    PLAIN("conv1d", line, SINGA_SETTING_INTEGER),
    TRANSPOSED("conv_transpose2d", plane, SINGA_SETTING_PAIR),
    TRANSPOSED("conv_transpose1d", line, SINGA_SETTING_INTEGER),
    SEPARABLE("separable_conv2d", plane, SINGA_SETTING_PAIR),
    SEPARABLE("separable_conv1d", line, SINGA_SETTING_INTEGER),
    NULL,
};

singa_module *singa_conv2d_layer(singa_scope *scope, int64_t inputs, int64_t outputs,
                                 singa_shape kernel, bool bias, const singa_conv_options *options)
{
    if (kernel.rank != 2)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "conv2d: the kernel needs a height and a width");
    struct conv conv = plane;
    conv.inputs = inputs;
    conv.outputs = outputs;
    conv.kernel[0] = kernel.sizes[0];
    conv.kernel[1] = kernel.sizes[1];
    conv.bias = bias;
    singa_merge_options(scope, &conv.options, options);
    return singa_module_create(scope, conv_layers[CONV2D], &conv, NULL, 0);
}
