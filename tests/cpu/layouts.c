/* Operands large enough for tiles, vectors and threads, against loops over single elements.
 * The values are small integers, so that every result is exact. */
#include "harness.h"

#include <math.h>

enum { RANK = 3, ROUNDS = 24, FEWEST_ELEMENTS = 2000, MOST_ELEMENTS = 70000 };

static double get(const array *x, int64_t number)
{
    int64_t offset = offset_of(x, number);
    if (x->layout.dtype == SINGA_FLOAT32)
        return ((float *)x->data)[offset];
    if (x->layout.dtype == SINGA_INT64)
        return (double)((int64_t *)x->data)[offset];
    return ((uint8_t *)x->data)[offset];
}

static void set(const array *x, int64_t number, int64_t value)
{
    int64_t offset = offset_of(x, number);
    if (x->layout.dtype == SINGA_FLOAT32)
        ((float *)x->data)[offset] = (float)value;
    else if (x->layout.dtype == SINGA_INT64)
        ((int64_t *)x->data)[offset] = value;
    else
        ((uint8_t *)x->data)[offset] = (uint8_t)value;
}

static singa_dtype random_dtype(void)
{
    static const singa_dtype dtypes[] = {SINGA_FLOAT32, SINGA_FLOAT32, SINGA_FLOAT32, SINGA_INT64,
                                         SINGA_UINT8};
    return dtypes[tap_random_between(0, 4)];
}

static void random_shape(int64_t shape[RANK])
{
    static const int64_t sizes[] = {1, 3, 7, 16, 49, 64, 130, 1100, 9001};
    int64_t count;
    do {
        count = 1;
        for (int axis = 0; axis < RANK; axis++)
            count *= shape[axis] = sizes[tap_random_between(0, sizeof sizes / sizeof *sizes - 1)];
    } while (count < FEWEST_ELEMENTS || count > MOST_ELEMENTS);
}

/* The axes lie in any order, now and then with gaps, and for an input now and then broadcast. */
static array random_array(singa_dtype dtype, const int64_t shape[RANK], bool input, int64_t limit)
{
    int64_t strides[RANK];
    int64_t first = tap_random_between(0, RANK - 1);
    int64_t turn = tap_random_between(1, RANK - 1);
    int64_t span = 1;
    for (int i = 0; i < RANK; i++) {
        int64_t axis = (first + i * turn) % RANK;
        span += tap_random_between(0, 7) == 0;
        strides[axis] = input && tap_random_between(0, 4) == 0 ? 0 : span;
        span *= strides[axis] ? shape[axis] : 1;
    }
    array x = new_array(dtype, RANK, shape, strides);
    for (int64_t i = 0; i < count_of(&x) && limit > 0; i++)
        set(&x, i, tap_random_between(0, limit - 1));
    return x;
}

/* The row-major number in `to` of an element of `from`, at another position along one axis. */
static int64_t moved(const array *to, const array *from, int64_t number, int axis, int64_t position)
{
    int64_t inner = 1;
    for (int later = axis + 1; later < RANK; later++)
        inner *= from->layout.shape[later];
    int64_t outer = number / inner / from->layout.shape[axis];
    return (outer * to->layout.shape[axis] + position) * inner + number % inner;
}

static void check_same(const array *actual, const array *expected)
{
    for (int64_t i = 0; i < count_of(actual); i++)
        if (!CHECK_NEAR(get(actual, i), get(expected, i), 0))
            return;
}

static void copies(void)
{
    for (int round = 0; round < 2 * ROUNDS; round++) {
        int64_t shape[RANK];
        random_shape(shape);
        array x = random_array(random_dtype(), shape, true, 256);
        array y = random_array(random_dtype(), shape, false, 0);
        call_op(SINGA_OP_COPY, NULL, &x, 1, &y);
        check_same(&y, &x);
    }
}

static void programs(void)
{
    /* (a + 2) * b + a */
    static const singa_pointwise_parameters program = {6,
                                                       {{SINGA_FN_LOAD, SINGA_FLOAT32, {0}, 0},
                                                        {SINGA_FN_CONSTANT, SINGA_FLOAT32, {0}, 2},
                                                        {SINGA_FN_ADD, SINGA_FLOAT32, {0, 1}, 0},
                                                        {SINGA_FN_LOAD, SINGA_FLOAT32, {1}, 0},
                                                        {SINGA_FN_MUL, SINGA_FLOAT32, {2, 3}, 0},
                                                        {SINGA_FN_ADD, SINGA_FLOAT32, {4, 0}, 0}}};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[RANK];
        random_shape(shape);
        array x[] = {random_array(random_dtype(), shape, true, 15),
                     random_array(random_dtype(), shape, true, 15)};
        array y = random_array(random_dtype(), shape, false, 0);
        call_op(SINGA_OP_POINTWISE, &program, x, 2, &y);
        for (int64_t i = 0; i < count_of(&y); i++)
            if (!CHECK_NEAR(get(&y, i), (get(&x[0], i) + 2) * get(&x[1], i) + get(&x[0], i), 0))
                return;
    }
}

static void reductions(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[RANK];
        random_shape(shape);
        bool sum = round % 3 != 0;
        singa_reduce_parameters reduce = {sum ? SINGA_REDUCE_SUM : SINGA_REDUCE_MAX, 1 + round % 7};
        array x = random_array(random_dtype(), shape, true, 200);
        for (int axis = 0; axis < RANK; axis++)
            shape[axis] = reduce.axes >> axis & 1 ? 1 : shape[axis];
        singa_dtype dtype = sum ? singa_dtype_arithmetic(x.layout.dtype) : x.layout.dtype;
        array y = random_array(dtype, shape, false, 0);
        array expected = new_array(dtype, RANK, shape, NULL);
        array spread = expected;
        for (int axis = 0; axis < RANK; axis++)
            spread.layout.shape[axis] = x.layout.shape[axis];
        for (int64_t i = 0; i < count_of(&x); i++)
            set(&spread, i,
                (int64_t)(sum ? get(&spread, i) + get(&x, i) : fmax(get(&spread, i), get(&x, i))));
        call_op(SINGA_OP_REDUCE, &reduce, &x, 1, &y);
        check_same(&y, &expected);
    }
}

/* Few enough outputs for threads to share the rows, and enough for them to share the merging. */
static void column_sums_merge_on_several_threads(void)
{
    enum { ROWS = 50, COLUMNS = 2003 };
    array x = new_array(SINGA_FLOAT32, 2, (int64_t[]){ROWS, COLUMNS}, NULL);
    array y = new_array(SINGA_FLOAT32, 2, (int64_t[]){1, COLUMNS}, NULL);
    for (int64_t row = 0; row < ROWS; row++)
        for (int64_t column = 0; column < COLUMNS; column++)
            set(&x, row * COLUMNS + column, row * (column + 1));
    call_op(SINGA_OP_REDUCE, &(singa_reduce_parameters){SINGA_REDUCE_SUM, 1}, &x, 1, &y);
    for (int64_t column = 0; column < COLUMNS; column++)
        if (!CHECK_NEAR(get(&y, column), 0.5 * ROWS * (ROWS - 1) * (double)(column + 1), 0))
            return;
}

static void gathers_and_scatters(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t shape[RANK];
        random_shape(shape);
        int axis = round % RANK;
        int64_t size = tap_random_between(1, shape[axis] < 20 ? 2 * shape[axis] : 40);
        singa_dtype dtype = random_dtype();
        array index = random_array(SINGA_INT64, shape, true, size);
        array values = random_array(dtype, shape, false, 0);
        shape[axis] = size;
        array table = random_array(dtype, shape, false, 100);
        array expected = new_array(dtype, RANK, shape, NULL);
        call_op(SINGA_OP_COPY, NULL, &table, 1, &expected);
        CHECK_EQUAL(call_op(SINGA_OP_GATHER, &(singa_gather_parameters){axis},
                            (array[]){table, index}, 2, &values),
                    0);

        singa_scatter_parameters scatter = {axis, round % 2};
        for (int64_t i = 0; i < count_of(&values); i++) {
            int64_t cell = moved(&table, &values, i, axis, (int64_t)get(&index, i));
            if (!CHECK_NEAR(get(&values, i), get(&table, cell), 0))
                return;
            set(&values, i, i % 251);
            set(&expected, cell,
                i % 251 + (scatter.accumulate ? (int64_t)get(&expected, cell) : 0));
        }
        CHECK_EQUAL(call_op(SINGA_OP_SCATTER, &scatter, (array[]){table, index, values}, 3, &table),
                    0);
        check_same(&table, &expected);
    }
}

/* Whole rows, as in an embedding and its gradient, with a bad index at either end. */
static void rows_with_bad_indices(void)
{
    enum { ROWS = 600, WIDTH = 100, TABLE_ROWS = 10 };
    array index = new_array(SINGA_INT64, 2, (int64_t[]){ROWS, WIDTH}, (int64_t[]){1, 0});
    array values = new_array(SINGA_FLOAT32, 2, index.layout.shape, NULL);
    for (int round = 0; round < 2; round++) {
        array table = new_array(SINGA_FLOAT32, 2, (int64_t[]){TABLE_ROWS, WIDTH}, NULL);
        for (int64_t i = 0; i < count_of(&values); i++) {
            set(&values, i, i % WIDTH);
            set(&index, i, i / WIDTH % TABLE_ROWS);
        }
        set(&index, 0, round == 0 ? -1 : TABLE_ROWS);
        CHECK_EQUAL(call_op(SINGA_OP_SCATTER, &(singa_scatter_parameters){0, true},
                            (array[]){table, index, values}, 3, &table),
                    SINGA_OP_SCATTER);
        CHECK_EQUAL(call_op(SINGA_OP_GATHER, &(singa_gather_parameters){0}, (array[]){table, index},
                            2, &values),
                    SINGA_OP_GATHER);
        for (int64_t i = WIDTH; i < count_of(&values); i++) {
            int64_t expected = i % WIDTH * (ROWS / TABLE_ROWS - (get(&index, i) == 0));
            if (!CHECK_NEAR(get(&values, i), (double)expected, 0))
                return;
        }
    }
}

static void scans_and_searches(void)
{
    for (int round = 0; round < ROUNDS / 2; round++) {
        int64_t shape[RANK];
        random_shape(shape);
        int axis = round % RANK;
        int64_t length = shape[axis];
        array x = random_array(random_dtype(), shape, true, 200);
        array sums = random_array(singa_dtype_arithmetic(x.layout.dtype), shape, false, 0);
        shape[axis] = 1;
        array best = random_array(SINGA_INT64, shape, false, 0);
        singa_scan_parameters scan = {SINGA_REDUCE_SUM, axis, false, round % 2};
        call_op(SINGA_OP_SCAN, &scan, &x, 1, &sums);
        call_op(SINGA_OP_ARG_REDUCE, &(singa_arg_reduce_parameters){SINGA_REDUCE_MAX, axis}, &x, 1,
                &best);
        for (int64_t line = 0; line < count_of(&best); line++) {
            double total = 0;
            int64_t largest = 0;
            for (int64_t i = 0; i < length; i++) {
                int64_t number = moved(&x, &best, line, axis, scan.reverse ? length - 1 - i : i);
                total += get(&x, number);
                if (!CHECK_NEAR(get(&sums, number), total, 0))
                    return;
                if (get(&x, moved(&x, &best, line, axis, i)) >
                    get(&x, moved(&x, &best, line, axis, largest)))
                    largest = i;
            }
            CHECK_NEAR(get(&best, line), (double)largest, 0);
        }
    }
}

int main(void)
{
    RUN_EACH_ISA(copies);
    RUN_EACH_ISA(programs);
    RUN_EACH_ISA(reductions);
    RUN_EACH_ISA(column_sums_merge_on_several_threads);
    RUN_EACH_ISA(gathers_and_scatters);
    RUN_EACH_ISA(rows_with_bad_indices);
    RUN_EACH_ISA(scans_and_searches);
    return tap_finish();
}
