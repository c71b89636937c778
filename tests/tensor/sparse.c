/* Sparse tensors against the dense arrays that their entries add up to. */
#include "common.h"

enum { MOST_ENTRIES = 12 };
static const double TOLERANCE = 1e-13;

/* In no order, and with repeated positions. */
static singa_sparse draw_coo(array dense)
{
    array values = random_reals(SINGA_SHAPE(tap_random_between(0, MOST_ENTRIES)));
    int64_t indices[SINGA_MAX_RANK * MOST_ENTRIES];
    for (int64_t entry = 0; entry < values.count; entry++) {
        int64_t position = tap_random_between(0, dense.count - 1);
        dense.values[position] += values.values[entry];
        for (int axis = 0; axis < dense.shape.rank; axis++)
            indices[axis * values.count + entry] = index_of(dense.shape, position).sizes[axis];
    }
    return singa_sparse_coo(scope, dense.shape, indices, values.tensor);
}

static void check_merged(singa_sparse x, array dense)
{
    int64_t count = 0;
    for (int64_t position = 0; position < dense.count; position++)
        count += dense.values[position] != 0;
    array indices = new_array(SINGA_SHAPE(dense.shape.rank, count));
    array values = new_array(SINGA_SHAPE(count));
    for (int64_t position = 0, entry = 0; position < dense.count; position++) {
        if (dense.values[position] == 0)
            continue;
        for (int axis = 0; axis < dense.shape.rank; axis++)
            indices.values[axis * count + entry] =
                (double)index_of(dense.shape, position).sizes[axis];
        values.values[entry++] = dense.values[position];
    }
    CHECK_ARRAY(x.indices, indices, 0);
    CHECK_ARRAY(x.values, values, TOLERANCE);
}

static void coordinates_of_any_order_add_up(void)
{
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        array dense = new_array(random_shape(0, 4, 4));
        singa_sparse x = draw_coo(dense);
        CHECK_ARRAY(singa_sparse_to_dense(scope, x), dense, TOLERANCE);
        check_merged(singa_sparse_coalesce(scope, x), dense);
        check_merged(
            singa_sparse_from_dense(scope, strided(SINGA_FLOAT64, dense.shape, dense.values)),
            dense);
    }
}

static void matrices_convert_transpose_and_multiply(void)
{
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        array dense = new_array(random_shape(2, 2, 6));
        singa_sparse a = draw_coo(dense);
        if (trial % 2)
            a = singa_sparse_to_csr(scope, a);
        CHECK_EQUAL(a.offsets != NULL, trial % 2);
        check_merged(singa_sparse_coalesce(scope, a), dense);
        CHECK_ARRAY(singa_sparse_to_dense(scope, singa_sparse_to_coo(scope, a)), dense, TOLERANCE);
        singa_tensor *transposed = singa_sparse_to_dense(scope, singa_sparse_transpose(scope, a));
        CHECK_ARRAY(singa_transpose(scope, transposed, 0, 1), dense, TOLERANCE);

        int64_t depth = dense.shape.sizes[1];
        array b = random_reals(SINGA_SHAPE(depth, 3));
        array y = new_array(SINGA_SHAPE(dense.shape.sizes[0], 3));
        for (int64_t position = 0; position < y.count; position++)
            for (int64_t inner = 0; inner < depth; inner++)
                y.values[position] +=
                    dense.values[position / 3 * depth + inner] * b.values[inner * 3 + position % 3];
        CHECK_ARRAY(singa_sparse_matmul(scope, a, b.tensor), y, TOLERANCE);
    }
}

static void compressed_rows_come_from_arrays(void)
{
    singa_sparse a = singa_sparse_csr(scope, SINGA_SHAPE(3, 2), INTEGERS(0, 2, 2, 3),
                                      INTEGERS(1, 0, 1), VECTOR(SINGA_FLOAT32, 5, 6, 7));
    CHECK_VALUES(singa_sparse_to_dense(scope, a), SINGA_SHAPE(3, 2), 6, 5, 0, 0, 0, 7);
    CHECK_VALUES(singa_sparse_matmul(scope, a, VECTOR(SINGA_FLOAT32, 1, 10)), SINGA_SHAPE(3), 56, 0,
                 70);
    for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BOOL; dtype++) {
        a.values = VECTOR(dtype, 1, 0, 1);
        CHECK_VALUES(singa_sparse_to_dense(scope, singa_sparse_coalesce(scope, a)),
                     SINGA_SHAPE(3, 2), 0, 1, 0, 0, 0, 1);
    }
}

static void check_indices(singa_tensor *tensor, const int64_t *expected, size_t count)
{
    int64_t actual[MOST_ENTRIES] = {0};
    singa_read(scope, tensor, actual, count * sizeof *actual);
    for (size_t index = 0; index < count; index++)
        CHECK_EQUAL(actual[index], expected[index]);
}

static void huge_shapes_stay_sparse_and_exact(void)
{
    const int64_t last = INT64_MAX - 1;
    singa_tensor *values = VECTOR(SINGA_FLOAT32, 1, 2, 4);
    singa_sparse x =
        singa_sparse_coo(scope, SINGA_SHAPE(INT64_MAX, INT64_MAX, INT64_MAX),
                         INTEGERS(last, last, last, last, last - 1, last, 0, last, 0), values);
    x = singa_sparse_coalesce(scope, x);
    check_indices(x.indices, INTEGERS(last, last, last - 1, last, last, 0), 6);
    CHECK_VALUES(x.values, SINGA_SHAPE(2), 2, 5);
    REFUSED(singa_sparse_to_dense(scope, x), "sparse_to_dense: ");

    x = singa_sparse_csr(scope, SINGA_SHAPE(2, INT64_MAX), INTEGERS(0, 1, 3),
                         INTEGERS(last, 7, last - 1), values);
    singa_sparse tall = singa_sparse_transpose(scope, x);
    check_indices(tall.indices, INTEGERS(last, 7, last - 1, 0, 1, 1), 6);
    check_indices(singa_sparse_to_csr(scope, singa_sparse_transpose(scope, tall)).offsets,
                  INTEGERS(0, 1, 3), 3);
    REFUSED(singa_sparse_to_csr(scope, tall).values, "sparse_to_csr: ");
}

static void a_retained_one_outlives_its_scope(void)
{
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    singa_sparse x = singa_sparse_from_dense(scope, singa_eye(scope, SINGA_FLOAT32, 2, 2));
    x = singa_sparse_retain(singa_sparse_to_csr(scope, x));
    singa_scope_reset(scope);
    CHECK_VALUES(singa_sparse_to_dense(scope, x), SINGA_SHAPE(2, 2), 1, 0, 0, 1);
    singa_sparse_release(x);
    singa_scope_reset(scope);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), before);
}

static void bad_arrays_are_refused(void)
{
    singa_shape shape = SINGA_SHAPE(2, 3);
    singa_tensor *values = ones(SINGA_SHAPE(2));
    const int64_t *columns = INTEGERS(0, 2);
    REFUSED(singa_sparse_coo(scope, shape, INTEGERS(0, 1, 2, 3), values).values,
            "sparse_coo: entry 1 has the index 3, outside axis 1 of [2, 3]");
    REFUSED(singa_sparse_coo(scope, shape, NULL, values).values, "is NULL");
    REFUSED(singa_sparse_coo(scope, SINGA_SHAPE(-1), columns, values).values, "negative size");
    REFUSED(singa_sparse_coo(scope, shape, columns, ones(shape)).values, "must be a vector");
    REFUSED(singa_sparse_csr(scope, shape, INTEGERS(1, 1, 2), columns, values).values,
            "sparse_csr: offset 0 is 1");
    REFUSED(singa_sparse_csr(scope, shape, INTEGERS(0, 3, 2), columns, values).values,
            "offset 2 is 2");
    REFUSED(singa_sparse_csr(scope, shape, INTEGERS(0, 1, 1), columns, values).values,
            "offset 2 is 1");
    REFUSED(singa_sparse_csr(scope, shape, NULL, columns, values).values, "is NULL");
    REFUSED(singa_sparse_csr(scope, shape, INTEGERS(0, 1, 2), INTEGERS(0, -1), values).values,
            "the index -1");
    singa_sparse vector = singa_sparse_from_dense(scope, values);
    REFUSED(singa_sparse_transpose(scope, vector).values, "the shape [2] is not a matrix's");
    singa_sparse a = singa_sparse_from_dense(scope, ones(shape));
    REFUSED(singa_sparse_matmul(scope, a, values), "sparse_matmul: cannot multiply [2, 3] by [2]");
    a.values = values;
    REFUSED(singa_sparse_to_dense(scope, a), "the indices [2, 6] and the values [2] do not make");
}

int main(void)
{
    RUN_IN_SCOPE(coordinates_of_any_order_add_up);
    RUN_IN_SCOPE(matrices_convert_transpose_and_multiply);
    RUN_IN_SCOPE(compressed_rows_come_from_arrays);
    RUN_IN_SCOPE(huge_shapes_stay_sparse_and_exact);
    RUN_IN_SCOPE(a_retained_one_outlives_its_scope);
    RUN_IN_SCOPE(bad_arrays_are_refused);
    return tap_finish();
}
