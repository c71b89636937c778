/* What the files of the opencl plugin share. */
#ifndef SINGA_OPENCL_H
#define SINGA_OPENCL_H

#include "kernels.h"

#include <singa/prim.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct opencl_device {
    kernel_set *kernels; /* first, for kernels_math */
    singa_prim_environment *environment;
    singa_prim_capabilities capabilities;
    cl_device_id part; /* of a CPU, when fewer threads were asked for than it has */
    cl_context context;
    cl_command_queue queue;
    const char *build_options;
    atomic_uint launches;
    bool forces_clblast;
    atomic_bool has_used_clblast;

    cl_command_queue allocation_queue;
    _Atomic uint64_t allocated_bytes;
    pthread_mutex_t upload_lock;
    struct staged_upload *uploads; /* the oldest first */
    struct staged_upload *last_upload;
    atomic_size_t staged_bytes;

    pthread_mutex_t plan_lock;
    struct kept_plan *plans; /* of the primitives */
} opencl_device;

extern const singa_host *opencl_host;

/* These turn a result into a status, and give the core the reason. */
singa_status opencl_check(cl_int code, const char *call);
singa_status opencl_check_prim(singa_prim_status status);

static inline cl_command_queue opencl_queue(const opencl_device *device, void *queue)
{
    return queue ? queue : device->queue;
}

/* clblast.c. Opening only reads the setting, and loads nothing. */
singa_status clblast_open(opencl_device *device, vendor_library *offer);
void clblast_close(const opencl_device *device);

/* listing.c */
singa_status opencl_find_device(int32_t index, cl_device_id *device, singa_device_info *info);
singa_status opencl_enumerate(int32_t index, singa_device_info *info);

/* memo.c. A speed of 0 stands for no device, which is never recalled. */
void remember_first_device(const singa_device_info *info);
bool recall_first_device(singa_device_info *info);

/* memory.c */
singa_status opencl_alloc(void *handle, size_t bytes, void **memory);
void opencl_free(void *handle, void *memory);
singa_status opencl_upload(void *handle, void *queue, singa_buffer destination, const void *source,
                           size_t bytes);
singa_status opencl_download(void *handle, void *queue, void *destination, singa_buffer source,
                             size_t bytes);
singa_status opencl_sync(void *handle, void *queue);

/* primitives.c. The library's context is the device. */
extern const singa_math_vtable primitives_math;
void primitives_close(opencl_device *device);

/* launch.c */
extern const kernel_hooks opencl_hooks;
extern const singa_timer_extension opencl_timer;

#endif
