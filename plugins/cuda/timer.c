/* The timer extension: a pair of events around the work. */
#include "device.h"

static singa_status mark(CUstream stream, CUevent *event)
{
    singa_status status = CALL(cuEventCreate, event, CU_EVENT_DEFAULT);
    if (status != SINGA_OK)
        return status;
    status = CALL(cuEventRecord, *event, stream);
    if (status != SINGA_OK)
        TIDY(cuEventDestroy, *event);
    return status;
}

static singa_status start(void *device, void *queue, void **timer)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    CUevent event = NULL;
    status = mark(stream_of(device, queue), &event);
    *timer = event;
    context_leave();
    return status;
}

static singa_status stop(void *device, void *queue, void *timer, double *seconds)
{
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    CUevent end = NULL;
    float milliseconds = 0;
    status = mark(stream_of(device, queue), &end);
    if (status == SINGA_OK) {
        THEN(status, cuEventSynchronize, end);
        THEN(status, cuEventElapsedTime, &milliseconds, timer, end);
        TIDY(cuEventDestroy, end);
    }
    TIDY(cuEventDestroy, timer);
    *seconds = milliseconds / 1e3;
    context_leave();
    return status;
}

const singa_timer_extension cuda_timer = {.size = sizeof cuda_timer, .start = start, .stop = stop};
