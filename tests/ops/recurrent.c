/* singa_recurrent. The cells' own formulas are checked by the conformance cases. */
#include "differences.h"
#include "refusals.h"

#include <singa/extend.h>

enum { TIMES = 3, BATCH = 3, INPUTS = 2, WIDTH = 2, CELL_COUNT = 4 };
/* The results that a loss uses, one bit each. */
enum { USE_Y = 1, USE_H = 2, USE_C = 4, USE_ALL = 7 };

typedef struct layer {
    singa_recurrent_options options;
    int used;
    singa_tensor *padding; /* NULL, or NaN past the lengths and 0 before */
} layer;

static singa_tensor *join_used(const layer *chosen, singa_tensor *const *results)
{
    singa_tensor *parts[3];
    size_t count = 0;
    for (int slot = 0; slot < 3; slot++) {
        if (chosen->used >> slot & 1 && results[slot])
            parts[count++] = singa_flatten(scope, results[slot], 0);
    }
    return singa_concat(scope, parts, count, 0);
}

static singa_tensor *recurrent(const problem *drawn, singa_tensor *const *inputs)
{
    const layer *chosen = drawn->details;
    singa_recurrent_options options = chosen->options;
    options.input_bias = inputs[SINGA_RECURRENT_INPUT_BIAS];
    options.hidden_bias = inputs[SINGA_RECURRENT_HIDDEN_BIAS];
    singa_tensor *x = chosen->padding ? singa_add(scope, inputs[0], chosen->padding) : inputs[0];
    singa_tensor *results[] = {NULL, inputs[SINGA_RECURRENT_H], inputs[SINGA_RECURRENT_C]};
    results[0] = singa_recurrent(scope, x, inputs[1], inputs[2], &results[1], &options);
    return join_used(chosen, results);
}

/* The op itself, given zeros for what is absent and no NaN. */
static singa_tensor *bare_op(const problem *drawn, singa_tensor *const *inputs)
{
    const layer *chosen = drawn->details;
    singa_tensor *operands[SINGA_RECURRENT_LENGTHS + 1] = {NULL};
    int count = SINGA_RECURRENT_C + (chosen->options.cell == SINGA_CELL_LSTM);
    for (int slot = 0; slot < count; slot++)
        operands[slot] =
            inputs[slot] ? inputs[slot] : singa_zeros(scope, SINGA_FLOAT64, drawn->shapes[slot]);
    if (chosen->options.lengths)
        operands[SINGA_RECURRENT_LENGTHS] = singa_cast(scope, chosen->options.lengths, SINGA_INT64);
    singa_recurrent_parameters parameters = {chosen->options.cell, chosen->options.reverse};
    singa_tensor *results[3] = {NULL};
    singa_apply(scope, &(singa_call){.size = sizeof(singa_call),
                                     .op = SINGA_OP_RECURRENT,
                                     .parameters = &parameters,
                                     .parameter_size = sizeof parameters,
                                     .input_count = LENGTH(operands),
                                     .output_count = LENGTH(results),
                                     .inputs = operands,
                                     .outputs = results});
    return join_used(chosen, results);
}

static void draw_lengths(layer *chosen)
{
    array lengths = random_array(SINGA_INT32, SINGA_SHAPE(BATCH), 0, TIMES + 1);
    array padding = new_array(SINGA_SHAPE(TIMES, BATCH, 1));
    for (int64_t position = 0; position < padding.count; position++) {
        if (position / BATCH >= (int64_t)lengths.values[position % BATCH])
            padding.values[position] = NAN;
    }
    chosen->options.lengths = lengths.tensor;
    chosen->padding = strided(SINGA_FLOAT32, padding.shape, padding.values);
}

static void check_layer(singa_cell cell, int used, int input_count, bool padded)
{
    layer chosen = {.options = SINGA_RECURRENT_DEFAULTS, .used = used};
    chosen.options.cell = cell;
    chosen.options.reverse = one_in(choices, 2);
    if (padded)
        draw_lengths(&chosen);
    int64_t rows = (int64_t)singa_cell_gates(cell) * WIDTH;
    check_problem(
        &(problem){.compute = recurrent,
                   .definition = bare_op,
                   .input_count = input_count,
                   .shapes = {SINGA_SHAPE(TIMES, BATCH, INPUTS), SINGA_SHAPE(rows, INPUTS),
                              SINGA_SHAPE(rows, WIDTH), SINGA_SHAPE(rows), SINGA_SHAPE(rows),
                              SINGA_SHAPE(BATCH, WIDTH), SINGA_SHAPE(BATCH, WIDTH)},
                   .details = &chosen});
}

static void gradients_flow_from_any_of_the_results(void)
{
    for (int cell = 0; cell < CELL_COUNT; cell++) {
        bool has_c = cell == SINGA_CELL_LSTM;
        for (int used = 1; used <= (has_c ? USE_ALL : USE_Y | USE_H); used++)
            check_layer((singa_cell)cell, used, SINGA_RECURRENT_C + has_c, false);
    }
}

static void nan_in_the_padding_reaches_no_result_or_gradient(void)
{
    for (int turn = 0; turn < 2 * CELL_COUNT; turn++) {
        singa_cell cell = (singa_cell)(turn % CELL_COUNT);
        check_layer(cell, USE_ALL, SINGA_RECURRENT_C + (cell == SINGA_CELL_LSTM), true);
    }
}

static void absent_biases_and_states_are_zeros(void)
{
    for (int count = SINGA_RECURRENT_INPUT_BIAS; count <= SINGA_RECURRENT_C; count++) {
        check_layer(SINGA_CELL_LSTM, USE_ALL, count, false);
        check_layer(SINGA_CELL_GRU, USE_ALL, count, false);
    }
}

static void a_batch_first_input_gives_a_batch_first_result(void)
{
    singa_tensor *x = singa_transpose(scope, ZEROS(2, 5, 3), 0, 1);
    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    for (int padded = 0; padded < 2; padded++) {
        options.lengths = padded ? VECTOR(SINGA_INT64, 5, 2) : NULL;
        singa_tensor *y = singa_recurrent(scope, x, ZEROS(16, 3), ZEROS(16, 4), NULL, &options);
        CHECK_EQUAL(singa_tensor_stride(y, 0), 4);
        CHECK_EQUAL(singa_tensor_stride(y, 1), 20);
    }
}

static void bad_layers_are_refused(void)
{
    singa_tensor *x = ZEROS(5, 2, 3);
    singa_tensor *first = ZEROS(16, 3);
    singa_tensor *second = ZEROS(16, 4);
    CHECK_REFUSED(singa_recurrent(scope, ZEROS(5, 3), first, second, NULL, NULL), "recurrent",
                  "the input", "[5, 3]");
    CHECK_REFUSED(singa_recurrent(scope, x, second, second, NULL, NULL), "input weight", "[16, 4]",
                  "[16, 3]");
    CHECK_REFUSED(singa_recurrent(scope, x, first, ZEROS(12, 4), NULL, NULL), "hidden weight",
                  "[12, 4]");
    CHECK_REFUSED(singa_recurrent(scope, x, first, NULL, NULL, NULL), "recurrent", "NULL");
    CHECK_REFUSED(singa_recurrent(scope, NULL, first, second, NULL, NULL), "recurrent", "NULL");
    singa_tensor *state[] = {NULL, ZEROS(3, 4)};
    CHECK_REFUSED(singa_recurrent(scope, x, first, second, state, NULL), "state c", "[3, 4]");

    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    options.lengths = VECTOR(SINGA_INT64, 1, 2, 3);
    CHECK_REFUSED(singa_recurrent(scope, x, first, second, NULL, &options), "lengths", "[3]");
    options.lengths = ZEROS(2);
    CHECK_REFUSED(singa_recurrent(scope, x, first, second, NULL, &options), "recurrent", "float32");
    options.lengths = NULL;
    options.cell = (singa_cell)CELL_COUNT;
    CHECK_REFUSED(singa_recurrent(scope, x, first, second, NULL, &options), "kind of cell");
}

int main(void)
{
    RUN_IN_SCOPE(gradients_flow_from_any_of_the_results);
    RUN_IN_SCOPE(nan_in_the_padding_reaches_no_result_or_gradient);
    RUN_IN_SCOPE(absent_biases_and_states_are_zeros);
    RUN_IN_SCOPE(a_batch_first_input_gives_a_batch_first_result);
    RUN_IN_SCOPE(bad_layers_are_refused);
    return tap_finish();
}
