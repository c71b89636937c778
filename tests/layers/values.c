/* Every layer against its float64 reference, and its gradients against the reference's finite
 * differences. Each is also described, saved and loaded. */
#include "quotes.h"
#include "reference.h"

#include <float.h>
#include <math.h>
#include <singa/extend.h>
#include <singa/singa.h>
#include <stdio.h>
#include <unistd.h>

static double same(double x)
{
    return x;
}
static double relu(double x)
{
    return fmax(x, 0);
}
static double leaky(double x)
{
    return x > 0 ? x : 0.01 * x;
}
static double very_leaky(double x)
{
    return x > 0 ? x : 0.3 * x;
}
static double elu(double x)
{
    return x > 0 ? x : expm1(x);
}
static double half_elu(double x)
{
    return x > 0 ? x : 0.5 * expm1(x);
}
static double selu(double x)
{
    return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * expm1(x));
}
static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}
static double hard_sigmoid(double x)
{
    return fmin(fmax(x / 6 + 0.5, 0), 1);
}
static double hard_swish(double x)
{
    return x * hard_sigmoid(x);
}
static double softplus(double x)
{
    return log1p(exp(x));
}
static double softsign(double x)
{
    return x / (1 + fabs(x));
}
static double silu(double x)
{
    return x * sigmoid(x);
}
static double gelu(double x)
{
    return x * (1 + erf(x / sqrt(2))) / 2;
}
static double gelu_tanh(double x)
{
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}
static double three_branches(double x)
{
    return x + tanh(x) + relu(x);
}

/* clang-format off */
#define S(...) {SINGA_COUNT(__VA_ARGS__), {__VA_ARGS__}}
#define ROW(text, in, out, names, ...) \
    {.description = "{" text "}", .input = in, .output = out, .parameters = names, .value = __VA_ARGS__}
#define EACH(text, formula) ROW(text, S(2, 3, 8), S(2, 3, 8), "", each_of, .function = (formula))

static const example examples[] = {
    EACH("'type': 'relu'", relu),
    EACH("'type': 'leaky_relu'", leaky),
    EACH("'type': 'leaky_relu', 'slope': 0.3", very_leaky),
    EACH("'type': 'elu'", elu),
    EACH("'type': 'elu', 'alpha': 0.5", half_elu),
    EACH("'type': 'selu'", selu),
    EACH("'type': 'sigmoid'", sigmoid),
    EACH("'type': 'hard_sigmoid'", hard_sigmoid),
    EACH("'type': 'hard_swish'", hard_swish),
    EACH("'type': 'tanh'", tanh),
    EACH("'type': 'softplus'", softplus),
    EACH("'type': 'softsign'", softsign),
    EACH("'type': 'silu'", silu),
    EACH("'type': 'gelu'", gelu),
    EACH("'type': 'gelu_tanh'", gelu_tanh),
    EACH("'type': 'identity'", same),
    ROW("'type': 'prelu'", S(2, 3, 4), S(2, 3, 4), "weight[1]", prelu_of),
    ROW("'type': 'prelu', 'channels': 3", S(2, 3, 4), S(2, 3, 4), "weight[3]", prelu_of),
    ROW("'type': 'softmax'", S(2, 3, 4), S(2, 3, 4), "", softmax_of, .axis = 2),
    ROW("'type': 'log_softmax', 'axis': 1", S(2, 3, 4), S(2, 3, 4), "",
        softmax_of, .axis = 1, .kind = LOGARITHM),
    ROW("'type': 'linear', 'outputs': 5", S(2, 3, 4), S(2, 3, 5), "weight[5, 4]bias[5]", linear_of),

    ROW("'type': 'conv2d', 'outputs': 4, 'kernel': [3, 2], 'stride': [2, 1], 'dilation': [1, 2],"
        "'padding': [1, 0], 'extra_padding': [0, 1], 'groups': 2",
        S(2, 4, 5, 4), S(2, 4, 3, 3), "weight[4, 2, 3, 2]bias[4]",
        conv_of, .stride = {2, 1}, .dilation = {1, 2}, .before = {1, 0}, .groups = 2),
    ROW("'type': 'conv2d', 'outputs': 2, 'kernel': [4, 3], 'same': true, 'bias': false",
        S(1, 3, 4, 4), S(1, 2, 4, 4), "weight[2, 3, 4, 3]", conv_of, .before = {1, 1}),
    ROW("'type': 'conv1d', 'outputs': 6, 'kernel': 3, 'stride': 2, 'dilation': 2, 'padding': 1,"
        "'extra_padding': 1, 'groups': 2",
        S(2, 4, 8), S(2, 6, 4), "weight[6, 2, 3]bias[6]",
        conv_of, .stride = {2}, .dilation = {2}, .before = {1}, .groups = 2),
    ROW("'type': 'conv1d', 'outputs': 2, 'kernel': 4, 'same': true",
        S(2, 3, 5), S(2, 2, 5), "weight[2, 3, 4]bias[2]", conv_of, .before = {1}),
    ROW("'type': 'conv_transpose2d', 'outputs': 6, 'kernel': [3, 2], 'stride': [2, 1],"
        "'dilation': [1, 2], 'padding': [1, 0], 'output_padding': [1, 0], 'groups': 2",
        S(1, 4, 3, 2), S(1, 6, 6, 4), "weight[4, 3, 3, 2]bias[6]",
        transposed_of, .stride = {2, 1}, .dilation = {1, 2}, .before = {1, 0}, .groups = 2),
    ROW("'type': 'conv_transpose1d', 'outputs': 2, 'kernel': 4, 'stride': 3, 'padding': 1,"
        "'output_padding': 2",
        S(2, 3, 4), S(2, 2, 13), "weight[3, 2, 4]bias[2]",
        transposed_of, .stride = {3}, .before = {1}),
    ROW("'type': 'separable_conv2d', 'outputs': 3, 'kernel': 3, 'stride': 2, 'padding': 1,"
        "'multiplier': 2",
        S(2, 2, 4, 5), S(2, 3, 2, 3),
        "depthwise.weight[4, 1, 3, 3]pointwise.weight[3, 4, 1, 1]pointwise.bias[3]",
        separable_of, .stride = {2, 2}, .before = {1, 1}),
    ROW("'type': 'separable_conv1d', 'outputs': 2, 'kernel': 2, 'bias': false",
        S(2, 3, 5), S(2, 2, 4), "depthwise.weight[3, 1, 2]pointwise.weight[2, 3, 1]", separable_of),

    ROW("'type': 'max_pool2d', 'kernel': [3, 2], 'stride': 2, 'padding': [1, 0], 'ceil_mode': true",
        S(2, 2, 4, 5), S(2, 2, 3, 3), "",
        pool_of, .kernel = {3, 2}, .stride = {2, 2}, .before = {1, 0}),
    ROW("'type': 'avg_pool2d', 'kernel': 3, 'stride': 1, 'padding': 1", S(1, 2, 3, 4), S(1, 2, 3, 4),
        "", pool_of, .kernel = {3, 3}, .before = {1, 1}, .kind = AVERAGE),
    ROW("'type': 'max_pool1d', 'dilation': 2", S(2, 3, 7), S(2, 3, 3), "",
        pool_of, .kernel = {2}, .stride = {2}, .dilation = {2}),
    ROW("'type': 'avg_pool1d', 'kernel': 3, 'padding': 1, 'count_padding': false",
        S(2, 3, 7), S(2, 3, 3), "",
        pool_of, .kernel = {3}, .stride = {3}, .before = {1}, .kind = AVERAGE_INSIDE),
    ROW("'type': 'adaptive_max_pool2d', 'size': [3, 2]", S(2, 2, 5, 5), S(2, 2, 3, 2), "", adaptive_of),
    ROW("'type': 'adaptive_avg_pool2d', 'size': [2, 3]", S(2, 2, 5, 4), S(2, 2, 2, 3), "",
        adaptive_of, .kind = AVERAGE),
    ROW("'type': 'adaptive_max_pool1d', 'size': 3", S(2, 2, 7), S(2, 2, 3), "", adaptive_of),
    ROW("'type': 'adaptive_avg_pool1d', 'size': 4", S(2, 2, 7), S(2, 2, 4), "",
        adaptive_of, .kind = AVERAGE),
    ROW("'type': 'global_max_pool'", S(2, 3, 7), S(2, 3), "", adaptive_of),
    ROW("'type': 'global_avg_pool'", S(2, 3, 2, 4), S(2, 3), "", adaptive_of, .kind = AVERAGE),

    ROW("'type': 'layer_norm'", S(2, 3, 5), S(2, 3, 5), "weight[5]bias[5]",
        norm_of, .axis = 2, .number = 1e-5),
    ROW("'type': 'layer_norm', 'features': [3, 5], 'epsilon': 0.1, 'bias': false",
        S(2, 3, 5), S(2, 3, 5), "weight[3, 5]", norm_of, .axis = 1, .number = 0.1),
    ROW("'type': 'layer_norm', 'affine': false", S(2, 5), S(2, 5), "",
        norm_of, .axis = 1, .number = 1e-5),
    ROW("'type': 'rms_norm'", S(2, 3, 5), S(2, 3, 5), "weight[5]",
        norm_of, .axis = 2, .kind = UNCENTRED, .number = FLT_EPSILON),
    ROW("'type': 'rms_norm', 'epsilon': 0.5, 'affine': false", S(2, 5), S(2, 5), "",
        norm_of, .axis = 1, .kind = UNCENTRED, .number = 0.5),
    ROW("'type': 'group_norm', 'groups': 2, 'epsilon': 0.1", S(2, 6, 2, 3), S(2, 6, 2, 3),
        "weight[6]bias[6]", group_norm_of, .groups = 2, .number = 0.1),
    ROW("'type': 'group_norm', 'groups': 3, 'affine': false", S(2, 6, 3), S(2, 6, 3), "",
        group_norm_of, .groups = 3, .number = 1e-5),
    ROW("'type': 'local_response_norm', 'size': 4, 'alpha': 0.5, 'beta': 0.6, 'k': 2",
        S(2, 6, 2, 2), S(2, 6, 2, 2), "", response_of, .kernel = {4}),

    ROW("'type': 'flatten'", S(2, 3, 2, 2), S(2, 12), "", same_order_of),
    ROW("'type': 'flatten', 'axis': 2", S(2, 3, 2, 2), S(2, 3, 4), "", same_order_of),
    ROW("'type': 'reshape', 'shape': [2, -1]", S(3, 3, 2, 2), S(3, 2, 6), "", same_order_of),
    ROW("'type': 'permute', 'order': [0, 2, -1, 1]", S(2, 3, 4, 5), S(2, 4, 5, 3), "", swapped_of),
    ROW("'type': 'slice', 'axis': 2, 'start': 1, 'stop': -1, 'step': 2", S(2, 2, 7), S(2, 2, 3), "",
        slice_of, .axis = 2, .stride = {2}, .before = {-1}),
    ROW("'type': 'slice', 'start': -2", S(2, 5), S(2, 2), "", slice_of, .axis = 1, .before = {-3}),
    ROW("'type': 'split', 'parts': 3, 'part': 1", S(2, 6, 2), S(2, 2, 2), "",
        slice_of, .axis = 1, .before = {-2}),
    ROW("'type': 'pad', 'padding': [1, 2, 0, -1], 'value': 7", S(1, 2, 3, 3), S(1, 2, 2, 6), "",
        pad_of, .before = {0, 1}, .number = 7),
    ROW("'type': 'pad', 'padding': [1, 2, 2, 0], 'mode': 'reflect'", S(1, 2, 3, 3), S(1, 2, 5, 6), "",
        pad_of, .before = {2, 1}, .kind = REFLECT),
    ROW("'type': 'pad', 'padding': [2, 1], 'mode': 'replicate'", S(2, 2, 3), S(2, 2, 6), "",
        pad_of, .before = {2}, .kind = REPLICATE),
    ROW("'type': 'pad', 'padding': [2, 1], 'mode': 'circular'", S(2, 2, 3), S(2, 2, 6), "",
        pad_of, .before = {2}, .kind = CIRCULAR),
    ROW("'type': 'resize', 'scale': 2", S(1, 2, 2, 3), S(1, 2, 4, 6), "", resize_of),
    ROW("'type': 'resize', 'size': [5, 3], 'mode': 'linear'", S(1, 2, 3, 4), S(1, 2, 5, 3), "",
        resize_of, .kind = LINEAR),
    ROW("'type': 'resize', 'size': 5, 'mode': 'linear', 'align_corners': true",
        S(1, 2, 3, 4), S(1, 2, 5, 5), "", resize_of, .kind = ALIGNED),

    EACH("'type': 'add', 'layers': [{'type': 'identity'}, {'type': 'tanh'}, {'type': 'relu'}]",
         three_branches),
    EACH("'type': 'multiply', 'layers': [{'type': 'identity'}, {'type': 'sigmoid'}]", silu),
    ROW("'type': 'concat', 'axis': -1, 'layers': [{'type': 'identity'}, {'type': 'tanh'}]",
        S(2, 2, 3), S(2, 2, 6), "", concat_of, .axis = 2),
    ROW("'type': 'graph', 'layers': [{'type': 'tanh'}, {'type': 'concat', 'from': ['input', '0']}]",
        S(2, 2, 3), S(2, 4, 3), "", concat_of, .axis = 1),
    ROW("'type': 'graph', 'layers': [{'name': 'value', 'type': 'split', 'part': 0},"
        "{'type': 'split', 'part': 1, 'from': 'input'}, {'name': 'gate', 'type': 'sigmoid'},"
        "{'type': 'multiply', 'from': ['value', 'gate']}]",
        S(2, 6), S(2, 3), "", gate_of),
    ROW("'type': 'residual', 'layers': [{'type': 'linear', 'outputs': 3}, {'type': 'tanh'}]",
        S(2, 3), S(2, 3), "0.weight[3, 3]0.bias[3]", residual_of, .function = same),
    ROW("'type': 'residual', 'relu': true, 'layers': [{'name': 'fc', 'type': 'linear', 'outputs': 4},"
        "{'type': 'tanh'}, {'name': 'downsample', 'type': 'linear', 'outputs': 4}]",
        S(5, 3), S(5, 4), "fc.weight[4, 3]fc.bias[4]downsample.weight[4, 3]downsample.bias[4]",
        residual_of, .function = relu),
};
/* clang-format on */

/* The layers compute in float32, and sum up to a hundred terms. */
static const double TOLERANCE = 3e-5;
/* So short that a kink or a tie is all but never within it. */
static const double STEP = 1e-8;

static const example *row;

static array compute(const array *operands, array result)
{
    for (int64_t position = 0; position < result.count; position++) {
        singa_shape index = index_of(result.shape, position);
        for (int axis = index.rank; axis < 4; axis++)
            index.sizes[axis] = 0;
        result.values[position] = row->value(row, operands, index.sizes);
    }
    return result;
}

/* The slopes of sum(output * projection). */
static array differences(const array *operands, array varied, array projection)
{
    array above = new_array(row->output);
    array below = new_array(row->output);
    array slopes = new_array(varied.shape);
    for (int64_t position = 0; position < varied.count; position++) {
        double value = varied.values[position];
        varied.values[position] = value + STEP;
        compute(operands, above);
        varied.values[position] = value - STEP;
        compute(operands, below);
        varied.values[position] = value;
        for (int64_t output = 0; output < above.count; output++)
            slopes.values[position] += (above.values[output] - below.values[output]) / (2 * STEP) *
                                       projection.values[output];
    }
    return slopes;
}

/* Gives the parameters random values, so that a weight of ones hides nothing. */
static void draw_parameters(const singa_module *layer, array *operands)
{
    char names[256] = "";
    char *end = names;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(layer, index)).name; index++) {
        end = stpcpy(end, member.name);
        end = stpcpy(end, singa_format_shape(singa_tensor_shape(member.tensor)).text);
        singa_init_uniform(scope, member.tensor, -1, 1);
        operands[WEIGHT + index] = read_array(singa_detach(scope, member.tensor));
        operands[WEIGHT + index].tensor = member.tensor;
    }
    CHECK_THAT(strcmp(names, row->parameters) == 0, "the parameters are %s", names);
}

static void check_round_trip(const singa_module *layer, singa_tensor *x, array expected)
{
    char path[] = P_tmpdir "/singa-layer-XXXXXX";
    int file = mkstemp(path);
    if (!CHECK(file >= 0))
        return;
    close(file);
    singa_save_model(scope, path, layer);
    singa_module *loaded = singa_load_model(scope, path, NULL);
    unlink(path);
    CHECK_ARRAY(singa_predict(scope, loaded, x), expected, TOLERANCE);

    char *before = singa_module_describe(scope, layer);
    char *after = singa_module_describe(scope, loaded);
    CHECK(before && after && strcmp(before, after) == 0);
    free(after);
    free(before);
    singa_module_destroy(loaded);
}

static void check_row(void)
{
    singa_module *layer = parse_quoted(scope, row->description, options_for(row->input, 0));
    if (!CHECK_OK(scope))
        return;
    array operands[MOST_OPERANDS] = {random_array(SINGA_FLOAT32, row->input, -4, 4)};
    draw_parameters(layer, operands);
    array expected = compute(operands, new_array(row->output));

    singa_set_requires_grad(scope, operands[X].tensor, true);
    singa_tensor *y = singa_forward(scope, layer, operands[X].tensor, SINGA_TRAINING);
    CHECK_ARRAY(singa_detach(scope, y), expected, TOLERANCE);

    array projection = random_array(SINGA_FLOAT32, row->output, -1, 1);
    singa_tensor *projected = singa_mul(scope, y, projection.tensor);
    singa_backward(scope, singa_sum(scope, projected, SINGA_ALL_AXES, false));
    for (int index = 0; index < MOST_OPERANDS && operands[index].values; index++)
        if (!CHECK_ARRAY(singa_grad(operands[index].tensor),
                         differences(operands, operands[index], projection), TOLERANCE))
            tap_note("for the gradient of operand %d", index);

    check_round_trip(layer, operands[X].tensor, expected);
    singa_module_destroy(layer);
}

int main(void)
{
    for (row = examples; row < examples + LENGTH(examples); row++)
        run_in_scope(row->description, check_row);
    return tap_finish();
}
