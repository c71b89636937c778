/* Convolutions with one channel in and out for each group, and both their gradients. They do so
 * little with a pixel that they read it where it lies, with channels in the lanes. */
#include "band.h"
#include "epilogue.h"
#include "network/network.h"
#include "product_ops.h"

#include <stdlib.h>

enum { VERTICAL, HORIZONTAL };

/* Along one axis, the taps that join one place of the target to places in the source. */
typedef struct tap_list {
    int64_t source;
    int32_t tap;
    int32_t count;
} tap_list;

/* The source is x or dy, and the target y or dx. For the weight gradient they are x and dy. */
typedef struct depthwise_shape {
    int64_t channels;
    int64_t pitch; /* from one tap's weights or sums to the next, in scratch memory */
    int64_t taps[2];
    int64_t source[2];
    int64_t target[2];
    int64_t tap_steps[2]; /* within a list */
    int64_t source_steps[2];
} depthwise_shape;

typedef struct depthwise_kernel {
    cpu_kernel base;
    depthwise_shape shape;
    sweep_axis width; /* of the forward convolution */
    int64_t images;
    int64_t weight_strides[4];
    product_output output;
    int slices;
    tap_list lists[]; /* for each row of the target, and then each column */
} depthwise_kernel;

typedef struct depthwise_job {
    const depthwise_kernel *kernel;
    const singa_arguments *arguments;
} depthwise_job;

/* A slice's scratch: a row for each tap, and one for the bias. */
static int64_t slice_floats(const depthwise_shape *shape)
{
    return (shape->taps[VERTICAL] * shape->taps[HORIZONTAL] + 1) * shape->pitch;
}

static float *scratch_of(const depthwise_job *job, int slice)
{
    return (float *)present_address(job->arguments->scratch) +
           slice * slice_floats(&job->kernel->shape);
}

static int64_t weight_offset(const depthwise_kernel *kernel, int64_t tap)
{
    int64_t width = kernel->shape.taps[HORIZONTAL];
    return tap / width * kernel->weight_strides[2] + tap % width * kernel->weight_strides[3];
}

/* ---- CONV and its input gradient ---- */

/* One pixel of the target. It holds copies, which the compiler knows that no store can change. */
typedef struct target_pixel {
    product_output output;
    int64_t offset;      /* in y, the residual and the gate */
    const float *source; /* at the first tap, as are the weights */
    const float *weights;
    int64_t source_steps[2];
    int64_t weight_steps[2];
    int32_t counts[2];
} target_pixel;

ALWAYS_INLINE void finish_strip(const target_pixel *pixel, strip at, vector *sums)
{
    const product_output *output = &pixel->output;
    if (output->bias.data) {
        EACH_PART (part, at)
            sums[part] += load_part(output->bias.data, at, part);
    }
    if (output->residual.data) {
        EACH_PART (part, at)
            sums[part] += load_part(output->residual.data + pixel->offset, at, part);
    }
    if (output->relu) {
        EACH_PART (part, at)
            sums[part] = vector_relu(sums[part]);
    }
    if (output->gate.data) {
        EACH_PART (part, at)
            sums[part] =
                vector_gate(sums[part], load_part(output->gate.data + pixel->offset, at, part));
    }
    EACH_PART (part, at)
        store_part((float *)output->y.data + pixel->offset, at, part, sums[part]);
}

ALWAYS_INLINE void convolve_columns(const target_pixel *pixel, strip at, int32_t columns)
{
    vector sums[STRIP_VECTORS];
    EACH_PART (part, at)
        sums[part] = vector_splat(0);
    for (int32_t row = 0; row < pixel->counts[VERTICAL]; row++) {
#pragma GCC unroll 3
        for (int32_t column = 0; column < columns; column++) {
            const float *source = pixel->source + row * pixel->source_steps[VERTICAL] +
                                  column * pixel->source_steps[HORIZONTAL];
            const float *weights = pixel->weights + row * pixel->weight_steps[VERTICAL] +
                                   column * pixel->weight_steps[HORIZONTAL];
            EACH_PART (part, at)
                sums[part] = vector_fma(load_part(source, at, part), load_part(weights, at, part),
                                        sums[part]);
        }
    }
    finish_strip(pixel, at, sums);
}

/* In the usual window, a loop of unknown length would cost as much as the taps. */
ALWAYS_INLINE void convolve_strip(const void *context, strip at)
{
    const target_pixel *pixel = context;
    if (pixel->counts[HORIZONTAL] == 3)
        convolve_columns(pixel, at, 3);
    else
        convolve_columns(pixel, at, pixel->counts[HORIZONTAL]);
}

static void gather_channels(float *row, const float *source, int64_t stride, int64_t channels)
{
    for (int64_t channel = 0; channel < channels; channel++)
        row[channel] = source[channel * stride];
}

/* Gives the weights and the bias adjacent channels, and returns the output that uses that bias. */
static product_output pack_operands(const depthwise_job *job, float *packed)
{
    const depthwise_kernel *kernel = job->kernel;
    const depthwise_shape *shape = &kernel->shape;
    const float *weights = input_address(job->arguments, 1);
    for (int64_t tap = 0; tap < shape->taps[VERTICAL] * shape->taps[HORIZONTAL]; tap++) {
        gather_channels(packed, weights + weight_offset(kernel, tap), kernel->weight_strides[0],
                        shape->channels);
        packed += shape->pitch;
    }
    product_output output = output_bound(kernel->output, job->arguments);
    if (output.bias.data) {
        gather_channels(packed, output.bias.data, output.bias.column_stride, shape->channels);
        output.bias.data = packed;
    }
    return output;
}

static void convolve_slice(const void *context, int slice, int slices)
{
    const depthwise_job *job = context;
    const depthwise_shape shape = job->kernel->shape;
    const tap_list *lists = job->kernel->lists;
    const float *source = input_address(job->arguments, 0);
    float *weights = scratch_of(job, slice);
    const product_output output = pack_operands(job, weights);
    target_pixel pixel = {
        .output = output,
        .source_steps = {shape.source_steps[VERTICAL] * shape.source[HORIZONTAL] * shape.channels,
                         shape.source_steps[HORIZONTAL] * shape.channels},
        .weight_steps = {shape.tap_steps[VERTICAL] * shape.taps[HORIZONTAL] * shape.pitch,
                         shape.tap_steps[HORIZONTAL] * shape.pitch}};
    int64_t height = shape.target[VERTICAL];
    int64_t width = shape.target[HORIZONTAL];
    cpu_range lines = slice_range(job->kernel->images * height, 1, slice, slices);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        tap_list down = lists[line % height];
        int64_t source_line = line / height * shape.source[VERTICAL] + down.source;
        pixel.counts[VERTICAL] = down.count;
        for (int64_t column = 0; column < width; column++) {
            tap_list across = lists[height + column];
            pixel.counts[HORIZONTAL] = across.count;
            pixel.offset = (line * width + column) * shape.channels;
            pixel.source =
                source + (source_line * shape.source[HORIZONTAL] + across.source) * shape.channels;
            pixel.weights =
                weights + (down.tap * shape.taps[HORIZONTAL] + across.tap) * shape.pitch;
            for_each_strip(shape.channels, convolve_strip, &pixel);
        }
        if (output.activation)
            activate_row(&output, line * width, width * shape.channels);
    }
}

static void run_depthwise(const void *self, const singa_arguments *arguments)
{
    const depthwise_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->slices, convolve_slice,
                 &(depthwise_job){kernel, arguments});
}

/* ---- The weight gradient. Each slice keeps sums of its own ---- */

/* One row of dy, and the row of x that one row of taps joins to it. */
typedef struct line_pair {
    sweep_axis width;
    int64_t channels;
    int64_t pitch;
    const float *dy;
    const float *x;
    float *sums;              /* of the first tap */
    const cpu_range *columns; /* of dy, for each tap */
} line_pair;

ALWAYS_INLINE void accumulate_strip(const void *context, strip at)
{
    const line_pair *pair = context;
    for (int64_t tap = 0; tap < pair->width.taps; tap++) {
        vector sums[STRIP_VECTORS];
        EACH_PART (part, at)
            sums[part] = vector_splat(0);
        int64_t left = pair->width.origin + tap * pair->width.dilation;
        cpu_range columns = pair->columns[tap];
        for (int64_t column = columns.begin; column < columns.end; column++) {
            const float *dy = pair->dy + column * pair->channels;
            const float *x = pair->x + (left + column * pair->width.stride) * pair->channels;
            EACH_PART (part, at)
                sums[part] =
                    vector_fma(load_part(dy, at, part), load_part(x, at, part), sums[part]);
        }
        float *totals = pair->sums + tap * pair->pitch + at.column;
        EACH_PART (part, at)
            vector_store(totals + part * LANES, vector_load(totals + part * LANES) + sums[part]);
    }
}

/* The i in [0, count) for which start + i * step lies in [0, size). */
static cpu_range steps_within(int64_t start, int64_t step, int64_t count, int64_t size)
{
    int64_t end = smaller(count, divide_up(larger(0, size - start), step));
    return (cpu_range){smaller(end, divide_up(larger(0, -start), step)), end};
}

/* They follow the sums of all slices. */
static cpu_range *column_ranges(const depthwise_job *job)
{
    return (cpu_range *)scratch_of(job, job->kernel->slices);
}

static void accumulate_slice(const void *context, int slice, int slices)
{
    const depthwise_job *job = context;
    const depthwise_shape shape = job->kernel->shape;
    const float *dy = input_address(job->arguments, 0);
    const float *x = input_address(job->arguments, 1);
    float *sums = scratch_of(job, slice);
    memset(sums, 0, slice_floats(&shape) * sizeof(float));
    line_pair pair = {.width = job->kernel->width,
                      .channels = shape.channels,
                      .pitch = shape.pitch,
                      .columns = column_ranges(job)};
    int64_t height = shape.target[VERTICAL];
    cpu_range lines = slice_range(job->kernel->images * height, 1, slice, slices);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        tap_list down = job->kernel->lists[line % height];
        pair.dy = dy + line * shape.target[HORIZONTAL] * shape.channels;
        for (int32_t row = 0; row < down.count; row++) {
            int64_t x_line = line / height * shape.source[VERTICAL] + down.source +
                             row * shape.source_steps[VERTICAL];
            pair.x = x + x_line * shape.source[HORIZONTAL] * shape.channels;
            pair.sums = sums + (down.tap + row) * shape.taps[HORIZONTAL] * shape.pitch;
            for_each_strip(shape.channels, accumulate_strip, &pair);
        }
    }
}

static void store_slice(const void *context, int slice, int slices)
{
    const depthwise_job *job = context;
    const depthwise_kernel *kernel = job->kernel;
    const depthwise_shape *shape = &kernel->shape;
    float *dweight = output_address(job->arguments, 0);
    cpu_range channels = slice_range(shape->channels, LANES, slice, slices);
    for (int64_t tap = 0; tap < shape->taps[VERTICAL] * shape->taps[HORIZONTAL]; tap++) {
        float *first = dweight + weight_offset(kernel, tap);
        for (int64_t channel = channels.begin; channel < channels.end; channel += LANES) {
            vector total = vector_splat(0);
            for (int part = 0; part < kernel->slices; part++)
                total += vector_load(scratch_of(job, part) + tap * shape->pitch + channel);
            for (int64_t lane = 0; lane < smaller(LANES, channels.end - channel); lane++)
                first[(channel + lane) * kernel->weight_strides[0]] = total[lane];
        }
    }
}

static void run_depthwise_gradient(const void *self, const singa_arguments *arguments)
{
    const depthwise_kernel *kernel = self;
    const cpu_device *device = kernel->base.device;
    const sweep_axis *width = &kernel->width;
    depthwise_job job = {kernel, arguments};
    for (int64_t tap = 0; tap < width->taps; tap++)
        column_ranges(&job)[tap] = steps_within(width->origin + tap * width->dilation,
                                                width->stride, width->outputs, width->size);
    parallel_for(device, kernel->slices, accumulate_slice, &job);
    parallel_for(device, slices_for(device, kernel->slices * slice_floats(&kernel->shape)),
                 store_slice, &job);
}

/* ---- Preparing ---- */

/* `lists` starts as zeros. */
static void list_taps(sweep_axis forward, bool backward, tap_list *lists)
{
    for (int64_t output = 0; output < forward.outputs; output++) {
        int64_t start = forward.origin + output * forward.stride;
        cpu_range taps = steps_within(start, forward.dilation, forward.taps, forward.size);
        if (!backward && taps.begin < taps.end)
            lists[output] = (tap_list){start + taps.begin * forward.dilation, (int32_t)taps.begin,
                                       (int32_t)(taps.end - taps.begin)};
        for (int64_t tap = taps.begin; backward && tap < taps.end; tap++) {
            tap_list *list = &lists[start + tap * forward.dilation];
            if (list->count == 0)
                *list = (tap_list){output, (int32_t)tap, 0};
            list->count++;
        }
    }
}

static void lay_out_axes(depthwise_kernel *kernel, const singa_window *window,
                         const int64_t *y_shape, bool backward)
{
    depthwise_shape *shape = &kernel->shape;
    tap_list *lists = kernel->lists;
    for (int axis = VERTICAL; axis <= HORIZONTAL; axis++) {
        sweep_axis forward = forward_sweep(window, y_shape, axis + 1);
        int64_t divisor = common_divisor(forward.stride, forward.dilation);
        shape->taps[axis] = forward.taps;
        shape->source[axis] = backward ? forward.outputs : forward.size;
        shape->target[axis] = backward ? forward.size : forward.outputs;
        shape->tap_steps[axis] = backward ? -forward.stride / divisor : 1;
        shape->source_steps[axis] = backward ? forward.dilation / divisor : forward.dilation;
        list_taps(forward, backward, lists);
        lists += shape->target[axis];
        kernel->width = forward;
    }
}

static bool has_dense_images(const singa_request *request, bool for_weights)
{
    if (for_weights)
        return is_float_channels_last(request->inputs[0]) &&
               is_float_channels_last(request->inputs[1]);
    return is_float_channels_last(request->inputs[0]) &&
           is_float_channels_last(request->inputs[SINGA_INPUT_RESIDUAL]) &&
           is_float_channels_last(request->inputs[SINGA_INPUT_GATE]) &&
           is_float_channels_last(request->outputs[0]);
}

singa_status prepare_depthwise(const cpu_device *device, const singa_request *request,
                               singa_prepared *prepared)
{
    const singa_conv_parameters *parameters = request->parameters;
    bool for_weights = request->op == SINGA_OP_CONV_WEIGHT_GRADIENT;
    bool backward = request->op == SINGA_OP_CONV_INPUT_GRADIENT;
    const singa_operand *y =
        request->op == SINGA_OP_CONV ? request->outputs[0] : request->inputs[0];
    const singa_operand *weight = for_weights ? request->outputs[0] : request->inputs[1];
    const singa_operand *bias = for_weights ? NULL : request->inputs[SINGA_INPUT_BIAS];
    const singa_operand *target = backward ? request->outputs[0] : y;
    int64_t channels = y->shape[1];
    product_output output = {.y = {NULL, channels, 1},
                             .bias = {NULL, 0, bias ? bias->strides[0] : 0}};
    if (channels == 1 || parameters->groups != channels || weight->shape[1] != 1 ||
        !has_dense_images(request, for_weights) ||
        (for_weights ? parameters->activation != SINGA_FN_NONE
                     : !set_activation(device, request, &output)))
        return SINGA_ERROR_UNSUPPORTED;
    for (int axis = 2; axis < 4; axis++)
        if (larger(y->shape[axis], target->shape[axis]) > MOST_LISTED_WINDOWS ||
            (backward && y->shape[axis] * weight->shape[axis] > MOST_LISTED_TAPS))
            return SINGA_ERROR_UNSUPPORTED;

    size_t size =
        sizeof(depthwise_kernel) + (target->shape[2] + target->shape[3]) * sizeof(tap_list);
    depthwise_kernel *kernel = calloc(1, size);
    if (!kernel)
        return cpu_host->fail(SINGA_ERROR_MEMORY, "no memory for a depthwise kernel");
    kernel->shape.channels = channels;
    kernel->shape.pitch = round_up(channels, CACHE_LINE / sizeof(float));
    kernel->images = y->shape[0];
    kernel->output = output;
    memcpy(kernel->weight_strides, weight->strides, sizeof kernel->weight_strides);
    lay_out_axes(kernel, &parameters->window, y->shape, backward);
    double work = (double)element_count(y) * (double)(weight->shape[2] * weight->shape[3]);
    kernel->slices = (int)smaller(slices_for(device, (int64_t)fmin(work / 2, 0x1p62)),
                                  target->shape[0] * target->shape[2]);
    prepared->scratch_bytes = kernel->slices * slice_floats(&kernel->shape) * sizeof(float) +
                              kernel->width.taps * sizeof(cpu_range);
    singa_status status =
        kernel_finish(device, prepared, "depthwise",
                      for_weights ? run_depthwise_gradient : run_depthwise, kernel, size);
    free(kernel);
    return status;
}
