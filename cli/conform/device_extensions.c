/* The extensions, through what the core does with them. A plugin without them passes too. */
#include "device.h"

#include <time.h>

/* From the second replay on, a plugin with the capture extension launches a graph. */
void check_replay(conform_trial *trial)
{
    enum { REPLAYS = 5 };
    singa_scope *scope = trial->scope;
    singa_tensor *x = matrix_from(scope, draw_floats(trial, CELLS));
    singa_tensor *weight = matrix_from(scope, draw_floats(trial, CELLS));
    const float *expected = draw_floats(trial, CELLS);
    singa_tensor *total = matrix_from(scope, expected);

    /* A running total shows a replay that is lost, or one that also ran while it was captured. */
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.fuse = trial->number / DEVICE_CHECKS % 2;
    singa_recording_begin(scope);
    singa_assign(scope, total, singa_add(scope, total, singa_matmul(scope, x, weight)));
    singa_plan *plan = singa_recording_end(scope, &options);
    for (int turn = 1; turn <= REPLAYS; turn++) {
        const float *values = draw_floats(trial, CELLS);
        const float *weights = draw_floats(trial, CELLS);
        write_matrix(scope, x, values);
        write_matrix(scope, weight, weights);
        singa_replay(scope, plan);
        expected = host_sum(trial, expected, host_product(trial, values, weights, false), CELLS);
        if (turn < REPLAYS)
            expect_contents(trial, total, expected, "a replay is wrong");
    }
    singa_plan_destroy(plan);
    expect_contents(trial, total, expected, "a replay is wrong when its plan is destroyed at once");
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* However slow the machine is, a kernel takes no longer than the host waits for it. */
void check_timer(conform_trial *trial)
{
    /* A device's clock may be coarse, and need not keep the host's pace. */
    const double tick = 1e-3;
    const double pace = 2;
    singa_scope *scope = trial->scope;
    singa_sync(scope);
    double start = seconds_now();
    singa_profile_start(scope);
    occupy_queue(trial);
    singa_profile_stop(scope);
    singa_sync(scope);
    double waited = seconds_now() - start;

    const singa_profile_row *row = NULL;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        if (!(row->seconds >= 0 && row->seconds <= pace * waited + tick * (double)row->calls))
            conclude(trial, CONFORM_FAILED, "the timer gave %g s for %s, within %g s on the host",
                     row->seconds, row->op, waited);
}

/* The core keeps a weight's packed form from its second use on, and shares it among the kernels
 * that name the same layout. A weight and its transpose start at one address, but pack apart. */
void check_packing(conform_trial *trial)
{
    enum { VERSIONS = 2, USES = 3 };
    singa_scope *scope = trial->scope;
    singa_tensor *weight = matrix_from(scope, draw_floats(trial, CELLS));
    singa_tensor *views[] = {weight, singa_transpose(scope, weight, 0, 1)};
    for (int version = 0; version < VERSIONS; version++) {
        const float *weights = draw_floats(trial, CELLS);
        write_matrix(scope, weight, weights);
        for (int use = 0; use < USES; use++) {
            const float *values = draw_floats(trial, CELLS);
            singa_tensor *x = matrix_from(scope, values);
            for (size_t transposed = 0; transposed < LENGTH(views); transposed++)
                expect_contents(trial, singa_matmul(scope, x, views[transposed]),
                                host_product(trial, values, weights, transposed),
                                "a product with a weight that was used before is wrong");
        }
    }
}
