/* A split that is stored as two arrays, whose first axis counts the samples. */
#ifndef SINGA_IO_PAIRS_H
#define SINGA_IO_PAIRS_H

#include "dataset.h"

#include <singa/io.h>

/* An array that is yet to be read: a tensor, or else an entry of an archive. */
typedef struct stored_array {
    const char *name; /* for errors */
    singa_dtype dtype;
    singa_shape shape; /* may be given more axes of size 1 */
    singa_tensor *tensor;
    singa_archive *archive;
    const char *entry; /* NULL for the only one */
} stored_array;

stored_array stored_in_archive(singa_scope *scope, const char *name, singa_archive *archive,
                               const char *entry);

/* Checks the arrays, and makes them the split's source. */
void dataset_add_pair(singa_scope *scope, singa_dataset *dataset, singa_dataset_split split,
                      stored_array samples, stored_array targets);

#endif
