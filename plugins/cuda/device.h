/* An open GPU, and what the plugin's files do with it. */
#ifndef SINGA_CUDA_DEVICE_H
#define SINGA_CUDA_DEVICE_H

#include "compiler.h"
#include "driver.h"
#include "kernels.h"

#include <pthread.h>

/* Together they hold a few batches of large images. Past that, an upload waits for the oldest. */
enum { UPLOAD_SLOTS = 8, UPLOAD_SLOT_BYTES = 8 << 20 };

typedef struct uploader {
    pthread_mutex_t lock;
    CUstream stream;
    void *pinned;
    CUdeviceptr landing; /* the same slots again, on the device */
    CUevent landed;
    CUevent consumed[UPLOAD_SLOTS]; /* after the last copy out of each slot */
    int current;
    size_t used_bytes; /* of the current slot */
} uploader;

typedef struct open_library {
    struct cuda_device *device;
    const nvidia_library *library;
    void *context;
} open_library;

typedef struct cuda_device {
    kernel_set *kernels; /* first, for kernels_math */
    CUdevice card;
    int capability; /* 90 for 9.0 */
    CUcontext context;
    CUstream stream;
    compiler compiler;
    uploader uploads;
    open_library libraries[MOST_VENDOR_LIBRARIES];
    int library_count;
} cuda_device;

static inline CUstream stream_of(const cuda_device *device, void *queue)
{
    return queue ? queue : device->stream;
}

static inline CUdeviceptr address_in(singa_buffer buffer)
{
    return (uintptr_t)buffer.handle + buffer.offset;
}

/* context.c. Each slot of a vtable makes the device's context current, and after success gives the
 * thread its own back. The second is for slots that cannot fail, and so logs. */
singa_status context_enter(const cuda_device *device);
bool context_try_enter(const cuda_device *device);
void context_leave(void);

/* plugin.c */
extern const singa_device_vtable cuda_device_vtable;

/* memory.c */
singa_status cuda_alloc(void *handle, size_t bytes, void **memory);
void cuda_free(void *handle, void *memory);
singa_status cuda_download(void *handle, void *queue, void *destination, singa_buffer source,
                           size_t bytes);
singa_status cuda_sync(void *handle, void *queue);

/* upload.c. The first two need the context. */
singa_status uploader_open(uploader *uploads);
void uploader_close(uploader *uploads);
singa_status cuda_upload(void *handle, void *queue, singa_buffer destination, const void *source,
                         size_t bytes);

/* modules.c */
extern const kernel_hooks cuda_hooks;

/* math.c. The first two need the context. */
singa_status math_open(cuda_device *device, device_traits traits);
void math_close(cuda_device *device);
void libraries_before_capture(const cuda_device *device);
void libraries_after_capture(const cuda_device *device);
singa_math_vtable cuda_math(void);

/* The extensions, each in the file of its name. */
extern const singa_timer_extension cuda_timer;
extern const singa_capture_extension cuda_capture;
extern const singa_queues_extension cuda_queues;
extern const singa_collectives_extension cuda_collectives;

#endif
