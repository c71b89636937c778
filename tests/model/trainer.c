/* The trainer: replay against eager execution, the fit loop, evaluation, and how a run fails. */
#include "fixture.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS = 32 };

struct run {
    singa_module *net;
    singa_trainer *trainer;
    int64_t stop_at;
    int count;
    singa_progress seen[MOST_STEPS];
    singa_scores tests[MOST_STEPS];
};

static bool watch(void *user, const singa_progress *progress)
{
    struct run *run = user;
    if (!CHECK(run->count < MOST_STEPS))
        return false;
    if (progress->test)
        run->tests[run->count] = *progress->test;
    run->seen[run->count++] = *progress;
    return progress->step != run->stop_at;
}

/* It has everything that a plan could freeze by mistake. */
static singa_recipe full_recipe(const char *optimizer)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = optimizer;
    recipe.rate = 0.02;
    recipe.momentum = strcmp(optimizer, "nesterov") == 0 ? 0.9 : 0;
    recipe.weight_decay = 0.01;
    recipe.clip = 1.5;
    recipe.schedule = "cosine";
    recipe.warmup = 3;
    recipe.epochs = 3;
    recipe.batch_size = 16;
    return recipe;
}

static struct run start(const singa_recipe *recipe)
{
    singa_module *net = small_net(1, CLASSES);
    return (struct run){.net = net, .trainer = singa_trainer_create(scope, net, recipe)};
}

static void end(struct run *run)
{
    singa_trainer_destroy(run->trainer);
    singa_module_destroy(run->net);
}

static struct run fitted(const singa_recipe *recipe, const singa_dataset *data)
{
    struct run run = start(recipe);
    singa_fit(scope, run.trainer, data, watch, &run);
    return run;
}

static void check_same_runs(const struct run *first, const struct run *second)
{
    CHECK(same_tensors(first->net, second->net));
    CHECK_EQUAL(first->count, second->count);
    for (int index = 0; index < first->count; index++) {
        CHECK_NEAR(first->seen[index].loss, second->seen[index].loss, 0);
        CHECK_NEAR(first->tests[index].loss, second->tests[index].loss, 0);
        CHECK_NEAR(first->tests[index].accuracy, second->tests[index].accuracy, 0);
    }
}

static void replay_gives_the_bits_of_eager_execution(void)
{
    singa_dataset *data = striped_dataset(16 * 4 + 5, 16 + 3);
    const char *const optimizers[] = {"nesterov", "adamw"};
    for (size_t index = 0; index < COUNT_OF(optimizers); index++) {
        singa_recipe recipe = full_recipe(optimizers[index]);
        recipe.eager = true;
        struct run eager = fitted(&recipe, data);
        CHECK_EQUAL(eager.count, 15);
        CHECK(eager.seen[13].loss < eager.seen[0].loss / 2);
        recipe.eager = false;
        for (int poison = 0; poison <= 1; poison++) {
            recipe.poison = poison;
            struct run replayed = fitted(&recipe, data);
            check_same_runs(&replayed, &eager);
            end(&replayed);
        }
        end(&eager);
    }
    singa_dataset_close(data);
}

/* More batch sizes than the cache holds, twice over, against a loop that uses no trainer. */
static void steps_of_many_shapes_equal_a_loop_by_hand(void)
{
    enum { SIZES = 11, STEPS = 2 * SIZES };
    singa_batch batches[STEPS];
    double losses[STEPS];
    singa_recipe recipe = full_recipe("adamw");
    recipe.steps = STEPS;
    struct run run = start(&recipe);
    for (int step = 0; step < STEPS; step++) {
        batches[step] = striped_images(2 + step % SIZES);
        losses[step] =
            singa_train_step(scope, run.trainer, batches[step].samples, batches[step].targets);
    }

    singa_module *net = small_net(1, CLASSES);
    singa_optimizer *optimizer = singa_optimizer_create(scope, net, &recipe);
    for (int step = 0; step < STEPS; step++) {
        singa_tensor *logits = singa_forward(scope, net, batches[step].samples, SINGA_TRAINING);
        singa_tensor *loss = singa_cross_entropy(scope, logits, batches[step].targets);
        singa_backward(scope, loss);
        singa_optimizer_set_rate(scope, optimizer, singa_scheduled_rate(scope, &recipe, step));
        singa_optimizer_step(scope, optimizer);
        CHECK_NEAR(losses[step], singa_item(scope, loss), 0);
    }
    CHECK(same_tensors(run.net, net));
    singa_optimizer_destroy(optimizer);
    singa_module_destroy(net);
    end(&run);
}

static void progress_and_the_report_tell_the_run(void)
{
    singa_dataset *data = striped_dataset(16 * 2 + 5, 20);
    singa_recipe recipe = full_recipe("adamw");
    recipe.steps = 8;
    struct run run = start(&recipe);
    const singa_trainer_report *report = singa_fit(scope, run.trainer, data, watch, &run);
    CHECK_EQUAL(run.count, 8);
    int faster = 0;
    int slower = 0;
    for (int index = 0; report && index < run.count; index++) {
        const singa_progress *progress = &run.seen[index];
        CHECK(progress->step == index + 1 && progress->steps == 8);
        CHECK(progress->epoch == index / 3 + 1 && progress->epochs == 3);
        CHECK_EQUAL(progress->batch_size, index % 3 == 2 ? 5 : 16);
        CHECK_EQUAL(progress->epoch_ended, index % 3 == 2 || index == 7);
        CHECK_EQUAL(run.tests[index].samples, progress->epoch_ended ? 20 : 0);
        CHECK_NEAR(progress->rate, singa_scheduled_rate(scope, &recipe, index), 0);
        faster += progress->seconds <= report->step_seconds;
        slower += progress->seconds >= report->step_seconds;
    }
    CHECK(faster >= 4 && slower >= 4);
    CHECK(report && report->steps == 8 && !report->stopped && report->loss == run.seen[7].loss);
    CHECK(report && report->test && report->test->loss == run.tests[7].loss);
    end(&run);
    singa_dataset_close(data);
}

static void a_stopped_run_goes_on_to_the_same_bits(void)
{
    singa_dataset *data = striped_dataset(16 * 4 + 5, 10);
    singa_recipe recipe = full_recipe("adamw");
    struct run whole = fitted(&recipe, data);
    struct run parts = start(&recipe);
    parts.stop_at = 7;
    const singa_trainer_report *report = singa_fit(scope, parts.trainer, data, watch, &parts);
    CHECK(report && report->stopped && report->steps == 7 && !report->test);
    singa_fit(scope, parts.trainer, data, watch, &parts);
    check_same_runs(&parts, &whole);

    recipe.seed = 9;
    struct run reordered = fitted(&recipe, data);
    CHECK(!same_tensors(reordered.net, whole.net));
    end(&reordered);
    end(&parts);
    end(&whole);
    singa_dataset_close(data);
}

static void no_steps_and_no_evaluation_are_honoured(void)
{
    singa_dataset *data = striped_dataset(20, 10);
    singa_recipe recipe = full_recipe("sgd");
    recipe.steps = 0;
    singa_module *initial = small_net(1, CLASSES);
    for (int evaluate = 0; evaluate <= 1; evaluate++) {
        recipe.evaluate = evaluate;
        struct run run = start(&recipe);
        const singa_trainer_report *report = singa_fit(scope, run.trainer, data, watch, &run);
        CHECK(report && report->steps == 0 && isnan(report->loss) && isnan(report->step_seconds));
        CHECK(report && (report->test != NULL) == evaluate);
        CHECK(run.count == 0 && same_tensors(run.net, initial));
        end(&run);
    }
    singa_module_destroy(initial);
    singa_dataset_close(data);
}

static void evaluation_weights_batches_by_their_size(void)
{
    enum { SAMPLES = 16 + 3 };
    singa_batch all = striped_images(SAMPLES);
    singa_dataset *data = singa_dataset_from_tensors(scope, all.samples, all.targets, NULL, NULL);
    singa_recipe recipe = full_recipe("sgd");
    struct run run = start(&recipe);
    struct values logits = values_of(singa_predict(scope, run.net, all.samples));
    struct values labels = values_of(all.targets);
    double loss = 0;
    double accuracy = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        const double *row = &logits.at[sample * CLASSES];
        double chosen = row[(int)labels.at[sample]];
        loss += (log(exp(row[0]) + exp(row[1]) + exp(row[2])) - chosen) / SAMPLES;
        accuracy += (chosen == fmax(row[0], fmax(row[1], row[2]))) / (double)SAMPLES;
    }
    const singa_scores *scores = singa_evaluate(scope, run.trainer, data, SINGA_SPLIT_TRAIN);
    CHECK(scores && scores->samples == SAMPLES);
    CHECK(scores && fabs(scores->loss - loss) < 1e-6 && fabs(scores->accuracy - accuracy) < 1e-14);
    CHECK(!singa_evaluate(scope, run.trainer, data, SINGA_SPLIT_TEST));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "test");
    end(&run);
    singa_dataset_close(data);
}

static void a_wholly_frozen_model_is_named(void)
{
    singa_module *net = small_net(1, CLASSES);
    singa_module_freeze(scope, net, "*", true);
    singa_trainer *trainer = singa_trainer_create(scope, net, NULL);
    CHECK_OK(scope);
    singa_batch batch = striped_images(4);
    CHECK(isnan(singa_train_step(scope, trainer, batch.samples, batch.targets)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "all are frozen");
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

static singa_tensor *absolute_error(singa_scope *own, void *user, singa_tensor *output,
                                    singa_tensor *targets)
{
    singa_tensor *error = singa_abs(own, singa_sub(own, output, targets));
    return *(bool *)user ? singa_mean(own, error, SINGA_ALL_AXES, false) : error;
}

/* y = 2 x - 1, with the default loss and then with a program's own. */
static void regression_finds_a_line(void)
{
    singa_tensor *x = random_tensor(SINGA_SHAPE(32, 1));
    singa_tensor *y = singa_sub(scope, singa_add(scope, x, x), singa_scalar(scope, 1));
    singa_dataset *data = singa_dataset_from_tensors(scope, x, y, x, y);
    bool reduces = true;
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.3;
    recipe.schedule = "cosine";
    recipe.epochs = 200;
    recipe.custom_loss_user = &reduces;
    for (int custom = 0; custom <= 1; custom++) {
        recipe.custom_loss = custom ? absolute_error : NULL;
        singa_module *net = singa_linear_layer(scope, 1, 1, true);
        singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
        const singa_trainer_report *report = singa_fit(scope, trainer, data, NULL, NULL);
        CHECK(report && report->test->loss < 1e-3 && isnan(report->test->accuracy));
        CHECK_NEAR(values_named(net, "weight").at[0], 2, 1e-2);
        CHECK_NEAR(values_named(net, "bias").at[0], -1, 1e-2);
        singa_trainer_destroy(trainer);
        singa_module_destroy(net);
    }
    singa_dataset_close(data);

    reduces = false;
    singa_module *net = singa_linear_layer(scope, 1, 1, true);
    recipe.steps = 1;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_train_step(scope, trainer, x, y);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the custom loss must be one value, not [32, 1]");
    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
}

/* One net meets two bad batches and a bad shape, and must end as one that never did. */
static void a_failed_step_is_named_and_changes_nothing(void)
{
    singa_tensor *x = random_tensor(SINGA_SHAPE(4, 2));
    singa_tensor *y = random_tensor(SINGA_SHAPE(4, 1));
    singa_recipe recipe = full_recipe("adamw");
    recipe.steps = 10;
    for (int eager = 0; eager <= 1; eager++) {
        recipe.eager = eager;
        struct run runs[2];
        for (int disturbed = 0; disturbed <= 1; disturbed++) {
            singa_seed(scope, 1);
            singa_module *net = singa_linear_layer(scope, 2, 1, true);
            singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
            singa_train_step(scope, trainer, x, y);
            singa_train_step(scope, trainer, x, y);
            if (disturbed) {
                CHECK(isnan(singa_train_step(scope, trainer, singa_full_like(scope, x, NAN), y)));
                CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 3: the loss is NaN");
                singa_train_step(scope, trainer, x, singa_full_like(scope, y, 1e30));
                CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 3: the loss is infinite");
                singa_train_step(scope, trainer, x, x);
                CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "step 3: mse: ");
            }
            singa_train_step(scope, trainer, x, y);
            runs[disturbed] = (struct run){.net = net, .trainer = trainer};
        }
        CHECK(same_tensors(runs[0].net, runs[1].net));
        end(&runs[0]);
        end(&runs[1]);
    }
}

static void predictions_that_are_nan_score_nothing_and_stop_a_fit(void)
{
    singa_dataset *data = striped_dataset(20, 10);
    singa_recipe recipe = full_recipe("sgd");
    struct run run = start(&recipe);
    singa_init_constant(scope, singa_module_tensor(run.net, "head.bias"), NAN);
    const singa_scores *scores = singa_evaluate(scope, run.trainer, data, SINGA_SPLIT_TEST);
    CHECK(scores && scores->accuracy == 0 && isnan(scores->loss));
    CHECK(!singa_fit(scope, run.trainer, data, watch, &run));
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 1: ");
    CHECK_EQUAL(run.count, 0);
    end(&run);
    singa_dataset_close(data);
}

static void a_lone_last_sample_is_left_out_only_if_it_must_be(void)
{
    singa_dataset *data = striped_dataset(16 * 2 + 1, 16 + 1);
    singa_recipe recipe = full_recipe("sgd");
    singa_module *mlp = singa_zoo_model(scope, "mlp", SINGA_SHAPE(1, SIDE, SIDE), CLASSES, NULL);
    struct run plain = {.net = mlp, .trainer = singa_trainer_create(scope, mlp, &recipe)};
    singa_fit(scope, plain.trainer, data, watch, &plain);
    CHECK(plain.count == 9 && plain.seen[2].batch_size == 1 && !warnings[0]);
    end(&plain);

    struct run replayed = fitted(&recipe, data);
    CHECK(replayed.count == 6 && replayed.tests[5].samples == 17);
    CHECK_CONTAINS(warnings, "it is left out");
    recipe.eager = true;
    struct run eager = fitted(&recipe, data);
    check_same_runs(&replayed, &eager);
    end(&replayed);
    end(&eager);

    recipe.batch_size = 1;
    struct run hopeless = fitted(&recipe, data);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "step 1: layer 2 (batch_norm): ");
    end(&hopeless);
    singa_dataset_close(data);
}

int main(void)
{
    TEST(replay_gives_the_bits_of_eager_execution);
    TEST(steps_of_many_shapes_equal_a_loop_by_hand);
    TEST(progress_and_the_report_tell_the_run);
    TEST(a_stopped_run_goes_on_to_the_same_bits);
    TEST(no_steps_and_no_evaluation_are_honoured);
    TEST(evaluation_weights_batches_by_their_size);
    TEST(a_wholly_frozen_model_is_named);
    TEST(regression_finds_a_line);
    TEST(a_failed_step_is_named_and_changes_nothing);
    TEST(predictions_that_are_nan_score_nothing_and_stop_a_fit);
    TEST(a_lone_last_sample_is_left_out_only_if_it_must_be);
    return tap_finish();
}
