/* 3 x 3 convolutions of stride 1 by Winograd's F(2 x 2, 3 x 3). A square of 2 x 2 outputs is
 *     A^T [the sum over channels of (G g G^T) * (B^T d B)] A
 * for weights g and 4 x 4 pixels d, which takes 16 multiplications a channel where the definition
 * takes 36. Each of the 16 points is a product of squares [rows] by weights [channels, columns]. */
#include "conv.h"
#include "work.h"

enum {
    TAPS = 3,
    SIDE = 2,
    SPAN = SIDE + TAPS - 1,
    POINTS = SPAN * SPAN,
    /* With fewer channels in or out, the transforms cost most of what the products save. */
    FEWEST_CHANNELS = 32,
    /* Reading the weights costs about as much as this many more squares, and transforming the
     * pixels as this many more columns. */
    SQUARE_OVERHEAD = 8,
    COLUMN_OVERHEAD = 12,
    /* A block of fewer squares would wait for weights that do not fit in the cache. */
    FEWEST_SQUARES = 54,
    MOST_COLUMNS = 512,
    /* Weights are gathered for this many channels at a time. */
    GATHERED_CHANNELS = 16,
    /* Keeps the 16 planes of an array out of each other's cache sets. */
    PLANE_GAP = CACHE_LINE / sizeof(float)
};

enum { AXIS_SQUARES, AXIS_COLUMNS };

typedef struct winograd_kernel {
    cpu_kernel base;
    convolution whole;
    int64_t down; /* squares in an image */
    int64_t across;
    work_grid grid;
    int64_t square_block;
    int64_t column_block;
    /* The transformed weights, pixels and sums each have a plane for each point. */
    int64_t weight_plane;
    int64_t pixel_plane;
    int64_t sum_plane;
    int64_t pixel_pitch;
    workspace_size space;
} winograd_kernel;

/* Unrolled, so that the values stay in registers. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_INDEX(index, count)                                                                   \
    UNROLL                                                                                         \
    for (int index = 0; index < (count); index++)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- The transforms along one axis, in place, of values that lie `step` apart ---- */

/* G: 3 values to 4 */
ALWAYS_INLINE void spread_weights(vector *g, int step)
{
    vector ends = g[0] + g[2 * step];
    vector middle = g[step];
    g[3 * step] = g[2 * step];
    g[step] = (ends + middle) * 0.5F;
    g[2 * step] = (ends - middle) * 0.5F;
}

/* B^T: 4 values to 4 */
ALWAYS_INLINE void mix_pixels(vector *d, int step)
{
    vector second = d[step];
    vector third = d[2 * step];
    d[0] -= third;
    d[step] = second + third;
    d[2 * step] = third - second;
    d[3 * step] -= second;
}

/* A^T: 4 values to 2 */
ALWAYS_INLINE void gather_sums(vector *m, int step)
{
    m[0] += m[step] + m[2 * step];
    m[step] = (m[step] - m[2 * step]) + m[3 * step];
}

/* ---- Weights ---- */

typedef struct weight_job {
    const winograd_kernel *kernel;
    const float *weights;
    float *destination;
} weight_job;

static void transform_weight(const float *taps, float *destination, int64_t plane)
{
    vector g[POINTS];
    EACH_INDEX (tap, TAPS * TAPS)
        g[tap / TAPS * SPAN + tap % TAPS] = vector_load(taps + tap * TILE_COLUMNS);
    EACH_INDEX (column, TAPS)
        spread_weights(g + column, SPAN);
    EACH_INDEX (row, SPAN)
        spread_weights(g + row * SPAN, 1);
    EACH_INDEX (point, POINTS)
        vector_store(destination + point * plane, g[point]);
}

static void transform_weight_slice(const void *context, int slice, int slices)
{
    const weight_job *job = context;
    const weight_source *source = &job->kernel->whole.weights;
    cpu_range columns = slice_range(source->columns, TILE_COLUMNS, slice, slices);
    for (int64_t column = columns.begin; column < columns.end; column += TILE_COLUMNS) {
        int64_t width = smaller(TILE_COLUMNS, columns.end - column);
        for (int64_t first = 0; first < source->channels; first += GATHERED_CHANNELS) {
            int64_t end = smaller(first + GATHERED_CHANNELS, source->channels);
            float taps[GATHERED_CHANNELS][TAPS * TAPS * TILE_COLUMNS];
            pack_weight_panel(source, job->weights,
                              (cpu_range){first * TAPS * TAPS, end * TAPS * TAPS}, column,
                              (float *)taps);
            float *panel = job->destination + column * source->channels;
            for (int64_t channel = first; channel < end; channel++)
                for (int64_t lane = 0; lane < width; lane += LANES)
                    transform_weight(taps[channel - first] + lane,
                                     panel + channel * TILE_COLUMNS + lane,
                                     job->kernel->weight_plane);
        }
    }
}

static void transform_weights(const void *self, const float *source, float *destination)
{
    const winograd_kernel *kernel = self;
    const cpu_device *device = kernel->base.device;
    parallel_for(device, slices_for(device, POINTS * kernel->weight_plane), transform_weight_slice,
                 &(weight_job){kernel, source, destination});
}

/* ---- Pixels ---- */

typedef struct winograd_job {
    const winograd_kernel *kernel;
    const singa_arguments *arguments;
    const float *transformed; /* the weights */
    /* Its a holds the transformed pixels, and its b a pixel of zeros and then four outputs. */
    workspace space;
} winograd_job;

/* The first output of a square. */
typedef struct square {
    int64_t image;
    int64_t row;
    int64_t column;
} square;

static square square_at(const winograd_kernel *kernel, int64_t number)
{
    int64_t line = number / kernel->across;
    return (square){line / kernel->down, line % kernel->down * SIDE,
                    number % kernel->across * SIDE};
}

/* The channels of one of the square's 4 x 4 pixels. */
ALWAYS_INLINE const float *pixel_of(const winograd_job *job, square at, int row, int column)
{
    const convolution *whole = &job->kernel->whole;
    const sweep_axis *axes = whole->axes;
    int64_t y = axes[1].origin + at.row + row;
    int64_t x = axes[2].origin + at.column + column;
    if ((uint64_t)y >= (uint64_t)axes[1].size || (uint64_t)x >= (uint64_t)axes[2].size)
        return job->space.b;
    return (const float *)present_address(job->arguments->inputs[0]) +
           ((at.image * axes[1].size + y) * axes[2].size + x) * whole->weights.channels;
}

static void transform_pixels(const winograd_job *job, square at, float *destination)
{
    int64_t channels = job->kernel->whole.weights.channels;
    int64_t plane = job->kernel->pixel_plane;
    const float *pixels[POINTS];
    EACH_INDEX (point, POINTS)
        pixels[point] = pixel_of(job, at, point / SPAN, point % SPAN);
    for (int64_t next = 0; next < channels; next += LANES) {
        /* The last vector overlaps the one before it rather than pass the end. */
        int64_t channel = smaller(next, channels - LANES);
        vector d[POINTS];
        EACH_INDEX (column, SPAN) {
            EACH_INDEX (row, SPAN)
                d[row * SPAN + column] = vector_load(pixels[row * SPAN + column] + channel);
            mix_pixels(d + column, SPAN);
        }
        EACH_INDEX (row, SPAN) {
            mix_pixels(d + row * SPAN, 1);
            EACH_INDEX (column, SPAN)
                vector_store(destination + (row * SPAN + column) * plane + channel,
                             d[row * SPAN + column]);
        }
    }
}

/* ---- Outputs ---- */

/* Gives each of the square's outputs a row of `values`. Returns whether all are finite. */
static bool transform_sums(const winograd_kernel *kernel, const float *sums, int64_t columns,
                           float *values)
{
    int64_t plane = kernel->sum_plane;
    int64_t pitch = kernel->column_block;
    vector zero_if_finite = vector_splat(0);
    for (int64_t column = 0; column < columns; column += LANES) {
        vector m[POINTS];
        EACH_INDEX (row, SPAN) {
            EACH_INDEX (place, SPAN)
                m[row * SPAN + place] = vector_load(sums + (row * SPAN + place) * plane + column);
            gather_sums(m + row * SPAN, 1);
        }
        vector total = vector_splat(0);
        EACH_INDEX (place, SIDE) {
            gather_sums(m + place, SPAN);
            EACH_INDEX (row, SIDE) {
                vector_store(values + (row * SIDE + place) * pitch + column, m[row * SPAN + place]);
                total += m[row * SPAN + place];
            }
        }
        zero_if_finite += total * 0;
    }
    return !vector_any(vector_is_nan(zero_if_finite));
}

/* The transforms turn infinities into NaN, and may overflow where the definition does not. */
static float by_definition(const winograd_job *job, square output, int64_t column)
{
    const weight_source *source = &job->kernel->whole.weights;
    const float *filter = (const float *)present_address(job->arguments->inputs[1]) +
                          source->first + column * source->column_stride;
    float sum = 0;
    for (int tap = 0; tap < TAPS * TAPS; tap++) {
        const float *pixel = pixel_of(job, output, tap / TAPS, tap % TAPS);
        const float *weight =
            filter + tap / TAPS * source->tap_strides[0] + tap % TAPS * source->tap_strides[1];
        /* Stopping at NaN keeps a network that has diverged from crawling. */
        for (int64_t channel = 0; channel < source->channels && !isnan(sum); channel++)
            sum += pixel[channel] * weight[channel * source->channel_stride];
    }
    return sum;
}

static void finish_square(const winograd_job *job, const product_output *output, square at,
                          const float *sums, cpu_range columns)
{
    const winograd_kernel *kernel = job->kernel;
    const sweep_axis *axes = kernel->whole.axes;
    int64_t count = columns.end - columns.begin;
    float *values = job->space.b + kernel->pixel_pitch;
    bool finite = transform_sums(kernel, sums, count, values);
    for (int place = 0; place < SIDE * SIDE; place++, values += kernel->column_block) {
        square one = {at.image, at.row + place / SIDE, at.column + place % SIDE};
        if (one.row == axes[1].outputs || one.column == axes[2].outputs)
            continue;
        for (int64_t index = 0; !finite && index < count; index++)
            if (!isfinite(values[index]))
                values[index] = by_definition(job, one, columns.begin + index);
        int64_t pixel = (one.image * axes[1].outputs + one.row) * axes[2].outputs + one.column;
        finish_values(output, pixel, 0, values, count);
        activate_row(output, pixel, count);
    }
}

/* ---- The whole ---- */

static void convolve_block(const winograd_job *job, cpu_range squares, cpu_range columns)
{
    const winograd_kernel *kernel = job->kernel;
    const workspace *space = &job->space;
    int64_t channels = kernel->whole.weights.channels;
    tile_block block = {.rows = squares.end - squares.begin,
                        .columns = columns.end - columns.begin,
                        .depth = channels,
                        .row_offsets = space->row_offsets,
                        .depth_offsets = space->depth_offsets,
                        .sums_stride = kernel->column_block};
    const float *weights = job->transformed + columns.begin * channels;
    for (int point = 0; point < POINTS; point++) {
        block.a = space->a + point * kernel->pixel_plane;
        block.b = packed_panels(weights + point * kernel->weight_plane, channels, 0, 0);
        block.next_b = weights + (point + 1) % POINTS * kernel->weight_plane;
        block.sums = space->sums + point * kernel->sum_plane;
        multiply_block(&block);
    }
    product_output output =
        output_from(output_bound(kernel->whole.output, job->arguments), 0, columns.begin);
    for (int64_t row = 0; row < block.rows; row++)
        finish_square(job, &output, square_at(kernel, squares.begin + row),
                      space->sums + row * kernel->column_block, columns);
}

static void convolve_slice(const void *context, int slice, int slices)
{
    (void)slices;
    winograd_job job = *(const winograd_job *)context;
    const winograd_kernel *kernel = job.kernel;
    job.space = workspace_at(present_address(job.arguments->scratch), &kernel->space, slice);
    fill_offsets(job.space.row_offsets, kernel->square_block, kernel->pixel_pitch);
    fill_offsets(job.space.depth_offsets, kernel->whole.weights.channels, 1);
    memset(job.space.b, 0, kernel->pixel_pitch * sizeof(float));

    cpu_range squares = grid_range(&kernel->grid, AXIS_SQUARES, slice);
    cpu_range columns = grid_range(&kernel->grid, AXIS_COLUMNS, slice);
    for (int64_t first = squares.begin; first < squares.end; first += kernel->square_block) {
        cpu_range block = {first, smaller(first + kernel->square_block, squares.end)};
        for (int64_t number = block.begin; number < block.end; number++)
            transform_pixels(&job, square_at(kernel, number),
                             job.space.a + (number - first) * kernel->pixel_pitch);
        for (int64_t column = columns.begin; column < columns.end; column += kernel->column_block)
            convolve_block(
                &job, block,
                (cpu_range){column, smaller(column + kernel->column_block, columns.end)});
    }
}

static size_t workspaces_bytes(const winograd_kernel *kernel)
{
    return kernel->grid.slices * workspace_bytes(&kernel->space);
}

static void run_winograd(const void *self, const singa_arguments *arguments)
{
    const winograd_kernel *kernel = self;
    float *transformed = buffer_address(arguments->packed);
    if (!transformed) {
        transformed =
            (float *)((char *)present_address(arguments->scratch) + workspaces_bytes(kernel));
        transform_weights(kernel, input_address(arguments, 1), transformed);
    }
    parallel_for(kernel->base.device, kernel->grid.slices, convolve_slice,
                 &(winograd_job){kernel, arguments, .transformed = transformed});
}

static int64_t count_squares(const sweep_axis *axes)
{
    return axes[0].outputs * divide_up(axes[1].outputs, SIDE) * divide_up(axes[2].outputs, SIDE);
}

bool suits_winograd(const convolution *whole)
{
    const sweep_axis *axes = whole->axes;
    const weight_source *weights = &whole->weights;
    for (int axis = 1; axis < SWEEP_AXES; axis++)
        if (axes[axis].taps != TAPS || axes[axis].stride != 1 || axes[axis].dilation != 1)
            return false;
    /* A tap's rounding error reaches the sums of the others. That is small beside a sum over many
     * different weights, but not if the channels all repeat one, which may be zero. */
    return weights->groups == 1 && weights->channel_stride != 0 &&
           smaller(weights->channels, weights->columns) >= FEWEST_CHANNELS &&
           POINTS * (count_squares(axes) + SQUARE_OVERHEAD) < TAPS * TAPS * target_pixels(whole);
}

static void choose_blocks(const cpu_device *device, winograd_kernel *kernel)
{
    const weight_source *weights = &kernel->whole.weights;
    int64_t squares = count_squares(kernel->whole.axes);
    kernel->grid = (work_grid){.axes = {{squares, 2, SQUARE_OVERHEAD, 1},
                                        {weights->columns, TILE_COLUMNS, COLUMN_OVERHEAD, 1},
                                        {1, 1, 0, 1}}};
    grid_cut(&kernel->grid, device,
             POINTS * (double)squares * (double)(weights->channels * weights->columns));
    kernel->column_block =
        block_size(grid_range(&kernel->grid, AXIS_COLUMNS, 0).end, MOST_COLUMNS, TILE_COLUMNS);
    kernel->pixel_pitch = round_up(weights->channels, LANES);
    kernel->weight_plane = weights->channels * round_up(weights->columns, TILE_COLUMNS) + PLANE_GAP;

    /* If the weights leave room, a block's pixels and sums stay in the second-level cache too. */
    int64_t room =
        device->level2_bytes * 3 / 4 / (POINTS * (int64_t)sizeof(float)) - kernel->weight_plane;
    int64_t fitting = room / (kernel->pixel_pitch + kernel->column_block);
    kernel->square_block =
        block_size(grid_range(&kernel->grid, AXIS_SQUARES, 0).end,
                   fitting >= 2 * TILE_ROWS ? fitting : FEWEST_SQUARES, TILE_ROWS);
    kernel->pixel_plane = kernel->square_block * kernel->pixel_pitch + PLANE_GAP;
    kernel->sum_plane = kernel->square_block * kernel->column_block + PLANE_GAP;
    kernel->space = (workspace_size){.rows = kernel->square_block,
                                     .depth = weights->channels,
                                     .a = POINTS * kernel->pixel_plane,
                                     .b = kernel->pixel_pitch + SIDE * SIDE * kernel->column_block,
                                     .sums = POINTS * kernel->sum_plane};
}

singa_status prepare_winograd(const cpu_device *device, const convolution *whole,
                              singa_prepared *prepared)
{
    winograd_kernel kernel = {.base.pack = transform_weights,
                              .whole = *whole,
                              .down = divide_up(whole->axes[1].outputs, SIDE),
                              .across = divide_up(whole->axes[2].outputs, SIDE)};
    choose_blocks(device, &kernel);
    offer_packing(&whole->weights, POINTS * kernel.weight_plane, prepared);
    prepared->scratch_bytes = workspaces_bytes(&kernel) + prepared->packed_bytes;
    return kernel_finish(device, prepared, "winograd", run_winograd, &kernel, sizeof kernel);
}
