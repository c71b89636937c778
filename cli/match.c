/* Whether data suits a model, so that a mismatch is refused by name before any work. */
#include "match.h"

#include "output_kind.h"

#include <singa/extend.h>
#include <singa/ops.h>
#include <singa/zoo.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t tokens_in_sample(const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    bool are_tokens = info->tokens > 0 && info->classes > 0 && info->sample_shape.rank == 1 &&
                      info->target_shape.rank == 1 &&
                      info->sample_shape.sizes[0] == info->target_shape.sizes[0];
    return are_tokens ? info->sample_shape.sizes[0] : 0;
}

void check_kind_of_data(singa_scope *scope, const model_request *request, const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    int64_t tokens = tokens_in_sample(data);
    bool wants_tokens = singa_zoo_context(request->name) > 0;
    if (wants_tokens && tokens == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s models text: it needs a text file, or an .npz of integer tokens x [N, T] "
                   "and y [N, T], but %s has %s samples of %s and targets of %s",
                   request->name, request->data, singa_dtype_name(info->sample_dtype),
                   singa_format_shape(info->sample_shape).text,
                   singa_format_shape(info->target_shape).text);
    if (!wants_tokens && tokens > 0 && kind_of_model(request->name) == MODEL_BUILT_IN)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s is text or tokens, which %s cannot model; choose lstm or gpt", request->data,
                   request->name);
    if (request->reading.context > 0 && request->reading.context != tokens)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "--context %" PRId64 " is for a text file, but %s has samples of %s already",
                   request->reading.context, request->data,
                   singa_format_shape(info->sample_shape).text);
}

int64_t fixed_batch_size(const singa_module *model)
{
    const singa_port *input = singa_module_input(model, 0);
    return input && input->shape.rank > 0 && input->shape.sizes[0] > 0 ? input->shape.sizes[0] : 0;
}

/* A batch of samples that have one value throughout: one, unless the model fixes their number. */
static singa_tensor *trial_batch(singa_scope *scope, const singa_module *model,
                                 const singa_dataset_info *info, double value)
{
    singa_tensor *sample = singa_full(scope, info->sample_dtype, info->sample_shape, value);
    singa_tensor *batch = singa_unsqueeze(scope, sample, 0);
    singa_shape shape = singa_tensor_shape(batch);
    if (fixed_batch_size(model) > 0)
        shape.sizes[0] = fixed_batch_size(model);
    return singa_expand(scope, batch, shape);
}

trial_output try_model(singa_scope *scope, const singa_module *model, const singa_dataset *data)
{
    const singa_dataset_info *info = singa_dataset_get_info(data);
    singa_mark mark = singa_scope_mark(scope);
    /* Zeros, since a real sample could fail for its values, as a token that is too great does. */
    singa_tensor *output = singa_predict(scope, model, trial_batch(scope, model, info, 0));
    trial_output trial = {singa_tensor_shape(output), looks_like_softmax(scope, output)};
    singa_scope_unwind(scope, mark, NULL);
    return trial;
}

static void blame_samples(singa_scope *scope, const model_request *request, singa_shape trained_on,
                          const singa_dataset_info *info)
{
    char *model = text_format("%s", request->name);
    if (kind_of_model(request->name) == MODEL_SAVED && trained_on.rank > 0)
        text_append(&model, " (trained on samples of %s)", singa_format_shape(trained_on).text);
    singa_fail_context(scope, "%s cannot take %s, which has %s samples of %s", model, request->data,
                       singa_dtype_name(info->sample_dtype),
                       singa_format_shape(info->sample_shape).text);
    free(model);
}

/* After try_model has shown that the layers take such samples. */
static void check_greatest_token(singa_scope *scope, const model_request *request,
                                 const singa_module *model, const singa_dataset_info *info)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_predict(scope, model, trial_batch(scope, model, info, (double)(info->tokens - 1)));
    singa_sync(scope);
    singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "%s has %" PRId64 " tokens, more than the \"tokens\" of %s",
                       request->data, info->tokens, request->name);
}

/* The classes that an output tells apart, or 0 if the loss takes the labels as plain numbers. */
static int64_t count_classes(singa_shape output, singa_shape target, const char *loss)
{
    int64_t width = output.rank > 1 ? output.sizes[output.rank - 1] : 1;
    if (output.rank > target.rank + 1 && width > 1)
        return width;
    if (!loss)
        return width == 1 ? 2 : 0;
    return strcmp(loss, "bce") == 0 || strcmp(loss, "bce-with-logits") == 0 ? 2 : 0;
}

static void check_classes(singa_scope *scope, const model_request *request,
                          const singa_module_info *known, const singa_dataset_info *info,
                          int64_t classes)
{
    if (classes > 0 && info->classes > classes)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s has %" PRId64 " classes (labels up to %" PRId64 "), but %s has only %" PRId64
                   "%s",
                   request->data, info->classes, info->classes - 1, request->name, classes,
                   request->only_scores ? "" : "; --new-head replaces its last layer");
    /* Names that only the data has cannot be those that the model's outputs were trained for. */
    bool is_other_task = info->class_names && known->class_count == 0 && info->classes < classes;
    if (is_other_task && !request->only_scores && kind_of_model(request->name) == MODEL_SAVED)
        print_note("singa: warning: %s has %" PRId64 " outputs for the %" PRId64
                   " classes of %s; --new-head replaces its last layer",
                   request->name, classes, info->classes, request->data);
}

/* Cross-entropy would take a second softmax, and learn little. */
static void choose_loss_for_softmax(singa_scope *scope, const model_request *request,
                                    singa_module *model, const char *loss)
{
    if (loss && strcmp(loss, "cross-entropy") == 0)
        print_note("singa: warning: %s ends in a softmax, but cross-entropy takes logits; "
                   "--loss log-loss takes probabilities",
                   request->name);
    if (loss)
        return;
    print_note("loss     log-loss, since the model ends in a softmax");
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    singa_module_get_info(model, &info);
    info.loss = "log-loss";
    singa_module_set_info(scope, model, &info);
}

void check_match(singa_scope *scope, const model_request *request, singa_module *model,
                 const singa_dataset *data)
{
    if (singa_scope_status(scope) != SINGA_OK)
        return;
    const singa_dataset_info *info = singa_dataset_get_info(data);
    const singa_module_info *known = singa_module_get_info(model, &SINGA_MODULE_INFO_DEFAULTS);
    trial_output output = try_model(scope, model, data);
    if (singa_scope_status(scope) != SINGA_OK) {
        blame_samples(scope, request, known->input_shape, info);
        return;
    }
    if (info->tokens > 0)
        check_greatest_token(scope, request, model, info);
    const char *loss = request->loss ? request->loss : known->loss;
    check_classes(scope, request, known, info,
                  count_classes(output.shape, info->target_shape, loss));
    if (output.is_softmax && info->classes > 0)
        choose_loss_for_softmax(scope, request, model, loss);
}
