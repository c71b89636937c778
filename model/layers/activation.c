/* Activations, and the softmaxes. */
#include "builtin.h"
#include "support.h"

#include <float.h>
#include <string.h>

/* A type's defaults give one of the functions; a description gives its argument. */
struct activation {
    singa_tensor *(*plain)(singa_scope *scope, singa_tensor *x);
    singa_tensor *(*with_number)(singa_scope *scope, singa_tensor *x, double number);
    singa_tensor *(*along_axis)(singa_scope *scope, singa_tensor *x, int axis);
    double number;
    int64_t axis;
    int64_t channels;
};

#define AT(field) offsetof(struct activation, field)
static const singa_setting prelu_keys[] = {
    {"channels", SINGA_SETTING_INTEGER, AT(channels), 1, MAX_FEATURES},
    {"slope", SINGA_SETTING_REAL, AT(number), -FLT_MAX, FLT_MAX},
    {0},
};
static const singa_setting alpha_key[] = {
    {"alpha", SINGA_SETTING_REAL, AT(number), -FLT_MAX, FLT_MAX},
    {0},
};
static const singa_setting axis_key[] = {AXIS_SETTING(AT(axis)), {0}};

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    const struct activation *activation = singa_module_settings(module);
    if (activation->with_number)
        return activation->with_number(scope, x, activation->number);
    if (activation->along_axis)
        return activation->along_axis(scope, x, (int)activation->axis);
    return activation->plain(scope, x);
}

static void declare_prelu(singa_scope *scope, singa_module *module)
{
    const struct activation *prelu = singa_module_settings(module);
    declare_weight(scope, module, SINGA_SHAPE(prelu->channels), false);
}

static void initialize_prelu(singa_scope *scope, singa_module *module)
{
    const struct activation *prelu = singa_module_settings(module);
    singa_init_constant(scope, singa_module_tensor(module, "weight"), prelu->number);
}

static singa_tensor *forward_prelu(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    (void)mode;
    return singa_prelu(scope, x, singa_module_tensor(module, "weight"));
}

#define ACTIVATION(name, keys, ...)                                                                \
    LAYER_TYPE(name, keys, struct activation, (&(const struct activation){__VA_ARGS__}),           \
               .forward = forward)

const singa_layer_type *const activation_layers[] = {
    ACTIVATION("elu", alpha_key, .with_number = singa_elu, .number = 1),
    ACTIVATION("gelu", NULL, .plain = singa_gelu),
    ACTIVATION("gelu_tanh", NULL, .plain = singa_gelu_tanh),
    ACTIVATION("hard_sigmoid", NULL, .plain = singa_hard_sigmoid),
    ACTIVATION("hard_swish", NULL, .plain = singa_hard_swish),
    ACTIVATION("leaky_relu", &prelu_keys[1], .with_number = singa_leaky_relu, .number = 0.01),
    ACTIVATION("log_softmax", axis_key, .along_axis = singa_log_softmax, .axis = -1),
    ACTIVATION("relu", NULL, .plain = singa_relu),
    ACTIVATION("selu", NULL, .plain = singa_selu),
    ACTIVATION("sigmoid", NULL, .plain = singa_sigmoid),
    ACTIVATION("silu", NULL, .plain = singa_silu),
    ACTIVATION("softmax", axis_key, .along_axis = singa_softmax, .axis = -1),
    ACTIVATION("softplus", NULL, .plain = singa_softplus),
    ACTIVATION("softsign", NULL, .plain = singa_softsign),
    ACTIVATION("tanh", NULL, .plain = singa_tanh),
    LAYER_TYPE("prelu", prelu_keys, struct activation,
               (&(const struct activation){.channels = 1, .number = 0.25}),
               .declare = declare_prelu, .initialize = initialize_prelu, .forward = forward_prelu),
    NULL,
};

singa_module *singa_activation_layer(singa_scope *scope, const char *name)
{
    if (!present(scope, name, "activation's name"))
        return NULL;
    struct list names = {0};
    for (const singa_layer_type *const *type = activation_layers; *type; type++) {
        if (strcmp((*type)->name, name) == 0)
            return singa_module_create(scope, *type, NULL, NULL, 0);
        list_add(&names, "%s", (*type)->name);
    }
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "unknown activation \"%s\"; the choices are %s", name,
               list_text(&names));
    return NULL;
}

singa_module *singa_relu_layer(singa_scope *scope)
{
    return singa_activation_layer(scope, "relu");
}
