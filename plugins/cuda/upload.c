/* Uploads that return at once, through a ring of pinned slots.
 *
 * Queued kernels may still be using an upload's destination, so the bytes cannot go straight there
 * without waiting for them. They cross the bus on a second stream instead, to a landing place, and
 * only the quick copy from there takes its turn in the queue. */
#include "device.h"

#include <string.h>

/* Less than this crosses the bus in about the time that the detour's three extra calls take. */
enum { SMALLEST_OVERLAPPED_BYTES = 64 << 10 };

singa_status uploader_open(uploader *uploads)
{
    singa_status status = CALL(cuStreamCreate, &uploads->stream, CU_STREAM_NON_BLOCKING);
    THEN(status, cuEventCreate, &uploads->landed, CU_EVENT_DISABLE_TIMING);
    for (int index = 0; index < UPLOAD_SLOTS; index++)
        THEN(status, cuEventCreate, &uploads->consumed[index], CU_EVENT_DISABLE_TIMING);
    /* One allocation of each kind, made now: later, the core's cache may have taken all memory. */
    const size_t bytes = (size_t)UPLOAD_SLOTS * UPLOAD_SLOT_BYTES;
    THEN(status, cuMemHostAlloc, &uploads->pinned, bytes, 0);
    THEN(status, cuMemAlloc, &uploads->landing, bytes);
    return status;
}

/* The device's own stream has finished, and it waits for all that this one does. */
void uploader_close(uploader *uploads)
{
    if (uploads->landing)
        TIDY(cuMemFree, uploads->landing);
    if (uploads->pinned)
        TIDY(cuMemFreeHost, uploads->pinned);
    for (int index = 0; index < UPLOAD_SLOTS && uploads->consumed[index]; index++)
        TIDY(cuEventDestroy, uploads->consumed[index]);
    if (uploads->landed)
        TIDY(cuEventDestroy, uploads->landed);
    if (uploads->stream)
        TIDY(cuStreamDestroy, uploads->stream);
}

static singa_status make_room(uploader *uploads, size_t bytes)
{
    if (uploads->used_bytes + bytes <= UPLOAD_SLOT_BYTES)
        return SINGA_OK;
    int next = (uploads->current + 1) % UPLOAD_SLOTS;
    singa_status status = CALL(cuEventSynchronize, uploads->consumed[next]);
    if (status == SINGA_OK) {
        uploads->current = next;
        uploads->used_bytes = 0;
    }
    return status;
}

static singa_status send_piece(uploader *uploads, CUstream queue, CUdeviceptr destination,
                               const void *source, size_t bytes)
{
    singa_status status = make_room(uploads, bytes);
    if (status != SINGA_OK)
        return status;
    size_t start = (size_t)uploads->current * UPLOAD_SLOT_BYTES + uploads->used_bytes;
    uploads->used_bytes += (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
    const void *pinned = memcpy((char *)uploads->pinned + start, source, bytes);
    if (bytes < SMALLEST_OVERLAPPED_BYTES) {
        THEN(status, cuMemcpyHtoDAsync, destination, pinned, bytes, queue);
    } else {
        THEN(status, cuMemcpyHtoDAsync, uploads->landing + start, pinned, bytes, uploads->stream);
        THEN(status, cuEventRecord, uploads->landed, uploads->stream);
        THEN(status, cuStreamWaitEvent, queue, uploads->landed, CU_EVENT_WAIT_DEFAULT);
        THEN(status, cuMemcpyDtoDAsync, destination, uploads->landing + start, bytes, queue);
    }
    THEN(status, cuEventRecord, uploads->consumed[uploads->current], queue);
    /* A copy may be under way that no event stands for. */
    if (status != SINGA_OK) {
        TIDY(cuStreamSynchronize, uploads->stream);
        TIDY(cuStreamSynchronize, queue);
    }
    return status;
}

singa_status cuda_upload(void *handle, void *queue, singa_buffer destination, const void *source,
                         size_t bytes)
{
    cuda_device *device = handle;
    singa_status status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    pthread_mutex_lock(&device->uploads.lock);
    for (size_t sent = 0; sent < bytes && status == SINGA_OK; sent += UPLOAD_SLOT_BYTES) {
        size_t piece = bytes - sent < UPLOAD_SLOT_BYTES ? bytes - sent : UPLOAD_SLOT_BYTES;
        status = send_piece(&device->uploads, stream_of(device, queue),
                            address_in(destination) + sent, (const char *)source + sent, piece);
    }
    pthread_mutex_unlock(&device->uploads.lock);
    context_leave();
    return status;
}
