/* singa eval: scores a model on the test split, or on all the data if it has none. */
#include "setup.h"

#include <stdlib.h>

enum { DATA, BATCH, LOSS, WEIGHTS, NORMALIZE, OPTION_COUNT };

static const option options[OPTION_COUNT] = {
    [DATA] = {"--data", "DATA", "a folder of IDX files, or an .npz with x and y",
              .kind = OPTION_TEXT, .required = true},
    [BATCH] = {"--batch", "N", "samples scored at once (default 64)", .kind = OPTION_INTEGER,
               .least = 1},
    [LOSS] = {"--loss", "NAME", " (default: as in training)", .kind = OPTION_CHOICE,
              .catalog = SINGA_LOSSES},
    [WEIGHTS] = {"--weights", "FILE", "replace the weights with those in this file",
                 .kind = OPTION_TEXT},
    [NORMALIZE] = {"--normalize", .help = "standardise a built-in model's input, as train does"},
};

static void report(singa_scope *scope, const invocation *call, const singa_scores *scores)
{
    if (!call->common[COMMON_JSON].given) {
        print_result("samples        %s", text_count(scores->samples).text);
        print_scores(scores);
        return;
    }
    json_t *result = json_object();
    json_put(result, "backend", json_text(singa_scope_backend(scope)));
    json_put(result, "device", json_text(singa_scope_device(scope)));
    put_scores(result, scores);
    print_json(result);
}

static int run(const invocation *call)
{
    const option_value *values = call->values;
    const model_request request = {call->operand, values[WEIGHTS].text, values[NORMALIZE].given};
    if (check_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;

    singa_scope *scope = open_backend(call);
    singa_dataset_options data_options = SINGA_DATASET_DEFAULTS;
    /* A built-in model takes its classes and its scaling from the training split too. */
    data_options.test_only = !is_built_in(request.name);
    singa_dataset *data = singa_dataset_open(scope, values[DATA].text, &data_options);
    singa_module *model = open_model(scope, &request, data);
    if (model && is_built_in(request.name) && !request.weights)
        print_note("singa: warning: %s is untrained; name a saved model, or add --weights",
                   request.name);

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.loss = values[LOSS].given ? values[LOSS].text : singa_module_info(model)->loss;
    if (values[BATCH].given)
        recipe.batch_size = values[BATCH].integer;
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
    bool has_test = singa_dataset_describe(data)->sizes[SINGA_TEST] > 0;
    if (trainer && !has_test)
        print_note("data     no test split, so all of it is scored");
    const singa_scores *scores =
        singa_evaluate(scope, trainer, data, has_test ? SINGA_TEST : SINGA_TRAIN);
    if (scores)
        report(scope, call, scores);

    singa_trainer_destroy(trainer);
    singa_module_destroy(model);
    singa_dataset_destroy(data);
    return close_scope(scope);
}

const command eval_command = {
    .name = "eval",
    .operand = "MODEL",
    .summary = "Score a model on test data.",
    .details = "MODEL is a model.safetensors that train wrote, its folder, or a built-in name.\n"
               "The test split is scored, or all the data if it has none.",
    .example = "singa eval runs/cnn --data fashion-mnist",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
