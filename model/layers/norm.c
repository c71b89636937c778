/* The norms that treat each sample alone: layer, RMS, group and local response. */
#include "builtin.h"

#include <float.h>
#include <inttypes.h>

struct norm {
    singa_shape features;
    int64_t channels;
    int64_t groups;
    double epsilon;
    bool affine;
    bool bias;
};

/* `features` starts as one size of 0, so that its key is required. */
static const struct norm defaults = {
    .features = {1, {0}}, .epsilon = 1e-5, .affine = true, .bias = true};
static const struct norm rms_defaults = {
    .features = {1, {0}}, .epsilon = FLT_EPSILON, .affine = true};

static void initialize(singa_scope *scope, singa_module *module)
{
    singa_init_constant(scope, singa_module_tensor(module, "weight"), 1);
}

/* ---- Layer and RMS norm, over the last axes ---- */

#define AT(field) offsetof(struct norm, field)
/* RMS norm lacks the first. */
static const singa_setting layer_keys[] = {
    {"bias", SINGA_SETTING_FLAG, AT(bias), 0, 1},
    {"features", SINGA_SETTING_INTEGERS, AT(features), 1, MAX_FEATURES},
    {"epsilon", SINGA_SETTING_REAL, AT(epsilon), 0, 1},
    {"affine", SINGA_SETTING_FLAG, AT(affine), 0, 1},
    {0},
};

static void declare_layer(singa_scope *scope, singa_module *module)
{
    const struct norm *norm = singa_module_settings(module);
    if (norm->features.rank == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"features\" is empty");
    if (norm->affine)
        declare_parameter(scope, module, "weight", norm->features);
    if (norm->affine && norm->bias)
        declare_parameter(scope, module, "bias", norm->features);
}

/* Without a weight, the op could not tell. */
static void check_features(singa_scope *scope, const singa_tensor *x, singa_shape features)
{
    for (int axis = 0; axis < features.rank; axis++)
        if (singa_tensor_size(x, axis - features.rank) != features.sizes[axis])
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s must end in the \"features\" %s",
                       singa_format_shape(singa_tensor_shape(x)).text,
                       singa_format_shape(features).text);
}

static singa_tensor *forward_layer(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    (void)mode;
    const struct norm *norm = singa_module_settings(module);
    check_features(scope, x, norm->features);
    return singa_layer_norm(scope, x, norm->features.rank, singa_module_tensor(module, "weight"),
                            singa_module_tensor(module, "bias"), norm->epsilon);
}

static singa_tensor *forward_rms(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                 singa_mode mode)
{
    (void)mode;
    const struct norm *norm = singa_module_settings(module);
    check_features(scope, x, norm->features);
    return singa_rms_norm(scope, x, norm->features.rank, singa_module_tensor(module, "weight"),
                          norm->epsilon);
}

/* ---- Group norm ---- */

static const singa_setting group_keys[] = {
    {"groups", SINGA_SETTING_INTEGER, AT(groups), 1, MAX_FEATURES},
    {"channels", SINGA_SETTING_INTEGER, AT(channels), 1, MAX_FEATURES},
    {"epsilon", SINGA_SETTING_REAL, AT(epsilon), 0, 1},
    {"affine", SINGA_SETTING_FLAG, AT(affine), 0, 1},
    {0},
};

static void declare_group(singa_scope *scope, singa_module *module)
{
    const struct norm *norm = singa_module_settings(module);
    if (norm->channels % norm->groups != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"groups\" is %" PRId64 ", which must divide the %" PRId64 " channels",
                   norm->groups, norm->channels);
    if (norm->affine)
        declare_weight(scope, module, SINGA_SHAPE(norm->channels), true);
}

static singa_tensor *forward_group(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    (void)mode;
    const struct norm *norm = singa_module_settings(module);
    return singa_group_norm(scope, x, norm->groups, singa_module_tensor(module, "weight"),
                            singa_module_tensor(module, "bias"), norm->epsilon);
}

/* ---- Local response norm ---- */

struct response {
    int64_t size;
    double alpha;
    double beta;
    double k;
};

static const struct response response_defaults = {.alpha = 1e-4, .beta = 0.75, .k = 1};

static const singa_setting response_keys[] = {
    {"size", SINGA_SETTING_INTEGER, offsetof(struct response, size), 1, MAX_WINDOW},
    {"alpha", SINGA_SETTING_REAL, offsetof(struct response, alpha), 0, FLT_MAX},
    {"beta", SINGA_SETTING_REAL, offsetof(struct response, beta), 0, FLT_MAX},
    {"k", SINGA_SETTING_REAL, offsetof(struct response, k), 0, FLT_MAX},
    {0},
};

static singa_tensor *forward_response(singa_scope *scope, const singa_module *module,
                                      singa_tensor *x, singa_mode mode)
{
    (void)mode;
    const struct response *norm = singa_module_settings(module);
    return singa_local_response_norm(scope, x, norm->size, norm->alpha, norm->beta, norm->k);
}

/* ---- The types ---- */

enum { LAYER_NORM };
const singa_layer_type *const norm_layers[] = {
    [LAYER_NORM] = LAYER_TYPE("layer_norm", layer_keys, struct norm, &defaults,
                              .declare = declare_layer, .initialize = initialize,
                              .forward = forward_layer, .input_key = "features", .input_axis = -1),
    LAYER_TYPE("rms_norm", &layer_keys[1], struct norm, &rms_defaults, .declare = declare_layer,
               .initialize = initialize, .forward = forward_rms, .input_key = "features",
               .input_axis = -1),
    LAYER_TYPE("group_norm", group_keys, struct norm, &defaults, .declare = declare_group,
               .initialize = initialize, .forward = forward_group, .input_key = "channels",
               .input_axis = 1),
    LAYER_TYPE("local_response_norm", response_keys, struct response, &response_defaults,
               .forward = forward_response),
    NULL,
};

singa_module *singa_layer_norm_layer(singa_scope *scope, int64_t features, double epsilon)
{
    struct norm norm = defaults;
    norm.features = SINGA_SHAPE(features);
    norm.epsilon = epsilon;
    return singa_module_create(scope, norm_layers[LAYER_NORM], &norm, NULL, 0);
}
