/* A sparse tensor laid out for MTTKRP: all that a decomposition sees of the sparse engine. */
#ifndef SINGA_MODEL_FIBRES_H
#define SINGA_MODEL_FIBRES_H

#include "support.h"

enum { FIBRES_MOST_MODES = SINGA_MAX_MTTKRP_FACTORS + 1 };

/* Nonzeros in any order, with repeats. Indices count from 0. The sizes and the count are below
 * 2^31, and may be 0. Each array comes from malloc. */
struct nonzeros {
    int order;
    int64_t sizes[FIBRES_MOST_MODES];
    int64_t count;
    int32_t *indices[FIBRES_MOST_MODES];
    double *values;
};

struct fibres_options {
    singa_dtype dtype; /* of the factors: float32 or float64 */
    int64_t rank;
    double tune_seconds; /* the budget of a search; with 0, nothing is timed or read from a cache */
};

struct fibres_facts {
    int64_t nonzeros;    /* distinct coordinates */
    int64_t duplicates;  /* entries that were added to an earlier one */
    double squared_norm; /* of the values as stored: summed, and rounded to the dtype */
};

struct fibres;

/* Takes the arrays of `nonzeros` and frees them as it goes, after an error too. Uses the scope's
 * device and thread count, but outlives the scope's tensors. NULL after an error. */
struct fibres *fibres_build(singa_scope *scope, struct nonzeros *nonzeros,
                            const struct fibres_options *options);
void fibres_destroy(struct fibres *fibres);

struct fibres_facts fibres_facts(const struct fibres *fibres);

/* result[i, r] = the sum, over the nonzeros whose index in `mode` is i, of the value times
 * factors[m][index in m, r] for each other mode m.
 * factors[m] is [sizes[m], rank] and row-major, and so is `result`. factors[mode] is not read: it
 * may be NULL, or `result` itself. Taking the modes in rising order lets neighbours share partial
 * products, which are kept while the other factors have the same handles and versions; so after a
 * write through singa_tensor_data, call singa_tensor_place with `will_write`. */
singa_status fibres_multiply(singa_scope *scope, struct fibres *fibres, int mode,
                             singa_tensor *const *factors, singa_tensor *result);

/* The layout as plain tensors, which `fibres` owns: an int64 description that carries a version,
 * then vectors. NULL past the last. */
singa_tensor *fibres_tensor(const struct fibres *fibres, int index);
/* The reverse, which retains the tensors. They must be on the scope's device. */
struct fibres *fibres_from_tensors(singa_scope *scope, singa_tensor *const *tensors, int count);

#endif
