/* RECURRENT and RECURRENT_GRADIENT, in float32. The saved state is oneDNN's workspace and the last
 * h and c, which its gradient reads too.
 *
 * oneDNN has one bias where we have two. Its GRU has the update gate before the reset gate, and a
 * fourth bias: the hidden part of the new gate's, which the reset gate multiplies. */
#include "onednn.h"

enum { GRU_GATES = 3, GRU_NEW_GATE = 2, GRU_BIASES = 4 };
enum { GATE_AXIS = 3 }; /* of oneDNN's weights: [layers, directions, inputs, gates, units] */

/* As in generating text. Only one input can stay packed, so each run reorders the input weight. */
enum { FEW_POSITIONS = 16 };

typedef struct layer {
    singa_cell cell;
    int64_t gates;
    int64_t units;
    problem posed;
} layer;

/* Adds oneDNN's axes of layers and directions. */
static tensor stacked(tensor subject)
{
    if (is_present(&subject))
        subject.form = split_axis(split_axis(subject.form, 0, 1), 0, 1);
    return subject;
}

static tensor as_weights(const layer *shape, tensor weight)
{
    weight.form = split_axis(swap_axes(weight.form, 0, 1), 1, shape->gates);
    return stacked(weight);
}

static singa_operand bias_form(const layer *shape)
{
    int64_t count = shape->cell == SINGA_CELL_GRU ? GRU_BIASES : shape->gates;
    return row_major(
        (singa_operand){.dtype = SINGA_FLOAT32, .rank = 4, .shape = {1, 1, count, shape->units}});
}

static tensor one_gate(tensor weights, int64_t gate)
{
    weights.place.offset += gate * weights.form.strides[GATE_AXIS] * sizeof(float);
    weights.form.shape[GATE_AXIS] = 1;
    weights.form.strides[GATE_AXIS] = 0;
    return weights;
}

static void add_gate_swap(kernel *built, tensor from, tensor to)
{
    for (int64_t gate = 0; gate < GRU_GATES; gate++)
        add_copy(built, one_gate(from, gate), one_gate(to, gate < GRU_NEW_GATE ? 1 - gate : gate));
}

/* The weights with their gates in oneDNN's order. */
static tensor read_weights(kernel *built, const layer *shape, int slot, usage use)
{
    tensor given = input(built, slot);
    if (shape->cell != SINGA_CELL_GRU)
        return as_weights(shape, given);
    built->is_packing = use == PACK;
    tensor swapped = as_weights(shape, reserve_like(built, IN_SCRATCH, row_major(given.form)));
    add_gate_swap(built, as_weights(shape, given), swapped);
    built->is_packing = false;
    return swapped;
}

/* The addresses: the input bias, the hidden bias, and oneDNN's. A row is a gate. */
static void join_biases(void *const *addresses, const extent *size)
{
    const float *of_input = addresses[0];
    const float *of_hidden = addresses[1];
    float *joined = addresses[2];
    for (int64_t index = 0; index < size->count; index++)
        joined[index] = of_input[index] + of_hidden[index];
}

static void join_gru_biases(void *const *addresses, const extent *size)
{
    const float *of_input = addresses[0];
    const float *of_hidden = addresses[1];
    float *joined = addresses[2];
    int64_t units = size->row_length;
    for (int64_t unit = 0; unit < units; unit++) {
        joined[unit] = of_input[units + unit] + of_hidden[units + unit];
        joined[units + unit] = of_input[unit] + of_hidden[unit];
        joined[2 * units + unit] = of_input[2 * units + unit];
        joined[3 * units + unit] = of_hidden[2 * units + unit];
    }
}

static tensor read_biases(kernel *built, const layer *shape)
{
    tensor of_input = input(built, SINGA_RECURRENT_INPUT_BIAS);
    tensor of_hidden = input(built, SINGA_RECURRENT_HIDDEN_BIAS);
    require(built, is_row_major(&of_input.form) && is_row_major(&of_hidden.form),
            "a bias has gaps");
    tensor joined = reserve_like(built, IN_SCRATCH, bias_form(shape));
    extent size = {SINGA_FLOAT32, shape->gates * shape->units, .row_length = shape->units};
    add_loop(built, shape->cell == SINGA_CELL_GRU ? join_gru_biases : join_biases, size,
             (place[]){of_input.place, of_hidden.place, joined.place}, 3);
    return joined;
}

/* Each of our biases gets the gradient of oneDNN's that it went into. */
static void write_bias_gradient(kernel *built, const layer *shape, tensor joined, int slot)
{
    static const int64_t gru_sources[][GRU_GATES] = {{1, 0, 2}, {1, 0, 3}};
    tensor gradient = output(built, slot);
    if (shape->cell == SINGA_CELL_GRU)
        gradient.form.shape[0] = shape->units;
    joined.form = row_major(gradient.form);
    if (shape->cell != SINGA_CELL_GRU) {
        add_copy(built, joined, gradient);
        return;
    }
    size_t gate_bytes = shape->units * sizeof(float);
    for (int gate = 0; gate < GRU_GATES; gate++) {
        tensor from = joined;
        from.place.offset += gru_sources[slot - SINGA_RECURRENT_INPUT_BIAS][gate] * gate_bytes;
        add_copy(built, from, gradient);
        gradient.place.offset += gradient.form.strides[0] * gate_bytes;
    }
}

static layer pose(kernel *built, dnnl_prop_kind_t pass)
{
    static const dnnl_alg_kind_t algorithms[] = {[SINGA_CELL_TANH] = dnnl_eltwise_tanh,
                                                 [SINGA_CELL_LSTM] = dnnl_vanilla_lstm,
                                                 [SINGA_CELL_GRU] = dnnl_lbr_gru};
    const singa_recurrent_parameters *parameters = built->request->parameters;
    tensor x = input(built, SINGA_RECURRENT_X);
    tensor h = stacked(input(built, SINGA_RECURRENT_H));
    layer shape = {parameters->cell, singa_cell_gates(parameters->cell), .units = h.form.shape[3]};
    require(built, x.form.dtype == SINGA_FLOAT32, "oneDNN would round the state at every step");
    if (!require(built, (size_t)shape.cell < COUNT_OF(algorithms) && algorithms[shape.cell],
                 "oneDNN's ReLU loses a NaN"))
        return shape;

    tensor weights = as_weights(&shape, input(built, SINGA_RECURRENT_INPUT_WEIGHT));
    tensor hidden_weights = as_weights(&shape, input(built, SINGA_RECURRENT_HIDDEN_WEIGHT));
    leave_to_cpu_if(built, x.form.shape[0] * x.form.shape[1] < FEW_POSITIONS,
                    element_count(&weights.form),
                    "reordering the weights would cost more than using them");
    singa_operand bias = bias_form(&shape);
    singa_operand y = x.form;
    y.shape[2] = shape.units;
    problem *posed = &shape.posed;
    *posed = (problem){.kind = RECURRENCE,
                       .pass = pass,
                       .algorithm = algorithms[shape.cell],
                       .reverse = parameters->reverse};
    posed->source = tagged_layout(built, &x.form, dnnl_tnc);
    posed->destination = tagged_layout(built, &y, dnnl_tnc);
    posed->weights = tagged_layout(built, &weights.form, dnnl_format_tag_any);
    posed->hidden_weights = tagged_layout(built, &hidden_weights.form, dnnl_format_tag_any);
    posed->bias = tagged_layout(built, &bias, dnnl_ldgo);
    posed->hidden = tagged_layout(built, &h.form, dnnl_ldnc);
    posed->cell = posed->hidden;
    return shape;
}

static const_dnnl_primitive_desc_t choose_gradient(kernel *built, problem posed,
                                                   const_dnnl_primitive_desc_t forward)
{
    posed.pass = dnnl_backward;
    posed.forward = forward;
    return choose(built, &posed);
}

typedef struct saved_state {
    tensor workspace;
    tensor last_h;
    tensor last_c;
} saved_state;

static saved_state reserve_state(kernel *built, const_dnnl_primitive_desc_t forward)
{
    saved_state saved = {.workspace = reserve_for(built, IN_STATE, forward, DNNL_ARG_WORKSPACE)};
    singa_operand form = row_major(stacked(input(built, SINGA_RECURRENT_H)).form);
    saved.last_h = reserve_like(built, IN_STATE, form);
    if (built->request->inputs[SINGA_RECURRENT_C])
        saved.last_c = reserve_like(built, IN_STATE, form);
    return saved;
}

void build_recurrent(kernel *built)
{
    bool is_training = built->request->keep_state;
    layer shape = pose(built, is_training ? dnnl_forward_training : dnnl_forward_inference);
    const_dnnl_primitive_desc_t chosen = choose(built, &shape.posed);
    tensor last_h = stacked(output(built, 1));
    tensor last_c = stacked(output(built, 2));
    saved_state saved = {.last_h = last_h, .last_c = last_c};
    if (is_training) {
        choose_gradient(built, shape.posed, chosen);
        saved = reserve_state(built, chosen);
    }
    tensor weights = read_weights(built, &shape, SINGA_RECURRENT_INPUT_WEIGHT, READ);
    tensor hidden_weights = read_weights(built, &shape, SINGA_RECURRENT_HIDDEN_WEIGHT, PACK);
    tensor bias = read_biases(built, &shape);
    argument arguments[] = {{DNNL_ARG_SRC_LAYER, READ, input(built, SINGA_RECURRENT_X)},
                            {DNNL_ARG_SRC_ITER, READ, stacked(input(built, SINGA_RECURRENT_H))},
                            {DNNL_ARG_SRC_ITER_C, READ, stacked(input(built, SINGA_RECURRENT_C))},
                            {DNNL_ARG_WEIGHTS_LAYER, READ, weights},
                            {DNNL_ARG_WEIGHTS_ITER, PACK, hidden_weights},
                            {DNNL_ARG_BIAS, READ, bias},
                            {DNNL_ARG_DST_LAYER, WRITE, output(built, 0)},
                            {DNNL_ARG_DST_ITER, WRITE, saved.last_h},
                            {DNNL_ARG_DST_ITER_C, WRITE, saved.last_c},
                            {DNNL_ARG_WORKSPACE, WRITE, saved.workspace},
                            {0}};
    add_primitive(built, chosen, arguments);
    if (is_training)
        add_copy(built, saved.last_h, last_h);
    if (is_training && is_present(&last_c))
        add_copy(built, saved.last_c, last_c);
}

/* Where the primitive is to put a weight's gradient. A GRU's still needs its gates swapped. */
static tensor weight_gradient(kernel *built, const layer *shape, int slot)
{
    tensor gradient = output(built, slot);
    if (shape->cell == SINGA_CELL_GRU)
        gradient = reserve_like(built, IN_SCRATCH, row_major(gradient.form));
    return as_weights(shape, gradient);
}

void build_recurrent_gradient(kernel *built)
{
    layer shape = pose(built, dnnl_forward_training);
    const_dnnl_primitive_desc_t forward = choose(built, &shape.posed);
    saved_state saved = reserve_state(built, forward);
    tensor weights = read_weights(built, &shape, SINGA_RECURRENT_INPUT_WEIGHT, READ);
    tensor hidden_weights = read_weights(built, &shape, SINGA_RECURRENT_HIDDEN_WEIGHT, READ);
    tensor bias = read_biases(built, &shape);
    tensor dweights = weight_gradient(built, &shape, SINGA_RECURRENT_INPUT_WEIGHT);
    tensor dhidden_weights = weight_gradient(built, &shape, SINGA_RECURRENT_HIDDEN_WEIGHT);
    tensor dbias = reserve_like(built, IN_SCRATCH, bias.form);
    argument arguments[] = {
        {DNNL_ARG_SRC_LAYER, READ, input(built, SINGA_RECURRENT_X)},
        {DNNL_ARG_SRC_ITER, READ, stacked(input(built, SINGA_RECURRENT_H))},
        {DNNL_ARG_SRC_ITER_C, READ, stacked(input(built, SINGA_RECURRENT_C))},
        {DNNL_ARG_WEIGHTS_LAYER, READ, weights},
        {DNNL_ARG_WEIGHTS_ITER, READ, hidden_weights},
        {DNNL_ARG_BIAS, READ, bias},
        {DNNL_ARG_DST_LAYER, READ, input(built, SINGA_RECURRENT_Y)},
        {DNNL_ARG_DST_ITER, READ, saved.last_h},
        {DNNL_ARG_DST_ITER_C, READ, saved.last_c},
        {DNNL_ARG_WORKSPACE, READ, saved.workspace},
        {DNNL_ARG_DIFF_DST_LAYER, READ, input(built, SINGA_RECURRENT_DY)},
        {DNNL_ARG_DIFF_DST_ITER, READ, stacked(input(built, SINGA_RECURRENT_DH))},
        {DNNL_ARG_DIFF_DST_ITER_C, READ, stacked(input(built, SINGA_RECURRENT_DC))},
        {DNNL_ARG_DIFF_SRC_LAYER, WRITE, output(built, SINGA_RECURRENT_X)},
        {DNNL_ARG_DIFF_SRC_ITER, WRITE, stacked(output(built, SINGA_RECURRENT_H))},
        {DNNL_ARG_DIFF_SRC_ITER_C, WRITE, stacked(output(built, SINGA_RECURRENT_C))},
        {DNNL_ARG_DIFF_WEIGHTS_LAYER, ACCUMULATE, dweights},
        {DNNL_ARG_DIFF_WEIGHTS_ITER, ACCUMULATE, dhidden_weights},
        {DNNL_ARG_DIFF_BIAS, ACCUMULATE, dbias},
        {0}};
    add_primitive(built, choose_gradient(built, shape.posed, forward), arguments);

    if (shape.cell == SINGA_CELL_GRU) {
        add_gate_swap(built, dweights,
                      as_weights(&shape, output(built, SINGA_RECURRENT_INPUT_WEIGHT)));
        add_gate_swap(built, dhidden_weights,
                      as_weights(&shape, output(built, SINGA_RECURRENT_HIDDEN_WEIGHT)));
    }
    write_bias_gradient(built, &shape, dbias, SINGA_RECURRENT_INPUT_BIAS);
    write_bias_gradient(built, &shape, dbias, SINGA_RECURRENT_HIDDEN_BIAS);
}
