/* The search for a job's setting, on the clock. */
#include "tune.h"

#include <math.h>
#include <stdio.h>

/* The model is not so far out that a setting with a higher predicted cost could win. */
static const double most_predicted_ratio = 1.6;

struct search {
    struct stopwatch stopwatch;
    double start_prediction;
    double deadline;
    double longest; /* that one cost has taken, with the building of its layout */
};

static double measure(void *user, struct setting setting)
{
    struct search *search = user;
    double start = seconds_now();
    double seconds = stopwatch_time(&search->stopwatch, setting);
    search->longest = fmax(search->longest, seconds_now() - start);
    return seconds;
}

static bool has_time(void *user, int costs)
{
    const struct search *search = user;
    return !failed(search->stopwatch.scope) &&
           seconds_now() + costs * search->longest < search->deadline;
}

static bool is_promising(void *user, struct setting setting)
{
    const struct search *search = user;
    return predict_cost(search->stopwatch.scope, search->stopwatch.job, setting) <
           most_predicted_ratio * search->start_prediction;
}

struct setting tuned_setting(singa_scope *scope, const struct job *job, struct setting start,
                             double seconds)
{
    if (job->source->count == 0)
        return start;
    char name[32] = "a pair of modes";
    if (job->mode != PAIR_MODE)
        snprintf(name, sizeof name, "mode %d", job->mode + 1);
    struct space space = space_of(job);
    struct cache_key key = cache_key_of(scope, job);
    struct setting cached;
    if (cache_load(&key, &cached) && space_has(&space, cached)) {
        singa_log_message(SINGA_LOG_INFO, "tuning %s: %s, from the cache", name,
                          describe_setting(cached).text);
        return cached;
    }

    singa_mark mark = singa_scope_mark(scope);
    struct search search = {.start_prediction = predict_cost(scope, job, start),
                            .deadline = seconds_now() + seconds};
    search.stopwatch = stopwatch_begin(scope, job);
    struct judge judge = {measure, has_time, is_promising, &search};
    struct verdict verdict = anneal(&space, start, &judge, 0);
    stopwatch_end(&search.stopwatch);
    singa_scope_unwind(scope, mark, NULL);
    if (failed(scope))
        return start;
    if (verdict.tried == 1) {
        singa_log_message(SINGA_LOG_INFO,
                          "tuning %s: no second setting was worth trying in the time", name);
        return start;
    }
    singa_log_message(SINGA_LOG_INFO,
                      "tuning %s: %s, the best of %d, at %.2f times the default speed", name,
                      describe_setting(verdict.setting).text, verdict.tried, verdict.gain);
    cache_store(&key, verdict.setting);
    return verdict.setting;
}
