/* Pooling against float64 loops: tiled, overlapping, gapped, dilated and very large windows. */
#include "harness.h"

typedef struct pool_case {
    int64_t images;
    int64_t channels;
    bool ceil_mode;
    singa_window window; /* image, kernel, stride, dilation, padding before and after */
} pool_case;

static const pool_case cases[] = {
    {2, 119, false, {{14, 14}, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}}},
    {2, 33, false, {{7, 8}, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}}}, /* a row left over */
    {2, 16, false, {{8, 7}, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}}}, /* a column left over */
    {3, 67, true, {{14, 16}, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}},
    {2, 3, true, {{9, 11}, {2, 2}, {3, 4}, {1, 1}, {1, 0}, {0, 1}}},
    {2, 9, false, {{9, 8}, {3, 2}, {1, 2}, {1, 1}, {1, 0}, {1, 0}}}, /* overlaps only downwards */
    {1, 5, false, {{23, 9}, {4, 2}, {2, 1}, {3, 2}, {1, 1}, {2, 1}}},
    {2,
     8,
     false,
     {{16, 32}, {16, 16}, {16, 16}, {1, 1}, {0, 0}, {0, 0}}}, /* all a byte can count */
    {1, 49, false, {{20, 19}, {17, 16}, {3, 3}, {1, 1}, {0, 0}, {0, 0}}},
    {3, 1, false, {{120, 140}, {120, 140}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}},
};

/* One window of one channel. */
typedef struct window_cells {
    int64_t *inside; /* indices into x */
    int64_t count;
    int64_t padded_count;
} window_cells;

static void list_cells(const pool_case *pool, const int64_t windows[2], int64_t index,
                       window_cells *cells)
{
    const singa_window *window = &pool->window;
    int64_t pixel = index / pool->channels;
    int64_t top = pixel / windows[1] % windows[0] * window->stride[0] - window->pad_before[0];
    int64_t left = pixel % windows[1] * window->stride[1] - window->pad_before[1];
    int64_t image = pixel / (windows[0] * windows[1]);
    cells->count = cells->padded_count = 0;
    for (int64_t tap = 0; tap < window->kernel[0] * window->kernel[1]; tap++) {
        int64_t row = top + tap / window->kernel[1] * window->dilation[0];
        int64_t column = left + tap % window->kernel[1] * window->dilation[1];
        cells->padded_count += row < window->image[0] + window->pad_after[0] &&
                               column < window->image[1] + window->pad_after[1];
        if (row < 0 || row >= window->image[0] || column < 0 || column >= window->image[1])
            continue;
        int64_t cell = (image * window->image[0] + row) * window->image[1] + column;
        cells->inside[cells->count++] = cell * pool->channels + index % pool->channels;
    }
}

/* Returns the window's value, and adds its gradient to dx. */
static double pool_window(singa_pooling pooling, const window_cells *cells, const double *x,
                          double dy, double *dx)
{
    if (pooling == SINGA_POOLING_MAX) {
        int64_t winner = cells->inside[0];
        for (int64_t i = 1; i < cells->count; i++)
            if (x[cells->inside[i]] > x[winner] || isnan(x[cells->inside[i]]))
                winner = cells->inside[i];
        dx[winner] += dy;
        return x[winner];
    }
    double divisor =
        (double)(pooling == SINGA_POOLING_AVERAGE ? cells->count : cells->padded_count);
    double total = 0;
    for (int64_t i = 0; i < cells->count; i++) {
        total += x[cells->inside[i]];
        dx[cells->inside[i]] += dy / divisor;
    }
    return total / divisor;
}

static void check_pool_case(const pool_case *pool, singa_pooling pooling, bool with_ties)
{
    const singa_window *window = &pool->window;
    singa_shape shape =
        SINGA_SHAPE(pool->images, pool->channels, window->image[0], window->image[1]);
    int64_t count = count_of(shape);
    double *x = random_values(count, -1, 3);
    static const double awkward[] = {-INFINITY, -INFINITY, -INFINITY, -1, 0, 0, 1, NAN};
    for (int64_t i = 0; with_ties && i < count; i++)
        x[i] = awkward[tap_random() % LENGTH(awkward)];

    singa_pool_parameters parameters = {pooling, pool->ceil_mode, *window};
    singa_tensor *state = NULL;
    singa_tensor *inputs[] = {image_of(shape, x)};
    singa_tensor *stateless[] = {NULL};
    singa_tensor *outputs[] = {NULL};
    apply(CALL(SINGA_OP_POOL, parameters, inputs, stateless), "channels-last", NULL);
    apply(CALL(SINGA_OP_POOL, parameters, inputs, outputs), "channels-last", &state);

    singa_shape pooled = singa_tensor_shape(outputs[0]);
    int64_t pooled_count = singa_tensor_count(outputs[0]);
    double *dy = random_values(pooled_count, -1, 1);
    singa_tensor *gradient_inputs[] = {image_of(pooled, dy), inputs[0]};
    /* Full of other values, which show any cell that is left unwritten. */
    singa_tensor *gradients[] = {image_of(shape, random_values(count, 10, 20))};
    apply(CALL(SINGA_OP_POOL_GRADIENT, parameters, gradient_inputs, gradients), "channels-last",
          &state);

    double *y = zeros(pooled_count);
    double *dx = zeros(count);
    window_cells cells = {.inside = allocate(choices, count, sizeof(int64_t))};
    for (int64_t i = 0; i < pooled_count; i++) {
        list_cells(pool, pooled.sizes + 2, i, &cells);
        y[i] = pool_window(pooling, &cells, x, dy[i], dx);
    }
    double tolerance = pooling == SINGA_POOLING_MAX ? 0 : 1e-6;
    CHECK_CLOSE(pixels_of(stateless[0]), y, pooled_count, tolerance);
    CHECK_CLOSE(pixels_of(outputs[0]), y, pooled_count, tolerance);
    CHECK_CLOSE(pixels_of(gradients[0]), dx, count, 1e-6);
    end_case();
}

static void max_pool_matches_loops(void)
{
    for (size_t index = 0; index < LENGTH(cases); index++)
        check_pool_case(&cases[index], SINGA_POOLING_MAX, false);
}

static void max_pool_takes_the_last_nan_or_the_first_tie(void)
{
    for (size_t index = 0; index < LENGTH(cases); index++)
        check_pool_case(&cases[index], SINGA_POOLING_MAX, true);
}

static void average_pool_matches_loops(void)
{
    for (size_t index = 0; index < LENGTH(cases); index++) {
        check_pool_case(&cases[index], SINGA_POOLING_AVERAGE, false);
        check_pool_case(&cases[index], SINGA_POOLING_AVERAGE_PADDED, false);
    }
}

void run_pool_tests(void)
{
    RUN_IN_SCOPE(max_pool_matches_loops);
    RUN_IN_SCOPE(max_pool_takes_the_last_nan_or_the_first_tie);
    RUN_IN_SCOPE(average_pool_matches_loops);
}
