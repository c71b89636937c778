/* CONV and its two gradients. One walk over the products serves all three: each multiplies two of
 * x, weight and y, and sums into the third. */
#include "trial.h"

/* Multiplications in one convolution. */
enum { SMALL_WORK = 150000, LARGE_WORK = 5000000 };

typedef enum role { X, WEIGHT, Y, ROLES } role;

typedef struct convolution {
    singa_conv_parameters parameters;
    form forms[ROLES];
} convolution;

void describe_window(conform_trial *trial, const singa_window *window)
{
    const struct {
        const char *name;
        const int64_t *pair;
    } fields[] = {{"kernel", window->kernel},
                  {"stride", window->stride},
                  {"dilation", window->dilation},
                  {"pad before", window->pad_before},
                  {"pad after", window->pad_after}};
    for (size_t index = 0; index < LENGTH(fields); index++)
        describe(trial, ", %s %dx%d", fields[index].name, (int)fields[index].pair[0],
                 (int)fields[index].pair[1]);
}

/* Half of the windows are those of common networks. */
static singa_window draw_window(conform_trial *trial)
{
    static const struct {
        int64_t kernel, stride, pad;
    } common[] = {{3, 1, 1}, {3, 1, 1}, {3, 1, 0}, {3, 2, 1},
                  {1, 1, 0}, {1, 2, 0}, {5, 1, 2}, {7, 2, 3}};
    bool is_common = trial->plain || one_in(trial, 3);
    int64_t row = draw_between(trial, 0, LENGTH(common) - 1);
    singa_window window = {0};
    for (int side = 0; side < 2; side++) {
        window.kernel[side] = is_common ? common[row].kernel : draw_between(trial, 1, 4);
        window.stride[side] = is_common ? common[row].stride : draw_size(trial, 3);
        window.dilation[side] = is_common ? 1 : draw_size(trial, 3);
        window.pad_before[side] = is_common ? common[row].pad : draw_size(trial, 4) - 1;
        window.pad_after[side] = is_common ? common[row].pad : draw_size(trial, 4) - 1;
        int64_t least = window.dilation[side] * (window.kernel[side] - 1) + 1 -
                        window.pad_before[side] - window.pad_after[side];
        window.image[side] = draw_size(trial, 33) + (least > 1 ? least - 1 : 0);
    }
    return window;
}

static int64_t output_size(const singa_window *window, int side)
{
    int64_t padded = window->pad_before[side] + window->image[side] + window->pad_after[side];
    return (padded - window->dilation[side] * (window->kernel[side] - 1) - 1) /
               window->stride[side] +
           1;
}

static int64_t draw_channels(conform_trial *trial, int64_t groups)
{
    static const int64_t common[] = {1, 3, 16, 32, 64};
    if (trial->plain)
        return groups > 1 ? groups : draw_width(trial, 128);
    if (groups > 1)
        return groups * draw_size(trial, 17);
    return one_in(trial, 2) ? DRAW_FROM(trial, common) : draw_size(trial, 129);
}

static convolution draw_convolution(conform_trial *trial)
{
    enum { MOST_ELEMENTS = 150000 };
    singa_dtype dtype = draw_float_dtype(trial);
    singa_window window;
    singa_shape x;
    singa_shape weight;
    singa_shape y;
    int64_t groups = 0;
    int64_t work = 0;
    /* Chosen once, or the limit on work would favour groups. Large ones would be too wide. */
    bool grouped = trial->large ? unusual(trial, 4) : one_in(trial, 6);
    do {
        window = draw_window(trial);
        groups = grouped ? draw_width(trial, trial->plain ? 64 : 17) : 1;
        int64_t batch = draw_size(trial, trial->large ? 17 : 5);
        int64_t inputs = groups > 1 && one_in(trial, 2) ? groups : draw_channels(trial, groups);
        int64_t outputs = groups > 1 && one_in(trial, 2) ? groups : draw_channels(trial, groups);
        x = SINGA_SHAPE(batch, inputs, window.image[0], window.image[1]);
        weight = SINGA_SHAPE(outputs, inputs / groups, window.kernel[0], window.kernel[1]);
        y = SINGA_SHAPE(batch, outputs, output_size(&window, 0), output_size(&window, 1));
        work = count_of(y) / outputs * count_of(weight);
    } while (trial->large ? work > LARGE_WORK || work < LARGE_WORK / 2 ||
                                count_of(x) + count_of(y) > MOST_ELEMENTS
                          : work > SMALL_WORK || count_of(x) + count_of(y) > MOST_ELEMENTS / 20);
    if (trial->empty)
        x.sizes[0] = y.sizes[0] = 0;

    describe(trial, "groups %d", (int)groups);
    describe_window(trial, &window);
    axis_order order = unusual(trial, 6) ? ROW_MAJOR : CHANNELS_LAST;
    return (convolution){{.groups = (int32_t)groups, .window = window},
                         {{"x", dtype, x, .order = order},
                          {"weight", dtype, .shape = weight},
                          {"y", dtype, y, .order = order}}};
}

/* Which two roles are multiplied, and which one receives the sums. */
typedef struct walk {
    role result;
    role factors[2];
    const number *values[2];
    sum *sums;
} walk;

/* The products of one cell of the kernel, between one plane of x and one of y. */
static void walk_planes(const walk *products, const convolution *drawn, const int64_t planes[ROLES],
                        int64_t kernel_row, int64_t kernel_column)
{
    const singa_window *window = &drawn->parameters.window;
    const int64_t *output = &drawn->forms[Y].shape.sizes[2];
    int64_t at[ROLES];
    at[WEIGHT] =
        (planes[WEIGHT] * window->kernel[0] + kernel_row) * window->kernel[1] + kernel_column;
    for (int64_t row = 0; row < output[0]; row++) {
        int64_t x_row =
            row * window->stride[0] + kernel_row * window->dilation[0] - window->pad_before[0];
        if (x_row < 0 || x_row >= window->image[0])
            continue;
        for (int64_t column = 0; column < output[1]; column++) {
            int64_t x_column = column * window->stride[1] + kernel_column * window->dilation[1] -
                               window->pad_before[1];
            if (x_column < 0 || x_column >= window->image[1])
                continue;
            at[X] = (planes[X] * window->image[0] + x_row) * window->image[1] + x_column;
            at[Y] = (planes[Y] * output[0] + row) * output[1] + column;
            add_term(&products->sums[at[products->result]],
                     products->values[0][at[products->factors[0]]].real *
                         products->values[1][at[products->factors[1]]].real);
        }
    }
}

static void walk_products(const walk *products, const convolution *drawn)
{
    const int64_t *x = drawn->forms[X].shape.sizes;
    const int64_t *weight = drawn->forms[WEIGHT].shape.sizes;
    int64_t group_outputs = weight[0] / drawn->parameters.groups;
    for (int64_t y_plane = 0; y_plane < x[0] * weight[0]; y_plane++) {
        int64_t image = y_plane / weight[0];
        int64_t output = y_plane % weight[0];
        for (int64_t input = 0; input < weight[1]; input++) {
            int64_t planes[ROLES] = {
                [X] = image * x[1] + output / group_outputs * weight[1] + input,
                [WEIGHT] = output * weight[1] + input,
                [Y] = y_plane,
            };
            for (int64_t row = 0; row < weight[2]; row++) {
                for (int64_t column = 0; column < weight[3]; column++)
                    walk_planes(products, drawn, planes, row, column);
            }
        }
    }
}

/* A kernel may multiply a NaN in x by zeros that it has put around or between the values of dy.
 * So in that channel of the weight's gradient, only the NaNs that the formula gives are asked for.
 */
static void let_nan_spread(const operand *x, operand *dweight, int64_t groups)
{
    lines channels = lines_along(x->form.shape, 1);
    lines taps = lines_along(dweight->form.shape, 1);
    for (int64_t position = 0; position < x->count; position++) {
        if (!isnan(x->values[position].real))
            continue;
        int64_t channel = position / channels.step % channels.length;
        int64_t first = channel / taps.length * (taps.count / groups);
        for (int64_t line = first; line < first + taps.count / groups; line++) {
            number *tap = &dweight->expected[position_in(taps, line, channel % taps.length)];
            if (!isnan(tap->real))
                *tap = anything();
        }
    }
}

static void check_convolution(conform_trial *trial, singa_op op, walk products)
{
    convolution drawn = draw_convolution(trial);
    request call = {REQUEST(op, drawn.parameters)};
    for (int slot = 0; slot < 2; slot++) {
        call.inputs[slot] = draw_input(trial, drawn.forms[products.factors[slot]]);
        products.values[slot] = call.inputs[slot]->values;
    }
    form result = drawn.forms[products.result];
    operand *bias = NULL;
    if (products.result == WEIGHT) {
        plant_nan(trial, call.inputs[1]);
        call.outputs[0] = draw_output(trial, result);
    } else {
        /* Only the image has special values: a kernel may multiply a weight by the padding. */
        sprinkle(trial, call.inputs[0]);
        form vector = {"bias", result.dtype, .shape = {1, {result.shape.sizes[1]}}};
        bias = epilogue_has_bias(trial) ? draw_input(trial, vector) : NULL;
        call.inputs[SINGA_INPUT_BIAS] = bias;
        drawn.parameters.activation = draw_epilogue(trial, &call, result);
    }

    draw_tf32(trial, &call);

    products.sums = allocate(trial, call.outputs[0]->count, sizeof *products.sums);
    walk_products(&products, &drawn);
    lines channels = lines_along(result.shape, 1);
    for (int64_t position = 0; position < call.outputs[0]->count; position++)
        expect_epilogue(&call, drawn.parameters.activation, position,
                        total_of_products(&call, products.sums[position]),
                        bias ? &bias->values[position / channels.step % channels.length] : NULL);
    if (products.result == WEIGHT)
        let_nan_spread(call.inputs[1], call.outputs[0], drawn.parameters.groups);
    submit(trial, &call);
}

void check_conv(conform_trial *trial)
{
    check_convolution(trial, SINGA_OP_CONV, (walk){Y, .factors = {X, WEIGHT}});
}

void check_conv_input_gradient(conform_trial *trial)
{
    check_convolution(trial, SINGA_OP_CONV_INPUT_GRADIENT, (walk){X, .factors = {Y, WEIGHT}});
}

void check_conv_weight_gradient(conform_trial *trial)
{
    check_convolution(trial, SINGA_OP_CONV_WEIGHT_GRADIENT, (walk){WEIGHT, .factors = {Y, X}});
}
