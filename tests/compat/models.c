/* Holds the built-in models and their recipes to version 1.0's, since resuming builds them anew.
 * `models write FOLDER` makes such a record. */
#include "../model/fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUTS = 10, MAX_TEXT = 4096 };

/* Stands in the record for the models that are not built in. */
static const char any_other[] = "other";

struct text {
    char text[MAX_TEXT];
};

static struct text path_of(const char *folder, const char *name, const char *ending)
{
    struct text path;
    if (snprintf(path.text, sizeof path.text, "%s/%s%s", folder, name, ending) >= MAX_TEXT)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the path of %s is too long", name);
    return path;
}

/* One line, of the name and of what a checkpoint compares. */
static struct text recipe_of(const char *name)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    singa_zoo_recipe(scope, strcmp(name, any_other) == 0 ? NULL : name, &recipe);
    struct text line;
    snprintf(line.text, sizeof line.text,
             "%s context=%" PRId64 " optimizer=%s rate=%g momentum=%g weight_decay=%g clip=%g "
             "clip_value=%g beta1=%g beta2=%g epsilon=%g alpha=%g centered=%d schedule=%s "
             "warmup=%g decay=%g decay_steps=%" PRId64 " epochs=%" PRId64 " steps=%" PRId64
             " batch_size=%" PRId64 " accumulate=%" PRId64 " seed=%" PRIu64
             " shuffle=%d loss=%s precision=%s patience=%" PRId64 " keep_best=%d\n",
             name, singa_zoo_context(name), recipe.optimizer, recipe.rate, recipe.momentum,
             recipe.weight_decay, recipe.clip, recipe.clip_value, recipe.beta1, recipe.beta2,
             recipe.epsilon, recipe.alpha, recipe.centered, recipe.schedule, recipe.warmup,
             recipe.decay, recipe.decay_steps, recipe.epochs, recipe.steps, recipe.batch_size,
             recipe.accumulate, recipe.seed, recipe.shuffle, recipe.loss ? recipe.loss : "unset",
             recipe.precision, recipe.patience, recipe.keep_best);
    return line;
}

static singa_module *built_in(const char *name)
{
    int64_t context = singa_zoo_context(name);
    singa_shape shape = context ? SINGA_SHAPE(context) : SINGA_SHAPE(3, 32, 32);
    return singa_zoo_model(scope, name, shape, OUTPUTS, NULL);
}

/* Takes over the model. */
static char *description_of(singa_module *model)
{
    char *description = singa_module_describe(scope, model);
    singa_module_destroy(model);
    return description;
}

/* The record is read and described again, so that a layer may gain a setting with a default. */
static void check_architecture(const char *folder, const char *name)
{
    char *frozen = description_of(singa_load_net(scope, path_of(folder, name, ".json").text, NULL));
    char *today = description_of(built_in(name));
    CHECK_THAT(frozen && today && strcmp(frozen, today) == 0, "%s has another architecture", name);
    free(today);
    free(frozen);
}

static void the_built_in_models_are_those_of_the_record(void)
{
    const char *top = getenv("TOP_SRCDIR");
    struct text folder = path_of(top ? top : ".", "tests/compat/1.0/models", "");
    FILE *recipes = fopen(path_of(folder.text, "recipes", ".txt").text, "r");
    if (!CHECK(recipes))
        return;
    int count = 0;
    for (struct text line; fgets(line.text, sizeof line.text, recipes); count++) {
        struct text name = line;
        name.text[strcspn(name.text, " ")] = '\0';
        CHECK_CONTAINS(recipe_of(name.text).text, line.text);
        bool is_large = strcmp(name.text, "resnet18") == 0 || strcmp(name.text, "resnet50") == 0;
        if (strcmp(name.text, any_other) != 0 && !(is_large && tap_is_quick()))
            check_architecture(folder.text, name.text);
    }
    CHECK(count > 0);
    fclose(recipes);
}

static int write_record(const char *folder)
{
    scope = singa_scope_create("cpu");
    singa_output *recipes = singa_output_begin(scope, path_of(folder, "recipes", ".txt").text);
    const char *name;
    for (size_t index = 0; (name = singa_catalog_at(SINGA_MODELS, index)); index++) {
        singa_output_print(scope, recipes, "%s", recipe_of(name).text);
        char *description = description_of(built_in(name));
        singa_output *file = singa_output_begin(scope, path_of(folder, name, ".json").text);
        singa_output_print(scope, file, "%s\n", description ? description : "");
        singa_output_end(scope, file);
        free(description);
    }
    singa_output_print(scope, recipes, "%s", recipe_of(any_other).text);
    bool is_written = singa_output_end(scope, recipes) == SINGA_OK;
    if (!is_written)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "write") == 0)
        return write_record(arguments[2]);
    TEST(the_built_in_models_are_those_of_the_record);
    return tap_finish();
}
