/* RECURRENT: one product with all of x, and then a product with h and the cell at each step. */
#include "recurrent.h"
#include "vector_math.h"

enum { OUTPUT_Y, OUTPUT_H, OUTPUT_C };

/* With fewer sequences or positions than these, dot products with the hidden weight as it lies beat
 * packing it for the tiles. */
enum { TILED_SEQUENCES = 3, TILED_POSITIONS = 16 };

/* A sequence's sums for a block of units: a tile's width of each gate, then the next such width. */
enum { SUMS_STRIDE = MOST_GATES * UNIT_BLOCK };

typedef struct forward_kernel {
    recurrent_layer layer;
    bool saves;
    bool tiled;
    shared_product projection;
    stride_table adjacent;
    stride_table h_stride;
    stride_table weight_stride;
    /* Places in scratch memory */
    int64_t gates;     /* unless the state holds them */
    int64_t h[2];      /* before the even steps, and before the odd ones */
    int64_t workspace; /* for the projection, and after it for the packed hidden weight */
} forward_kernel;

/* One sequence's rows at one step. */
typedef struct cell_rows {
    const float *from_hidden; /* the sums of the block that begins at unit `first` */
    int64_t first;
    const float *bias;
    float *gates; /* the input's part on entry, and the saved state after */
    const float *h;
    float *c;
    float *next_h;
    float *y;
} cell_rows;

ALWAYS_INLINE vector hidden_part(const cell_rows *rows, int gate, unit_lanes at)
{
    uint64_t unit = at.first - rows->first;
    uint64_t panel = unit / TILE_COLUMNS * MOST_GATES + gate;
    return vector_load(rows->from_hidden + panel * TILE_COLUMNS + unit % TILE_COLUMNS) +
           load_gate(rows->bias, gate, at);
}

ALWAYS_INLINE vector both_parts(const cell_rows *rows, int gate, unit_lanes at)
{
    return load_gate(rows->gates, gate, at) + hidden_part(rows, gate, at);
}

ALWAYS_INLINE void store_h(const cell_rows *rows, unit_lanes at, vector h)
{
    store_gate(rows->next_h, 0, at, h);
    store_gate(rows->y, 0, at, h);
}

ALWAYS_INLINE void tanh_cell(const void *rows, unit_lanes at)
{
    store_h(rows, at, vector_tanh(both_parts(rows, 0, at)));
}

ALWAYS_INLINE void relu_cell(const void *rows, unit_lanes at)
{
    store_h(rows, at, vector_relu(both_parts(rows, 0, at)));
}

ALWAYS_INLINE void lstm_gates(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    vector input = vector_sigmoid(both_parts(rows, 0, at));
    vector forget = vector_sigmoid(both_parts(rows, 1, at));
    vector candidate = vector_tanh(both_parts(rows, 2, at));
    vector output = vector_sigmoid(both_parts(rows, 3, at));
    vector c = vector_fma(forget, load_gate(rows->c, 0, at), input * candidate);
    store_gate(rows->gates, 0, at, input);
    store_gate(rows->gates, 1, at, forget);
    store_gate(rows->gates, 2, at, candidate);
    store_gate(rows->gates, 3, at, output);
    store_gate(rows->gates, 4, at, c);
    store_gate(rows->c, 0, at, c);
}

ALWAYS_INLINE void lstm_output(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    store_h(rows, at, load_gate(rows->gates, 3, at) * vector_tanh(load_gate(rows->c, 0, at)));
}

/* Two loops, since one would be a longer chain than the processor can look past. */
ALWAYS_INLINE void lstm_cells(cpu_range units, int64_t width, const cell_rows *rows)
{
    for_each_vector(units, width, lstm_gates, rows);
    for_each_vector(units, width, lstm_output, rows);
}

ALWAYS_INLINE void gru_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    vector reset = vector_sigmoid(both_parts(rows, 0, at));
    vector update = vector_sigmoid(both_parts(rows, 1, at));
    vector hidden = hidden_part(rows, 2, at);
    vector candidate = vector_tanh(vector_fma(reset, hidden, load_gate(rows->gates, 2, at)));
    store_gate(rows->gates, 0, at, reset);
    store_gate(rows->gates, 1, at, update);
    store_gate(rows->gates, 2, at, candidate);
    store_gate(rows->gates, 3, at, hidden);
    store_h(rows, at, vector_fma(update, load_gate(rows->h, 0, at) - candidate, candidate));
}

ALWAYS_INLINE void idle_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    store_gate(rows->next_h, 0, at, load_gate(rows->h, 0, at));
    store_gate(rows->y, 0, at, vector_splat(0));
}

static float *gates_of(const forward_kernel *kernel, const singa_arguments *arguments)
{
    return kernel->saves ? present_address(arguments->state) : scratch_at(arguments, kernel->gates);
}

static float *h_before(const forward_kernel *kernel, const singa_arguments *arguments, int64_t step,
                       int64_t sequence)
{
    return scratch_at(arguments, kernel->h[step % 2] + sequence * stride_of(&kernel->h_stride));
}

static float *gates_at(const step_part *part, int64_t sequence)
{
    const recurrent_layer *layer = part->kernel;
    return gates_of(part->kernel, part->arguments) +
           position_of(layer, time_of(layer, part->step), sequence) * layer->row_floats;
}

static void apply_cells(const step_part *part, cpu_range units, const float *sums)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const singa_arguments *arguments = part->arguments;
    int64_t time = time_of(layer, part->step);
    for (int64_t sequence = part->sequences.begin; sequence < part->sequences.end; sequence++) {
        cell_rows rows = {.from_hidden = sums + (sequence - part->sequences.begin) * SUMS_STRIDE,
                          .first = units.begin,
                          .bias = input_row(layer, arguments, SINGA_RECURRENT_HIDDEN_BIAS, 0, 0),
                          .gates = gates_at(part, sequence),
                          .h = h_before(kernel, arguments, part->step, sequence),
                          .next_h = h_before(kernel, arguments, part->step + 1, sequence),
                          .y = output_row(layer, arguments, OUTPUT_Y, time, sequence)};
        if (layer->cell == SINGA_CELL_LSTM)
            rows.c = output_row(layer, arguments, OUTPUT_C, sequence, 0);
        if (!is_active(layer, arguments, time, sequence))
            for_each_vector(units, layer->width, idle_cell, &rows);
        else if (layer->cell == SINGA_CELL_LSTM)
            lstm_cells(units, layer->width, &rows);
        else if (layer->cell == SINGA_CELL_GRU)
            for_each_vector(units, layer->width, gru_cell, &rows);
        else if (layer->cell == SINGA_CELL_TANH)
            for_each_vector(units, layer->width, tanh_cell, &rows);
        else
            for_each_vector(units, layer->width, relu_cell, &rows);
    }
}

/* The packed weight has a panel for each gate of the first units, then of the next, and so on. */
static float *panel_of(const forward_kernel *kernel, const singa_arguments *arguments, int64_t unit,
                       int gate)
{
    const recurrent_layer *layer = &kernel->layer;
    return scratch_at(arguments, kernel->workspace +
                                     (unit * layer->gates + gate * TILE_COLUMNS) * layer->width);
}

static const float *weight_row(const recurrent_layer *layer, const singa_arguments *arguments,
                               int64_t unit, int gate)
{
    return input_row(layer, arguments, SINGA_RECURRENT_HIDDEN_WEIGHT, gate * layer->width + unit,
                     0);
}

static void pack_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const forward_kernel *kernel = call->kernel;
    const recurrent_layer *layer = &kernel->layer;
    cpu_range units = slice_range(layer->width, TILE_COLUMNS, slice, slices);
    for (int64_t unit = units.begin; unit < units.end; unit += TILE_COLUMNS) {
        int64_t count = smaller(TILE_COLUMNS, units.end - unit);
        for (int gate = 0; gate < layer->gates; gate++) {
            float *panel = panel_of(kernel, call->arguments, unit, gate);
            if (count < TILE_COLUMNS)
                clear_floats(panel, layer->width * TILE_COLUMNS);
            pack_strip(panel, TILE_COLUMNS,
                       (source_matrix){weight_row(layer, call->arguments, unit, gate), layer->width,
                                       count, &kernel->adjacent,
                                       stride_of(&kernel->weight_stride)});
        }
    }
}

static void multiply_by_tiles(const step_part *part, cpu_range units, float *sums)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    multiply_small(
        &(small_product){.rows = length_of(part->sequences),
                         .columns = layer->gates * TILE_COLUMNS,
                         .depth = layer->width,
                         .a = h_before(kernel, part->arguments, part->step, part->sequences.begin),
                         .row_stride = &kernel->h_stride,
                         .depth_stride = &kernel->adjacent,
                         .b = {panel_of(kernel, part->arguments, units.begin, 0), TILE_COLUMNS,
                               layer->width * TILE_COLUMNS},
                         .sums = sums,
                         .sums_stride = SUMS_STRIDE});
}

static void multiply_by_dots(const step_part *part, cpu_range units, float *sums)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    for (int gate = 0; gate < layer->gates; gate++)
        for (int64_t row = 0; row < length_of(part->sequences); row++)
            dot_rows(sums + row * SUMS_STRIDE + gate * TILE_COLUMNS,
                     weight_row(layer, part->arguments, units.begin, gate),
                     stride_of(&kernel->weight_stride), length_of(units),
                     h_before(kernel, part->arguments, part->step, part->sequences.begin + row),
                     layer->width);
}

/* The input's part has long left the cache, and can come back while the product runs. */
static void prefetch_gates(const step_part *part, cpu_range units)
{
    const forward_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    for (int64_t sequence = part->sequences.begin; sequence < part->sequences.end; sequence++) {
        const float *gates = gates_at(part, sequence);
        for (int gate = 0; gate < layer->gates; gate++)
            for (int64_t unit = units.begin; unit < units.end; unit += LINE_FLOATS)
                __builtin_prefetch(gates + gate * layer->width + unit, 0, 2);
    }
}

static void forward_step(const step_part *part)
{
    const forward_kernel *kernel = part->kernel;
    _Alignas(CACHE_LINE) float sums[SEQUENCE_BLOCK * SUMS_STRIDE];
    int64_t blocks = divide_up(length_of(part->units), UNIT_BLOCK);
    for (int64_t nth = 0; nth < blocks; nth++) {
        cpu_range units = units_in_turn(part, nth, blocks);
        for (int64_t first = units.begin; first < units.end; first += TILE_COLUMNS) {
            cpu_range panel = range_from(first, TILE_COLUMNS, units.end);
            prefetch_gates(part, panel);
            (kernel->tiled ? multiply_by_tiles : multiply_by_dots)(
                part, panel, sums + (first - units.begin) * MOST_GATES);
        }
        apply_cells(part, units, sums);
    }
}

static void run_recurrent(const void *self, const singa_arguments *arguments)
{
    const forward_kernel *kernel = self;
    const recurrent_layer *layer = &kernel->layer;
    size_t row_bytes = layer->width * sizeof(float);
    shared_product_run(
        layer->base.device, &kernel->projection,
        (product_addresses){.a = input_address(arguments, SINGA_RECURRENT_X),
                            .b = input_address(arguments, SINGA_RECURRENT_INPUT_WEIGHT),
                            .bias = input_address(arguments, SINGA_RECURRENT_INPUT_BIAS),
                            .y = gates_of(kernel, arguments),
                            .scratch = scratch_at(arguments, kernel->workspace)});
    if (kernel->tiled)
        parallel_for(layer->base.device, layer->batch_parts * layer->unit_parts, pack_slice,
                     &(kernel_call){kernel, arguments});
    for (int64_t sequence = 0; sequence < layer->batch; sequence++) {
        memcpy(h_before(kernel, arguments, 0, sequence),
               input_row(layer, arguments, SINGA_RECURRENT_H, sequence, 0), row_bytes);
        if (layer->cell == SINGA_CELL_LSTM)
            memcpy(output_row(layer, arguments, OUTPUT_C, sequence, 0),
                   input_row(layer, arguments, SINGA_RECURRENT_C, sequence, 0), row_bytes);
    }
    run_steps(layer, arguments, layer->times, forward_step);
    for (int64_t sequence = 0; sequence < layer->batch; sequence++)
        memcpy(output_row(layer, arguments, OUTPUT_H, sequence, 0),
               h_before(kernel, arguments, layer->times, sequence), row_bytes);
}

singa_status ISA(prepare_recurrent)(const cpu_device *device, const singa_request *request,
                                    singa_prepared *prepared)
{
    forward_kernel kernel = {0};
    recurrent_layer *layer = &kernel.layer;
    if (!describe_layer(device, request, layer))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t(*strides)[MOST_AXES] = layer->strides.inputs;
    int64_t positions = layer->times * layer->batch;
    int64_t h_stride = round_up(layer->width, LINE_FLOATS);
    kernel.saves = request->keep_state && layer->gates > 1;
    kernel.tiled = layer->batch >= TILED_SEQUENCES && positions >= TILED_POSITIONS;
    set_stride(&kernel.adjacent, 1);
    set_stride(&kernel.h_stride, h_stride);
    set_stride(&kernel.weight_stride, strides[SINGA_RECURRENT_HIDDEN_WEIGHT][0]);

    int64_t working = kernel.tiled ? layer->gates * packed_floats(layer->width, layer->width) : 0;
    product projection = {.rows = positions,
                          .columns = layer->gates * layer->width,
                          .depth = layer->features,
                          .a = {NULL, position_stride(layer, strides[SINGA_RECURRENT_X]), 1},
                          .b = {NULL, 1, strides[SINGA_RECURRENT_INPUT_WEIGHT][0]},
                          .output = {.y = {NULL, layer->row_floats, 1}, .bias = {NULL, 0, 1}}};
    kernel.projection = shared_product_plan(device, projection, &working);

    int64_t floats = 0;
    kernel.gates = reserve(&floats, kernel.saves ? 0 : positions * layer->row_floats);
    kernel.h[0] = reserve(&floats, layer->batch * h_stride);
    kernel.h[1] = reserve(&floats, layer->batch * h_stride);
    kernel.workspace = reserve(&floats, working);
    prepared->scratch_bytes = floats * sizeof(float);
    prepared->state_bytes = kernel.saves ? positions * layer->row_floats * sizeof(float) : 0;
    return kernel_finish(device, prepared, kernel.tiled ? "tiled" : "dots", run_recurrent, &kernel,
                         sizeof kernel);
}
