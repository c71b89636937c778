/* CP decomposition of a tensor of order 2 to 8 by alternating least squares:
 *     x[i, j, k] ~ the sum over r of weights[r] * a[i, r] * b[j, r] * c[k, r]
 * A sparse tensor's absent entries count as zeros. docs/cpd.md has the details.
 *
 * A decomposition belongs to the caller, and stays on the device of the scope that made it. With a
 * communicator, all ranks make the same calls, each with its own part of the tensor. */
#ifndef SINGA_CPD_H
#define SINGA_CPD_H

#include <singa/nonzeros.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_cpd singa_cpd;

#define SINGA_CPD_MAX_RANK 4096

typedef struct singa_cpd_options {
    size_t size;
    int64_t rank;
    int64_t iterations; /* the most sweeps over the modes, with those before a checkpoint */
    double tolerance;   /* stop once a sweep changes the fit by less */
    double ridge;       /* this times the sum of the squared weights adds to the squared error */
    uint64_t seed;      /* gives the same first factors on every backend and number of ranks */
    singa_dtype dtype;  /* of the factors: float32 or float64 */
    bool nonnegative;
    double tune_seconds; /* to search for the fastest layout of a sparse tensor */
    singa_comm *comm;    /* NULL for this process alone; it must outlive the decomposition */
} singa_cpd_options;
#define SINGA_CPD_DEFAULTS                                                                         \
    SINGA_LITERAL(singa_cpd_options, sizeof(singa_cpd_options), 10, 50, 1e-5, 0, 0, SINGA_FLOAT64, \
                  false, 0, NULL)

/* Of the whole tensor, over all ranks. Later versions may add fields. */
typedef struct singa_cpd_report {
    singa_shape shape;
    int64_t nonzeros;   /* distinct positions; of a dense tensor, the elements that are not 0 */
    int64_t duplicates; /* entries that were added to another at their position */
    int64_t iterations; /* so far */
    double fit;         /* 1 - |x - model| / |x| */
    double change;      /* of the fit, in the last sweep */
    double seconds;     /* of the last sweep, or 0 if this process has made none */
    bool converged;
    bool stopped; /* by the callback, before the end */

    /* After singa_cpd_from_file: the shape and the ids, as for singa_save_ids; or else NULL. */
    const singa_nonzeros *source;
    bool from_pool; /* so that the file was not parsed */
} singa_cpd_report;

/* `options` may be NULL. Entries at one position add up, on whichever ranks they are. */
SINGA_API singa_cpd *singa_cpd_from_sparse(singa_scope *scope, singa_sparse x,
                                           const singa_cpd_options *options);
/* Keeps x, which must not change. The ranks hold runs of the first axis, in their order. */
SINGA_API singa_cpd *singa_cpd_from_dense(singa_scope *scope, singa_tensor *x,
                                          const singa_cpd_options *options);
/* Takes over the arrays, so that they are never in memory twice. The caller frees the rest. */
SINGA_API singa_cpd *singa_cpd_from_nonzeros(singa_scope *scope, singa_nonzeros *x,
                                             const singa_cpd_options *options);
/* Reads the file as singa_load_nonzeros does, with the communicator of `options`. A pool keeps a
 * sparse tensor parsed and sorted, for the next call on the same bytes; it changes no result.
 * `reading` may be NULL, and so may `pool`, on all ranks or none. */
SINGA_API singa_cpd *singa_cpd_from_file(singa_scope *scope, const char *path,
                                         const singa_nonzeros_options *reading, singa_pool *pool,
                                         const singa_cpd_options *options);
/* Takes NULL. */
SINGA_API void singa_cpd_destroy(singa_cpd *cpd);

/* The report, which lives as long as the decomposition and is kept up to date. NULL for NULL. */
SINGA_API const singa_cpd_report *singa_cpd_get_report(const singa_cpd *cpd);

/* Sweeps until the iterations or the tolerance are reached, and returns the fit, computed in
 * float64, or NaN after an error. `callback`, unless NULL, follows each sweep and may save a
 * checkpoint. If it returns false on any rank the run stops, and a later call goes on. */
typedef bool (*singa_cpd_callback)(void *user, const singa_cpd_report *report);
SINGA_API double singa_cpd_run(singa_scope *scope, singa_cpd *cpd, singa_cpd_callback callback,
                               void *user);

/* Frees the memory that only sweeps need. Results can still be read and saved. Takes NULL. */
SINGA_API void singa_cpd_drop_tensor(singa_cpd *cpd);

/* float64 [rank], none negative. */
SINGA_API singa_tensor *singa_cpd_weights(singa_scope *scope, const singa_cpd *cpd);
/* A factor with columns of unit norm, [the mode's size, rank]. Unless `rows` is NULL, the zero rows
 * of empty slices are left out, and it receives the int64 indices of the others, rising.
 * Rank 0 gets the whole factor, and the other ranks get no rows. */
SINGA_API singa_tensor *singa_cpd_factor(singa_scope *scope, singa_cpd *cpd, int mode,
                                         singa_tensor **rows);

/* As singa_save_checkpoint and singa_load_checkpoint; only rank 0 uses the file. Loading needs the
 * same tensor and options, but for the iterations, the tolerance, the tuning and the ranks. */
SINGA_API singa_status singa_save_cpd(singa_scope *scope, const char *path, singa_cpd *cpd);
SINGA_API bool singa_load_cpd(singa_scope *scope, const char *path, singa_cpd *cpd);

SINGA_END_DECLARATIONS

#endif
