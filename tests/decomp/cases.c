/* Tensors that break a careless decomposition, and calls that must be refused. */
#include "plain.h"

#include <math.h>

static model decompose(array x, singa_cpd_options options, double *fit)
{
    singa_cpd *cpd = cpd_of(x, false, &options);
    *fit = singa_cpd_run(scope, cpd, NULL, NULL);
    return model_of(cpd);
}

static void check_unit_columns(const model *found)
{
    for (int mode = 0; mode < found->shape.rank; mode++)
        for (int64_t r = 0; r < found->rank; r++) {
            double squares = 0;
            for (int64_t row = 0; row < found->shape.sizes[mode]; row++)
                squares += pow(found->factors[mode][row * found->rank + r], 2);
            CHECK_NEAR(squares, 1, 1e-5);
        }
}

static singa_sparse sparse_of(singa_shape shape, const int64_t *indices, const double *values,
                              int64_t count)
{
    return singa_sparse_coo(scope, shape, indices,
                            singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SHAPE(count), values));
}

static void repeated_coordinates_are_summed(void)
{
    const int64_t indices[] = {0, 1, 0, 1, 0, 0, 1, 0, 0, 0};
    const double values[] = {1, 2, 3, 5, -0.5};
    array summed = {SINGA_SHAPE(2, 2), 4, (double[]){3.5, 0, 5, 2}};
    singa_cpd_options options = fixed_run(1, 20);
    singa_cpd *cpd = until_the_end(
        singa_cpd_from_sparse(scope, sparse_of(summed.shape, indices, values, 5), &options));
    double fit = singa_cpd_run(scope, cpd, NULL, NULL);
    model found = model_of(cpd);
    CHECK_EQUAL(singa_cpd_get_report(cpd)->nonzeros, 3);
    CHECK_EQUAL(singa_cpd_get_report(cpd)->duplicates, 2);
    /* A matrix's best term of rank 1 has its largest singular value. */
    double squares = 3.5 * 3.5 + 25 + 4;
    CHECK_NEAR(found.weights[0], sqrt(squares / 2 + sqrt(squares * squares / 4 - 49)), 1e-9);
    CHECK_NEAR(fit, model_fit(&found, summed), 1e-12);
}

static void empty_slices_get_zero_rows(void)
{
    array x = array_random(SINGA_SHAPE(6, 7, 5), 1, 0);
    for (int64_t at = 0; at < x.count; at++)
        if (index_in(x.shape, at, 1) % 3 == 0)
            x.values[at] = 0;
    singa_cpd_options options = fixed_run(2, 4);
    for (int form = 0; form < 4; form++) {
        options.nonnegative = form / 2;
        singa_cpd *cpd = cpd_of(x, form % 2, &options);
        double fit = singa_cpd_run(scope, cpd, NULL, NULL);
        model found = model_of(cpd);
        for (int64_t row = 0; row < 7; row++)
            CHECK((hypot(found.factors[1][2 * row], found.factors[1][2 * row + 1]) == 0) ==
                  (row % 3 == 0));
        CHECK_NEAR(fit, model_fit(&found, x), 1e-12);
    }
}

static bool check_at_most_one(void *unused, const singa_cpd_report *report)
{
    (void)unused;
    return CHECK_THAT(report->fit <= 1 && report->fit >= 0, "the fit is %g", report->fit);
}

/* The normal equations are singular in each, and an exact model exists. */
static void a_rank_above_the_sizes_does_not_break_down(void)
{
    model one_term = model_random(SINGA_SHAPE(6, 5, 4), 1, -1, false);
    const array tensors[] = {
        array_random(SINGA_SHAPE(2, 3, 2), 1, -1), array_random(SINGA_SHAPE(30, 4), 1, -1),
        array_random(SINGA_SHAPE(1, 1, 1), 1, -1), array_random(SINGA_SHAPE(3, 1, 40, 2), 1, -1),
        model_expand(&one_term)};
    for (size_t index = 0; index < 2 * sizeof tensors / sizeof *tensors; index++) {
        singa_cpd_options options = fixed_run(12, 15);
        options.dtype = index % 2 ? SINGA_FLOAT32 : SINGA_FLOAT64;
        singa_cpd *cpd = cpd_of(tensors[index / 2], false, &options);
        double fit = singa_cpd_run(scope, cpd, check_at_most_one, NULL);
        model found = model_of(cpd);
        CHECK_THAT(fit <= 1 && fit > (index % 2 ? 0.99 : 0.99999), "case %zu: %.9f", index, fit);
        CHECK_NEAR(fit, model_fit(&found, tensors[index / 2]), 1e-6);
        check_unit_columns(&found);
    }
}

static void negative_data_has_the_empty_nonnegative_model(void)
{
    array x = array_random(SINGA_SHAPE(4, 5, 3), 1, 0);
    for (int64_t at = 0; at < x.count; at++)
        x.values[at] = -x.values[at];
    singa_cpd_options options = fixed_run(2, 3);
    options.nonnegative = true;
    double fit;
    model found = decompose(x, options, &fit);
    CHECK(fit == 0 && found.weights[0] == 0 && found.weights[1] == 0);
    check_unit_columns(&found);
}

/* Seven factors at the data's scale would overflow float32. */
static void the_scale_of_the_values_changes_only_the_weights(void)
{
    array x = array_random(SINGA_SHAPE(2, 3, 2, 2, 3, 2, 2, 2), 0.5, 0);
    singa_cpd_options options = fixed_run(2, 3);
    options.dtype = SINGA_FLOAT32;
    double fit;
    model plain = decompose(x, options, &fit);
    for (int exponent = -64; exponent <= 64; exponent += 128) {
        array scaled = array_zeros(x.shape);
        for (int64_t at = 0; at < x.count; at++)
            scaled.values[at] = ldexp(x.values[at], exponent);
        double scaled_fit;
        model found = decompose(scaled, options, &scaled_fit);
        CHECK_NEAR(scaled_fit, fit, 1e-6);
        CHECK_NEAR(ldexp(found.weights[0], -exponent) / plain.weights[0], 1, 1e-4);
    }
}

static void huge_sizes_cost_no_memory(void)
{
    const int64_t huge = INT64_C(1) << 50;
    const int64_t indices[] = {huge - 1, 5, huge - 1, 7, INT32_MAX - 1, 7, 0, huge / 2, 9};
    const double values[] = {3, 2, 4};
    singa_cpd_options options = fixed_run(2, 30);
    singa_scope_trim(scope);
    singa_sparse x = sparse_of(SINGA_SHAPE(huge, INT32_MAX, huge), indices, values, 3);
    singa_cpd *cpd = until_the_end(singa_cpd_from_sparse(scope, x, &options));
    CHECK_NEAR(singa_cpd_run(scope, cpd, NULL, NULL), 1, 1e-6);
    singa_tensor *rows;
    CHECK_EQUAL(singa_tensor_size(singa_cpd_factor(scope, cpd, 2, &rows), 0), 3);
    int64_t used[3] = {0};
    singa_read(scope, rows, used, sizeof used);
    CHECK(used[0] == 0 && used[1] == 9 && used[2] == huge / 2);
    CHECK(singa_scope_statistic(scope, SINGA_BYTES_PEAK) < 1 << 20);
    CHECK_OK(scope);
}

static void check_refusal(array x, bool is_dense, singa_cpd_options options, const char *message)
{
    CHECK(!cpd_of(x, is_dense, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, message);
}

static void bad_tensors_are_refused(void)
{
    singa_cpd_options options = fixed_run(2, 1);
    array x = array_zeros(SINGA_SHAPE(2, 3, 4));
    for (int is_dense = 0; is_dense < 2; is_dense++) {
        x.values[13] = 0;
        check_refusal(x, is_dense, options, "norm is 0");
        x.values[13] = NAN;
        check_refusal(x, is_dense, options,
                      is_dense ? "element at [1, 0, 1] is nan" : "entry 0 has the value nan");
        x.values[13] = 1e-200;
        check_refusal(x, is_dense, options, "below the 1e-140 that float64 needs");
        x.values[13] = 1e200;
        check_refusal(x, is_dense, options, "above the 1e+140 that float64 allows");
        x.values[13] = 1e150;
        check_refusal(x, is_dense, options, "scale its values");
        check_refusal(array_random(SINGA_SHAPE(5), 1, 0), is_dense, options, "order is 1");
        check_refusal(array_random(SINGA_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 2), 1, 0), is_dense, options,
                      "order is 9");
    }
    singa_sparse outside = sparse_of(SINGA_SHAPE(9, 9), (int64_t[]){8, 1}, (double[]){1}, 1);
    outside.shape.sizes[0] = 8;
    CHECK(!singa_cpd_from_sparse(scope, outside, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "index 8 on axis 0");
}

static void bad_calls_are_refused(void)
{
    array x = array_random(SINGA_SHAPE(2, 3), 1, 0);
    check_refusal(x, false, fixed_run(0, 1), "rank must be from 1");
    check_refusal(x, false, fixed_run(1, -1), "number of iterations");
    singa_cpd_options options = fixed_run(1, 1);
    options.ridge = NAN;
    check_refusal(x, true, options, "ridge must be finite");
    options = fixed_run(1, 1);
    options.dtype = SINGA_FLOAT16;
    check_refusal(x, true, options, "float32 or float64");
    CHECK(!singa_cpd_factor(scope, cpd_of(x, false, NULL), 2, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "has no mode 2");
    singa_cpd *dropped = cpd_of(x, false, NULL);
    singa_cpd_drop_tensor(dropped);
    CHECK(isnan(singa_cpd_run(scope, dropped, NULL, NULL)));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "tensor has been dropped");
    CHECK(isnan(singa_cpd_run(scope, NULL, NULL, NULL)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "decomposition is NULL");
}

void run_cases(void)
{
    RUN_TIDILY(repeated_coordinates_are_summed);
    RUN_TIDILY(empty_slices_get_zero_rows);
    RUN_TIDILY(a_rank_above_the_sizes_does_not_break_down);
    RUN_TIDILY(negative_data_has_the_empty_nonnegative_model);
    RUN_TIDILY(the_scale_of_the_values_changes_only_the_weights);
    RUN_TIDILY(huge_sizes_cost_no_memory);
    RUN_TIDILY(bad_tensors_are_refused);
    RUN_TIDILY(bad_calls_are_refused);
}
