/* Checkpoints of a decomposition. They hold whole factors, so any number of ranks can go on. */
#include "decomp.h"

#include <float.h>
#include <inttypes.h>
#include <singa/checkpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Changes when a saved tensor changes its meaning. */
#define STATE_VERSION "1"

enum { GRAMS, WEIGHTS, PROGRESS, FACTORS };
enum { ITERATIONS, FIT, CHANGE, PROGRESS_COUNT };
enum { SETTING_COUNT = 8, SETTING_BYTES = 32 };

static const char *const tensor_names[FACTORS + MOST_MODES] = {
    "grams", "weights", "progress", "mode1", "mode2", "mode3",
    "mode4", "mode5",   "mode6",    "mode7", "mode8",
};

struct state {
    singa_checkpoint checkpoint;
    singa_named_tensor tensors[FACTORS + MOST_MODES];
    singa_metadata settings[SETTING_COUNT];
    struct whole wholes[MOST_MODES];
    singa_shape_text shape;
    char fingerprint[SETTING_BYTES];
    char rank[SETTING_BYTES];
    char seed[SETTING_BYTES];
    char ridge[SETTING_BYTES];
};

/* With a full stop in any locale, and the fewest digits that tell it from its neighbours. */
static void format_real(char *text, double number)
{
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, SETTING_BYTES, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
}

static void describe_settings(const singa_cpd *cpd, struct state *state)
{
    const singa_cpd_options *options = &cpd->options;
    state->shape = singa_format_shape(cpd->problem.shape);
    snprintf(state->fingerprint, SETTING_BYTES, "%016" PRIx64, cpd->problem.fingerprint);
    snprintf(state->rank, SETTING_BYTES, "%" PRId64, options->rank);
    snprintf(state->seed, SETTING_BYTES, "%" PRIu64, options->seed);
    format_real(state->ridge, options->ridge);
    const singa_metadata settings[SETTING_COUNT] = {
        {"version of CP", STATE_VERSION},
        {"shape", state->shape.text},
        {"checksum of the tensor", state->fingerprint},
        {"rank", state->rank},
        {"seed", state->seed},
        {"ridge", state->ridge},
        {"precision", singa_dtype_name(options->dtype)},
        {"nonnegative", options->nonnegative ? "on" : "off"},
    };
    memcpy(state->settings, settings, sizeof settings);
}

/* With one rank the factors are the decomposition's own, and not copies. */
static void describe(singa_scope *scope, singa_cpd *cpd, struct state *state)
{
    int order = cpd->problem.shape.rank;
    int64_t rank = cpd->options.rank;
    const double progress[PROGRESS_COUNT] = {(double)cpd->report.iterations, cpd->sweep_fit,
                                             cpd->report.change};
    singa_named_tensor *tensors = state->tensors;
    tensors[GRAMS].tensor =
        upload(scope, SINGA_FLOAT64, SINGA_SHAPE(order, rank, rank), cpd->grams);
    tensors[WEIGHTS].tensor = upload(scope, SINGA_FLOAT64, SINGA_SHAPE(rank), cpd->weights);
    tensors[PROGRESS].tensor = upload(scope, SINGA_FLOAT64, SINGA_SHAPE(PROGRESS_COUNT), progress);
    for (int mode = 0; mode < order; mode++) {
        state->wholes[mode] =
            rows_gather(scope, &cpd->team, &cpd->problem.rows[mode], cpd->factors[mode]);
        tensors[FACTORS + mode].tensor = state->wholes[mode].matrix;
    }
    for (int index = 0; index < FACTORS + order; index++)
        tensors[index].name = tensor_names[index];
    describe_settings(cpd, state);
    state->checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    state->checkpoint.tensors = tensors;
    state->checkpoint.tensor_count = FACTORS + order;
    state->checkpoint.settings = state->settings;
    state->checkpoint.setting_count = SETTING_COUNT;
}

singa_status singa_save_cpd(singa_scope *scope, const char *path, singa_cpd *cpd)
{
    if (!cpd_is_usable(scope, cpd))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    struct state state;
    describe(scope, cpd, &state);
    if (cpd->team.rank == 0)
        singa_save_checkpoint(scope, path, &state.checkpoint);
    singa_scope_unwind(scope, mark, NULL);
    if (cpd->team.size > 1)
        team_share_error(scope, &cpd->team);
    return singa_scope_status(scope);
}

static void read_on_all_ranks(singa_scope *scope, singa_cpd *cpd, singa_tensor *tensor,
                              double *values)
{
    size_t bytes = singa_tensor_count(tensor) * sizeof *values;
    singa_read(scope, tensor, values, bytes);
    if (cpd->team.size > 1)
        team_broadcast(scope, &cpd->team, values, bytes, 0);
}

static void restore(singa_scope *scope, singa_cpd *cpd, const struct state *state)
{
    double progress[PROGRESS_COUNT] = {0};
    read_on_all_ranks(scope, cpd, state->tensors[GRAMS].tensor, cpd->grams);
    read_on_all_ranks(scope, cpd, state->tensors[WEIGHTS].tensor, cpd->weights);
    read_on_all_ranks(scope, cpd, state->tensors[PROGRESS].tensor, progress);
    for (int mode = 0; mode < cpd->problem.shape.rank; mode++)
        rows_scatter(scope, &cpd->team, &cpd->problem.rows[mode], state->wholes[mode],
                     cpd->factors[mode]);
    if (!(progress[ITERATIONS] >= 0 && progress[ITERATIONS] < 0x1p53))
        singa_fail(scope, SINGA_ERROR_FORMAT, "the checkpoint is corrupt: it has %g iterations",
                   progress[ITERATIONS]);
    cpd->is_ruined = failed(scope);
    if (cpd->is_ruined)
        return;
    cpd->report.iterations = (int64_t)progress[ITERATIONS];
    cpd->report.fit = cpd->sweep_fit = progress[FIT];
    cpd->report.change = progress[CHANGE];
    cpd_judge(cpd);
}

bool singa_load_cpd(singa_scope *scope, const char *path, singa_cpd *cpd)
{
    if (!cpd_is_usable(scope, cpd))
        return false;
    singa_mark mark = singa_scope_mark(scope);
    struct state state;
    describe(scope, cpd, &state);
    bool is_found = cpd->team.rank == 0 && singa_load_checkpoint(scope, path, &state.checkpoint);
    if (cpd->team.size > 1 && team_share_error(scope, &cpd->team))
        team_broadcast(scope, &cpd->team, &is_found, sizeof is_found, 0);
    if (is_found)
        restore(scope, cpd, &state);
    singa_scope_unwind(scope, mark, NULL);
    return is_found && !failed(scope);
}
