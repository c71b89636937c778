/* CP decomposition by alternating least squares. With several ranks, all make the same calls.
 *
 * problem.c turns a caller's tensor into this rank's part: grid.c sends each nonzero to its rank,
 * rows.c numbers the rows in use and gives each an owner, and fibres/ or dense.c multiplies.
 * start.c makes the first factors, update.c has the four stages, exchange.c moves factor rows, and
 * cpd.c runs the sweeps. */
#ifndef SINGA_MODEL_DECOMP_H
#define SINGA_MODEL_DECOMP_H

#include "decomp/fibres/fibres.h"
#include "decomp/scramble.h"
#include "train/parallel/parallel.h"

#include <float.h>
#include <math.h>
#include <singa/cpd.h>
#include <singa/io.h>

enum { MOST_MODES = FIBRES_MOST_MODES };

/* The indices of one mode, from malloc. */
struct column {
    void *indices;
    bool is_wide; /* int64, or else int32 */
};

static inline int64_t column_at(struct column column, int64_t entry)
{
    return column.is_wide ? ((const int64_t *)column.indices)[entry]
                          : ((const int32_t *)column.indices)[entry];
}

/* This rank's nonzeros, by their indices in the whole tensor. */
struct entries {
    singa_shape shape;
    int64_t count;
    struct column columns[MOST_MODES];
    double *values;
};

/* ---- entries.c ---- */

bool check_order(singa_scope *scope, singa_shape shape);
/* Free the result after an error too. */
struct entries entries_copy(singa_scope *scope, singa_sparse x);
struct entries entries_take(singa_scope *scope, singa_nonzeros *x);
void entries_free(struct entries *entries);

/* ---- post.c: host arrays among the ranks ---- */

/* Sums float64 or int64 values over the ranks, in place. */
void sum_over_ranks(singa_scope *scope, struct team *team, singa_dtype dtype, void *values,
                    int64_t count);

/* A way to send `count` items, each to a rank. They arrive by sender, in the order of sending. */
struct post {
    struct team *team;
    const int32_t *destinations;
    int64_t count;
    int64_t *sent;     /* to each rank */
    int64_t *received; /* from each rank */
    int64_t received_count;
};

struct post post_open(singa_scope *scope, struct team *team, const int32_t *destinations,
                      int64_t count);
void post_close(struct post *post);
/* These return memory for free(), or NULL after an error. A reply has an item for each that was
 * received, and gives one for each that was sent. */
void *post_send(singa_scope *scope, const struct post *post, const void *items, size_t item_size);
void *post_reply(singa_scope *scope, const struct post *post, const void *items, size_t item_size);

/* ---- grid.c ---- */

/* Replaces the entries by those of this rank's box of the tensor. */
void entries_distribute(singa_scope *scope, struct team *team, struct entries *entries);

/* ---- rows.c ---- */

/* What this rank and another have in common in one mode. */
struct peer {
    int64_t first_borrowed; /* the local rows that the other owns */
    int64_t borrowed_count;
    singa_tensor *lent; /* int64: the local rows that the other borrows, or NULL */
};

/* The rows of one factor that this rank's nonzeros touch. Those that it owns come first. */
struct rows {
    int64_t count;
    int64_t owned_count;
    int64_t *indices;   /* in the whole tensor, rising within each owner's */
    struct peer *peers; /* one for each rank, or NULL if there is no other */
};

/* Lists the column's distinct indices, and replaces it by int32 places in that list. */
void rows_from_column(singa_scope *scope, struct rows *rows, struct column *column, int64_t count,
                      int64_t size);
/* Gives each row an owner, and reorders them. Returns each row's new place, for free(). */
int32_t *rows_share(singa_scope *scope, struct team *team, struct rows *rows);
void rows_free(struct rows *rows, int ranks);

/* ---- exchange.c: a matrix has one row for each of `rows` ---- */

/* Adds the borrowed rows to their owners', and copies the owned rows to their borrowers. */
void rows_reduce(singa_scope *scope, struct team *team, const struct rows *rows,
                 singa_tensor *matrix);
void rows_spread(singa_scope *scope, struct team *team, const struct rows *rows,
                 singa_tensor *matrix);

/* Every rank's owned rows on rank 0, by rising index. The scope owns the tensors. */
struct whole {
    singa_tensor *matrix;
    singa_tensor *indices;
    singa_tensor *arrivals; /* where each row was among the ranks' rows in turn */
};
struct whole rows_gather(singa_scope *scope, struct team *team, const struct rows *rows,
                         singa_tensor *matrix);
/* The reverse, once rank 0 has changed `whole.matrix`. */
void rows_scatter(singa_scope *scope, struct team *team, const struct rows *rows,
                  struct whole whole, singa_tensor *matrix);

/* matrix[places[i]] += addends[i] */
void add_to_rows(singa_scope *scope, singa_tensor *matrix, singa_tensor *places,
                 singa_tensor *addends);

static inline singa_tensor *row_range(singa_scope *scope, singa_tensor *matrix, int64_t first,
                                      int64_t count)
{
    return singa_slice(scope, matrix, 0, first, first + count, 1);
}

/* ---- dense.c ---- */

struct dense {
    singa_tensor *tensor;
    singa_tensor *partial; /* the tensor times the factors of one half of its modes */
};

/* As fibres_multiply, for the modes in rising order from 0. */
void dense_multiply(singa_scope *scope, struct dense *dense, int mode, singa_tensor *const *factors,
                    singa_tensor *result);

/* ---- problem.c ---- */

/* This rank's part of the tensor, ready for sweeps, and facts about the whole. */
struct problem {
    singa_shape shape;
    int64_t nonzeros;
    int64_t duplicates;
    double squared_norm;
    uint64_t fingerprint; /* the same for any order of the entries, and any number of ranks */
    struct rows rows[MOST_MODES];
    struct fibres *fibres; /* or else: */
    struct dense dense;
};

/* Fails on all ranks unless they have the same options and shape. */
void check_agreement(singa_scope *scope, singa_cpd *cpd, singa_shape shape, bool is_dense);
/* Leaves in `entries` whatever it has not freed. */
void problem_from_entries(singa_scope *scope, singa_cpd *cpd, struct entries *entries);
void problem_from_dense(singa_scope *scope, singa_cpd *cpd, singa_tensor *tensor);
/* Frees the values, and keeps the rows and the facts. */
void problem_drop_tensor(struct problem *problem);
void problem_free(struct problem *problem, int ranks);

/* MTTKRP, summed over the ranks in the owned rows of `result`. */
void problem_multiply(singa_scope *scope, singa_cpd *cpd, int mode, singa_tensor *const *factors,
                      singa_tensor *result);

/* ---- The decomposition ---- */

/* The model is the sum over r of weights[r] times the outer product of the factors' columns r, each
 * divided by its norm. That division is folded into small matrices, and costs no pass. */
struct singa_cpd {
    singa_cpd_options options;
    struct team team;
    struct problem problem;
    singa_tensor *factors[MOST_MODES];
    double *grams;    /* [order, R, R], of the whole factors */
    double *weights;  /* [R] */
    double sweep_fit; /* as the last sweep found it, which decides when to stop */
    bool is_ruined;   /* by an error in the middle of a sweep */
    singa_cpd_report report;

    /* Of a file: what was read, or else what a pool recalls of it, with the texts of its ids. */
    singa_nonzeros *read;
    singa_nonzeros recalled;
    singa_pool_object *id_texts[MOST_MODES];
};

static inline double *gram_of(const singa_cpd *cpd, int mode)
{
    return cpd->grams + mode * cpd->options.rank * cpd->options.rank;
}

static inline double column_norm(const singa_cpd *cpd, int mode, int64_t column)
{
    return sqrt(gram_of(cpd, mode)[column * (cpd->options.rank + 1)]);
}

static inline double precision_of(const singa_cpd *cpd)
{
    return cpd->options.dtype == SINGA_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
}

/* Whether the scope has no error and the decomposition can be used. */
bool cpd_is_usable(singa_scope *scope, const singa_cpd *cpd);
/* Brings the report's `converged` up to date. */
void cpd_judge(singa_cpd *cpd);

/* ---- pooled.c: a pool that fails gives only a warning ---- */

/* Empty if the file cannot be kept. */
singa_cache_name pooled_problem_name(singa_scope *scope, const singa_cpd *cpd, const char *path,
                                     const singa_nonzeros_options *reading);
/* Fills in the problem and returns true, on all ranks or on none. */
bool pooled_problem_read(singa_scope *scope, singa_cpd *cpd, singa_pool *pool,
                         const singa_cache_name *name);
void pooled_problem_write(singa_scope *scope, const singa_cpd *cpd, singa_pool *pool,
                          const singa_cache_name *name);
void pooled_ids_free(singa_cpd *cpd);

/* ---- tall.c: passes over matrices of R columns, in blocks that stay in the cache ---- */

/* The height of the equal blocks that cover so many of its rows. */
int64_t block_rows(singa_scope *scope, singa_tensor *matrix, int64_t rows);
/* float64 host values as a tensor of that dtype. */
singa_tensor *upload(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                     const double *values);
/* sums [R, R] += a^T b, for one block. */
void add_cross_product(singa_scope *scope, singa_tensor *a, singa_tensor *b, double *sums);
/* product [R, R] = a^T b, over the owned rows of all ranks. */
void cross_product(singa_scope *scope, struct team *team, const struct rows *rows, singa_tensor *a,
                   singa_tensor *b, double *product);

/* ---- small.c ---- */

/* Finds `root` [n, n] such that root root^T is the inverse of a positive semidefinite `matrix`, or
 * its pseudo-inverse if pivots fall to `tolerance` times the first. Returns the ratio of the last
 * pivot used to the first. */
double inverse_root(singa_scope *scope, const double *matrix, int64_t n, double tolerance,
                    double *root);
/* The upper triangular root of the inverse, or false if a pivot falls that low. */
bool triangular_inverse_root(singa_scope *scope, const double *matrix, int64_t n, double tolerance,
                             double *root);

/* ---- start.c ---- */

/* Numbers that depend only on the seed, the mode, the row's index and the column. */
singa_tensor *random_factor(singa_scope *scope, const singa_cpd *cpd, int mode);
/* Makes the first factors and their Gram matrices. The weights are 0, and so is the fit. */
void start_factors(singa_scope *scope, singa_cpd *cpd);

/* ---- update.c ---- */

/* Updates each factor in turn, and returns the fit. */
double sweep(singa_scope *scope, singa_cpd *cpd);
/* This rank's rows of a factor, with unit columns. */
singa_tensor *unit_factor(singa_scope *scope, const singa_cpd *cpd, int mode);
/* The fit of the weights and the unit factors, with all arithmetic in float64. */
double measure_fit(singa_scope *scope, singa_cpd *cpd);

#endif
