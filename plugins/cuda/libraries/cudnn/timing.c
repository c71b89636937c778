/* Times a plan on memory of its own, for SINGA_CUDA_TUNE=1. No graph reads an index, so what that
 * memory holds cannot matter. */
#include "backend.h"

#include <math.h>

/* After one more, which loads the kernel. */
enum { TIMED_RUNS = 3 };

/* Lays out the tensors one after another, with room for the widest type among them. */
static void place_tensors(const graph *described, place *places, staging *room)
{
    for (int number = 1; number <= described->tensor_count; number++) {
        const graph_tensor *tensor = &described->tensors[number];
        size_t span = 1;
        for (int axis = 0; axis < GRAPH_RANK; axis++)
            span += (tensor->shape[axis] - 1) * tensor->strides[axis];
        size_t bytes = span * singa_dtype_size(singa_dtype_arithmetic(described->dtype));
        places[number] = reserve_scratch(room, tensor->kind == IN_MEMORY ? bytes : 0);
    }
}

static double time_runs(const cudnn_context *library, const graph *described, descriptor execution,
                        void *const *addresses, void *workspace)
{
    const library_device *device = &library->shared.device;
    attempt trying = {.library = library};
    execute_plan(&trying, execution, described, addresses, workspace, device->stream);
    void *timer = NULL;
    if (device->timer->start(device->device, device->stream, &timer) != SINGA_OK)
        return INFINITY;
    for (int run = 0; run < TIMED_RUNS; run++)
        execute_plan(&trying, execution, described, addresses, workspace, device->stream);
    double seconds = 0;
    singa_status status = device->timer->stop(device->device, device->stream, timer, &seconds);
    return status == SINGA_OK && !trying.status ? seconds / TIMED_RUNS : INFINITY;
}

double time_plan(const cudnn_context *library, const graph *described, descriptor execution,
                 size_t workspace_bytes)
{
    const library_device *device = &library->shared.device;
    staging room = {0};
    place places[1 + MOST_TENSORS];
    place_tensors(described, places, &room);
    place workspace = reserve_scratch(&room, workspace_bytes);

    singa_arguments memory = {.size = sizeof memory};
    if (device->memory->alloc(device->device, room.scratch_bytes, &memory.scratch.handle) !=
        SINGA_OK)
        return INFINITY;
    void *addresses[1 + MOST_TENSORS];
    for (int number = 1; number <= described->tensor_count; number++)
        addresses[number] = address_of(places[number], &memory);
    double seconds =
        time_runs(library, described, execution, addresses, address_of(workspace, &memory));
    device->memory->free(device->device, memory.scratch.handle);
    return seconds;
}
