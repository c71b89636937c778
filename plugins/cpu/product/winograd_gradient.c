/* dweight = G^T [the sum over squares of (B^T x B) * (A dy A^T)] G, with large squares. Threads
 * that split the squares keep sums of their own, which are then added in a fixed order. */
#include "winograd_gradient.h"
#include "winograd_axis.h"

enum {
    /* A set of sums costs about as much as this many more squares, and transforming one operand as
     * this many more channels of the other. */
    SQUARE_OVERHEAD = 32,
    CHANNEL_OVERHEAD = 12,
    /* The depth of the products. A strip of so many gradients stays in the first-level cache. */
    BLOCK_SQUARES = 64,
    FILTER_TAPS = TAPS * TAPS
};

enum { AXIS_SQUARES, AXIS_CHANNELS, AXIS_COLUMNS };

typedef struct gradient_job {
    const winograd_gradient *plan;
    const float *dy;
    const float *x;
    float *dweight;
    float *scratch;
    bool *finite;
} gradient_job;

static void accumulate_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const gradient_job *job = context;
    const winograd_gradient *plan = job->plan;
    const square_grid *grid = &plan->squares;
    point_products all = {.points = MOST_POINTS,
                          .channels = grid_range(&plan->grid, AXIS_CHANNELS, slice),
                          .columns = grid_range(&plan->grid, AXIS_COLUMNS, slice),
                          .pixels = plan->pixels,
                          .outputs = plan->gradients,
                          .shape = plan->filters,
                          .filters = job->scratch + grid_part(&plan->grid, AXIS_SQUARES, slice) *
                                                        plan->part_floats,
                          .cold_filters = plan->streams_sums};
    float *zeros = job->scratch + plan->grid.axes[AXIS_SQUARES].parts * plan->part_floats +
                   slice * plan->slice_floats;
    memset(zeros, 0, plan->zero_floats * sizeof(float));
    all.pixels.data = zeros + plan->zero_floats;
    all.outputs.data = all.pixels.data + MOST_POINTS * all.pixels.point_stride;
    image_part x = {job->x + all.channels.begin, all.shape.channels,
                    all.channels.end - all.channels.begin, zeros};
    image_part dy = {job->dy + all.columns.begin, all.shape.columns,
                     all.columns.end - all.columns.begin, zeros};

    cpu_range squares = grid_range(&plan->grid, AXIS_SQUARES, slice);
    for (int64_t first = squares.begin; first < squares.end; first += plan->square_block) {
        cpu_range block = {first, smaller(first + plan->square_block, squares.end)};
        cpu_range next = {block.end, smaller(block.end + plan->square_block, squares.end)};
        transform_pixels(grid, &x, block, all.pixels);
        transform_gradients(grid, &dy, block, all.outputs);
        all.squares = block.end - block.begin;
        if (!all.cold_filters) {
            all.wanted[0] = wanted_pixels(job->x, x.pitch, pixels_behind(grid, next));
            all.wanted[1] = wanted_pixels(job->dy, dy.pitch, outputs_of(grid, next));
        }
        multiply_over_squares(&all, first > squares.begin);
    }
}

/* Gives each tap a vector of columns, and returns their sum. */
static vector gather_filter(const winograd_gradient *plan, float *sums, vector *taps)
{
    vector m[MOST_POINTS];
    int64_t others = (plan->grid.axes[AXIS_SQUARES].parts - 1) * plan->part_floats;
    EACH_PLACE(row, LARGE_SPAN)
    {
        vector *line = m + row * LARGE_SPAN;
        int64_t stride = plan->filters.point_stride;
        EACH_PLACE(place, LARGE_SPAN)
        line[place] = vector_load(sums + (row * LARGE_SPAN + place) * stride);
        for (int64_t part = plan->part_floats; part <= others; part += plan->part_floats)
            EACH_PLACE(place, LARGE_SPAN)
        line[place] += vector_load(sums + part + (row * LARGE_SPAN + place) * stride);
        gather_weights(line, 1);
    }
    vector total = vector_splat(0);
    EACH_PLACE(place, TAPS)
    {
        gather_weights(m + place, LARGE_SPAN);
        EACH_PLACE(row, TAPS)
        {
            taps[row * TAPS + place] = m[row * LARGE_SPAN + place];
            total += m[row * LARGE_SPAN + place];
        }
    }
    return total;
}

/* `taps` is [channel][tap], and `dweight` starts at the first channel and column. */
static void store_filters(const int64_t strides[4], vector *taps, int64_t channels, int64_t columns,
                          float *dweight)
{
    int64_t row = 0;
    if (columns == LANES && strides[1] == FILTER_TAPS && strides[2] == TAPS && strides[3] == 1) {
        for (; row + LANES <= channels * FILTER_TAPS; row += LANES) {
            vector rows[LANES];
            EACH_UP_TO(lane, LANES, LANES)
            rows[lane] = taps[row + lane];
            vector_transpose(rows);
            EACH_UP_TO(lane, LANES, LANES)
            vector_store(dweight + lane * strides[0] + row, rows[lane]);
        }
    }
    for (; row < channels * FILTER_TAPS; row++) {
        float *first = dweight + row / FILTER_TAPS * strides[1] +
                       row % FILTER_TAPS / TAPS * strides[2] + row % TAPS * strides[3];
        for (int64_t lane = 0; lane < columns; lane++)
            first[lane * strides[0]] = taps[row][lane];
    }
}

static void store_slice(const void *context, int slice, int slices)
{
    const gradient_job *job = context;
    const winograd_gradient *plan = job->plan;
    const filter_shape *shape = &plan->filters;
    const int64_t *strides = plan->weight_strides;
    int64_t runs = divide_up(shape->channels, RUN);
    cpu_range pieces =
        slice_range(divide_up(shape->columns, STRIP_COLUMNS) * runs, 1, slice, slices);
    vector zero_if_finite = vector_splat(0);
    for (int64_t piece = pieces.begin; piece < pieces.end; piece++) {
        int64_t first = piece % runs * RUN;
        int64_t strip = piece / runs * STRIP_COLUMNS;
        int64_t channels = smaller(RUN, shape->channels - first);
        int64_t parts = strip_width(shape, strip) / LANES;
        float *sums = job->scratch + filter_offset(shape, first, strip);
        vector taps[STRIP_PARTS][RUN * FILTER_TAPS];
        for (int64_t channel = 0; channel < channels; channel++)
            for (int64_t part = 0; part < parts; part++)
                zero_if_finite += 0 * gather_filter(plan, sums + (channel * parts + part) * LANES,
                                                    taps[part] + channel * FILTER_TAPS);
        for (int64_t part = 0; part < parts; part++) {
            int64_t column = strip + part * LANES;
            store_filters(strides, taps[part], channels, smaller(LANES, shape->columns - column),
                          job->dweight + column * strides[0] + first * strides[1]);
        }
    }
    if (vector_any(vector_is_nan(zero_if_finite)))
        __atomic_store_n(job->finite, false, __ATOMIC_RELAXED);
}

bool run_winograd_gradient(const cpu_device *device, const winograd_gradient *plan,
                           const singa_arguments *arguments)
{
    bool finite = true;
    gradient_job job = {.plan = plan,
                        .dy = input_address(arguments, 0),
                        .x = input_address(arguments, 1),
                        .dweight = output_address(arguments, 0),
                        .scratch = present_address(arguments->scratch),
                        .finite = &finite};
    parallel_for(device, plan->grid.slices, accumulate_slice, &job);
    parallel_for(device,
                 slices_for(device, plan->grid.axes[AXIS_SQUARES].parts * plan->part_floats),
                 store_slice, &job);
    return finite;
}

bool plan_winograd_gradient(const cpu_device *device, const sweep_axis axes[SWEEP_AXES],
                            const singa_operand *dweight, winograd_gradient *plan)
{
    int64_t channels = dweight->shape[1];
    int64_t columns = dweight->shape[0];
    if (winograd_side(axes, channels, columns, 0) != LARGE_SIDE)
        return false;
    square_grid squares = squares_of(axes, LARGE_SIDE);
    if (MOST_POINTS * (squares.count + SQUARE_OVERHEAD) >=
        FILTER_TAPS * axes[0].outputs * axes[1].outputs * axes[2].outputs)
        return false;
    *plan = (winograd_gradient){.squares = squares,
                                .filters = filters_for(channels, columns),
                                .grid.axes = {{squares.count, 1, SQUARE_OVERHEAD, 1},
                                              {channels, RUN, CHANNEL_OVERHEAD, 1},
                                              {columns, STRIP_COLUMNS, CHANNEL_OVERHEAD, 1}}};
    memcpy(plan->weight_strides, dweight->strides, sizeof plan->weight_strides);
    plan->part_floats = MOST_POINTS * plan->filters.point_stride;
    grid_cut(&plan->grid, device, (double)squares.count * (double)plan->part_floats);

    int64_t own_channels = grid_range(&plan->grid, AXIS_CHANNELS, 0).end;
    int64_t own_columns = grid_range(&plan->grid, AXIS_COLUMNS, 0).end;
    plan->streams_sums =
        MOST_POINTS * own_channels * own_columns * (int64_t)sizeof(float) > device->level2_bytes;
    plan->square_block = block_size(grid_range(&plan->grid, AXIS_SQUARES, 0).end, BLOCK_SQUARES, 1);
    plan->pixels = planes_for(plan->square_block, own_channels);
    plan->gradients = planes_for(plan->square_block, own_columns);
    plan->zero_floats = round_up(LARGE_SPAN * larger(channels, columns), RUN);
    plan->slice_floats = plan->zero_floats +
                         MOST_POINTS * (plan->pixels.point_stride + plan->gradients.point_stride);
    plan->scratch_bytes = (plan->grid.axes[AXIS_SQUARES].parts * plan->part_floats +
                           plan->grid.slices * plan->slice_floats) *
                          sizeof(float);
    return true;
}
