/* The arrays of a file's entries: growing, widening, copying and freeing them. */
#include "reading.h"

#include <singa/ops.h>

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Returns the old array after an error. */
static void *resize(singa_scope *scope, void *array, int64_t count, size_t size)
{
    void *resized = failed(scope) ? NULL : reallocarray(array, MAX(count, 1), size);
    if (!resized)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory for %" PRId64 " entries", count);
    return resized ? resized : array;
}

static bool set_capacity(singa_scope *scope, nonzeros_store *store, int64_t capacity)
{
    singa_nonzeros *x = &store->shown;
    for (int mode = 0; mode < x->shape.rank; mode++) {
        if (x->wide_indices[mode])
            x->wide_indices[mode] = resize(scope, x->wide_indices[mode], capacity, sizeof(int64_t));
        else
            x->indices[mode] = resize(scope, x->indices[mode], capacity, sizeof(int32_t));
    }
    x->values = resize(scope, x->values, capacity, sizeof *x->values);
    store->capacity = failed(scope) ? 0 : capacity;
    return !failed(scope);
}

/* Spare room costs no memory until it is written, and large arrays grow with no copy. */
bool store_reserve(singa_scope *scope, nonzeros_store *store, int64_t count)
{
    return (store->shown.values && count <= store->capacity) ||
           set_capacity(scope, store, MAX(count, store->capacity + store->capacity / 2));
}

bool store_widen(singa_scope *scope, nonzeros_store *store, int mode)
{
    singa_nonzeros *x = &store->shown;
    if (x->wide_indices[mode])
        return true;
    int64_t *wide = resize(scope, NULL, store->capacity, sizeof *wide);
    if (!wide)
        return false;
    for (int64_t entry = 0; entry < x->count; entry++)
        wide[entry] = x->indices[mode][entry];
    free(x->indices[mode]);
    x->indices[mode] = NULL;
    x->wide_indices[mode] = wide;
    return true;
}

void store_finish(singa_scope *scope, nonzeros_store *store)
{
    const singa_shape *shape = &store->shown.shape;
    set_capacity(scope, store, store->shown.count);
    for (int mode = 0; mode < shape->rank; mode++)
        if (shape->sizes[mode] > INT32_MAX)
            store_widen(scope, store, mode);
}

void singa_nonzeros_destroy(singa_nonzeros *nonzeros)
{
    if (!nonzeros)
        return;
    nonzeros_store *store = (nonzeros_store *)nonzeros;
    for (int mode = 0; mode < SINGA_MAX_RANK; mode++) {
        free(nonzeros->indices[mode]);
        free(nonzeros->wide_indices[mode]);
        free((void *)nonzeros->mode_names[mode]);
        free((void *)nonzeros->ids[mode]);
        dictionary_free(&store->ids[mode]);
    }
    free(nonzeros->values);
    free(store);
}

/* ---- As a singa_sparse ---- */

static singa_sparse from_dense(singa_scope *scope, const singa_nonzeros *x, singa_dtype dtype)
{
    singa_sparse part = singa_sparse_from_dense(scope, x->dense);
    host_array indices = array_from_tensor(scope, part.indices);
    for (int64_t entry = 0; indices.data && entry < indices.shape.sizes[1]; entry++)
        ((int64_t *)indices.data)[entry] += x->dense_start;
    singa_sparse result =
        singa_sparse_coo(scope, x->shape, indices.data, singa_cast(scope, part.values, dtype));
    free(indices.data);
    return result;
}

static singa_tensor *copy_values(singa_scope *scope, const singa_nonzeros *x, singa_dtype dtype)
{
    if (dtype == SINGA_FLOAT64)
        return singa_tensor_from(scope, dtype, SINGA_SHAPE(x->count), x->values);
    float *rounded = allocate_zeroed(scope, x->count, sizeof *rounded);
    for (int64_t entry = 0; rounded && entry < x->count; entry++)
        rounded[entry] = (float)x->values[entry];
    singa_tensor *values = singa_tensor_from(scope, dtype, SINGA_SHAPE(x->count), rounded);
    free(rounded);
    return values;
}

singa_sparse singa_nonzeros_to_sparse(singa_scope *scope, const singa_nonzeros *nonzeros,
                                      singa_dtype dtype)
{
    if (dtype != SINGA_FLOAT32 && dtype != SINGA_FLOAT64)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a file's nonzeros become float32 or float64");
    if (!given(scope, nonzeros, "the nonzeros"))
        return (singa_sparse){0};
    if (nonzeros->dense)
        return from_dense(scope, nonzeros, dtype);
    given(scope, nonzeros->values, "the array of values");
    int64_t count = nonzeros->count;
    int64_t *indices = allocate_zeroed(scope, count, nonzeros->shape.rank * sizeof *indices);
    for (int mode = 0; indices && mode < nonzeros->shape.rank; mode++) {
        const int32_t *narrow = nonzeros->indices[mode];
        const int64_t *wide = nonzeros->wide_indices[mode];
        if (!wide && !given(scope, narrow, "an array of indices"))
            break;
        for (int64_t entry = 0; entry < count; entry++)
            indices[mode * count + entry] = wide ? wide[entry] : narrow[entry];
    }
    singa_sparse result =
        singa_sparse_coo(scope, nonzeros->shape, indices, copy_values(scope, nonzeros, dtype));
    free(indices);
    return result;
}
