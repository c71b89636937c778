/* The queues extension: streams, and events that order them. */
#include "device.h"

/* Makes one call of the driver in the device's context, and sets `status`. */
#define IN_CONTEXT(status, device, function, ...)                                                  \
    do {                                                                                           \
        (status) = context_enter(device);                                                          \
        if ((status) == SINGA_OK) {                                                                \
            (status) = driver_check(driver.function(__VA_ARGS__), #function);                      \
            context_leave();                                                                       \
        }                                                                                          \
    } while (0)

static singa_status create(void *device, void **queue)
{
    singa_status status;
    CUstream stream = NULL;
    IN_CONTEXT(status, device, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    *queue = stream;
    return status;
}

static void destroy(void *device, void *queue)
{
    if (!context_try_enter(device))
        return;
    TIDY(cuStreamSynchronize, queue);
    TIDY(cuStreamDestroy, queue);
    context_leave();
}

static singa_status create_event(void *device, void **event)
{
    singa_status status;
    CUevent created = NULL;
    IN_CONTEXT(status, device, cuEventCreate, &created, CU_EVENT_DISABLE_TIMING);
    *event = created;
    return status;
}

static void destroy_event(void *device, void *event)
{
    if (!context_try_enter(device))
        return;
    TIDY(cuEventDestroy, event);
    context_leave();
}

static singa_status record(void *device, void *queue, void *event)
{
    singa_status status;
    IN_CONTEXT(status, device, cuEventRecord, event, stream_of(device, queue));
    return status;
}

static singa_status await(void *device, void *queue, void *event)
{
    singa_status status;
    IN_CONTEXT(status, device, cuStreamWaitEvent, stream_of(device, queue), event,
               CU_EVENT_WAIT_DEFAULT);
    return status;
}

static singa_status query(void *device, void *event, bool *done)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    CUresult result = driver.cuEventQuery(event);
    context_leave();
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? SINGA_OK : driver_check(result, "cuEventQuery");
}

const singa_queues_extension cuda_queues = {.size = sizeof cuda_queues,
                                            .create = create,
                                            .destroy = destroy,
                                            .create_event = create_event,
                                            .destroy_event = destroy_event,
                                            .record = record,
                                            .await = await,
                                            .query = query};
