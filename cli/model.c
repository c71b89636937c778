/* The model that a command names, and the data that goes with it. */
#include "model.h"

#include "content.h"
#include "match.h"
#include "model_data.h"
#include "output_kind.h"

#include <singa/extend.h>
#include <singa/zoo.h>

#include <stdlib.h>
#include <sys/param.h>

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

static model_measures measure(const model_request *request, const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    singa_shape target = info->target_shape;
    int64_t outputs = target.rank > 0 ? target.sizes[target.rank - 1] : 1;
    bool has_several_labels = target.rank > 0 && is_loss_of_bits(request->loss);
    if (info->classes > 0 && !has_several_labels)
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
    char **numbers = text_numbers(numbers_them ? data->classes : 0);
    if (numbers_them) {
        info.class_count = data->classes;
        info.class_names = (const char *const *)numbers;
    }
    singa_module_set_info(scope, pair->model, &info);
    text_list_free(numbers);
}

/* ---- Both ---- */

model_and_data open_model_and_data(singa_scope *scope, const model_request *request)
{
    singa_module *saved = open_saved_model(scope, request, NULL);
    heritage known = open_heritage(scope, request, saved);
    model_and_data pair = {saved, open_data_for(scope, request, saved, &known)};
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
        set_loss(scope, pair.model, saved ? known.info.loss : loss_on_logits(known.info.loss));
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
