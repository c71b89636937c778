/* singa train: lets the library train, and reports the run. */
#include "backend.h"
#include "history.h"
#include "match.h"
#include "model.h"
#include "profile.h"
#include "progress.h"
#include "run_folder.h"
#include "scores.h"
#include "train_options.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <singa/ops.h>

#include <math.h>
#include <stdlib.h>

typedef struct training {
    const invocation *call;
    singa_scope *scope;
    singa_recipe recipe;
    singa_loss_options loss_options;
    singa_dataset *data;
    singa_module *model;
    run_folder folder; /* without a path unless --out was given */
    run_history history;
    progress_display display;
    double seconds;
    double step_seconds; /* without the scoring */
    int64_t samples;
} training;

/* ---- The run ---- */

/* The model remembers its loss, for eval and for further training. */
static void settle_loss(training *run)
{
    singa_model_info info = *singa_module_info(run->model);
    if (run->recipe.loss) {
        info.loss = run->recipe.loss;
        singa_module_set_info(run->scope, run->model, &info);
    }
    run->recipe.loss = singa_module_info(run->model)->loss;
    run->loss_options = SINGA_LOSS_DEFAULTS;
    run->loss_options.label_smoothing = run->call->values[LABEL_SMOOTHING].real;
    run->recipe.loss_options = &run->loss_options;
}

static int64_t count_trainable(const singa_module *model)
{
    int64_t count = 0;
    singa_member member;
    for (size_t index = 0; (member = singa_module_at(model, index)).name; index++)
        count += singa_requires_grad(member.tensor) ? singa_tensor_count(member.tensor) : 0;
    return count;
}

static void announce(const training *run)
{
    const singa_dataset_info *info = singa_dataset_describe(run->data);
    char *data = text_format("%s training", text_count(info->sizes[SINGA_TRAIN]).text);
    if (info->sizes[SINGA_TEST] > 0)
        text_append(&data, " and %s test", text_count(info->sizes[SINGA_TEST]).text);
    text_append(&data, " samples of %s", singa_format_shape(info->sample_shape).text);
    if (info->classes > 0)
        text_append(&data, ", %s classes", text_count(info->classes).text);
    char *recipe = describe_recipe(&run->recipe);
    print_note("data     %s", data);
    print_note("model    %s, %s parameters", run->call->operand,
               text_count(singa_module_parameters(run->model)).text);
    if (run->call->values[FREEZE].given)
        print_note("frozen   all but %s parameters", text_count(count_trainable(run->model)).text);
    print_note("recipe   %s", recipe);
    free(recipe);
    free(data);
}

static bool after_step(void *user, const singa_progress *progress)
{
    training *run = user;
    if (run->folder.path)
        history_add(&run->history, progress);
    run->samples += progress->batch_size;
    run->step_seconds += progress->seconds;
    progress_show(&run->display, progress);
    return true;
}

static const singa_report *fit(training *run, singa_trainer *trainer)
{
    announce(run);
    if (run->call->values[PROFILE].given)
        singa_profile_start(run->scope);
    run->display =
        progress_begin(tokens_in_sample(run->data), has_perplexity(run->data, &run->recipe));
    const singa_report *report = singa_fit(run->scope, trainer, run->data, after_step, run);
    run->seconds = progress_end(&run->display);
    singa_profile_stop(run->scope);
    return report;
}

/* The model goes first: if the disk fills, it is what matters most. */
static void save(training *run)
{
    singa_scope *scope = run->scope;
    singa_save_model(scope, run->folder.files[RUN_MODEL], run->model);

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

/* ---- The result ---- */

static double tokens_per_second(const training *run)
{
    return (double)run->samples * (double)run->display.tokens / run->step_seconds;
}

static void report_as_json(const training *run, const singa_report *report)
{
    json_t *result = json_object();
    json_put(result, "backend", json_text(singa_scope_backend(run->scope)));
    json_put(result, "device", json_text(singa_scope_device(run->scope)));
    json_put(result, "threads", json_integer(singa_scope_threads(run->scope)));
    json_put(result, "parameters", json_integer(singa_module_parameters(run->model)));
    json_put(result, "trainable_parameters", json_integer(count_trainable(run->model)));
    json_put(result, "steps", json_integer(report->steps));
    json_put(result, "loss", json_number(report->loss));
    json_put(result, "step_ms", json_number(1e3 * report->step_seconds));
    json_put(result, "seconds", json_number(run->seconds));
    if (run->display.tokens > 0)
        json_put(result, "tokens_per_second", json_number(tokens_per_second(run)));
    json_put(result, "host_fallbacks",
             json_integer(singa_scope_statistic(run->scope, SINGA_HOST_FALLBACKS)));
    if (report->test)
        sheet_put(result, sheet_of_scores(report->test, run->display.shows_perplexity));
    if (run->call->values[PROFILE].given)
        json_put(result, "profile", profile_as_json(run->scope));
    print_json(result);
}

static void report_as_text(const training *run, const singa_report *report)
{
    if (run->call->values[PROFILE].given) {
        print_profile(run->scope);
        print_result("%s", "");
    }
    print_result("steps          %s in %s", text_count(report->steps).text,
                 text_duration(run->seconds).text);
    if (report->steps > 0) {
        print_result("median step    %.3f ms", 1e3 * report->step_seconds);
        if (run->display.tokens > 0)
            print_result("speed          %s tokens/s",
                         text_count(llround(tokens_per_second(run))).text);
        print_result("last loss      %s", text_loss(report->loss).text);
    }
    if (report->test)
        sheet_print(sheet_of_scores(report->test, run->display.shows_perplexity));
    if (run->folder.path)
        print_result("saved in       %s", run->folder.path);
}

static int train(const invocation *call)
{
    const option_value *values = call->values;
    model_request request;
    if (check_train_options(call) != EXIT_SUCCESS ||
        read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;

    singa_scope *scope = open_backend(call);
    training run = {.call = call, .scope = scope, .recipe = make_recipe(scope, call)};
    if (values[OUT].given)
        run.folder = run_folder_claim(scope, values[OUT].text, values[OVERWRITE].given);
    singa_seed(scope, run.recipe.seed);
    model_and_data pair = open_model_and_data(scope, &request);
    run.model = pair.model;
    run.data = pair.data;
    for (size_t index = 0; index < values[FREEZE].count; index++)
        singa_module_freeze(scope, run.model, values[FREEZE].texts[index], true);
    settle_loss(&run);
    singa_trainer *trainer = singa_trainer_create(scope, run.model, &run.recipe);

    const singa_report *report = trainer ? fit(&run, trainer) : NULL;
    if (report && run.folder.path)
        save(&run);
    if (report && singa_scope_status(scope) == SINGA_OK)
        (call->common[COMMON_JSON].given ? report_as_json : report_as_text)(&run, report);

    singa_trainer_destroy(trainer);
    close_model_and_data(&pair);
    run_folder_release(&run.folder);
    free(run.history.rows);
    return close_scope(scope);
}

const command train_command = {
    .name = "train",
    .operand = "MODEL",
    .summary = "Train a model, or go on training a saved one.",
    .details = "MODEL is mlp, cnn, resnet20, resnet18, resnet50, lstm, gpt or a net described in\n"
               "a .json file, which take their sizes from the data, or a model.safetensors that\n"
               "train wrote. Each has a recipe that the options amend.\n"
               "With --optimizer, momentum, decay, clipping and warm-up are off unless given.",
    .example = "singa train cnn --data fashion-mnist --epochs 2 --out runs/cnn",
    .options = train_options,
    .option_count = TRAIN_OPTION_COUNT,
    .run = train,
};
