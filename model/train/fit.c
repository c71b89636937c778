/* The loop over a data set: training for some epochs. */
#include "clock.h"
#include "parallel/parallel.h"
#include "support.h"
#include "trainer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Enough for a steady median, while a run of any length takes the same memory. */
enum { TIMED_STEPS = 4096 };

struct run {
    singa_trainer *trainer;
    singa_loader *train;
    singa_loader *last; /* for each epoch's last batch, if fewer ranks must share it; or NULL */
    int last_ranks;
    singa_loader *validation; /* NULL, like the next, if it is not to be scored */
    singa_loader *test;
    singa_progress_callback callback;
    void *user;
    singa_trainer_report report;
    int64_t steps;
    int64_t timed;
    double *seconds;
};

/* ---- The training split's batches ---- */

static int64_t samples_in_a_step(const singa_trainer *trainer)
{
    return trainer->recipe.batch_size * trainer->recipe.accumulate;
}

/* Really runs the model: what a layer keeps from a recording would never be computed. */
static bool can_train_on(singa_scope *scope, const singa_module *model,
                         const singa_dataset_info *info, int64_t batch_size)
{
    singa_shape shape = {.rank = 1, .sizes = {batch_size}};
    for (int axis = 0; axis < info->sample_shape.rank && shape.rank < SINGA_MAX_RANK; axis++)
        shape.sizes[shape.rank++] = info->sample_shape.sizes[axis];
    struct rehearsal rehearsal = rehearsal_begin(scope, model);
    bool has_begun = !failed(scope);
    singa_forward(scope, model, singa_zeros(scope, info->sample_dtype, shape), SINGA_TRAINING);

    /* Any other error may be the fault of the zeros, and else will come again in a step. */
    singa_status status = singa_sync(scope);
    if (has_begun && status != SINGA_ERROR_MEMORY)
        singa_scope_clear_error(scope);
    rehearsal_end(scope, model, rehearsal);
    return status != SINGA_ERROR_ARGUMENT;
}

/* As batch norm over [N, C] does. */
static bool needs_two_samples(singa_scope *scope, const singa_trainer *trainer,
                              const singa_dataset_info *info)
{
    return !can_train_on(scope, trainer->model, info, 1) &&
           can_train_on(scope, trainer->model, info, 2);
}

/* Rather than fail at the end of the first epoch, a last batch that is too small is left out. */
static bool must_drop_last(singa_scope *scope, const singa_trainer *trainer,
                           const singa_dataset_info *info)
{
    int64_t samples = info->sizes[SINGA_SPLIT_TRAIN];
    bool drop = samples > 1 && samples % samples_in_a_step(trainer) == 1 &&
                needs_two_samples(scope, trainer, info);
    if (drop)
        singa_log_message(SINGA_LOG_WARNING,
                          "each epoch's last batch has one sample, which this model "
                          "cannot train on; it is left out");
    return drop;
}

/* Fewer than all, if a share would otherwise be too small for the model. */
static int ranks_for_last_batch(singa_scope *scope, const singa_trainer *trainer,
                                const singa_dataset_info *info)
{
    int64_t size = info->sizes[SINGA_SPLIT_TRAIN] % samples_in_a_step(trainer);
    bool is_thin = size > 1 && size / 2 < trainer->ranks;
    return is_thin && needs_two_samples(scope, trainer, info) ? (int)(size / 2) : trainer->ranks;
}

static void open_training_split(singa_scope *scope, struct run *run, const singa_dataset *data)
{
    const singa_trainer *trainer = run->trainer;
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = samples_in_a_step(trainer);
    options.seed = trainer->recipe.seed;
    options.shuffle = trainer->recipe.shuffle;
    options.drop_last = must_drop_last(scope, trainer, singa_dataset_get_info(data));
    options.rank = trainer->rank;
    options.ranks = trainer->ranks;
    run->train = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
    if (run->train) {
        int64_t batches = singa_loader_batches(run->train);
        int64_t steps = trainer->place.steps;
        singa_loader_position position = {steps / batches, steps % batches};
        singa_loader_seek(scope, run->train, position);
    }
    run->last_ranks = ranks_for_last_batch(scope, trainer, singa_dataset_get_info(data));
    options.ranks = run->last_ranks;
    options.workers = 0;
    if (run->last_ranks < trainer->ranks && trainer->rank < run->last_ranks)
        run->last = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &options);
}

static singa_batch next_batch(singa_scope *scope, const struct run *run)
{
    singa_loader_position position = singa_loader_tell(run->train);
    singa_batch batch = singa_loader_next(scope, run->train);
    if (run->last_ranks == run->trainer->ranks || batch.total == samples_in_a_step(run->trainer))
        return batch;
    if (!run->last)
        return (singa_batch){.total = batch.total};
    singa_loader_seek(scope, run->last, position);
    return singa_loader_next(scope, run->last);
}

/* ---- Timing ---- */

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

static bool is_done(const struct run *run)
{
    return run->trainer->place.steps >= run->steps || is_out_of_patience(run->trainer);
}

/* Puts the scores in the report, unless a stop cuts them short. Returns whether it did. */
static bool score_splits(singa_scope *scope, struct run *run)
{
    singa_trainer *trainer = run->trainer;
    replica_settle(scope, trainer->replica);
    bool was_sound = !failed(scope);
    const singa_scores *validation =
        score_split(scope, trainer, run->validation, &trainer->validation, &trainer->must_stop);
    const singa_scores *test =
        score_split(scope, trainer, run->test, &trainer->test, &trainer->must_stop);
    bool is_whole = (validation || !run->validation) && (test || !run->test);
    run->report.validation = is_whole ? validation : NULL;
    run->report.test = is_whole ? test : NULL;
    run->report.stopped |= !is_whole && !failed(scope);
    run->report.failed_between_steps = was_sound && failed(scope);
    return is_whole;
}

/* Scores the last step if it ends an epoch, and shows it to the callback. */
static void report_step(singa_scope *scope, struct run *run, double seconds)
{
    singa_trainer *trainer = run->trainer;
    struct place *place = &trainer->place;
    int64_t batches = singa_loader_batches(run->train);
    singa_tensor *scale = singa_optimizer_loss_scale(trainer->optimizer);
    singa_progress progress = {
        .step = place->steps,
        .steps = run->steps,
        .epoch = (place->steps - 1) / batches + 1,
        .epochs = (run->steps - 1) / batches + 1,
        .batch_size = place->batch_size,
        .loss = place->loss,
        .rate = place->rate,
        .seconds = seconds,
        .epoch_ended = place->steps % batches == 0 || place->steps == run->steps,
        .loss_scale = scale ? singa_item(scope, scale) : 1,
    };
    place->is_unreported = progress.epoch_ended && !score_splits(scope, run);
    if (place->is_unreported)
        return;
    progress.test = run->report.test;
    progress.validation = run->report.validation;
    if (progress.validation)
        best_consider(scope, trainer, progress.epoch, progress.validation->loss);
    progress.best_epoch = place->best_epoch;
    progress.run_ended = is_done(run);
    bool stops = run->callback && !failed(scope) && !run->callback(run->user, &progress);
    run->report.stopped = replica_any(scope, trainer->replica, stops);
}

/* Whether any rank must stop or has an error, which all then get. Usually one message tells. */
static bool must_pause(singa_scope *scope, singa_trainer *trainer)
{
    bool own = trainer->must_stop || failed(scope);
    if (!trainer->replica)
        return own;
    singa_scope *speaker = failed(scope) ? singa_scope_create("none") : scope;
    bool any = replica_any(speaker, trainer->replica, own);
    if (speaker != scope)
        singa_scope_destroy(speaker);
    if (any)
        team_share_error(scope, &trainer->replica->team);
    return any;
}

static void advance(singa_scope *scope, struct run *run)
{
    double start = seconds_now();
    singa_batch batch = run->trainer->must_stop ? (singa_batch){0} : next_batch(scope, run);
    if (must_pause(scope, run->trainer)) {
        run->report.failed_between_steps = failed(scope);
        run->report.stopped = !failed(scope);
        return;
    }
    run->report.validation = NULL;
    run->report.test = NULL;
    trainer_step(scope, run->trainer, batch, FROM_LOADER, run->steps);
    double seconds = seconds_now() - start;
    run->seconds[run->timed++ % TIMED_STEPS] = seconds;
    if (!failed(scope))
        report_step(scope, run, seconds);
}

/* Leaves the final weights in the model, and their scores in the report. */
static void conclude(singa_scope *scope, struct run *run)
{
    singa_trainer *trainer = run->trainer;
    singa_trainer_report *report = &run->report;
    if (trainer->unchecked_use)
        trainer_check_update(scope, trainer);
    if (trainer->replica)
        team_share_error(scope, &trainer->replica->team);
    best_enter(scope, trainer);
    bool are_current =
        trainer->best ? report->validation && report->validation->loss == trainer->place.best_loss
                      : report->validation || report->test;
    if (!are_current)
        score_splits(scope, run);
    best_note_writes(trainer);
    report->out_of_patience = trainer->place.steps < run->steps;
}

static void train(singa_scope *scope, struct run *run)
{
    singa_trainer *trainer = run->trainer;
    singa_trainer_report *report = &run->report;
    run->steps = trainer->recipe.steps;
    if (run->steps < 0)
        run->steps = trainer->recipe.epochs * singa_loader_batches(run->train);
    if (trainer->place.steps > run->steps)
        singa_log_message(SINGA_LOG_WARNING,
                          "the run is at step %" PRId64 ", past its length of %" PRId64,
                          trainer->place.steps, run->steps);

    singa_comm *comm = trainer->replica ? trainer->replica->team.comm : NULL;
    int64_t sent_before = singa_comm_bytes_sent(comm);
    if (trainer->place.is_unreported)
        report_step(scope, run, 0);
    while (!is_done(run) && !report->stopped && !failed(scope))
        advance(scope, run);
    if (is_done(run) && !trainer->place.is_unreported && !failed(scope))
        conclude(scope, run);

    if (report->stopped)
        trainer->must_stop = false;
    report->steps = trainer->place.steps;
    report->loss = trainer->place.loss;
    report->best_epoch = trainer->place.best_epoch;
    report->step_seconds = median_seconds(run);
    report->ranks = trainer->ranks;
    report->bytes_sent = singa_comm_bytes_sent(comm) - sent_before;
    trainer->report = *report;
}

const singa_trainer_report *singa_fit(singa_scope *scope, singa_trainer *trainer,
                                      const singa_dataset *data, singa_progress_callback callback,
                                      void *user)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set"))
        return NULL;
    trainer->report =
        (singa_trainer_report){.steps = trainer->place.steps, .loss = trainer->place.loss};
    const int64_t *sizes = singa_dataset_get_info(data)->sizes;
    if ((trainer->recipe.keep_best || trainer->recipe.patience > 0) &&
        sizes[SINGA_SPLIT_VALIDATION] == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s needs data with a validation split",
                   trainer->recipe.keep_best ? "keeping the best epoch" : "patience");
    struct run run = {.trainer = trainer, .callback = callback, .user = user};
    if (trainer->replica)
        agree_on_data(scope, &trainer->replica->team, data);
    best_yield_to_program(trainer);
    open_training_split(scope, &run, data);
    best_note_writes(trainer); /* that may have rehearsed */
    if (sizes[SINGA_SPLIT_VALIDATION] > 0)
        run.validation = scoring_loader(scope, trainer, data, SINGA_SPLIT_VALIDATION);
    if (trainer->recipe.evaluate && sizes[SINGA_SPLIT_TEST] > 0)
        run.test = scoring_loader(scope, trainer, data, SINGA_SPLIT_TEST);
    run.seconds = allocate(scope, TIMED_STEPS, sizeof *run.seconds);
    if (run.seconds)
        train(scope, &run);
    free(run.seconds);
    singa_loader_destroy(run.test);
    singa_loader_destroy(run.validation);
    singa_loader_destroy(run.last);
    singa_loader_destroy(run.train);
    return failed(scope) ? NULL : &trainer->report;
}

const singa_trainer_report *singa_trainer_get_report(const singa_trainer *trainer)
{
    static const singa_trainer_report nothing;
    return trainer ? &trainer->report : &nothing;
}

void singa_trainer_stop(singa_trainer *trainer)
{
    if (trainer)
        trainer->must_stop = true;
}
