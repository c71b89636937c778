/* singa train: lets the library train, and reports the run. */
#include "interrupt.h"
#include "match.h"
#include "model.h"
#include "output_kind.h"
#include "pool/pool.h"
#include "ranks.h"
#include "resume.h"
#include "scores.h"

#include <singa/extend.h>
#include <singa/ops.h>

#include <stdlib.h>
#include <unistd.h>

/* The model remembers its loss, for eval and for further training. */
static void settle_loss(training *run)
{
    if (run->recipe.loss)
        set_loss(run->scope, run->model, run->recipe.loss);
    run->recipe.loss = singa_module_get_info(run->model, &SINGA_MODULE_INFO_DEFAULTS)->loss;
    run->loss_options = SINGA_LOSS_DEFAULTS;
    run->loss_options.label_smoothing = run->call->values[LABEL_SMOOTHING].real;
    run->recipe.loss_options = &run->loss_options;
}

/* So that an epoch's mean loss covers the steps before a resume, none of which was short. */
static void recall_epoch(training *run, int64_t epoch)
{
    for (size_t index = 0; index < run->history.count; index++)
        if (run->history.rows[index].epoch == (double)epoch)
            progress_recall(&run->display, run->history.rows[index].loss,
                            run->recipe.batch_size * run->recipe.accumulate);
}

static bool after_step(void *user, const singa_progress *progress)
{
    training *run = user;
    if (run->display.steps_seen == 0)
        recall_epoch(run, progress->epoch);
    run->samples += progress->batch_size;
    run->step_seconds += progress->seconds;
    progress_show(&run->display, progress);
    /* The trainer's check of its last update is no part of a step. */
    if (progress->run_ended)
        singa_profile_stop(run->scope);
    if (run->folder.path) {
        history_add(&run->history, progress);
        checkpoint_if_due(run, progress);
    }
    return true;
}

static const singa_trainer_report *fit(training *run)
{
    announce_run(run);
    if (run->folder.path)
        interrupt_catch(run->trainer);
    if (run->call->values[PROFILE].given)
        singa_profile_start(run->scope);
    run->display =
        progress_begin(tokens_in_sample(run->data), has_perplexity(run->data, &run->recipe));
    const singa_trainer_report *report =
        singa_fit(run->scope, run->trainer, run->data, after_step, run);
    run->seconds = progress_end(&run->display);
    singa_profile_stop(run->scope);
    return report;
}

static void save_history(const training *run)
{
    singa_scope *scope = run->scope;
    singa_output *output = singa_output_begin(scope, run->folder.files[RUN_METRICS]);
    write_metrics(scope, output, &run->history);
    singa_output_end(scope, output);

    char *title = text_file_name(run->call->operand);
    char *data_name = text_file_name(run->call->values[DATA].text);
    text_append(&title, " on %s", data_name);
    char *subtitle = describe_recipe(&run->recipe);
    output = singa_output_begin(scope, run->folder.files[RUN_CURVES]);
    write_curves(scope, output, &run->history, title, subtitle);
    singa_output_end(scope, output);
    free(subtitle);
    free(data_name);
    free(title);
}

/* Metrics and curves describe the model beside them. Until that is replaced, only the checkpoint
 * holds the new history. */
static void save_unfinished_history(const training *run)
{
    if (access(run->folder.files[RUN_MODEL], F_OK) != 0)
        save_history(run);
}

/* The checkpoint goes first, so that a run that is killed here can be resumed. If the disk has no
 * room for it, the smaller model may still fit. */
static void save(training *run, const singa_trainer_report *report)
{
    singa_scope *scope = run->scope;
    char *failure = checkpoint_at_end(run, report);
    if (singa_comm_rank(run->comm) == 0 && report->stopped) {
        save_unfinished_history(run);
    } else if (singa_comm_rank(run->comm) == 0) {
        singa_save_model(scope, run->folder.files[RUN_MODEL], run->model);
        save_history(run);
    }
    if (failure && singa_comm_rank(run->comm) == 0)
        singa_fail(scope, SINGA_ERROR_IO, "%s%s", failure,
                   report->stopped ? "" : "; the model is saved");
    free(failure);
}

/* So that a corrupt sample costs none of the steps before it. */
static void save_before_failing(training *run)
{
    singa_scope *scope = run->scope;
    const singa_trainer_report *report = singa_trainer_get_report(run->trainer);
    if (!report->failed_between_steps || report->steps == 0)
        return;
    singa_status status = singa_scope_status(scope);
    char *error = text_format("%s", singa_scope_error(scope));
    singa_scope_clear_error(scope);
    char *failure = checkpoint_at_end(run, report);
    if (failure || singa_scope_status(scope) != SINGA_OK)
        print_note("singa: warning: no checkpoint was saved: %s",
                   failure ? failure : singa_scope_error(scope));
    else
        print_note("singa: saved after step %s; go on with --resume once this is put right:",
                   text_count(report->steps).text);
    if (singa_comm_rank(run->comm) == 0)
        save_unfinished_history(run);
    singa_scope_clear_error(scope);
    singa_fail(scope, status, "%s", error);
    free(failure);
    free(error);
}

static int train(const invocation *call)
{
    const option_value *values = call->values;
    model_request request;
    if (check_train_options(call) != EXIT_SUCCESS ||
        read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;

    singa_comm *comm;
    singa_scope *scope = open_ranks(call, &comm);
    training run = {.call = call, .scope = scope, .comm = comm, .recipe = make_recipe(scope, call)};
    run.recipe.comm = comm;
    if (values[OUT].given)
        protect_input_from_run(scope, request.data, values[OUT].text);
    if (values[OUT].given && singa_comm_rank(comm) > 0)
        run.folder = run_folder_name(values[OUT].text);
    else if (values[OUT].given)
        run.folder = run_folder_claim(scope, values[OUT].text, values[OVERWRITE].given,
                                      values[RESUME].given);
    run.pool = request.reading.pool = open_or_create_pool(scope, values[POOL].text);
    singa_seed(scope, run.recipe.seed);
    model_and_data pair = open_model_and_data(scope, &request);
    run.model = pair.model;
    run.data = pair.data;
    for (size_t index = 0; index < values[FREEZE].count; index++)
        singa_module_freeze(scope, run.model, values[FREEZE].texts[index], true);
    settle_loss(&run);
    run.trainer = singa_trainer_create(scope, run.model, &run.recipe);
    if (run.folder.path)
        resume_if_asked(&run);

    const singa_trainer_report *report = singa_scope_status(scope) == SINGA_OK ? fit(&run) : NULL;
    if (report && run.folder.path)
        save(&run, report);
    else if (run.folder.path)
        save_before_failing(&run);
    bool went_well = report && singa_scope_status(scope) == SINGA_OK;
    bool is_interrupted = went_well && report->stopped;
    if (is_interrupted)
        print_note("singa: interrupted after step %s, and saved; go on with --resume",
                   text_count((int64_t)run.history.count).text);
    else if (went_well && singa_comm_rank(comm) == 0)
        report_run(&run, report);

    interrupt_forget();
    singa_saver_destroy(run.saver);
    singa_trainer_destroy(run.trainer);
    close_model_and_data(&pair);
    singa_pool_close(run.pool);
    run_folder_release(&run.folder);
    free(run.history.rows);
    int status = close_ranks(scope, comm);
    return is_interrupted ? interrupt_leave() : status;
}

const command train_command = {
    .name = "train",
    .operand = "MODEL",
    .summary = "Train a model, or go on training a saved one.",
    .details = "MODEL is mlp, cnn, resnet20, resnet18, resnet50, lstm, gpt or a net described in\n"
               "a .json file, which take their sizes from the data; or an .onnx file, a\n"
               "model.safetensors that train wrote, or its folder. Each has a recipe that the\n"
               "options amend.\n"
               "With --optimizer, momentum, decay, clipping and warm-up are off unless given.\n"
               "Under mpirun or srun, the ranks divide each batch.",
    .example = "singa train cnn --data images/ --epochs 2 --out runs/cnn",
    .options = train_options,
    .option_count = TRAIN_OPTION_COUNT,
    .joins_ranks = true,
    .run = train,
};
