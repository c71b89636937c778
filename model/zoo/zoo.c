/* The table of built-in models and their recipes. */
#include "zoo.h"
#include "support.h"

#include <singa/zoo.h>
#include <string.h>

/* All recipes are AdamW on a cosine schedule; these are the numbers that differ. */
struct model {
    const char *name;
    builder *build;
    double rate;
    double weight_decay;
    double warmup;
    double clip;
    int64_t epochs;
    int64_t batch_size; /* 0 for the usual one */
    int64_t context;    /* 0 unless it takes tokens */
};

static const struct model models[] = {
    {"mlp", build_mlp, .rate = 3e-3, .weight_decay = 0.01, .warmup = 0.1, .epochs = 10},
    {"cnn", build_cnn, .rate = 3e-3, .weight_decay = 0.01, .warmup = 0.2, .epochs = 5},
    {"resnet20", build_resnet20, .rate = 5e-3, .weight_decay = 0.05, .warmup = 0.1, .epochs = 10},
    {"resnet18", build_resnet18, .rate = 1e-3, .weight_decay = 0.05, .warmup = 0.1, .epochs = 10},
    {"resnet50", build_resnet50, .rate = 1e-3, .weight_decay = 0.05, .warmup = 0.1, .epochs = 10,
     .batch_size = 32},
    {"lstm", build_lstm, .rate = 6e-3, .weight_decay = 0.01, .warmup = 0.05, .clip = 1, .epochs = 2,
     .batch_size = 32, .context = 64},
    {"gpt", build_gpt, .rate = 6e-3, .weight_decay = 0.1, .warmup = 0.1, .clip = 1, .epochs = 2,
     .batch_size = 16, .context = 128},
};

static const struct model any_other = {
    .rate = 1e-3, .weight_decay = 0.01, .warmup = 0.1, .epochs = 5};

const struct catalog model_catalog = CATALOG("model", models);

static void check_input_shape(singa_scope *scope, singa_shape shape)
{
    bool valid = shape.rank >= 1 && shape.rank < SINGA_MAX_RANK;
    int64_t count = 1;
    for (int axis = 0; valid && axis < shape.rank; axis++) {
        valid = shape.sizes[axis] >= 1 && shape.sizes[axis] <= INT32_MAX / count;
        count *= valid ? shape.sizes[axis] : 1;
    }
    if (!valid)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "a sample must have 1 to %d axes and 1 to %d values", SINGA_MAX_RANK - 1,
                   INT32_MAX);
}

/* The scaling layer, or NULL for a model of tokens, which has none. */
static singa_module *make_input(singa_scope *scope, const struct model *model, singa_shape shape,
                                const singa_zoo_options *options)
{
    if (model->context == 0)
        return singa_named(
            scope, "input",
            singa_scaling_layer(scope, options->means, options->deviations, options->channels));
    if (shape.rank != 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "it takes tokens [context], such as a text's, not %s",
                   singa_format_shape(shape).text);
    if (options->channels != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it takes tokens, which cannot be normalized");
    return NULL;
}

singa_module *singa_zoo_model(singa_scope *scope, const char *name, singa_shape input_shape,
                              int64_t outputs, const singa_zoo_options *options)
{
    singa_zoo_options merged = SINGA_ZOO_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    const struct model *model = catalog_find(scope, &model_catalog, name);
    check_input_shape(scope, input_shape);
    if (failed(scope))
        return NULL;

    singa_module *input = make_input(scope, model, input_shape, &merged);
    singa_module *module = model->build(scope, input, input_shape, outputs);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = input_shape;
    if (singa_module_set_info(scope, module, &info) == SINGA_OK)
        return module;
    singa_fail_context(scope, "%s", name);
    singa_module_destroy(module);
    return NULL;
}

int64_t singa_zoo_context(const char *name)
{
    for (size_t index = 0; name && index < COUNT_OF(models); index++)
        if (strcmp(models[index].name, name) == 0)
            return models[index].context;
    return 0;
}

singa_status singa_zoo_recipe(singa_scope *scope, const char *name, singa_recipe *recipe)
{
    const struct model *model = name ? catalog_find(scope, &model_catalog, name) : &any_other;
    if (!present(scope, recipe, "recipe"))
        return singa_scope_status(scope);
    if (recipe->size < sizeof recipe->size)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "the recipe must start from SINGA_RECIPE_DEFAULTS");
    singa_recipe own = SINGA_RECIPE_DEFAULTS;
    own.size = recipe->size;
    own.optimizer = "adamw";
    own.schedule = "cosine";
    own.rate = model->rate;
    own.weight_decay = model->weight_decay;
    own.warmup = model->warmup;
    own.clip = model->clip;
    own.epochs = model->epochs;
    if (model->batch_size)
        own.batch_size = model->batch_size;
    memcpy(recipe, &own, own.size < sizeof own ? own.size : sizeof own);
    return SINGA_OK;
}
