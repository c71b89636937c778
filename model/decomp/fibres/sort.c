/* A parallel radix sort of positions, and the passes that follow it. */
#include "sort.h"

#include <stdlib.h>
#include <string.h>

/* Most modes then take one pass, and a thread's counters still fit its cache. */
enum { MOST_DIGIT_BITS = 16 };

/* ---- The sort ---- */

struct pass {
    const int32_t *column;
    int shift;
    int bits;
    int32_t *from;
    int32_t *to;
    uint16_t *digits;  /* in the order of `from`, to read the column out of order only once */
    int32_t *counters; /* [shares, 2^bits] */
};

static void count_digits(void *context, struct share share)
{
    const struct pass pass = *(struct pass *)context;
    int32_t *counters = pass.counters + ((int64_t)share.number << pass.bits);
    int32_t mask = (1 << pass.bits) - 1;
    memset(counters, 0, sizeof *counters << pass.bits);
    for (int64_t at = share.begin; at < share.end; at++)
        pass.digits[at] = (uint16_t)(pass.column[position_at(pass.from, at)] >> pass.shift & mask);
    for (int64_t at = share.begin; at < share.end; at++)
        counters[pass.digits[at]]++;
}

static void distribute(void *context, struct share share)
{
    const struct pass pass = *(struct pass *)context;
    int32_t *next = pass.counters + ((int64_t)share.number << pass.bits);
    for (int64_t at = share.begin; at < share.end; at++)
        pass.to[next[pass.digits[at]]++] = position_at(pass.from, at);
}

static void sort_by_digit(singa_scope *scope, int64_t count, struct pass *pass)
{
    int shares = count_shares(scope, count);
    pass->counters = allocate_array(scope, (int64_t)shares << pass->bits, sizeof(int32_t));
    if (!pass->to)
        pass->to = allocate_array(scope, count, sizeof(int32_t));
    if (pass->counters && pass->to) {
        for_each_share(scope, count, count_digits, pass);
        int32_t total = 0;
        for (int64_t digit = 0; digit < 1 << pass->bits; digit++) {
            for (int64_t share = 0; share < shares; share++) {
                int32_t *counter = &pass->counters[(share << pass->bits) + digit];
                total += *counter;
                *counter = total - *counter;
            }
        }
        for_each_share(scope, count, distribute, pass);
        int32_t *sorted = pass->to;
        pass->to = pass->from;
        pass->from = sorted;
    }
    free(pass->counters);
}

int32_t *sort_positions(singa_scope *scope, int64_t count, const struct sort_key *keys,
                        int key_count)
{
    struct pass pass = {.digits = allocate_array(scope, count, sizeof(uint16_t))};
    for (int key = key_count - 1; key >= 0 && pass.digits; key--) {
        int end = 0;
        while (INT64_C(1) << end < keys[key].size)
            end++;
        pass.column = keys[key].column;
        for (pass.shift = keys[key].shift; pass.shift < end; pass.shift += pass.bits) {
            int left = end - pass.shift;
            pass.bits = left > MOST_DIGIT_BITS ? left / 2 : left;
            sort_by_digit(scope, count, &pass);
        }
    }
    free(pass.digits);
    free(pass.to);
    if (!failed(scope))
        return pass.from;
    free(pass.from);
    return NULL;
}

/* ---- Runs ---- */

struct run_search {
    const int32_t *positions;
    const struct sort_key *keys;
    int key_count;
    uint8_t *is_start;
    int64_t before[MOST_SHARES + 1]; /* runs that start before each share */
    struct runs runs;
};

static void mark_starts(void *context, struct share share)
{
    struct run_search *search = context;
    const int32_t *positions = search->positions;
    uint8_t *is_start = search->is_start;
    memset(is_start + share.begin, 0, share.end - share.begin);
    for (int which = 0; which < search->key_count; which++) {
        struct sort_key key = search->keys[which];
        int32_t previous =
            share.begin ? key.column[position_at(positions, share.begin - 1)] >> key.shift : -1;
        for (int64_t at = share.begin; at < share.end; at++) {
            int32_t current = key.column[position_at(positions, at)] >> key.shift;
            is_start[at] |= current != previous;
            previous = current;
        }
    }
    int64_t starts = 0;
    for (int64_t at = share.begin; at < share.end; at++)
        starts += is_start[at];
    search->before[share.number + 1] = starts;
}

/* Stores at every step, since a branch could not be predicted. */
static void list_starts(void *context, struct share share)
{
    const struct run_search *search = context;
    struct runs runs = search->runs;
    int64_t run = search->before[share.number];
    for (int64_t at = share.begin; run < search->before[share.number + 1]; at++) {
        runs.starts[run] = (int32_t)at;
        runs.firsts[run] = position_at(search->positions, at);
        run += search->is_start[at];
    }
}

struct runs find_runs(singa_scope *scope, const int32_t *positions, int64_t count,
                      const struct sort_key *keys, int key_count)
{
    struct run_search search = {positions, keys, key_count,
                                .is_start = allocate_array(scope, count, 1)};
    if (!search.is_start)
        return (struct runs){0};
    for_each_share(scope, count, mark_starts, &search);
    int shares = count_shares(scope, count);
    for (int share = 0; share < shares; share++)
        search.before[share + 1] += search.before[share];
    struct runs *runs = &search.runs;
    runs->count = search.before[shares];
    runs->starts = allocate_array(scope, runs->count + 1, sizeof(int32_t));
    runs->firsts = allocate_array(scope, runs->count, sizeof(int32_t));
    if (runs->starts && runs->firsts) {
        for_each_share(scope, count, list_starts, &search);
        runs->starts[runs->count] = (int32_t)count;
    } else {
        free_runs(runs);
    }
    free(search.is_start);
    return *runs;
}

void free_runs(struct runs *runs)
{
    free(runs->starts);
    free(runs->firsts);
    *runs = (struct runs){0};
}

/* ---- Gathering ---- */

struct gathering {
    const void *from;
    const int32_t *positions;
    singa_dtype dtype;
    void *to;
};

static void gather_share(void *context, struct share share)
{
    const struct gathering work = *(struct gathering *)context;
    if (work.dtype == SINGA_INT32)
        for (int64_t at = share.begin; at < share.end; at++)
            ((int32_t *)work.to)[at] =
                ((const int32_t *)work.from)[position_at(work.positions, at)];
    else if (work.dtype == SINGA_FLOAT32)
        for (int64_t at = share.begin; at < share.end; at++)
            ((float *)work.to)[at] =
                (float)((const double *)work.from)[position_at(work.positions, at)];
    else
        for (int64_t at = share.begin; at < share.end; at++)
            ((double *)work.to)[at] = ((const double *)work.from)[position_at(work.positions, at)];
}

static void *gather(singa_scope *scope, struct gathering work, int64_t count)
{
    work.to = allocate_array(scope, count, singa_dtype_size(work.dtype));
    if (work.to)
        for_each_share(scope, count, gather_share, &work);
    return work.to;
}

int32_t *gather_indices(singa_scope *scope, const int32_t *column, const int32_t *positions,
                        int64_t count)
{
    return gather(scope, (struct gathering){column, positions, .dtype = SINGA_INT32}, count);
}

void *gather_values(singa_scope *scope, const double *values, const int32_t *positions,
                    int64_t count, singa_dtype dtype)
{
    return gather(scope, (struct gathering){values, positions, .dtype = dtype}, count);
}
