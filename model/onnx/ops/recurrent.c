/* RNN, GRU and LSTM: by the core's op where the cell is PyTorch's, and else step by step. */
#include "onnx/ops/network.h"

enum { X, W, R, BIAS, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };
enum { MOST_GATES = 4, MOST_ACTIVATIONS = 3, MOST_DIRECTIONS = 2 };

#define DIRECTIONS "forward|reverse|bidirectional"
enum direction { FORWARD, REVERSE, BIDIRECTIONAL };

#define ACTIVATIONS                                                                                \
    "Sigmoid|Tanh|Relu|Softsign|Softplus|Elu|LeakyRelu|ThresholdedRelu|Affine|HardSigmoid|"        \
    "ScaledTanh"
/* Those from ELU on take an alpha, and from AFFINE on a beta too. */
enum function {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    ELU,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    AFFINE,
    HARD_SIGMOID,
    SCALED_TANH
};

struct activation {
    enum function function;
    double alpha;
    double beta;
};

static const struct activation defaults[] = {
    [ELU] = {.alpha = 1},
    [LEAKY_RELU] = {.alpha = 0.01F},
    [THRESHOLDED_RELU] = {.alpha = 1},
    [AFFINE] = {.alpha = 1},
    [HARD_SIGMOID] = {.alpha = 0.2F, .beta = 0.5},
    [SCALED_TANH] = {.alpha = 1, .beta = 1},
};

static const struct {
    int activation_count;
    enum function usual[MOST_ACTIVATIONS];
    int places[MOST_GATES]; /* in the file, of the core's gates */
} cells[] = {
    [SINGA_CELL_TANH] = {1, {TANH}, {0}},
    [SINGA_CELL_LSTM] = {3, {SIGMOID, TANH, TANH}, {0, 2, 3, 1}},
    [SINGA_CELL_GRU] = {2, {SIGMOID, TANH}, {1, 0, 2}},
};

/* One direction of a node. Its gates are in the file's order. */
struct layer {
    const struct onnx_node *node;
    singa_cell cell;
    int64_t width;
    bool is_reversed;
    const struct activation *activations;
    singa_tensor *input_weight;
    singa_tensor *hidden_weight;
    singa_tensor *input_bias;
    singa_tensor *hidden_bias;
    singa_tensor *peepholes;
    singa_tensor *lengths;
    singa_tensor *state[2];
};

static enum direction direction_of(const struct onnx_node *node)
{
    return place_among(onnx_text(node, "direction", "forward"), DIRECTIONS);
}

static int count_directions(const struct onnx_node *node)
{
    return direction_of(node) == BIDIRECTIONAL ? 2 : 1;
}

static double take(struct onnx_reals *list, double fallback)
{
    if (list->count == 0)
        return fallback;
    list->count--;
    return *list->values++;
}

/* The lists of alphas and betas hold values only for the functions that take them. */
static void read_activations(const struct onnx_node *node, struct activation *activations)
{
    struct onnx_texts names = onnx_texts(node, "activations");
    struct onnx_reals alphas = onnx_reals(node, "activation_alpha");
    struct onnx_reals betas = onnx_reals(node, "activation_beta");
    int count = cells[node->op->variant].activation_count;
    for (int index = 0; index < count * count_directions(node); index++) {
        enum function function = cells[node->op->variant].usual[index % count];
        if (names.count)
            function = place_among(names.values[index], ACTIVATIONS);
        activations[index] = (struct activation){
            .function = function,
            .alpha = function >= ELU ? take(&alphas, defaults[function].alpha) : 0,
            .beta = function >= AFFINE ? take(&betas, defaults[function].beta) : 0,
        };
    }
}

static singa_tensor *activate(singa_scope *scope, const struct activation *activation,
                              singa_tensor *x)
{
    static singa_tensor *(*const plain[])(singa_scope *, singa_tensor *) = {
        singa_sigmoid, singa_tanh, singa_relu, singa_softsign, singa_softplus};
    double alpha = activation->alpha;
    double beta = activation->beta;
    switch (activation->function) {
    case ELU:
        return singa_elu(scope, x, alpha);
    case LEAKY_RELU:
        return singa_leaky_relu(scope, x, alpha);
    case THRESHOLDED_RELU:
        return WHERE(singa_gt(scope, x, NUMBER(alpha)), x, NUMBER(0));
    case AFFINE:
        return ADD(MUL(x, NUMBER(alpha)), NUMBER(beta));
    case HARD_SIGMOID:
        return singa_clamp(scope, ADD(MUL(x, NUMBER(alpha)), NUMBER(beta)), 0, 1);
    case SCALED_TANH:
        return MUL(singa_tanh(scope, MUL(x, NUMBER(beta))), NUMBER(alpha));
    default:
        return plain[activation->function](scope, x);
    }
}

/* The layer's activation with that number, of a sum that is first clipped. */
static singa_tensor *gate(singa_scope *scope, const struct layer *layer, int number,
                          singa_tensor *sum)
{
    double clip = onnx_real(layer->node, "clip", INFINITY);
    return activate(scope, &layer->activations[number], singa_clamp(scope, sum, -clip, clip));
}

/* One gate's share of an axis. Absent if x is. */
static singa_tensor *part(singa_scope *scope, const struct layer *layer, singa_tensor *x, int axis,
                          int place)
{
    return x ? singa_slice(scope, x, axis, place * layer->width, (place + 1) * layer->width, 1)
             : NULL;
}

/* ---- Steps, from the input's and the state's sums for all gates to the next state ---- */

static void step_gru(singa_scope *scope, const struct layer *layer, singa_tensor *input,
                     singa_tensor *hidden, singa_tensor **state)
{
    enum { UPDATE, RESET, NEW };
    singa_tensor *sums = ADD(input, hidden);
    singa_tensor *update = gate(scope, layer, 0, part(scope, layer, sums, 1, UPDATE));
    singa_tensor *reset = gate(scope, layer, 0, part(scope, layer, sums, 1, RESET));
    if (onnx_integer(layer->node, "linear_before_reset", 0))
        hidden = MUL(reset, part(scope, layer, hidden, 1, NEW));
    else
        hidden = singa_linear(scope, MUL(reset, state[0]),
                              part(scope, layer, layer->hidden_weight, 0, NEW),
                              part(scope, layer, layer->hidden_bias, 0, NEW));
    singa_tensor *fresh = gate(scope, layer, 1, ADD(part(scope, layer, input, 1, NEW), hidden));
    state[0] = ADD(fresh, MUL(update, SUB(state[0], fresh)));
}

static singa_tensor *peeping_gate(singa_scope *scope, const struct layer *layer, singa_tensor *sums,
                                  int place, singa_tensor *memory)
{
    singa_tensor *sum = part(scope, layer, sums, 1, place);
    if (layer->peepholes)
        sum = ADD(sum, MUL(part(scope, layer, layer->peepholes, 0, place), memory));
    return gate(scope, layer, 0, sum);
}

static void step_lstm(singa_scope *scope, const struct layer *layer, singa_tensor *sums,
                      singa_tensor **state)
{
    enum { INPUT, OUTPUT, FORGET, NEW };
    singa_tensor *input = peeping_gate(scope, layer, sums, INPUT, state[1]);
    singa_tensor *forget = onnx_integer(layer->node, "input_forget", 0)
                               ? SUB(NUMBER(1), input)
                               : peeping_gate(scope, layer, sums, FORGET, state[1]);
    singa_tensor *fresh = gate(scope, layer, 1, part(scope, layer, sums, 1, NEW));
    state[1] = ADD(MUL(forget, state[1]), MUL(input, fresh));
    state[0] = MUL(peeping_gate(scope, layer, sums, OUTPUT, state[1]),
                   activate(scope, &layer->activations[2], state[1]));
}

static singa_tensor *run_steps(singa_scope *scope, struct onnx_call *call, struct layer *layer,
                               singa_tensor *x)
{
    int64_t times = singa_tensor_size(x, 0);
    singa_tensor *active = NULL;
    if (layer->lengths) {
        active = singa_lt(scope, RESHAPE(counting(scope, times), times, 1, 1),
                          singa_unsqueeze(scope, layer->lengths, 1));
        x = WHERE(active, x, NUMBER(0)); /* a NaN in the padding would reach the gradients */
    }
    singa_tensor *inputs = singa_linear(scope, x, layer->input_weight, layer->input_bias);
    singa_tensor **outputs = onnx_scratch(call, (size_t)times, sizeof *outputs);
    for (int64_t step = 0; step < times && outputs && !failed(scope); step++) {
        int64_t time = layer->is_reversed ? times - 1 - step : step;
        singa_tensor *input = singa_select(scope, inputs, 0, time);
        singa_tensor *next[] = {layer->state[0], layer->state[1]};
        singa_tensor *hidden =
            singa_linear(scope, next[0], layer->hidden_weight, layer->hidden_bias);
        if (layer->cell == SINGA_CELL_GRU)
            step_gru(scope, layer, input, hidden, next);
        else if (layer->cell == SINGA_CELL_LSTM)
            step_lstm(scope, layer, ADD(input, hidden), next);
        else
            next[0] = gate(scope, layer, 0, ADD(input, hidden));
        for (int slot = 0; slot < 2 && next[slot]; slot++)
            layer->state[slot] =
                active ? WHERE(singa_select(scope, active, 0, time), next[slot], layer->state[slot])
                       : next[slot];
        outputs[time] = next[0];
    }
    singa_tensor *y = singa_stack(scope, outputs, (size_t)times, 0);
    return active ? WHERE(active, y, NUMBER(0)) : y;
}

/* ---- The core's op ---- */

static bool is_usual(const struct layer *layer)
{
    if (layer->peepholes || onnx_attribute(layer->node, "clip") ||
        onnx_integer(layer->node, "input_forget", 0))
        return false;
    if (layer->cell == SINGA_CELL_TANH && layer->activations[0].function == RELU)
        return true;
    for (int index = 0; index < cells[layer->cell].activation_count; index++)
        if (layer->activations[index].function != cells[layer->cell].usual[index])
            return false;
    return layer->cell != SINGA_CELL_GRU || onnx_integer(layer->node, "linear_before_reset", 0);
}

static singa_tensor *in_core_order(singa_scope *scope, const struct layer *layer, singa_tensor *x)
{
    int gates = singa_cell_gates(layer->cell);
    if (!x || gates == 1)
        return x;
    singa_tensor *parts[MOST_GATES];
    for (int index = 0; index < gates; index++)
        parts[index] = part(scope, layer, x, 0, cells[layer->cell].places[index]);
    return singa_concat(scope, parts, (size_t)gates, 0);
}

static singa_tensor *run_fused(singa_scope *scope, struct layer *layer, singa_tensor *x)
{
    singa_recurrent_options options = SINGA_RECURRENT_DEFAULTS;
    options.cell = layer->activations[0].function == RELU ? SINGA_CELL_RELU : layer->cell;
    options.reverse = layer->is_reversed;
    options.input_bias = in_core_order(scope, layer, layer->input_bias);
    options.hidden_bias = in_core_order(scope, layer, layer->hidden_bias);
    options.lengths = layer->lengths;
    return singa_recurrent(scope, x, in_core_order(scope, layer, layer->input_weight),
                           in_core_order(scope, layer, layer->hidden_weight), layer->state,
                           &options);
}

/* ---- Nodes ---- */

/* x is [T, B, I] here, whatever the layout. */
static bool check_shapes(singa_scope *scope, struct onnx_call *call, const singa_tensor *x)
{
    const struct onnx_node *node = call->node;
    int64_t count = count_directions(node);
    int64_t batch = singa_tensor_size(x, 1);
    int64_t width = onnx_integer(node, "hidden_size", singa_tensor_size(onnx_input(call, R), 2));
    if (!require(scope, width >= 1 && width <= INT32_MAX && singa_tensor_count(x) > 0,
                 "the input is empty, or the hidden size is not from 1 to 2^31 - 1"))
        return false;
    int64_t rows = singa_cell_gates(node->op->variant) * width;
    singa_shape state = onnx_integer(node, "layout", 0) ? SINGA_SHAPE(batch, count, width)
                                                        : SINGA_SHAPE(count, batch, width);
    require_shape(scope, onnx_input(call, W), "W",
                  SINGA_SHAPE(count, rows, singa_tensor_size(x, 2)));
    require_shape(scope, onnx_input(call, R), "R", SINGA_SHAPE(count, rows, width));
    require_shape(scope, onnx_input(call, BIAS), "B", SINGA_SHAPE(count, 2 * rows));
    require_shape(scope, onnx_input(call, LENGTHS), "sequence_lens", SINGA_SHAPE(batch));
    require_shape(scope, onnx_input(call, FIRST_H), "initial_h", state);
    require_shape(scope, onnx_input(call, FIRST_C), "initial_c", state);
    return require_shape(scope, onnx_input(call, PEEPHOLES), "P", SINGA_SHAPE(count, 3 * width));
}

static singa_tensor *share_of(singa_scope *scope, struct onnx_call *call, size_t index, int axis,
                              int direction)
{
    singa_tensor *all = float_input(call, index);
    return all ? singa_select(scope, all, axis, direction) : NULL;
}

static struct layer read_layer(singa_scope *scope, struct onnx_call *call, const singa_tensor *x,
                               int direction)
{
    struct layer layer = {
        .node = call->node,
        .cell = call->node->op->variant,
        .width = singa_tensor_size(onnx_input(call, R), 2),
        .is_reversed = direction == 1 || direction_of(call->node) == REVERSE,
        .input_weight = share_of(scope, call, W, 0, direction),
        .hidden_weight = share_of(scope, call, R, 0, direction),
        .peepholes = share_of(scope, call, PEEPHOLES, 0, direction),
        .lengths = onnx_input(call, LENGTHS),
    };
    singa_tensor *biases = share_of(scope, call, BIAS, 0, direction);
    if (biases) {
        layer.input_bias = singa_select(scope, RESHAPE(biases, 2, -1), 0, 0);
        layer.hidden_bias = singa_select(scope, RESHAPE(biases, 2, -1), 0, 1);
    }
    int axis = (int)onnx_integer(call->node, "layout", 0);
    singa_shape shape = SINGA_SHAPE(singa_tensor_size(x, 1), layer.width);
    for (int slot = 0; slot < (layer.cell == SINGA_CELL_LSTM ? 2 : 1); slot++) {
        singa_tensor *first = share_of(scope, call, FIRST_H + slot, axis, direction);
        layer.state[slot] = first ? first : singa_zeros(scope, singa_tensor_dtype(x), shape);
    }
    return layer;
}

static singa_tensor *join_directions(singa_scope *scope, singa_tensor **parts, int count, int axis)
{
    return count == 1 ? singa_unsqueeze(scope, parts[0], axis) : singa_stack(scope, parts, 2, axis);
}

static singa_tensor *run_recurrent(singa_scope *scope, struct onnx_call *call)
{
    int is_batch_first = (int)onnx_integer(call->node, "layout", 0);
    singa_tensor *x = float_input(call, X);
    require_rank(scope, x, "X", 3, 3);
    x = is_batch_first ? singa_transpose(scope, x, 0, 1) : x;
    if (!check_shapes(scope, call, x))
        return NULL;
    struct activation activations[MOST_DIRECTIONS * MOST_ACTIVATIONS] = {0};
    read_activations(call->node, activations);

    int count = count_directions(call->node);
    singa_tensor *outputs[MOST_DIRECTIONS];
    singa_tensor *states[2][MOST_DIRECTIONS];
    for (int direction = 0; direction < count; direction++) {
        struct layer layer = read_layer(scope, call, x, direction);
        layer.activations = activations + direction * cells[layer.cell].activation_count;
        singa_tensor *y =
            is_usual(&layer) ? run_fused(scope, &layer, x) : run_steps(scope, call, &layer, x);
        outputs[direction] = is_batch_first ? singa_transpose(scope, y, 0, 1) : y;
        states[0][direction] = layer.state[0];
        states[1][direction] = layer.state[1];
    }
    for (int slot = 0; slot < 2; slot++)
        if (onnx_has_output(call, 1 + slot))
            onnx_set_output(call, 1 + slot,
                            join_directions(scope, states[slot], count, is_batch_first));
    return join_directions(scope, outputs, count, 1 + is_batch_first);
}

static void check_recurrent(struct onnx_problems *problems, const struct onnx_node *node)
{
    struct onnx_texts names = onnx_texts(node, "activations");
    size_t needed = (size_t)cells[node->op->variant].activation_count * count_directions(node);
    /* The schema's default for an RNN lists two, even for one direction. */
    bool is_spare = needed == 1 && names.count == 2;
    if (names.count != 0 && names.count != needed && !is_spare)
        onnx_refuse(problems, node, "%zu activations instead of %zu", names.count, needed);
    for (size_t index = 0; index < names.count; index++)
        if (place_among(names.values[index], ACTIVATIONS) < 0)
            onnx_refuse(problems, node, "the activation %s", names.values[index]);
    if (!(onnx_real(node, "clip", 1) > 0))
        onnx_refuse(problems, node, "a clip that is not positive");
}

/* clang-format off */
#define RECURRENT_RULES                                                                            \
    {.name = "activation_alpha", .kind = ONNX_REALS},                                              \
    {.name = "activation_beta", .kind = ONNX_REALS},                                               \
    {.name = "activations", .kind = ONNX_TEXTS},                                                   \
    {.name = "clip", .kind = ONNX_REAL},                                                           \
    {.name = "direction", .kind = ONNX_TEXT, .choices = DIRECTIONS},                               \
    {.name = "hidden_size", .kind = ONNX_INTEGER},                                                 \
    {.name = "layout", .kind = ONNX_INTEGER, .choices = "0|1", .since = 14},                       \
    {.name = "output_sequence", .kind = ONNX_INTEGER, .until = 6}
/* clang-format on */

const struct onnx_op onnx_recurrent_ops[] = {
    {.name = "GRU",
     .run = run_recurrent,
     .inputs = "wwwWXX",
     .most_outputs = 2,
     .rules = ONNX_RULES(RECURRENT_RULES, {.name = "linear_before_reset", .kind = ONNX_INTEGER}),
     .check = check_recurrent,
     .variant = SINGA_CELL_GRU},
    {.name = "LSTM",
     .run = run_recurrent,
     .inputs = "wwwWXXXW",
     .most_outputs = 3,
     .rules = ONNX_RULES(RECURRENT_RULES, {.name = "input_forget", .kind = ONNX_INTEGER}),
     .check = check_recurrent,
     .variant = SINGA_CELL_LSTM},
    {.name = "RNN",
     .run = run_recurrent,
     .inputs = "wwwWXX",
     .most_outputs = 2,
     .rules = ONNX_RULES(RECURRENT_RULES),
     .check = check_recurrent,
     .variant = SINGA_CELL_TANH},
    {0},
};
