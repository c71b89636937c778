/* One direction of a recurrent layer. The weights stay as they are, under their own names, and
 * nodes that any runtime folds put their gates in ONNX's order. */
#include "onnx/export/translate.h"

enum { MAX_GATES = 4 };

static const struct cell {
    const char *type;
    int64_t order[MAX_GATES]; /* our number for each of ONNX's gates */
} cells[] = {
    [SINGA_CELL_TANH] = {"RNN", {0}},
    [SINGA_CELL_RELU] = {"RNN", {0}},
    [SINGA_CELL_LSTM] = {"LSTM", {0, 3, 1, 2}},
    [SINGA_CELL_GRU] = {"GRU", {1, 0, 2}},
};

static int64_t width_of(const struct step *step)
{
    return step->inputs[SINGA_RECURRENT_HIDDEN_WEIGHT]->shape.sizes[1];
}

/* ONNX's operands have an axis for the directions. */
static const char *with_direction(struct writer *writer, const char *x)
{
    return *x ? NODE("Unsqueeze", x, INTEGERS(0)) : x;
}

/* Joins the gates of the operands from `first` to `last`. */
static const char *write_gates(struct writer *writer, const struct step *step, int first, int last)
{
    singa_cell cell = step->parameters.recurrent.cell;
    int64_t width = width_of(step);
    const char *parts[2 * MAX_GATES + 1] = {0};
    int count = 0;
    for (int slot = first; slot <= last; slot++) {
        for (int gate = 0; gate < singa_cell_gates(cell); gate++) {
            int64_t start = cells[cell].order[gate] * width;
            parts[count++] = NODE("Slice", operand(step, slot), INTEGERS(start),
                                  INTEGERS(start + width), INTEGERS(0));
        }
    }
    const char *joined = write_node(writer, "Concat", parts);
    add_integer(writer, "axis", 0);
    return with_direction(writer, joined);
}

const char *translate_recurrent(struct writer *writer, const struct step *step)
{
    const singa_recurrent_parameters *layer = &step->parameters.recurrent;
    const struct value *lengths = step->inputs[SINGA_RECURRENT_LENGTHS];
    const char *y = NODE(
        cells[layer->cell].type, operand(step, SINGA_RECURRENT_X),
        write_gates(writer, step, SINGA_RECURRENT_INPUT_WEIGHT, SINGA_RECURRENT_INPUT_WEIGHT),
        write_gates(writer, step, SINGA_RECURRENT_HIDDEN_WEIGHT, SINGA_RECURRENT_HIDDEN_WEIGHT),
        write_gates(writer, step, SINGA_RECURRENT_INPUT_BIAS, SINGA_RECURRENT_HIDDEN_BIAS),
        lengths ? write_as(writer, lengths, SINGA_INT32) : "",
        with_direction(writer, operand(step, SINGA_RECURRENT_H)),
        with_direction(writer, operand(step, SINGA_RECURRENT_C)));
    add_integer(writer, "hidden_size", width_of(step));
    if (layer->reverse)
        add_text(writer, "direction", "reverse");
    if (layer->cell == SINGA_CELL_RELU)
        add_texts(writer, "activations", "Relu");
    if (layer->cell == SINGA_CELL_GRU)
        add_integer(writer, "linear_before_reset", 1);

    for (int slot = 1; slot < MAX_STEP_OUTPUTS && step->outputs[slot]; slot++)
        step->outputs[slot]->name = add_output(writer);
    for (int slot = 1; slot < MAX_STEP_OUTPUTS && step->outputs[slot]; slot++)
        step->outputs[slot]->name = NODE("Squeeze", step->outputs[slot]->name, INTEGERS(0));
    return NODE("Squeeze", y, INTEGERS(1));
}
