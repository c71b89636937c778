/* Pooling, batch norm, softmax and cross-entropy. */
#include "arrays.h"

/* A few roundings in float32. */
static const double TOLERANCE = 2e-6;

static singa_tensor *counting_image(int64_t height, int64_t width)
{
    singa_tensor *cells = singa_arange(scope, SINGA_FLOAT32, 1, (double)(height * width + 1), 1);
    return singa_reshape(scope, cells, SINGA_SHAPE(1, 1, height, width));
}

/*  1  2  3  4  5
 *  6  7  8  9 10
 * 11 12 13 14 15 */
static void max_pool2d_honours_each_option(void)
{
    singa_tensor *x = counting_image(3, 5);
    CHECK_VALUES(singa_max_pool2d(scope, x, NULL), SINGA_SHAPE(1, 1, 1, 2), 7, 9);
    singa_pooling_options options = SINGA_POOLING_DEFAULTS;
    options.ceil_mode = true;
    CHECK_VALUES(singa_max_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 2, 3), 7, 9, 10, 12, 14,
                 15);
    /* Padding is not zero, and a window that would start in it is dropped. */
    options.padding[0] = options.padding[1] = 1;
    CHECK_VALUES(singa_max_pool2d(scope, singa_neg(scope, x), &options), SINGA_SHAPE(1, 1, 2, 3),
                 -1, -2, -4, -6, -7, -9);

    options = SINGA_POOLING_DEFAULTS;
    options.kernel[1] = 3;
    options.stride[0] = 1;
    options.extra_padding[1] = 1;
    CHECK_VALUES(singa_max_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 2, 2), 8, 10, 13, 15);
    options = SINGA_POOLING_DEFAULTS;
    options.dilation[0] = 2;
    options.dilation[1] = 3;
    options.stride[1] = 1;
    CHECK_VALUES(singa_max_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 1, 2), 14, 15);
}

static void avg_pool2d_counts_padding_but_no_overhang(void)
{
    singa_tensor *x = counting_image(3, 5);
    CHECK_VALUES(singa_avg_pool2d(scope, x, NULL), SINGA_SHAPE(1, 1, 1, 2), 4, 6);
    singa_pooling_options options = SINGA_POOLING_DEFAULTS;
    options.ceil_mode = true;
    CHECK_VALUES(singa_avg_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 2, 3), 4, 6, 7.5, 11.5,
                 13.5, 15);
    options.padding[0] = options.padding[1] = 1;
    CHECK_VALUES(singa_avg_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 2, 3), 0.25, 1.25, 2.25,
                 4.25, 10, 12);
    options.count_padding = false;
    CHECK_VALUES(singa_avg_pool2d(scope, x, &options), SINGA_SHAPE(1, 1, 2, 3), 1, 2.5, 4.5, 8.5,
                 10, 12);
}

typedef struct moments {
    array mean;
    array variance; /* biased */
} moments;

static moments channel_moments(array x)
{
    lines channels = lines_along(x.shape, 1);
    moments found = {new_array(SINGA_SHAPE(channels.length)),
                     new_array(SINGA_SHAPE(channels.length))};
    for (int64_t position = 0; position < x.count; position++)
        found.mean.values[position / channels.step % channels.length] +=
            x.values[position] / (double)channels.count;
    for (int64_t position = 0; position < x.count; position++) {
        int64_t channel = position / channels.step % channels.length;
        found.variance.values[channel] +=
            pow(x.values[position] - found.mean.values[channel], 2) / (double)channels.count;
    }
    return found;
}

static array normalised(array x, moments used, const double *weight, const double *bias,
                        double epsilon)
{
    array y = new_array(x.shape);
    for (int64_t position = 0; position < x.count; position++) {
        int64_t channel = index_of(x.shape, position).sizes[1];
        double standard = (x.values[position] - used.mean.values[channel]) /
                          sqrt(used.variance.values[channel] + epsilon);
        y.values[position] = standard * (weight ? weight[channel] : 1) + (bias ? bias[channel] : 0);
    }
    return y;
}

static void batch_norm_moves_running_statistics_in_training_and_then_uses_them(void)
{
    for (int turn = 0; turn < 24; turn++) {
        singa_shape shape = random_shape(2, 5, 4);
        shape.sizes[0] += 3;
        singa_shape vector = SINGA_SHAPE(shape.sizes[1]);
        array x = random_array(SINGA_FLOAT32, shape, -1, 2);
        array weight = turn & 1 ? random_array(SINGA_FLOAT32, vector, -1, 1) : (array){0};
        array bias = turn & 2 ? random_array(SINGA_FLOAT32, vector, -1, 1) : (array){0};
        moments running;
        running.mean = random_array(SINGA_FLOAT32, vector, -1, 1);
        running.variance = random_array(SINGA_FLOAT32, vector, 0.5, 2);
        singa_batch_norm_options options = {sizeof options, 0.01, 0.3, true};

        moments batch = channel_moments(x);
        array trained = normalised(x, batch, weight.values, bias.values, options.epsilon);
        CHECK_ARRAY(
            singa_batch_norm(scope, x.tensor, NULL, NULL, weight.tensor, bias.tensor, &options),
            trained, 5 * TOLERANCE);
        CHECK_ARRAY(singa_batch_norm(scope, x.tensor, running.mean.tensor, running.variance.tensor,
                                     weight.tensor, bias.tensor, &options),
                    trained, 5 * TOLERANCE);
        double count = (double)x.count / (double)shape.sizes[1];
        for (int64_t channel = 0; channel < shape.sizes[1]; channel++) {
            double *mean = &running.mean.values[channel];
            double *variance = &running.variance.values[channel];
            double unbiased = batch.variance.values[channel] * count / (count - 1);
            *mean += options.momentum * (batch.mean.values[channel] - *mean);
            *variance += options.momentum * (unbiased - *variance);
        }
        CHECK_ARRAY(singa_batch_norm(scope, x.tensor, running.mean.tensor, running.variance.tensor,
                                     weight.tensor, bias.tensor, NULL),
                    normalised(x, running, weight.values, bias.values, 1e-5), TOLERANCE);
        CHECK_ARRAY(running.mean.tensor, running.mean, TOLERANCE);
        CHECK_ARRAY(running.variance.tensor, running.variance, TOLERANCE);
    }
}

static void batch_norm_cannot_train_on_one_value_a_channel(void)
{
    singa_tensor *x = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 2, 1, 1), 3);
    singa_tensor *mean = VECTOR(SINGA_FLOAT32, 1, 2);
    singa_tensor *variance = VECTOR(SINGA_FLOAT32, 4, 1);
    singa_batch_norm_options options = {sizeof options, 0, 0.1, true};
    CHECK(!singa_batch_norm(scope, x, mean, variance, NULL, NULL, &options));
    CHECK_CONTAINS(singa_scope_error(scope), "batch_norm");
    CHECK_CONTAINS(singa_scope_error(scope), "one value");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[1, 2, 1, 1]");
    options.training = false;
    CHECK_VALUES(singa_batch_norm(scope, x, mean, variance, NULL, NULL, &options),
                 SINGA_SHAPE(1, 2, 1, 1), 1, 1);
}

/* In float32, the mean of the squares would be 1e8, give or take 8. */
static void batch_norm_finds_a_small_variance_around_a_large_mean(void)
{
    static singa_tensor *(*const layouts[])(singa_scope *, singa_tensor *) = {singa_contiguous,
                                                                              singa_channels_last};
    enum { CHANNELS = 19, COUNT = 16 * 14 * 14 };
    array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(16, CHANNELS, 14, 14), 1e4 - sqrt(3),
                           1e4 + sqrt(3));
    moments batch = channel_moments(x);
    array expected = normalised(x, batch, NULL, NULL, 1e-5);
    for (int channel = 0; channel < CHANNELS; channel++)
        batch.variance.values[channel] *= COUNT / (COUNT - 1.0);
    for (size_t layout = 0; layout < LENGTH(layouts); layout++) {
        singa_tensor *mean = singa_zeros(scope, SINGA_FLOAT32, batch.mean.shape);
        singa_tensor *variance = singa_zeros(scope, SINGA_FLOAT32, batch.mean.shape);
        singa_batch_norm_options options = {sizeof options, 1e-5, 1, true};
        singa_tensor *y = singa_batch_norm(scope, layouts[layout](scope, x.tensor), mean, variance,
                                           NULL, NULL, &options);
        CHECK_ARRAY(mean, batch.mean, 2e-7);
        CHECK_ARRAY(variance, batch.variance, 1e-4);
        CHECK_ARRAY(y, expected, 3e-3); /* floats near 1e4 are 1e-3 apart */
    }
}

static array log_softmax_of(array x, int axis)
{
    lines along = lines_along(x.shape, axis);
    array y = new_array(x.shape);
    for (int64_t line = 0; line < along.count; line++) {
        double total = 0;
        for (int64_t index = 0; index < along.length; index++)
            total += exp(x.values[position_in(along, line, index)]);
        for (int64_t index = 0; index < along.length; index++)
            y.values[position_in(along, line, index)] =
                x.values[position_in(along, line, index)] - log(total);
    }
    return y;
}

static void softmaxes_take_an_axis_from_either_end(void)
{
    for (int turn = 0; turn < 20; turn++) {
        array x = random_array(SINGA_FLOAT32, random_shape(1, 4, 6), -5, 5);
        int axis = draw_axis(choices, x.shape);
        array expected = log_softmax_of(x, axis);
        axis -= turn % 2 ? x.shape.rank : 0;
        CHECK_ARRAY(singa_log_softmax(scope, x.tensor, axis), expected, TOLERANCE);
        for (int64_t position = 0; position < x.count; position++)
            expected.values[position] = exp(expected.values[position]);
        CHECK_ARRAY(singa_softmax(scope, x.tensor, axis), expected, TOLERANCE);
    }
}

static void cross_entropy_is_the_mean_over_the_labels_not_ignored(void)
{
    for (int turn = 0; turn < 40; turn++) {
        array logits = random_array(SINGA_FLOAT32, random_shape(1, 4, 6), -5, 5);
        singa_shape shape = logits.shape;
        int64_t classes = shape.sizes[--shape.rank];
        array logarithms = log_softmax_of(logits, shape.rank);
        array labels = new_array(shape);
        double total = 0;
        double counted = 0;
        for (int64_t row = 0; row < labels.count; row++) {
            int64_t label = tap_random_between(0, classes - 1);
            bool ignored = one_in(choices, 4);
            labels.values[row] = ignored ? -100 : (double)label;
            total -= ignored ? 0 : logarithms.values[row * classes + label];
            counted += !ignored;
        }
        singa_tensor *given = strided(turn % 2 ? SINGA_INT32 : SINGA_INT64, shape, labels.values);
        CHECK_ARRAY(singa_cross_entropy(scope, logits.tensor, given),
                    array_of(SINGA_SCALAR_SHAPE, VALUES(total / counted)), TOLERANCE);
    }
    singa_tensor *logits = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3));
    CHECK_VALUES(singa_cross_entropy(scope, logits, VECTOR(SINGA_INT64, -100, -100)),
                 SINGA_SCALAR_SHAPE, NAN);
    CHECK_NEAR(singa_item(scope, singa_cross_entropy(scope, logits, VECTOR(SINGA_UINT8, 0, 2))),
               log(3), TOLERANCE);
}

static void huge_and_masked_logits_give_a_finite_loss(void)
{
    singa_tensor *logits =
        strided(SINGA_FLOAT32, SINGA_SHAPE(2, 3), VALUES(1e4, -1e4, 0, -1e4, -INFINITY, 1e4));
    CHECK_VALUES(singa_cross_entropy(scope, logits, VECTOR(SINGA_INT64, 1, 2)), SINGA_SCALAR_SHAPE,
                 1e4);
    CHECK_VALUES(singa_softmax(scope, logits, -1), SINGA_SHAPE(2, 3), 1, 0, 0, 0, 0, 1);
    CHECK_VALUES(singa_log_softmax(scope, logits, -1), SINGA_SHAPE(2, 3), 0, -2e4, -1e4, -2e4,
                 -INFINITY, 0);
    singa_assign(scope, singa_select(scope, logits, 0, 1), singa_scalar(scope, -INFINITY));
    CHECK_VALUES(singa_cross_entropy(scope, logits, VECTOR(SINGA_INT64, 2, -100)),
                 SINGA_SCALAR_SHAPE, 1e4);
}

int main(void)
{
    RUN_IN_SCOPE(max_pool2d_honours_each_option);
    RUN_IN_SCOPE(avg_pool2d_counts_padding_but_no_overhang);
    RUN_IN_SCOPE(batch_norm_moves_running_statistics_in_training_and_then_uses_them);
    RUN_IN_SCOPE(batch_norm_cannot_train_on_one_value_a_channel);
    RUN_IN_SCOPE(batch_norm_finds_a_small_variance_around_a_large_mean);
    RUN_IN_SCOPE(softmaxes_take_an_axis_from_either_end);
    RUN_IN_SCOPE(cross_entropy_is_the_mean_over_the_labels_not_ignored);
    RUN_IN_SCOPE(huge_and_masked_logits_give_a_finite_loss);
    return tap_finish();
}
