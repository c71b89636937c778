/* Reading and checking a recipe. */
#include "optim.h"
#include "support.h"

#include <float.h>
#include <inttypes.h>

/* Keeps the product of an epoch count and a batch count within 64 bits. */
#define MAX_EPOCHS INT64_C(1000000000)

/* Each of these steps has a plan of its own. */
enum { MOST_STEPS_APART = 4096 };

static void check_real(singa_scope *scope, const char *what, double value, double limit)
{
    if (!(value >= 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be 0 or more, not %g", what, value);
    if (value >= limit)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be below %g, not %g", what, limit,
                   value);
}

static void check_real_or_default(singa_scope *scope, const char *what, double value)
{
    check_real(scope, what, value < 0 ? 0 : value, FLT_MAX);
}

static void check_count(singa_scope *scope, const char *what, int64_t value, int64_t least,
                        int64_t most)
{
    if (value < least || value > most)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be at %s %" PRId64 ", not %" PRId64,
                   what, value < least ? "least" : "most", value < least ? least : most, value);
}

static void check_groups(singa_scope *scope, const singa_recipe *recipe)
{
    for (size_t index = 0; index < recipe->group_count; index++) {
        if (!present(scope, recipe->groups, "list of groups"))
            return;
        const singa_parameter_group *group = &recipe->groups[index];
        present(scope, group->pattern, "pattern");
        check_real(scope, "rate factor", group->rate_factor, FLT_MAX);
        check_real_or_default(scope, "weight decay", group->weight_decay);
        singa_fail_context(scope, "parameter group %zu", index);
    }
}

static const char *own_name(singa_scope *scope, const struct catalog *catalog, const char *name)
{
    const char *const *row = catalog_find(scope, catalog, name);
    return row ? *row : NULL;
}

static void check_ways_to_send(singa_scope *scope, const singa_recipe *recipe)
{
    check_real(scope, "sparse threshold", recipe->sparse_threshold, FLT_MAX);
    check_real(scope, "sparse share", recipe->sparse_share, 1);
    check_count(scope, "number of steps between averages", recipe->average_every, 0,
                MOST_STEPS_APART);
    int ways = (transfer_dtype(scope, recipe) != SINGA_FLOAT32) + (recipe->sparse_threshold > 0) +
               (recipe->sparse_share > 0) + (recipe->average_every > 0);
    if (ways > 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "choose only one of a 16-bit transfer, a sparse threshold, a sparse share and "
                   "averaging");
}

singa_status recipe_read(singa_scope *scope, singa_recipe *recipe, const singa_recipe *given)
{
    *recipe = SINGA_RECIPE_DEFAULTS;
    singa_merge_options(scope, recipe, given);
    recipe->optimizer = own_name(scope, &optimizer_catalog, recipe->optimizer);
    recipe->schedule = own_name(scope, &schedule_catalog, recipe->schedule);
    recipe->precision = own_name(scope, &precision_catalog, recipe->precision);
    recipe->transfer = own_name(scope, &transfer_catalog, recipe->transfer);
    if (recipe->loss)
        recipe->loss = own_name(scope, &loss_catalog, recipe->loss);

    check_real(scope, "learning rate", recipe->rate, FLT_MAX);
    check_real(scope, "momentum", recipe->momentum, FLT_MAX);
    check_real(scope, "weight decay", recipe->weight_decay, FLT_MAX);
    check_real(scope, "clipping norm", recipe->clip, FLT_MAX);
    check_real(scope, "clipping value", recipe->clip_value, FLT_MAX);
    check_real(scope, "beta1", recipe->beta1, 1);
    check_real(scope, "beta2", recipe->beta2, 1);
    check_real_or_default(scope, "epsilon", recipe->epsilon);
    check_real(scope, "alpha", recipe->alpha, 1);
    check_real(scope, "warm-up", recipe->warmup, FLT_MAX);
    check_real(scope, "schedule's decay", recipe->decay, FLT_MAX);
    check_count(scope, "number of decay steps", recipe->decay_steps, 0, INT64_MAX);
    check_count(scope, "number of epochs", recipe->epochs, 0, MAX_EPOCHS);
    check_count(scope, "batch size", recipe->batch_size, 1, INT64_MAX);
    if (recipe->batch_size > 0)
        check_count(scope, "number of batches to accumulate", recipe->accumulate, 1,
                    INT64_MAX / recipe->batch_size);
    check_count(scope, "patience", recipe->patience, 0, INT64_MAX);
    check_count(scope, "number of growth steps", recipe->growth_steps, 1, INT64_MAX);
    if (!(recipe->loss_scale >= FLT_MIN && recipe->loss_scale <= FLT_MAX))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the loss scale cannot be %g", recipe->loss_scale);
    check_groups(scope, recipe);
    check_ways_to_send(scope, recipe);
    return singa_scope_status(scope);
}
