/* matmul in all its forms, linear, and convolution with its options. */
#include "arrays.h"

/* For float32 sums of up to a few hundred products of values below 1. */
static const double TOLERANCE = 1e-5;

static singa_shape appended(singa_shape shape, int64_t size)
{
    shape.sizes[shape.rank++] = size;
    return shape;
}

/* Of operands with two axes or more, whose leading ones broadcast to those of `shape`. */
static array product_of(array a, array b, singa_shape shape)
{
    array y = new_array(shape);
    for (int64_t position = 0; position < y.count; position++) {
        singa_shape left = index_of(shape, position);
        singa_shape right = left;
        for (int64_t inner = 0; inner < a.shape.sizes[a.shape.rank - 1]; inner++) {
            left.sizes[shape.rank - 1] = right.sizes[shape.rank - 2] = inner;
            y.values[position] +=
                a.values[position_of(a.shape, left)] * b.values[position_of(b.shape, right)];
        }
    }
    return y;
}

static void matmul_broadcasts_leading_axes(void)
{
    for (int turn = 0; turn < 80; turn++) {
        singa_shape batch = random_shape(0, 3, 3);
        singa_shape extents = random_shape(3, 3, 9);
        singa_shape left = turn % 2 ? shrink_for_broadcast(batch) : batch;
        singa_shape right = turn % 2 ? batch : shrink_for_broadcast(batch);
        left = appended(appended(left, extents.sizes[0]), extents.sizes[1]);
        right = appended(appended(right, extents.sizes[1]), extents.sizes[2]);
        array a = random_array(SINGA_FLOAT32, left, -1, 1);
        array b = random_array(SINGA_FLOAT32, right, -1, 1);
        singa_shape shape = appended(appended(batch, extents.sizes[0]), extents.sizes[2]);
        CHECK_ARRAY(singa_matmul(scope, a.tensor, b.tensor), product_of(a, b, shape), TOLERANCE);
    }
    array a = random_array(SINGA_FLOAT32, SINGA_SHAPE(3, 1, 2, 5), -1, 1);
    array b = random_array(SINGA_FLOAT32, SINGA_SHAPE(4, 5, 6), -1, 1);
    CHECK_ARRAY(singa_matmul(scope, a.tensor, b.tensor), product_of(a, b, SINGA_SHAPE(3, 4, 2, 6)),
                TOLERANCE);
}

static array reshaped(array x, singa_shape shape)
{
    x.shape = shape;
    return x;
}

static void matmul_drops_the_axis_that_it_adds_to_a_vector(void)
{
    array vector = random_array(SINGA_FLOAT32, SINGA_SHAPE(5), -1, 1);
    array row = reshaped(vector, SINGA_SHAPE(1, 5));
    array column = reshaped(vector, SINGA_SHAPE(5, 1));
    CHECK_ARRAY(singa_matmul(scope, vector.tensor, vector.tensor),
                reshaped(product_of(row, column, SINGA_SHAPE(1, 1)), SINGA_SCALAR_SHAPE),
                TOLERANCE);
    for (int rank = 0; rank < 3; rank++) {
        singa_shape batch = random_shape(rank, rank, 3);
        array wide = random_array(SINGA_FLOAT32, appended(appended(batch, 4), 5), -1, 1);
        array tall = random_array(SINGA_FLOAT32, appended(appended(batch, 5), 4), -1, 1);
        array columns = product_of(wide, column, appended(appended(batch, 4), 1));
        array rows = product_of(row, tall, appended(appended(batch, 1), 4));
        CHECK_ARRAY(singa_matmul(scope, wide.tensor, vector.tensor),
                    reshaped(columns, appended(batch, 4)), TOLERANCE);
        CHECK_ARRAY(singa_matmul(scope, vector.tensor, tall.tensor),
                    reshaped(rows, appended(batch, 4)), TOLERANCE);
    }
}

/* A depth of 0 has no products to overwrite the output with. */
static void matmul_ignores_nan_already_in_its_output(void)
{
    static const int64_t sizes[][3] = {{1, 1, 1}, {3, 0, 5}, {7, 9, 17}, {130, 300, 70}};
    for (size_t turn = 0; turn < 2 * LENGTH(sizes); turn++) {
        const int64_t *size = sizes[turn / 2];
        singa_dtype dtype = turn % 2 ? SINGA_FLOAT64 : SINGA_FLOAT32;
        singa_tensor *inputs[] = {singa_full(scope, dtype, SINGA_SHAPE(size[0], size[1]), 2),
                                  singa_full(scope, dtype, SINGA_SHAPE(size[1], size[2]), 0.5)};
        array expected = new_array(SINGA_SHAPE(size[0], size[2]));
        for (int64_t position = 0; position < expected.count; position++)
            expected.values[position] = (double)size[1];
        singa_tensor *y = singa_full(scope, dtype, expected.shape, NAN);
        singa_matmul_parameters parameters = {SINGA_FN_NONE};
        singa_call call = {sizeof call, SINGA_OP_MATMUL, &parameters,  sizeof parameters, 2,
                           1,           inputs,          .outputs = &y};
        singa_apply(scope, &call);
        CHECK_ARRAY(y, expected, 0);
    }
}

static void linear_takes_any_leading_axes(void)
{
    for (int turn = 0; turn < 40; turn++) {
        singa_shape leading = random_shape(0, 3, 4);
        int64_t inputs = tap_random_between(1, 20);
        int64_t outputs = tap_random_between(1, 20);
        array x = random_array(SINGA_FLOAT32, appended(leading, inputs), -1, 1);
        array weight = random_array(SINGA_FLOAT32, SINGA_SHAPE(outputs, inputs), -1, 1);
        array bias = turn % 2 ? random_array(SINGA_FLOAT32, SINGA_SHAPE(outputs), -1, 1)
                              : new_array(SINGA_SHAPE(outputs));
        array expected = new_array(appended(leading, outputs));
        for (int64_t position = 0; position < expected.count; position++) {
            expected.values[position] = bias.values[position % outputs];
            for (int64_t input = 0; input < inputs; input++)
                expected.values[position] += x.values[position / outputs * inputs + input] *
                                             weight.values[position % outputs * inputs + input];
        }
        CHECK_ARRAY(singa_linear(scope, x.tensor, weight.tensor, bias.tensor), expected, TOLERANCE);
    }
}

/* With explicit padding. The output's size is the number of places where the kernel fits. */
static array convolution_of(array x, array weight, const double *bias, singa_conv_options options)
{
    singa_shape shape = SINGA_SHAPE(x.shape.sizes[0], weight.shape.sizes[0], 0, 0);
    for (int side = 0; side < 2; side++) {
        int64_t padded =
            x.shape.sizes[2 + side] + 2 * options.padding[side] + options.extra_padding[side];
        for (int64_t last = options.dilation[side] * (weight.shape.sizes[2 + side] - 1);
             last < padded; last += options.stride[side])
            shape.sizes[2 + side]++;
    }
    array y = new_array(shape);
    int64_t taps = weight.count / shape.sizes[1];
    for (int64_t position = 0; position < y.count; position++) {
        singa_shape output = index_of(shape, position);
        int64_t channel = output.sizes[1];
        y.values[position] = bias ? bias[channel] : 0;
        for (int64_t tap = channel * taps; tap < (channel + 1) * taps; tap++) {
            singa_shape cell = index_of(weight.shape, tap);
            cell.sizes[0] = output.sizes[0];
            cell.sizes[1] += channel / (shape.sizes[1] / options.groups) * weight.shape.sizes[1];
            bool inside = true;
            for (int side = 0; side < 2; side++) {
                int64_t *place = &cell.sizes[2 + side];
                *place = output.sizes[2 + side] * options.stride[side] +
                         *place * options.dilation[side] - options.padding[side];
                inside &= *place >= 0 && *place < x.shape.sizes[2 + side];
            }
            if (inside)
                y.values[position] += weight.values[tap] * x.values[position_of(x.shape, cell)];
        }
    }
    return y;
}

static void conv2d_honours_each_option(void)
{
    for (int turn = 0; turn < 60; turn++) {
        singa_conv_options options = SINGA_CONV_DEFAULTS;
        singa_shape image = random_shape(4, 4, 3);
        singa_shape kernel = random_shape(4, 4, 3);
        for (int side = 0; side < 2; side++) {
            image.sizes[2 + side] += tap_random_between(4, 7);
            if (turn == 0)
                continue;
            options.stride[side] = tap_random_between(1, 3);
            options.dilation[side] = tap_random_between(1, 2);
            options.padding[side] = tap_random_between(0, 2);
            options.extra_padding[side] = tap_random_between(0, 1);
        }
        options.groups = 1 + turn % 3;
        kernel.sizes[0] *= options.groups;
        image.sizes[1] = kernel.sizes[1] * options.groups;
        array x = random_array(SINGA_FLOAT32, image, -1, 1);
        array weight = random_array(SINGA_FLOAT32, kernel, -1, 1);
        array bias = {0};
        if (turn % 2)
            bias = random_array(SINGA_FLOAT32, SINGA_SHAPE(kernel.sizes[0]), -1, 1);
        singa_tensor *y =
            singa_conv2d(scope, x.tensor, weight.tensor, bias.tensor, turn ? &options : NULL);
        CHECK_ARRAY(y, convolution_of(x, weight, bias.values, options), TOLERANCE);
        CHECK(singa_channels_last(scope, y) == y);
    }
}

static void check_same_padding(int64_t size, int64_t kernel, int64_t stride, int64_t dilation,
                               int64_t before, int64_t after)
{
    array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(2, 3, size, size), -1, 1);
    array weight = random_array(SINGA_FLOAT32, SINGA_SHAPE(4, 3, kernel, kernel), -1, 1);
    singa_conv_options same = SINGA_CONV_DEFAULTS;
    same.stride[0] = same.stride[1] = stride;
    same.dilation[0] = same.dilation[1] = dilation;
    singa_conv_options padded = same;
    padded.padding[0] = padded.padding[1] = before;
    padded.extra_padding[0] = padded.extra_padding[1] = after - before;
    same.same = true;
    singa_tensor *y = singa_conv2d(scope, x.tensor, weight.tensor, NULL, &same);
    CHECK_ARRAY(y, convolution_of(x, weight, NULL, padded), TOLERANCE);
    CHECK_EQUAL(singa_tensor_size(y, 2), (size + stride - 1) / stride);
}

static void same_padding_of_an_even_kernel_is_uneven(void)
{
    check_same_padding(32, 4, 1, 1, 1, 2);
}

static void same_padding_with_strides_and_dilation(void)
{
    check_same_padding(8, 3, 2, 1, 0, 1);
    check_same_padding(7, 3, 2, 1, 1, 1);
    check_same_padding(6, 2, 1, 3, 1, 2);
    check_same_padding(9, 1, 3, 1, 0, 0);
}

static void weight_gradient_of_a_strided_1x1_kernel_on_three_channels(void)
{
    enum { BATCH = 4, INPUTS = 3, OUTPUTS = 16, SIZE = 14, HALF = SIZE / 2 };
    array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(BATCH, INPUTS, SIZE, SIZE), -1, 1);
    array dy = random_array(SINGA_FLOAT32, SINGA_SHAPE(BATCH, OUTPUTS, HALF, HALF), -1, 1);
    array expected = new_array(SINGA_SHAPE(OUTPUTS, INPUTS, 1, 1));
    for (int64_t position = 0; position < dy.count; position++) {
        singa_shape at = index_of(dy.shape, position);
        for (int64_t input = 0; input < INPUTS; input++) {
            singa_shape cell = SINGA_SHAPE(at.sizes[0], input, 2 * at.sizes[2], 2 * at.sizes[3]);
            expected.values[at.sizes[1] * INPUTS + input] +=
                dy.values[position] * x.values[position_of(x.shape, cell)];
        }
    }
    singa_conv_parameters parameters = {
        .groups = 1,
        .window = {.image = {SIZE, SIZE}, .kernel = {1, 1}, .stride = {2, 2}, .dilation = {1, 1}},
    };
    singa_tensor *inputs[] = {singa_channels_last(scope, dy.tensor),
                              singa_channels_last(scope, x.tensor)};
    singa_scope_set_strict(scope, true);
    singa_tensor *gradient = singa_apply_one(scope, SINGA_OP_CONV_WEIGHT_GRADIENT, &parameters,
                                             sizeof parameters, inputs, LENGTH(inputs));
    CHECK_ARRAY(gradient, expected, TOLERANCE);
}

int main(void)
{
    RUN_IN_SCOPE(matmul_broadcasts_leading_axes);
    RUN_IN_SCOPE(matmul_drops_the_axis_that_it_adds_to_a_vector);
    RUN_IN_SCOPE(matmul_ignores_nan_already_in_its_output);
    RUN_IN_SCOPE(linear_takes_any_leading_axes);
    RUN_IN_SCOPE(conv2d_honours_each_option);
    RUN_IN_SCOPE(same_padding_of_an_even_kernel_is_uneven);
    RUN_IN_SCOPE(same_padding_with_strides_and_dilation);
    RUN_IN_SCOPE(weight_gradient_of_a_strided_1x1_kernel_on_three_channels);
    return tap_finish();
}
