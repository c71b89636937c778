/* Running one batch, eagerly or through a small cache of plans. Both ways issue the same ops. */
#include "trainer.h"
#include "loss/loss.h"
#include "optim/optim.h"
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <singa/autograd.h>
#include <stdlib.h>

/* ---- The ops of a pass ---- */

/* x - x is 0 for a finite x, and NaN for any other. */
static singa_tensor *is_not_finite(singa_scope *scope, singa_tensor *x)
{
    return singa_ne(scope, singa_sub(scope, x, x), singa_scalar(scope, 0));
}

static struct results issue(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    bool training = pass->mode == SINGA_TRAINING;
    bool enabled = singa_set_grad_enabled(scope, training);
    /* A failed step, or the program itself, may have left gradients behind. */
    if (training)
        optimizer_clear_gradients(scope, trainer->optimizer);

    singa_tensor *output = singa_forward(scope, trainer->model, pass->samples, pass->mode);
    singa_tensor *loss = loss_compute(scope, &trainer->recipe, output, pass->targets);
    struct results results = {.loss = singa_detach(scope, loss)};
    if (training) {
        singa_backward(scope, loss);
        optimizer_step_unless(scope, trainer->optimizer, is_not_finite(scope, results.loss));
    } else if (are_labels_for(pass->targets, output) && singa_tensor_size(output, -1) > 1) {
        results.accuracy = singa_accuracy(scope, output, pass->targets);
    }
    singa_set_grad_enabled(scope, enabled);
    return results;
}

/* ---- The cache ---- */

static void forget(struct pass *pass)
{
    singa_plan_destroy(pass->plan);
    singa_release(pass->results.loss);
    singa_release(pass->results.accuracy);
    singa_release(pass->samples);
    singa_release(pass->targets);
    *pass = (struct pass){0};
}

static void record(singa_scope *scope, singa_trainer *trainer, struct pass *pass)
{
    if (singa_record_begin(scope) != SINGA_OK)
        return;
    struct results results = issue(scope, trainer, pass);
    pass->results.loss = singa_retain(results.loss);
    pass->results.accuracy = singa_retain(results.accuracy);
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = trainer->recipe.poison;
    pass->plan = singa_record_end(scope, &options);
}

static singa_tensor *make_input(singa_scope *scope, const singa_tensor *like)
{
    return singa_retain(singa_empty(scope, singa_tensor_dtype(like), singa_tensor_shape(like)));
}

static bool holds(const singa_tensor *input, const singa_tensor *given)
{
    return input && singa_tensor_dtype(input) == singa_tensor_dtype(given) &&
           same_shape(singa_tensor_shape(input), singa_tensor_shape(given));
}

/* The pass for this batch, made in place of the least recently used if need be. */
static struct pass *find_pass(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                              singa_mode mode)
{
    struct pass *oldest = trainer->passes;
    for (struct pass *pass = trainer->passes; pass < trainer->passes + MAX_PASSES; pass++) {
        if (pass->mode == mode && holds(pass->samples, batch.samples) &&
            holds(pass->targets, batch.targets))
            return pass;
        if (pass->last_use < oldest->last_use)
            oldest = pass;
    }
    forget(oldest);
    oldest->mode = mode;
    oldest->samples = make_input(scope, batch.samples);
    oldest->targets = make_input(scope, batch.targets);
    if (!trainer->recipe.eager)
        record(scope, trainer, oldest);
    if (!failed(scope))
        return oldest;
    forget(oldest);
    return NULL;
}

/* ---- One batch ---- */

/* Undoes float32's rounding of a share of the labels, none of which a data set ignores. */
static double exact_share(double share, const singa_tensor *labels)
{
    double count = (double)singa_tensor_count(labels);
    return round(share * count) / count;
}

static singa_scores run(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                        singa_mode mode)
{
    singa_scores scores = {.samples = batch.size, .loss = NAN, .accuracy = NAN};
    if (failed(scope))
        return scores;
    singa_mark mark = singa_scope_mark(scope);
    struct pass *pass = find_pass(scope, trainer, batch, mode);
    if (pass) {
        pass->last_use = ++trainer->uses;
        bool enabled = singa_set_grad_enabled(scope, false);
        singa_assign(scope, pass->samples, batch.samples);
        singa_assign(scope, pass->targets, batch.targets);
        singa_set_grad_enabled(scope, enabled);

        struct results results = pass->results;
        if (pass->plan)
            singa_replay(scope, pass->plan);
        else
            results = issue(scope, trainer, pass);
        scores.loss = singa_item(scope, results.loss);
        if (results.accuracy)
            scores.accuracy = exact_share(singa_item(scope, results.accuracy), batch.targets);
    }
    singa_scope_unwind(scope, mark, NULL);
    return scores;
}

singa_scores trainer_score(singa_scope *scope, singa_trainer *trainer, singa_batch batch)
{
    return run(scope, trainer, batch, SINGA_EVALUATION);
}

double trainer_step(singa_scope *scope, singa_trainer *trainer, singa_batch batch, int64_t length)
{
    if (failed(scope))
        return NAN;
    singa_recipe recipe = trainer->recipe;
    recipe.steps = length;
    double rate = schedule_rate(scope, &recipe, trainer->steps);
    singa_optimizer_set_rate(scope, trainer->optimizer, rate);
    double loss = run(scope, trainer, batch, SINGA_TRAINING).loss;
    if (!isfinite(loss)) {
        singa_fail(scope, SINGA_ERROR_NUMERIC,
                   "the loss is %s; try a lower learning rate or clipping, and check the data for "
                   "values that are not finite",
                   isnan(loss) ? "NaN" : "infinite");
        singa_fail_context(scope, "step %" PRId64, trainer->steps + 1);
        return NAN;
    }
    trainer->steps++;
    trainer->loss = loss;
    trainer->rate = rate;
    return loss;
}

double singa_train_step(singa_scope *scope, singa_trainer *trainer, singa_tensor *samples,
                        singa_tensor *targets)
{
    if (!present(scope, trainer, "trainer") || !present(scope, samples, "tensor of samples") ||
        !present(scope, targets, "tensor of targets"))
        return NAN;
    singa_batch batch = {samples, targets, singa_tensor_size(samples, 0)};
    if (singa_tensor_count(samples) == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the batch is empty");
    return trainer_step(scope, trainer, batch, trainer->recipe.steps);
}

/* ---- Lifetime ---- */

singa_trainer *singa_trainer_create(singa_scope *scope, singa_module *model,
                                    const singa_recipe *recipe)
{
    singa_trainer *trainer = allocate(scope, 1, sizeof *trainer);
    if (!trainer)
        return NULL;
    trainer->model = model;
    trainer->loss = NAN;
    recipe_read(scope, &trainer->recipe, recipe);
    trainer->optimizer = singa_optimizer_create(scope, model, recipe);
    if (trainer->optimizer)
        return trainer;
    free(trainer);
    return NULL;
}

void singa_trainer_destroy(singa_trainer *trainer)
{
    if (!trainer)
        return;
    for (int index = 0; index < MAX_PASSES; index++)
        forget(&trainer->passes[index]);
    singa_optimizer_destroy(trainer->optimizer);
    free(trainer);
}
