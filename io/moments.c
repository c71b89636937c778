/* The mean and the deviation of each channel of a data set. */
#include "dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A batch of so many values keeps the workers busy and takes little memory. */
enum { BATCH_VALUES = 1 << 22, MOST_BATCH_SAMPLES = 1024 };

/* Sums are taken about the channel's first value, so that a large mean cancels nothing. */
typedef struct channel_sums {
    double origin;
    double sum;
    double squares;
} channel_sums;

static void add_batch(const host_array *batch, bool is_first, channel_sums *sums, int64_t channels)
{
    int64_t planes = batch->shape.sizes[0] * channels;
    int64_t area = shape_count(batch->shape) / planes;
    for (int64_t plane = 0; plane < planes; plane++) {
        channel_sums *channel = &sums[plane % channels];
        if (is_first && plane < channels)
            channel->origin = array_value(batch, plane * area);
        double sum = 0;
        double squares = 0;
        for (int64_t index = plane * area; index < (plane + 1) * area; index++) {
            double offset = array_value(batch, index) - channel->origin;
            sum += offset;
            squares += offset * offset;
        }
        channel->sum += sum;
        channel->squares += squares;
    }
}

static void add_split(singa_scope *scope, const singa_dataset *dataset, channel_sums *sums,
                      int64_t channels)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    int64_t fitting = BATCH_VALUES / shape_count(dataset->info.sample_shape);
    options.batch_size = MAX(MIN(fitting, MOST_BATCH_SAMPLES), 1);
    options.shuffle = false;
    options.augment = false;
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_SPLIT_TRAIN, &options);
    for (int64_t index = 0; index < singa_loader_batches(loader) && !failed(scope); index++) {
        host_array batch = array_from_tensor(scope, singa_loader_next(scope, loader).samples);
        if (batch.data)
            add_batch(&batch, index == 0, sums, channels);
        free(batch.data);
    }
    singa_loader_destroy(loader);
}

singa_status singa_dataset_moments(singa_scope *scope, const singa_dataset *dataset, double *means,
                                   double *deviations, int64_t channels)
{
    if (!given(scope, dataset, "the data set") || !given(scope, means, "`means`") ||
        !given(scope, deviations, "`deviations`"))
        return singa_scope_status(scope);
    const singa_dataset_info *info = &dataset->info;
    if (info->sizes[SINGA_SPLIT_TRAIN] == 0)
        return singa_fail(scope, SINGA_ERROR_STATE, "moments: the training split was not read");
    if (strcmp(info->format, text_file_format.name) == 0)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "moments: text has none");
    if (channels != info->sample_shape.sizes[0])
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "moments: samples of shape %s do not have %" PRId64 " channels",
                          singa_format_shape(info->sample_shape).text, channels);

    channel_sums *sums = allocate_zeroed(scope, channels, sizeof *sums);
    if (!sums)
        return singa_scope_status(scope);
    add_split(scope, dataset, sums, channels);
    int64_t area = shape_count(info->sample_shape) / channels;
    double count = (double)info->sizes[SINGA_SPLIT_TRAIN] * (double)area;
    for (int64_t channel = 0; channel < channels && !failed(scope); channel++) {
        double offset = sums[channel].sum / count;
        double variance = sums[channel].squares / count - offset * offset;
        means[channel] = sums[channel].origin + offset;
        deviations[channel] = variance < 0 ? 0 : sqrt(variance);
    }
    free(sums);
    return singa_scope_status(scope);
}
