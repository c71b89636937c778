/* Takes pixels, their gradients and filters to Winograd's points, or copies pixels for each tap. */
#include "winograd_axis.h"

/* Where the cells of a square lie. A row outside the image is one of zeros. */
typedef struct square_cells {
    const float *rows[LARGE_SPAN]; /* each at column `begin` */
    int64_t pitch;
    int64_t begin; /* the columns in the image */
    int64_t end;
} square_cells;

ALWAYS_INLINE square_cells cells_at(const image_part *source, int64_t height, int64_t width,
                                    square corner, int span)
{
    square_cells cells = {.pitch = source->pitch,
                          .begin = larger(0, -corner.column),
                          .end = smaller(span, width - corner.column)};
    int64_t first = (corner.image * height + corner.row) * width + corner.column + cells.begin;
    EACH_PLACE (row, span) {
        bool inside = (uint64_t)(corner.row + row) < (uint64_t)height && cells.begin < cells.end;
        cells.rows[row] =
            inside ? source->data + (first + row * width) * cells.pitch : source->zeros;
    }
    return cells;
}

ALWAYS_INLINE void transform_line(vector *values, int step, int side, bool gradient)
{
    if (gradient)
        spread_gradients(values, step);
    else
        mix_pixels(values, step, side);
}

ALWAYS_INLINE void transform_vector(const square_cells *cells, int64_t channel, int64_t lanes,
                                    float *destination, int64_t point_stride, int side,
                                    bool gradient)
{
    const int span = side + TAPS - 1;
    const int given = gradient ? side : span;
    vector d[MOST_POINTS];
    int64_t offset = channel;
    EACH_PLACE (column, given) {
        if (column >= cells->begin && column < cells->end) {
            EACH_PLACE (row, given)
                d[row * span + column] = vector_load_up_to(cells->rows[row] + offset, lanes);
            transform_line(d + column, span, side, gradient);
            offset += cells->pitch;
        } else {
            EACH_PLACE (row, span)
                d[row * span + column] = vector_splat(0);
        }
    }
    EACH_PLACE (row, span) {
        transform_line(d + row * span, 1, side, gradient);
        EACH_PLACE (column, span) {
            vector_store(destination, d[row * span + column]);
            destination = next_plane(destination, point_stride);
        }
    }
}

ALWAYS_INLINE void transform_squares(square_grid grid, image_part source, cpu_range squares,
                                     planes destination, int side, bool gradient)
{
    square at = square_at(&grid, squares.begin);
    for (int64_t index = 0; index < squares.end - squares.begin; index++) {
        square corner = {at.image, at.row + grid.height.origin, at.column + grid.width.origin};
        square_cells cells =
            gradient
                ? cells_at(&source, grid.height.outputs, grid.width.outputs, at, side)
                : cells_at(&source, grid.height.size, grid.width.size, corner, side + TAPS - 1);
        for (int64_t channel = 0; channel < source.channels; channel += LANES) {
            float *first =
                destination.data + index * RUN + channel_offset(destination.run_stride, channel);
            int64_t left = source.channels - channel;
            if (left >= LANES)
                transform_vector(&cells, channel, LANES, first, destination.point_stride, side,
                                 gradient);
            else
                transform_vector(&cells, channel, left, first, destination.point_stride, side,
                                 gradient);
        }
        at = square_after(&grid, at);
    }
}

/* Copies what one tap meets of each output's window, or zeros. */
static void copy_tap(square_grid grid, image_part source, cpu_range outputs, int64_t top,
                     int64_t left, planes destination)
{
    square at = square_at(&grid, outputs.begin);
    for (int64_t index = 0; index < outputs.end - outputs.begin; index++) {
        int64_t y = top + at.row * grid.height.stride;
        int64_t x = left + at.column * grid.width.stride;
        const float *pixel = source.zeros;
        if ((uint64_t)y < (uint64_t)grid.height.size && (uint64_t)x < (uint64_t)grid.width.size)
            pixel = source.data +
                    ((at.image * grid.height.size + y) * grid.width.size + x) * source.pitch;
        float *run = destination.data + index * RUN;
        int64_t channel = 0;
        for (; channel + RUN <= source.channels; channel += RUN) {
            EACH_BELOW (part, RUN / LANES, RUN / LANES)
                vector_store(run + part * LANES, vector_load(pixel + channel + part * LANES));
            run += destination.run_stride;
        }
        for (; channel < source.channels; channel += LANES)
            vector_store(run + channel % RUN,
                         vector_load_up_to(pixel + channel, source.channels - channel));
        at = square_after(&grid, at);
    }
}

static void copy_windows(const square_grid *grid, const image_part *source, cpu_range outputs,
                         planes destination)
{
    for (int64_t row = 0; row < grid->height.taps; row++) {
        for (int64_t column = 0; column < grid->width.taps; column++) {
            copy_tap(*grid, *source, outputs, grid->height.origin + row * grid->height.dilation,
                     grid->width.origin + column * grid->width.dilation, destination);
            destination.data += destination.point_stride;
        }
    }
}

void transform_pixels(const square_grid *grid, const image_part *source, cpu_range squares,
                      planes destination)
{
    if (grid->side == 1)
        copy_windows(grid, source, squares, destination);
    else if (grid->side == SMALL_SIDE)
        transform_squares(*grid, *source, squares, destination, SMALL_SIDE, false);
    else
        transform_squares(*grid, *source, squares, destination, LARGE_SIDE, false);
}

void transform_gradients(const square_grid *grid, const image_part *dy, cpu_range squares,
                         planes destination)
{
    if (grid->side == LARGE_SIDE) {
        transform_squares(*grid, *dy, squares, destination, LARGE_SIDE, true);
        return;
    }
    square_grid own = *grid;
    own.height.size = own.height.outputs;
    own.width.size = own.width.outputs;
    own.height.stride = own.width.stride = 1;
    copy_tap(own, *dy, squares, 0, 0, destination);
}

/* ---- Filters ---- */

typedef struct filter_job {
    const weight_source *source;
    int side;
    const float *weights;
    float *destination;
} filter_job;

/* A vector of columns for each tap. The lanes past the last column are zero. */
static void gather_taps(const weight_source *source, const float *filter, int64_t columns,
                        vector taps[TAPS * TAPS])
{
    const int count = TAPS * TAPS;
    int64_t step = source->tap_strides[1];
    int done = 0;
    /* Adjacent taps, in either order, are transposed. One left over is not worth that. */
    if (columns >= LANES && (step == 1 || step == -1) && source->tap_strides[0] == TAPS * step) {
        UNROLL
        for (int first = 0; first < count - 1; first += LANES) {
            int taken = (int)smaller(LANES, count - first);
            const float *lowest = filter + (step > 0 ? first : 1 - first - taken);
            vector rows[LANES];
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                rows[lane] = vector_load_up_to(lowest + lane * source->column_stride, taken);
            vector_transpose(rows);
            EACH_BELOW (row, taken, LANES)
                taps[first + (step > 0 ? row : taken - 1 - row)] = rows[row];
            done += taken;
        }
    }
    for (int tap = done; tap < count; tap++) {
        const float *weight = filter + tap / TAPS * source->tap_strides[0] + tap % TAPS * step;
#define COLUMN_OR_ZERO(lane) (lane) < columns ? weight[(lane)*source->column_stride] : 0
        taps[tap] = (vector){EACH_LANE(COLUMN_OR_ZERO)};
#undef COLUMN_OR_ZERO
    }
}

ALWAYS_INLINE void transform_filter(const vector *taps, float *destination, int64_t point_stride,
                                    int side)
{
    const int span = side + TAPS - 1;
    vector g[MOST_POINTS];
    EACH_PLACE (column, TAPS) {
        EACH_PLACE (row, TAPS)
            g[row * span + column] = taps[row * TAPS + column];
        spread_weights(g + column, span, side);
    }
    EACH_PLACE (row, span) {
        spread_weights(g + row * span, 1, side);
        EACH_PLACE (column, span) {
            vector_store(destination, g[row * span + column]);
            destination = next_plane(destination, point_stride);
        }
    }
}

static void transform_filter_slice(const void *context, int slice, int slices)
{
    const filter_job *job = context;
    const weight_source *source = job->source;
    filter_shape shape = filters_for(source->channels, source->columns);
    cpu_range rows =
        slice_range(divide_up(shape.columns, STRIP_COLUMNS) * shape.channels, 1, slice, slices);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t channel = row % shape.channels;
        int64_t first = row / shape.channels * STRIP_COLUMNS;
        float *destination = job->destination + filter_offset(&shape, channel, first);
        const float *filters = job->weights + source->first + channel * source->channel_stride;
        for (int64_t lane = 0; lane < strip_width(&shape, first); lane += LANES) {
            vector taps[TAPS * TAPS];
            gather_taps(source, filters + (first + lane) * source->column_stride,
                        shape.columns - first - lane, taps);
            if (job->side == SMALL_SIDE)
                transform_filter(taps, destination + lane, shape.point_stride, SMALL_SIDE);
            else
                transform_filter(taps, destination + lane, shape.point_stride, LARGE_SIDE);
        }
    }
}

void transform_filters(const cpu_device *device, const weight_source *source, int side,
                       const float *weights, float *destination)
{
    parallel_for(device, slices_for(device, MOST_POINTS * source->channels * source->columns),
                 transform_filter_slice, &(filter_job){source, side, weights, destination});
}
