/* Making an optimizer: finding its weights, their groups, and the state that they need. */
#include "optim.h"
#include "support.h"

#include <float.h>
#include <fnmatch.h>
#include <singa/autograd.h>
#include <stdio.h>
#include <stdlib.h>

/* The weights to choose from: a module's tensors, or else a list. */
struct source {
    const singa_module *module;
    singa_tensor *const *tensors;
    size_t count;
    char name[24]; /* the last one given out for a list: any size_t fits */
};

static singa_member member_at(struct source *source, size_t index)
{
    if (source->module)
        return singa_module_member(source->module, index);
    snprintf(source->name, sizeof source->name, "%zu", index);
    return (singa_member){source->name, source->tensors[index], SINGA_PARAMETER};
}

/* ---- Groups ---- */

static bool matches(const singa_parameter_group *group, singa_member member)
{
    return member.role == SINGA_PARAMETER && fnmatch(group->pattern, member.name, 0) == 0;
}

/* The first that it matches, or else one past the last. */
static size_t group_of(const singa_recipe *recipe, singa_member member)
{
    size_t group = 0;
    while (group < recipe->group_count && !matches(&recipe->groups[group], member))
        group++;
    return group;
}

static void check_matches_something(singa_scope *scope, const singa_parameter_group *group,
                                    struct source *source)
{
    struct list names = {0};
    for (size_t index = 0; index < source->count; index++) {
        singa_member member = member_at(source, index);
        if (matches(group, member))
            return;
        if (member.role == SINGA_PARAMETER)
            list_add(&names, "%s", member.name);
    }
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "the pattern \"%s\" matches none of the parameters: %s",
               group->pattern, list_text(&names));
}

/* ---- State ---- */

/* A weight that is shared, or listed twice, must still move only once. */
static bool has_weight(const singa_optimizer *optimizer, const singa_tensor *weight)
{
    for (size_t index = 0; index < optimizer->count; index++)
        if (optimizer->states[index].tensors[0] == weight)
            return true;
    return false;
}

static void add_group(singa_scope *scope, singa_optimizer *optimizer, struct source *source,
                      size_t group)
{
    const singa_recipe *recipe = &optimizer->recipe;
    singa_parameter_group settings = {.rate_factor = 1, .weight_decay = -1};
    if (group < recipe->group_count) {
        settings = recipe->groups[group];
        check_matches_something(scope, &settings, source);
    }
    for (size_t index = 0; index < source->count; index++) {
        singa_member member = member_at(source, index);
        if (member.role != SINGA_PARAMETER || !singa_requires_grad(member.tensor) ||
            group_of(recipe, member) != group || has_weight(optimizer, member.tensor))
            continue;
        struct state *state = &optimizer->states[optimizer->count++];
        state->rate_factor = settings.rate_factor;
        state->weight_decay =
            settings.weight_decay < 0 ? recipe->weight_decay : settings.weight_decay;
        state->tensors[0] = singa_retain(member.tensor);
        for (int moment = 1; moment <= optimizer->moments; moment++)
            state->tensors[moment] = singa_retain(singa_full_like(scope, member.tensor, 0));
    }
}

static void make_state(singa_scope *scope, singa_optimizer *optimizer, struct source *source)
{
    singa_mark mark = singa_scope_mark(scope);
    for (size_t group = 0; group <= optimizer->recipe.group_count; group++)
        add_group(scope, optimizer, source, group);
    optimizer->rate =
        singa_retain(singa_full(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE, optimizer->recipe.rate));
    if (optimizer->kind->counts_steps)
        optimizer->steps = singa_retain(singa_zeros(scope, SINGA_INT64, SINGA_SCALAR_SHAPE));
    optimizer->scaler = scaler_create(scope, &optimizer->recipe);
    singa_scope_unwind(scope, mark, NULL);
}

static void set_kind(singa_optimizer *optimizer, const struct optimizer_kind *kind)
{
    singa_recipe *recipe = &optimizer->recipe;
    if (recipe->momentum > 0 && !kind->has_momentum)
        singa_log_message(SINGA_LOG_WARNING, "the momentum has no effect on %s", kind->name);
    if (recipe->epsilon < 0)
        recipe->epsilon = kind->epsilon;
    optimizer->kind = kind;
    optimizer->moments = kind->moments + (kind->has_momentum && recipe->momentum > 0) +
                         (kind->has_centering && recipe->centered);
}

/* ---- Lifetime ---- */

static singa_optimizer *create(singa_scope *scope, struct source *source,
                               const singa_recipe *recipe)
{
    singa_recipe checked;
    recipe_read(scope, &checked, recipe);
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "an optimizer cannot be made while recording");
    const struct optimizer_kind *kind = catalog_find(scope, &optimizer_catalog, checked.optimizer);
    singa_optimizer *optimizer =
        allocate(scope, 1, sizeof *optimizer + source->count * sizeof(struct state));
    if (!optimizer)
        return NULL;
    optimizer->recipe = checked;
    set_kind(optimizer, kind);
    make_state(scope, optimizer, source);
    if (failed(scope)) {
        singa_optimizer_destroy(optimizer);
        return NULL;
    }
    return optimizer;
}

singa_optimizer *singa_optimizer_create(singa_scope *scope, const singa_module *module,
                                        const singa_recipe *recipe)
{
    if (!present(scope, module, "module"))
        return NULL;
    struct source source = {.module = module};
    while (singa_module_member(module, source.count).name)
        source.count++;
    return create(scope, &source, recipe);
}

singa_optimizer *singa_optimizer_from_tensors(singa_scope *scope, singa_tensor *const *tensors,
                                              size_t count, const singa_recipe *recipe)
{
    if (!present(scope, tensors, "list of tensors"))
        return NULL;
    for (size_t index = 0; index < count; index++)
        if (!singa_requires_grad(tensors[index]))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the optimizer's tensor %zu %s", index,
                       tensors[index] ? "needs singa_set_requires_grad first" : "is NULL");
    return create(scope, &(struct source){.tensors = tensors, .count = count}, recipe);
}

void singa_optimizer_destroy(singa_optimizer *optimizer)
{
    if (!optimizer)
        return;
    for (size_t index = 0; index < optimizer->count; index++)
        for (int part = 0; part <= optimizer->moments; part++)
            singa_release(optimizer->states[index].tensors[part]);
    singa_release(optimizer->rate);
    singa_release(optimizer->steps);
    singa_release(optimizer->scaler.scale);
    singa_release(optimizer->scaler.good_steps);
    free(optimizer);
}

singa_status singa_optimizer_set_rate(singa_scope *scope, singa_optimizer *optimizer, double rate)
{
    if (!present(scope, optimizer, "optimizer"))
        return singa_scope_status(scope);
    if (!(rate >= 0 && rate <= FLT_MAX))
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the learning rate cannot be %g", rate);
    float value = (float)rate;
    return singa_write(scope, optimizer->rate, &value, sizeof value);
}

singa_tensor *singa_optimizer_loss_scale(const singa_optimizer *optimizer)
{
    return optimizer ? optimizer->scaler.scale : NULL;
}
