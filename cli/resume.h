/* The checkpoints of singa train: when they are written, and going on from one. */
#ifndef SINGA_CLI_RESUME_H
#define SINGA_CLI_RESUME_H

#include "training.h"

void resume_if_asked(training *run);

/* A write that fails is only a warning here: stopping would lose more than going on. */
void checkpoint_if_due(training *run, const singa_progress *progress);
/* Returns NULL, or why the write failed, which the caller frees. Other errors are the scope's. */
char *checkpoint_at_end(training *run, const singa_trainer_report *report);

#endif
