/* Initializers: their moments, bounds and structure, and their use in descriptions. */
#include "../model/fixture.h"
#include "quotes.h"

#include <math.h>

/* A weight with 300 inputs to each output, and 600 outputs from each input. */
enum { OUTPUTS = 100, INPUTS = 50, TAPS = 6, COUNT = OUTPUTS * INPUTS * TAPS };
static const double FAN_IN = INPUTS * TAPS;
static const double FAN_OUT = OUTPUTS * TAPS;

static void check_distribution(singa_tensor *tensor, double mean, double variance, bool uniform)
{
    static float values[COUNT];
    singa_read(scope, tensor, values, sizeof values);
    double first = 0;
    double second = 0;
    double widest = 0;
    for (size_t index = 0; index < COUNT; index++) {
        double standard = (values[index] - mean) / sqrt(variance);
        first += standard / COUNT;
        second += standard * standard / COUNT;
        widest = fmax(widest, fabs(standard));
    }
    /* Five standard errors. */
    CHECK_NEAR(first, 0, 5 / sqrt(COUNT));
    CHECK_NEAR(second, 1, 5 * sqrt(2.0 / COUNT));
    if (uniform)
        CHECK(widest > sqrt(3) * 0.999 && widest < sqrt(3) * 1.00001);
    else
        CHECK(widest > 3);
}

static singa_module *conv_with(const char *init)
{
    char description[512];
    const char *start =
        "{'type': 'conv2d', 'inputs': 50, 'outputs': 100, 'kernel': [2, 3], 'init':";
    stpcpy(stpcpy(stpcpy(description, start), init), "}");
    return parse_quoted(scope, description, SINGA_LOAD_DEFAULTS);
}

static void random_ones_have_their_moments_and_bounds(void)
{
    const struct {
        const char *init;
        double mean;
        double variance;
    } cases[] = {
        {"{'type': 'uniform', 'low': -1, 'high': 5}", 2, 3},
        {"{'type': 'normal', 'mean': -3, 'deviation': 0.5}", -3, 0.25},
        {"'xavier_uniform'", 0, 2 / (FAN_IN + FAN_OUT)},
        {"{'type': 'xavier_normal', 'gain': 3}", 0, 18 / (FAN_IN + FAN_OUT)},
        {"'he_normal'", 0, 2 / FAN_IN},
        {"{'type': 'he_normal', 'fan_out': true}", 0, 2 / FAN_OUT},
        {"{'type': 'he_uniform', 'slope': 2}", 0, 0.4 / FAN_IN},
        {"'lecun_normal'", 0, 1 / FAN_IN},
        {"{'type': 'lecun_uniform', 'fan_out': true}", 0, 1 / FAN_OUT},
    };
    for (size_t index = 0; index < COUNT_OF(cases) && !tap_is_failing(); index++) {
        singa_module *layer = conv_with(cases[index].init);
        check_distribution(singa_module_tensor(layer, "weight"), cases[index].mean,
                           cases[index].variance, strstr(cases[index].init, "uniform"));
        if (tap_is_failing())
            tap_note("for %s", cases[index].init);
        singa_module_destroy(layer);
    }
}

static void check_constant(const singa_module *module, const char *name, double value)
{
    struct values values = values_named(module, name);
    CHECK(values.count > 0);
    for (int64_t index = 0; index < values.count; index++)
        CHECK_NEAR(values.at[index], value, 0);
}

static void layers_start_as_pytorchs_do(void)
{
    singa_module *net = parse_quoted(
        scope,
        "{'type': 'sequential', 'layers': ["
        "{'type': 'conv_transpose1d', 'inputs': 100, 'outputs': 50, 'kernel': 6},"
        "{'type': 'separable_conv1d', 'inputs': 300, 'outputs': 100, 'kernel': 100},"
        "{'type': 'prelu'}, {'type': 'layer_norm', 'features': 3},"
        "{'type': 'rms_norm', 'features': 3}, {'type': 'group_norm', 'groups': 1, 'channels': 3}]}",
        SINGA_LOAD_DEFAULTS);
    check_distribution(singa_module_tensor(net, "0.weight"), 0, 1 / (3 * FAN_IN), true);
    check_distribution(singa_module_tensor(net, "1.depthwise.weight"), 0, 1 / 300.0, true);
    check_distribution(singa_module_tensor(net, "1.pointwise.weight"), 0, 1 / 900.0, true);
    check_constant(net, "2.weight", 0.25);
    check_constant(net, "3.weight", 1);
    check_constant(net, "3.bias", 0);
    check_constant(net, "4.weight", 1);
    check_constant(net, "5.weight", 1);
    check_constant(net, "5.bias", 0);
    singa_module_destroy(net);
}

static void orthogonal_weights_are_orthogonal(void)
{
    const singa_shape shapes[] = {SINGA_SHAPE(30, 30), SINGA_SHAPE(5, 4, 3), SINGA_SHAPE(40, 3, 2),
                                  SINGA_SHAPE(1, 7)};
    singa_init_options options = SINGA_INIT_DEFAULTS;
    options.gain = 2;
    for (size_t index = 0; index < COUNT_OF(shapes); index++) {
        singa_tensor *weight = singa_zeros(scope, SINGA_FLOAT32, shapes[index]);
        singa_init(scope, weight, "orthogonal", &options);
        struct values values = values_of(weight);
        int64_t rows = shapes[index].sizes[0];
        int64_t columns = values.count / rows;
        /* The vectors are the rows or the columns, whichever are fewer. */
        bool tall = rows > columns;
        int64_t count = tall ? columns : rows;
        for (int64_t pair = 0; pair < count * count; pair++) {
            const double *first = &values.at[pair / count * (tall ? 1 : columns)];
            const double *second = &values.at[pair % count * (tall ? 1 : columns)];
            int64_t step = tall ? columns : 1;
            double product = 0;
            for (int64_t place = 0; place < values.count / count; place++)
                product += first[place * step] * second[place * step];
            CHECK_NEAR(product, first == second ? 4 : 0, 2e-6);
        }
        CHECK(values.at[1] != 0);
    }
}

static void identity_weights_pass_their_input_on(void)
{
    singa_module *net = parse_quoted(
        scope,
        "{'type': 'sequential', 'init': 'identity', 'layers': ["
        "{'type': 'conv2d', 'outputs': 5, 'kernel': [3, 5], 'same': true, 'bias': false},"
        "{'type': 'conv2d', 'outputs': 2, 'kernel': 1, 'bias': false},"
        "{'type': 'linear', 'outputs': 4, 'bias': false}]}",
        options_for(SINGA_SHAPE(0, 2, 3, 4), 0));
    singa_tensor *x = random_tensor(SINGA_SHAPE(2, 2, 3, 4));
    struct values expected = values_of(x);
    CHECK_VALUES(singa_predict(scope, net, x), &expected, 1e-6);
    singa_module_destroy(net);
}

static void an_inner_init_overrides_an_outer_one(void)
{
    singa_module *net =
        parse_quoted(scope,
                     "{'type': 'sequential', 'init': {'type': 'constant', 'value': 3}, 'layers': ["
                     "{'type': 'linear', 'outputs': 2}, {'type': 'batch_norm'},"
                     "{'type': 'linear', 'init': {'*': {'type': 'constant', 'value': 4},"
                     "'bias': 'constant'}}]}",
                     options_for(SINGA_SHAPE(0, 2), 2));
    check_constant(net, "0.weight", 3);
    check_constant(net, "1.weight", 1);
    check_constant(net, "2.weight", 4);
    check_constant(net, "2.bias", 0);
    char *text = singa_module_describe(scope, net);
    CHECK_CONTAINS(text, "\"init\": {\"type\": \"constant\", \"value\": 3}");
    free(text);
    singa_module_destroy(net);
}

static void a_bad_init_is_refused(void)
{
    static const char *const cases[][2] = {
        {"'he'", "\"init\": weight: unknown initializer \"he\"; the choices are constant, "},
        {"3", "an initializer is a name, or an object"},
        {"{'wieght': 'normal'}", "no parameter matches \"wieght\"; there are weight, bias"},
        {"{'bias': 'he_normal'}", "bias: he_normal: the tensor [100] needs two axes"},
        {"{'type': 'normal', 'gain': 2}", "unknown key \"gain\"; it takes mean, deviation"},
        {"{'type': 'normal', 'deviation': -1}", "normal: \"deviation\" must be from 0"},
        {"{'type': 'uniform', 'low': 2}", "uniform: \"low\" is above \"high\""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        CHECK(!conv_with(cases[index][0]));
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cases[index][1]);
    }
    CHECK(!parse_quoted(scope,
                        "{'type': 'sequential', 'layers': [{'type': 'prelu', 'init': 'normal'}]}",
                        SINGA_LOAD_DEFAULTS));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "layer 0 (prelu): \"init\": no parameter has two axes");
}

int main(void)
{
    TEST(random_ones_have_their_moments_and_bounds);
    TEST(layers_start_as_pytorchs_do);
    TEST(orthogonal_weights_are_orthogonal);
    TEST(identity_weights_pass_their_input_on);
    TEST(an_inner_init_overrides_an_outer_one);
    TEST(a_bad_init_is_refused);
    return tap_finish();
}
