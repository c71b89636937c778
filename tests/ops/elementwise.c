/* Creation, copies and the elementwise functions, with broadcasting and dtype promotion. */
#include "arrays.h"
#include "elementwise_table.h"

static const singa_dtype operand_dtypes[] = {SINGA_FLOAT32, SINGA_FLOAT64, SINGA_INT32,
                                             SINGA_INT64};

static singa_dtype expected_dtype(result_kind kind, singa_dtype operands)
{
    if (kind == TRUTH)
        return SINGA_BOOL;
    return kind == FLOATING && !singa_dtype_is_float(operands) ? SINGA_FLOAT32 : operands;
}

static double reference(singa_function function, double a, double b)
{
    return evaluate(function, SINGA_FLOAT64, (number[]){exactly(a), exactly(b)}).real;
}

static void unary_functions_match_their_definitions(void)
{
    for (size_t turn = 0; turn < LENGTH(unary_functions) * LENGTH(operand_dtypes); turn++) {
        size_t row = turn / LENGTH(operand_dtypes);
        singa_dtype dtype = operand_dtypes[turn % LENGTH(operand_dtypes)];
        singa_function function = unary_functions[row].function;
        array x = random_array(dtype, random_shape(2, 4, 5), unary_functions[row].low,
                               unary_functions[row].high);
        array expected = new_array(x.shape);
        for (int64_t position = 0; position < x.count; position++)
            expected.values[position] = reference(function, x.values[position], 0);
        singa_tensor *y = unary_functions[row].call(scope, x.tensor);
        if (!CHECK_ARRAY(y, expected, 8 * epsilon_of(dtype)) ||
            !CHECK_EQUAL(singa_tensor_dtype(y), expected_dtype(unary_functions[row].kind, dtype)))
            tap_note("%s of %s", singa_function_name(function), singa_dtype_name(dtype));
    }
}

static singa_shape broadcast(singa_shape a, singa_shape b)
{
    if (a.rank < b.rank)
        return broadcast(b, a);
    for (int axis = 0; axis < b.rank; axis++) {
        if (b.sizes[axis] != 1)
            a.sizes[a.rank - b.rank + axis] = b.sizes[axis];
    }
    return a;
}

static double element_at(array source, singa_shape shape, int64_t position)
{
    return source.values[position_of(source.shape, index_of(shape, position))];
}

static void binary_functions_broadcast_and_match_their_definitions(void)
{
    enum { TURNS = 16 };
    for (size_t turn = 0; turn < LENGTH(binary_functions) * TURNS; turn++) {
        size_t row = turn / TURNS;
        singa_dtype dtype = operand_dtypes[turn % LENGTH(operand_dtypes)];
        singa_function function = binary_functions[row].function;
        double low = ceil(binary_functions[row].low);
        singa_shape full = random_shape(1, 5, 4);
        array a = random_array(dtype, shrink_for_broadcast(full), low, binary_functions[row].high);
        array b = random_array(dtype, shrink_for_broadcast(full), low, binary_functions[row].high);
        array expected = new_array(broadcast(a.shape, b.shape));
        bool swapped = binary_functions[row].swapped;
        for (int64_t position = 0; position < expected.count; position++)
            expected.values[position] =
                reference(function, element_at(swapped ? b : a, expected.shape, position),
                          element_at(swapped ? a : b, expected.shape, position));
        singa_tensor *y = binary_functions[row].call(scope, a.tensor, b.tensor);
        if (!CHECK_ARRAY(y, expected, 8 * epsilon_of(dtype)) ||
            !CHECK_EQUAL(singa_tensor_dtype(y), expected_dtype(binary_functions[row].kind, dtype)))
            tap_note("%s of %s", singa_function_name(function), singa_dtype_name(dtype));
    }
}

static void where_broadcasts_all_three_and_promotes_the_choices_alone(void)
{
    for (int turn = 0; turn < 30; turn++) {
        singa_shape full = random_shape(1, 4, 4);
        array condition = random_array(SINGA_BOOL, shrink_for_broadcast(full), 0, 1);
        array a = random_array(SINGA_INT32, shrink_for_broadcast(full), -9, 9);
        array b = random_array(SINGA_FLOAT16, shrink_for_broadcast(full), -1, 1);
        array expected = new_array(broadcast(condition.shape, broadcast(a.shape, b.shape)));
        for (int64_t position = 0; position < expected.count; position++) {
            array chosen = element_at(condition, expected.shape, position) ? a : b;
            expected.values[position] = element_at(chosen, expected.shape, position);
        }
        singa_tensor *y = singa_where(scope, condition.tensor, a.tensor, b.tensor);
        CHECK_ARRAY(y, expected, 0);
        CHECK_EQUAL(singa_tensor_dtype(y), SINGA_FLOAT16);
    }
}

static void promotion_follows_pytorch(void)
{
    enum { F32, F64, F16, B16, I32, I64, U8, BOOL, DTYPES };
    static const int promoted[DTYPES][DTYPES] = {
        [F32] = {F32, F64, F32, F32, F32, F32, F32, F32},
        [F64] = {F64, F64, F64, F64, F64, F64, F64, F64},
        [F16] = {F32, F64, F16, F32, F16, F16, F16, F16},
        [B16] = {F32, F64, F32, B16, B16, B16, B16, B16},
        [I32] = {F32, F64, F16, B16, I32, I64, I32, I32},
        [I64] = {F32, F64, F16, B16, I64, I64, I64, I64},
        [U8] = {F32, F64, F16, B16, I32, I64, U8, U8},
        [BOOL] = {F32, F64, F16, B16, I32, I64, U8, BOOL},
    };
    for (int first = 0; first < DTYPES; first++) {
        for (int second = 0; second < DTYPES; second++) {
            singa_tensor *a = VECTOR((singa_dtype)first, 0, 1, 1);
            singa_tensor *y = singa_add(scope, a, VECTOR((singa_dtype)second, 0, 0, 1));
            CHECK_EQUAL(singa_tensor_dtype(y), promoted[first][second]);
            CHECK_VALUES(y, SINGA_SHAPE(3), 0, 1, promoted[first][second] == BOOL ? 1 : 2);
        }
    }
}

static void a_tensor_without_axes_promotes_only_across_kinds(void)
{
    static const singa_dtype rows[][3] = {
        {SINGA_FLOAT32, SINGA_FLOAT64, SINGA_FLOAT32},
        {SINGA_FLOAT16, SINGA_FLOAT32, SINGA_FLOAT16},
        {SINGA_INT32, SINGA_INT64, SINGA_INT32},
        {SINGA_INT64, SINGA_FLOAT64, SINGA_FLOAT64},
        {SINGA_BOOL, SINGA_INT32, SINGA_INT32},
        {SINGA_FLOAT16, SINGA_INT64, SINGA_FLOAT16},
    };
    for (size_t row = 0; row < LENGTH(rows); row++) {
        singa_tensor *vector = VECTOR(rows[row][0], 0, 1);
        singa_tensor *lone = singa_full(scope, rows[row][1], SINGA_SCALAR_SHAPE, 3);
        CHECK_EQUAL(singa_tensor_dtype(singa_mul(scope, vector, lone)), rows[row][2]);
        CHECK_EQUAL(singa_tensor_dtype(singa_mul(scope, lone, vector)), rows[row][2]);
        CHECK_VALUES(singa_mul(scope, vector, lone), SINGA_SHAPE(2), 0, 3);
    }
}

static void a_scalar_takes_the_other_dtype_at_full_precision(void)
{
    static const struct {
        double x, scalar, product;
        singa_dtype dtype, result;
    } rows[] = {
        {3, 0.1, 3 * 0.1, SINGA_FLOAT64, SINGA_FLOAT64},
        {3, 0.1, 3 * 0.1F, SINGA_FLOAT32, SINGA_FLOAT32},
        {0.25, 1e5, 24992, SINGA_FLOAT16, SINGA_FLOAT16}, /* 1e5 itself is no float16 */
        {3, 0x1p40 + 1, 0x3p40 + 3, SINGA_INT64, SINGA_INT64},
        {3, -2, -6, SINGA_INT32, SINGA_INT32},
        {200, 2, 144, SINGA_UINT8, SINGA_UINT8},
        {3, 0.5, 1.5, SINGA_INT64, SINGA_FLOAT32},
    };
    for (size_t row = 0; row < LENGTH(rows); row++) {
        singa_tensor *x = VECTOR(rows[row].dtype, rows[row].x);
        singa_tensor *y = singa_mul(scope, singa_scalar(scope, rows[row].scalar), x);
        CHECK_EQUAL(singa_tensor_dtype(y), rows[row].result);
        CHECK_VALUES(y, SINGA_SHAPE(1), rows[row].product);
    }
    singa_tensor *half = singa_scalar(scope, 0.5);
    CHECK_VALUES(singa_gt(scope, VECTOR(SINGA_INT32, 0, 1), half), SINGA_SHAPE(2), 0, 1);
    CHECK_VALUES(singa_eq(scope, VECTOR(SINGA_FLOAT32, 0.1, 1), singa_scalar(scope, 0.1)),
                 SINGA_SHAPE(2), 1, 0);
    CHECK_VALUES(singa_sum(scope, half, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, 0.5);
    CHECK_EQUAL(singa_tensor_dtype(singa_add(scope, half, half)), SINGA_FLOAT32);
}

static void long_integers_stay_exact(void)
{
    const int64_t given[] = {(INT64_C(1) << 62) + 1, INT64_MAX};
    int64_t sums[2] = {0};
    singa_tensor *x = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(2), given);
    singa_tensor *y = singa_add(scope, x, singa_scalar(scope, 1));
    singa_read(scope, y, sums, sizeof sums);
    CHECK_EQUAL(sums[0], given[0] + 1);
    CHECK_EQUAL(sums[1], INT64_MIN);
    CHECK_VALUES(singa_lt(scope, x, y), SINGA_SHAPE(2), 1, 0);
}

static void empty_operands_give_empty_results(void)
{
    singa_tensor *none = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 0, 1));
    CHECK_ARRAY(singa_add(scope, none, VECTOR(SINGA_FLOAT32, 1, 2, 3)),
                new_array(SINGA_SHAPE(2, 0, 3)), 0);
    CHECK_ARRAY(singa_exp(scope, none), new_array(SINGA_SHAPE(2, 0, 1)), 0);
}

static void creation_gives_the_values_asked_for(void)
{
    CHECK_VALUES(singa_zeros(scope, SINGA_INT32, SINGA_SHAPE(1, 2)), SINGA_SHAPE(1, 2), 0, 0);
    CHECK_VALUES(singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(2), 0.1), SINGA_SHAPE(2), 0.1, 0.1);
    CHECK_VALUES(singa_arange(scope, SINGA_INT64, 1, 8, 3), SINGA_SHAPE(3), 1, 4, 7);
    CHECK_VALUES(singa_arange(scope, SINGA_FLOAT32, 1, 0, -0.25), SINGA_SHAPE(4), 1, 0.75, 0.5,
                 0.25);
    CHECK_ARRAY(singa_arange(scope, SINGA_INT64, 2, 2, 1), new_array(SINGA_SHAPE(0)), 0);

    singa_tensor *image =
        singa_channels_last(scope, singa_zeros(scope, SINGA_FLOAT16, SINGA_SHAPE(1, 2, 1, 2)));
    singa_tensor *like = singa_full_like(scope, image, 7);
    CHECK_VALUES(like, SINGA_SHAPE(1, 2, 1, 2), 7, 7, 7, 7);
    CHECK_EQUAL(singa_tensor_dtype(like), SINGA_FLOAT16);
    CHECK_EQUAL(singa_tensor_stride(like, 1), 1);
    CHECK_EQUAL(singa_tensor_stride(singa_empty_like(scope, image), 3), 2);
}

static void copies_keep_the_values_and_give_the_layout(void)
{
    for (int turn = 0; turn < 20; turn++) {
        array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(2, 3, 4, 5), -1, 1);
        singa_tensor *rows = singa_contiguous(scope, x.tensor);
        singa_tensor *pixels = singa_channels_last(scope, x.tensor);
        singa_tensor *wide = singa_cast(scope, x.tensor, SINGA_FLOAT64);
        for (int axis = 0; axis < 4; axis++) {
            CHECK_EQUAL(singa_tensor_stride(rows, axis), VALUES(60, 20, 5, 1)[axis]);
            CHECK_EQUAL(singa_tensor_stride(pixels, axis), VALUES(60, 1, 15, 3)[axis]);
        }
        CHECK(singa_contiguous(scope, rows) == rows);
        CHECK(singa_channels_last(scope, pixels) == pixels);
        CHECK(singa_cast(scope, wide, SINGA_FLOAT64) == wide);
        CHECK_ARRAY(rows, x, 0);
        CHECK_ARRAY(pixels, x, 0);
        CHECK_ARRAY(wide, x, 0);

        singa_tensor *clone = singa_clone(scope, x.tensor);
        singa_assign(scope, x.tensor, singa_scalar(scope, 0));
        CHECK_ARRAY(clone, x, 0);
    }
    singa_tensor *reals = VECTOR(SINGA_FLOAT32, -1.9, 0.4, NAN, 300);
    CHECK_VALUES(singa_cast(scope, reals, SINGA_INT32), SINGA_SHAPE(4), -1, 0, 0, 300);
    CHECK_VALUES(singa_cast(scope, reals, SINGA_BOOL), SINGA_SHAPE(4), 1, 1, 1, 1);
}

int main(void)
{
    RUN_IN_SCOPE(unary_functions_match_their_definitions);
    RUN_IN_SCOPE(binary_functions_broadcast_and_match_their_definitions);
    RUN_IN_SCOPE(where_broadcasts_all_three_and_promotes_the_choices_alone);
    RUN_IN_SCOPE(promotion_follows_pytorch);
    RUN_IN_SCOPE(a_tensor_without_axes_promotes_only_across_kinds);
    RUN_IN_SCOPE(a_scalar_takes_the_other_dtype_at_full_precision);
    RUN_IN_SCOPE(long_integers_stay_exact);
    RUN_IN_SCOPE(empty_operands_give_empty_results);
    RUN_IN_SCOPE(creation_gives_the_values_asked_for);
    RUN_IN_SCOPE(copies_keep_the_values_and_give_the_layout);
    return tap_finish();
}
