/* RECURRENT and RECURRENT_GRADIENT. The reference follows one sequence at a time. */
#include "trial.h"

#include <string.h>

enum { TIMES, BATCH, INPUTS, WIDTH, SIZE_COUNT };
enum { MOST_GATES = 4 };

/* What one unit works out at one time. */
typedef struct unit {
    number gates[MOST_GATES]; /* i, f, g, o; or r, z, n; or a plain cell's sum */
    number inner;             /* an LSTM's tanh(c), or the hidden part of a GRU's n */
    number old_c;
} unit;

typedef struct layer {
    singa_recurrent_parameters parameters;
    singa_dtype dtype;
    int64_t sizes[SIZE_COUNT];
    int gates;
    request forward;
    unit *units;   /* [T, B, H] */
    number *old_h; /* [T, B, H] */
    /* The gradients of the two products, [T, B, G H] */
    number *from_input;
    number *from_hidden;
} layer;

static void draw_layer_sizes(conform_trial *trial, layer *drawn)
{
    /* Products in the forward pass. */
    enum { SMALL_BUDGET = 40000, LARGE_BUDGET = 1500000 };
    int64_t budget = trial->large ? LARGE_BUDGET : SMALL_BUDGET;
    int64_t *sizes = drawn->sizes;
    int64_t work = 0;
    do {
        sizes[TIMES] = draw_size(trial, 10);
        sizes[BATCH] = draw_size(trial, 65);
        sizes[INPUTS] = draw_width(trial, 65);
        sizes[WIDTH] = draw_width(trial, 129);
        /* A gate costs the reference about as much as 32 products. */
        work = sizes[TIMES] * sizes[BATCH] * drawn->gates * sizes[WIDTH] *
               (sizes[INPUTS] + sizes[WIDTH] + 32);
    } while (work > budget || (trial->large && work < budget / 4));
    if (trial->empty)
        sizes[draw_between(trial, 0, SIZE_COUNT - 1)] = 0;
}

/* A row's magnitudes add up to about 1, or the bounds on errors would multiply with each time. */
static void shrink(operand *weight)
{
    int exponent = -ilogb((double)weight->form.shape.sizes[1] + 1);
    for (int64_t position = 0; position < weight->count; position++)
        weight->values[position].real = ldexp(weight->values[position].real, exponent + 1);
    settle(weight);
}

static form like(const operand *model, const char *name)
{
    return (form){name, model->form.dtype, model->form.shape, .order = model->form.order};
}

/* c comes last among the operands, so this shortens their lists. */
static bool lacks_c(const layer *drawn)
{
    return drawn->parameters.cell != SINGA_CELL_LSTM;
}

/* All but the lengths. */
static void draw_operands(conform_trial *trial, layer *drawn)
{
    static const char *const inputs[] = {
        "x", "input weight", "hidden weight", "input bias", "hidden bias", "h", "c"};
    static const char *const outputs[] = {"y", "last h", "last c"};
    const int64_t *sizes = drawn->sizes;
    int64_t rows = drawn->gates * sizes[WIDTH];
    singa_shape state = SINGA_SHAPE(sizes[BATCH], sizes[WIDTH]);
    const singa_shape shapes[] = {SINGA_SHAPE(sizes[TIMES], sizes[BATCH], sizes[INPUTS]),
                                  SINGA_SHAPE(rows, sizes[INPUTS]),
                                  SINGA_SHAPE(rows, sizes[WIDTH]),
                                  SINGA_SHAPE(rows),
                                  SINGA_SHAPE(rows),
                                  state,
                                  state};
    singa_shape sequence = SINGA_SHAPE(sizes[TIMES], sizes[BATCH], sizes[WIDTH]);
    axis_order order = one_in(trial, 2) ? BATCH_MAJOR : ROW_MAJOR;
    request *call = &drawn->forward;
    for (size_t slot = 0; slot < LENGTH(inputs) - lacks_c(drawn); slot++)
        call->inputs[slot] = draw_input(trial, (form){inputs[slot], drawn->dtype, shapes[slot],
                                                      .order = slot ? ROW_MAJOR : order});
    for (size_t slot = 0; slot < LENGTH(outputs) - lacks_c(drawn); slot++)
        call->outputs[slot] =
            draw_output(trial, (form){outputs[slot], drawn->dtype, slot ? state : sequence,
                                      .order = slot ? ROW_MAJOR : order});
    shrink(call->inputs[SINGA_RECURRENT_HIDDEN_WEIGHT]);
}

static void draw_layer(conform_trial *trial, layer *drawn)
{
    static const char *const names[] = {[SINGA_CELL_TANH] = "tanh",
                                        [SINGA_CELL_RELU] = "relu",
                                        [SINGA_CELL_LSTM] = "lstm",
                                        [SINGA_CELL_GRU] = "gru"};
    singa_cell cell = drawn->parameters.cell = (singa_cell)(trial->number % LENGTH(names));
    drawn->parameters.reverse = trial->number / 4 % 2;
    describe(trial, "%s%s", names[cell], drawn->parameters.reverse ? ", reverse" : "");
    drawn->gates = singa_cell_gates(cell);
    drawn->dtype = draw_float_dtype(trial);
    draw_layer_sizes(trial, drawn);

    const int64_t *sizes = drawn->sizes;
    request *call = &drawn->forward;
    *call = (request){REQUEST(SINGA_OP_RECURRENT, drawn->parameters)};
    draw_operands(trial, drawn);
    if (trial->number / 8 % 2) {
        operand *lengths = call->inputs[SINGA_RECURRENT_LENGTHS] =
            draw_input(trial, (form){"lengths", SINGA_INT64, .shape = SINGA_SHAPE(sizes[BATCH])});
        refill(trial, lengths, 0, (double)sizes[TIMES] + 2);
    }
}

static const number *values_of(const layer *drawn, int slot)
{
    return drawn->forward.inputs[slot]->values;
}

static int64_t length_of(const layer *drawn, int64_t sequence)
{
    const operand *lengths = drawn->forward.inputs[SINGA_RECURRENT_LENGTHS];
    bool shorter = lengths && lengths->values[sequence].whole < drawn->sizes[TIMES];
    return shorter ? lengths->values[sequence].whole : drawn->sizes[TIMES];
}

/* The row of [T B, ...] that a sequence reads at a step. */
static int64_t row_at(const layer *drawn, int64_t sequence, int64_t step)
{
    int64_t time = drawn->parameters.reverse ? length_of(drawn, sequence) - 1 - step : step;
    return time * drawn->sizes[BATCH] + sequence;
}

/* A kernel may get either function from one exponential, so the roundings are absolute. */
static number squash(const layer *drawn, number operand_value, bool sigmoid)
{
    enum { ROUNDINGS = 4 };
    double x = operand_value.real;
    double y = sigmoid ? 1 / (1 + exp(-x)) : tanh(x);
    double slope = (sigmoid ? y * (1 - y) : 1 - y * y) + operand_value.error;
    return within(y, slope * operand_value.error + ROUNDINGS * epsilon_of(drawn->dtype),
                  drawn->dtype);
}

static number project(const layer *drawn, const number *vector, int weight, int bias, int64_t row)
{
    int64_t length = drawn->forward.inputs[weight]->form.shape.sizes[1];
    number product =
        dot(vector, 1, values_of(drawn, weight) + row * length, 1, length, drawn->dtype);
    return plus(product, values_of(drawn, bias)[row], drawn->dtype);
}

/* Returns the unit's new h, and updates an LSTM's c. */
static number run_unit(const layer *drawn, int64_t row, int64_t column, number *c)
{
    singa_dtype dtype = drawn->dtype;
    int64_t width = drawn->sizes[WIDTH];
    const number *x = values_of(drawn, SINGA_RECURRENT_X) + row * drawn->sizes[INPUTS];
    const number *h = drawn->old_h + row * width;
    unit *own = &drawn->units[row * width + column];
    number *gates = own->gates;
    number from_input = {0};
    for (int gate = 0; gate < drawn->gates; gate++) {
        from_input = project(drawn, x, SINGA_RECURRENT_INPUT_WEIGHT, SINGA_RECURRENT_INPUT_BIAS,
                             gate * width + column);
        own->inner = project(drawn, h, SINGA_RECURRENT_HIDDEN_WEIGHT, SINGA_RECURRENT_HIDDEN_BIAS,
                             gate * width + column);
        gates[gate] = plus(from_input, own->inner, dtype);
        if (drawn->gates > 1)
            gates[gate] = squash(drawn, gates[gate], gate != 2);
    }
    switch (drawn->parameters.cell) {
    case SINGA_CELL_LSTM:
        own->old_c = *c;
        *c = plus(times(gates[1], *c, dtype), times(gates[0], gates[2], dtype), dtype);
        own->inner = squash(drawn, *c, false);
        return times(gates[3], own->inner, dtype);
    case SINGA_CELL_GRU:
        gates[2] =
            squash(drawn, plus(from_input, times(gates[0], own->inner, dtype), dtype), false);
        return plus(times(minus(exactly(1), gates[1], dtype), gates[2], dtype),
                    times(gates[1], h[column], dtype), dtype);
    case SINGA_CELL_TANH:
        return squash(drawn, gates[0], false);
    default:
        return within(gates[0].real < 0 ? 0 : gates[0].real, gates[0].error, dtype);
    }
}

/* Starts an output's row from an input's, and returns it. NULL if the cell has no such operand. */
static number *begin_state(const layer *drawn, operand *output, const operand *input,
                           int64_t sequence)
{
    if (!output)
        return NULL;
    int64_t first = sequence * drawn->sizes[WIDTH];
    for (int64_t position = first; position < first + drawn->sizes[WIDTH]; position++)
        output->expected[position] = with_either_zero(input->values[position]);
    return output->expected + first;
}

static void run_sequence(const layer *drawn, int64_t sequence)
{
    const request *call = &drawn->forward;
    int64_t width = drawn->sizes[WIDTH];
    number *h = begin_state(drawn, call->outputs[1], call->inputs[SINGA_RECURRENT_H], sequence);
    number *c = begin_state(drawn, call->outputs[2], call->inputs[SINGA_RECURRENT_C], sequence);
    for (int64_t step = 0; step < length_of(drawn, sequence); step++) {
        int64_t row = row_at(drawn, sequence, step);
        for (int64_t column = 0; column < width; column++)
            drawn->old_h[row * width + column] = as_factor(h[column], drawn->dtype);
        for (int64_t column = 0; column < width; column++)
            h[column] = run_unit(drawn, row, column, c ? &c[column] : &(number){0});
        memcpy(call->outputs[0]->expected + row * width, h, (size_t)width * sizeof *h);
    }
}

static bool submit_forward(conform_trial *trial, layer *drawn, bool keep_state)
{
    operand *y = drawn->forward.outputs[0];
    drawn->units = allocate(trial, y->count, sizeof *drawn->units);
    drawn->old_h = allocate(trial, y->count, sizeof *drawn->old_h);
    for (int64_t position = 0; position < y->count; position++)
        y->expected[position] = with_either_zero(exactly(0));
    for (int64_t sequence = 0; sequence < drawn->sizes[BATCH]; sequence++)
        run_sequence(drawn, sequence);
    drawn->forward.keep_state = keep_state;
    return submit(trial, &drawn->forward);
}

void check_recurrent(conform_trial *trial)
{
    layer drawn = {0};
    draw_layer(trial, &drawn);
    if (!drawn.forward.inputs[SINGA_RECURRENT_LENGTHS])
        plant_nan(trial, drawn.forward.inputs[SINGA_RECURRENT_X]);
    submit_forward(trial, &drawn, one_in(trial, 2));
}

static number through_sigmoid(number g, number y, singa_dtype dtype)
{
    return times(g, times(y, minus(exactly(1), y, dtype), dtype), dtype);
}

static number through_tanh(number g, number y, singa_dtype dtype)
{
    return times(g, minus(exactly(1), times(y, y, dtype), dtype), dtype);
}

/* Rounding may put a sum near 0 on either side of the kink. */
static number through_relu(number g, number sum_value, number y)
{
    number passed = sum_value.real > 0 ? g : exactly(0);
    if (fabs(sum_value.real) <= y.error)
        passed.error = fabs(g.real) + g.error;
    return passed;
}

/* Takes the gradients of a unit's new h and c. Leaves those of its gates, and of its old state by
 * the paths that avoid the hidden weight. */
static void differentiate_unit(const layer *drawn, int64_t position, number y, number *dh,
                               number *dc)
{
    singa_dtype dtype = drawn->dtype;
    const unit *own = &drawn->units[position];
    const number *gates = own->gates;
    number parts[MOST_GATES] = {0};
    number g = *dh;
    *dh = exactly(0);
    switch (drawn->parameters.cell) {
    case SINGA_CELL_LSTM:
        *dc = plus(*dc, through_tanh(times(g, gates[3], dtype), own->inner, dtype), dtype);
        parts[0] = through_sigmoid(times(*dc, gates[2], dtype), gates[0], dtype);
        parts[1] = through_sigmoid(times(*dc, own->old_c, dtype), gates[1], dtype);
        parts[2] = through_tanh(times(*dc, gates[0], dtype), gates[2], dtype);
        parts[3] = through_sigmoid(times(g, own->inner, dtype), gates[3], dtype);
        *dc = times(*dc, gates[1], dtype);
        break;
    case SINGA_CELL_GRU:
        parts[2] =
            through_tanh(times(g, minus(exactly(1), gates[1], dtype), dtype), gates[2], dtype);
        parts[1] = through_sigmoid(times(g, minus(drawn->old_h[position], gates[2], dtype), dtype),
                                   gates[1], dtype);
        parts[0] = through_sigmoid(times(parts[2], own->inner, dtype), gates[0], dtype);
        *dh = times(g, gates[1], dtype);
        break;
    case SINGA_CELL_TANH:
        parts[0] = through_tanh(g, y, dtype);
        break;
    default:
        parts[0] = through_relu(g, gates[0], y);
    }
    int64_t width = drawn->sizes[WIDTH];
    for (int gate = 0; gate < drawn->gates; gate++) {
        int64_t place = (position / width * drawn->gates + gate) * width + position % width;
        bool reset = drawn->parameters.cell == SINGA_CELL_GRU && gate == 2;
        drawn->from_input[place] = as_factor(parts[gate], dtype);
        drawn->from_hidden[place] =
            as_factor(reset ? times(parts[gate], gates[0], dtype) : parts[gate], dtype);
    }
}

static void differentiate_sequence(const layer *drawn, const request *call, int64_t sequence)
{
    int64_t width = drawn->sizes[WIDTH];
    int64_t rows = drawn->gates * width;
    const number *y = call->inputs[SINGA_RECURRENT_Y]->values;
    const number *dy = call->inputs[SINGA_RECURRENT_DY]->values;
    const number *weight = values_of(drawn, SINGA_RECURRENT_HIDDEN_WEIGHT);
    number *dh = begin_state(drawn, call->outputs[SINGA_RECURRENT_H],
                             call->inputs[SINGA_RECURRENT_DH], sequence);
    number *dc = begin_state(drawn, call->outputs[SINGA_RECURRENT_C],
                             call->inputs[SINGA_RECURRENT_DC], sequence);
    for (int64_t step = length_of(drawn, sequence) - 1; step >= 0; step--) {
        int64_t row = row_at(drawn, sequence, step);
        for (int64_t column = 0; column < width; column++) {
            int64_t position = row * width + column;
            /* A kernel may read the old h from y, which has been rounded. */
            if (step > 0)
                drawn->old_h[position] = y[row_at(drawn, sequence, step - 1) * width + column];
            dh[column] = plus(dh[column], dy[position], drawn->dtype);
            differentiate_unit(drawn, position, y[position], &dh[column],
                               dc ? &dc[column] : &(number){0});
        }
        for (int64_t column = 0; column < width; column++) {
            number product =
                dot(drawn->from_hidden + row * rows, 1, weight + column, width, rows, drawn->dtype);
            dh[column] = plus(dh[column], product, drawn->dtype);
        }
    }
}

/* For the product `vectors` weight^T + bias, whose gradient is g. */
static void expect_weight_gradients(const layer *drawn, const number *g, const number *vectors,
                                    operand *dweight, operand *dbias)
{
    int64_t count = drawn->sizes[TIMES] * drawn->sizes[BATCH];
    int64_t rows = dbias->count;
    int64_t columns = dweight->form.shape.sizes[1];
    number one = exactly(1);
    for (int64_t row = 0; row < rows; row++) {
        dbias->expected[row] = dot(g + row, rows, &one, 0, count, drawn->dtype);
        for (int64_t column = 0; column < columns; column++)
            dweight->expected[row * columns + column] =
                dot(g + row, rows, vectors + column, columns, count, drawn->dtype);
    }
}

static void expect_gradients(conform_trial *trial, layer *drawn, const request *call)
{
    operand *const *outputs = call->outputs;
    int64_t rows = drawn->gates * drawn->sizes[WIDTH];
    int64_t count = drawn->sizes[TIMES] * drawn->sizes[BATCH] * rows;
    drawn->from_input = allocate(trial, count, sizeof(number));
    drawn->from_hidden = allocate(trial, count, sizeof(number));
    for (int64_t sequence = 0; sequence < drawn->sizes[BATCH]; sequence++)
        differentiate_sequence(drawn, call, sequence);

    int64_t inputs = drawn->sizes[INPUTS];
    const number *weight = values_of(drawn, SINGA_RECURRENT_INPUT_WEIGHT);
    for (int64_t position = 0; position < outputs[SINGA_RECURRENT_X]->count; position++)
        outputs[SINGA_RECURRENT_X]->expected[position] =
            dot(drawn->from_input + position / inputs * rows, 1, weight + position % inputs, inputs,
                rows, drawn->dtype);
    expect_weight_gradients(drawn, drawn->from_input, values_of(drawn, SINGA_RECURRENT_X),
                            outputs[SINGA_RECURRENT_INPUT_WEIGHT],
                            outputs[SINGA_RECURRENT_INPUT_BIAS]);
    expect_weight_gradients(drawn, drawn->from_hidden, drawn->old_h,
                            outputs[SINGA_RECURRENT_HIDDEN_WEIGHT],
                            outputs[SINGA_RECURRENT_HIDDEN_BIAS]);
}

void check_recurrent_gradient(conform_trial *trial)
{
    static const char *const given[] = {"dy", "d(last h)", "d(last c)"};
    static const char *const wanted[] = {
        "dx", "d(input weight)", "d(hidden weight)", "d(input bias)", "d(hidden bias)", "dh", "dc"};
    layer drawn = {0};
    draw_layer(trial, &drawn);
    if (!submit_forward(trial, &drawn, true))
        return;

    const request *forward = &drawn.forward;
    request call = *forward;
    call.op = SINGA_OP_RECURRENT_GRADIENT;
    call.keep_state = false;
    call.inputs[SINGA_RECURRENT_Y] = feed_back(trial, forward->outputs[0]);
    for (size_t slot = 0; slot < LENGTH(given) - lacks_c(&drawn); slot++)
        call.inputs[SINGA_RECURRENT_DY + slot] =
            draw_input(trial, like(forward->outputs[slot], given[slot]));
    for (size_t slot = 0; slot < LENGTH(wanted) - lacks_c(&drawn); slot++)
        call.outputs[slot] = draw_output(trial, like(forward->inputs[slot], wanted[slot]));
    expect_gradients(trial, &drawn, &call);
    submit(trial, &call);
}
