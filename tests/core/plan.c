/* Record and replay: what is fused, pruned and refused, and what a replay allocates. */
#include "support.h"

#include <math.h>

static int64_t kernels_in(singa_plan *plan)
{
    int64_t kernels = singa_plan_statistic(plan, SINGA_PLAN_KERNELS);
    singa_plan_destroy(plan);
    return kernels;
}

static void replay_reads_new_inputs_and_updates_state(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2));
    singa_tensor *total = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    singa_recording_begin(scope);
    singa_tensor *sum =
        singa_retain(singa_sum(scope, singa_mul(scope, x, x), SINGA_ALL_AXES, false));
    singa_assign(scope, total, singa_add(scope, total, sum));
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_NEAR(singa_item(scope, total), 0, 0);

    const float inputs[2][2] = {{1, 2}, {3, 4}};
    for (int step = 0; step < 2; step++) {
        uint64_t version = singa_tensor_version(total);
        singa_write(scope, x, inputs[step], sizeof inputs[step]);
        singa_replay(scope, plan);
        CHECK(singa_tensor_version(total) > version);
    }
    CHECK_NEAR(singa_item(scope, sum), 25, 0);
    CHECK_NEAR(singa_item(scope, total), 30, 0);
    CHECK_OK(scope);
    singa_release(sum);
    singa_scope_destroy(scope);
    singa_plan_destroy(plan); /* it may outlive its scope */
}

static void unused_work_is_pruned(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(8, 8));
    singa_recording_begin(scope);
    singa_softmax(scope, singa_matmul(scope, x, x), 1);
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_RECORDED_KERNELS), 2);
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_ARENA_BYTES), 0);
    CHECK_EQUAL(kernels_in(plan), 0);
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

static void a_chain_becomes_one_program(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(6, 4));
    singa_recording_begin(scope);
    singa_tensor *scaled = singa_mul(scope, x, singa_scalar(scope, 3));
    singa_tensor *flat = singa_reshape(scope, scaled, SINGA_SHAPE(24));
    singa_tensor *positive = singa_gt(scope, flat, singa_scalar(scope, 0));
    singa_tensor *y = singa_where(scope, positive, flat, singa_exp(scope, flat));
    singa_assign(scope, x, singa_reshape(scope, y, SINGA_SHAPE(6, 4)));
    CHECK_EQUAL(kernels_in(singa_recording_end(scope, NULL)), 1);
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

static void a_product_takes_its_epilogue(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 5, 8));
    singa_tensor *weight = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(8, 8));
    singa_tensor *bias = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(8));
    singa_recording_begin(scope);
    singa_tensor *y = singa_add(scope, x, singa_linear(scope, x, weight, bias));
    y = singa_retain(singa_relu(scope, y));
    CHECK_EQUAL(kernels_in(singa_recording_end(scope, NULL)), 1);
    CHECK_OK(scope);
    singa_release(y);
    singa_scope_destroy(scope);
}

static void batch_norm_takes_relu_both_ways(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x =
        singa_channels_last(scope, singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(4, 8, 3, 3)));
    singa_tensor *weight = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(8));
    singa_set_requires_grad(scope, weight, true);
    singa_batch_norm_options options = SINGA_BATCH_NORM_DEFAULTS;
    options.training = true;

    singa_recording_begin(scope);
    singa_tensor *y = singa_batch_norm(scope, x, NULL, NULL, weight, NULL, &options);
    y = singa_max_pool2d(scope, singa_relu(scope, y), NULL);
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_profile_start(scope);
    singa_replay(scope, plan);
    CHECK_EQUAL(calls_of(scope, "batch_norm"), 1);
    CHECK_EQUAL(calls_of(scope, "batch_norm_gradient"), 1);
    CHECK_EQUAL(calls_of(scope, "pointwise"), 0);
    CHECK_OK(scope);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

/* The gradient of a projection [B, L, 3 H D] that is cut into q, k and v. */
static singa_tensor *packed_gradient(singa_scope *scope, singa_tensor *packed, int64_t heads)
{
    singa_shape shape = singa_tensor_shape(packed);
    int64_t width = shape.sizes[2] / 3;
    singa_tensor *parts[3];
    for (int part = 0; part < 3; part++) {
        singa_tensor *slice = singa_slice(scope, packed, 2, part * width, (part + 1) * width, 1);
        singa_shape split = SINGA_SHAPE(shape.sizes[0], shape.sizes[1], heads, width / heads);
        parts[part] = singa_transpose(scope, singa_reshape(scope, slice, split), 1, 2);
    }
    singa_tensor *y = singa_attention(scope, parts[0], parts[1], parts[2], NULL);
    singa_set_grad(scope, packed, NULL);
    singa_backward(scope, singa_sum(scope, singa_mul(scope, y, y), SINGA_ALL_AXES, false));
    return singa_retain(singa_grad(packed));
}

static void attention_stores_its_gradients_side_by_side(void)
{
    enum { BATCH = 2, LENGTH = 7, WIDTH = 3 * 12, COUNT = BATCH * LENGTH * WIDTH };
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *packed = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, LENGTH, WIDTH));
    singa_set_requires_grad(scope, packed, true);
    for (int64_t heads = 1; heads <= 3; heads += 2) {
        singa_tensor *eager = packed_gradient(scope, packed, heads);
        singa_recording_begin(scope);
        singa_tensor *replayed = packed_gradient(scope, packed, heads);
        singa_plan *plan = singa_recording_end(scope, NULL);
        singa_profile_start(scope);
        singa_replay(scope, plan);
        CHECK_EQUAL(calls_of(scope, "attention_gradient"), 1);
        CHECK_EQUAL(calls_of(scope, "copy"), 0);
        uint32_t bits[2][COUNT];
        singa_read(scope, eager, bits[0], sizeof bits[0]);
        singa_read(scope, replayed, bits[1], sizeof bits[1]);
        CHECK_OK(scope);
        CHECK(memcmp(bits[0], bits[1], sizeof bits[0]) == 0);
        singa_plan_destroy(plan);
        singa_release(eager);
        singa_release(replayed);
    }
    singa_scope_destroy(scope);
}

/* Leaves the gradient in `x`. */
static void pool_between_relu_and_conv(singa_scope *scope, singa_tensor *x, singa_tensor *weight)
{
    singa_pooling_options overlapping = SINGA_POOLING_DEFAULTS;
    overlapping.kernel[0] = overlapping.kernel[1] = 3;
    overlapping.stride[0] = overlapping.stride[1] = 2;
    /* Mostly negative, so that some windows hold only zeros. */
    singa_tensor *y = singa_sub(scope, singa_neg(scope, x), singa_scalar(scope, 1.5));
    y = singa_relu(scope, y);
    y = singa_conv2d(scope, singa_max_pool2d(scope, y, &overlapping), weight, NULL, NULL);
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
}

static void relu_passes_the_gradient_of_max_pooling(void)
{
    enum { COUNT = 2 * 8 * 9 * 9 };
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *values = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 8, 9, 9));
    singa_tensor *weight = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(5, 8, 2, 2));
    singa_tensor *leaves[] = {singa_channels_last(scope, values),
                              singa_channels_last(scope, values)};
    for (int index = 0; index < 2; index++)
        singa_set_requires_grad(scope, leaves[index], true);
    pool_between_relu_and_conv(scope, leaves[0], weight);
    singa_recording_begin(scope);
    pool_between_relu_and_conv(scope, leaves[1], weight);
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_profile_start(scope);
    singa_replay(scope, plan);
    const char *gated = "[2, 5, 3, 3] [5, 8, 2, 2] [2, 8, 4, 4] -> [2, 8, 4, 4]";
    int gates = 0;
    for (size_t index = 0; singa_profile_at(scope, index); index++)
        gates += strcmp(singa_profile_at(scope, index)->operands, gated) == 0;
    CHECK_EQUAL(gates, 1);

    uint32_t bits[2][COUNT] = {{0}};
    for (int index = 0; index < 2; index++)
        singa_read(scope, singa_grad(leaves[index]), bits[index], sizeof bits[index]);
    int passed = 0;
    for (int index = 0; index < COUNT; index++)
        passed += bits[0][index] != 0;
    CHECK(passed > 0 && memcmp(bits[0], bits[1], sizeof bits[0]) == 0);
    CHECK_OK(scope);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static singa_plan *record_products(singa_scope *scope, singa_tensor *x, int products)
{
    singa_recording_begin(scope);
    singa_tensor *y = x;
    for (int index = 0; index < products; index++)
        y = singa_softmax(scope, singa_matmul(scope, y, x), 1);
    singa_assign(scope, x, y);
    return singa_recording_end(scope, NULL);
}

static void plans_share_an_arena_and_allocate_nothing(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *small = singa_rand(scope, SINGA_FLOAT32, SINGA_SHAPE(16, 16));
    singa_tensor *large = singa_rand(scope, SINGA_FLOAT32, SINGA_SHAPE(64, 64));
    singa_plan *plans[] = {record_products(scope, small, 3), record_products(scope, large, 20)};
    singa_plan *shorter = record_products(scope, large, 2);
    CHECK_EQUAL(singa_plan_statistic(plans[1], SINGA_PLAN_ARENA_BYTES),
                singa_plan_statistic(shorter, SINGA_PLAN_ARENA_BYTES));
    CHECK(singa_plan_statistic(shorter, SINGA_PLAN_ARENA_BYTES) >=
          singa_plan_statistic(shorter, SINGA_PLAN_LIVE_BYTES));
    singa_plan_destroy(shorter);

    singa_replay(scope, plans[0]);
    singa_replay(scope, plans[1]);
    int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
    int64_t prepared = singa_scope_statistic(scope, SINGA_KERNELS_PREPARED);
    for (int round = 0; round < 6; round++)
        singa_replay(scope, plans[round % 2]);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_KERNELS_PREPARED), prepared);

    singa_scope_trim(scope);
    singa_replay(scope, plans[0]);
    CHECK_NEAR(singa_item(scope, singa_sum(scope, small, SINGA_ALL_AXES, false)), 16, 1e-4);
    CHECK_OK(scope);
    singa_plan_destroy(plans[0]);
    singa_plan_destroy(plans[1]);
    singa_scope_destroy(scope);
}

static void a_huge_stride_is_decomposed_and_not_walked(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 1, 2, 2), 3);
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.stride[0] = options.stride[1] = 300;
    singa_profile_start(scope);
    singa_tensor *y = singa_conv_transpose2d(scope, x, x, NULL, NULL, &options);
    CHECK_NEAR(singa_item(scope, singa_sum(scope, y, SINGA_ALL_AXES, false)), 16 * 9, 0);
    CHECK_EQUAL(calls_of(scope, "conv_input_gradient"), 0);
    singa_scope_destroy(scope);
}

static void poison_shows_a_read_of_unwritten_memory(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_recording_begin(scope);
    singa_tensor *unwritten = singa_empty(scope, SINGA_FLOAT32, SINGA_SHAPE(5));
    singa_tensor *sum = singa_retain(singa_sum(scope, unwritten, SINGA_ALL_AXES, false));
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = true;
    singa_plan *plan = singa_recording_end(scope, &options);
    singa_replay(scope, plan);
    CHECK(isnan(singa_item(scope, sum)));
    CHECK_OK(scope);
    singa_release(sum);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void host_data_is_restored_by_each_replay(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    const float two = 2;
    singa_recording_begin(scope);
    singa_tensor *x = singa_retain(singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1), &two));
    singa_assign(scope, x, singa_mul(scope, x, x));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    singa_replay(scope, plan);
    CHECK_NEAR(singa_item(scope, x), 4, 0);
    singa_release(x);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void the_host_cannot_reach_tensors_while_recording(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1));
    float value = 0;
    singa_recording_begin(scope);
    singa_item(scope, x);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "item: the host cannot reach a tensor while recording");
    singa_write(scope, x, &value, sizeof value);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "write:");
    singa_recording_begin(scope);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "already recording");

    singa_tensor *orphan = singa_retain(singa_exp(scope, x));
    singa_read(scope, x, &value, sizeof value);
    CHECK(!singa_recording_end(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "read:");
    singa_exp(scope, orphan);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "has no memory");
    singa_recording_end(scope, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "not recording");
    singa_release(orphan);
    singa_scope_destroy(scope);
}

static void a_bad_index_stops_a_replay_before_its_update(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1), 7);
    singa_tensor *index = singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), 1);
    singa_recording_begin(scope);
    singa_assign(scope, x, singa_exp(scope, singa_gather(scope, x, 0, index)));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gather: an index");
    CHECK_NEAR(singa_item(scope, x), 7, 0);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static singa_plan *record_double(singa_scope *scope, singa_tensor *x, singa_tensor **result)
{
    singa_recording_begin(scope);
    *result = singa_retain(singa_add(scope, x, x));
    return singa_recording_end(scope, NULL);
}

static void a_result_has_no_values_before_a_replay(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *one = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1), 1);
    singa_tensor *two;
    singa_tensor *four;
    singa_plan *first = record_double(scope, one, &two);
    singa_plan *second = record_double(scope, two, &four);
    singa_item(scope, two);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "never computed");
    singa_exp(scope, two);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "never computed");
    singa_replay(scope, second);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "never computed");

    singa_replay(scope, first);
    singa_plan_destroy(first);
    singa_plan_destroy(second);
    CHECK_NEAR(singa_item(scope, two), 2, 0);
    singa_tensor_data(scope, four);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "a recording that was not replayed");
    singa_release(two);
    singa_release(four);
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(replay_reads_new_inputs_and_updates_state);
    RUN(unused_work_is_pruned);
    RUN(a_chain_becomes_one_program);
    RUN(a_product_takes_its_epilogue);
    RUN(batch_norm_takes_relu_both_ways);
    RUN(attention_stores_its_gradients_side_by_side);
    RUN(relu_passes_the_gradient_of_max_pooling);
    RUN(plans_share_an_arena_and_allocate_nothing);
    RUN(a_huge_stride_is_decomposed_and_not_walked);
    RUN(poison_shows_a_read_of_unwritten_memory);
    RUN(host_data_is_restored_by_each_replay);
    RUN(the_host_cannot_reach_tensors_while_recording);
    RUN(a_bad_index_stops_a_replay_before_its_update);
    RUN(a_result_has_no_values_before_a_replay);
    return tap_finish();
}
