/* How the plugin runs: packed weights, threads, and the settings that it refuses. */
#include "harness.h"

#include <singa/extend.h>

#include <omp.h>
#include <pthread.h>
#include <string.h>

enum { CALLERS = 4, ROUNDS = 30, RESULT_COUNT = 16 * 16 * 3 * 3 };

static int primitives_for_conv(singa_tensor *x, singa_tensor *weight)
{
    int before = primitives_run;
    singa_tensor *y = singa_conv2d(scope, x, weight, NULL, NULL);
    int count = primitives_run - before;
    CHECK_ARRAY(y, read_array(singa_conv2d(scope, wide(x), wide(weight), NULL, NULL)), 1e-5);
    return count;
}

/* The core keeps a packed copy from the second time that it meets the same values. */
static void weights_are_packed_once_and_again_after_a_write(void)
{
    singa_tensor *x = image(SINGA_SHAPE(2, 16, 8, 8));
    singa_tensor *larger = image(SINGA_SHAPE(3, 16, 8, 8));
    singa_tensor *weight = noise(SINGA_SHAPE(16, 16, 3, 3));
    for (int write = 0; write < 2; write++) {
        for (int run = 0; run < 5; run++)
            CHECK_EQUAL(primitives_for_conv(x, weight), run < 2 ? 2 : 1);
        CHECK_EQUAL(primitives_for_conv(larger, weight), 1);
        singa_assign(scope, weight, noise(SINGA_SHAPE(16, 16, 3, 3)));
    }
}

/* Transposed, the same bytes must be packed apart. */
static void another_view_of_the_weights_has_its_own_packing(void)
{
    singa_tensor *x = image(SINGA_SHAPE(2, 16, 8, 8));
    singa_tensor *weight = noise(SINGA_SHAPE(16, 16, 3, 3));
    singa_tensor *transposed = singa_transpose(scope, weight, 0, 1);
    for (int run = 0; run < 3; run++) {
        CHECK_EQUAL(primitives_for_conv(x, weight), run < 2 ? 2 : 1);
        CHECK_EQUAL(primitives_for_conv(x, transposed), run < 2 ? 2 : 1);
    }
}

static void it_uses_its_own_thread_count_and_leaves_the_callers(void)
{
    omp_set_num_threads(7);
    omp_set_dynamic(true);
    for (int threads = 1; threads <= 3; threads += 2) {
        reopen_with("SINGA_THREADS", threads == 1 ? "1" : "3");
        primitives_for_conv(image(SINGA_SHAPE(2, 16, 8, 8)), noise(SINGA_SHAPE(16, 16, 3, 3)));
        CHECK_EQUAL(threads_offered, threads);
        CHECK_EQUAL(omp_get_max_threads(), 7);
        CHECK(omp_get_dynamic());
    }
    omp_set_dynamic(false);
}

/* A weight gradient's threads meet at a barrier, and add up their shares in the scratchpad. */
typedef struct caller {
    singa_tensor *operands[2];
    uint32_t expected[RESULT_COUNT]; /* the bits of floats */
    int matches;
} caller;

static singa_status compute(singa_scope *own, caller *subject, uint32_t *result)
{
    singa_conv_parameters parameters = {.groups = 1,
                                        .window = {{8, 8}, {3, 3}, {1, 1}, .dilation = {1, 1}}};
    singa_tensor *gradient = singa_apply_one(own, SINGA_OP_CONV_WEIGHT_GRADIENT, &parameters,
                                             sizeof parameters, subject->operands, 2);
    return singa_read(own, gradient, result, sizeof subject->expected);
}

static void *repeat(void *context)
{
    caller *subject = context;
    singa_scope *own = singa_scope_create("onednn");
    uint32_t result[RESULT_COUNT];
    for (int round = 0; round < ROUNDS && compute(own, subject, result) == SINGA_OK; round++)
        subject->matches += memcmp(result, subject->expected, sizeof result) == 0;
    singa_scope_destroy(own);
    return NULL;
}

static caller *prepare_callers(void)
{
    caller *callers = allocate(choices, CALLERS, sizeof *callers);
    for (caller *next = callers; next < callers + CALLERS; next++) {
        next->operands[0] = image(SINGA_SHAPE(8, 16, 6, 6));
        next->operands[1] = image(SINGA_SHAPE(8, 16, 8, 8));
        compute(scope, next, next->expected);
    }
    CHECK_RAN(SINGA_OP_CONV_WEIGHT_GRADIENT, "onednn");
    return callers;
}

static void threads_share_a_kernel_and_get_the_same_bits(void)
{
    caller *callers = prepare_callers();
    int64_t kernels = singa_scope_statistic(scope, SINGA_KERNELS_PREPARED);
    pthread_t threads[CALLERS];
    for (int index = 0; index < CALLERS; index++)
        CHECK_EQUAL(pthread_create(&threads[index], NULL, repeat, &callers[index]), 0);
    for (int index = 0; index < CALLERS; index++) {
        pthread_join(threads[index], NULL);
        CHECK_EQUAL(callers[index].matches, ROUNDS);
    }
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_KERNELS_PREPARED), kernels);
}

static void it_can_be_called_inside_an_openmp_region(void)
{
    caller *callers = prepare_callers();
#pragma omp parallel for num_threads(2)
    for (int index = 0; index < CALLERS; index++)
        repeat(&callers[index]);
    for (int index = 0; index < CALLERS; index++)
        CHECK_EQUAL(callers[index].matches, ROUNDS);
}

static void it_refuses_a_library_on_another_runtime(void)
{
    fakes_runtime = true;
    singa_scope *refused = singa_scope_create("onednn");
    fakes_runtime = false;
    CHECK_CONTAINS(singa_scope_error(refused), "does not use the OpenMP runtime");
    singa_scope_destroy(refused);
}

int main(void)
{
    RUN_ON_ONEDNN(weights_are_packed_once_and_again_after_a_write);
    RUN_ON_ONEDNN(another_view_of_the_weights_has_its_own_packing);
    RUN_ON_ONEDNN(it_uses_its_own_thread_count_and_leaves_the_callers);
    RUN_ON_ONEDNN(threads_share_a_kernel_and_get_the_same_bits);
    RUN_ON_ONEDNN(it_can_be_called_inside_an_openmp_region);
    RUN_ON_ONEDNN(it_refuses_a_library_on_another_runtime);
    return tap_finish();
}
