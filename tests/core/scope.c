/* Scopes, ownership, the allocator, the kernel cache, the profile and the settings. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t bytes_in_use(const singa_scope *scope)
{
    return singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
}

static void unwinding_frees_all_but_what_is_kept(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    int64_t at_start = bytes_in_use(scope);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1024), 2);
    singa_tensor *y = singa_scope_unwind(scope, mark, singa_neg(scope, singa_mul(scope, x, x)));
    CHECK_EQUAL(bytes_in_use(scope) - at_start, 4096);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) - at_start >= 3 * 4096);

    singa_retain(y);
    singa_scope_destroy(scope);
    scope = singa_scope_create("cpu");
    CHECK_NEAR(singa_item(scope, singa_select(scope, y, 0, -1)), -4, 0);
    singa_release(y);
    singa_scope_reset(scope);
    CHECK_EQUAL(bytes_in_use(scope), at_start);
    singa_scope_destroy(scope);
}

static void the_first_error_stays_until_cleared(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3));
    CHECK(!singa_sum(scope, singa_relu(scope, singa_matmul(scope, x, x)), SINGA_AXES(7), false));
    CHECK(!singa_exp(scope, x));
    singa_fail_context(scope, "layer %d", 3);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "layer 3: matmul: cannot multiply [2, 3] by [2, 3]");
    CHECK(singa_exp(scope, x));
    CHECK(!singa_exp(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "exp: a tensor argument is NULL");

    CHECK(!singa_exp(NULL, x));
    CHECK_EQUAL(singa_scope_status(NULL), SINGA_ERROR_MEMORY);
    singa_scope_destroy(scope);
}

static void a_literal_behaves_as_a_python_number(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *tenth = singa_scalar(scope, 0.1);
    singa_tensor *half_precision = singa_full(scope, SINGA_FLOAT16, SINGA_SHAPE(1), 0.1);
    CHECK_NEAR(singa_item(scope, singa_eq(scope, half_precision, tenth)), 1, 0);
    singa_tensor *one = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(1), 1);
    CHECK_NEAR(singa_item(scope, singa_mul(scope, one, singa_neg(scope, tenth))), -0.1, 0);

    singa_tensor *count = singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), 3);
    singa_tensor *two = singa_cast(scope, singa_scalar(scope, 2), SINGA_FLOAT32);
    CHECK_EQUAL(singa_tensor_dtype(singa_mul(scope, count, two)), SINGA_FLOAT32);
    CHECK_OK(scope);
    singa_scope_destroy(scope);
}

static void freed_blocks_are_reused_and_trimmed(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(100000));
    singa_scope_reset(scope);
    int64_t device_allocations = singa_scope_statistic(scope, SINGA_DEVICE_ALLOCATIONS);
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(99999));
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_DEVICE_ALLOCATIONS), device_allocations);
    singa_scope_reset(scope);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_CACHED) >= 100000);
    singa_scope_trim(scope);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_BYTES_CACHED), 0);

    for (int trial = 0; trial < 200; trial++) {
        int64_t before = bytes_in_use(scope);
        int64_t bytes = tap_random_between(256, INT64_C(1) << tap_random_between(8, 22));
        singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(bytes));
        int64_t taken = bytes_in_use(scope) - before;
        CHECK(taken >= bytes && taken <= bytes + bytes / 8);
        singa_scope_reset(scope);
    }
    singa_scope_destroy(scope);
}

static void ever_larger_tensors_do_not_pile_up(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    for (int64_t bytes = 1 << 20; bytes < 64 << 20; bytes += bytes / 7) {
        singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(bytes));
        singa_scope_reset(scope);
        CHECK(singa_scope_statistic(scope, SINGA_BYTES_CACHED) < 4 * bytes + (64 << 20));
    }
    singa_scope_destroy(scope);
}

static void a_plan_survives_the_eviction_of_its_kernels(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    singa_tensor *other = singa_zeros(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    singa_recording_begin(scope);
    singa_assign(scope, x, singa_exp(scope, x));
    singa_plan *plan = singa_recording_end(scope, NULL);

    singa_neg(scope, other);
    int64_t prepared = singa_scope_statistic(scope, SINGA_KERNELS_PREPARED);
    singa_neg(scope, other);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_KERNELS_PREPARED), prepared);
    for (int value = 1; value <= 5000; value++)
        singa_scalar(scope, value);
    prepared = singa_scope_statistic(scope, SINGA_KERNELS_PREPARED);
    singa_neg(scope, other);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_KERNELS_PREPARED), prepared + 1);

    singa_replay(scope, plan);
    CHECK_NEAR(singa_item(scope, x), 1, 0);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

static void the_profile_names_plugin_and_implementation(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(3, 3));
    singa_profile_start(scope);
    singa_matmul(scope, singa_matmul(scope, x, x), x);
    singa_profile_stop(scope);
    singa_exp(scope, x);
    const singa_profile_row *row = singa_profile_at(scope, 0);
    if (CHECK(row && !singa_profile_at(scope, 1))) {
        CHECK_CONTAINS(row->op, "matmul");
        CHECK_CONTAINS(row->plugin, "cpu");
        CHECK_CONTAINS(row->operands, "[3, 3] [3, 3] -> [3, 3]");
        CHECK(row->implementation[0] && row->calls == 2);
    }
    singa_scope_destroy(scope);
}

static void options_of_other_versions_are_merged(void)
{
    struct options {
        size_t size;
        int64_t old_field;
        int64_t new_field;
    };
    const size_t old_size = offsetof(struct options, new_field);
    singa_scope *scope = singa_scope_create("none");

    struct options library = {sizeof library, 1, 2};
    singa_merge_options(scope, &library, &(struct options){old_size, 0, 9});
    CHECK(library.old_field == 0 && library.new_field == 2);

    library = (struct options){old_size, 1, 2};
    singa_merge_options(scope, &library, &(struct options){sizeof library, 5, 0});
    CHECK(library.old_field == 5 && library.new_field == 2);
    CHECK_OK(scope);
    singa_merge_options(scope, &library, &(struct options){sizeof library, 5, 1});
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "upgrade");
    singa_merge_options(scope, &library, &(struct options){0});
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "DEFAULTS");
    singa_scope_destroy(scope);
}

static void the_backend_none_holds_tensors_and_runs_nothing(void)
{
    singa_scope *none = singa_scope_create("none");
    singa_scope *cpu = singa_scope_create("cpu");
    const double value = 0.1;
    singa_tensor *x = singa_tensor_from(none, SINGA_FLOAT64, SINGA_SHAPE(1), &value);
    CHECK_NEAR(singa_item(none, x), value, 0);
    singa_exp(none, x);
    CHECK_FAILS(none, SINGA_ERROR_UNSUPPORTED, "backend none has no kernel");
    singa_exp(cpu, x);
    CHECK_FAILS(cpu, SINGA_ERROR_ARGUMENT, "is on none:0, but the scope is on cpu:0");
    singa_scope_destroy(cpu);
    singa_scope_destroy(none);
}

static int threads_given(const char *variable)
{
    setenv("SINGA_THREADS", variable, 1);
    singa_scope *scope = singa_scope_create("cpu");
    int threads = singa_scope_threads(scope);
    if (!threads)
        CHECK_CONTAINS(singa_scope_error(scope), "SINGA_THREADS");
    singa_scope_destroy(scope);
    unsetenv("SINGA_THREADS");
    return threads;
}

static void threads_follow_the_call_and_then_the_variable(void)
{
    CHECK(threads_given("") >= 1);
    CHECK_EQUAL(threads_given("3"), 3);
    CHECK_EQUAL(threads_given("0"), 0);
    CHECK_EQUAL(threads_given("two"), 0);
    CHECK_EQUAL(threads_given("99999999999"), 0);
    singa_set_threads(5);
    CHECK_EQUAL(threads_given("3"), 5);
    singa_set_threads(0);
}

static void a_call_without_its_arrays_is_refused(void)
{
    singa_scope *scope = singa_scope_create("cpu");
    CHECK(!singa_apply_one(scope, SINGA_OP_COPY, NULL, 0, NULL, 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "copy: the array of inputs or of outputs is NULL");

    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1));
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_COPY,
                       .inputs = &x,
                       .input_count = 1,
                       .output_count = 1};
    singa_apply(scope, &call);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "copy: the array of inputs or of outputs is NULL");
    singa_scope_destroy(scope);
}

static void the_headers_and_the_library_have_one_version(void)
{
    char version[64];
    snprintf(version, sizeof version, "%d.%d.%d", SINGA_VERSION_MAJOR, SINGA_VERSION_MINOR,
             SINGA_VERSION_PATCH);
    CHECK(strcmp(singa_version(), version) == 0);
}

static void backends_are_not_listed_to_nobody(void)
{
    CHECK_EQUAL(singa_list_backends(NULL, NULL), SINGA_ERROR_ARGUMENT);
}

int main(void)
{
    RUN(backends_are_not_listed_to_nobody);
    RUN(the_headers_and_the_library_have_one_version);
    RUN(a_call_without_its_arrays_is_refused);
    RUN(unwinding_frees_all_but_what_is_kept);
    RUN(the_first_error_stays_until_cleared);
    RUN(a_literal_behaves_as_a_python_number);
    RUN(freed_blocks_are_reused_and_trimmed);
    RUN(ever_larger_tensors_do_not_pile_up);
    RUN(a_plan_survives_the_eviction_of_its_kernels);
    RUN(the_profile_names_plugin_and_implementation);
    RUN(options_of_other_versions_are_merged);
    RUN(the_backend_none_holds_tensors_and_runs_nothing);
    RUN(threads_follow_the_call_and_then_the_variable);
    return tap_finish();
}
