/* RECURRENT_GRADIENT: the gates' gradients from the last step to the first, and then three products
 * over all positions for the gradients of x and of the two weights. */
#include "gate_math.h"
#include "recurrent.h"

typedef struct gradient_kernel {
    recurrent_layer layer;
    gradient_products products;
    /* Places in scratch memory */
    panel_place hidden_weight;
    panel_place carried;
} gradient_kernel;

/* One vector of units at one step, with a row for each sequence. dh leaves without the part that
 * goes through the product. */
typedef struct cell_rows {
    gate_vectors gates;
    const float *inner; /* an LSTM's c before the step, or the hidden part of a GRU's new gate */
    const float *next_c;
    float *dh;
    float *dc;
    gate_vectors dgates[SIDES];
} cell_rows;

/* One of those rows. */
typedef struct cell_row {
    int64_t row;
    vector dh;        /* with dy */
    vector h;         /* before a GRU's step, or after a plain cell's */
    vector_int units; /* the lanes that have one */
} cell_row;

ALWAYS_INLINE vector through_sigmoid(vector gradient, vector y)
{
    return gradient * (y * (1 - y));
}

ALWAYS_INLINE vector through_tanh(vector gradient, vector y)
{
    return gradient * vector_fma(-y, y, vector_splat(1));
}

/* The products sum over the lanes past the last unit too, where there may be a NaN. */
ALWAYS_INLINE void store_dgate(const cell_rows *rows, cell_row at, int side, int gate, vector value)
{
    store_row(rows->dgates[side].of[gate], at.row, vector_keep(at.units, value));
}

ALWAYS_INLINE void lstm_cell(const cell_rows *rows, cell_row at)
{
    vector input = load_row(rows->gates.of[0], at.row);
    vector forget = load_row(rows->gates.of[1], at.row);
    vector candidate = load_row(rows->gates.of[2], at.row);
    vector output = load_row(rows->gates.of[3], at.row);
    vector squashed = gate_tanh(load_row(rows->next_c, at.row));
    vector dc = load_row(rows->dc, at.row) + through_tanh(at.dh * output, squashed);
    store_dgate(rows, at, 0, 0, through_sigmoid(dc * candidate, input));
    store_dgate(rows, at, 0, 1, through_sigmoid(dc * load_row(rows->inner, at.row), forget));
    store_dgate(rows, at, 0, 2, through_tanh(dc * input, candidate));
    store_dgate(rows, at, 0, 3, through_sigmoid(at.dh * squashed, output));
    store_row(rows->dc, at.row, dc * forget);
    store_row(rows->dh, at.row, vector_splat(0));
}

ALWAYS_INLINE void gru_cell(const cell_rows *rows, cell_row at)
{
    vector reset = load_row(rows->gates.of[0], at.row);
    vector update = load_row(rows->gates.of[1], at.row);
    vector candidate = load_row(rows->gates.of[2], at.row);
    vector dcandidate = through_tanh(at.dh * (1 - update), candidate);
    vector dupdate = through_sigmoid(at.dh * (at.h - candidate), update);
    vector dreset = through_sigmoid(dcandidate * load_row(rows->inner, at.row), reset);
    for (int side = 0; side < SIDES; side++) {
        store_dgate(rows, at, side, 0, dreset);
        store_dgate(rows, at, side, 1, dupdate);
    }
    store_dgate(rows, at, INPUT_SIDE, 2, dcandidate);
    store_dgate(rows, at, HIDDEN_SIDE, 2, dcandidate * reset);
    store_row(rows->dh, at.row, at.dh * update);
}

ALWAYS_INLINE void plain_cell(const cell_rows *rows, cell_row at, singa_cell cell)
{
    store_dgate(rows, at, 0, 0,
                cell == SINGA_CELL_TANH ? through_tanh(at.dh, at.h) : vector_gate(at.dh, at.h));
    store_row(rows->dh, at.row, vector_splat(0));
}

/* The steps of run_steps count from the forward pass's last. */
static int64_t forward_step_of(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    return layer->times - 1 - part->step;
}

/* The part's rows of a matrix of positions, `later` steps after its own in the forward pass. */
static panel_matrix rows_of(const step_part *part, singa_buffer block, panel_place place, int later)
{
    const recurrent_layer *layer = part->kernel;
    return rows_after(panels_in(block, place),
                      first_row(part->sequences, forward_step_of(part) + later, layer->times));
}

static panel_matrix inner_of(const step_part *part, int later)
{
    const recurrent_layer *layer = part->kernel;
    return rows_after(panels_in(part->arguments->state, layer->saved_inner),
                      first_row(part->sequences, forward_step_of(part) + later, layer->times + 1));
}

/* Both change in place, so the rows of an odd step can hold dc. */
enum { CARRIED_DH, CARRIED_DC };

static panel_matrix carried(const step_part *part, int which)
{
    const gradient_kernel *kernel = part->kernel;
    return carried_rows(part, kernel->carried, which);
}

static cell_rows rows_at(const step_part *part, int64_t unit)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    singa_buffer state = part->arguments->state;
    cell_rows rows = {.dh = panel_cell(carried(part, CARRIED_DH), 0, unit),
                      .dc = panel_cell(carried(part, CARRIED_DC), 0, unit)};
    for (int side = 0; side < SIDES; side++)
        rows.dgates[side] = gates_at(
            layer, rows_of(part, part->arguments->scratch, kernel->products.dgates[side], 0), unit);
    if (layer->gates > 1) {
        rows.gates = gates_at(layer, rows_of(part, state, layer->saved_gates, 0), unit);
        rows.inner = panel_cell(inner_of(part, 0), 0, unit);
        rows.next_c = panel_cell(inner_of(part, 1), 0, unit);
    }
    return rows;
}

/* A sequence's rows of the operands at one step. NULL if it is not active. */
typedef struct operand_rows {
    const float *dy;
    const float *h; /* as in cell_row; an LSTM has none */
} operand_rows;

static operand_rows operands_of(const step_part *part, int64_t sequence)
{
    const recurrent_layer *layer = part->kernel;
    const singa_arguments *arguments = part->arguments;
    int64_t step = forward_step_of(part);
    int64_t time = time_of(layer, step);
    operand_rows rows = {0};
    if (!is_active(layer, arguments, time, sequence))
        return rows;
    rows.dy = input_row(layer, arguments, SINGA_RECURRENT_DY, time, sequence);
    if (layer->gates == 1)
        rows.h = input_row(layer, arguments, SINGA_RECURRENT_Y, time, sequence);
    else if (layer->cell == SINGA_CELL_GRU)
        rows.h = h_before_step(layer, arguments, step, sequence);
    return rows;
}

static void differentiate_cells(const step_part *part, const operand_rows *operands, int64_t unit)
{
    const recurrent_layer *layer = part->kernel;
    cell_rows rows = rows_at(part, unit);
    int64_t count = smaller(LANES, part->units.end - unit);
    cell_row at = {.units = vector_lane_numbers() < (int)count};
    for (; at.row < length_of(part->sequences); at.row++) {
        operand_rows own = operands[at.row];
        if (!own.dy) {
            for (int side = 0; side < SIDES; side++)
                for (int gate = 0; gate < layer->gates; gate++)
                    store_dgate(&rows, at, side, gate, vector_splat(0));
            continue;
        }
        at.dh = load_row(rows.dh, at.row);
        if (own.h)
            at.h = vector_load_up_to(own.h + unit, count);
        if (layer->cell == SINGA_CELL_LSTM)
            lstm_cell(&rows, at);
        else if (layer->cell == SINGA_CELL_GRU)
            gru_cell(&rows, at);
        else
            plain_cell(&rows, at, layer->cell);
    }
}

/* What the cells read and write is in no cache, and can come while the product runs. */
static void fetch_for_cells(const step_part *part, const operand_rows *operands)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const singa_arguments *arguments = part->arguments;
    int64_t rows = length_of(part->sequences);
    cpu_range units = part->units;
    cpu_range columns = columns_of(layer, units);
    for (int64_t row = 0; row < rows; row++) {
        if (operands[row].dy)
            fetch_floats(part->queue, operands[row].dy + units.begin, length_of(units));
        if (operands[row].h)
            fetch_floats(part->queue, operands[row].h + units.begin, length_of(units));
    }
    if (layer->gates > 1) {
        fetch_panels(part->queue, inner_of(part, 0), rows, units);
        fetch_panels(part->queue, rows_of(part, arguments->state, layer->saved_gates, 0), rows,
                     columns);
    }
    for (int side = 0; side < (layer->cell == SINGA_CELL_GRU ? SIDES : 1); side++)
        fetch_panels(part->queue,
                     rows_of(part, arguments->scratch, kernel->products.dgates[side], 0), rows,
                     columns);
}

/* dh += the dgates of the step after times the hidden weight */
static void multiply_back(const step_part *part)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    singa_buffer scratch = part->arguments->scratch;
    panel_matrix weight = panels_in(scratch, kernel->hidden_weight);
    multiply_panel(
        &(panel_product){.rows = length_of(part->sequences),
                         .columns = length_of(part->units),
                         .depth = layer->gate_columns,
                         .a = rows_of(part, scratch, kernel->products.dgates[HIDDEN_SIDE], 1),
                         .b = panel_cell(weight, 0, part->units.begin),
                         .c = panel_cell(carried(part, CARRIED_DH), 0, part->units.begin),
                         .add = true},
        part->queue);
}

/* One step more than there are times completes the gradient of the first h. */
static void backward_step(const step_part *part)
{
    if (forward_step_of(part) < 0) {
        multiply_back(part);
        return;
    }
    operand_rows operands[SEQUENCE_BLOCK];
    for (int64_t row = 0; row < length_of(part->sequences); row++)
        operands[row] = operands_of(part, part->sequences.begin + row);
    if (part->step > 0) {
        fetch_for_cells(part, operands);
        multiply_back(part);
    }
    /* Apart from the cells' long chains, the loads of these scattered rows overlap. */
    panel_matrix dh = carried(part, CARRIED_DH);
    for (int64_t row = 0; row < length_of(part->sequences); row++)
        if (operands[row].dy)
            add_row(panel_cell(dh, row, part->units.begin), operands[row].dy + part->units.begin, 1,
                    length_of(part->units));
    for (int64_t unit = part->units.begin; unit < part->units.end; unit += LANES)
        differentiate_cells(part, operands, unit);
}

static void begin_steps(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    put_state(part, carried(part, CARRIED_DH), SINGA_RECURRENT_DH);
    if (layer->cell == SINGA_CELL_LSTM)
        put_state(part, carried(part, CARRIED_DC), SINGA_RECURRENT_DC);
}

static void end_steps(const step_part *part)
{
    const recurrent_layer *layer = part->kernel;
    take_state(part, carried(part, CARRIED_DH), SINGA_RECURRENT_H);
    if (layer->cell == SINGA_CELL_LSTM)
        take_state(part, carried(part, CARRIED_DC), SINGA_RECURRENT_C);
}

static void pack_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const panel_place places[SIDES] = {kernel->products.input_weight, kernel->hidden_weight};
    for (int side = 0; side < SIDES; side++)
        pack_gate_rows(layer, call->arguments, side,
                       slice_range(layer->gate_columns, LANES, slice, slices),
                       panels_in(call->arguments->scratch, places[side]));
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const gradient_kernel *kernel = self;
    const recurrent_layer *layer = &kernel->layer;
    const cpu_device *device = layer->base.device;
    parallel_for(device, slices_for(device, layer->gate_columns * (layer->features + layer->width)),
                 pack_slice, &(kernel_call){kernel, arguments});
    run_steps(layer, arguments,
              &(step_work){layer->times + 1, begin_steps, backward_step, end_steps});
    run_gradient_products(layer, arguments, &kernel->products);
}

singa_status ISA(prepare_recurrent_gradient)(const cpu_device *device, const singa_request *request,
                                             singa_prepared *prepared)
{
    gradient_kernel kernel = {0};
    recurrent_layer *layer = &kernel.layer;
    if (!request->forward || !describe_layer(device, request, layer))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t floats = 0;
    kernel.products = plan_gradient_products(device, layer, &floats);
    kernel.hidden_weight = reserve_panels(&floats, layer->gate_columns, layer->width);
    kernel.carried = reserve_carried(layer, &floats);
    prepared->scratch_bytes = floats * sizeof(float);
    return kernel_finish(device, prepared, "tiled", run_gradient, &kernel, sizeof kernel);
}
