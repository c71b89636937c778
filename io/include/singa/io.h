/* Files of named tensors, files written whole, data sets and the batch loader.
 *
 * Errors go to the scope and name the file. Archives, data sets and loaders belong to the caller,
 * not to the scope; the functions that free them take NULL. docs/formats.md has the details. */
#ifndef SINGA_IO_H
#define SINGA_IO_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_archive singa_archive;
typedef struct singa_output singa_output;
typedef struct singa_dataset singa_dataset;
typedef struct singa_loader singa_loader;

/* ---- Reading tensors ---- */

/* One tensor of an archive. Later versions may add fields. */
typedef struct singa_entry {
    const char *name;        /* "" in a format that holds one tensor without a name */
    const char *stored_type; /* in the file, such as "float32", "int16" or "complex64" */
    bool loadable;           /* false if no dtype can hold its values */
    singa_dtype dtype;       /* once loaded */
    singa_shape shape;
} singa_entry;

typedef struct singa_metadata {
    const char *key;
    const char *value;
} singa_metadata;

/* Opens an IDX, .npy, .npz or safetensors file, known by its content, and reads no tensor yet.
 * From memory, `name` stands for the path in errors, and `data` must outlive the archive.
 * An archive serves one thread at a time. What it returns is valid until it is closed. */
SINGA_API singa_archive *singa_archive_open(singa_scope *scope, const char *path);
SINGA_API singa_archive *singa_archive_open_memory(singa_scope *scope, const char *name,
                                                   const void *data, size_t bytes);
SINGA_API void singa_archive_close(singa_archive *archive);

/* "idx", "npy", "npz" or "safetensors". */
SINGA_API const char *singa_archive_format(const singa_archive *archive);

/* Entries in the file's order, then NULL; or the entry with that name, or NULL. */
SINGA_API const singa_entry *singa_archive_at(const singa_archive *archive, size_t index);
SINGA_API const singa_entry *singa_archive_find(const singa_archive *archive, const char *name);

/* Metadata in the file's order, then NULL; or the value under that key, or NULL. */
SINGA_API const singa_metadata *singa_archive_metadata_at(const singa_archive *archive,
                                                          size_t index);
SINGA_API const char *singa_archive_metadata(const singa_archive *archive, const char *key);

/* Reads an entry into a new tensor. A NULL name stands for the only entry. */
SINGA_API singa_tensor *singa_archive_load(singa_scope *scope, singa_archive *archive,
                                           const char *name);

/* Reads every entry to its end and keeps nothing, to find damage that the headers do not show. */
SINGA_API singa_status singa_archive_verify(singa_scope *scope, singa_archive *archive);

/* ---- Writing tensors: each file is written whole or not at all ---- */

typedef struct singa_named_tensor {
    const char *name; /* UTF-8, and unlike the others */
    singa_tensor *tensor;
} singa_named_tensor;

/* NumPy has no bfloat16, so its two formats get such a tensor as float32. */
SINGA_API singa_status singa_save_npy(singa_scope *scope, const char *path, singa_tensor *tensor);
SINGA_API singa_status singa_save_npz(singa_scope *scope, const char *path,
                                      const singa_named_tensor *tensors, size_t count);
SINGA_API singa_status singa_save_safetensors(singa_scope *scope, const char *path,
                                              const singa_named_tensor *tensors, size_t count,
                                              const singa_metadata *metadata,
                                              size_t metadata_count);

/* ---- Writing any file whole or not at all ---- */

/* Bytes go to a temporary file beside `path`. The end must always be called, and takes NULL: it
 * syncs the file and puts it in place or, if the scope has an error, removes it and leaves any
 * earlier file as it was. */
SINGA_API singa_output *singa_output_begin(singa_scope *scope, const char *path);
SINGA_API singa_status singa_output_write(singa_scope *scope, singa_output *output,
                                          const void *data, size_t bytes);
/* As printf does in the "C" locale, whatever the process's locale is. */
SINGA_API singa_status singa_output_print(singa_scope *scope, singa_output *output,
                                          const char *format, ...) SINGA_PRINTF(3);
SINGA_API singa_status singa_output_end(singa_scope *scope, singa_output *output);

/* ---- Data sets ---- */

typedef enum singa_split { SINGA_TRAIN = 0, SINGA_TEST = 1 } singa_split;

/* Shapes are those of one sample. Later versions may add fields. */
typedef struct singa_dataset_info {
    const char *format;       /* "idx", "npz", "text" or "tensors" */
    int64_t sizes[2];         /* samples by split; 0 if the split is absent */
    singa_dtype sample_dtype; /* float32, uint8 for pixels (0 to 255, not scaled), or int64 */
    singa_shape sample_shape; /* [channels, height, width] for images */
    singa_dtype target_dtype; /* int64 for classes, else float32 */
    singa_shape target_shape; /* a scalar for one class a sample */
    int64_t classes;          /* the greatest label plus one, or 0 for float targets */
    int64_t tokens;           /* the greatest value in int64 samples plus one, or else 0 */
} singa_dataset_info;

typedef struct singa_dataset_options {
    size_t size;
    bool test_only;  /* leave out the training split if there is a test split */
    int64_t context; /* the bytes in a sample of a text file; 0 stands for 128 */
} singa_dataset_options;
#define SINGA_DATASET_DEFAULTS                                                                     \
    SINGA_LITERAL(singa_dataset_options, sizeof(singa_dataset_options), false, 0)

/* Reads a folder of IDX files, an .npz or a text file into host memory. `options` may be NULL.
 * A data set never changes, so threads may share it. */
SINGA_API singa_dataset *singa_dataset_open(singa_scope *scope, const char *path,
                                            const singa_dataset_options *options);
/* Copies tensors whose first axis counts the samples. The test pair may be NULL. */
SINGA_API singa_dataset *singa_dataset_from(singa_scope *scope, singa_tensor *samples,
                                            singa_tensor *targets, singa_tensor *test_samples,
                                            singa_tensor *test_targets);
SINGA_API void singa_dataset_destroy(singa_dataset *dataset);

SINGA_API const singa_dataset_info *singa_dataset_describe(const singa_dataset *dataset);

/* The mean and the standard deviation (over n) of the training split's values as they are stored,
 * for each position on a sample's first axis. `channels` must be the size of that axis. */
SINGA_API singa_status singa_dataset_moments(singa_scope *scope, const singa_dataset *dataset,
                                             double *means, double *deviations, int64_t channels);

/* ---- Batches ---- */

typedef struct singa_loader_options {
    size_t size;
    int64_t batch_size;
    uint64_t seed;
    bool shuffle;   /* the order, and where text is cut, depend on the seed and the epoch alone */
    bool drop_last; /* leave out a last batch that would be short */
} singa_loader_options;
#define SINGA_LOADER_DEFAULTS                                                                      \
    SINGA_LITERAL(singa_loader_options, sizeof(singa_loader_options), 64, 0, true, false)

/* The loader owns these tensors. Every batch of one size arrives in the same two, so a plan that
 * was recorded on them serves all such batches. There are at most two sizes. */
typedef struct singa_batch {
    singa_tensor *samples;
    singa_tensor *targets;
    int64_t size;
} singa_batch;

/* Where the next batch comes from. Both count from 0. */
typedef struct singa_loader_position {
    int64_t epoch;
    int64_t batch;
} singa_loader_position;

/* The data set must outlive the loader. `options` may be NULL. */
SINGA_API singa_loader *singa_loader_create(singa_scope *scope, const singa_dataset *dataset,
                                            singa_split split, const singa_loader_options *options);
SINGA_API void singa_loader_destroy(singa_loader *loader);

/* Batches in an epoch: at least one. */
SINGA_API int64_t singa_loader_batches(const singa_loader *loader);

/* Delivers the next batch, without allocating; after an epoch's last comes the next epoch's first.
 * After an error the batch holds NULLs. */
SINGA_API singa_batch singa_loader_next(singa_scope *scope, singa_loader *loader);

SINGA_API singa_loader_position singa_loader_tell(const singa_loader *loader);
SINGA_API singa_status singa_loader_seek(singa_scope *scope, singa_loader *loader,
                                         singa_loader_position position);

SINGA_END_DECLARATIONS

#endif
