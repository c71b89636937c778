/* Batch norm against float64 loops, on shapes that cross every strip, fold, block and slice. */
#include "harness.h"

#include <string.h>

#define EPSILON 1e-5

static const singa_shape shapes[] = {
    {2, {64, 100}},    {2, {3, 5}},          {2, {437, 119}},       {2, {2, 25000}},
    {3, {9, 64, 101}}, {4, {16, 3, 32, 34}}, {4, {4, 1, 128, 100}}, {5, {4, 20, 6, 10, 11}},
};

typedef struct norm_case {
    singa_shape shape;
    singa_shape vector;
    int64_t count;
    int64_t channels;
    double *x;
    double *weight;
    double *bias;
    double *mean;
    double *variance;
} norm_case;

/* Takes the statistics of x in two passes. */
static void measure(norm_case *data)
{
    double rows = (double)data->count / (double)data->channels;
    data->mean = zeros(data->channels);
    data->variance = zeros(data->channels);
    for (int64_t i = 0; i < data->count; i++)
        data->mean[i % data->channels] += data->x[i] / rows;
    for (int64_t i = 0; i < data->count; i++)
        data->variance[i % data->channels] +=
            pow(data->x[i] - data->mean[i % data->channels], 2) / rows;
}

static norm_case make_case(singa_shape shape, double center)
{
    norm_case data = {shape, SINGA_SHAPE(shape.sizes[1]), count_of(shape),
                      .channels = shape.sizes[1]};
    data.x = random_values(data.count, center - 2, center + 2);
    data.weight = random_values(data.channels, -2, 2);
    data.bias = random_values(data.channels, -1, 1);
    measure(&data);
    return data;
}

static void freeze(norm_case *data)
{
    data->mean = random_values(data->channels, -1, 1);
    data->variance = random_values(data->channels, 0.5, 2);
}

static double normalized(const norm_case *data, int64_t i)
{
    int64_t channel = i % data->channels;
    return (data->x[i] - data->mean[channel]) / sqrt(data->variance[channel] + EPSILON);
}

static void check_forward(const norm_case *data, bool frozen)
{
    singa_batch_norm_parameters parameters = {.frozen = frozen, .epsilon = EPSILON};
    singa_tensor *inputs[7] = {image_of(data->shape, data->x),
                               tensor_of(data->vector, data->weight),
                               tensor_of(data->vector, data->bias)};
    if (frozen) {
        inputs[SINGA_INPUT_MEAN] = tensor_of(data->vector, data->mean);
        inputs[SINGA_INPUT_VARIANCE] = tensor_of(data->vector, data->variance);
    }
    singa_tensor *outputs[3] = {NULL};
    apply(CALL(SINGA_OP_BATCH_NORM, parameters, inputs, outputs), "channels-last", NULL);

    double *y = zeros(data->count);
    for (int64_t i = 0; i < data->count; i++)
        y[i] =
            normalized(data, i) * data->weight[i % data->channels] + data->bias[i % data->channels];
    CHECK_CLOSE(pixels_of(outputs[0]), y, data->count, 1e-5);
    if (!frozen) {
        CHECK_CLOSE(values_of(outputs[1]), data->mean, data->channels, 1e-6);
        CHECK_CLOSE(values_of(outputs[2]), data->variance, data->channels, 1e-5);
    }
    end_case();
}

static void batch_norm_matches_loops(void)
{
    for (size_t shape = 0; shape < LENGTH(shapes); shape++) {
        norm_case data = make_case(shapes[shape], 0);
        check_forward(&data, false);
        data = make_case(shapes[shape], 0);
        freeze(&data);
        check_forward(&data, true);
    }
}

static void batch_norm_survives_a_large_mean(void)
{
    norm_case data = make_case(SINGA_SHAPE(3000, 19), 1e4);
    check_forward(&data, false);

    /* Shifting every value by the first one would lose the variance here. */
    data = make_case(SINGA_SHAPE(50001, 1), 1e4);
    data.x[0] = 9000;
    measure(&data);
    check_forward(&data, false);
}

static void a_nan_spoils_only_its_channel(void)
{
    norm_case data = make_case(SINGA_SHAPE(512, 3), 0);
    data.x[301] = NAN;
    measure(&data);
    check_forward(&data, false);
}

/* `results` receives dx, dweight and dbias. */
static void run_gradient(const norm_case *data, bool frozen, singa_tensor *dy, singa_tensor *gate,
                         singa_tensor *results[3])
{
    singa_batch_norm_parameters parameters = {.frozen = frozen, .epsilon = EPSILON};
    singa_tensor *inputs[] = {dy,
                              image_of(data->shape, data->x),
                              tensor_of(data->vector, data->weight),
                              tensor_of(data->vector, data->mean),
                              tensor_of(data->vector, data->variance),
                              gate};
    singa_tensor *outputs[3] = {NULL};
    apply(CALL(SINGA_OP_BATCH_NORM_GRADIENT, parameters, inputs, outputs), "channels-last", NULL);
    memcpy(results, outputs, sizeof outputs);
}

static void check_gradient(singa_shape shape, bool frozen)
{
    norm_case data = make_case(shape, 0);
    freeze(&data);
    double *dy = random_values(data.count, -1, 1);
    singa_tensor *outputs[3];
    run_gradient(&data, frozen, image_of(shape, dy), NULL, outputs);

    double *dx = zeros(data.count);
    double *dweight = zeros(data.channels);
    double *dbias = zeros(data.channels);
    for (int64_t i = 0; i < data.count; i++) {
        dweight[i % data.channels] += dy[i] * normalized(&data, i);
        dbias[i % data.channels] += dy[i];
    }
    double rows = (double)data.count / (double)data.channels;
    for (int64_t i = 0; i < data.count; i++) {
        int64_t channel = i % data.channels;
        double through_statistics =
            (dbias[channel] + normalized(&data, i) * dweight[channel]) / rows;
        dx[i] = (dy[i] - (frozen ? 0 : through_statistics)) * data.weight[channel] /
                sqrt(data.variance[channel] + EPSILON);
    }
    CHECK_CLOSE(pixels_of(outputs[0]), dx, data.count, 1e-5);
    CHECK_CLOSE(values_of(outputs[1]), dweight, data.channels, 1e-6 * sqrt(rows));
    CHECK_CLOSE(values_of(outputs[2]), dbias, data.channels, 1e-6 * sqrt(rows));
    end_case();
}

static void batch_norm_gradient_matches_loops(void)
{
    for (size_t shape = 0; shape < LENGTH(shapes); shape++)
        check_gradient(shapes[shape], false);
    check_gradient(SINGA_SHAPE(437, 119), true);
}

static singa_tensor *gate_of(singa_tensor *value, singa_tensor *gate)
{
    singa_map_parameters parameters = {SINGA_FN_GATE};
    singa_tensor *inputs[] = {value, gate};
    return singa_apply_one(scope, SINGA_OP_MAP, &parameters, sizeof parameters, inputs, 2);
}

static bool same_bits(const double *a, const double *b, int64_t count)
{
    return memcmp((const void *)a, (const void *)b, count * sizeof(double)) == 0;
}

static void fusing_changes_no_bit(void)
{
    norm_case data = make_case(SINGA_SHAPE(4, 119, 9, 13), 0);
    singa_tensor *other = image_of(data.shape, random_values(data.count, -1, 1));
    singa_tensor *gate = image_of(data.shape, random_values(data.count, -1, 1));

    singa_tensor *apart[3] = {NULL};
    singa_tensor *fused[3] = {NULL};
    run_gradient(&data, false, gate_of(other, gate), NULL, apart);
    run_gradient(&data, false, other, gate, fused);
    CHECK(same_bits(pixels_of(fused[0]), pixels_of(apart[0]), data.count));
    CHECK(same_bits(values_of(fused[1]), values_of(apart[1]), data.channels));
    CHECK(same_bits(values_of(fused[2]), values_of(apart[2]), data.channels));

    singa_batch_norm_parameters parameters = {.epsilon = EPSILON};
    singa_tensor *inputs[5] = {image_of(data.shape, data.x), tensor_of(data.vector, data.weight),
                               tensor_of(data.vector, data.bias)};
    apply(CALL(SINGA_OP_BATCH_NORM, parameters, inputs, apart), "channels-last", NULL);
    singa_tensor *expected = gate_of(singa_relu(scope, singa_add(scope, apart[0], other)), gate);
    parameters.activation = SINGA_FN_RELU;
    inputs[SINGA_INPUT_RESIDUAL] = fused[0] = other;
    inputs[SINGA_INPUT_GATE] = gate;
    apply(CALL(SINGA_OP_BATCH_NORM, parameters, inputs, fused), "channels-last", NULL);
    CHECK(same_bits(pixels_of(fused[0]), pixels_of(expected), data.count));
    end_case();
}

void run_batch_norm_tests(void)
{
    RUN_IN_SCOPE(batch_norm_matches_loops);
    RUN_IN_SCOPE(batch_norm_survives_a_large_mean);
    RUN_IN_SCOPE(a_nan_spoils_only_its_channel);
    RUN_IN_SCOPE(batch_norm_gradient_matches_loops);
    RUN_IN_SCOPE(fusing_changes_no_bit);
}
