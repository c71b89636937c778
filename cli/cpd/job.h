/* One run of singa cpd. */
#ifndef SINGA_CLI_CPD_JOB_H
#define SINGA_CLI_CPD_JOB_H

#include "command.h"
#include "progress.h"
#include "run_folder.h"

#include <singa/cpd.h>

enum {
    CPD_RANK,
    CPD_ITERATIONS,
    CPD_TOLERANCE,
    CPD_RIDGE,
    CPD_SEED,
    CPD_PRECISION,
    CPD_NONNEGATIVE,
    CPD_TUNE,
    CPD_TUNE_SECONDS,
    CPD_IDS,
    CPD_VALUE,
    CPD_DECIMAL_MARK,
    CPD_POOL,
    CPD_OUT,
    CPD_OVERWRITE,
    CPD_RESUME,
    CPD_CHECKPOINT_EVERY,
    CPD_OPTION_COUNT
};

typedef struct cpd_job {
    const invocation *call;
    singa_scope *scope;
    singa_cpd_options options;
    singa_cpd *cpd;
    run_folder folder;
    progress_display display;
    int64_t sweeps; /* of this process */
    double sweep_seconds;
    double checkpoint_tried;
    int64_t checkpoint_iterations; /* of the newest checkpoint of this run, or -1 */
} cpd_job;

/* Sets `cpd`, and says what the tensor is. */
void open_problem(cpd_job *job);

/* These do nothing without --out. */
void claim_folder(cpd_job *job);
void check_room(const cpd_job *job);
void resume_decomposition(cpd_job *job);
void checkpoint_after_sweep(cpd_job *job);
/* Writes the checkpoint, if the run may go on later, and the factors, if it has ended. */
void save_decomposition(cpd_job *job);

#endif
