/* singa run: inference, into .npy files or as predictions. */
#include "backend.h"
#include "model.h"
#include "output_kind.h"
#include "run/predictions.h"
#include "run_folder.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <singa/ops.h>
#include <singa/zoo.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { OUT = MODEL_OPTION_COUNT, TOP, BATCH, OPTION_COUNT };

static const option options[OPTION_COUNT] = {
    MISSING_OPTION,
    DECIMAL_MARK_OPTION,
    IMAGE_OPTIONS,
    WEIGHTS_OPTION,
    [OUT] = {"--out", "DIR", "write output_0.npy and on, instead of printing", .kind = OPTION_TEXT},
    [TOP] = {"--top", "N", "print the N likeliest classes; 0 for the raw values",
             .kind = OPTION_INTEGER},
    [BATCH] = {"--batch", "N", "samples at once (default 64)", .kind = OPTION_INTEGER, .least = 1},
};

typedef struct inference {
    singa_scope *scope;
    const model_request *request;
    heritage known;
    singa_module *model;
    input_feed feed;
    size_t output_count;
    bool wants_classes;
    model_ending ending;    /* if so */
    singa_tensor **outputs; /* of the present batch */
    singa_tensor **kept;    /* of all batches, one after the other */
    size_t kept_count;
} inference;

/* ---- Computing ---- */

static size_t count_outputs(const singa_module *model)
{
    size_t count = 1;
    while (singa_module_output(model, count))
        count++;
    return count;
}

static void make_model_for(inference *job, singa_tensor *batch)
{
    model_measures measures = {
        .sample_dtype = singa_tensor_dtype(batch),
        .sample_shape = singa_tensor_shape(singa_select(job->scope, batch, 0, 0)),
        .outputs = 1,
    };
    measures.outputs = outputs_of_weights(job->scope, job->request, &job->known, measures);
    job->model = build_model(job->scope, job->request, &job->known, measures);
    load_weights(job->scope, job->request, &job->known, job->model);
}

static void compute_batch(inference *job)
{
    singa_scope *scope = job->scope;
    if (!job->model)
        make_model_for(job, job->feed.batch[0]);
    bool enabled = singa_set_grad_enabled(scope, false);
    ending_watch watch;
    bool is_watched = job->wants_classes && job->feed.first == 0;
    if (is_watched)
        ending_watch_begin(scope, &watch);
    singa_forward_all(scope, job->model, job->feed.batch, job->feed.width, job->outputs,
                      job->output_count, SINGA_EVALUATION);
    if (is_watched)
        job->ending = ending_watch_end(scope, &watch, job->outputs[0]);
    singa_set_grad_enabled(scope, enabled);
    /* The model has learnt a table's number in units of its deviation. */
    const singa_dataset_info *table = singa_dataset_get_info(job->feed.data);
    if (table->target_mean != 0 || table->target_deviation != 1)
        job->outputs[0] = singa_add(
            scope, singa_mul(scope, job->outputs[0], singa_scalar(scope, table->target_deviation)),
            singa_scalar(scope, table->target_mean));
    singa_sync(scope);
}

/* ---- Files ---- */

static char *output_path(const char *folder, size_t index)
{
    return text_format("%s/output_%zu.npy", folder, index);
}

static void protect_inputs(const inference *job, const invocation *call)
{
    for (size_t output = 0; output < job->output_count; output++) {
        char *path = output_path(call->values[OUT].text, output);
        for (size_t input = 0; input < call->further_count; input++)
            protect_input(job->scope, call->further[input], path);
        free(path);
    }
}

static void keep_outputs(inference *job)
{
    for (size_t index = 0; index < job->output_count; index++) {
        job->kept = with_room(job->kept, job->kept_count, sizeof *job->kept);
        job->kept[job->kept_count++] = singa_retain(job->outputs[index]);
    }
}

static singa_tensor *join_output(inference *job, size_t index)
{
    size_t batches = job->kept_count / job->output_count;
    if (batches == 1)
        return job->kept[index];
    singa_tensor **parts = must(calloc(batches + 1, sizeof *parts));
    for (size_t batch = 0; batch < batches; batch++)
        parts[batch] = job->kept[batch * job->output_count + index];
    singa_tensor *whole = singa_concat(job->scope, parts, batches, 0);
    free(parts);
    return whole;
}

static void save_outputs(inference *job, const char *folder, json_t *list)
{
    if (singa_scope_status(job->scope) != SINGA_OK)
        return;
    if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
        singa_fail(job->scope, SINGA_ERROR_IO, "%s: cannot create it: %s", folder, strerror(errno));
    for (size_t index = 0; index < job->output_count; index++) {
        singa_tensor *output = join_output(job, index);
        const singa_port *port = singa_module_output(job->model, index);
        const char *name = port ? port->name : "output";
        char *path = output_path(folder, index);
        if (singa_save_npy(job->scope, path, output) == SINGA_OK && !list)
            print_result("%s  %s, %s %s", path, name, singa_dtype_name(singa_tensor_dtype(output)),
                         singa_format_shape(singa_tensor_shape(output)).text);
        if (list)
            json_push(list,
                      json_pack("{s:o, s:o}", "name", json_text(name), "path", json_text(path)));
        free(path);
    }
}

/* ---- The command ---- */

/* Weights from elsewhere, for a built-in model, are a classifier's. */
static int64_t choose_top(const invocation *call, const heritage *known)
{
    if (call->values[TOP].given)
        return call->values[TOP].integer;
    return known->info.class_count > 0 ||
           (known->is_foreign && kind_of_model(call->operand) == MODEL_BUILT_IN &&
            singa_zoo_context(call->operand) == 0);
}

/* Without a loss on record, only a table's model is known to have no classes. */
static bool predicts_numbers(const heritage *known)
{
    if (known->info.loss)
        return is_loss_of_numbers(known->info.loss) && known->info.class_count == 0;
    return heritage_takes_table(known) && known->info.class_count == 0;
}

static void infer(inference *job, const invocation *call)
{
    singa_scope *scope = job->scope;
    const char *folder = call->values[OUT].text;
    json_t *list = call->common[COMMON_JSON].given ? must(json_array()) : NULL;
    /* A loss that came with weights does not say whether this net has the last op of theirs. */
    bool has_own_loss = kind_of_model(call->operand) == MODEL_SAVED;
    prediction_form form = {&job->known.info, choose_top(call, &job->known), list,
                            .are_probabilities =
                                has_own_loss && is_loss_on_probabilities(job->known.info.loss),
                            .are_numbers = predicts_numbers(&job->known)};
    job->wants_classes = form.top > 0 && !folder;
    singa_mark mark = singa_scope_mark(scope);
    while (feed_next(scope, &job->feed) && print_flush() == 0) {
        compute_batch(job);
        form.are_probabilities |= job->ending != ENDS_OTHERWISE;
        if (folder)
            keep_outputs(job);
        else
            show_predictions(scope, &form, &job->feed, job->outputs[0]);
        singa_scope_unwind(scope, mark, NULL);
    }
    if (folder)
        save_outputs(job, folder, list);
    if (list && singa_scope_status(scope) == SINGA_OK)
        print_json(json_pack("{s:o, s:O}", "backend", json_text(singa_scope_backend(scope)),
                             folder ? "outputs" : "predictions", list));
    json_decref(list);
}

static int run(const invocation *call)
{
    model_request request;
    if (read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;
    if (kind_of_model(request.name) != MODEL_SAVED && !request.weights)
        return usage_error(call, "%s is untrained; %s", request.name,
                           advice_for_untrained(request.name));
    if (call->values[TOP].given && call->values[OUT].given)
        return usage_error(call, "--top is for printed predictions; --out writes all the values");

    singa_scope *scope = open_backend(call);
    singa_load_options loading = SINGA_LOAD_DEFAULTS;
    loading.for_inference = !request.weights;
    inference job = {
        .scope = scope, .request = &request, .model = open_saved_model(scope, &request, &loading)};
    job.known = open_heritage(scope, &request, job.model);
    if (job.model)
        load_weights(scope, &request, &job.known, job.model);
    job.output_count = count_outputs(job.model);
    job.outputs = must(calloc(job.output_count, sizeof *job.outputs));
    if (call->values[OUT].given)
        protect_inputs(&job, call);
    job.feed =
        feed_open(scope, (feed_request){call->further, call->further_count, job.model, &job.known,
                                        request.reading, call->values[BATCH].integer,
                                        names_onnx_model(&request)});
    infer(&job, call);

    for (size_t index = 0; index < job.kept_count; index++)
        singa_release(job.kept[index]);
    free(job.kept);
    free(job.outputs);
    feed_close(&job.feed);
    heritage_free(&job.known);
    singa_module_destroy(job.model);
    return close_scope(scope);
}

const command run_command = {
    .name = "run",
    .operand = "MODEL",
    .further = "INPUT...",
    .summary = "Apply a model to images, a table or tensors.",
    .details = "MODEL is a model.safetensors that train wrote, its folder, an .onnx file, or a\n"
               "built-in name or a .json description, to go with --weights.\n"
               "INPUT is any number of images or folders of them, image records, LMDB, CIFAR's\n"
               "batches, a CSV or LIBSVM file, or a tensor (.npy, ONNX's .pb) for each of the\n"
               "model's inputs, in its order.\n"
               "Predictions are printed as CSV, with the names of the classes.",
    .example = "singa run runs/pets photo.jpg --top 3",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
