/* A caller's sparse tensor as host arrays that the decomposition owns. */
#include "decomp.h"

#include <stdlib.h>

bool check_order(singa_scope *scope, singa_shape shape)
{
    if (shape.rank < 2 || shape.rank > MOST_MODES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the tensor's order is %d, and must be from 2 to %d", shape.rank, MOST_MODES);
    return !failed(scope);
}

static void *copy_to_host(singa_scope *scope, singa_tensor *vector, singa_dtype dtype,
                          int64_t count)
{
    void *copy = allocate(scope, count, singa_dtype_size(dtype));
    singa_read(scope, singa_cast(scope, singa_detach(scope, vector), dtype), copy,
               count * singa_dtype_size(dtype));
    return copy;
}

/* An index that does not fit becomes -1, and is refused with the other bad ones. */
static int32_t *narrowed(singa_scope *scope, int64_t *wide, int64_t count)
{
    int32_t *narrow = wide ? allocate(scope, count, sizeof *narrow) : NULL;
    for (int64_t entry = 0; narrow && entry < count; entry++)
        narrow[entry] = wide[entry] >= 0 && wide[entry] <= INT32_MAX ? (int32_t)wide[entry] : -1;
    free(wide);
    return narrow;
}

struct entries entries_copy(singa_scope *scope, singa_sparse x)
{
    if (!present(scope, x.values, "sparse tensor") || !check_order(scope, x.shape))
        return (struct entries){0};
    singa_mark mark = singa_scope_mark(scope);
    x = singa_sparse_to_coo(scope, x);
    struct entries entries = {.shape = x.shape, .count = singa_tensor_count(x.values)};
    entries.values = copy_to_host(scope, x.values, SINGA_FLOAT64, entries.count);
    for (int mode = 0; mode < x.shape.rank && !failed(scope); mode++) {
        struct column *column = &entries.columns[mode];
        column->is_wide = x.shape.sizes[mode] > INT32_MAX;
        column->indices = copy_to_host(scope, singa_select(scope, x.indices, 0, mode), SINGA_INT64,
                                       entries.count);
        if (!column->is_wide)
            column->indices = narrowed(scope, column->indices, entries.count);
    }
    singa_scope_unwind(scope, mark, NULL);
    return entries;
}

struct entries entries_take(singa_scope *scope, singa_nonzeros *x)
{
    if (!present(scope, x, "tensor") || !check_order(scope, x->shape))
        return (struct entries){0};
    struct entries entries = {.shape = x->shape, .count = x->count, .values = x->values};
    bool is_whole = x->values != NULL;
    x->values = NULL;
    for (int mode = 0; mode < x->shape.rank; mode++) {
        if (x->shape.sizes[mode] > INT32_MAX) {
            entries.columns[mode] = (struct column){x->wide_indices[mode], true};
            x->wide_indices[mode] = NULL;
        } else {
            entries.columns[mode] = (struct column){x->indices[mode], false};
            x->indices[mode] = NULL;
        }
        is_whole &= entries.columns[mode].indices != NULL;
    }
    if (!is_whole)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the tensor's arrays have already been taken");
    return entries;
}

void entries_free(struct entries *entries)
{
    for (int mode = 0; mode < MOST_MODES; mode++)
        free(entries->columns[mode].indices);
    free(entries->values);
}
