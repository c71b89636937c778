/* LAYER_NORM and LAYER_NORM_GRADIENT. */
#include "trial.h"

typedef struct rows {
    singa_layer_norm_parameters parameters;
    singa_dtype dtype; /* of the arithmetic */
    int64_t count;
    int64_t length;
    operand *x;
    operand *weight;
    number *inverse;  /* 1 / deviation, for each row */
    number *standard; /* (x - mean) / deviation */
} rows;

static form matrix_form(const rows *drawn, const char *name)
{
    return (form){name, drawn->x->form.dtype, .shape = drawn->x->form.shape};
}

static form vector_form(const rows *drawn, const char *name)
{
    return (form){name, drawn->dtype, SINGA_SHAPE(drawn->length), .distinct = true};
}

static number mean_of(const rows *drawn, sum values)
{
    return times(total_of(values, drawn->dtype), exactly(1 / (double)drawn->length), drawn->dtype);
}

static void standardise_row(rows *drawn, int64_t row)
{
    singa_dtype dtype = drawn->dtype;
    const number *x = drawn->x->values + row * drawn->length;
    number *standard = drawn->standard + row * drawn->length;
    sum values = {0};
    for (int64_t column = 0; column < drawn->length && !drawn->parameters.rms; column++)
        add_term(&values, x[column].real);
    number mean = mean_of(drawn, values);
    sum squares = {0};
    for (int64_t column = 0; column < drawn->length; column++) {
        standard[column] = minus(x[column], mean, dtype);
        add_product(&squares, standard[column], standard[column]);
    }
    number variance = plus(mean_of(drawn, squares), exactly(drawn->parameters.epsilon), dtype);
    double inverse = 1 / sqrt(variance.real);
    double stretch = variance.error / variance.real + 2 * epsilon_of(dtype);
    drawn->inverse[row] = within(inverse, stretch * inverse, dtype);
    for (int64_t column = 0; column < drawn->length; column++)
        standard[column] = times(standard[column], drawn->inverse[row], dtype);
}

/* A NaN spoils its own row alone. */
static void draw_rows(conform_trial *trial, rows *drawn, bool with_nan)
{
    drawn->parameters.rms = one_in(trial, 3);
    drawn->parameters.epsilon = one_in(trial, 3) ? 0.1 : 1e-5;
    describe(trial, "%s, epsilon %g", drawn->parameters.rms ? "rms" : "centred",
             drawn->parameters.epsilon);
    form wanted = {"x", draw_float_dtype(trial), .distinct = false};
    wanted.shape = draw_shape(trial, 2, 2);
    drawn->dtype = singa_dtype_arithmetic(wanted.dtype);
    drawn->count = wanted.shape.sizes[0];
    drawn->length = wanted.shape.sizes[1];
    drawn->x = draw_input(trial, wanted);
    if (singa_dtype_size(wanted.dtype) > 2 && one_in(trial, 5)) {
        describe(trial, "; x is far from 0");
        refill(trial, drawn->x, 999, 1001);
    }
    if (with_nan)
        plant_nan(trial, drawn->x);
    drawn->weight = draw_input(trial, vector_form(drawn, "weight"));
    drawn->inverse = allocate(trial, drawn->count, sizeof *drawn->inverse);
    drawn->standard = allocate(trial, drawn->x->count, sizeof *drawn->standard);
    for (int64_t row = 0; row < drawn->count; row++)
        standardise_row(drawn, row);
}

static bool submit_forward(conform_trial *trial, const rows *drawn, request *call)
{
    call->inputs[0] = drawn->x;
    call->inputs[1] = drawn->weight;
    operand *bias = call->inputs[2] = draw_input(trial, vector_form(drawn, "bias"));
    operand *y = call->outputs[0] = draw_output(trial, matrix_form(drawn, "y"));
    for (int64_t position = 0; position < y->count; position++) {
        int64_t column = position % drawn->length;
        number scaled =
            times(drawn->standard[position], drawn->weight->values[column], drawn->dtype);
        y->expected[position] = plus(scaled, bias->values[column], drawn->dtype);
    }
    return submit(trial, call);
}

void check_layer_norm(conform_trial *trial)
{
    rows drawn = {0};
    draw_rows(trial, &drawn, true);
    submit_forward(
        trial, &drawn,
        &(request){REQUEST(SINGA_OP_LAYER_NORM, drawn.parameters), .keep_state = one_in(trial, 2)});
}

/* With g = dy weight: dx = (g - mean(g) - standard mean(g standard)) / deviation. */
static void expect_row_gradient(const rows *drawn, const request *call, int64_t row)
{
    singa_dtype dtype = drawn->dtype;
    int64_t first = row * drawn->length;
    const number *dy = call->inputs[0]->values + first;
    const number *standard = drawn->standard + first;
    sum plain = {0};
    sum weighted = {0};
    for (int64_t column = 0; column < drawn->length; column++) {
        number g = times(dy[column], drawn->weight->values[column], dtype);
        add_product(&plain, g, exactly(!drawn->parameters.rms));
        add_product(&weighted, g, standard[column]);
    }
    number shift = mean_of(drawn, plain);
    number slope = mean_of(drawn, weighted);
    for (int64_t column = 0; column < drawn->length; column++) {
        number g = times(dy[column], drawn->weight->values[column], dtype);
        number shared = plus(shift, times(standard[column], slope, dtype), dtype);
        expect_epilogue(call, drawn->parameters.activation, first + column,
                        times(minus(g, shared, dtype), drawn->inverse[row], dtype), NULL);
    }
}

static void expect_column_gradient(const rows *drawn, const request *call, int64_t column)
{
    sum dweight = {0};
    sum dbias = {0};
    for (int64_t position = column; position < drawn->x->count; position += drawn->length) {
        number dy = call->inputs[0]->values[position];
        add_product(&dweight, dy, drawn->standard[position]);
        add_term(&dbias, dy.real);
    }
    call->outputs[1]->expected[column] = total_of(dweight, drawn->dtype);
    call->outputs[2]->expected[column] = total_of(dbias, drawn->dtype);
}

void check_layer_norm_gradient(conform_trial *trial)
{
    rows drawn = {0};
    draw_rows(trial, &drawn, false);
    request forward = {REQUEST(SINGA_OP_LAYER_NORM, drawn.parameters), .keep_state = true};
    if (!submit_forward(trial, &drawn, &forward))
        return;

    request call = {REQUEST(SINGA_OP_LAYER_NORM_GRADIENT, drawn.parameters),
                    .inputs = {draw_input(trial, matrix_form(&drawn, "dy")), drawn.x, drawn.weight},
                    .state = forward.state};
    plant_nan(trial, call.inputs[0]);
    drawn.parameters.activation = draw_epilogue(trial, &call, matrix_form(&drawn, "dx"));
    call.outputs[1] = draw_output(trial, vector_form(&drawn, "dweight"));
    call.outputs[2] = draw_output(trial, vector_form(&drawn, "dbias"));
    for (int64_t row = 0; row < drawn.count; row++)
        expect_row_gradient(&drawn, &call, row);
    for (int64_t column = 0; column < drawn.length; column++)
        expect_column_gradient(&drawn, &call, column);
    submit(trial, &call);
}
