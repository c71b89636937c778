/* The validation split: the best epoch, patience, and a stop in the middle of scoring. */
#include "run.h"

enum { SAMPLES = 64, FEATURES = 20, EPOCHS = 16, STEPS_IN_EPOCH = 3 };

/* The targets are noise, so the validation loss soon rises. */
static singa_dataset *noise(void)
{
    enter_scratch_folder();
    singa_named_tensor arrays[] = {{"x", random_tensor(SINGA_SHAPE(SAMPLES, FEATURES))},
                                   {"y", random_tensor(SINGA_SHAPE(SAMPLES, 1))},
                                   {"x_test", random_tensor(SINGA_SHAPE(10, FEATURES))},
                                   {"y_test", random_tensor(SINGA_SHAPE(10, 1))}};
    singa_save_npz(scope, "noise.npz", arrays, COUNT_OF(arrays));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.validation = 0.375;
    return singa_dataset_open(scope, "noise.npz", &options);
}

static singa_module *linear_net(uint64_t seed)
{
    singa_seed(scope, seed);
    singa_module *net = singa_linear_layer(scope, FEATURES, 1, true);
    /* Unlearning this makes the first epochs gains. */
    singa_init_constant(scope, singa_module_tensor(net, "bias"), 0.6);
    return net;
}

static singa_recipe overfitting(bool keep_best, int64_t patience)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.1;
    recipe.batch_size = 16;
    recipe.epochs = EPOCHS;
    recipe.keep_best = keep_best;
    recipe.patience = patience;
    return recipe;
}

static int64_t lowest_epoch(const struct run *run, int64_t epochs)
{
    int64_t lowest = 1;
    for (int64_t epoch = 2; epoch <= epochs; epoch++)
        if (run->validation_losses[epoch] < run->validation_losses[lowest])
            lowest = epoch;
    return lowest;
}

static void the_best_epoch_is_kept_through_a_resume_and_a_longer_run(void)
{
    singa_dataset *data = noise();
    singa_recipe recipe = overfitting(false, 0);
    struct run plain = run_begin(linear_net(1), &recipe, data);
    int64_t best = run_until(&plain, 0).best_epoch;
    CHECK(best == lowest_epoch(&plain, EPOCHS) && best < EPOCHS - 2);
    struct run halted = run_begin(linear_net(1), &recipe, data);
    singa_trainer_report then = run_until(&halted, best * STEPS_IN_EPOCH);

    recipe = overfitting(true, 0);
    recipe.epochs = EPOCHS - 2;
    struct run shorter = run_begin(linear_net(1), &recipe, data);
    run_until(&shorter, 0);
    CHECK(same_tensors(shorter.net, halted.net));
    run_save(&shorter);

    recipe.epochs = EPOCHS;
    struct run longer = run_begin(linear_net(2), &recipe, data);
    CHECK(run_load(&longer));
    singa_trainer_report report = run_until(&longer, 0);
    CHECK(longer.validation_losses[EPOCHS] == plain.validation_losses[EPOCHS]);
    CHECK(report.best_epoch == best && same_tensors(longer.net, halted.net));
    CHECK(report.test && then.test && report.test->loss == then.test->loss);
    CHECK(report.validation && report.validation->loss == plain.validation_losses[best]);
    run_end(&plain);
    run_end(&halted);
    run_end(&shorter);
    run_end(&longer);
    singa_dataset_close(data);
}

static void patience_is_not_renewed_by_a_resume(void)
{
    enum { PATIENCE = 3 };
    singa_dataset *data = noise();
    singa_recipe recipe = overfitting(false, PATIENCE);
    struct run whole = run_begin(linear_net(1), &recipe, data);
    singa_trainer_report report = run_until(&whole, 0);
    int64_t epochs = report.steps / STEPS_IN_EPOCH;
    CHECK(report.out_of_patience && epochs == lowest_epoch(&whole, epochs) + PATIENCE);

    struct run first = run_begin(linear_net(1), &recipe, data);
    run_until(&first, report.steps - 2);
    run_save(&first);
    for (int64_t steps_left = 2; steps_left >= 0; steps_left -= 2) {
        struct run next = run_begin(linear_net(2), &recipe, data);
        CHECK(run_load(&next) && run_until(&next, 0).out_of_patience);
        CHECK(next.calls == steps_left && same_tensors(next.net, whole.net));
        run_save(&next);
        run_end(&next);
    }
    run_end(&whole);
    run_end(&first);
    singa_dataset_close(data);
}

static void both_need_a_validation_split(void)
{
    singa_dataset *data = striped_dataset(20, 10);
    for (int patience = 0; patience <= 1; patience++) {
        singa_recipe recipe = overfitting(!patience, patience);
        struct run run = run_begin(small_net(1, CLASSES), &recipe, data);
        run_until(&run, 0);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "needs data with a validation split");
        run_end(&run);
    }
    singa_dataset_close(data);
}

struct alarm {
    singa_trainer *trainer;
    int batches;
    int rings_at;
};

static singa_tensor *alarming_loss(singa_scope *on, void *user, singa_tensor *output,
                                   singa_tensor *targets)
{
    struct alarm *alarm = user;
    if (++alarm->batches == alarm->rings_at)
        singa_trainer_stop(alarm->trainer);
    return singa_mse_loss(on, output, targets, NULL);
}

static void scoring_that_a_stop_cut_short_is_made_up(void)
{
    singa_dataset *data = noise();
    struct alarm alarm = {0};
    singa_recipe recipe = overfitting(true, 0);
    recipe.epochs = 2;
    recipe.eager = true;
    recipe.custom_loss = alarming_loss;
    recipe.custom_loss_user = &alarm;
    struct run whole = run_begin(linear_net(1), &recipe, data);
    run_until(&whole, 0);

    struct run first = run_begin(linear_net(1), &recipe, data);
    alarm = (struct alarm){.trainer = first.trainer, .rings_at = STEPS_IN_EPOCH + 1};
    singa_trainer_report report = run_until(&first, 0);
    CHECK(report.stopped && !report.validation && alarm.batches == alarm.rings_at);
    CHECK(report.steps == STEPS_IN_EPOCH && first.calls == STEPS_IN_EPOCH - 1);
    run_save(&first);

    struct run second = run_begin(linear_net(2), &recipe, data);
    CHECK(run_load(&second) && !run_until(&second, 0).stopped);
    CHECK_EQUAL(second.calls, STEPS_IN_EPOCH + 1);
    CHECK(second.losses[STEPS_IN_EPOCH] == whole.losses[STEPS_IN_EPOCH]);
    CHECK(second.validation_losses[1] == whole.validation_losses[1]);
    CHECK(!run_until(&first, 0).stopped);
    CHECK(same_tensors(second.net, whole.net) && same_tensors(first.net, whole.net));
    run_end(&whole);
    run_end(&first);
    run_end(&second);
    singa_dataset_close(data);
}

/* The first update leaves finite weights, whose loss is not. */
static void a_ruinous_last_update_is_an_error_and_replaces_no_checkpoint(void)
{
    singa_dataset *data = noise();
    singa_recipe recipe = overfitting(false, 0);
    recipe.rate = 1e25;
    recipe.steps = 1;
    struct run run = run_begin(linear_net(1), &recipe, data);
    run_save(&run);
    blob good = read_file(NEWEST);
    run_until(&run, 0);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 1: after its update the loss is infinite");
    run_save(&run);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "step 1: after its update");
    CHECK(good.size > 0 && blobs_equal(read_file(NEWEST), good));
    run_end(&run);
    singa_dataset_close(data);
}

void test_best(void)
{
    TEST(the_best_epoch_is_kept_through_a_resume_and_a_longer_run);
    TEST(patience_is_not_renewed_by_a_resume);
    TEST(both_need_a_validation_split);
    TEST(scoring_that_a_stop_cut_short_is_made_up);
    TEST(a_ruinous_last_update_is_an_error_and_replaces_no_checkpoint);
}
