/* Small tensors and CP models in plain float64 arrays, by the definitions. */
#include "plain.h"

#include <math.h>
#include <singa/checkpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

singa_scope *scope;

/* ---- What a test leaves ---- */

static struct leftover {
    struct leftover *next;
    void *memory;
    singa_cpd *cpd;
} * leftovers;

static char scratch[256];

static struct leftover *new_leftover(void)
{
    struct leftover *added = calloc(1, sizeof *added);
    if (!added)
        abort();
    added->next = leftovers;
    return leftovers = added;
}

void *borrow(int64_t count, size_t size)
{
    void *memory = new_leftover()->memory = calloc(count + 1, size);
    if (!memory)
        abort();
    return memory;
}

singa_cpd *until_the_end(singa_cpd *cpd)
{
    return new_leftover()->cpd = cpd;
}

const char *scratch_path(void)
{
    const char *folder = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/singa-cpd-%d", folder ? folder : "/tmp", (int)getpid());
    return scratch;
}

void tidy_up(void)
{
    while (leftovers) {
        struct leftover *next = leftovers->next;
        free(leftovers->memory);
        singa_cpd_destroy(leftovers->cpd);
        free(leftovers);
        leftovers = next;
    }
    char previous[sizeof scratch + sizeof SINGA_CHECKPOINT_PREVIOUS];
    snprintf(previous, sizeof previous, "%s" SINGA_CHECKPOINT_PREVIOUS, scratch_path());
    unlink(scratch);
    unlink(previous);
    singa_scope_reset(scope);
}

/* ---- Arrays ---- */

array array_zeros(singa_shape shape)
{
    array x = {.shape = shape, .count = 1};
    for (int mode = 0; mode < shape.rank; mode++)
        x.count *= shape.sizes[mode];
    x.values = borrow(x.count, sizeof(double));
    return x;
}

array array_random(singa_shape shape, double density, double low)
{
    array x = array_zeros(shape);
    for (int64_t at = 0; at < x.count; at++)
        if (tap_random_real(0, 1) < density)
            x.values[at] = (float)tap_random_real(low, 1);
    return x;
}

int64_t index_in(singa_shape shape, int64_t position, int mode)
{
    for (int later = shape.rank - 1; later > mode; later--)
        position /= shape.sizes[later];
    return position % shape.sizes[mode];
}

static double distance(array x, array y)
{
    double error = 0;
    double norm = 0;
    for (int64_t at = 0; at < x.count; at++) {
        error += (x.values[at] - y.values[at]) * (x.values[at] - y.values[at]);
        norm += x.values[at] * x.values[at];
    }
    return sqrt(error / norm);
}

/* ---- Models ---- */

model model_random(singa_shape shape, int64_t rank, double low, bool clamps)
{
    model terms = {.shape = shape, .rank = rank};
    for (int64_t r = 0; r < rank; r++)
        terms.weights[r] = 1;
    for (int mode = 0; mode < shape.rank; mode++) {
        array factor = array_random(SINGA_SHAPE(shape.sizes[mode], rank), 1, low);
        for (int64_t at = 0; clamps && at < factor.count; at++)
            factor.values[at] = fmax(factor.values[at], 0);
        terms.factors[mode] = factor.values;
    }
    return terms;
}

/* The elementwise product of the rows behind one element, but for one mode's. */
static void multiply_rows(const model *terms, int64_t position, int left_out, double *product)
{
    for (int64_t r = 0; r < terms->rank; r++)
        product[r] = 1;
    for (int mode = terms->shape.rank - 1; mode >= 0; mode--) {
        const double *row =
            terms->factors[mode] + position % terms->shape.sizes[mode] * terms->rank;
        position /= terms->shape.sizes[mode];
        for (int64_t r = 0; mode != left_out && r < terms->rank; r++)
            product[r] *= row[r];
    }
}

array model_expand(const model *terms)
{
    array x = array_zeros(terms->shape);
    for (int64_t at = 0; at < x.count; at++) {
        double product[MOST_RANK];
        multiply_rows(terms, at, -1, product);
        for (int64_t r = 0; r < terms->rank; r++)
            x.values[at] += terms->weights[r] * product[r];
    }
    return x;
}

double model_fit(const model *terms, array x)
{
    return 1 - distance(x, model_expand(terms));
}

double model_distance(const model *first, const model *second)
{
    return distance(model_expand(first), model_expand(second));
}

static bool same_values(const double *first, const double *second, int64_t count)
{
    for (int64_t at = 0; at < count; at++)
        if (first[at] != second[at])
            return false;
    return true;
}

bool models_are_identical(const model *first, const model *second)
{
    bool same = same_values(first->weights, second->weights, first->rank);
    for (int mode = 0; mode < first->shape.rank; mode++)
        same &= same_values(first->factors[mode], second->factors[mode],
                            first->shape.sizes[mode] * first->rank);
    return same;
}

/* rows = rows normal^-1, by Gauss and Jordan. A positive definite matrix needs no pivoting. */
static void divide_rows(double *rows, int64_t count, double normal[][MOST_RANK], int64_t rank)
{
    for (int64_t r = 0; r < rank; r++)
        for (int64_t s = 0; s < rank; s++) {
            double factor = s == r ? 0 : normal[s][r] / normal[r][r];
            for (int64_t k = 0; k < rank; k++)
                normal[s][k] -= factor * normal[r][k];
            for (int64_t row = 0; row < count; row++)
                rows[row * rank + s] -= factor * rows[row * rank + r];
        }
    for (int64_t at = 0; at < count * rank; at++)
        rows[at] /= normal[at % rank][at % rank];
}

/* Least squares on the design matrix itself, without the Gram matrices' identity. */
static void update_mode(model *terms, array x, int mode, double ridge)
{
    int64_t rank = terms->rank;
    int64_t size = x.shape.sizes[mode];
    double *factor = borrow(size * rank, sizeof *factor);
    double normal[MOST_RANK][MOST_RANK] = {{0}};
    for (int64_t at = 0; at < x.count; at++) {
        double design[MOST_RANK];
        multiply_rows(terms, at, mode, design);
        int64_t row = index_in(x.shape, at, mode);
        for (int64_t r = 0; r < rank; r++) {
            factor[row * rank + r] += x.values[at] * design[r];
            for (int64_t s = 0; row == 0 && s < rank; s++)
                normal[r][s] += design[r] * design[s];
        }
    }
    for (int64_t r = 0; r < rank; r++)
        normal[r][r] += ridge;
    divide_rows(factor, size, normal, rank);
    for (int64_t r = 0; r < rank; r++) {
        double squares = 0;
        for (int64_t row = 0; row < size; row++)
            squares += factor[row * rank + r] * factor[row * rank + r];
        terms->weights[r] = sqrt(squares);
        for (int64_t row = 0; row < size; row++)
            factor[row * rank + r] /= terms->weights[r];
    }
    terms->factors[mode] = factor;
}

void model_sweep(model *terms, array x, double ridge)
{
    for (int mode = 0; mode < x.shape.rank; mode++)
        update_mode(terms, x, mode, ridge);
}

/* ---- To the library and back ---- */

singa_sparse sparse_part(array x, int part, int parts)
{
    int64_t *positions = borrow(x.count, sizeof *positions);
    int64_t count = 0;
    for (int64_t at = x.count - 1, seen = 0; at >= 0; at--)
        if (x.values[at] != 0 && seen++ % parts == part)
            positions[count++] = at;
    int64_t *indices = borrow(count * x.shape.rank, sizeof *indices);
    double *values = borrow(count, sizeof *values);
    for (int64_t entry = 0; entry < count; entry++) {
        values[entry] = x.values[positions[entry]];
        for (int mode = 0; mode < x.shape.rank; mode++)
            indices[mode * count + entry] = index_in(x.shape, positions[entry], mode);
    }
    return singa_sparse_coo(scope, x.shape, indices,
                            singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(count), values));
}

singa_tensor *dense_of(array x)
{
    return singa_tensor_from(scope, SINGA_FLOAT64, x.shape, x.values);
}

singa_cpd *cpd_of(array x, bool is_dense, const singa_cpd_options *options)
{
    return until_the_end(is_dense ? singa_cpd_from_dense(scope, dense_of(x), options)
                                  : singa_cpd_from_sparse(scope, sparse_part(x, 0, 1), options));
}

model model_of(singa_cpd *cpd)
{
    singa_tensor *weights = singa_cpd_weights(scope, cpd);
    if (!weights) {
        printf("Bail out! %s\n", singa_scope_error(scope));
        exit(EXIT_FAILURE);
    }
    model terms = {.shape = singa_cpd_get_report(cpd)->shape, .rank = singa_tensor_count(weights)};
    singa_read(scope, weights, terms.weights, terms.rank * sizeof(double));
    for (int mode = 0; mode < terms.shape.rank; mode++) {
        terms.factors[mode] = borrow(terms.shape.sizes[mode] * terms.rank, sizeof(double));
        singa_tensor *factor = singa_cpd_factor(scope, cpd, mode, NULL);
        singa_read(scope, singa_cast(scope, factor, SINGA_FLOAT64), terms.factors[mode],
                   singa_tensor_count(factor) * sizeof(double));
    }
    CHECK_OK(scope);
    return terms;
}

singa_cpd_options fixed_run(int64_t rank, int64_t iterations)
{
    singa_cpd_options options = SINGA_CPD_DEFAULTS;
    options.rank = rank;
    options.iterations = iterations;
    options.tolerance = 0;
    return options;
}
