/* The shared kernels along lines, on shapes that conformance does not draw. The long lines are
 * columns, which no device-wide library takes. lines.sh runs this on a device. */
#include "../ops/arrays.h"

static singa_tensor *in_float32(array x)
{
    return singa_cast(scope, singa_tensor_from(scope, SINGA_FLOAT64, x.shape, x.values),
                      SINGA_FLOAT32);
}

/* Sums of these are exact in float32, whatever their order. */
static array small_integers(singa_shape shape)
{
    array x = new_array(shape);
    for (int64_t position = 0; position < x.count; position++)
        x.values[position] = (double)tap_random_between(-9, 9);
    x.tensor = in_float32(x);
    return x;
}

static void check_folds(array x, int axis)
{
    lines along = lines_along(x.shape, axis);
    singa_shape folded = x.shape;
    folded.sizes[axis] = 1;
    array running = new_array(x.shape);
    array sums = new_array(folded);
    array best = new_array(folded);
    for (int64_t line = 0; line < along.count; line++) {
        for (int64_t index = 0; index < along.length; index++) {
            int64_t position = position_in(along, line, index);
            running.values[position] = sums.values[line] += x.values[position];
            if (x.values[position] > x.values[position_in(along, line, (int64_t)best.values[line])])
                best.values[line] = (double)index;
        }
    }
    CHECK_ARRAY(singa_sum(scope, x.tensor, SINGA_AXES(axis), true), sums, 0);
    CHECK_ARRAY(singa_cumsum(scope, x.tensor, axis), running, 0);
    CHECK_ARRAY(singa_argmax(scope, x.tensor, axis, true), best, 0);
}

static void check_order(array x, int axis)
{
    lines along = lines_along(x.shape, axis);
    array expected = new_array(x.shape);
    for (int64_t line = 0; line < along.count; line++) {
        int64_t place = 0;
        for (int value = -9; value <= 9; value++)
            for (int64_t index = 0; index < along.length; index++)
                if (x.values[position_in(along, line, index)] == value)
                    expected.values[position_in(along, line, place++)] = (double)index;
    }
    singa_tensor *positions;
    singa_tensor *values = singa_sort(scope, x.tensor, axis, false, &positions);
    CHECK_ARRAY(positions, expected, 0);
    CHECK_ARRAY(singa_gather(scope, x.tensor, axis, positions), read_array(values), 0);
}

static void long_columns_take_three_stages(void)
{
    array x = small_integers(SINGA_SHAPE(150001, 2));
    /* So that the largest value is first met in a late part. */
    x.values[x.count - 7] = 10;
    x.tensor = in_float32(x);
    check_folds(x, 0);
}

static void long_columns_take_several_merges(void)
{
    check_order(small_integers(SINGA_SHAPE(9001, 3)), 0);
}

static void more_axes_than_a_kernel_takes(void)
{
    array x = small_integers(SINGA_SHAPE(2, 3, 2, 2, 5, 2, 3, 2, 2));
    x.tensor = strided(SINGA_FLOAT32, x.shape, x.values);
    check_folds(x, 4);
    check_order(x, 4);
}

static void a_long_sum_of_tenths_stays_accurate(void)
{
    enum { ROWS = 1 << 21 };
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(ROWS, 2), 0.1);
    CHECK_ARRAY(singa_sum(scope, x, SINGA_AXES(0), false),
                array_of(SINGA_SHAPE(2), VALUES(0.1 * ROWS, 0.1 * ROWS)), 1e-5);
}

/* As in an embedding's gradient, where most tokens are padding. */
static void check_skewed_scatter(int64_t rows)
{
    enum { TARGETS = 7, COLUMNS = 3 };
    array terms = small_integers(SINGA_SHAPE(rows, COLUMNS));
    array sums = new_array(SINGA_SHAPE(TARGETS, COLUMNS));
    array lasts = new_array(sums.shape);
    int64_t *targets = allocate(choices, rows, sizeof *targets);
    for (int64_t row = 0; row < rows; row++) {
        targets[row] = tap_random_between(0, 9) ? 2 : tap_random_between(0, TARGETS - 1);
        for (int64_t column = 0; column < COLUMNS; column++) {
            int64_t position = targets[row] * COLUMNS + column;
            lasts.values[position] = terms.values[row * COLUMNS + column];
            sums.values[position] += lasts.values[position];
        }
    }
    singa_tensor *index = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(rows, 1), targets);
    index = singa_expand(scope, index, terms.shape);
    singa_tensor *zeros = singa_zeros(scope, SINGA_FLOAT32, sums.shape);
    CHECK_ARRAY(singa_scatter_add(scope, zeros, 0, index, terms.tensor), sums, 0);
    CHECK_ARRAY(singa_scatter(scope, zeros, 0, index, terms.tensor), lasts, 0);
}

static void most_rows_are_scattered_to_one(void)
{
    check_skewed_scatter(5000);
}

/* Enough for carries between chunks, and few enough for Oclgrind. */
static void a_few_rows_are_scattered_to_one(void)
{
    check_skewed_scatter(53);
}

int main(void)
{
    RUN_IN_SCOPE(long_columns_take_three_stages);
    RUN_IN_SCOPE(long_columns_take_several_merges);
    RUN_IN_SCOPE(more_axes_than_a_kernel_takes);
    RUN_IN_SCOPE(a_long_sum_of_tenths_stays_accurate);
    RUN_IN_SCOPE(most_rows_are_scattered_to_one);
    RUN_IN_SCOPE(a_few_rows_are_scattered_to_one);
    return tap_finish();
}
