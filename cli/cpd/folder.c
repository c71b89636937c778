/* The folder of singa cpd: its checkpoints and its factors. Only rank 0 touches it. */
#include "job.h"
#include "ranks.h"

#include <singa/extend.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { MOST_MODES = 8 };

static const char weights_name[] = "lambda.mat";

static bool is_writer(const cpd_job *job)
{
    return job->folder.path && singa_comm_rank(job->options.comm) == 0;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

void claim_folder(cpd_job *job)
{
    const option_value *values = job->call->values;
    job->checkpoint_iterations = -1;
    if (!values[CPD_OUT].given || singa_scope_status(job->scope) != SINGA_OK)
        return;
    if (singa_comm_rank(job->options.comm) > 0) {
        job->folder = run_folder_name(values[CPD_OUT].text);
        return;
    }
    job->folder = run_folder_claim(job->scope, values[CPD_OUT].text, values[CPD_OVERWRITE].given,
                                   values[CPD_RESUME].given);
    char *first = text_format("%s/mode1.mat", job->folder.path);
    if (exists(first))
        run_folder_protect(job->scope, &job->folder, first, values[CPD_OVERWRITE].given,
                           values[CPD_RESUME].given);
    free(first);
}

/* One stray index can ask for terabytes of zero rows. Each number takes at least two bytes. */
void check_room(const cpd_job *job)
{
    struct statvfs disk;
    if (!job->cpd || !is_writer(job) || statvfs(job->folder.path, &disk) != 0 || !disk.f_blocks)
        return;
    singa_shape shape = singa_cpd_get_report(job->cpd)->shape;
    double bytes = 0;
    for (int mode = 0; mode < shape.rank; mode++)
        bytes += 2 * (double)shape.sizes[mode] * (double)job->options.rank;
    if (bytes > (double)disk.f_bavail * (double)disk.f_frsize)
        singa_fail(job->scope, SINGA_ERROR_IO,
                   "%s has no room for the factors of %s, which take a line for each index and at "
                   "least %.3g bytes; a CSV file's ids need no such lines",
                   job->folder.path, singa_format_shape(shape).text, bytes);
}

/* ---- Checkpoints ---- */

void resume_decomposition(cpd_job *job)
{
    job->checkpoint_tried = clock_seconds();
    if (!job->call->values[CPD_RESUME].given)
        return;
    if (!singa_load_cpd(job->scope, job->folder.files[RUN_CHECKPOINT], job->cpd)) {
        if (singa_scope_status(job->scope) == SINGA_OK)
            print_note("singa: note: %s has no checkpoint, so the run starts", job->folder.path);
        return;
    }
    const singa_cpd_report *report = singa_cpd_get_report(job->cpd);
    job->checkpoint_iterations = report->iterations;
    print_note("resumed  after iteration %s, at the fit %.6f", text_count(report->iterations).text,
               report->fit);
}

/* An overwritten run's checkpoints would let --resume go on with that run. */
static void remove_stale_checkpoints(const cpd_job *job, run_file first)
{
    if (is_writer(job) && job->checkpoint_iterations < 0)
        for (run_file file = first; file < RUN_FILE_COUNT; file++)
            unlink(job->folder.files[file]);
}

static void write_checkpoint(cpd_job *job)
{
    if (singa_save_cpd(job->scope, job->folder.files[RUN_CHECKPOINT], job->cpd) == SINGA_OK) {
        remove_stale_checkpoints(job, RUN_PREVIOUS_CHECKPOINT);
        job->checkpoint_iterations = singa_cpd_get_report(job->cpd)->iterations;
    }
    job->checkpoint_tried = clock_seconds();
}

/* The work so far is worth more than a checkpoint that the disk refuses. */
static void try_checkpoint(cpd_job *job)
{
    write_checkpoint(job);
    if (singa_scope_status(job->scope) != SINGA_ERROR_IO)
        return;
    print_note("singa: warning: %s; the run goes on", singa_scope_error(job->scope));
    singa_scope_clear_error(job->scope);
}

void checkpoint_after_sweep(cpd_job *job)
{
    if (!job->folder.path)
        return;
    int64_t every = job->call->values[CPD_CHECKPOINT_EVERY].integer;
    bool is_due = every > 0
                      ? singa_cpd_get_report(job->cpd)->iterations % every == 0
                      : clock_seconds() - job->checkpoint_tried >= SECONDS_BETWEEN_CHECKPOINTS;
    if (as_first_rank_says(job->scope, job->options.comm, is_due))
        try_checkpoint(job);
}

/* ---- Factors ---- */

/* Renames the file, or removes it if `to` is NULL. One that is absent is absent from `to` as well,
 * since an earlier run's would pass for this one's. */
static void move_file(singa_scope *scope, const char *from, const char *to, const char *name)
{
    char *source = text_format("%s/%s", from, name);
    char *target = to ? text_format("%s/%s", to, name) : NULL;
    if (!target)
        unlink(source);
    else if (singa_scope_status(scope) == SINGA_OK &&
             (exists(source) ? rename(source, target) != 0
                             : unlink(target) != 0 && errno != ENOENT))
        singa_fail(scope, SINGA_ERROR_IO, "%s: cannot replace it: %s; the new files are in %s",
                   target, strerror(errno), from);
    free(target);
    free(source);
}

/* The weights go first and come last, so that a folder that has them holds one run's files. */
static void move_files(singa_scope *scope, const char *from, const char *to)
{
    static const char *const extensions[] = {"mat", "ids.csv"};
    if (to)
        move_file(scope, to, NULL, weights_name);
    for (int mode = 0; mode < MOST_MODES; mode++)
        for (size_t kind = 0; kind < COUNT_OF(extensions); kind++) {
            char *name = text_format("mode%d.%s", mode + 1, extensions[kind]);
            move_file(scope, from, to, name);
            free(name);
        }
    move_file(scope, from, to, weights_name);
}

static void write_files(const cpd_job *job, const char *folder)
{
    singa_scope *scope = job->scope;
    singa_shape shape = singa_cpd_get_report(job->cpd)->shape;
    singa_mark mark = singa_scope_mark(scope);
    for (int mode = 0; mode < shape.rank; mode++) {
        singa_tensor *rows;
        singa_tensor *factor = singa_cpd_factor(scope, job->cpd, mode, &rows);
        char *path = text_format("%s/mode%d.mat", folder, mode + 1);
        if (is_writer(job))
            singa_save_factor(scope, path, factor, rows, shape.sizes[mode]);
        free(path);
        singa_scope_unwind(scope, mark, NULL);
        singa_scope_trim(scope);
    }
    if (!is_writer(job))
        return;
    singa_save_ids(scope, folder, singa_cpd_get_report(job->cpd)->source);
    char *path = text_format("%s/%s", folder, weights_name);
    singa_save_factor(scope, path, singa_cpd_weights(scope, job->cpd), NULL, job->options.rank);
    free(path);
}

/* Factors mean something only together, so all are written before any replaces an earlier one. */
static void write_factors(const cpd_job *job)
{
    singa_scope *scope = job->scope;
    char *draft = text_format("%s/factors.next", job->folder.path);
    if (is_writer(job)) {
        mkdir(draft, ACCESSPERMS);
        move_files(scope, draft, NULL); /* what a killed run left */
    }
    write_files(job, draft);
    if (is_writer(job)) {
        bool is_whole = singa_scope_status(scope) == SINGA_OK;
        if (is_whole)
            remove_stale_checkpoints(job, RUN_CHECKPOINT);
        move_files(scope, draft, is_whole ? job->folder.path : NULL);
        rmdir(draft);
        fsync(job->folder.descriptor);
    }
    free(draft);
}

/* A checkpoint is as large as the factors, so a run that needed none does not end with one. */
void save_decomposition(cpd_job *job)
{
    if (!job->folder.path || singa_scope_status(job->scope) != SINGA_OK)
        return;
    const option_value *values = job->call->values;
    const singa_cpd_report *report = singa_cpd_get_report(job->cpd);
    bool has_news = job->checkpoint_iterations != report->iterations;
    bool keeps_checkpoints = job->checkpoint_iterations >= 0 || values[CPD_RESUME].given ||
                             values[CPD_CHECKPOINT_EVERY].given;
    if (has_news && report->stopped)
        write_checkpoint(job);
    else if (has_news && keeps_checkpoints)
        try_checkpoint(job);
    if (!report->stopped)
        write_factors(job);
}
