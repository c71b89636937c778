/* Convolutions and pools. An image's size is among their parameters, so it never varies. */
#include "onnx/export/translate.h"

#include <math.h>

enum { SIDES = 2, FIRST_SIDE_AXIS = 2 };

static void add_window(struct writer *writer, const singa_window *window)
{
    const int64_t pads[] = {window->pad_before[0], window->pad_before[1], window->pad_after[0],
                            window->pad_after[1]};
    add_integers(writer, "kernel_shape", window->kernel, SIDES);
    add_integers(writer, "strides", window->stride, SIDES);
    add_integers(writer, "pads", pads, COUNT_OF(pads));
    if (window->dilation[0] > 1 || window->dilation[1] > 1)
        add_integers(writer, "dilations", window->dilation, SIDES);
}

/* How far the last window reaches past the padding; negative if it stops short. `result` is the
 * tensor that has a cell for each window. */
static int64_t overshoot(const singa_window *window, int side, const struct value *result)
{
    int64_t last_start = (result->shape.sizes[FIRST_SIDE_AXIS + side] - 1) * window->stride[side];
    int64_t extent = (window->kernel[side] - 1) * window->dilation[side] + 1;
    return last_start + extent -
           (window->pad_before[side] + window->image[side] + window->pad_after[side]);
}

/* ---- Convolutions ---- */

static const char *write_conv(struct writer *writer, const struct step *step, const char *type)
{
    const char *y = NODE(type, operand(step, 0), operand(step, 1), operand(step, SINGA_INPUT_BIAS));
    add_window(writer, &step->parameters.conv.window);
    add_integer(writer, "group", step->parameters.conv.groups);
    return y;
}

const char *translate_conv(struct writer *writer, const struct step *step)
{
    const char *y = write_conv(writer, step, "Conv");
    return write_epilogue(writer, step, step->parameters.conv.activation, y);
}

const char *translate_transposed_conv(struct writer *writer, const struct step *step)
{
    const singa_conv_parameters *conv = &step->parameters.conv;
    const int64_t unreached[] = {-overshoot(&conv->window, 0, step->inputs[0]),
                                 -overshoot(&conv->window, 1, step->inputs[0])};
    const char *y = write_conv(writer, step, "ConvTranspose");
    add_integers(writer, "output_padding", unreached, SIDES);
    return write_epilogue(writer, step, conv->activation, y);
}

/* ---- Pools ---- */

/* For padding that is as wide as the kernel, which ONNX Runtime's pools refuse. */
static const char *write_padded_maximum(struct writer *writer, const struct value *x,
                                        singa_window window)
{
    const char *pads = INTEGERS(0, 0, window.pad_before[0], window.pad_before[1], 0, 0,
                                window.pad_after[0], window.pad_after[1]);
    const char *padded = NODE("Pad", x->name, pads, write_number(writer, x->dtype, -INFINITY));
    for (int side = 0; side < SIDES; side++)
        window.pad_before[side] = window.pad_after[side] = 0;
    const char *y = NODE("MaxPool", padded);
    add_window(writer, &window);
    return y;
}

/* The cells that each window along one side averages over, to broadcast against the result. */
static const char *write_counts(struct writer *writer, const struct step *step, int side)
{
    const singa_window *window = &step->parameters.pool.window;
    const struct value *y = step->outputs[0];
    bool counts_padding = step->parameters.pool.pooling == SINGA_POOLING_AVERAGE_PADDED;
    int64_t first = counts_padding ? -window->pad_before[side] : 0;
    int64_t end = window->image[side] + (counts_padding ? window->pad_after[side] : 0);
    int64_t positions = y->shape.sizes[FIRST_SIDE_AXIS + side];
    float *counts = writer_allocate(writer, positions, sizeof *counts);
    for (int64_t position = 0; counts && position < positions; position++) {
        for (int64_t tap = 0; tap < window->kernel[side]; tap++) {
            int64_t cell = position * window->stride[side] + tap * window->dilation[side] -
                           window->pad_before[side];
            counts[position] += (float)(cell >= first && cell < end);
        }
    }
    singa_shape shape = side == 0 ? SINGA_SHAPE(positions, 1) : SINGA_SHAPE(positions);
    const char *name = write_data(writer, SINGA_FLOAT32, shape, counts);
    return write_cast(writer, name, SINGA_FLOAT32, y->dtype);
}

/* For what AveragePool cannot say: a convolution adds up each window of each channel. */
static const char *write_summed_average(struct writer *writer, const struct step *step,
                                        const singa_window *window)
{
    const struct value *x = step->inputs[0];
    int64_t channels = x->shape.sizes[1];
    if (size_varies(x->sizes[1]))
        onnx_problem(&writer->problems, "this average pool over a varying number of channels");
    const char *shape = INTEGERS(channels, 1, window->kernel[0], window->kernel[1]);
    const char *sums = NODE("Conv", x->name, write_filled(writer, x->dtype, shape, 1));
    add_window(writer, window);
    add_integer(writer, "group", channels);
    return NODE("Div", sums,
                NODE("Mul", write_counts(writer, step, 0), write_counts(writer, step, 1)));
}

/* Runtimes disagree on the last window of ceil_mode, so padding stands in for it. */
const char *translate_pool(struct writer *writer, const struct step *step)
{
    singa_pooling pooling = step->parameters.pool.pooling;
    singa_window window = step->parameters.pool.window;
    bool overshoots = false;
    bool is_wide = false;
    for (int side = 0; side < SIDES; side++) {
        int64_t excess = overshoot(&window, side, step->outputs[0]);
        overshoots = overshoots || excess > 0;
        /* A window that would start in the padding is left out. */
        if (excess > 0 || excess <= -window.stride[side])
            window.pad_after[side] = (int64_t)fmax((double)(window.pad_after[side] + excess), 0);
        is_wide = is_wide || window.pad_before[side] >= window.kernel[side] ||
                  window.pad_after[side] >= window.kernel[side];
    }
    bool is_dilated = window.dilation[0] > 1 || window.dilation[1] > 1;
    bool counts_padding = pooling == SINGA_POOLING_AVERAGE_PADDED;
    if (pooling == SINGA_POOLING_MAX && is_wide)
        return write_padded_maximum(writer, step->inputs[0], window);
    if (pooling != SINGA_POOLING_MAX && (is_wide || is_dilated || (counts_padding && overshoots)))
        return write_summed_average(writer, step, &window);

    const char *y =
        NODE(pooling == SINGA_POOLING_MAX ? "MaxPool" : "AveragePool", operand(step, 0));
    add_window(writer, &window);
    if (counts_padding)
        add_integer(writer, "count_include_pad", 1);
    return y;
}
