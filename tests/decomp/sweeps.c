/* CP-ALS against plain ALS and planted tensors. Under mpirun it runs the tests of ranks.c. */
#include "plain.h"

#include <math.h>
#include <singa/checkpoint.h>

/* Sparse and dense, in each precision. */
enum { FORMS = 4 };

static singa_cpd *cpd_in_form(array x, int form, singa_cpd_options options)
{
    options.dtype = form / 2 ? SINGA_FLOAT32 : SINGA_FLOAT64;
    return cpd_of(x, form % 2, &options);
}

static void compare_with_plain_als(array x, int form, singa_cpd_options options)
{
    singa_cpd *cpd = cpd_in_form(x, form, options);
    model expected = model_of(cpd);
    for (int64_t iteration = 0; iteration < options.iterations; iteration++)
        model_sweep(&expected, x, options.ridge);
    double fit = singa_cpd_run(scope, cpd, NULL, NULL);
    model found = model_of(cpd);
    double distance = model_distance(&expected, &found);
    CHECK_THAT(distance < (form / 2 ? 1e-3 : 1e-10), "order %d, form %d: %g from plain ALS",
               x.shape.rank, form, distance);
    CHECK_NEAR(fit, model_fit(&found, x), 1e-12);
}

static void every_order_follows_plain_als(void)
{
    for (int order = 2; order <= MOST_MODES; order++) {
        singa_shape shape = {.rank = order};
        for (int mode = 0; mode < order; mode++)
            shape.sizes[mode] = order <= 4 ? tap_random_between(5, 8) : tap_random_between(2, 3);
        array x = array_random(shape, 0.5, -1);
        for (int form = 0; form < FORMS; form++) {
            singa_cpd_options options = fixed_run(3, 3);
            options.ridge = (form + order) % 3 ? 0 : 0.25;
            options.seed = order;
            compare_with_plain_als(x, form, options);
        }
    }
}

/* The last mode's rows fill more than one block. */
static void tall_factors_follow_plain_als(void)
{
    array x = array_random(SINGA_SHAPE(6, 5, 3100), 0.2, 0);
    compare_with_plain_als(x, 0, fixed_run(17, 1));
}

/* The least, over the planted terms, of the best product of cosines with a term that was found. */
static double congruence(const model *planted, const model *found)
{
    double least = 1;
    for (int64_t r = 0; r < planted->rank; r++) {
        double best = 0;
        for (int64_t s = 0; s < found->rank; s++) {
            double cosines = 1;
            for (int mode = 0; mode < planted->shape.rank; mode++) {
                double dot = 0;
                double squares = 0;
                for (int64_t row = 0; row < planted->shape.sizes[mode]; row++) {
                    double value = planted->factors[mode][row * planted->rank + r];
                    dot += value * found->factors[mode][row * found->rank + s];
                    squares += value * value;
                }
                cosines *= dot / sqrt(squares);
            }
            best = fmax(best, cosines);
        }
        least = fmin(least, best);
    }
    return least;
}

/* ALS can stall in a local minimum, so users try a few seeds, and so does this. */
static model recover(const model *planted, int form, bool nonnegative)
{
    array x = model_expand(planted);
    singa_cpd_options options = fixed_run(planted->rank, 150);
    options.tolerance = 1e-7;
    options.nonnegative = nonnegative;
    singa_cpd *cpd = NULL;
    double fit = 0;
    for (options.seed = 0; options.seed < 6 && fit < 0.999; options.seed++) {
        cpd = cpd_in_form(x, form, options);
        fit = singa_cpd_run(scope, cpd, NULL, NULL);
    }
    model found = model_of(cpd);
    CHECK_THAT(fit > (form / 2 ? 0.999 : 0.99999), "order %d, form %d: the fit is %.7f",
               x.shape.rank, form, fit);
    CHECK_NEAR(congruence(planted, &found), 1, 1e-4);
    /* Near 1, a fit from float32 sums would be off by 1e-4. */
    CHECK_NEAR(fit, model_fit(&found, x), 2e-7);
    return found;
}

static void planted_tensors_are_recovered(void)
{
    const model planted[] = {model_random(SINGA_SHAPE(14, 12, 10), 4, -1, false),
                             model_random(SINGA_SHAPE(7, 5, 8, 6), 3, -1, false),
                             model_random(SINGA_SHAPE(3, 2, 3, 2, 3, 2, 3, 3), 2, -1, false)};
    for (size_t index = 0; index < sizeof planted / sizeof *planted; index++)
        for (int form = 0; form < FORMS; form++)
            recover(&planted[index], form, false);
}

/* From random factors, a quarter of such runs end with a term missing. */
static void most_seeds_find_every_term(void)
{
    enum { TRIALS = 30 };
    int recovered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        model planted = model_random(SINGA_SHAPE(16, 14, 15), 9, -1, false);
        singa_cpd_options options = SINGA_CPD_DEFAULTS;
        options.rank = planted.rank;
        options.seed = trial;
        singa_cpd *cpd = cpd_of(model_expand(&planted), false, &options);
        recovered += singa_cpd_run(scope, cpd, NULL, NULL) > 0.99;
    }
    tap_note("%d of %d were recovered", recovered, TRIALS);
    CHECK(recovered >= TRIALS - 4);
}

static void nonnegative_factors_are_recovered(void)
{
    model planted = model_random(SINGA_SHAPE(14, 12, 13), 3, -0.7, true);
    for (int form = 0; form < FORMS; form++)
        recover(&planted, form, true);
}

static bool check_rise(void *last, const singa_cpd_report *report)
{
    CHECK_NEAR(report->change, report->fit - *(double *)last, 1e-15);
    CHECK_THAT(report->change > -1e-12, "the fit fell by %g", -report->change);
    *(double *)last = report->fit;
    return true;
}

/* The more of the data is negative, the more columns are emptied on the way. */
static void nonnegative_sweeps_only_gain(void)
{
    for (int step = 0; step < 3; step++) {
        array x = array_random(SINGA_SHAPE(9, 8, 7), 0.6, -0.1 - 0.45 * step);
        singa_cpd_options options = fixed_run(6, 25);
        options.nonnegative = true;
        singa_cpd *cpd = cpd_of(x, false, &options);
        double fit = singa_cpd_run(scope, cpd, check_rise, &(double){0});
        model found = model_of(cpd);
        CHECK_NEAR(fit, model_fit(&found, x), 1e-12);
        CHECK(fit > 0);
        for (int mode = 0; mode < 3; mode++)
            for (int64_t at = 0; at < x.shape.sizes[mode] * options.rank; at++)
                CHECK(found.factors[mode][at] >= 0);
    }
}

static bool check_unsettled(void *tolerance, const singa_cpd_report *report)
{
    CHECK(report->converged == (report->iterations > 1 && report->change < *(double *)tolerance));
    return true;
}

static void the_tolerance_ends_a_run(void)
{
    singa_cpd_options options = fixed_run(3, 1000);
    options.tolerance = 1e-3;
    singa_cpd *cpd = cpd_of(array_random(SINGA_SHAPE(9, 8, 7), 0.5, 0), false, &options);
    singa_cpd_run(scope, cpd, check_unsettled, &options.tolerance);
    if (CHECK_OK(scope))
        CHECK(singa_cpd_get_report(cpd)->converged && singa_cpd_get_report(cpd)->iterations < 100);
}

static bool stop_after_three(void *unused, const singa_cpd_report *report)
{
    (void)unused;
    return report->iterations != 3;
}

static void a_resumed_run_has_the_same_bits(void)
{
    array x = array_random(SINGA_SHAPE(9, 8, 7, 4), 0.3, 0);
    for (int form = 0; form < FORMS; form++) {
        singa_cpd_options options = fixed_run(5, 6);
        options.nonnegative = form % 3 == 0;
        singa_cpd *straight = cpd_in_form(x, form, options);
        singa_cpd *stopped = cpd_in_form(x, form, options);
        singa_cpd *resumed = cpd_in_form(x, form, options);
        double fit = singa_cpd_run(scope, straight, NULL, NULL);
        singa_cpd_run(scope, stopped, stop_after_three, NULL);
        singa_save_cpd(scope, scratch_path(), stopped);
        if (!CHECK(singa_load_cpd(scope, scratch_path(), resumed)))
            return;
        CHECK(singa_cpd_get_report(stopped)->stopped);
        CHECK_EQUAL(singa_cpd_get_report(resumed)->iterations, 3);
        CHECK(singa_cpd_run(scope, resumed, NULL, NULL) == fit);
        CHECK(singa_cpd_run(scope, stopped, NULL, NULL) == fit);
        model expected = model_of(straight);
        model found = model_of(resumed);
        CHECK(models_are_identical(&expected, &found));
    }
}

static void another_runs_checkpoint_is_refused(void)
{
    array x = array_random(SINGA_SHAPE(4, 5, 6), 1, 0);
    singa_cpd_options options = fixed_run(2, 1);
    singa_cpd *cpd = cpd_of(x, false, &options);
    CHECK(!singa_load_cpd(scope, scratch_path(), cpd));
    singa_save_cpd(scope, scratch_path(), cpd);
    options.ridge = 0.1;
    CHECK(!singa_load_cpd(scope, scratch_path(), cpd_of(x, false, &options)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "ridge was 0 and is now 0.1");
    options.ridge = 0;
    x.values[17] += 1;
    CHECK(!singa_load_cpd(scope, scratch_path(), cpd_of(x, false, &options)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "checksum of the tensor");
}

static void a_later_versions_checkpoint_is_refused(void)
{
    singa_checkpoint later = SINGA_CHECKPOINT_DEFAULTS;
    later.settings = &(singa_metadata){"version of CP", "2"};
    later.setting_count = 1;
    singa_save_checkpoint(scope, scratch_path(), &later);
    singa_cpd_options options = fixed_run(2, 1);
    singa_cpd *cpd = cpd_of(array_random(SINGA_SHAPE(4, 5), 1, 0), false, &options);
    CHECK(!singa_load_cpd(scope, scratch_path(), cpd));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "version of CP was 2 and is now 1");
}

int main(void)
{
    singa_set_threads(2);
    scope = singa_scope_create(NULL);
    singa_comm *comm = singa_comm_open(scope, NULL);
    if (singa_comm_size(comm) > 1) {
        run_on_ranks(comm);
    } else {
        RUN_TIDILY(every_order_follows_plain_als);
        RUN_TIDILY(tall_factors_follow_plain_als);
        RUN_TIDILY(planted_tensors_are_recovered);
        RUN_TIDILY(most_seeds_find_every_term);
        RUN_TIDILY(nonnegative_factors_are_recovered);
        RUN_TIDILY(nonnegative_sweeps_only_gain);
        RUN_TIDILY(the_tolerance_ends_a_run);
        RUN_TIDILY(a_resumed_run_has_the_same_bits);
        RUN_TIDILY(another_runs_checkpoint_is_refused);
        RUN_TIDILY(a_later_versions_checkpoint_is_refused);
        run_cases();
    }
    singa_comm_close(scope, comm);
    singa_scope_destroy(scope);
    return tap_finish();
}
