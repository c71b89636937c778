/* The plugin's entry, and the listing, opening and closing of a GPU. */
#include "config.h"

#include "device.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Above what the same card claims through OpenCL. */
    SPEED = 1000,
    /* What every card takes as a launch's arguments. */
    ARGUMENT_BYTES = 4096
};

static singa_status find_card(int32_t index, CUdevice *card)
{
    int count = 0;
    singa_status status = driver_start();
    THEN(status, cuDeviceGetCount, &count);
    if (status == SINGA_OK && count == 0)
        return driver_check(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
    if (status == SINGA_OK && (index < 0 || index >= count))
        return cuda_host->fail(SINGA_ERROR_UNSUPPORTED,
                               "there is no GPU %d: the driver sees %d, numbered from 0; check "
                               "CUDA_VISIBLE_DEVICES",
                               (int)index, count);
    THEN(status, cuDeviceGet, card, index);
    return status;
}

/* This makes no context, and loads nothing but the driver. */
static singa_status enumerate(int32_t index, singa_device_info *info)
{
    CUdevice card = 0;
    size_t bytes = 0;
    singa_status status = find_card(index, &card);
    THEN(status, cuDeviceGetName, info->name, sizeof info->name, card);
    THEN(status, cuDeviceTotalMem, &bytes, card);
    info->memory_bytes = bytes;
    info->speed = SPEED;
    return status == SINGA_OK ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static singa_status describe_card(cuda_device *device, device_traits *traits)
{
    int major = 0;
    int minor = 0;
    int local_bytes = 0;
    const struct {
        CUdevice_attribute name;
        int *value;
    } wanted[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
                  {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
                  {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &local_bytes},
                  {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &traits->most_group_size},
                  {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &traits->units}};
    singa_status status = SINGA_OK;
    for (size_t index = 0; index < sizeof wanted / sizeof wanted[0]; index++)
        THEN(status, cuDeviceGetAttribute, wanted[index].value, wanted[index].name, device->card);
    device->capability = 10 * major + minor;
    traits->local_bytes = local_bytes;
    return status;
}

static void close_device(void *handle)
{
    cuda_device *device = handle;
    if (device->stream && context_try_enter(device)) {
        TIDY(cuStreamSynchronize, device->stream);
        math_close(device);
        uploader_close(&device->uploads);
        TIDY(cuStreamDestroy, device->stream);
        context_leave();
    }
    if (device->context)
        TIDY(cuDevicePrimaryCtxRelease, device->card);
    pthread_mutex_destroy(&device->uploads.lock);
    free(device);
}

/* The primary context is the one that NVIDIA's libraries, and other code in the process, use. */
static singa_status start_device(cuda_device *device, device_traits traits)
{
    singa_status status = CALL(cuDevicePrimaryCtxRetain, &device->context, device->card);
    if (status == SINGA_OK)
        status = context_enter(device);
    if (status != SINGA_OK)
        return status;
    status = CALL(cuStreamCreate, &device->stream, CU_STREAM_NON_BLOCKING);
    if (status == SINGA_OK)
        status = uploader_open(&device->uploads);
    if (status == SINGA_OK)
        status = math_open(device, traits);
    context_leave();
    return status;
}

static singa_status open_device(const singa_open_options *options, void **result)
{
    cuda_device *device = malloc(sizeof *device);
    if (!device)
        return cuda_host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    *device = (cuda_device){.uploads.lock = PTHREAD_MUTEX_INITIALIZER};
    device_traits traits = {
        .argument_bytes = ARGUMENT_BYTES, .has_float64 = true, .vector_width = 1};
    singa_status status = find_card(options->index, &device->card);
    if (status == SINGA_OK)
        status = describe_card(device, &traits);
    if (status == SINGA_OK)
        status = compiler_open(cuda_host, device->capability, &device->compiler);
    if (status == SINGA_OK)
        status = start_device(device, traits);
    if (status == SINGA_OK)
        *result = device;
    else
        close_device(device);
    return status;
}

const singa_device_vtable cuda_device_vtable = {.size = sizeof cuda_device_vtable,
                                                .enumerate = enumerate,
                                                .open = open_device,
                                                .close = close_device,
                                                .alloc = cuda_alloc,
                                                .free = cuda_free,
                                                .upload = cuda_upload,
                                                .download = cuda_download,
                                                .sync = cuda_sync};

static const void *find_extension(const char *name)
{
    if (strcmp(name, SINGA_TIMER_EXTENSION) == 0)
        return &cuda_timer;
    if (strcmp(name, SINGA_QUEUES_EXTENSION) == 0)
        return &cuda_queues;
#ifdef HAVE_NCCL
    if (strcmp(name, SINGA_COLLECTIVES_EXTENSION) == 0)
        return &cuda_collectives;
#endif
    return strcmp(name, SINGA_CAPTURE_EXTENSION) == 0 ? &cuda_capture : NULL;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static singa_math_vtable math;
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "cuda",
                                        .device = &cuda_device_vtable,
                                        .math = &math,
                                        .extension = find_extension};
    cuda_host = host;
    math = cuda_math();
    return &plugin;
}
