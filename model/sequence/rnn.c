/* Stacks of recurrent layers, in one direction or both: nn.RNN, nn.LSTM and nn.GRU. */
#include "sequence.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Far above real use, and small enough to keep every layer's state on the stack. */
enum { MAX_STACK = 64 };

struct rnn {
    singa_cell cell; /* no key: the type's defaults give it */
    bool relu;       /* instead of tanh */
    int64_t inputs;
    int64_t hidden;
    singa_rnn_options options;
};

static const struct rnn rnn_defaults = {.cell = SINGA_CELL_TANH, .options = SINGA_RNN_DEFAULTS};
static const struct rnn lstm_defaults = {.cell = SINGA_CELL_LSTM, .options = SINGA_RNN_DEFAULTS};
static const struct rnn gru_defaults = {.cell = SINGA_CELL_GRU, .options = SINGA_RNN_DEFAULTS};

/* Only "rnn" has the first. */
#define AT(field) offsetof(struct rnn, field)
static const singa_setting settings[] = {
    {"relu", SINGA_SETTING_FLAG, AT(relu), 0, 1},
    {"inputs", SINGA_SETTING_INTEGER, AT(inputs), 1, MAX_FEATURES},
    {"hidden", SINGA_SETTING_INTEGER, AT(hidden), 1, MAX_FEATURES},
    {"depth", SINGA_SETTING_INTEGER, AT(options.depth), 1, MAX_STACK},
    {"dropout", SINGA_SETTING_REAL, AT(options.dropout), 0, 1},
    {"bidirectional", SINGA_SETTING_FLAG, AT(options.bidirectional), 0, 1},
    {"bias", SINGA_SETTING_FLAG, AT(options.bias), 0, 1},
    {"last_only", SINGA_SETTING_FLAG, AT(options.last_only), 0, 1},
    {0},
};

static int64_t directions_of(const struct rnn *rnn)
{
    return rnn->options.bidirectional ? 2 : 1;
}

/* A pass is one direction of one layer. They are numbered as the rows of the state are. */
static int64_t passes_of(const struct rnn *rnn)
{
    return rnn->options.depth * directions_of(rnn);
}

static int states_of(const struct rnn *rnn)
{
    return rnn->cell == SINGA_CELL_LSTM ? 2 : 1;
}

/* ---- Tensors ---- */

enum part { INPUT_WEIGHT, HIDDEN_WEIGHT, INPUT_BIAS, HIDDEN_BIAS, PARTS };

struct name {
    char text[48];
};

static struct name name_of(const struct rnn *rnn, int64_t pass, enum part part)
{
    static const char *const stems[PARTS] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
    struct name name;
    snprintf(name.text, sizeof name.text, "%s_l%" PRId64 "%s", stems[part],
             pass / directions_of(rnn), pass % directions_of(rnn) ? "_reverse" : "");
    return name;
}

static void declare(singa_scope *scope, singa_module *module)
{
    const struct rnn *rnn = singa_module_settings(module);
    int64_t rows = singa_cell_gates(rnn->cell) * rnn->hidden;
    for (int64_t pass = 0; pass < passes_of(rnn); pass++) {
        int64_t inputs = pass < directions_of(rnn) ? rnn->inputs : directions_of(rnn) * rnn->hidden;
        const singa_shape shapes[PARTS] = {SINGA_SHAPE(rows, inputs),
                                           SINGA_SHAPE(rows, rnn->hidden), SINGA_SHAPE(rows),
                                           SINGA_SHAPE(rows)};
        for (enum part part = 0; part < (rnn->options.bias ? PARTS : INPUT_BIAS); part++)
            declare_parameter(scope, module, name_of(rnn, pass, part).text, shapes[part]);
    }
}

static void initialize(singa_scope *scope, singa_module *module)
{
    const struct rnn *rnn = singa_module_settings(module);
    double bound = 1 / sqrt((double)rnn->hidden);
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(module, index)).name; index++)
        singa_init_uniform(scope, member.tensor, -bound, bound);
}

/* ---- Running ---- */

/* One call of the whole stack. */
struct run {
    const singa_module *module;
    const struct rnn *rnn;
    singa_tensor *lengths;
    singa_tensor *states[2 * MAX_STACK][2]; /* each pass's h and c: the first, then the last */
};

/* x and the result are time-major. */
static singa_tensor *run_pass(singa_scope *scope, struct run *run, int64_t pass, singa_tensor *x)
{
    singa_tensor *parts[PARTS];
    for (enum part part = 0; part < PARTS; part++)
        parts[part] = singa_module_tensor(run->module, name_of(run->rnn, pass, part).text);
    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    options.cell = run->rnn->relu ? SINGA_CELL_RELU : run->rnn->cell;
    options.reverse = pass % directions_of(run->rnn) == 1;
    options.input_bias = parts[INPUT_BIAS];
    options.hidden_bias = parts[HIDDEN_BIAS];
    options.lengths = run->lengths;
    return singa_recurrent(scope, x, parts[INPUT_WEIGHT], parts[HIDDEN_WEIGHT], run->states[pass],
                           &options);
}

static singa_tensor *join(singa_scope *scope, singa_tensor *forwards, singa_tensor *backwards)
{
    return singa_concat(scope, (singa_tensor *[]){forwards, backwards}, 2, -1);
}

static singa_tensor *run_stack(singa_scope *scope, struct run *run, singa_tensor *x,
                               singa_mode mode)
{
    const singa_rnn_options *options = &run->rnn->options;
    int64_t passes = passes_of(run->rnn);
    x = singa_transpose(scope, x, 0, 1);
    for (int64_t pass = 0; pass < passes; pass += directions_of(run->rnn)) {
        if (pass > 0 && mode == SINGA_TRAINING && options->dropout > 0)
            x = singa_dropout(scope, x, options->dropout);
        singa_tensor *y = run_pass(scope, run, pass, x);
        x = options->bidirectional ? join(scope, y, run_pass(scope, run, pass + 1, x)) : y;
    }
    if (!options->last_only)
        return singa_transpose(scope, x, 0, 1);
    singa_tensor *last = run->states[passes - 1][0];
    return options->bidirectional ? join(scope, run->states[passes - 2][0], last) : last;
}

static void split_state(singa_scope *scope, struct run *run, int kind, singa_tensor *state,
                        int64_t batch)
{
    singa_shape shape = SINGA_SHAPE(passes_of(run->rnn), batch, run->rnn->hidden);
    if (!same_shape(singa_tensor_shape(state), shape))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the first %c is %s, but must be [depth * directions, batch, hidden], %s",
                   "hc"[kind], singa_format_shape(singa_tensor_shape(state)).text,
                   singa_format_shape(shape).text);
    for (int64_t pass = 0; pass < passes_of(run->rnn); pass++)
        run->states[pass][kind] = singa_select(scope, state, 0, pass);
}

static singa_tensor *stack_state(singa_scope *scope, const struct run *run, int kind)
{
    singa_tensor *rows[2 * MAX_STACK];
    for (int64_t pass = 0; pass < passes_of(run->rnn); pass++)
        rows[pass] = singa_unsqueeze(scope, run->states[pass][kind], 0);
    return singa_concat(scope, rows, passes_of(run->rnn), 0);
}

singa_tensor *singa_rnn_forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                singa_tensor *lengths, singa_tensor *state[2], singa_mode mode)
{
    if (!is_layer(module, &rnn_type) && !is_layer(module, &lstm_type) &&
        !is_layer(module, &gru_type)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the module is not an rnn, lstm or gru layer");
        return NULL;
    }
    struct run run = {.module = module, .rnn = singa_module_settings(module), .lengths = lengths};
    expect_sequence(scope, x, "input", run.rnn->inputs);
    for (int kind = 0; state && kind < states_of(run.rnn); kind++)
        if (state[kind])
            split_state(scope, &run, kind, state[kind], singa_tensor_size(x, 0));
    singa_tensor *y = run_stack(scope, &run, x, mode);
    for (int kind = 0; state && kind < states_of(run.rnn); kind++)
        state[kind] = stack_state(scope, &run, kind);
    return failed(scope) ? NULL : y;
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    return singa_rnn_forward(scope, module, x, NULL, NULL, mode);
}

singa_tensor *rnn_step(singa_scope *scope, const singa_module *module, singa_tensor *x,
                       struct memory *memory)
{
    const struct rnn *rnn = singa_module_settings(module);
    singa_tensor *zero = singa_scalar(scope, 0);
    singa_tensor *first = singa_eq(scope, memory->position, zero);
    singa_tensor *state[2] = {0};
    for (int kind = 0; kind < states_of(rnn); kind++) {
        if (!memory->kept[kind])
            memory->kept[kind] = singa_retain(
                singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(passes_of(rnn), 1, rnn->hidden)));
        state[kind] = singa_where(scope, first, zero, memory->kept[kind]);
    }
    singa_tensor *y = singa_rnn_forward(scope, module, x, NULL, state, SINGA_EVALUATION);
    for (int kind = 0; kind < states_of(rnn); kind++)
        singa_assign(scope, memory->kept[kind], state[kind]);
    return y;
}

/* ---- Types ---- */

#define RECURRENT_TYPE(type_name, type_settings, type_defaults)                                    \
    {                                                                                              \
        .size = sizeof(singa_layer_type), .name = (type_name), .settings = (type_settings),        \
        .settings_size = sizeof(struct rnn), .defaults = (type_defaults), .declare = declare,      \
        .initialize = initialize, .forward = forward, .input_key = "inputs", .input_axis = -1,     \
    }

const singa_layer_type rnn_type = RECURRENT_TYPE("rnn", settings, &rnn_defaults);
const singa_layer_type lstm_type = RECURRENT_TYPE("lstm", settings + 1, &lstm_defaults);
const singa_layer_type gru_type = RECURRENT_TYPE("gru", settings + 1, &gru_defaults);

singa_module *singa_rnn_layer(singa_scope *scope, singa_cell cell, int64_t inputs, int64_t hidden,
                              const singa_rnn_options *options)
{
    static const singa_layer_type *const types[] = {[SINGA_CELL_TANH] = &rnn_type,
                                                    [SINGA_CELL_RELU] = &rnn_type,
                                                    [SINGA_CELL_LSTM] = &lstm_type,
                                                    [SINGA_CELL_GRU] = &gru_type};
    if ((size_t)cell >= COUNT_OF(types)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "rnn: %d is not a kind of cell", (int)cell);
        return NULL;
    }
    struct rnn rnn = *(const struct rnn *)types[cell]->defaults;
    rnn.relu = cell == SINGA_CELL_RELU;
    rnn.inputs = inputs;
    rnn.hidden = hidden;
    singa_merge_options(scope, &rnn.options, options);
    return singa_module_create(scope, types[cell], &rnn, NULL, 0);
}
