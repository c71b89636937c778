/* One direction of a recurrent layer, and its gradient: the checks and the public function. */
#include "ops/recurrent.h"

static const char *const roles[] = {"the input",      "the input weight", "the hidden weight",
                                    "the input bias", "the hidden bias",  "the state h",
                                    "the state c"};

static bool has_cell_state(const struct call *call)
{
    return call->parameters.recurrent.cell == SINGA_CELL_LSTM;
}

static bool expect_cell_state(const struct call *call, const singa_tensor *c)
{
    return !!c == has_cell_state(call) ||
           call_fail(call, "an LSTM has a state c, and no other cell");
}

/* Gives the shapes of y and h. */
static bool expect_layer(const struct call *call, singa_shape *sequence, singa_shape *state)
{
    singa_cell cell = call->parameters.recurrent.cell;
    const singa_tensor *x = call->inputs[SINGA_RECURRENT_X];
    const singa_tensor *hidden_weight = call->inputs[SINGA_RECURRENT_HIDDEN_WEIGHT];
    if ((unsigned)cell > SINGA_CELL_GRU)
        return call_fail(call, "%d is not a kind of cell", (int)cell);
    if (!expect_rank(call, x, roles[SINGA_RECURRENT_X], 3) ||
        !expect_float(call, x, roles[SINGA_RECURRENT_X]) ||
        !expect_rank(call, hidden_weight, roles[SINGA_RECURRENT_HIDDEN_WEIGHT], 2) ||
        !expect_cell_state(call, call->inputs[SINGA_RECURRENT_C]))
        return false;

    int64_t batch = size_of(x, 1);
    int64_t width = size_of(hidden_weight, 1);
    int64_t gates = singa_cell_gates(cell) * width;
    *sequence = SINGA_SHAPE(size_of(x, 0), batch, width);
    *state = SINGA_SHAPE(batch, width);
    const singa_shape shapes[] = {shape_of(x),
                                  SINGA_SHAPE(gates, size_of(x, 2)),
                                  SINGA_SHAPE(gates, width),
                                  SINGA_SHAPE(gates),
                                  SINGA_SHAPE(gates),
                                  *state,
                                  *state};
    for (size_t slot = 0; slot < COUNT_OF(shapes); slot++)
        if (!expect_operand(call, call->inputs[slot], roles[slot], dtype_of(x), shapes[slot]))
            return false;
    return expect_operand(call, call->inputs[SINGA_RECURRENT_LENGTHS], "the lengths", SINGA_INT64,
                          SINGA_SHAPE(batch));
}

/* Batch-major if x is, so that a batch-first model's next layer needs no copy. */
static bool expect_sequence_output(struct call *call, singa_shape shape)
{
    const struct view *x = &call->inputs[SINGA_RECURRENT_X]->view;
    bool batch_major = x->strides[1] > x->strides[0];
    struct view model = {.shape = shape, .strides = {batch_major ? 2 : 4, 3, 1}};
    return check_layout(call->scope, call->name, x->dtype, shape) &&
           expect_output_like(call, 0, x->dtype, &model);
}

static bool expect_cell_output(struct call *call, int slot, singa_shape shape)
{
    if (!has_cell_state(call))
        return expect_cell_state(call, call->outputs[slot]);
    return expect_output(call, slot, dtype_of(call->inputs[0]), shape, ROW_MAJOR);
}

static bool check_recurrent(struct call *call)
{
    singa_shape sequence;
    singa_shape state;
    return expect_layer(call, &sequence, &state) && expect_sequence_output(call, sequence) &&
           expect_output(call, 1, dtype_of(call->inputs[0]), state, ROW_MAJOR) &&
           expect_cell_output(call, 2, state);
}

static bool check_gradient(struct call *call)
{
    singa_tensor *const *inputs = call->inputs;
    singa_dtype dtype = dtype_of(inputs[SINGA_RECURRENT_X]);
    singa_shape sequence;
    singa_shape state;
    if (!expect_layer(call, &sequence, &state) ||
        !expect_cell_state(call, inputs[SINGA_RECURRENT_DC]) ||
        !expect_operand(call, inputs[SINGA_RECURRENT_Y], "y", dtype, sequence) ||
        !expect_operand(call, inputs[SINGA_RECURRENT_DY], "y's gradient", dtype, sequence) ||
        !expect_operand(call, inputs[SINGA_RECURRENT_DH], "h's gradient", dtype, state) ||
        !expect_operand(call, inputs[SINGA_RECURRENT_DC], "c's gradient", dtype, state) ||
        !expect_sequence_output(call, shape_of(inputs[SINGA_RECURRENT_X])))
        return false;
    for (int slot = SINGA_RECURRENT_INPUT_WEIGHT; slot <= SINGA_RECURRENT_H; slot++)
        if (!expect_output(call, slot, dtype, shape_of(inputs[slot]), ROW_MAJOR))
            return false;
    return expect_cell_output(call, SINGA_RECURRENT_C, state);
}

#define OPTIONAL_INPUTS (SLOT(SINGA_RECURRENT_C) | SLOT(SINGA_RECURRENT_LENGTHS))

const struct op_definition op_recurrent = {
    .name = "recurrent",
    .parameter_size = sizeof(singa_recurrent_parameters),
    .input_count = SINGA_RECURRENT_LENGTHS + 1,
    .output_count = 3,
    .optional_inputs = OPTIONAL_INPUTS,
    .saves_state = true,
    .check = check_recurrent,
    .decompose = decompose_recurrent,
};

const struct op_definition op_recurrent_gradient = {
    .name = "recurrent_gradient",
    .parameter_size = sizeof(singa_recurrent_parameters),
    .input_count = SINGA_RECURRENT_DC + 1,
    .output_count = SINGA_RECURRENT_C + 1,
    .optional_inputs = OPTIONAL_INPUTS | SLOT(SINGA_RECURRENT_DC),
    .reads_state = true,
    .check = check_gradient,
    .decompose = decompose_recurrent_gradient,
};

static singa_tensor *given_or_zeros(singa_scope *scope, singa_tensor *given, const singa_tensor *x,
                                    singa_shape shape)
{
    return given ? autocast(scope, given) : singa_zeros(scope, singa_tensor_dtype(x), shape);
}

singa_tensor *singa_recurrent(singa_scope *scope, singa_tensor *x, singa_tensor *input_weight,
                              singa_tensor *hidden_weight, singa_tensor *state[2],
                              const singa_recurrent_options *options)
{
    singa_recurrent_options chosen = SINGA_RECURRENT_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    singa_tensor *lengths = chosen.lengths ? as_index(scope, "recurrent", chosen.lengths) : NULL;
    x = autocast(scope, x);
    /* Padding may hold anything, and a NaN there would reach the weights' gradients. */
    if (singa_tensor_rank(x) == 3 && singa_tensor_rank(lengths) == 1 &&
        singa_tensor_size(lengths, 0) == singa_tensor_size(x, 1))
        x = singa_where(scope, active_times(scope, lengths, singa_tensor_size(x, 0)), x,
                        singa_scalar(scope, 0));

    singa_shape bias = SINGA_SHAPE(singa_tensor_size(hidden_weight, 0));
    singa_shape hidden = SINGA_SHAPE(singa_tensor_size(x, 1), singa_tensor_size(hidden_weight, 1));
    singa_tensor *inputs[SINGA_RECURRENT_LENGTHS + 1] = {x};
    inputs[SINGA_RECURRENT_INPUT_WEIGHT] = autocast(scope, input_weight);
    inputs[SINGA_RECURRENT_HIDDEN_WEIGHT] = autocast(scope, hidden_weight);
    inputs[SINGA_RECURRENT_INPUT_BIAS] = given_or_zeros(scope, chosen.input_bias, x, bias);
    inputs[SINGA_RECURRENT_HIDDEN_BIAS] = given_or_zeros(scope, chosen.hidden_bias, x, bias);
    inputs[SINGA_RECURRENT_H] = given_or_zeros(scope, state ? state[0] : NULL, x, hidden);
    if (chosen.cell == SINGA_CELL_LSTM)
        inputs[SINGA_RECURRENT_C] = given_or_zeros(scope, state ? state[1] : NULL, x, hidden);
    inputs[SINGA_RECURRENT_LENGTHS] = lengths;

    singa_recurrent_parameters parameters = {.cell = chosen.cell, .reverse = chosen.reverse};
    singa_tensor *outputs[3] = {0};
    apply_many(scope, SINGA_OP_RECURRENT, &parameters, inputs, COUNT_OF(inputs), outputs, 3);
    if (state) {
        state[0] = outputs[1];
        state[1] = outputs[2];
    }
    return outputs[0];
}
