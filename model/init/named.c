/* Initializers by name, for programs and for the "init" key of a description. */
#include "init.h"
#include "io/json/text.h"
#include "module/tree.h"
#include "support.h"

#include <float.h>
#include <math.h>

/* ---- The initializers ---- */

static void constant(singa_scope *scope, singa_tensor *tensor, const singa_init_options *options)
{
    singa_init_constant(scope, tensor, options->value);
}

static void uniform(singa_scope *scope, singa_tensor *tensor, const singa_init_options *options)
{
    if (options->low > options->high)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"low\" is above \"high\"");
    singa_init_uniform(scope, tensor, options->low, options->high);
}

static void normal(singa_scope *scope, singa_tensor *tensor, const singa_init_options *options)
{
    singa_init_normal(scope, tensor, options->mean, options->deviation);
}

/* The weights that feed one output, or that one input feeds. */
static double fan(const singa_tensor *weight, bool out)
{
    return (double)singa_tensor_count(weight) / (double)singa_tensor_size(weight, out ? 1 : 0);
}

static double xavier(const singa_tensor *weight, const singa_init_options *options)
{
    (void)options;
    return 2 / (fan(weight, false) + fan(weight, true));
}

static double lecun(const singa_tensor *weight, const singa_init_options *options)
{
    return 1 / fan(weight, options->fan_out);
}

static double he(const singa_tensor *weight, const singa_init_options *options)
{
    return 2 / (1 + options->slope * options->slope) * lecun(weight, options);
}

#define AT(field) offsetof(singa_init_options, field)
static const singa_setting constant_keys[] = {
    {"value", SINGA_SETTING_REAL, AT(value), -FLT_MAX, FLT_MAX},
    {0},
};
static const singa_setting uniform_keys[] = {
    {"low", SINGA_SETTING_REAL, AT(low), -FLT_MAX / 2, FLT_MAX / 2},
    {"high", SINGA_SETTING_REAL, AT(high), -FLT_MAX / 2, FLT_MAX / 2},
    {0},
};
static const singa_setting normal_keys[] = {
    {"mean", SINGA_SETTING_REAL, AT(mean), -FLT_MAX, FLT_MAX},
    {"deviation", SINGA_SETTING_REAL, AT(deviation), 0, FLT_MAX},
    {0},
};
/* Each of the others takes a tail of this. */
enum { HE_KEYS, LECUN_KEYS, GAIN_KEYS };
static const singa_setting weight_keys[] = {
    [HE_KEYS] = {"slope", SINGA_SETTING_REAL, AT(slope), -FLT_MAX, FLT_MAX},
    [LECUN_KEYS] = {"fan_out", SINGA_SETTING_FLAG, AT(fan_out), 0, 1},
    [GAIN_KEYS] = {"gain", SINGA_SETTING_REAL, AT(gain), 0, FLT_MAX},
    {0},
};

static const struct initializer {
    const char *name;
    const singa_setting *keys;
    int least_rank;
    void (*fill)(singa_scope *scope, singa_tensor *tensor, const singa_init_options *options);
    /* Unless NULL, what `fill` draws has a mean of 0 and this variance, before the gain. */
    double (*variance)(const singa_tensor *weight, const singa_init_options *options);
} initializers[] = {
    {"constant", constant_keys, 0, constant, NULL},
    {"uniform", uniform_keys, 0, uniform, NULL},
    {"normal", normal_keys, 0, normal, NULL},
    {"xavier_uniform", &weight_keys[GAIN_KEYS], 2, uniform, xavier},
    {"xavier_normal", &weight_keys[GAIN_KEYS], 2, normal, xavier},
    {"he_uniform", &weight_keys[HE_KEYS], 2, uniform, he},
    {"he_normal", &weight_keys[HE_KEYS], 2, normal, he},
    {"lecun_uniform", &weight_keys[LECUN_KEYS], 2, uniform, lecun},
    {"lecun_normal", &weight_keys[LECUN_KEYS], 2, normal, lecun},
    {"orthogonal", &weight_keys[GAIN_KEYS], 2, init_orthogonal, NULL},
    {"identity", &weight_keys[GAIN_KEYS], 2, init_identity, NULL},
};
static const struct catalog catalog = CATALOG("initializer", initializers);

static const singa_init_options defaults = SINGA_INIT_DEFAULTS;

/* Options are checked and read as a layer's settings are. */
static singa_layer_type table_of(const struct initializer *initializer)
{
    return (singa_layer_type){
        .settings = initializer->keys, .settings_size = sizeof defaults, .defaults = &defaults};
}

singa_status singa_init(singa_scope *scope, singa_tensor *tensor, const char *name,
                        const singa_init_options *options)
{
    singa_init_options merged = defaults;
    singa_merge_options(scope, &merged, options);
    const struct initializer *initializer = catalog_find(scope, &catalog, name);
    if (!initializer || !tensor)
        return singa_scope_status(scope);
    singa_layer_type table = table_of(initializer);
    settings_free(&table, settings_copy(scope, &table, &merged));
    if (singa_tensor_rank(tensor) < initializer->least_rank)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the tensor %s needs two axes or more",
                   singa_format_shape(singa_tensor_shape(tensor)).text);

    if (!failed(scope) && singa_tensor_count(tensor) > 0) {
        if (initializer->variance) {
            merged.mean = 0;
            merged.deviation = merged.gain * sqrt(initializer->variance(tensor, &merged));
            merged.high = sqrt(3) * merged.deviation;
            merged.low = -merged.high;
        }
        initializer->fill(scope, tensor, &merged);
    }
    return singa_fail_context(scope, "%s", name);
}

/* ---- In a description ---- */

/* `choice` is a name, or an object with one under "type" beside the options. */
static void apply(singa_scope *scope, const struct member *member, json_t *choice)
{
    bool has_options = json_is_object(choice);
    const char *name = json_string_value(has_options ? json_object_get(choice, "type") : choice);
    if (!name)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "an initializer is a name, or an object with one under \"type\"");
    const struct initializer *initializer = catalog_find(scope, &catalog, name);
    if (initializer) {
        json_t *keys = has_options ? copy_json_object(choice) : json_object();
        if (!keys)
            out_of_memory(scope);
        json_object_del(keys, "type");
        singa_layer_type table = table_of(initializer);
        singa_init_options *options = settings_read(scope, &table, keys);
        singa_init(scope, member->slot->tensor, name, options);
        settings_free(&table, options);
        json_decref(keys);
    }
    singa_fail_context(scope, "%s", member->name);
}

/* One initializer alone is for the weights: it would not suit a bias or a norm's scale. */
static void apply_to_weights(singa_scope *scope, const singa_module *module, json_t *choice)
{
    bool found = false;
    for (size_t index = 0; index < module->member_count && !failed(scope); index++) {
        const struct member *member = &module->members[index];
        if (member->slot->role == SINGA_PARAMETER && member->slot->shape.rank >= 2) {
            apply(scope, member, choice);
            found = true;
        }
    }
    if (!found)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "no parameter has two axes or more; name the others, as in {\"weight\": ...}");
}

static void apply_by_pattern(singa_scope *scope, const singa_module *module, json_t *choices)
{
    for (void *item = json_object_iter(choices); item && !failed(scope);
         item = json_object_iter_next(choices, item)) {
        const char *pattern = json_object_iter_key(item);
        check_pattern(scope, module, pattern);
        for (size_t index = 0; index < module->member_count && !failed(scope); index++)
            if (is_matching_parameter(&module->members[index], pattern))
                apply(scope, &module->members[index], json_object_iter_value(item));
    }
}

void module_apply_inits(singa_scope *scope, singa_module *module)
{
    if (module->init && !failed(scope)) {
        if (json_is_object(module->init) && !json_object_get(module->init, "type"))
            apply_by_pattern(scope, module, module->init);
        else
            apply_to_weights(scope, module, module->init);
        singa_fail_context(scope, "\"init\"");
        module_blame(scope, module);
    }
    for (size_t index = 0; index < module->child_count; index++)
        module_apply_inits(scope, module->children[index]);
}
