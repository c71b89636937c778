/* Several ranks against one process, which each rank also runs by itself. */
#include "job.h"

#include <math.h>

static void check_like_one(net_maker *make, singa_recipe recipe, singa_dataset *data)
{
    struct run together = run_begin(make, recipe);
    recipe.alone = true;
    struct run alone = run_begin(make, recipe);
    struct run untrained = run_begin(make, recipe);
    const singa_trainer_report *got = singa_fit(scope, together.trainer, data, NULL, NULL);
    const singa_trainer_report *wanted = singa_fit(scope, alone.trainer, data, NULL, NULL);
    if (CHECK_OK(scope)) {
        double difference = distance(together.model, alone.model);
        tap_note("%d ranks are %.1e from one", ranks, difference);
        CHECK(difference < 1e-5);
        CHECK(distance(together.model, untrained.model) > 1e-3);
        CHECK(is_shared_model(together.model));
        CHECK_NEAR(got->loss, wanted->loss, 1e-5);
        CHECK_NEAR(got->test->loss, wanted->test->loss, 1e-5);
        CHECK_NEAR(got->test->accuracy, wanted->test->accuracy, 0);
        CHECK_EQUAL(got->test->samples, TEST_SAMPLES);
        CHECK_EQUAL(got->ranks, ranks);
        CHECK_EQUAL(wanted->bytes_sent, 0);
    }
    run_end(untrained);
    run_end(alone);
    run_end(together);
    singa_dataset_close(data);
}

/* Batches of 7, 7, 7 and 1. The trainer finds the job by itself. */
static void uneven_and_empty_shares_train_like_one(void)
{
    singa_recipe recipe = job_recipe();
    recipe.comm = NULL;
    recipe.poison = true;
    check_like_one(plain_net, recipe, make_data(22, true));
}

static singa_module *wide_net(void)
{
    return singa_sequential(
        scope, singa_flatten_layer(scope), singa_linear_layer(scope, 2 * SIDE * SIDE, 3700, true),
        singa_activation_layer(scope, "tanh"), singa_linear_layer(scope, 3700, CLASSES, true));
}

/* A bucket of over a mebibyte is part of a longer block. */
static void a_long_bucket_trains_like_one(void)
{
    singa_recipe recipe = job_recipe();
    recipe.steps = 2;
    check_like_one(wide_net, recipe, make_data(14, true));
}

static void weighted_and_ignored_labels_accumulate_like_one(void)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.weight =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(CLASSES), (float[]){0.1F, 5, 1, 2});
    options.ignored_label = 2;
    singa_recipe recipe = job_recipe();
    recipe.loss_options = &options;
    recipe.batch_size = 5;
    recipe.accumulate = 3;
    recipe.clip = 0.5;
    check_like_one(small_net, recipe, make_data(37, true));
}

static void an_eager_sum_of_errors_trains_like_one(void)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.reduction = SINGA_LOSS_SUM;
    singa_recipe recipe = job_recipe();
    recipe.loss_options = &options;
    recipe.optimizer = "adamw";
    recipe.momentum = 0;
    recipe.rate = 1e-3;
    recipe.eager = true;
    check_like_one(small_net, recipe, make_data(16, false));
}

static singa_tensor *pass_by(singa_scope *own, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)own, (void)module, (void)mode;
    return x;
}

static singa_module *net_with_an_unused_layer(void)
{
    static const singa_layer_type bypass = {
        .size = sizeof bypass, .name = "bypass", .most_children = 1, .forward = pass_by};
    singa_module *unused = singa_linear_layer(scope, 3, 3, true);
    return singa_sequential(scope, singa_module_create(scope, &bypass, NULL, &unused, 1),
                            small_net());
}

/* A gradient of zeros would let it decay. */
static void a_weight_without_a_gradient_stays(void)
{
    check_like_one(net_with_an_unused_layer, job_recipe(), make_data(8, true));
}

static void check_loss_scale(double scale, bool overflows)
{
    singa_dataset *data = make_data(22, true);
    singa_recipe recipe = job_recipe();
    recipe.precision = "f16";
    recipe.loss_scale = scale;
    struct run together = run_begin(small_net, recipe);
    recipe.sparse_threshold = 1e-30;
    struct run sparse = run_begin(small_net, recipe);
    recipe.alone = true;
    struct run alone = run_begin(small_net, recipe);
    struct run untrained = run_begin(small_net, recipe);
    singa_fit(scope, together.trainer, data, NULL, NULL);
    singa_fit(scope, sparse.trainer, data, NULL, NULL);
    singa_fit(scope, alone.trainer, data, NULL, NULL);
    CHECK(is_shared_model(together.model));
    CHECK(distance(together.model, untrained.model) > 1e-2);
    CHECK(overflows || distance(together.model, alone.model) < 1e-3);
    CHECK(distance(together.model, sparse.model) < 1e-3);
    run_end(untrained);
    run_end(alone);
    run_end(sparse);
    run_end(together);
    singa_dataset_close(data);
}

/* A share's gradient need not overflow at the scale where the whole batch's does, so one process
 * may skip other steps. */
static void all_ranks_scale_the_loss_and_skip_an_overflow(void)
{
    check_loss_scale(1024, false);
    check_loss_scale(0x1p22, true);
}

static singa_metrics *measure(bool alone, const singa_dataset *data, singa_metrics *metrics)
{
    singa_recipe recipe = job_recipe();
    recipe.alone = alone;
    recipe.batch_size = 6;
    struct run run = run_begin(small_net, recipe);
    singa_evaluate_metrics(scope, run.trainer, data, SINGA_SPLIT_TEST, metrics);
    singa_evaluate_metrics(scope, run.trainer, data, SINGA_SPLIT_TRAIN, metrics);
    run_end(run);
    return metrics;
}

static void metrics_cover_all_ranks(void)
{
    singa_dataset *labels = make_data(13, true);
    singa_dataset *values = make_data(13, false);
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.auc_rows = 13 + TEST_SAMPLES;
    singa_metrics *classes[2];
    singa_metrics *errors[2];
    for (int alone = 0; alone < 2; alone++) {
        classes[alone] =
            measure(alone, labels, singa_metrics_for_classes(scope, CLASSES, &options));
        errors[alone] = measure(alone, values, singa_metrics_for_regression(scope, CLASSES));
    }
    double (*const figures[])(singa_scope *, const singa_metrics *, int64_t) = {
        singa_metrics_auc, singa_metrics_f1, singa_metrics_r2, singa_metrics_rmse};
    for (int index = 0; index < 4; index++) {
        singa_metrics *const *pair = index < 2 ? classes : errors;
        double wanted = figures[index](scope, pair[1], SINGA_AVERAGE_MACRO);
        CHECK(isfinite(wanted));
        CHECK_NEAR(figures[index](scope, pair[0], SINGA_AVERAGE_MACRO), wanted, 1e-6);
    }
    CHECK_OK(scope);
    for (int alone = 0; alone < 2; alone++) {
        singa_metrics_destroy(classes[alone]);
        singa_metrics_destroy(errors[alone]);
    }
    singa_dataset_close(values);
    singa_dataset_close(labels);
}

static bool count_samples(void *user, const singa_progress *progress)
{
    *(int64_t *)user += progress->batch_size;
    return true;
}

/* The last batch has three samples, and no rank can train on one. */
static void batch_norm_loses_no_sample(void)
{
    singa_dataset *data = make_data(17, true);
    struct run run = run_begin(noisy_net, job_recipe());
    int64_t samples = 0;
    singa_fit(scope, run.trainer, data, count_samples, &samples);
    CHECK_EQUAL(samples, 4 * 17);
    CHECK(is_shared_model(run.model));
    run_end(run);
    singa_dataset_close(data);
}

static void a_share_that_is_too_small_is_explained(void)
{
    singa_dataset *data = make_data(4 * ranks, true);
    singa_recipe recipe = job_recipe();
    recipe.batch_size = ranks;
    struct run run = run_begin(noisy_net, recipe);
    singa_fit(scope, run.trainer, data, NULL, NULL);
    CHECK_CONTAINS(singa_scope_error(scope), "batch_norm");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "step 1: on a share of the batch");
    run_end(run);
    singa_dataset_close(data);
}

static singa_tensor *keep_output(singa_scope *own, void *user, singa_tensor *output,
                                 singa_tensor *targets)
{
    singa_assign(own, user, singa_detach(own, output));
    return singa_mse_loss(own, output, targets, NULL);
}

/* All ranks get the same batch, and the weights stand still. */
static void dropout_differs_by_rank_and_step(void)
{
    singa_seed(scope, 1);
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(8, 2, SIDE, SIDE));
    singa_tensor *y = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(8, CLASSES));
    singa_tensor *output = singa_clone(scope, y);
    singa_recipe recipe = job_recipe();
    recipe.rate = 0;
    recipe.custom_loss = keep_output;
    recipe.custom_loss_user = output;
    singa_seed(scope, 0);
    struct run run = {noisy_net(), NULL};
    run.trainer = singa_trainer_create(scope, run.model, &recipe);
    singa_train_step(scope, run.trainer, x, y);
    CHECK(!is_shared(output));
    double first = singa_item(scope, singa_sum(scope, output, SINGA_ALL_AXES, false));
    singa_train_step(scope, run.trainer, x, y);
    CHECK(singa_item(scope, singa_sum(scope, output, SINGA_ALL_AXES, false)) != first);
    run_end(run);
}

static bool stop_last_rank_at_three(void *user, const singa_progress *progress)
{
    if (rank == ranks - 1 && progress->step == 6)
        singa_trainer_stop(user);
    return !(rank == ranks - 1 && progress->step == 3);
}

static void one_rank_stops_all(void)
{
    singa_dataset *data = make_data(28, true);
    struct run run = run_begin(small_net, job_recipe());
    for (int64_t steps = 3; steps <= 12; steps *= 2) {
        const singa_trainer_report *report =
            singa_fit(scope, run.trainer, data, stop_last_rank_at_three, run.trainer);
        CHECK(report && report->steps == steps && report->stopped == (steps < 12));
    }
    run_end(run);
    singa_dataset_close(data);
}

static void another_job_is_refused_on_all_ranks(void)
{
    singa_recipe recipe = job_recipe();
    struct run run = run_begin(rank == 1 ? noisy_net : small_net, recipe);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 1: its model or recipe is not rank 0's");
    run_end(run);

    recipe.rate = rank == 1 ? 0.5 : 0.25;
    run = run_begin(small_net, recipe);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "learning rate is 0.25 on rank 0, but here 0.5");
    run_end(run);

    run = run_begin(small_net, job_recipe());
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(40, 2, SIDE, SIDE));
    singa_assign(scope, singa_select(scope, x, 0, 30), singa_scalar(scope, rank == 1));
    singa_dataset *data = singa_dataset_from_tensors(
        scope, x, singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(40)), NULL, NULL);
    singa_fit(scope, run.trainer, data, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "rank 1: its data set is not rank 0's");
    run_end(run);
    singa_dataset_close(data);
}

void test_plain(void)
{
    RUN(uneven_and_empty_shares_train_like_one);
    RUN(a_long_bucket_trains_like_one);
    RUN(weighted_and_ignored_labels_accumulate_like_one);
    RUN(an_eager_sum_of_errors_trains_like_one);
    RUN(a_weight_without_a_gradient_stays);
    RUN(all_ranks_scale_the_loss_and_skip_an_overflow);
    RUN(metrics_cover_all_ranks);
    RUN(batch_norm_loses_no_sample);
    RUN(a_share_that_is_too_small_is_explained);
    RUN(dropout_differs_by_rank_and_step);
    RUN(one_rank_stops_all);
    RUN(another_job_is_refused_on_all_ranks);
}
