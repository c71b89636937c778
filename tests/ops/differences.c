/* Checks a function's gradients against central finite differences. */
#include "differences.h"

#include <singa/autograd.h>

/* Inputs lie on a grid, no two at one point, so that a step never reaches a tie or a kink. */
static const double GRID = 0x1p-12;

/* Truncation costs about the step's square, and rounding 1e-16 over the step. */
static const double STEP = 0x1p-18;
static const double FLOAT64_TOLERANCE = 1e-7;
static const double FLOAT32_TOLERANCE = 2e-5;

static bool holds(array input, double value)
{
    for (int64_t position = 0; position < input.count; position++) {
        if (input.values[position] == value)
            return true;
    }
    return false;
}

/* Each input's grid has its own offset, which keeps it off the integers and fmod off its jumps. */
static void draw_inputs(const problem *drawn, array *inputs)
{
    static const double offsets[MOST_INPUTS] = {0x1p-1, 0x1.6ap-2, 0x1.bcp-1};
    bool usual = drawn->low == 0 && drawn->high == 0;
    for (int input = 0; input < MOST_INPUTS; input++) {
        inputs[input] = new_array(drawn->shapes[input]);
        for (int64_t position = 0; position < inputs[input].count; position++) {
            double value = 0;
            do {
                value = tap_random_real(usual ? -1 : drawn->low, usual ? 1 : drawn->high);
                value = (floor(value / GRID) + offsets[input]) * GRID;
            } while (holds(inputs[input], value));
            inputs[input].values[position] = value;
        }
    }
}

static singa_tensor *compute_dense(const problem *drawn, const array *inputs)
{
    singa_tensor *tensors[MOST_INPUTS] = {NULL};
    for (int input = 0; input < drawn->input_count; input++)
        tensors[input] =
            singa_tensor_from(scope, SINGA_FLOAT64, inputs[input].shape, inputs[input].values);
    return drawn->compute(drawn, tensors);
}

/* `results` has room for the result's elements. */
static double project(const problem *drawn, const array *inputs, array weights, double *results)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_read(scope, compute_dense(drawn, inputs), results,
               (size_t)weights.count * sizeof *results);
    singa_scope_unwind(scope, mark, NULL);
    double total = 0;
    for (int64_t position = 0; position < weights.count; position++)
        total += results[position] * weights.values[position];
    return total;
}

static array differences_of(const problem *drawn, array *inputs, int input, array weights)
{
    double *results = new_array(weights.shape).values;
    double step = drawn->rounds ? 1 : STEP;
    array slopes = new_array(inputs[input].shape);
    for (int64_t position = 0; position < inputs[input].count; position++) {
        double *value = &inputs[input].values[position];
        *value += step;
        double above = project(drawn, inputs, weights, results);
        *value -= 2 * step;
        double below = project(drawn, inputs, weights, results);
        *value += step;
        slopes.values[position] = (above - below) / (2 * step);
    }
    return slopes;
}

/* Of the inputs in `wanted`, one bit each. The others must get none. */
static void check_backward(const problem *drawn, const array *inputs, array weights,
                           singa_dtype dtype, unsigned wanted, const array *slopes)
{
    singa_tensor *leaves[MOST_INPUTS] = {NULL};
    for (int input = 0; input < drawn->input_count; input++) {
        leaves[input] = strided(dtype, inputs[input].shape, inputs[input].values);
        singa_set_requires_grad(scope, leaves[input], wanted >> input & 1);
    }
    singa_tensor *result = drawn->compute(drawn, leaves);
    result = singa_mul(scope, result, strided(dtype, weights.shape, weights.values));
    singa_backward(scope, singa_sum(scope, result, SINGA_ALL_AXES, false));

    bool precise = dtype == SINGA_FLOAT64 && !drawn->rounds;
    for (int input = 0; input < drawn->input_count; input++) {
        singa_tensor *gradient = singa_grad(leaves[input]);
        if (!(wanted >> input & 1))
            CHECK(!gradient);
        else if (!CHECK_ARRAY(gradient, slopes[input],
                              precise ? FLOAT64_TOLERANCE : FLOAT32_TOLERANCE) ||
                 !CHECK_EQUAL(singa_tensor_dtype(gradient), dtype))
            tap_note("for input %d, %s", input, singa_dtype_name(dtype));
    }
}

void check_gradients(const problem *drawn)
{
    array inputs[MOST_INPUTS] = {0};
    draw_inputs(drawn, inputs);
    singa_shape shape = singa_tensor_shape(compute_dense(drawn, inputs));
    array weights = random_array(SINGA_FLOAT32, shape, -1, 1);
    if (!CHECK_OK(scope))
        return;
    array slopes[MOST_INPUTS] = {0};
    for (int input = 0; input < drawn->input_count; input++)
        slopes[input] = differences_of(drawn, inputs, input, weights);

    unsigned all = (1U << drawn->input_count) - 1;
    check_backward(drawn, inputs, weights, SINGA_FLOAT64, all, slopes);
    check_backward(drawn, inputs, weights, SINGA_FLOAT32, all, slopes);
    /* A rule saves less when only some inputs want a gradient. */
    for (int input = 0; drawn->input_count > 1 && input < drawn->input_count; input++)
        check_backward(drawn, inputs, weights, SINGA_FLOAT32, 1U << input, slopes);
}
