/* The model that a command names, and the data that goes with it. */
#include "model.h"

#include "match.h"
#include "scaling.h"

#include <singa/extend.h>
#include <singa/zoo.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* ---- The data ---- */

/* The first that is known of the flag's, a saved model's, its weights' and a built-in model's. */
static int64_t choose_context(const model_request *request, const singa_module *saved,
                              const singa_archive *weights)
{
    singa_shape shape = singa_module_info(saved)->input_shape;
    if (request->reading.context > 0)
        return request->reading.context;
    if (shape.rank == 1)
        return shape.sizes[0];
    int64_t usual = singa_zoo_context(request->name);
    const char *text = weights ? singa_archive_metadata(weights, "singa.input_shape") : NULL;
    json_t *sizes = text ? json_loads(text, 0, NULL) : NULL;
    json_int_t remembered;
    bool is_remembered = sizes && json_unpack(sizes, "[I!]", &remembered) == 0;
    json_decref(sizes);
    return is_remembered ? remembered : usual;
}

/* ---- New models ---- */

static int64_t count_outputs(const singa_dataset_info *info)
{
    singa_shape target = info->target_shape;
    if (info->classes > 0)
        return info->classes;
    return target.rank > 0 ? target.sizes[target.rank - 1] : 1;
}

static singa_module *build_built_in(singa_scope *scope, const char *name,
                                    const singa_dataset_info *info, const input_scaling *scaling)
{
    singa_zoo_options options = SINGA_ZOO_DEFAULTS;
    options.channels = scaling->channels;
    options.means = scaling->means;
    options.deviations = scaling->deviations;
    int64_t tokens = singa_zoo_context(name) > 0 ? info->tokens : 0;
    int64_t outputs = count_outputs(info);
    return singa_zoo_model(scope, name, info->sample_shape, MAX(outputs, tokens), &options);
}

json_t *read_net(const char *path, json_error_t *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return json_load_file(path, 0, error); /* for its account of why */
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char start[sizeof byte_order_mark] = "";
    if (!fgets(start, sizeof start, file) || strcmp(start, byte_order_mark) != 0)
        fseek(file, 0, SEEK_SET);
    json_t *net = json_loadf(file, JSON_REJECT_DUPLICATES, error);
    fclose(file);
    return net;
}

/* Returns the description with a scaling layer, or NULL if it is to be read as it is. */
static char *describe_with_scaling(const char *path, const input_scaling *scaling)
{
    json_t *net = read_net(path, NULL);
    char *text = scaling_add(net, scaling) ? must(json_dumps(net, 0)) : NULL;
    json_decref(net);
    return text;
}

static singa_module *build_described(singa_scope *scope, const char *path,
                                     const singa_dataset_info *info, const input_scaling *scaling)
{
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_shape = info->sample_shape;
    options.input_dtype = info->sample_dtype;
    options.outputs = count_outputs(info);
    bool needs_scaling = scaling->channels > 0 || info->sample_dtype == SINGA_UINT8;
    char *text = needs_scaling ? describe_with_scaling(path, scaling) : NULL;
    if (!text) {
        singa_module *model = singa_module_read(scope, path, &options);
        if (strstr(singa_scope_error(scope), "is uint8"))
            singa_fail_context(scope, "a net for pixels needs floats, so start it with "
                                      "{\"type\": \"scaling\"}");
        return model;
    }
    singa_module *model = singa_module_parse(scope, text, &options);
    singa_fail_context(scope, "%s", path);
    free(text);
    return model;
}

/* ---- Scaling, which is not among the weights ---- */

static bool has_scaling(singa_scope *scope, const singa_module *model, const input_scaling *wanted)
{
    char *text = singa_module_describe(scope, model);
    input_scaling own = scaling_described(text);
    bool is_same = scaling_equals(&own, wanted);
    scaling_free(&own);
    free(text);
    return is_same;
}

static singa_module *build_model(singa_scope *scope, const model_request *request,
                                 const singa_dataset *data, const input_scaling *inherited)
{
    input_scaling measured = request->normalize ? scaling_measure(scope, data) : (input_scaling){0};
    singa_module *model = NULL;
    if (singa_scope_status(scope) == SINGA_OK)
        model = (kind_of_model(request->name) == MODEL_BUILT_IN ? build_built_in : build_described)(
            scope, request->name, singa_dataset_describe(data),
            request->normalize ? &measured : inherited);
    if (model && request->normalize && !has_scaling(scope, model, &measured))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: --normalize needs a \"scaling\" layer that has no \"mean\" of its own",
                   request->name);
    scaling_free(&measured);
    return model;
}

static void load_weights(singa_scope *scope, singa_module *model, const char *path,
                         const input_scaling *inherited)
{
    if (singa_load_weights(scope, model, path, NULL) != SINGA_OK || inherited->channels == 0)
        return;
    if (has_scaling(scope, model, inherited))
        print_note("scaling  as in %s", path);
    else
        print_note("singa: warning: %s was trained with another scaling of its input than this "
                   "model has",
                   path);
}

/* ---- Both ---- */

/* A saved model that trains on at another context remembers that one. */
static void remember_context(singa_scope *scope, singa_module *model, int64_t context)
{
    singa_model_info info = *singa_module_info(model);
    info.input_shape = SINGA_SHAPE(context);
    singa_module_set_info(scope, model, &info);
}

model_and_data open_model_and_data(singa_scope *scope, const model_request *request)
{
    bool is_saved = kind_of_model(request->name) == MODEL_SAVED;
    char *path = model_path(request->name);
    char *weights_path = request->weights ? model_path(request->weights) : NULL;
    model_and_data pair = {.model = is_saved ? singa_load_model(scope, path, NULL) : NULL};
    singa_archive *weights = weights_path ? singa_archive_open(scope, weights_path) : NULL;
    input_scaling inherited =
        scaling_described(weights ? singa_archive_metadata(weights, ARCHITECTURE_KEY) : NULL);

    singa_dataset_options options = request->reading;
    /* A new model takes its classes and its scaling from the training split too. */
    options.test_only = request->only_scores && is_saved;
    options.context = choose_context(request, pair.model, weights);
    singa_archive_close(weights);
    pair.data = singa_dataset_open(scope, request->data, &options);
    check_kind_of_data(scope, request, pair.data);

    if (!is_saved)
        pair.model = build_model(scope, request, pair.data, &inherited);
    /* A built-in model is made to measure. */
    if (kind_of_model(request->name) != MODEL_BUILT_IN)
        check_match(scope, request, pair.model, pair.data);
    if (is_saved && request->reading.context > 0)
        remember_context(scope, pair.model, request->reading.context);
    if (weights_path)
        load_weights(scope, pair.model, weights_path, &inherited);
    scaling_free(&inherited);
    free(weights_path);
    free(path);
    return pair;
}

void close_model_and_data(model_and_data *pair)
{
    singa_module_destroy(pair->model);
    singa_dataset_destroy(pair->data);
}
