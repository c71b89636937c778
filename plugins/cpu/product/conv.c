/* CONV and its input gradient, as products of pixels [rows] by weights [depth, output channels].
 * The input gradient is a convolution of dy for each phase of the stride, with the taps that reach
 * that phase's pixels. */
#include "conv.h"
#include "product.h"
#include "product_ops.h"

enum {
    /* Deep enough that a 3 x 3 window of 64 channels needs no second pass over its sums. */
    WINDOW_DEPTH = 576,
    BAND_PIXELS = 512,
    /* Packing the weights costs about as much as this many more pixels, and copying the patches
     * as this many more columns with one tap. */
    PIXEL_OVERHEAD = 16,
    COLUMN_OVERHEAD = 8,
    /* How far ahead the tiles ask for the target, and at what pace for the source: about as fast as
     * memory delivers. */
    PIXELS_AHEAD = 18,
    FETCHED_BYTES = 32
};

enum { AXIS_GROUPS, AXIS_BANDS, AXIS_COLUMNS };

/* The source is x or dy, and the target y or dx. */
typedef struct conv_kernel {
    cpu_kernel base;
    singa_window window;
    bool backward;
    tile_method method;
    int64_t y_shape[4];
    int64_t groups;
    int64_t channels; /* of the source, in a group */
    int64_t columns;  /* of the target, in a group */
    int64_t source_pitch;
    int64_t weight_strides[4]; /* for a column, a channel and the two axes of taps */
    int64_t weight_group_stride;
    product_output output;
    int64_t phases;
    int slices;
    bool fetches_source; /* ahead, while the tiles multiply */
    bool fetches_target;
    int64_t channel_block;
    int64_t column_block;
    weight_source weights; /* if there is one phase */
    workspace_size space;
} conv_kernel;

typedef struct phase {
    bands bands;
    work_grid grid;
    int64_t band_block; /* how many bands share one packing of the weights */
    int64_t first_weight;
    int64_t weight_steps[SWEEP_AXES];
    int64_t first_target; /* in pixels, as are the steps */
    int64_t target_steps[SWEEP_AXES];
} phase;

/* The sweep over dy that gives dx at start, start + stride, ... Its taps are the window's from
 * `last_tap` downwards, every `tap_step`. */
static sweep_axis backward_sweep(sweep_axis forward, int64_t start, int64_t *last_tap,
                                 int64_t *tap_step)
{
    int64_t divisor = common_divisor(forward.stride, forward.dilation);
    int64_t padded = start - forward.origin;
    int64_t tap = forward.taps - 1;
    while (tap >= 0 && (padded - tap * forward.dilation) % forward.stride != 0)
        tap--;
    *last_tap = larger(0, tap);
    *tap_step = forward.stride / divisor;
    return (sweep_axis){.size = forward.outputs,
                        .outputs = divide_up(forward.size - start, forward.stride),
                        .taps = tap < 0 ? 0 : tap / *tap_step + 1,
                        .origin = (padded - tap * forward.dilation) / forward.stride,
                        .stride = 1,
                        .dilation = forward.dilation / divisor};
}

static int64_t phases_along(const singa_window *window, int axis)
{
    return smaller(window->stride[axis], window->image[axis]);
}

static void share_phase(const cpu_device *device, const conv_kernel *kernel, phase *one)
{
    const bands *all = &one->bands;
    int64_t taps = larger(1, all->taps);
    grid_axis *axes = one->grid.axes;
    axes[AXIS_GROUPS] = (grid_axis){.count = kernel->groups, .granule = 1};
    axes[AXIS_BANDS] = (grid_axis){
        .count = all->count, .granule = 1, .overhead = PIXEL_OVERHEAD / (double)all->pixels};
    axes[AXIS_COLUMNS] = (grid_axis){.count = kernel->columns,
                                     .granule = TILE_COLUMNS,
                                     .overhead = 1 + COLUMN_OVERHEAD / (double)taps};
    grid_cut(&one->grid, device,
             (double)(all->count * all->pixels) * (double)(taps * kernel->channels) *
                 (double)(kernel->groups * larger(LANES, kernel->columns)));
    bool one_pass = kernel->groups == 1 && kernel->channels <= kernel->channel_block &&
                    kernel->columns <= kernel->column_block;
    one->band_block = one_pass ? all->count : larger(1, ROW_BLOCK / all->pixels);
}

static phase phase_at(const cpu_device *device, const conv_kernel *kernel, int64_t index)
{
    phase one = {0};
    sweep_axis axes[SWEEP_AXES];
    int64_t target_step = 1;
    int64_t pixels = 1;
    for (int axis = SWEEP_AXES - 1; axis >= 0; axis--) {
        sweep_axis forward = forward_sweep(&kernel->window, kernel->y_shape, axis);
        axes[axis] = forward;
        one.weight_steps[axis] = axis > 0 ? kernel->weight_strides[axis + 1] : 0;
        one.target_steps[axis] = target_step;
        if (kernel->backward && axis > 0) {
            int64_t start = index % phases_along(&kernel->window, axis - 1);
            index /= phases_along(&kernel->window, axis - 1);
            int64_t last_tap;
            int64_t tap_step;
            axes[axis] = backward_sweep(forward, start, &last_tap, &tap_step);
            one.first_weight += last_tap * one.weight_steps[axis];
            one.weight_steps[axis] *= -tap_step;
            one.first_target += start * target_step;
            one.target_steps[axis] *= forward.stride;
        }
        target_step *= kernel->backward ? forward.size : forward.outputs;
        pixels *= axes[axis].outputs;
    }
    one.bands = bands_cut(axes, kernel->channel_block,
                          smaller(BAND_PIXELS, divide_up(pixels, device->threads)),
                          device->level2_bytes / PATCH_SHARE);
    share_phase(device, kernel, &one);
    return one;
}

/* What one thread needs for one phase and group. */
typedef struct conv_job {
    const conv_kernel *kernel;
    const phase *phase;
    workspace space;
    const float *source;
    const float *weight;
    const float *packed; /* all of the group's weights, or NULL */
    product_output output;
} conv_job;

/* Where the rows of the source start that a band is the first to read. */
static int64_t fresh_pixel(const bands *all, int64_t index)
{
    const sweep_axis *height = &all->axes[1];
    band one = band_at(all, smaller(index, all->count - 1));
    int64_t row = one.first[1] * height->stride;
    if (row > 0)
        row += height->origin + height->taps - height->stride;
    return (one.first[0] * height->size + row) * all->axes[2].size +
           one.first[2] * all->axes[2].stride;
}

/* The tiles of one band ask for the source of the next. */
static fetch_run fetch_band(const conv_job *job, int64_t index, int64_t depth)
{
    const bands *all = &job->phase->bands;
    int64_t pixel_bytes = job->kernel->source_pitch * (int64_t)sizeof(float);
    int64_t first = fresh_pixel(all, index);
    int64_t bytes = (fresh_pixel(all, index + 1) - first) * pixel_bytes;
    return (fetch_run){(uintptr_t)job->source + first * pixel_bytes, FETCHED_BYTES,
                       FETCHED_BYTES * depth, divide_up(bytes, FETCHED_BYTES * depth)};
}

/* In pixels of the target, to one of the same phase. */
static int64_t pixels_ahead(const conv_kernel *kernel, const phase *one)
{
    if (kernel->phases == 1)
        return PIXELS_AHEAD;
    return divide_up(PIXELS_AHEAD, one->bands.axes[2].outputs) * one->target_steps[1];
}

static void convolve_block(const conv_job *job, cpu_range indices, int64_t column, int64_t columns)
{
    const conv_kernel *kernel = job->kernel;
    const bands *all = &job->phase->bands;
    const workspace *space = &job->space;
    for (int64_t channel = 0; channel < kernel->channels; channel += kernel->channel_block) {
        int64_t channels = smaller(kernel->channel_block, kernel->channels - channel);
        const float *weight =
            job->weight + column * kernel->weight_strides[0] + channel * kernel->weight_strides[1];
        tile_block block = {.method = kernel->method,
                            .columns = columns,
                            .depth = channels * all->taps,
                            .a = space->a,
                            .row_offsets = space->row_offsets,
                            .depth_offsets = space->depth_offsets,
                            .sums = space->sums,
                            .sums_stride = kernel->column_block,
                            .add_sums = channel > 0,
                            .output_rows = space->output_rows};
        if (job->packed) {
            int64_t depth = kernel->channels * all->taps;
            int64_t k = channel * all->taps;
            block.b = packed_panels(job->packed, depth, k, column);
            block.next_b =
                packed_after(job->packed + column * depth, depth, k + block.depth, columns);
        } else {
            block.b = pack_panels(space->b, panel_width(kernel->method), weight, space->b_offsets,
                                  block.depth, kernel->weight_strides[0], columns);
        }
        for (int64_t index = indices.begin; index < indices.end; index++) {
            band one = band_at(all, index);
            product_output output =
                output_from(job->output, band_start(&one, job->phase->target_steps), column);
            fetch_run fetches[FETCH_RUNS] = {0};
            if (all->taps > 0 && kernel->fetches_source)
                fetches[0] = fetch_band(job, index + 1, block.depth);
            block.fetches = fetches;
            if (all->taps > 0)
                band_copy(all, &one, job->source + channel, kernel->source_pitch, channels,
                          space->a);
            block.rows = one.pixels;
            block.output = channel + channels == kernel->channels ? &output : NULL;
            if (block.output && kernel->fetches_target)
                block.rows_ahead = pixels_ahead(kernel, job->phase);
            multiply_block(&block);
            block.next_b = NULL;
            if (kernel->space.sums)
                block.sums += one.pixels * block.sums_stride;
        }
    }
}

static void convolve_phase(const conv_kernel *kernel, const singa_arguments *arguments,
                           const phase *one, int slice)
{
    conv_job job = {.kernel = kernel,
                    .phase = one,
                    .space =
                        workspace_at(buffer_address(arguments->scratch), &kernel->space, slice)};
    const bands *all = &one->bands;
    int run = kernel->method == METHOD_DOTS ? LANES : 1;
    band_offsets(all, all->output_steps, job.space.row_offsets);
    band_offsets(all, one->target_steps, job.space.output_rows);
    window_offsets(all, kernel->channel_block, run, 1, all->tap_steps, job.space.depth_offsets);
    window_offsets(all, kernel->channel_block, run, kernel->weight_strides[1], one->weight_steps,
                   job.space.b_offsets);

    const float *packed = buffer_address(arguments->packed);
    cpu_range groups = grid_range(&one->grid, AXIS_GROUPS, slice);
    cpu_range indices = grid_range(&one->grid, AXIS_BANDS, slice);
    cpu_range columns = grid_range(&one->grid, AXIS_COLUMNS, slice);
    for (int64_t index = indices.begin; index < indices.end; index += one->band_block) {
        cpu_range block = {index, smaller(index + one->band_block, indices.end)};
        for (int64_t group = groups.begin; group < groups.end; group++) {
            job.source = (const float *)input_address(arguments, 0) + group * kernel->channels;
            job.weight = (const float *)input_address(arguments, 1) + one->first_weight +
                         group * kernel->weight_group_stride;
            if (packed)
                job.packed = packed + group * packed_group_floats(&kernel->weights);
            job.output = output_from(output_bound(kernel->output, arguments), one->first_target,
                                     group * kernel->columns);
            for (int64_t column = columns.begin; column < columns.end;
                 column += kernel->column_block)
                convolve_block(&job, block, column,
                               smaller(kernel->column_block, columns.end - column));
        }
    }
}

/* Phases write to different pixels, so no thread waits between them. */
static void convolve_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const conv_kernel *kernel = call->kernel;
    for (int64_t index = 0; index < kernel->phases; index++) {
        phase one = phase_at(kernel->base.device, kernel, index);
        if (slice < one.grid.slices)
            convolve_phase(kernel, call->arguments, &one, slice);
    }
}

static void run_conv(const void *self, const singa_arguments *arguments)
{
    const conv_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->slices, convolve_slice,
                 &(kernel_call){kernel, arguments});
}

static void read_operands(conv_kernel *kernel, const singa_request *request)
{
    const singa_conv_parameters *parameters = request->parameters;
    const singa_operand *source = request->inputs[0];
    const singa_operand *weight = request->inputs[1];
    const singa_operand *bias = request->inputs[SINGA_INPUT_BIAS];
    const singa_operand *target = request->outputs[0];
    kernel->window = parameters->window;
    kernel->backward = request->op == SINGA_OP_CONV_INPUT_GRADIENT;
    memcpy(kernel->y_shape, (kernel->backward ? source : target)->shape, sizeof kernel->y_shape);
    kernel->groups = parameters->groups;
    kernel->source_pitch = source->shape[1];
    kernel->channels = source->shape[1] / kernel->groups;
    kernel->columns = target->shape[1] / kernel->groups;
    kernel->weight_group_stride = weight->shape[0] / kernel->groups * weight->strides[0];
    memcpy(kernel->weight_strides, weight->strides, sizeof kernel->weight_strides);
    if (kernel->backward) {
        kernel->weight_strides[0] = weight->strides[1];
        kernel->weight_strides[1] = weight->strides[0];
    }
    matrix image = {NULL, target->shape[1], 1};
    kernel->output = (product_output){.y = image,
                                      .bias = {NULL, 0, bias ? bias->strides[0] : 0},
                                      .residual = image,
                                      .gate = image};
}

static void choose_blocks(const cpu_device *device, conv_kernel *kernel)
{
    const singa_window *window = &kernel->window;
    int64_t taps = window->kernel[0] * window->kernel[1];
    kernel->phases = kernel->backward ? phases_along(window, 0) * phases_along(window, 1) : 1;
    int64_t usual_taps = divide_up(taps, kernel->phases);
    if (kernel->channels % LANES == 0 && suits_dots(kernel->columns, kernel->channels * usual_taps))
        kernel->method = METHOD_DOTS;
    kernel->channel_block =
        smaller(kernel->channels, block_size(kernel->channels, WINDOW_DEPTH / usual_taps, LANES));
    kernel->column_block =
        block_columns(device, kernel->columns, kernel->channel_block * usual_taps);

    workspace_size *space = &kernel->space;
    for (int64_t index = 0; index < kernel->phases; index++) {
        phase one = phase_at(device, kernel, index);
        const bands *all = &one.bands;
        kernel->slices = (int)larger(kernel->slices, one.grid.slices);
        space->rows = larger(space->rows, all->pixels);
        space->depth = larger(space->depth, kernel->channel_block * all->taps);
        space->a = larger(space->a, all->patch_floats);
        if (kernel->channels > kernel->channel_block)
            space->sums = larger(space->sums, smaller(one.band_block, all->count) * all->pixels *
                                                  kernel->column_block);
    }
    space->b = space->depth * kernel->column_block;
}

static void choose_fetches(const cpu_device *device, const singa_request *request,
                           conv_kernel *kernel)
{
    const singa_window *window = &kernel->window;
    int64_t cached = kernel->slices * device->level2_bytes / (int64_t)sizeof(float);
    bool reads_all = kernel->channel_block == kernel->source_pitch &&
                     (kernel->backward || window->kernel[0] >= window->stride[0]);
    kernel->fetches_source = reads_all && element_count(request->inputs[0]) > cached;
    /* Stores alone do not wait for memory. */
    kernel->fetches_target =
        (request->inputs[SINGA_INPUT_RESIDUAL] || request->inputs[SINGA_INPUT_GATE]) &&
        element_count(request->outputs[0]) > cached;
}

static void pack_conv(const void *self, const float *source, float *destination)
{
    const conv_kernel *kernel = self;
    pack_weights(kernel->base.device, &kernel->weights, source, destination);
}

static convolution only_phase(const cpu_device *device, const conv_kernel *kernel)
{
    phase one = phase_at(device, kernel, 0);
    const sweep_axis *axes = one.bands.axes;
    return (convolution){.axes = {axes[0], axes[1], axes[2]},
                         .weights = {.groups = kernel->groups,
                                     .channels = kernel->channels,
                                     .taps = {axes[1].taps, axes[2].taps},
                                     .columns = kernel->columns,
                                     .first = one.first_weight,
                                     .group_stride = kernel->weight_group_stride,
                                     .channel_stride = kernel->weight_strides[1],
                                     .tap_strides = {one.weight_steps[1], one.weight_steps[2]},
                                     .column_stride = kernel->weight_strides[0]},
                         .output = kernel->output};
}

singa_status prepare_conv(const cpu_device *device, const singa_request *request,
                          singa_prepared *prepared)
{
    const singa_operand *images[] = {request->inputs[0], request->inputs[SINGA_INPUT_RESIDUAL],
                                     request->inputs[SINGA_INPUT_GATE], request->outputs[0]};
    if (request->outputs[0]->dtype != SINGA_FLOAT32)
        return SINGA_ERROR_UNSUPPORTED;
    for (size_t i = 0; i < sizeof images / sizeof *images; i++)
        if (images[i] && !is_channels_last(images[i]))
            return SINGA_ERROR_UNSUPPORTED;
    conv_kernel kernel = {.base.pack = pack_conv, .method = METHOD_TILED};
    read_operands(&kernel, request);
    if (!set_activation(device, request, &kernel.output))
        return SINGA_ERROR_UNSUPPORTED;
    /* Preparing walks every phase. A stride beyond 256 x 256 is left to the decomposition. */
    const int64_t most_phases = 1 << 16;
    if (kernel.backward &&
        phases_along(&kernel.window, 0) * phases_along(&kernel.window, 1) > most_phases)
        return SINGA_ERROR_UNSUPPORTED;
    choose_blocks(device, &kernel);
    choose_fetches(device, request, &kernel);
    const int64_t *stride = kernel.window.stride;
    if (kernel.method == METHOD_TILED && (!kernel.backward || stride[0] * stride[1] == 1)) {
        convolution whole = only_phase(device, &kernel);
        singa_status status = prepare_winograd(device, &whole, prepared);
        if (status != SINGA_ERROR_UNSUPPORTED)
            return status;
        kernel.weights = whole.weights;
        if (kernel.columns >= TILE_COLUMNS && target_pixels(&whole) <= MOST_ROWS_TO_KEEP)
            offer_packing(&whole.weights, kernel.groups * packed_group_floats(&whole.weights),
                          prepared);
    }
    prepared->scratch_bytes = kernel.slices * workspace_bytes(&kernel.space);
    return kernel_finish(device, prepared, method_name(kernel.method), run_conv, &kernel,
                         sizeof kernel);
}
