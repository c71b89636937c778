/* The table of built-in models and their recipes. */
#include "zoo.h"
#include "support.h"

#include <singa/zoo.h>
#include <string.h>

/* All recipes are AdamW on a cosine schedule; these are the numbers that differ. */
struct model {
    const char *name;
    singa_module *(*build)(singa_scope *scope, singa_module *input, singa_shape shape,
                           int64_t outputs);
    double rate;
    double weight_decay;
    double warmup;
    int64_t epochs;
    int64_t context; /* 0 unless it takes tokens */
};

static const struct model models[] = {
    {"mlp", build_mlp, .rate = 3e-3, .weight_decay = 0.01, .warmup = 0.1, .epochs = 10},
    {"cnn", build_cnn, .rate = 3e-3, .weight_decay = 0.01, .warmup = 0.2, .epochs = 5},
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

singa_module *singa_zoo_model(singa_scope *scope, const char *name, singa_shape input_shape,
                              int64_t outputs, const singa_zoo_options *options)
{
    singa_zoo_options merged = SINGA_ZOO_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    const struct model *model = catalog_find(scope, &model_catalog, name);
    check_input_shape(scope, input_shape);
    if (failed(scope))
        return NULL;

    singa_module *input =
        singa_scaling_layer(scope, merged.channels, merged.means, merged.deviations);
    singa_module *module =
        model->build(scope, singa_named(scope, "input", input), input_shape, outputs);
    singa_model_info info = SINGA_MODEL_INFO_DEFAULTS;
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
    own.epochs = model->epochs;
    memcpy(recipe, &own, own.size < sizeof own ? own.size : sizeof own);
    return SINGA_OK;
}
