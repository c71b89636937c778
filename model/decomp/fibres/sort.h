/* Sorting nonzeros. Only a list of their positions is sorted, and each column is then gathered
 * once, so that the memory in use stays near the size of the data. Arrays are for free(), and NULL
 * after an error. */
#ifndef SINGA_MODEL_FIBRES_SORT_H
#define SINGA_MODEL_FIBRES_SORT_H

#include "host.h"

/* column[position] >> shift, where the column's elements are below `size`. */
struct sort_key {
    const int32_t *column;
    int64_t size;
    int shift;
};

/* Positions that are NULL stand for 0, 1, 2 and so on, so that sorted input costs nothing. */
static inline int32_t position_at(const int32_t *positions, int64_t at)
{
    return positions ? positions[at] : (int32_t)at;
}

/* The positions from 0 to `count`, in the order of the first key, then of the second, and so on.
 * Equal ones stay in order. */
int32_t *sort_positions(singa_scope *scope, int64_t count, const struct sort_key *keys,
                        int key_count);

/* The stretches of sorted positions that have equal keys. */
struct runs {
    int64_t count;
    int32_t *starts; /* of each, and then the end of the last */
    int32_t *firsts; /* the position at each start */
};

struct runs find_runs(singa_scope *scope, const int32_t *positions, int64_t count,
                      const struct sort_key *keys, int key_count);
void free_runs(struct runs *runs);

/* column[positions[i]] for each i. The values are stored as `dtype`. */
int32_t *gather_indices(singa_scope *scope, const int32_t *column, const int32_t *positions,
                        int64_t count);
void *gather_values(singa_scope *scope, const double *values, const int32_t *positions,
                    int64_t count, singa_dtype dtype);

#endif
