/* One run of singa train: commands/train.c leads it, resume.c keeps its checkpoints, and
 * train_report.c tells of it. */
#ifndef SINGA_CLI_TRAINING_H
#define SINGA_CLI_TRAINING_H

#include "history.h"
#include "progress.h"
#include "run_folder.h"
#include "train_options.h"

#include <singa/checkpoint.h>

typedef struct checkpoint_state {
    double tried;     /* when one was last written, or failed to be */
    bool is_current;  /* the newest file holds every step so far */
    bool are_stale;   /* those in the folder are from a run that is being overwritten */
    bool are_failing; /* which has been said */
} checkpoint_state;

typedef struct training {
    const invocation *call;
    singa_scope *scope;
    singa_comm *comm;
    singa_recipe recipe;
    singa_loss_options loss_options;
    singa_dataset *data;
    singa_module *model;
    singa_trainer *trainer;
    run_folder folder;  /* without a path unless --out was given */
    singa_pool *pool;   /* or NULL */
    singa_saver *saver; /* if there are both a pool and a folder */
    checkpoint_state checkpoints;
    run_history history;
    int64_t resumed_steps;

    /* Of this process alone. */
    progress_display display;
    double seconds;
    double step_seconds; /* without the scoring */
    int64_t samples;
} training;

void announce_run(const training *run);
void report_run(const training *run, const singa_trainer_report *report);

#endif
