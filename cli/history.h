/* What each step of a run came to, and the two files that tell it. */
#ifndef SINGA_CLI_HISTORY_H
#define SINGA_CLI_HISTORY_H

#include <singa/train.h>

/* All doubles, so that the rows are a matrix. Checkpoints hold it: add columns only at the end. */
typedef struct history_row {
    double step;
    double epoch;
    double loss;
    double rate;
    double test_loss; /* NaN, with those below, unless the step was scored */
    double test_accuracy;
    double validation_loss;
    double validation_accuracy;
} history_row;

typedef struct run_history {
    history_row *rows; /* free() them */
    size_t count;
} run_history;

void history_add(run_history *history, const singa_progress *progress);

singa_tensor *history_as_tensor(singa_scope *scope, const run_history *history);
run_history history_from_tensor(singa_scope *scope, singa_tensor *tensor);

void write_metrics(singa_scope *scope, singa_output *output, const run_history *history);
void write_curves(singa_scope *scope, singa_output *output, const run_history *history,
                  const char *title, const char *subtitle);

#endif
