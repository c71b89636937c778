/* CONV_WEIGHT_GRADIENT as products of planes. With Winograd's large squares,
 *     dweight = G^T [the sum over squares of (B^T x B) * (A dy A^T)] G,
 * and otherwise each tap is a point. Threads that split the squares keep sums of their own, which
 * are then added in a fixed order. */
#include "conv_weight_planes.h"
#include "winograd_axis.h"

enum {
    /* A set of sums costs about as much as this many more squares, and transforming one operand as
     * this many more channels of the other. */
    SQUARE_OVERHEAD = 32,
    CHANNEL_OVERHEAD = 12,
    /* The depth of the products. A strip of so many gradients stays in the first-level cache. */
    BLOCK_SQUARES = 64,
    BLOCK_PIXELS = 96,
    /* With fewer in or out, copying the pixels for each tap costs more than patches do. */
    FEWEST_CHANNELS = 48,
    MOST_TAPS = TAPS * TAPS
};

enum { AXIS_SQUARES, AXIS_CHANNELS, AXIS_COLUMNS };

typedef struct gradient_job {
    const plane_gradient *plan;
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
    const plane_gradient *plan = job->plan;
    const square_grid *grid = &plan->squares;
    point_products all = {.points = grid->points,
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
    all.outputs.data = all.pixels.data + grid->points * all.pixels.point_stride;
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
        if (plan->fetches_ahead) {
            all.wanted[0] = wanted_pixels(job->x, x.pitch, pixels_behind(grid, next));
            all.wanted[1] = wanted_pixels(job->dy, dy.pitch, outputs_of(grid, next));
        }
        multiply_over_squares(&all, first > squares.begin);
    }
}

/* From the points of large squares, gives each tap a vector of columns, and returns their sum. */
static vector gather_filter(const plane_gradient *plan, float *sums, vector *taps)
{
    vector m[MOST_POINTS];
    int64_t others = (plan->grid.axes[AXIS_SQUARES].parts - 1) * plan->part_floats;
    EACH_PLACE (row, LARGE_SPAN) {
        vector *line = m + row * LARGE_SPAN;
        int64_t stride = plan->filters.point_stride;
        EACH_PLACE (place, LARGE_SPAN)
            line[place] = vector_load(sums + (row * LARGE_SPAN + place) * stride);
        for (int64_t part = plan->part_floats; part <= others; part += plan->part_floats)
            EACH_PLACE (place, LARGE_SPAN)
                line[place] += vector_load(sums + part + (row * LARGE_SPAN + place) * stride);
        gather_weights(line, 1);
    }
    vector total = vector_splat(0);
    EACH_PLACE (place, TAPS) {
        gather_weights(m + place, LARGE_SPAN);
        EACH_PLACE (row, TAPS) {
            taps[row * TAPS + place] = m[row * LARGE_SPAN + place];
            total += m[row * LARGE_SPAN + place];
        }
    }
    return total;
}

static void gather_taps(const plane_gradient *plan, const float *sums, vector *taps)
{
    for (int tap = 0; tap < plan->squares.points; tap++) {
        const float *first = sums + tap * plan->filters.point_stride;
        vector total = vector_load(first);
        for (int part = 1; part < plan->grid.axes[AXIS_SQUARES].parts; part++)
            total += vector_load(first + part * plan->part_floats);
        taps[tap] = total;
    }
}

/* `taps` is [channel][tap], and `dweight` starts at the first channel and column. */
static void store_filters(const plane_gradient *plan, const vector *taps, int64_t channels,
                          int64_t columns, float *dweight)
{
    const int64_t *strides = plan->weight_strides;
    int64_t width = plan->squares.width.taps;
    int64_t count = plan->squares.height.taps * width;
    int64_t row = 0;
    if (strides[1] == count && (count == width || strides[2] == width) &&
        (width == 1 || strides[3] == 1)) {
        for (; row + LANES <= channels * count; row += LANES) {
            vector rows[LANES];
            EACH_BELOW (lane, LANES, LANES)
                rows[lane] = taps[row + lane];
            vector_transpose(rows);
            EACH_BELOW (lane, columns, LANES)
                vector_store(dweight + lane * strides[0] + row, rows[lane]);
        }
    }
    for (; row < channels * count; row++) {
        float *first = dweight + row / count * strides[1] + row % count / width * strides[2] +
                       row % width * strides[3];
        for (int64_t lane = 0; lane < columns; lane++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): every tap was gathered
            first[lane * strides[0]] = taps[row][lane];
    }
}

static void store_slice(const void *context, int slice, int slices)
{
    const gradient_job *job = context;
    const plane_gradient *plan = job->plan;
    const filter_shape *shape = &plan->filters;
    const int64_t *strides = plan->weight_strides;
    int64_t count = plan->squares.height.taps * plan->squares.width.taps;
    int64_t runs = divide_up(shape->channels, plan->stored_channels);
    cpu_range pieces =
        slice_range(divide_up(shape->columns, STRIP_COLUMNS) * runs, 1, slice, slices);
    vector zero_if_finite = vector_splat(0);
    for (int64_t piece = pieces.begin; piece < pieces.end; piece++) {
        int64_t first = piece % runs * plan->stored_channels;
        int64_t strip = piece / runs * STRIP_COLUMNS;
        int64_t channels = smaller(plan->stored_channels, shape->channels - first);
        int64_t parts = strip_width(shape, strip) / LANES;
        float *sums = job->scratch + filter_offset(shape, first, strip);
        vector taps[STRIP_PARTS][RUN * MOST_TAPS];
        for (int64_t channel = 0; channel < channels; channel++) {
            for (int64_t part = 0; part < parts; part++, sums += LANES) {
                if (plan->squares.side == 1)
                    gather_taps(plan, sums, taps[part] + channel * count);
                else
                    zero_if_finite += gather_filter(plan, sums, taps[part] + channel * count) * 0;
            }
        }
        for (int64_t part = 0; part < parts; part++) {
            int64_t column = strip + part * LANES;
            store_filters(plan, taps[part], channels, smaller(LANES, shape->columns - column),
                          job->dweight + column * strides[0] + first * strides[1]);
        }
    }
    if (vector_any(vector_is_nan(zero_if_finite)))
        __atomic_store_n(job->finite, false, __ATOMIC_RELAXED);
}

bool run_plane_gradient(const cpu_device *device, const plane_gradient *plan,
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
    parallel_for(device, plan->store_slices, store_slice, &job);
    return finite;
}

/* 0 if the planes do not suit. */
static int side_for(const sweep_axis axes[SWEEP_AXES], int64_t channels, int64_t columns)
{
    int64_t pixels = axes[0].outputs * axes[1].outputs * axes[2].outputs;
    if (largest_side(axes, channels, columns) == LARGE_SIDE &&
        MOST_POINTS * (squares_of(axes, LARGE_SIDE).count + SQUARE_OVERHEAD) < MOST_TAPS * pixels)
        return LARGE_SIDE;
    return smaller(channels, columns) >= FEWEST_CHANNELS &&
           axes[1].taps * axes[2].taps <= MOST_TAPS;
}

static void choose_blocks(const cpu_device *device, plane_gradient *plan)
{
    const filter_shape *shape = &plan->filters;
    int64_t points = plan->squares.points;
    int64_t channels = grid_range(&plan->grid, AXIS_CHANNELS, 0).end;
    int64_t columns = grid_range(&plan->grid, AXIS_COLUMNS, 0).end;
    int64_t cached_floats = device->level2_bytes / (int64_t)sizeof(float);
    /* The planes need most of the cache. */
    plan->streams_sums = points * channels * columns > cached_floats / 5;
    plan->square_block = block_size(grid_range(&plan->grid, AXIS_SQUARES, 0).end,
                                    plan->squares.side == 1 ? BLOCK_PIXELS : BLOCK_SQUARES, 1);
    plan->fetches_ahead = plan->square_block * plan->squares.side * plan->squares.side *
                              (shape->channels + shape->columns) <=
                          cached_floats / 2;
    plan->pixels = planes_for(plan->square_block, channels);
    plan->gradients = planes_for(plan->square_block, columns);
    plan->zero_floats = round_up(LARGE_SPAN * larger(shape->channels, shape->columns), RUN);
    plan->slice_floats = plan->zero_floats + points * plan->pixels.point_stride;
    if (plan->squares.side == 1) {
        plan->slice_floats += plan->gradients.point_stride;
        plan->gradients.point_stride = 0;
    }
    plan->slice_floats += points * plan->gradients.point_stride;

    int64_t sum_floats = plan->grid.axes[AXIS_SQUARES].parts * plan->part_floats;
    plan->scratch_bytes = (sum_floats + plan->grid.slices * plan->slice_floats) * sizeof(float);
    plan->store_slices = slices_for(device, sum_floats);
    /* Whole runs store fastest, unless they are too few for the threads. */
    int64_t rows = shape->channels * divide_up(shape->columns, STRIP_COLUMNS);
    plan->stored_channels = smaller(RUN, divide_up(rows, plan->store_slices));
}

bool plan_plane_gradient(const cpu_device *device, const sweep_axis axes[SWEEP_AXES],
                         const singa_operand *dweight, plane_gradient *plan)
{
    int64_t channels = dweight->shape[1];
    int64_t columns = dweight->shape[0];
    int side = side_for(axes, channels, columns);
    if (side == 0)
        return false;
    square_grid squares = squares_of(axes, side);
    *plan = (plane_gradient){.squares = squares,
                             .filters = filters_for(channels, columns),
                             .grid.axes = {{squares.count, 1, SQUARE_OVERHEAD, 1},
                                           {channels, RUN, CHANNEL_OVERHEAD, 1},
                                           {columns, STRIP_COLUMNS, CHANNEL_OVERHEAD, 1}}};
    memcpy(plan->weight_strides, dweight->strides, sizeof plan->weight_strides);
    plan->part_floats = squares.points * plan->filters.point_stride;
    grid_cut(&plan->grid, device, (double)squares.count * (double)plan->part_floats);
    choose_blocks(device, plan);
    return true;
}
