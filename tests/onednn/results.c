/* Results where oneDNN by itself would be wrong, and what fusing and declining cost. */
#include "harness.h"

#include <singa/extend.h>
#include <singa/nn.h>

static singa_tensor *weight_gradient(singa_tensor *dy, singa_tensor *x, int64_t side)
{
    singa_conv_parameters parameters = {
        .groups = 1, .window = {{side, side}, {1, 1}, {2, 2}, .dilation = {1, 1}}};
    return singa_apply_one(scope, SINGA_OP_CONV_WEIGHT_GRADIENT, &parameters, sizeof parameters,
                           (singa_tensor *[]){dy, x}, 2);
}

static void check_strided_1x1(int64_t channels, const char *plugin)
{
    enum { BATCH = 8, SIDE = 32, OUTPUTS = 8 };
    singa_profile_start(scope);
    singa_tensor *x = image(SINGA_SHAPE(BATCH, channels, SIDE, SIDE));
    singa_tensor *dy = image(SINGA_SHAPE(BATCH, OUTPUTS, SIDE / 2, SIDE / 2));
    singa_tensor *actual = weight_gradient(dy, x, SIDE);
    CHECK_RAN(SINGA_OP_CONV_WEIGHT_GRADIENT, plugin);
    CHECK_ARRAY(actual, read_array(weight_gradient(wide(dy), wide(x), SIDE)), 1e-4);
}

static void a_strided_1x1_weight_gradient_is_right_for_few_channels(void)
{
    reopen_with("SINGA_ONEDNN_ACCEPT", "optimized");
    check_strided_1x1(3, "cpu");
    check_strided_1x1(16, "onednn");
}

static singa_tensor *batch_normalized(singa_tensor *x)
{
    singa_batch_norm_options options = SINGA_BATCH_NORM_DEFAULTS;
    options.training = true;
    return singa_batch_norm(scope, x, NULL, NULL, NULL, NULL, &options);
}

/* Close to normal, with a spread of 1. */
static singa_tensor *far_from_zero(singa_shape shape)
{
    return singa_add(scope, singa_randn(scope, SINGA_FLOAT32, shape), singa_scalar(scope, 1e4));
}

static void statistics_are_accurate_far_from_zero(void)
{
    reopen_with("SINGA_ONEDNN_ACCEPT", "optimized");
    for (int64_t rows = 2048; rows <= 32768; rows *= 16) {
        singa_profile_start(scope);
        singa_tensor *x = far_from_zero(SINGA_SHAPE(rows, 8));
        singa_tensor *y = batch_normalized(x);
        CHECK_RAN(SINGA_OP_BATCH_NORM, rows == 2048 ? "onednn" : "cpu");
        CHECK_ARRAY(y, read_array(batch_normalized(wide(x))), 0.04);
    }
    for (int64_t length = 8192; length <= 131072; length *= 16) {
        singa_profile_start(scope);
        singa_tensor *x = far_from_zero(SINGA_SHAPE(2, length));
        singa_tensor *y = singa_layer_norm(scope, x, 1, NULL, NULL, 1e-5);
        CHECK_RAN(SINGA_OP_LAYER_NORM, length == 8192 ? "onednn" : "cpu");
        CHECK_ARRAY(y, read_array(singa_layer_norm(scope, wide(x), 1, NULL, NULL, 1e-5)), 0.04);
    }
}

static singa_tensor *row_of(const float values[4])
{
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 4), values);
}

static singa_tensor *rectified_product(singa_tensor *const inputs[SINGA_INPUT_GATE + 1])
{
    singa_matmul_parameters parameters = {SINGA_FN_RELU};
    return singa_apply_one(scope, SINGA_OP_MATMUL, &parameters, sizeof parameters, inputs,
                           SINGA_INPUT_GATE + 1);
}

static void nan_passes_the_relu_and_an_open_gate(void)
{
    singa_tensor *inputs[] = {singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 1), 1),
                              row_of((float[]){NAN, NAN, -INFINITY, 2}), NULL, NULL,
                              row_of((float[]){1, 0, 1, NAN})};
    singa_tensor *y = rectified_product(inputs);
    CHECK_RAN(SINGA_OP_MATMUL, "onednn");
    CHECK_VALUES(y, SINGA_SHAPE(1, 4), NAN, 0, 0, 2);
}

static void nan_spoils_a_whole_row_of_softmax(void)
{
    singa_tensor *y = singa_softmax(scope, row_of((float[]){1, NAN, 2, 3}), 1);
    CHECK_RAN(SINGA_OP_SOFTMAX, "onednn");
    CHECK_VALUES(y, SINGA_SHAPE(1, 4), NAN, NAN, NAN, NAN);
}

static void a_long_softmax_is_left_to_cpu(void)
{
    singa_softmax(scope, noise(SINGA_SHAPE(60000)), 0);
    CHECK_RAN(SINGA_OP_SOFTMAX, "cpu");
}

/* These settings are those of AlexNet, and the only ones that oneDNN generates code for. */
static void response_norm_runs_in_either_layout(void)
{
    singa_shape shape = SINGA_SHAPE(2, 32, 5, 7);
    singa_tensor *inputs[] = {image(shape), noise(shape)};
    for (size_t index = 0; index < LENGTH(inputs); index++) {
        singa_profile_start(scope);
        singa_tensor *y = singa_local_response_norm(scope, inputs[index], 5, 0.5, 0.75, 2);
        CHECK_RAN(SINGA_OP_RESPONSE_NORM, "onednn");
        singa_tensor *expected =
            singa_local_response_norm(scope, wide(inputs[index]), 5, 0.5, 0.75, 2);
        CHECK_ARRAY(y, read_array(expected), 1e-6);
    }
}

/* The columns of b are strided, which oneDNN's fast products cannot take and the cpu's can. */
static void a_declined_call_costs_no_copy(void)
{
    singa_tensor *a = noise(SINGA_SHAPE(9, 20));
    singa_tensor *b = singa_slice(scope, noise(SINGA_SHAPE(20, 30)), 1, 0, 30, 2);
    singa_matmul(scope, a, b);
    CHECK_RAN(SINGA_OP_MATMUL, "cpu");
    CHECK(!singa_profile_at(scope, 1));
}

typedef singa_tensor *unary(singa_scope *scope, singa_tensor *x);

static struct {
    singa_tensor *x;
    singa_tensor *weight;
    singa_tensor *bias;
    singa_tensor *residual;
    unary *activation;
} layer;

static singa_tensor *finish_layer(singa_tensor *product)
{
    return layer.activation(scope, singa_add(scope, product, layer.residual));
}

static singa_tensor *conv_layer(void)
{
    return finish_layer(singa_conv2d(scope, layer.x, layer.weight, layer.bias, NULL));
}

static singa_tensor *linear_layer(void)
{
    singa_tensor *product = singa_linear(scope, layer.x, layer.weight, NULL);
    return finish_layer(singa_add(scope, product, layer.bias));
}

static singa_tensor *chain(void)
{
    return layer.activation(scope, singa_mul(scope, singa_abs(scope, layer.x), layer.x));
}

static void check_plan(singa_tensor *(*compute)(void), int kernels)
{
    singa_tensor *eager = compute();
    singa_recording_begin(scope);
    singa_tensor *fused = singa_retain(compute());
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_KERNELS), kernels);
    CHECK(same_bits(eager, fused));
    singa_plan_destroy(plan);
    singa_release(fused);
}

static void epilogues_are_fused_and_change_no_bit(void)
{
    reopen_with("SINGA_ONEDNN_ACCEPT", "optimized");
    unary *const activations[] = {singa_relu, singa_silu, singa_tanh};
    for (size_t index = 0; index < LENGTH(activations); index++) {
        layer.activation = activations[index];
        layer.x = image(SINGA_SHAPE(3, 24, 22, 22));
        layer.weight = noise(SINGA_SHAPE(40, 24, 3, 3));
        layer.bias = noise(SINGA_SHAPE(40));
        layer.residual = image(SINGA_SHAPE(3, 40, 20, 20));
        check_plan(conv_layer, 1);
        layer.x = noise(SINGA_SHAPE(33, 1500));
        layer.weight = noise(SINGA_SHAPE(40, 1500));
        layer.residual = noise(SINGA_SHAPE(33, 40));
        check_plan(linear_layer, 1);
    }
    CHECK_RAN(SINGA_OP_CONV, "onednn");
    CHECK_RAN(SINGA_OP_MATMUL, "onednn");
}

/* oneDNN's absolute value is exact, so it may join the cpu plugin's program. Its SiLU may not. */
static void programs_are_fused_across_the_plugins_if_exact(void)
{
    layer.x = noise(SINGA_SHAPE(1000));
    layer.activation = singa_neg;
    check_plan(chain, 1);
    CHECK_RAN(SINGA_OP_POINTWISE, "onednn");
    layer.activation = singa_silu;
    check_plan(chain, 2);
}

/* Without the hardware, this runs our side of it around a float32 primitive. */
static void bfloat16_rounds_once(void)
{
    reopen_with("SINGA_ONEDNN_ACCEPT", "reference");
    singa_tensor *inputs[] = {noise(SINGA_SHAPE(7, 50)), noise(SINGA_SHAPE(50, 9)),
                              noise(SINGA_SHAPE(7, 9)), noise(SINGA_SHAPE(7, 9)),
                              noise(SINGA_SHAPE(7, 9))};
    singa_tensor *widened[LENGTH(inputs)];
    for (size_t slot = 0; slot < LENGTH(inputs); slot++) {
        inputs[slot] = singa_cast(scope, inputs[slot], SINGA_BFLOAT16);
        widened[slot] = wide(inputs[slot]);
    }
    singa_profile_start(scope);
    singa_tensor *y = rectified_product(inputs);
    CHECK_RAN(SINGA_OP_MATMUL, "onednn");
    CHECK(!singa_profile_at(scope, 1));
    CHECK_ARRAY(y, read_array(rectified_product(widened)), 0x1.01p-8);
}

static void large_work_goes_where_it_is_faster(void)
{
    bool stops_at_avx2 = false;
#ifdef __x86_64__
    stops_at_avx2 = __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f");
#endif
    singa_tanh(scope, noise(SINGA_SHAPE(100000)));
    CHECK_RAN(SINGA_OP_POINTWISE, stops_at_avx2 ? "cpu" : "onednn");
    reopen_with("SINGA_ONEDNN_ACCEPT", "optimized");
    singa_tanh(scope, noise(SINGA_SHAPE(100000)));
    CHECK_RAN(SINGA_OP_POINTWISE, "onednn");
}

int main(void)
{
    RUN_ON_ONEDNN(a_strided_1x1_weight_gradient_is_right_for_few_channels);
    RUN_ON_ONEDNN(statistics_are_accurate_far_from_zero);
    RUN_ON_ONEDNN(nan_passes_the_relu_and_an_open_gate);
    RUN_ON_ONEDNN(nan_spoils_a_whole_row_of_softmax);
    RUN_ON_ONEDNN(a_long_softmax_is_left_to_cpu);
    RUN_ON_ONEDNN(response_norm_runs_in_either_layout);
    RUN_ON_ONEDNN(a_declined_call_costs_no_copy);
    RUN_ON_ONEDNN(epilogues_are_fused_and_change_no_bit);
    RUN_ON_ONEDNN(programs_are_fused_across_the_plugins_if_exact);
    RUN_ON_ONEDNN(bfloat16_rounds_once);
    RUN_ON_ONEDNN(large_work_goes_where_it_is_faster);
    return tap_finish();
}
