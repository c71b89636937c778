/* Gradients where differences cannot tell: at kinks, ties and zeros. The values are PyTorch's. */
#include "arrays.h"

#include <singa/autograd.h>

static singa_tensor *leaf(singa_tensor *tensor)
{
    singa_set_requires_grad(scope, tensor, true);
    return tensor;
}

#define LEAF(...) leaf(VECTOR(SINGA_FLOAT32, __VA_ARGS__))

static singa_tensor *gradient_of_sum(singa_tensor *result, singa_tensor *x)
{
    singa_backward(scope, singa_sum(scope, result, SINGA_ALL_AXES, false));
    return singa_grad(x);
}

static void relu_and_abs_are_flat_at_zero(void)
{
    singa_tensor *x = LEAF(-1, 0, 2);
    CHECK_VALUES(gradient_of_sum(singa_relu(scope, x), x), SINGA_SHAPE(3), 0, 0, 1);
    x = LEAF(-1, 0, 2);
    CHECK_VALUES(gradient_of_sum(singa_abs(scope, x), x), SINGA_SHAPE(3), -1, 0, 1);
}

static void tied_extremes_share_the_gradient(void)
{
    singa_tensor *a = LEAF(1, 2, 3);
    singa_tensor *b = LEAF(2, 2, 2);
    CHECK_VALUES(gradient_of_sum(singa_maximum(scope, a, b), a), SINGA_SHAPE(3), 0, 0.5, 1);
    CHECK_VALUES(singa_grad(b), SINGA_SHAPE(3), 1, 0.5, 0);
    a = LEAF(1, 2, 3);
    CHECK_VALUES(gradient_of_sum(singa_minimum(scope, a, b), a), SINGA_SHAPE(3), 1, 0.5, 0);
    a = LEAF(5, 1, 5);
    CHECK_VALUES(gradient_of_sum(singa_max(scope, a, SINGA_ALL_AXES, false), a), SINGA_SHAPE(3),
                 0.5, 0, 0.5);
}

static void a_tied_window_sends_its_gradient_to_the_first_cell(void)
{
    singa_tensor *x = LEAF(1, 5, 5, 5);
    singa_tensor *y =
        singa_max_pool2d(scope, singa_reshape(scope, x, SINGA_SHAPE(1, 1, 2, 2)), NULL);
    CHECK_VALUES(gradient_of_sum(y, x), SINGA_SHAPE(4), 0, 1, 0, 0);
}

static void powers_of_zero_have_no_nan(void)
{
    singa_tensor *base = LEAF(0, 0, 0);
    singa_tensor *exponent = LEAF(0, 1, 2);
    CHECK_VALUES(gradient_of_sum(singa_pow(scope, base, exponent), base), SINGA_SHAPE(3), 0, 1, 0);
    CHECK_VALUES(singa_grad(exponent), SINGA_SHAPE(3), 0, 0, 0);
}

static void saturated_activations_have_no_nan(void)
{
    static const struct {
        singa_tensor *(*call)(singa_scope *scope, singa_tensor *x);
        double slope; /* far to the right */
    } rows[] = {{singa_sigmoid, 0}, {singa_tanh, 0}, {singa_erf, 0},
                {singa_silu, 1},    {singa_gelu, 1}, {singa_gelu_tanh, 1}};
    for (size_t row = 0; row < LENGTH(rows); row++) {
        singa_tensor *x = LEAF(-1e4, 1e4);
        CHECK_VALUES(gradient_of_sum(rows[row].call(scope, x), x), SINGA_SHAPE(2), 0,
                     rows[row].slope);
    }
}

static void huge_and_masked_logits_have_a_finite_gradient(void)
{
    singa_tensor *logits = LEAF(1e4, -1e4, -INFINITY);
    singa_tensor *label = singa_full(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, 1);
    CHECK_VALUES(gradient_of_sum(singa_cross_entropy(scope, logits, label), logits), SINGA_SHAPE(3),
                 1, -1, 0);
}

int main(void)
{
    RUN_IN_SCOPE(relu_and_abs_are_flat_at_zero);
    RUN_IN_SCOPE(tied_extremes_share_the_gradient);
    RUN_IN_SCOPE(a_tied_window_sends_its_gradient_to_the_first_cell);
    RUN_IN_SCOPE(powers_of_zero_have_no_nan);
    RUN_IN_SCOPE(saturated_activations_have_no_nan);
    RUN_IN_SCOPE(huge_and_masked_logits_have_a_finite_gradient);
    return tap_finish();
}
