/* The sparse engine alone: how it grows with the nonzeros, and how good its tuning is.
 *     mttkrp [growth | tuning] */
#include "decomp/fibres/tune.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { ORDER = 3, RANK = 32, SWEEPS = 3, FINALISTS = 4, FINAL_ROUNDS = 9 };

static singa_scope *scope;

static void require_sound(void)
{
    if (failed(scope)) {
        fprintf(stderr, "bench: %s\n", singa_scope_error(scope));
        exit(1);
    }
}

/* In no order. Popularity falls off as a power law, and the popular rows are scattered. */
static struct nonzeros draw_nonzeros(const int64_t sizes[ORDER], int64_t count)
{
    const int64_t prime = 1000003;
    uint64_t state = 1;
    struct nonzeros nonzeros = {ORDER, .count = count};
    for (int mode = 0; mode < ORDER; mode++) {
        nonzeros.sizes[mode] = sizes[mode];
        nonzeros.indices[mode] = allocate_array(scope, count, sizeof(int32_t));
        require_sound();
        for (int64_t at = 0; at < count; at++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            double uniform = (double)(state >> 11) * 0x1p-53;
            int64_t place = (int64_t)(uniform * uniform * uniform * uniform * (double)sizes[mode]);
            nonzeros.indices[mode][at] = (int32_t)(place * prime % sizes[mode]);
        }
    }
    nonzeros.values = allocate_array(scope, count, sizeof(double));
    require_sound();
    for (int64_t at = 0; at < count; at++)
        nonzeros.values[at] = 1;
    return nonzeros;
}

static double time_sweep(struct fibres *fibres, const int64_t sizes[ORDER])
{
    singa_tensor *factors[ORDER];
    for (int mode = 0; mode < ORDER; mode++)
        factors[mode] = singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(sizes[mode], RANK), 1);
    double least = INFINITY;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        double start = seconds_now();
        for (int mode = 0; mode < ORDER; mode++) {
            fibres_multiply(scope, fibres, mode, factors, factors[mode]);
            singa_assign(scope, factors[mode], singa_scalar(scope, 1));
        }
        singa_sync(scope);
        least = fmin(least, seconds_now() - start);
    }
    return least;
}

/* The counts rise, so the process's peak is that of the latest. */
static void measure_growth(void)
{
    const int64_t sizes[ORDER] = {12000, 9000, 29000};
    puts("For each entry given: layout (ns), sweep (ns), peak memory (bytes)");
    for (int64_t count = 6250000; count <= 50000000; count *= 2) {
        struct nonzeros nonzeros = draw_nonzeros(sizes, count);
        double start = seconds_now();
        struct fibres *fibres =
            fibres_build(scope, &nonzeros, &(struct fibres_options){SINGA_FLOAT64, .rank = RANK});
        double building = seconds_now() - start;
        require_sound();
        double sweeping = time_sweep(fibres, sizes);
        require_sound();
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        double entries = (double)count;
        printf("%6.2f million (%5.2f distinct) %7.1f %7.1f %7.1f\n", entries / 1e6,
               (double)fibres_facts(fibres).nonzeros / 1e6, 1e9 * building / entries,
               1e9 * sweeping / entries, 1024 * (double)usage.ru_maxrss / entries);
        fibres_destroy(fibres);
        singa_scope_reset(scope);
    }
}

struct timed {
    struct setting setting;
    double seconds;
};

/* Times every setting, and keeps the fastest few, in order. Returns how many it timed. */
static int search_exhaustively(struct stopwatch *stopwatch, struct timed best[FINALISTS])
{
    struct space space = space_of(stopwatch->job);
    struct setting setting = {0};
    int count = 0;
    do {
        struct timed timed = {setting, stopwatch_time(stopwatch, setting)};
        int place = count < FINALISTS ? count : FINALISTS;
        for (; place > 0 && timed.seconds < best[place - 1].seconds; place--)
            if (place < FINALISTS)
                best[place] = best[place - 1];
        if (place < FINALISTS)
            best[place] = timed;
        count++;
    } while (next_setting(&space, &setting));
    return count;
}

/* All are timed afresh and in turn, so that none gains from having been chosen by its timing. */
static void compare_settings(const struct job *job, double budget)
{
    enum { DEFAULT = FINALISTS, TUNED, ENTRANTS };
    struct timed entrants[ENTRANTS] = {0};
    entrants[DEFAULT].setting = default_setting(scope, job);
    entrants[TUNED].setting = tuned_setting(scope, job, entrants[DEFAULT].setting, budget);
    struct stopwatch stopwatch = stopwatch_begin(scope, job);
    int settings = search_exhaustively(&stopwatch, entrants);
    double best = INFINITY;
    for (int round = 0; round < FINAL_ROUNDS; round++) {
        for (int which = 0; which < ENTRANTS; which++) {
            double seconds = stopwatch_time(&stopwatch, entrants[which].setting);
            entrants[which].seconds = round ? fmin(entrants[which].seconds, seconds) : seconds;
            best = fmin(best, seconds);
        }
    }
    for (int first = 0; first < ENTRANTS; first++)
        for (int second = 0; second < ENTRANTS; second++)
            if (same_setting(entrants[first].setting, entrants[second].setting))
                entrants[first].seconds = fmin(entrants[first].seconds, entrants[second].seconds);
    stopwatch_end(&stopwatch);
    require_sound();
    printf("mode %d: %3d settings, best %5.2f ms; default %.2f; tuned %.2f (%s)\n", job->mode + 1,
           settings, 1e3 * best, entrants[DEFAULT].seconds / best, entrants[TUNED].seconds / best,
           describe_setting(entrants[TUNED].setting).text);
}

static void measure_tuning(void)
{
    const double budget = 1; /* seconds a mode: less than the whole space takes */
    setenv("SINGA_CACHE_MB", "0", true);
    struct nonzeros nonzeros = draw_nonzeros((int64_t[]){20000, 4000, 60}, 400000);
    struct source source;
    source_take(scope, &source, &nonzeros, SINGA_FLOAT64, &(struct fibres_facts){0});
    require_sound();
    puts("Time of a product, as a ratio to the best of an exhaustive search");
    for (int mode = 0; mode < ORDER; mode++) {
        mode_set others = (MODE(ORDER) - 1) & ~MODE(mode);
        compare_settings(&(struct job){&source, mode, others, SINGA_FLOAT64, RANK}, budget);
    }
    source_free(&source);
}

int main(int count, char **arguments)
{
    bool growth = count == 1 || strcmp(arguments[1], "growth") == 0;
    bool tuning = count == 1 || strcmp(arguments[1], "tuning") == 0;
    if (count > 2 || !(growth || tuning)) {
        fputs("usage: mttkrp [growth | tuning]\n", stderr);
        return 2;
    }
    scope = singa_scope_create(NULL);
    require_sound();
    printf("%s, %d threads; float64, rank %d\n", singa_scope_device(scope),
           singa_scope_threads(scope), RANK);
    if (growth)
        measure_growth();
    if (tuning)
        measure_tuning();
    singa_scope_destroy(scope);
    return 0;
}
