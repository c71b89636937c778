/* singa train: turns flags into a recipe, lets the library train, and reports the run. */
#include "backend.h"
#include "history.h"
#include "match.h"
#include "model.h"
#include "profile.h"
#include "progress.h"
#include "run_folder.h"
#include "scores.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <singa/ops.h>
#include <singa/zoo.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    OUT = MODEL_OPTION_COUNT,
    OVERWRITE,
    EPOCHS,
    STEPS,
    BATCH,
    ACCUMULATE,
    OPTIMIZER,
    RATE,
    MOMENTUM,
    WEIGHT_DECAY,
    CLIP,
    SCHEDULE,
    WARMUP,
    LABEL_SMOOTHING,
    SEED,
    FREEZE,
    NO_SHUFFLE,
    NO_EVAL,
    EAGER,
    PROFILE,
    OPTION_COUNT
};
_Static_assert(OPTION_COUNT <= (int)MAX_OPTIONS, "an invocation must hold every option");

static const option options[OPTION_COUNT] = {
    MODEL_OPTIONS,
    [OUT] = {"--out", "DIR", "write model.safetensors, metrics.csv and curves.svg",
             .kind = OPTION_TEXT},
    [OVERWRITE] = {"--overwrite", .help = "replace an earlier run in that folder"},
    [EPOCHS] = {"--epochs", "N", "passes over the data", .kind = OPTION_INTEGER},
    [STEPS] = {"--steps", "N", "steps instead; 0 writes the initial weights",
               .kind = OPTION_INTEGER},
    [BATCH] = {"--batch", "N", "samples in a batch", .kind = OPTION_INTEGER, .least = 1},
    [ACCUMULATE] = {"--accumulate", "N", "batches in a step (default 1)", .kind = OPTION_INTEGER,
                    .least = 1},
    [OPTIMIZER] = {"--optimizer", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_OPTIMIZERS},
    [RATE] = {"--lr", "X", "the learning rate, at its peak", .kind = OPTION_REAL},
    [MOMENTUM] = {"--momentum", "X", "of sgd, nesterov and rmsprop", .kind = OPTION_REAL},
    [WEIGHT_DECAY] = {"--weight-decay", "X", "decoupled for adamw, else added to the gradient",
                      .kind = OPTION_REAL},
    [CLIP] = {"--clip", "X", "the largest norm of all gradients; 0 for no limit",
              .kind = OPTION_REAL},
    [SCHEDULE] = {"--schedule", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_SCHEDULES},
    [WARMUP] = {"--warmup", "N", "steps of warm-up or, if below 1, a share of the run",
                .kind = OPTION_REAL},
    [LABEL_SMOOTHING] = {"--label-smoothing", "X", "of cross-entropy, from 0 to 1",
                         .kind = OPTION_REAL},
    [SEED] = {"--seed", "N", "of the weights, dropout and data order (default 0)",
              .kind = OPTION_INTEGER},
    [FREEZE] = {"--freeze", "PATTERN", "do not train parameters so named, as 'layer1.*'",
                .kind = OPTION_TEXT, .repeats = true},
    [NO_SHUFFLE] = {"--no-shuffle", .help = "keep the samples in their stored order"},
    [NO_EVAL] = {"--no-eval", .help = "do not score the test split"},
    [EAGER] = {"--eager", .help = "run each op at once instead of replaying a plan"},
    [PROFILE] = {"--profile", .help = "report the time spent in each kernel"},
};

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

/* ---- The recipe ---- */

static int check_flags(const invocation *call)
{
    const option_value *values = call->values;
    if (values[EPOCHS].given && values[STEPS].given)
        return usage_error(call, "give --epochs or --steps, not both");
    if (values[OVERWRITE].given && !values[OUT].given)
        return usage_error(call, "--overwrite needs --out DIR");
    if (values[WARMUP].real > 1 && values[WARMUP].real != floor(values[WARMUP].real))
        return usage_error(call, "--warmup needs whole steps or a share below 1, not %s",
                           values[WARMUP].text);
    if (values[LABEL_SMOOTHING].real > 1)
        return usage_error(call, "--label-smoothing must be at most 1, not %s",
                           values[LABEL_SMOOTHING].text);
    return EXIT_SUCCESS;
}

static singa_recipe make_recipe(singa_scope *scope, const invocation *call)
{
    const option_value *values = call->values;
    const singa_recipe plain = SINGA_RECIPE_DEFAULTS;
    singa_recipe recipe = plain;
    bool is_built_in = kind_of_model(call->operand) == MODEL_BUILT_IN;
    singa_zoo_recipe(scope, is_built_in ? call->operand : NULL, &recipe);

    /* The model's own settings were tuned for its own optimizer. */
    bool anew = values[OPTIMIZER].given;
    if (anew && strcmp(values[OPTIMIZER].text, recipe.optimizer) != 0) {
        recipe.optimizer = values[OPTIMIZER].text;
        recipe.rate = plain.rate;
    }
    if (anew) {
        recipe.beta1 = plain.beta1;
        recipe.beta2 = plain.beta2;
        recipe.epsilon = plain.epsilon;
    }
    if (anew || values[MOMENTUM].given)
        recipe.momentum = values[MOMENTUM].real;
    if (anew || values[WEIGHT_DECAY].given)
        recipe.weight_decay = values[WEIGHT_DECAY].real;
    if (anew || values[CLIP].given)
        recipe.clip = values[CLIP].real;
    if (anew || values[WARMUP].given)
        recipe.warmup = values[WARMUP].real;
    if (values[RATE].given)
        recipe.rate = values[RATE].real;
    if (values[SCHEDULE].given)
        recipe.schedule = values[SCHEDULE].text;
    if (values[EPOCHS].given)
        recipe.epochs = values[EPOCHS].integer;
    if (values[BATCH].given)
        recipe.batch_size = values[BATCH].integer;
    if (values[ACCUMULATE].given)
        recipe.accumulate = values[ACCUMULATE].integer;
    if (values[PRECISION].given)
        recipe.precision = values[PRECISION].text;
    recipe.steps = values[STEPS].given ? values[STEPS].integer : -1;
    recipe.loss = values[LOSS].text;
    recipe.seed = values[SEED].integer;
    recipe.shuffle = !values[NO_SHUFFLE].given;
    recipe.evaluate = !values[NO_EVAL].given;
    recipe.eager = values[EAGER].given;
    if (strcmp(recipe.optimizer, "nesterov") == 0 && recipe.momentum == 0)
        print_note("singa: warning: without --momentum, nesterov is plain sgd");
    return recipe;
}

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

static char *describe_recipe(const singa_recipe *recipe)
{
    const struct {
        const char *name;
        double value;
    } settings[] = {
        {"momentum", recipe->momentum},
        {"weight decay", recipe->weight_decay},
        {"clip", recipe->clip},
        {"warm-up", recipe->warmup},
        {"label smoothing", recipe->loss_options->label_smoothing},
    };
    char *text = text_format("%s, batch %s, lr %g, %s schedule", recipe->optimizer,
                             text_count(recipe->batch_size).text, recipe->rate, recipe->schedule);
    for (size_t index = 0; index < COUNT_OF(settings); index++)
        if (settings[index].value != 0)
            text_append(&text, ", %s %g", settings[index].name, settings[index].value);
    if (recipe->accumulate > 1)
        text_append(&text, ", %s batches a step", text_count(recipe->accumulate).text);
    if (strcmp(recipe->precision, SINGA_RECIPE_DEFAULTS.precision) != 0)
        text_append(&text, ", %s", recipe->precision);
    return text;
}

/* ---- The run ---- */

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
    if (check_flags(call) != EXIT_SUCCESS || read_model_request(call, &request) != EXIT_SUCCESS)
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
    .options = options,
    .option_count = OPTION_COUNT,
    .run = train,
};
