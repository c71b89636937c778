/* A layout for each mode, and the partial products that neighbouring modes share. */
#include "engine.h"
#include "tune.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct build {
    singa_scope *scope;
    struct fibres *fibres;
    const struct fibres_options *options;
    struct source source;
    int jobs_left; /* those that go over all the nonzeros */
    double seconds_left;
};

static mode_set all_modes(const struct fibres *fibres)
{
    mode_set modes = 0;
    for (int mode = 0; mode < fibres->order; mode++)
        modes |= MODE(mode);
    return modes;
}

static mode_set modes_of_pair(const struct fibres *fibres, int first)
{
    return MODE(first) | MODE(next_mode(fibres, first));
}

/* The first modes of the pairs worth making, taken from the one with the fewest rows. */
static mode_set choose_pairs(struct build *build)
{
    /* A pair's rows then take less time and less memory than the layout that they replace. */
    enum { LEAST_NONZEROS_PER_ROW = 8, LAYOUT_BYTES_PER_NONZERO = 16 };
    const struct fibres *fibres = build->fibres;
    double count = (double)build->source.count;
    double row_bytes =
        (double)build->options->rank * (double)singa_dtype_size(build->options->dtype);
    mode_set firsts = 0;
    mode_set taken = 0;
    for (int round = 0; fibres->order > 2 && round < fibres->order / 2; round++) {
        double fewest =
            fmin(count / LEAST_NONZEROS_PER_ROW, count * LAYOUT_BYTES_PER_NONZERO / row_bytes);
        int best = -1;
        for (int mode = 0; mode < fibres->order; mode++) {
            mode_set pair = modes_of_pair(fibres, mode);
            double rows =
                pair & taken ? INFINITY : count_distinct(build->scope, &build->source, pair);
            if (rows < fewest) {
                fewest = rows;
                best = mode;
            }
        }
        if (best < 0)
            break;
        firsts |= MODE(best);
        taken |= modes_of_pair(fibres, best);
    }
    return firsts;
}

static struct job job_of(const struct build *build, struct source *source, int mode,
                         mode_set factors)
{
    return (struct job){source, mode, factors, build->options->dtype, build->options->rank};
}

static void lay_out_nonzeros(struct build *build, struct layout *layout, int mode, mode_set factors)
{
    if (failed(build->scope))
        return;
    struct job job = job_of(build, &build->source, mode, factors);
    struct setting setting = default_setting(build->scope, &job);
    if (build->options->tune_seconds > 0) {
        double start = seconds_now();
        setting =
            tuned_setting(build->scope, &job, setting, build->seconds_left / build->jobs_left);
        build->seconds_left -= seconds_now() - start;
    }
    build->jobs_left--;
    layout_build(build->scope, layout, &job, setting, build->jobs_left == 0);
}

static void lay_out_pair(struct build *build, int first)
{
    struct fibres *fibres = build->fibres;
    mode_set modes = modes_of_pair(fibres, first);
    struct source pairs;
    source_pair_modes(build->scope, &build->source, first, next_mode(fibres, first), &pairs);
    fibres->pairs[first].size = pairs.count;
    for (int mode = 0; mode < fibres->order; mode++) {
        struct job job = job_of(build, &pairs, mode, (modes & ~MODE(mode)) | MODE(PAIR_MODE));
        if (modes & MODE(mode))
            layout_build(build->scope, &fibres->layouts[mode], &job, (struct setting){0}, false);
    }
    source_free(&pairs);
    lay_out_nonzeros(build, &fibres->pairs[first].layout, PAIR_MODE, all_modes(fibres) & ~modes);
    source_drop_mode(&build->source, PAIR_MODE);
}

static void lay_out(struct build *build)
{
    struct fibres *fibres = build->fibres;
    mode_set firsts = choose_pairs(build);
    build->jobs_left = fibres->order - count_modes(firsts);
    for (int mode = 0; mode < fibres->order; mode++)
        if (firsts & MODE(mode))
            lay_out_pair(build, mode);
    /* Mode 0 comes last, since it can often take the source's arrays as they are. */
    for (int mode = FIBRES_MOST_MODES - 1; mode >= 0; mode--)
        if (mode < fibres->order && !fibres->layouts[mode].factors)
            lay_out_nonzeros(build, &fibres->layouts[mode], mode, all_modes(fibres) & ~MODE(mode));
}

struct fibres *fibres_build(singa_scope *scope, struct nonzeros *nonzeros,
                            const struct fibres_options *options)
{
    if (options->rank < 1 || (options->dtype != SINGA_FLOAT32 && options->dtype != SINGA_FLOAT64))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "factors need a rank from 1 and float32 or float64, not %" PRId64 " and %s",
                   options->rank, singa_dtype_name(options->dtype));
    struct build build = {scope, .options = options, .seconds_left = options->tune_seconds};
    struct fibres_facts facts = {0};
    if (source_take(scope, &build.source, nonzeros, options->dtype, &facts) == SINGA_OK)
        build.fibres = allocate_cleared(scope, 1, sizeof *build.fibres);
    if (build.fibres) {
        build.fibres->order = nonzeros->order;
        build.fibres->facts = facts;
        for (int mode = 0; mode < nonzeros->order; mode++)
            build.fibres->sizes[mode] = nonzeros->sizes[mode];
        lay_out(&build);
        fibres_describe(scope, build.fibres);
    }
    source_free(&build.source);
    if (!failed(scope))
        return build.fibres;
    fibres_destroy(build.fibres);
    return NULL;
}

static void forget_factors(struct pair *pair)
{
    for (int mode = 0; mode < FIBRES_MOST_MODES; mode++) {
        singa_release(pair->made_of[mode]);
        pair->made_of[mode] = NULL;
    }
}

void fibres_destroy(struct fibres *fibres)
{
    if (!fibres)
        return;
    for (int mode = 0; mode < FIBRES_MOST_MODES; mode++) {
        layout_free(&fibres->layouts[mode]);
        layout_free(&fibres->pairs[mode].layout);
        singa_release(fibres->pairs[mode].partial);
        forget_factors(&fibres->pairs[mode]);
    }
    singa_release(fibres->description);
    free(fibres);
}

struct fibres_facts fibres_facts(const struct fibres *fibres)
{
    return fibres->facts;
}

static bool is_current(const struct pair *pair, singa_tensor *const *factors)
{
    for (int mode = 0; mode < FIBRES_MOST_MODES; mode++)
        if (pair->layout.factors & MODE(mode) &&
            (pair->made_of[mode] != factors[mode] ||
             pair->versions[mode] != singa_tensor_version(factors[mode])))
            return false;
    return true;
}

static singa_tensor *partial_product(singa_scope *scope, struct pair *pair,
                                     singa_tensor *const *factors, const singa_tensor *result)
{
    if (is_current(pair, factors))
        return pair->partial;
    forget_factors(pair);
    singa_release(pair->partial);
    singa_mark mark = singa_scope_mark(scope);
    singa_shape shape = SINGA_SHAPE(pair->size, singa_tensor_size(result, 1));
    pair->partial = singa_retain(singa_empty(scope, singa_tensor_dtype(result), shape));
    singa_scope_unwind(scope, mark, NULL);
    if (layout_multiply(scope, &pair->layout, factors, pair->partial) != SINGA_OK)
        return NULL;
    for (int mode = 0; mode < FIBRES_MOST_MODES; mode++) {
        if (pair->layout.factors & MODE(mode)) {
            pair->made_of[mode] = singa_retain(factors[mode]);
            pair->versions[mode] = singa_tensor_version(factors[mode]);
        }
    }
    return pair->partial;
}

singa_status fibres_multiply(singa_scope *scope, struct fibres *fibres, int mode,
                             singa_tensor *const *factors, singa_tensor *result)
{
    if (mode < 0 || mode >= fibres->order)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the tensor has no mode %d", mode + 1);
    singa_tensor *matrices[SOURCE_MODES] = {0};
    for (int other = 0; other < fibres->order; other++) {
        matrices[other] = other == mode ? result : factors[other];
        singa_shape shape = SINGA_SHAPE(fibres->sizes[other], singa_tensor_size(result, 1));
        if (singa_tensor_size(matrices[other], 0) != shape.sizes[0])
            return singa_fail(scope, SINGA_ERROR_ARGUMENT, "mode %d needs a matrix %s, not %s",
                              other + 1, singa_format_shape(shape).text,
                              singa_format_shape(singa_tensor_shape(matrices[other])).text);
    }
    for (int first = 0; first < fibres->order; first++)
        if (fibres->pairs[first].layout.factors && modes_of_pair(fibres, first) & MODE(mode))
            matrices[PAIR_MODE] = partial_product(scope, &fibres->pairs[first], matrices, result);
    return layout_multiply(scope, &fibres->layouts[mode], matrices, result);
}
