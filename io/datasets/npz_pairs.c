/* An .npz with arrays x and y, and perhaps x_test and y_test. */
#include "archive.h"
#include "pairs.h"

#include <stdlib.h>
#include <string.h>

/* Keras adds "_train", and scikit-learn's users write X. */
static const char *const sample_names[STORED_SPLITS][5] = {
    [SINGA_SPLIT_TRAIN] = {"x", "X", "x_train", "X_train"},
    [SINGA_SPLIT_TEST] = {"x_test", "X_test"},
};
static const char *const target_names[STORED_SPLITS][5] = {
    [SINGA_SPLIT_TRAIN] = {"y", "Y", "y_train", "Y_train"},
    [SINGA_SPLIT_TEST] = {"y_test", "Y_test"},
};

/* The name counts too, so that a failed download gets its diagnosis and is not taken for text. */
static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    const char *extension = strrchr(path, '.');
    return archive_file_is(path, &npz_format) || (extension && strcasecmp(extension, ".npz") == 0);
}

static const char *find(const singa_archive *archive, const char *const *names)
{
    while (*names && !singa_archive_find(archive, *names))
        names++;
    return *names;
}

static stored_array find_array(singa_scope *scope, singa_archive *archive, const char *path,
                               const char *const *names)
{
    const char *name = find(archive, names);
    if (!name)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s: it has no array named %s; a data set has x and y, and may have x_test "
                   "and y_test",
                   path, names[0]);
    return stored_in_archive(scope, format_text(scope, "%s in %s", name ? name : "", path), archive,
                             name);
}

static void read_split(singa_scope *scope, singa_dataset *dataset, singa_archive *archive,
                       const char *path, singa_dataset_split split)
{
    stored_array samples = find_array(scope, archive, path, sample_names[split]);
    stored_array targets = find_array(scope, archive, path, target_names[split]);
    dataset_add_pair(scope, dataset, split, samples, targets);
    free((char *)samples.name);
    free((char *)targets.name);
}

static void open_pairs(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    singa_archive *archive = singa_archive_open(scope, path);
    if (find(archive, sample_names[SINGA_SPLIT_TEST]) ||
        find(archive, target_names[SINGA_SPLIT_TEST]))
        read_split(scope, dataset, archive, path, SINGA_SPLIT_TEST);
    if (dataset_wants_training(dataset))
        read_split(scope, dataset, archive, path, SINGA_SPLIT_TRAIN);
    singa_archive_close(archive);
}

const dataset_format npz_pairs_format = {
    .name = "npz",
    .recognise = recognise,
    .open = open_pairs,
};
