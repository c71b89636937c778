/* Data sets in host memory: choosing the reader, and the checks and forms that all kinds share. */
#include "dataset.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Text has no magic number, so it comes last. */
static const dataset_format *const formats[] = {
    &idx_folder_format,
    &npz_pairs_format,
    &text_file_format,
};

/* Past this a label is an identifier or damage, and would ask for a vast output layer. */
enum { MAX_CLASSES = 1 << 24 };

enum { USUAL_CONTEXT = 128, MAX_CONTEXT = 1 << 30 };

/* ---- Checks ---- */

static void check_counts(singa_scope *scope, const named_array *samples, const named_array *targets)
{
    const named_array *pair[] = {samples, targets};
    for (size_t index = 0; index < COUNT_OF(pair); index++) {
        singa_shape shape = pair[index]->array.shape;
        if (shape.rank == 0 || shape_count(shape) == 0)
            singa_fail(scope, SINGA_ERROR_FORMAT, "%s holds no samples: its shape is %s",
                       pair[index]->name, singa_format_shape(shape).text);
    }
    if (samples->array.shape.sizes[0] != targets->array.shape.sizes[0])
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s has %" PRId64 " samples, but %s has %" PRId64,
                   samples->name, samples->array.shape.sizes[0], targets->name,
                   targets->array.shape.sizes[0]);
}

static int64_t sample_of(const host_array *array, int64_t index)
{
    return index / shape_count(shape_without_first(array->shape));
}

static int64_t count_classes(singa_scope *scope, const named_array *targets)
{
    const int64_t *labels = targets->array.data;
    int64_t count = shape_count(targets->array.shape);
    int64_t classes = 0;
    for (int64_t index = 0; index < count; index++) {
        if (labels[index] < 0 || labels[index] >= MAX_CLASSES) {
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "%s gives sample %" PRId64 " the label %" PRId64
                       ", but classes run from 0 to at most %d; store other targets as floats",
                       targets->name, sample_of(&targets->array, index), labels[index],
                       MAX_CLASSES - 1);
            break;
        }
        if (labels[index] >= classes)
            classes = labels[index] + 1;
    }
    return classes;
}

static int64_t count_tokens(const host_array *samples)
{
    const int64_t *values = samples->data;
    int64_t count = samples->dtype == SINGA_INT64 ? shape_count(samples->shape) : 0;
    int64_t greatest = -1;
    for (int64_t index = 0; index < count; index++)
        greatest = MAX(greatest, values[index]);
    return MIN(greatest, INT64_MAX - 1) + 1;
}

static void warn_unless_finite(const named_array *named)
{
    if (named->array.dtype != SINGA_FLOAT32)
        return;
    const float *values = named->array.data;
    int64_t count = shape_count(named->array.shape);
    for (int64_t index = 0; index < count; index++) {
        if (!isfinite(values[index])) {
            singa_log_message(SINGA_LOG_WARNING,
                              "%s holds NaN or infinity, first in sample %" PRId64, named->name,
                              sample_of(&named->array, index));
            return;
        }
    }
}

/* Records a split's form, or checks it against the one that the other split gave. */
static void settle_form(singa_scope *scope, const named_array *named, bool is_first,
                        singa_dtype *dtype, singa_shape *shape)
{
    singa_shape own = shape_without_first(named->array.shape);
    if (is_first) {
        *dtype = named->array.dtype;
        *shape = own;
    } else if (named->array.dtype != *dtype || own.rank != shape->rank ||
               memcmp(own.sizes, shape->sizes, own.rank * sizeof *own.sizes) != 0) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s has %s %s for each sample, but the other split %s %s", named->name,
                   singa_dtype_name(named->array.dtype), singa_format_shape(own).text,
                   singa_dtype_name(*dtype), singa_format_shape(*shape).text);
    }
}

/* ---- Forms ---- */

static void shape_samples(singa_scope *scope, host_array *samples)
{
    const int64_t *sizes = samples->shape.sizes;
    if (samples->shape.rank == 1)
        samples->shape = SINGA_SHAPE(sizes[0], 1);
    if (samples->dtype == SINGA_UINT8 && samples->shape.rank == 3)
        samples->shape = SINGA_SHAPE(sizes[0], 1, sizes[1], sizes[2]);
    if (samples->dtype == SINGA_INT32)
        array_convert(scope, samples, SINGA_INT64);
    else if (samples->dtype != SINGA_UINT8 && samples->dtype != SINGA_INT64)
        array_convert(scope, samples, SINGA_FLOAT32);
}

static void shape_targets(singa_scope *scope, host_array *targets)
{
    bool is_float = singa_dtype_is_float(targets->dtype);
    if (!is_float && targets->shape.rank == 2 && targets->shape.sizes[1] == 1)
        targets->shape = SINGA_SHAPE(targets->shape.sizes[0]);
    array_convert(scope, targets, is_float ? SINGA_FLOAT32 : SINGA_INT64);
}

void dataset_add_split(singa_scope *scope, singa_dataset *dataset, singa_split split,
                       named_array samples, named_array targets)
{
    singa_dataset_info *info = &dataset->info;
    if (!failed(scope)) {
        check_counts(scope, &samples, &targets);
        shape_samples(scope, &samples.array);
        shape_targets(scope, &targets.array);
    }
    dataset->samples[split] = samples.array;
    dataset->targets[split] = targets.array;
    if (failed(scope))
        return;

    bool is_first = info->sizes[SINGA_TRAIN] + info->sizes[SINGA_TEST] == 0;
    info->sizes[split] = samples.array.shape.sizes[0];
    settle_form(scope, &samples, is_first, &info->sample_dtype, &info->sample_shape);
    settle_form(scope, &targets, is_first, &info->target_dtype, &info->target_shape);
    warn_unless_finite(&samples);
    warn_unless_finite(&targets);
    int64_t classes = targets.array.dtype == SINGA_INT64 ? count_classes(scope, &targets) : 0;
    int64_t tokens = count_tokens(&samples.array);
    info->classes = MAX(info->classes, classes);
    info->tokens = MAX(info->tokens, tokens);
}

/* ---- The interface ---- */

static const dataset_format *recognise(singa_scope *scope, const char *path)
{
    if (access(path, R_OK) != 0) {
        singa_fail(scope, SINGA_ERROR_IO, "cannot open it: %s", strerror(errno));
        return NULL;
    }
    for (size_t row = 0; row < COUNT_OF(formats); row++)
        if (formats[row]->recognise(path))
            return formats[row];
    singa_fail(scope, SINGA_ERROR_FORMAT, NOT_A_DATA_SET);
    return NULL;
}

static singa_dataset *unless_failed(singa_scope *scope, singa_dataset *dataset)
{
    if (!failed(scope))
        return dataset;
    singa_dataset_destroy(dataset);
    return NULL;
}

singa_dataset *singa_dataset_open(singa_scope *scope, const char *path,
                                  const singa_dataset_options *options)
{
    singa_dataset_options chosen = SINGA_DATASET_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    if (chosen.context < 0 || chosen.context > MAX_CONTEXT)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the context must be from 1 to %d, not %" PRId64,
                   MAX_CONTEXT, chosen.context);
    if (!given(scope, path, "the data set's path"))
        return NULL;
    const dataset_format *format = recognise(scope, path);
    singa_fail_context(scope, "%s", path);
    singa_dataset *dataset = allocate_zeroed(scope, 1, sizeof *dataset);
    if (!format || !dataset)
        return unless_failed(scope, dataset);
    dataset->info.format = format->name;
    dataset->context = chosen.context > 0 ? chosen.context : USUAL_CONTEXT;
    format->read(scope, dataset, path, SINGA_TEST);
    if (!failed(scope) && !(chosen.test_only && dataset->info.sizes[SINGA_TEST] > 0))
        format->read(scope, dataset, path, SINGA_TRAIN);
    return unless_failed(scope, dataset);
}

static named_array copy_tensor(singa_scope *scope, const char *name, singa_tensor *tensor)
{
    given(scope, tensor, name);
    return (named_array){name, array_from_tensor(scope, tensor)};
}

singa_dataset *singa_dataset_from(singa_scope *scope, singa_tensor *samples, singa_tensor *targets,
                                  singa_tensor *test_samples, singa_tensor *test_targets)
{
    singa_dataset *dataset = allocate_zeroed(scope, 1, sizeof *dataset);
    if (!dataset)
        return NULL;
    dataset->info.format = "tensors";
    dataset_add_split(scope, dataset, SINGA_TRAIN, copy_tensor(scope, "`samples`", samples),
                      copy_tensor(scope, "`targets`", targets));
    if (test_samples || test_targets)
        dataset_add_split(scope, dataset, SINGA_TEST,
                          copy_tensor(scope, "`test_samples`", test_samples),
                          copy_tensor(scope, "`test_targets`", test_targets));
    return unless_failed(scope, dataset);
}

void singa_dataset_destroy(singa_dataset *dataset)
{
    if (!dataset)
        return;
    for (int split = 0; split < SPLIT_COUNT; split++) {
        free(dataset->samples[split].data);
        free(dataset->targets[split].data);
    }
    free(dataset->text.data);
    free(dataset);
}

const singa_dataset_info *singa_dataset_describe(const singa_dataset *dataset)
{
    static const singa_dataset_info nothing = {.format = ""};
    return dataset ? &dataset->info : &nothing;
}

singa_status singa_dataset_moments(singa_scope *scope, const singa_dataset *dataset, double *means,
                                   double *deviations, int64_t channels)
{
    if (!given(scope, dataset, "the data set") || !given(scope, means, "`means`") ||
        !given(scope, deviations, "`deviations`"))
        return singa_scope_status(scope);
    const singa_dataset_info *info = &dataset->info;
    if (info->sizes[SINGA_TRAIN] == 0)
        return singa_fail(scope, SINGA_ERROR_STATE, "moments: the training split was not read");
    if (dataset->text.data)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "moments: text has none");
    if (channels != info->sample_shape.sizes[0])
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "moments: samples of shape %s do not have %" PRId64 " channels",
                          singa_format_shape(info->sample_shape).text, channels);

    /* Sums are taken about each channel's first value, so that a large mean cancels nothing. */
    const host_array *samples = &dataset->samples[SINGA_TRAIN];
    int64_t area = shape_count(info->sample_shape) / channels;
    memset(means, 0, channels * sizeof *means);
    memset(deviations, 0, channels * sizeof *deviations);
    for (int64_t plane = 0; plane < info->sizes[SINGA_TRAIN] * channels; plane++) {
        int64_t channel = plane % channels;
        double origin = array_value(samples, channel * area);
        double sum = 0;
        double squares = 0;
        for (int64_t index = plane * area; index < (plane + 1) * area; index++) {
            double offset = array_value(samples, index) - origin;
            sum += offset;
            squares += offset * offset;
        }
        means[channel] += sum;
        deviations[channel] += squares;
    }
    double count = (double)info->sizes[SINGA_TRAIN] * (double)area;
    for (int64_t channel = 0; channel < channels; channel++) {
        double offset = means[channel] / count;
        double variance = deviations[channel] / count - offset * offset;
        means[channel] = array_value(samples, channel * area) + offset;
        deviations[channel] = variance < 0 ? 0 : sqrt(variance);
    }
    return SINGA_OK;
}
