/* The loops over a data set: training for some epochs, and scoring a split. */
#include "support.h"
#include "trainer.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* Enough for a steady median, while a run of any length takes the same memory. */
enum { TIMED_STEPS = 4096 };

struct run {
    singa_trainer *trainer;
    singa_loader *train;
    singa_loader *test; /* NULL if nothing is to be scored */
    int64_t steps;
    int64_t timed;
    double *seconds;
};

/* ---- Scoring ---- */

static singa_loader *scoring_loader(singa_scope *scope, const singa_trainer *trainer,
                                    const singa_dataset *data, singa_split split)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = trainer->recipe.batch_size;
    options.shuffle = false;
    options.augment = false;
    return singa_loader_create(scope, data, split, &options);
}

/* Fills and returns `scores`, unless there is no loader. */
static const singa_scores *score(singa_scope *scope, singa_trainer *trainer, singa_loader *loader,
                                 singa_scores *scores)
{
    if (!loader)
        return NULL;
    int64_t samples = 0;
    double sums[RESULT_COUNT] = {0};
    for (int64_t index = 0; index < singa_loader_batches(loader) && !failed(scope); index++) {
        singa_batch batch = singa_loader_next(scope, loader);
        struct readings readings = trainer_score(scope, trainer, batch);
        samples += batch.size;
        for (int result = 0; result < RESULT_COUNT; result++)
            sums[result] += readings.at[result];
    }
    if (failed(scope))
        return NULL;
    *scores = (singa_scores){samples, sums[RESULT_LOSS] / sums[RESULT_WEIGHT],
                             sums[RESULT_CORRECT] / sums[RESULT_COUNTED]};
    return scores;
}

const singa_scores *singa_evaluate(singa_scope *scope, singa_trainer *trainer,
                                   const singa_dataset *data, singa_split split)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set"))
        return NULL;
    singa_loader *loader = scoring_loader(scope, trainer, data, split);
    const singa_scores *scores = score(scope, trainer, loader, &trainer->scores);
    singa_loader_destroy(loader);
    return scores;
}

singa_status singa_measure(singa_scope *scope, singa_trainer *trainer, const singa_dataset *data,
                           singa_split split, singa_metrics *metrics)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set") ||
        !present(scope, metrics, "set of metrics"))
        return singa_scope_status(scope);
    singa_loader *loader = scoring_loader(scope, trainer, data, split);
    for (int64_t index = 0; !failed(scope) && index < singa_loader_batches(loader); index++)
        trainer_measure(scope, trainer, singa_loader_next(scope, loader), metrics);
    singa_loader_destroy(loader);
    return singa_sync(scope);
}

/* ---- The training split's batches ---- */

static int64_t samples_in_a_step(const singa_trainer *trainer)
{
    return trainer->recipe.batch_size * trainer->recipe.accumulate;
}

/* Asks by recording, which checks every op and runs none. */
static bool can_train_on(singa_scope *scope, const singa_module *model,
                         const singa_dataset_info *info, int64_t batch_size)
{
    singa_shape shape = {.rank = 1, .sizes = {batch_size}};
    for (int axis = 0; axis < info->sample_shape.rank && shape.rank < SINGA_MAX_RANK; axis++)
        shape.sizes[shape.rank++] = info->sample_shape.sizes[axis];
    if (singa_record_begin(scope) != SINGA_OK)
        return true;
    singa_forward(scope, model, singa_zeros(scope, info->sample_dtype, shape), SINGA_TRAINING);
    singa_plan_destroy(singa_record_end(scope, NULL));

    /* STATE means that the model reads values, as an eager one may; so the answer is unknown. */
    singa_status status = singa_scope_status(scope);
    if (status == SINGA_ERROR_ARGUMENT || status == SINGA_ERROR_STATE)
        singa_scope_clear_error(scope);
    return status != SINGA_ERROR_ARGUMENT;
}

/* Batch norm over [N, C] cannot train on one sample. Rather than fail at the end of the first
 * epoch, such a last batch is left out. */
static bool must_drop_last(singa_scope *scope, const singa_trainer *trainer,
                           const singa_dataset_info *info)
{
    int64_t samples = info->sizes[SINGA_TRAIN];
    bool drop = samples > 1 && samples % samples_in_a_step(trainer) == 1 &&
                !can_train_on(scope, trainer->model, info, 1) &&
                can_train_on(scope, trainer->model, info, 2);
    if (drop)
        singa_log_message(SINGA_LOG_WARNING,
                          "each epoch's last batch has one sample, which this model "
                          "cannot train on; it is left out");
    return drop;
}

static singa_loader *training_loader(singa_scope *scope, const singa_trainer *trainer,
                                     const singa_dataset *data)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = samples_in_a_step(trainer);
    options.seed = trainer->recipe.seed;
    options.shuffle = trainer->recipe.shuffle;
    options.drop_last = must_drop_last(scope, trainer, singa_dataset_describe(data));
    singa_loader *loader = singa_loader_create(scope, data, SINGA_TRAIN, &options);
    if (loader) {
        int64_t batches = singa_loader_batches(loader);
        singa_loader_position position = {trainer->steps / batches, trainer->steps % batches};
        singa_loader_seek(scope, loader, position);
    }
    return loader;
}

/* ---- Timing ---- */

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare_reals(const void *first, const void *second)
{
    double difference = *(const double *)first - *(const double *)second;
    return (difference > 0) - (difference < 0);
}

static double median_seconds(const struct run *run)
{
    size_t count = run->timed < TIMED_STEPS ? run->timed : TIMED_STEPS;
    if (count == 0)
        return NAN;
    qsort(run->seconds, count, sizeof *run->seconds, compare_reals);
    return (run->seconds[(count - 1) / 2] + run->seconds[count / 2]) / 2;
}

/* ---- Training ---- */

static singa_progress advance(singa_scope *scope, struct run *run)
{
    singa_trainer *trainer = run->trainer;
    double start = now();
    singa_batch batch = singa_loader_next(scope, run->train);
    double loss = trainer_step(scope, trainer, batch, run->steps);
    double seconds = now() - start;
    run->seconds[run->timed++ % TIMED_STEPS] = seconds;

    int64_t batches = singa_loader_batches(run->train);
    singa_tensor *scale = singa_optimizer_loss_scale(trainer->optimizer);
    singa_progress progress = {
        .step = trainer->steps,
        .steps = run->steps,
        .epoch = (trainer->steps - 1) / batches + 1,
        .epochs = (run->steps - 1) / batches + 1,
        .batch_size = batch.size,
        .loss = loss,
        .rate = trainer->rate,
        .seconds = seconds,
        .epoch_ended = trainer->steps % batches == 0 || trainer->steps == run->steps,
        .loss_scale = scale ? singa_item(scope, scale) : 1,
    };
    if (progress.epoch_ended)
        progress.test = score(scope, trainer, run->test, &trainer->test);
    return progress;
}

static void train(singa_scope *scope, struct run *run, singa_progress_callback callback, void *user)
{
    singa_trainer *trainer = run->trainer;
    run->steps = trainer->recipe.steps;
    if (run->steps < 0)
        run->steps = trainer->recipe.epochs * singa_loader_batches(run->train);

    singa_report report = {0};
    if (trainer->steps >= run->steps)
        report.test = score(scope, trainer, run->test, &trainer->test);
    while (trainer->steps < run->steps && !report.stopped && !failed(scope)) {
        singa_progress progress = advance(scope, run);
        report.test = progress.test;
        if (callback && !failed(scope))
            report.stopped = !callback(user, &progress);
    }
    report.steps = trainer->steps;
    report.loss = trainer->loss;
    report.step_seconds = median_seconds(run);
    trainer->report = report;
}

const singa_report *singa_fit(singa_scope *scope, singa_trainer *trainer, const singa_dataset *data,
                              singa_progress_callback callback, void *user)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set"))
        return NULL;
    struct run run = {.trainer = trainer};
    run.train = training_loader(scope, trainer, data);
    if (trainer->recipe.evaluate && singa_dataset_describe(data)->sizes[SINGA_TEST] > 0)
        run.test = scoring_loader(scope, trainer, data, SINGA_TEST);
    run.seconds = allocate(scope, TIMED_STEPS, sizeof *run.seconds);
    if (run.seconds)
        train(scope, &run, callback, user);
    free(run.seconds);
    singa_loader_destroy(run.test);
    singa_loader_destroy(run.train);
    return failed(scope) ? NULL : &trainer->report;
}
