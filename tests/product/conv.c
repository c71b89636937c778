/* The cpu plugin's convolution and its two gradients, across bands, blocks and thread splits. */
#include "trial.h"

#include <singa/ops.h>

#include <float.h>
#include <math.h>
#include <string.h>

static const layout channels_last = {.order = {4, {0, 2, 3, 1}}};

typedef struct convolution {
    int64_t images;
    int64_t channels;
    int64_t outputs;
    int32_t groups;
    singa_window window;
    layout weights;
} convolution;

static singa_window square(int64_t image, int64_t kernel, int64_t stride, int64_t pad)
{
    return (singa_window){{image, image}, {kernel, kernel}, {stride, stride},
                          {1, 1},         {pad, pad},       {pad, pad}};
}

static int64_t output_size(const singa_window *window, int axis)
{
    int64_t padded = window->pad_before[axis] + window->image[axis] + window->pad_after[axis];
    int64_t reach = (window->kernel[axis] - 1) * window->dilation[axis] + 1;
    return (padded - reach) / window->stride[axis] + 1;
}

/* The three directions in one pass over the definition, for one plane of x and one of y. */
static void reference_planes(const singa_window *window, trial trials[3], int64_t x_plane,
                             int64_t y_plane, int64_t filter)
{
    const double *x = trials[0].inputs[0].values;
    const double *weight = trials[0].inputs[1].values;
    const double *dy = trials[1].inputs[0].values;
    const double *dy_again = trials[2].inputs[0].values;
    int64_t height = output_size(window, 0);
    int64_t width = output_size(window, 1);
    int64_t taps = window->kernel[0] * window->kernel[1];
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t top = tap / window->kernel[1] * window->dilation[0] - window->pad_before[0];
        int64_t left = tap % window->kernel[1] * window->dilation[1] - window->pad_before[1];
        for (int64_t row = 0; row < height; row++) {
            for (int64_t column = 0; column < width; column++) {
                int64_t h = top + row * window->stride[0];
                int64_t w = left + column * window->stride[1];
                if (h < 0 || h >= window->image[0] || w < 0 || w >= window->image[1])
                    continue;
                int64_t in = (x_plane * window->image[0] + h) * window->image[1] + w;
                int64_t out = (y_plane * height + row) * width + column;
                int64_t at = filter * taps + tap;
                trials[0].expected.values[out] += x[in] * weight[at];
                trials[1].expected.values[in] += dy[out] * trials[1].inputs[1].values[at];
                trials[2].expected.values[at] += dy_again[out] * trials[2].inputs[1].values[in];
            }
        }
    }
}

/* The names are those of the implementations, for CONV and for its two gradients. */
static void try_named(const char *forward, const char *backward, const char *weights, convolution c)
{
    const singa_window *window = &c.window;
    int64_t group_channels = c.channels / c.groups;
    int64_t group_outputs = c.outputs / c.groups;
    int64_t taps = window->kernel[0] * window->kernel[1];
    singa_shape x = SINGA_SHAPE(c.images, c.channels, window->image[0], window->image[1]);
    singa_shape y =
        SINGA_SHAPE(c.images, c.outputs, output_size(window, 0), output_size(window, 1));
    singa_shape w = SINGA_SHAPE(c.outputs, group_channels, window->kernel[0], window->kernel[1]);
    trial trials[] = {{.op = SINGA_OP_CONV,
                       .inputs = {array_random(x, channels_last), array_random(w, c.weights)},
                       .expected = array_zeros(y, channels_last),
                       .depth = group_channels * taps,
                       .bias_axis = 1,
                       .implementation = forward,
                       .fuses_gelu = true},
                      {.op = SINGA_OP_CONV_INPUT_GRADIENT,
                       .inputs = {array_random(y, channels_last), array_random(w, c.weights)},
                       .expected = array_zeros(x, channels_last),
                       .depth = group_outputs * taps,
                       .bias_axis = 1,
                       .implementation = backward,
                       .fuses_gelu = true},
                      {.op = SINGA_OP_CONV_WEIGHT_GRADIENT,
                       .inputs = {array_random(y, channels_last), array_random(x, channels_last)},
                       .expected = array_zeros(w, c.weights),
                       .depth = c.images * y.sizes[2] * y.sizes[3],
                       .implementation = weights}};
    for (int64_t image = 0; image < c.images; image++)
        for (int64_t output = 0; output < c.outputs; output++)
            for (int64_t channel = 0; channel < group_channels; channel++)
                reference_planes(window, trials,
                                 image * c.channels + output / group_outputs * group_channels +
                                     channel,
                                 image * c.outputs + output, output * group_channels + channel);

    singa_conv_parameters parameters = {.groups = c.groups, .window = c.window};
    for (int direction = 0; direction < 3; direction++) {
        trials[direction].parameters = &parameters;
        trials[direction].parameter_size = sizeof parameters;
        trial_run(&trials[direction]);
    }
}

static void try_tiled(convolution c)
{
    try_named("tiled", "tiled", "tiled", c);
}

/* With at least 48 channels in and out, and at most 9 taps. */
static void try_wide(convolution c)
{
    try_named("tiled", "tiled", "planes", c);
}

static void bands_of_images_rows_and_columns(void)
{
    singa_window wide = {{2, 1100}, {1, 3}, {1, 1}, {1, 1}, {0, 1}, {0, 1}};
    try_tiled((convolution){27, 7, 17, 1, .window = square(5, 3, 1, 1)});
    try_tiled((convolution){2, 7, 11, 1, .window = square(27, 3, 1, 1)});
    try_tiled((convolution){1, 5, 9, 1, .window = wide});
}

static void across_cache_blocks(void)
{
    singa_window dilated = {{33, 33}, {3, 3}, {1, 1}, {2, 2}, {2, 2}, {2, 2}};
    try_tiled((convolution){1, 70, 10, 1, .window = dilated});
    try_wide((convolution){1, 64, 531, 1, .window = square(3, 3, 1, 1)});
    try_wide((convolution){2, 601, 49, 1, .window = square(7, 1, 1, 0)});
}

static void strides(void)
{
    try_tiled((convolution){3, 16, 32, 1, .window = square(16, 3, 2, 1)});
    try_tiled((convolution){2, 3, 21, 1, .window = square(23, 7, 2, 3)});
    try_tiled((convolution){2, 9, 75, 1, .window = square(9, 3, 3, 0)});
    try_tiled((convolution){2, 9, 9, 1, .window = square(2, 3, 5, 1)});
}

static void weight_gradients_of_wide_layers(void)
{
    singa_window odd = {{11, 14}, {2, 3}, {2, 1}, {3, 2}, {1, 0}, {2, 3}};
    try_wide((convolution){2, 53, 48, 1, .window = odd});
    try_wide((convolution){1, 48, 70, 1, .window = odd, .weights = {.spread = true}});
    try_wide((convolution){5, 64, 80, 1, .window = square(13, 1, 2, 0), .weights = channels_last});
    try_tiled((convolution){1, 48, 49, 1, .window = square(5, 5, 1, 2)});
}

/* Past a second-level cache of 1 MiB, so that one thread fetches ahead. */
static void large_images(void)
{
    singa_window pairs = {{120, 130}, {2, 1}, {2, 1}, {1, 1}, {0, 0}, {0, 0}};
    try_tiled((convolution){2, 9, 17, 1, .window = pairs});
}

static void one_by_one_with_stride_2_and_3_channels(void)
{
    try_tiled((convolution){4, 3, 20, 1, .window = square(15, 1, 2, 0)});
}

static void same_padding_of_an_even_kernel(void)
{
    singa_window uneven = {{32, 32}, {4, 4}, {1, 1}, {1, 1}, {1, 1}, {2, 2}};
    CHECK_EQUAL(output_size(&uneven, 0), 32);
    try_tiled((convolution){1, 3, 10, 1, .window = uneven});
}

static void few_channels_are_dots(void)
{
    try_named("tiled", "dots", "tiled", (convolution){3, 1, 32, 1, .window = square(14, 3, 1, 1)});
    try_named("dots", "tiled", "tiled", (convolution){2, 80, 2, 1, .window = square(9, 3, 2, 1)});
}

static void groups(void)
{
    try_tiled((convolution){2, 27, 33, 3, .window = square(9, 3, 1, 1), .weights = channels_last});
    try_tiled((convolution){2, 7, 14, 7, .window = square(12, 3, 2, 1)});
    try_named("depthwise", "depthwise", "depthwise",
              (convolution){2, 139, 139, 139, .window = square(11, 3, 1, 1)});
    try_named("depthwise", "depthwise", "depthwise",
              (convolution){3, 32, 32, 32, .window = square(20, 5, 2, 2), .weights = {.gap = 1}});
}

static void small_winograd_squares(void)
{
    singa_window uneven = {{9, 8}, {3, 3}, {1, 1}, {1, 1}, {0, 3}, {2, 1}};
    try_named("winograd2", "winograd2", "tiled",
              (convolution){1, 32, 48, 1, .window = square(9, 3, 1, 1)});
    try_named("winograd2", "winograd2", "tiled",
              (convolution){2, 37, 35, 1, .window = uneven, .weights = channels_last});
    try_named("winograd2", "winograd2", "winograd4",
              (convolution){2, 12, 9, 1, .window = square(14, 3, 1, 1)});
    /* More than one block of columns. */
    try_named("winograd2", "winograd2", "tiled",
              (convolution){1, 16, 531, 1, .window = square(8, 3, 1, 1)});
}

static void try_large_squares(convolution c)
{
    try_named("winograd4", "winograd4", "winograd4", c);
}

static void large_winograd_squares(void)
{
    /* One vector of columns, with an even and an odd number of channels, in several blocks. */
    try_large_squares((convolution){5, 16, 16, 1, .window = square(22, 3, 1, 1)});
    try_large_squares(
        (convolution){2, 19, 16, 1, .window = square(13, 3, 1, 1), .weights = channels_last});
    try_large_squares((convolution){5, 41, 83, 1, .window = square(7, 3, 1, 1)});
    /* The input gradient of this one has windows that are mostly padding. */
    try_named("winograd4", "winograd2", "winograd4",
              (convolution){2, 32, 24, 1, .window = square(15, 3, 1, 0)});
    /* Weights that no second-level cache of up to 1 MiB holds. */
    try_large_squares((convolution){3, 64, 130, 1, .window = square(8, 3, 1, 1)});
}

enum { WIDE = 32, MOST_SIDE = 20, MOST_CELLS = WIDE * MOST_SIDE * MOST_SIDE };

typedef singa_tensor *binary_function(singa_scope *scope, singa_tensor *x, singa_tensor *other);

static singa_tensor *convolve(singa_scope *scope, singa_tensor *x, singa_tensor *weight)
{
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.same = true;
    return singa_conv2d(scope, x, weight, NULL, &options);
}

static singa_tensor *weight_gradient(singa_scope *scope, singa_tensor *x, singa_tensor *dy)
{
    singa_conv_parameters parameters = {.groups = 1,
                                        .window = square(singa_tensor_size(x, 2), 3, 1, 1)};
    singa_tensor *dweight = NULL;
    singa_apply(scope, &(singa_call){.size = sizeof(singa_call),
                                     .op = SINGA_OP_CONV_WEIGHT_GRADIENT,
                                     .parameters = &parameters,
                                     .parameter_size = sizeof parameters,
                                     .input_count = 2,
                                     .output_count = 1,
                                     .inputs = (singa_tensor *[]){dy, x},
                                     .outputs = &dweight});
    return dweight;
}

static int64_t read_doubles(singa_scope *scope, singa_tensor *tensor, double *values)
{
    int64_t count = singa_tensor_count(tensor);
    singa_read(scope, singa_cast(scope, tensor, SINGA_FLOAT64), values, count * sizeof *values);
    return count;
}

/* Against the function in float64, with conformance's bound for sums of `terms` products. The other
 * operand is positive. Returns how many results are infinite. */
static int check_bound(const char *implementation, binary_function *function, const float *pixels,
                       int64_t side, singa_shape other_shape, double terms)
{
    static double actual[MOST_CELLS];
    static double expected[MOST_CELLS];
    static double magnitudes[MOST_CELLS];
    singa_scope *scope = singa_scope_create("cpu");
    singa_tensor *x = singa_channels_last(
        scope, singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, WIDE, side, side), pixels));
    singa_tensor *other =
        singa_add(scope, singa_rand(scope, SINGA_FLOAT32, other_shape), singa_scalar(scope, 1));
    other = singa_channels_last(scope, singa_mul(scope, other, singa_scalar(scope, 0.25)));
    singa_profile_start(scope);
    int64_t count = read_doubles(scope, function(scope, x, other), actual);
    singa_profile_stop(scope);
    x = singa_cast(scope, x, SINGA_FLOAT64);
    other = singa_cast(scope, other, SINGA_FLOAT64);
    read_doubles(scope, function(scope, x, other), expected);
    read_doubles(scope, function(scope, singa_abs(scope, x), other), magnitudes);
    if (CHECK_OK(scope))
        CHECK(strstr(singa_profile_at(scope, 0)->implementation, implementation) != NULL);
    singa_scope_destroy(scope);

    int infinite = 0;
    for (int index = 0; index < count; index++) {
        double bound = (2 + sqrt(terms)) * FLT_EPSILON * magnitudes[index];
        bool agrees = isfinite(expected[index]) ? fabs(actual[index] - expected[index]) <= bound
                      : isnan(expected[index])  ? isnan(actual[index])
                                                : actual[index] == expected[index];
        infinite += isinf(expected[index]) != 0;
        if (!CHECK_THAT(agrees, "[%d] is %g, not %g", index, actual[index], expected[index]))
            break;
    }
    return infinite;
}

static float *random_pixels(void)
{
    static float pixels[MOST_CELLS];
    for (int index = 0; index < MOST_CELLS; index++)
        pixels[index] = (float)tap_random_real(0, 1);
    return pixels;
}

/* In the first, second and last channel. */
static float *with_infinities(float *pixels, int side)
{
    pixels[side * side + side + 1] = NAN;
    pixels[5 * side + 5] = INFINITY;
    pixels[WIDE * side * side - side - 2] = -INFINITY;
    return pixels;
}

static void winograd_keeps_infinities_and_the_bound_on_errors(void)
{
    const singa_shape weight = SINGA_SHAPE(WIDE, WIDE, 3, 3);
    const int small = 12;
    float *pixels = with_infinities(random_pixels(), small);
    /* The difference of these two overflows, though no sum of the definition does. */
    pixels[9 * small + 1] = 0.7F * FLT_MAX;
    pixels[9 * small + 3] = -0.7F * FLT_MAX;
    CHECK_EQUAL(check_bound("winograd2", convolve, pixels, small, weight, 9 * WIDE), 2 * 9 * WIDE);

    const singa_shape dy = SINGA_SHAPE(1, WIDE, MOST_SIDE, MOST_SIDE);
    const double area = MOST_SIDE * MOST_SIDE;
    pixels = random_pixels();
    CHECK_EQUAL(check_bound("winograd4", weight_gradient, pixels, MOST_SIDE, dy, area), 0);
    with_infinities(pixels, MOST_SIDE);
    CHECK_EQUAL(check_bound("winograd4", weight_gradient, pixels, MOST_SIDE, dy, area),
                2 * 9 * WIDE);
    CHECK_EQUAL(check_bound("winograd4", convolve, pixels, MOST_SIDE, weight, 9 * WIDE),
                2 * 9 * WIDE);
}

static singa_window random_window(void)
{
    singa_window window;
    for (int axis = 0; axis < 2; axis++) {
        window.kernel[axis] = tap_random_between(1, 4);
        window.stride[axis] = tap_random_between(1, 4);
        window.dilation[axis] = tap_random_between(1, 4);
        window.pad_before[axis] = tap_random_between(0, 5);
        window.pad_after[axis] = tap_random_between(0, 5);
        int64_t fewest = (window.kernel[axis] - 1) * window.dilation[axis] + 1 -
                         window.pad_before[axis] - window.pad_after[axis];
        window.image[axis] = tap_random_between(fewest > 1 ? fewest : 1, 14);
    }
    return window;
}

static void random_windows(void)
{
    for (int round = 0; round < 24; round++) {
        /* Odd channel counts, which never go to dot products. */
        convolution c = {.images = tap_random_between(1, 3),
                         .groups = (int32_t)tap_random_between(1, 2),
                         .weights = {.spread = round % 3 == 0}};
        c.channels = c.groups * (2 * tap_random_between(1, 5) + 1);
        c.outputs = c.groups * (2 * tap_random_between(0, 9) + 1);
        /* Those of 3 x 3 might go to Winograd's method. */
        do
            c.window = random_window();
        while (c.window.kernel[0] == 3 && c.window.kernel[1] == 3 && c.window.stride[0] == 1);
        try_tiled(c);
    }
}

static void random_depthwise_windows(void)
{
    for (int round = 0; round < 12; round++) {
        int32_t channels = (int32_t)tap_random_between(2, 50);
        try_named("depthwise", "depthwise", "depthwise",
                  (convolution){2, channels, channels, channels, .window = random_window(),
                                .weights = {.spread = round % 3 == 0}});
    }
}

int main(void)
{
    RUN(bands_of_images_rows_and_columns);
    RUN(across_cache_blocks);
    RUN(strides);
    RUN(large_images);
    RUN(weight_gradients_of_wide_layers);
    RUN(one_by_one_with_stride_2_and_3_channels);
    RUN(same_padding_of_an_even_kernel);
    RUN(few_channels_are_dots);
    RUN(groups);
    RUN(small_winograd_squares);
    RUN(large_winograd_squares);
    RUN(winograd_keeps_infinities_and_the_bound_on_errors);
    RUN(random_windows);
    RUN(random_depthwise_windows);
    return tap_finish();
}
