/* The ops of a pass over one batch, which are the same whether they run or are recorded. */
#include "autograd/backward.h"
#include "loss/loss.h"
#include "metric/metric.h"
#include "optim/optim.h"
#include "parallel/parallel.h"
#include "support.h"
#include "trainer.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <stdlib.h>

/* Only the model runs in the recipe's precision; the loss is float32. */
static singa_tensor *forward(singa_scope *scope, const singa_trainer *trainer,
                             singa_tensor *samples, singa_mode mode)
{
    singa_dtype previous = singa_set_autocast(scope, precision_dtype(scope, &trainer->recipe));
    singa_tensor *output = singa_forward(scope, trainer->model, samples, mode);
    singa_set_autocast(scope, previous);
    return output;
}

/* ---- Training ---- */

/* The most samples that go through the model at once. */
static int64_t part_size(const singa_trainer *trainer, const struct pass *pass)
{
    int64_t size = singa_tensor_size(pass->samples, 0);
    int64_t share = (trainer->recipe.batch_size - 1) / trainer->ranks + 1;
    return trainer->recipe.accumulate > 1 && size > share ? share : size;
}

/* That of the whole step, over all its parts and ranks. */
static singa_tensor *denominator_of(singa_scope *scope, const singa_trainer *trainer,
                                    const struct pass *pass, enum meaning meaning, bool is_first)
{
    if (!trainer->replica)
        return loss_denominator(scope, &trainer->recipe, meaning, pass->targets);
    if (is_first)
        sum_denominators(scope, trainer->replica,
                         loss_denominator(scope, &trainer->recipe, meaning, pass->targets));
    return trainer->replica->denominator.values;
}

/* What a part of the batch adds to the loss of the whole. */
static singa_tensor *loss_of_part(singa_scope *scope, const singa_trainer *trainer,
                                  const struct pass *pass, int64_t start, int64_t stop)
{
    const singa_recipe *recipe = &trainer->recipe;
    singa_tensor *samples = singa_slice(scope, pass->samples, 0, start, stop, 1);
    singa_tensor *targets = singa_slice(scope, pass->targets, 0, start, stop, 1);
    singa_tensor *output = forward(scope, trainer, samples, SINGA_TRAINING);
    if (recipe->loss_options->reduction == SINGA_LOSS_SUM)
        return loss_compute(scope, recipe, output, targets);
    enum meaning meaning = loss_meaning(scope, recipe, output, targets);
    singa_tensor *numerator = loss_numerator(scope, recipe, output, targets);
    return singa_div(scope, numerator, denominator_of(scope, trainer, pass, meaning, start == 0));
}

/* A replay cannot hand a gradient to a tensor whose last one the program has cleared. */
static void check_leaves(singa_scope *scope, const singa_optimizer *optimizer, singa_tensor *loss)
{
    singa_tensor **weights = allocate(scope, optimizer->count, sizeof *weights);
    if (!weights)
        return;
    for (size_t index = 0; index < optimizer->count; index++)
        weights[index] = optimizer->states[index].tensors[0];
    if (reaches_other_leaf(scope, loss, weights, optimizer->count))
        singa_fail(scope, SINGA_ERROR_STATE,
                   "the loss gives a gradient to a tensor that the trainer does not update");
    free(weights);
}

static void backward(singa_scope *scope, singa_trainer *trainer, singa_tensor *loss)
{
    if (singa_scope_is_recording(scope))
        check_leaves(scope, trainer->optimizer, loss);
    singa_optimizer_backward(scope, trainer->optimizer, loss);
}

/* Where weights are averaged, the mean of the ranks' gradients must be the whole, not their sum. */
static void backward_of_part(singa_scope *scope, singa_trainer *trainer, singa_tensor *loss)
{
    if (trainer->replica && trainer->replica->averaging)
        loss = singa_mul(scope, loss, singa_scalar(scope, trainer->ranks));
    backward(scope, trainer, loss);
}

/* Each part's activations die before the next part's are made, in a plan too. */
static singa_tensor *backward_in_parts(singa_scope *scope, singa_trainer *trainer,
                                       const struct pass *pass)
{
    int64_t size = singa_tensor_size(pass->samples, 0);
    int64_t part = part_size(trainer, pass);
    if (singa_tensor_size(pass->targets, 0) != size)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "to divide a batch, the samples %s and the targets %s need the same first axis",
                   singa_format_shape(singa_tensor_shape(pass->samples)).text,
                   singa_format_shape(singa_tensor_shape(pass->targets)).text);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *total = singa_scalar(scope, 0);
    for (int64_t start = 0, stop = 0; start < size && !failed(scope); start = stop) {
        /* Batch norm may be unable to train on a lone last sample, so it joins the part before. */
        stop = part > 1 && size - start == part + 1 ? size : start + part;
        singa_tensor *loss = loss_of_part(scope, trainer, pass, start, stop);
        backward_of_part(scope, trainer, loss);
        total = singa_add(scope, total, singa_detach(scope, loss));
        total = singa_scope_unwind(scope, mark, total);
    }
    return total;
}

static singa_tensor *backward_at_once(singa_scope *scope, singa_trainer *trainer,
                                      const struct pass *pass)
{
    singa_tensor *output = forward(scope, trainer, pass->samples, SINGA_TRAINING);
    singa_tensor *loss = loss_compute(scope, &trainer->recipe, output, pass->targets);
    backward(scope, trainer, loss);
    return singa_detach(scope, loss);
}

static void begin_step(singa_scope *scope, singa_trainer *trainer)
{
    if (trainer->optimizer->count == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "there is nothing to train: the model has no parameters, or all are frozen");
    /* A failed step, or the program itself, may have left gradients behind. */
    singa_optimizer_clear_gradients(scope, trainer->optimizer);
}

/* Returns the loss of all ranks. */
static singa_tensor *end_step(singa_scope *scope, singa_trainer *trainer, singa_tensor *loss)
{
    if (trainer->replica) {
        bool enabled = singa_set_grad_enabled(scope, false);
        loss = sum_gradients(scope, trainer->replica, loss);
        singa_set_grad_enabled(scope, enabled);
    }
    optimizer_step_unless(scope, trainer->optimizer, is_not_finite(scope, loss));
    return loss;
}

static struct results train(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    begin_step(scope, trainer);
    bool in_parts =
        trainer->replica || part_size(trainer, pass) < singa_tensor_size(pass->samples, 0);
    singa_tensor *loss =
        in_parts ? backward_in_parts(scope, trainer, pass) : backward_at_once(scope, trainer, pass);
    return (struct results){.at[RESULT_LOSS] = end_step(scope, trainer, loss)};
}

singa_tensor *pass_without_samples(singa_scope *scope, singa_trainer *trainer)
{
    singa_tensor *nothing = singa_scalar(scope, 0);
    begin_step(scope, trainer);
    if (trainer->recipe.loss_options->reduction != SINGA_LOSS_SUM)
        sum_denominators(scope, trainer->replica, nothing);
    trainer->optimizer->is_scaled = true; /* by the other ranks */
    return end_step(scope, trainer, nothing);
}

double pass_try(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    const singa_recipe *recipe = &trainer->recipe;
    singa_tensor *samples = pass->samples;
    singa_tensor *targets = pass->targets;
    int64_t part = part_size(trainer, pass);
    if (part < singa_tensor_size(samples, 0)) {
        samples = singa_slice(scope, samples, 0, 0, part, 1);
        targets = singa_slice(scope, targets, 0, 0, part, 1);
    }
    bool enabled = singa_set_grad_enabled(scope, false);
    singa_tensor *output = forward(scope, trainer, samples, SINGA_TRAINING);
    double loss = singa_item(scope, loss_numerator(scope, recipe, output, targets));
    singa_set_grad_enabled(scope, enabled);
    return loss;
}

/* ---- Scoring ---- */

static singa_tensor *as_logits(singa_scope *scope, singa_tensor *output, enum meaning meaning)
{
    if (meaning == MEANS_PROBABILITIES)
        return logits_of_probabilities(scope, output);
    if (meaning != MEANS_BINARY_PROBABILITIES)
        return output;
    output = widen(scope, output);
    singa_tensor *rest = singa_sub(scope, singa_scalar(scope, 1), output);
    return singa_log(scope, singa_div(scope, output, rest));
}

static struct results score(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    const singa_recipe *recipe = &trainer->recipe;
    singa_tensor *output = forward(scope, trainer, pass->samples, SINGA_EVALUATION);
    enum meaning meaning = loss_meaning(scope, recipe, output, pass->targets);
    struct results results = {0};
    results.at[RESULT_LOSS] = loss_numerator(scope, recipe, output, pass->targets);
    results.at[RESULT_WEIGHT] = loss_denominator(scope, recipe, meaning, pass->targets);

    bool is_binary = meaning == MEANS_BINARY_LOGITS || meaning == MEANS_BINARY_PROBABILITIES;
    if (is_binary || (are_labels_for(pass->targets, output) && singa_tensor_size(output, -1) > 1)) {
        struct tally tally = tally_predictions(scope, as_logits(scope, output, meaning),
                                               pass->targets, recipe->loss_options->ignored_label);
        results.at[RESULT_CORRECT] = tally.correct;
        results.at[RESULT_COUNTED] = tally.counted;
    }
    return results;
}

struct results pass_issue(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    bool training = pass->mode == SINGA_TRAINING;
    bool enabled = singa_set_grad_enabled(scope, training);
    bool tf32 = singa_set_tf32(scope, precision_allows_tf32(scope, &trainer->recipe));
    struct results results = training ? train(scope, trainer, pass) : score(scope, trainer, pass);
    singa_set_tf32(scope, tf32);
    singa_set_grad_enabled(scope, enabled);
    return results;
}

void trainer_measure(singa_scope *scope, const singa_trainer *trainer, singa_batch batch,
                     singa_metrics *metrics)
{
    singa_mark mark = singa_scope_mark(scope);
    bool enabled = singa_set_grad_enabled(scope, false);
    bool tf32 = singa_set_tf32(scope, precision_allows_tf32(scope, &trainer->recipe));
    singa_tensor *output = forward(scope, trainer, batch.samples, SINGA_EVALUATION);
    singa_set_tf32(scope, tf32);
    if (metrics->of_classes)
        output =
            as_logits(scope, output, loss_meaning(scope, &trainer->recipe, output, batch.targets));
    singa_metrics_add(scope, metrics, output, batch.targets);
    singa_set_grad_enabled(scope, enabled);
    singa_scope_unwind(scope, mark, NULL);
}
