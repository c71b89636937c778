/* RECURRENT: one product with all of x, and then a product with h and the cell at each step. */
#include "recurrent.h"
#include "gate_math.h"

enum { OUTPUT_Y, OUTPUT_H, OUTPUT_C };

/* With fewer positions, dot products with the weights as they lie beat packing them. */
enum { TILED_POSITIONS = 8 };

typedef struct forward_kernel {
    recurrent_layer layer;
    bool saves;
    bool tiled;
    product_shares projection;
    /* Places in scratch memory */
    panel_place weights[SIDES];
    panel_place biases[SIDES];
    panel_place h;
    panel_place gates; /* unless the state holds them */
    panel_place inner; /* likewise, but only carried */
} forward_kernel;

/* One vector of units at one step, with a row for each sequence. */
typedef struct cell_rows {
    gate_vectors gates; /* the input's part on entry, and the saved state after */
    gate_vectors from_hidden;
    const float *h;
    float *next_h;
    float *inner; /* an LSTM's c, or the hidden part of a GRU's new gate */
    float *next_c;
} cell_rows;

ALWAYS_INLINE vector both_parts(const cell_rows *rows, int gate, int64_t row)
{
    return load_row(rows->gates.of[gate], row) + load_row(rows->from_hidden.of[gate], row);
}

/* Each function has a loop of its own, since a whole cell is a longer chain than the processor can
 * look past. */
static void apply_sigmoid(const cell_rows *rows, int gate, int64_t count)
{
    float *gates = rows->gates.of[gate];
    const float *from_hidden = rows->from_hidden.of[gate];
    for (int64_t row = 0; row < count; row++)
        store_row(gates, row, gate_sigmoid(load_row(gates, row) + load_row(from_hidden, row)));
}

static void lstm_cells(cell_rows rows, int64_t count)
{
    enum { INPUT, FORGET, CANDIDATE, OUTPUT };
    apply_sigmoid(&rows, INPUT, count);
    apply_sigmoid(&rows, FORGET, count);
    apply_sigmoid(&rows, OUTPUT, count);
    for (int64_t row = 0; row < count; row++) {
        vector candidate = gate_tanh(both_parts(&rows, CANDIDATE, row));
        store_row(rows.gates.of[CANDIDATE], row, candidate);
        store_row(rows.next_c, row,
                  vector_fma(load_row(rows.gates.of[FORGET], row), load_row(rows.inner, row),
                             load_row(rows.gates.of[INPUT], row) * candidate));
    }
    for (int64_t row = 0; row < count; row++)
        store_row(rows.next_h, row,
                  load_row(rows.gates.of[OUTPUT], row) * gate_tanh(load_row(rows.next_c, row)));
}

static void gru_cells(cell_rows rows, int64_t count)
{
    enum { RESET, UPDATE, CANDIDATE };
    apply_sigmoid(&rows, RESET, count);
    apply_sigmoid(&rows, UPDATE, count);
    for (int64_t row = 0; row < count; row++) {
        vector hidden = load_row(rows.from_hidden.of[CANDIDATE], row);
        vector candidate = gate_tanh(vector_fma(load_row(rows.gates.of[RESET], row), hidden,
                                                load_row(rows.gates.of[CANDIDATE], row)));
        store_row(rows.gates.of[CANDIDATE], row, candidate);
        store_row(rows.inner, row, hidden);
        store_row(rows.next_h, row,
                  vector_fma(load_row(rows.gates.of[UPDATE], row),
                             load_row(rows.h, row) - candidate, candidate));
    }
}

static void tanh_cells(cell_rows rows, int64_t count)
{
    for (int64_t row = 0; row < count; row++)
        store_row(rows.next_h, row, gate_tanh(both_parts(&rows, 0, row)));
}

static void relu_cells(cell_rows rows, int64_t count)
{
    for (int64_t row = 0; row < count; row++)
        store_row(rows.next_h, row, vector_relu(both_parts(&rows, 0, row)));
}

static void (*const cells[])(cell_rows rows, int64_t count) = {[SINGA_CELL_TANH] = tanh_cells,
                                                               [SINGA_CELL_RELU] = relu_cells,
                                                               [SINGA_CELL_LSTM] = lstm_cells,
                                                               [SINGA_CELL_GRU] = gru_cells};

static panel_matrix all_gates(const forward_kernel *kernel, const singa_arguments *arguments)
{
    return kernel->saves ? panels_in(arguments->state, kernel->layer.saved_gates)
                         : panels_in(arguments->scratch, kernel->gates);
}

/* These three give the rows of the part's group, at its own step or a `later` one. */

static panel_matrix gates_of(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    return rows_after(all_gates(part->kernel, part->arguments),
                      first_row(part->sequences, part->step, layer->times));
}

static panel_matrix h_of(const step_part *part, int later)
{
    const forward_kernel *kernel = part->kernel;
    return carried_rows(part, kernel->h, part->step + later);
}

static panel_matrix inner_of(const step_part *part, int later)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    if (!kernel->saves)
        return carried_rows(part, kernel->inner, part->step + later);
    return rows_after(panels_in(part->arguments->state, layer->saved_inner),
                      first_row(part->sequences, part->step + later, layer->times + 1));
}

static void apply_cells(const step_part *part, panel_matrix sums)
{
    const recurrent_layer *layer = part->kernel;
    panel_matrix gates = gates_of(part);
    panel_matrix h[] = {h_of(part, 0), h_of(part, 1)};
    panel_matrix inner[] = {inner_of(part, 0), inner_of(part, 1)};
    for (int64_t unit = part->units.begin; unit < part->units.end; unit += LANES) {
        cell_rows rows = {.gates = gates_at(layer, gates, unit),
                          .from_hidden = gates_at(layer, sums, unit - part->units.begin),
                          .h = panel_cell(h[0], 0, unit),
                          .next_h = panel_cell(h[1], 0, unit),
                          .inner = panel_cell(inner[0], 0, unit),
                          .next_c = panel_cell(inner[1], 0, unit)};
        cells[layer->cell](rows, length_of(part->sequences));
    }
}

static float *y_row(const step_part *part, int64_t sequence)
{
    const recurrent_layer *layer = part->kernel;
    return output_row(layer, part->arguments, OUTPUT_Y, time_of(layer, part->step), sequence) +
           part->units.begin;
}

/* A sequence that is not active gets its old state back. */
static void store_y(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    int64_t unit = part->units.begin;
    int64_t count = length_of(part->units);
    size_t bytes = count * sizeof(float);
    panel_matrix next_h = h_of(part, 1);
    for (int64_t row = 0; row < length_of(part->sequences); row++) {
        int64_t sequence = part->sequences.begin + row;
        if (is_active(layer, part->arguments, time_of(layer, part->step), sequence)) {
            scale_row(y_row(part, sequence), panel_cell(next_h, row, unit), 1, count);
            continue;
        }
        clear_floats(y_row(part, sequence), count);
        memcpy(panel_cell(next_h, row, unit), panel_cell(h_of(part, 0), row, unit), bytes);
        if (layer->cell == SINGA_CELL_LSTM)
            memcpy(panel_cell(inner_of(part, 1), row, unit),
                   panel_cell(inner_of(part, 0), row, unit), bytes);
    }
}

/* What the cells read and write is in no cache, and can come while the product runs. */
static void fetch_for_cells(const step_part *part)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    int64_t first = part->sequences.begin;
    int64_t rows = length_of(part->sequences);
    fetch_panels(part->queue, gates_of(part), rows, columns_of(layer, part->units));
    if (kernel->saves)
        fetch_panels(part->queue, inner_of(part, 1), rows, part->units);
    for (int64_t sequence = first; sequence < part->sequences.end; sequence++)
        fetch_floats(part->queue, y_row(part, sequence), length_of(part->units));
}

static void step_by_tiles(const step_part *part, panel_matrix sums)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    panel_matrix weight = panels_in(part->arguments->scratch, kernel->weights[HIDDEN_SIDE]);
    panel_matrix bias = panels_in(part->arguments->scratch, kernel->biases[HIDDEN_SIDE]);
    cpu_range columns = columns_of(layer, part->units);
    fetch_for_cells(part);
    for (int64_t column = columns.begin; column < columns.end; column += PANEL_COLUMNS) {
        multiply_panel(&(panel_product){.rows = length_of(part->sequences),
                                        .columns = columns.end - column,
                                        .depth = layer->width,
                                        .a = h_of(part, 0),
                                        .b = panel_cell(weight, 0, column),
                                        .c = panel_cell(sums, 0, column - columns.begin),
                                        .bias = panel_cell(bias, 0, column)},
                       part->queue);
    }
}

static void step_by_dots(const step_part *part, panel_matrix sums)
{
    const recurrent_layer *layer = part->kernel;
    const singa_arguments *arguments = part->arguments;
    for (int64_t sequence = part->sequences.begin; sequence < part->sequences.end; sequence++) {
        const float *h =
            follows_a_step(layer, arguments, part->step, sequence)
                ? output_row(layer, arguments, OUTPUT_Y, time_of(layer, part->step - 1), sequence)
                : input_row(layer, arguments, SINGA_RECURRENT_H, sequence, 0);
        multiply_by_dots(layer, arguments, HIDDEN_SIDE, columns_of(layer, part->units), h,
                         rows_after(sums, sequence - part->sequences.begin));
    }
}

static void forward_step(const step_part *part)
{
    const forward_kernel *kernel = part->kernel;
    _Alignas(CACHE_LINE) float floats[MOST_GATES * SEQUENCE_BLOCK * PANEL_COLUMNS];
    panel_matrix sums = {floats, length_of(part->sequences) * PANEL_COLUMNS};
    (kernel->tiled ? step_by_tiles : step_by_dots)(part, sums);
    apply_cells(part, sums);
    store_y(part);
}

static void begin_steps(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    put_state(part, h_of(part, 0), SINGA_RECURRENT_H);
    if (layer->cell == SINGA_CELL_LSTM)
        put_state(part, inner_of(part, 0), SINGA_RECURRENT_C);
}

static void end_steps(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    take_state(part, h_of(part, 0), OUTPUT_H);
    if (layer->cell == SINGA_CELL_LSTM)
        take_state(part, inner_of(part, 0), OUTPUT_C);
}

static void pack_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const forward_kernel *kernel = call->kernel;
    const recurrent_layer *layer = &kernel->layer;
    singa_buffer scratch = call->arguments->scratch;
    cpu_range columns = slice_range(layer->gate_columns, PANEL_COLUMNS, slice, slices);
    for (int side = SIDES - 1; side >= 0; side--) {
        pack_gate_columns(layer, call->arguments, side, columns,
                          panels_in(scratch, kernel->weights[side]));
        pack_bias(layer, call->arguments, side, columns, panels_in(scratch, kernel->biases[side]));
    }
}

static void run_recurrent(const void *self, const singa_arguments *arguments)
{
    const forward_kernel *kernel = self;
    const recurrent_layer *layer = &kernel->layer;
    const cpu_device *device = layer->base.device;
    projection operands = {.gates = all_gates(kernel, arguments)};
    if (kernel->tiled) {
        parallel_for(device,
                     slices_for(device, layer->gate_columns * (layer->features + layer->width)),
                     pack_slice, &(kernel_call){kernel, arguments});
        operands.weight = panels_in(arguments->scratch, kernel->weights[INPUT_SIDE]);
        operands.bias = panels_in(arguments->scratch, kernel->biases[INPUT_SIDE]);
    }
    run_projection(layer, arguments, &kernel->projection, operands);

    run_steps(layer, arguments, &(step_work){layer->times, begin_steps, forward_step, end_steps});
}

singa_status ISA(prepare_recurrent)(const cpu_device *device, const singa_request *request,
                                    singa_prepared *prepared)
{
    forward_kernel kernel = {0};
    recurrent_layer *layer = &kernel.layer;
    if (!describe_layer(device, request, layer))
        return SINGA_ERROR_UNSUPPORTED;
    kernel.saves = request->keep_state && layer->gates > 1;
    kernel.tiled = layer->positions >= TILED_POSITIONS;

    int64_t floats = 0;
    for (int side = 0; kernel.tiled && side < SIDES; side++) {
        kernel.weights[side] = reserve_panels(&floats, depth_of(layer, side), layer->gate_columns);
        kernel.biases[side] = reserve_panels(&floats, 1, layer->gate_columns);
    }
    kernel.h = reserve_carried(layer, &floats);
    if (!kernel.saves) {
        kernel.gates = reserve_panels(&floats, layer->positions, layer->gate_columns);
        kernel.inner = reserve_carried(layer, &floats);
    }
    kernel.projection = plan_projection(device, layer, &floats);
    prepared->scratch_bytes = floats * sizeof(float);
    prepared->state_bytes = kernel.saves ? layer->saved_floats * sizeof(float) : 0;
    return kernel_finish(device, prepared, kernel.tiled ? "tiled" : "dots", run_recurrent, &kernel,
                         sizeof kernel);
}
