/* What a kind of data set provides, and what it is given. To add one, write a file in datasets/
 * that defines a dataset_format, and list it in dataset.c. */
#ifndef SINGA_IO_DATASET_H
#define SINGA_IO_DATASET_H

#include "cache/cache.h"
#include "random.h"

#include <singa/data.h>

/* The validation split is a part of the stored training split. */
enum { STORED_SPLITS = 2, SPLIT_COUNT = 3 };

/* Past this a label is an identifier or damage, and would ask for a vast output layer. */
enum { MAX_CLASSES = 1 << 24 };

#define NOT_A_DATA_SET                                                                             \
    "not a data set, which is a CSV, .npz, LIBSVM, record or text file, or a folder of IDX "       \
    "files, of CIFAR's batches, of an LMDB database or with a subfolder of images for each class"

/* Memory that one thread reuses from sample to sample. */
typedef struct workspace {
    byte_buffer stored;   /* for the source that reads the disk */
    byte_buffer image[4]; /* for decoding and transforms */
} workspace;
void workspace_free(workspace *space);

typedef struct sample_request {
    int64_t index;       /* among the stored samples */
    bool augment;        /* apply the training transforms */
    uint64_t seed;       /* of this sample in this epoch */
    uint64_t epoch_seed; /* the same for all samples of a shuffled training epoch, or else 0 */
    workspace *space;
} sample_request;

/* An image as it is stored: a whole JPEG or PNG file, which lies in the workspace or the source. */
typedef struct image_file {
    const uint8_t *data;
    size_t bytes;
    int64_t label;
} image_file;

/* The stored samples of a split. Several threads call these at once, each with its own scope. */
typedef struct source_methods {
    /* Writes a sample and its target in the forms that the data set's info gives. */
    void (*read)(singa_scope *scope, const void *state, const sample_request *request, void *sample,
                 void *target);
    /* Instead of `read`, for images that have to be decoded. Its errors need not name the image. */
    image_file (*read_image)(singa_scope *scope, const void *state, int64_t index,
                             workspace *space);
    /* With `read_image`: what errors call the image. The caller frees it. */
    char *(*name)(singa_scope *scope, const void *state, int64_t index);
    /* Optional: this sample will be read soon. */
    void (*expect)(const void *state, int64_t index);
    /* Optional, and called once while opening: moves what it holds in memory to the cache. */
    void (*share)(singa_scope *scope, void *state, sample_cache *cache);
    void (*release)(void *state);
} source_methods;

typedef struct sample_source {
    const source_methods *methods; /* NULL if the split is absent */
    void *state;
    int64_t count;
    bool is_slow; /* it reads the disk or computes much, so workers pay */
} sample_source;

struct singa_dataset {
    singa_dataset_info info;       /* owns its class names and its preparation, from malloc */
    singa_dataset_options options; /* with the memory limit settled; pointers last while opening */
    sample_source sources[STORED_SPLITS];
    sample_cache *cache; /* NULL without a pool */
    /* Set by a format whose samples overlap, or by leaving some out: how many at the end of the
     * training source are for validation. Otherwise they are spread over it. */
    int64_t validation_tail;
};

typedef struct dataset_format {
    const char *name;
    bool (*recognise)(singa_scope *scope, const char *path, const singa_dataset_options *options);
    /* Sets the sources, which are released after an error too, and the info but for its format and
     * sizes. The training source may be left out unless dataset_wants_training. With
     * `read_image`, the samples' form is left to the transforms. Errors name the file. */
    void (*open)(singa_scope *scope, singa_dataset *dataset, const char *path);
} dataset_format;

extern const dataset_format csv_file_format, idx_folder_format, npz_pairs_format, text_file_format;
extern const dataset_format image_records_format, cifar_format, libsvm_format, image_folder_format;

/* ---- For the formats ---- */

/* Whether a stored training sample is for validation, so that nothing may be learnt from it.
 * It does not depend on how many samples there are. */
bool dataset_holds_out(const singa_dataset *dataset, int64_t index);

/* Copies the names into the info, and sets the number of classes. */
void dataset_name_classes(singa_scope *scope, singa_dataset *dataset, const char *const *names,
                          int64_t count);

/* Whether the options ask for the training split, given that the test split has been read. */
bool dataset_wants_training(const singa_dataset *dataset);

/* ---- For opening and for the loader ---- */

/* For a source that serves only `kept`, a rising list, of its `stored` samples: counts the others,
 * and orders the list so that each sample stays in the split that it would have had among all. */
void dataset_leave_out(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                       int64_t stored, int64_t *kept, int64_t kept_count);

/* Sets the info's sizes from the sources. */
void dataset_count_splits(singa_scope *scope, singa_dataset *dataset);

const sample_source *dataset_source(const singa_dataset *dataset, singa_dataset_split split);
/* Where the split's sample lies in its source. */
int64_t dataset_locate(const singa_dataset *dataset, singa_dataset_split split, int64_t index);

#endif
