/* Reading and checking a recipe. */
#include "optim.h"
#include "support.h"

#include <float.h>
#include <inttypes.h>

/* Keeps the product of an epoch count and a batch count within 64 bits. */
#define MAX_EPOCHS INT64_C(1000000000)

static void check_real(singa_scope *scope, const char *what, double value, double limit)
{
    if (!(value >= 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be 0 or more, not %g", what, value);
    if (value >= limit)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be below %g, not %g", what, limit,
                   value);
}

static void check_count(singa_scope *scope, const char *what, int64_t value, int64_t least,
                        int64_t most)
{
    if (value < least || value > most)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be at %s %" PRId64 ", not %" PRId64,
                   what, value < least ? "least" : "most", value < least ? least : most, value);
}

static const char *own_name(singa_scope *scope, const struct catalog *catalog, const char *name)
{
    const char *const *row = catalog_find(scope, catalog, name);
    return row ? *row : NULL;
}

singa_status recipe_read(singa_scope *scope, singa_recipe *recipe, const singa_recipe *given)
{
    *recipe = SINGA_RECIPE_DEFAULTS;
    singa_merge_options(scope, recipe, given);
    recipe->optimizer = own_name(scope, &optimizer_catalog, recipe->optimizer);
    recipe->schedule = own_name(scope, &schedule_catalog, recipe->schedule);
    if (recipe->loss)
        recipe->loss = own_name(scope, &loss_catalog, recipe->loss);

    if (recipe->epsilon < 0)
        recipe->epsilon = 1e-8;

    check_real(scope, "learning rate", recipe->rate, FLT_MAX);
    check_real(scope, "momentum", recipe->momentum, FLT_MAX);
    check_real(scope, "weight decay", recipe->weight_decay, FLT_MAX);
    check_real(scope, "clipping norm", recipe->clip, FLT_MAX);
    check_real(scope, "beta1", recipe->beta1, 1);
    check_real(scope, "beta2", recipe->beta2, 1);
    check_real(scope, "epsilon", recipe->epsilon, FLT_MAX);
    check_real(scope, "warm-up", recipe->warmup, FLT_MAX);
    check_real(scope, "schedule's decay", recipe->decay, FLT_MAX);
    check_count(scope, "number of decay steps", recipe->decay_steps, 0, INT64_MAX);
    check_count(scope, "number of epochs", recipe->epochs, 0, MAX_EPOCHS);
    check_count(scope, "batch size", recipe->batch_size, 1, INT64_MAX);
    return singa_scope_status(scope);
}
