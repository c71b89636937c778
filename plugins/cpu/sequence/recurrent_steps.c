/* The shape of a recurrent layer, and its loop over time on several threads. */
#include "recurrent.h"

/* With fewer sequences than this, a thread's tiles would be partly idle. */
enum { FEWEST_SEQUENCES = 4 };

static void share_out(const cpu_device *device, recurrent_layer *layer)
{
    int64_t step_work = larger(layer->batch, FEWEST_SEQUENCES) * layer->gates * layer->width *
                        layer->width / MULTIPLY_ADDS_PER_WORK;
    layer->batch_parts = (int)smaller(slices_for(device, step_work * layer->times),
                                      larger(1, layer->batch / FEWEST_SEQUENCES));
    layer->unit_parts = (int)smaller(larger(1, slices_for(device, step_work) / layer->batch_parts),
                                     divide_up(layer->width, TILE_COLUMNS));
}

bool describe_layer(const cpu_device *device, const singa_request *request, recurrent_layer *layer)
{
    const singa_recurrent_parameters *parameters = request->parameters;
    const singa_operand *x = request->inputs[SINGA_RECURRENT_X];
    *layer = (recurrent_layer){.cell = parameters->cell,
                               .reverse = parameters->reverse,
                               .batch_major = x->strides[1] > x->strides[0],
                               .gates = singa_cell_gates(parameters->cell),
                               .times = x->shape[0],
                               .batch = x->shape[1],
                               .features = x->shape[2],
                               .width = request->inputs[SINGA_RECURRENT_H]->shape[1]};
    int64_t parts = layer->gates == 1 ? 1 : layer->gates + 1;
    layer->row_floats = spread_row(parts * layer->width);
    share_out(device, layer);
    return (unsigned)parameters->cell <= SINGA_CELL_GRU &&
           read_strides(request, 1U << SINGA_RECURRENT_LENGTHS, &layer->strides) &&
           position_stride(layer, x->strides) >= 0;
}

typedef struct steps_job {
    const recurrent_layer *layer;
    const singa_arguments *arguments;
    cpu_range steps;
    void (*work)(const step_part *part);
} steps_job;

static void steps_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const steps_job *job = context;
    const recurrent_layer *layer = job->layer;
    cpu_range own = slice_range(layer->batch, 2, slice / layer->unit_parts, layer->batch_parts);
    step_part part = {.kernel = layer,
                      .arguments = job->arguments,
                      .slice = slice,
                      .units = slice_range(layer->width, TILE_COLUMNS, slice % layer->unit_parts,
                                           layer->unit_parts)};
    int64_t block = block_size(length_of(own), SEQUENCE_BLOCK, 2);
    for (int64_t first = own.begin; first < own.end; first += block) {
        part.sequences = range_from(first, block, own.end);
        for (part.step = job->steps.begin; part.step < job->steps.end; part.step++)
            job->work(&part);
    }
}

void run_steps(const recurrent_layer *layer, const singa_arguments *arguments, int64_t steps,
               void (*work)(const step_part *part))
{
    /* Slices that have all the units of their sequences never wait for each other. */
    int64_t together = layer->unit_parts == 1 ? steps : 1;
    for (int64_t step = 0; step < steps; step += together)
        parallel_for(layer->base.device, layer->batch_parts * layer->unit_parts, steps_slice,
                     &(steps_job){layer, arguments, {step, step + together}, work});
}
