/* Data sets, and the loader that serves them in batches.
 *
 * Errors go to the scope and name the file. Data sets and loaders belong to the caller, not to the
 * scope; the functions that free them take NULL. docs/data.md has the details. */
#ifndef SINGA_DATA_H
#define SINGA_DATA_H

#include <singa/core.h>
#include <singa/pool.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_dataset singa_dataset;
typedef struct singa_loader singa_loader;

/* ---- Data sets ---- */

typedef enum singa_dataset_split {
    SINGA_SPLIT_TRAIN = 0,
    SINGA_SPLIT_TEST = 1,
    SINGA_SPLIT_VALIDATION = 2
} singa_dataset_split;

/* Shapes are those of one sample. Later versions may add fields. */
typedef struct singa_dataset_info {
    const char *format;       /* such as "idx", "csv", "images" or "tensors" */
    int64_t sizes[3];         /* samples by split; 0 if the split is absent */
    singa_dtype sample_dtype; /* float32, uint8 for pixels (0 to 255, not scaled), or int64 */
    singa_shape sample_shape; /* [channels, height, width] for images */
    singa_dtype target_dtype; /* int64 for classes, else float32 */
    singa_shape target_shape; /* a scalar for one class a sample */
    int64_t classes;          /* the greatest label plus one, or 0 for float targets */
    int64_t tokens;           /* the greatest value in int64 samples plus one, or else 0 */

    const char *const *class_names; /* `classes` of them in UTF-8, or NULL if they have none */
    /* How a stored sample becomes the model's input, as JSON to be saved with the model: a table's
     * columns, scaling and categories, or an image's transforms. NULL if it is taken as it is. */
    const char *preparation;
    double target_mean; /* a table's number is served as (number - mean) / deviation */
    double target_deviation;
    bool streamed;       /* samples are read from the disk when they are asked for */
    int64_t left_out[3]; /* by split, the images that `skip_unreadable` took from `sizes` */
} singa_dataset_info;

/* What a table's label column holds. */
typedef enum singa_label_kind {
    SINGA_LABEL_BY_CONTENT = 0,
    SINGA_LABEL_CLASSES = 1,
    SINGA_LABEL_NUMBERS = 2,
    SINGA_LABEL_NONE = 3 /* for prediction: no column is needed, and every target is 0 */
} singa_label_kind;

/* What to do about an empty cell, "NA" and the like. Every case is counted in a warning. */
typedef enum singa_missing_policy {
    SINGA_MISSING_FILL = 0, /* with the training mean, or with no category */
    SINGA_MISSING_DROP = 1, /* leave the row out */
    SINGA_MISSING_REFUSE = 2
} singa_missing_policy;

typedef struct singa_dataset_options {
    size_t size;
    bool test_only;       /* leave out the training split if there is a test split */
    bool new_label;       /* for a new head: `preparation` holds for the samples, not the label */
    double validation;    /* the share of the training samples to hold out, below 1 */
    uint64_t seed;        /* of that choice */
    int64_t memory_limit; /* bytes past which a split stays on the disk; 0 for a quarter of RAM */

    /* From the training data's info, so that other data is read as that was. */
    const char *preparation;
    const char *const *class_names;
    int64_t class_count;

    /* Text. */
    int64_t context; /* the bytes in a sample; 0 stands for 128 */

    /* Tables. Columns are named in any letter case, or numbered from 1. */
    const char *label; /* NULL for the one called "label", "target", "class" or "y" */
    singa_label_kind label_kind;
    singa_missing_policy missing;
    const char *ignored;     /* columns, with commas between them; or NULL */
    const char *categorical; /* the same, for those that hold categories, even if numbers */
    char decimal_mark;       /* '.' or ',', or 0 to tell by the content */
    bool raw_inputs;         /* do not standardise them, unless `preparation` does */
    bool raw_label;          /* the same, for a label that is a number */

    /* Images. docs/images.md has the language of transforms. */
    int64_t image_size;             /* the side of the square that is served; 0 for the usual one */
    int64_t channels;               /* 1 or 3; 0 for the usual number */
    bool skip_unreadable;           /* decode each image now, and leave out those that fail */
    bool augment;                   /* vary the training images in the usual way for their size */
    const char *transform;          /* instead of what `image_size` stands for; or NULL */
    const char *training_transform; /* instead of what `augment` stands for; or NULL */

    /* Keeps decoded images, and one copy for all processes of what is held in memory; or NULL. It
     * must outlive the data set, and changes no sample. See docs/pool-training.md. */
    singa_pool *pool;
} singa_dataset_options;
/* clang-format off */
#define SINGA_DATASET_DEFAULTS                                                                     \
    SINGA_LITERAL(singa_dataset_options, sizeof(singa_dataset_options), false, false, 0, 0, 0,     \
                  NULL, NULL, 0,                                                                   \
                  0,                                                                               \
                  NULL, SINGA_LABEL_BY_CONTENT, SINGA_MISSING_FILL, NULL, NULL, 0, false, false,   \
                  0, 0, false, false, NULL, NULL,                                                  \
                  NULL)
/* clang-format on */

/* Opens any kind of data set, known by its content. `options` may be NULL, and nothing that they
 * point to is kept but the pool. A data set never changes, so threads may share it. */
SINGA_API singa_dataset *singa_dataset_open(singa_scope *scope, const char *path,
                                            const singa_dataset_options *options);
/* Copies tensors whose first axis counts the samples. The test pair may be NULL. */
SINGA_API singa_dataset *singa_dataset_from_tensors(singa_scope *scope, singa_tensor *samples,
                                                    singa_tensor *targets,
                                                    singa_tensor *test_samples,
                                                    singa_tensor *test_targets);
SINGA_API void singa_dataset_close(singa_dataset *dataset);

SINGA_API const singa_dataset_info *singa_dataset_get_info(const singa_dataset *dataset);

/* The mean and the standard deviation (over n) of the training split's values, not augmented, for
 * each position on a sample's first axis. `channels` must be the size of that axis. */
SINGA_API singa_status singa_dataset_moments(singa_scope *scope, const singa_dataset *dataset,
                                             double *means, double *deviations, int64_t channels);

/* Writes a split, a sample at a time and whole or not at all, and warns of what is not kept. The
 * format is "npz" or "images" (a folder), which take the test split along with the training split;
 * or "csv", "records" or "lmdb". */
SINGA_API singa_status singa_save_dataset(singa_scope *scope, const char *path,
                                          const singa_dataset *dataset, singa_dataset_split split,
                                          const char *format);

/* ---- Batches ---- */

/* The order, where text is cut and how an image is varied depend on the seed, the epoch and the
 * sample alone: not on the batch size, the workers or the ranks. */
typedef struct singa_loader_options {
    size_t size;
    int64_t batch_size; /* over all ranks */
    uint64_t seed;
    bool shuffle;
    bool drop_last; /* leave out a last batch that would be short */
    bool augment;   /* give the training split its own transforms */
    int workers;    /* threads that prepare batches ahead; negative to let the data set decide */
    int rank;       /* of `ranks` loaders, which divide each batch among them */
    int ranks;
} singa_loader_options;
#define SINGA_LOADER_DEFAULTS                                                                      \
    SINGA_LITERAL(singa_loader_options, sizeof(singa_loader_options), 64, 0, true, false, true,    \
                  -1, 0, 1)

/* The loader owns these tensors. Every batch of one size arrives in the same two, so a plan that
 * was recorded on them serves all such batches. There are at most two sizes. */
typedef struct singa_batch {
    singa_tensor *samples;
    singa_tensor *targets;
    int64_t size;  /* this rank's share, which is 0 if the batch has too few samples */
    int64_t total; /* over all ranks */
} singa_batch;

/* Where the next batch comes from. Both count from 0. */
typedef struct singa_loader_position {
    int64_t epoch;
    int64_t batch;
} singa_loader_position;

/* The data set must outlive the loader. `options` may be NULL. */
SINGA_API singa_loader *singa_loader_create(singa_scope *scope, const singa_dataset *dataset,
                                            singa_dataset_split split,
                                            const singa_loader_options *options);
SINGA_API void singa_loader_destroy(singa_loader *loader);

/* Batches in an epoch: at least one. */
SINGA_API int64_t singa_loader_batches(const singa_loader *loader);

/* Delivers the next batch; after an epoch's last comes the next epoch's first. After an error the
 * batch holds NULLs, and the position has not moved. */
SINGA_API singa_batch singa_loader_next(singa_scope *scope, singa_loader *loader);

SINGA_API singa_loader_position singa_loader_tell(const singa_loader *loader);
SINGA_API singa_status singa_loader_seek(singa_scope *scope, singa_loader *loader,
                                         singa_loader_position position);

SINGA_END_DECLARATIONS

#endif
