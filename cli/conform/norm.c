/* BATCH_NORM and BATCH_NORM_GRADIENT. */
#include "trial.h"

/* The roundings in a chain such as (x - mean) / sqrt(variance + epsilon) * weight. */
enum { ROUNDINGS = 4 };

typedef struct batch {
    singa_batch_norm_parameters parameters;
    operand *x;
    operand *weight;
    lines channels; /* each line has one value of every channel */
    number *mean;   /* the statistics that the op uses */
    number *variance;
} batch;

static form image_form(const batch *drawn, const char *name)
{
    const form *x = &drawn->x->form;
    return (form){name, x->dtype, x->shape, .order = x->order};
}

static form vector_form(const batch *drawn, const char *name)
{
    return (form){name, singa_dtype_arithmetic(drawn->x->form.dtype),
                  SINGA_SHAPE(drawn->channels.length), .distinct = true};
}

/* The variance may lose what rounding the mean costs, but not what cancellation would. */
static void measure(batch *drawn, int64_t channel)
{
    singa_dtype dtype = drawn->x->form.dtype;
    double count = (double)drawn->channels.count;
    sum values = {0};
    for (int64_t line = 0; line < drawn->channels.count; line++)
        add_term(&values,
                 drawn->x->values[position_in(drawn->channels, line, channel)].real / count);
    double variance = 0;
    for (int64_t line = 0; line < drawn->channels.count; line++) {
        double value = drawn->x->values[position_in(drawn->channels, line, channel)].real;
        variance += (value - values.total) * (value - values.total) / count;
    }
    number mean = total_of(values, dtype);
    double relative = ROUNDINGS * relative_sum_error(values.terms, dtype);
    drawn->mean[channel] = mean;
    drawn->variance[channel] =
        within(variance, relative * variance + mean.error * (sqrt(variance) + mean.error), dtype);
}

static batch draw_batch(conform_trial *trial, bool frozen)
{
    batch drawn = {.parameters = {.frozen = frozen, .epsilon = one_in(trial, 3) ? 0.1 : 1e-5}};
    describe(trial, "%s, epsilon %g", frozen ? "frozen" : "training", drawn.parameters.epsilon);
    trial->empty &= frozen;
    form wanted = {"x", draw_float_dtype(trial), .distinct = !frozen};
    do
        wanted.shape = draw_shape(trial, 2, 5);
    while (!frozen && lines_along(wanted.shape, 1).count < 2);
    wanted.order = unusual(trial, 6) ? ROW_MAJOR : CHANNELS_LAST;
    drawn.x = draw_input(trial, wanted);
    drawn.channels = lines_along(wanted.shape, 1);
    if (singa_dtype_size(wanted.dtype) > 2 && one_in(trial, 5)) {
        describe(trial, "; x is far from 0");
        refill(trial, drawn.x, 999, 1001);
    }
    drawn.weight = draw_input(trial, vector_form(&drawn, "weight"));
    return drawn;
}

/* As outputs, or as inputs that hold the batch's own or, when frozen, any others. */
static void draw_statistics(conform_trial *trial, batch *drawn, bool given, operand **slots)
{
    operand *(*draw)(conform_trial *, form) = given ? draw_input : draw_output;
    operand *mean = slots[0] = draw(trial, vector_form(drawn, "mean"));
    operand *variance = slots[1] = draw(trial, vector_form(drawn, "variance"));
    drawn->mean = given ? mean->values : mean->expected;
    drawn->variance = given ? variance->values : variance->expected;
    if (drawn->parameters.frozen) {
        refill(trial, variance, 0, 2);
        return;
    }
    for (int64_t channel = 0; channel < drawn->channels.length; channel++)
        measure(drawn, channel);
    if (given) {
        settle(mean);
        settle(variance);
    }
}

static double inverse_deviation(const batch *drawn, int64_t channel)
{
    return 1 / sqrt(drawn->variance[channel].real + drawn->parameters.epsilon);
}

/* (x - mean) / deviation. Like PyTorch, a kernel may scale x and the mean before it subtracts. */
static number standardise(const batch *drawn, int64_t position, int64_t channel)
{
    singa_dtype dtype = drawn->x->form.dtype;
    double x = drawn->x->values[position].real;
    number mean = drawn->mean[channel];
    double inverse = inverse_deviation(drawn, channel);
    double result = (x - mean.real) * inverse;
    double shift = mean.error + ROUNDINGS * epsilon_of(dtype) * (fabs(x) + fabs(mean.real));
    double stretch = drawn->variance[channel].error * inverse * inverse;
    return within(result, shift * inverse + stretch * fabs(result), dtype);
}

void check_batch_norm(conform_trial *trial)
{
    bool frozen = one_in(trial, 3);
    batch drawn = draw_batch(trial, frozen);
    if (frozen || one_in(trial, 3))
        sprinkle(trial, drawn.x);
    operand *bias = draw_input(trial, vector_form(&drawn, "bias"));
    request call = {REQUEST(SINGA_OP_BATCH_NORM, drawn.parameters),
                    .inputs = {drawn.x, drawn.weight, bias}};
    drawn.parameters.activation = draw_epilogue(trial, &call, image_form(&drawn, "y"));
    draw_statistics(trial, &drawn, frozen,
                    frozen ? &call.inputs[SINGA_INPUT_MEAN] : &call.outputs[1]);

    for (int64_t position = 0; position < drawn.x->count; position++) {
        int64_t channel = position / drawn.channels.step % drawn.channels.length;
        double weight = drawn.weight->values[channel].real;
        number standard = standardise(&drawn, position, channel);
        number result =
            within(standard.real * weight, standard.error * fabs(weight), drawn.x->form.dtype);
        expect_epilogue(&call, drawn.parameters.activation, position, result,
                        &bias->values[channel]);
    }
    /* With an infinity among the values, a running mean gives NaN where a plain sum does not. */
    for (int64_t channel = 0; !frozen && channel < drawn.channels.length; channel++) {
        if (isinf(drawn.mean[channel].real))
            drawn.mean[channel] = anything();
    }
    submit(trial, &call);
}

static double gated_gradient(const request *call, int64_t position)
{
    const operand *gate = call->inputs[SINGA_INPUT_GRADIENT_GATE];
    return gate && gate->values[position].real <= 0 ? 0 : call->inputs[0]->values[position].real;
}

/* dx = weight / deviation * (dy - mean(dy) - standard * mean(dy * standard)).
 * Frozen statistics do not depend on x, which leaves only the first term. */
static void expect_channel_gradient(const batch *drawn, const request *call, int64_t channel)
{
    singa_dtype dtype = drawn->x->form.dtype;
    double rounding = ROUNDINGS * epsilon_of(dtype);
    double inverse = inverse_deviation(drawn, channel);
    sum plain = {0};
    sum weighted = {0};
    for (int64_t line = 0; line < drawn->channels.count; line++) {
        int64_t position = position_in(drawn->channels, line, channel);
        double dy = gated_gradient(call, position);
        add_term(&plain, dy);
        add_term(&weighted, dy * standardise(drawn, position, channel).real);
    }
    number dbias = total_of(plain, dtype);
    number dweight = total_of(weighted, dtype);
    dweight.error += rounding * weighted.magnitude;
    call->outputs[1]->expected[channel] = dweight;
    call->outputs[2]->expected[channel] = dbias;

    double scale = drawn->weight->values[channel].real * inverse;
    double share = drawn->parameters.frozen ? 0 : 1 / (double)drawn->channels.count;
    for (int64_t line = 0; line < drawn->channels.count; line++) {
        int64_t position = position_in(drawn->channels, line, channel);
        double dy = gated_gradient(call, position);
        number standard = standardise(drawn, position, channel);
        double result = dy - share * (dbias.real + standard.real * dweight.real);
        double error = rounding * (fabs(dy) + share * fabs(dbias.real)) +
                       share * (dbias.error + fabs(standard.real) * dweight.error +
                                standard.error * fabs(dweight.real));
        call->outputs[0]->expected[position] = within(scale * result, fabs(scale) * error, dtype);
    }
}

void check_batch_norm_gradient(conform_trial *trial)
{
    batch drawn = draw_batch(trial, trial->number % 3 == 2);
    request call = {REQUEST(SINGA_OP_BATCH_NORM_GRADIENT, drawn.parameters),
                    .inputs = {draw_input(trial, image_form(&drawn, "dy")), drawn.x, drawn.weight}};
    draw_statistics(trial, &drawn, true, &call.inputs[3]);
    if (!drawn.parameters.frozen)
        plant_nan(trial, call.inputs[0]);
    if (trial->number % 2) {
        call.inputs[SINGA_INPUT_GRADIENT_GATE] = draw_input(trial, image_form(&drawn, "gate"));
        sprinkle(trial, call.inputs[SINGA_INPUT_GRADIENT_GATE]);
    }
    call.outputs[0] = draw_output(trial, image_form(&drawn, "dx"));
    call.outputs[1] = draw_output(trial, vector_form(&drawn, "dweight"));
    call.outputs[2] = draw_output(trial, vector_form(&drawn, "dbias"));
    for (int64_t channel = 0; channel < drawn.channels.length; channel++)
        expect_channel_gradient(&drawn, &call, channel);
    submit(trial, &call);
}
