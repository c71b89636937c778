/* singa_layer_norm and singa_rms_norm. */
#include "differences.h"
#include "refusals.h"

/* Large, so that a wrong place for it would show. */
static const double EPSILON = 0.05;

/* `flag` asks for the RMS norm, and `axis` counts the normalised axes. */
static singa_tensor *norm(const problem *drawn, singa_tensor *const *inputs)
{
    if (drawn->flag)
        return singa_rms_norm(scope, inputs[0], drawn->axis, inputs[1], EPSILON);
    return singa_layer_norm(scope, inputs[0], drawn->axis, inputs[1], inputs[2], EPSILON);
}

static singa_tensor *norm_definition(const problem *drawn, singa_tensor *const *inputs)
{
    singa_axes last = {.count = drawn->axis};
    for (int index = 0; index < last.count; index++)
        last.axes[index] = -1 - index;
    singa_tensor *y = inputs[0];
    if (!drawn->flag)
        y = singa_sub(scope, y, singa_mean(scope, y, last, true));
    singa_tensor *variance = singa_mean(scope, singa_mul(scope, y, y), last, true);
    variance = singa_add(scope, variance, singa_scalar(scope, EPSILON));
    y = singa_div(scope, y, singa_sqrt(scope, variance));
    y = inputs[1] ? singa_mul(scope, y, inputs[1]) : y;
    return inputs[2] ? singa_add(scope, y, inputs[2]) : y;
}

static void both_norms_follow_their_definitions(void)
{
    for (int turn = 0; turn < 24; turn++) {
        problem drawn = {.compute = norm, .definition = norm_definition, .flag = turn % 2};
        drawn.input_count = 1 + turn / 2 % (drawn.flag ? 2 : 3);
        singa_shape shape = drawn.shapes[0] = random_shape(1, 4, 3);
        drawn.axis = (int)tap_random_between(1, shape.rank);
        drawn.shapes[1].rank = drawn.axis;
        for (int axis = 0; axis < drawn.axis; axis++)
            drawn.shapes[1].sizes[axis] = shape.sizes[shape.rank - drawn.axis + axis];
        drawn.shapes[2] = drawn.shapes[1];
        check_problem(&drawn);
    }
}

/* The gradient's sum and gate are what a plan fuses into the norm's epilogue. */
static singa_tensor *residual_block(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *x = drawn->flag ? singa_relu(scope, inputs[0]) : singa_tanh(scope, inputs[0]);
    singa_tensor *y = singa_layer_norm(scope, x, 1, inputs[1], inputs[2], EPSILON);
    return singa_add(scope, x, singa_relu(scope, y));
}

static void a_norm_in_a_residual_block_has_the_right_gradients(void)
{
    for (int turn = 0; turn < 8; turn++)
        check_problem(&(problem){.compute = residual_block,
                                 .input_count = 3,
                                 .shapes = {turn < 4 ? SINGA_SHAPE(3, 5) : SINGA_SHAPE(2, 3, 5),
                                            SINGA_SHAPE(5), SINGA_SHAPE(5)},
                                 .flag = turn % 2});
}

static void a_narrow_input_keeps_its_dtype_and_its_squares_do_not_overflow(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT16, 3000, -3000);
    singa_tensor *y = singa_rms_norm(scope, x, 1, VECTOR(SINGA_FLOAT32, 2, 3), 0);
    CHECK_EQUAL(singa_tensor_dtype(y), SINGA_FLOAT16);
    CHECK_VALUES(y, SINGA_SHAPE(2), 2, -3);
}

static void empty_inputs_give_empty_results(void)
{
    CHECK_ARRAY(singa_layer_norm(scope, ZEROS(0, 3), 1, NULL, NULL, EPSILON),
                new_array(SINGA_SHAPE(0, 3)), 0);
    CHECK_ARRAY(singa_layer_norm(scope, ZEROS(2, 0), 1, NULL, NULL, EPSILON),
                new_array(SINGA_SHAPE(2, 0)), 0);
}

static void bad_norms_are_refused(void)
{
    singa_tensor *x = ZEROS(2, 3);
    CHECK_REFUSED(singa_layer_norm(scope, x, 3, NULL, NULL, 0), "layer_norm", "3 axes", "[2, 3]");
    CHECK_REFUSED(singa_rms_norm(scope, x, 0, NULL, 0), "rms_norm", "0 axes");
    CHECK_REFUSED(singa_layer_norm(scope, x, 1, ZEROS(2), NULL, 0), "weight", "[2]", "[3]");
    CHECK_REFUSED(singa_layer_norm(scope, x, 2, NULL, ZEROS(6), 0), "bias", "[6]", "[2, 3]");
    CHECK_REFUSED(singa_layer_norm(scope, x, 1, NULL, NULL, -1), "epsilon is -1");
    CHECK_REFUSED(singa_layer_norm(scope, x, 1, NULL, NULL, NAN), "epsilon");
    CHECK_REFUSED(singa_layer_norm(scope, VECTOR(SINGA_INT64, 1, 2), 1, NULL, NULL, 0), "int64");
    CHECK_REFUSED(singa_rms_norm(scope, NULL, 1, NULL, 0), "rms_norm", "NULL");
}

int main(void)
{
    RUN_IN_SCOPE(both_norms_follow_their_definitions);
    RUN_IN_SCOPE(a_norm_in_a_residual_block_has_the_right_gradients);
    RUN_IN_SCOPE(a_narrow_input_keeps_its_dtype_and_its_squares_do_not_overflow);
    RUN_IN_SCOPE(empty_inputs_give_empty_results);
    RUN_IN_SCOPE(bad_norms_are_refused);
    return tap_finish();
}
