/* The capture extension: a plan's launches become one CUDA graph. */
#include "device.h"

/* A stream of its own lets other threads go on with the device's. This mode lets them allocate. */
static singa_status begin(void *handle, void **queue)
{
    const cuda_device *device = handle;
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    CUstream stream = NULL;
    THEN(status, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    libraries_before_capture(device);
    THEN(status, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (status == SINGA_OK) {
        /* The context stays current until `end`, so that nothing can keep that from ending it. */
        *queue = stream;
        return SINGA_OK;
    }
    libraries_after_capture(device);
    if (stream)
        TIDY(cuStreamDestroy, stream);
    context_leave();
    return status;
}

static singa_status end(void *device, void *queue, void **graph)
{
    CUgraph captured = NULL;
    CUgraphExec executable = NULL;
    singa_status status = CALL(cuStreamEndCapture, queue, &captured);
    libraries_after_capture(device);
    THEN(status, cuGraphInstantiateWithFlags, &executable, captured, 0);
    if (captured)
        TIDY(cuGraphDestroy, captured);
    TIDY(cuStreamDestroy, queue);
    *graph = executable;
    context_leave();
    return status;
}

static singa_status launch(void *device, void *queue, void *graph)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    status = CALL(cuGraphLaunch, graph, stream_of(device, queue));
    context_leave();
    return status;
}

/* The driver frees a graph in flight only once it is done. */
static void release(void *device, void *graph)
{
    if (!context_try_enter(device))
        return;
    TIDY(cuGraphExecDestroy, graph);
    context_leave();
}

const singa_capture_extension cuda_capture = {
    .size = sizeof cuda_capture, .begin = begin, .end = end, .launch = launch, .release = release};
