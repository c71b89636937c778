/* Files of named tensors, and files written whole.
 *
 * Errors go to the scope and name the file. An archive belongs to the caller, not to the scope, and
 * closing takes NULL. docs/formats.md has the details. */
#ifndef SINGA_IO_H
#define SINGA_IO_H

#include <singa/core.h>
#include <singa/pool.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_archive singa_archive;
typedef struct singa_output singa_output;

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

/* Opens an IDX, .npy, .npz or safetensors file, or Apache SINGA's snapshot or saved states, known
 * by its content, and loads no tensor yet. A snapshot's path may lack its extension.
 * From memory, `name` stands for the path in errors, and `data` must outlive the archive.
 * An archive serves one thread at a time. What it returns is valid until it is closed. */
SINGA_API singa_archive *singa_archive_open(singa_scope *scope, const char *path);
SINGA_API singa_archive *singa_archive_open_memory(singa_scope *scope, const char *name,
                                                   const void *data, size_t bytes);
SINGA_API void singa_archive_close(singa_archive *archive);

/* "idx", "npy", "npz", "safetensors", "snapshot" or "states". */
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
/* The bytes of that file, as a uint8 vector in a pool, for singa_archive_open_memory. */
SINGA_API singa_status singa_pool_put_safetensors(singa_scope *scope, singa_pool_batch *batch,
                                                  const char *name,
                                                  const singa_named_tensor *tensors, size_t count,
                                                  const singa_metadata *metadata,
                                                  size_t metadata_count);
/* These two formats lack some dtypes, and get the next that holds the values: float32, or int32 if
 * they fit. A snapshot is NAME.bin and NAME.desc, and `path` is the first or NAME. */
SINGA_API singa_status singa_save_idx(singa_scope *scope, const char *path, singa_tensor *tensor);
SINGA_API singa_status singa_save_snapshot(singa_scope *scope, const char *path,
                                           const singa_named_tensor *tensors, size_t count);

/* A name in a pool for what is made of a file under these settings, which are any text. It follows
 * from the file's bytes and the library's version, so it is never that of something stale. It is
 * empty after an error, and for what can be read only once, as a pipe. */
typedef struct singa_cache_name {
    char text[64];
} singa_cache_name;
SINGA_API singa_cache_name singa_cache_name_of(singa_scope *scope, const char *path,
                                               const char *settings);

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

SINGA_END_DECLARATIONS

#endif
