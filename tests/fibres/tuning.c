/* The cost model's choices, the search on made-up costs, and the cache. */
#include "sample.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Costs rise with the distance from a hidden setting, under ripples that make local minima. */
struct landscape {
    struct setting ideal;
    mode_set hopeless; /* to share */
    uint64_t ripples;
    double noise;
    int costs_left;
    struct space space;
};

static double true_cost(const struct landscape *landscape, struct setting setting)
{
    struct setting ideal = landscape->ideal;
    double cost = 1 + 0.25 * count_modes(setting.shared ^ ideal.shared) +
                  0.08 * (setting.piece_size != ideal.piece_size);
    if (setting.tiled_mode == ideal.tiled_mode && setting.tile_bits && ideal.tile_bits)
        cost += 0.12 * abs(setting.tile_bits - ideal.tile_bits);
    else if (setting.tile_bits || ideal.tile_bits)
        cost += 0.3;
    uint64_t place = (setting.shared * 16 + setting.tiled_mode) * 32 + setting.tile_bits;
    return cost * (1 + 0.1 * ldexp((double)((place + 1) * landscape->ripples >> 11), -53));
}

static double noisy_cost(void *user, struct setting setting)
{
    struct landscape *landscape = user;
    CHECK(space_has(&landscape->space, setting) && !(setting.shared & landscape->hopeless));
    landscape->costs_left--;
    return true_cost(landscape, setting) * (1 + tap_random_real(0, landscape->noise));
}

static bool has_costs_left(void *user, int costs)
{
    return ((struct landscape *)user)->costs_left >= costs;
}

static bool is_promising(void *user, struct setting setting)
{
    return !(setting.shared & ((struct landscape *)user)->hopeless);
}

/* Mode 1 of a tensor of order 3, with 5 million nonzeros: 168 settings. */
static struct landscape draw_landscape(double noise, int budget)
{
    struct source source = {.count = 5000000, .sizes = {12000, 9000, 9000}};
    struct job job = {&source, 1, MODE(0) | MODE(2), SINGA_FLOAT64, 32};
    struct landscape landscape = {
        .ripples = tap_random(), .noise = noise, .costs_left = budget, .space = space_of(&job)};
    for (int64_t steps = tap_random_between(0, 167); steps > 0; steps--)
        CHECK(next_setting(&landscape.space, &landscape.ideal));
    return landscape;
}

static struct verdict search(struct landscape *landscape, struct setting start)
{
    struct judge judge = {noisy_cost, has_costs_left, is_promising, landscape};
    return anneal(&landscape->space, start, &judge, tap_random());
}

static struct setting best_of_all(const struct landscape *landscape)
{
    struct setting best = {0};
    for (struct setting setting = {0}; next_setting(&landscape->space, &setting);)
        if (true_cost(landscape, setting) < true_cost(landscape, best))
            best = setting;
    return best;
}

static void the_search_comes_within_a_tenth_of_the_best(void)
{
    for (int round = 0; round < (tap_is_quick() ? 20 : 100); round++) {
        struct landscape landscape = draw_landscape(0.02, 110);
        landscape.hopeless = round % 2 ? MODE(0) & ~landscape.ideal.shared : 0;
        double found = true_cost(&landscape, search(&landscape, (struct setting){0}).setting);
        double least = true_cost(&landscape, best_of_all(&landscape));
        CHECK_THAT(found <= 1.1 * least, "found %g, but %g is there", found, least);
    }
}

static void the_search_keeps_its_budget_and_never_loses(void)
{
    for (int budget = 1; budget < 40; budget++) {
        struct landscape landscape = draw_landscape(0.02, budget);
        struct setting start = budget % 2 ? best_of_all(&landscape) : (struct setting){0};
        struct verdict verdict = search(&landscape, start);
        CHECK(landscape.costs_left >= 0);
        CHECK(true_cost(&landscape, verdict.setting) <= true_cost(&landscape, start));
        CHECK_EQUAL(verdict.tried > 1, budget >= 8);
    }
}

/* Every other setting is slower, but one of them is once timed as twice as fast. */
static double cost_with_a_fluke(void *user, struct setting setting)
{
    struct landscape *landscape = user;
    if (--landscape->costs_left == 20)
        return 0.5;
    return same_setting(setting, (struct setting){0}) ? 1 : 1.01;
}

static void one_lucky_timing_does_not_win(void)
{
    struct landscape landscape = draw_landscape(0, 25);
    struct judge judge = {cost_with_a_fluke, has_costs_left, is_promising, &landscape};
    struct verdict verdict = anneal(&landscape.space, (struct setting){0}, &judge, 1);
    CHECK(verdict.tried > 5);
    CHECK(same_setting(verdict.setting, (struct setting){0}));
}

static struct setting default_for(singa_shape sizes, int64_t count, int64_t rank)
{
    struct sample sample = draw_sample(sizes, count, SINGA_FLOAT64, 1);
    struct source source;
    source_take(scope, &source, &sample.nonzeros, SINGA_FLOAT64, &(struct fibres_facts){0});
    struct job job = {&source, 0, MODE(1) | MODE(2), SINGA_FLOAT64, rank};
    struct setting setting = default_setting(scope, &job);
    struct space space = space_of(&job);
    CHECK(space_has(&space, setting));
    source_free(&source);
    return setting;
}

static void the_model_shares_long_fibres_and_tiles_large_factors(void)
{
    CHECK_EQUAL(default_for(SINGA_SHAPE(10, 900, 8), 9000, 32).shared, MODE(2));
    CHECK(same_setting(default_for(SINGA_SHAPE(300, 400, 500), 9000, 32), (struct setting){0}));
    struct setting tiled = default_for(SINGA_SHAPE(20, 30, 16000), 140000, 512);
    CHECK(tiled.tile_bits > 0 && tiled.tiled_mode == 2);
}

static struct {
    int searched;
    int recalled;
    int warnings;
} heard;

static void listen(void *user, singa_log_level level, const char *message)
{
    (void)user;
    heard.searched += strstr(message, "the best of") != NULL;
    heard.recalled += strstr(message, "from the cache") != NULL;
    heard.warnings += level == SINGA_LOG_WARNING;
}

static void check_build(const struct sample *sample, int searched, int recalled)
{
    memset(&heard, 0, sizeof heard);
    struct fibres *fibres = build_sample(sample);
    check_sweep(sample, fibres);
    fibres_destroy(fibres);
    CHECK_EQUAL(heard.searched, searched);
    CHECK_EQUAL(heard.recalled, recalled);
}

/* Replaces the first `old` in the file. */
static void edit(const char *path, const char *old, const char *new)
{
    char text[1024] = "";
    FILE *file = fopen(path, "re");
    if (!CHECK(file) || !file)
        return;
    CHECK(fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    const char *place = strstr(text, old);
    file = fopen(path, "we");
    if (CHECK(place) && place && file)
        fprintf(file, "%.*s%s%s", (int)(place - text), text, new, place + strlen(old));
    if (file)
        fclose(file);
}

/* The space of this matrix has four settings, so no search meets its budget. */
static void tuning_is_cached_by_profile_and_only_when_asked_for(void)
{
    char folder[PATH_MAX / 2];
    char path[PATH_MAX];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/singa-tuning-XXXXXX", temporary ? temporary : "/tmp");
    if (!CHECK(mkdtemp(folder)))
        return;
    setenv("XDG_CACHE_HOME", folder, true);
    unsetenv("SINGA_CACHE_MB");
    singa_set_log(listen, NULL);
    struct sample sample = draw_sample(SINGA_SHAPE(30, 50), 300, SINGA_FLOAT64, 4);
    sample.options.tune_seconds = 1e-9;
    check_build(&sample, 0, 0);
    sample.options.tune_seconds = 1000;
    check_build(&sample, 2, 0);
    check_build(&sample, 0, 2);
    sample.options.tune_seconds = 0;
    check_build(&sample, 0, 0);

    glob_t entries;
    snprintf(path, sizeof path, "%s/singa/mttkrp-*.json", folder);
    if (CHECK(glob(path, 0, NULL, &entries) == 0) && CHECK_EQUAL(entries.gl_pathc, 2)) {
        sample.options.tune_seconds = 1000;
        edit(entries.gl_pathv[0], "\"version\": 1", "\"version\": 2");
        edit(entries.gl_pathv[1], "\"shared\": 0", "\"shared\": 255");
        check_build(&sample, 2, 0);
        edit(entries.gl_pathv[0], "}", "");
        check_build(&sample, 1, 1);
        CHECK_EQUAL(heard.warnings, 0);

        setenv("XDG_CACHE_HOME", entries.gl_pathv[0], true);
        check_build(&sample, 2, 0);
        CHECK_EQUAL(heard.warnings, 2);
        remove(entries.gl_pathv[0]);
        remove(entries.gl_pathv[1]);
    }
    globfree(&entries);
    snprintf(path, sizeof path, "%s/singa", folder);
    CHECK(rmdir(path) == 0 && rmdir(folder) == 0);
    singa_set_log(NULL, NULL);
    free_sample(&sample);
}

static bool has_key(const struct job *job, const struct cache_key *key)
{
    return strcmp(cache_key_of(scope, job).text, key->text) == 0;
}

static void the_key_tells_jobs_apart(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(30, 50, 90), 3000, SINGA_FLOAT64, 1);
    struct source source;
    source_take(scope, &source, &sample.nonzeros, SINGA_FLOAT64, &(struct fibres_facts){0});
    struct job job = {&source, 0, MODE(1) | MODE(2), SINGA_FLOAT64, 16};
    struct cache_key key = cache_key_of(scope, &job);
    CHECK_CONTAINS(key.text, singa_scope_device(scope));
    CHECK(!has_key(&(struct job){&source, 0, job.factors, SINGA_FLOAT32, 16}, &key));
    CHECK(!has_key(&(struct job){&source, 0, job.factors, SINGA_FLOAT64, 17}, &key));
    CHECK(has_key(&job, &key));
    source.sizes[2] *= 2;
    CHECK(!has_key(&job, &key));
    source_free(&source);
}

void run_tuning_tests(void)
{
    RUN_IN_SCOPE(the_search_comes_within_a_tenth_of_the_best);
    RUN_IN_SCOPE(the_search_keeps_its_budget_and_never_loses);
    RUN_IN_SCOPE(one_lucky_timing_does_not_win);
    RUN_IN_SCOPE(the_model_shares_long_fibres_and_tiles_large_factors);
    RUN_IN_SCOPE(tuning_is_cached_by_profile_and_only_when_asked_for);
    RUN_IN_SCOPE(the_key_tells_jobs_apart);
}
