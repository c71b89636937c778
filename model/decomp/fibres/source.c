/* From nonzeros in any order to sorted, distinct ones. */
#include "source.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

struct sort_key key_of_mode(const struct source *source, int mode)
{
    return (struct sort_key){source->indices[mode], .size = source->sizes[mode]};
}

static bool is_own_order(const struct source *source, const struct sort_key *keys, int count)
{
    for (int mode = 0; mode < count; mode++)
        if (keys[mode].column != source->indices[mode] || keys[mode].shift)
            return false;
    return source->is_sorted;
}

int32_t *sort_source(singa_scope *scope, const struct source *source, const struct sort_key *keys,
                     int key_count)
{
    int needed = 0;
    while (needed < key_count && !is_own_order(source, keys + needed, key_count - needed))
        needed++;
    return sort_positions(scope, source->count, keys, needed);
}

void source_drop_mode(struct source *source, int mode)
{
    free(source->indices[mode]);
    source->indices[mode] = NULL;
    for (mode_set modes = 0; modes < COUNT_OF(source->distinct); modes++)
        if (modes & MODE(mode))
            source->distinct[modes] = 0;
}

void source_free(struct source *source)
{
    for (int mode = 0; mode < SOURCE_MODES; mode++)
        free(source->indices[mode]);
    free(source->values);
    *source = (struct source){0};
}

/* ---- Taking nonzeros ---- */

struct survey {
    const struct source *source;
    int order;
    _Atomic int bad_mode;
    _Atomic bool falls;
    _Atomic bool repeats;
};

static void survey_share(void *context, struct share share)
{
    enum { BLOCK = 1024 };
    struct survey *survey = context;
    const struct source *source = survey->source;
    int falls = 0;
    int repeats = 0;
    for (int64_t first = share.begin; first < share.end; first += BLOCK) {
        int64_t length = least_of(BLOCK, share.end - first);
        /* Over the nonzero before, in the first mode that differs. */
        int rise[BLOCK] = {first == 0};
        for (int mode = 0; mode < survey->order; mode++) {
            const int32_t *column = source->indices[mode] + first;
            uint32_t size = (uint32_t)source->sizes[mode];
            int outside = 0;
            for (int64_t at = 0; at < length; at++)
                outside |= (uint32_t)column[at] >= size;
            if (outside)
                survey->bad_mode = mode;
            for (int64_t at = first == 0; at < length; at++)
                rise[at] += (rise[at] == 0) *
                            ((column[at] > column[at - 1]) - (column[at] < column[at - 1]));
        }
        for (int64_t at = 0; at < length; at++) {
            falls |= rise[at] < 0;
            repeats |= rise[at] == 0;
        }
    }
    if (falls)
        survey->falls = true;
    if (repeats)
        survey->repeats = true;
}

struct merging {
    const double *values;
    const int32_t *positions;
    const int32_t *starts;
    double *sums;
};

static void sum_runs(void *context, struct share share)
{
    const struct merging *work = context;
    for (int64_t run = share.begin; run < share.end; run++) {
        double sum = 0;
        for (int64_t at = work->starts[run]; at < work->starts[run + 1]; at++)
            sum += work->values[position_at(work->positions, at)];
        work->sums[run] = sum;
    }
}

static void sort_and_merge(singa_scope *scope, struct source *source, int order)
{
    struct sort_key keys[FIBRES_MOST_MODES];
    for (int mode = 0; mode < order; mode++)
        keys[mode] = key_of_mode(source, mode);
    int32_t *positions = sort_source(scope, source, keys, order);
    struct runs runs = find_runs(scope, positions, source->count, keys, order);
    struct merging merging = {source->values, positions, runs.starts,
                              allocate_array(scope, runs.count, sizeof(double))};
    if (merging.sums)
        for_each_share(scope, runs.count, sum_runs, &merging);
    free(positions);
    free(source->values);
    source->values = merging.sums;
    for (int mode = 0; mode < order; mode++) {
        int32_t *merged = gather_indices(scope, source->indices[mode], runs.firsts, runs.count);
        free(source->indices[mode]);
        source->indices[mode] = merged;
    }
    source->count = runs.count;
    source->is_sorted = true;
    free_runs(&runs);
}

/* In pairs, since a fit near 1 is the small difference between this and another sum. */
static double sum_squares(const double *values, int64_t count)
{
    enum { SHORT = 64 };
    if (count > SHORT)
        return sum_squares(values, count / 2) + sum_squares(values + count / 2, count - count / 2);
    double sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += values[at] * values[at];
    return sum;
}

static singa_status check_sizes(singa_scope *scope, const struct nonzeros *nonzeros)
{
    if (nonzeros->order < 2 || nonzeros->order > FIBRES_MOST_MODES)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "a tensor needs from 2 to %d modes, not %d",
                          FIBRES_MOST_MODES, nonzeros->order);
    if (nonzeros->count < 0 || nonzeros->count > INT32_MAX)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "one process holds at most %d nonzeros, not %" PRId64 "; use more ranks",
                          INT32_MAX, nonzeros->count);
    for (int mode = 0; mode < nonzeros->order; mode++)
        if (nonzeros->sizes[mode] < 0 || nonzeros->sizes[mode] > INT32_MAX)
            return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                              "a mode has at most %d rows in one process, not %" PRId64, INT32_MAX,
                              nonzeros->sizes[mode]);
    return singa_scope_status(scope);
}

singa_status source_take(singa_scope *scope, struct source *source, struct nonzeros *nonzeros,
                         singa_dtype dtype, struct fibres_facts *facts)
{
    *source = (struct source){.count = nonzeros->count, .values = nonzeros->values};
    nonzeros->values = NULL;
    for (int mode = 0; mode < nonzeros->order && mode < FIBRES_MOST_MODES; mode++) {
        source->sizes[mode] = nonzeros->sizes[mode];
        source->indices[mode] = nonzeros->indices[mode];
        nonzeros->indices[mode] = NULL;
    }
    if (check_sizes(scope, nonzeros) != SINGA_OK)
        return singa_scope_status(scope);
    struct survey survey = {source, nonzeros->order, .bad_mode = -1};
    for_each_share(scope, source->count, survey_share, &survey);
    int bad_mode = survey.bad_mode;
    if (bad_mode >= 0)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "an index is outside mode %d, which has %" PRId64 " rows", bad_mode + 1,
                          source->sizes[bad_mode]);
    source->is_sorted = !survey.falls;
    if (survey.falls || survey.repeats)
        sort_and_merge(scope, source, nonzeros->order);
    if (failed(scope))
        return singa_scope_status(scope);
    for (int64_t at = 0; dtype == SINGA_FLOAT32 && at < source->count; at++)
        source->values[at] = (float)source->values[at];
    *facts = (struct fibres_facts){.nonzeros = source->count,
                                   .duplicates = nonzeros->count - source->count,
                                   .squared_norm = sum_squares(source->values, source->count)};
    return SINGA_OK;
}

/* ---- Pairs ---- */

struct numbering {
    const int32_t *positions;
    struct runs runs;
    int32_t *numbers;
};

static void number_runs(void *context, struct share share)
{
    const struct numbering *work = context;
    int32_t run = 0;
    for (int64_t at = share.begin; at < share.end; at++) {
        while (work->runs.starts[run + 1] <= at)
            run++;
        work->numbers[position_at(work->positions, at)] = run;
    }
}

singa_status source_pair_modes(singa_scope *scope, struct source *source, int first, int second,
                               struct source *pairs)
{
    const int modes[] = {first, second};
    const struct sort_key keys[] = {key_of_mode(source, first), key_of_mode(source, second)};
    int32_t *positions = sort_source(scope, source, keys, COUNT_OF(keys));
    struct runs runs = find_runs(scope, positions, source->count, keys, COUNT_OF(keys));
    struct numbering numbering = {positions, runs,
                                  allocate_array(scope, source->count, sizeof(int32_t))};
    if (numbering.numbers)
        for_each_share(scope, source->count, number_runs, &numbering);
    source->indices[PAIR_MODE] = numbering.numbers;
    source->sizes[PAIR_MODE] = runs.count;

    *pairs = (struct source){.count = runs.count, .sizes[PAIR_MODE] = runs.count};
    for (size_t which = 0; which < COUNT_OF(modes); which++) {
        pairs->sizes[modes[which]] = keys[which].size;
        pairs->indices[modes[which]] =
            gather_indices(scope, keys[which].column, runs.firsts, runs.count);
    }
    pairs->indices[PAIR_MODE] = gather_indices(scope, numbering.numbers, runs.firsts, runs.count);
    pairs->values = allocate_array(scope, runs.count, sizeof(double));
    for (int64_t pair = 0; pairs->values && pair < runs.count; pair++)
        pairs->values[pair] = 1;
    free(positions);
    free_runs(&runs);
    return singa_scope_status(scope);
}
