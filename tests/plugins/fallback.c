/* Where an op runs when a plugin cannot take it as it comes: each step of the fallback order, and
 * the version rules that decide what a plugin is offered. */
#include "stage.h"

#include <stdlib.h>
#include <string.h>

static int warning_count;
static text last_warning;

static void note_warning(void *user, singa_log_level level, const char *message)
{
    (void)user;
    if (level != SINGA_LOG_WARNING)
        return;
    warning_count++;
    last_warning = format("%s", message);
}

static int64_t host_fallbacks(const singa_scope *scope)
{
    return singa_scope_statistic(scope, SINGA_HOST_FALLBACKS);
}

/* [[1, 2, 3], [4, 5, 6]] */
static singa_tensor *matrix(singa_scope *scope)
{
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
}

static singa_tensor *sorted(singa_scope *scope, singa_tensor *x)
{
    return singa_sort(scope, x, -1, false, NULL);
}

static singa_tensor *scan(singa_scope *scope, singa_scan_parameters parameters)
{
    singa_tensor *x = VECTOR(scope, 1, 2, 4);
    return singa_apply_one(scope, SINGA_OP_SCAN, &parameters, sizeof parameters, &x, 1);
}

static void a_native_kernel_takes_strided_operands_as_they_are(void)
{
    add_puppet("device", EXAMPLE_PLUGIN);
    singa_scope *scope = open_scope("device");
    singa_tensor *x = matrix(scope);
    singa_tensor *y = singa_matmul(scope, x, singa_transpose(scope, x, 0, 1));
    CHECK_RAN(scope, SINGA_OP_MATMUL, "device", "strings");
    CHECK(!singa_profile_at(scope, 1));
    CHECK_VALUES(scope, y, 14, 32, 32, 77);
    singa_scope_destroy(scope);
}

static void check_layout_copy(const char *backend)
{
    singa_scope *scope = open_scope(backend);
    singa_tensor *x = matrix(scope);
    singa_tensor *y = singa_matmul(scope, x, singa_transpose(scope, x, 0, 1));
    CHECK_RAN(scope, SINGA_OP_COPY, backend, "strings");
    CHECK_VALUES(scope, y, 14, 32, 32, 77);

    singa_tensor *wide = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 4));
    singa_tensor *output = singa_slice(scope, wide, 1, 1, 4, 2);
    singa_matmul_parameters parameters = {0};
    singa_apply(scope,
                &(singa_call){.size = sizeof(singa_call),
                              .op = SINGA_OP_MATMUL,
                              .parameters = &parameters,
                              .parameter_size = sizeof parameters,
                              .input_count = 2,
                              .output_count = 1,
                              .inputs = (singa_tensor *[]){x, singa_transpose(scope, x, 0, 1)},
                              .outputs = &output});
    CHECK_VALUES(scope, wide, 0, 14, 0, 32, 0, 32, 0, 77);
    CHECK_RAN(scope, SINGA_OP_MATMUL, backend, "strings");
    CHECK_EQUAL(host_fallbacks(scope), 0);
    singa_scope_destroy(scope);
}

static void a_layout_copy_comes_before_the_host(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->dense_products_only = true;
    check_layout_copy("device");
}

static void the_fallback_plugin_comes_before_a_layout_copy(void)
{
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    leaning->fallback = "cpu";
    leaning->dense_products_only = true;
    singa_scope *scope = open_scope("leaning");
    singa_tensor *x = matrix(scope);
    singa_tensor *y = singa_matmul(scope, x, singa_transpose(scope, x, 0, 1));
    CHECK_RAN(scope, SINGA_OP_MATMUL, "cpu", NULL);
    CHECK(!singa_profile_at(scope, 1));
    CHECK_VALUES(scope, y, 14, 32, 32, 77);
    singa_scope_destroy(scope);
}

static void a_layout_copy_serves_when_the_fallback_plugin_declines_too(void)
{
    add_puppet("support", CPU_PLUGIN)->declined = SINGA_OP_MATMUL;
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    leaning->fallback = "support";
    leaning->dense_products_only = true;
    check_layout_copy("leaning");
}

/* The product runs on the plugin, and the function on its fallback. */
static int64_t kernels_for_product_then(singa_tensor *(*function)(singa_scope *, singa_tensor *))
{
    singa_scope *scope = open_scope("leaning");
    singa_tensor *x = matrix(scope);
    singa_recording_begin(scope);
    singa_tensor *y = function(scope, singa_matmul(scope, x, singa_transpose(scope, x, 0, 1)));
    singa_retain(y);
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK_OK(scope);
    int64_t kernels = singa_plan_statistic(plan, SINGA_PLAN_KERNELS);
    singa_plan_destroy(plan);
    singa_release(y);
    singa_scope_destroy(scope);
    return kernels;
}

static void only_exact_functions_change_plugin_to_be_fused(void)
{
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    leaning->fallback = "cpu";
    leaning->declined = SINGA_OP_POINTWISE;
    CHECK_EQUAL(kernels_for_product_then(singa_relu), 1);
    int offers = leaning->offers[SINGA_OP_MATMUL];
    CHECK_EQUAL(kernels_for_product_then(singa_tanh), 2);
    CHECK_EQUAL(leaning->offers[SINGA_OP_MATMUL], offers + 1);
}

/* Sharing memory with cpu is no round trip, so it is allowed even when those are errors. */
static void the_fallback_plugin_comes_before_decomposition(void)
{
    setenv("SINGA_FALLBACK", "error", true);
    puppet *leaning = add_puppet("leaning", CPU_PLUGIN);
    leaning->fallback = "cpu";
    leaning->declined = SINGA_OP_SOFTMAX;
    singa_scope *scope = open_scope("leaning");
    singa_tensor *y = singa_softmax(scope, singa_log(scope, VECTOR(scope, 1, 3)), 0);
    CHECK_VALUES(scope, y, 0.25F, 0.75F);
    CHECK_RAN(scope, SINGA_OP_POINTWISE, "leaning", "strings");
    CHECK_RAN(scope, SINGA_OP_SOFTMAX, "cpu", NULL);
    CHECK(!row_of(scope, SINGA_OP_REDUCE));
    CHECK_EQUAL(host_fallbacks(scope), 0);
    singa_scope_destroy(scope);
}

static void decomposition_comes_before_the_host(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    singa_scope *scope = open_scope("device");
    singa_tensor *y = singa_softmax(scope, singa_log(scope, VECTOR(scope, 1, 3)), 0);
    CHECK_VALUES(scope, y, 0.25F, 0.75F);
    CHECK_RAN(scope, SINGA_OP_REDUCE, "device", "strings");
    CHECK(!row_of(scope, SINGA_OP_SOFTMAX));
    CHECK_EQUAL(device->offers[SINGA_OP_SOFTMAX], 0);

    y = singa_linear(scope, VECTOR(scope, 1, 0, -1), matrix(scope), VECTOR(scope, 10, 20));
    CHECK_VALUES(scope, y, 8, 18);
    CHECK_RAN(scope, SINGA_OP_MATMUL, "device", "strings");
    CHECK_EQUAL(host_fallbacks(scope), 0);
    CHECK(!is_loaded(CPU_PLUGIN));
    singa_scope_destroy(scope);
}

static void a_declined_base_op_goes_through_the_host(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = singa_slice(scope, VECTOR(scope, 0, 9, 0, 7, 0, 8), 0, 1, 6, 2);
    singa_tensor *positions = NULL;
    singa_tensor *values = singa_sort(scope, x, 0, false, &positions);
    CHECK_VALUES(scope, singa_neg(scope, values), -7, -8, -9);
    CHECK_VALUES(scope, positions, 1, 2, 0);
    CHECK_RAN(scope, SINGA_OP_SORT, "cpu", NULL);
    CHECK_RAN(scope, SINGA_OP_POINTWISE, "device", "strings");
    CHECK_EQUAL(host_fallbacks(scope), 1);
    singa_scope_destroy(scope);
}

static void the_round_trip_keeps_what_an_op_does_not_write(void)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    device->declined = SINGA_OP_COPY;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 1, 2, 3, 4, 5);
    singa_assign(scope, singa_slice(scope, x, 0, 1, 5, 2), VECTOR(scope, 8, 9));
    CHECK_VALUES(scope, x, 1, 8, 3, 9, 5);
    CHECK_RAN(scope, SINGA_OP_COPY, "cpu", NULL);

    device->declined = SINGA_OP_SCATTER;
    singa_tensor *index = singa_full(scope, SINGA_INT64, SINGA_SHAPE(2), 2);
    CHECK_VALUES(scope, singa_scatter_add(scope, x, 0, index, VECTOR(scope, 10, 20)), 1, 8, 33, 9,
                 5);
    CHECK_RAN(scope, SINGA_OP_SCATTER, "cpu", NULL);
    singa_scope_destroy(scope);
}

static singa_plan *record_sort(singa_scope *scope, singa_tensor *x, singa_tensor *y)
{
    singa_recording_begin(scope);
    singa_assign(scope, y, singa_abs(scope, sorted(scope, singa_neg(scope, x))));
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = true;
    return singa_recording_end(scope, &options);
}

static void a_plan_goes_through_the_host_at_each_replay(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_set_log(note_warning, NULL);
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 2, 3, 1);
    singa_tensor *y = VECTOR(scope, 0, 0, 0);
    singa_plan *plan = record_sort(scope, x, y);
    CHECK_EQUAL(host_fallbacks(scope), 0);
    singa_replay(scope, plan);
    CHECK_VALUES(scope, y, 3, 2, 1);
    singa_write(scope, x, FLOATS(4, 5, 6), 3 * sizeof(float));
    singa_replay(scope, plan);
    CHECK_VALUES(scope, y, 6, 5, 4);
    CHECK_RAN(scope, SINGA_OP_SORT, "cpu", NULL);
    CHECK_EQUAL(host_fallbacks(scope), 2);
    CHECK_EQUAL(warning_count, 1);
    singa_plan_destroy(plan);
    singa_scope_destroy(scope);
}

/* Sorts three times in two shapes, then scans, all on the host. */
static void check_round_trips(int warnings_an_op)
{
    puppet *device = add_puppet("device", EXAMPLE_PLUGIN);
    singa_set_log(note_warning, NULL);
    singa_scope *scope = open_scope("device");
    device->declined = SINGA_OP_SORT;
    CHECK_VALUES(scope, sorted(scope, VECTOR(scope, 2, 1)), 1, 2);
    CHECK_VALUES(scope, sorted(scope, VECTOR(scope, 4, 3)), 3, 4);
    CHECK_VALUES(scope, sorted(scope, VECTOR(scope, 3, 1, 2)), 1, 2, 3);
    CHECK_EQUAL(warning_count, warnings_an_op);
    device->declined = SINGA_OP_SCAN;
    CHECK_VALUES(scope, singa_cumsum(scope, VECTOR(scope, 3, 1, 2), 0), 3, 4, 6);
    CHECK_EQUAL(warning_count, 2 * warnings_an_op);
    CHECK_EQUAL(host_fallbacks(scope), 4);
    singa_scope_destroy(scope);
}

static void the_default_is_one_warning_an_op(void)
{
    check_round_trips(1);
    CHECK_CONTAINS(last_warning.text, "scan");
    CHECK_CONTAINS(last_warning.text, "device");
    CHECK_CONTAINS(last_warning.text, "SINGA_FALLBACK");
}

static void warn_is_the_default(void)
{
    setenv("SINGA_FALLBACK", "warn", true);
    check_round_trips(1);
}

static void allow_is_silent(void)
{
    setenv("SINGA_FALLBACK", "allow", true);
    check_round_trips(0);
}

static void error_refuses_the_round_trip(void)
{
    setenv("SINGA_FALLBACK", "error", true);
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 2, 1);
    CHECK(!sorted(scope, x));
    CHECK_CONTAINS(singa_scope_error(scope), "sort");
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "SINGA_FALLBACK");
    CHECK(!record_sort(scope, x, VECTOR(scope, 0, 0)));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "SINGA_FALLBACK");
    CHECK_VALUES(scope, singa_softmax(scope, VECTOR(scope, 5, 5), 0), 0.5F, 0.5F);
    CHECK_EQUAL(host_fallbacks(scope), 0);
    singa_scope_destroy(scope);
}

static void the_policy_is_read_when_a_device_opens(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_scope *scope = open_scope("device");
    setenv("SINGA_FALLBACK", "error", true);
    CHECK_VALUES(scope, sorted(scope, VECTOR(scope, 2, 1)), 1, 2);
    singa_scope_destroy(scope);

    setenv("SINGA_FALLBACK", "sometimes", true);
    scope = singa_scope_create("device");
    CHECK_CONTAINS(singa_scope_error(scope), "SINGA_FALLBACK");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "sometimes");
    singa_scope_destroy(scope);
}

static void the_round_trip_says_when_it_has_no_cpu_plugin(void)
{
    write_file("plugins/singa-cpu.so", "", 0);
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_scope *scope = open_scope("device");
    CHECK(!sorted(scope, VECTOR(scope, 2, 1)));
    CHECK_CONTAINS(singa_scope_error(scope), "sort");
    CHECK_CONTAINS(singa_scope_error(scope), "singa-cpu.so");
    singa_scope_destroy(scope);
}

static void a_strict_scope_never_falls_back(void)
{
    add_puppet("device", EXAMPLE_PLUGIN)->declined = SINGA_OP_SORT;
    singa_scope *scope = open_scope("device");
    singa_tensor *x = VECTOR(scope, 2, 1);
    CHECK_VALUES(scope, sorted(scope, x), 1, 2);
    singa_scope_set_strict(scope, true);
    CHECK(!sorted(scope, x));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "sort");
    CHECK(!singa_softmax(scope, x, 0));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "softmax");
    CHECK_VALUES(scope, singa_neg(scope, x), -2, -1);
    singa_scope_destroy(scope);
}

static void an_older_plugin_is_not_offered_what_it_would_ignore(void)
{
    puppet *older = add_puppet("older", EXAMPLE_PLUGIN);
    older->shortened = (singa_known_op){SINGA_OP_SCAN, offsetof(singa_scan_parameters, reverse)};
    singa_scope *scope = open_scope("older");
    CHECK_VALUES(scope, scan(scope, (singa_scan_parameters){0}), 1, 3, 7);
    CHECK_VALUES(scope, scan(scope, (singa_scan_parameters){.exclusive = 1}), 0, 1, 3);
    CHECK_RAN(scope, SINGA_OP_SCAN, "older", "strings");
    CHECK_EQUAL(older->offers[SINGA_OP_SCAN], 2);

    singa_profile_start(scope);
    CHECK_VALUES(scope, scan(scope, (singa_scan_parameters){.reverse = 1}), 7, 6, 4);
    CHECK_RAN(scope, SINGA_OP_SCAN, "cpu", NULL);
    CHECK_EQUAL(older->offers[SINGA_OP_SCAN], 2);
    singa_scope_destroy(scope);
}

static void nothing_is_read_past_an_older_plugins_structs(void)
{
    add_puppet("older", CPU_PLUGIN)->age = OLDER;
    check_works("older", "older");
}

static void a_newer_minor_version_works(void)
{
    add_puppet("newer", EXAMPLE_PLUGIN)->age = NEWER;
    check_works("newer", "newer");
    singa_scope *scope = open_scope("newer");
    CHECK_VALUES(scope, scan(scope, (singa_scan_parameters){.reverse = 1}), 7, 6, 4);
    CHECK_RAN(scope, SINGA_OP_SCAN, "newer", "strings");
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN_ALONE(a_native_kernel_takes_strided_operands_as_they_are);
    RUN_ALONE(a_layout_copy_comes_before_the_host);
    RUN_ALONE(the_fallback_plugin_comes_before_a_layout_copy);
    RUN_ALONE(a_layout_copy_serves_when_the_fallback_plugin_declines_too);
    RUN_ALONE(only_exact_functions_change_plugin_to_be_fused);
    RUN_ALONE(the_fallback_plugin_comes_before_decomposition);
    RUN_ALONE(decomposition_comes_before_the_host);
    RUN_ALONE(a_declined_base_op_goes_through_the_host);
    RUN_ALONE(the_round_trip_keeps_what_an_op_does_not_write);
    RUN_ALONE(a_plan_goes_through_the_host_at_each_replay);
    RUN_ALONE(the_default_is_one_warning_an_op);
    RUN_ALONE(warn_is_the_default);
    RUN_ALONE(allow_is_silent);
    RUN_ALONE(error_refuses_the_round_trip);
    RUN_ALONE(the_policy_is_read_when_a_device_opens);
    RUN_ALONE(the_round_trip_says_when_it_has_no_cpu_plugin);
    RUN_ALONE(a_strict_scope_never_falls_back);
    RUN_ALONE(an_older_plugin_is_not_offered_what_it_would_ignore);
    RUN_ALONE(nothing_is_read_past_an_older_plugins_structs);
    RUN_ALONE(a_newer_minor_version_works);
    return tap_finish();
}
