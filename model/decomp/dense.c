/* MTTKRP of a dense tensor. Its modes fall into two halves, and one matrix product with the factors
 * of one half serves all the modes of the other. */
#include "decomp.h"

static int64_t product_of_sizes(const singa_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int mode = first; mode < end; mode++)
        product *= shape->sizes[mode];
    return product;
}

/* The second half's first mode, where the two Khatri-Rao products are smallest. */
static int middle_of(const singa_shape *shape)
{
    int best = 1;
    int64_t fewest = INT64_MAX;
    for (int mode = 1; mode < shape->rank; mode++) {
        int64_t rows =
            product_of_sizes(shape, 0, mode) + product_of_sizes(shape, mode, shape->rank);
        if (rows < fewest) {
            fewest = rows;
            best = mode;
        }
    }
    return best;
}

/* One row for each combination of the indices from mode `first` up to `end`. */
static singa_tensor *khatri_rao(singa_scope *scope, singa_tensor *const *factors, int first,
                                int end)
{
    singa_tensor *product = factors[first];
    for (int mode = first + 1; mode < end; mode++) {
        product = singa_mul(scope, singa_unsqueeze(scope, product, 1), factors[mode]);
        product = singa_reshape(scope, product, SINGA_SHAPE(-1, singa_tensor_size(product, 2)));
    }
    return product;
}

static void multiply_by_half(singa_scope *scope, struct dense *dense, bool keeps_first_half,
                             singa_tensor *const *factors)
{
    singa_shape shape = singa_tensor_shape(dense->tensor);
    int middle = middle_of(&shape);
    singa_tensor *matrix =
        singa_reshape(scope, singa_cast(scope, dense->tensor, singa_tensor_dtype(factors[0])),
                      SINGA_SHAPE(product_of_sizes(&shape, 0, middle), -1));
    singa_release(dense->partial);
    dense->partial =
        singa_retain(keeps_first_half ? singa_matmul(scope, matrix,
                                                     khatri_rao(scope, factors, middle, shape.rank))
                                      : singa_matmul(scope, singa_transpose(scope, matrix, 0, 1),
                                                     khatri_rao(scope, factors, 0, middle)));
}

void dense_multiply(singa_scope *scope, struct dense *dense, int mode, singa_tensor *const *factors,
                    singa_tensor *result)
{
    if (singa_tensor_count(dense->tensor) == 0) {
        singa_assign(scope, result, singa_scalar(scope, 0));
        return;
    }
    singa_shape shape = singa_tensor_shape(dense->tensor);
    int middle = middle_of(&shape);
    int first = mode < middle ? 0 : middle;
    int end = mode < middle ? middle : shape.rank;
    int64_t rank = singa_tensor_size(result, 1);
    singa_mark mark = singa_scope_mark(scope);
    if (mode == first)
        multiply_by_half(scope, dense, mode < middle, factors);

    singa_tensor *sums = singa_reshape(
        scope, dense->partial, SINGA_SHAPE(-1, product_of_sizes(&shape, mode + 1, end), rank));
    if (mode + 1 < end)
        sums = singa_sum(scope, singa_mul(scope, sums, khatri_rao(scope, factors, mode + 1, end)),
                         SINGA_AXES(1), false);
    sums = singa_reshape(scope, sums, SINGA_SHAPE(-1, shape.sizes[mode], rank));
    if (mode > first) {
        singa_tensor *earlier = singa_unsqueeze(scope, khatri_rao(scope, factors, first, mode), 1);
        sums = singa_sum(scope, singa_mul(scope, sums, earlier), SINGA_AXES(0), true);
    }
    singa_assign(scope, result, singa_squeeze(scope, sums, 0));
    singa_scope_unwind(scope, mark, NULL);
}
