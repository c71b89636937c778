/* SOFTMAX, CROSS_ENTROPY and their gradients. */
#include "trial.h"

/* The roundings in an exponential or a logarithm, and in the steps around it. */
enum { ROUNDINGS = 6 };

static operand *draw_logits(conform_trial *trial, form wanted)
{
    static const double ranges[][2] = {{-1, 1}, {-10, 10}, {-100, 100}, {-1e4, 1e4}, {-205, -195}};
    operand *logits = draw_input(trial, wanted);
    const double *range = DRAW_FROM(trial, ranges);
    refill(trial, logits, range[0], range[1]);
    return logits;
}

/* Row-major, like the logits. The largest logit comes off first, so its size costs no accuracy. */
static number *softmax_of(conform_trial *trial, const operand *logits, int axis, bool logarithm)
{
    singa_dtype dtype = logits->form.dtype;
    lines along = lines_along(logits->form.shape, axis);
    number *results = allocate(trial, logits->count, sizeof *results);
    for (int64_t line = 0; line < along.count; line++) {
        double largest = -INFINITY;
        for (int64_t index = 0; index < along.length; index++)
            largest = fmax(largest, logits->values[position_in(along, line, index)].real);
        /* Wider, since repeated logits make the roundings of a running sum lean one way. */
        long double total = 0;
        for (int64_t index = 0; index < along.length; index++)
            total += exp(logits->values[position_in(along, line, index)].real - largest);
        double shared_error =
            relative_sum_error(along.length, dtype) + ROUNDINGS * epsilon_of(dtype);
        for (int64_t index = 0; index < along.length; index++) {
            int64_t position = position_in(along, line, index);
            double result = logits->values[position].real - largest - log((double)total);
            double error =
                shared_error + 2 * epsilon_of(dtype) * (isinf(result) ? 0 : fabs(result));
            results[position] = logarithm ? within(result, error, dtype)
                                          : within(exp(result), exp(result) * error, dtype);
        }
    }
    return results;
}

static singa_softmax_parameters draw_softmax(conform_trial *trial, form *wanted)
{
    wanted->dtype = draw_float_dtype(trial);
    wanted->shape = draw_shape(trial, 1, 4);
    int axis = one_in(trial, 2) ? wanted->shape.rank - 1 : draw_axis(trial, wanted->shape);
    bool logarithm = trial->number % 2;
    describe(trial, "%s along %d", logarithm ? "log softmax" : "softmax", axis);
    return (singa_softmax_parameters){axis, logarithm};
}

void check_softmax(conform_trial *trial)
{
    form wanted = {.name = "x"};
    singa_softmax_parameters parameters = draw_softmax(trial, &wanted);
    operand *x = draw_logits(trial, wanted);
    sprinkle(trial, x);
    wanted.name = "y";
    operand *y = draw_output(trial, wanted);
    y->expected = softmax_of(trial, x, parameters.axis, parameters.logarithm);
    submit(trial, &(request){REQUEST(SINGA_OP_SOFTMAX, parameters), .inputs = {x}, .outputs = {y}});
}

/* dx = y * (dy - sum(dy * y)), or with the logarithm dy - exp(y) * sum(dy). */
void check_softmax_gradient(conform_trial *trial)
{
    form wanted = {.name = "dy"};
    singa_softmax_parameters parameters = draw_softmax(trial, &wanted);
    operand *dy = draw_input(trial, wanted);
    plant_nan(trial, dy);
    operand *y = draw_logits(trial, (form){"y", wanted.dtype, wanted.shape, .distinct = true});
    y->values = softmax_of(trial, y, parameters.axis, parameters.logarithm);
    settle(y);
    wanted.name = "dx";
    operand *dx = draw_output(trial, wanted);

    lines along = lines_along(wanted.shape, parameters.axis);
    for (int64_t line = 0; line < along.count; line++) {
        sum terms = {0};
        for (int64_t index = 0; index < along.length; index++) {
            int64_t position = position_in(along, line, index);
            double factor = parameters.logarithm ? 1 : y->values[position].real;
            add_term(&terms, dy->values[position].real * factor);
        }
        number total = total_of(terms, wanted.dtype);
        for (int64_t index = 0; index < along.length; index++) {
            int64_t position = position_in(along, line, index);
            double given = y->values[position].real;
            double probability = parameters.logarithm ? exp(given) : given;
            double own = dy->values[position].real * (parameters.logarithm ? 1 : probability);
            double others = probability * total.real;
            double error = probability * total.error +
                           ROUNDINGS * epsilon_of(wanted.dtype) * (fabs(own) + fabs(others));
            dx->expected[position] = within(own - others, error, wanted.dtype);
        }
    }
    submit(trial, &(request){REQUEST(SINGA_OP_SOFTMAX_GRADIENT, parameters), .inputs = {dy, y},
                             .outputs = {dx}});
}

typedef struct classification {
    singa_cross_entropy_parameters parameters;
    int64_t rows;
    int64_t classes;
    operand *logits;
    operand *labels;
    form loss;
    bool faults;
} classification;

static classification draw_classification(conform_trial *trial)
{
    singa_dtype dtype = draw_float_dtype(trial);
    singa_shape shape = draw_shape(trial, 2, 2);
    if (shape.sizes[1] == 0)
        shape = SINGA_SHAPE(0, shape.sizes[0]);
    classification drawn = {.rows = shape.sizes[0], .classes = shape.sizes[1]};
    int64_t ignored = one_in(trial, 4) ? draw_between(trial, 0, drawn.classes - 1) : -100;
    drawn.parameters.ignored_label = ignored;
    describe(trial, "ignoring %d", (int)ignored);
    drawn.loss = (form){"loss", singa_dtype_arithmetic(dtype), .shape = SINGA_SHAPE(drawn.rows)};
    drawn.logits = draw_logits(trial, (form){"logits", dtype, .shape = shape});
    sprinkle(trial, drawn.logits);
    drawn.labels = draw_input(trial, (form){"label", SINGA_INT64, .shape = drawn.loss.shape});
    for (int64_t row = 0; row < drawn.rows; row++)
        drawn.labels->values[row] =
            integer(one_in(trial, 5) ? ignored : draw_between(trial, 0, drawn.classes - 1));
    settle(drawn.labels);
    drawn.faults = plant_bad_index(trial, drawn.labels, drawn.classes);
    return drawn;
}

void check_cross_entropy(conform_trial *trial)
{
    classification drawn = draw_classification(trial);
    operand *loss = draw_output(trial, drawn.loss);
    const number *logarithms = softmax_of(trial, drawn.logits, 1, true);
    for (int64_t row = 0; !drawn.faults && row < drawn.rows; row++) {
        int64_t label = drawn.labels->values[row].whole;
        number chosen = with_either_zero(exactly(0));
        if (label != drawn.parameters.ignored_label)
            chosen = logarithms[row * drawn.classes + label];
        loss->expected[row] = (number){.real = -chosen.real, .error = chosen.error};
    }
    submit(trial, &(request){REQUEST(SINGA_OP_CROSS_ENTROPY, drawn.parameters),
                             .inputs = {drawn.logits, drawn.labels}, .outputs = {loss},
                             .faults = drawn.faults});
}

/* dlogits = dloss * (softmax(row) - 1 at the label). */
void check_cross_entropy_gradient(conform_trial *trial)
{
    classification drawn = draw_classification(trial);
    singa_dtype dtype = drawn.logits->form.dtype;
    drawn.loss.name = "dloss";
    drawn.loss.broadcast = one_in(trial, 2);
    operand *dloss = draw_input(trial, drawn.loss);
    operand *dlogits =
        draw_output(trial, (form){"dlogits", dtype, .shape = drawn.logits->form.shape});
    const number *probabilities = softmax_of(trial, drawn.logits, 1, false);
    for (int64_t position = 0; position < dlogits->count; position++) {
        int64_t label = drawn.labels->values[position / drawn.classes].whole;
        double factor = dloss->values[position / drawn.classes].real;
        double target = position % drawn.classes == label;
        number probability = probabilities[position];
        double error = probability.error + 2 * epsilon_of(dtype) * target;
        dlogits->expected[position] =
            label == drawn.parameters.ignored_label
                ? with_either_zero(exactly(0))
                : within(factor * (probability.real - target), fabs(factor) * error, dtype);
    }
    submit(trial, &(request){REQUEST(SINGA_OP_CROSS_ENTROPY_GRADIENT, drawn.parameters),
                             .inputs = {dloss, drawn.logits, drawn.labels}, .outputs = {dlogits},
                             .faults = drawn.faults});
}
