/* Passes over tall matrices, in blocks of rows. */
#include "decomp.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BLOCK_BYTES_A_THREAD = 192 << 10, /* a block and its product stay in a core's L2 cache */
    DEVICE_BLOCK_BYTES = 64 << 20,    /* few launches, and a bound on temporaries */
    FEWEST_BLOCK_ROWS = 512           /* a block must outweigh the small matrix that it meets */
};

int64_t block_rows(singa_scope *scope, singa_tensor *matrix, int64_t rows)
{
    singa_place place = {.size = sizeof place};
    singa_tensor_place(scope, matrix, false, &place);
    int64_t bytes = place.in_host_memory
                        ? (int64_t)BLOCK_BYTES_A_THREAD * singa_scope_threads(scope)
                        : DEVICE_BLOCK_BYTES;
    int64_t row_bytes = MAX(singa_tensor_size(matrix, 1), 1) *
                        (int64_t)singa_dtype_size(singa_tensor_dtype(matrix));
    int64_t blocks = rows / MAX(bytes / row_bytes, FEWEST_BLOCK_ROWS) + 1;
    return rows / blocks + 1;
}

/* Converted on the host, so that a device without float64 can work in float32. */
singa_tensor *upload(singa_scope *scope, singa_dtype dtype, singa_shape shape, const double *values)
{
    if (dtype == SINGA_FLOAT64)
        return singa_tensor_from(scope, dtype, shape, values);
    singa_tensor *tensor = singa_empty(scope, dtype, shape);
    int64_t count = singa_tensor_count(tensor);
    float *rounded = allocate(scope, count, sizeof *rounded);
    for (int64_t at = 0; rounded && at < count; at++)
        rounded[at] = (float)values[at];
    singa_write(scope, tensor, rounded, count * sizeof *rounded);
    free(rounded);
    return tensor;
}

void add_cross_product(singa_scope *scope, singa_tensor *a, singa_tensor *b, double *sums)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *product = singa_matmul(scope, singa_transpose(scope, a, 0, 1), b);
    int64_t count = singa_tensor_count(product);
    singa_dtype dtype = singa_tensor_dtype(product);
    void *values = allocate(scope, count, singa_dtype_size(dtype));
    singa_read(scope, product, values, count * singa_dtype_size(dtype));
    for (int64_t at = 0; values && at < count; at++)
        sums[at] += dtype == SINGA_FLOAT64 ? ((double *)values)[at] : ((float *)values)[at];
    free(values);
    singa_scope_unwind(scope, mark, NULL);
}

void cross_product(singa_scope *scope, struct team *team, const struct rows *rows, singa_tensor *a,
                   singa_tensor *b, double *product)
{
    if (failed(scope))
        return;
    int64_t rank = singa_tensor_size(a, 1);
    memset(product, 0, rank * rank * sizeof *product);
    int64_t step = block_rows(scope, a, rows->owned_count);
    for (int64_t first = 0; first < rows->owned_count && !failed(scope); first += step) {
        int64_t count = MIN(step, rows->owned_count - first);
        singa_mark mark = singa_scope_mark(scope);
        add_cross_product(scope, row_range(scope, a, first, count),
                          row_range(scope, b, first, count), product);
        singa_scope_unwind(scope, mark, NULL);
    }
    sum_over_ranks(scope, team, SINGA_FLOAT64, product, rank * rank);
}
