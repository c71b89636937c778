/* SGD_STEP and ADAM_STEP. Errors follow the magnitudes of each formula's terms. */
#include "trial.h"

#include <float.h>

/* The roundings in one line of an update, those of its constants included. */
enum { ROUNDINGS = 4 };

typedef struct update {
    request call;
    int count;
    singa_dtype dtype;
    double rate;
    double scale;
    bool skipped;
} update;

/* Returns the value as the operand holds it. */
static double give_scalar(conform_trial *trial, operand **slot, const char *name, singa_dtype dtype,
                          double value)
{
    *slot = draw_input(trial, (form){name, dtype, .shape = SINGA_SCALAR_SHAPE});
    (*slot)->values[0] = convert(exactly(value), SINGA_FLOAT64, dtype);
    settle(*slot);
    describe(trial, " = %g", value);
    return (*slot)->values[0].real;
}

static void draw_controls(conform_trial *trial, update *drawn)
{
    static const double rates[] = {1, 0.1, 1e-3};
    operand **inputs = drawn->call.inputs;
    drawn->rate = give_scalar(trial, &inputs[SINGA_INPUT_RATE], "rate", SINGA_FLOAT32,
                              DRAW_FROM(trial, rates));
    drawn->scale = 1;
    if (one_in(trial, 2))
        drawn->scale = give_scalar(trial, &inputs[SINGA_INPUT_SCALE], "scale", SINGA_FLOAT32,
                                   draw_real(trial, 0.01, 2));
    drawn->skipped = trial->number % 7 == 6;
    if (drawn->skipped || one_in(trial, 2))
        give_scalar(trial, &inputs[SINGA_INPUT_SKIP], "skip", SINGA_BOOL, drawn->skipped);
}

/* The outputs start out expected to keep their values, which is what a skipped step does. */
static void draw_update(conform_trial *trial, update *drawn, int moments)
{
    drawn->count = one_in(trial, 8) ? SINGA_MAX_STEP_WEIGHTS : (int)draw_between(trial, 1, 3);
    drawn->dtype = draw_float_dtype(trial);
    draw_controls(trial, drawn);
    for (int index = 0; index < drawn->count; index++) {
        form wanted = {"gradient", drawn->dtype, .shape = draw_shape(trial, 0, 4)};
        trial->large = trial->empty = false;
        wanted.order = unusual(trial, 5) ? CHANNELS_LAST : ROW_MAJOR;
        operand *gradient = draw_input(trial, wanted);
        if (drawn->skipped)
            refill_widely(trial, gradient);
        plant_nan(trial, gradient);
        drawn->call.inputs[SINGA_INPUT_GRADIENTS + index] = gradient;
        wanted.distinct = true;
        wanted.name = "weight";
        drawn->call.outputs[index] = overwrite(trial, draw_input(trial, wanted));
        for (int kind = 1; kind <= moments; kind++) {
            wanted.name = kind == 1 ? "first moment" : "second moment";
            operand *state = draw_input(trial, wanted);
            if (kind == 2)
                refill(trial, state, 0, one_in(trial, 4) ? 0 : 1);
            drawn->call.outputs[kind * drawn->count + index] = overwrite(trial, state);
        }
    }
}

/* first * a + second * b, where the factors are constants. */
static number blend(double first, number a, double second, number b, singa_dtype dtype)
{
    double magnitude = fabs(first * a.real) + fabs(second * b.real);
    double carried = fabs(first) * a.error + fabs(second) * b.error;
    return within(first * a.real + second * b.real,
                  carried + ROUNDINGS * epsilon_of(dtype) * magnitude, dtype);
}

void check_sgd_step(conform_trial *trial)
{
    singa_sgd_parameters parameters = {0};
    parameters.momentum = trial->number % 3 ? 0.9 : 0;
    parameters.nesterov = trial->number % 3 == 2;
    parameters.weight_decay = trial->number % 2 ? 0.05 : 0;
    describe(trial, "momentum %g%s, decay %g", parameters.momentum,
             parameters.nesterov ? ", Nesterov" : "", parameters.weight_decay);
    update drawn = {.call = {REQUEST(SINGA_OP_SGD_STEP, parameters)}};
    draw_update(trial, &drawn, parameters.momentum != 0);
    parameters.count = drawn.count;

    for (int index = 0; !drawn.skipped && index < drawn.count; index++) {
        const operand *gradients = drawn.call.inputs[SINGA_INPUT_GRADIENTS + index];
        operand *velocities = drawn.call.outputs[drawn.count + index];
        for (int64_t position = 0; position < gradients->count; position++) {
            number *weight = &drawn.call.outputs[index]->expected[position];
            number direction = blend(drawn.scale, gradients->values[position],
                                     parameters.weight_decay, *weight, drawn.dtype);
            if (velocities) {
                number *velocity = &velocities->expected[position];
                *velocity = blend(parameters.momentum, *velocity, 1, direction, drawn.dtype);
                direction = parameters.nesterov
                                ? blend(1, direction, parameters.momentum, *velocity, drawn.dtype)
                                : *velocity;
            }
            *weight = blend(1, *weight, -drawn.rate, direction, drawn.dtype);
        }
    }
    submit(trial, &drawn.call);
}

static void expect_adam(const singa_adam_parameters *parameters, const update *drawn, double step,
                        int index, int64_t position)
{
    singa_dtype dtype = drawn->dtype;
    number *weight = &drawn->call.outputs[index]->expected[position];
    number *first = &drawn->call.outputs[drawn->count + index]->expected[position];
    number *second = &drawn->call.outputs[2 * drawn->count + index]->expected[position];
    number gradient = drawn->call.inputs[SINGA_INPUT_GRADIENTS + index]->values[position];
    double decay = parameters->weight_decay;

    gradient = blend(drawn->scale, gradient, parameters->decoupled ? 0 : decay, *weight, dtype);
    number square = within(gradient.real * gradient.real,
                           gradient.error * (2 * fabs(gradient.real) + gradient.error), dtype);
    *first = blend(parameters->beta1, *first, 1 - parameters->beta1, gradient, dtype);
    *second = blend(parameters->beta2, *second, 1 - parameters->beta2, square, dtype);

    double correction = 1 - pow(parameters->beta2, step);
    double divisor = sqrt(second->real / correction) + parameters->epsilon;
    double least = sqrt(fmax(0, second->real - second->error) / correction) + parameters->epsilon;
    double most = (fabs(first->real) + first->error) / least;
    number direction = within(first->real / divisor, most - fabs(first->real) / divisor, dtype);
    /* Even in float64, as PyTorch computes it, 1 - beta^step cancels. */
    direction.error += fabs(direction.real) * DBL_EPSILON / correction;
    *weight = blend(parameters->decoupled ? 1 - drawn->rate * decay : 1, *weight,
                    -drawn->rate / (1 - pow(parameters->beta1, step)), direction, dtype);
}

void check_adam_step(conform_trial *trial)
{
    static const double steps[] = {1, 2, 10, 1000, 0x1p33};
    singa_adam_parameters parameters = {.decoupled = trial->number % 3 == 2};
    parameters.weight_decay = trial->number % 3 ? 0.05 : 0;
    parameters.beta1 = one_in(trial, 3) ? 0.5 : 0.9;
    parameters.beta2 = one_in(trial, 3) ? 0.95 : 0.999;
    parameters.epsilon = one_in(trial, 3) ? 0.01 : 1e-8;
    describe(trial, "betas %g and %g, epsilon %g, %sdecay %g", parameters.beta1, parameters.beta2,
             parameters.epsilon, parameters.decoupled ? "decoupled " : "", parameters.weight_decay);
    update drawn = {.call = {REQUEST(SINGA_OP_ADAM_STEP, parameters)}};
    double step = give_scalar(trial, &drawn.call.inputs[SINGA_INPUT_STEP], "step", SINGA_INT64,
                              DRAW_FROM(trial, steps));
    draw_update(trial, &drawn, 2);
    parameters.count = drawn.count;

    for (int index = 0; !drawn.skipped && index < drawn.count; index++) {
        for (int64_t position = 0; position < drawn.call.outputs[index]->count; position++)
            expect_adam(&parameters, &drawn, step, index, position);
    }
    submit(trial, &drawn.call);
}
