/* A run's progress on standard error: a live bar on a terminal, and plain lines elsewhere. */
#include "progress.h"

#include "print.h"

#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

static const double seconds_between_bars = 0.2;
static const double seconds_between_lines = 10;

enum {
    USUAL_COLUMNS = 80,
    NARROWEST_BAR = 8,
    WIDEST_BAR = 32,
    MOST_EPOCH_LINES = 50, /* small data can pass a thousand epochs in a second */
    FIELD_BYTES = 64,
    LINE_BYTES = 512
};

/* From left to right, with the bar after the first. */
enum { EPOCH, PERCENT, LOSS, SPEED, TIME_LEFT, FIELD_COUNT };
static const int first_to_go[FIELD_COUNT] = {SPEED, EPOCH, TIME_LEFT, LOSS, PERCENT};
typedef char field[FIELD_BYTES];

double clock_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

progress_display progress_begin(int64_t tokens, bool shows_perplexity)
{
    const char *terminal = getenv("TERM");
    bool is_dumb = terminal && strcmp(terminal, "dumb") == 0;
    return (progress_display){.is_live = isatty(STDERR_FILENO) && !is_dumb,
                              .tokens = tokens,
                              .shows_perplexity = shows_perplexity,
                              .started = clock_seconds(),
                              .shown = clock_seconds()};
}

double progress_end(const progress_display *display)
{
    print_status("");
    return clock_seconds() - display->started;
}

static void accumulate(step_sums *sums, const singa_progress *progress)
{
    sums->loss += progress->loss * (double)progress->batch_size;
    sums->samples += (double)progress->batch_size;
    sums->seconds += progress->seconds;
    sums->timed_samples += progress->seconds > 0 ? (double)progress->batch_size : 0;
}

void progress_recall(progress_display *display, double loss, int64_t samples)
{
    accumulate(&display->epoch, &(singa_progress){.loss = loss, .batch_size = samples});
}

static void describe_speed(field text, const progress_display *display, const step_sums *sums,
                           int width)
{
    double speed =
        sums->timed_samples * (double)MAX(display->tokens, 1) / fmax(sums->seconds, 1e-9);
    snprintf(text, FIELD_BYTES, "%*s %s/s", width, text_count(llround(speed)).text,
             display->tokens > 0 ? "tokens" : "samples");
}

static void describe_epoch(field text, const singa_progress *progress)
{
    int digits = snprintf(NULL, 0, "%" PRId64, progress->epochs);
    snprintf(text, FIELD_BYTES, "epoch %*" PRId64 "/%" PRId64, digits, progress->epoch,
             progress->epochs);
}

/* Each field has a steady width, so that the line does not jitter. */
static void describe(field *fields, const progress_display *display, const singa_progress *progress,
                     double done)
{
    const step_sums *recent = &display->since_shown;
    describe_epoch(fields[EPOCH], progress);
    snprintf(fields[PERCENT], FIELD_BYTES, "%3d%%", (int)(100 * done));
    snprintf(fields[LOSS], FIELD_BYTES, "loss %s", text_loss(recent->loss / recent->samples).text);
    describe_speed(fields[SPEED], display, recent, (int)strlen("100,000"));
    double pace = (clock_seconds() - display->started) / (double)display->steps_seen;
    snprintf(fields[TIME_LEFT], FIELD_BYTES, "%5s left",
             text_duration(pace * (double)MAX(progress->steps - progress->step, 0)).text);
}

static int width_of(field *fields)
{
    int width = 0;
    for (int index = 0; index < FIELD_COUNT; index++)
        width += fields[index][0] ? (int)strlen(fields[index]) + 2 : 0;
    return width;
}

static char *append_bar(char *end, int width, double done)
{
    bool is_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    const char *full = is_unicode ? "\u2588" : "#";
    const char *empty = is_unicode ? "\u2591" : "-";
    for (int cell = 0; cell < width; cell++)
        end = stpcpy(end, cell < done * width - 0.5 ? full : empty);
    return stpcpy(end, "  ");
}

/* A line that reached the last column would wrap, and could no longer be redrawn. */
static void draw_bar(field *fields, double done)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
    for (int index = 0; index < FIELD_COUNT && width_of(fields) - 2 > columns; index++)
        fields[first_to_go[index]][0] = '\0';
    int bar = MIN(columns - width_of(fields), WIDEST_BAR);

    char line[LINE_BYTES] = "";
    char *end = line;
    for (int index = 0; index < FIELD_COUNT; index++) {
        if (fields[index][0])
            end = stpcpy(stpcpy(end, fields[index]), "  ");
        if (index == EPOCH && bar >= NARROWEST_BAR)
            end = append_bar(end, bar, done);
    }
    if (end > line)
        end[-2] = '\0';
    print_status(line);
}

static void append_scores(char **line, const progress_display *display, const char *split,
                          const singa_scores *scores)
{
    if (!scores)
        return;
    text_append(line, "  %s loss %s", split, text_loss(scores->loss).text);
    if (display->shows_perplexity)
        text_append(line, "  perplexity %.4g", exp(scores->loss));
    else if (!isnan(scores->accuracy))
        text_append(line, "  accuracy %.4f", scores->accuracy);
}

static void print_epoch(const progress_display *display, const singa_progress *progress)
{
    const step_sums *sums = &display->epoch;
    field epoch;
    field speed;
    describe_epoch(epoch, progress);
    describe_speed(speed, display, sums, 0);
    char *line = text_format("%s  loss %s", epoch, text_loss(sums->loss / sums->samples).text);
    append_scores(&line, display, "validation", progress->validation);
    if (progress->best_epoch == progress->epoch)
        text_append(&line, " (best)");
    append_scores(&line, display, "test", progress->test);
    /* A step that an earlier process took has no time. */
    if (sums->seconds > 0)
        text_append(&line, "  %s", speed);
    print_note("%s", line);
    free(line);
}

void progress_show(progress_display *display, const singa_progress *progress)
{
    display->steps_seen++;
    accumulate(&display->since_shown, progress);
    accumulate(&display->epoch, progress);
    bool has_line = false;
    if (progress->epoch_ended) {
        int64_t stride = 1 + (progress->epochs - 1) / MOST_EPOCH_LINES;
        has_line = progress->epoch % stride == 0 || progress->run_ended;
        if (has_line)
            print_epoch(display, progress);
        display->epoch = (step_sums){0};
    }

    double interval = display->is_live ? seconds_between_bars : seconds_between_lines;
    if (!has_line && clock_seconds() - display->shown < interval)
        return;
    field fields[FIELD_COUNT];
    double done = fmin((double)progress->step / (double)progress->steps, 1);
    describe(fields, display, progress, done);
    if (display->is_live)
        draw_bar(fields, done);
    else if (!has_line)
        print_note("%s %s  %s  %s  %s", fields[EPOCH], fields[PERCENT], fields[LOSS], fields[SPEED],
                   fields[TIME_LEFT]);
    display->shown = clock_seconds();
    display->since_shown = (step_sums){0};
}

void progress_show_sweep(progress_display *display, const singa_cpd_report *report, int64_t most)
{
    display->steps_seen++;
    int digits = snprintf(NULL, 0, "%" PRId64, most);
    print_note("iteration %*" PRId64 "/%" PRId64 "  fit %.6f  change %+.2e  %.1f ms", digits,
               report->iterations, most, report->fit, report->change, 1000 * report->seconds);
    if (!display->is_live)
        return;
    field fields[FIELD_COUNT] = {"sweeps"};
    double done = (double)report->iterations / (double)most;
    double pace = (clock_seconds() - display->started) / (double)display->steps_seen;
    snprintf(fields[PERCENT], FIELD_BYTES, "%3d%%", (int)(100 * done));
    snprintf(fields[TIME_LEFT], FIELD_BYTES, "at most %s left",
             text_duration(pace * (double)(most - report->iterations)).text);
    draw_bar(fields, done);
}
