/* Device memory, and the transfers to and from it. */
#include "opencl.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Uploads wait in copies of their own, up to this much. Past it, the host waits instead. */
enum { MOST_STAGED_BYTES = 64 << 20 };

typedef struct staged_upload {
    struct staged_upload *next;
    cl_event done;
    size_t size;
    char bytes[];
} staged_upload;

/* A driver may put off allocating until a buffer is first used, when the core could no longer empty
 * its cache and retry. So one byte is written now, on a queue that has no other work to wait for.
 */
static cl_int create_buffer(const opencl_device *device, size_t bytes, cl_mem *buffer)
{
    cl_int code;
    *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    const char zero = 0;
    code = clEnqueueWriteBuffer(device->allocation_queue, *buffer, CL_TRUE, bytes - 1, 1, &zero, 0,
                                NULL, NULL);
    if (code == CL_SUCCESS)
        code = clFinish(device->allocation_queue);
    if (code != CL_SUCCESS)
        clReleaseMemObject(*buffer);
    return code;
}

singa_status opencl_alloc(void *handle, size_t bytes, void **memory)
{
    opencl_device *device = handle;
    const singa_prim_capabilities *limits = &device->capabilities;
    if (bytes > limits->largest_buffer_bytes)
        return opencl_host->fail(SINGA_ERROR_MEMORY,
                                 "the device's largest buffer is %" PRIu64 " bytes",
                                 limits->largest_buffer_bytes);
    /* Some drivers promise more than there is, and then swap or get the process killed. */
    cl_mem buffer = NULL;
    cl_int code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (atomic_fetch_add(&device->allocated_bytes, bytes) + bytes <= limits->global_bytes)
        code = create_buffer(device, bytes, &buffer);
    if (code == CL_SUCCESS) {
        *memory = buffer;
        return SINGA_OK;
    }
    device->allocated_bytes -= bytes;
    /* Buffers that were freed stay until their work is done, so a retry fares better after it. */
    clFinish(device->queue);
    bool exhausted = code == CL_OUT_OF_RESOURCES || code == CL_INVALID_BUFFER_SIZE;
    return opencl_check(exhausted ? CL_MEM_OBJECT_ALLOCATION_FAILURE : code, "clCreateBuffer");
}

void opencl_free(void *handle, void *memory)
{
    opencl_device *device = handle;
    size_t bytes = 0;
    clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    device->allocated_bytes -= bytes;
    clReleaseMemObject(memory);
}

static bool has_ended(cl_event event)
{
    cl_int state = CL_QUEUED;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state <= CL_COMPLETE;
}

static void free_finished_uploads(opencl_device *device)
{
    pthread_mutex_lock(&device->upload_lock);
    while (device->uploads && has_ended(device->uploads->done)) {
        staged_upload *finished = device->uploads;
        device->uploads = finished->next;
        device->staged_bytes -= finished->size;
        clReleaseEvent(finished->done);
        free(finished);
    }
    if (!device->uploads)
        device->last_upload = NULL;
    pthread_mutex_unlock(&device->upload_lock);
}

/* Returns false, having queued nothing, if there is no room for a copy or the driver refuses. */
static bool stage_upload(opencl_device *device, cl_command_queue queue, singa_buffer destination,
                         const void *source, size_t bytes)
{
    size_t size = sizeof(staged_upload) + bytes;
    if (device->staged_bytes + size > MOST_STAGED_BYTES)
        return false;
    staged_upload *upload = malloc(size);
    if (!upload)
        return false;
    *upload = (staged_upload){.size = size};
    memcpy(upload->bytes, source, bytes);
    if (clEnqueueWriteBuffer(queue, destination.handle, CL_FALSE, destination.offset, bytes,
                             upload->bytes, 0, NULL, &upload->done) != CL_SUCCESS) {
        free(upload);
        return false;
    }
    pthread_mutex_lock(&device->upload_lock);
    *(device->last_upload ? &device->last_upload->next : &device->uploads) = upload;
    device->last_upload = upload;
    device->staged_bytes += size;
    pthread_mutex_unlock(&device->upload_lock);
    return true;
}

singa_status opencl_upload(void *handle, void *queue, singa_buffer destination, const void *source,
                           size_t bytes)
{
    opencl_device *device = handle;
    cl_command_queue target = opencl_queue(device, queue);
    free_finished_uploads(device);
    if (stage_upload(device, target, destination, source, bytes))
        return opencl_check(clFlush(target), "clFlush");
    return opencl_check(clEnqueueWriteBuffer(target, destination.handle, CL_TRUE,
                                             destination.offset, bytes, source, 0, NULL, NULL),
                        "clEnqueueWriteBuffer");
}

singa_status opencl_download(void *handle, void *queue, void *destination, singa_buffer source,
                             size_t bytes)
{
    cl_int code = clEnqueueReadBuffer(opencl_queue(handle, queue), source.handle, CL_TRUE,
                                      source.offset, bytes, destination, 0, NULL, NULL);
    free_finished_uploads(handle);
    return opencl_check(code, "clEnqueueReadBuffer");
}

singa_status opencl_sync(void *handle, void *queue)
{
    cl_int code = clFinish(opencl_queue(handle, queue));
    free_finished_uploads(handle);
    return opencl_check(code, "clFinish");
}
