/* singa_with_gradient. */
#include "differences.h"
#include "refusals.h"

#include <singa/autograd.h>
#include <singa/extend.h>

/* Of a exp(b), which reads both an input and the result. */
static void product_gradient(singa_scope *own, void *user, singa_tensor *gradient,
                             singa_tensor *const *inputs, singa_tensor *result,
                             singa_tensor **input_gradients)
{
    (void)user;
    input_gradients[0] = singa_mul(own, gradient, singa_exp(own, inputs[1]));
    input_gradients[1] = singa_mul(own, gradient, result);
    CHECK(!singa_requires_grad(input_gradients[0]));
}

static singa_tensor *product(const problem *drawn, singa_tensor *const *inputs)
{
    singa_tensor *result = singa_mul(scope, inputs[0], singa_exp(scope, inputs[1]));
    result = singa_with_gradient(scope, result, inputs, 2, product_gradient, NULL);
    return drawn->flag ? singa_mul(scope, result, inputs[0]) : result;
}

static void a_right_gradient_matches_differences(void)
{
    for (int turn = 0; turn < 4; turn++) {
        singa_shape shape = random_shape(turn > 0, 3, 3);
        check_problem(&(problem){
            .compute = product, .input_count = 2, .shapes = {shape, shape}, .flag = turn % 2});
    }
}

/* Gives the first input the tensor in `user`, or else the result's gradient, and others none. */
static void first_alone(singa_scope *own, void *user, singa_tensor *gradient,
                        singa_tensor *const *inputs, singa_tensor *result,
                        singa_tensor **input_gradients)
{
    (void)own;
    (void)inputs;
    (void)result;
    input_gradients[0] = user ? user : gradient;
}

static singa_tensor *new_leaf(void)
{
    singa_tensor *leaf = VECTOR(SINGA_FLOAT32, 0.25, 1.75);
    singa_set_requires_grad(scope, leaf, true);
    return leaf;
}

static singa_tensor *rounded(singa_tensor *x, singa_tensor *gradient)
{
    return singa_with_gradient(scope, singa_round(scope, x), &x, 1, first_alone, gradient);
}

static singa_status backward_from_sum(singa_tensor *y)
{
    return singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
}

static void the_function_replaces_the_true_gradient(void)
{
    singa_tensor *leaves[] = {new_leaf(), new_leaf()};
    singa_tensor *result = singa_mul(scope, leaves[0], singa_sin(scope, leaves[1]));
    singa_tensor *inputs[] = {leaves[0], singa_exp(scope, leaves[1])};
    singa_tensor *y = singa_with_gradient(scope, result, inputs, 2, first_alone, NULL);
    CHECK_ARRAY(y, read_array(result), 0);
    backward_from_sum(y);
    CHECK_VALUES(singa_grad(leaves[0]), SINGA_SHAPE(2), 1, 1);
    CHECK(!singa_grad(leaves[1]));
}

static void a_tensor_of_the_callers_is_converted_and_never_written_to(void)
{
    singa_tensor *x = new_leaf();
    singa_tensor *given = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(2), 3);
    backward_from_sum(rounded(x, given));
    backward_from_sum(rounded(x, VECTOR(SINGA_FLOAT64, 1, 2)));
    CHECK_VALUES(given, SINGA_SHAPE(2), 3, 3);
    CHECK_VALUES(singa_grad(x), SINGA_SHAPE(2), 4, 5);
    CHECK_EQUAL(singa_tensor_dtype(singa_grad(x)), SINGA_FLOAT32);
}

static void nothing_is_remembered_unless_a_gradient_is_wanted(void)
{
    CHECK(!singa_requires_grad(rounded(ZEROS(2), NULL)));
    singa_tensor *x = new_leaf();
    singa_set_grad_enabled(scope, false);
    CHECK(!singa_requires_grad(rounded(x, NULL)));
    CHECK(!singa_set_grad_enabled(scope, true));
}

static void overwriting_the_last_of_32_inputs_is_noticed(void)
{
    singa_tensor *inputs[32];
    for (size_t slot = 0; slot < LENGTH(inputs); slot++)
        inputs[slot] = new_leaf();
    singa_tensor *result = ZEROS(2);
    singa_tensor *y = singa_with_gradient(scope, result, inputs, 32, first_alone, NULL);
    singa_set_grad_enabled(scope, false);
    singa_assign(scope, inputs[31], result);
    singa_set_grad_enabled(scope, true);
    backward_from_sum(y);
    CHECK_ERROR(SINGA_ERROR_STATE, "custom gradient", "input");
}

static void give_up(singa_scope *own, void *user, singa_tensor *gradient,
                    singa_tensor *const *inputs, singa_tensor *result,
                    singa_tensor **input_gradients)
{
    first_alone(own, user, gradient, inputs, result, input_gradients);
    singa_fail(own, SINGA_ERROR_UNSUPPORTED, "no slope here");
}

static void mistakes_are_reported(void)
{
    singa_tensor *x = new_leaf();
    singa_tensor *many[33] = {NULL};
    CHECK_REFUSED(singa_with_gradient(scope, x, &x, 1, NULL, NULL), "with_gradient", "function");
    CHECK_REFUSED(singa_with_gradient(scope, x, many, 33, first_alone, NULL), "at most 32");
    CHECK_REFUSED(singa_with_gradient(scope, NULL, &x, 1, first_alone, NULL), "NULL");
    backward_from_sum(rounded(x, ZEROS(3)));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "custom gradient", "input 0", "[3]", "[2]");
    backward_from_sum(singa_with_gradient(scope, x, &x, 1, give_up, NULL));
    CHECK_ERROR(SINGA_ERROR_UNSUPPORTED, "custom gradient", "no slope here");
    CHECK(!singa_grad(x));
}

int main(void)
{
    RUN_IN_SCOPE(a_right_gradient_matches_differences);
    RUN_IN_SCOPE(the_function_replaces_the_true_gradient);
    RUN_IN_SCOPE(a_tensor_of_the_callers_is_converted_and_never_written_to);
    RUN_IN_SCOPE(nothing_is_remembered_unless_a_gradient_is_wanted);
    RUN_IN_SCOPE(overwriting_the_last_of_32_inputs_is_noticed);
    RUN_IN_SCOPE(mistakes_are_reported);
    return tap_finish();
}
