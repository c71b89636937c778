/* Small tensors and CP models in plain float64 arrays, by the definitions. */
#ifndef SINGA_TESTS_DECOMP_PLAIN_H
#define SINGA_TESTS_DECOMP_PLAIN_H

#include "../support/tap.h"

#include <singa/cpd.h>
#include <singa/ops.h>

enum { MOST_MODES = 8, MOST_RANK = 20 };

typedef struct array {
    singa_shape shape;
    int64_t count;
    double *values; /* row-major */
} array;

typedef struct model {
    singa_shape shape;
    int64_t rank;
    double weights[MOST_RANK];
    double *factors[MOST_MODES];
} model;

extern singa_scope *scope;

/* All memory and all decompositions last until the test ends. */
#define RUN_TIDILY(test) (RUN(test), tidy_up())
void tidy_up(void);
void *borrow(int64_t count, size_t size);
singa_cpd *until_the_end(singa_cpd *cpd);
const char *scratch_path(void);

array array_zeros(singa_shape shape);
/* That share of the elements is drawn from `low` to 1, and the others are 0. */
array array_random(singa_shape shape, double density, double low);
int64_t index_in(singa_shape shape, int64_t position, int mode);

/* Entries are drawn from `low` to 1, and negative ones become 0 if `clamps`. */
model model_random(singa_shape shape, int64_t rank, double low, bool clamps);
array model_expand(const model *terms);
double model_fit(const model *terms, array x);
/* Relative, of the expanded tensors. */
double model_distance(const model *first, const model *second);
bool models_are_identical(const model *first, const model *second);
/* One sweep of ALS. The factors' columns have unit norm before and after. */
void model_sweep(model *terms, array x, double ridge);

/* Of the elements that are not 0, every `parts`-th from `part` on. */
singa_sparse sparse_part(array x, int part, int parts);
singa_tensor *dense_of(array x);
singa_cpd *cpd_of(array x, bool is_dense, const singa_cpd_options *options);
/* With several ranks, the factors are right only on the first. */
model model_of(singa_cpd *cpd);

/* So many iterations, with no tolerance. */
singa_cpd_options fixed_run(int64_t rank, int64_t iterations);

void run_cases(void);
void run_on_ranks(singa_comm *job);

#endif
