/* A folder of IDX files under MNIST's names. */
#include "pairs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { IMAGES, LABELS, PART_COUNT };

static const char *const stems[STORED_SPLITS][PART_COUNT] = {
    [SINGA_SPLIT_TRAIN] = {"train-images", "train-labels"},
    [SINGA_SPLIT_TEST] = {"t10k-images", "t10k-labels"},
};
static const char *const endings[PART_COUNT] = {"idx3-ubyte", "idx1-ubyte"};

/* Some unpackers restore the name inside MNIST's gzip files, which has a dot before "idx". */
static const struct {
    char separator;
    const char *extension;
} spellings[] = {{'-', ""}, {'.', ""}, {'-', ".gz"}, {'.', ".gz"}};

static bool find(const char *folder, singa_dataset_split split, int part, char path[PATH_MAX])
{
    for (size_t row = 0; row < COUNT_OF(spellings); row++) {
        int length = snprintf(path, PATH_MAX, "%s/%s%c%s%s", folder, stems[split][part],
                              spellings[row].separator, endings[part], spellings[row].extension);
        /* A broken link is found, so that it gets reported. Unpackers also leave folders. */
        struct stat status;
        if (length < PATH_MAX && lstat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            return true;
    }
    return false;
}

static bool has_split(const char *folder, singa_dataset_split split)
{
    char path[PATH_MAX];
    return find(folder, split, IMAGES, path) || find(folder, split, LABELS, path);
}

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    return has_split(path, SINGA_SPLIT_TRAIN) || has_split(path, SINGA_SPLIT_TEST);
}

static stored_array open_part(singa_scope *scope, const char *folder, singa_dataset_split split,
                              int part, char path[PATH_MAX])
{
    if (!find(folder, split, part, path))
        singa_fail(scope, SINGA_ERROR_IO, "%s: it lacks %s-%s, plain or gzipped", folder,
                   stems[split][part], endings[part]);
    return stored_in_archive(scope, path, singa_archive_open(scope, path), NULL);
}

static void read_split(singa_scope *scope, singa_dataset *dataset, const char *folder,
                       singa_dataset_split split)
{
    char paths[PART_COUNT][PATH_MAX];
    stored_array images = open_part(scope, folder, split, IMAGES, paths[IMAGES]);
    stored_array labels = open_part(scope, folder, split, LABELS, paths[LABELS]);
    singa_shape *shape = &images.shape;
    if (shape->rank == 3)
        *shape = SINGA_SHAPE(shape->sizes[0], 1, shape->sizes[1], shape->sizes[2]);
    if (labels.shape.rank > 2)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s holds images, not labels: its shape is %s",
                   labels.name, singa_format_shape(labels.shape).text);
    if (shape->rank == 1)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s holds labels, not images: its shape is %s",
                   images.name, singa_format_shape(*shape).text);
    dataset_add_pair(scope, dataset, split, images, labels);
    singa_archive_close(images.archive);
    singa_archive_close(labels.archive);
}

static void open_folder(singa_scope *scope, singa_dataset *dataset, const char *folder)
{
    if (has_split(folder, SINGA_SPLIT_TEST))
        read_split(scope, dataset, folder, SINGA_SPLIT_TEST);
    if (dataset_wants_training(dataset))
        read_split(scope, dataset, folder, SINGA_SPLIT_TRAIN);
}

const dataset_format idx_folder_format = {
    .name = "idx",
    .recognise = recognise,
    .open = open_folder,
};
