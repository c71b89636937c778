/* RNN, LSTM and GRU layers against the formulas in PyTorch's manual. */
#include "reference.h"

#include <stdio.h>
#include <string.h>

enum { BATCH = 2, STEPS = 3, INPUTS = 3, HIDDEN = 2, MOST_GATES = 4, H = 0, C = 1 };

struct run {
    singa_cell cell;
    singa_rnn_options options;
    int64_t directions;
    array x;
    array first[2];
    double lengths[BATCH];
};

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* One of a pass's two products. `source` is "ih" or "hh". */
static void project(const subject *tested, const struct run *run, int64_t pass, const char *source,
                    const double *x, int64_t width, double *gates)
{
    const double *parts[2];
    for (int part = 0; part < 2; part++) {
        char name[48];
        snprintf(name, sizeof name, "%s_%s_l%d%s", part ? "bias" : "weight", source,
                 (int)(pass / run->directions), pass % run->directions ? "_reverse" : "");
        parts[part] = parameter(tested, name);
    }
    for (int64_t row = 0; row < singa_cell_gates(run->cell) * HIDDEN; row++) {
        gates[row] = parts[1] ? parts[1][row] : 0;
        for (int64_t column = 0; column < width; column++)
            gates[row] += parts[0][row * width + column] * x[column];
    }
}

static void advance(singa_cell cell, const double *input, const double *hidden, double *h,
                    double *c)
{
    for (int unit = 0; unit < HIDDEN; unit++) {
        double total[MOST_GATES];
        for (int gate = 0; gate < MOST_GATES; gate++)
            total[gate] = input[gate * HIDDEN + unit] + hidden[gate * HIDDEN + unit];
        if (cell == SINGA_CELL_LSTM) {
            c[unit] = sigmoid(total[1]) * c[unit] + sigmoid(total[0]) * tanh(total[2]);
            h[unit] = sigmoid(total[3]) * tanh(c[unit]);
        } else if (cell == SINGA_CELL_GRU) {
            int last = 2 * HIDDEN + unit;
            double candidate = tanh(input[last] + sigmoid(total[0]) * hidden[last]);
            h[unit] = (1 - sigmoid(total[1])) * candidate + sigmoid(total[1]) * h[unit];
        } else {
            h[unit] = cell == SINGA_CELL_TANH ? tanh(total[0]) : fmax(total[0], 0);
        }
    }
}

static void run_pass(const subject *tested, const struct run *run, int64_t pass, array x, array y,
                     const array *state)
{
    int64_t direction = pass % run->directions;
    int64_t width = x.shape.sizes[2];
    for (int64_t sample = 0; sample < BATCH; sample++) {
        double *h = state[H].values + (pass * BATCH + sample) * HIDDEN;
        double *c = state[C].values + (pass * BATCH + sample) * HIDDEN;
        int64_t length = (int64_t)run->lengths[sample];
        for (int64_t step = 0; step < length; step++) {
            int64_t row = sample * STEPS + (direction ? length - 1 - step : step);
            double input[MOST_GATES * HIDDEN] = {0};
            double hidden[MOST_GATES * HIDDEN] = {0};
            project(tested, run, pass, "ih", x.values + row * width, width, input);
            project(tested, run, pass, "hh", h, HIDDEN, hidden);
            advance(run->cell, input, hidden, h, c);
            memcpy(y.values + (row * run->directions + direction) * HIDDEN, h, HIDDEN * sizeof *h);
        }
    }
}

static void reference(const subject *tested, const void *details, array *results)
{
    const struct run *run = details;
    int64_t passes = run->options.depth * run->directions;
    array *state = results + 1;
    for (int kind = H; kind <= C; kind++)
        state[kind] = run->first[kind].values
                          ? array_of(run->first[kind].shape, run->first[kind].values)
                          : new_array(SINGA_SHAPE(passes, BATCH, HIDDEN));
    array x = run->x;
    for (int64_t pass = 0; pass < passes; pass += run->directions) {
        array y = new_array(SINGA_SHAPE(BATCH, STEPS, run->directions * HIDDEN));
        for (int64_t direction = 0; direction < run->directions; direction++)
            run_pass(tested, run, pass + direction, x, y, state);
        x = y;
    }
    results[0] = x;
    if (!run->options.last_only)
        return;
    results[0] = new_array(SINGA_SHAPE(BATCH, run->directions * HIDDEN));
    for (int64_t row = 0; row < BATCH * run->directions; row++) {
        int64_t pass = passes - run->directions + row % run->directions;
        memcpy(results[0].values + row * HIDDEN,
               state[H].values + (pass * BATCH + row / run->directions) * HIDDEN,
               HIDDEN * sizeof(double));
    }
}

enum { STACKED = 1, BIDIRECTIONAL = 2, WITH_LENGTHS = 4, WITH_STATE = 8, VARIANTS = 16 };

static void check_variant(singa_cell cell, int variant)
{
    struct run run = {.cell = cell, .options = SINGA_RNN_DEFAULTS};
    run.options.depth = variant & STACKED ? 2 : 1;
    run.options.bidirectional = variant & BIDIRECTIONAL;
    run.options.bias = !one_in(choices, 4);
    run.options.last_only = one_in(choices, 3);
    run.directions = variant & BIDIRECTIONAL ? 2 : 1;
    subject tested = begin_subject(singa_rnn_layer(scope, cell, INPUTS, HIDDEN, &run.options));
    run.x = add_input(&tested, SINGA_SHAPE(BATCH, STEPS, INPUTS));
    for (int sample = 0; sample < BATCH; sample++)
        run.lengths[sample] = variant & WITH_LENGTHS ? (double)tap_random_between(1, STEPS) : STEPS;
    singa_tensor *lengths =
        variant & WITH_LENGTHS ? strided(SINGA_INT32, SINGA_SHAPE(BATCH), run.lengths) : NULL;

    singa_tensor *results[MOST_RESULTS] = {0};
    for (int kind = H; variant & WITH_STATE && kind <= (cell == SINGA_CELL_LSTM ? C : H); kind++) {
        run.first[kind] =
            add_input(&tested, SINGA_SHAPE(run.options.depth * run.directions, BATCH, HIDDEN));
        results[1 + kind] = run.first[kind].tensor;
    }
    if (variant & (WITH_LENGTHS | WITH_STATE))
        results[0] = singa_rnn_forward(scope, tested.module, run.x.tensor, lengths, results + 1,
                                       SINGA_TRAINING);
    else
        results[0] = singa_forward(scope, tested.module, run.x.tensor, SINGA_TRAINING);
    check_subject(&tested, results, reference, &run);
}

static void every_cell_matches_its_formula(void)
{
    for (singa_cell cell = SINGA_CELL_TANH; cell <= SINGA_CELL_GRU; cell++) {
        for (int variant = 0; variant < VARIANTS && !tap_is_failing(); variant++) {
            check_variant(cell, variant);
            if (tap_is_failing())
                tap_note("cell %d, variant %d", (int)cell, variant);
        }
    }
}

static double largest_gap(singa_tensor *first, singa_tensor *second)
{
    singa_tensor *gaps = singa_abs(scope, singa_sub(scope, first, second));
    return singa_item(scope, singa_max(scope, gaps, SINGA_ALL_AXES, false));
}

/* Dropping everything cuts the top layer off from the input, but not from its own biases. */
static void dropout_acts_between_layers_in_training(void)
{
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, STEPS, INPUTS));
    singa_tensor *other = singa_neg(scope, x);
    singa_rnn_options options = SINGA_RNN_DEFAULTS;
    options.dropout = 1;
    for (options.depth = 1; options.depth <= 2; options.depth++) {
        singa_module *layer = singa_rnn_layer(scope, SINGA_CELL_GRU, INPUTS, HIDDEN, &options);
        singa_tensor *y = singa_forward(scope, layer, x, SINGA_TRAINING);
        double gap = largest_gap(y, singa_forward(scope, layer, other, SINGA_TRAINING));
        CHECK_EQUAL(gap == 0, options.depth == 2);
        CHECK(largest_gap(y, singa_scalar(scope, 0)) > 0);
        CHECK(largest_gap(singa_predict(scope, layer, x), singa_predict(scope, layer, other)) > 0);
        singa_module_destroy(layer);
    }
}

static void bad_input_is_named(void)
{
    CHECK(!singa_rnn_layer(scope, (singa_cell)9, INPUTS, HIDDEN, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "9 is not a kind of cell");

    singa_module *layer = singa_rnn_layer(scope, SINGA_CELL_LSTM, INPUTS, HIDDEN, NULL);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, STEPS, INPUTS));
    CHECK(!singa_predict(scope, layer, singa_select(scope, x, 0, 0)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "[3, 3], but must be [batch, length, 3]");
    singa_tensor *state[2] = {NULL, x};
    CHECK(!singa_rnn_forward(scope, layer, x, NULL, state, SINGA_EVALUATION));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the first c is [2, 3, 3]");
    CHECK(!singa_rnn_forward(scope, layer, x, VECTOR(SINGA_INT64, 1), NULL, SINGA_EVALUATION));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "lengths");
    singa_module_destroy(layer);

    layer = singa_relu_layer(scope);
    CHECK(!singa_rnn_forward(scope, layer, x, NULL, NULL, SINGA_EVALUATION));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not an rnn");
    singa_module_destroy(layer);
}

int main(void)
{
    RUN_IN_SCOPE(every_cell_matches_its_formula);
    RUN_IN_SCOPE(dropout_acts_between_layers_in_training);
    RUN_IN_SCOPE(bad_input_is_named);
    return tap_finish();
}
