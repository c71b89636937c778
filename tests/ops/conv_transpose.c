/* singa_conv_transpose2d. */
#include "differences.h"
#include "refusals.h"

typedef struct sides {
    int64_t output_padding[2];
    int64_t size[2];    /* of the result */
    int64_t cropped[2]; /* cells before its first */
} sides;

static singa_tensor *conv_transpose(const problem *drawn, singa_tensor *const *inputs)
{
    const sides *chosen = drawn->details;
    return singa_conv_transpose2d(scope, inputs[0], inputs[1], inputs[2],
                                  drawn->conv.same ? NULL : chosen->output_padding, &drawn->conv);
}

/* Adds what one element of x gives by way of one element of the weight. */
static void spread(const problem *drawn, singa_shape from, singa_shape tap, double term, array y)
{
    const sides *chosen = drawn->details;
    int64_t group = from.sizes[1] / (drawn->shapes[0].sizes[1] / drawn->conv.groups);
    singa_shape to =
        SINGA_SHAPE(from.sizes[0], group * drawn->shapes[1].sizes[1] + tap.sizes[1], 0, 0);
    for (int side = 0; side < 2; side++) {
        int64_t cell = from.sizes[2 + side] * drawn->conv.stride[side] +
                       tap.sizes[2 + side] * drawn->conv.dilation[side] - chosen->cropped[side];
        if (cell < 0 || cell >= chosen->size[side])
            return;
        to.sizes[2 + side] = cell;
    }
    y.values[position_of(y.shape, to)] += term;
}

static singa_tensor *conv_transpose_definition(const problem *drawn, singa_tensor *const *inputs)
{
    const sides *chosen = drawn->details;
    array x = read_array(inputs[0]);
    array weight = read_array(inputs[1]);
    array y = new_array(
        SINGA_SHAPE(x.shape.sizes[0], drawn->shapes[2].sizes[0], chosen->size[0], chosen->size[1]));
    for (int64_t position = 0; position < x.count; position++) {
        singa_shape from = index_of(x.shape, position);
        for (int64_t place = 0; place < weight.count; place++) {
            singa_shape tap = index_of(weight.shape, place);
            if (tap.sizes[0] == from.sizes[1])
                spread(drawn, from, tap, x.values[position] * weight.values[place], y);
        }
    }
    singa_tensor *result = singa_tensor_from(scope, SINGA_FLOAT64, y.shape, y.values);
    if (!inputs[2])
        return result;
    return singa_add(scope, result, singa_reshape(scope, inputs[2], SINGA_SHAPE(-1, 1, 1)));
}

/* The output padding may be whatever PyTorch allows: below the stride or the dilation. */
static void draw_side(problem *drawn, sides *chosen, int side)
{
    singa_conv_options *options = &drawn->conv;
    int64_t length = drawn->shapes[0].sizes[2 + side] = tap_random_between(1, 3);
    int64_t kernel = drawn->shapes[1].sizes[2 + side] = tap_random_between(1, 3);
    int64_t stride = options->stride[side] = tap_random_between(1, 3);
    int64_t dilation = options->dilation[side] = tap_random_between(1, 3);
    int64_t full = (length - 1) * stride + (kernel - 1) * dilation + 1;
    if (options->same) {
        chosen->size[side] = length * stride;
        chosen->cropped[side] = full > length * stride ? (full - length * stride) / 2 : 0;
        return;
    }
    chosen->cropped[side] = options->padding[side] = tap_random_between(0, 2);
    options->extra_padding[side] = one_in(choices, 4);
    chosen->output_padding[side] =
        tap_random_between(0, (stride > dilation ? stride : dilation) - 1);
    chosen->size[side] = full - 2 * options->padding[side] - options->extra_padding[side] +
                         chosen->output_padding[side];
}

static void a_transposed_convolution_follows_its_definition(void)
{
    for (int turn = 0; turn < 48; turn++) {
        sides chosen = {0};
        problem drawn = {.compute = conv_transpose,
                         .definition = conv_transpose_definition,
                         .input_count = 2 + turn % 2,
                         .conv = SINGA_CONV_DEFAULTS,
                         .details = &chosen};
        drawn.conv.same = turn % 3 == 2;
        drawn.conv.groups = tap_random_between(1, 2);
        int64_t channels = drawn.conv.groups * tap_random_between(1, 2);
        int64_t outputs = tap_random_between(1, 3);
        drawn.shapes[0] = SINGA_SHAPE(tap_random_between(1, 2), channels, 0, 0);
        drawn.shapes[1] = SINGA_SHAPE(channels, outputs, 0, 0);
        drawn.shapes[2] = SINGA_SHAPE(outputs * drawn.conv.groups);
        for (int side = 0; side < 2; side++) {
            while (chosen.size[side] < 1)
                draw_side(&drawn, &chosen, side);
        }
        check_problem(&drawn);
    }
}

static void bad_transposed_convolutions_are_refused(void)
{
    singa_tensor *x = ZEROS(1, 3, 2, 2);
    singa_tensor *weight = ZEROS(3, 2, 2, 2);
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, ZEROS(2, 3, 2, 2), NULL, NULL, NULL),
                  "conv_transpose2d", "[1, 3, 2, 2]", "[2, 3, 2, 2]");
    CHECK_REFUSED(singa_conv_transpose2d(scope, ZEROS(3, 2), weight, NULL, NULL, NULL),
                  "conv_transpose2d", "[3, 2]");
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, NULL, NULL, NULL, NULL), "conv", "NULL");
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, ZEROS(3), NULL, NULL), "bias", "[3]");
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, (int64_t[]){0, 1}, NULL),
                  "output padding");
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, (int64_t[]){-1, 0}, NULL),
                  "output padding");
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.padding[0] = 2;
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, NULL, &options), "conv");
    options = SINGA_CONV_DEFAULTS;
    options.stride[1] = 0;
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, NULL, &options), "stride");
    options.stride[1] = 2;
    options.same = true;
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, (int64_t[]){0, 1}, &options),
                  "`same`");
    options.groups = 2;
    CHECK_REFUSED(singa_conv_transpose2d(scope, x, weight, NULL, NULL, &options), "groups");
}

int main(void)
{
    RUN_IN_SCOPE(a_transposed_convolution_follows_its_definition);
    RUN_IN_SCOPE(bad_transposed_convolutions_are_refused);
    return tap_finish();
}
