/* Prepares and runs the copies and pointwise passes that surround a library's call. */
#include "context.h"

#include <stdio.h>

static singa_status prepare_aid(const library_device *device, staging *staged, const aid *wanted,
                                prepared_aid *made)
{
    union {
        char padding[SINGA_PARAMETER_BYTES];
        singa_pointwise_parameters program;
    } parameters = {{0}};
    parameters.program = wanted->program;

    const singa_operand *inputs[MOST_AID_INPUTS];
    const singa_operand *output = &wanted->output.layout;
    *made = (prepared_aid){.follows = wanted->follows,
                           .input_count = wanted->input_count,
                           .output = wanted->output.place};
    for (int slot = 0; slot < wanted->input_count; slot++) {
        inputs[slot] = &wanted->inputs[slot].layout;
        made->inputs[slot] = wanted->inputs[slot].place;
    }
    singa_request request = {.size = sizeof request,
                             .op = wanted->op,
                             .parameters = &parameters,
                             .input_count = wanted->input_count,
                             .output_count = 1,
                             .inputs = inputs,
                             .outputs = &output};
    singa_prepared prepared = {.size = sizeof prepared};
    singa_status status = device->kernels->prepare(device->kernels_context, &request, &prepared);
    made->kernel = prepared.kernel;
    made->scratch = reserve_scratch(staged, prepared.scratch_bytes);
    return status;
}

singa_status staged_prepare(const library_context *context, staging *staged, staged_kernel *kernel,
                            const char *implementation, singa_prepared *prepared)
{
    bool passes[2] = {false, false};
    for (int index = 0; index < staged->aid_count; index++) {
        const aid *wanted = &staged->aids[index];
        singa_status status = prepare_aid(&context->device, staged, wanted, &kernel->aids[index]);
        if (status != SINGA_OK)
            return status;
        kernel->aid_count++;
        passes[wanted->op == SINGA_OP_POINTWISE] = true;
    }
    kernel->workspace = reserve_scratch(staged, kernel->workspace_bytes);
    prepared->kernel = kernel;
    prepared->scratch_bytes = staged->scratch_bytes;
    snprintf(prepared->implementation, sizeof prepared->implementation, "%s%s%s", implementation,
             passes[0] ? "+copy" : "", passes[1] ? "+pointwise" : "");
    return SINGA_OK;
}

void staged_release(const library_context *context, staged_kernel *kernel)
{
    const library_device *device = &context->device;
    for (int index = 0; index < kernel->aid_count; index++)
        device->kernels->release(device->kernels_context, kernel->aids[index].kernel);
}

static singa_buffer buffer_at(place where, const singa_arguments *arguments)
{
    singa_buffer buffer = {0};
    if (where.area == IN_INPUTS)
        buffer = arguments->inputs[where.slot];
    else if (where.area == IN_OUTPUTS)
        buffer = arguments->outputs[where.slot];
    else if (where.area != NOWHERE)
        buffer = where.area == IN_SCRATCH ? arguments->scratch : arguments->state;
    buffer.offset += where.offset;
    return buffer;
}

void *address_of(place where, const singa_arguments *arguments)
{
    singa_buffer buffer = buffer_at(where, arguments);
    return buffer.handle ? (char *)buffer.handle + buffer.offset : NULL;
}

static singa_status run_aids(const library_device *device, void *queue, const staged_kernel *kernel,
                             const singa_arguments *arguments, bool following)
{
    singa_status status = SINGA_OK;
    for (int index = 0; status == SINGA_OK && index < kernel->aid_count; index++) {
        const prepared_aid *step = &kernel->aids[index];
        if (step->follows != following)
            continue;
        singa_buffer inputs[MOST_AID_INPUTS];
        for (int slot = 0; slot < step->input_count; slot++)
            inputs[slot] = buffer_at(step->inputs[slot], arguments);
        singa_buffer output = buffer_at(step->output, arguments);
        singa_arguments given = {.size = sizeof given,
                                 .inputs = inputs,
                                 .outputs = &output,
                                 .scratch = buffer_at(step->scratch, arguments),
                                 .fault = arguments->fault};
        status = device->kernels->run(device->kernels_context, queue, step->kernel, &given);
    }
    return status;
}

singa_status staged_run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments, library_call *call)
{
    const library_device *device = &((const library_context *)context)->device;
    singa_status status = run_aids(device, queue, kernel, arguments, false);
    if (status == SINGA_OK)
        status = call(context, queue, kernel, arguments);
    if (status == SINGA_OK)
        status = run_aids(device, queue, kernel, arguments, true);
    return status;
}
