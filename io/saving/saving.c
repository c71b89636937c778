/* Writing a data set: the formats, and what each cannot keep. */
#include "saving.h"

#include <stdlib.h>
#include <string.h>

typedef struct saved_format {
    const char *name;
    void (*save)(singa_scope *scope, saving *job);
    bool has_test_split;
    bool has_class_names;
    bool has_image_files;
} saved_format;

static const saved_format formats[] = {
    {"npz", save_as_npz, .has_test_split = true},
    {"csv", save_as_csv, .has_class_names = true},
    {"records", save_as_record_file, .has_class_names = true, .has_image_files = true},
    {"lmdb", save_as_lmdb, .has_class_names = true, .has_image_files = true},
    {"images", save_as_image_folder, true, true, true},
};

bool saving_read(singa_scope *scope, saving *job, singa_dataset_split split, int64_t index)
{
    const sample_source *source = dataset_source(job->dataset, split);
    sample_request request = {dataset_locate(job->dataset, split, index), .space = &job->space};
    if (!failed(scope))
        source->methods->read(scope, source->state, &request, job->sample.data, job->target.data);
    return !failed(scope);
}

static void warn_of_losses(const saving *job, const saved_format *format)
{
    const singa_dataset_info *info = &job->dataset->info;
    bool had_files = dataset_source(job->dataset, job->split)->methods->read_image != NULL;
    bool was_table = strcmp(info->format, csv_file_format.name) == 0;
    bool has_test = info->sizes[SINGA_SPLIT_TEST] > 0;
    const struct {
        bool applies;
        const char *text;
    } losses[] = {
        {job->split == SINGA_SPLIT_TRAIN && has_test && !format->has_test_split,
         "it holds one split, so the test split is left out"},
        {info->class_names && !format->has_class_names,
         "the classes are numbered from 0, and their names are not kept"},
        {had_files && !format->has_image_files,
         "the images are as a model gets them: decoded, and of one size"},
        {had_files && format->has_image_files, "the images' names are not kept"},
        {was_table, "the columns are as a model gets them: filled in, scaled, one-hot and unnamed"},
        {was_table && info->classes == 0, "the target is scaled too"},
        {strcmp(info->format, libsvm_format.name) == 0, "the rows are dense, without any qid"},
    };
    for (size_t row = 0; row < COUNT_OF(losses); row++)
        if (losses[row].applies)
            singa_log_message(SINGA_LOG_WARNING, "%s: %s", job->path, losses[row].text);
}

singa_status singa_save_dataset(singa_scope *scope, const char *path, const singa_dataset *dataset,
                                singa_dataset_split split, const char *format)
{
    if (!given(scope, path, "the path") || !given(scope, dataset, "the data set") ||
        !given(scope, format, "the format"))
        return singa_scope_status(scope);
    const saved_format *chosen = NULL;
    for (size_t row = 0; row < COUNT_OF(formats); row++)
        if (strcmp(formats[row].name, format) == 0)
            chosen = &formats[row];
    if (!chosen)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: a data set cannot be saved as \"%s\"",
                          path, format);
    const singa_dataset_info *info = &dataset->info;
    if ((unsigned)split >= SPLIT_COUNT || info->sizes[split] == 0)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the data set has no such split", path);

    saving job = {dataset, path, split,
                  .sample = array_create(scope, info->sample_dtype, info->sample_shape),
                  .target = array_create(scope, info->target_dtype, info->target_shape)};
    if (!failed(scope))
        chosen->save(scope, &job);
    if (!failed(scope))
        warn_of_losses(&job, chosen);
    workspace_free(&job.space);
    free(job.sample.data);
    free(job.target.data);
    return singa_scope_status(scope);
}
