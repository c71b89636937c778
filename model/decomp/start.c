/* The first factors. From random ones ALS often spends two components on one term of the tensor
 * and misses another, so they are first turned towards the data and made orthogonal. */
#include "decomp.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RANDOM_BLOCK_NUMBERS = 1 << 15 };

/* Mostly positive numbers fit counts and ratings better, and enough negative ones keep the columns
 * apart. */
static const double negative_share = 0.375;

/* 24 bits, which both precisions hold exactly, and never 0. */
static double random_number(uint64_t key, bool is_positive)
{
    double fraction = ((double)(int64_t)(scramble(key) >> 41) + 0.5) * 0x1p-23;
    return is_positive ? fraction : fraction - negative_share;
}

singa_tensor *random_factor(singa_scope *scope, const singa_cpd *cpd, int mode)
{
    const singa_cpd_options *options = &cpd->options;
    const struct rows *rows = &cpd->problem.rows[mode];
    int64_t rank = options->rank;
    int64_t step = RANDOM_BLOCK_NUMBERS / rank + 1;
    uint64_t mode_key = scramble(scramble(options->seed) + mode);
    singa_tensor *factor = singa_empty(scope, options->dtype, SINGA_SHAPE(rows->count, rank));
    double *numbers = allocate(scope, step * rank, sizeof *numbers);
    for (int64_t first = 0; numbers && first < rows->count; first += step) {
        int64_t count = MIN(step, rows->count - first);
        for (int64_t row = 0; row < count; row++) {
            uint64_t row_key = scramble(mode_key + rows->indices[first + row]);
            for (int64_t column = 0; column < rank; column++)
                numbers[row * rank + column] =
                    random_number(row_key + column, options->nonnegative);
        }
        singa_mark mark = singa_scope_mark(scope);
        singa_assign(scope, row_range(scope, factor, first, count),
                     upload(scope, options->dtype, SINGA_SHAPE(count, rank), numbers));
        singa_scope_unwind(scope, mark, NULL);
    }
    free(numbers);
    return factor;
}

static void multiply_in_place(singa_scope *scope, singa_tensor *factor, const double *square)
{
    int64_t rows = singa_tensor_size(factor, 0);
    int64_t rank = singa_tensor_size(factor, 1);
    singa_mark outer = singa_scope_mark(scope);
    singa_tensor *matrix =
        upload(scope, singa_tensor_dtype(factor), SINGA_SHAPE(rank, rank), square);
    int64_t step = block_rows(scope, factor, rows);
    for (int64_t first = 0; first < rows; first += step) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *block = row_range(scope, factor, first, MIN(step, rows - first));
        singa_assign(scope, block, singa_matmul(scope, block, matrix));
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_scope_unwind(scope, outer, NULL);
}

/* Gram and Schmidt's result, in the order of the columns, so that it is the same on every backend.
 * Columns that are nearly dependent, as in a mode shorter than the rank, stay as they are. */
static void orthogonalise(singa_scope *scope, singa_cpd *cpd, int mode)
{
    int64_t rank = cpd->options.rank;
    double *cosines = allocate(scope, 2 * rank * rank, sizeof *cosines);
    if (!cosines)
        return;
    double *root = cosines + rank * rank;
    double *gram = gram_of(cpd, mode);
    for (int64_t at = 0; at < rank * rank; at++)
        cosines[at] =
            gram[at] / column_norm(cpd, mode, at / rank) / column_norm(cpd, mode, at % rank);
    if (triangular_inverse_root(scope, cosines, rank, sqrt(precision_of(cpd)), root)) {
        for (int64_t at = 0; at < rank * rank; at++)
            root[at] /= column_norm(cpd, mode, at / rank);
        singa_tensor *factor = cpd->factors[mode];
        multiply_in_place(scope, factor, root);
        cross_product(scope, &cpd->team, &cpd->problem.rows[mode], factor, factor, gram);
    }
    free(cosines);
}

void start_factors(singa_scope *scope, singa_cpd *cpd)
{
    int order = cpd->problem.shape.rank;
    for (int mode = 0; mode < order && !failed(scope); mode++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *factor = cpd->factors[mode] = singa_retain(random_factor(scope, cpd, mode));
        cross_product(scope, &cpd->team, &cpd->problem.rows[mode], factor, factor,
                      gram_of(cpd, mode));
        singa_scope_unwind(scope, mark, NULL);
    }
    if (cpd->options.nonnegative || failed(scope))
        return;
    sweep(scope, cpd);
    /* The next sweep overwrites the first factor unread. */
    for (int mode = 1; mode < order; mode++)
        orthogonalise(scope, cpd, mode);
    memset(cpd->weights, 0, cpd->options.rank * sizeof *cpd->weights);
}
