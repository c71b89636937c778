/* What the core does with a plugin's packing, timer and capture extensions. */
#include "../support/tap.h"
#include "extended.h"

#include <singa/extend.h>
#include <singa/ops.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static extended *plugin;
static singa_scope *scope;
static singa_tensor *x;
static singa_tensor *weight;

static singa_tensor *matrix(singa_scope *owner, float a, float b, float c, float d)
{
    return singa_tensor_from(owner, SINGA_FLOAT32, SINGA_SHAPE(2, 2), (float[]){a, b, c, d});
}

static void set_weight(float corner)
{
    singa_write(scope, weight, (float[]){corner, 2, 3, 4}, 4 * sizeof(float));
}

/* With x = [1, 10; 0, 0], the first value of x weight is weight[0, 0] + 10 weight[1, 0]. */
static double first_of(singa_scope *owner, singa_tensor *y)
{
    float values[4] = {0};
    singa_read(owner, y, values, sizeof values);
    return values[0];
}

static void check_product(singa_tensor *b, double expected)
{
    singa_mark mark = singa_scope_mark(scope);
    CHECK_NEAR(first_of(scope, singa_matmul(scope, x, b)), expected, 0);
    singa_scope_unwind(scope, mark, NULL);
}

static void run_test(const char *name, void (*test)(void))
{
    *plugin = (extended){.packed_input = 1};
    scope = singa_scope_create("extended");
    x = matrix(scope, 1, 10, 0, 0);
    weight = matrix(scope, 1, 2, 3, 4);
    tap_run(name, test);
    singa_scope_destroy(scope);
}
#define RUN_TEST(test) run_test(#test, test)

/* ---- Packing ---- */

static void an_unchanged_weight_stays_packed_until_it_is_written(void)
{
    for (int round = 0; round < 5; round++)
        check_product(weight, 31);
    CHECK_EQUAL(plugin->packs, 2);
    set_weight(5);
    for (int round = 0; round < 5; round++)
        check_product(weight, 35);
    CHECK_EQUAL(plugin->packs, 4);
    singa_assign(scope, singa_slice(scope, weight, 0, 1, 2, 1), singa_scalar(scope, 7));
    check_product(weight, 75);
    CHECK_OK(scope);
}

static void each_layout_of_a_weight_has_its_own_copy(void)
{
    singa_tensor *transposed = singa_transpose(scope, weight, 0, 1);
    for (int round = 0; round < 4; round++) {
        check_product(weight, 31);
        check_product(transposed, 21);
    }
    CHECK_EQUAL(plugin->packs, 4);
}

static void only_an_unchanged_weight_holds_memory_and_only_while_it_lives(void)
{
    check_product(weight, 31);
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    for (int round = 0; round < 3; round++) {
        set_weight((float)round);
        check_product(weight, 30 + round);
    }
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), before);

    /* The second round's weight gets the address of the first. */
    for (int round = 0; round < 2; round++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *other = matrix(scope, (float)round, 0, 0, 0);
        for (int use = 0; use < 3; use++)
            check_product(other, round);
        singa_scope_unwind(scope, mark, NULL);
        CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_IN_USE), before);
    }
}

static void memory_that_the_caller_can_write_is_always_packed_afresh(void)
{
    static float values[] = {1, 2, 3, 4};
    singa_tensor *wrapped =
        singa_tensor_wrap(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 2), NULL, values, NULL, NULL);
    check_product(weight, 31);
    check_product(weight, 31);
    float *exposed = singa_tensor_data(scope, weight);
    for (int round = 0; round < 4; round++) {
        values[0] = exposed[0] = (float)round;
        check_product(wrapped, 30 + round);
        check_product(weight, 30 + round);
    }
}

/* The cpu plugin has a part in these two plans, which keeps them from being captured. */
static void a_plan_keeps_a_constant_weight_packed(void)
{
    singa_recording_begin(scope);
    singa_tensor *y =
        singa_retain(singa_exp(scope, singa_neg(scope, singa_matmul(scope, x, weight))));
    singa_plan *plan = singa_recording_end(scope, NULL);
    for (int round = 0; round < 5; round++)
        singa_replay(scope, plan);
    CHECK_EQUAL(plugin->packs, 2);
    set_weight(-30);
    singa_replay(scope, plan);
    CHECK_NEAR(first_of(scope, y), 1, 1e-6);
    CHECK_EQUAL(plugin->captures, 0);
    singa_plan_destroy(plan);
    singa_release(y);
}

static void a_plan_sees_its_own_writes_to_a_weight(void)
{
    singa_recording_begin(scope);
    singa_tensor *y[3];
    for (int use = 0; use < 3; use++) {
        singa_assign(scope, weight, singa_add(scope, weight, singa_scalar(scope, 1)));
        y[use] = singa_retain(singa_matmul(scope, x, weight));
    }
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    for (int use = 0; use < 3; use++) {
        CHECK_NEAR(first_of(scope, y[use]), 31 + 11 * (use + 1), 0);
        singa_release(y[use]);
    }
    singa_plan_destroy(plan);
}

static void *multiply_often(void *wrong_results)
{
    singa_scope *own = singa_scope_create("extended");
    for (int round = 0; round < 200; round++)
        *(atomic_int *)wrong_results += first_of(own, singa_matmul(own, x, weight)) != 31;
    singa_scope_destroy(own);
    return NULL;
}

static void threads_share_one_packed_copy(void)
{
    pthread_t threads[8];
    atomic_int wrong_results = 0;
    for (int index = 0; index < 8; index++)
        pthread_create(&threads[index], NULL, multiply_often, &wrong_results);
    for (int index = 0; index < 8; index++)
        pthread_join(threads[index], NULL);
    CHECK_EQUAL(wrong_results, 0);
    CHECK_EQUAL(plugin->packs, 2);
}

static void a_failed_packing_is_reported_and_not_kept(void)
{
    check_product(weight, 31);
    plugin->fails_to_pack = true;
    singa_matmul(scope, x, weight);
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "packing failed: the box is torn");
    plugin->fails_to_pack = false;
    check_product(weight, 31);
}

static void packing_an_absent_input_is_refused(void)
{
    plugin->packed_input = SINGA_INPUT_BIAS;
    singa_matmul(scope, x, weight);
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "packs input 2, which is absent");
}

/* ---- The timer, and TF32 ---- */

static void the_profile_reads_the_timer_for_the_plugins_own_kernels(void)
{
    singa_profile_start(scope);
    singa_exp(scope, singa_matmul(scope, singa_matmul(scope, x, weight), weight));
    if (CHECK(singa_profile_at(scope, 1))) {
        CHECK_NEAR(singa_profile_at(scope, 0)->seconds, 2 * EXTENDED_SECONDS, 0);
        CHECK(singa_profile_at(scope, 1)->seconds != EXTENDED_SECONDS);
    }
    plugin->fails_to_pack = true;
    singa_matmul(scope, weight, x);
    CHECK_FAILS(scope, SINGA_ERROR_BACKEND, "the box is torn");
    CHECK_EQUAL(plugin->live_timers, 0);
}

static void tf32_is_allowed_only_on_request(void)
{
    check_product(weight, 31);
    CHECK_EQUAL(plugin->tf32_requests, 0);
    CHECK(!singa_set_tf32(scope, true));
    check_product(weight, 31);
    CHECK_EQUAL(plugin->tf32_requests, 1);
}

static void a_call_widened_from_bfloat16_allows_tf32(void)
{
    singa_set_autocast(scope, SINGA_FLOAT16);
    CHECK_NEAR(first_of(scope, singa_cast(scope, singa_matmul(scope, x, weight), SINGA_FLOAT32)),
               31, 0);
    CHECK_EQUAL(plugin->tf32_requests, 0);
    singa_set_autocast(scope, SINGA_BFLOAT16);
    CHECK_NEAR(first_of(scope, singa_cast(scope, singa_matmul(scope, x, weight), SINGA_FLOAT32)),
               31, 0);
    CHECK_EQUAL(plugin->tf32_requests, 1);
}

/* ---- Capture ---- */

/* y = x weight weight, whose first value is (w + 30) w + 126 for weight[0, 0] = w. */
static singa_plan *record_products(singa_tensor **y)
{
    singa_recording_begin(scope);
    *y = singa_retain(singa_matmul(scope, singa_matmul(scope, x, weight), weight));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_release(singa_scope_hold(scope, *y));
    return plan;
}

static void check_replay(singa_scope *runner, singa_plan *plan, singa_tensor *y, int corner)
{
    set_weight((float)corner);
    singa_replay(runner, plan);
    CHECK_NEAR(first_of(runner, y), (corner + 30) * corner + 126, 0);
    CHECK_OK(runner);
}

static void a_plan_is_one_launch_from_its_second_replay(void)
{
    singa_tensor *y;
    singa_plan *plan = record_products(&y);
    for (int round = 0; round < 5; round++)
        check_replay(scope, plan, y, round);
    CHECK_EQUAL(plugin->direct_runs, 2);
    CHECK_EQUAL(plugin->captures, 1);
    CHECK_EQUAL(plugin->launches, 4);

    singa_profile_start(scope);
    check_replay(scope, plan, y, 9);
    CHECK_EQUAL(plugin->direct_runs, 4);
    singa_plan_destroy(plan);
    CHECK_EQUAL(plugin->live_graphs, 0);
}

static void a_graph_is_made_anew_for_another_arena(void)
{
    singa_tensor *y;
    singa_plan *plan = record_products(&y);
    singa_scope *other = singa_scope_create("extended");
    for (int round = 0; round < 4; round++)
        check_replay(round < 2 ? scope : other, plan, y, round);
    singa_scope_destroy(other);
    singa_scope_trim(scope);
    for (int round = 0; round < 2; round++)
        check_replay(scope, plan, y, round);
    CHECK_EQUAL(plugin->captures, 3);
    CHECK_EQUAL(plugin->live_graphs, 1);
    singa_plan_destroy(plan);
}

/* The allocator tends to give a freed handle out again, which on a device means other memory. */
static void a_graph_is_made_anew_when_its_arena_has_been_freed(void)
{
    enum { TRIMS = 8 };
    singa_tensor *y;
    singa_plan *plan = record_products(&y);
    singa_replay(scope, plan);
    for (int round = 0; round < TRIMS; round++) {
        singa_scope_trim(scope);
        check_replay(scope, plan, y, round);
    }
    CHECK_EQUAL(plugin->captures, TRIMS);
    singa_plan_destroy(plan);
}

static void a_plan_that_cannot_be_captured_still_runs(void)
{
    plugin->fails_to_capture = true;
    singa_tensor *y;
    singa_plan *plan = record_products(&y);
    for (int round = 0; round < 4; round++)
        check_replay(scope, plan, y, round);
    CHECK_EQUAL(plugin->captures, 1);
    CHECK_EQUAL(plugin->direct_runs, 8);
    singa_plan_destroy(plan);
}

static void a_graph_reports_a_bad_index(void)
{
    singa_tensor *index = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(2), (int64_t[]){0, 3});
    singa_tensor *values = singa_flatten(scope, weight, 0);
    singa_recording_begin(scope);
    singa_tensor *y = singa_retain(singa_gather(scope, values, 0, index));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_replay(scope, plan);
    CHECK_OK(scope);
    singa_write(scope, index, (int64_t[]){0, 4}, 2 * sizeof(int64_t));
    singa_replay(scope, plan);
    CHECK_EQUAL(plugin->launches, 1);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "gather");
    singa_plan_destroy(plan);
    singa_release(y);
}

int main(void)
{
    setenv("SINGA_PLUGIN_PATH", PLUGIN_FOLDER, 1);
    void *library = dlopen(PLUGIN_FOLDER "/singa-extended.so", RTLD_NOW);
    plugin = library ? dlsym(library, "controls") : NULL;
    if (!plugin)
        return EXIT_FAILURE;
    RUN_TEST(an_unchanged_weight_stays_packed_until_it_is_written);
    RUN_TEST(each_layout_of_a_weight_has_its_own_copy);
    RUN_TEST(only_an_unchanged_weight_holds_memory_and_only_while_it_lives);
    RUN_TEST(memory_that_the_caller_can_write_is_always_packed_afresh);
    RUN_TEST(a_plan_keeps_a_constant_weight_packed);
    RUN_TEST(a_plan_sees_its_own_writes_to_a_weight);
    RUN_TEST(threads_share_one_packed_copy);
    RUN_TEST(a_failed_packing_is_reported_and_not_kept);
    RUN_TEST(packing_an_absent_input_is_refused);
    RUN_TEST(the_profile_reads_the_timer_for_the_plugins_own_kernels);
    RUN_TEST(tf32_is_allowed_only_on_request);
    RUN_TEST(a_call_widened_from_bfloat16_allows_tf32);
    RUN_TEST(a_plan_is_one_launch_from_its_second_replay);
    RUN_TEST(a_graph_is_made_anew_for_another_arena);
    RUN_TEST(a_graph_is_made_anew_when_its_arena_has_been_freed);
    RUN_TEST(a_plan_that_cannot_be_captured_still_runs);
    RUN_TEST(a_graph_reports_a_bad_index);
    return tap_finish();
}
