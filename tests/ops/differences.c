/* Checks a function's gradients against central finite differences. */
#include "differences.h"

#include <singa/autograd.h>

/* Inputs lie on a grid, no two at one point, so that a step never reaches a tie or a kink. */
static const double GRID = 0x1p-12;

/* Truncation costs about the step's square, and rounding 1e-16 over the step. */
static const double STEP = 0x1p-18;
static const double FLOAT64_TOLERANCE = 1e-7;
static const double FLOAT32_TOLERANCE = 2e-5;

/* A function that draws random numbers draws the same ones each time. */
enum { SEED = 5 };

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
    static const double offsets[MOST_INPUTS] = {0x1p-1,    0x1.6ap-2, 0x1.bcp-1, 0x1.1ep-3,
                                                0x1.3cp-1, 0x1.a6p-3, 0x1.72p-1};
    bool usual = drawn->low == 0 && drawn->high == 0;
    for (int input = 0; input < drawn->input_count; input++) {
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
    singa_seed(scope, SEED);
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

static singa_tensor *run_both_ways(const problem *drawn, singa_tensor *const *leaves,
                                   singa_tensor *weights)
{
    singa_tensor *result = drawn->compute(drawn, leaves);
    singa_tensor *weighted = singa_mul(scope, result, weights);
    singa_backward(scope, singa_sum(scope, weighted, SINGA_ALL_AXES, false));
    return result;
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
    singa_seed(scope, SEED);
    run_both_ways(drawn, leaves, strided(dtype, weights.shape, weights.values));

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

static void redraw(const problem *drawn, singa_tensor *const *first, singa_tensor *const *second)
{
    array inputs[MOST_INPUTS] = {0};
    draw_inputs(drawn, inputs);
    singa_set_grad_enabled(scope, false);
    for (int input = 0; input < drawn->input_count; input++) {
        singa_tensor *values = strided(SINGA_FLOAT32, inputs[input].shape, inputs[input].values);
        singa_assign(scope, first[input], values);
        singa_assign(scope, second[input], values);
    }
    singa_set_grad_enabled(scope, true);
}

void check_replay(const problem *drawn)
{
    singa_tensor *planned[MOST_INPUTS] = {NULL};
    singa_tensor *eager[MOST_INPUTS] = {NULL};
    for (int input = 0; input < drawn->input_count; input++) {
        planned[input] = random_array(SINGA_FLOAT32, drawn->shapes[input], 1, 2).tensor;
        eager[input] = singa_clone(scope, planned[input]);
        singa_set_requires_grad(scope, planned[input], true);
        singa_set_requires_grad(scope, eager[input], true);
    }
    singa_shape shape = singa_tensor_shape(drawn->compute(drawn, eager));
    singa_tensor *weights = random_array(SINGA_FLOAT32, shape, -1, 1).tensor;
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = true;
    singa_recording_begin(scope);
    singa_tensor *result = singa_retain(run_both_ways(drawn, planned, weights));
    singa_plan *plan = singa_recording_end(scope, &options);

    for (int round = 0; round < 2 && CHECK_OK(scope); round++) {
        redraw(drawn, planned, eager);
        singa_seed(scope, SEED);
        singa_replay(scope, plan);
        singa_seed(scope, SEED);
        CHECK_ARRAY(result, read_array(run_both_ways(drawn, eager, weights)), FLOAT32_TOLERANCE);
        for (int input = 0; input < drawn->input_count; input++) {
            CHECK_ARRAY(singa_grad(planned[input]), read_array(singa_grad(eager[input])),
                        FLOAT32_TOLERANCE);
            singa_set_grad(scope, eager[input], NULL);
        }
    }
    singa_plan_destroy(plan);
    singa_release(result);
}

void check_problem(const problem *drawn)
{
    if (drawn->definition) {
        array inputs[MOST_INPUTS] = {0};
        draw_inputs(drawn, inputs);
        problem defined = *drawn;
        defined.compute = drawn->definition;
        array expected = read_array(compute_dense(&defined, inputs));
        CHECK_ARRAY(compute_dense(drawn, inputs), expected, FLOAT64_TOLERANCE);
    }
    check_gradients(drawn);
    check_replay(drawn);
}
