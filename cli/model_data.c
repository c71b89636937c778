/* Opens a data set in the way that a model needs it read. */
#include "model_data.h"

#include "match.h"
#include "model.h"

#include <singa/extend.h>
#include <singa/zoo.h>

#include <stdlib.h>
#include <string.h>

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
    bool is_table = strcmp(info->format, "csv") == 0;
    bool is_raw_table = is_table && is_trained(request) && !known->info.preparation;
    if (is_raw_table && is_image_shape(known->info.input_shape))
        print_note("singa: warning: %s was trained on images, whose pixels it gets divided by 255, "
                   "but a table's numbers stay as they are",
                   trained);
    else if (is_raw_table)
        print_note("scaling  none, since %s has none on record", trained);
    if (data && heritage_is_for(known, "table") && !info->preparation)
        print_note("singa: warning: %s was trained on a table, whose scaling %s does not get; "
                   "its values must be scaled already",
                   trained, request->data);
}

/* The outputs of a model without names for them, if the data's classes are only some of their
 * numbers, as the labels 0 and 2 are of three outputs. Else 0. */
static int64_t count_numbered_outputs(singa_scope *scope, const singa_module *saved,
                                      const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    if (!info->class_names || singa_scope_status(scope) != SINGA_OK)
        return 0;
    singa_shape output = try_model(scope, saved, data).shape;
    /* If the model cannot take the data, check_match says so. */
    singa_scope_clear_error(scope);
    int64_t outputs = output.rank == 2 ? output.sizes[1] : 0;
    for (int64_t index = 0; index < info->classes; index++) {
        const char *name = info->class_names[index];
        if (!name[0] || name[strspn(name, "0123456789")] || strtoll(name, NULL, 10) >= outputs)
            return 0;
    }
    return info->classes < outputs && outputs <= MOST_NUMBERED_CLASSES ? outputs : 0;
}

static singa_dataset *reopen(singa_scope *scope, singa_dataset *data, const char *path,
                             const singa_dataset_options *options)
{
    singa_dataset_close(data);
    return singa_dataset_open(scope, path, options);
}

singa_dataset *open_data_for(singa_scope *scope, const model_request *request,
                             const singa_module *saved, const heritage *known)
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
    if (names_onnx_model(request) && fit_images(data, shape, &options))
        data = reopen(scope, data, request->data, &options);
    bool lacks_names = saved && !request->new_head && known->info.class_count == 0;
    int64_t numbered = lacks_names ? count_numbered_outputs(scope, saved, data) : 0;
    if (numbered > 0) {
        char **numbers = text_numbers(numbered);
        options.class_count = numbered;
        options.class_names = (const char *const *)numbers;
        data = reopen(scope, data, request->data, &options);
        text_list_free(numbers);
    }
    explain_difference(scope, request, known, data);
    check_kind_of_data(scope, request, data);
    return data;
}
