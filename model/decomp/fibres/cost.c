/* A model of a product's time, which gives a job its setting without timing. The constants are
 * nanoseconds on one core, fitted to an AMD EPYC; only their ratios matter. */
#include "tune.h"

#include <math.h>
#include <unistd.h>

enum {
    LINE_BYTES = 64,
    USUAL_LEVEL2_BYTES = 512 << 10,
    LEVEL3_SHARE_BYTES = 16 << 20 /* the most that one product can count on */
};

static const double per_line = 0.8;
static const double per_line_past_level2 = 0.6; /* these two come on top */
static const double per_line_past_level3 = 3.5;
static const double per_fibre = 10;    /* mostly one branch, mispredicted */
static const double per_tile = 300000; /* 64 threads wait for each other for microseconds */
/* Tiles take another pass of the sort, and popular rows stay in the cache without them. */
static const double least_gain_of_tiles = 1.2;

struct model {
    singa_scope *scope;
    const struct job *job;
    double row_bytes;
    double level2_bytes;
    double level3_bytes;
};

static struct model model_of(singa_scope *scope, const struct job *job)
{
    struct model model = {scope, job, (double)job->rank * (double)singa_dtype_size(job->dtype),
                          USUAL_LEVEL2_BYTES, LEVEL3_SHARE_BYTES};
#ifdef _SC_LEVEL2_CACHE_SIZE
    double level2_bytes = (double)sysconf(_SC_LEVEL2_CACHE_SIZE);
    double level3_bytes = (double)sysconf(_SC_LEVEL3_CACHE_SIZE);
    if (level2_bytes > 0)
        model.level2_bytes = level2_bytes;
    if (level3_bytes > 0)
        model.level3_bytes = fmin(level3_bytes / 2, LEVEL3_SHARE_BYTES);
#endif
    return model;
}

/* Of reading one row, drawn evenly from so many. */
static double row_cost(const struct model *model, double rows)
{
    double bytes = fmax(rows, 1) * model->row_bytes;
    double line = per_line + per_line_past_level2 * fmax(0, 1 - model->level2_bytes / bytes) +
                  per_line_past_level3 * fmax(0, 1 - model->level3_bytes / bytes);
    return line * fmax(1, model->row_bytes / LINE_BYTES);
}

static double count_fibres(const struct model *model, mode_set shared)
{
    const struct job *job = model->job;
    if (!shared)
        return (double)least_of(job->source->sizes[job->mode], job->source->count);
    return count_distinct(model->scope, job->source, shared | MODE(job->mode));
}

static double cost_of(const struct model *model, struct setting setting)
{
    const struct job *job = model->job;
    const int64_t *sizes = job->source->sizes;
    double entries = (double)job->source->count;
    double fibres = count_fibres(model, setting.shared);
    double cost = 0;
    double result_cost = row_cost(model, 1);
    if (setting.tile_bits) {
        double size = (double)sizes[setting.tiled_mode];
        double tiles = ceil(ldexp(size, -setting.tile_bits));
        /* A fibre is cut once for each tile that it meets, and each tile goes over the result. */
        if (!(setting.shared & MODE(setting.tiled_mode)))
            fibres *= -tiles * expm1(-entries / fibres / tiles);
        result_cost = 2 * row_cost(model, (double)sizes[job->mode]);
        cost += tiles * per_tile + size * row_cost(model, size);
    }
    cost += fibres * (per_fibre + result_cost);
    for (int mode = 0; mode < SOURCE_MODES; mode++) {
        bool tiled = setting.tile_bits && mode == setting.tiled_mode;
        double read = row_cost(model, tiled ? ldexp(1, setting.tile_bits) : (double)sizes[mode]);
        if (setting.shared & MODE(mode))
            cost += fibres * 2 * read; /* shared rows are not prefetched */
        else if (job->factors & MODE(mode))
            cost += entries * read;
    }
    return cost;
}

double predict_cost(singa_scope *scope, const struct job *job, struct setting setting)
{
    struct model model = model_of(scope, job);
    return cost_of(&model, setting);
}

/* Shares one mode after another, for as long as that pays. */
static struct setting choose_shared(const struct model *model)
{
    struct setting best = {0};
    for (int shared = 0; shared + 1 < count_modes(model->job->factors); shared++) {
        mode_set before = best.shared;
        for (int mode = 0; mode < SOURCE_MODES; mode++) {
            struct setting next = {.shared = before | MODE(mode)};
            if (model->job->factors & MODE(mode) && cost_of(model, next) < cost_of(model, best))
                best = next;
        }
    }
    return best;
}

static struct setting choose_tiles(const struct model *model, struct setting untiled)
{
    struct space space = space_of(model->job);
    struct setting best = untiled;
    double least = cost_of(model, untiled) / least_gain_of_tiles;
    for (int mode = 0; mode < SOURCE_MODES; mode++) {
        for (int bits = space.least_tile_bits[mode]; bits <= space.most_tile_bits[mode]; bits++) {
            struct setting next = {untiled.shared, mode, .tile_bits = bits};
            double cost = cost_of(model, next);
            if (cost < least) {
                least = cost;
                best = next;
            }
        }
    }
    return best;
}

struct setting default_setting(singa_scope *scope, const struct job *job)
{
    if (job->source->count == 0)
        return (struct setting){0};
    struct model model = model_of(scope, job);
    struct setting setting = choose_shared(&model);
    /* Elsewhere these caches say nothing, and the kernel fits its pieces to local memory. */
    return computes_in_host_memory(scope) ? choose_tiles(&model, setting) : setting;
}
