/* Device memory, downloads and waiting. */
#include "device.h"

singa_status cuda_alloc(void *handle, size_t bytes, void **memory)
{
    singa_status status = context_enter(handle);
    if (status != SINGA_OK)
        return status;
    CUdeviceptr address = 0;
    status = CALL(cuMemAlloc, &address, bytes);
    *memory = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    context_leave();
    return status;
}

/* cuMemFree may wait by itself, but does not promise to. */
void cuda_free(void *handle, void *memory)
{
    const cuda_device *device = handle;
    if (!context_try_enter(device))
        return;
    TIDY(cuStreamSynchronize, device->stream);
    TIDY(cuMemFree, (uintptr_t)memory);
    context_leave();
}

singa_status cuda_download(void *handle, void *queue, void *destination, singa_buffer source,
                           size_t bytes)
{
    singa_status status = context_enter(handle);
    if (status != SINGA_OK)
        return status;
    CUstream stream = stream_of(handle, queue);
    THEN(status, cuMemcpyDtoHAsync, destination, address_in(source), bytes, stream);
    THEN(status, cuStreamSynchronize, stream);
    context_leave();
    return status;
}

singa_status cuda_sync(void *handle, void *queue)
{
    singa_status status = context_enter(handle);
    if (status != SINGA_OK)
        return status;
    status = CALL(cuStreamSynchronize, stream_of(handle, queue));
    context_leave();
    return status;
}
