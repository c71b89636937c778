/* Sparse tensors in files, and the factor matrices that come of them.
 *
 * Errors go to the scope and name the file. docs/sparse-files.md has the details. */
#ifndef SINGA_NONZEROS_H
#define SINGA_NONZEROS_H

#include <singa/comm.h>
#include <singa/sparse.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_nonzeros_options {
    size_t size;
    /* For a CSV file: the names of the columns of ids, with commas between them, and that of the
     * values. Without the first, every other column holds ids. Without the second, each row counts
     * 1. Without either, the last column holds the values. */
    const char *id_columns;
    const char *value_column;
    /* Every rank makes the call and gets a share of the entries; or all get the same error. */
    singa_comm *comm;
    char decimal_mark; /* of a CSV file: '.' or ',', or 0 to tell by its values */
} singa_nonzeros_options;
#define SINGA_NONZEROS_DEFAULTS                                                                    \
    SINGA_LITERAL(singa_nonzeros_options, sizeof(singa_nonzeros_options), NULL, NULL, NULL, 0)

/* A file's entries in host memory, with its repeats and its zeros. Each array comes from malloc: to
 * take one over, put NULL in its place. Later versions may add fields. */
typedef struct singa_nonzeros {
    const char *format; /* "frostt", "parti", "sptensor", "matrix-market", "csv" or "npy" */
    singa_shape shape;  /* of the whole tensor */
    int index_base;     /* what the file calls its first index; here that is always 0 */
    int64_t total;      /* of all ranks' counts */
    int64_t count;
    /* [count] for each mode: the second if its size is over INT32_MAX, and otherwise the first. */
    int32_t *indices[SINGA_MAX_RANK];
    int64_t *wide_indices[SINGA_MAX_RANK];
    double *values; /* [count], and finite */
    /* Of a CSV file: each mode's column, and the id of each index, in the order of arrival. */
    const char *mode_names[SINGA_MAX_RANK];
    const char *const *ids[SINGA_MAX_RANK];
    /* An .npy file has no arrays, but this rank's run of the first axis, which may be empty. It is
     * finite, float32 if the file is and otherwise float64, and the scope owns it. */
    singa_tensor *dense;
    int64_t dense_start;
} singa_nonzeros;

/* Reads a file of any of those formats, known by its content, gzipped or not, with the scope's
 * threads. `options` may be NULL. The result belongs to the caller, and freeing takes NULL. */
SINGA_API singa_nonzeros *singa_load_nonzeros(singa_scope *scope, const char *path,
                                              const singa_nonzeros_options *options);
SINGA_API void singa_nonzeros_destroy(singa_nonzeros *nonzeros);

/* A copy as COO, with values of float32 or float64. */
SINGA_API singa_sparse singa_nonzeros_to_sparse(singa_scope *scope, const singa_nonzeros *nonzeros,
                                                singa_dtype dtype);

/* ---- Writing: each file is written whole or not at all ---- */

/* Writes Matrix Market if the path ends in .mtx, Tensor Toolbox's form if in .sptensor, and
 * otherwise FROSTT. The values read back to the same bits. */
SINGA_API singa_status singa_save_sparse(singa_scope *scope, const char *path, singa_sparse x);

/* Writes FOLDER/mode1.ids.csv and on: a header, then the id of each index. Does nothing for a file
 * without ids. */
SINGA_API singa_status singa_save_ids(singa_scope *scope, const char *folder,
                                      const singa_nonzeros *nonzeros);

/* Writes a matrix of float32 or float64 as SPLATT does: `row_count` lines of numbers. Row i of
 * `factor` goes on line rows[i], and the other lines get zeros. `rows` is int64 and rising, or NULL
 * for 0, 1, 2... A vector is written as a column. */
SINGA_API singa_status singa_save_factor(singa_scope *scope, const char *path, singa_tensor *factor,
                                         singa_tensor *rows, int64_t row_count);

SINGA_END_DECLARATIONS

#endif
