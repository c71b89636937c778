/* The epilogue of products, convolutions and norms. Each bit of the case's number turns on one
 * part, so that 16 cases in a row cover every combination. */
#include "trial.h"

enum { WITH_BIAS = 1, WITH_RESIDUAL = 2, WITH_GATE = 4, WITH_ACTIVATION = 8, BARE = 48 };

/* One run of 16 in four has no epilogue, which is all that a plugin with base ops takes. */
static bool has_part(const conform_trial *trial, int part)
{
    return (trial->number & BARE) != BARE && (trial->number & part);
}

bool epilogue_has_bias(const conform_trial *trial)
{
    return has_part(trial, WITH_BIAS);
}

static singa_function draw_activation(conform_trial *trial)
{
    if (!has_part(trial, WITH_ACTIVATION))
        return SINGA_FN_NONE;
    const function_traits *drawn = traits_of(SINGA_FN_RELU);
    if (one_in(trial, trial->plain ? 6 : 3)) {
        do
            drawn = &DRAW_FROM(trial, functions);
        while (!drawn->unary || !drawn->smooth);
    }
    describe(trial, "; then %s", singa_function_name(drawn->function));
    return drawn->function;
}

singa_function draw_epilogue(conform_trial *trial, request *call, form result)
{
    form part = result;
    if (has_part(trial, WITH_GATE)) {
        part.name = "gate";
        call->inputs[SINGA_INPUT_GATE] = draw_input(trial, part);
        sprinkle(trial, call->inputs[SINGA_INPUT_GATE]);
    }
    if (has_part(trial, WITH_RESIDUAL)) {
        part.name = "residual";
        part.distinct = one_in(trial, 2);
        call->inputs[SINGA_INPUT_RESIDUAL] = draw_input(trial, part);
        sprinkle(trial, call->inputs[SINGA_INPUT_RESIDUAL]);
    }
    call->outputs[0] = part.distinct ? overwrite(trial, call->inputs[SINGA_INPUT_RESIDUAL])
                                     : draw_output(trial, result);
    return draw_activation(trial);
}

/* A kernel may start its sum from the addend, which then meets every rounding of the sum. */
static number add_to(number result, double addend, singa_dtype dtype)
{
    enum { ROUNDINGS = 4 };
    double magnitude = fabs(result.real) + fabs(addend);
    return within(result.real + addend, result.error + ROUNDINGS * epsilon_of(dtype) * magnitude,
                  dtype);
}

void expect_epilogue(const request *call, singa_function activation, int64_t position,
                     number result, const number *bias)
{
    const operand *residual = call->inputs[SINGA_INPUT_RESIDUAL];
    const operand *gate = call->inputs[SINGA_INPUT_GATE];
    singa_dtype dtype = singa_dtype_arithmetic(call->outputs[0]->form.dtype);
    if (bias)
        result = add_to(result, bias->real, dtype);
    if (residual)
        result = add_to(result, residual->values[position].real, dtype);
    if (activation != SINGA_FN_NONE)
        result = evaluate(activation, dtype, &result);
    if (gate && gate->values[position].real <= 0)
        result = with_either_zero(exactly(0));
    call->outputs[0]->expected[position] = result;
}
