/* A run's progress on standard error: a live bar on a terminal, and plain lines elsewhere. */
#ifndef SINGA_CLI_PROGRESS_H
#define SINGA_CLI_PROGRESS_H

#include <singa/cpd.h>
#include <singa/train.h>

/* Sums over some steps. */
typedef struct step_sums {
    double loss; /* weighted by samples */
    double samples;
    double seconds;
    double timed_samples; /* those of the steps that this process took */
} step_sums;

typedef struct progress_display {
    bool is_live;
    int64_t tokens; /* in a sample, or 0 to count samples */
    bool shows_perplexity;
    double started;
    int64_t steps_seen; /* since then: a resumed run has taken more */
    double shown;       /* when the bar or a line last appeared */
    step_sums since_shown;
    step_sums epoch;
} progress_display;

/* From a fixed point in the past. */
double clock_seconds(void);

progress_display progress_begin(int64_t tokens, bool shows_perplexity);
/* Counts a step that an earlier process took in the present epoch. */
void progress_recall(progress_display *display, double loss, int64_t samples);
void progress_show(progress_display *display, const singa_progress *progress);
/* A line with the fit of a decomposition's iteration, of at most `most`. */
void progress_show_sweep(progress_display *display, const singa_cpd_report *report, int64_t most);
/* Wipes the bar, and returns the seconds since the beginning. */
double progress_end(const progress_display *display);

#endif
