/* Queues a recipe's steps, with each place turned into a buffer. */
#include "internal.h"

static singa_buffer locate(place start, const singa_arguments *arguments)
{
    singa_buffer buffer = {0};
    switch (start.area) {
    case NOWHERE:
        break;
    case IN_INPUT:
        buffer = arguments->inputs[start.slot];
        break;
    case IN_OUTPUT:
        buffer = arguments->outputs[start.slot];
        break;
    case IN_SCRATCH:
        buffer = arguments->scratch;
        break;
    case IN_STATE:
        buffer = arguments->state;
        break;
    case IN_FAULT:
        buffer = arguments->fault;
        break;
    }
    buffer.offset = buffer.handle ? buffer.offset + start.offset : 0;
    return buffer;
}

static singa_status run_vendor(const recipe *plan, const step *next, void *queue,
                               const singa_arguments *arguments)
{
    const vendor_kernel *kernel = next->vendor;
    const argument *places = plan->arguments + next->first_argument;
    singa_buffer inputs[MOST_INPUTS] = {0};
    singa_buffer outputs[MOST_OUTPUTS] = {0};
    for (int slot = 0; slot < kernel->input_count; slot++)
        inputs[slot] = locate(places++->place, arguments);
    for (int slot = 0; slot < kernel->output_count; slot++)
        outputs[slot] = locate(places++->place, arguments);
    singa_arguments own = {.size = sizeof own,
                           .inputs = inputs,
                           .outputs = outputs,
                           .scratch = locate(places[0].place, arguments),
                           .state = locate(places[1].place, arguments),
                           .fault = arguments->fault};
    const vendor_library *library = kernel->library;
    return library->math->run(library->context, queue, kernel->prepared.kernel, &own);
}

static singa_status run_launch(const recipe *plan, const step *next, void *queue,
                               const singa_arguments *arguments)
{
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "kernels take offsets of 64 bits");
    singa_buffer buffers[MOST_ARGUMENTS];
    void *values[MOST_ARGUMENTS];
    size_t sizes[MOST_ARGUMENTS];
    int count = 0;
    for (int index = 0; index < next->argument_count; index++) {
        const argument *given = &plan->arguments[next->first_argument + index];
        if (given->bytes) {
            values[count] = plan->values + given->start;
            sizes[count++] = given->bytes;
            continue;
        }
        buffers[index] = locate(given->place, arguments);
        values[count] = &buffers[index].handle;
        sizes[count++] = sizeof buffers[index].handle;
        values[count] = &buffers[index].offset;
        sizes[count++] = sizeof buffers[index].offset;
    }
    kernel_launch launch = {.function = next->function->handle,
                            .groups = next->groups,
                            .group_size = next->group_size,
                            .argument_count = count,
                            .arguments = values,
                            .sizes = sizes};
    const kernel_backend *backend = &plan->set->backend;
    pthread_mutex_lock(&next->function->launch_lock);
    singa_status status = backend->hooks.launch(backend->context, queue, &launch);
    pthread_mutex_unlock(&next->function->launch_lock);
    return status;
}

singa_status recipe_run(const recipe *plan, void *queue, const singa_arguments *arguments)
{
    singa_status status = SINGA_OK;
    for (size_t index = 0; index < plan->made.steps && status == SINGA_OK; index++) {
        const step *next = &plan->steps[index];
        status = (next->vendor ? run_vendor : run_launch)(plan, next, queue, arguments);
    }
    return status;
}
