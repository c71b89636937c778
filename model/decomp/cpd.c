/* A decomposition's life: its options, its sweeps and its results. */
#include "clock.h"
#include "decomp.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Beginning ---- */

static void check_amount(singa_scope *scope, const char *name, double amount)
{
    if (!isfinite(amount) || amount < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s must be finite and at least 0, not %g",
                   name, amount);
}

static void check_options(singa_scope *scope, const singa_cpd_options *options)
{
    if (options->rank < 1 || options->rank > SINGA_CPD_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the rank must be from 1 to %d, not %" PRId64,
                   SINGA_CPD_MAX_RANK, options->rank);
    if (options->dtype != SINGA_FLOAT32 && options->dtype != SINGA_FLOAT64)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the dtype must be float32 or float64");
    check_amount(scope, "number of iterations", (double)options->iterations);
    check_amount(scope, "tolerance", options->tolerance);
    check_amount(scope, "ridge", options->ridge);
    check_amount(scope, "time for tuning", options->tune_seconds);
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "a decomposition cannot be recorded");
}

/* After bad options it is still returned, so that the other ranks can be told. */
static singa_cpd *begin(singa_scope *scope, const singa_cpd_options *options)
{
    singa_cpd *cpd = allocate(scope, 1, sizeof *cpd);
    if (!cpd)
        return NULL;
    cpd->options = SINGA_CPD_DEFAULTS;
    singa_merge_options(scope, &cpd->options, options);
    singa_recipe membership = {.comm = cpd->options.comm, .alone = !cpd->options.comm};
    if (!team_join(scope, &cpd->team, &membership))
        cpd->team = (struct team){.size = 1};
    check_options(scope, &cpd->options);
    return cpd;
}

/* A scope's settings for networks would round the products. */
struct precision {
    singa_dtype autocast;
    bool tf32;
};

static struct precision set_precision(singa_scope *scope, struct precision wanted)
{
    return (struct precision){singa_set_autocast(scope, wanted.autocast),
                              singa_set_tf32(scope, wanted.tf32)};
}

static const struct precision full_precision = {SINGA_FLOAT32, false};

static singa_cpd *add_factors(singa_scope *scope, singa_cpd *cpd)
{
    const struct problem *problem = &cpd->problem;
    int64_t rank = cpd->options.rank;
    cpd->weights = allocate(scope, rank, sizeof *cpd->weights);
    cpd->grams =
        failed(scope) ? NULL : allocate(scope, problem->shape.rank * rank * rank, sizeof(double));
    struct precision before = set_precision(scope, full_precision);
    start_factors(scope, cpd);
    set_precision(scope, before);
    cpd->report = (singa_cpd_report){
        .shape = problem->shape, .nonzeros = problem->nonzeros, .duplicates = problem->duplicates};
    if (singa_fail_context(scope, "cpd") == SINGA_OK)
        return cpd;
    singa_cpd_destroy(cpd);
    return NULL;
}

singa_cpd *singa_cpd_from_dense(singa_scope *scope, singa_tensor *x,
                                const singa_cpd_options *options)
{
    singa_cpd *cpd = begin(scope, options);
    if (!cpd)
        return NULL;
    problem_from_dense(scope, cpd, x);
    return add_factors(scope, cpd);
}

static singa_cpd *from_entries(singa_scope *scope, singa_cpd *cpd, struct entries entries)
{
    problem_from_entries(scope, cpd, &entries);
    entries_free(&entries);
    return add_factors(scope, cpd);
}

singa_cpd *singa_cpd_from_sparse(singa_scope *scope, singa_sparse x,
                                 const singa_cpd_options *options)
{
    singa_cpd *cpd = begin(scope, options);
    return cpd ? from_entries(scope, cpd, entries_copy(scope, x)) : NULL;
}

singa_cpd *singa_cpd_from_nonzeros(singa_scope *scope, singa_nonzeros *x,
                                   const singa_cpd_options *options)
{
    if (x && x->dense)
        return singa_cpd_from_dense(scope, x->dense, options);
    singa_cpd *cpd = begin(scope, options);
    return cpd ? from_entries(scope, cpd, entries_take(scope, x)) : NULL;
}

static void read_problem(singa_scope *scope, singa_cpd *cpd, const char *path,
                         const singa_nonzeros_options *reading)
{
    singa_mark mark = singa_scope_mark(scope);
    cpd->read = singa_load_nonzeros(scope, path, reading);
    if (!cpd->read)
        return;
    if (cpd->read->dense) {
        problem_from_dense(scope, cpd, cpd->read->dense);
    } else {
        struct entries entries = entries_take(scope, cpd->read);
        problem_from_entries(scope, cpd, &entries);
        entries_free(&entries);
    }
    cpd->read->dense = singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "%s: cpd", path);
}

/* The file is named again before it is kept, in case it has changed while it was being read. */
static void recall_or_read(singa_scope *scope, singa_cpd *cpd, const char *path,
                           const singa_nonzeros_options *reading, singa_pool *pool)
{
    singa_cache_name name = pooled_problem_name(scope, cpd, path, reading);
    if (pooled_problem_read(scope, cpd, pool, &name)) {
        check_agreement(scope, cpd, cpd->problem.shape, false);
        return;
    }
    read_problem(scope, cpd, path, reading);
    if (name.text[0] && cpd->problem.fibres &&
        strcmp(name.text, pooled_problem_name(scope, cpd, path, reading).text) == 0)
        pooled_problem_write(scope, cpd, pool, &name);
}

singa_cpd *singa_cpd_from_file(singa_scope *scope, const char *path,
                               const singa_nonzeros_options *reading, singa_pool *pool,
                               const singa_cpd_options *options)
{
    singa_nonzeros_options chosen = SINGA_NONZEROS_DEFAULTS;
    singa_cpd *cpd = begin(scope, options);
    if (!cpd)
        return NULL;
    singa_merge_options(scope, &chosen, reading);
    chosen.comm = cpd->options.comm;
    present(scope, path, "tensor's path");
    if (cpd->team.size > 1)
        team_share_error(scope, &cpd->team);
    if (pool && !failed(scope))
        recall_or_read(scope, cpd, path, &chosen, pool);
    else if (!failed(scope))
        read_problem(scope, cpd, path, &chosen);
    if (failed(scope)) {
        singa_cpd_destroy(cpd);
        return NULL;
    }
    cpd = add_factors(scope, cpd);
    if (cpd) {
        cpd->report.source = cpd->read ? cpd->read : &cpd->recalled;
        cpd->report.from_pool = !cpd->read;
    }
    return cpd;
}

void singa_cpd_destroy(singa_cpd *cpd)
{
    if (!cpd)
        return;
    for (int mode = 0; mode < MOST_MODES; mode++)
        singa_release(cpd->factors[mode]);
    free(cpd->grams);
    free(cpd->weights);
    problem_free(&cpd->problem, cpd->team.size);
    singa_nonzeros_destroy(cpd->read);
    pooled_ids_free(cpd);
    if (cpd->team.size > 1)
        team_leave(&cpd->team);
    free(cpd);
}

/* ---- Sweeps ---- */

bool cpd_is_usable(singa_scope *scope, const singa_cpd *cpd)
{
    if (present(scope, cpd, "decomposition") && cpd->is_ruined)
        singa_fail(scope, SINGA_ERROR_STATE,
                   "cpd: an earlier error left the factors half updated; make a new decomposition");
    return cpd && !failed(scope);
}

/* The first sweep's change is from the empty model, and says nothing. */
void cpd_judge(singa_cpd *cpd)
{
    singa_cpd_report *report = &cpd->report;
    report->converged = report->iterations > 1 && fabs(report->change) < cpd->options.tolerance;
}

static bool is_finished(const singa_cpd *cpd)
{
    return cpd->report.converged || cpd->report.iterations >= cpd->options.iterations;
}

static bool iterate(singa_scope *scope, singa_cpd *cpd)
{
    singa_cpd_report *report = &cpd->report;
    double start = seconds_now();
    struct precision before = set_precision(scope, full_precision);
    double fit = sweep(scope, cpd);
    set_precision(scope, before);
    singa_sync(scope);
    cpd->is_ruined =
        singa_fail_context(scope, "cpd: iteration %" PRId64, report->iterations + 1) != SINGA_OK;
    if (cpd->is_ruined)
        return false;
    report->iterations++;
    report->change = fit - cpd->sweep_fit;
    report->fit = cpd->sweep_fit = fit;
    report->seconds = seconds_now() - start;
    cpd_judge(cpd);
    return true;
}

double singa_cpd_run(singa_scope *scope, singa_cpd *cpd, singa_cpd_callback callback, void *user)
{
    if (!cpd_is_usable(scope, cpd))
        return NAN;
    if (!cpd->problem.fibres && !cpd->problem.dense.tensor)
        singa_fail(scope, SINGA_ERROR_STATE, "cpd: the tensor has been dropped");
    int64_t stops = 0;
    while (!stops && !is_finished(cpd) && !failed(scope) && iterate(scope, cpd)) {
        stops = callback && !callback(user, &cpd->report);
        sum_over_ranks(scope, &cpd->team, SINGA_INT64, &stops, 1);
    }
    cpd->report.stopped = !is_finished(cpd);
    if (cpd->options.dtype != SINGA_FLOAT64 && !failed(scope))
        cpd->report.fit = measure_fit(scope, cpd);
    return failed(scope) ? NAN : cpd->report.fit;
}

/* ---- Results ---- */

void singa_cpd_drop_tensor(singa_cpd *cpd)
{
    if (cpd)
        problem_drop_tensor(&cpd->problem);
}

const singa_cpd_report *singa_cpd_get_report(const singa_cpd *cpd)
{
    return cpd ? &cpd->report : NULL;
}

singa_tensor *singa_cpd_weights(singa_scope *scope, const singa_cpd *cpd)
{
    if (!cpd_is_usable(scope, cpd))
        return NULL;
    return upload(scope, SINGA_FLOAT64, SINGA_SHAPE(cpd->options.rank), cpd->weights);
}

singa_tensor *singa_cpd_factor(singa_scope *scope, singa_cpd *cpd, int mode, singa_tensor **rows)
{
    if (rows)
        *rows = NULL;
    if (!cpd_is_usable(scope, cpd))
        return NULL;
    singa_shape shape = cpd->problem.shape;
    if (mode < 0 || mode >= shape.rank) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "cpd: %s has no mode %d",
                   singa_format_shape(shape).text, mode);
        return NULL;
    }
    singa_mark mark = singa_scope_mark(scope);
    struct whole whole =
        rows_gather(scope, &cpd->team, &cpd->problem.rows[mode], unit_factor(scope, cpd, mode));
    singa_tensor *factor = whole.matrix;
    if (!rows && cpd->team.rank == 0 && singa_tensor_size(factor, 0) < shape.sizes[mode]) {
        factor = singa_zeros(scope, cpd->options.dtype,
                             SINGA_SHAPE(shape.sizes[mode], cpd->options.rank));
        add_to_rows(scope, factor, whole.indices, whole.matrix);
    }
    singa_tensor *indices = singa_retain(whole.indices);
    factor = singa_scope_unwind(scope, mark, factor);
    if (rows && factor)
        *rows = singa_scope_hold(scope, indices);
    singa_release(indices);
    return factor;
}
