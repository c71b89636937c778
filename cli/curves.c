/* curves.svg: the losses and the accuracies of a run, in panels that share the axis of steps. */
#include "history.h"

#include "print.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* The layout, in pixels. */
enum {
    WIDTH = 880,
    LEFT = 76,
    RIGHT = WIDTH - 48,
    HEADER_HEIGHT = 76,
    PANEL_HEIGHT = 300,
    PLOT_TOP = 44,
    PLOT_BOTTOM = PANEL_HEIGHT - 44,
    FOOTER_HEIGHT = 16,
    LEGEND_WIDTH = 156
};

enum {
    MAX_POINTS = 240, /* of a line: three pixels each */
    MAX_MARKERS = 40,
    STEP_TICKS = 8,
    VALUE_TICKS = 5,
    LOGARITHMIC_RATIO = 100 /* over a wider range, a linear axis flattens most of the run */
};

static const char style[] =
    "text{font-family:system-ui,Helvetica,Arial,sans-serif;font-size:12px;fill:#57606a}"
    ".title{font-size:20px;font-weight:600;fill:#1f2328}"
    ".heading{font-size:14px;font-weight:600;fill:#1f2328}"
    ".grid{stroke:#e6e9ed}.axis{stroke:#8c959f}"
    ".line{fill:none;stroke-width:2;stroke-linejoin:round;stroke-linecap:round}";

/* A column of the history. Blue, orange and dark green stay apart for colour-blind eyes. */
typedef struct series {
    const char *name;
    const char *colour;
    size_t offset;
    bool is_noisy; /* one batch says little, so the legend gives the last point's mean */
} series;

static const series training_loss = {"training", "#2563c9", offsetof(history_row, loss), true};
static const series test_loss = {"test", "#d9660b", offsetof(history_row, test_loss), false};
static const series test_accuracy = {"test", "#d9660b", offsetof(history_row, test_accuracy),
                                     false};
static const series validation_loss = {"validation", "#0b6b4f",
                                       offsetof(history_row, validation_loss), false};
static const series validation_accuracy = {"validation", "#0b6b4f",
                                           offsetof(history_row, validation_accuracy), false};

/* A run of neighbouring values. */
typedef struct point {
    double step;
    double mean;
    double low;
    double high;
} point;

typedef struct curve {
    const series *series;
    point points[MAX_POINTS];
    size_t count;
    double last;
} curve;

/* A logarithmic axis holds exponents of ten. */
typedef struct axis {
    double low;
    double tick;
    double high;
    bool is_logarithmic;
} axis;

typedef struct canvas {
    singa_scope *scope;
    singa_output *output;
    axis steps;
    axis values;
    bool in_percent;
} canvas;

#define DRAW(canvas, ...) singa_output_print((canvas)->scope, (canvas)->output, __VA_ARGS__)

/* ---- From the history to points ---- */

static double value_at(const run_history *history, const series *column, size_t index)
{
    return *(const double *)((const char *)&history->rows[index] + column->offset);
}

static curve thin(const run_history *history, const series *column)
{
    size_t values = 0;
    for (size_t index = 0; index < history->count; index++)
        values += isfinite(value_at(history, column, index)) != 0;

    curve line = {.series = column, .count = MIN(values, MAX_POINTS)};
    size_t members[MAX_POINTS] = {0};
    for (size_t index = 0, seen = 0; seen < values; index++) {
        double value = value_at(history, column, index);
        if (!isfinite(value))
            continue;
        size_t bucket = seen++ * line.count / values;
        point *at = &line.points[bucket];
        double share = 1.0 / (double)++members[bucket];
        at->step += (history->rows[index].step - at->step) * share;
        at->mean += (value - at->mean) * share;
        at->low = share == 1 ? value : fmin(at->low, value);
        at->high = share == 1 ? value : fmax(at->high, value);
        line.last = column->is_noisy ? at->mean : value;
    }
    return line;
}

/* Returns how many are left. */
static size_t drop_empty(curve *lines, size_t count)
{
    size_t kept = 0;
    for (size_t line = 0; line < count; line++)
        if (lines[line].count > 0)
            lines[kept++] = lines[line];
    return kept;
}

/* Ticks at 1, 2 or 5 times a power of ten, and no closer than `finest`. */
static axis make_axis(double low, double high, int ticks, double finest)
{
    double rough = fmax((high - low) / ticks, finest);
    double power = pow(10, floor(log10(rough)));
    double tick = power;
    static const int multiples[] = {2, 5, 10};
    for (size_t index = 0; index < COUNT_OF(multiples) && tick < rough; index++)
        tick = power * multiples[index];
    double first = floor(low / tick);
    return (axis){first * tick, tick, fmax(ceil(high / tick), first + 1) * tick, false};
}

/* The margin absorbs rounding. */
static int count_ticks(const axis *along)
{
    return 1 + (int)((along->high - along->low) / along->tick + 1e-9);
}

static axis make_value_axis(const curve *lines, size_t count, bool in_percent)
{
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t line = 0; line < count; line++) {
        for (size_t index = 0; index < lines[line].count; index++) {
            low = fmin(low, lines[line].points[index].low);
            high = fmax(high, lines[line].points[index].high);
        }
    }
    if (low > high)
        return make_axis(0, 1, VALUE_TICKS, 0);
    if (in_percent)
        return make_axis(fmax(low - 0.005, 0), fmin(high + 0.005, 1), VALUE_TICKS, 0.005);
    if (low <= 0 || high < low * LOGARITHMIC_RATIO)
        return make_axis(fmin(low, 0), high, VALUE_TICKS, high > 0 ? 0 : 1);
    axis exponents = make_axis(log10(low), log10(high), VALUE_TICKS + 1, 1);
    exponents.is_logarithmic = true;
    return exponents;
}

static double place(const axis *along, double value, double start, double end)
{
    double position = along->is_logarithmic ? log10(value) : value;
    return start + (end - start) * (position - along->low) / (along->high - along->low);
}

static double x_of(const canvas *page, double step)
{
    return place(&page->steps, step, LEFT, RIGHT);
}

static double y_of(const canvas *page, double value)
{
    return place(&page->values, value, PLOT_BOTTOM, PLOT_TOP);
}

/* ---- Drawing ---- */

static void draw_text(const canvas *page, const char *text)
{
    char *visible = text_visible(text);
    for (const char *at = visible; *at; at++)
        DRAW(page, *at == '<' || *at == '>' || *at == '&' ? "&#%d;" : "%c", *at);
    free(visible);
}

static void draw_axes(const canvas *page)
{
    for (int tick = 0; tick < count_ticks(&page->values); tick++) {
        double position = page->values.low + tick * page->values.tick;
        double value = page->values.is_logarithmic ? pow(10, position) : position;
        double y = round(y_of(page, value)) + 0.5;
        DRAW(page, "<path class=\"%s\" d=\"M%d %.1fH%d\"/>", tick ? "grid" : "axis", LEFT, y,
             RIGHT);
        DRAW(page, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g%s</text>\n", LEFT - 10, y + 4,
             page->in_percent ? 100 * value : value, page->in_percent ? "%" : "");
    }
    for (int tick = 0; tick < count_ticks(&page->steps); tick++) {
        double step = tick * page->steps.tick;
        double x = round(x_of(page, step)) + 0.5;
        DRAW(page, "<path class=\"axis\" d=\"M%.1f %dv6\"/>", x, PLOT_BOTTOM);
        DRAW(page, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n", x,
             PLOT_BOTTOM + 21, text_count((int64_t)step).text);
    }
    DRAW(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">step</text>\n", (LEFT + RIGHT) / 2,
         PLOT_BOTTOM + 39);
}

/* The line follows the means, and a pale band shows what thinning would hide. */
static void draw_curve(const canvas *page, const curve *line)
{
    const point *points = line->points;
    const char *colour = line->series->colour;
    DRAW(page, "<polygon fill=\"%s\" opacity=\"0.16\" points=\"", colour);
    for (size_t index = 0; index < line->count; index++)
        DRAW(page, "%.1f,%.1f ", x_of(page, points[index].step), y_of(page, points[index].high));
    for (size_t index = line->count; index-- > 0;)
        DRAW(page, "%.1f,%.1f ", x_of(page, points[index].step), y_of(page, points[index].low));
    DRAW(page, "\"/>\n<polyline class=\"line\" stroke=\"%s\" points=\"", colour);
    for (size_t index = 0; index < line->count; index++)
        DRAW(page, "%.1f,%.1f ", x_of(page, points[index].step), y_of(page, points[index].mean));
    DRAW(page, "\"/>\n");
    for (size_t index = 0; line->count <= MAX_MARKERS && index < line->count; index++)
        DRAW(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"%s\" stroke=\"#fff\"/>\n",
             x_of(page, points[index].step), y_of(page, points[index].mean), colour);
}

/* The legend runs leftwards from `right`, and gives each curve's last value. */
static void draw_legend(const canvas *page, const curve *line, int right)
{
    int left = right - LEGEND_WIDTH;
    DRAW(page, "<path class=\"line\" stroke=\"%s\" d=\"M%d 22h16\"/><text x=\"%d\" y=\"26\">%s ",
         line->series->colour, left, left + 22, line->series->name);
    if (page->in_percent)
        DRAW(page, "%.2f%%</text>\n", 100 * line->last);
    else
        DRAW(page, "%s</text>\n", text_loss(line->last).text);
}

static void draw_panel(canvas *page, int panel, const char *heading, const curve *lines,
                       size_t count)
{
    page->values = make_value_axis(lines, count, page->in_percent);
    DRAW(page, "<g transform=\"translate(0 %d)\">\n", HEADER_HEIGHT + panel * PANEL_HEIGHT);
    DRAW(page, "<text class=\"heading\" x=\"%d\" y=\"26\">%s%s</text>\n", LEFT, heading,
         page->values.is_logarithmic ? " (logarithmic)" : "");
    draw_axes(page);
    for (size_t line = 0; line < count; line++) {
        draw_curve(page, &lines[line]);
        draw_legend(page, &lines[line], RIGHT - (int)(count - 1 - line) * LEGEND_WIDTH);
    }
    DRAW(page, "</g>\n");
}

void write_curves(singa_scope *scope, singa_output *output, const run_history *history,
                  const char *title, const char *subtitle)
{
    curve losses[] = {thin(history, &training_loss), thin(history, &validation_loss),
                      thin(history, &test_loss)};
    curve accuracies[] = {thin(history, &validation_accuracy), thin(history, &test_accuracy)};
    size_t accuracy_count = drop_empty(accuracies, COUNT_OF(accuracies));
    double steps = history->count ? history->rows[history->count - 1].step : 1;
    canvas page = {.scope = scope, .output = output, .steps = make_axis(0, steps, STEP_TICKS, 1)};
    page.steps.high = steps;
    int height = HEADER_HEIGHT + (accuracy_count ? 2 : 1) * PANEL_HEIGHT + FOOTER_HEIGHT;

    DRAW(&page,
         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
         "viewBox=\"0 0 %d %d\" role=\"img\" data-format-version=\"%d\">\n<title>",
         WIDTH, height, WIDTH, height, FORMAT_VERSION);
    draw_text(&page, title);
    DRAW(&page, "</title>\n<style>%s</style>\n", style);
    DRAW(&page, "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n");
    DRAW(&page, "<text class=\"title\" x=\"%d\" y=\"40\">", LEFT);
    draw_text(&page, title);
    DRAW(&page, "</text>\n<text x=\"%d\" y=\"62\">", LEFT);
    draw_text(&page, subtitle);
    DRAW(&page, "</text>\n");

    draw_panel(&page, 0, "Loss", losses, drop_empty(losses, COUNT_OF(losses)));
    page.in_percent = true;
    if (accuracy_count)
        draw_panel(&page, 1, "Accuracy", accuracies, accuracy_count);
    DRAW(&page, "</svg>\n");
}
