/* Whether data suits a model, so that a mismatch is refused by name before any work. */
#include "match.h"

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
    if (request->wants_numbers && info->classes > 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "--label-kind is for tables; the integer targets of %s are classes, so store "
                   "numbers as floats",
                   request->data);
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
    singa_tensor *batch = trial_batch(scope, model, info, 0);
    ending_watch watch;
    ending_watch_begin(scope, &watch);
    singa_tensor *output = singa_predict(scope, model, batch);
    trial_output trial = {singa_tensor_shape(output), ending_watch_end(scope, &watch, output)};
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

const char *loss_of(const model_request *request, const singa_module *model)
{
    return request->loss ? request->loss
                         : singa_module_get_info(model, &SINGA_MODULE_INFO_DEFAULTS)->loss;
}

/* The classes that an output tells apart, or 0 if the loss takes the labels as plain numbers. */
static int64_t count_classes(singa_shape output, singa_shape target, const char *loss)
{
    int64_t width = output.rank > 1 ? output.sizes[output.rank - 1] : 1;
    if (output.rank > target.rank + 1 && width > 1)
        return width;
    if (!loss)
        return width == 1 ? 2 : 0;
    return is_loss_of_bits(loss) ? 2 : 0;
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
    if (is_other_task && kind_of_model(request->name) == MODEL_SAVED)
        print_note("singa: warning: %s has %" PRId64 " outputs, and the %" PRId64
                   " classes of %s are taken for the first of them; %s",
                   request->name, classes, info->classes, request->data,
                   request->only_scores ? "the scores are wrong unless that is so"
                                        : "--new-head replaces its last layer");
}

bool has_target_for_each(singa_shape output, singa_shape target)
{
    int64_t outputs = 1;
    int64_t targets = 1;
    for (int axis = 1; axis < output.rank; axis++)
        outputs *= output.sizes[axis];
    for (int axis = 0; axis < target.rank; axis++)
        targets *= target.sizes[axis];
    return outputs == targets;
}

typedef struct ending_names {
    const char *op;
    const char *loss_on_logits;
    const char *loss;
} ending_names;

static const ending_names softmax = {"softmax", "cross-entropy", "log-loss"};
static const ending_names sigmoid = {"sigmoid", "bce-with-logits", "bce"};

/* The usual loss for labels would take a second softmax or sigmoid, and learn little. */
static void suit_loss_to_ending(singa_scope *scope, const model_request *request,
                                singa_module *model, const singa_dataset_info *info,
                                trial_output output)
{
    ending_names names = output.ending == ENDS_IN_SOFTMAX ? softmax : sigmoid;
    const char *loss = loss_of(request, model);
    bool is_on_logits = loss && strcmp(loss, names.loss_on_logits) == 0;
    bool is_from_weights = !request->loss && kind_of_model(request->name) != MODEL_SAVED;
    if (output.ending == ENDS_IN_SOFTMAX && has_target_for_each(output.shape, SINGA_SCALAR_SHAPE)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s ends in a softmax, which makes its one output always 1", request->name);
    } else if (info->target_mean != 0 || info->target_deviation != 1) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s ends in a %s, which cannot reach a standardised label; --loss bce takes "
                   "labels from 0 to 1 as they are",
                   request->name, names.op);
    } else if ((!loss && info->classes > 0) || (is_on_logits && is_from_weights)) {
        print_note("loss     %s, since the model ends in a %s", names.loss, names.op);
        set_loss(scope, model, names.loss);
    } else if (is_on_logits) {
        print_note("singa: warning: %s ends in a %s, but %s takes logits; --loss %s takes "
                   "probabilities",
                   request->name, names.op, loss, names.loss);
    }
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
    check_classes(scope, request, known, info,
                  count_classes(output.shape, info->target_shape, loss_of(request, model)));
    if (output.ending != ENDS_OTHERWISE)
        suit_loss_to_ending(scope, request, model, info, output);
}
