/* singa eval: scores a model on the test split, or on all the data if it has none. */
#include "match.h"
#include "model.h"
#include "pool/pool.h"
#include "ranks.h"
#include "scores.h"

#include <singa/extend.h>

#include <math.h>
#include <stdlib.h>

enum { BATCH = MODEL_OPTION_COUNT, CONFUSION, OPTION_COUNT };

static const option options[OPTION_COUNT] = {
    SCORING_OPTIONS,
    [BATCH] = {"--batch", "N", "samples scored at once (default 64)", .kind = OPTION_INTEGER,
               .least = 1},
    [CONFUSION] = {"--confusion", .help = "count the predictions for each label"},
};

static void report(singa_scope *scope, const invocation *call, score_sheet sheet)
{
    if (!call->common[COMMON_JSON].given) {
        print_result("samples        %s", text_count(sheet.samples).text);
        sheet_print(sheet);
        return;
    }
    json_t *result = json_object();
    json_put(result, "backend", json_text(singa_scope_backend(scope)));
    json_put(result, "device", json_text(singa_scope_device(scope)));
    sheet_put(result, sheet);
    print_json(result);
}

static void check_finite(singa_scope *scope, const model_request *request, double loss)
{
    if (isfinite(loss))
        return;
    /* The results stay above the error where both streams go to one file. */
    print_flush();
    singa_fail(scope, SINGA_ERROR_NUMERIC,
               "the loss of %s on %s is not finite; look for NaN or huge values in the data and "
               "the weights",
               request->name, request->data);
}

static int run(const invocation *call)
{
    const option_value *values = call->values;
    model_request request;
    if (read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;
    request.only_scores = true;

    singa_comm *comm;
    singa_scope *scope = open_ranks(call, &comm);
    request.reading.pool = open_or_create_pool(scope, values[POOL].text);
    model_and_data pair = open_model_and_data(scope, &request);
    if (pair.model && kind_of_model(request.name) != MODEL_SAVED && !request.weights)
        print_note("singa: warning: %s is untrained; %s", request.name,
                   advice_for_untrained(request.name));

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.loss = loss_of(&request, pair.model);
    recipe.comm = comm;
    if (values[BATCH].given)
        recipe.batch_size = values[BATCH].integer;
    else if (fixed_batch_size(pair.model) > 0)
        recipe.batch_size = fixed_batch_size(pair.model) * singa_comm_size(comm);
    else
        recipe.batch_size *= singa_comm_size(comm);
    if (values[PRECISION].given)
        recipe.precision = values[PRECISION].text;
    bool has_test = singa_dataset_get_info(pair.data)->sizes[SINGA_SPLIT_TEST] > 0;
    if (singa_scope_status(scope) == SINGA_OK && !has_test)
        print_note("data     no test split, so all of it is scored");
    const scoring task = {pair.model, pair.data, has_test ? SINGA_SPLIT_TEST : SINGA_SPLIT_TRAIN,
                          &recipe, values[CONFUSION].given};
    score_sheet sheet = {0};
    if (sheet_measure(scope, &task, &sheet)) {
        if (singa_comm_rank(comm) == 0)
            report(scope, call, sheet);
        else
            json_decref(sheet.confusion);
        check_finite(scope, &request, sheet.figures[0].value);
    }
    close_model_and_data(&pair);
    singa_pool_close(request.reading.pool);
    return close_ranks(scope, comm);
}

const command eval_command = {
    .name = "eval",
    .operand = "MODEL",
    .summary = "Score a model on test data.",
    .details = "MODEL is a model.safetensors that train wrote, its folder, an .onnx file, or a\n"
               "built-in name or a .json description, to go with --weights.\n"
               "The test split is scored, or all the data if it has none.",
    .example = "singa eval runs/cnn --data images/",
    .options = options,
    .option_count = OPTION_COUNT,
    .joins_ranks = true,
    .run = run,
};
