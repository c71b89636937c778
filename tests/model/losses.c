/* Each loss, with each set of its options, against plain float64 loops and finite differences. */
#include "../ops/differences.h"

#include <singa/autograd.h>
#include <singa/loss.h>

enum { ROWS = 6, CLASSES = 4, COUNT = ROWS * CLASSES };
#define SHAPE SINGA_SHAPE(2, ROWS / 2, CLASSES)
#define ROW_SHAPE SINGA_SHAPE(2, ROWS / 2)

typedef singa_tensor *loss_function(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                                    const singa_loss_options *options);

struct setup {
    loss_function *function;
    singa_loss_options options;
    singa_tensor *labels; /* or else the targets are the second input */
};

static singa_tensor *compute(const problem *drawn, singa_tensor *const *inputs)
{
    const struct setup *setup = drawn->details;
    return setup->function(scope, inputs[0], setup->labels ? setup->labels : inputs[1],
                           &setup->options);
}

/* All three reductions of the losses that are expected, and their gradients. */
static void check_loss(struct setup setup, array x, array t, array expected, double divisor,
                       double low, double high)
{
    double total = 0;
    for (int64_t index = 0; index < expected.count; index++)
        total += expected.values[index];
    const array results[] = {
        [SINGA_LOSS_MEAN] = array_of(SINGA_SCALAR_SHAPE, VALUES(total / divisor)),
        [SINGA_LOSS_SUM] = array_of(SINGA_SCALAR_SHAPE, &total),
        [SINGA_LOSS_NONE] = expected,
    };
    problem drawn = {.compute = compute,
                     .input_count = setup.labels ? 1 : 2,
                     .shapes = {SHAPE, SHAPE},
                     .low = low,
                     .high = high,
                     .details = &setup};
    for (int reduction = SINGA_LOSS_MEAN; reduction <= SINGA_LOSS_NONE; reduction++) {
        setup.options.reduction = reduction;
        CHECK_ARRAY(compute(&drawn, (singa_tensor *[]){x.tensor, t.tensor}), results[reduction],
                    2e-6);
        check_gradients(&drawn);
        check_replay(&drawn);
    }
}

static void distances_match_the_reference(void)
{
    const double delta = 0.7;
    loss_function *const distances[] = {singa_mse_loss, singa_l1_loss, singa_huber_loss};
    for (int kind = 0; kind < 3; kind++) {
        array x = random_array(SINGA_FLOAT32, SHAPE, -1, 1);
        array t = random_array(SINGA_FLOAT32, SHAPE, -1, 1);
        array expected = new_array(SHAPE);
        for (int index = 0; index < COUNT; index++) {
            double error = fabs(x.values[index] - t.values[index]);
            double huber = error < delta ? error * error / 2 : delta * (error - delta / 2);
            expected.values[index] = VALUES(error * error, error, huber)[kind];
        }
        struct setup setup = {distances[kind], SINGA_LOSS_DEFAULTS, NULL};
        setup.options.delta = kind == 2 ? delta : 1;
        check_loss(setup, x, t, expected, COUNT, -1, 1);
    }
}

/* -sum of weight * smoothed probability * log softmax */
static double row_loss(const double *logits, const double *probabilities, const double *weights,
                       double smoothing)
{
    double total = 0;
    for (int column = 0; column < CLASSES; column++)
        total += exp(logits[column]);
    double loss = 0;
    for (int column = 0; column < CLASSES; column++) {
        double probability = (1 - smoothing) * probabilities[column] + smoothing / CLASSES;
        loss -= weights[column] * probability * log(exp(logits[column]) / total);
    }
    return loss;
}

static void check_entropy(bool soft, bool weighted, bool smooths, int64_t ignored)
{
    array x = random_array(SINGA_FLOAT32, SHAPE, -3, 3);
    array t = random_array(SINGA_FLOAT32, SHAPE, 0, 0.5);
    array weights =
        random_array(SINGA_FLOAT32, SINGA_SHAPE(CLASSES), weighted ? 0.2 : 1, weighted ? 2 : 1);
    const double labels[ROWS] = {3, (double)ignored, 0, 2, 2, 1};
    struct setup setup = {singa_cross_entropy_loss, SINGA_LOSS_DEFAULTS, NULL};
    setup.labels = soft ? NULL : strided(SINGA_INT32, ROW_SHAPE, labels);
    setup.options.weight = weighted ? weights.tensor : NULL;
    setup.options.label_smoothing = smooths ? 0.2 : 0;
    setup.options.ignored_label = ignored;

    array expected = new_array(ROW_SHAPE);
    double divisor = 0;
    for (int row = 0; row < ROWS; row++) {
        int label = (int)labels[row];
        if (!soft && label == ignored)
            continue;
        double one_hot[CLASSES] = {0};
        if (!soft)
            one_hot[label] = 1;
        expected.values[row] =
            row_loss(&x.values[row * CLASSES], soft ? &t.values[row * CLASSES] : one_hot,
                     weights.values, setup.options.label_smoothing);
        divisor += soft ? 1 : weights.values[label];
    }
    check_loss(setup, x, t, expected, divisor, -1, 1);
}

static void cross_entropy_matches_the_reference(void)
{
    for (int extras = 0; extras < 4; extras++) {
        check_entropy(false, extras & 1, extras & 2, -100);
        check_entropy(false, extras & 1, extras & 2, 0);
        check_entropy(true, extras & 1, extras & 2, -100);
    }
}

static void check_binary(bool on_logits, bool weighted, bool favours)
{
    double low = on_logits ? -4 : 0.2;
    double high = on_logits ? 4 : 0.8;
    array x = random_array(SINGA_FLOAT32, SHAPE, low, high);
    array t = random_array(SINGA_FLOAT32, SHAPE, 0, 1);
    array weights = random_array(SINGA_FLOAT32, SINGA_SHAPE(2, ROWS / 2, 1), 0.2, 2);
    array favour = random_array(SINGA_FLOAT32, SINGA_SHAPE(CLASSES), 0.2, 3);
    struct setup setup = {on_logits ? singa_bce_with_logits_loss : singa_bce_loss,
                          SINGA_LOSS_DEFAULTS, NULL};
    setup.options.weight = weighted ? weights.tensor : NULL;
    setup.options.positive_weight = favours ? favour.tensor : NULL;

    array expected = new_array(SHAPE);
    for (int index = 0; index < COUNT; index++) {
        double probability = on_logits ? 1 / (1 + exp(-x.values[index])) : x.values[index];
        double positive = t.values[index] * (favours ? favour.values[index % CLASSES] : 1);
        double loss = -positive * log(probability) - (1 - t.values[index]) * log(1 - probability);
        expected.values[index] = loss * (weighted ? weights.values[index / CLASSES] : 1);
    }
    check_loss(setup, x, t, expected, COUNT, low, high);
}

static void binary_cross_entropy_matches_the_reference(void)
{
    for (int weighted = 0; weighted <= 1; weighted++) {
        check_binary(true, weighted, false);
        check_binary(true, weighted, true);
        check_binary(false, weighted, false);
    }
}

static singa_tensor *order;

static singa_tensor *ranking(singa_scope *own, singa_tensor *first, singa_tensor *second,
                             const singa_loss_options *options)
{
    return singa_margin_ranking_loss(own, first, second, order, options);
}

static void margin_ranking_matches_the_reference(void)
{
    array x = random_array(SINGA_FLOAT32, SHAPE, -1, 1);
    array t = random_array(SINGA_FLOAT32, SHAPE, -1, 1);
    array expected = new_array(SHAPE);
    double signs[COUNT];
    for (int index = 0; index < COUNT; index++) {
        signs[index] = index % 3 ? 1 : -1;
        expected.values[index] = fmax(0, 0.25 - signs[index] * (x.values[index] - t.values[index]));
    }
    order = strided(SINGA_INT64, SHAPE, signs);
    struct setup setup = {ranking, SINGA_LOSS_DEFAULTS, NULL};
    setup.options.margin = 0.25;
    check_loss(setup, x, t, expected, COUNT, -1, 1);
}

static void check_edges(loss_function *function, singa_tensor *x, singa_tensor *t,
                        const double *losses, const double *slopes)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.reduction = SINGA_LOSS_NONE;
    singa_set_requires_grad(scope, x, true);
    singa_tensor *result = function(scope, x, t, &options);
    CHECK_ARRAY(result, array_of(singa_tensor_shape(x), losses), 1e-6);
    singa_backward(scope, singa_sum(scope, result, SINGA_ALL_AXES, false));
    CHECK_ARRAY(singa_grad(x), array_of(singa_tensor_shape(x), slopes), 1e-6);
}

static void extremes_and_kinks_are_as_in_pytorch(void)
{
    check_edges(singa_bce_with_logits_loss, VECTOR(SINGA_FLOAT32, 1e4, -1e4, 1e4, 0, 0),
                VECTOR(SINGA_FLOAT32, 0, 1, 1, 0, 1), VALUES(1e4, 1e4, 0, M_LN2, M_LN2),
                VALUES(1, -1, 0, 0.5, -0.5));
    check_edges(singa_bce_loss, VECTOR(SINGA_FLOAT32, 0, 0, 1, 1), VECTOR(SINGA_INT64, 0, 1, 0, 1),
                VALUES(0, 100, 100, 0), VALUES(0, -1e12, 1e12, 0));
    check_edges(singa_huber_loss, VECTOR(SINGA_FLOAT32, 1, -1, 0), VECTOR(SINGA_FLOAT32, 0, 0, 0),
                VALUES(0.5, 0.5, 0), VALUES(1, -1, 0));
    order = VECTOR(SINGA_FLOAT32, 1, -1);
    check_edges(ranking, VECTOR(SINGA_FLOAT32, 2, 2), VECTOR(SINGA_FLOAT32, 2, 2), VALUES(0, 0),
                VALUES(-1, 1));
}

/* The square of 300 is past float16's range. */
static void losses_of_16_bit_outputs_are_float32(void)
{
    singa_tensor *loss =
        singa_mse_loss(scope, VECTOR(SINGA_FLOAT16, 300), VECTOR(SINGA_FLOAT16, 0), NULL);
    CHECK_VALUES(loss, SINGA_SCALAR_SHAPE, 90000);
    singa_tensor *logits = VECTOR(SINGA_BFLOAT16, 0, 0);
    CHECK_NEAR(singa_item(scope, singa_cross_entropy_loss(scope, logits,
                                                          VECTOR(SINGA_BFLOAT16, 1, 0), NULL)),
               M_LN2, 1e-7);
}

static void bad_arguments_are_named(void)
{
    singa_tensor *x = random_array(SINGA_FLOAT32, SINGA_SHAPE(2, 3), 0, 1).tensor;
    singa_tensor *pair = VECTOR(SINGA_FLOAT32, 1, 2);
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.label_smoothing = 1.5;
    CHECK(!singa_mse_loss(scope, x, x, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "mse has no label smoothing");
    singa_cross_entropy_loss(scope, x, x, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "from 0 to 1, not 1.5");
    options = SINGA_LOSS_DEFAULTS;
    options.weight = pair;
    singa_cross_entropy_loss(scope, x, x, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "one weight a class, not [2]");
    singa_bce_loss(scope, x, x, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "bce: a weight does not fit the output");
    options = SINGA_LOSS_DEFAULTS;
    options.ignored_label = 0;
    singa_cross_entropy_loss(scope, x, x, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "with probabilities has no ignored label");
    options = SINGA_LOSS_DEFAULTS;
    options.delta = 0;
    singa_huber_loss(scope, x, x, &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "delta must be finite and above 0");

    singa_cross_entropy_loss(scope, x, pair, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "for each row, not float32 [2]");
    singa_margin_ranking_loss(scope, x, x, pair, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[2, 3], [2, 3] and [2] differ");
    singa_item(scope, singa_bce_with_logits_loss(scope, pair, VECTOR(SINGA_INT64, 0, 2), NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not below the number of classes");
    CHECK(isnan(singa_item(scope, singa_bce_loss(scope, pair, VECTOR(SINGA_INT64, 1, 1), NULL))));
}

int main(void)
{
    RUN_IN_SCOPE(distances_match_the_reference);
    RUN_IN_SCOPE(cross_entropy_matches_the_reference);
    RUN_IN_SCOPE(binary_cross_entropy_matches_the_reference);
    RUN_IN_SCOPE(margin_ranking_matches_the_reference);
    RUN_IN_SCOPE(extremes_and_kinks_are_as_in_pytorch);
    RUN_IN_SCOPE(losses_of_16_bit_outputs_are_float32);
    RUN_IN_SCOPE(bad_arguments_are_named);
    return tap_finish();
}
