/* RESPONSE_NORM and RESPONSE_NORM_GRADIENT. */
#include "trial.h"

typedef struct response {
    singa_response_norm_parameters parameters;
    singa_dtype dtype; /* of the arithmetic */
    operand *x;
    lines channels;
    number *base;    /* k + alpha / size * s */
    number *damping; /* base^-beta */
} response;

static form image_form(const response *drawn, const char *name)
{
    const form *x = &drawn->x->form;
    return (form){name, x->dtype, x->shape, .order = x->order};
}

/* The sum of a b over those of the channels from c - before to c + after that exist. */
static number sum_nearby(const response *drawn, const number *a, const number *b, int64_t position,
                         int64_t before, int64_t after)
{
    int64_t step = drawn->channels.step;
    int64_t channel = position / step % drawn->channels.length;
    sum products = {0};
    for (int64_t shift = -before; shift <= after; shift++)
        if (channel + shift >= 0 && channel + shift < drawn->channels.length)
            add_product(&products, a[position + shift * step], b[position + shift * step]);
    return total_of(products, drawn->dtype);
}

/* Half are AlexNet's parameters, for which libraries have a shortcut, on values large enough to
 * be damped by them. */
static response draw_response(conform_trial *trial)
{
    static const double betas[] = {0.75, 0.5, 1, 1.3};
    response drawn = {.parameters = {.size = 5, .alpha = 1e-4, .beta = 0.75, .k = 2}};
    singa_response_norm_parameters *norm = &drawn.parameters;
    bool is_usual = trial->plain || one_in(trial, 4);
    if (!is_usual) {
        norm->size = draw_between(trial, 1, 9);
        norm->alpha = draw_real(trial, 0.1, 3);
        norm->beta = DRAW_FROM(trial, betas);
        norm->k = draw_real(trial, 0.5, 2);
    }
    describe(trial, "size %d, alpha %g, beta %g, k %g", (int)norm->size, norm->alpha, norm->beta,
             norm->k);
    form wanted = {"x", draw_float_dtype(trial), .distinct = false};
    wanted.shape = draw_shape(trial, 2, 5);
    wanted.order = unusual(trial, 4) ? ROW_MAJOR : CHANNELS_LAST;
    drawn.dtype = singa_dtype_arithmetic(wanted.dtype);
    drawn.channels = lines_along(wanted.shape, 1);
    drawn.x = draw_input(trial, wanted);
    if (is_usual)
        refill(trial, drawn.x, -200, 200);
    return drawn;
}

static bool submit_forward(conform_trial *trial, response *drawn, request *call)
{
    const singa_response_norm_parameters *norm = &drawn->parameters;
    singa_dtype dtype = drawn->dtype;
    const number *x = drawn->x->values;
    call->inputs[0] = drawn->x;
    operand *y = call->outputs[0] = draw_output(trial, image_form(drawn, "y"));
    drawn->base = allocate(trial, y->count, sizeof *drawn->base);
    drawn->damping = allocate(trial, y->count, sizeof *drawn->damping);
    number exponent = within(-norm->beta, epsilon_of(dtype) * norm->beta, dtype);
    for (int64_t position = 0; position < y->count; position++) {
        number energy = sum_nearby(drawn, x, x, position, norm->size / 2, (norm->size - 1) / 2);
        number scaled = times(energy, exactly(norm->alpha / (double)norm->size), dtype);
        number base = drawn->base[position] = plus(exactly(norm->k), scaled, dtype);
        drawn->damping[position] = evaluate(SINGA_FN_POW, dtype, (number[]){base, exponent});
        y->expected[position] = times(x[position], drawn->damping[position], dtype);
    }
    return submit(trial, call);
}

void check_response_norm(conform_trial *trial)
{
    response drawn = draw_response(trial);
    plant_nan(trial, drawn.x);
    submit_forward(trial, &drawn,
                   &(request){REQUEST(SINGA_OP_RESPONSE_NORM, drawn.parameters),
                              .keep_state = one_in(trial, 2)});
}

/* dx = dy damping - 2 alpha beta / size x t, where t sums dy y / base over the channels whose
 * windows hold this one. */
void check_response_norm_gradient(conform_trial *trial)
{
    response drawn = draw_response(trial);
    const singa_response_norm_parameters *norm = &drawn.parameters;
    request forward = {REQUEST(SINGA_OP_RESPONSE_NORM, *norm), .keep_state = true};
    if (!submit_forward(trial, &drawn, &forward))
        return;

    singa_dtype dtype = drawn.dtype;
    operand *dy = draw_input(trial, image_form(&drawn, "dy"));
    plant_nan(trial, dy);
    operand *dx = draw_output(trial, image_form(&drawn, "dx"));
    number *shares = allocate(trial, dx->count, sizeof *shares);
    for (int64_t position = 0; position < dx->count; position++)
        shares[position] =
            evaluate(SINGA_FN_DIV, dtype,
                     (number[]){forward.outputs[0]->expected[position], drawn.base[position]});
    number factor = exactly(2 * norm->alpha * norm->beta / (double)norm->size);
    for (int64_t position = 0; position < dx->count; position++) {
        number total =
            sum_nearby(&drawn, dy->values, shares, position, (norm->size - 1) / 2, norm->size / 2);
        number through_base = times(times(factor, drawn.x->values[position], dtype), total, dtype);
        number direct = times(dy->values[position], drawn.damping[position], dtype);
        dx->expected[position] = minus(direct, through_base, dtype);
    }
    submit(trial, &(request){REQUEST(SINGA_OP_RESPONSE_NORM_GRADIENT, *norm),
                             .inputs = {dy, drawn.x}, .outputs = {dx}, .state = forward.state});
}
