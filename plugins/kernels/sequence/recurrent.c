/* RECURRENT and its gradient. Each time is one product and one kernel; the products with x, and the
 * weights' gradients, take all times at once. */
#include "sequence.h"

extern const char sequence_recurrent_source[];

enum { TIME_AXIS, BATCH_AXIS };
enum { OUTPUT_Y, OUTPUT_H, OUTPUT_C };

/* The structs of recurrent.cl. */
typedef struct moment {
    divisor runs;
    int64_t tasks;
    int64_t width;
    int64_t time;
    int64_t length_stride;
    int64_t cell;
} moment;

typedef struct matrix_strides {
    int64_t down;
    int64_t across;
} matrix_strides;

/* A sequence is [T, B, ...]. Its rows are [T B, ...], in the layer's order. */
typedef struct layer {
    recipe *plan;
    const array *const *inputs;
    singa_recurrent_parameters options;
    singa_dtype dtype;
    int64_t times;
    int64_t batch;
    int64_t width;
    int64_t gate_width;
    bool batch_major;
    source *code;
    /* Sequences that the gradient reads; see recurrent.cl. One without a place is absent. */
    array gates;
    array kept_h;
    array kept_inner;
} layer;

typedef array array_maker(recipe *plan, singa_dtype dtype, int rank, const int64_t *shape);

static array in_row_order(const layer *net, const array *sequence)
{
    return net->batch_major ? array_transpose(sequence, TIME_AXIS, BATCH_AXIS) : *sequence;
}

static array new_sequence(const layer *net, array_maker *make, int64_t columns)
{
    int64_t shape[] = {net->batch_major ? net->batch : net->times,
                       net->batch_major ? net->times : net->batch, columns};
    array stored = make(net->plan, net->dtype, 3, shape);
    return in_row_order(net, &stored);
}

static bool has_rows(const layer *net, const array *sequence, array *rows)
{
    array ordered = in_row_order(net, sequence);
    return array_flatten(&ordered, 0, 2, rows);
}

/* Copies the sequence if its strides give no rows. */
static array rows_of(const layer *net, const array *sequence)
{
    array rows;
    if (has_rows(net, sequence, &rows))
        return rows;
    array packed = new_sequence(net, scratch_array, sequence->shape[2]);
    recipe_copy(net->plan, &packed, sequence);
    return rows_of(net, &packed);
}

static layer begin_layer(recipe *plan, const call *request, bool batch_major, bool has_state)
{
    const array *x = request->inputs[SINGA_RECURRENT_X];
    const array *hidden_weight = request->inputs[SINGA_RECURRENT_HIDDEN_WEIGHT];
    layer net = {.plan = plan,
                 .inputs = request->inputs,
                 .options = *(const singa_recurrent_parameters *)request->parameters,
                 .dtype = x->dtype,
                 .times = x->shape[TIME_AXIS],
                 .batch = x->shape[BATCH_AXIS],
                 .width = hidden_weight->shape[1],
                 .gate_width = hidden_weight->shape[0],
                 .batch_major = batch_major};
    if ((unsigned)net.options.cell > SINGA_CELL_GRU)
        recipe_decline(plan, "it does not know the cell");
    net.code = run_source(plan, usual_group_size(plan), net.dtype);
    source_define(net.code, "CELL_TANH", SINGA_CELL_TANH);
    source_define(net.code, "CELL_LSTM", SINGA_CELL_LSTM);
    source_define(net.code, "CELL_GRU", SINGA_CELL_GRU);
    source_include(net.code, sequence_recurrent_source);

    net.gates = new_sequence(&net, has_state ? state_array : scratch_array, net.gate_width);
    if (has_state)
        net.kept_h = new_sequence(&net, state_array, net.width);
    if (has_state && net.gate_width > net.width)
        net.kept_inner = new_sequence(&net, state_array, net.width);
    recipe_name(plan, "steps");
    return net;
}

static int64_t time_of(const layer *net, int64_t step)
{
    return net->options.reverse ? net->times - 1 - step : step;
}

/* For a MATRIX parameter. A sequence gives its matrix at that time. */
static void pass_matrices(recipe *plan, const array *const *operands, size_t count, int64_t time)
{
    for (size_t index = 0; index < count; index++) {
        array matrix = operands[index] ? *operands[index] : (array){0};
        if (matrix.rank == 3)
            matrix = array_select(&matrix, TIME_AXIS, time);
        matrix_strides steps = {matrix.strides[0], matrix.strides[1]};
        pass_array(plan, &matrix);
        PASS_STRUCT(plan, steps);
    }
}

/* `operands` are those after the saved state. */
static void launch_cells(const layer *net, const char *kernel, int64_t time,
                         const array *const *operands, size_t count)
{
    enum { UNIT_COST = 16 }; /* in element updates */
    const array *lengths = net->inputs[SINGA_RECURRENT_LENGTHS];
    int lanes = run_lanes(net->plan);
    int64_t runs = divide_up(net->width, lanes);
    moment now = {.runs = divisor_of(runs),
                  .tasks = net->batch * runs,
                  .width = net->width,
                  .time = time,
                  .length_stride = lengths ? lengths->strides[0] : 0,
                  .cell = net->options.cell};
    recipe_launch(net->plan, net->code, kernel,
                  groups_for(net->code, now.tasks, (int64_t)UNIT_COST * lanes));
    PASS_STRUCT(net->plan, now);
    pass_array(net->plan, lengths);
    pass_matrices(net->plan, (const array *[]){&net->gates, &net->kept_h, &net->kept_inner}, 3,
                  time);
    pass_matrices(net->plan, operands, count, time);
}

/* The outputs h and c carry the state from one time to the next. */
void plan_recurrent(recipe *plan, const call *request)
{
    const array *const *inputs = request->inputs;
    const array *x = inputs[SINGA_RECURRENT_X];
    bool batch_major = x->strides[BATCH_AXIS] > x->strides[TIME_AXIS];
    layer net = begin_layer(plan, request, batch_major, request->keep_state);
    recipe_note(plan, batch_major);

    array x_rows = rows_of(&net, x);
    array gate_rows = rows_of(&net, &net.gates);
    array input_weight = transposed_matrices(inputs[SINGA_RECURRENT_INPUT_WEIGHT]);
    add_matmul(plan, &gate_rows, &x_rows, &input_weight, inputs[SINGA_RECURRENT_INPUT_BIAS]);

    array hidden_weight = transposed_matrices(inputs[SINGA_RECURRENT_HIDDEN_WEIGHT]);
    array from_hidden = scratch_array(plan, net.dtype, 2, (int64_t[]){net.batch, net.gate_width});
    const array *next_h = request->outputs[OUTPUT_H];
    const array *next_c = request->outputs[OUTPUT_C];
    for (int64_t step = 0; step < net.times && !recipe_failed(plan); step++) {
        const array *h = step ? next_h : inputs[SINGA_RECURRENT_H];
        const array *c = step ? next_c : inputs[SINGA_RECURRENT_C];
        add_matmul(plan, &from_hidden, h, &hidden_weight, inputs[SINGA_RECURRENT_HIDDEN_BIAS]);
        const array *operands[] = {&from_hidden, h, c, next_h, next_c, request->outputs[OUTPUT_Y]};
        launch_cells(&net, "advance", time_of(&net, step), operands,
                     sizeof operands / sizeof operands[0]);
    }
}

/* For the product `factor` weight^T + bias, whose gradient is `gradient`. */
static void add_weight_gradient(const layer *net, const array *dweight, const array *gradient,
                                const array *factor)
{
    array gradient_rows = rows_of(net, gradient);
    array columns = transposed_matrices(&gradient_rows);
    array factor_rows = rows_of(net, factor);
    add_matmul(net->plan, dweight, &columns, &factor_rows, NULL);
}

static void add_bias_gradient(const layer *net, const array *dbias, const array *gradient)
{
    static const singa_reduce_parameters down = {.reduction = SINGA_REDUCE_SUM, .axes = 1};
    array rows = rows_of(net, gradient);
    array sums = array_repeat(dbias, 0, 1);
    recipe_add(
        net->plan,
        &(call){.op = SINGA_OP_REDUCE, .parameters = &down, .inputs = {&rows}, .outputs = {&sums}});
}

static void add_input_gradient(const layer *net, const array *dx, const array *gradient)
{
    const array *weight = net->inputs[SINGA_RECURRENT_INPUT_WEIGHT];
    array dx_rows;
    if (has_rows(net, dx, &dx_rows)) {
        array gradient_rows = rows_of(net, gradient);
        add_matmul(net->plan, &dx_rows, &gradient_rows, weight, NULL);
        return;
    }
    array weights = array_repeat(weight, TIME_AXIS, net->times);
    add_matmul(net->plan, dx, gradient, &weights, NULL);
}

/* The outputs dh and dc carry the state's gradient from one time to the one before. */
void plan_recurrent_gradient(recipe *plan, const call *request)
{
    const array *const *inputs = request->inputs;
    const array *const *outputs = request->outputs;
    layer net = begin_layer(plan, request, request->forward_note, true);
    bool products_differ = net.options.cell == SINGA_CELL_GRU;
    array to_input = new_sequence(&net, scratch_array, net.gate_width);
    array to_hidden =
        products_differ ? new_sequence(&net, scratch_array, net.gate_width) : to_input;

    const array *old_dh = outputs[SINGA_RECURRENT_H];
    const array *old_dc = outputs[SINGA_RECURRENT_C];
    for (int64_t step = net.times - 1; step >= 0 && !recipe_failed(plan); step--) {
        bool is_last = step == net.times - 1;
        const array *dh = is_last ? inputs[SINGA_RECURRENT_DH] : old_dh;
        const array *dc = is_last ? inputs[SINGA_RECURRENT_DC] : old_dc;
        const array *dy = inputs[SINGA_RECURRENT_DY];
        const array *operands[] = {&to_input, &to_hidden, dh, dc, old_dh, old_dc, dy};
        int64_t time = time_of(&net, step);
        launch_cells(&net, "retreat", time, operands, sizeof operands / sizeof operands[0]);
        array gradient = array_select(&to_hidden, TIME_AXIS, time);
        accumulate_matmul(plan, old_dh, &gradient, inputs[SINGA_RECURRENT_HIDDEN_WEIGHT]);
    }

    add_input_gradient(&net, outputs[SINGA_RECURRENT_X], &to_input);
    add_weight_gradient(&net, outputs[SINGA_RECURRENT_INPUT_WEIGHT], &to_input,
                        inputs[SINGA_RECURRENT_X]);
    add_weight_gradient(&net, outputs[SINGA_RECURRENT_HIDDEN_WEIGHT], &to_hidden, &net.kept_h);
    add_bias_gradient(&net, outputs[SINGA_RECURRENT_INPUT_BIAS], &to_input);
    if (products_differ)
        add_bias_gradient(&net, outputs[SINGA_RECURRENT_HIDDEN_BIAS], &to_hidden);
    else
        recipe_copy(plan, outputs[SINGA_RECURRENT_HIDDEN_BIAS],
                    outputs[SINGA_RECURRENT_INPUT_BIAS]);
}
