/* The functions that work along axes: reductions, scans, sorting and indexing. */
#include "arrays.h"

#include <string.h>

typedef singa_tensor *reducer(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);

static double add(double a, double b)
{
    return a + b;
}

static double multiply(double a, double b)
{
    return a * b;
}

static const struct {
    reducer *call;
    double (*step)(double a, double b);
    double identity;
} reductions[] = {
    {singa_sum, add, 0},         {singa_mean, add, 0},         {singa_prod, multiply, 1},
    {singa_min, fmin, INFINITY}, {singa_max, fmax, -INFINITY},
};

static void check_reduction(size_t row, array x, singa_axes axes, bool keep)
{
    singa_shape kept = x.shape;
    singa_shape dropped = {0};
    for (int axis = 0; axis < x.shape.rank; axis++) {
        bool reduced = axes.count == 0;
        for (int listed = 0; listed < axes.count; listed++)
            reduced |= axes.axes[listed] == axis || axes.axes[listed] == axis - x.shape.rank;
        if (reduced)
            kept.sizes[axis] = 1;
        else
            dropped.sizes[dropped.rank++] = x.shape.sizes[axis];
    }
    array expected = new_array(keep ? kept : dropped);
    for (int64_t position = 0; position < expected.count; position++)
        expected.values[position] = reductions[row].identity;
    double share = reductions[row].call == singa_mean ? (double)expected.count / x.count : 1;
    for (int64_t position = 0; position < x.count; position++) {
        double *result = &expected.values[position_of(kept, index_of(x.shape, position))];
        *result = reductions[row].step(*result, share * x.values[position]);
    }
    CHECK_ARRAY(reductions[row].call(scope, x.tensor, axes, keep), expected, 1e-13);
}

static void reductions_take_any_axes_from_either_end(void)
{
    for (size_t turn = 0; turn < 200; turn++) {
        array x = random_array(SINGA_FLOAT64, random_shape(0, 4, 4), -1.5, 1.5);
        singa_axes axes = draw_permutation(choices, x.shape.rank);
        axes.count = (int)tap_random_between(0, axes.count);
        for (int listed = 0; listed < axes.count; listed++)
            axes.axes[listed] -= one_in(choices, 2) ? x.shape.rank : 0;
        check_reduction(turn % LENGTH(reductions), x, axes, turn % 2);
    }
}

static void reductions_of_nothing_give_their_identity(void)
{
    singa_tensor *none = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 0));
    CHECK_VALUES(singa_sum(scope, none, SINGA_AXES(-1), false), SINGA_SHAPE(2), 0, 0);
    CHECK_VALUES(singa_prod(scope, none, SINGA_AXES(1), true), SINGA_SHAPE(2, 1), 1, 1);
    CHECK_VALUES(singa_mean(scope, none, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, NAN);
    CHECK_ARRAY(singa_max(scope, none, SINGA_AXES(0), false), new_array(SINGA_SHAPE(0)), 0);
    CHECK_ARRAY(singa_cumsum(scope, none, 1), new_array(SINGA_SHAPE(2, 0)), 0);
    singa_max(scope, none, SINGA_AXES(1), false);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[2, 0]");
    singa_argmin(scope, none, 1, false);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[2, 0]");
}

static void sums_of_narrow_types_do_not_overflow_on_the_way(void)
{
    singa_tensor *bytes = VECTOR(SINGA_UINT8, 200, 200);
    singa_tensor *total = singa_sum(scope, bytes, SINGA_ALL_AXES, true);
    CHECK_VALUES(total, SINGA_SHAPE(1), 400);
    CHECK_EQUAL(singa_tensor_dtype(total), SINGA_INT64);
    CHECK_EQUAL(singa_tensor_dtype(singa_max(scope, bytes, SINGA_ALL_AXES, true)), SINGA_UINT8);
    CHECK_VALUES(singa_cumsum(scope, VECTOR(SINGA_BOOL, 1, 0, 1), -1), SINGA_SHAPE(3), 1, 1, 2);
    singa_tensor *halves = singa_full(scope, SINGA_FLOAT16, SINGA_SHAPE(4096), 100);
    CHECK_VALUES(singa_mean(scope, halves, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, 100);
}

static void min_and_argmin_of_ten_infinities(void)
{
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(10), INFINITY);
    CHECK_VALUES(singa_min(scope, x, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, INFINITY);
    CHECK_VALUES(singa_argmin(scope, x, 0, false), SINGA_SCALAR_SHAPE, 0);
    x = singa_neg(scope, x);
    CHECK_VALUES(singa_max(scope, x, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, -INFINITY);
    CHECK_VALUES(singa_argmax(scope, x, 0, false), SINGA_SCALAR_SHAPE, 0);
}

static void positions_are_of_the_first_extreme_and_sorting_is_stable(void)
{
    singa_tensor *x = strided(SINGA_FLOAT32, SINGA_SHAPE(2, 4), VALUES(3, 1, 3, 1, 0, NAN, 9, NAN));
    CHECK_VALUES(singa_argmax(scope, x, -1, false), SINGA_SHAPE(2), 0, 1);
    CHECK_VALUES(singa_argmin(scope, x, 1, true), SINGA_SHAPE(2, 1), 1, 1);
    CHECK_VALUES(singa_argmin(scope, x, -2, false), SINGA_SHAPE(4), 1, 1, 0, 1);
    singa_tensor *positions = NULL;
    CHECK_VALUES(singa_sort(scope, x, -1, true, &positions), SINGA_SHAPE(2, 4), 3, 3, 1, 1, NAN,
                 NAN, 9, 0);
    CHECK_VALUES(positions, SINGA_SHAPE(2, 4), 0, 2, 1, 3, 1, 3, 2, 0);
    CHECK_VALUES(singa_sort(scope, x, 0, false, NULL), SINGA_SHAPE(2, 4), 0, 1, 3, 1, 3, NAN, 9,
                 NAN);
}

static void an_exclusive_scan_in_place(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT32, 7, 0);
    singa_scan_parameters parameters = {SINGA_REDUCE_SUM, .exclusive = true};
    singa_call call = {sizeof call, SINGA_OP_SCAN, &parameters, sizeof parameters, 1, 1,
                       &x,          .outputs = &x};
    singa_apply(scope, &call);
    CHECK_VALUES(x, SINGA_SHAPE(2), 0, 7);
}

static void a_long_scan_gives_the_same_bits_each_time(void)
{
    enum { COUNT = 250000, RUNS = 20 };
    size_t bytes = COUNT * sizeof(float);
    float *first = allocate(choices, COUNT, sizeof *first);
    float *later = allocate(choices, COUNT, sizeof *later);
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(COUNT), 0.1);
    singa_read(scope, singa_cumsum(scope, x, 0), first, bytes);
    /* Adding one by one in float32 would be 60 away. */
    CHECK_NEAR(first[COUNT - 1], COUNT * (double)0.1F, 0.01);
    for (int run = 1; run < RUNS; run++) {
        singa_read(scope, singa_cumsum(scope, x, 0), later, bytes);
        CHECK(memcmp((void *)first, (void *)later, bytes) == 0);
    }
}

static void check_indexing(singa_dtype index_dtype)
{
    array x = random_array(SINGA_FLOAT64, random_shape(1, 4, 4), -1, 1);
    int axis = draw_axis(choices, x.shape);
    int spelled = one_in(choices, 2) ? axis - x.shape.rank : axis;
    singa_shape shape = x.shape;
    shape.sizes[axis] = tap_random_between(1, 6);
    double last = (double)x.shape.sizes[axis] - 1;
    array index = random_array(index_dtype, shape, 0, last);
    array vector = random_array(index_dtype, SINGA_SHAPE(shape.sizes[axis]), 0, last);
    array source = random_array(SINGA_FLOAT64, shape, -1, 1);

    array gathered = new_array(shape);
    array selected = new_array(shape);
    array replaced = array_of(x.shape, x.values);
    array added = array_of(x.shape, x.values);
    for (int64_t position = 0; position < index.count; position++) {
        singa_shape target = index_of(shape, position);
        target.sizes[axis] = (int64_t)vector.values[target.sizes[axis]];
        selected.values[position] = x.values[position_of(x.shape, target)];
        target.sizes[axis] = (int64_t)index.values[position];
        gathered.values[position] = x.values[position_of(x.shape, target)];
        replaced.values[position_of(x.shape, target)] = source.values[position];
        added.values[position_of(x.shape, target)] += source.values[position];
    }
    CHECK_ARRAY(singa_gather(scope, x.tensor, spelled, index.tensor), gathered, 0);
    CHECK_ARRAY(singa_index_select(scope, x.tensor, spelled, vector.tensor), selected, 0);
    CHECK_ARRAY(singa_scatter(scope, x.tensor, spelled, index.tensor, source.tensor), replaced, 0);
    CHECK_ARRAY(singa_scatter_add(scope, x.tensor, spelled, index.tensor, source.tensor), added,
                1e-14);
    CHECK_ARRAY(x.tensor, x, 0);
}

static void indexing_takes_any_integer_dtype_and_leaves_its_input(void)
{
    static const singa_dtype dtypes[] = {SINGA_INT64, SINGA_INT32, SINGA_UINT8};
    for (size_t turn = 0; turn < 60; turn++)
        check_indexing(dtypes[turn % LENGTH(dtypes)]);
}

int main(void)
{
    RUN_IN_SCOPE(reductions_take_any_axes_from_either_end);
    RUN_IN_SCOPE(reductions_of_nothing_give_their_identity);
    RUN_IN_SCOPE(sums_of_narrow_types_do_not_overflow_on_the_way);
    RUN_IN_SCOPE(min_and_argmin_of_ten_infinities);
    RUN_IN_SCOPE(positions_are_of_the_first_extreme_and_sorting_is_stable);
    RUN_IN_SCOPE(an_exclusive_scan_in_place);
    RUN_IN_SCOPE(a_long_scan_gives_the_same_bits_each_time);
    RUN_IN_SCOPE(indexing_takes_any_integer_dtype_and_leaves_its_input);
    return tap_finish();
}
