/* singa_set_autocast. */
#include "differences.h"
#include "refusals.h"

#include <singa/autograd.h>

static const singa_dtype narrow_dtypes[] = {SINGA_FLOAT16, SINGA_BFLOAT16};

/* Each function that autocast concerns, chosen by `row`. */
enum { MATMUL, LINEAR, CONV, CONV_TRANSPOSE, ATTENTION, RECURRENT, PRODUCT_COUNT };

static singa_tensor *product(const problem *drawn, singa_tensor *const *inputs)
{
    switch (drawn->row) {
    case MATMUL:
        return singa_matmul(scope, inputs[0], inputs[1]);
    case LINEAR:
        return singa_linear(scope, inputs[0], inputs[1], inputs[2]);
    case CONV:
        return singa_conv2d(scope, inputs[0], inputs[1], inputs[2], NULL);
    case CONV_TRANSPOSE:
        return singa_conv_transpose2d(scope, inputs[0], inputs[1], inputs[2], NULL, NULL);
    case ATTENTION:
        return singa_attention(scope, inputs[0], inputs[1], inputs[2], NULL);
    default:
        return singa_recurrent(scope, inputs[0], inputs[1], inputs[2], NULL, NULL);
    }
}

static problem product_at(size_t row)
{
    static const singa_shape shapes[PRODUCT_COUNT][3] = {
        [MATMUL] = {{2, {3, 4}}, {2, {4, 2}}},
        [LINEAR] = {{3, {2, 3, 4}}, {2, {2, 4}}, {1, {2}}},
        [CONV] = {{4, {1, 2, 3, 3}}, {4, {3, 2, 2, 2}}, {1, {3}}},
        [CONV_TRANSPOSE] = {{4, {1, 2, 2, 2}}, {4, {2, 3, 2, 2}}, {1, {3}}},
        [ATTENTION] = {{3, {2, 3, 4}}, {2, {5, 4}}, {2, {5, 2}}},
        [RECURRENT] = {{3, {3, 2, 3}}, {2, {8, 3}}, {2, {8, 2}}},
    };
    return (problem){.compute = product,
                     .input_count = row == MATMUL ? 2 : 3,
                     .shapes = {shapes[row][0], shapes[row][1], shapes[row][2]},
                     .row = row};
}

static singa_tensor *run_both_ways(const problem *drawn, singa_tensor *const *leaves)
{
    for (int input = 0; input < drawn->input_count; input++)
        singa_set_requires_grad(scope, leaves[input], true);
    singa_tensor *y = product(drawn, leaves);
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    return y;
}

/* Against float64, which autocast leaves alone, on the rounded operands. */
static void check_product(const problem *drawn, singa_dtype dtype)
{
    singa_tensor *leaves[3] = {NULL};
    singa_tensor *wide[3] = {NULL};
    for (int input = 0; input < drawn->input_count; input++) {
        leaves[input] = random_array(SINGA_FLOAT32, drawn->shapes[input], -1, 1).tensor;
        wide[input] = singa_cast(scope, singa_cast(scope, leaves[input], dtype), SINGA_FLOAT64);
    }
    singa_tensor *y = run_both_ways(drawn, leaves);
    singa_tensor *expected = run_both_ways(drawn, wide);
    double spacing = dtype == SINGA_FLOAT16 ? 0x1p-10 : 0x1p-7;
    CHECK_EQUAL(singa_tensor_dtype(y), dtype);
    CHECK_EQUAL(singa_tensor_dtype(expected), SINGA_FLOAT64);
    CHECK_ARRAY(y, read_array(expected), spacing);
    for (int input = 0; input < drawn->input_count; input++) {
        CHECK_EQUAL(singa_tensor_dtype(singa_grad(leaves[input])), SINGA_FLOAT32);
        CHECK_ARRAY(singa_grad(leaves[input]), read_array(singa_grad(wide[input])), 2 * spacing);
    }
}

static void results_are_narrow_and_gradients_float32(void)
{
    for (size_t index = 0; index < LENGTH(narrow_dtypes); index++) {
        singa_set_autocast(scope, narrow_dtypes[index]);
        for (size_t row = 0; row < PRODUCT_COUNT; row++) {
            problem drawn = product_at(row);
            check_product(&drawn, narrow_dtypes[index]);
            check_replay(&drawn);
        }
    }
}

/* A 16-bit running sum of ones stops growing at 256, or at 2048. */
static void long_sums_accumulate_in_float32(void)
{
    enum { TERMS = 16384 };
    for (size_t index = 0; index < LENGTH(narrow_dtypes); index++) {
        singa_set_autocast(scope, narrow_dtypes[index]);
        singa_tensor *ones = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(TERMS), 1);
        CHECK_NEAR(singa_item(scope, singa_matmul(scope, ones, ones)), TERMS, 0);
        singa_tensor *image = singa_reshape(scope, ones, SINGA_SHAPE(1, -1, 2, 2));
        CHECK_NEAR(singa_item(scope, singa_conv2d(scope, image, image, NULL, NULL)), TERMS, 0);
        singa_tensor *column = singa_unsqueeze(scope, ones, 1);
        CHECK_NEAR(singa_item(scope, singa_attention(scope, ZEROS(1, 1), column, column, NULL)), 1,
                   0);

        singa_tensor *weight = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 1), 1);
        singa_tensor *bias = ZEROS(1);
        singa_set_requires_grad(scope, weight, true);
        singa_set_requires_grad(scope, bias, true);
        singa_tensor *total =
            singa_sum(scope, singa_linear(scope, column, weight, bias), SINGA_ALL_AXES, false);
        CHECK_NEAR(singa_item(scope, total), TERMS, 0);
        singa_backward(scope, total);
        CHECK_NEAR(singa_item(scope, singa_grad(weight)), TERMS, 0);
        CHECK_NEAR(singa_item(scope, singa_grad(bias)), TERMS, 0);
    }
}

/* The ops that a call decomposes into, and those of a backward pass, must not round again. */
static void a_float32_forward_pass_keeps_a_float32_backward_pass(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT32, 1 + 0x1p-20);
    singa_tensor *weight = VECTOR(SINGA_FLOAT32, 1);
    singa_set_requires_grad(scope, weight, true);
    singa_tensor *y = singa_matmul(scope, x, weight);
    singa_set_autocast(scope, SINGA_BFLOAT16);
    singa_backward(scope, y);
    CHECK_VALUES(singa_grad(weight), SINGA_SHAPE(1), 1 + 0x1p-20);
    CHECK_EQUAL(singa_set_autocast(scope, SINGA_FLOAT32), SINGA_BFLOAT16);
}

/* Its scores are far beyond float16, and differ by less than bfloat16 can tell. */
static void a_decomposition_does_not_round_its_inner_products(void)
{
    for (size_t index = 0; index < LENGTH(narrow_dtypes); index++) {
        singa_set_autocast(scope, narrow_dtypes[index]);
        singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
        options.scale = 1;
        singa_tensor *q = strided(SINGA_FLOAT32, SINGA_SHAPE(1, 2), VALUES(512, 1));
        singa_tensor *k = strided(SINGA_FLOAT32, SINGA_SHAPE(2, 2), VALUES(512, 0, 512, 64));
        singa_tensor *v = strided(SINGA_FLOAT32, SINGA_SHAPE(2, 1), VALUES(1, 3));
        CHECK_NEAR(singa_item(scope, singa_attention(scope, q, k, v, &options)), 3, 0);
        options.mask = ZEROS(2);
        singa_set_requires_grad(scope, options.mask, true);
        CHECK_NEAR(singa_item(scope, singa_attention(scope, q, k, v, &options)), 3, 0);
    }
}

static void other_functions_and_bad_dtypes_are_left_alone(void)
{
    CHECK_EQUAL(singa_set_autocast(scope, SINGA_FLOAT16), SINGA_FLOAT32);
    singa_tensor *x = ZEROS(2, 2);
    CHECK_EQUAL(singa_tensor_dtype(singa_mul(scope, x, x)), SINGA_FLOAT32);
    CHECK_EQUAL(singa_tensor_dtype(singa_layer_norm(scope, x, 1, NULL, NULL, 1)), SINGA_FLOAT32);
    singa_set_autocast(scope, SINGA_FLOAT64);
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "set_autocast", "float64");
    singa_set_autocast(scope, SINGA_INT32);
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "set_autocast", "int32");
    CHECK_EQUAL(singa_set_autocast(scope, SINGA_FLOAT32), SINGA_FLOAT16);
    CHECK_EQUAL(singa_tensor_dtype(singa_matmul(scope, x, x)), SINGA_FLOAT32);
}

int main(void)
{
    RUN_IN_SCOPE(results_are_narrow_and_gradients_float32);
    RUN_IN_SCOPE(long_sums_accumulate_in_float32);
    RUN_IN_SCOPE(a_float32_forward_pass_keeps_a_float32_backward_pass);
    RUN_IN_SCOPE(a_decomposition_does_not_round_its_inner_products);
    RUN_IN_SCOPE(other_functions_and_bad_dtypes_are_left_alone);
    return tap_finish();
}
