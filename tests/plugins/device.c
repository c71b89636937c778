/* The core's side of the device contract: memory, failures, faults, saved state and lifetimes. */
#include "stage.h"

#include <singa/autograd.h>

#include <stdlib.h>

enum { MEBIBYTE = 1 << 20 };

static singa_tensor *mebibytes(singa_scope *scope, int64_t count)
{
    return singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(count * MEBIBYTE));
}

static void a_full_device_gets_the_cache_back(void)
{
    puppet *small = add_puppet("small", EXAMPLE_PLUGIN);
    small->memory_limit = 10 * MEBIBYTE;
    singa_scope *scope = open_scope("small");
    CHECK(mebibytes(scope, 2) && mebibytes(scope, 2) && mebibytes(scope, 2));
    singa_scope_reset(scope);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_CACHED) >= 6 * MEBIBYTE);

    CHECK(mebibytes(scope, 8) != NULL);
    CHECK_OK(scope);
    CHECK_EQUAL(small->refused_allocations, 1);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_CACHED), 0);
    singa_scope_destroy(scope);
}

static void running_out_of_memory_is_a_clean_error(void)
{
    add_puppet("small", EXAMPLE_PLUGIN)->memory_limit = 10 * MEBIBYTE;
    singa_scope *scope = open_scope("small");
    singa_tensor *x = VECTOR(scope, 1, 2);
    singa_tensor *large = mebibytes(scope, 8);
    int64_t in_use = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    CHECK(large && !singa_clone(scope, large));
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "memory");
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), in_use);
    CHECK_VALUES(scope, singa_neg(scope, x), -1, -2);
    singa_scope_destroy(scope);
}

/* The sort needs scratch, and the softmax decomposes. */
static singa_tensor *several_ops(singa_scope *scope, singa_tensor *x)
{
    return singa_softmax(scope, singa_log(scope, singa_sort(scope, x, 0, false, NULL)), 0);
}

static void memory_may_run_out_at_any_allocation(void)
{
    puppet *small = add_puppet("small", EXAMPLE_PLUGIN);
    int failures = 0;
    singa_status status = SINGA_ERROR_MEMORY;
    for (size_t limit = 0; status == SINGA_ERROR_MEMORY && limit < MEBIBYTE; limit += 128) {
        small->memory_limit = limit;
        singa_scope *scope = singa_scope_create("small");
        singa_tensor *x = VECTOR(scope, 3, 1);
        singa_tensor *y = several_ops(scope, x);
        singa_recording_begin(scope);
        singa_assign(scope, y, several_ops(scope, y));
        singa_plan *plan = singa_recording_end(scope, NULL);
        status = singa_replay(scope, plan);
        if (status == SINGA_OK)
            CHECK_VALUES(scope, y, 0.25F, 0.75F);
        failures += status != SINGA_OK;
        singa_plan_destroy(plan);
        singa_scope_destroy(scope);
        CHECK_EQUAL(small->live_handles + small->live_kernels + small->open_devices, 0);
    }
    CHECK_EQUAL(status, SINGA_OK);
    CHECK(failures > 2);
}

/* A failure is not a refusal: falling back would hide a broken driver. */
static void a_failing_prepare_is_reported(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    device->fails_to_prepare = SINGA_OP_SCAN;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 1, 2);
    CHECK(!singa_cumsum(scope, x, 0));
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "the puppet forgot its lines");
    device->fails_to_prepare = 0;
    CHECK_VALUES(scope, singa_cumsum(scope, x, 0), 1, 3);
    CHECK_RAN(scope, SINGA_OP_SCAN, "device", "strings");
    singa_scope_destroy(scope);
}

static void a_failing_run_is_reported(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    device->fails_to_run = SINGA_OP_SCAN;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 1, 2);
    CHECK(!singa_cumsum(scope, x, 0));
    CHECK_CONTAINS(singa_scope_error(scope), "scan");
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "a string snapped");

    singa_recording_begin(scope);
    singa_assign(scope, x, singa_cumsum(scope, x, 0));
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_EQUAL(singa_replay(scope, plan), SINGA_ERROR_BACKEND);
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "a string snapped");
    device->fails_to_run = 0;
    singa_replay(scope, plan);
    CHECK_VALUES(scope, x, 1, 3);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

/* The fault reaches the scope that caused it, once, and no other. */
static void check_fault(const char *backend)
{
    singa_scope *scope = singa_scope_create(backend);
    singa_scope *other = singa_scope_create(backend);
    singa_tensor *x = VECTOR(scope, 1, 2);
    singa_tensor *outside = singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), 2);
    singa_gather(scope, x, 0, outside);
    CHECK_EQUAL(singa_sync(other), SINGA_OK);
    CHECK_EQUAL(singa_sync(scope), SINGA_ERROR_ARGUMENT);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gather");
    CHECK_EQUAL(singa_sync(scope), SINGA_OK);

    singa_item(scope, singa_gather(scope, x, 0, outside));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gather");
    singa_scope_destroy(other);
    singa_scope_destroy(scope);
}

static void a_fault_is_read_at_sync(void)
{
    add_puppet("device", EXAMPLE_PLUGIN);
    check_fault("device");
}

static void a_fault_on_the_host_is_not_lost(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_GATHER;
    check_fault("device");
}

static singa_call pool_call(singa_op op, singa_tensor *const *inputs, singa_tensor **output)
{
    static const singa_pool_parameters two_by_two = {
        .window = {.image = {2, 4}, .kernel = {2, 2}, .stride = {2, 2}, .dilation = {1, 1}}};
    return (singa_call){
        .size = sizeof(singa_call),
        .op = op,
        .parameters = &two_by_two,
        .parameter_size = sizeof two_by_two,
        .input_count = op == SINGA_OP_POOL ? 1 : 2,
        .output_count = 1,
        .inputs = inputs,
        .outputs = output,
        .keep_state = op == SINGA_OP_POOL,
    };
}

/* Pools two images, and only then takes both gradients, each of which is y at the maxima. */
static void pool_and_back(singa_scope *scope, singa_tensor *images, singa_tensor *gradients)
{
    singa_tensor *x[2];
    singa_tensor *y[2] = {NULL, NULL};
    singa_tensor *states[2];
    for (int i = 0; i < 2; i++) {
        x[i] = singa_slice(scope, images, 0, i, i + 1, 1);
        singa_call forward = pool_call(SINGA_OP_POOL, &x[i], &y[i]);
        singa_apply(scope, &forward);
        states[i] = forward.state;
    }
    for (int i = 0; i < 2; i++) {
        singa_tensor *inputs[] = {y[i], x[i]};
        singa_tensor *dx = singa_slice(scope, gradients, 0, i, i + 1, 1);
        singa_call backward = pool_call(SINGA_OP_POOL_GRADIENT, inputs, &dx);
        backward.state = states[i];
        singa_apply(scope, &backward);
    }
}

static void check_pooling(singa_scope *scope, bool planned)
{
    singa_shape shape = SINGA_SHAPE(2, 1, 2, 4);
    singa_tensor *images = singa_tensor_from(
        scope, SINGA_FLOAT32, shape, FLOATS(5, 1, 2, 6, 3, 4, 1, 2, 1, 2, 3, 4, 2, 7, 8, 1));
    singa_tensor *gradients = singa_full(scope, SINGA_FLOAT32, shape, -1);
    if (planned)
        singa_recording_begin(scope);
    pool_and_back(scope, images, gradients);
    if (planned) {
        singa_plan_options options = SINGA_PLAN_DEFAULTS;
        options.poison = true;
        singa_plan *plan = singa_recording_end(scope, &options);
        singa_replay(scope, plan);
        singa_plan_destroy(plan);
    }
    CHECK_VALUES(scope, singa_select(scope, gradients, 0, 0), 5, 0, 0, 6, 0, 0, 0, 0);
    CHECK_VALUES(scope, singa_select(scope, gradients, 0, 1), 0, 0, 0, 0, 0, 7, 8, 0);
}

static void a_gradient_gets_its_forward_kernel_and_state(void)
{
    puppet *host = add_puppet("host", CPU_PLUGIN);
    singa_scope *scope = open_scope("host");
    check_pooling(scope, false);
    check_pooling(scope, true);
    CHECK_RAN(scope, SINGA_OP_POOL, "host", "strings");
    CHECK_RAN(scope, SINGA_OP_POOL_GRADIENT, "host", "strings");
    CHECK_EQUAL(host->paired_runs, 4);
    singa_scope_destroy(scope);
}

static void a_gradient_follows_its_forward_to_the_fallback(void)
{
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    leaning->fallback = "cpu";
    leaning->declined = SINGA_OP_POOL;
    singa_scope *scope = open_scope("leaning");
    check_pooling(scope, false);
    check_pooling(scope, true);
    CHECK_RAN(scope, SINGA_OP_POOL, "cpu", NULL);
    CHECK_RAN(scope, SINGA_OP_POOL_GRADIENT, "cpu", NULL);
    singa_scope_destroy(scope);
}

static void a_gradient_follows_its_forward_into_decomposition(void)
{
    add_puppet("host", CPU_PLUGIN)->declined = SINGA_OP_POOL;
    singa_scope *scope = open_scope("host");
    check_pooling(scope, false);
    check_pooling(scope, true);
    CHECK(!row_of(scope, SINGA_OP_POOL));
    CHECK(!row_of(scope, SINGA_OP_POOL_GRADIENT));
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_HOST_FALLBACKS), 0);
    singa_scope_destroy(scope);
}

static void the_device_closes_with_its_last_user(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    singa_scope *first = open_scope("device");
    singa_scope *second = open_scope("device");
    singa_tensor *kept = singa_retain(several_ops(first, VECTOR(first, 3, 1)));
    singa_recording_begin(second);
    singa_assign(second, kept, singa_neg(second, kept));
    singa_plan *plan = singa_recording_end(second, NULL);
    singa_scope_destroy(first);
    singa_scope_destroy(second);
    CHECK_EQUAL(device->open_devices, 1);

    singa_scope *later = open_scope("device");
    singa_replay(later, plan);
    CHECK_VALUES(later, kept, -0.25F, -0.75F);
    singa_scope_destroy(later);
    singa_plan_destroy(plan);
    CHECK(device->open_devices == 1 && device->live_handles > 0);

    singa_release(kept);
    CHECK_EQUAL(device->open_devices, 0);
    CHECK_EQUAL(device->live_handles, 0);
    CHECK_EQUAL(device->live_kernels, 0);
    check_works("device", "device");
}

static void the_kernel_cache_is_bounded(void)
{
    enum { SHAPES = 10000 };
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    singa_scope *scope = singa_scope_create("device");
    for (int i = 0; i < SHAPES; i++) {
        CHECK(singa_zeros(scope, SINGA_UINT8, SINGA_SHAPE(1 + i / 100, 1 + i % 100)) != NULL);
        singa_scope_reset(scope);
    }
    CHECK(device->offers[SINGA_OP_FILL] > SHAPES / 2);
    CHECK(device->live_kernels < SHAPES / 2);
    singa_scope_destroy(scope);
}

static void gradients_flow_back_across_devices(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    singa_scope *far = singa_scope_create("device");
    singa_scope *near = singa_scope_create("cpu");
    singa_tensor *x = VECTOR(far, 1, 2, 3);
    singa_set_requires_grad(far, x, true);

    singa_tensor *moved = singa_to_device(near, singa_slice(far, singa_mul(far, x, x), 0, 1, 3, 1));
    singa_tensor *weighted = singa_mul(near, moved, VECTOR(near, 10, 100));
    singa_tensor *loss = singa_add(near, singa_sum(near, weighted, SINGA_ALL_AXES, false),
                                   singa_select(near, singa_to_device(near, x), 0, 0));
    int before = device->offers[SINGA_OP_POINTWISE];
    singa_backward(near, loss);
    CHECK_OK(near);
    CHECK_VALUES(far, singa_grad(x), 1, 40, 600);
    CHECK(device->offers[SINGA_OP_POINTWISE] > before);

    loss = singa_to_device(near, singa_sum(far, singa_mul(far, x, x), SINGA_ALL_AXES, false));
    singa_write(far, x, FLOATS(0, 0, 0), 3 * sizeof(float));
    singa_backward(near, loss);
    CHECK_FAILS(near, SINGA_ERROR_STATE, "through mul: the saved input [3] was overwritten");
    singa_scope_destroy(near);
    singa_scope_destroy(far);
    CHECK_EQUAL(device->live_kernels, 0);
}

int main(void)
{
    RUN_ALONE(a_full_device_gets_the_cache_back);
    RUN_ALONE(running_out_of_memory_is_a_clean_error);
    RUN_ALONE(memory_may_run_out_at_any_allocation);
    RUN_ALONE(a_failing_prepare_is_reported);
    RUN_ALONE(a_failing_run_is_reported);
    RUN_ALONE(a_fault_is_read_at_sync);
    RUN_ALONE(a_fault_on_the_host_is_not_lost);
    RUN_ALONE(a_gradient_gets_its_forward_kernel_and_state);
    RUN_ALONE(a_gradient_follows_its_forward_to_the_fallback);
    RUN_ALONE(a_gradient_follows_its_forward_into_decomposition);
    RUN_ALONE(the_device_closes_with_its_last_user);
    RUN_ALONE(gradients_flow_back_across_devices);
    RUN_ALONE(the_kernel_cache_is_bounded);
    return tap_finish();
}
