/* RECURRENT_GRADIENT: the gates' gradients from the last step to the first, and then three products
 * over all positions for the gradients of x and of the two weights. */
#include "recurrent.h"
#include "vector_math.h"

/* The two products that feed a cell. Only in a GRU do their gradients differ. */
enum { INPUT_SIDE, HIDDEN_SIDE, SIDES };

typedef struct gradient_kernel {
    recurrent_layer layer;
    recurrent_layer forward; /* whose x may have had another order */
    int sides;
    int64_t gate_floats; /* in a row of the gates' gradients */
    int64_t unit_floats; /* in a row of dh or of the history */
    shared_product to_x;
    shared_product to_weight[SIDES];
    stride_table adjacent;
    stride_table sequence_stride;
    stride_table weight_stride;
    /* Places in scratch memory */
    int64_t dgates[SIDES];
    int64_t history; /* the h that each position began with */
    int64_t dh;
    int64_t dbias[SIDES]; /* a row for each part of the batch */
    int64_t workspace;    /* for the packed hidden weight, and after it for the products */
} gradient_kernel;

/* One sequence's rows at one step. dh leaves without the part that goes through the product. */
typedef struct cell_rows {
    const float *saved;
    const float *h_before;
    const float *c_before;
    const float *y;
    const float *dy;
    float *dh;
    float *dc;
    float *dgates[SIDES];
} cell_rows;

ALWAYS_INLINE vector through_sigmoid(vector gradient, vector y)
{
    return gradient * (y * (1 - y));
}

ALWAYS_INLINE vector through_tanh(vector gradient, vector y)
{
    return gradient * vector_fma(-y, y, vector_splat(1));
}

ALWAYS_INLINE vector take_dh(const cell_rows *rows, unit_lanes at)
{
    vector dh = load_gate(rows->dh, 0, at) + load_gate(rows->dy, 0, at);
    store_gate(rows->dh, 0, at, vector_splat(0));
    return dh;
}

ALWAYS_INLINE void tanh_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    store_gate(rows->dgates[0], 0, at, through_tanh(take_dh(rows, at), load_gate(rows->y, 0, at)));
}

ALWAYS_INLINE void relu_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    store_gate(rows->dgates[0], 0, at, vector_gate(take_dh(rows, at), load_gate(rows->y, 0, at)));
}

ALWAYS_INLINE void lstm_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    vector input = load_gate(rows->saved, 0, at);
    vector forget = load_gate(rows->saved, 1, at);
    vector candidate = load_gate(rows->saved, 2, at);
    vector output = load_gate(rows->saved, 3, at);
    vector squashed = vector_tanh(load_gate(rows->saved, 4, at));
    vector dh = take_dh(rows, at);
    vector dc = load_gate(rows->dc, 0, at) + through_tanh(dh * output, squashed);
    float *dgates = rows->dgates[0];
    store_gate(dgates, 0, at, through_sigmoid(dc * candidate, input));
    store_gate(dgates, 1, at, through_sigmoid(dc * load_gate(rows->c_before, 0, at), forget));
    store_gate(dgates, 2, at, through_tanh(dc * input, candidate));
    store_gate(dgates, 3, at, through_sigmoid(dh * squashed, output));
    store_gate(rows->dc, 0, at, dc * forget);
}

ALWAYS_INLINE void gru_cell(const void *context, unit_lanes at)
{
    const cell_rows *rows = context;
    vector reset = load_gate(rows->saved, 0, at);
    vector update = load_gate(rows->saved, 1, at);
    vector candidate = load_gate(rows->saved, 2, at);
    vector dh = take_dh(rows, at);
    vector dcandidate = through_tanh(dh * (1 - update), candidate);
    vector dupdate = through_sigmoid(dh * (load_gate(rows->h_before, 0, at) - candidate), update);
    vector dreset = through_sigmoid(dcandidate * load_gate(rows->saved, 3, at), reset);
    for (int side = 0; side < SIDES; side++) {
        store_gate(rows->dgates[side], 0, at, dreset);
        store_gate(rows->dgates[side], 1, at, dupdate);
    }
    store_gate(rows->dgates[INPUT_SIDE], 2, at, dcandidate);
    store_gate(rows->dgates[HIDDEN_SIDE], 2, at, dcandidate * reset);
    store_gate(rows->dh, 0, at, dh * update);
}

/* The steps of this file count from the forward pass's last. */
static int64_t time_going_back(const recurrent_layer *layer, int64_t step)
{
    return time_of(layer, layer->times - 1 - step);
}

static float *dgates_at(const gradient_kernel *kernel, const singa_arguments *arguments, int side,
                        int64_t time, int64_t sequence)
{
    int64_t position = position_of(&kernel->layer, time, sequence);
    return scratch_at(arguments, kernel->dgates[side] + position * kernel->gate_floats);
}

static float *dh_of(const gradient_kernel *kernel, const singa_arguments *arguments,
                    int64_t sequence)
{
    return scratch_at(arguments, kernel->dh + sequence * kernel->unit_floats);
}

static const float *saved_at(const gradient_kernel *kernel, const singa_arguments *arguments,
                             int64_t time, int64_t sequence)
{
    return (const float *)present_address(arguments->state) +
           position_of(&kernel->forward, time, sequence) * kernel->forward.row_floats;
}

static cell_rows rows_at(const step_part *part, int64_t sequence)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const singa_arguments *arguments = part->arguments;
    int64_t time = time_going_back(layer, part->step);
    int64_t before = time_going_back(layer, part->step + 1);
    cell_rows rows = {.h_before = input_row(layer, arguments, SINGA_RECURRENT_H, sequence, 0),
                      .y = input_row(layer, arguments, SINGA_RECURRENT_Y, time, sequence),
                      .dy = input_row(layer, arguments, SINGA_RECURRENT_DY, time, sequence),
                      .dh = dh_of(kernel, arguments, sequence),
                      .dgates = {dgates_at(kernel, arguments, INPUT_SIDE, time, sequence),
                                 dgates_at(kernel, arguments, HIDDEN_SIDE, time, sequence)}};
    if (layer->cell == SINGA_CELL_LSTM || layer->cell == SINGA_CELL_GRU)
        rows.saved = saved_at(kernel, arguments, time, sequence);
    if (layer->cell == SINGA_CELL_LSTM) {
        rows.c_before = input_row(layer, arguments, SINGA_RECURRENT_C, sequence, 0);
        rows.dc = output_row(layer, arguments, SINGA_RECURRENT_C, sequence, 0);
    }
    if (is_active(layer, arguments, before, sequence)) {
        rows.h_before = input_row(layer, arguments, SINGA_RECURRENT_Y, before, sequence);
        if (layer->cell == SINGA_CELL_LSTM)
            rows.c_before = saved_at(kernel, arguments, before, sequence) + 4 * layer->width;
    }
    return rows;
}

static void differentiate_cell(const step_part *part, int64_t sequence)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    cpu_range units = part->units;
    int64_t time = time_going_back(layer, part->step);
    cell_rows rows = rows_at(part, sequence);
    int64_t history = kernel->history + position_of(layer, time, sequence) * kernel->unit_floats;
    memcpy(scratch_at(part->arguments, history + units.begin), rows.h_before + units.begin,
           length_of(units) * sizeof(float));
    if (!is_active(layer, part->arguments, time, sequence)) {
        for (int side = 0; side < kernel->sides; side++)
            for (int gate = 0; gate < layer->gates; gate++)
                clear_floats(rows.dgates[side] + gate * layer->width + units.begin,
                             length_of(units));
    } else if (layer->cell == SINGA_CELL_LSTM) {
        for_each_vector(units, layer->width, lstm_cell, &rows);
    } else if (layer->cell == SINGA_CELL_GRU) {
        for_each_vector(units, layer->width, gru_cell, &rows);
    } else if (layer->cell == SINGA_CELL_TANH) {
        for_each_vector(units, layer->width, tanh_cell, &rows);
    } else {
        for_each_vector(units, layer->width, relu_cell, &rows);
    }
}

/* The sequences of a step are summed first, which keeps the long sum accurate. */
static void add_to_bias(const step_part *part, int side)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const float *dgates = dgates_at(kernel, part->arguments, side,
                                    time_going_back(layer, part->step), part->sequences.begin);
    int64_t own = part->slice / layer->unit_parts * kernel->gate_floats;
    float *dbias = scratch_at(part->arguments, kernel->dbias[side] + own);
    int64_t stride = stride_of(&kernel->sequence_stride);
    for (int gate = 0; gate < layer->gates; gate++) {
        for (int64_t unit = part->units.begin; unit < part->units.end; unit += LANES) {
            unit_lanes at = {unit, part->units.end - unit, layer->width};
            vector sum = vector_splat(0);
            for (int64_t row = 0; row < length_of(part->sequences); row++)
                sum += load_gate(dgates + row * stride, gate, at);
            store_gate(dbias, gate, at, load_gate(dbias, gate, at) + sum);
        }
    }
}

static float *panel_of(const gradient_kernel *kernel, const singa_arguments *arguments,
                       int64_t unit)
{
    return scratch_at(arguments,
                      kernel->workspace + unit * kernel->layer.gates * kernel->layer.width);
}

static void pack_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const recurrent_layer *layer = &kernel->layer;
    const float *weight = input_address(call->arguments, SINGA_RECURRENT_HIDDEN_WEIGHT);
    cpu_range units = slice_range(layer->width, TILE_COLUMNS, slice, slices);
    if (length_of(units) > 0)
        pack_matrix(panel_of(kernel, call->arguments, units.begin),
                    (source_matrix){weight + units.begin, layer->gates * layer->width,
                                    length_of(units), &kernel->weight_stride, 1});
}

/* dh += the last step's dgates times the hidden weight */
static void multiply_back(const step_part *part)
{
    const gradient_kernel *kernel = part->kernel;
    const recurrent_layer *layer = &kernel->layer;
    int64_t depth = layer->gates * layer->width;
    int64_t blocks = divide_up(length_of(part->units), UNIT_BLOCK);
    for (int64_t nth = 0; nth < blocks; nth++) {
        cpu_range units = units_in_turn(part, nth, blocks);
        multiply_small(&(small_product){
            .rows = length_of(part->sequences),
            .columns = length_of(units),
            .depth = depth,
            .a = dgates_at(kernel, part->arguments, HIDDEN_SIDE,
                           time_going_back(layer, part->step - 1), part->sequences.begin),
            .row_stride = &kernel->sequence_stride,
            .depth_stride = &kernel->adjacent,
            .b = {panel_of(kernel, part->arguments, units.begin), TILE_COLUMNS,
                  depth * TILE_COLUMNS},
            .sums = dh_of(kernel, part->arguments, part->sequences.begin) + units.begin,
            .sums_stride = kernel->unit_floats,
            .add = true});
    }
}

/* One step more than there are times completes the gradient of the first h. */
static void backward_step(const step_part *part)
{
    const gradient_kernel *kernel = part->kernel;
    if (part->step > 0)
        multiply_back(part);
    if (part->step == kernel->layer.times)
        return;
    for (int64_t sequence = part->sequences.begin; sequence < part->sequences.end; sequence++)
        differentiate_cell(part, sequence);
    for (int side = 0; side < kernel->sides; side++)
        add_to_bias(part, side);
}

static void go_back_in_time(const gradient_kernel *kernel, const singa_arguments *arguments)
{
    const recurrent_layer *layer = &kernel->layer;
    size_t row_bytes = layer->width * sizeof(float);
    parallel_for(layer->base.device, layer->batch_parts * layer->unit_parts, pack_slice,
                 &(kernel_call){kernel, arguments});
    for (int side = 0; side < kernel->sides; side++)
        clear_floats(scratch_at(arguments, kernel->dbias[side]),
                     layer->batch_parts * kernel->gate_floats);
    clear_floats(dh_of(kernel, arguments, 0), layer->batch * kernel->unit_floats);
    for (int64_t sequence = 0; sequence < layer->batch; sequence++) {
        memcpy(dh_of(kernel, arguments, sequence),
               input_row(layer, arguments, SINGA_RECURRENT_DH, sequence, 0), row_bytes);
        if (layer->cell == SINGA_CELL_LSTM)
            memcpy(output_row(layer, arguments, SINGA_RECURRENT_C, sequence, 0),
                   input_row(layer, arguments, SINGA_RECURRENT_DC, sequence, 0), row_bytes);
    }
    run_steps(layer, arguments, layer->times + 1, backward_step);
    for (int64_t sequence = 0; sequence < layer->batch; sequence++)
        memcpy(output_row(layer, arguments, SINGA_RECURRENT_H, sequence, 0),
               dh_of(kernel, arguments, sequence), row_bytes);
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const gradient_kernel *kernel = self;
    const recurrent_layer *layer = &kernel->layer;
    float *scratch = scratch_at(arguments, kernel->workspace);
    go_back_in_time(kernel, arguments);
    shared_product_run(
        layer->base.device, &kernel->to_x,
        (product_addresses){.a = scratch_at(arguments, kernel->dgates[INPUT_SIDE]),
                            .b = input_address(arguments, SINGA_RECURRENT_INPUT_WEIGHT),
                            .y = output_address(arguments, SINGA_RECURRENT_X),
                            .scratch = scratch});
    const float *operands[SIDES] = {input_address(arguments, SINGA_RECURRENT_X),
                                    scratch_at(arguments, kernel->history)};
    for (int side = 0; side < SIDES; side++) {
        shared_product_run(
            layer->base.device, &kernel->to_weight[side],
            (product_addresses){.a = scratch_at(arguments, kernel->dgates[side]),
                                .b = operands[side],
                                .y = output_address(arguments, SINGA_RECURRENT_INPUT_WEIGHT + side),
                                .scratch = scratch});
        float *dbias = present_address(arguments->outputs[SINGA_RECURRENT_INPUT_BIAS + side]);
        clear_floats(dbias, layer->gates * layer->width);
        for (int part = 0; part < layer->batch_parts; part++)
            add_row(dbias, scratch_at(arguments, kernel->dbias[side] + part * kernel->gate_floats),
                    1, layer->gates * layer->width);
    }
}

/* Returns the floats of scratch memory that the products need. */
static int64_t plan_products(const cpu_device *device, gradient_kernel *kernel)
{
    const recurrent_layer *layer = &kernel->layer;
    const operand_strides *strides = &layer->strides;
    int64_t positions = layer->times * layer->batch;
    int64_t gates = layer->gates * layer->width;
    int64_t floats = 0;
    product to_x = {
        .rows = positions,
        .columns = layer->features,
        .depth = gates,
        .a = {NULL, kernel->gate_floats, 1},
        .b = {NULL, strides->inputs[SINGA_RECURRENT_INPUT_WEIGHT][0], 1},
        .output.y = {NULL, position_stride(layer, strides->outputs[SINGA_RECURRENT_X]), 1}};
    kernel->to_x = shared_product_plan(device, to_x, &floats);
    int64_t columns[SIDES] = {layer->features, layer->width};
    int64_t row_strides[SIDES] = {position_stride(layer, strides->inputs[SINGA_RECURRENT_X]),
                                  kernel->unit_floats};
    for (int side = 0; side < SIDES; side++) {
        product to_weight = {
            .rows = gates,
            .columns = columns[side],
            .depth = positions,
            .a = {NULL, 1, kernel->gate_floats},
            .b = {NULL, row_strides[side], 1},
            .output.y = {NULL, strides->outputs[SINGA_RECURRENT_INPUT_WEIGHT + side][0], 1}};
        kernel->to_weight[side] = shared_product_plan(device, to_weight, &floats);
    }
    return floats;
}

singa_status ISA(prepare_recurrent_gradient)(const cpu_device *device, const singa_request *request,
                                             singa_prepared *prepared)
{
    gradient_kernel kernel = {0};
    recurrent_layer *layer = &kernel.layer;
    if (!request->forward || !describe_layer(device, request, layer) ||
        position_stride(layer, layer->strides.outputs[SINGA_RECURRENT_X]) < 0)
        return SINGA_ERROR_UNSUPPORTED;
    int64_t positions = layer->times * layer->batch;
    int64_t gates = layer->gates * layer->width;
    kernel.forward = *(const recurrent_layer *)request->forward;
    kernel.sides = layer->cell == SINGA_CELL_GRU ? SIDES : 1;
    kernel.gate_floats = spread_row(gates);
    kernel.unit_floats = round_up(layer->width, LINE_FLOATS);
    set_stride(&kernel.adjacent, 1);
    set_stride(&kernel.sequence_stride, position_of(layer, 0, 1) * kernel.gate_floats);
    set_stride(&kernel.weight_stride, layer->strides.inputs[SINGA_RECURRENT_HIDDEN_WEIGHT][0]);

    int64_t floats = 0;
    for (int side = 0; side < SIDES; side++) {
        bool own = side < kernel.sides;
        kernel.dgates[side] =
            own ? reserve(&floats, positions * kernel.gate_floats) : kernel.dgates[0];
        kernel.dbias[side] =
            own ? reserve(&floats, layer->batch_parts * kernel.gate_floats) : kernel.dbias[0];
    }
    kernel.history = reserve(&floats, positions * kernel.unit_floats);
    kernel.dh = reserve(&floats, layer->batch * kernel.unit_floats);
    kernel.workspace = reserve(
        &floats, larger(plan_products(device, &kernel), packed_floats(gates, layer->width)));
    prepared->scratch_bytes = floats * sizeof(float);
    return kernel_finish(device, prepared, "tiled", run_gradient, &kernel, sizeof kernel);
}
