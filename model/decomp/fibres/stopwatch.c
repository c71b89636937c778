/* Timing a job under one setting after another. */
#include "tune.h"

#include <math.h>

enum { FEWEST_RUNS = 3 }; /* the first prepares the kernels and fills the caches */

/* A short product is repeated for so long, since the least time of many is steady. */
static const double least_seconds = 0.01;

struct stopwatch stopwatch_begin(singa_scope *scope, const struct job *job)
{
    struct stopwatch stopwatch = {scope, .job = job};
    for (int mode = 0; mode < SOURCE_MODES; mode++)
        if ((job->factors | MODE(job->mode)) & MODE(mode))
            stopwatch.matrices[mode] =
                singa_full(scope, job->dtype, SINGA_SHAPE(job->source->sizes[mode], job->rank), 1);
    return stopwatch;
}

double stopwatch_time(struct stopwatch *stopwatch, struct setting setting)
{
    singa_scope *scope = stopwatch->scope;
    struct layout *layout = &stopwatch->layout;
    layout->setting.piece_size = setting.piece_size;
    if (!layout->factors || !same_setting(layout->setting, setting)) {
        layout_free(layout);
        layout_build(scope, layout, stopwatch->job, setting, false);
    }
    double least = INFINITY;
    double end = seconds_now() + least_seconds;
    for (int run = 0; !failed(scope) && (run < FEWEST_RUNS || seconds_now() < end); run++) {
        double start = seconds_now();
        layout_multiply(scope, layout, stopwatch->matrices,
                        stopwatch->matrices[stopwatch->job->mode]);
        singa_sync(scope);
        least = fmin(least, seconds_now() - start);
    }
    return failed(scope) ? INFINITY : least;
}

void stopwatch_end(struct stopwatch *stopwatch)
{
    layout_free(&stopwatch->layout);
}
