/* Each layer against a plain float64 reference, and the initial values against PyTorch's rule. */
#include "fixture.h"

#include <math.h>

static void linear_matches_the_reference(void)
{
    for (int has_bias = 0; has_bias <= 1; has_bias++) {
        singa_module *layer = singa_linear_layer(scope, 7, 5, has_bias);
        singa_tensor *input = random_tensor(SINGA_SHAPE(3, 7));
        struct values x = values_of(input);
        struct values weight = values_named(layer, "weight");
        struct values bias = has_bias ? values_named(layer, "bias") : (struct values){0};
        struct values y = {.count = 3 * 5};
        for (int index = 0; index < y.count; index++) {
            y.at[index] = bias.at[index % 5];
            for (int inner = 0; inner < 7; inner++)
                y.at[index] += x.at[index / 5 * 7 + inner] * weight.at[index % 5 * 7 + inner];
        }
        CHECK_VALUES(singa_predict(scope, layer, input), &y, 1e-6);
        CHECK_EQUAL(singa_module_parameter_count(layer), 35 + 5 * has_bias);
        singa_module_destroy(layer);
    }
}

/* Every option differs between the two axes, so that a swap shows. */
static void conv_matches_the_reference(void)
{
    enum { HEIGHT = 7, WIDTH = 6, ROWS = 4, COLUMNS = 4 };
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.stride[0] = 2;
    options.padding[0] = 1;
    options.dilation[1] = 2;
    options.groups = 2;
    singa_module *layer = singa_conv2d_layer(scope, 4, 6, SINGA_SHAPE(3, 2), true, &options);
    singa_tensor *input = random_tensor(SINGA_SHAPE(1, 4, HEIGHT, WIDTH));
    struct values x = values_of(input);
    struct values weight = values_named(layer, "weight");
    struct values bias = values_named(layer, "bias");

    struct values y = {.count = 6 * ROWS * COLUMNS};
    for (int index = 0; index < y.count; index++) {
        int output = index / (ROWS * COLUMNS);
        y.at[index] = bias.at[output];
        for (int tap = 0; tap < 2 * 3 * 2; tap++) {
            int channel = output / 3 * 2 + tap / 6;
            int row = index / COLUMNS % ROWS * 2 - 1 + tap / 2 % 3;
            int column = index % COLUMNS + tap % 2 * 2;
            if (row >= 0 && row < HEIGHT)
                y.at[index] +=
                    x.at[(channel * HEIGHT + row) * WIDTH + column] * weight.at[output * 12 + tap];
        }
    }
    CHECK_VALUES(singa_predict(scope, layer, input), &y, 1e-5);
    singa_module_destroy(layer);
}

static void pooling_matches_the_reference(void)
{
    singa_pooling_options options = SINGA_POOLING_DEFAULTS;
    options.kernel[1] = 3;
    singa_module *maximum = singa_max_pool2d_layer(scope, &options);
    singa_module *average = singa_avg_pool2d_layer(scope, &options);
    singa_tensor *input = random_tensor(SINGA_SHAPE(1, 3, 4, 6));
    struct values x = values_of(input);
    struct values largest = {.count = 3 * 2 * 2};
    struct values means = largest;
    for (int index = 0; index < largest.count; index++) {
        largest.at[index] = -INFINITY;
        for (int cell = 0; cell < 6; cell++) {
            double value = x.at[(index / 2 * 2 + cell / 3) * 6 + index % 2 * 3 + cell % 3];
            largest.at[index] = fmax(largest.at[index], value);
            means.at[index] += value / 6;
        }
    }
    CHECK_VALUES(singa_predict(scope, maximum, input), &largest, 0);
    CHECK_VALUES(singa_predict(scope, average, input), &means, 1e-6);
    singa_module_destroy(maximum);
    singa_module_destroy(average);
}

enum { CHANNELS = 3, CELLS = 5, PER_CHANNEL = 4 * CELLS };

static struct values normalized(struct values x, const struct values *mean,
                                const struct values *variance)
{
    for (int index = 0; index < x.count; index++) {
        int channel = index / CELLS % CHANNELS;
        x.at[index] = (x.at[index] - mean->at[channel]) / sqrt(variance->at[channel] + 1e-3);
    }
    return x;
}

static void batch_norm_follows_the_reference_over_steps(void)
{
    singa_batch_norm_options options = SINGA_BATCH_NORM_DEFAULTS;
    options.epsilon = 1e-3;
    options.momentum = 0.25;
    singa_module *layer = singa_batch_norm_layer(scope, CHANNELS, &options);
    struct values running_mean = {CHANNELS, {0, 0, 0}};
    struct values running_variance = {CHANNELS, {1, 1, 1}};
    for (int step = 1; step <= 4; step++) {
        singa_tensor *input = random_tensor(SINGA_SHAPE(4, CHANNELS, CELLS));
        struct values x = values_of(input);
        struct values mean = {0};
        struct values variance = {0};
        for (int index = 0; index < x.count; index++)
            mean.at[index / CELLS % CHANNELS] += x.at[index] / PER_CHANNEL;
        for (int index = 0; index < x.count; index++) {
            int channel = index / CELLS % CHANNELS;
            variance.at[channel] += pow(x.at[index] - mean.at[channel], 2) / PER_CHANNEL;
        }
        for (int channel = 0; channel < CHANNELS; channel++) {
            double unbiased = variance.at[channel] * PER_CHANNEL / (PER_CHANNEL - 1);
            running_mean.at[channel] += 0.25 * (mean.at[channel] - running_mean.at[channel]);
            running_variance.at[channel] += 0.25 * (unbiased - running_variance.at[channel]);
        }

        struct values y = normalized(x, &mean, &variance);
        CHECK_VALUES(singa_forward(scope, layer, input, SINGA_TRAINING), &y, 1e-5);
        y = normalized(x, &running_mean, &running_variance);
        CHECK_VALUES(singa_forward(scope, layer, input, SINGA_EVALUATION), &y, 1e-5);
        CHECK_VALUES(singa_module_tensor(layer, "running_mean"), &running_mean, 1e-6);
        CHECK_VALUES(singa_module_tensor(layer, "running_var"), &running_variance, 1e-6);
        CHECK_NEAR(values_named(layer, "num_batches_tracked").at[0], step, 0);
    }
    singa_module_destroy(layer);
}

static void dropout_acts_only_in_training(void)
{
    singa_module *layer = singa_dropout_layer(scope, 0.25);
    singa_tensor *input = random_tensor(SINGA_SHAPE(1000));
    CHECK(same_bits(singa_predict(scope, layer, input), input));

    singa_tensor *output = singa_forward(scope, layer, input, SINGA_TRAINING);
    struct values y = values_of(output);
    struct values expected = values_of(input);
    int dropped = 0;
    for (int index = 0; index < y.count; index++) {
        dropped += y.at[index] == 0;
        expected.at[index] = y.at[index] == 0 ? 0 : expected.at[index] / 0.75;
    }
    CHECK_VALUES(output, &expected, 1e-6);
    CHECK(dropped > 190 && dropped < 310);
    CHECK(!same_bits(singa_forward(scope, layer, input, SINGA_TRAINING), output));
    singa_module_destroy(layer);
}

static void relu_and_flatten_keep_the_logical_order(void)
{
    singa_module *net =
        singa_sequential(scope, singa_relu_layer(scope), singa_flatten_layer(scope));
    singa_tensor *input = singa_channels_last(scope, random_tensor(SINGA_SHAPE(2, 3, 4, 5)));
    struct values y = values_of(input);
    for (int index = 0; index < y.count; index++)
        y.at[index] = fmax(y.at[index], 0);
    singa_tensor *output = singa_predict(scope, net, input);
    CHECK_VALUES(output, &y, 0);
    CHECK_EQUAL(singa_tensor_size(output, 1), 60);
    singa_module_destroy(net);
}

static void scaling_divides_only_pixels_by_255(void)
{
    const uint8_t bytes[] = {0, 51, 255, 102};
    singa_tensor *pixels = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1, 2, 1, 2), bytes);
    singa_tensor *floats = singa_cast(scope, pixels, SINGA_FLOAT32);
    singa_module *plain = singa_scaling_layer(scope, NULL, NULL, 0);
    singa_module *standard = singa_scaling_layer(scope, (double[]){1, 2}, (double[]){2, 4}, 2);

    CHECK_VALUES(singa_predict(scope, plain, pixels), (&(struct values){4, {0, 0.2, 1, 0.4}}),
                 1e-7);
    CHECK(same_bits(singa_predict(scope, plain, floats), floats));
    CHECK_VALUES(singa_predict(scope, standard, pixels),
                 (&(struct values){4, {-0.5, -0.4, -0.25, -0.4}}), 1e-7);
    CHECK_VALUES(singa_predict(scope, standard, floats),
                 (&(struct values){4, {-0.5, 25, 63.25, 25}}), 0);
    singa_predict(scope, standard, random_tensor(SINGA_SHAPE(2, 1, 2)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "needs 2 channels");
    singa_module_destroy(plain);
    singa_module_destroy(standard);
}

static void check_uniform(const singa_module *layer, const char *name, double bound)
{
    struct values values = values_named(layer, name);
    double least = 0;
    double most = 0;
    double squares = 0;
    for (int index = 0; index < values.count; index++) {
        least = fmin(least, values.at[index]);
        most = fmax(most, values.at[index]);
        squares += pow(values.at[index] / bound, 2);
    }
    CHECK_NEAR(least / bound, -0.95, 0.05);
    CHECK_NEAR(most / bound, 0.95, 0.05);
    CHECK_NEAR(squares / (double)values.count, 1.0 / 3, 0.08);
}

static void weights_start_uniform_within_the_root_of_the_fan_in(void)
{
    singa_conv_options grouped = SINGA_CONV_DEFAULTS;
    grouped.groups = 2;
    singa_module *linear = singa_linear_layer(scope, 4, 250, true);
    singa_module *conv = singa_conv2d_layer(scope, 4, 160, SINGA_SHAPE(1, 3), true, &grouped);
    check_uniform(linear, "weight", 1 / sqrt(4));
    check_uniform(linear, "bias", 1 / sqrt(4));
    check_uniform(conv, "weight", 1 / sqrt(6));
    check_uniform(conv, "bias", 1 / sqrt(6));
    singa_module_destroy(linear);
    singa_module_destroy(conv);
}

static void bad_settings_are_named(void)
{
    CHECK(!singa_linear_layer(scope, 0, 3, true));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "linear: \"inputs\" must be from 1");
    CHECK(!singa_dropout_layer(scope, NAN));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "dropout: \"probability\"");
    CHECK(!singa_conv2d_layer(scope, 1, 1, SINGA_SHAPE(3), true, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a height and a width");
    CHECK(!singa_scaling_layer(scope, (double[]){0}, (double[]){0}, 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "scaling: \"deviation\"");
    CHECK(!singa_scaling_layer(scope, NULL, (double[]){1}, 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"mean\" has a count but no values");
}

int main(void)
{
    TEST(linear_matches_the_reference);
    TEST(conv_matches_the_reference);
    TEST(pooling_matches_the_reference);
    TEST(batch_norm_follows_the_reference_over_steps);
    TEST(dropout_acts_only_in_training);
    TEST(relu_and_flatten_keep_the_logical_order);
    TEST(scaling_divides_only_pixels_by_255);
    TEST(weights_start_uniform_within_the_root_of_the_fan_in);
    TEST(bad_settings_are_named);
    return tap_finish();
}
