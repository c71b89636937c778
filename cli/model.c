/* The model that a command names, and the data that goes with it. */
#include "model.h"

#include "content.h"
#include "match.h"
#include "output_kind.h"

#include <singa/extend.h>
#include <singa/zoo.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Numbers for names would only swell the file of a model with more classes. */
enum { MOST_NUMBERED_CLASSES = 100000 };

singa_module *open_saved_model(singa_scope *scope, const model_request *request,
                               const singa_load_options *options)
{
    if (kind_of_model(request->name) != MODEL_SAVED)
        return NULL;
    char *path = model_path(request->name);
    singa_module *model = singa_load_model(scope, path, options);
    free(path);
    return model;
}

bool names_onnx_model(const model_request *request)
{
    return kind_of_model(request->name) == MODEL_SAVED &&
           content_of(request->name) == HOLDS_ONNX_MODEL;
}

heritage open_heritage(singa_scope *scope, const model_request *request, const singa_module *saved)
{
    char *path = request->weights ? model_path(request->weights) : NULL;
    heritage known = heritage_read(scope, saved, path);
    free(path);
    return known;
}

/* ---- The data ---- */

static bool is_image_shape(singa_shape shape)
{
    return shape.rank == 3 && (shape.sizes[0] == 1 || shape.sizes[0] == 3);
}

/* An ONNX model takes only the shape that it declares, so images are given that form where the user
 * chose none. Returns whether the options changed. */
static bool fit_images(const singa_dataset *data, singa_shape wanted,
                       singa_dataset_options *options)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    singa_shape served = info->sample_shape;
    if (info->sample_dtype != SINGA_UINT8 || !is_image_shape(served) || !is_image_shape(wanted))
        return false;
    bool recolours = options->channels == 0 && served.sizes[0] != wanted.sizes[0];
    bool resizes = options->image_size == 0 && !options->transform &&
                   wanted.sizes[1] == wanted.sizes[2] &&
                   (served.sizes[1] != wanted.sizes[1] || served.sizes[2] != wanted.sizes[2]);
    if (recolours)
        options->channels = wanted.sizes[0];
    if (resizes)
        options->image_size = wanted.sizes[1];
    return recolours || resizes;
}

static bool is_trained(const model_request *request)
{
    return kind_of_model(request->name) == MODEL_SAVED || request->weights;
}

/* Says what to do about data that differs from what the model was trained on. */
static void explain_difference(singa_scope *scope, const model_request *request,
                               const heritage *known, const singa_dataset *data)
{
    const char *trained = request->weights ? request->weights : request->name;
    const char *error = singa_scope_error(scope);
    bool could_renew = known->info.class_count > 0 && !request->only_scores && !request->new_head;
    if (could_renew &&
        (strstr(error, "classes of the training data") || strstr(error, "the model's classes")))
        singa_fail_context(scope, "%s needs --new-head for other classes", trained);
    if (heritage_takes_table(known) && strstr(error, "it is not for images"))
        singa_fail_context(scope, "%s was trained on a table", trained);
    const singa_dataset_info *info = singa_dataset_get_info(data);
    if (is_trained(request) && !known->info.preparation && strcmp(info->format, "csv") == 0)
        print_note("scaling  none, since %s has none on record", trained);
    if (data && heritage_is_for(known, "table") && !info->preparation)
        print_note("singa: warning: %s was trained on a table, whose scaling %s does not get; "
                   "its values must be scaled already",
                   trained, request->data);
}

static singa_dataset *open_data(singa_scope *scope, const model_request *request,
                                const heritage *known)
{
    singa_dataset_options options = request->reading;
    /* A new model takes its classes and its scaling from the training split too. */
    options.test_only = request->only_scores && kind_of_model(request->name) == MODEL_SAVED;
    options.preparation = known->info.preparation;
    options.new_label = request->new_head;
    /* A model that was trained elsewhere, or on arrays, has learnt the numbers as they are. */
    options.raw_inputs = is_trained(request) && !options.preparation;
    options.raw_label |= options.raw_inputs && !request->new_head;
    if (!request->new_head) {
        options.class_count = known->info.class_count;
        options.class_names = known->info.class_names;
    }
    singa_shape shape = known->info.input_shape;
    if (options.context == 0)
        options.context = shape.rank == 1 ? shape.sizes[0] : singa_zoo_context(request->name);
    singa_dataset *data = singa_dataset_open(scope, request->data, &options);
    if (names_onnx_model(request) && fit_images(data, shape, &options)) {
        singa_dataset_close(data);
        data = singa_dataset_open(scope, request->data, &options);
    }
    explain_difference(scope, request, known, data);
    check_kind_of_data(scope, request, data);
    return data;
}

static model_measures measure(const model_request *request, const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    singa_shape target = info->target_shape;
    int64_t outputs = target.rank > 0 ? target.sizes[target.rank - 1] : 1;
    if (info->classes > 0)
        outputs = info->classes;
    if (singa_zoo_context(request->name) > 0)
        outputs = MAX(outputs, info->tokens);
    return (model_measures){info->sample_dtype, info->sample_shape, outputs, data};
}

/* ---- What the model keeps of the data ---- */

static bool has_classes(const model_request *request, const singa_dataset_info *info)
{
    return info->classes > 0 && info->target_shape.rank == 0 &&
           request->reading.label_kind != SINGA_LABEL_NUMBERS;
}

/* Classes without names get their numbers, which also tell `singa run` that they are classes. */
static void remember(singa_scope *scope, const model_request *request, const heritage *known,
                     const model_and_data *pair)
{
    const singa_dataset_info *data = singa_dataset_get_info(pair->data);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    singa_module_get_info(pair->model, &info);
    if (data->preparation || request->reading.context > 0)
        info.input_shape = data->sample_shape;
    info.preparation = data->preparation;
    if (data->class_names) {
        info.class_count = data->classes;
        info.class_names = data->class_names;
    } else if (!request->new_head) {
        info.class_count = known->info.class_count;
        info.class_names = known->info.class_names;
    }

    bool numbers_them = !data->class_names && info.class_count < data->classes &&
                        has_classes(request, data) && data->classes <= MOST_NUMBERED_CLASSES;
    char **numbers = must(calloc(numbers_them ? data->classes + 1 : 1, sizeof *numbers));
    if (numbers_them) {
        for (int64_t index = 0; index < data->classes; index++)
            numbers[index] = text_format("%" PRId64, index);
        info.class_count = data->classes;
        info.class_names = (const char *const *)numbers;
    }
    singa_module_set_info(scope, pair->model, &info);
    for (char **number = numbers; *number; number++)
        free(*number);
    free(numbers);
}

/* ---- Both ---- */

model_and_data open_model_and_data(singa_scope *scope, const model_request *request)
{
    singa_module *saved = open_saved_model(scope, request, NULL);
    heritage known = open_heritage(scope, request, saved);
    model_and_data pair = {saved, open_data(scope, request, &known)};
    model_measures measures = measure(request, pair.data);
    if (!saved) {
        pair.model = build_model(scope, request, &known, measures);
    } else if (request->new_head) {
        singa_load_options options = SINGA_LOAD_DEFAULTS;
        options.new_head = true;
        options.outputs = measures.outputs;
        pair.model = open_saved_model(scope, request, &options);
    }
    if (request->weights && !known.is_foreign && !request->new_head)
        set_loss(scope, pair.model, known.info.loss);
    /* A built-in model is made to measure. */
    if (kind_of_model(request->name) != MODEL_BUILT_IN)
        check_match(scope, request, pair.model, pair.data);
    load_weights(scope, request, &known, pair.model);
    remember(scope, request, &known, &pair);
    heritage_free(&known);
    if (saved != pair.model)
        singa_module_destroy(saved);
    return pair;
}

void close_model_and_data(model_and_data *pair)
{
    singa_module_destroy(pair->model);
    singa_dataset_close(pair->data);
}
