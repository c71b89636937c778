/* Running one batch, eagerly or through a small cache of plans. Both ways issue the same ops. */
#include "trainer.h"
#include "loss/loss.h"
#include "module/weights.h"
#include "optim/optim.h"
#include "parallel/parallel.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <singa/autograd.h>
#include <singa/extend.h>
#include <stdlib.h>
#include <string.h>

/* ---- The cache ---- */

static void forget(struct pass *pass)
{
    singa_plan_destroy(pass->plan);
    for (int index = 0; index < RESULT_COUNT; index++)
        singa_release(pass->results.at[index]);
    singa_release(pass->samples);
    singa_release(pass->targets);
    singa_release(pass->premises.random_state);
    free(pass->premises.requires_grad);
    *pass = (struct pass){0};
}

static void note_premises(singa_scope *scope, const singa_module *model, struct premises *premises)
{
    size_t count = count_members(model);
    premises->refreshes = weights_refreshes(model);
    premises->requires_grad = allocate(scope, count, sizeof *premises->requires_grad);
    for (size_t index = 0; premises->requires_grad && index < count; index++)
        premises->requires_grad[index] =
            singa_requires_grad(singa_module_member(model, index).tensor);
}

static bool is_stale(singa_scope *scope, const singa_module *model, const struct pass *pass)
{
    const struct premises *premises = &pass->premises;
    if (!pass->plan)
        return false;
    if (premises->random_state && premises->random_state != singa_random_state(scope))
        return true;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        if (singa_requires_grad(member.tensor) != premises->requires_grad[index])
            return true;
    return premises->refreshes != weights_refreshes(model);
}

static void record(singa_scope *scope, singa_trainer *trainer, struct pass *pass)
{
    note_premises(scope, trainer->model, &pass->premises);
    singa_tensor *random_state = singa_random_state(scope);
    uint64_t undrawn = singa_tensor_version(random_state);
    if (singa_recording_begin(scope) != SINGA_OK)
        return;
    struct results results = pass_issue(scope, trainer, pass);
    if (singa_tensor_version(random_state) != undrawn)
        pass->premises.random_state = singa_retain(random_state);
    for (int index = 0; index < RESULT_COUNT; index++)
        pass->results.at[index] = singa_retain(results.at[index]);
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = trainer->recipe.poison;
    pass->plan = singa_recording_end(scope, &options);
    /* The step needs what no plan can do. Any other such error will come again without one. */
    if (singa_scope_status(scope) == SINGA_ERROR_STATE) {
        if (!trainer->has_lost_plan)
            singa_log_message(SINGA_LOG_WARNING, "running op by op, without a plan: %s",
                              singa_scope_error(scope));
        trainer->has_lost_plan = true;
        singa_scope_clear_error(scope);
    }
}

static singa_tensor *make_input(singa_scope *scope, singa_tensor *first, enum origin origin)
{
    if (origin == FROM_LOADER)
        return singa_retain(first);
    return singa_retain(singa_empty(scope, singa_tensor_dtype(first), singa_tensor_shape(first)));
}

static void fill_input(singa_scope *scope, singa_tensor *input, singa_tensor *given)
{
    if (input != given)
        singa_assign(scope, input, given);
}

static bool holds(const singa_tensor *input, const singa_tensor *given)
{
    return input && singa_tensor_dtype(input) == singa_tensor_dtype(given) &&
           same_shape(singa_tensor_shape(input), singa_tensor_shape(given));
}

/* The pass for this batch, made if need be in place of a stale one or the least recently used. */
static struct pass *find_pass(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                              enum origin origin, singa_mode mode)
{
    struct pass *oldest = trainer->passes;
    for (struct pass *pass = trainer->passes; pass < trainer->passes + MAX_PASSES; pass++) {
        if (pass->mode == mode && holds(pass->samples, batch.samples) &&
            holds(pass->targets, batch.targets)) {
            if (!is_stale(scope, trainer->model, pass))
                return pass;
            oldest = pass;
            break;
        }
        if (pass->last_use < oldest->last_use)
            oldest = pass;
    }
    forget(oldest);
    oldest->mode = mode;
    oldest->samples = make_input(scope, batch.samples, origin);
    oldest->targets = make_input(scope, batch.targets, origin);
    if (!trainer->recipe.eager)
        record(scope, trainer, oldest);
    if (!failed(scope))
        return oldest;
    forget(oldest);
    return NULL;
}

/* ---- One batch ---- */

static struct readings run(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                           enum origin origin, singa_mode mode)
{
    struct readings readings = {{NAN, NAN, NAN, NAN}};
    if (failed(scope))
        return readings;
    singa_mark mark = singa_scope_mark(scope);
    struct pass *pass = find_pass(scope, trainer, batch, origin, mode);
    if (pass) {
        pass->last_use = ++trainer->uses;
        bool enabled = singa_set_grad_enabled(scope, false);
        fill_input(scope, pass->samples, batch.samples);
        fill_input(scope, pass->targets, batch.targets);
        singa_set_grad_enabled(scope, enabled);

        struct results results = pass->results;
        if (pass->plan)
            singa_replay(scope, pass->plan);
        else
            results = pass_issue(scope, trainer, pass);
        for (int index = 0; index < RESULT_COUNT; index++)
            if (results.at[index])
                readings.at[index] = singa_item(scope, results.at[index]);
    }
    singa_scope_unwind(scope, mark, NULL);
    return readings;
}

struct readings trainer_score(singa_scope *scope, singa_trainer *trainer, singa_batch batch)
{
    return run(scope, trainer, batch, FROM_LOADER, SINGA_EVALUATION);
}

static double train_on(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                       enum origin origin)
{
    if (batch.size > 0 || !trainer->replica)
        return run(scope, trainer, batch, origin, SINGA_TRAINING).at[RESULT_LOSS];
    trainer->uses++;
    singa_mark mark = singa_scope_mark(scope);
    double loss = singa_item(scope, pass_without_samples(scope, trainer));
    singa_scope_unwind(scope, mark, NULL);
    return loss;
}

/* What to do about a loss that is not finite. */
static const char *advice_for(const singa_recipe *recipe)
{
    if (!recipe->custom_loss && recipe->loss && strcmp(recipe->loss, "bce") == 0)
        return "bce needs outputs from 0 to 1, so use bce-with-logits unless the model ends in a "
               "sigmoid; if it does, check the data for values that are not finite";
    return "try a lower learning rate or clipping, and check the data for values that are not "
           "finite, or a batch whose labels are all ignored";
}

double trainer_step(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                    enum origin origin, int64_t length)
{
    if (failed(scope))
        return NAN;
    best_leave(scope, trainer);
    singa_recipe recipe = trainer->recipe;
    recipe.steps = length;
    double rate = schedule_rate(scope, &recipe, trainer->place.steps);
    singa_optimizer_set_rate(scope, trainer->optimizer, rate);
    replica_begin_step(scope, trainer->replica, trainer->place.steps);
    double loss = train_on(scope, trainer, batch, origin);
    /* The shapes in such an error are a share's, which the user never chose. */
    if (trainer->replica && singa_scope_status(scope) == SINGA_ERROR_ARGUMENT)
        singa_fail_context(scope, "on a share of the batch, which %d ranks divide", trainer->ranks);
    if (!isfinite(loss)) {
        singa_fail(scope, SINGA_ERROR_NUMERIC, "the loss is %s; %s",
                   isnan(loss) ? "NaN" : "infinite", advice_for(&trainer->recipe));
        singa_fail_context(scope, "step %" PRId64, trainer->place.steps + 1);
        return NAN;
    }
    saver_confirm(trainer->saver);
    replica_end_step(scope, trainer->replica, trainer->place.steps);
    trainer->place.steps++;
    trainer->place.loss = loss;
    trainer->place.rate = rate;
    trainer->place.batch_size = batch.total;
    trainer->place.is_unreported = false;
    trainer->unchecked_use = trainer->uses;
    return loss;
}

double singa_train_step(singa_scope *scope, singa_trainer *trainer, singa_tensor *samples,
                        singa_tensor *targets)
{
    if (!present(scope, trainer, "trainer") || !present(scope, samples, "tensor of samples") ||
        !present(scope, targets, "tensor of targets"))
        return NAN;
    int64_t size = singa_tensor_size(samples, 0);
    singa_batch batch = {samples, targets, size, size};
    if (singa_tensor_count(samples) == 0 && !(trainer->replica && size == 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the batch is empty");
    return trainer_step(scope, trainer, batch, FROM_CALLER, trainer->recipe.steps);
}

/* ---- Lifetime ---- */

void trainer_move(singa_trainer *trainer, struct place place, singa_tensor **best)
{
    copies_destroy(trainer->model, trainer->best);
    copies_destroy(trainer->model, trainer->latest);
    saver_forget_trainer(trainer->saver);
    trainer->place = place;
    trainer->best = best;
    trainer->latest = NULL;
    trainer->unchecked_use = 0;
}

static void keep_loss_options(singa_scope *scope, singa_trainer *trainer)
{
    singa_recipe *recipe = &trainer->recipe;
    singa_loss_options *options = &trainer->loss_options;
    *options = loss_options_read(scope, "the loss", HAS_EVERY_OPTION, recipe->loss_options);
    if (options->reduction == SINGA_LOSS_NONE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a trainer needs the mean or the sum of its loss");
    singa_retain(options->weight);
    singa_retain(options->positive_weight);
    recipe->loss_options = options;
}

singa_trainer *singa_trainer_create(singa_scope *scope, singa_module *model,
                                    const singa_recipe *recipe)
{
    singa_trainer *trainer = allocate(scope, 1, sizeof *trainer);
    if (!trainer)
        return NULL;
    trainer->model = model;
    trainer->place = (struct place){.loss = NAN, .best_loss = INFINITY};
    recipe_read(scope, &trainer->recipe, recipe);
    keep_loss_options(scope, trainer);
    trainer->optimizer = singa_optimizer_create(scope, model, recipe);
    trainer->replica = trainer->optimizer ? replica_create(scope, trainer) : NULL;
    trainer->rank = trainer->replica ? trainer->replica->team.rank : 0;
    trainer->ranks = trainer->replica ? trainer->replica->team.size : 1;
    if (!failed(scope))
        return trainer;
    singa_trainer_destroy(trainer);
    return NULL;
}

void singa_trainer_destroy(singa_trainer *trainer)
{
    if (!trainer)
        return;
    saver_forget_trainer(trainer->saver);
    for (int index = 0; index < MAX_PASSES; index++)
        forget(&trainer->passes[index]);
    copies_destroy(trainer->model, trainer->best);
    copies_destroy(trainer->model, trainer->latest);
    replica_destroy(trainer->replica);
    singa_optimizer_destroy(trainer->optimizer);
    singa_release(trainer->loss_options.weight);
    singa_release(trainer->loss_options.positive_weight);
    free(trainer);
}
