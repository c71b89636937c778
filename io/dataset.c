/* Data sets: choosing the reader, and what all kinds share. */
#include "dataset.h"

#include "datasets/pairs.h"
#include "image/source.h"
#include "system_status.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Text has no magic number, so it comes last. */
static const dataset_format *const formats[] = {
    &idx_folder_format, &npz_pairs_format, &image_records_format, &cifar_format,
    &libsvm_format,     &csv_file_format,  &image_folder_format,  &text_file_format,
};

/* The rest is for the model, the other split and the system's cache of files. */
enum { SHARE_OF_MEMORY = 4 };

enum { MAX_CONTEXT = 1 << 30 };

/* ---- For the formats and the loader ---- */

void workspace_free(workspace *space)
{
    free(space->stored.data);
    for (size_t index = 0; index < COUNT_OF(space->image); index++)
        free(space->image[index].data);
}

static void free_class_names(singa_dataset_info *info)
{
    for (char **name = (char **)info->class_names; name && *name; name++)
        free(*name);
    free((void *)info->class_names);
}

void dataset_name_classes(singa_scope *scope, singa_dataset *dataset, const char *const *names,
                          int64_t count)
{
    char **copies = allocate_zeroed(scope, count + 1, sizeof *copies);
    if (!copies)
        return;
    for (int64_t index = 0; index < count; index++)
        copies[index] = format_text(scope, "%s", names[index]);
    free_class_names(&dataset->info);
    dataset->info.class_names = (const char *const *)copies;
    dataset->info.classes = count;
}

bool dataset_wants_training(const singa_dataset *dataset)
{
    return !dataset->options.test_only || dataset->sources[SINGA_SPLIT_TEST].count == 0;
}

const sample_source *dataset_source(const singa_dataset *dataset, singa_dataset_split split)
{
    return &dataset->sources[split == SINGA_SPLIT_TEST ? SINGA_SPLIT_TEST : SINGA_SPLIT_TRAIN];
}

/* ---- Options ---- */

/* A container sees the whole machine's memory, but may use only its own limit. */
static int64_t usable_memory(void)
{
    static const char *const limit_files[] = {
        "/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    };
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    for (size_t row = 0; row < COUNT_OF(limit_files); row++) {
        FILE *file = fopen(limit_files[row], "re");
        char line[32];
        int64_t limit = file && fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : 0;
        if (limit > 0)
            bytes = MIN(bytes, limit);
        if (file)
            fclose(file);
    }
    return bytes;
}

static singa_dataset_options settle_options(singa_scope *scope, const singa_dataset_options *given)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    singa_merge_options(scope, &options, given);
    if (options.context < 0 || options.context > MAX_CONTEXT)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the context must be from 1 to %d, not %" PRId64,
                   MAX_CONTEXT, options.context);
    if (!(options.validation >= 0 && options.validation < 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the share for validation must be from 0 to below 1, not %g",
                   options.validation);
    if (options.memory_limit < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the memory limit is negative");
    bool has_names = options.class_count >= 0 && (options.class_count == 0 || options.class_names);
    for (int64_t index = 0; has_names && index < options.class_count; index++)
        has_names = options.class_names[index] != NULL;
    if (!has_names)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%" PRId64 " class names are counted but not given",
                   options.class_count);
    if (options.memory_limit == 0)
        options.memory_limit = usable_memory() / SHARE_OF_MEMORY;
    return options;
}

/* ---- The interface ---- */

static const dataset_format *recognise(singa_scope *scope, const char *path,
                                       const singa_dataset_options *options)
{
    if (access(path, R_OK) != 0) {
        singa_fail(scope, status_of_errno(), "%s: cannot open it: %s", path, strerror(errno));
        return NULL;
    }
    for (size_t row = 0; row < COUNT_OF(formats) && !failed(scope); row++)
        if (formats[row]->recognise(scope, path, options))
            return formats[row];
    singa_fail(scope, SINGA_ERROR_FORMAT, "%s: " NOT_A_DATA_SET, path);
    return NULL;
}

static singa_dataset *create(singa_scope *scope, const char *format, singa_dataset_options options)
{
    singa_dataset *dataset = allocate_zeroed(scope, 1, sizeof *dataset);
    if (dataset)
        *dataset =
            (singa_dataset){.info = {.format = format, .target_deviation = 1}, .options = options};
    return dataset;
}

static void share_sources(singa_scope *scope, singa_dataset *dataset)
{
    dataset->cache = cache_create(scope, dataset->options.pool);
    for (int split = 0; dataset->cache && split < STORED_SPLITS; split++) {
        const sample_source *source = &dataset->sources[split];
        if (source->methods && source->methods->share)
            source->methods->share(scope, source->state, dataset->cache);
    }
}

static singa_dataset *finish(singa_scope *scope, singa_dataset *dataset)
{
    if (!failed(scope))
        dataset_count_splits(scope, dataset);
    if (!failed(scope))
        return dataset;
    singa_dataset_close(dataset);
    return NULL;
}

singa_dataset *singa_dataset_open(singa_scope *scope, const char *path,
                                  const singa_dataset_options *options)
{
    singa_dataset_options chosen = settle_options(scope, options);
    if (!given(scope, path, "the data set's path"))
        return NULL;
    const dataset_format *format = recognise(scope, path, &chosen);
    singa_dataset *dataset = format ? create(scope, format->name, chosen) : NULL;
    if (!dataset)
        return NULL;
    format->open(scope, dataset, path);
    share_sources(scope, dataset);
    dataset_serve_images(scope, dataset, path);
    return finish(scope, dataset);
}

static stored_array stored_in_tensor(singa_scope *scope, const char *name, singa_tensor *tensor)
{
    given(scope, tensor, name);
    return (stored_array){.name = name,
                          .dtype = singa_tensor_dtype(tensor),
                          .shape = singa_tensor_shape(tensor),
                          .tensor = tensor};
}

singa_dataset *singa_dataset_from_tensors(singa_scope *scope, singa_tensor *samples,
                                          singa_tensor *targets, singa_tensor *test_samples,
                                          singa_tensor *test_targets)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.memory_limit = INT64_MAX;
    singa_dataset *dataset = create(scope, "tensors", options);
    if (!dataset)
        return NULL;
    dataset_add_pair(scope, dataset, SINGA_SPLIT_TRAIN,
                     stored_in_tensor(scope, "`samples`", samples),
                     stored_in_tensor(scope, "`targets`", targets));
    if (test_samples || test_targets)
        dataset_add_pair(scope, dataset, SINGA_SPLIT_TEST,
                         stored_in_tensor(scope, "`test_samples`", test_samples),
                         stored_in_tensor(scope, "`test_targets`", test_targets));
    return finish(scope, dataset);
}

void singa_dataset_close(singa_dataset *dataset)
{
    if (!dataset)
        return;
    for (int split = 0; split < STORED_SPLITS; split++)
        if (dataset->sources[split].methods)
            dataset->sources[split].methods->release(dataset->sources[split].state);
    cache_destroy(dataset->cache);
    free_class_names(&dataset->info);
    free((char *)dataset->info.preparation);
    free(dataset);
}

const singa_dataset_info *singa_dataset_get_info(const singa_dataset *dataset)
{
    static const singa_dataset_info nothing = {.format = "", .target_deviation = 1};
    return dataset ? &dataset->info : &nothing;
}
