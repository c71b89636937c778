/* Choosing a product's setting: by a model of its cost, or by a search that starts from there. */
#ifndef SINGA_MODEL_FIBRES_TUNE_H
#define SINGA_MODEL_FIBRES_TUNE_H

#include "clock.h"
#include "layout.h"

/* ---- space.c: the settings that make sense for a job ---- */

struct space {
    mode_set factors;
    int least_tile_bits[SOURCE_MODES]; /* above the most for a mode that cannot be tiled */
    int most_tile_bits[SOURCE_MODES];
};

struct space space_of(const struct job *job);
bool space_has(const struct space *space, struct setting setting);
/* Steps through the whole space from the zero setting. Returns false after the last. */
bool next_setting(const struct space *space, struct setting *setting);
/* Changes one thing, by a random number. The result may be outside the space. */
struct setting vary_setting(const struct space *space, struct setting setting, uint64_t random);

bool same_setting(struct setting first, struct setting second);
struct setting_text {
    char text[128];
};
struct setting_text describe_setting(struct setting setting);

/* ---- cost.c ---- */

/* In no unit. The job must have nonzeros. */
double predict_cost(singa_scope *scope, const struct job *job, struct setting setting);
/* The cheapest by the model. It depends on the caches' sizes, but not on threads or timing. */
struct setting default_setting(singa_scope *scope, const struct job *job);

/* ---- anneal.c ---- */

struct judge {
    /* Above 0. Noise is expected. */
    double (*cost)(void *user, struct setting setting);
    /* Whether the budget allows so many more costs to be taken. */
    bool (*has_time)(void *user, int costs);
    /* A quick guess, which spares the cost of a hopeless setting. */
    bool (*is_promising)(void *user, struct setting setting);
    void *user;
};

struct verdict {
    struct setting setting; /* `start`, unless another one has beaten it afresh */
    int tried;
    double gain; /* the cost of `start` over that of `setting` */
};

struct verdict anneal(const struct space *space, struct setting start, const struct judge *judge,
                      uint64_t seed);

/* ---- stopwatch.c: timing settings on the scope's device ---- */

struct stopwatch {
    singa_scope *scope;
    const struct job *job;
    singa_tensor *matrices[SOURCE_MODES];
    struct layout layout; /* of the last setting */
};

/* The scope owns the matrices. */
struct stopwatch stopwatch_begin(singa_scope *scope, const struct job *job);
/* The seconds that one product takes, or infinity after an error. */
double stopwatch_time(struct stopwatch *stopwatch, struct setting setting);
void stopwatch_end(struct stopwatch *stopwatch);

/* ---- tune.c ---- */

/* The cached setting, or else the best that a search of about so many seconds finds. */
struct setting tuned_setting(singa_scope *scope, const struct job *job, struct setting start,
                             double seconds);

/* ---- cache.c: neither function fails, since a cache is never needed ---- */

/* The device and the job's profile, in one line. */
struct cache_key {
    char text[512];
};

struct cache_key cache_key_of(singa_scope *scope, const struct job *job);
bool cache_load(const struct cache_key *key, struct setting *setting);
void cache_store(const struct cache_key *key, struct setting setting);

#endif
