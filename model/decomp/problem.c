/* From a caller's tensor to this rank's part of the problem. */
#include "decomp.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { DENSE_BLOCK_NUMBERS = 1 << 16 };

/* Norms whose squares, and whose products with a badly conditioned inverse, stay in range. */
static const double widest_norms[] = {[SINGA_FLOAT32] = 1e24, [SINGA_FLOAT64] = 1e140};

static uint64_t mix_in(uint64_t digest, int64_t number)
{
    return (digest + (uint64_t)number) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The norm must be of the very values that the products see, or a fit near 1 is far off. */
static double rounded_value(const singa_cpd *cpd, double value)
{
    return cpd->options.dtype == SINGA_FLOAT32 ? (float)value : value;
}

/* Ranks that differ in any of these would talk past each other. */
void check_agreement(singa_scope *scope, singa_cpd *cpd, singa_shape shape, bool is_dense)
{
    if (cpd->team.size == 1 || !team_share_error(scope, &cpd->team))
        return;
    const singa_cpd_options *options = &cpd->options;
    const uint64_t settings[] = {options->rank,           options->iterations,        options->seed,
                                 options->dtype,          options->nonnegative,       is_dense,
                                 bits_of(options->ridge), bits_of(options->tolerance)};
    uint64_t own = shape.rank;
    for (size_t index = 0; index < COUNT_OF(settings); index++)
        own = scramble(own + settings[index]);
    for (int mode = is_dense; mode < shape.rank; mode++)
        own = scramble(own + shape.sizes[mode]);
    uint64_t first = own;
    team_broadcast(scope, &cpd->team, &first, sizeof first, 0);
    if (first != own)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "its options or shape are not those of rank 0");
    team_share_error(scope, &cpd->team);
}

static void add_up_facts(singa_scope *scope, singa_cpd *cpd)
{
    struct problem *problem = &cpd->problem;
    int64_t sums[] = {problem->nonzeros, problem->duplicates, (int64_t)problem->fingerprint};
    sum_over_ranks(scope, &cpd->team, SINGA_INT64, sums, COUNT_OF(sums));
    sum_over_ranks(scope, &cpd->team, SINGA_FLOAT64, &problem->squared_norm, 1);
    problem->nonzeros = sums[0];
    problem->duplicates = sums[1];
    problem->fingerprint = (uint64_t)sums[2];

    double norm = sqrt(problem->squared_norm);
    double widest = widest_norms[cpd->options.dtype];
    const char *dtype = singa_dtype_name(cpd->options.dtype);
    /* A sum of squares may have underflowed or overflowed, so the norm itself is not told. */
    if (norm < 1 / widest)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the tensor's norm is 0, or below the %g that %s needs; scale any small values",
                   1 / widest, dtype);
    else if (!(norm <= widest))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the tensor's norm is above the %g that %s allows; scale its values", widest,
                   dtype);
}

/* ---- Sparse ---- */

/* Returns their fingerprint. */
static uint64_t check_entries(singa_scope *scope, const struct entries *entries)
{
    uint64_t fingerprint = 0;
    for (int64_t entry = 0; entry < entries->count; entry++) {
        uint64_t digest = bits_of(entries->values[entry]);
        if (!isfinite(entries->values[entry])) {
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "entry %" PRId64 " has the value %g", entry,
                       entries->values[entry]);
            return 0;
        }
        for (int mode = 0; mode < entries->shape.rank; mode++) {
            int64_t index = column_at(entries->columns[mode], entry);
            if (index < 0 || index >= entries->shape.sizes[mode]) {
                singa_fail(scope, SINGA_ERROR_ARGUMENT,
                           "entry %" PRId64 " has the index %" PRId64 " on axis %d of %s", entry,
                           index, mode, singa_format_shape(entries->shape).text);
                return 0;
            }
            digest = mix_in(digest, index);
        }
        fingerprint += scramble(digest);
    }
    return fingerprint;
}

static void number_rows(singa_scope *scope, singa_cpd *cpd, struct entries *entries, int mode)
{
    struct rows *rows = &cpd->problem.rows[mode];
    struct column *column = &entries->columns[mode];
    rows_from_column(scope, rows, column, entries->count, entries->shape.sizes[mode]);
    int32_t *places = cpd->team.size > 1 ? rows_share(scope, &cpd->team, rows) : NULL;
    int32_t *indices = column->indices;
    for (int64_t entry = 0; places && entry < entries->count; entry++)
        indices[entry] = places[indices[entry]];
    free(places);
}

static void lay_out(singa_scope *scope, singa_cpd *cpd, struct entries *entries)
{
    struct problem *problem = &cpd->problem;
    struct nonzeros nonzeros = {
        .order = entries->shape.rank, .count = entries->count, .values = entries->values};
    for (int mode = 0; mode < nonzeros.order; mode++) {
        nonzeros.sizes[mode] = problem->rows[mode].count;
        nonzeros.indices[mode] = entries->columns[mode].indices;
    }
    *entries = (struct entries){0};
    struct fibres_options options = {.dtype = cpd->options.dtype,
                                     .rank = cpd->options.rank,
                                     .tune_seconds = cpd->options.tune_seconds};
    problem->fibres = fibres_build(scope, &nonzeros, &options);
    if (problem->fibres) {
        struct fibres_facts facts = fibres_facts(problem->fibres);
        problem->nonzeros = facts.nonzeros;
        problem->duplicates = facts.duplicates;
        problem->squared_norm = facts.squared_norm;
    }
}

void problem_from_entries(singa_scope *scope, singa_cpd *cpd, struct entries *entries)
{
    struct problem *problem = &cpd->problem;
    if (!failed(scope)) {
        problem->shape = entries->shape;
        problem->fingerprint = check_entries(scope, entries);
    }
    check_agreement(scope, cpd, problem->shape, false);
    if (cpd->team.size > 1 && !failed(scope))
        entries_distribute(scope, &cpd->team, entries);
    if (entries->count >= INT32_MAX)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "%" PRId64 " entries are too many for one process; start more ranks",
                   entries->count);
    for (int mode = 0; mode < problem->shape.rank && !failed(scope); mode++)
        number_rows(scope, cpd, entries, mode);
    if (failed(scope))
        return;
    lay_out(scope, cpd, entries);
    add_up_facts(scope, cpd);
}

/* ---- Dense ---- */

static void refuse_element(singa_scope *scope, singa_shape shape, int64_t position, double value)
{
    singa_shape place = shape;
    for (int mode = shape.rank - 1; mode >= 0; mode--) {
        place.sizes[mode] = position % shape.sizes[mode];
        position /= shape.sizes[mode];
    }
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "the element at %s is %g",
               singa_format_shape(place).text, value);
}

/* `start` is the position of the slab's first element in the whole tensor. */
static void survey_slab(singa_scope *scope, singa_cpd *cpd, singa_tensor *slab, int64_t start)
{
    struct problem *problem = &cpd->problem;
    int64_t total = singa_tensor_count(slab);
    singa_tensor *flat = singa_reshape(scope, slab, SINGA_SHAPE(total));
    double *values = allocate(scope, DENSE_BLOCK_NUMBERS, sizeof *values);
    for (int64_t first = 0; values && first < total && !failed(scope);
         first += DENSE_BLOCK_NUMBERS) {
        int64_t count = MIN(DENSE_BLOCK_NUMBERS, total - first);
        singa_mark mark = singa_scope_mark(scope);
        singa_read(scope, singa_cast(scope, row_range(scope, flat, first, count), SINGA_FLOAT64),
                   values, count * sizeof *values);
        singa_scope_unwind(scope, mark, NULL);
        double squares = 0;
        for (int64_t at = 0; at < count; at++) {
            if (!isfinite(values[at]))
                refuse_element(scope, problem->shape, start + first + at, values[at]);
            double stored = rounded_value(cpd, values[at]);
            squares += stored * stored;
            problem->nonzeros += values[at] != 0;
            problem->fingerprint += scramble(mix_in(bits_of(values[at]), start + first + at));
        }
        problem->squared_norm += squares;
    }
    free(values);
}

/* Returns the slab with that axis in the order of the rows. */
static singa_tensor *number_slab_rows(singa_scope *scope, singa_cpd *cpd, singa_tensor *slab,
                                      int mode, int64_t first_index)
{
    struct rows *rows = &cpd->problem.rows[mode];
    rows->count = rows->owned_count = singa_tensor_size(slab, mode);
    rows->indices = allocate(scope, rows->count, sizeof *rows->indices);
    for (int64_t row = 0; rows->indices && row < rows->count; row++)
        rows->indices[row] = first_index + row;
    if (cpd->team.size == 1)
        return slab;
    free(rows_share(scope, &cpd->team, rows));
    if (mode == 0 || singa_tensor_count(slab) == 0)
        return slab;
    singa_tensor *order =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(rows->count), rows->indices);
    return singa_index_select(scope, slab, mode, order);
}

/* Sets the whole shape, and returns the index of the slab's first row. */
static int64_t place_slab(singa_scope *scope, singa_cpd *cpd, singa_shape shape)
{
    int64_t *heights = allocate(scope, cpd->team.size, sizeof *heights);
    if (!heights)
        return 0;
    heights[cpd->team.rank] = shape.sizes[0];
    sum_over_ranks(scope, &cpd->team, SINGA_INT64, heights, cpd->team.size);
    int64_t first = 0;
    shape.sizes[0] = 0;
    for (int rank = 0; rank < cpd->team.size; rank++) {
        first += rank < cpd->team.rank ? heights[rank] : 0;
        shape.sizes[0] += heights[rank];
    }
    cpd->problem.shape = shape;
    free(heights);
    return first;
}

void problem_from_dense(singa_scope *scope, singa_cpd *cpd, singa_tensor *tensor)
{
    struct problem *problem = &cpd->problem;
    singa_shape shape = singa_tensor_shape(tensor);
    if (present(scope, tensor, "tensor"))
        check_order(scope, shape);
    check_agreement(scope, cpd, shape, true);
    if (failed(scope))
        return;
    int64_t first = place_slab(scope, cpd, shape);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *slab =
        singa_contiguous(scope, singa_detach(scope, singa_to_device(scope, tensor)));
    survey_slab(scope, cpd, slab, first * (singa_tensor_count(slab) / MAX(shape.sizes[0], 1)));
    if (cpd->team.size > 1)
        team_share_error(scope, &cpd->team);
    slab = singa_cast(scope, slab, cpd->options.dtype);
    for (int mode = 0; mode < shape.rank; mode++)
        slab = singa_scope_unwind(scope, mark,
                                  number_slab_rows(scope, cpd, slab, mode, mode == 0 ? first : 0));
    problem->dense.tensor = singa_retain(slab);
    singa_scope_unwind(scope, mark, NULL);
    add_up_facts(scope, cpd);
}

/* ---- Either ---- */

void problem_drop_tensor(struct problem *problem)
{
    fibres_destroy(problem->fibres);
    singa_release(problem->dense.tensor);
    singa_release(problem->dense.partial);
    problem->fibres = NULL;
    problem->dense = (struct dense){0};
}

void problem_free(struct problem *problem, int ranks)
{
    for (int mode = 0; mode < MOST_MODES; mode++)
        rows_free(&problem->rows[mode], ranks);
    problem_drop_tensor(problem);
}

void problem_multiply(singa_scope *scope, singa_cpd *cpd, int mode, singa_tensor *const *factors,
                      singa_tensor *result)
{
    struct problem *problem = &cpd->problem;
    if (failed(scope))
        return;
    if (problem->fibres)
        fibres_multiply(scope, problem->fibres, mode, factors, result);
    else
        dense_multiply(scope, &problem->dense, mode, factors, result);
    rows_reduce(scope, &cpd->team, &problem->rows[mode], result);
}
