/* CONV_WEIGHT_GRADIENT, as a product of windows [channel and tap, pixels] by dy [pixels, columns].
 * Threads that split the pixels keep sums of their own, which are then added in a fixed order. */
#include "band.h"
#include "conv_weight_planes.h"
#include "product.h"
#include "product_ops.h"

enum {
    /* The depth of a block. Its patch has few channels, and stays in the first-level cache. */
    BAND_PIXELS = 320,
    /* Adding up one more set of sums costs about as much as this many more pixels; packing dy, as
     * this many more rows; and copying the patches, as this many more columns with one tap. */
    PIXEL_OVERHEAD = 32,
    ROW_OVERHEAD = 8,
    COLUMN_OVERHEAD = 8
};

enum { AXIS_BANDS, AXIS_CHANNELS, AXIS_COLUMNS };

typedef struct gradient_kernel {
    cpu_kernel base;
    bands bands;
    work_grid grid;
    int64_t groups;
    int64_t channels; /* of x, in a group */
    int64_t columns;  /* of dy, in a group */
    int64_t x_pitch;
    int64_t dy_steps[SWEEP_AXES];
    int64_t weight_strides[4];
    int64_t channel_block;
    int64_t column_block;
    bool pack_dy;
    /* The sums come first in scratch, as [part of the bands, group, channel, tap, column]. */
    int64_t sums_stride;
    int64_t part_floats;
    size_t sums_bytes;
    workspace_size space;
    bool tries_planes;
    plane_gradient planes;
} gradient_kernel;

/* What one thread needs for one band and group. */
typedef struct gradient_job {
    const gradient_kernel *kernel;
    workspace space;
    band band;
    bool add_sums;
    const float *dy;
    const float *x;
    float *sums;
    cpu_range channels;
} gradient_job;

static void accumulate_block(const gradient_job *job, int64_t column, int64_t columns)
{
    const gradient_kernel *kernel = job->kernel;
    const bands *all = &kernel->bands;
    const workspace *space = &job->space;
    const float *dy = job->dy + band_start(&job->band, kernel->dy_steps) + column;
    tile_block block = {.method = METHOD_TILED,
                        .columns = columns,
                        .depth = job->band.pixels,
                        .a = space->a,
                        .row_offsets = space->row_offsets,
                        .depth_offsets = space->depth_offsets,
                        .b = {dy, kernel->dy_steps[2], TILE_COLUMNS},
                        .sums_stride = kernel->sums_stride,
                        .add_sums = job->add_sums};
    if (kernel->pack_dy || columns % LANES != 0)
        block.b =
            pack_panels(space->b, TILE_COLUMNS, dy, space->b_offsets, block.depth, 1, columns);
    for (int64_t channel = job->channels.begin; channel < job->channels.end;
         channel += kernel->channel_block) {
        int64_t channels = smaller(kernel->channel_block, job->channels.end - channel);
        band_copy(all, &job->band, job->x + channel, kernel->x_pitch, channels, space->a);
        block.rows = channels * all->taps;
        block.sums = job->sums + channel * all->taps * kernel->sums_stride + column;
        multiply_block(&block);
    }
}

static void accumulate_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const bands *all = &kernel->bands;
    char *scratch = buffer_address(call->arguments->scratch);
    float *sums =
        (float *)scratch + grid_part(&kernel->grid, AXIS_BANDS, slice) * kernel->part_floats;
    gradient_job job = {.kernel = kernel,
                        .space = workspace_at(scratch + kernel->sums_bytes, &kernel->space, slice)};
    window_offsets(all, kernel->channel_block, 1, 1, all->tap_steps, job.space.row_offsets);
    band_offsets(all, all->output_steps, job.space.depth_offsets);
    fill_offsets(job.space.b_offsets, all->pixels, kernel->dy_steps[2]);

    cpu_range indices = grid_range(&kernel->grid, AXIS_BANDS, slice);
    cpu_range channels = grid_range(&kernel->grid, AXIS_CHANNELS, slice);
    cpu_range columns = grid_range(&kernel->grid, AXIS_COLUMNS, slice);
    cpu_range groups = {channels.begin / kernel->channels,
                        divide_up(channels.end, kernel->channels)};
    for (int64_t index = indices.begin; index < indices.end; index++) {
        job.band = band_at(all, index);
        job.add_sums = index > indices.begin;
        for (int64_t group = groups.begin; group < groups.end; group++) {
            int64_t first = group * kernel->channels;
            job.dy = (const float *)input_address(call->arguments, 0) + group * kernel->columns;
            job.x = (const float *)input_address(call->arguments, 1) + first;
            job.sums = sums + first * all->taps * kernel->sums_stride;
            job.channels = (cpu_range){larger(0, channels.begin - first),
                                       smaller(kernel->channels, channels.end - first)};
            for (int64_t column = columns.begin; column < columns.end;
                 column += kernel->column_block)
                accumulate_block(&job, column, smaller(kernel->column_block, columns.end - column));
        }
    }
}

static vector sum_of_parts(const gradient_kernel *kernel, const float *sums)
{
    vector total = vector_load(sums);
    for (int part = 1; part < kernel->grid.axes[AXIS_BANDS].parts; part++)
        total += vector_load(sums + part * kernel->part_floats);
    return total;
}

/* Where a row of the sums starts in dweight. */
static int64_t weight_offset(const gradient_kernel *kernel, int64_t row)
{
    const int64_t *strides = kernel->weight_strides;
    int64_t width = kernel->bands.axes[2].taps;
    int64_t channel = row / kernel->bands.taps;
    int64_t tap = row % kernel->bands.taps;
    return channel / kernel->channels * kernel->columns * strides[0] +
           channel % kernel->channels * strides[1] + tap / width * strides[2] +
           tap % width * strides[3];
}

/* Moves up to LANES rows of sums into dweight, where a row-major layout has them side by side. */
static void store_rows(const gradient_kernel *kernel, const float *sums, const int64_t *offsets,
                       int count, float *dweight)
{
    int64_t stride = kernel->weight_strides[0];
    int64_t column = 0;
    if (count == LANES && are_adjacent(offsets, count)) {
        for (; column + LANES <= kernel->columns; column += LANES) {
            vector block[LANES];
            UNROLL
            for (int row = 0; row < LANES; row++)
                block[row] = sum_of_parts(kernel, sums + row * kernel->sums_stride + column);
            vector_transpose(block);
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                vector_store(dweight + offsets[0] + (column + lane) * stride, block[lane]);
        }
    }
    for (; column < kernel->columns; column += LANES) {
        for (int row = 0; row < count; row++) {
            vector total = sum_of_parts(kernel, sums + row * kernel->sums_stride + column);
            for (int lane = 0; lane < smaller(LANES, kernel->columns - column); lane++)
                dweight[offsets[row] + (column + lane) * stride] = total[lane];
        }
    }
}

static void store_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const float *sums = buffer_address(call->arguments->scratch);
    cpu_range rows = slice_range(kernel->part_floats / kernel->sums_stride,
                                 CACHE_LINE / sizeof(float), slice, slices);
    for (int64_t first = rows.begin; first < rows.end; first += LANES) {
        int count = (int)smaller(LANES, rows.end - first);
        int64_t offsets[LANES];
        for (int row = 0; row < count; row++)
            offsets[row] = weight_offset(kernel, first + row);
        store_rows(kernel, sums + first * kernel->sums_stride, offsets, count,
                   output_address(call->arguments, 0));
    }
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const gradient_kernel *kernel = self;
    const cpu_device *device = kernel->base.device;
    /* Winograd's transforms turn infinities into NaN, and may overflow where the tiles do not. */
    if (kernel->tries_planes && run_plane_gradient(device, &kernel->planes, arguments))
        return;
    kernel_call call = {kernel, arguments};
    parallel_for(device, kernel->grid.slices, accumulate_slice, &call);
    parallel_for(device, slices_for(device, kernel->sums_bytes), store_slice, &call);
}

static void choose_blocks(const cpu_device *device, gradient_kernel *kernel,
                          const sweep_axis axes[SWEEP_AXES])
{
    int64_t pixels = axes[0].outputs * axes[1].outputs * axes[2].outputs;
    int64_t taps = axes[1].taps * axes[2].taps;
    int64_t channels = kernel->groups * kernel->channels;
    kernel->channel_block = smaller(kernel->channels, taps >= TILE_ROWS ? LANES : 2 * LANES);
    kernel->column_block = block_columns(device, kernel->columns, BAND_PIXELS);
    kernel->bands = bands_cut(axes, kernel->channel_block,
                              smaller(BAND_PIXELS, divide_up(pixels, device->threads)),
                              device->level1_bytes / 2);
    const bands *all = &kernel->bands;
    /* In place, dy serves if few tiles read it or its pixels are only a few cache lines apart. */
    kernel->pack_dy =
        kernel->channels * taps > 2 * TILE_ROWS && kernel->dy_steps[2] > 4 * TILE_COLUMNS;

    grid_axis *cuts = kernel->grid.axes;
    cuts[AXIS_BANDS] = (grid_axis){
        .count = all->count, .granule = 1, .overhead = PIXEL_OVERHEAD / (double)all->pixels};
    cuts[AXIS_CHANNELS] = (grid_axis){.count = channels,
                                      .granule = kernel->channel_block,
                                      .overhead = ROW_OVERHEAD / (double)taps};
    cuts[AXIS_COLUMNS] = (grid_axis){.count = kernel->columns,
                                     .granule = TILE_COLUMNS,
                                     .overhead = 1 + COLUMN_OVERHEAD / (double)taps};
    kernel->sums_stride = round_up(kernel->columns, LANES);
    kernel->part_floats = channels * taps * kernel->sums_stride;
    grid_cut(&kernel->grid, device, (double)pixels * (double)kernel->part_floats);
    kernel->sums_bytes =
        round_up(cuts[AXIS_BANDS].parts * kernel->part_floats * (int64_t)sizeof(float), CACHE_LINE);
    kernel->space = (workspace_size){.rows = kernel->channel_block * taps,
                                     .depth = all->pixels,
                                     .a = all->patch_floats,
                                     .b = all->pixels * kernel->column_block};
}

singa_status prepare_conv_weight_gradient(const cpu_device *device, const singa_request *request,
                                          singa_prepared *prepared)
{
    const singa_conv_parameters *parameters = request->parameters;
    const singa_operand *dy = request->inputs[0];
    const singa_operand *x = request->inputs[1];
    if (dy->dtype != SINGA_FLOAT32 || parameters->activation != SINGA_FN_NONE ||
        !is_channels_last(dy) || !is_channels_last(x))
        return SINGA_ERROR_UNSUPPORTED;
    gradient_kernel kernel = {.groups = parameters->groups,
                              .channels = x->shape[1] / parameters->groups,
                              .columns = dy->shape[1] / parameters->groups,
                              .x_pitch = x->shape[1]};
    memcpy(kernel.weight_strides, request->outputs[0]->strides, sizeof kernel.weight_strides);
    sweep_axis axes[SWEEP_AXES];
    int64_t step = dy->shape[1];
    for (int axis = SWEEP_AXES - 1; axis >= 0; axis--) {
        axes[axis] = forward_sweep(&parameters->window, dy->shape, axis);
        kernel.dy_steps[axis] = step;
        step *= axes[axis].outputs;
    }
    choose_blocks(device, &kernel, axes);
    prepared->scratch_bytes =
        kernel.sums_bytes + kernel.grid.slices * workspace_bytes(&kernel.space);
    kernel.tries_planes = parameters->groups == 1 &&
                          plan_plane_gradient(device, axes, request->outputs[0], &kernel.planes);
    if (kernel.planes.scratch_bytes > prepared->scratch_bytes)
        prepared->scratch_bytes = kernel.planes.scratch_bytes;
    const char *name = "tiled";
    if (kernel.tries_planes)
        name = kernel.planes.squares.side == 1 ? "planes" : "winograd4";
    return kernel_finish(device, prepared, name, run_gradient, &kernel, sizeof kernel);
}
