/* The kernels of sequence/ against the core's float64 decompositions, on sizes that cross their
 * blocks and their splits among threads. */
#include "harness.h"

#include <string.h>

enum { MOST_OPERANDS = 12 };

typedef struct result {
    singa_tensor *outputs[MOST_OPERANDS];
    singa_tensor *state;
} result;

static singa_tensor *noise(singa_shape shape, double bound)
{
    return tensor_of(shape, random_values(count_of(shape), -bound, bound));
}

static singa_tensor *integers(const int64_t *values, int64_t count)
{
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), values);
}

/* Errors are relative to the largest value, since long sums cancel. */
static void check_against(singa_tensor *actual, singa_tensor *expected, singa_op op, int slot)
{
    singa_tensor *error = singa_abs(scope, singa_sub(scope, actual, expected));
    double worst = singa_item(scope, singa_max(scope, error, SINGA_ALL_AXES, false));
    double largest =
        singa_item(scope, singa_max(scope, singa_abs(scope, expected), SINGA_ALL_AXES, false));
    CHECK_THAT(worst <= 1e-5 * largest, "output %d of %s, %s, is off by %g in %g", slot,
               singa_op_name(op), singa_format_shape(singa_tensor_shape(actual)).text, worst,
               largest);
}

/* Runs the call on the plugin's own kernel, and again in float64. */
static result compare(singa_call call, bool keep_state, singa_tensor *state)
{
    singa_tensor *wide_inputs[MOST_OPERANDS] = {0};
    singa_tensor *expected[MOST_OPERANDS] = {0};
    for (int slot = 0; slot < call.input_count; slot++) {
        singa_tensor *input = call.inputs[slot];
        bool narrow = input && singa_tensor_dtype(input) == SINGA_FLOAT32;
        wide_inputs[slot] = narrow ? singa_cast(scope, input, SINGA_FLOAT64) : input;
    }
    singa_call wide = call;
    wide.inputs = wide_inputs;
    wide.outputs = expected;
    singa_apply(scope, &wide);

    call.keep_state = keep_state;
    call.state = state;
    singa_scope_set_strict(scope, true);
    singa_apply(scope, &call);
    singa_scope_set_strict(scope, false);
    result done = {.state = call.state};
    for (int slot = 0; slot < call.output_count && CHECK_OK(scope); slot++) {
        done.outputs[slot] = call.outputs[slot];
        if (expected[slot])
            check_against(call.outputs[slot], expected[slot], call.op, slot);
    }
    return done;
}

typedef struct recurrent_case {
    int64_t times;
    int64_t batch;
    int64_t features;
    int64_t width;
    singa_cell cell;
    bool reverse;
    bool batch_major;
    bool lengths;
} recurrent_case;

static void check_recurrent_case(recurrent_case at)
{
    int64_t gates = singa_cell_gates(at.cell) * at.width;
    double bound = 1 / sqrt((double)at.width);
    bool lstm = at.cell == SINGA_CELL_LSTM;
    singa_shape state = SINGA_SHAPE(at.batch, at.width);
    int64_t *lengths = allocate(choices, at.batch, sizeof *lengths);
    for (int64_t sequence = 0; sequence < at.batch; sequence++)
        lengths[sequence] = at.times - sequence % (at.times + 1);
    singa_tensor *x =
        at.batch_major
            ? singa_transpose(scope, noise(SINGA_SHAPE(at.batch, at.times, at.features), 1), 0, 1)
            : noise(SINGA_SHAPE(at.times, at.batch, at.features), 1);
    singa_tensor *inputs[] = {x,
                              noise(SINGA_SHAPE(gates, at.features), bound),
                              noise(SINGA_SHAPE(gates, at.width), bound),
                              noise(SINGA_SHAPE(gates), 1),
                              noise(SINGA_SHAPE(gates), 1),
                              noise(state, 1),
                              lstm ? noise(state, 1) : NULL,
                              at.lengths ? integers(lengths, at.batch) : NULL};
    singa_recurrent_parameters parameters = {at.cell, at.reverse};
    singa_tensor *outputs[3] = {0};
    compare(CALL(SINGA_OP_RECURRENT, parameters, inputs, outputs), false, NULL);
    memset(outputs, 0, sizeof outputs);
    result forward = compare(CALL(SINGA_OP_RECURRENT, parameters, inputs, outputs), true, NULL);

    singa_tensor *gradient_inputs[SINGA_RECURRENT_DC + 1];
    memcpy(gradient_inputs, inputs, sizeof inputs);
    /* A row-major x has another order than the forward pass had. */
    if (at.reverse)
        gradient_inputs[SINGA_RECURRENT_X] = singa_contiguous(scope, x);
    gradient_inputs[SINGA_RECURRENT_Y] = forward.outputs[0];
    gradient_inputs[SINGA_RECURRENT_DY] = noise(SINGA_SHAPE(at.times, at.batch, at.width), 1);
    gradient_inputs[SINGA_RECURRENT_DH] = noise(state, 1);
    gradient_inputs[SINGA_RECURRENT_DC] = lstm ? noise(state, 1) : NULL;
    singa_tensor *gradients[SINGA_RECURRENT_C + 1] = {0};
    compare(CALL(SINGA_OP_RECURRENT_GRADIENT, parameters, gradient_inputs, gradients), false,
            forward.state);
    end_case();
}

static void recurrent_layers_match_their_decomposition(void)
{
    static const recurrent_case cases[] = {
        {3, 151, 5, 35, .cell = SINGA_CELL_LSTM, .batch_major = true, .lengths = true},
        {4, 9, 7, 70, .cell = SINGA_CELL_LSTM, .reverse = true, .batch_major = true,
         .lengths = true},
        {3, 1, 6, 133, .cell = SINGA_CELL_LSTM},
        {3, 5, 330, 99, .cell = SINGA_CELL_GRU, .reverse = true, .lengths = true},
        {1, 2, 9, 129, .cell = SINGA_CELL_GRU},
        {3, 13, 3, 261, .cell = SINGA_CELL_TANH, .batch_major = true},
        {3, 2, 70, 67, .cell = SINGA_CELL_LSTM, .reverse = true, .lengths = true},
        {2, 3, 4, 270, .cell = SINGA_CELL_GRU, .batch_major = true, .lengths = true},
        {2, 290, 3, 9, .cell = SINGA_CELL_GRU, .reverse = true},
        {5, 8, 4, 17, .cell = SINGA_CELL_RELU, .lengths = true}};
    for (size_t index = 0; index < LENGTH(cases); index++)
        check_recurrent_case(cases[index]);
}

/* The gradient of an LSTM's first h, where x begins with `first`. */
static double *dh_with_first_input(singa_tensor **inputs, double first)
{
    singa_recurrent_parameters parameters = {.cell = SINGA_CELL_LSTM};
    singa_shape shape = singa_tensor_shape(inputs[SINGA_RECURRENT_X]);
    double *x = values_of(inputs[SINGA_RECURRENT_X]);
    x[0] = first;
    inputs[SINGA_RECURRENT_X] = tensor_of(shape, x);
    singa_tensor *outputs[SINGA_RECURRENT_C + 1] = {0};
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_RECURRENT,
                       .parameters = &parameters,
                       .parameter_size = sizeof parameters,
                       .input_count = SINGA_RECURRENT_LENGTHS + 1,
                       .output_count = 3,
                       .inputs = inputs,
                       .outputs = outputs,
                       .keep_state = true};
    singa_scope_set_strict(scope, true);
    singa_apply(scope, &call);
    inputs[SINGA_RECURRENT_Y] = outputs[0];
    memset(outputs, 0, sizeof outputs);
    call.op = SINGA_OP_RECURRENT_GRADIENT;
    call.input_count = SINGA_RECURRENT_DC + 1;
    call.output_count = LENGTH(outputs);
    call.keep_state = false;
    singa_apply(scope, &call);
    singa_scope_set_strict(scope, false);
    return values_of(outputs[SINGA_RECURRENT_H]);
}

/* The lanes past the last unit multiply it by zero, and their NaN must reach no sum. */
static void an_infinite_input_saturates_like_a_huge_one(void)
{
    enum { TIMES = 4, BATCH = 3, FEATURES = 2, WIDTH = 5, GATES = 4 * WIDTH };
    singa_shape state = SINGA_SHAPE(BATCH, WIDTH);
    singa_tensor *inputs[] = {noise(SINGA_SHAPE(TIMES, BATCH, FEATURES), 1),
                              noise(SINGA_SHAPE(GATES, FEATURES), 1),
                              noise(SINGA_SHAPE(GATES, WIDTH), 1),
                              noise(SINGA_SHAPE(GATES), 1),
                              noise(SINGA_SHAPE(GATES), 1),
                              noise(state, 1),
                              noise(state, 1),
                              [SINGA_RECURRENT_DY] = noise(SINGA_SHAPE(TIMES, BATCH, WIDTH), 1),
                              noise(state, 1),
                              noise(state, 1)};
    double *huge = dh_with_first_input(inputs, 1e30);
    CHECK_CLOSE(dh_with_first_input(inputs, INFINITY), huge, BATCH * WIDTH, 0);
}

/* One step of one unit from h = 1, where x goes to one gate and all else is zero. */
static double *through_one_gate(singa_cell cell, int gate, const double *x, int64_t count)
{
    int gates = singa_cell_gates(cell);
    double weights[4] = {0};
    weights[gate] = 1;
    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    options.cell = cell;
    singa_tensor *state[2] = {singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(count, 1), 1)};
    return values_of(singa_recurrent(
        scope, tensor_of(SINGA_SHAPE(1, count, 1), x), tensor_of(SINGA_SHAPE(gates, 1), weights),
        singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(gates, 1)), state, &options));
}

static void gates_are_accurate_from_tiny_to_huge(void)
{
    enum { COUNT = 2000, GRU_UPDATE = 1 };
    double x[COUNT];
    for (int index = 0; index < COUNT; index++)
        x[index] = (float)((index % 2 ? -1 : 1) * exp2(9 - 30.0 * index / COUNT));
    double *tanh_of = through_one_gate(SINGA_CELL_TANH, 0, x, COUNT);
    double *sigmoid_of = through_one_gate(SINGA_CELL_GRU, GRU_UPDATE, x, COUNT);
    int misses = 0;
    for (int index = 0; index < COUNT; index++)
        misses += !(fabs(tanh_of[index] / tanh(x[index]) - 1) < 3e-7) +
                  !(fabs(sigmoid_of[index] - 1 / (1 + exp(-x[index]))) < 2e-7);
    CHECK_THAT(misses == 0, "%d values are off", misses);
}

typedef struct attention_case {
    int64_t batch;
    int64_t heads;
    int64_t queries;
    int64_t keys;
    int64_t depth;
    int64_t width;
    int64_t diagonal;
    bool causal;
    bool masked;
    bool padding; /* the mask is the same for every query */
} attention_case;

/* A slice of a wider projection, with the heads inside the positions. */
static singa_tensor *heads_of(attention_case at, int64_t positions, int64_t width)
{
    singa_tensor *packed = noise(SINGA_SHAPE(at.batch, positions, at.heads + 1, width), 1);
    return singa_transpose(scope, singa_slice(scope, packed, 2, 1, at.heads + 1, 1), 1, 2);
}

/* It hides a third of the scores, and all those of the last query but one. */
static singa_tensor *mask_of(attention_case at)
{
    int64_t rows = at.padding ? 1 : at.queries;
    double *mask = random_values(rows * at.keys, -2, 2);
    for (int64_t index = 0; index < rows * at.keys; index++)
        if (tap_random() % 3 == 0 || index / at.keys == at.queries - 2)
            mask[index] = -INFINITY;
    return singa_expand(scope, tensor_of(SINGA_SHAPE(rows, at.keys), mask),
                        SINGA_SHAPE(at.batch, at.heads, at.queries, at.keys));
}

static void check_attention_case(attention_case at)
{
    singa_attention_parameters parameters = {0.7, at.causal, at.diagonal};
    singa_tensor *inputs[] = {heads_of(at, at.queries, at.depth), heads_of(at, at.keys, at.depth),
                              heads_of(at, at.keys, at.width), at.masked ? mask_of(at) : NULL};
    singa_tensor *outputs[1] = {0};
    compare(CALL(SINGA_OP_ATTENTION, parameters, inputs, outputs), false, NULL);
    outputs[0] = NULL;
    result forward = compare(CALL(SINGA_OP_ATTENTION, parameters, inputs, outputs), true, NULL);
    singa_tensor *gradient_inputs[] = {inputs[0],          inputs[1],
                                       inputs[2],          inputs[3],
                                       forward.outputs[0], heads_of(at, at.queries, at.width)};
    singa_tensor *gradients[3] = {0};
    compare(CALL(SINGA_OP_ATTENTION_GRADIENT, parameters, gradient_inputs, gradients), false,
            forward.state);
    end_case();
}

static void attention_matches_its_decomposition(void)
{
    static const attention_case cases[] = {
        {1, 1, 135, 270, 9, 19, .causal = true, .diagonal = 130, .masked = true},
        {1, 1, 150, 100, 8, 8, .causal = true, .diagonal = -70},
        {2, 2, 35, 101, 17, 70, .causal = false},
        {3, 2, 75, 75, 40, 33, .causal = true},
        {1, 3, 37, 110, 8, 8, .masked = true, .padding = true},
        {1, 2, 6, 7, 259, 261, .masked = true},
        {2, 2, 1, 600, 20, 53, .causal = false},
        {1, 1, 3, 1100, 16, 70, .causal = true, .diagonal = 1090, .masked = true}};
    for (size_t index = 0; index < LENGTH(cases); index++)
        check_attention_case(cases[index]);
}

static void check_layer_norm_case(int64_t rows, int64_t width, double mean, bool rms)
{
    singa_shape shape = SINGA_SHAPE(rows, width);
    singa_layer_norm_parameters parameters = {.rms = rms, .epsilon = 1e-5};
    singa_tensor *inputs[] = {tensor_of(shape, random_values(rows * width, mean - 1, mean + 1)),
                              noise(SINGA_SHAPE(width), 1), noise(SINGA_SHAPE(width), 1)};
    singa_tensor *outputs[1] = {0};
    result forward = compare(CALL(SINGA_OP_LAYER_NORM, parameters, inputs, outputs), true, NULL);
    singa_tensor *gradient_inputs[] = {noise(shape, 1), inputs[0], inputs[1], NULL};
    singa_tensor *gradients[3] = {0};
    singa_call gradient =
        CALL(SINGA_OP_LAYER_NORM_GRADIENT, parameters, gradient_inputs, gradients);
    result plain = compare(gradient, false, forward.state);

    singa_tensor *residual = noise(shape, 1);
    double *separate = values_of(singa_add(scope, plain.outputs[0], residual));
    gradient_inputs[SINGA_INPUT_RESIDUAL] = residual;
    gradients[0] = residual;
    compare(gradient, false, forward.state);
    CHECK_CLOSE(values_of(residual), separate, rows * width, 0);
    end_case();
}

static void layer_norm_matches_its_decomposition(void)
{
    check_layer_norm_case(401, 45, 1e6, false);
    check_layer_norm_case(7, 2571, -1e4, false);
    check_layer_norm_case(131, 130, 2, true);
}

/* One row has half of the entries, and every third is empty. */
static void check_sparse(int64_t rows, int64_t column_count, int64_t width, bool transposed)
{
    int64_t *offsets = allocate(choices, rows + 1, sizeof *offsets);
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] = offsets[row] + (row == 4 ? 10 * rows : row % 3 * 10);
    int64_t entries = offsets[rows];
    int64_t *columns = allocate(choices, entries, sizeof *columns);
    for (int64_t entry = 0; entry < entries; entry++)
        columns[entry] = (int64_t)(tap_random() % column_count);
    singa_sparse_matmul_parameters parameters = {column_count, transposed};
    singa_tensor *inputs[] = {integers(offsets, rows + 1), integers(columns, entries),
                              noise(SINGA_SHAPE(entries), 1),
                              noise(SINGA_SHAPE(transposed ? rows : column_count, width), 1)};
    singa_tensor *outputs[1] = {0};
    compare(CALL(SINGA_OP_SPARSE_MATMUL, parameters, inputs, outputs), false, NULL);
    end_case();
}

static void sparse_products_match_their_decomposition(void)
{
    for (int transposed = 0; transposed < 2; transposed++) {
        check_sparse(300, 50, 1, transposed);
        check_sparse(150, 31, 13, transposed);
        check_sparse(30, 700, 193, transposed);
    }
}

void run_sequence_tests(void)
{
    RUN_IN_SCOPE(recurrent_layers_match_their_decomposition);
    RUN_IN_SCOPE(an_infinite_input_saturates_like_a_huge_one);
    RUN_IN_SCOPE(gates_are_accurate_from_tiny_to_huge);
    RUN_IN_SCOPE(attention_matches_its_decomposition);
    RUN_IN_SCOPE(layer_norm_matches_its_decomposition);
    RUN_IN_SCOPE(sparse_products_match_their_decomposition);
}
