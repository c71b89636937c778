/* The shape of a recurrent layer, and its loop over time on several threads. */
#include "recurrent.h"

/* Measured costs, in multiply-adds of one vector. */
enum {
    CACHED_LINE_COST = 3,   /* a cache line of weights from the second-level cache */
    STREAMED_LINE_COST = 5, /* from beyond it */
    SHARED_LINE_COST = 40,  /* a line of gates that another thread has just written */
    MEETING_COST = 16000    /* of the threads, after a step */
};

/* In floats, for the slice that has the most. */
static int64_t weight_share(const recurrent_layer *layer, int unit_parts)
{
    return slice_range(layer->width, PANEL_COLUMNS, 0, unit_parts).end * layer->gates *
           layer->width;
}

static double step_cost(const cpu_device *device, const recurrent_layer *layer, int batch_parts,
                        int unit_parts)
{
    int64_t floats = weight_share(layer, unit_parts);
    int64_t rows = divide_up(layer->batch, batch_parts);
    bool cached = floats * (int64_t)sizeof(float) <= device->level2_bytes * 3 / 4;
    int64_t line_cost =
        larger(rows * LINE_FLOATS / LANES, cached ? CACHED_LINE_COST : STREAMED_LINE_COST);
    double cost = (double)floats / LINE_FLOATS * (double)line_cost;
    if (unit_parts > 1)
        cost += MEETING_COST + (double)rows * layer->gate_columns / LINE_FLOATS * SHARED_LINE_COST;
    return cost;
}

static void share_out(const cpu_device *device, recurrent_layer *layer)
{
    double work = (double)larger(layer->batch, CACHED_LINE_COST) * layer->times *
                  weight_share(layer, 1) / MULTIPLY_ADDS_PER_WORK;
    int most = slices_for(device, (int64_t)fmin(work, 0x1p62));
    int64_t unit_panels = divide_up(layer->width, PANEL_COLUMNS);
    double least = INFINITY;
    for (int unit_parts = 1; unit_parts <= smaller(most, unit_panels); unit_parts++) {
        int batch_parts = (int)smaller(most / unit_parts, layer->batch);
        double cost = step_cost(device, layer, batch_parts, unit_parts);
        if (cost >= least)
            continue;
        least = cost;
        layer->batch_parts = batch_parts;
        layer->unit_parts = unit_parts;
    }
    layer->group = block_size(divide_up(layer->batch, layer->batch_parts), SEQUENCE_BLOCK, 1);
    layer->batch_parts = (int)smaller(layer->batch_parts, divide_up(layer->batch, layer->group));
}

bool describe_layer(const cpu_device *device, const singa_request *request, recurrent_layer *layer)
{
    const singa_recurrent_parameters *parameters = request->parameters;
    const singa_operand *x = request->inputs[SINGA_RECURRENT_X];
    *layer = (recurrent_layer){.cell = parameters->cell,
                               .reverse = parameters->reverse,
                               .gates = singa_cell_gates(parameters->cell),
                               .times = x->shape[0],
                               .batch = x->shape[1],
                               .positions = x->shape[0] * x->shape[1],
                               .features = x->shape[2],
                               .width = request->inputs[SINGA_RECURRENT_H]->shape[1]};
    layer->gate_columns = layer->gates * round_up(layer->width, LANES);
    if (layer->gates > 1) {
        int64_t *floats = &layer->saved_floats;
        layer->saved_gates = reserve_panels(floats, layer->positions, layer->gate_columns);
        layer->saved_inner = reserve_panels(floats, layer->positions + layer->batch, layer->width);
    }
    share_out(device, layer);
    return (unsigned)parameters->cell <= SINGA_CELL_GRU &&
           read_strides(request, 1U << SINGA_RECURRENT_LENGTHS, &layer->strides);
}

typedef struct steps_job {
    const recurrent_layer *layer;
    const singa_arguments *arguments;
    cpu_range steps; /* -1 stands for the beginning */
    const step_work *work;
} steps_job;

/* Odd steps go backwards, and so begin with the weights that the step before left in the cache. */
static void visit_units(const steps_job *job, step_part *part, cpu_range units)
{
    int64_t last = divide_up(length_of(units), PANEL_COLUMNS) - 1;
    for (int64_t nth = 0; nth <= last; nth++) {
        int64_t panel = part->step % 2 ? last - nth : nth;
        part->units = range_from(units.begin + panel * PANEL_COLUMNS, PANEL_COLUMNS, units.end);
        fetch_none(part->queue);
        job->work->step(part);
    }
}

static void steps_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const steps_job *job = context;
    const recurrent_layer *layer = job->layer;
    cpu_range own =
        slice_range(layer->batch, layer->group, slice / layer->unit_parts, layer->batch_parts);
    cpu_range units =
        slice_range(layer->width, PANEL_COLUMNS, slice % layer->unit_parts, layer->unit_parts);
    fetch_queue queue;
    step_part part = {.kernel = layer, .arguments = job->arguments, .queue = &queue};
    for (int64_t first = own.begin; first < own.end; first += layer->group) {
        part.sequences = group_from(layer, first);
        part.units = units;
        part.step = larger(0, job->steps.begin);
        if (job->steps.begin < 0)
            job->work->begin(&part);
        for (; part.step < job->steps.end; part.step++)
            visit_units(job, &part, units);
        part.units = units;
        if (part.step == job->work->steps)
            job->work->end(&part);
    }
}

void run_steps(const recurrent_layer *layer, const singa_arguments *arguments,
               const step_work *work)
{
    /* Slices that have all the units of their sequences never wait for each other. */
    int64_t together = layer->unit_parts == 1 ? work->steps + 1 : 1;
    for (int64_t step = -1; step < work->steps; step += together)
        parallel_for(layer->base.device, layer->batch_parts * layer->unit_parts, steps_slice,
                     &(steps_job){layer, arguments, {step, step + together}, work});
}

void put_state(const step_part *part, panel_matrix rows, int slot)
{
    rows.data = panel_cell(rows, 0, part->units.begin);
    for (int64_t row = 0; row < length_of(part->sequences); row++) {
        const float *source =
            input_row(part->kernel, part->arguments, slot, part->sequences.begin + row, 0);
        put_row(rows, row, source + part->units.begin, length_of(part->units));
    }
}

void take_state(const step_part *part, panel_matrix rows, int slot)
{
    rows.data = panel_cell(rows, 0, part->units.begin);
    for (int64_t row = 0; row < length_of(part->sequences); row++) {
        float *target =
            output_row(part->kernel, part->arguments, slot, part->sequences.begin + row, 0);
        take_row(target + part->units.begin, rows, row, length_of(part->units));
    }
}
