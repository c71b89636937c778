/* Runs a kernel's steps, from any number of threads at once. */
#include "onednn.h"

#include <omp.h>
#include <pthread.h>

team_settings team_begin(const onednn_device *device)
{
    team_settings callers = {omp_get_max_threads(), omp_get_dynamic(), omp_get_max_active_levels()};
    omp_set_num_threads(device->threads);
    omp_set_dynamic(false);
    if (callers.active_levels == 0)
        omp_set_max_active_levels(1);
    return callers;
}

void team_end(team_settings callers)
{
    omp_set_num_threads(callers.threads);
    omp_set_dynamic(callers.dynamic);
    if (callers.active_levels == 0)
        omp_set_max_active_levels(0);
}

dnnl_status_t binding_create(binding *made, const step *bound, dnnl_engine_t engine)
{
    *made = (binding){0};
    dnnl_status_t status = dnnl_stream_create(&made->stream, engine, dnnl_stream_in_order);
    for (int index = 0; status == dnnl_success && index < bound->count; index++) {
        dnnl_exec_arg_t *next = &made->arguments[index];
        next->arg = bound->names[index];
        status = dnnl_memory_create(&next->memory, bound->layouts[index], engine, DNNL_MEMORY_NONE);
    }
    return status;
}

void binding_destroy(binding *made)
{
    for (int index = 0; index < MOST_ARGUMENTS && made->arguments[index].memory; index++)
        dnnl_memory_destroy(made->arguments[index].memory);
    if (made->stream)
        dnnl_stream_destroy(made->stream);
}

/* A stream on OpenMP has finished when execution returns. */
static dnnl_status_t execute(const step *current, const binding *held, void *const *addresses)
{
    for (int index = 0; index < current->count; index++) {
        dnnl_status_t status =
            dnnl_memory_set_data_handle(held->arguments[index].memory, addresses[index]);
        if (status != dnnl_success)
            return status;
    }
    return dnnl_primitive_execute(current->primitive, held->stream, current->count,
                                  held->arguments);
}

/* A run that finds the prepared binding taken has oneDNN make another, rather than wait. */
static dnnl_status_t run_primitive(step *current, dnnl_engine_t engine, void *const *addresses)
{
    if (!atomic_exchange(&current->is_taken, true)) {
        dnnl_status_t status = execute(current, &current->ready, addresses);
        atomic_store(&current->is_taken, false);
        return status;
    }
    binding spare;
    dnnl_status_t status = binding_create(&spare, current, engine);
    if (status == dnnl_success)
        status = execute(current, &spare, addresses);
    binding_destroy(&spare);
    return status;
}

typedef struct job {
    const kernel *built;
    const singa_arguments *arguments;
    const singa_buffer *packed_source; /* NULL unless the job is to pack */
    dnnl_status_t status;
} job;

static singa_buffer buffer_of(const job *work, place where)
{
    const singa_arguments *arguments = work->arguments;
    if (work->packed_source)
        return where.area == IN_INPUT ? *work->packed_source : arguments->packed;
    switch (where.area) {
    case IN_INPUT:
        return arguments->inputs[where.slot];
    case IN_OUTPUT:
        return arguments->outputs[where.slot];
    case IN_SCRATCH:
        return arguments->scratch;
    case IN_STATE:
        return arguments->state;
    case IN_PACKED:
        return arguments->packed;
    default:
        return (singa_buffer){0};
    }
}

static void *address_of(const job *work, place where)
{
    singa_buffer buffer = buffer_of(work, where);
    return buffer.handle ? (char *)buffer.handle + buffer.offset + where.offset : NULL;
}

static void *run_steps(void *context)
{
    job *work = context;
    const onednn_device *device = work->built->device;
    team_settings callers = team_begin(device);
    for (step *next = work->built->steps; next && work->status == dnnl_success; next = next->next) {
        if (next->packs != (work->packed_source != NULL))
            continue;
        void *addresses[MOST_ARGUMENTS] = {0};
        for (int index = 0; index < next->count; index++)
            addresses[index] = address_of(work, next->places[index]);
        if (next->loop)
            next->loop(addresses, &next->size);
        else
            work->status = run_primitive(next, device->engine, addresses);
    }
    team_end(callers);
    return NULL;
}

/* Inside a caller's parallel region oneDNN starts no team, and a primitive that was made for one
 * would wait for it for ever. A new thread is outside that region. */
static singa_status run_job(job work)
{
    if (omp_in_parallel() && work.built->device->threads > 1) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_steps, &work) != 0)
            return onednn_host->fail(SINGA_ERROR_BACKEND,
                                     "it was called inside an OpenMP region, and could not start "
                                     "a thread outside it");
        pthread_join(thread, NULL);
    } else {
        run_steps(&work);
    }
    return work.status == dnnl_success ? SINGA_OK : report_failure(work.status, "run a primitive");
}

singa_status kernel_run(void *device, void *queue, const void *built,
                        const singa_arguments *arguments)
{
    (void)device;
    (void)queue;
    return run_job((job){.built = built, .arguments = arguments});
}

singa_status kernel_pack(void *device, void *queue, const void *built, singa_buffer source,
                         singa_buffer destination)
{
    (void)device;
    (void)queue;
    singa_arguments arguments = {.packed = destination};
    return run_job((job){.built = built, .arguments = &arguments, .packed_source = &source});
}
