/* One factor's update, in four stages. Each maps over this rank's part and reduces over the ranks.
 *
 * With the other factors' columns taken at unit norm, the new factor times its weights is
 *     A = M H^-1,   M = MTTKRP,   H = (the Hadamard product of their Gram matrices) + ridge I.
 * The stored factors are not at unit norm, so the kernel gives M / input_scales. A is stored as
 * A / units, where the units are a guess at the new weights that keeps its numbers near 1. */
#include "decomp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Over a non-negative factor's columns. A second pass costs no further MTTKRP. */
enum { COLUMN_PASSES = 2 };

/* A unit is at least this share of the largest, so that a column that revives cannot overflow. */
static const double smallest_unit = 1e-6;

struct update {
    singa_cpd *cpd;
    int mode;
    int64_t rank;
    bool is_last;
    singa_tensor *product; /* the kernel's result */
    /* [R] */
    double *input_scales;
    double *units;
    double *scratch;
    /* [R, R] */
    double *hadamard;
    double *root;
    double *solver;
    double *overlap; /* product^T factor, for the fit */
};

/* What each block of rows is multiplied by. */
struct solver {
    singa_tensor *first;
    singa_tensor *second; /* NULL if one product is accurate enough */
    /* For a non-negative factor, with `first` as the pull of each column on the others: */
    singa_tensor *start_scales;
    singa_tensor *target_scales;
};

static double largest_of(const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t at = 0; at < count; at++)
        largest = fmax(largest, values[at]);
    return largest;
}

/* ---- Stage 2: the Gram matrices' Hadamard product ---- */

static void multiply_grams(struct update *update)
{
    const singa_cpd *cpd = update->cpd;
    int64_t rank = update->rank;
    double *inverse_norms = update->scratch;
    for (int64_t at = 0; at < rank * rank; at++)
        update->hadamard[at] = 1;
    for (int64_t r = 0; r < rank; r++)
        update->input_scales[r] = 1;
    for (int mode = 0; mode < cpd->problem.shape.rank; mode++) {
        if (mode == update->mode)
            continue;
        for (int64_t r = 0; r < rank; r++) {
            inverse_norms[r] = 1 / column_norm(cpd, mode, r);
            update->input_scales[r] *= inverse_norms[r];
        }
        const double *gram = gram_of(cpd, mode);
        for (int64_t r = 0; r < rank; r++)
            for (int64_t s = 0; s < rank; s++)
                update->hadamard[r * rank + s] *=
                    gram[r * rank + s] * (inverse_norms[r] * inverse_norms[s]);
    }
    for (int64_t r = 0; r < rank; r++)
        update->hadamard[r * rank + r] = 1 + cpd->options.ridge;
}

static void guess_units(struct update *update)
{
    const singa_cpd *cpd = update->cpd;
    double largest = largest_of(cpd->weights, update->rank);
    for (int64_t r = 0; r < update->rank; r++)
        update->units[r] = largest > 0 ? fmax(cpd->weights[r], smallest_unit * largest)
                                       : sqrt(cpd->problem.squared_norm) * update->input_scales[r];
}

/* ---- Stage 3: the solve ---- */

static singa_tensor *upload_square(singa_scope *scope, const struct update *update)
{
    return upload(scope, update->cpd->options.dtype, SINGA_SHAPE(update->rank, update->rank),
                  update->solver);
}

static singa_tensor *upload_scratch(singa_scope *scope, const struct update *update)
{
    return upload(scope, update->cpd->options.dtype, SINGA_SHAPE(update->rank), update->scratch);
}

/* One product with H^-1 loses as many digits as H's condition number has. Two with its roots lose
 * half as many. */
static struct solver least_squares_solver(singa_scope *scope, struct update *update)
{
    int64_t rank = update->rank;
    const double *root = update->root;
    double precision = precision_of(update->cpd);
    double noise = 4 * sqrt((double)rank) * precision; /* of a pivot, from rounding in the Grams */
    double pivot_ratio = inverse_root(scope, update->hadamard, rank, noise, update->root);
    if (pivot_ratio > sqrt(noise)) {
        for (int64_t r = 0; r < rank; r++)
            for (int64_t s = 0; s <= r; s++) {
                double sum = 0;
                for (int64_t k = 0; k < rank; k++)
                    sum += root[r * rank + k] * root[s * rank + k];
                update->solver[r * rank + s] = sum * update->input_scales[r] / update->units[s];
                update->solver[s * rank + r] = sum * update->input_scales[s] / update->units[r];
            }
        return (struct solver){.first = upload_square(scope, update)};
    }
    double unit = largest_of(update->units, rank);
    for (int64_t r = 0; r < rank; r++)
        for (int64_t k = 0; k < rank; k++)
            update->solver[r * rank + k] = root[r * rank + k] * update->input_scales[r] / unit;
    singa_tensor *first = upload_square(scope, update);
    for (int64_t k = 0; k < rank; k++)
        for (int64_t s = 0; s < rank; s++)
            update->solver[k * rank + s] = root[s * rank + k] * unit / update->units[s];
    return (struct solver){.first = first, .second = upload_square(scope, update)};
}

/* Column r becomes max(0, (M_r - the sum over s != r of H_rs A_s) / H_rr), which is its best value
 * while the others stay (hierarchical ALS). */
static struct solver nonnegative_solver(singa_scope *scope, struct update *update)
{
    const singa_cpd *cpd = update->cpd;
    int64_t rank = update->rank;
    double diagonal = 1 + cpd->options.ridge;
    for (int64_t r = 0; r < rank; r++)
        for (int64_t s = 0; s < rank; s++)
            update->solver[r * rank + s] = r == s ? 0
                                                  : -update->hadamard[r * rank + s] / diagonal *
                                                        update->units[s] / update->units[r];
    struct solver solver = {.first = upload_square(scope, update)};
    for (int64_t r = 0; r < rank; r++)
        update->scratch[r] = cpd->weights[r] / column_norm(cpd, update->mode, r) / update->units[r];
    solver.start_scales = upload_scratch(scope, update);
    for (int64_t r = 0; r < rank; r++)
        update->scratch[r] = update->input_scales[r] / diagonal / update->units[r];
    solver.target_scales = upload_scratch(scope, update);
    return solver;
}

static singa_tensor *scaled_columns(singa_scope *scope, singa_tensor *block, singa_tensor *scales)
{
    return singa_contiguous(scope, singa_transpose(scope, singa_mul(scope, block, scales), 0, 1));
}

static singa_tensor *solve_nonnegative(singa_scope *scope, const struct solver *solver,
                                       singa_tensor *product, singa_tensor *old)
{
    singa_tensor *columns = scaled_columns(scope, old, solver->start_scales);
    singa_tensor *targets = scaled_columns(scope, product, solver->target_scales);
    singa_matmul_parameters clamped = {SINGA_FN_RELU};
    for (int pass = 0; pass < COLUMN_PASSES; pass++)
        for (int64_t r = 0; r < singa_tensor_size(columns, 0); r++) {
            singa_mark mark = singa_scope_mark(scope);
            singa_tensor *inputs[] = {
                row_range(scope, solver->first, r, 1),
                columns, [SINGA_INPUT_RESIDUAL] = row_range(scope, targets, r, 1)};
            singa_assign(scope, row_range(scope, columns, r, 1),
                         singa_apply_one(scope, SINGA_OP_MATMUL, &clamped, sizeof clamped, inputs,
                                         COUNT_OF(inputs)));
            singa_scope_unwind(scope, mark, NULL);
        }
    return singa_contiguous(scope, singa_transpose(scope, columns, 0, 1));
}

/* One pass over memory: a block's share of the new Gram matrix is taken while it is in the cache.
 */
static void solve(singa_scope *scope, struct update *update)
{
    singa_cpd *cpd = update->cpd;
    struct solver solver = cpd->options.nonnegative ? nonnegative_solver(scope, update)
                                                    : least_squares_solver(scope, update);
    int64_t square = update->rank * update->rank;
    double *gram = gram_of(cpd, update->mode);
    memset(gram, 0, square * sizeof *gram);
    int64_t owned = cpd->problem.rows[update->mode].owned_count;
    int64_t step = block_rows(scope, update->product, owned);
    for (int64_t first = 0; first < owned && !failed(scope); first += step) {
        int64_t count = MIN(step, owned - first);
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *product = row_range(scope, update->product, first, count);
        singa_tensor *factor = row_range(scope, cpd->factors[update->mode], first, count);
        singa_tensor *solved = cpd->options.nonnegative
                                   ? solve_nonnegative(scope, &solver, product, factor)
                                   : singa_matmul(scope, product, solver.first);
        if (solver.second)
            solved = singa_matmul(scope, solved, solver.second);
        add_cross_product(scope, solved, solved, gram);
        if (update->is_last)
            add_cross_product(scope, product, solved, update->overlap);
        singa_assign(scope, factor, solved);
        singa_scope_unwind(scope, mark, NULL);
    }
    sum_over_ranks(scope, &cpd->team, SINGA_FLOAT64, gram, square);
}

/* ---- Stage 4: normalisation and fit ---- */

/* How far from 1 a stored column's norm may be, if MTTKRP's products are to fit float32. */
static double widest_norm(const singa_cpd *cpd)
{
    return ldexp(1, MIN(20, 56 / (cpd->problem.shape.rank - 1)));
}

/* Rarely needed. A column that has vanished keeps the weight 0 and gets its first numbers back, so
 * that it has a norm and may come to life again. */
static void rescale(singa_scope *scope, struct update *update)
{
    singa_cpd *cpd = update->cpd;
    singa_tensor *factor = cpd->factors[update->mode];
    for (int64_t r = 0; r < update->rank; r++)
        update->scratch[r] = cpd->weights[r] > 0 ? 1 / column_norm(cpd, update->mode, r) : 0;
    singa_tensor *scales = upload_scratch(scope, update);
    singa_tensor *is_dead = singa_eq(scope, scales, singa_scalar(scope, 0));
    singa_assign(scope, factor,
                 singa_where(scope, is_dead, random_factor(scope, cpd, update->mode),
                             singa_mul(scope, factor, scales)));
    cross_product(scope, &cpd->team, &cpd->problem.rows[update->mode], factor, factor,
                  gram_of(cpd, update->mode));
}

static void normalise(singa_scope *scope, struct update *update)
{
    singa_cpd *cpd = update->cpd;
    for (int64_t r = 0; r < update->rank; r++) {
        cpd->weights[r] = update->units[r] * column_norm(cpd, update->mode, r);
        if (!isfinite(cpd->weights[r]))
            singa_fail(scope, SINGA_ERROR_NUMERIC,
                       "a factor has overflowed %s; scale the values, or add a ridge",
                       singa_dtype_name(cpd->options.dtype));
    }
    double negligible = precision_of(cpd) * largest_of(cpd->weights, update->rank);
    bool is_balanced = true;
    for (int64_t r = 0; r < update->rank; r++) {
        double norm = column_norm(cpd, update->mode, r);
        if (cpd->weights[r] <= negligible)
            cpd->weights[r] = 0;
        is_balanced &= cpd->weights[r] > 0 && fmax(norm, 1 / norm) < widest_norm(cpd);
    }
    if (!is_balanced)
        rescale(scope, update);
}

/* |X - model|^2 = |X|^2 - 2 <X, model> + |model|^2, which rounding can take below 0. */
static double fit_from(const singa_cpd *cpd, double inner_product, double model_squared_norm)
{
    double squared_norm = cpd->problem.squared_norm;
    return 1 - sqrt(fmax(squared_norm - 2 * inner_product + model_squared_norm, 0) / squared_norm);
}

static double fit_after(singa_scope *scope, struct update *update)
{
    singa_cpd *cpd = update->cpd;
    int64_t rank = update->rank;
    const double *gram = gram_of(cpd, update->mode);
    double inner_product = 0;
    double squared_norm = 0;
    for (int64_t r = 0; r < rank; r++) {
        inner_product += update->overlap[r * rank + r] * update->input_scales[r] * update->units[r];
        for (int64_t s = 0; s < rank; s++)
            squared_norm += gram[r * rank + s] * (r == s ? 1 : update->hadamard[r * rank + s]) *
                            update->units[r] * update->units[s];
    }
    sum_over_ranks(scope, &cpd->team, SINGA_FLOAT64, &inner_product, 1);
    return fit_from(cpd, inner_product, squared_norm);
}

/* ---- Sweeps ---- */

double sweep(singa_scope *scope, singa_cpd *cpd)
{
    int64_t rank = cpd->options.rank;
    double *vectors = allocate(scope, 3 * rank + 4 * rank * rank, sizeof *vectors);
    if (!vectors)
        return NAN;
    double *squares = vectors + 3 * rank;
    struct update update = {.cpd = cpd,
                            .rank = rank,
                            .input_scales = vectors,
                            .units = vectors + rank,
                            .scratch = vectors + 2 * rank,
                            .hadamard = squares,
                            .root = squares + rank * rank,
                            .solver = squares + 2 * rank * rank,
                            .overlap = squares + 3 * rank * rank};
    double fit = NAN;
    for (int mode = 0; mode < cpd->problem.shape.rank && !failed(scope); mode++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *factor = cpd->factors[mode];
        update.mode = mode;
        update.is_last = mode == cpd->problem.shape.rank - 1;
        /* Only a non-negative solve starts from the old factor. */
        update.product = cpd->options.nonnegative ? singa_empty_like(scope, factor) : factor;
        problem_multiply(scope, cpd, mode, cpd->factors, update.product);
        multiply_grams(&update);
        guess_units(&update);
        solve(scope, &update);
        if (update.is_last)
            fit = fit_after(scope, &update);
        normalise(scope, &update);
        rows_spread(scope, &cpd->team, &cpd->problem.rows[mode], factor);
        singa_scope_unwind(scope, mark, NULL);
    }
    free(vectors);
    return fit;
}

singa_tensor *unit_factor(singa_scope *scope, const singa_cpd *cpd, int mode)
{
    int64_t rank = cpd->options.rank;
    double *scales = allocate(scope, rank, sizeof *scales);
    if (!scales)
        return NULL;
    for (int64_t r = 0; r < rank; r++)
        scales[r] = 1 / column_norm(cpd, mode, r);
    singa_tensor *unit = singa_mul(scope, cpd->factors[mode],
                                   upload(scope, cpd->options.dtype, SINGA_SHAPE(rank), scales));
    free(scales);
    return unit;
}

double measure_fit(singa_scope *scope, singa_cpd *cpd)
{
    int64_t rank = cpd->options.rank;
    double *gram = allocate(scope, 2 * rank * rank, sizeof *gram);
    if (!gram)
        return NAN;
    double *terms = gram + rank * rank; /* of the model's squared norm */
    for (int64_t at = 0; at < rank * rank; at++)
        terms[at] = cpd->weights[at / rank] * cpd->weights[at % rank];

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *factors[MOST_MODES] = {0};
    int shortest = 0;
    for (int mode = 0; mode < cpd->problem.shape.rank; mode++) {
        singa_mark inner = singa_scope_mark(scope);
        factors[mode] = singa_scope_unwind(
            scope, inner, singa_cast(scope, unit_factor(scope, cpd, mode), SINGA_FLOAT64));
        singa_scope_trim(scope);
        cross_product(scope, &cpd->team, &cpd->problem.rows[mode], factors[mode], factors[mode],
                      gram);
        for (int64_t at = 0; at < rank * rank; at++)
            terms[at] *= gram[at];
        if (cpd->problem.fibres &&
            cpd->problem.shape.sizes[mode] < cpd->problem.shape.sizes[shortest])
            shortest = mode;
    }
    singa_tensor *product = singa_empty_like(scope, factors[shortest]);
    problem_multiply(scope, cpd, shortest, factors, product);
    cross_product(scope, &cpd->team, &cpd->problem.rows[shortest], product, factors[shortest],
                  gram);
    singa_scope_unwind(scope, mark, NULL);

    double inner_product = 0;
    double squared_norm = 0;
    for (int64_t r = 0; r < rank; r++)
        inner_product += cpd->weights[r] * gram[r * rank + r];
    for (int64_t at = 0; at < rank * rank; at++)
        squared_norm += terms[at];
    free(gram);
    return fit_from(cpd, inner_product, squared_norm);
}
