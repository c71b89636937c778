/* CONV and its input gradient by Winograd's method. A thread transforms a block of squares,
 * multiplies at each point, and transforms the sums back. */
#include "winograd.h"
#include "claims.h"

enum {
    /* With fewer channels in or out, the transforms cost most of what the products save. */
    FEWEST_CHANNELS = 8,
    /* Over fewer, their rounding errors would pass the bound on sums. */
    FEWEST_FOR_LARGE_SQUARES = 16,
    /* Reading the weights costs about as much as this many more squares, and transforming the
     * pixels as this many more columns. */
    SQUARE_OVERHEAD = 16,
    COLUMN_OVERHEAD = 12,
    /* Both sizes of block make whole tiles of any height. The short one leaves room in the cache
     * for the weights, and the long one hides the wait for those that do not fit. */
    SQUARE_GRANULE = 8,
    SHORT_BLOCK = 24,
    LONG_BLOCK = 48,
    MOST_COLUMNS = 256
};

enum { AXIS_SQUARES, AXIS_COLUMNS };

typedef struct winograd_kernel {
    cpu_kernel base;
    convolution whole;
    square_grid squares;
    filter_shape filters;
    work_grid grid;
    int64_t square_block;
    int64_t column_block;
    bool streams_filters; /* they do not stay in the second-level cache */
    /* A slice's scratch holds zeros, the sums and the pixels. */
    planes sums;
    planes pixels;
    int64_t zero_floats;
    int64_t pixels_offset; /* from the sums */
    int64_t slice_floats;
} winograd_kernel;

typedef struct winograd_job {
    const winograd_kernel *kernel;
    square_operands operands;
    float *filters; /* transformed */
    block_claims claims;
    float *scratch; /* after the claims' counters */
    planes sums;
    planes pixels;
} winograd_job;

static void convolve_block(const winograd_job *job, cpu_range squares, cpu_range columns)
{
    const winograd_kernel *kernel = job->kernel;
    const square_grid *grid = &kernel->squares;
    const product_output *output = &job->operands.output;
    point_products all = {.points = grid->points,
                          .squares = squares.end - squares.begin,
                          .channels = {0, kernel->filters.channels},
                          .columns = columns,
                          .pixels = job->pixels,
                          .outputs = job->sums,
                          .shape = kernel->filters,
                          .filters = job->filters,
                          .cold_filters = kernel->streams_filters};
    if (columns.end - columns.begin == all.shape.columns) {
        cpu_range next = {squares.end, squares.end + all.squares};
        cpu_range written = outputs_of(grid, squares);
        all.wanted[0] = wanted_pixels(output->y.data, all.shape.columns, written);
        all.wanted[1] = wanted_pixels(output->gate.data, all.shape.columns, written);
        if (output->residual.data != output->y.data)
            all.wanted[2] = wanted_pixels(output->residual.data, all.shape.columns, written);
        all.wanted[3] =
            wanted_pixels(job->operands.pixels, all.shape.channels, pixels_behind(grid, next));
    }
    multiply_by_filters(&all);
    finish_squares(&job->operands, job->sums, squares, columns);
}

static void convolve_squares(const winograd_job *job, const image_part *source, claimed_block taken)
{
    const winograd_kernel *kernel = job->kernel;
    cpu_range columns = grid_range(&kernel->grid, AXIS_COLUMNS, taken.owner);
    transform_pixels(&kernel->squares, source, taken.range, job->pixels);
    for (int64_t column = columns.begin; column < columns.end; column += kernel->column_block)
        convolve_block(job, taken.range,
                       (cpu_range){column, smaller(column + kernel->column_block, columns.end)});
}

static void convolve_slice(const void *context, int slice, int slices)
{
    (void)slices;
    winograd_job job = *(const winograd_job *)context;
    const winograd_kernel *kernel = job.kernel;
    float *zeros = job.scratch + slice * kernel->slice_floats;
    memset(zeros, 0, kernel->zero_floats * sizeof(float));
    job.sums.data = zeros + kernel->zero_floats;
    job.pixels.data = job.sums.data + kernel->pixels_offset;
    int64_t channels = kernel->filters.channels;
    image_part source = {job.operands.pixels, channels, channels, zeros};

    claims_open(&job.claims, slice);
    for (claimed_block taken = {.owner = slice}; claim_block(&job.claims, slice, &taken);)
        convolve_squares(&job, &source, taken);
}

static void pack_filters(const void *self, const float *source, float *destination)
{
    const winograd_kernel *kernel = self;
    transform_filters(kernel->base.device, &kernel->whole.weights, kernel->squares.side, source,
                      destination);
}

static void run_winograd(const void *self, const singa_arguments *arguments)
{
    const winograd_kernel *kernel = self;
    char *counters = present_address(arguments->scratch);
    winograd_job job = {.kernel = kernel,
                        .operands = {.grid = &kernel->squares,
                                     .filters = &kernel->whole.weights,
                                     .pixels = input_address(arguments, 0),
                                     .weights = input_address(arguments, 1),
                                     .output = output_bound(kernel->whole.output, arguments)},
                        .filters = buffer_address(arguments->packed),
                        .claims = {&kernel->grid, kernel->square_block, counters},
                        .scratch = (float *)(counters + kernel->grid.slices * CACHE_LINE),
                        .sums = kernel->sums,
                        .pixels = kernel->pixels};
    if (!job.filters) {
        job.filters = job.scratch + kernel->grid.slices * kernel->slice_floats;
        pack_filters(kernel, job.operands.weights, job.filters);
    }
    claims_close(&job.claims);
    parallel_for(kernel->base.device, kernel->grid.slices, convolve_slice, &job);
}

/* A large square spreads its rounding errors over all its outputs, which is too much for one whose
 * window is mostly padding. */
static bool allows_large_squares(const sweep_axis *axis)
{
    int64_t pad_after = axis->origin + axis->outputs + TAPS - 1 - axis->size;
    return axis->origin >= -1 && pad_after <= 1 && axis->outputs >= LARGE_SIDE;
}

int largest_side(const sweep_axis axes[SWEEP_AXES], int64_t channels, int64_t columns)
{
    for (int axis = 1; axis < SWEEP_AXES; axis++)
        if (axes[axis].taps != TAPS || axes[axis].stride != 1 || axes[axis].dilation != 1)
            return 0;
    if (smaller(channels, columns) < FEWEST_CHANNELS)
        return 0;
    return allows_large_squares(&axes[1]) && allows_large_squares(&axes[2]) ? LARGE_SIDE
                                                                            : SMALL_SIDE;
}

/* The side that costs least, or 0 if the definition costs less. */
static int side_for(const convolution *whole)
{
    const weight_source *weights = &whole->weights;
    /* A tap's rounding error reaches the sums of the others. That is small beside a sum over many
     * different weights, but not if the channels all repeat one, which may be zero. */
    if (weights->groups != 1 || weights->channel_stride == 0)
        return 0;
    int largest = largest_side(whole->axes, weights->channels, weights->columns);
    if (largest == LARGE_SIDE && weights->channels < FEWEST_FOR_LARGE_SQUARES)
        largest = SMALL_SIDE;
    int best = 0;
    int64_t least = TAPS * TAPS * target_pixels(whole);
    for (int side = SMALL_SIDE; side <= largest; side *= 2) {
        square_grid grid = squares_of(whole->axes, side);
        int64_t cost = grid.points * (grid.count + SQUARE_OVERHEAD);
        if (cost < least) {
            least = cost;
            best = side;
        }
    }
    return best;
}

static void choose_blocks(const cpu_device *device, winograd_kernel *kernel)
{
    const filter_shape *shape = &kernel->filters;
    int points = kernel->squares.points;
    kernel->grid = (work_grid){.axes = {{kernel->squares.count, 2, SQUARE_OVERHEAD, 1},
                                        {shape->columns, STRIP_COLUMNS, COLUMN_OVERHEAD, 1},
                                        {1, 1, 0, 1}}};
    grid_cut(&kernel->grid, device,
             points * (double)kernel->squares.count * (double)(shape->channels * shape->columns));
    int64_t columns = grid_range(&kernel->grid, AXIS_COLUMNS, 0).end;
    kernel->column_block = block_size(columns, MOST_COLUMNS, STRIP_COLUMNS);
    int64_t room = device->level2_bytes * 3 / 4 / (points * (int64_t)sizeof(float)) -
                   shape->channels * columns;
    kernel->streams_filters = room < 0;
    bool is_short = room >= 0 && room < LONG_BLOCK * (shape->channels + columns);
    kernel->square_block = block_size(grid_range(&kernel->grid, AXIS_SQUARES, 0).end,
                                      is_short ? SHORT_BLOCK : LONG_BLOCK, SQUARE_GRANULE);
}

static void lay_out_scratch(winograd_kernel *kernel)
{
    const filter_shape *shape = &kernel->filters;
    int points = kernel->squares.points;
    int64_t columns = grid_range(&kernel->grid, AXIS_COLUMNS, 0).end;
    kernel->pixels = planes_for(kernel->square_block, shape->channels);
    kernel->sums = planes_for(kernel->square_block, smaller(columns, kernel->column_block));
    kernel->pixels_offset = points * kernel->sums.point_stride;
    if (columns <= kernel->column_block) {
        /* The pixels are read once, so each point's sums replace the pixels of the one before. */
        kernel->pixels_offset = larger(kernel->sums.point_stride, kernel->pixels.point_stride);
        kernel->sums.point_stride = kernel->pixels.point_stride = kernel->pixels_offset;
    }
    kernel->zero_floats = round_up(LARGE_SPAN * shape->channels, RUN);
    kernel->slice_floats =
        kernel->zero_floats + kernel->pixels_offset + points * kernel->pixels.point_stride;
}

singa_status prepare_winograd(const cpu_device *device, const convolution *whole,
                              singa_prepared *prepared)
{
    int side = side_for(whole);
    if (side == 0)
        return SINGA_ERROR_UNSUPPORTED;
    winograd_kernel kernel = {.base.pack = pack_filters,
                              .whole = *whole,
                              .squares = squares_of(whole->axes, side),
                              .filters =
                                  filters_for(whole->weights.channels, whole->weights.columns)};
    choose_blocks(device, &kernel);
    lay_out_scratch(&kernel);
    offer_packing(&whole->weights, kernel.squares.points * kernel.filters.point_stride, prepared);
    prepared->scratch_bytes =
        kernel.grid.slices * (CACHE_LINE + kernel.slice_floats * sizeof(float)) +
        prepared->packed_bytes;
    return kernel_finish(device, prepared,
                         kernel.squares.side == SMALL_SIDE ? "winograd2" : "winograd4",
                         run_winograd, &kernel, sizeof kernel);
}
