/* The options of singa train, and the recipe that they make. */
#include "train_options.h"

#include <singa/zoo.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const transfer_types[] = {"f32", "f16", "bf16", NULL};

const option train_options[TRAIN_OPTION_COUNT] = {
    MODEL_OPTIONS,
    [OUT] = {"--out", "DIR", "write the model, metrics, curves and checkpoints",
             .kind = OPTION_TEXT},
    [OVERWRITE] = {"--overwrite", .help = "replace an earlier run in that folder"},
    [RESUME] = {"--resume", .help = "go on from that folder's checkpoint, if it has one"},
    [CHECKPOINT_EVERY] = {"--checkpoint-every", "N",
                          "steps between checkpoints (default: by the clock)",
                          .kind = OPTION_INTEGER, .least = 1},
    [EPOCHS] = {"--epochs", "N", "passes over the data", .kind = OPTION_INTEGER},
    [STEPS] = {"--steps", "N", "steps instead; 0 writes the initial weights",
               .kind = OPTION_INTEGER},
    [PATIENCE] = {"--patience", "N", "end after N epochs with no better validation loss",
                  .kind = OPTION_INTEGER, .least = 1},
    [KEEP_BEST] = {"--keep-best", .help = "end with the epoch of the best validation loss"},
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
    [TRANSFER] = {"--transfer", "TYPE", ": how gradients travel", .kind = OPTION_CHOICE,
                  .words = transfer_types},
    [SPARSE_THRESHOLD] = {"--sparse-threshold", "X", "send a gradient's value once it adds up to X",
                          .kind = OPTION_REAL},
    [SPARSE_SHARE] = {"--sparse-share", "X", "send only this share of the values, the largest",
                      .kind = OPTION_REAL},
    [AVERAGE_EVERY] = {"--average-every", "N", "ranks update apart; a step averages 1/N of weights",
                       .kind = OPTION_INTEGER, .least = 1},
    [EAGER] = {"--eager", .help = "run each op at once instead of replaying a plan"},
    [PROFILE] = {"--profile", .help = "report the time spent in each kernel"},
};

int check_train_options(const invocation *call)
{
    const option_value *values = call->values;
    if (values[EPOCHS].given && values[STEPS].given)
        return usage_error(call, "give --epochs or --steps, not both");
    static const struct {
        int option;
        int needed;
    } needs[] = {
        {OVERWRITE, OUT},        {RESUME, OUT},          {CHECKPOINT_EVERY, OUT},
        {KEEP_BEST, VALIDATION}, {PATIENCE, VALIDATION},
    };
    for (size_t row = 0; row < COUNT_OF(needs); row++) {
        const option *needed = &train_options[needs[row].needed];
        if (values[needs[row].option].given && !values[needs[row].needed].given)
            return usage_error(call, "%s needs %s %s", train_options[needs[row].option].name,
                               needed->name, needed->placeholder);
    }
    if (values[WARMUP].real > 1 && values[WARMUP].real != floor(values[WARMUP].real))
        return usage_error(call, "--warmup needs whole steps or a share below 1, not %s",
                           values[WARMUP].text);
    if (values[LABEL_SMOOTHING].real > 1)
        return usage_error(call, "--label-smoothing must be at most 1, not %s",
                           values[LABEL_SMOOTHING].text);
    if (values[SPARSE_SHARE].real >= 1)
        return usage_error(call, "--sparse-share must be below 1, not %s",
                           values[SPARSE_SHARE].text);
    for (int first = TRANSFER; first < AVERAGE_EVERY; first++)
        for (int second = first + 1; second <= AVERAGE_EVERY; second++)
            if (values[first].given && values[second].given)
                return usage_error(call, "give %s or %s, not both", train_options[first].name,
                                   train_options[second].name);
    return EXIT_SUCCESS;
}

singa_recipe make_recipe(singa_scope *scope, const invocation *call)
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
    if (values[TRANSFER].given)
        recipe.transfer = values[TRANSFER].text;
    recipe.sparse_threshold = values[SPARSE_THRESHOLD].real;
    recipe.sparse_share = values[SPARSE_SHARE].real;
    recipe.average_every = values[AVERAGE_EVERY].integer;
    recipe.steps = values[STEPS].given ? values[STEPS].integer : -1;
    recipe.loss = values[LOSS].text;
    recipe.seed = values[SEED].integer;
    recipe.shuffle = !values[NO_SHUFFLE].given;
    recipe.evaluate = !values[NO_EVAL].given;
    recipe.patience = values[PATIENCE].integer;
    recipe.keep_best = values[KEEP_BEST].given;
    recipe.eager = values[EAGER].given;
    if (strcmp(recipe.optimizer, "nesterov") == 0 && recipe.momentum == 0)
        print_note("singa: warning: without --momentum, nesterov is plain sgd");
    return recipe;
}

char *describe_recipe(const singa_recipe *recipe)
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
        {"sparse threshold", recipe->sparse_threshold},
        {"sparse share", recipe->sparse_share},
        {"average every", (double)recipe->average_every},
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
    if (strcmp(recipe->transfer, SINGA_RECIPE_DEFAULTS.transfer) != 0)
        text_append(&text, ", sent as %s", recipe->transfer);
    return text;
}
