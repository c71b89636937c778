/* A recurrent layer and its gradient, decomposed into a loop over time. The products with x, and
 * the weights' gradients, stay outside the loop. */
#include "ops/recurrent.h"

#define ADD(a, b) singa_add(scope, a, b)
#define SUB(a, b) singa_sub(scope, a, b)
#define MUL(a, b) singa_mul(scope, a, b)

struct state {
    singa_tensor *h;
    singa_tensor *c; /* NULL but in an LSTM */
};

struct layer {
    singa_scope *scope;
    singa_cell cell;
    bool reverse;
    int64_t times;
    int64_t width;
    singa_tensor *hidden_weight;
    singa_tensor *hidden_bias;
    singa_tensor *projected; /* x input_weight^T + input_bias, [T, B, G H] */
    singa_tensor *active;    /* NULL without lengths */
};

/* One time's gates, in PyTorch's order, and the state that they give. */
struct cell {
    singa_tensor *gates[4];
    singa_tensor *inner; /* an LSTM's tanh(c), or the hidden part of a GRU's new gate */
    struct state next;
};

/* The gradients of one time's two products, [B, G H], and of the state by paths other than them. */
struct cell_gradient {
    singa_tensor *from_input;
    singa_tensor *from_hidden;
    struct state direct;
};

singa_tensor *active_times(singa_scope *scope, singa_tensor *lengths, int64_t times)
{
    singa_tensor *time = singa_arange(scope, SINGA_INT64, 0, (double)times, 1);
    return singa_unsqueeze(scope, singa_lt(scope, singa_unsqueeze(scope, time, 1), lengths), 2);
}

static struct layer begin_layer(const struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *const *inputs = call->inputs;
    singa_tensor *lengths = inputs[SINGA_RECURRENT_LENGTHS];
    struct layer layer = {.scope = scope,
                          .cell = call->parameters.recurrent.cell,
                          .reverse = call->parameters.recurrent.reverse,
                          .times = size_of(inputs[SINGA_RECURRENT_X], 0),
                          .width = size_of(inputs[SINGA_RECURRENT_H], 1),
                          .hidden_weight = inputs[SINGA_RECURRENT_HIDDEN_WEIGHT],
                          .hidden_bias = inputs[SINGA_RECURRENT_HIDDEN_BIAS]};
    layer.projected =
        singa_linear(scope, inputs[SINGA_RECURRENT_X], inputs[SINGA_RECURRENT_INPUT_WEIGHT],
                     inputs[SINGA_RECURRENT_INPUT_BIAS]);
    layer.active = lengths ? active_times(scope, lengths, layer.times) : NULL;
    return layer;
}

static singa_tensor *at(const struct layer *layer, singa_tensor *sequence, int64_t step)
{
    if (!sequence)
        return NULL;
    return singa_select(layer->scope, sequence, 0, layer->reverse ? layer->times - 1 - step : step);
}

/* `value` for the sequences that reach this step, and `otherwise` for the rest. */
static singa_tensor *if_active(const struct layer *layer, int64_t step, singa_tensor *value,
                               singa_tensor *otherwise)
{
    if (!layer->active || !value)
        return value;
    return singa_where(layer->scope, at(layer, layer->active, step), value, otherwise);
}

static singa_tensor *gate_of(const struct layer *layer, singa_tensor *gates, int index)
{
    return singa_slice(layer->scope, gates, 1, index * layer->width, (index + 1) * layer->width, 1);
}

static struct cell run_cell(const struct layer *layer, int64_t step, struct state state)
{
    singa_scope *scope = layer->scope;
    singa_tensor *from_input = at(layer, layer->projected, step);
    singa_tensor *from_hidden =
        singa_linear(scope, state.h, layer->hidden_weight, layer->hidden_bias);
    singa_tensor *sum = ADD(from_input, from_hidden);
    struct cell cell = {0};
    singa_tensor **gates = cell.gates;

    if (layer->cell == SINGA_CELL_LSTM) {
        for (int index = 0; index < 4; index++)
            gates[index] =
                (index == 2 ? singa_tanh : singa_sigmoid)(scope, gate_of(layer, sum, index));
        cell.next.c = ADD(MUL(gates[1], state.c), MUL(gates[0], gates[2]));
        cell.inner = singa_tanh(scope, cell.next.c);
        cell.next.h = MUL(gates[3], cell.inner);
    } else if (layer->cell == SINGA_CELL_GRU) {
        gates[0] = singa_sigmoid(scope, gate_of(layer, sum, 0));
        gates[1] = singa_sigmoid(scope, gate_of(layer, sum, 1));
        cell.inner = gate_of(layer, from_hidden, 2);
        gates[2] = singa_tanh(scope, ADD(gate_of(layer, from_input, 2), MUL(gates[0], cell.inner)));
        cell.next.h = ADD(gates[2], MUL(gates[1], SUB(state.h, gates[2])));
    } else {
        cell.next.h = (layer->cell == SINGA_CELL_TANH ? singa_tanh : singa_relu)(scope, sum);
    }
    return cell;
}

static singa_tensor *through_sigmoid(singa_scope *scope, singa_tensor *g, singa_tensor *y)
{
    return MUL(g, MUL(y, SUB(singa_scalar(scope, 1), y)));
}

static singa_tensor *through_tanh(singa_scope *scope, singa_tensor *g, singa_tensor *y)
{
    return MUL(g, SUB(singa_scalar(scope, 1), MUL(y, y)));
}

static struct cell_gradient differentiate_cell(const struct layer *layer, const struct cell *cell,
                                               struct state before, struct state g)
{
    singa_scope *scope = layer->scope;
    singa_tensor *const *gates = cell->gates;
    struct cell_gradient result = {.direct.h = singa_scalar(scope, 0)};
    singa_tensor *parts[4];

    if (layer->cell == SINGA_CELL_GRU) {
        result.direct.h = MUL(g.h, gates[1]);
        parts[2] = through_tanh(scope, SUB(g.h, result.direct.h), gates[2]);
        parts[1] = through_sigmoid(scope, MUL(g.h, SUB(before.h, gates[2])), gates[1]);
        parts[0] = through_sigmoid(scope, MUL(parts[2], cell->inner), gates[0]);
        result.from_input = singa_concat(scope, parts, 3, 1);
        parts[2] = MUL(parts[2], gates[0]);
        result.from_hidden = singa_concat(scope, parts, 3, 1);
        return result;
    }
    if (layer->cell == SINGA_CELL_LSTM) {
        singa_tensor *dc = ADD(g.c, through_tanh(scope, MUL(g.h, gates[3]), cell->inner));
        parts[0] = through_sigmoid(scope, MUL(dc, gates[2]), gates[0]);
        parts[1] = through_sigmoid(scope, MUL(dc, before.c), gates[1]);
        parts[2] = through_tanh(scope, MUL(dc, gates[0]), gates[2]);
        parts[3] = through_sigmoid(scope, MUL(g.h, cell->inner), gates[3]);
        result.direct.c = MUL(dc, gates[1]);
        result.from_input = singa_concat(scope, parts, 4, 1);
    } else if (layer->cell == SINGA_CELL_TANH) {
        result.from_input = through_tanh(scope, g.h, cell->next.h);
    } else {
        result.from_input = map_into(scope, SINGA_FN_GATE, g.h, cell->next.h, NULL, NULL);
    }
    result.from_hidden = result.from_input;
    return result;
}

static void store(singa_scope *scope, singa_tensor *destination, singa_tensor *source)
{
    if (destination)
        singa_assign(scope, destination, source);
}

/* The state is carried in two fixed tensors, so that each step can free all that it made. */
static struct state copy_state(singa_scope *scope, singa_tensor *h, singa_tensor *c)
{
    return (struct state){singa_clone(scope, h), c ? singa_clone(scope, c) : NULL};
}

/* Fills whichever of `y` and `history` (the state before each step) are there. */
static struct state run_layer(const struct layer *layer, const struct call *call, singa_tensor *y,
                              struct state history)
{
    singa_scope *scope = layer->scope;
    struct state state =
        copy_state(scope, call->inputs[SINGA_RECURRENT_H], call->inputs[SINGA_RECURRENT_C]);
    singa_tensor *zero = singa_scalar(scope, 0);
    for (int64_t step = 0; step < layer->times && !scope_failed(scope); step++) {
        singa_mark mark = singa_scope_mark(scope);
        store(scope, at(layer, history.h, step), state.h);
        store(scope, at(layer, history.c, step), state.c);
        struct state next = run_cell(layer, step, state).next;
        store(scope, at(layer, y, step), if_active(layer, step, next.h, zero));
        store(scope, state.h, if_active(layer, step, next.h, state.h));
        store(scope, state.c, if_active(layer, step, next.c, state.c));
        singa_scope_unwind(scope, mark, NULL);
    }
    return state;
}

void decompose_recurrent(struct call *call)
{
    struct layer layer = begin_layer(call);
    struct state last = run_layer(&layer, call, call->outputs[0], (struct state){0});
    store(call->scope, call->outputs[1], last.h);
    store(call->scope, call->outputs[2], last.c);
}

/* For the product `operand` weight^T + bias, whose gradient is g. */
static void store_weight_gradients(singa_scope *scope, singa_tensor *g, singa_tensor *operand,
                                   singa_tensor *dweight, singa_tensor *dbias)
{
    int64_t rows = singa_tensor_size(g, 0) * singa_tensor_size(g, 1);
    g = singa_reshape(scope, g, SINGA_SHAPE(rows, size_of(dweight, 0)));
    operand = singa_reshape(scope, operand, SINGA_SHAPE(rows, size_of(dweight, 1)));
    singa_assign(scope, dweight, singa_matmul(scope, singa_transpose(scope, g, 0, 1), operand));
    singa_assign(scope, dbias, singa_sum(scope, g, SINGA_AXES(0), false));
}

void decompose_recurrent_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *const *inputs = call->inputs;
    singa_tensor *const *outputs = call->outputs;
    singa_tensor *dy = inputs[SINGA_RECURRENT_DY];
    struct layer layer = begin_layer(call);
    struct state history = {singa_empty(scope, dtype_of(dy), shape_of(dy)), NULL};
    if (inputs[SINGA_RECURRENT_C])
        history.c = singa_empty_like(scope, history.h);
    run_layer(&layer, call, NULL, history);

    singa_tensor *from_input = singa_empty_like(scope, layer.projected);
    singa_tensor *from_hidden = singa_empty_like(scope, layer.projected);
    struct state carried =
        copy_state(scope, inputs[SINGA_RECURRENT_DH], inputs[SINGA_RECURRENT_DC]);
    singa_tensor *zero = singa_scalar(scope, 0);
    for (int64_t step = layer.times - 1; step >= 0 && !scope_failed(scope); step--) {
        singa_mark mark = singa_scope_mark(scope);
        struct state before = {at(&layer, history.h, step), at(&layer, history.c, step)};
        struct cell cell = run_cell(&layer, step, before);
        struct state g = {ADD(carried.h, at(&layer, dy, step)), carried.c};
        struct cell_gradient result = differentiate_cell(&layer, &cell, before, g);
        store(scope, at(&layer, from_input, step),
              if_active(&layer, step, result.from_input, zero));
        store(scope, at(&layer, from_hidden, step),
              if_active(&layer, step, result.from_hidden, zero));
        singa_tensor *dh =
            ADD(singa_matmul(scope, result.from_hidden, layer.hidden_weight), result.direct.h);
        store(scope, carried.h, if_active(&layer, step, dh, carried.h));
        store(scope, carried.c, if_active(&layer, step, result.direct.c, carried.c));
        singa_scope_unwind(scope, mark, NULL);
    }

    store(scope, outputs[SINGA_RECURRENT_H], carried.h);
    store(scope, outputs[SINGA_RECURRENT_C], carried.c);
    store(scope, outputs[SINGA_RECURRENT_X],
          singa_matmul(scope, from_input, inputs[SINGA_RECURRENT_INPUT_WEIGHT]));
    store_weight_gradients(scope, from_input, inputs[SINGA_RECURRENT_X],
                           outputs[SINGA_RECURRENT_INPUT_WEIGHT],
                           outputs[SINGA_RECURRENT_INPUT_BIAS]);
    store_weight_gradients(scope, from_hidden, history.h, outputs[SINGA_RECURRENT_HIDDEN_WEIGHT],
                           outputs[SINGA_RECURRENT_HIDDEN_BIAS]);
}
