/* ACTIVATION_GRADIENT. */
#include "trial.h"

/* The roundings of the larger of erf and sigmoid, which the slope's formula then magnifies. */
enum { ROUNDINGS = 16 };

/* The slope of x sigmoid(u), where x_du is x du/dx. */
static number gated_slope(double u, double x_du, singa_dtype dtype)
{
    double sigmoid = 1 / (1 + exp(-u));
    double complement = 1 / (1 + exp(u));
    /* A kernel may subtract the sigmoid from 1, and multiply what that loses by x_du. */
    double scale = 1 + sigmoid * fabs(x_du);
    return within(sigmoid * (1 + x_du * complement), ROUNDINGS * epsilon_of(dtype) * scale, dtype);
}

static number slope_of(singa_function function, double x, singa_dtype dtype)
{
    if (function == SINGA_FN_SILU)
        return gated_slope(x, x, dtype);
    if (function == SINGA_FN_GELU)
        return within(erfc(-x / sqrt(2)) / 2 + x * exp(-x * x / 2) / sqrt(2 * M_PI),
                      ROUNDINGS * epsilon_of(dtype), dtype);
    double factor = 2 * sqrt(2 / M_PI);
    double cubic = 0.044715 * x * x * x;
    return gated_slope(factor * (x + cubic), factor * (x + 3 * cubic), dtype);
}

void check_activation_gradient(conform_trial *trial)
{
    static const singa_function activations[] = {SINGA_FN_SILU, SINGA_FN_GELU, SINGA_FN_GELU_TANH};
    static const double limits[] = {1, 4, 16, 200};
    singa_activation_gradient_parameters parameters = {
        activations[trial->number % LENGTH(activations)]};
    describe(trial, "%s", singa_function_name(parameters.function));
    form wanted = {.name = "dy", .dtype = draw_float_dtype(trial)};
    wanted.shape = draw_shape(trial, 0, 4);
    operand *dy = draw_input(trial, wanted);
    plant_nan(trial, dy);
    wanted.name = "x";
    operand *x = draw_input(trial, wanted);
    double limit = DRAW_FROM(trial, limits);
    refill(trial, x, -limit, limit);
    plant_nan(trial, x);
    wanted.name = "dx";
    operand *dx = draw_output(trial, wanted);
    for (int64_t position = 0; position < dx->count; position++) {
        number slope = slope_of(parameters.function, x->values[position].real, wanted.dtype);
        dx->expected[position] = times(dy->values[position], slope, wanted.dtype);
    }
    submit(trial, &(request){REQUEST(SINGA_OP_ACTIVATION_GRADIENT, parameters), .inputs = {dy, x},
                             .outputs = {dx}});
}
