/* What each step of a run came to, and the two files that tell it. */
#ifndef SINGA_CLI_HISTORY_H
#define SINGA_CLI_HISTORY_H

#include <singa/train.h>

typedef struct history_row {
    int64_t step;
    int64_t epoch;
    double loss;
    double rate;
    double test_loss; /* NaN, with the next, unless the step was scored */
    double test_accuracy;
} history_row;

typedef struct run_history {
    history_row *rows; /* free() them */
    size_t count;
} run_history;

void history_add(run_history *history, const singa_progress *progress);

void write_metrics(singa_scope *scope, singa_output *output, const run_history *history);
void write_curves(singa_scope *scope, singa_output *output, const run_history *history,
                  const char *title, const char *subtitle);

#endif
